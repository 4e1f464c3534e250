"""The least-squares finish: each cell's modes take up what its own samples show to be missing.

It matters where the solver's result is not smooth, as at outlets and corners, and with full fields.
The held-out values are corrected without themselves, and then join in for the model's sake.
"""

from itertools import islice

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.samples import Samples
from fluent_rom.flow.scores import outlets_of
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import RIDGES, Projection, expected_sizes
from fluent_rom.rom.tabulate import Estimate

CELL_RIDGES = (1e-3, 0.1, 1.0, 10.0, 1e6)
MOST_ENTRIES = 1 << 22
MOST_COMPARED = 4000
SNAPSHOTS_A_PASS = 8


def finish_from_samples(problem: Problem, estimate: Estimate) -> None:
    """Correct `estimate` in place, with the ridge that the held-out samples favour."""
    basis, held_out = problem.basis, problem.held_out
    samples = Samples.joined([problem.training, held_out])
    in_cells = samples.place < estimate.shapes.shape[2]
    samples, spare = samples[in_cells], np.flatnonzero(in_cells) >= len(problem.training)
    prior = expected_sizes(basis) ** 0.5
    times, moments = np.unique(samples.time, return_inverse=True)
    clock, held_out_clock = basis(times) * prior, basis(held_out.time) * prior
    revisited = np.isin(samples.place, held_out.place) & ~spare
    for field, misses in enumerate((samples.values - estimate.at(samples)).T):
        known = np.isfinite(misses)
        rows = known & revisited
        trials = np.zeros((len(CELL_RIDGES), len(held_out)))
        for trial, ridge in zip(trials, CELL_RIDGES, strict=True):
            cells, change = _by_cell(samples.place[rows], moments[rows], misses[rows], clock, ridge)
            shared = np.isin(held_out.place, cells)
            own = change[np.searchsorted(cells, held_out.place[shared])]
            trial[shared] = np.einsum("sm,sm->s", own, held_out_clock[shared])
        left = estimate.held_out[:, field] + trials - held_out.values[:, field]
        best = int(np.nansum(left**2 * held_out.weight, axis=1).argmin())
        if estimate.noises[field] or (problem.evidence.measured and not trials.any()):
            continue  # it would fit noise, or nothing here could tell if it did
        estimate.held_out[:, field] += trials[best]
        places, ridge = samples.place[known], CELL_RIDGES[best]
        cells, change = _by_cell(places, moments[known], misses[known], clock, ridge)
        estimate.shapes[field][:, cells] += (change * prior).T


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


def finish_from_fields(problem: Problem, estimate: Estimate) -> None:
    """As `finish_from_samples`, from every cell of every snapshot, a few snapshots at a time."""
    case, times, held_out = problem.case, problem.times, problem.held_out
    projection, clock = Projection(problem.basis, times), problem.basis(times).astype(np.float32)
    left = projection.left.astype(np.float32)
    watched, column = np.unique(held_out.place, return_inverse=True)
    moment = np.searchsorted(times, held_out.time)
    for field, name in enumerate(problem.evidence.names):
        if not all(s.has([name]) and s.live_cells() is None for s in case.snapshots(times)):
            continue
        modes, level = estimate.shapes[field], problem.scales.levels[field]
        sums = np.zeros((left.shape[1], modes.shape[1]), np.float32)
        seen = np.empty((len(times), len(watched)))
        snapshots = read_ahead(case.snapshots(times), {None: [name]})
        for rows in np.array_split(np.arange(len(times)), len(times) // SNAPSHOTS_A_PASS + 1):
            stored = np.array([s.field(name) for s in islice(snapshots, len(rows))], float)
            misses = (stored - level).astype(np.float32) - clock[rows] @ modes
            sums += left[rows].T @ misses
            seen[rows] = misses[:, watched]
        some, spare = seen[:, :: len(watched) // MOST_COMPARED + 1], np.unique(moment)
        ridge = min(RIDGES, key=lambda r: (projection.misses(some, r)[spare] ** 2).sum())
        estimate.held_out[:, field] += (seen - projection.misses(seen, ridge))[moment, column]
        modes += (projection.matrix(ridge) @ projection.left).astype(np.float32) @ sums


def level_pressure(problem: Problem, estimate: Estimate) -> None:
    """Velocities fix the pressure's gradient alone. The outlet sets its level, or else the mean."""
    case, axes = problem.case, problem.case.dimension
    if np.isfinite(problem.training.values[problem.training.interior, axes]).any():
        return
    if any(PRESSURE in named for named in problem.evidence.record.values()):
        return
    problem.notes.append("No pressure was sampled. It follows from the equations, unchecked.")
    count_from_outlet(case.geometry, estimate.shapes[axes])


def count_from_outlet(geometry: Geometry, shapes: Array) -> None:
    """Take from each mode, in place, its mean at the first outlet, or else over all cells."""
    cells, weights = slice(None), None
    if outlets := outlets_of(geometry):
        surface = geometry.surface(outlets[0])
        cells, weights = KDTree(geometry.centres).query(surface.centres)[1], surface.sizes
    shapes -= np.average(shapes[..., cells], axis=-1, weights=weights, keepdims=True)
