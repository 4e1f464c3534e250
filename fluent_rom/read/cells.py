"""A face-based mesh from VTK's cells, which list their nodes."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Surface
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
    nodes = nodes.astype(np.int32 if grid.n_points < 2**31 else np.int64)
    for kind in np.flatnonzero(np.bincount(types)).tolist():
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


def _paired(sides: Faces, node_count: int) -> tuple[Faces, Array]:
    """Each face once, with the inner ones first, and the cells behind those."""
    # A sum of random numbers, one for each node, is the same from both sides of a face.
    marks = np.random.default_rng(0).integers(2**63, size=node_count, dtype=np.uint64)
    keys = np.add.reduceat(marks[sides.nodes], sides.offsets[:-1])
    order = np.argsort(keys)
    twins = np.flatnonzero(np.diff(keys[order]) == 0)
    partner, free = np.full(len(keys), -1), np.ones(len(keys), bool)
    partner[order[twins]] = order[twins + 1]
    free[order[twins]] = free[order[twins + 1]] = False
    inner = np.flatnonzero(partner >= 0)
    return sides.take(np.r_[inner, np.flatnonzero(free)]), sides.owner[partner[inner]]


def _outward(points: Array, faces: Faces, behind: Array) -> tuple[Faces, Surface]:
    """The faces turned out of their owners, and their centres and sizes."""
    surface, cells = face_geometry(points, faces), np.r_[faces.owner, behind]
    counts, heights = np.bincount(cells), np.zeros(len(faces.owner))
    for along, areas in zip(surface.centres.T, surface.areas.T, strict=True):
        middles = np.bincount(cells, np.r_[along, along[: len(behind)]]) / counts
        heights += (along - middles[faces.owner]) * areas
    return faces.turned(heights < 0), surface


def mesh_of(grid: Any, dimension: int, parts: Mapping[str, tuple[str, Array]], file: str) -> Mesh:
    """`parts` gives each named boundary's zone type and face centres, whose order is kept."""
    points = np.array(grid.points[:, :dimension], float)
    faces, behind = _paired(_sides(grid, dimension, file), len(points))
    sides, surface = _outward(points, faces, behind)
    free = np.arange(len(sides.owner)) >= len(behind)
    rim, inner = np.flatnonzero(free), partial(sides.take, np.flatnonzero(~free), behind)
    zones = [FaceZone("interior", "interior", len(behind), inner)] if len(behind) else []
    tree = KDTree(surface.centres[rim])
    sizes = np.linalg.norm(surface.areas[rim], axis=1) ** (1 / (dimension - 1))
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
