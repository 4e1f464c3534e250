"""Which cells of a snapshot a fit may see."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.samples import Samples
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.rom.walls import Walls

PILOT_SHARE = 0.35  # of the first snapshot's samples: spread evenly, to learn where the flow varies
EDGE_SHARE, EDGE_REACH = 0.1, 3.0  # of the samples, at most; and in sizes of a cell
GOLDEN = (5**0.5 - 1) / 2
MOST_PROBED = 30_000  # points at which the activity is worked out


class Sampler:
    """Picks at most `count` cells of each snapshot, and reads the values of those alone."""

    def __init__(self, names: Sequence[str], count: int, rng: np.random.Generator) -> None:
        self.names, self.count, self.rng = names, count, rng
        self._indexed: tuple[Geometry, KDTree] | None = None

    def take(self, snapshot: Snapshot) -> Samples:
        total = len(snapshot.geometry.centres)
        if self.count >= total:
            return self.read(snapshot, np.arange(total), np.ones(total))
        return self.pick(snapshot)

    def pick(self, snapshot: Snapshot) -> Samples:
        raise NotImplementedError

    def tree(self, geometry: Geometry) -> KDTree:
        if self._indexed is None or self._indexed[0] is not geometry:
            self._indexed = geometry, KDTree(geometry.centres, leafsize=4)
        return self._indexed[1]

    def read(self, snapshot: Snapshot, cells: Array, chances: Array) -> Samples:
        if (live := snapshot.live_cells()) is not None:
            cells, chances = cells[live[cells]], chances[live[cells]]
        values = np.full((len(cells), len(self.names)), np.nan)
        for column, name in enumerate(self.names):
            if snapshot.has([name]):
                values[:, column] = snapshot.field(name)[cells]
        time = np.full(len(cells), snapshot.time)
        return Samples(time, cells, snapshot.geometry.centres[cells], values, 1 / chances)


class LatinHypercube(Sampler):
    """The paper's sampling: uniform over the domain's box, and anew for each snapshot."""

    def pick(self, snapshot: Snapshot) -> Samples:
        geometry = snapshot.geometry
        corners = geometry.nodes if isinstance(geometry, Mesh) else geometry.centres
        strata = self.rng.random((self.count, geometry.dimension)).argsort(axis=0)
        unit = (strata + self.rng.random(strata.shape)) / self.count
        points = corners.min(axis=0) + unit * np.ptp(corners, axis=0)
        cells = np.unique(self.tree(geometry).query(points)[1])
        volumes = cell_sizes(geometry) ** geometry.dimension
        chances = -np.expm1(-self.count * volumes[cells] / volumes.sum())
        return self.read(snapshot, cells, chances)


class Adaptive(Sampler):
    """Follows the mesh's own density, and adds at sharp edges and where the first samples vary."""

    _chances: Array | None = None
    _offset = 0.0
    _climbed: tuple[Array, Array, Array] | None = None  # chances, an order, and their running sum

    def pick(self, snapshot: Snapshot) -> Samples:
        centres = snapshot.geometry.centres
        if self._chances is not None and len(self._chances) == len(centres):
            cells = self._spread(snapshot, self._chances)
            return self.read(snapshot, cells, self._chances[cells])
        self._offset = self.rng.random()
        even = np.full(len(centres), np.ceil(PILOT_SHARE * self.count) / len(centres))
        pilot = self._spread(snapshot, even)
        seen = self.read(snapshot, pilot, even[pilot])
        interest = activity(seen.point, standardised(seen.values), centres) ** 0.5
        edges = _at_sharp_edges(snapshot.geometry, int(EDGE_SHARE * self.count))
        self._chances, rest = (
            np.minimum((count - len(edges)) * interest / interest.sum(), 1)
            for count in (self.count, self.count - len(pilot))
        )
        self._chances[edges] = rest[edges] = 1
        cells = np.union1d(pilot, self._spread(snapshot, rest))
        return self.read(snapshot, cells, (even + rest - even * rest)[cells])

    def _spread(self, snapshot: Snapshot, chances: Array) -> Array:
        """Even steps through the leaves of a KD-tree, so that samples neither clump nor repeat."""
        self._offset = (self._offset + GOLDEN) % 1
        order = self.tree(snapshot.geometry).indices
        if (
            self._climbed is None
            or self._climbed[0] is not chances
            or self._climbed[1] is not order
        ):
            self._climbed = chances, order, chances[order].cumsum()
        ladder = self._climbed[2]
        rungs = np.arange(max(int(ladder[-1] + 1e-6), 1)) + self._offset
        return np.unique(order[np.searchsorted(ladder, rungs).clip(max=len(order) - 1)])


SAMPLERS = {"auto": Adaptive, "lhs": LatinHypercube}


def _at_sharp_edges(geometry: Geometry, most: int) -> Array:
    """The cells nearest to walls' convex edges, where no smooth function follows the solver."""
    if not (isinstance(geometry, Mesh) and geometry.walls):
        return np.zeros(0, int)
    walls = Walls([geometry.surface(zone) for zone in geometry.walls])
    reaches = EDGE_REACH * cell_sizes(geometry)
    farthest = 2 * EDGE_REACH * walls.radii[walls.at_edges].max(initial=0)
    edges = KDTree(walls.centres[walls.at_edges])
    gaps = edges.query(geometry.centres, distance_upper_bound=farthest)[0] / reaches
    near = np.flatnonzero(gaps < 1)
    return near[np.argsort(gaps[near], kind="stable")[:most]]


def standardised(values: Array) -> Array:
    """Each column about its mean and over its spread; a constant one, but for round-off, is 0."""
    masked = np.ma.masked_invalid(values)
    spread = masked.std(axis=0) + 1e-6 * np.abs(masked).max(axis=0) + 1e-300
    return ((masked - masked.mean(axis=0)) / spread).filled(0)


def activity(points: Array, values: Array, where: Array) -> Array:
    """How much the samples nearest to each of `where` differ, with a mean of 1."""
    probed = where[:: len(where) // MOST_PROBED + 1]
    nearest = KDTree(points).query(probed, range(1, min(len(points), 16) + 1))[1]
    spread = np.sqrt(values[nearest].var(axis=1).sum(axis=1))
    spread += 0.15 * spread.mean() + 1e-12
    if len(probed) < len(where):
        spread = spread[KDTree(probed).query(where, eps=1, workers=-1)[1]]
    return spread / spread.mean()


def cell_sizes(geometry: Geometry) -> Array:
    """A length for each cell; in a cloud, the distance to its neighbours."""
    if isinstance(geometry, Mesh):
        return np.abs(geometry.volumes) ** (1 / geometry.dimension)
    points = geometry.centres
    neighbours = range(2, min(2 * geometry.dimension + 1, len(points)) + 1)
    sizes = KDTree(points).query(points, neighbours)[0].mean(axis=1)
    return np.maximum(sizes, 1e-3 * sizes.mean())
