"""The two losses, each drawing its own batches: the misfit to samples, and the residual."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.network import Network
from fluent_rom.rom.physics import Equations
from fluent_rom.rom.residual import State, continuity, momentum

BATCHES_AHEAD = 50
CLOCK_SETS = 32


class Draws:
    """Batches of indices. If adaptive, they favour those whose error was last seen to be large."""

    def __init__(
        self, chances: Tensor, size: int, rng: np.random.Generator, adaptive: bool
    ) -> None:
        self.chances, self.size, self.adaptive = chances / chances.sum(), size, adaptive
        self.errors, self.typical = torch.zeros_like(chances), chances.new_zeros(())
        self.generator = torch.Generator(chances.device).manual_seed(int(rng.integers(2**62)))
        self._queue: list[Tensor] = []

    def next(self) -> Tensor:
        if not self._queue:
            self.typical = self.chances @ self.errors
            boost = (self.errors / (self.typical + 1e-20) + 0.2).sqrt()
            boost /= self.chances @ boost
            # Undoing half of the bias keeps some extra weight where the error is.
            self._weights = boost.rsqrt()
            count = BATCHES_AHEAD * self.size
            drawn = torch.multinomial(self.chances * boost, count, True, generator=self.generator)
            self._queue = list(drawn.view(BATCHES_AHEAD, self.size))
            self.errors *= 0.9
        return self._queue.pop()

    def mean(self, batch: Tensor, errors: Tensor, outlier: float) -> Tensor:
        """The loss. Errors over `outlier` times the usual count by their root: no smooth
        function can meet a singular corner, and trying spoils the rest.
        """
        if not self.adaptive:
            return errors.mean()
        self.errors[batch] = torch.lerp(self.errors[batch], errors.detach(), 0.5)
        knee = outlier * torch.where(self.typical > 0, self.typical, 1.0)
        softness = (1 + errors.detach() / knee).rsqrt()
        return errors @ (softness * self._weights[batch]) / len(batch)


class Misfit:
    """Samples in groups at one site, so that one pass of the network serves several."""

    def __init__(
        self, network: Network, samples: Samples, groups: Array, emphasis: Array, depth: int
    ) -> None:
        """`samples` are scaled and ordered by `groups`, which counts up from 0."""
        counts = np.bincount(groups)
        starts = counts.cumsum() - counts
        times, moments = np.unique(samples.time, return_inverse=True)
        self.sites = network.tensor(network.sites(samples.point[starts]))
        self.clock = network.tensor(network.clock(times)[0])
        self.values = network.tensor(np.nan_to_num(samples.values))
        self.emphasis = network.tensor(np.isfinite(samples.values) * emphasis)
        self.counts, self.starts, self.moments, self.turns = (
            torch.as_tensor(array, device=self.sites.device)
            for array in (counts, starts, moments, np.arange(min(depth, counts.max())))
        )

    def rows(self, batch: Tensor, generator: torch.Generator | None) -> Tensor:
        """A few of each group's samples, as (group, sample)."""
        first = torch.randint(1 << 30, (len(batch), 1), generator=generator, device=batch.device)
        return self.starts[batch, None] + (first + self.turns) % self.counts[batch, None]

    def readings(self, rows: Tensor) -> Tensor:
        return _gather(self.clock, self.moments[rows])

    def errors(self, predicted: Tensor, rows: Tensor) -> Tensor:
        misses = predicted - _gather(self.values, rows)
        return (misses.square() * _gather(self.emphasis, rows)).sum((1, 2)) / rows.shape[1]


def _gather(table: Tensor, rows: Tensor) -> Tensor:
    return table.index_select(0, rows.flatten()).unflatten(0, rows.shape)


@dataclass(frozen=True, eq=False)
class Residual:
    """The equations at fixed sites. `clocks` holds several sets of times, for steps to cycle."""

    equations: Equations
    sites: Tensor
    trust: Tensor
    clocks: Tensor
    sway: tuple[Tensor, Tensor] | None = None  # (site, axis, mode), and rates as (set, mode, time)

    def errors(self, state: State, batch: Tensor, turn: int, factor: Tensor) -> Tensor:
        """For the times `clocks[turn]`. `factor` multiplies the viscosity, to infer it."""
        squares = continuity(state).square()
        if self.equations.momentum:
            imbalance = self.imbalance(state, batch, turn, factor).square().sum(0)
            # In creeping flow the viscous terms, not the inertia, set the size of the balance.
            squares = squares + imbalance / (1 + 4 * self.equations.viscosity) ** 2
        return squares.mean(1) * self.trust[batch]

    def imbalance(self, state: State, batch: Tensor, turn: int, factor: Tensor) -> Tensor:
        equations, after = self.equations, len(state.gradient) + 1
        eddy = moving = None
        if equations.eddy:
            # The data alone set the eddy viscosity; the residual must not bend it to its ends.
            level, unit = equations.eddy
            value, slope = state.value[after].detach(), state.gradient[:, after].detach()
            eddy = (level + unit * value).relu(), unit * slope
        if self.sway:
            moving = (self.sway[0][batch] @ self.sway[1][turn]).transpose(0, 1)
        return momentum(
            state,
            equations.viscosity * factor,
            pressure_unit=equations.pressure_unit,
            eddy=eddy,
            mesh_velocity=moving,
        )


def residual_times(span: tuple[float, float], count: int) -> Array:
    """Sets of `count` evenly spaced times, which between them fill `span`."""
    shifts = (np.arange(CLOCK_SETS) * 13 % CLOCK_SETS + 0.5) / CLOCK_SETS
    return span[0] + (np.arange(count) + shifts[:, None]) / count * (span[1] - span[0])
