"""What Fluent holds now, in the shape of a case file and a data file that live in memory."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.live.matching import places
from fluent_rom.live.mesh import fetch_mesh
from fluent_rom.live.settings import (
    clock_variables,
    fetch_variables,
    fetch_zone_settings,
    variables_text,
)
from fluent_rom.live.solver import Clock, Solver
from fluent_rom.read.evidence import conditions_of
from fluent_rom.read.native import CaseFile, DataFile, Zone
from fluent_rom.read.overrides import Overrides
from fluent_rom.read.scheme import Variables
from fluent_rom.read.solution import FIELDS, SHEAR, VELOCITY, Solution
from fluent_rom.read.stated import stated_conditions

NAME = "Fluent"
ON_FACES = ("SV_P", *VELOCITY, "SV_T", "SV_DENSITY", "SV_FLUX", "SV_WALL_YPLUS_UTAU", SHEAR)


def open_session(session: Any, **overrides: Any) -> Case:
    """A copy of the present solution, which stays as it is when Fluent goes on."""
    given = Overrides(**overrides)
    if given.run is not None or given.case_file is not None:
        raise InputError("`run` and `case_file` choose among files. Leave them out for a session.")
    solver = Solver(session)
    solver.check_ready()
    clock = solver.clock()
    case = LiveCase(solver, clock)
    data = Reader(solver, case).read(clock)
    conditions, notes = conditions_of(case, [data])
    time, step = (0.0, None) if conditions.steady else (clock.time, clock.step)
    snapshot = Solution(data, lambda _: (case, case.mesh), time, step)
    return Case(NAME, case.mesh, given.applied(conditions, case.mesh), [snapshot], notes=notes)


class LiveCase(CaseFile):
    """The mesh and the settings, fetched once."""

    def __init__(self, solver: Solver, clock: Clock) -> None:
        zones = solver.zones()
        self.path, self._mesh = Path(NAME), fetch_mesh(solver, zones)
        mesh = self._mesh
        self.dimension, self.node_count = mesh.dimension, len(mesh.nodes)
        spare = max(zone.id for zone in zones.values()) + 1  # for the zones that are rebuilt
        ids = {n: zones[n].id if n in zones else spare + i for i, n in enumerate(mesh.zones)}
        self.variables_text = variables_text(fetch_variables(solver) | clock_variables(clock))
        self.zone_settings = fetch_zone_settings(solver, mesh, ids)
        ranges = [Zone(ids[n], "cells", z.start, z.stop) for n, z in mesh.cell_zones.items()]
        start = 0
        for name, zone in mesh.face_zones.items():
            ranges.append(Zone(ids[name], "faces", start, start + zone.count))
            start += zone.count
        self.declare([(zone, 0) for zone in ranges], self.zone_settings)

    @cached_property
    def variables(self) -> Variables:
        return Variables(self.variables_text, self.path)

    @property
    def interface_variables(self) -> Variables:
        return Variables("", self.path)

    def read_nodes(self) -> Array:
        return self._mesh.nodes

    def read_faces(self, zone: Zone) -> tuple[Array, Array, Array, Array]:
        faces = self._mesh.faces(zone.name)
        other = np.zeros_like(faces.owner) if faces.neighbour is None else faces.neighbour + 1
        return np.diff(faces.offsets), faces.nodes + 1, faces.owner + 1, other


class LiveData(DataFile):
    """`values[zone][variable]` is (cell or face, component) in the order of the case."""

    def __init__(self, clock: Clock, values: Mapping[Zone, Mapping[str, Array]]) -> None:
        self.path, self.values = Path(NAME), values
        self.variables_text = variables_text(clock_variables(clock))
        self.describe(Variables(self.variables_text, self.path))

    def fits(self, case: CaseFile) -> bool:
        return set(self.values) <= set(case.zones.values())

    def stored(self, zone: Zone) -> dict[str, int]:
        return {name: values.shape[1] for name, values in self.values.get(zone, {}).items()}

    def read(self, variable: str, zone: Zone, most: int | None = None) -> Array | None:
        values = self.values.get(zone, {}).get(variable)
        return None if values is None else values[:most].astype(float)

    def residuals(self) -> dict[str, Array]:
        return {}


class Reader:
    """Reads a session's values into the order of `case`, however Fluent is partitioned."""

    def __init__(self, solver: Solver, case: CaseFile) -> None:
        self.solver, self.case = solver, case
        stated, known = stated_conditions(case), solver.zones()
        constants = {"SV_DENSITY": stated.density, "SV_MU_LAM": stated.viscosity}
        unwanted = {name for name, value in constants.items() if value is not None}
        self._holders: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        self._walls_without_shear = []
        for name in [*case.mesh.cell_zones, *filter(known.get, case.mesh.boundaries)]:
            zone, offered = case.zones[name], solver.variables(name)
            for variable in ("SV_CENTROID", *(FIELDS if zone.place == "cells" else ON_FACES)):
                if variable in offered and variable not in unwanted:
                    self._holders[zone.place, variable][name] = zone.count
            if zone.kind == "wall" and SHEAR not in offered and stated.viscosity != 0:
                self._walls_without_shear.append(zone)
        self._matched: dict[tuple[str, str], tuple[Array, Array]] = {}

    def read(self, clock: Clock) -> LiveData:
        replies: dict[Zone, dict[str, Array]] = defaultdict(dict)
        for (_, variable), counts in self._holders.items():
            for name, array in self.solver.read(variable, counts).items():
                replies[self.case.zones[name]][variable] = array
        values = {}
        for zone, reply in replies.items():
            order = self._order(zone, "solver", reply.pop("SV_CENTROID"))
            values[zone] = {name: part.take(order, axis=0) for name, part in reply.items()}
        for zone in self._walls_without_shear:
            values[zone][SHEAR] = self._shear_force(zone)
        return LiveData(clock, values)

    def _order(self, zone: Zone, source: str, positions: Array) -> Array:
        """The row of a reply for each cell or face. A load balance can change it at any step."""
        last = self._matched.get((zone.name, source))
        if last and np.array_equal(last[0], positions):
            return last[1]
        mesh, cells = self.case.mesh, slice(zone.start, zone.stop)
        centres = mesh.centres[cells] if zone.place == "cells" else mesh.surface(zone.name).centres
        rows = places(centres, positions)
        if rows is None:
            raise InputError(
                f"The {zone.place} of {zone.name} are not where its mesh has them. If the mesh "
                "was adapted or replaced, record to a new folder."
            )
        order = np.argsort(rows)
        self._matched[zone.name, source] = positions, order
        return order

    def _shear_force(self, zone: Zone) -> Array:
        """What a data file stores: the force on the fluid, per radian if axisymmetric."""
        centres, stress = self.solver.wall_stress(zone.name, zone.count, self.case.dimension)
        surface = self.case.mesh.surface(zone.name)
        sizes = surface.sizes * (surface.centres[:, 1] if self.case.config.get("rp-axi?") else 1)
        return -stress[self._order(zone, "surface", centres)] * sizes[:, None]
