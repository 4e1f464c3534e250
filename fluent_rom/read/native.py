"""What Fluent's case and data files have in common, whether HDF5 or legacy."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh
from fluent_rom.read.scheme import Variables, check_depth, damaged, entries, first, parse

ZONE_HEADER = re.compile(r"\((?:39|45)\s*\((\d+)\s+([^\s()]+)\s+([^\s()]+)(?:\s+(\d+))?[^()]*\)")
# These zones repeat space that others fill: cells and faces that were split at hanging nodes, and
# the pieces into which a non-conformal interface is cut.
PARENT, INTERSECTED, INACTIVE = {"cells": 32, "faces": 31}, 1000, "parent-face"
FACE_KINDS = {
    2: "interior",
    3: "wall",
    4: "pressure-inlet",
    5: "pressure-outlet",
    7: "symmetry",
    8: "shadow",
    9: "pressure-far-field",
    10: "velocity-inlet",
    12: "periodic",
    14: "fan",
    20: "mass-flow-inlet",
    24: "interface",
    36: "outflow",
    37: "axis",
}


@dataclass(frozen=True)
class Zone:
    """The cells or faces `start` up to `stop`, counted from 0."""

    id: int
    place: str  # "cells" or "faces"
    start: int
    stop: int
    name: str = ""
    kind: str = ""

    @property
    def count(self) -> int:
        return self.stop - self.start


class CaseFile(ABC):
    """A mesh and its settings. Subclasses call `declare` once they have read the headers."""

    path: Path
    dimension: int
    node_count: int

    @property
    @abstractmethod
    def variables(self) -> Variables: ...

    @property
    @abstractmethod
    def interface_variables(self) -> Variables:
        """Those of Cortex, the user interface, which owns the surfaces."""

    @abstractmethod
    def read_nodes(self) -> Array: ...

    @abstractmethod
    def read_faces(self, zone: Zone) -> tuple[Array, Array, Array, Array]:
        """The node count of each face, their nodes, c0 and c1; ids start at 1, and 0 is none."""

    def solve_cells(self) -> Array | None:
        """A mask over all cells of an overset mesh, if the file says which ones are solved."""
        return None

    def declare(self, ranges: Iterable[tuple[Zone, int]], settings: str) -> None:
        """Name the zones, given with Fluent's type code, from the text of their settings."""
        check_depth(settings, self.path)
        headers = list(ZONE_HEADER.finditer(settings))
        stops = [header.start() for header in headers[1:]] + [len(settings)]
        words: dict[int, tuple[str, str]] = {}
        self._settings: dict[int, str] = {}
        for header, stop in zip(headers, stops, strict=False):
            if int(header[1]) not in words:  # later ones are those of single phases
                words[int(header[1])] = header[3], header[2]
                self._settings[int(header[1])] = settings[header.end() : stop]
        zones = []
        for zone, code in ranges:
            kind = "fluid" if zone.place == "cells" else FACE_KINDS.get(code, "wall")
            name, kind = words.get(zone.id, (zone.name or f"{kind}-{zone.id}", kind))
            if code == PARENT[zone.place] or code > INTERSECTED:
                kind = INACTIVE
            zones.append(Zone(zone.id, zone.place, zone.start, zone.stop, name, kind))
        self.cell_count, self.face_count = (
            self._total(zones, place) for place in ("cells", "faces")
        )
        self.zones = {zone.name: zone for zone in zones if zone.kind != INACTIVE}
        self.zone_ids = {zone.id for zone in zones}
        self.edges = {(zone.place, edge) for zone in zones for edge in (zone.start, zone.stop)}
        if not any(zone.place == "cells" for zone in self.zones.values()):
            raise damaged(self.path, "it has no active cells")
        if self.dimension not in (2, 3):
            raise damaged(self.path, f"its dimension is {self.dimension}")
        if self.cell_count > self.face_count:
            raise damaged(self.path, f"it claims {self.cell_count} cells, more than it has faces")

    def _total(self, zones: list[Zone], place: str) -> int:
        total = 0
        for start, stop in sorted((z.start, z.stop) for z in zones if z.place == place and z.count):
            if start != total or stop < start:
                raise damaged(self.path, f"its zones of {place} overlap or leave a gap at {total}")
            total = stop
        if not total:
            raise damaged(self.path, f"it has no {place}")
        return total

    def settings(self, zone: str) -> dict[str, list[Any]]:
        text = self._settings.get(self.zones[zone].id, "").strip()
        return entries(parse(text, self.path)) if text.startswith("(") else {}

    @cached_property
    def config(self) -> dict[str, Any]:
        """The switches of the solver's models, such as "rp-unsteady?"."""
        pairs = entries(self.variables.items("case-config"))
        return {name: first(value) for name, value in pairs.items()}

    @property
    def has_interfaces(self) -> bool:
        """Fluent cuts these into further face zones, which a data file may hold too."""
        return any(zone.kind == "interface" for zone in self.zones.values())

    @property
    def fluid_zones(self) -> list[Zone]:
        return [self.zones[z.name] for z in self.mesh.cell_zones.values() if z.kind == "fluid"]

    @cached_property
    def mesh(self) -> Mesh:
        zones = self.zones.values()
        return Mesh(
            self.dimension,
            self.nodes,
            [CellZone(z.name, z.kind, z.start, z.stop) for z in zones if z.place == "cells"],
            [
                FaceZone(z.name, z.kind, z.count, partial(self.faces, z))
                for z in zones
                if z.place == "faces" and z.count
            ],
        )

    def nodes(self) -> Array:
        nodes = self.read_nodes()
        if not np.isfinite(nodes).all():
            raise damaged(self.path, "some node positions are not finite")
        return nodes

    def faces(self, zone: Zone) -> Faces:
        counts, nodes, c0, c1 = self.read_faces(zone)
        least, most = (2, 2) if self.dimension == 2 else (3, len(nodes))
        for what, ids, low, high in [
            ("node count", counts, least, most),
            ("node", nodes, 1, self.node_count),
            ("cell", c0, 0, self.mesh.cell_count),
            ("cell", c1, 0, self.mesh.cell_count),
            ("cell", np.maximum(c0, c1), 1, self.mesh.cell_count),
        ]:
            if ids.min() < low or ids.max() > high:
                raise damaged(self.path, f"a face of {zone.name} has an impossible {what}")
        index = np.int32 if max(len(nodes), self.node_count, self.cell_count) < 2**31 else np.int64
        offsets = np.r_[0, counts.cumsum(dtype=index)].astype(index)
        nodes, owner, other = (
            np.subtract(ids, 1, dtype=index, casting="unsafe") for ids in (nodes, c0, c1)
        )
        if (turned := owner < 0).any():  # meshers may leave a boundary's cell on its far side
            nodes = Faces(offsets, nodes, owner).turned(turned).nodes
            owner, other = np.where(turned, other, owner), np.where(turned, -1, other)
        if other.min() < 0 and (other.max() >= 0 or zone.kind == "interior"):
            raise damaged(self.path, f"a face of {zone.name} lacks its second cell")
        return Faces(offsets, nodes, owner, other if other.min() >= 0 else None)


class DataFile(ABC):
    """One saved solution. A run has thousands, so this keeps little more than the clock.

    Variables have Fluent's storage names, such as SV_P; those of a phase start with "phase-2-".
    """

    path: Path
    unpacks_in_parallel = False

    def describe(self, variables: Variables, case_name: str = "") -> None:
        self.time = variables.number("flow-time") or 0.0
        self.step = int(variables.number("time-step") or 0)
        self.time_step = variables.number("physical-time-step")
        self.operating_pressure = variables.number("operating-pressure")
        name = case_name or variables.get("last-casefile-name")
        self.case_name = PureWindowsPath(name).name if isinstance(name, str) else ""
        self.monitors: dict[str, tuple[int, float]] = {}
        for state in variables.items("monitor/average-over-state"):
            match state:
                case [str(name), list(), [float(), float(step), [float(value)]]]:
                    self.monitors[name] = int(step), value

    @abstractmethod
    def fits(self, case: CaseFile) -> bool:
        """Whether the values are laid out as the zones of `case` are."""

    @abstractmethod
    def stored(self, zone: Zone) -> dict[str, int]:
        """The variables that cover `zone`, with their numbers of components."""

    @abstractmethod
    def read(self, variable: str, zone: Zone, most: int | None = None) -> Array | None:
        """The values as (cell or face, component), or only the first `most`; None if absent.

        The caller must not change them.
        """

    @abstractmethod
    def residuals(self) -> dict[str, Array]:
        """For each equation the rows (iteration, residual, its scale)."""
