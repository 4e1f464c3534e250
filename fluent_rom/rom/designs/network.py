"""One Res-PINN for all designs: q = sum of P_j(parameters) exp(i k phase) phi_jk(X).

It is the separable network, with each harmonic repeated for each polynomial of the parameters. One
pass at a place therefore gives the flow there at any design and phase. To the trainer, a design is
just another reading of the clock.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.bending import straightened
from fluent_rom.rom.losses import Residual
from fluent_rom.rom.residual import State
from fluent_rom.rom.separable import Separable

DAMPING = 0.5  # the size to expect of a polynomial's mode, beside one of a degree less
SITES_AT_ONCE = 4096


@dataclass(frozen=True)
class Waves(Harmonics):
    """Harmonics of the phase, in cycles, each once for every polynomial."""

    degrees: tuple[int, ...] = (0,)

    @property
    def orders(self) -> Array:
        return np.repeat(super().orders, len(self.degrees))

    @property
    def sizes(self) -> Array:
        return super().sizes * np.tile(DAMPING ** np.array(self.degrees), self.count + 1)


class DesignNetwork(Separable):
    def forward(
        self, sites: Tensor, readings: Tensor, rich_sites: Tensor, rich_clock: Tensor
    ) -> tuple[Tensor, State]:
        """A rich site may come with its neighbours for `straightened`, on an axis of their own."""
        in_a_row = rich_sites.movedim(0, -2).flatten(0, -2)
        return super().forward(sites, readings, in_a_row, rich_clock)

    def design_clock(self, phases: Array, terms: Array) -> Array:
        """The clock at pairs of a phase and a design's polynomials. Rates are per cycle."""
        waves = self.clock(phases).reshape(2, len(phases), -1, terms.shape[1], 2)
        return (waves * terms[:, None, :, None]).reshape(2, len(phases), -1)

    @torch.no_grad()
    def modes_at(self, points: Array) -> Array:
        """As (point, field, mode of the harmonics and polynomial)."""
        parts = np.array_split(points, len(points) // SITES_AT_ONCE + 1)
        return np.concatenate([self.modes(self.tensor(self.sites(part))) for part in parts])


@dataclass(frozen=True, eq=False, kw_only=True)
class DesignResidual(Residual):
    """Each time of `clocks` is at a design between the runs, with its own fluid and mesh."""

    designs: Tensor  # (set, time)
    viscosities: Tensor  # (design,), over that of `equations`
    bends: Tensor | None  # (site, design, axis, axis + 1)
    steps: Tensor  # from each site to its neighbours

    def errors(self, state: State, batch: Tensor, turn: int, factor: Tensor) -> Tensor:
        designs = self.designs[turn]
        if self.bends is not None:
            bend = self.bends[batch[:, None], designs].permute(2, 3, 0, 1).contiguous()
            state = straightened(state, bend, self.steps[batch])
        return super().errors(state, batch, turn, factor * self.viscosities[designs])
