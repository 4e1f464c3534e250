"""A data file as a Snapshot: Fluent's storage variables become named fields."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import (
    DENSITY,
    EDDY_VISCOSITY,
    MASS_FLUX,
    PRESSURE,
    VISCOSITY,
    Array,
    components,
)
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.overset import is_overset
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.read.native import CaseFile, DataFile, Zone

FIELDS = {
    "SV_P": PRESSURE,
    "SV_U": "x-velocity",
    "SV_V": "y-velocity",
    "SV_W": "z-velocity",
    "SV_DENSITY": DENSITY,
    "SV_MU_LAM": VISCOSITY,
    "SV_MU_T": EDDY_VISCOSITY,
    "SV_T": "temperature",
    "SV_H": "enthalpy",
    "SV_K": "turb-kinetic-energy",
    "SV_D": "turb-diss-rate",
    "SV_O": "specific-diss-rate",
    "SV_NUT": "modified-viscosity",
    "SV_INTERMIT": "intermittency",
    "SV_RETHETA": "momentum-thickness-re",
    "SV_WALL_DIST": "cell-wall-distance",
    "SV_WALL_YPLUS": "y-star",
    "SV_WALL_YPLUS_UTAU": "y-plus",
    "SV_FLUX": MASS_FLUX,
}
VELOCITY = ("SV_U", "SV_V", "SV_W")
SHEAR = "SV_WALL_SHEAR"
SCRATCH = ("SV_BF_V", "SV_BETA_", "SV_DPM_PART", "SV_PSEUDO_DT", "SV_CENTROID", "SV_DVOLUME")


@dataclass(frozen=True, slots=True)
class Source:
    variable: str
    component: int = 0


def _sources(stored: dict[str, int], zone: Zone, dimension: int) -> dict[str, Source]:
    """Where each field of a zone is stored."""
    sources = {name: Source(key) for key, name in FIELDS.items() if key in stored}
    if dimension == 2 and "z-velocity" in sources:
        sources["swirl-velocity"] = sources.pop("z-velocity")
    for variable, width in stored.items():
        if variable == SHEAR:
            names = components("wall-shear", min(dimension, width))
        elif variable in FIELDS or variable.startswith(SCRATCH):
            continue
        elif "SV_" not in variable:  # exported under the field's own name
            names = [variable]
        elif zone.place == "cells":
            phase, _, key = variable.rpartition("SV_")
            name = phase + FIELDS.get(f"SV_{key}", key.lower().replace("_", "-"))
            names = [name] if width == 1 else [f"{name}-{i}" for i in range(width)]
        else:
            continue
        for component, name in enumerate(names):
            sources.setdefault(name, Source(variable, component))
    return sources


class Solution(Snapshot):
    """`locate` gives the case file and the mesh of this snapshot, which are not kept."""

    def __init__(
        self,
        data: DataFile,
        locate: Callable[[DataFile], tuple[CaseFile, Mesh]],
        time: float,
        step: int | None,
    ) -> None:
        self.data, self._locate, self.time, self.step = data, locate, time, step
        self.monitors = data.monitors
        self._known: dict[str | None, dict[str, Source]] = {}

    @property
    def reads_in_parallel(self) -> bool:
        return self.data.unpacks_in_parallel

    @property
    def geometry(self) -> Mesh:
        return self._locate(self.data)[1]

    def _zones(self, zone: str | None) -> list[Zone]:
        case = self._locate(self.data)[0]
        if zone is not None and zone not in case.zones:
            raise unknown(case.path.name, "zone", zone, case.zones)
        return case.fluid_zones if zone is None else [case.zones[zone]]

    def _sources(self, zone: str | None) -> dict[str, Source]:
        if zone not in self._known:
            axes = self.geometry.dimension
            each = [_sources(self.data.stored(z), z, axes) for z in self._zones(zone)] or [{}]
            self._known[zone] = {n: s for n, s in each[0].items() if all(n in e for e in each)}
        return self._known[zone]

    def names(self, zone: str | None = None) -> list[str]:
        return list(self._sources(zone))

    def live_cells(self) -> Array | None:
        case, mesh = self._locate(self.data)
        solved = case.solve_cells() if is_overset(mesh) else None
        return super().live_cells() if solved is None else solved[mesh.fluid_index >= 0]

    def field(self, name: str, zone: str | None = None) -> Array:
        sources = self._sources(zone)
        if name not in sources:
            owner = f"Zone {zone} of {self.data.path.name}" if zone else self.data.path.name
            raise unknown(owner, "field", name, sources)
        source = sources[name]
        parts = [self.data.read(source.variable, z) for z in self._zones(zone)]
        values = np.concatenate([part[:, source.component] for part in parts if part is not None])
        check_finite(values, name, self.data.path.name)
        if zone is None or source.variable not in (SHEAR, "SV_FLUX"):
            return values
        case, mesh = self._locate(self.data)
        # Fluent's axisymmetric faces sweep one radian.
        if source.variable == "SV_FLUX":
            return values * 2 * np.pi if case.config.get("rp-axi?") else values
        surface = mesh.surface(zone)
        sizes = surface.sizes * (surface.centres[:, 1] if case.config.get("rp-axi?") else 1)
        return np.divide(-values, sizes, out=np.zeros_like(values), where=sizes > 0)


def check_finite(values: Array, name: str, file: str) -> None:
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise InputError(
            f"{file} holds a diverged solution: {name} is NaN or infinite in {bad} of "
            f"{len(values)} places. Take the file out, or solve the case again."
        )
