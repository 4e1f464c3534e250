"""The separable Res-PINN: one residual network gives the spatial modes of a time basis.

Each wave of the basis has a standing and a travelling mode. The travelling one rides on
exp(i k.x), as a wake does, which leaves the network a smooth envelope to learn.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.features import Features
from fluent_rom.rom.jets import Layout, Trunk
from fluent_rom.rom.network import Network
from fluent_rom.rom.residual import State


class Separable(Network):
    wave_vectors: Tensor

    def __init__(
        self,
        features: Features,
        trunk: Trunk,
        basis: Harmonics,
        *,
        fields: int,
        time_unit: float,
        wave_vector: Array,
    ) -> None:
        super().__init__()
        self.features, self.trunk, self.basis, self.time_unit = features, trunk, basis, time_unit
        self.shape = (fields, len(basis.orders))
        heads = 2 if basis.count and wave_vector.any() else 1
        size = (2 * fields * len(basis.orders), trunk.entry.out_features)
        self.heads = torch.nn.ParameterList(
            torch.empty(size).uniform_(-0.01, 0.01) for _ in range(heads)
        )
        vectors = torch.tensor(np.outer(wave_vector, basis.orders), dtype=torch.float32)
        self.register_buffer("wave_vectors", vectors)

    def sites(self, points: Array) -> Array:
        return self.features.sites(points)

    def clock(self, times: Array) -> Array:
        both = self.basis.waves(times), self.basis.wave_rates(times, self.time_unit)
        return (np.stack(both) * self.basis.sizes).view(float)

    def forward(
        self, sites: Tensor, readings: Tensor, rich_sites: Tensor, rich_clock: Tensor
    ) -> tuple[Tensor, State]:
        modes, jets = self._modes(sites, rich_sites)
        values = (readings[:, :, None] * modes[:, None]).sum(-1)
        jets = jets.transpose(1, 2).contiguous()
        value, gradient, laplacian = (jets @ rich_clock[0].T).split([1, len(jets) - 2, 1])
        return values, State(value[0], gradient, laplacian[0], jets[0] @ rich_clock[1].T)

    def modes(self, sites: Tensor) -> Array:
        """The modes of the basis, as (site, field, mode)."""
        return self._on_basis(self._modes(sites, sites[:0])[0])

    def mode_gradients(self, sites: Tensor) -> Array:
        """As (axis, site, field, mode)."""
        return self._on_basis(self._modes(sites[:0], sites)[1][1:-1])

    def _on_basis(self, modes: Tensor) -> Array:
        pairs = modes.cpu().numpy()
        return self.basis.as_real((pairs[..., 0::2] + 1j * pairs[..., 1::2]) * self.basis.sizes)

    def _modes(self, sites: Tensor, rich_sites: Tensor) -> tuple[Tensor, Tensor]:
        """Plain modes and their jets, ending in (field, real and imaginary part of each wave)."""
        axes = self.features.dimension
        layout = Layout(len(sites), len(rich_sites), axes)
        hidden = self.trunk(self.features(sites, rich_sites), layout)
        rows = hidden @ self.heads[0].T
        if len(self.heads) > 1:
            phase = torch.cat([sites, rich_sites])[:, :axes] @ self.wave_vectors
            carrier = torch.complex(phase.cos(), phase.sin())[:, None]
            envelopes = (hidden @ self.heads[1].T).unflatten(1, (*self.shape, 2))
            rows = rows + _Carry.apply(envelopes, carrier, self.wave_vectors, layout).flatten(1)
        plain, jets = layout.split(rows.unflatten(1, (self.shape[0], -1)))
        return plain, jets.view(axes + 2, len(rich_sites), *plain.shape[1:])


class _Carry(torch.autograd.Function):
    """The product rule for w exp(i k.x). It is linear in w, so its reverse is its adjoint."""

    @staticmethod
    def forward(
        context: Any, envelopes: Tensor, carrier: Tensor, k: Tensor, layout: Layout
    ) -> Tensor:
        context.kept = carrier, k, layout
        out, jets = _turned(envelopes, carrier, layout)
        for slope, turn in zip(jets[1:-1], 1j * k, strict=False):
            jets[-1].addcmul_(slope, turn)
            slope.addcmul_(jets[0], turn)
            jets[-1].addcmul_(slope, turn)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        carrier, k, layout = context.kept
        out, jets = _turned(gradient, carrier.conj_physical(), layout)
        for slope, turn in zip(jets[1:-1], -1j * k, strict=False):
            slope.addcmul_(jets[-1], turn)
            jets[0].addcmul_(slope, turn)
            slope.addcmul_(jets[-1], turn)
        return out, None, None, None


def _turned(rows: Tensor, carrier: Tensor, layout: Layout) -> tuple[Tensor, Tensor]:
    """Each row times its point's carrier, and a complex view of the jets among them."""
    out = torch.empty_like(rows, memory_format=torch.contiguous_format)
    given, results = (layout.split(torch.view_as_complex(x.contiguous())) for x in (rows, out))
    for factor, part, result in zip(carrier.split(list(layout[:2])), given, results, strict=True):
        torch.mul(part, factor, out=result)
    return out, results[1]
