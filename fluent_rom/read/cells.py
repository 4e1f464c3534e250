"""A face-based mesh from VTK's cells, which list their nodes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh, face_geometry

POLYHEDRON, PIXEL = 42, 8
FACES_OF = {  # by VTK's cell type
    10: ["013", "123", "203", "021"],
    11: ["0264", "1375", "0154", "2376", "0132", "4576"],
    12: ["0473", "1265", "0154", "3762", "0321", "4567"],
    13: ["012", "354", "0341", "1452", "2530"],
    14: ["0321", "014", "124", "234", "304"],
}
UNNAMED = "boundary"


def _sides(grid: Any, dimension: int, file: str) -> Faces:
    """Every face of every cell, so an inner face appears twice."""
    offsets, nodes, types = grid.cell_offsets, grid.cell_connectivity.copy(), grid.celltypes
    if dimension == 2:
        third = offsets[:-1][types == PIXEL] + 2
        nodes[third], nodes[third + 1] = nodes[third + 1], nodes[third]
        following = np.arange(len(nodes)) + 1
        following[offsets[1:] - 1] = offsets[:-1]
        edges = np.column_stack([nodes, nodes[following]]).ravel()
        owner = np.repeat(np.arange(len(types)), np.diff(offsets))
        return Faces(2 * np.arange(len(nodes) + 1), edges, owner)
    parts = []
    for kind in np.unique(types):
        cells = np.flatnonzero(types == kind)
        if kind == POLYHEDRON:
            parts.append(_polyhedron_sides(grid))
        elif kind not in FACES_OF:
            raise InputError(f"{file} has cells of VTK type {kind}. Export linear cells.")
        for face in FACES_OF.get(kind, ()):
            loops = nodes[offsets[cells, None] + [int(corner) for corner in face]]
            parts.append((np.full(len(cells), len(face)), loops.ravel(), cells))
    counts, loops, owner = map(np.concatenate, zip(*parts, strict=True))
    return Faces(np.r_[0, counts.cumsum()], loops, owner)


def _polyhedron_sides(grid: Any) -> tuple[Array, Array, Array]:
    from pyvista import convert_array

    (offsets, nodes), (firsts, ids) = (
        (convert_array(table.GetOffsetsArray()), convert_array(table.GetConnectivityArray()))
        for table in (grid.GetPolyhedronFaces(), grid.GetPolyhedronFaceLocations())
    )
    faces = Faces(offsets, nodes, np.zeros(len(offsets) - 1, bool)).take(ids)
    owner = np.repeat(np.arange(len(firsts) - 1), np.diff(firsts))
    return np.diff(faces.offsets), faces.nodes, owner


def _outward(points: Array, sides: Faces) -> tuple[Faces, Array]:
    """The faces turned out of their cells, and their centres."""
    surface = face_geometry(points, sides)
    counts = np.bincount(sides.owner)
    middles = np.column_stack([np.bincount(sides.owner, x) / counts for x in surface.centres.T])
    heights = np.einsum("fi,fi->f", surface.centres - middles[sides.owner], surface.areas)
    return sides.turned(heights < 0), surface.centres


def mesh_of(grid: Any, dimension: int, parts: Mapping[str, tuple[str, Array]], file: str) -> Mesh:
    """`parts` gives each named boundary's zone type and face centres, whose order is kept."""
    points = np.array(grid.points[:, :dimension], float)
    sides, centres = _outward(points, _sides(grid, dimension, file))
    # A sum of random numbers, one for each node, is the same from both sides of a face.
    marks = np.random.default_rng(0).integers(2**63, size=len(points), dtype=np.uint64)
    keys = np.add.reduceat(marks[sides.nodes], sides.offsets[:-1])
    order = np.argsort(keys)
    twins = np.flatnonzero(np.diff(keys[order]) == 0)
    one, other = order[twins], order[twins + 1]
    inner = sides.take(one, sides.owner[other])
    zones = [FaceZone("interior", "interior", len(one), lambda: inner)] if len(one) else []
    free = np.ones(len(keys), bool)
    free[one] = free[other] = False
    rim = np.flatnonzero(free)
    tree = KDTree(centres[rim])
    sizes = face_geometry(points, sides.take(rim)).sizes ** (1 / (dimension - 1))
    for name, (kind, wanted) in parts.items():
        distances, nearest = tree.query(wanted)
        rows = rim[nearest]
        if (distances < 0.25 * sizes[nearest]).all() and free[rows].all():
            zones.append(FaceZone(name, kind, len(rows), partial(sides.take, rows)))
            free[rows] = False
    if free.any():
        rest = np.flatnonzero(free)
        zones.append(FaceZone(UNNAMED, "unknown", len(rest), partial(sides.take, rest)))
    cells = [CellZone("fluid", "fluid", 0, grid.n_cells)]
    return Mesh(dimension, lambda: points, cells, zones)
