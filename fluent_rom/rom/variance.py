"""The error to expect in each cell, learnt from the held-out samples.

A few signs of trouble are known in every cell. Their mix that best explains the held-out misses
carries those misses over to the cells where nothing was held out.
"""

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.problem import TOKEN, Problem
from fluent_rom.rom.sampling import cell_sizes
from fluent_rom.rom.tabulate import Estimate

MOST_CELLS = 40_000  # at which the signs are worked out; the others take the nearest one's
NEIGHBOURS = 9
FEWEST_A_TIME = 100  # samples, to judge one time by
SEEN = 2.5  # standard errors
UNDERSTATED = 3.0  # a few places seldom include the worst, which make up most of the mean square
HIDDEN = 0.2  # standard errors, for an error that does not show
ODD_TIME = 2.0  # times the median time's mean square
BUILD_UP = 3.0  # the error over the imbalance, for each cell on the way from a probe
BALANCE_SAY = 0.7  # its weight in a geometric mean with the held-out error
FROM_HELD_OUT = (0.1, 40.0)  # the most that it may move the square of that error


def expected_variances(problem: Problem, estimate: Estimate) -> Array:
    """The squared error as (field, cell); NaN for a field of which nothing was held out."""
    centres, held_out = problem.case.geometry.centres, problem.held_out
    cells = np.arange(0, len(centres), len(centres) // MOST_CELLS + 1)
    tree = KDTree(centres[cells])
    near = tree.query(centres[cells], range(1, min(NEIGHBOURS, len(cells)) + 1))[1]
    nearest = tree.query(centres, eps=1)[1] if len(cells) < len(centres) else cells
    at_samples = tree.query(held_out.point)[1]
    scarcity = _scarcity(problem, tree, near)
    variances = np.full((len(estimate.shapes), len(centres)), np.nan, np.float32)
    for field, misses in enumerate((held_out.values - estimate.held_out).T):
        known = np.isfinite(misses) & (held_out.weight > TOKEN)
        if not known.any():
            continue
        signs = _signs(estimate, field, cells, near, scarcity)
        squares, weights = misses[known] ** 2, held_out.weight[known]
        if noise := estimate.noises[field]:
            variances[field] = _beyond_noise(squares, weights, noise) * signs.mean(axis=1)[nearest]
            continue
        if problem.few_places:
            probed = _has_velocity(held_out)[known]  # a tap on a wall does not stand for the cells
            size = _from_few(problem, estimate, field, squares[probed | ~probed.any()])
            # Where the finish had no say, as past the last probe, the networks' spread tells.
            size = max(size, np.mean(estimate.spreads[field] ** 2 * (estimate.imbalances == 0)))
            variances[field] = size * signs.mean(axis=1)[nearest]
        else:
            if len(problem.times) == 1 and weights.mean() > 2:
                squares = squares * (1 - 1 / weights)  # the sampled cell itself is now known
            if problem.basis.periodic:
                squares = _without_odd_times(held_out.time[known], squares, weights)
            variances[field] = _carried_over(signs, at_samples[known], squares, weights)[nearest]
        variances[field] *= 1 + estimate.drifts[field] / (variances[field].mean() + 1e-30)
    return variances


def _from_few(problem: Problem, estimate: Estimate, field: int, squares: Array) -> float:
    """A handful of places is a rough guide. A better one is the imbalance that the finish has
    left, which builds up to an error on the way from the nearest probe.
    """
    size = UNDERSTATED * squares.mean()
    geometry, samples = problem.case.geometry, problem.training
    axes, scales = geometry.dimension, problem.scales
    probes = samples.point[samples.interior & _has_velocity(samples)]
    if field > axes or not (len(probes) and estimate.imbalances.any()):
        return size
    sizes = cell_sizes(geometry)
    gaps = KDTree(np.unique(probes, axis=0)).query(geometry.centres)[0]
    built_up = BUILD_UP * estimate.imbalances * gaps / sizes * scales.units[field]
    if field < axes:  # friction holds the velocity of small cells to that of their neighbours
        built_up /= 1 + 4 * problem.equations.viscosity * scales.length / sizes
    # The fields that were still changing most have most of it.
    moved = estimate.changes[: axes + 1].astype(float) / scales.units[: axes + 1, None]
    shares = np.sqrt((moved**2).mean(axis=1)) + 1e-30
    from_balance = np.mean(built_up**2) * shares[field] / shares.mean()
    return size * np.clip((from_balance / (size + 1e-300)) ** BALANCE_SAY, *FROM_HELD_OUT)


def _has_velocity(samples: Samples) -> Array:
    return np.isfinite(samples.values[:, : samples.point.shape[1]]).sum(axis=1) > 0


def _without_odd_times(times: Array, squares: Array, weights: Array) -> Array:
    """Holding a time out may open a gap among the phases, which the model itself will not have."""
    moment = np.unique(times, return_inverse=True)[1]
    means = np.bincount(moment, weights * squares) / np.bincount(moment, weights)
    if np.bincount(moment).min() < FEWEST_A_TIME:
        return squares
    return squares * np.minimum(ODD_TIME * np.median(means) / (means + 1e-300), 1)[moment]


def _beyond_noise(squares: Array, weights: Array, noise: float) -> float:
    """The model's own square error. What the noise hides lies somewhere below the doubt."""
    excess = np.average(squares, weights=weights) - noise
    doubt = noise * np.sqrt(2 * (weights**2).sum()) / weights.sum()
    return excess if excess > SEEN * doubt else HIDDEN * doubt


def _scarcity(problem: Problem, tree: KDTree, near: Array) -> Array:
    """The square of the distance to the nearest samples, over that to the next cells."""
    samples = problem.training[problem.training.interior]
    points = samples.point[np.unique(samples.place, return_index=True)[1]]
    gaps = KDTree(points).query(tree.data, range(1, min(len(points), 4) + 1))[0]
    steps = ((tree.data[near] - tree.data[:, None]) ** 2).sum(axis=2).mean(axis=1)
    return (gaps**2).mean(axis=1) / (steps + 1e-300)


def _signs(estimate: Estimate, field: int, cells: Array, near: Array, scarcity: Array) -> Array:
    """As (cell, sign), each with a mean of 1: a constant, the members' spread, the finish's late
    change, and its imbalance and the field's variation where samples are scarce.
    """
    shapes = estimate.shapes[field][:, cells].astype(float)
    differences = sum(((shapes - shapes[:, column]) ** 2).sum(axis=0) for column in near.T)
    stirring = (shapes[1:] ** 2).sum(axis=0)
    signs = [estimate.spreads[field, cells] ** 2, estimate.changes[field, cells] ** 2]
    signs += [
        estimate.imbalances[cells] ** 2 * scarcity,
        differences * scarcity,
        stirring * scarcity,
    ]
    signs = [sign.astype(float)[near].mean(axis=1) for sign in signs]
    return np.column_stack([np.ones(len(cells)), *(s / s.mean() for s in signs if s.any())])


def _carried_over(signs: Array, places: Array, squares: Array, weights: Array) -> Array:
    mean = np.average(squares, weights=weights)
    mix, seen = np.full(signs.shape[1], squares.mean() + 1e-300), signs[places]
    for _ in range(30):  # towards the greatest likelihood of normal misses
        expected = seen @ mix
        mix *= np.sqrt((weights * squares / expected**2) @ seen / ((weights / expected) @ seen))
        mix += 1e-100
    pattern = signs @ mix
    return pattern * mean / np.average(pattern[places], weights=weights)
