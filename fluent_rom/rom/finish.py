"""The least-squares finish: each cell's modes take up what its own samples show the network missed.

It matters where the solver's result is not smooth, as at outlets and corners, and with full fields.
"""

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import RIDGES, Projection, expected_sizes

CELL_RIDGES = (1e-3, 0.1, 1.0, 10.0, 1e6)
MOST_ENTRIES = 1 << 22
MOST_COMPARED = 4000
SNAPSHOTS_A_PASS = 8


def finish_from_samples(problem: Problem, shapes: Array, predicted: Array) -> Array:
    """Correct `shapes` (field, mode, cell) in place, with the ridge that held-out samples favour.

    Takes the network's values at those samples, and returns their values after a correction
    that did not use them.
    """
    basis, held_out, cell_count = problem.basis, problem.held_out, shapes.shape[2]
    samples = Samples.joined([problem.training, held_out])
    spare = (np.arange(len(samples)) >= len(problem.training))[samples.place < cell_count]
    samples = samples[samples.place < cell_count]
    prior = expected_sizes(basis) ** 0.5
    times, moments = np.unique(samples.time, return_inverse=True)
    clock, predicted = basis(times), predicted.copy()
    for field, modes in enumerate(shapes):
        misses = samples.values[:, field] - problem.scales.levels[field]
        for rows in np.array_split(
            np.arange(len(samples)), modes.shape[0] * len(samples) // MOST_ENTRIES + 1
        ):
            misses[rows] -= np.einsum(
                "ms,sm->s", modes[:, samples.place[rows]], clock[moments[rows]]
            )
        known = np.isfinite(misses)
        tested = np.isin(samples.place, held_out.place) & known & ~spare
        trial = np.zeros((len(CELL_RIDGES), len(held_out)))
        for option, ridge in zip(trial, CELL_RIDGES, strict=True):
            cells, change = _by_cell(
                samples.place[tested], moments[tested], misses[tested], clock * prior, ridge
            )
            shared = np.isin(held_out.place, cells)
            own = change[np.searchsorted(cells, held_out.place[shared])] * prior
            option[shared] = np.einsum("sm,sm->s", own, basis(held_out.time[shared]))
        errors = np.nansum(
            (predicted[:, field] + trial - held_out.values[:, field]) ** 2 * held_out.weight, 1
        )
        best = int(errors.argmin()) if trial.any() or not problem.evidence.measured else -1
        predicted[:, field] += trial[best]
        cells, change = _by_cell(
            samples.place[known], moments[known], misses[known], clock * prior, CELL_RIDGES[best]
        )
        modes[:, cells] += (change * prior).T
    return predicted


def _by_cell(
    places: Array, moments: Array, misses: Array, clock: Array, ridge: float
) -> tuple[Array, Array]:
    """The cells among `places`, and a ridge regression on each one's rows as (cell, mode)."""
    order = np.argsort(places, kind="stable")
    cells, starts, counts = np.unique(places[order], return_index=True, return_counts=True)
    change = np.zeros((len(cells), clock.shape[1]))
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for part in np.array_split(alike, len(alike) * count * clock.shape[1] // MOST_ENTRIES + 1):
            rows = order[starts[part, None] + np.arange(count)]
            a, b = clock[moments[rows]], misses[rows, None]
            if count <= clock.shape[1]:
                solved = a.mT @ np.linalg.solve(a @ a.mT + ridge * np.eye(count), b)
            else:
                solved = np.linalg.solve(a.mT @ a + ridge * np.eye(clock.shape[1]), a.mT @ b)
            change[part] = solved[..., 0]
    return cells, change


def finish_from_fields(problem: Problem, shapes: Array, predicted: Array) -> Array:
    """As `finish_from_samples`, from every cell of every snapshot, a few snapshots at a time."""
    case, times, held_out = problem.case, problem.times, problem.held_out
    projection, clock = Projection(problem.basis, times), problem.basis(times).astype(np.float32)
    left = projection.left.astype(np.float32)
    watched, column = np.unique(held_out.place, return_inverse=True)
    moment, predicted = np.searchsorted(times, held_out.time), predicted.copy()
    for field, (name, modes) in enumerate(zip(problem.evidence.names, shapes, strict=True)):
        if not all(snapshot.has([name]) for snapshot in case.snapshots(times)):
            continue
        sums = np.zeros((left.shape[1], modes.shape[1]), np.float32)
        seen = np.empty((len(times), len(watched)))
        for rows in np.array_split(np.arange(len(times)), len(times) // SNAPSHOTS_A_PASS + 1):
            stored = np.array([s.field(name) for s in case.snapshots(times[rows])], float)
            misses = (stored - problem.scales.levels[field]).astype(np.float32) - clock[
                rows
            ] @ modes
            sums += left[rows].T @ misses
            seen[rows] = misses[:, watched]
        some, spare = seen[:, :: len(watched) // MOST_COMPARED + 1], np.unique(moment)
        ridge = min(RIDGES, key=lambda r: (projection.misses(some, r)[spare] ** 2).sum())
        predicted[:, field] += (seen - projection.misses(seen, ridge))[moment, column]
        modes += (projection.matrix(ridge) @ projection.left).astype(np.float32) @ sums
    return predicted
