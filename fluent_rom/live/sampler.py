"""Sparse samples as rows of the table that the compiled sampler also writes."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats.qmc import LatinHypercube

from fluent_rom.flow.fields import EDDY_VISCOSITY, PRESSURE, Array, components, primitive
from fluent_rom.flow.loads import in_space
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.write.udf_options import Sampling


class Sampler:
    """Each point stands for the cell whose centre is nearest, and a cell gives one row."""

    def __init__(self, mesh: Mesh, sampling: Sampling) -> None:
        self.mesh, self.sampling = mesh, sampling
        dimension = mesh.dimension
        self._tree = KDTree(mesh.centres)
        self._box = np.column_stack([self._tree.mins, self._tree.maxes])
        given = np.reshape(sampling.box, (-1, 2))[:dimension]
        self._box[: len(given)] = given
        probes = [in_space(probe)[:dimension] for probe in sampling.probes]
        self._probes = np.reshape(probes, (-1, dimension))
        self._shear = components("wall-shear", dimension)
        self._fields = [*primitive(dimension), EDDY_VISCOSITY, *self._shear]
        self.header = ",".join(["flow-time", *components("coordinate", dimension), *self._fields])

    def rows(self, snapshot: Snapshot) -> str:
        """The chosen cells, then every wall face."""
        cells = self._cells(snapshot.step or 0)
        text = self._text(snapshot, None, self._fields, self.mesh.centres, cells)
        for wall in self.mesh.walls:
            centres = self.mesh.surface(wall).centres
            text += self._text(snapshot, wall, [PRESSURE, *self._shear], centres, slice(None))
        return text

    def _cells(self, step: int) -> Array:
        rng = np.random.default_rng([self.sampling.seed, step])
        unit = LatinHypercube(self.mesh.dimension, rng=rng).random(self.sampling.samples)
        low, high = self._box.T
        return np.unique(self._tree.query(np.vstack([self._probes, low + unit * (high - low)]))[1])

    def _text(
        self,
        snapshot: Snapshot,
        zone: str | None,
        wanted: list[str],
        centres: Array,
        rows: Array | slice,
    ) -> str:
        held = set(wanted) & set(snapshot.names(zone))
        names = [name for name in self._fields if name in held]
        table = np.column_stack([centres[rows], snapshot.fields(names, zone)[rows]])
        values = ["%.9g" if name in held else "" for name in self._fields]
        line = ",".join([f"{snapshot.time:.12g}", *["%.10g"] * centres.shape[1], *values]) + "\n"
        return line * len(table) % tuple(table.ravel().tolist())
