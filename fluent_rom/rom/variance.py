"""The error to expect in each cell, learnt from the held-out samples.

A few signs of trouble are known in every cell. Their mix that best explains the held-out misses
carries those misses over to the cells where nothing was held out.
"""

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.rom.problem import TOKEN, Problem
from fluent_rom.rom.tabulate import Estimate

MOST_CELLS = 40_000  # at which the signs are worked out; the others take the nearest one's
NEIGHBOURS = 9
GAUSSIAN_MEDIAN = 0.455  # of a squared normal deviate
EVEN = 1.5  # misses whose mean square is under this many times a Gaussian's are noise
FEWEST_FOR_NOISE = 100
SEEN = 2.5  # standard errors
UNDERSTATED = 2.0  # a few places seldom include the worst, which make up most of the mean square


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
        if problem.few_places:
            size = np.average(squares, weights=weights) - noise_variance(squares)
            size = max(
                UNDERSTATED * size, np.mean(estimate.changes[field] ** 2), 0.05 * squares.mean()
            )
            variances[field] = size * signs.mean(axis=1)[nearest]
        else:
            variances[field] = _carried_over(signs, at_samples[known], squares, weights)[nearest]
    return variances


def noise_variance(squares: Array) -> float:
    """0 unless the misses are mostly noise. A model's own are far from alike everywhere."""
    squares = squares[np.isfinite(squares)]
    if len(squares) < FEWEST_FOR_NOISE:
        return 0.0
    noise = float(np.median(squares)) / GAUSSIAN_MEDIAN
    return noise if squares.mean() < EVEN * noise else 0.0


def _scarcity(problem: Problem, tree: KDTree, near: Array) -> Array:
    """The square of the distance to the nearest samples, over that to the next cells."""
    samples = problem.training[problem.training.interior]
    points = samples.point[np.unique(samples.place, return_index=True)[1]]
    gaps = KDTree(points).query(tree.data, range(1, min(len(points), 4) + 1))[0]
    steps = ((tree.data[near] - tree.data[:, None]) ** 2).sum(axis=2).mean(axis=1)
    return (gaps**2).mean(axis=1) / (steps + 1e-300)


def _signs(estimate: Estimate, field: int, cells: Array, near: Array, scarcity: Array) -> Array:
    """As (cell, sign), each with a mean of 1: a constant, the members' spread, the change that
    the finish had yet to make, and how much the field varies where samples are scarce.
    """
    shapes = estimate.shapes[field][:, cells].astype(float)
    differences = sum(((shapes - shapes[:, column]) ** 2).sum(axis=0) for column in near.T)
    stirring = (shapes[1:] ** 2).sum(axis=0)
    signs = [estimate.spreads[field, cells] ** 2, estimate.changes[field, cells] ** 2]
    signs += [differences * scarcity, stirring * scarcity]
    signs = [sign.astype(float)[near].mean(axis=1) for sign in signs]
    return np.column_stack([np.ones(len(cells)), *(s / s.mean() for s in signs if s.any())])


def _carried_over(signs: Array, places: Array, squares: Array, weights: Array) -> Array:
    mean = np.average(squares, weights=weights)
    if noise := noise_variance(squares):
        doubt = noise * np.sqrt(2 * (weights**2).sum()) / weights.sum()
        # What the noise hides lies somewhere below the doubt, and gets half of its root.
        size = mean - noise if mean - noise > SEEN * doubt else doubt / 4
        return size * signs.mean(axis=1)
    mix, seen = np.full(signs.shape[1], squares.mean() + 1e-300), signs[places]
    for _ in range(30):  # towards the greatest likelihood of normal misses
        expected = seen @ mix
        mix *= np.sqrt((weights * squares / expected**2) @ seen / ((weights / expected) @ seen))
        mix += 1e-100
    pattern = signs @ mix
    return pattern * mean / np.average(pattern[places], weights=weights)
