"""A model across designs, and the flow that it gives at one. Both need NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.summary import html_facts
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.conditions import scale_of, with_numbers
from fluent_rom.rom.designs.polynomials import terms
from fluent_rom.rom.designs.regression import Regression
from fluent_rom.rom.designs.resultant import FORCE, mean_force, press
from fluent_rom.rom.model import Model, Modes

if TYPE_CHECKING:
    import pandas as pd

NODES = "nodes"  # the name of the basis of node positions
LEVEL, FREQUENCY = "pressure level", "frequency"
RISE = "phase of rising lift"  # in cycles, where the runs were aligned by something else
PERIODS, STEPS = 2, 32  # the times that stand for a periodic design
HEADLINE = ("cd", "cl", "cl_amplitude", "strouhal", "pressure_drop")
SLACK = 1e-6  # of a parameter's range


@dataclass(frozen=True, eq=False)
class Basis:
    """One field on one zone over all designs: `mean + coefficients @ modes`, by harmonic."""

    zone: str | None
    name: str
    mean: Array  # (harmonic, place)
    modes: Array  # (mode, harmonic * place)
    first: int  # the output of the regression that is its first coefficient

    def at(self, outputs: Array) -> Array:
        coefficients = outputs[self.first : self.first + len(self.modes)].astype(self.modes.dtype)
        return self.mean + (coefficients @ self.modes).reshape(self.mean.shape)


@dataclass(eq=False, repr=False)
class DesignModel:
    """Flows and their numbers as functions of the parameters.

    The outputs of `regression` are `numbers` (conditions), then `quantities`, then the
    coefficients of `bases`. Where a network gave the cells' modes, their coefficients come last,
    and are the polynomials `powers`. `card` is the record of the fit, with its leave-out errors.
    """

    name: str
    parameters: list[str]
    fixed: dict[str, float]  # parameters that are the same in every design
    cases: list[str]
    geometry: Geometry
    conditions: Conditions
    turning: bool  # whether the direction of the inflow changes
    numbers: list[str]
    quantities: list[str]
    bases: list[Basis]
    regression: Regression
    widths: Array  # half of each quantity's 95 % interval, in standard deviations
    probes: Array
    card: dict[str, Any]
    notes: list[str]
    sources: tuple[Path, ...] = ()
    powers: Array | None = None
    doubts: dict[str, float] = field(default_factory=dict)  # errors that all runs' results share
    _parts: dict[tuple[str, ...], Regression] = field(default_factory=dict, init=False)

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and largest value of each parameter among the designs fitted."""
        columns = zip(self.parameters, self.regression.inputs.T.tolist(), strict=True)
        return {name: (min(values), max(values)) for name, values in columns}

    @property
    def table(self) -> "pd.DataFrame":
        """The designs fitted, by the name of their case."""
        import pandas as pd

        return pd.DataFrame(self.regression.inputs, self.cases, self.parameters)

    @property
    def headline(self) -> list[str]:
        """The quantities to show unless others are asked for."""
        usual = [name for name in HEADLINE if name in self.quantities]
        if "cd" in usual:
            return [
                n for n in usual if n != "pressure_drop" and (n != "cl" or self.conditions.steady)
            ]
        return usual or self.quantities[:2]

    def at(
        self,
        design: Mapping[str, float] | None = None,
        /,
        *,
        extrapolate: bool = False,
        **values: float,
    ) -> "Design":
        """The flow at one design, given by keywords or as a mapping."""
        points = self.points({**({} if design is None else design), **values}, extrapolate)
        if len(points) != 1:
            raise InputError("`at` takes one value for each parameter. Use `evaluate` for more.")
        outputs = self.regression.mean(points)[0]
        numbers = dict(zip([*self.numbers, *self.quantities], outputs.tolist(), strict=False))
        if self.powers is not None:
            outputs = np.r_[outputs, terms(points, self.regression.inputs, self.powers)[0, 1:]]
        geometry = self.geometry
        modes: dict[str | None, dict[str, Modes]] = {}
        for basis in self.bases:
            if basis.name == NODES and isinstance(geometry, Mesh):
                geometry = geometry.moved(lambda basis=basis: basis.at(outputs))  # type: ignore[misc]
                continue
            shapes = basis.at(outputs) * float(scale_of(basis.name, numbers))
            level = numbers[LEVEL] if basis.name == PRESSURE else 0.0
            modes.setdefault(basis.zone, {})[basis.name] = Modes(shapes, level)
        if force := [numbers[name] for name in FORCE if name in numbers]:
            body = self.conditions.body
            found = mean_force(geometry, modes, body, numbers[LEVEL])
            press(geometry, modes, body, force * scale_of("drag", numbers) - found)
        harmonics, times = Harmonics(), np.zeros(1)
        if FREQUENCY in numbers:
            frequency = numbers[FREQUENCY] * float(scale_of(FREQUENCY, numbers))
            origin = -numbers.get(RISE, 0.0) / frequency
            harmonics = Harmonics(frequency, len(self.bases[0].mean) // 2, origin)
            times = np.arange(PERIODS * STEPS + 1) / (STEPS * frequency)
        inputs = self.regression.inputs
        seen = (np.abs(inputs - points) <= SLACK * np.ptp(inputs, axis=0)).all(axis=1).any()
        given = dict(zip(self.parameters, points[0].tolist(), strict=True))
        return Design(
            f"{self.name} at " + ", ".join(f"{name}={value:g}" for name, value in given.items()),
            geometry,
            with_numbers(self.conditions, numbers, self.turning),
            method="designs",
            times=times,
            basis=harmonics,
            modes=modes,
            card={
                "held_out": self.card["held_out"],
                "design": given,
                "seen": bool(seen),
                "rise": numbers.get(RISE, 0.0),
            },
            arrays={"probes": self.probes},
            notes=[f"Errors on designs left out: {self._errors}.", *self.outside(points)],
            sources=self.sources,
        )

    def evaluate(
        self,
        designs: Any = None,
        /,
        quantities: Sequence[str] | None = None,
        *,
        extrapolate: bool = False,
        **values: Any,
    ) -> "pd.DataFrame":
        """A row for each design: its parameters, and each quantity with its uncertainty.

        `designs` is a DataFrame, a mapping, or one or more rows of values in the order of
        `parameters`. `cd_uncertainty` and its siblings are half the width of a 95 % interval.
        `attrs["leave_one_out"]` has each quantity's rms error on designs left out of the fit.
        """
        import pandas as pd

        points = self.points(values if designs is None else designs, extrapolate)
        names = [quantities] if isinstance(quantities, str) else list(quantities or self.quantities)
        means, deviations = self.part(names).mean_and_deviation(points)
        numbers = dict(zip(self._scaling, self._scales.mean(points).T, strict=True))
        columns = dict(zip(self.parameters, points.T, strict=True))
        for name, mean, deviation in zip(names, means.T, deviations.T, strict=True):
            scale = scale_of(name, numbers)
            columns[name] = scale * mean
            spread = np.hypot(deviation, self.doubts.get(name, 0.0))
            width = self.widths[self.quantities.index(name)]
            columns[f"{name}_uncertainty"] = scale * width * spread
        table = pd.DataFrame(columns, designs.index if isinstance(designs, pd.DataFrame) else None)
        errors = {name: self.card["quantity_errors"][name] for name in names}
        table.attrs = {"leave_one_out": errors, "notes": self.outside(points)}
        return table

    def part(self, names: Sequence[str]) -> Regression:
        """The regression of some quantities."""
        for name in names:
            if name not in self.quantities:
                raise unknown(self.name, "result", name, self.quantities)
        if (key := tuple(names)) not in self._parts:
            columns = [len(self.numbers) + self.quantities.index(name) for name in names]
            self._parts[key] = self.regression.only(columns)
        return self._parts[key]

    @property
    def _scaling(self) -> list[str]:
        return [name for name in ("density", "speed", LEVEL) if name in self.numbers]

    @cached_property
    def _scales(self) -> Regression:
        return self.regression.only([self.numbers.index(name) for name in self._scaling])

    def points(self, designs: Any, extrapolate: bool) -> Array:
        """Designs as (design, parameter), checked against the trained range."""
        try:
            if hasattr(designs, "keys"):
                points = np.column_stack(np.broadcast_arrays(*self._columns(designs))).astype(float)
            else:
                points = np.array(designs, float, ndmin=2)
                points = points.reshape(-1, 1) if len(self.parameters) == 1 else points
        except InputError:
            raise
        except (TypeError, ValueError):
            points = np.empty((0, 0))
        if points.shape[1:] != (len(self.parameters),) or not np.isfinite(points).all():
            raise InputError(f"A design of {self.name} is a number for each of {self._menu}.")
        if not extrapolate and (outside := self.outside(points)):
            raise InputError(f"{outside[0]} Add a run there, or pass --extrapolate.")
        return points

    def _columns(self, designs: Any) -> list[Any]:
        given = {str(key).lower(): designs[key] for key in designs.keys()}  # noqa: SIM118
        for name, value in self.fixed.items():
            if not np.allclose(given.pop(name.lower(), value), value, rtol=SLACK, atol=0):
                raise InputError(f"Every design of {self.name} has {name}={value:g}. Keep to that.")
        columns = [given.pop(name.lower(), None) for name in self.parameters]
        if given and isinstance(designs, Mapping):  # a table may hold other columns
            raise unknown(self.name, "parameter", next(iter(given)), self.parameters)
        if any(column is None for column in columns):
            raise InputError(
                f"{self.name} is a model of designs. Give --at NAME=VALUE for each of {self._menu}."
            )
        return columns

    @property
    def _menu(self) -> str:
        return ", ".join(f"{name} ({a:g} to {b:g})" for name, (a, b) in self.ranges.items())

    @property
    def _errors(self) -> str:
        errors = self.card["held_out"]["errors"]
        return ", ".join(f"{name} {100 * error:.2g} %" for name, error in errors.items())

    def outside(self, points: Array) -> list[str]:
        """A sentence for each parameter that leaves its trained range."""
        sentences = []
        for (name, (low, high)), values in zip(self.ranges.items(), points.T, strict=True):
            beyond = values[np.abs(values - values.clip(low, high)) > SLACK * (high - low)]
            if len(beyond):
                sentences.append(
                    f"{name}={beyond[0]:g} is outside the trained range, {low:g} to {high:g}, "
                    "where the stated errors do not hold."
                )
        return sentences

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file."""
        from fluent_rom.rom.store import save_design_model

        save_design_model(self, Path(path))

    def __repr__(self) -> str:
        return f"<DesignModel {self.name}: {len(self.cases)} designs in {self._menu}>"

    def _repr_html_(self) -> str:
        rows = [
            ("Designs", f"{len(self.cases)}, {'steady' if self.conditions.steady else 'periodic'}"),
            ("Parameters", self._menu),
            ("Results", ", ".join(self.quantities)),
            ("Held-out error", self._errors),
            *(("Note", note) for note in self.notes),
        ]
        return f"<strong>DesignModel {escape(self.name)}</strong>{html_facts(rows)}"


class Design(Model):
    """A design model at one design. If it is periodic, lift rises through its mean at time 0."""

    @property
    def seen(self) -> bool:
        """Whether the fit had a run of this design."""
        return self.card["seen"]

    @property
    def phase_is_own(self) -> bool:
        """Whether it is periodic and has not been brought into step with a run."""
        return not self.conditions.steady and np.isinf(self.basis.span[0])

    def in_step_with(self, case: Flow) -> "Design":
        """This flow in the phase of a run, which has its own. The frequency stays the model's."""
        from fluent_rom.rom.designs.cycle import rhythm

        basis = self.basis
        if not (isinstance(case, Case) and isinstance(basis, Harmonics) and basis.count):
            return self
        try:
            theirs, times = rhythm(case, self.arrays["probes"])
        except InputError as reason:
            raise InputError(f"{case.name} has no phase to compare: {reason}") from None
        origin = theirs.origin - self.card["rise"] / basis.frequency
        return self._with(times=times, basis=replace(basis, origin=origin, start=float(times[0])))

    def on_mesh_of(self, case: Flow) -> "Design":
        """This flow at the cells of a run: by number where they correspond, or else by place."""
        from fluent_rom.rom.designs.morph import carried, same_topology

        if same_topology(self.geometry, case.geometry):
            return self._with(geometry=case.geometry)
        if self.mesh is None or self.dimension != case.dimension:
            return self
        return self._with(geometry=case.geometry, modes=carried(self, case.geometry))

    def _with(self, **changes: Any) -> "Design":
        names = "name geometry conditions method times basis modes card arrays notes sources"
        return Design(**{name: getattr(self, name) for name in names.split()} | changes)
