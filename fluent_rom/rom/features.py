"""The network's inputs: coordinates, Gaussian bumps that follow the mesh, and wall layers."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.walls import Walls

BUMP_GAIN = 4.0
LAYER_GAIN = 3.0
LAYERS = 5
THICKEST_LAYER = 0.6  # in body lengths
FADED = 25.0  # exp(-25) is as good as 0, and far from the slow subnormal numbers


def scatter_centres(points: Array, interest: Array, count: int, rng: np.random.Generator) -> Array:
    """Up to `count` centres, as dense as `points` times `interest`, and evened out by k-means."""
    size = min(24 * count, len(points))
    drawn = points[rng.choice(len(points), 24 * count, p=interest / interest.sum())]
    centres = np.unique(drawn[: min(count, size // 2 + 1)], axis=0)
    for _ in range(8):
        owner = KDTree(centres).query(drawn)[1]
        members = np.bincount(owner)
        sums = np.column_stack([np.bincount(owner, axis) for axis in drawn.T])
        centres = sums[members > 0] / members[members > 0, None]
    return centres


class Features(torch.nn.Module):
    """Fixed functions of position. A site is a position and its distances to the walls."""

    centres: Tensor
    sharpness: Tensor
    decays: Tensor

    def __init__(self, centres: Array, walls: Sequence[Walls], points: Array) -> None:
        super().__init__()
        self.walls, self.dimension = walls, centres.shape[1]
        self.stretch = 3 / float(np.ptp(points, axis=0).max())
        neighbours = range(2, min(2 * self.dimension + 1, len(centres)) + 1)
        widths = KDTree(centres).query(centres, neighbours)[0].mean(axis=1)
        nearest = [np.quantile(wall.distance(points)[:, 0], 0.002) for wall in walls]
        thinnest = np.clip(4 * np.array(nearest), 1e-7, 0.1)
        thickness = np.geomspace(thinnest, THICKEST_LAYER, LAYERS, axis=1)
        fixed = {"centres": centres.T, "sharpness": widths**-2, "decays": 1 / thickness}
        for name, array in fixed.items():
            self.register_buffer(name, torch.tensor(array, dtype=torch.float32).contiguous())
        self.count = self.dimension + len(centres) + thickness.size

    def sites(self, points: Array) -> Array:
        return np.hstack([points, *(wall.distance(points) for wall in self.walls)])

    def forward(self, plain: Tensor, rich: Tensor) -> Tensor:
        """The inputs at both kinds of site, as the rows that `jets` describes."""
        axes, first = self.dimension, len(plain)
        sites = torch.cat([plain, rich])
        rows = sites.new_empty(len(sites) + (axes + 1) * len(rich), self.count)
        parts = [axes, len(self.sharpness), self.decays.numel()]
        position, bumps, layers = rows[: len(sites)].split(parts, dim=1)
        derivatives = rows[len(sites) :].view(axes + 1, len(rich), self.count)
        position_slopes, bump_slopes, layer_slopes = derivatives.split(parts, dim=2)

        torch.mul(sites[:, :axes], self.stretch, out=position)
        position_slopes.zero_().diagonal(dim1=0, dim2=2).fill_(self.stretch)

        offsets = self.centres[:, None] - sites.T[:axes, :, None]
        spread = offsets[0].square()
        for offset in offsets[1:]:
            spread.addcmul_(offset, offset)
        spread.mul_(self.sharpness)
        torch.mul(spread.clamp(max=2 * FADED).mul_(-0.5).exp_(), BUMP_GAIN, out=bumps)
        steep = bumps[first:] * self.sharpness
        torch.mul(offsets[:, first:], steep, out=bump_slopes[:axes])
        torch.mul(spread[first:] - axes, steep, out=bump_slopes[axes])

        distances = sites[:, axes:].view(len(sites), len(self.walls), axes + 2)
        fading = LAYER_GAIN * (distances[..., :1] * self.decays).clamp(max=FADED).neg().exp()
        layers.copy_(fading.flatten(1))
        falling = fading[first:] * self.decays
        slopes = -falling * distances[first:, :, 1:].permute(2, 0, 1)[..., None]
        slopes[axes] += falling * self.decays
        layer_slopes.copy_(slopes.flatten(2))
        return rows
