"""The time basis of the `pod` method: its coefficients between the snapshots and after them.

Both are Gaussian processes with one kernel, a series of ever weaker harmonics that fades with
distance in time. Without harmonics it is much like a quintic spline, and without fading it is a
Fourier series. Its few parameters are those under which the coefficients are most likely.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fluent_rom.flow.cycles import settled_cycles
from fluent_rom.flow.fields import Array

MOST_COMPARED = 160  # snapshots on which kernels are compared
RECENT_PERIODS = 3
DECAYS = (0.05, 0.15, 0.3, 0.45, 0.6, 0.75)  # power of a harmonic over that of the one below
NOISES = np.logspace(-13, -2, 23)  # variance, over that of the signal
JITTER = 1e-13  # keeps an interpolating kernel's matrix positive definite
STEADY = 1e-4  # the change still to come in a steady state, relative to the fields
ROUND_OFF = 1e-6


@dataclass(frozen=True, eq=False)
class Coefficients:
    """A constant for the mean field, then the POD coefficients, as weighted sums of kernels.

    A flow that has not settled has no `anchors` and no `misses`, and no forecast. One that is
    settled throughout has no `transient`.
    """

    knots: Array  # the times of the snapshots
    kernels: Array  # (frequency, decay, fading) of the transient, and of the settled flow
    transient: Array  # weights at the knots, as (knot, mode)
    anchors: Array  # the times that the settled flow is fitted to
    settled: Array  # weights at the anchors
    misses: Array  # what the settled flow leaves at the last knots; linear in between

    @property
    def span(self) -> tuple[float, float]:
        return float(self.knots[0]), np.inf if len(self.anchors) else float(self.knots[-1])

    def __call__(self, times: Array) -> Array:
        times = np.asarray(times, float)
        values = np.ones((len(times), 1 + self.settled.shape[1]))
        knots = self.knots[len(self.knots) - len(self.misses) :]
        early = np.zeros(len(times), bool)
        if len(self.transient):
            early = times < knots.min(initial=np.inf)
            lags = times[early, None] - self.knots
            values[early, 1:] = kernel(lags, *self.kernels[0]) @ self.transient
        if len(knots):
            late = times[~early]
            place = np.interp(late, knots, np.arange(len(knots)), right=-1)
            hats = np.maximum(1 - np.abs(place[:, None] - np.arange(len(knots))), 0)
            cycle = kernel(late[:, None] - self.anchors, *self.kernels[1]) @ self.settled
            values[~early, 1:] = cycle + hats @ self.misses
        return values


def kernel(lags: Array, frequency: float, decay: float, fading: float) -> Array:
    """The sum of decay^|k| exp(2 pi i k f lag), times Matern's 5/2 kernel; 1 at no lag."""
    harmonics = 1 / (1 + 4 * decay / (1 - decay) ** 2 * np.sin(np.pi * frequency * lags) ** 2)
    distance = fading * np.abs(lags)
    return harmonics * (1 + distance + distance**2 / 3) * np.exp(-distance)


def fit_coefficients(times: Array, values: Array) -> Coefficients:
    """The basis through `values` (time, mode), which are relative to the size of the fields."""
    total = len(times)
    if cycles := settled_cycles(times, values):
        first = int(np.searchsorted(times, cycles.start))
        chosen = _recent(times, first, cycles.frequency)
        cycle, settled = _fit_cycle(times[chosen], values[chosen], cycles.frequency)
    else:
        first = total - 1 if _is_steady(times, values) else total
        chosen = np.arange(first, total)
        cycle, settled = (0.0, 0.0, 0.0), values[first:]
    misses = values[first:] - kernel(times[first:, None] - times[chosen], *cycle) @ settled
    fading, transient = cycle, values[:0]
    if first > 0:
        fading = _choose_kernel(times, values, cycle[0] or _strongest_frequency(times, values))
        transient = np.linalg.solve(_covariance(times, fading), values)
    return Coefficients(times, np.array([fading, cycle]), transient, times[chosen], settled, misses)


def _recent(times: Array, first: int, frequency: float) -> Array:
    """The last snapshots from `first` on, thinned if need be so that they span a few periods."""
    reach = int(np.searchsorted(times, times[-1] - RECENT_PERIODS / frequency))
    candidates = np.arange(max(first, min(reach, len(times) - MOST_COMPARED)), len(times))
    places = np.linspace(0, len(candidates) - 1, min(len(candidates), MOST_COMPARED))
    return candidates[places.round().astype(int)]


def _covariance(times: Array, parameters: Sequence[float], noise: float = JITTER) -> Array:
    return kernel(np.subtract.outer(times, times), *parameters) + noise * np.eye(len(times))


def _surprise(times: Array, values: Array, parameters: Sequence[float], noises: Array) -> Array:
    """Minus twice the log likelihood at the best amplitude, for each level of noise."""
    variances, axes = np.linalg.eigh(_covariance(times, parameters, 0))
    variances = np.abs(variances) + noises[:, None]
    power = ((axes.T @ values) ** 2).sum(axis=1)
    return np.log(variances).sum(axis=1) + len(times) * np.log((power / variances).sum(axis=1))


def _choose_kernel(times: Array, values: Array, frequency: float) -> tuple[float, float, float]:
    """The kernel that interpolates, judged on stretches from the start, the middle and the end."""
    rates = np.geomspace(0.1 / np.ptp(times), 1 / np.median(np.diff(times)), 7)
    stretches = np.array_split(np.arange(len(times)), -(-len(times) // MOST_COMPARED))
    stretches = [stretches[i] for i in {0, len(stretches) // 2, len(stretches) - 1}]

    def surprise(parameters: Sequence[float]) -> float:
        noise = np.array([JITTER])
        return sum(_surprise(times[i], values[i], parameters, noise)[0] for i in stretches)

    decays = (0.0, *DECAYS[1::2]) if frequency else (0.0,)
    return min(product([frequency], decays, rates), key=surprise)


def _fit_cycle(
    times: Array, values: Array, frequency: float
) -> tuple[tuple[float, float, float], Array]:
    """The periodic kernel and its weights. Weak harmonics are damped, so aliasing does no harm."""

    def surprise(frequency: float, decay: float) -> Array:
        return _surprise(times, values, (frequency, decay, 0), NOISES)

    decay = min(DECAYS, key=lambda decay: surprise(frequency, decay).min())
    level = surprise(frequency, decay).argmin()
    # The misfit is a parabola in the frequency, and the high harmonics now sharpen it.
    step = 1e-3 / np.ptp(times)
    low, middle, high = (
        np.exp(surprise(frequency + shift, decay)[level] / len(times)) for shift in (-step, 0, step)
    )
    if middle < min(low, high):
        frequency += step * (low - high) / (2 * (low - 2 * middle + high))
    parameters = frequency, decay, 0.0
    return parameters, np.linalg.solve(_covariance(times, parameters, NOISES[level]), values)


def _strongest_frequency(times: Array, values: Array) -> float:
    """That of the rate of change, in which a slow drift counts little; 0 if it is not resolved."""
    even = np.linspace(times[0], times[-1], len(times))
    changes = np.diff([np.interp(even, times, mode) for mode in values.T[:8]])
    power = (np.abs(np.fft.rfft(changes, 32 * len(times))) ** 2).sum(axis=0)
    frequency = float(np.fft.rfftfreq(32 * len(times), even[1] - even[0])[power.argmax()])
    return frequency if frequency * np.ptp(times) > 1 else 0.0


def _is_steady(times: Array, values: Array) -> bool:
    """Whether the changes have died away, or shrink so fast that next to nothing is left."""
    quarter = len(times) // 4
    if quarter < 2:
        return False
    stretches = slice(-2 * quarter - 1, -quarter), slice(-quarter - 1, None)
    earlier, later = (
        np.linalg.norm(values[part] - values[part][-1], axis=1).max() / np.ptp(times[part])
        for part in stretches
    )
    change = later * np.ptp(times[stretches[1]])
    # A rate that falls geometrically leaves change * later / (earlier - later) to come.
    return bool(change < ROUND_OFF or change * earlier < STEADY * (earlier - later))
