"""Unknowns at several resolutions, so that broad corrections converge as fast as local ones."""

import numpy as np
import torch
from scipy import sparse
from scipy.spatial import KDTree
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.polish.products import Sparse
from fluent_rom.rom.polish.stencils import Links, Matrix, scaled

COARSENING = 5
COARSE_GAIN, BLURRED_GAIN = 5.0, 20.0


class Ladder:
    """The cells, then ever coarser sets of smooth bumps, each interpolated to the set before."""

    def __init__(self, centres: Array, links: Links, device: torch.device) -> None:
        steps, axes = [], centres.shape[1]
        while len(centres) > 4 * COARSENING:
            group = np.empty(len(centres), int)
            group[KDTree(centres, leafsize=2).indices] = np.arange(len(centres)) // COARSENING
            coarse = np.column_stack(
                [np.bincount(group, x) / np.bincount(group) for x in centres.T]
            )
            steps.append(_interpolation(coarse, centres))
            centres = coarse
        self.steps = [Sparse(COARSE_GAIN * s if s is steps[0] else s, device) for s in steps]
        blur = scaled(1 / links.neighbours.sum(axis=1), links.neighbours)
        in_cells = [sparse.eye_array(links.cells, format="csr")]
        self.finest = Sparse(in_cells[0] + BLURRED_GAIN * blur @ blur, device)
        for step in steps:
            in_cells.append(in_cells[-1] @ step)
        self.counts = [bumps.shape[1] for bumps in in_cells]
        bumps = sparse.hstack(in_cells, format="csr")
        across = links.difference[links.is_inner][:, : links.cells] @ bumps
        self.squares = Matrix(bumps.power(2).T)
        self.roughness = across.power(2).sum(axis=0) / (2 * axes)

    def stiffness(self, of_values: Array, of_slopes: Array) -> Array:
        """The Hessian's diagonal for each unknown, from each cell's weights on a value, as
        (cell, field, mode), and on a difference from its neighbours.
        """
        local = self.squares @ of_values.reshape(len(of_values), -1)
        spread = self.roughness * (self.squares @ of_slopes) / (self.squares.sum(axis=1) + 1e-30)
        return (local + spread[:, None] + 1e-20).reshape(-1, *of_values.shape[1:])

    def __call__(self, unknowns: Tensor) -> Tensor:
        """The sum of them all in the cells."""
        finest, *coarser = unknowns.split(self.counts)
        parts = [self.finest(finest), *coarser]
        total = parts[-1]
        for own, step in zip(parts[-2::-1], self.steps[::-1], strict=True):
            total = own + step(total)
        return total


def _interpolation(coarse: Array, points: Array) -> Matrix:
    count = min(2 * points.shape[1] + 2, len(coarse))
    gaps, near = KDTree(coarse).query(points, count)
    weights = (1.001 - (gaps[:, :-1] / (gaps[:, -1:] + 1e-300)) ** 2) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(len(points) + 1) * (count - 1)
    return Matrix((weights.ravel(), near[:, :-1].ravel(), starts), (len(points), len(coarse)))
