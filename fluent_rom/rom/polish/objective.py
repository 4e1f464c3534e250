"""What the finish minimises: the imbalance of the cells, and the misses at the samples."""

from concurrent.futures import Executor

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.polish.balance import Balance, Patch
from fluent_rom.rom.polish.layout import MeshLayout
from fluent_rom.rom.polish.products import single


def imbalance(
    pool: Executor, balance: Balance, trust: Tensor, nodes: Tensor, log_viscosity: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """The weighted sum of squares, and its gradients for the nodes and the viscosity."""

    def of_patch(patch: Patch) -> tuple[Tensor, ...]:
        own = nodes.detach().index_select(0, patch.nodes).requires_grad_()
        viscosity = log_viscosity.detach().requires_grad_()
        with torch.enable_grad():
            total = trust[patch.cells] @ patch(own, viscosity.exp()).square().sum((1, 2))
        return total.detach(), *torch.autograd.grad(total, [own, viscosity])

    total, for_nodes, for_viscosity = map(nodes.new_zeros, ((), nodes.shape, ()))
    for patch, parts in zip(balance.patches, pool.map(of_patch, balance.patches), strict=True):
        total, for_viscosity = total + parts[0], for_viscosity + parts[2]
        for_nodes.index_add_(0, patch.nodes, parts[1])
    return total, for_nodes, for_viscosity


class Misses:
    """What the modes still miss at some samples, as a function of their change."""

    def __init__(self, layout: MeshLayout, samples: Samples, values: Array, shares: Array) -> None:
        gaps = (samples.values - values)[:, : layout.fields] / layout.units
        emphasis = layout.problem.scales.emphasis[: layout.fields]
        cells, self.read = layout.reader(samples)
        weights = np.isfinite(gaps) * emphasis * shares[:, None]
        self.gaps, self.weights = (single(a, layout.device) for a in (np.nan_to_num(gaps), weights))
        self.by_cell = np.column_stack(
            [np.bincount(cells, w, layout.links.cells) for w in weights.T]
        )

    def __call__(self, change: Tensor) -> Tensor:
        return ((self.read(change) - self.gaps).square() * self.weights).sum()

    def with_gradient(self, change: Tensor, factor: float) -> tuple[Tensor, Tensor]:
        change = change.detach().requires_grad_()
        with torch.enable_grad():
            total = factor * self(change)
        return total.detach(), torch.autograd.grad(total, change)[0]

    def softened(self, change: Tensor, knee: float) -> float:
        """The same, but misses beyond `knee` count by their logarithm, lest a few decide."""
        squares = (self.read(change) - self.gaps).square()
        return knee * float(((squares / knee).log1p() * self.weights).sum())

    def shares(self, change: Tensor, knee: float) -> Tensor:
        """How much of each field's change helps, as (field, 1); all, of a field without values."""
        moved = self.read(change)
        weights = self.weights / (1 + (self.gaps - moved / 2).square() / knee)
        helpful, size = ((moved * other * weights).sum(0) for other in (self.gaps, moved))
        return (helpful / size).nan_to_num(1.0).clamp(0, 1)[:, None]
