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
    """A mean and `count` harmonics; with none, a flow that does not change.

    The modes are the real parts of `waves`, then the imaginary parts of those that oscillate.
    """

    frequency: float = 0.0  # Hz
    count: int = 0
    origin: float = 0.0  # the time of phase zero
    start: float = -np.inf
    stop: float = np.inf

    @property
    def span(self) -> tuple[float, float]:
        return self.start, self.stop

    @property
    def periodic(self) -> bool:
        return type(self) is Harmonics and self.count > 0

    @property
    def orders(self) -> Array:
        """For each wave, its multiple of the frequency."""
        return np.arange(self.count + 1)

    @property
    def sizes(self) -> Array:
        """For each wave, the amplitude to expect of it beside the mean's."""
        return 1 / np.maximum(self.orders, 1)

    def waves(self, times: Array) -> Array:
        cycles = self.frequency * (np.asarray(times, float) - self.origin)
        return np.exp(2j * np.pi * np.outer(cycles, self.orders))

    def wave_rates(self, times: Array, unit: float) -> Array:
        """The change of `waves` in one `unit` of time."""
        step = 1e-4 * min(unit, 1 / (self.frequency or 1e-300))
        return (self.waves(times + step) - self.waves(times - step)) * unit / (2 * step)

    def as_real(self, waves: Array) -> Array:
        """Complex numbers for each wave (last axis) as real ones for each mode."""
        return np.concatenate([waves.real, waves.imag[..., self.orders > 0]], axis=-1)

    def __call__(self, times: Array) -> Array:
        return self.as_real(self.waves(times))


@dataclass(frozen=True)
class Modulated(Harmonics):
    """Harmonics whose amplitudes and phase change slowly, as cosine series over `changing`.

    Harmonic k has `envelopes[k]` terms. They freeze at the end of `changing`, so that a flow which
    has settled there goes on with its last cycle.
    """

    changing: tuple[float, float] = (0.0, 1.0)
    envelopes: tuple[int, ...] = (1,)
    drift: tuple[float, ...] = (0.0,)  # of the phase, in radians

    @property
    def orders(self) -> Array:
        return np.repeat(super().orders, self.envelopes)

    @property
    def sizes(self) -> Array:
        return super().sizes / (1 + 4 * self._terms / self.envelopes[0])

    @property
    def _terms(self) -> Array:
        return np.concatenate([np.arange(count) for count in self.envelopes])

    def cosines(self, times: Array, terms: Array) -> Array:
        return np.cos(np.pi * np.outer(np.interp(times, self.changing, (0, 1)), terms))

    def waves(self, times: Array) -> Array:
        drift = self.cosines(times, np.arange(len(self.drift))) @ self.drift
        turned = super().waves(times) * np.exp(1j * np.outer(drift, self.orders))
        return turned * self.cosines(times, self._terms)


@dataclass(frozen=True)
class Staged:
    """The modes of a start-up before `switch`, followed by those of the settled flow."""

    early: Harmonics
    late: Harmonics
    switch: float

    @property
    def span(self) -> tuple[float, float]:
        return self.early.start, self.late.stop

    @property
    def frequency(self) -> float:
        return self.late.frequency

    def __call__(self, times: Array) -> Array:
        settled = (np.asarray(times) >= self.switch)[:, None]
        return np.hstack([self.early(times) * ~settled, self.late(times) * settled])
