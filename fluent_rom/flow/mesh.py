"""A face-based mesh, as Fluent's. Zones load, and their geometry is computed, on first use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry, Surface

OVERSET = "overset"  # the outline of a mesh that lies over another: the fluid goes on beyond it
FACES_PER_PASS = 1 << 12  # keeps the temporaries of a large zone in the processor's cache


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of one zone in Fluent's orientation. Indices start at 0.

    Face i has the nodes `nodes[offsets[i]:offsets[i + 1]]`. `neighbour` is None on a boundary.
    """

    offsets: Array
    nodes: Array
    owner: Array
    neighbour: Array | None = None

    def take(self, rows: Array, neighbour: Array | None = None) -> "Faces":
        """The faces `rows`, with `neighbour` for the cells behind them."""
        starts = self.offsets[rows]
        counts = self.offsets[rows + 1] - starts
        offsets = np.r_[0, counts.cumsum()]
        places = np.repeat(starts - offsets[:-1], counts)
        places += np.arange(offsets[-1])
        return Faces(offsets, self.nodes[places], self.owner[rows], neighbour)

    def turned(self, chosen: Array) -> "Faces":
        """The faces with the node order reversed where `chosen` is true."""
        counts, places = np.diff(self.offsets), np.arange(len(self.nodes))
        mirrored = np.repeat(self.offsets[:-1] + self.offsets[1:] - 1, counts) - places
        nodes = self.nodes[np.where(np.repeat(chosen, counts), mirrored, places)]
        return Faces(self.offsets, nodes, self.owner, self.neighbour)


@dataclass(frozen=True, eq=False)
class FaceZone:
    name: str
    kind: str
    count: int
    load: Callable[[], Faces]

    @cached_property
    def faces(self) -> Faces:
        return self.load()


@dataclass(frozen=True)
class CellZone:
    """The cells `start` up to `stop`, of the kind "fluid" or "solid"."""

    name: str
    kind: str
    start: int
    stop: int


def face_geometry(points: Array, faces: Faces) -> Surface:
    """Centroids, and area vectors out of the owner cell."""
    if points.shape[1] == 2:
        start, end = points[faces.nodes[0::2]], points[faces.nodes[1::2]]
        return Surface((start + end) / 2, (end - start)[:, ::-1] * [1, -1])
    centres, areas = np.empty((2, 3, len(faces.owner)))
    for first in range(0, len(faces.owner), FACES_PER_PASS):
        starts = faces.offsets[first : first + FACES_PER_PASS + 1]
        corners = np.diff(starts)
        for count in np.flatnonzero(np.bincount(corners)):
            alike = np.flatnonzero(corners == count)
            loops = faces.nodes.take(starts[alike] + np.arange(count)[:, None])
            by_axis = np.ascontiguousarray(points.take(loops, axis=0).transpose(2, 0, 1))
            centres[:, first + alike], areas[:, first + alike] = _polygon_geometry(by_axis)
    return Surface(centres.T, areas.T)


def _polygon_geometry(loops: Array) -> tuple[Array, Array]:
    """Sum a fan of triangles round the mean node of each loop (axis, corner, face)."""
    hub = loops.mean(axis=1)
    spokes = loops - hub[:, None]
    following = np.roll(spokes, -1, axis=1)
    doubled = np.empty_like(spokes)  # twice each triangle; Fluent's loops turn into the owner
    for i, j, k in (0, 1, 2), (1, 2, 0), (2, 0, 1):
        np.subtract(following[j] * spokes[k], following[k] * spokes[j], out=doubled[i])
    areas = doubled.sum(axis=1) / 2
    weights = np.einsum("icf,if->cf", doubled, areas)
    total = weights.sum(axis=0)
    shift = np.einsum("cf,icf->if", weights + np.roll(weights, 1, axis=0), spokes)
    return hub + shift / (3 * np.where(total > 0, total, 1)), areas


class Mesh(Geometry):
    """Zones of cells and faces, and the positions of the nodes."""

    def __init__(
        self,
        dimension: int,
        load_nodes: Callable[[], Array],
        cell_zones: Iterable[CellZone],
        face_zones: Iterable[FaceZone],
    ) -> None:
        self._dimension, self._load_nodes = dimension, load_nodes
        self.cell_zones = {zone.name: zone for zone in sorted(cell_zones, key=lambda z: z.start)}
        self.face_zones = {zone.name: zone for zone in face_zones}
        self._surfaces: dict[str, Surface] = {}

    def moved(self, load_nodes: Callable[[], Array]) -> "Mesh":
        """The same topology with other node positions."""
        return Mesh(self.dimension, load_nodes, self.cell_zones.values(), self.face_zones.values())

    @property
    def dimension(self) -> int:
        return self._dimension

    @cached_property
    def nodes(self) -> Array:
        return np.asarray(self._load_nodes(), float)

    @property
    def cell_count(self) -> int:
        """The number of cells, solids too."""
        return max(zone.stop for zone in self.cell_zones.values())

    @property
    def zones(self) -> dict[str, str]:
        """Name to Fluent's type, for every cell and face zone."""
        cells = {name: zone.kind for name, zone in self.cell_zones.items()}
        return cells | {name: zone.kind for name, zone in self.face_zones.items()}

    @cached_property
    def fluid_index(self) -> Array:
        """For each cell its place among the fluid cells, or -1 in a solid."""
        fluid = np.zeros(self.cell_count, bool)
        for zone in self.cell_zones.values():
            fluid[zone.start : zone.stop] = zone.kind == "fluid"
        return np.where(fluid, fluid.cumsum() - 1, -1)

    @cached_property
    def boundaries(self) -> Mapping[str, str]:
        all_fluid = all(zone.kind == "fluid" for zone in self.cell_zones.values())
        return {
            name: zone.kind
            for name, zone in self.face_zones.items()
            if zone.kind not in ("interior", OVERSET)
            and zone.count
            and (all_fluid or self.fluid_index[zone.faces.owner[0]] >= 0)
        }

    def faces(self, zone: str) -> Faces:
        if zone not in self.face_zones:
            raise unknown("The mesh", "face zone", zone, self.face_zones)
        return self.face_zones[zone].faces

    def surface(self, zone: str) -> Surface:
        if zone not in self._surfaces:
            found = face_geometry(self.nodes, self.faces(zone))
            self._surfaces[zone] = Surface(*map(np.ascontiguousarray, (found.centres, found.areas)))
        return self._surfaces[zone]

    def adjacent(self, zone: str) -> Array:
        """For each face of a boundary, the place of its cell among the fluid cells."""
        return self.fluid_index[self.faces(zone).owner]

    @property
    def centres(self) -> Array:
        return self._cell_geometry[0]

    @property
    def volumes(self) -> Array:
        """The volumes of the fluid cells; in 2-D their areas."""
        return self._cell_geometry[1]

    @cached_property
    def _cell_geometry(self) -> tuple[Array, Array]:
        """Sum, for each cell, the pyramids from the mean of its face centres to its faces."""
        sides, count, axes = [], self.cell_count, range(self.dimension)
        for zone in self.face_zones.values():
            surface = face_geometry(self.nodes, zone.faces)
            for cells, sign in (zone.faces.owner, 1), (zone.faces.neighbour, -1):
                if cells is not None:
                    sides.append((cells.astype(np.intp), surface.centres.T, surface.areas.T, sign))

        apex = np.zeros((self.dimension, count))
        for cells, centres, _, _ in sides:
            apex += [np.bincount(cells, along, count) for along in centres]
        apex /= np.maximum(sum(np.bincount(side[0], minlength=count) for side in sides), 1)
        volumes, moments = np.zeros(count), np.zeros_like(apex)
        for cells, centres, areas, sign in sides:
            heights = apex.take(cells, axis=1)
            np.subtract(centres, heights, out=heights)
            pyramids = sign * np.einsum("if,if->f", heights, areas) / self.dimension
            volumes += np.bincount(cells, pyramids, count)
            heights *= pyramids
            moments += [np.bincount(cells, heights[axis], count) for axis in axes]
        fluid = self.fluid_index >= 0
        lever = self.dimension / (self.dimension + 1)
        centres = apex[:, fluid] + lever * moments[:, fluid] / volumes[fluid]
        return np.ascontiguousarray(centres.T), volumes[fluid]
