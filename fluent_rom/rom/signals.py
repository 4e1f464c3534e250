"""Histories at fixed places, from which the time basis is chosen."""

import numpy as np
from scipy.spatial import KDTree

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
PATCHES = 100


def find_signals(evidence: Evidence, scales: Scales) -> Signals:
    """The boundary values if they vary, or else the probes, or else local means of the samples."""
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
    return Signals(groups or [(evidence.times, _patterns(_local_means(samples, values)))])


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


def _local_means(samples: Samples, values: Array) -> Array:
    """Scattered samples, averaged round fixed points at each time."""
    spots = samples.point[:: len(samples) // PATCHES + 1]
    values = np.where(np.isfinite(values), values, np.ma.masked_invalid(values).mean(0).filled(0))
    order = np.argsort(samples.time, kind="stable")
    means = []
    for rows in np.split(order, np.flatnonzero(np.diff(samples.time[order])) + 1):
        gaps, near = KDTree(samples.point[rows]).query(spots, range(1, min(len(rows), 6) + 1))
        weights = 1 / (gaps + 0.1 * gaps[:, -1:] + 1e-300)
        weights /= weights.sum(axis=1, keepdims=True)
        means.append(np.einsum("sk,skf->sf", weights, values[rows][near]).ravel())
    return np.array(means)
