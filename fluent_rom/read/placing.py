"""Values at points, put on the cells and boundary faces of a mesh."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import DENSITY, VISCOSITY, Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.read.solution import check_finite
from fluent_rom.read.stated import uniform

NEAR = 0.05  # of a cell's or face's size

Weights = dict[str | None, csr_array]  # for each zone, from a file's points to its cells or faces


@dataclass(frozen=True)
class Values:
    """Fields as a file gives them. `weights` takes them to a zone, unless they are on it."""

    file: str
    fields: Mapping[str, Array]
    weights: csr_array | None = None
    at_nodes: bool = False


Loaded = tuple[Geometry, Mapping[str | None, Values]]


class Imported(Snapshot):
    """A snapshot whose files are read whole. `load` keeps the last few."""

    def __init__(
        self,
        load: Callable[[], Loaded],
        time: float,
        step: int | None,
    ) -> None:
        self._load, self.time, self.step = load, time, step

    @property
    def geometry(self) -> Geometry:
        return self._load()[0]

    def values(self, zone: str | None = None) -> Values | None:
        return self._load()[1].get(zone)

    def names(self, zone: str | None = None) -> list[str]:
        values = self.values(zone)
        return list(values.fields) if values else []

    def field(self, name: str, zone: str | None = None) -> Array:
        values = self.values(zone)
        if values is None or name not in values.fields:
            owner = values.file if values else f"Zone {zone}" if zone else "The fluid"
            raise unknown(owner, "field", name, self.names(zone))
        stored = np.array(values.fields[name], float)
        placed = stored if values.weights is None else values.weights @ stored
        check_finite(placed, name, values.file)
        return placed

    def node_values(self) -> Mapping[str, Array]:
        values = self.values()
        return values.fields if values and values.at_nodes else {}

    def properties(self) -> dict[str, Any]:
        """Density and viscosity, where the file holds them and they are uniform."""
        columns = {"density": DENSITY, "viscosity": VISCOSITY}
        found = {key: uniform(self.fields([n])) for key, n in columns.items() if self.has([n])}
        return {key: value[0] for key, value in found.items() if value}


def averaging(targets: Array, sources: Array, shape: tuple[int, int]) -> csr_array:
    """The mean, for each target, of the distinct sources that it is paired with."""
    weights = csr_array((np.ones(len(targets)), (targets, sources)), shape)
    counts = np.diff(weights.indptr)
    weights.data = 1 / np.repeat(counts, counts)
    return weights


def weights_by_position(mesh: Mesh, points: Array, at_nodes: bool) -> Weights:
    """The zones that `points` cover whole: their centres, or all their nodes."""
    if points.shape[1] != mesh.dimension:
        return {}
    tree = KDTree(points)
    slack = 2e-7 * np.abs(points).max()  # single precision
    return _from_nodes(mesh, tree, slack) if at_nodes else _from_centres(mesh, tree, slack)


def _from_centres(mesh: Mesh, tree: KDTree, slack: float) -> Weights:
    weights: Weights = {}
    for zone in [None, *mesh.boundaries]:
        count = mesh.face_zones[zone].count if zone else mesh.fluid_index.max() + 1
        if count > tree.n:
            continue
        if zone:
            surface = mesh.surface(zone)
            centres, sizes = surface.centres, surface.sizes ** (1 / (mesh.dimension - 1))
        else:
            centres, sizes = mesh.centres, np.abs(mesh.volumes) ** (1 / mesh.dimension)
        # A thin cell's centre is close to its wall, so a face must be met more exactly.
        reach = NEAR * sizes * (1e-3 if zone and None in weights else 1) + slack
        distances, rows = tree.query(centres, distance_upper_bound=2 * reach.max())
        if (distances <= reach).all() and len(np.unique(rows)) == count:
            weights[zone] = averaging(np.arange(count), rows, (count, tree.n))
    return weights


def _from_nodes(mesh: Mesh, tree: KDTree, slack: float) -> Weights:
    distances, rows = tree.query(mesh.nodes, distance_upper_bound=2 * slack)
    met = np.isfinite(distances)
    weights: Weights = {}
    cells, nodes = [], []
    for name, zone in mesh.face_zones.items():
        faces = zone.faces
        face = np.repeat(np.arange(zone.count), np.diff(faces.offsets))
        if name in mesh.boundaries and met[faces.nodes].all():
            weights[name] = averaging(face, rows[faces.nodes], (zone.count, tree.n))
        for side in (faces.owner, faces.neighbour):
            if side is not None:
                cells.append(mesh.fluid_index[side[face]])
                nodes.append(faces.nodes)
    cell, node = np.concatenate(cells), np.concatenate(nodes)
    cell, node = cell[cell >= 0], node[cell >= 0]
    if met[node].all():
        weights[None] = averaging(cell, rows[node], (cell.max() + 1, tree.n))
    return weights
