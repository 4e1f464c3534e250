"""The distance to a set of walls and its derivatives, from face centres and normals alone."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Surface

CANDIDATES = 4  # the nearest centre need not be that of the nearest face
MANY_FACES = 2000
SLACK = 0.1  # of a first search among many faces, which a second one makes good
# A KD-tree never splits across a wall that lies along its axes, and would then search all the
# faces within the point's distance. So it gets axes of its own, askew to those of any mesh.
ASKEW = np.array([[-3, 6, 2], [6, 2, 3], [2, 3, -6]]) / 7


class Walls:
    """Each face counts as a flat disc, so sharp edges stay sharp."""

    def __init__(self, surfaces: Sequence[Surface]) -> None:
        self.centres = np.concatenate([surface.centres for surface in surfaces])
        self.inward = -np.concatenate([surface.normals for surface in surfaces])
        self.across = self.centres.shape[1] - 1
        sizes = np.concatenate([surface.sizes for surface in surfaces])
        self.radii = 0.6 * sizes ** (1 / self.across)
        self.many = self.across == 2 and len(sizes) > MANY_FACES
        if self.many:
            self.tree = KDTree(self.centres @ ASKEW, 32, compact_nodes=False, balanced_tree=False)
        else:
            self.tree = KDTree(self.centres)
        near = self._search(self.centres, 4 * self.across - 1)
        steps = self.centres[near] - self.centres[:, None]
        turns = self.inward[near] - self.inward[:, None]
        alike = np.einsum("fki,fi->fk", self.inward[near], self.inward)
        same_side, round_a_corner = alike > 0.5, np.abs(alike) <= 0.5  # not across a thin wall
        self.curvatures = np.einsum("fki,fki,fk->f", steps, turns, same_side) / (
            np.einsum("fki,fki,fk->f", steps, steps, same_side) + 1e-300
        )
        self.at_edges = (round_a_corner & (np.einsum("fki,fki->fk", steps, turns) > 0)).any(axis=1)

    def _search(self, points: Array, count: int, slack: float = 0.01) -> Array:
        ranks = range(1, min(count, len(self.centres)) + 1)
        points, workers = points @ ASKEW if self.many else points, -1 if len(points) > 20_000 else 1
        return self.tree.query(points, ranks, eps=slack, workers=workers)[1]

    def _nearest(self, points: Array) -> Array:
        """From afar many faces are about as near, and a tree is slow to tell them apart. So a
        rough search comes first, and then one from the point's foot on the face that it found.
        """
        if not self.many:
            return self._search(points, CANDIDATES)
        rough = self._search(points, CANDIDATES, SLACK)
        spokes, inward = points - self.centres[rough[:, 0]], self.inward[rough[:, 0]]
        feet = points - inward * np.einsum("pi,pi->p", spokes, inward)[:, None]
        below = self._search(feet, CANDIDATES, SLACK)
        gaps = points - self.centres[below[:, 0]]
        nearer = np.einsum("pi,pi->p", gaps, gaps) < np.einsum("pi,pi->p", spokes, spokes)
        return np.where(nearer[:, None], below, rough)

    def distance(self, points: Array) -> Array:
        """Columns of the distance, its gradient and its Laplacian."""
        near = self._nearest(points)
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
