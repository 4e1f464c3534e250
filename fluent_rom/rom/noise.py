"""Tell noise in the samples from the model's own error, and keep it out of the modes."""

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.rom.tabulate import Estimate

GAUSSIAN_MEDIAN = 0.455  # of a squared normal deviate
EVEN = 1.5  # misses whose mean square is under this many times a Gaussian's may be noise
UNFITTED = 0.3  # the least share of noise that stays in the misses of the training samples
WHITE = 0.7  # the least share of noise that is new from one time to the next
FEWEST = 100
MOST_COMPARED = 5000
FEWEST_FOR_FILTER = 8  # harmonics; the last of fewer may well hold more than noise


def noise_variances(estimate: Estimate) -> Array:
    """For each field; 0 unless its misses are mostly noise.

    A model's own misses are far from alike everywhere, smaller where it was trained, and smooth
    in time.
    """
    problem = estimate.table.problem
    training = problem.training[problem.training.interior]
    order = np.lexsort((training.time, training.place))
    some = np.random.default_rng(0).permutation(len(order) - 1)[:MOST_COMPARED]
    now, then = training[order[some]], training[order[some + 1]]
    misses, next_misses = (part.values - estimate.at(part) for part in (now, then))
    jumps = (misses - next_misses)[now.place == then.place] / np.sqrt(2)
    unseen, seen = (
        np.array([_if_even(column) for column in part.T])
        for part in (problem.held_out.values - estimate.held_out, misses)
    )
    smooth = np.array([_variance(column) for column in jumps.T]) < WHITE * seen
    return np.where((seen > UNFITTED * unseen) & ~smooth, unseen, 0)


def _variance(misses: Array) -> float:
    """As if they were normal, and whatever the largest are. NaN if they are too few."""
    squares = misses[np.isfinite(misses)] ** 2
    return float(np.median(squares)) / GAUSSIAN_MEDIAN if len(squares) >= FEWEST else np.nan


def _if_even(misses: Array) -> float:
    variance = _variance(misses)
    return variance if variance > 0 and np.nanmean(misses**2) < EVEN * variance else 0.0


def fade_noisy_harmonics(estimate: Estimate) -> None:
    """A Wiener filter. Noise gives all harmonics about alike, and the weakest holds little else."""
    basis, held_out = estimate.table.basis, estimate.table.problem.held_out
    if not (basis.periodic and basis.count >= FEWEST_FOR_FILTER):
        return
    noisy, coupled = noise_variances(estimate) > 0, slice(held_out.point.shape[1] + 1)
    noisy[coupled] = noisy[coupled].any()  # the equations pass one field's noise on to the others
    before = estimate.at(held_out)
    orders = basis.as_real(basis.orders * (1 + 1j)).astype(int)
    for field in np.flatnonzero(noisy):
        shapes = estimate.shapes[field]
        energies = np.bincount(orders, np.einsum("mc,mc->m", shapes, shapes)) + 1e-30
        gains = 1 - energies[1:].min() / energies
        shapes[1:] *= gains[orders[1:], None].astype(shapes.dtype)
    estimate.held_out += estimate.at(held_out) - before
