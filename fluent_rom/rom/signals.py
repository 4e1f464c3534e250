"""Histories at fixed places, from which the time basis is chosen."""

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fluent_rom.flow.case import Case
from fluent_rom.flow.cycles import settled_cycles
from fluent_rom.flow.fields import Array
from fluent_rom.flow.monitors import records
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.scales import Scales
from fluent_rom.rom.timing import FEWEST_TIMES, Signals

PATTERNS = 12
MOST_SERIES = 2000
MOST_CLOCKS = 24  # probes with times of their own
PATCHES = 120
SCATTERED_PATTERNS = 3
MOST_SCATTERED = 12_000


def find_signals(evidence: Evidence, scales: Scales) -> Signals:
    """The boundary values if they vary, or else the probes, or else patterns in the samples."""
    stored = [
        (history - history[-1]) / scales.units[evidence.names.index(name)]
        for named in evidence.record.values()
        for name, history in named.items()
        if name in evidence.names
    ]
    varying = [history[:, history.any(axis=0)] for history in stored]
    if any(history.size for history in varying):
        return Signals([(evidence.times, _patterns(np.hstack(varying)))])
    samples = evidence.samples
    values = scales.values(samples.values)
    groups = _probe_groups(samples, values, len(evidence.times))
    if groups:
        return Signals(groups)
    return Signals([(np.unique(samples.time), _scattered_patterns(samples, values))], rough=True)


def recorded_frequency(case: Case, times: Array) -> float | None:
    """The lowest frequency in Fluent's report files, where they are finer than `times`."""
    found = []
    for record in records(case):
        if "time" in record.rows:
            rows = record.rows[record.rows["time"].between(times[0], times[-1])].sort_values("time")
            finer = len(rows) > 2 * len(times)
            if finer and (cycles := settled_cycles(rows["time"], rows["value"])):
                found.append(cycles.frequency)
    return min(found, default=None)


def _patterns(values: Array) -> Array:
    """The leading principal components of (time, series), as large as a typical series."""
    values = values[:, :: values.shape[1] // MOST_SERIES + 1]
    mean = values.mean(axis=0)
    left, singular, _ = np.linalg.svd(values - mean, full_matrices=False)
    return (left * singular)[:, :PATTERNS] / np.sqrt(values.shape[1])


def _probe_groups(samples: Samples, values: Array, time_count: int) -> list[tuple[Array, Array]]:
    """The places that are sampled again and again, grouped by their times."""
    places, counts = np.unique(samples.place, return_counts=True)
    often = counts >= max(min(time_count // 2, 24), FEWEST_TIMES)
    order = np.lexsort((samples.time, samples.place))
    starts = np.searchsorted(samples.place[order], places)
    groups: dict[bytes, list[Array]] = {}
    for index in np.flatnonzero(often)[:: often.sum() // 300 + 1]:
        rows = order[starts[index] : starts[index] + counts[index]]
        for series in values[rows].T:
            known = np.isfinite(series)
            times, first = np.unique(samples.time[rows][known], return_index=True)
            if len(times) >= FEWEST_TIMES:
                groups.setdefault(times.tobytes(), []).append(series[known][first])
    found = [(np.frombuffer(key), _patterns(np.transpose(group))) for key, group in groups.items()]
    found.sort(key=lambda group: -len(group[0]) * group[1].var(axis=0).sum())
    return found[:MOST_CLOCKS]


def _scattered_patterns(samples: Samples, values: Array) -> Array:
    """Histories of the leading patterns in samples that are never at one place twice.

    Patterns, made of smooth bumps, and their histories are fitted in turn.
    """
    rng = np.random.default_rng(0)
    times, moment = np.unique(samples.time, return_inverse=True)
    rows = rng.permutation(len(samples))[: max(MOST_SCATTERED, 40 * len(times))]
    points, values, moment = samples.point[rows], values[rows], moment[rows]
    # The mean flow is sharper than the bumps, so the nearest samples of any time give it.
    near = KDTree(points).query(points, range(2, min(len(rows), 13)))[1]
    known = np.ma.masked_invalid(values)
    values = (known - known[near].mean(axis=1)).filled(0)
    stirred = np.linalg.norm(values[near], axis=(1, 2)) + 1e-30
    spots = points[
        rng.choice(len(rows), min(PATCHES, len(rows) // 12 + 3), False, stirred / stirred.sum())
    ]
    widths = KDTree(spots).query(spots, [min(4, len(spots))])[0][:, 0] + 1e-300
    bumps = np.exp(-((cdist(points, spots) / widths) ** 2))
    by_time = sparse.csr_array((np.ones(len(rows)), (moment, np.arange(len(rows)))))
    sums = np.hstack([by_time @ (bumps * column[:, None]) for column in values.T])
    histories = np.linalg.svd(sums, full_matrices=False)[0][:, :SCATTERED_PATTERNS]
    for _ in range(6):
        design = (histories[moment, :, None] * bumps[:, None]).reshape(len(rows), -1)
        weights = _ridge(design.T @ design, design.T @ values)
        patterns = bumps @ weights.reshape(histories.shape[1], len(spots), -1)
        products = by_time @ np.einsum("ksf,lsf->skl", patterns, patterns).reshape(len(rows), -1)
        loads = by_time @ np.einsum("ksf,sf->sk", patterns, values)
        histories = _ridge(products.reshape(*loads.shape, -1), loads[..., None])[..., 0]
    return histories * np.sqrt((patterns**2).mean(axis=(1, 2)))


def _ridge(normal: Array, loads: Array) -> Array:
    size = np.einsum("...ii->...i", normal).mean()
    return np.linalg.solve(normal + (1e-2 * size + 1e-300) * np.eye(normal.shape[-1]), loads)
