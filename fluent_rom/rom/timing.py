"""Choose the time basis from signals at fixed places, by their leave-one-out error."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize_scalar

from fluent_rom.flow.cycles import Cycles, settled_cycles
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Harmonics, Modulated
from fluent_rom.rom.projection import Projection

MOST_HARMONICS = 14
MOST_MODES = 140
FEWEST_TIMES = 6
FEWEST_PERIODS = 1.25  # with fewer, a repeat cannot be told from a drift
FEWEST_A_PERIOD = 6
STILL = 2e-4  # signals are of order 1, so a change this small is none
UNRESOLVED = 0.3  # a time that its neighbours predict no better than this is not resolved
OVERHANG = 0.15  # cosines are flat at their ends, so they reach past the data


class Unresolved(InputError):
    """The times are too far apart for what the flow does."""


@dataclass(frozen=True, eq=False)
class Signals:
    """Dimensionless histories. Each group has its own times, and values as (time, series)."""

    groups: Sequence[tuple[Array, Array]]
    rough: bool = False  # inferred from scattered samples, and not read at fixed places

    @cached_property
    def common(self) -> tuple[Array, Array]:
        """All series on one set of times."""
        if len(self.groups) == 1:
            return self.groups[0]
        first, last = np.median([(t[0], t[-1]) for t, _ in self.groups], axis=0)
        grid = np.linspace(first, last, int(np.median([len(t) for t, _ in self.groups])))
        parts = [CubicSpline(t, y)(grid.clip(t[0], t[-1])) for t, y in self.groups]
        return grid, np.hstack(parts)

    def error(self, basis: Harmonics) -> float:
        """How well the basis predicts a time left out, as a share of the fluctuation."""
        varying = [(t, y - y.mean(axis=0)) for t, y in self.groups]
        missed = sum(Projection(basis, t).best(y)[0] for t, y in varying)
        return float(np.sqrt(missed / max(sum((y**2).sum() for _, y in varying), 1e-300)))

    def misfit(self, basis: Harmonics) -> float:
        fits = [(basis(t), y) for t, y in self.groups]
        return sum(((y - a @ np.linalg.lstsq(a, y, 1e-4)[0]) ** 2).sum() for a, y in fits)


def settled_from(signals: Signals) -> float | None:
    """The time from which the flow repeats itself or stands still, if it does."""
    if signals.rough:
        return None
    cycles = settled_cycles(*signals.common)
    return cycles.start if cycles else _still_from(*signals.common)


def choose_basis(name: str, signals: Signals, window: Array, hint: float | None) -> Harmonics:
    """The basis for the times of `window`. `hint` is a frequency that finer records show."""
    start, stop = float(window[0]), float(window[-1])
    times, values = signals.common
    still = _still_from(times, values)
    if still == times[0] and hint:
        raise Unresolved(
            f"{name}: the snapshots are aliased. They are all alike, but the report files show "
            f"{hint:.4g} Hz. Save at least 10 snapshots a period."
        )
    if still == times[0]:
        return Harmonics(start=start)
    cycles = None if signals.rough else settled_cycles(times, values)
    limit = 2 * UNRESOLVED if signals.rough else UNRESOLVED
    peak = cycles.frequency if cycles else _strongest_frequency(times, values)
    periodic = _periodic(signals, peak, hint, start)
    repeats = signals.error(periodic) if periodic else np.inf
    if periodic and cycles and cycles.start <= times[1] and repeats < UNRESOLVED:
        return periodic
    candidates = _modulated(signals, peak, (start, stop), cycles, still)
    errors = {basis: signals.error(basis) for basis in candidates}
    # Each mode takes its share of the samples, so a larger basis must earn its size.
    best = min(errors, key=lambda basis: errors[basis] * len(basis.orders) ** 0.5)
    if periodic and repeats < min(max(1.5 * errors[best], 0.005), limit):
        return periodic
    if errors[best] > limit:
        raise Unresolved(
            f"{name}: the {len(window)} times from {start:g} to {stop:g} s do not resolve the "
            f"flow: its neighbours predict a time only to {100 * errors[best]:.0f} % of the "
            "fluctuation. Save at least 10 snapshots a period, or fit one with --from T --until T."
        )
    if signals.rough:  # their noise hides detail that the samples themselves do hold
        alike = [basis for basis in errors if basis.count == best.count]
        return alike[min(alike.index(best) + 2, len(alike) - 1)]
    return best


def frequency_doubt(signals: Signals, basis: Harmonics) -> float:
    """The relative difference between the frequencies of the window's earlier and later part."""
    found = []
    for way in (1, -1):
        part = Signals(
            [(t[::way][: -len(t) // 4], y[::way][: -len(t) // 4]) for t, y in signals.groups]
        )
        times = part.groups[0][0]
        count = max(
            min(basis.count, _resolved_harmonics(times * basis.frequency), len(times) // 4), 1
        )
        found.append(_tuned(part, replace(basis, count=count), 0.02 / np.ptp(times)).frequency)
    return float(np.ptp(found)) / basis.frequency


def timing_notes(basis: Harmonics, times: Array, hint: float | None) -> list[str]:
    """What the window and the spacing of the times cannot give."""
    notes, duration = [], float(np.ptp(times))
    if np.isfinite(basis.stop):
        periods = duration * (hint or basis.frequency)
        cause = f"The flow has not settled by {basis.stop:g} s"
        if periods < FEWEST_PERIODS:
            cause += ", or the window holds about one period or less"
        notes.append(f"{cause}, so the model gives no forecast.")
    a_period = (len(times) - 1) / (duration * basis.frequency) if basis.count else np.inf
    if a_period < 2:
        notes.append(
            f"With {a_period:.2g} snapshots a period the snapshots alone are aliased. "
            "The frequency comes from the report files."
        )
    elif a_period < FEWEST_A_PERIOD:
        notes.append(f"{a_period:.2g} snapshots a period are too few for the fine detail. Save 10.")
    return notes


def _still_from(times: Array, values: Array) -> float | None:
    change = np.sqrt(((values - values[-1]) ** 2).sum(axis=1))
    moving = np.flatnonzero(change > STILL)
    first = moving[-1] + 1 if len(moving) else 0
    long_enough = times[-1] - times[first] >= 0.2 * np.ptp(times) and len(times) - first >= 3
    return float(times[first]) if long_enough else None


def _strongest_frequency(times: Array, values: Array) -> float:
    """The highest peak of the spectrum, with the trend taken out."""
    even = np.linspace(times[0], times[-1], len(times))
    values = CubicSpline(times, values)(even)
    trend = np.vander(np.linspace(-1, 1, len(even)), 2)
    values -= trend @ np.linalg.lstsq(trend, values)[0]
    power = (np.abs(np.fft.rfft(values, 16 * len(even), axis=0)) ** 2).sum(axis=1)
    return float(np.fft.rfftfreq(16 * len(even), even[1] - even[0])[power.argmax()])


def _periodic(signals: Signals, peak: float, hint: float | None, start: float) -> Harmonics | None:
    """The best strictly periodic basis. Drag runs at twice the fundamental, so try half too."""
    times = signals.common[0]
    best, least = None, np.inf
    # Coarse snapshots fit an alias as well as the true frequency, so the hint goes first.
    for guess in ([hint, hint / 2] if hint else []) + [peak, peak / 2]:
        if guess * np.ptp(times) < FEWEST_PERIODS:
            continue
        basis = Harmonics(guess, 1, float(times.mean()), start)
        for most, reach in ((2, 0.25), (5, 0.04), (MOST_HARMONICS, 0.004)):
            count = min(most, _resolved_harmonics(times * basis.frequency), len(times) // 4)
            basis = _tuned(signals, replace(basis, count=max(count, 1)), reach / np.ptp(times))
        # The equations supply a few harmonics beyond those that the times tell apart.
        count = min(_resolved_harmonics(times * basis.frequency) + 2, MOST_HARMONICS)
        basis = replace(basis, count=count)
        if (error := signals.error(basis) + STILL) < least / 3:
            best, least = basis, error
    return best


def _tuned(signals: Signals, basis: Harmonics, reach: float) -> Harmonics:
    def shifted(share: float) -> Harmonics:
        return replace(basis, frequency=float(basis.frequency + share * reach))

    found = minimize_scalar(lambda share: signals.misfit(shifted(share)), bounds=(-1, 1))
    return shifted(found.x)


def _resolved_harmonics(cycles: Array) -> int:
    phases = np.sort(cycles % 1)
    gaps = np.diff(phases, append=phases[0] + 1)
    return int(0.5 / (gaps @ gaps))  # the gap that a random phase falls into


def _modulated(
    signals: Signals,
    peak: float,
    window: tuple[float, float],
    cycles: Cycles | None,
    still: float | None,
) -> Iterator[Modulated]:
    """Bases of many sizes for a flow that changes, with and without an oscillation."""
    times, values = signals.common
    start, stop = window
    settled = cycles.start if cycles else still
    overhang = OVERHANG * ((stop if settled is None else settled) - start)
    plain = Modulated(
        origin=stop,
        start=start,
        stop=stop if settled is None else np.inf,
        changing=(start - overhang, stop + overhang if settled is None else settled),
    )
    most = min(MOST_MODES, 1.2 * len(times))
    lengths = [n for n in (3, 4, 6, 8, 11, 15, 20, 27, 36, 48, 64, 90, 128) if n <= most]
    if not cycles:
        yield from (replace(plain, envelopes=(length,)) for length in lengths)
    periods = peak * np.ptp(times)
    if periods < FEWEST_PERIODS:
        return
    wave = _follow_phase(replace(plain, frequency=peak), times, values, int(periods / 2) + 2)
    for count in (6, 8) if cycles else (1, 2, 3, 4, 6, 8):
        for length in lengths:
            envelopes = np.ceil(length / np.maximum(np.arange(count + 1), 1) ** 0.7).astype(int)
            if 2 * envelopes.sum() - length <= most or length == lengths[0]:
                yield replace(wave, count=count, envelopes=tuple(envelopes.tolist()))


def _follow_phase(basis: Modulated, times: Array, values: Array, length: int) -> Modulated:
    """Let the phase drift so that the strongest pattern of the fundamental stands still."""
    length = min(length, len(times) // 4 + 1, MOST_MODES // 3)
    basis = replace(basis, count=1, envelopes=(length, length), drift=(0.0,) * length)
    cosines = basis.cosines(times, np.arange(length))
    for _ in range(3):
        _, cos, sin = np.split(Projection(basis, times).matrix(1e-4) @ values, 3)
        left = np.linalg.svd(cosines @ (cos - 1j * sin), full_matrices=False)[0][:, 0]
        # Where nothing oscillates yet, the phase means nothing.
        trust = np.sqrt(np.abs(left) / np.abs(left).max())
        turn = np.linalg.lstsq(cosines * trust[:, None], np.unwrap(np.angle(left)) * trust, 0.02)[0]
        basis = replace(basis, drift=tuple((basis.drift + turn).tolist()))
    return basis
