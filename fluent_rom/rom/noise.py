"""Tell noise in the samples from the model's own error, and keep it out of the modes."""

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.tabulate import Estimate

GAUSSIAN_MEDIAN = 0.455  # of a squared normal deviate
EVEN = 1.5  # misses whose mean square is under this many times a Gaussian's may be noise
UNFITTED = 0.3  # the least share of noise that stays in the misses of the training samples
WHITE = 0.7  # the least share of noise that is new from one sample to the next
FEWEST = 100
MOST_COMPARED = 5000
FEWEST_FOR_FILTER = 8  # harmonics; the last of fewer may well hold more than noise


def noise_variances(estimate: Estimate) -> Array:
    """For each field; 0 unless its misses are mostly noise.

    A model's own misses are far from alike everywhere, smaller where it was trained, and smooth
    in time, or in a steady flow in space.
    """
    problem = estimate.table.problem
    now, then = _neighbours(problem.training[problem.training.interior])
    misses, next_misses = (part.values - estimate.at(part) for part in (now, then))
    paired = (now.place == then.place) | (len(problem.times) == 1)
    jumps = (misses - next_misses)[paired] / np.sqrt(2)
    unseen, seen = (
        np.array([_if_even(column) for column in part.T])
        for part in (problem.held_out.values - estimate.held_out, misses)
    )
    smooth = np.array([_variance(column) for column in jumps.T]) < WHITE * seen
    return np.where((seen > UNFITTED * unseen) & ~smooth, unseen, 0)


def _neighbours(samples: Samples) -> tuple[Samples, Samples]:
    """Some samples, and the next of each in order of place and time; at one time, the nearest."""
    some = np.random.default_rng(0).permutation(len(samples) - 1)[:MOST_COMPARED]
    if np.ptp(samples.time) == 0:
        return samples[some], samples[KDTree(samples.point).query(samples.point[some], 2)[1][:, 1]]
    order = np.lexsort((samples.time, samples.place))
    return samples[order[some]], samples[order[some + 1]]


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
