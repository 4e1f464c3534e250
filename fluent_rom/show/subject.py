"""What a window or a picture shows: one flow, or a model beside a case with their difference."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.forces import forces_in
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.references import choose_frame
from fluent_rom.flow.scores import AtDesign, check_geometry, paired, predicts
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.flow.statistics import Statistic
from fluent_rom.rom.designs.model import DesignModel
from fluent_rom.show.colours import Colours, error_colours, field_colours
from fluent_rom.show.framing import Plane, choose_plane, wake_window
from fluent_rom.show.quantities import (
    cell_values,
    label,
    result_label,
    shown_names,
    unit,
    with_spread,
)
from fluent_rom.show.section import Section, cut
from fluent_rom.show.traces import Trace

TIMES_IN_RANGE = 5  # the snapshots that fix a colour range for all times
TIMES_IN_TRACE = 400  # of a model, which can be asked for any


@dataclass(frozen=True, eq=False)
class Panel:
    """One field in the fluid cells. `snapshot` is None for the difference of two."""

    title: str
    label: str
    values: Array
    colours: Colours
    snapshot: Snapshot | None


def one_flow(
    source: Flow | DesignModel,
    case: Flow | None = None,
    at: Mapping[str, float] | None = None,
    extrapolate: bool = False,
) -> Flow:
    """A flow as it is, or a model of designs at one design.

    What `at` leaves out is at the middle of its range, unless the design must be that of a case.
    """
    if isinstance(source, Flow):
        if at:
            raise InputError(f"{source.name} is one flow, and has no designs. Leave out --at.")
        return source
    given = {name.lower() for name in at or ()}
    middle = {
        name: on_slider(sum(ends) / 2, ends)
        for name, ends in source.ranges.items()
        if case is None and name.lower() not in given
    }
    design = source.at({**(at or {}), **middle}, extrapolate=extrapolate)
    if middle:
        chosen = " ".join(f"{name}={value:g}" for name, value in middle.items())
        design.notes.append(f"{chosen} is the middle of the trained range; --at gives another.")
    return design


def on_slider(value: float, ends: tuple[float, float]) -> float:
    """A value within a range, with no more digits than a hand can set."""
    low, high = ends
    return float(np.clip(round(value, 2 - int(np.floor(np.log10(high - low)))), low, high))


class Subject:
    """Times, fields, framing and colour ranges, chosen once so that all views and frames agree.

    Given the model of `designs` that `flow` comes from, `design` can be changed.
    """

    def __init__(
        self,
        flow: Flow,
        case: Flow | None = None,
        times: Times = None,
        *,
        plane: str | None = None,
        whole: bool = False,
        designs: DesignModel | None = None,
    ) -> None:
        self.designs, self._asked = designs, times
        self._take(flow, case, times)
        self.plane = choose_plane(self.flow, plane)
        self.window = wake_window(self.flow, self.plane, whole=whole)

    @property
    def design(self) -> dict[str, float]:
        return getattr(self.flow, "card", {}).get("design", {})

    @design.setter
    def design(self, values: dict[str, float]) -> None:
        assert self.designs is not None
        self._take(self.designs.at(values, extrapolate=True), None, self._asked)

    def _take(self, flow: Flow, case: Flow | None, times: Times) -> None:
        self.flows, self.flow = {flow.name: flow}, flow
        self.loaded = dict(self.flows)  # as forces need them: a design keeps its own walls
        if case is not None:
            flow = flow.in_step_with(case) if isinstance(flow, AtDesign) else flow
            self.loaded, flow = {"Solver": case, "Model": flow}, paired(flow, case)
            self.flows, self.flow = {"Solver": case, "Model": flow}, case
            check_geometry(flow, case)
            if times is None and len(case.times):
                times = [time for time in case.times if predicts(flow, time)] or case.times
        self.times = np.unique([snapshot.time for snapshot in self.flow.snapshots(times)])
        for time in self.times[[0, -1]]:  # a time outside the model's range is refused now
            snapshots = self.snapshots(time)
        self.names = list(dict.fromkeys(n for each in snapshots for n in shown_names(each)))
        if not self.names:
            raise InputError(f"{flow.name} has no field to show. Add its data files.")
        self._history: dict[str, Trace] | None = None
        self._section: tuple[Geometry, Plane, Section] | None = None
        self._colours: dict[str, tuple[Colours, Colours]] = {}

    def at(self, time: float) -> "Subject":
        """The same flows at one time, with the colour ranges of that time alone."""
        still = copy(self)
        still.times = np.array([self.snapshots(time)[0].time])
        still._colours, still._history = {}, None
        return still

    def snapshots(self, time: float) -> list[Snapshot]:
        return [flow.snapshot(time) for flow in self.flows.values()]

    def section(self, time: float) -> Section:
        snapshot = self.flow.snapshot(time)
        if self._section is None or self._section[:2] != (snapshot.geometry, self.plane):
            self._section = snapshot.geometry, self.plane, cut(snapshot, self.plane)
        return self._section[2]

    def panels(self, name: str, time: float) -> list[Panel]:
        """The field of each flow that has it, on one range; of two, their difference as well."""
        if name not in self.names:
            raise unknown(self.flow.name, "field", name, self.names)
        if name not in self._colours:
            self._colours[name] = self._choose_colours(name)
        colours, of_error = self._colours[name]
        panels = [
            Panel(title, label(name), cell_values(snapshot, name), colours, snapshot)
            for title, snapshot in self._having(name, time).items()
        ]
        if len(panels) == 2:
            error = panels[1].values - panels[0].values
            panels.append(Panel("Model - solver", f"error ({unit(name)})", error, of_error, None))
        return panels

    def caption(self, time: float) -> str:
        when = "steady" if self.flow.conditions.steady else f"t = {time:.7g} s"
        if isinstance(self.flow, Statistic):
            when = self.flow.meaning + f", {when}" * (self.flow.kind == "phase")
        return f"{when}, {self.plane}" if self.flow.dimension == 3 else when

    def traces(self, first: float, last: float) -> dict[str, Trace]:
        """Each flow's forces between two times; none without a body, or without its pressure."""
        if not self.flow.conditions.body:
            return {}
        found = {}
        for title, flow in self.loaded.items():
            if isinstance(flow, Case) or first == last:
                times = flow.times[(flow.times >= first) & (flow.times <= last)].tolist() or [last]
            else:
                times = np.linspace(first, last, TIMES_IN_TRACE).tolist()
            try:
                if flow is self.flow:
                    found[title] = Trace.along(flow, times)
                else:  # by the case's references, which may have been overridden
                    found[title] = Trace.of(forces_in(choose_frame(self.flow), flow, times))
            except InputError:
                return {}
        return found

    @property
    def history(self) -> dict[str, Trace]:
        """The traces over `times`, if there are several."""
        if self._history is None:
            self._history = self.traces(*self.times[[0, -1]]) if len(self.times) > 1 else {}
        return self._history

    @property
    def fitted(self) -> Array | None:
        """The times that a model beside a case was fitted to. A design has none of the case's."""
        model = self.flows.get("Model") if len(self.flows) > 1 else None
        return None if model is None or isinstance(model, AtDesign) else model.times

    def results(self) -> dict[str, str]:
        """By flow, a line of numbers: a design's with their 95 % intervals, or steady forces."""
        if self.designs is not None:
            names = self.designs.headline
            row = self.designs.evaluate(self.design, names, extrapolate=True).iloc[0]
            told = (
                f"{result_label(name)} = {with_spread(row[name], row[f'{name}_uncertainty'])}"
                for name in names
            )
            return {self.flow.name: ", ".join(told)}
        traces = {} if self.history else self.traces(*self.times[[-1, -1]])
        return {title: trace.last_values() for title, trace in traces.items()}

    def _having(self, name: str, time: float) -> dict[str, Snapshot]:
        named = dict(zip(self.flows, self.snapshots(time), strict=True))
        return {title: each for title, each in named.items() if name in shown_names(each)} or named

    def _choose_colours(self, name: str) -> tuple[Colours, Colours]:
        # The last time first, and never the first of many: an impulsive start has huge pressures.
        count = min(TIMES_IN_RANGE, len(self.times))
        picks = np.linspace(len(self.times) - 1, 0, count, endpoint=count == len(self.times))
        values, sizes = [], []
        for time in self.times[picks.astype(int)]:
            cells, areas = self.section(time).within(self.window)
            values.append([cell_values(s, name)[cells] for s in self._having(name, time).values()])
            sizes.append(areas)
        first, last = (np.concatenate([at_time[i] for at_time in values]) for i in (0, -1))
        return field_colours(name, first, np.concatenate(sizes)), error_colours(last - first)
