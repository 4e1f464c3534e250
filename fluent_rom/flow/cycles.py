"""Find the end of a record that repeats itself, and its frequency.

A window counts as settled when one Fourier series fits every cycle in it. The search starts
from the last two periods and extends backwards for as long as that holds.
"""

from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.fields import Array

TOLERANCE = 0.01  # between any two cycles, of the oscillation's rms
JITTER = 0.1  # between cycles that are roughly alike, as when time steps are not fully converged
FEWEST_PERIODS = 1.75
FEWEST_SAMPLES = 12
SAMPLES_A_PERIOD = (3.5, 96)  # fewer show no cycle, and more are thinned
MOST_HARMONICS = 12
MOST_NOISE = 0.2  # of the oscillation's rms
ROUND_OFF = 1e-5  # an oscillation this small beside the signals themselves is none


@dataclass(frozen=True)
class Cycles:
    """The window from `start` to `end` repeats at `frequency`, and holds `count` whole cycles."""

    frequency: float
    start: float
    end: float
    count: int

    def waveform(self, times: Array, signals: Array, points: int = 720) -> Array:
        """One cycle of `signals` at even phases, as (phase, signal), from the whole cycles."""
        times = np.asarray(times, float) - self.end
        inside = (times * self.frequency >= -self.count - 1e-6) & (times <= 0)
        phases = times[inside] * self.frequency
        count = harmonic_count(phases, (len(phases) - 1) // 2)
        values = np.asarray(signals, float).reshape(len(times), -1)[inside]
        amplitudes = np.linalg.lstsq(_series(phases, count), values, rcond=1e-6)[0]
        return _series(np.arange(points) / points, count) @ amplitudes


def settled_cycles(times: Array, signals: Array, tolerance: float = TOLERANCE) -> Cycles | None:
    """The longest final window in which `signals` repeat, or None if they drift or are steady.

    `signals` is one signal or several as columns, at ascending `times` of any spacing. Columns
    share one unit, such as drag and lift in N, so that the largest oscillation sets the scale.
    """
    times = np.asarray(times, float)
    if len(times) < FEWEST_SAMPLES or not times[-1] > times[0]:
        return None
    signals = np.asarray(signals, float).reshape(len(times), -1)
    if not np.isfinite(signals).all():
        return None
    found = []
    for peak in _spectral_peaks(times, signals):
        # The strongest line may be the drag's, or a third harmonic of the lift.
        for frequency in (peak, peak / 2, peak / 3):
            if cycles := _Search(times, signals, peak, tolerance).longest(frequency):
                found.append(cycles)
                break
    if not found:
        return None
    # A multiple of the period repeats as well, so it must explain much more to be preferred.
    longest = max(cycles.end - cycles.start for cycles in found)
    rivals = [cycles for cycles in found if cycles.end - cycles.start > longest / 2]
    return max(rivals, key=lambda cycles: (cycles.count, -cycles.start))


def _spectral_peaks(times: Array, signals: Array) -> list[float]:
    """The strongest frequency of the whole record, of its last half, its last quarter ..."""
    peaks: list[float] = []
    count = len(times)
    while count >= FEWEST_SAMPLES:
        even = np.linspace(times[-count], times[-1], min(count, 1 << 15))
        values = np.column_stack([np.interp(even, times, signal) for signal in signals.T])
        line = np.vander(np.linspace(-1, 1, len(even)), 2)
        values -= line @ np.linalg.lstsq(line, values)[0]
        length = 8 << len(even).bit_length()
        power = (np.abs(np.fft.rfft(values, length, axis=0)) ** 2).sum(axis=1)
        peak = power.argmax() / (length * (even[1] - even[0]) or np.inf)
        if peak * (even[-1] - even[0]) > 1.4 and all(abs(peak / p - 1) > 0.03 for p in peaks):
            peaks.append(float(peak))
        count //= 2
    return peaks


class _Search:
    """The windows of one record, each named by its first sample."""

    def __init__(self, times: Array, signals: Array, peak: float, tolerance: float) -> None:
        self.times, self.signals, self.peak, self.tolerance = times, signals, peak, tolerance

    def longest(self, guess: float) -> Cycles | None:
        times, total = self.times, len(self.times)
        good = int(np.searchsorted(times, times[-1] - 2.1 / guess, side="right")) - 1
        good = max(min(good, total - FEWEST_SAMPLES), 0)
        frequency = self.repeats(good, guess)
        if frequency is None:
            return None
        bad = -1
        while good > 0 and (bad < 0 or good - bad > 1 + (total - good) // 1000):
            # At most doubling the window keeps the frequency found so far a close guess.
            trial = max(2 * good - total, 0) if bad < 0 else (good + bad) // 2
            if refined := self.repeats(trial, frequency):
                good, frequency = trial, refined
            else:
                bad = trial
        count = int((times[-1] - times[good]) * frequency + 1e-3)
        return Cycles(frequency, float(times[good]), float(times[-1]), count)

    def repeats(self, first: int, frequency: float) -> float | None:
        """The refined frequency, if the window from sample `first` on is settled."""
        times = self.times[first:] - self.times[-1]
        duration = -times[0]
        if duration * frequency < 1.5:
            return None
        stride = max(int((len(times) - 1) / (duration * self.peak) / SAMPLES_A_PERIOD[1]), 1)
        times, signals = times[::stride], self.signals[first::stride]
        fitted = _fit_series(times, signals, frequency)
        if fitted is None:
            return None
        frequency, misfit = fitted
        periods = duration * frequency
        power = signals.var(axis=0).sum()
        if (
            periods < FEWEST_PERIODS
            or (len(times) - 1) / periods < SAMPLES_A_PERIOD[0]
            or power <= ROUND_OFF**2 * (signals**2).mean(axis=0).sum()
        ):
            return None
        # Noise is what changes from one sample to the next; coarse samples cannot tell it apart.
        resolved = (len(times) - 1) / (duration * self.peak) >= 6
        noise = (np.diff(misfit, 2, axis=0) ** 2).mean(axis=0).sum() / 6 if resolved else 0.0
        if noise > MOST_NOISE**2 * power:
            return None
        cycle = np.minimum((1 + times / duration) * round(periods), round(periods) - 1).astype(int)
        samples = np.maximum(np.bincount(cycle), 1)
        errors = np.bincount(cycle, (misfit**2).sum(axis=1)) / samples
        allowed = (self.tolerance / 2) ** 2 * power + noise * (1 + 5 * np.sqrt(2 / samples))
        return frequency if (errors <= allowed).all() else None


def _fit_series(times: Array, signals: Array, guess: float) -> tuple[float, Array] | None:
    """Gauss-Newton on the frequency of a Fourier series; gives it and the misfit."""
    frequency, times = guess, times - times.mean()
    signals = signals - signals.mean(axis=0)
    count = harmonic_count(times * guess, len(times) // 4)
    orders = np.arange(1, count + 1)[:, None]
    for _ in range(20):
        basis = _series(times * frequency, count)
        solve = np.linalg.pinv(basis.T @ basis, rcond=1e-12, hermitian=True)
        amplitudes = solve @ (basis.T @ signals)
        misfit = signals - basis @ amplitudes
        cosines, sines = amplitudes[1 : count + 1], amplitudes[count + 1 :]
        slope = basis[:, 1:] @ np.vstack([orders * sines, -orders * cosines])
        change = 2 * np.pi * times[:, None] * slope
        change -= basis @ (solve @ (basis.T @ change))
        step = np.vdot(change, misfit) / (np.vdot(change, change) or np.inf)
        frequency += step
        if not abs(frequency / guess - 1) < 0.25:
            return None
        if abs(step) * np.ptp(times) < 1e-6:
            break
    # The series has absorbed its share of the misfit.
    return float(frequency), misfit * np.sqrt(len(times) / (len(times) - 2 * count - 2))


def harmonic_count(phases: Array, most: int) -> int:
    """As many harmonics as the phases, in cycles, can tell apart."""
    folded = np.sort(phases % 1)
    widest_gap = np.diff(folded, append=folded[0] + 1).max()
    per_cycle = (len(phases) - 1) / np.ptp(phases)
    return max(min(int(max(0.499 / widest_gap, (per_cycle - 1) / 2)), most, MOST_HARMONICS), 1)


def _series(phases: Array, count: int) -> Array:
    """A constant, then `count` cosines and `count` sines."""
    waves = np.vander(np.exp(2j * np.pi * phases), count + 1, increasing=True)
    return np.hstack([waves.real, waves.imag[:, 1:]])
