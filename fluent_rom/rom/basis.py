"""Time bases: the a_k(t) of q(x, t) = sum of a_k(t) phi_k(x). Times are flow times in s."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fluent_rom.flow.fields import Array


class TimeBasis(Protocol):
    """A frozen dataclass of numbers and arrays, so that the model file can hold it."""

    @property
    def span(self) -> tuple[float, float]:
        """The first and last time at which it is valid; either may be infinite."""

    def __call__(self, times: Array) -> Array:
        """The coefficients as (time, mode)."""


@dataclass(frozen=True)
class Harmonics:
    """A mean and `count` harmonics from `start` on; with none, a flow that does not change."""

    frequency: float = 0.0  # Hz
    count: int = 0
    origin: float = 0.0  # the time of phase zero
    start: float = -np.inf

    @property
    def span(self) -> tuple[float, float]:
        return self.start, np.inf

    def __call__(self, times: Array) -> Array:
        cycles = self.frequency * (np.asarray(times, float) - self.origin)
        phase = 2 * np.pi * np.outer(cycles, np.arange(1, self.count + 1))
        return np.column_stack([np.ones(len(phase)), np.cos(phase), np.sin(phase)])


BASES: dict[str, type] = {"harmonics": Harmonics}
