"""Cells as lists of nodes, in VTK's types and order, from a mesh that has only faces."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import Mesh

VERTEX, LINE, TRIANGLE, POLYGON, QUAD = 1, 3, 5, 7, 9
TETRAHEDRON, HEXAHEDRON, WEDGE, PYRAMID, POLYHEDRON = 10, 12, 13, 14, 42
CELLS_PER_PASS = 1 << 13  # keeps the temporaries in the processor's cache


class Shape(NamedTuple):
    """A cell made of a base face and, above it, one node or one for each corner."""

    kind: int
    triangles: int
    quads: int
    base: int
    above: int


SHAPES = (
    Shape(TETRAHEDRON, triangles=4, quads=0, base=3, above=1),
    Shape(PYRAMID, triangles=4, quads=1, base=4, above=1),
    Shape(WEDGE, triangles=2, quads=3, base=3, above=3),
    Shape(HEXAHEDRON, triangles=0, quads=6, base=4, above=4),
)


@dataclass(frozen=True, eq=False)
class Lists:
    """Lists of unequal length: list i is `items[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    items: Array

    @classmethod
    def sized(cls, sizes: Array, items: Array) -> "Lists":
        return cls(np.r_[0, np.cumsum(sizes)], items)

    def take(self, rows: Array, backwards: Array | bool = False) -> "Lists":
        """The lists `rows`, each reversed where `backwards` says so."""
        first, stop = self.offsets[rows], self.offsets[rows + 1]
        sizes = stop - first
        offsets = np.r_[0, np.cumsum(sizes)]
        step = np.broadcast_to(np.where(backwards, -1, 1), sizes.shape)
        origin = np.where(backwards, stop - 1, first) - step * offsets[:-1]
        places = origin.repeat(sizes) + step.repeat(sizes) * np.arange(offsets[-1])
        return Lists(offsets, self.items.take(places))

    def following(self) -> Array:
        """For each item the next in its list, and for the last the first."""
        following = np.roll(self.items, -1)
        following[self.offsets[1:] - 1] = self.items[self.offsets[:-1]]
        return following


@dataclass(frozen=True, eq=False)
class Cells:
    """Cells over the mesh nodes `used`, which `corners` and `faces` count from 0.

    With polyhedra, cell i has the outward loops `face_offsets[i]` up to `face_offsets[i + 1]` of
    `faces`; a cell of another type has none.
    """

    types: Array
    corners: Lists
    used: Array
    faces: Lists | None = None
    face_offsets: Array | None = None


def vertex_cells(count: int) -> Cells:
    ids = np.arange(count + 1)
    return Cells(np.full(count, VERTEX, np.uint8), Lists(ids, ids[:-1]), ids[:-1])


def boundary_cells(mesh: Mesh, zone: str) -> Cells:
    """The faces of a zone; in 3-D their normals point out of the fluid."""
    faces = mesh.faces(zone)
    rows = np.arange(len(faces.owner))
    loops = Lists(faces.offsets, faces.nodes).take(rows, mesh.dimension == 3)
    return _compact(_flat_types(loops), loops)


def fluid_cells(mesh: Mesh) -> Cells:
    """The fluid cells in Fluent's order. A cell with hanging nodes is a polygon or polyhedron."""
    sides = _Sides(mesh)
    if mesh.dimension == 3:
        return _solid_cells(sides)
    loops = _chain_edges(sides)
    return _compact(_flat_types(loops), loops)


class _Sides:
    """The faces of each fluid cell: a face between two cells is a side of both."""

    def __init__(self, mesh: Mesh) -> None:
        zones = [zone.faces for zone in mesh.face_zones.values() if zone.count]
        sizes = np.concatenate([np.diff(faces.offsets) for faces in zones])
        self.faces = Lists.sized(sizes, np.concatenate([faces.nodes for faces in zones]))
        owners = [mesh.fluid_index[faces.owner] for faces in zones]
        neighbours = [
            np.full(len(faces.owner), -1) if faces.neighbour is None
            else mesh.fluid_index[faces.neighbour]
            for faces in zones
        ]  # fmt: skip
        cells = np.concatenate(owners + neighbours)
        order = np.argsort(cells, kind="stable")[np.count_nonzero(cells < 0) :]
        self.cell = cells[order]
        self.counts = np.bincount(self.cell, minlength=mesh.fluid_index.max() + 1)
        self.of_cells = Lists.sized(self.counts, order)
        self.sizes = sizes.take(order, mode="wrap")

    def loops(self, cells: Array, *, backwards: bool = False) -> Lists:
        """The sides of `cells`, turning as Fluent's faces do for their owner."""
        is_neighbour, face = np.divmod(self.of_cells.take(cells).items, len(self.faces.offsets) - 1)
        return self.faces.take(face, is_neighbour != backwards)

    def count_with(self, corners: int) -> Array:
        return np.bincount(self.cell[self.sizes == corners], minlength=len(self.counts))


def _chain_edges(sides: _Sides) -> Lists:
    """Walk counter-clockwise round all 2-D cells at once, from each edge to the one at its end."""
    start, end = sides.loops(np.arange(len(sides.counts))).items.reshape(-1, 2).T
    stride = sides.cell * (int(start.max()) + 1)
    leaving, arriving = np.argsort(stride + start), np.argsort(stride + end)
    gaps = sides.cell[start[leaving] != end[arriving]]
    if len(gaps):
        raise InputError(
            f"The edges of fluid cell {gaps[0] + 1} do not form a loop. Check the mesh in Fluent."
        )
    following = np.empty_like(leaving)
    following[arriving] = leaving
    offsets, corners = sides.of_cells.offsets, np.empty_like(start)
    cells, edge = np.arange(len(sides.counts)), offsets[:-1]
    for corner in range(sides.counts.max()):
        unfinished = sides.counts[cells] > corner
        cells, edge = cells[unfinished], edge[unfinished]
        corners[offsets[cells] + corner] = start[edge]
        edge = following[edge]
    return Lists(offsets, corners)


def _solid_cells(sides: _Sides) -> Cells:
    triangles, quads = sides.count_with(3), sides.count_with(4)
    plain = triangles + quads == sides.counts
    types = np.full(len(sides.counts), POLYHEDRON, np.uint8)
    sizes, blocks = np.zeros(len(types), int), []
    for shape in SHAPES:
        alike = np.flatnonzero(plain & (triangles == shape.triangles) & (quads == shape.quads))
        for first in range(0, len(alike), CELLS_PER_PASS):
            cells, corners = _shape_corners(sides, alike[first : first + CELLS_PER_PASS], shape)
            types[cells], sizes[cells] = shape.kind, corners.shape[1]
            blocks.append((cells, corners))

    polyhedra, loop_sizes, loops, nodes = np.flatnonzero(types == POLYHEDRON), [], [], []
    for first in range(0, len(polyhedra), CELLS_PER_PASS):
        cells = polyhedra[first : first + CELLS_PER_PASS]
        own = sides.loops(cells, backwards=True)
        sizes[cells], distinct = _distinct_nodes(own, sides.counts[cells])
        loop_sizes.append(np.diff(own.offsets).astype(np.int32))
        loops.append(own.items)
        nodes.append(distinct)

    merged = Lists.sized(sizes, np.empty(sizes.sum(), sides.faces.items.dtype))
    for cells, corners in blocks:
        merged.items[merged.offsets[cells, None] + np.arange(corners.shape[1])] = corners
    if not len(polyhedra):
        return _compact(types, merged)
    merged.items[(types == POLYHEDRON).repeat(sizes)] = np.concatenate(nodes)
    faces = Lists.sized(np.concatenate(loop_sizes), np.concatenate(loops))
    face_offsets = np.r_[0, np.cumsum(np.where(types == POLYHEDRON, sides.counts, 0))]
    return replace(_compact(types, merged, faces), face_offsets=face_offsets)


def _distinct_nodes(loops: Lists, counts: Array) -> tuple[Array, Array]:
    """How many nodes each cell has, and which, from its `counts` loops."""
    stride = int(loops.items.max()) + 1
    cell = np.arange(len(counts)).repeat(counts).repeat(np.diff(loops.offsets))
    keys = np.sort(cell * stride + loops.items)
    cell, node = np.divmod(keys[np.diff(keys, prepend=-1) > 0], stride)
    return np.bincount(cell), node.astype(loops.items.dtype)


def _shape_corners(sides: _Sides, cells: Array, shape: Shape) -> tuple[Array, Array]:
    """Those of `cells` that really have this shape, and their corners as (cell, corner).

    Three edges leave each corner of the base. Two run along it, so the third leads above.
    """
    loops, rows = sides.loops(cells), np.arange(len(cells))
    starts, ends = (n.reshape(len(cells), -1).T.copy() for n in (loops.items, loops.following()))

    is_base = np.diff(loops.offsets).reshape(len(cells), -1) == shape.base
    first = loops.offsets[rows * is_base.shape[1] + is_base.argmax(axis=1)]
    base = loops.items[first + np.arange(shape.base)[:, None]].astype(np.int64)
    leaves = starts == base[:, None]
    above = (leaves * ends).sum(axis=1) - np.roll(base, 1, axis=0) - np.roll(base, -1, axis=0)

    distinct = 1 + np.count_nonzero(np.diff(np.sort(above, axis=0), axis=0), axis=0)
    sound = (leaves.sum(axis=1, dtype=np.uint8) == 3).all(axis=0) & (distinct == shape.above)
    corners = np.vstack([base, above[: shape.above]]).astype(loops.items.dtype)
    return cells[sound], corners.T[sound]


def _flat_types(loops: Lists) -> Array:
    by_size = np.array([POLYGON, VERTEX, LINE, TRIANGLE, QUAD, POLYGON], np.uint8)
    return by_size.take(np.diff(loops.offsets), mode="clip")


def _compact(types: Array, corners: Lists, faces: Lists | None = None) -> Cells:
    """Renumber the nodes so that those of solids and other zones drop out."""
    needed = np.zeros(corners.items.max(initial=0) + 1, bool)
    needed[corners.items] = True
    index = np.int32 if len(corners.items) < 2**31 else np.int64
    number = np.cumsum(needed, dtype=index) - 1
    return Cells(
        types,
        Lists(corners.offsets.astype(index), number[corners.items]),
        np.flatnonzero(needed),
        None if faces is None else Lists(faces.offsets, number[faces.items]),
    )
