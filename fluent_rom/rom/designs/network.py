"""One Res-PINN for all designs: q = sum of P_j(parameters) exp(i k phase) phi_jk(X).

It is the separable network, with each harmonic repeated for each polynomial of the parameters. One
pass at a place therefore gives the flow there at any design and phase.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.bending import straightened
from fluent_rom.rom.physics import Equations
from fluent_rom.rom.residual import State, continuity, momentum
from fluent_rom.rom.separable import Separable

DAMPING = 0.5  # the size to expect of a polynomial's mode, beside one of a degree less
BATCH, SAMPLES_A_SITE, RESIDUAL_BATCH = 640, 4, 160
RESIDUAL_WEIGHT = 0.05
DATA_OUTLIER, RESIDUAL_OUTLIER = 10.0, 3.0
WARM_UP, COOL_DOWN = 40, 60  # steps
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


def clock(network: Separable, phases: Array, terms: Array) -> Array:
    """The network's clock at pairs of a phase and a design's polynomials. Rates are per cycle."""
    waves = network.clock(phases).reshape(2, len(phases), -1, terms.shape[1], 2)
    return (waves * terms[:, None, :, None]).reshape(2, len(phases), -1)


@torch.no_grad()
def modes_at(network: Separable, points: Array) -> Array:
    """As (point, field, mode of the harmonics and polynomial)."""
    parts = np.array_split(points, len(points) // SITES_AT_ONCE + 1)
    return np.concatenate([network.modes(network.tensor(network.sites(part))) for part in parts])


@dataclass(frozen=True, eq=False)
class Data:
    """Samples, ordered by their site, so that one pass of the network serves several."""

    sites: Tensor
    ladder: Tensor  # the chances of drawing each site, summed up to 1
    starts: Tensor
    counts: Tensor
    clock: Tensor
    moments: Tensor  # each sample's row of `clock`
    values: Tensor
    emphasis: Tensor  # 0 where a value is not known


@dataclass(frozen=True, eq=False)
class Physics:
    """The equations at sites and at designs between the runs. Steps take turns among the sets."""

    equations: Equations
    sites: Tensor  # (site and its neighbours for `straightened`, site, column)
    ladder: Tensor
    trust: Tensor
    designs: Tensor  # (set, time): indices of designs
    clocks: Tensor  # (set, 2, time, column)
    viscosities: Tensor  # (design,)
    bends: Tensor | None  # (site, design, axis, axis + 1)
    steps: Tensor


class Trainer:
    def __init__(self, network: Separable, rng: np.random.Generator) -> None:
        self.network, self.steps, self.interrupted = network, 0, False
        self.optimiser = SOAP(network.parameters(), betas=(0.92, 0.98), weight_decay=0.0)
        device = next(network.parameters()).device
        self.generator = torch.Generator(device).manual_seed(int(rng.integers(2**62)))

    def train(
        self,
        data: Data,
        physics: Physics,
        rate: float,
        steps: int | None,
        seconds: float,
        report: Callable[[float], None],
    ) -> None:
        """Let the learning rate fall to zero over `steps`, or else in `seconds`, or at Ctrl-C."""
        first, started, done = self.steps, time.monotonic(), 0.0
        try:
            while done < 1:
                self._step(
                    data, physics, rate * (1 - done) * min((self.steps - first + 1) / WARM_UP, 1)
                )
                if steps is None:
                    done = (time.monotonic() - started) / max(seconds, 1e-9)
                else:
                    done = (self.steps - first) / steps
                report(min(done, 1))
        except KeyboardInterrupt:
            self.interrupted = True
            for left in np.linspace(1, 0, COOL_DOWN, endpoint=False):
                self._step(data, physics, rate * max(1 - done, 0) * left)

    def _step(self, data: Data, physics: Physics, rate: float) -> None:
        batch = self._draw(data.ladder, BATCH)
        points = self._draw(physics.ladder, RESIDUAL_BATCH * physics.equations.continuity)
        shape = BATCH, SAMPLES_A_SITE
        picks = torch.randint(1 << 30, shape, generator=self.generator, device=batch.device)
        rows = data.starts[batch, None] + picks % data.counts[batch, None]
        turn = self.steps % len(physics.clocks)
        predicted, state = self.network(
            data.sites[batch],
            data.clock[data.moments[rows]],
            physics.sites[:, points].flatten(0, 1),
            physics.clocks[turn],
        )
        misses = (predicted - data.values[rows]).square() * data.emphasis[rows]
        loss = _tempered(misses.sum(2).mean(1), DATA_OUTLIER)
        if len(points):
            errors = _residual(physics, state, points, physics.designs[turn])
            loss = loss + RESIDUAL_WEIGHT * _tempered(errors, RESIDUAL_OUTLIER)
        self.optimiser.zero_grad()
        loss.backward()
        # Gradients shrink a thousandfold in a fit, and the optimiser's averages would lag.
        gradients = [p.grad for p in self.network.parameters() if p.grad is not None]
        torch._foreach_div_(gradients, torch.nn.utils.get_total_norm(gradients) + 1e-30)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.steps += 1

    def _draw(self, ladder: Tensor, count: int) -> Tensor:
        rungs = torch.rand(count, generator=self.generator, device=ladder.device)
        return torch.searchsorted(ladder[:-1], rungs)


def _residual(physics: Physics, state: State, points: Tensor, designs: Tensor) -> Tensor:
    equations, after = physics.equations, len(state.gradient) + 1
    if physics.bends is not None:
        bend = physics.bends[points[:, None], designs].permute(2, 3, 0, 1).contiguous()
        state = straightened(state, bend, physics.steps[points])
    squares = continuity(state).square()
    if equations.momentum:
        viscosity, eddy = physics.viscosities[designs], None
        if equations.eddy:  # the data alone set it
            level, unit = equations.eddy
            value, slope = state.value[after].detach(), state.gradient[:, after].detach()
            eddy = (level + unit * value).relu(), unit * slope
        imbalance = momentum(state, viscosity, pressure_unit=equations.pressure_unit, eddy=eddy)
        squares = squares + imbalance.square().sum(0) / (1 + 4 * viscosity) ** 2
    return squares.mean(1) * physics.trust[points]


def _tempered(errors: Tensor, outlier: float) -> Tensor:
    """A mean in which errors over `outlier` times the usual count by their root."""
    known = errors.detach()
    return (errors * (1 + known / (outlier * known.mean() + 1e-30)).rsqrt()).mean()
