"""The flat piece of a flow that a picture shows: a 2-D mesh, a slice, or a cloud's triangles."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.show.framing import Plane, bounds
from fluent_rom.write.cells import Lists
from fluent_rom.write.parts import Part

if TYPE_CHECKING:
    import pyvista as pv

HOLE = 6  # a cloud's triangle this many times larger than its neighbours spans a body

_GRIDS: "WeakKeyDictionary[Geometry, dict[str | None, pv.UnstructuredGrid]]" = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Section:
    """Triangles on a plane. The first points are the centres of `cells`, and keep their values.

    Each triangle of a mesh joins a centre to one edge of its cell, and a node takes the mean of
    the centres round it by inverse distance. So a picture is smooth, yet hides no peak.
    """

    plane: Plane
    points: Array
    triangles: Array
    cells: Array
    walls: Array  # (segment, end, axis)

    def spread(self, values: Array) -> Array:
        """Values of the fluid cells as values of the points."""
        at_centres = values[self.cells]
        if len(self.cells) == len(self.points):
            return at_centres
        centres, nodes, weights = self._links
        spread = np.bincount(nodes, weights * at_centres[centres], len(self.points))
        spread[: len(self.cells)] = at_centres
        return spread

    def within(self, window: Array) -> tuple[Array, Array]:
        """The fluid cells that show in a window, and how much of it each takes."""
        corners = self.points[self.triangles]
        shown = ((corners.max(axis=1) >= window[0]) & (corners.min(axis=1) <= window[1])).all(
            axis=1
        )
        if not shown.any():
            shown[:] = True
        return self.cells[self.triangles[shown, 0]], _areas(corners[shown])

    def in_space(self, points: Array) -> Array:
        return np.insert(points, self.plane.axis, self.plane.position, axis=-1)

    @cached_property
    def _links(self) -> tuple[Array, Array, Array]:
        centres, nodes = self.triangles[:, 0], self.triangles[:, 1]
        distances = np.linalg.norm(self.points[centres] - self.points[nodes], axis=1)
        weights = 1 / np.maximum(distances, 1e-12 * distances.max())
        return centres, nodes, weights / np.bincount(nodes, weights)[nodes]


def cut(snapshot: Snapshot, plane: Plane) -> Section:
    """Without the cells of an overset mesh that hold no solution."""
    section, live = _cut_all(snapshot, plane), snapshot.live_cells()
    if live is None:
        return section
    hubs = section.cells[section.triangles[:, 0]]
    return replace(section, triangles=section.triangles[live[hubs]])


def _cut_all(snapshot: Snapshot, plane: Plane) -> Section:
    mesh = snapshot.mesh
    if mesh is None:
        return _triangulate(snapshot.geometry.centres, plane)
    if mesh.dimension == 3:
        return _slice(snapshot, plane)
    cells = Part(snapshot).cells
    walls = [mesh.nodes[mesh.faces(zone).nodes] for zone in mesh.walls]
    return _fans(plane, mesh.nodes[cells.used], cells.corners, np.arange(len(cells.types)), walls)


def zone_grid(snapshot: Snapshot, zone: str | None = None) -> "pv.UnstructuredGrid":
    """The bare cells of a zone, kept for as long as the geometry lives."""
    from fluent_rom.write.grid import bare_grid

    known = _GRIDS.setdefault(snapshot.geometry, {})
    if zone not in known:
        known[zone] = grid = bare_grid(Part(snapshot, zone))
        grid.cell_data["cell"] = np.arange(grid.n_cells)
    return known[zone]


def _slice(snapshot: Snapshot, plane: Plane) -> Section:
    origin, far = bounds(snapshot.geometry)
    # A plane exactly on a layer of faces, or on the boundary, would cut twice or not at all.
    nudge = 1.3e-6 * (far - origin)[plane.axis]
    origin[plane.axis] = min(plane.position + nudge, far[plane.axis] - nudge)

    def sliced(zone: str | None) -> "pv.PolyData":
        return zone_grid(snapshot, zone).slice(np.eye(3)[plane.axis], origin=origin)

    sheet = sliced(None)
    if not sheet.n_cells:
        raise InputError(f"The plane {plane} cuts no fluid. Choose another with --slice.")
    lines = [line for line in map(sliced, snapshot.geometry.walls) if line.n_lines]
    walls = [line.points[lists_of(line.GetLines()).items][:, plane.across] for line in lines]
    nodes = np.array(sheet.points[:, plane.across], float)
    return _fans(plane, nodes, lists_of(sheet.GetPolys()), np.array(sheet["cell"]), walls)


def _fans(plane: Plane, nodes: Array, loops: Lists, cells: Array, walls: list[Array]) -> Section:
    sizes = np.diff(loops.offsets)
    centres = np.add.reduceat(nodes[loops.items], loops.offsets[:-1]) / sizes[:, None]
    hubs = np.arange(len(cells)).repeat(sizes)
    triangles = np.column_stack([hubs, len(cells) + loops.items, len(cells) + loops.following()])
    segments = np.concatenate([np.empty((0, 2)), *walls]).reshape(-1, 2, 2)
    return Section(plane, np.vstack([centres, nodes]), triangles, cells, segments)


def _triangulate(places: Array, plane: Plane) -> Section:
    from scipy.spatial import Delaunay, QhullError

    cells = np.arange(len(places))
    if places.shape[1] == 3:
        gaps = np.abs(places[:, plane.axis] - plane.position)
        layer = np.sort(gaps)[min(int(len(gaps) ** (2 / 3)), len(gaps) - 1)]
        cells = np.flatnonzero(gaps <= layer + 1e-4 * np.ptp(places, axis=0).max())
    points = places[cells][:, plane.across].astype(float)
    try:
        triangles = Delaunay(points - points.mean(axis=0)).simplices
    except QhullError:
        raise InputError("The points span no area to show. Convert them to .csv instead.") from None
    corners = points[triangles]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    finest = np.full(len(points), np.inf)
    np.minimum.at(finest, triangles, longest[:, None])
    inside = longest <= HOLE * finest[triangles].max(axis=1)
    return Section(plane, points, triangles[inside], cells, np.empty((0, 2, 2)))


def _areas(corners: Array) -> Array:
    return np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2


def lists_of(cells: "pv.CellArray") -> Lists:
    return Lists(np.array(cells.GetOffsetsArray()), np.array(cells.GetConnectivityArray()))
