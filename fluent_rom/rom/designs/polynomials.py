"""Legendre polynomials of the parameters: how a network's modes mix from design to design."""

from itertools import combinations_with_replacement
from math import comb

import numpy as np
from numpy.polynomial.legendre import legvander

from fluent_rom.flow.fields import Array

DEGREES = 2, 5
MOST_TERMS = 21
DECAY, LEAST = 0.3, 3e-4  # of a term's expected size with each degree; below the least it is lost
WIDE = 3  # a parameter that grows by more than this factor enters by its logarithm


def choose_powers(designs: int, parameters: int) -> Array:
    """As (term, parameter), the constant first: as many as designs, if that is affordable."""
    degree = DEGREES[0]
    while degree < DEGREES[1] and comb(parameters + degree, degree) < designs:
        if comb(parameters + degree + 1, parameters) > MOST_TERMS:
            break
        degree += 1
    factors = combinations_with_replacement(range(parameters + 1), degree)
    return np.array([np.bincount(term, minlength=parameters + 1)[1:] for term in factors])


def terms(points: Array, inputs: Array, powers: Array) -> Array:
    """As (point, term), on the box that the designs `inputs` span."""
    low, high = inputs.min(axis=0), inputs.max(axis=0)
    wide = (low > 0) & (high > WIDE * low)
    points, low, high = (
        np.where(wide, np.log(np.maximum(x, 1e-30)), x) for x in (points, low, high)
    )
    each = legvander(2 * (points - low) / (high - low) - 1, powers.max())
    return each[:, np.arange(len(low)), powers].prod(axis=2)


def tied(known: Array, powers: Array) -> Array:
    """The map from coefficients to the smoothest ones with the same values at the designs.

    `known` holds the terms there. A mix of terms that is zero at every design would answer to the
    equations alone, which a short training leaves several per cent off.
    """
    degrees = powers.sum(axis=1)
    sizes = np.where(degrees > 0, DECAY**degrees, 10)
    _, singular, right = np.linalg.svd(known * sizes / np.sqrt(len(known)), full_matrices=False)
    return sizes[:, None] * (right.T * singular**2 / (singular**2 + LEAST**2)) @ right / sizes
