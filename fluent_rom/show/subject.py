"""What a window or a picture shows: one flow, or a model beside a case with their difference."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.forces import forces_in
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.references import choose_frame
from fluent_rom.flow.scores import check_geometry, predicts
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.flow.statistics import Statistic
from fluent_rom.show.framing import Plane, choose_plane, wake_window
from fluent_rom.show.quantities import (
    Colours,
    cell_values,
    error_colours,
    field_colours,
    label,
    shown_names,
    unit,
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


class Subject:
    """Times, fields, framing and colour ranges, chosen once so that all views and frames agree."""

    def __init__(
        self,
        flow: Flow,
        case: Flow | None = None,
        times: Times = None,
        *,
        plane: str | None = None,
        whole: bool = False,
    ) -> None:
        self.flows = {flow.name: flow} if case is None else {"Solver": case, "Model": flow}
        self.flow = flow if case is None else case
        if case is not None:
            check_geometry(flow, case)
            if times is None and len(case.times):
                times = [time for time in case.times if predicts(flow, time)] or case.times
        self.times = np.unique([snapshot.time for snapshot in self.flow.snapshots(times)])
        for time in self.times[[0, -1]]:  # a time outside the model's range is refused now
            snapshots = self.snapshots(time)
        self.names = list(dict.fromkeys(n for each in snapshots for n in shown_names(each)))
        if not self.names:
            raise InputError(f"{flow.name} has no field to show. Add its data files.")
        self.plane = choose_plane(self.flow, plane)
        self.window = wake_window(self.flow, self.plane, whole=whole)
        self._section: tuple[Geometry, Plane, Section] | None = None
        self._colours: dict[str, tuple[Colours, Colours]] = {}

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
        for title, flow in self.flows.items():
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

    @cached_property
    def history(self) -> dict[str, Trace]:
        """The traces over `times`, if there are several."""
        return self.traces(*self.times[[0, -1]]) if len(self.times) > 1 else {}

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
