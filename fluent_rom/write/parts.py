"""A snapshot as the parts that files and pictures show: the fluid, and each named boundary."""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import FaceZone, Mesh
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.write.cells import Cells, boundary_cells, fluid_cells, vertex_cells

FLUID = "fluid"

# Keyed by a face zone, which all positions of a moving mesh share.
_CELLS: WeakKeyDictionary[FaceZone, dict[str | None, Cells]] = WeakKeyDictionary()
_POINTS: WeakKeyDictionary[Mesh, dict[str | None, Array]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Part:
    """The fluid (`zone` is None) or one face zone. Without a mesh each point is a cell."""

    snapshot: Snapshot
    zone: str | None = None

    @property
    def name(self) -> str:
        if self.zone is not None:
            return self.zone
        return "fluid cells" if FLUID in self.snapshot.geometry.boundaries else FLUID

    @property
    def centres(self) -> Array:
        geometry = self.snapshot.geometry
        return geometry.centres if self.zone is None else geometry.surface(self.zone).centres

    @cached_property
    def cells(self) -> Cells:
        mesh = self.snapshot.mesh
        return vertex_cells(len(self.centres)) if mesh is None else _mesh_cells(mesh, self.zone)

    @cached_property
    def points(self) -> Array:
        """Always in double precision: single would blur a mesh that lies far from the origin."""
        mesh = self.snapshot.mesh
        if mesh is None:
            return in_three_dimensions(self.centres.astype(float, copy=False))
        known = _POINTS.setdefault(mesh, {})
        if self.zone not in known:
            whole = len(self.cells.used) == len(mesh.nodes)
            places = mesh.nodes if whole else mesh.nodes.take(self.cells.used, axis=0)
            known[self.zone] = in_three_dimensions(places)
        return known[self.zone]

    def arrays(self) -> dict[str, Array]:
        """Every field, with "x-velocity" and its siblings joined as the 3-vector "velocity"."""
        names = self.snapshot.names(self.zone)
        groups: dict[str, list[str]] = {}
        for name in names:
            vector, axes = name[2:], components(name[2:], 3)
            whole = set(axes[: self.snapshot.geometry.dimension]) <= set(names)
            if name in axes and whole and vector not in names:
                groups[vector] = [axis for axis in axes if axis in names]
            else:
                groups[name] = [name]
        return {
            name: self.snapshot.field(name, self.zone)
            if len(members) == 1
            else in_three_dimensions(self.snapshot.fields(members, self.zone))
            for name, members in groups.items()
        }


def parts(snapshot: Snapshot, zone: str | None = None) -> list[Part]:
    """The fluid and then its boundaries, or `zone` alone."""
    zones = [None, *snapshot.geometry.boundaries] if zone is None else [zone]
    return [Part(snapshot, name) for name in zones]


def snapshot_or_mesh(flow: Flow, time: float | None = None) -> Snapshot:
    """The flow at `time`; a case that has no data gives its bare mesh."""
    if time is None and not len(flow.times):
        return ArraySnapshot(flow.geometry, 0.0, {})
    return flow.snapshot(time)


def same_cells(one: Cells, other: Cells) -> bool:
    return one is other or (
        np.array_equal(one.corners.offsets, other.corners.offsets)
        and np.array_equal(one.corners.items, other.corners.items)
    )


def same_points(one: Part, other: Part) -> bool:
    return one.points is other.points or np.array_equal(one.points, other.points)


def in_three_dimensions(vectors: Array) -> Array:
    return vectors if vectors.shape[1] == 3 else np.pad(vectors, [(0, 0), (0, 1)])


def _mesh_cells(mesh: Mesh, zone: str | None) -> Cells:
    known = _CELLS.setdefault(next(iter(mesh.face_zones.values())), {})
    if zone not in known:
        known[zone] = fluid_cells(mesh) if zone is None else boundary_cells(mesh, zone)
    return known[zone]
