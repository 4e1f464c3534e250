"""A reduced-order model: spatial modes and a time basis. Predicting needs NumPy alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.flow.summary import valid_range
from fluent_rom.rom.basis import TimeBasis


@dataclass(frozen=True, eq=False)
class Modes:
    """One field on one zone: `level + coefficients @ shapes`.

    The level keeps 101325 Pa from using up the digits of single-precision shapes.
    """

    shapes: Array  # (mode, cell or face); a field that does not change needs the first mode alone
    level: float = 0.0

    def at(self, coefficients: Array) -> Array:
        values = coefficients[: len(self.shapes)].astype(self.shapes.dtype) @ self.shapes
        return np.add(values, self.level, dtype=float)


class Model(Flow):
    """A flow that can be asked for at any time in `basis.span`.

    `modes[zone][name]` holds each field, with the zone None for the fluid cells. If the mesh
    moves, `motion` holds the nodes' displacement as (mode, node, axis). `card` is the record of
    the fit, in JSON's types, and `arrays` its tables, such as the loss history.
    """

    def __init__(
        self,
        name: str,
        geometry: Geometry,
        conditions: Conditions,
        *,
        method: str,
        times: Array,
        basis: TimeBasis,
        modes: Mapping[str | None, Mapping[str, Modes]],
        motion: Array | None = None,
        card: Mapping[str, Any] | None = None,
        arrays: Mapping[str, Array] | None = None,
        notes: Sequence[str] = (),
        sources: Sequence[Path] = (),
    ) -> None:
        self.name, self._geometry, self.conditions = name, geometry, conditions
        self.method, self._times, self.basis, self.modes = method, times, basis, modes
        self.motion = motion
        self.card, self.arrays = dict(card or {}), dict(arrays or {})
        self.notes, self.sources = list(notes), tuple(sources)

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    @property
    def times(self) -> Array:
        """The times of the snapshots that the model was fitted to."""
        return self._times

    def snapshot(self, time: float | None = None) -> Snapshot:
        time = float(self.times[-1] if time is None else time)
        first, last = self.basis.span
        slack = 0.01 * np.diff(self.times).min() if len(self.times) > 1 else 1e-5 * abs(time)
        if not (np.isfinite(time) and first - slack <= time <= last + slack):
            valid = valid_range(self.basis.span)
            raise InputError(f"{self.name} cannot predict {time:g} s. It is valid {valid}.")
        return Prediction(self, time)

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file."""
        from fluent_rom.rom.store import save_model

        save_model(self, Path(path))

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.method}, fitted to {len(self.times)} snapshots>"


@dataclass(eq=False)
class Prediction(Snapshot):
    model: Model
    time: float
    coefficients: Array = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = self.model.basis(np.array([self.time]))[0]

    @cached_property
    def geometry(self) -> Geometry:
        mesh, motion = self.model.mesh, self.model.motion
        if mesh is None or motion is None:
            return self.model.geometry
        return mesh.moved(lambda: mesh.nodes + np.tensordot(self.coefficients, motion, 1))

    def names(self, zone: str | None = None) -> list[str]:
        return list(self.model.modes.get(zone, ()))

    def field(self, name: str, zone: str | None = None) -> Array:
        if name not in self.names(zone):
            owner = f"Zone {zone} of {self.model.name}" if zone else self.model.name
            raise unknown(owner, "field", name, self.names(zone))
        return self.model.modes[zone][name].at(self.coefficients)
