"""A face-based mesh, as Fluent's. Zones load, and their geometry is computed, on first use."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry, Surface

OVERSET = "overset"  # the outline of a mesh that lies over another: the fluid goes on beyond it
FACES_PER_PASS = 1 << 15  # keeps the temporaries of a large zone in the processor's cache


@dataclass(frozen=True, eq=False)
class Faces:
    """The faces of one zone in Fluent's orientation. Indices start at 0.

    Face i has the nodes `nodes[offsets[i]:offsets[i + 1]]`. `neighbour` is None on a boundary.
    """

    offsets: Array
    nodes: Array
    owner: Array
    neighbour: Array | None = None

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
    centres, areas = np.empty((2, len(faces.owner), 3))
    corners = np.diff(faces.offsets)
    for count in np.flatnonzero(np.bincount(corners)):
        alike = np.flatnonzero(corners == count)
        for rows in np.split(alike, range(FACES_PER_PASS, len(alike), FACES_PER_PASS)):
            loops = faces.nodes[faces.offsets[rows] + np.arange(count)[:, None]]
            centres[rows], areas[rows] = _polygon_geometry(points.take(loops, axis=0))
    return Surface(centres, areas)


def _polygon_geometry(loops: Array) -> tuple[Array, Array]:
    """Sum a fan of triangles round the mean node of each loop (corner, face, axis)."""
    hub = loops.mean(axis=0)
    spokes = loops - hub
    following = np.roll(spokes, -1, axis=0)
    triangles = np.cross(following, spokes) / 2  # Fluent's loops turn into the owner
    areas = triangles.sum(axis=0)
    weights = np.einsum("cfi,fi->cf", triangles, areas)
    total = weights.sum(axis=0)
    shift = np.einsum("cf,cfi->fi", weights, spokes + following)
    return hub + shift / (3 * np.where(total > 0, total, 1))[:, None], areas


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
            self._surfaces[zone] = face_geometry(self.nodes, self.faces(zone))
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
        sides = []
        for zone in self.face_zones.values():
            surface = face_geometry(self.nodes, zone.faces)
            sides.append((zone.faces.owner, surface, 1))
            if zone.faces.neighbour is not None:
                sides.append((zone.faces.neighbour, surface, -1))

        def per_cell(cells: Array, values: Array) -> Array:
            return np.column_stack([np.bincount(cells, v, self.cell_count) for v in values.T])

        counts = sum(np.bincount(cells, minlength=self.cell_count) for cells, _, _ in sides)
        apex = np.zeros((self.cell_count, self.dimension))
        for cells, surface, _ in sides:
            apex += per_cell(cells, surface.centres)
        apex /= np.maximum(counts, 1)[:, None]
        volumes, moments = np.zeros(self.cell_count), np.zeros_like(apex)
        for cells, surface, sign in sides:
            heights = surface.centres - apex.take(cells, axis=0)
            pyramids = sign * np.einsum("fi,fi->f", heights, surface.areas) / self.dimension
            volumes += np.bincount(cells, pyramids, self.cell_count)
            moments += per_cell(cells, heights * pyramids[:, None])
        fluid = self.fluid_index >= 0
        lever = self.dimension / (self.dimension + 1)
        return apex[fluid] + lever * moments[fluid] / volumes[fluid, None], volumes[fluid]
