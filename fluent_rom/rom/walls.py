"""The distance to a set of walls and its derivatives, from face centres and normals alone."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Surface

CANDIDATES = 4  # the nearest centre need not be that of the nearest face


class Walls:
    """Each face counts as a flat disc, so sharp edges stay sharp."""

    def __init__(self, surfaces: Sequence[Surface]) -> None:
        self.centres = np.concatenate([surface.centres for surface in surfaces])
        self.inward = -np.concatenate([surface.normals for surface in surfaces])
        self.across = self.centres.shape[1] - 1
        sizes = np.concatenate([surface.sizes for surface in surfaces])
        self.radii = 0.6 * sizes ** (1 / self.across)
        self.tree = KDTree(self.centres)
        near = self._nearest(self.centres, 4 * self.across - 1)
        steps = self.centres[near] - self.centres[:, None]
        turns = self.inward[near] - self.inward[:, None]
        same_side = np.einsum("fki,fi->fk", self.inward[near], self.inward) > 0.5
        self.curvatures = np.einsum("fki,fki,fk->f", steps, turns, same_side) / (
            np.einsum("fki,fki,fk->f", steps, steps, same_side) + 1e-300
        )

    def _nearest(self, points: Array, count: int) -> Array:
        return self.tree.query(points, range(1, min(count, len(self.centres)) + 1), eps=0.01)[1]

    def distance(self, points: Array) -> Array:
        """Columns of the distance, its gradient and its Laplacian."""
        near = self._nearest(points, CANDIDATES)
        spokes = points[:, None] - self.centres[near]
        heights = np.einsum("pki,pki->pk", spokes, self.inward[near])
        sideways = spokes - heights[..., None] * self.inward[near]
        reach = np.linalg.norm(sideways, axis=2) + 1e-300
        gaps = spokes - sideways * np.minimum(self.radii[near] / reach, 1)[..., None]
        # The two sides of a thin wall are equally near; the one that faces the point wins.
        lengths = np.linalg.norm(gaps, axis=2) + 1e-3 * self.radii[near] * (heights < 0)
        best = np.arange(len(points)), lengths.argmin(axis=1)
        face, distance = near[best], np.linalg.norm(gaps[best], axis=1)
        away = gaps[best] + 1e-4 * self.radii[face, None] * self.inward[face]
        away /= np.linalg.norm(away, axis=1, keepdims=True) + 1e-300
        bend = self.curvatures[face] / np.maximum(1 + self.curvatures[face] * distance, 0.5)
        past_an_edge = np.einsum("pi,pi->p", away, self.inward[face]) < 0.9
        laplacian = np.where(past_an_edge, 1 / (distance + self.radii[face]), self.across * bend)
        return np.column_stack([distance, away, laplacian])
