"""PyDMD: dynamic mode decomposition of interpolated samples, and of the full fields as the bound.

Both need evenly spaced snapshots. Neither is iterative enough to use a budget, nor random.
"""

import warnings
from collections.abc import Callable
from itertools import product

import numpy as np
from pydmd import BOPDMD, DMD
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator

from fluent_rom.flow.fields import Array

from .problem import Predictor, Problem

FULL_RANK = 31
RANKS = (3, 5, 7, 9, 13)
VALIDATION = 0.1  # the share of the snapshots, at the end, on which a variant is chosen

Fit = Callable[[Array, Array, int], Predictor]


def run_full(problem: Problem) -> Predictor:
    """Exact DMD of every cell of every training snapshot."""
    fields = problem.case.array(times=problem.times)
    return _exact(problem.times, fields, min(FULL_RANK, len(fields) - 1))


def run(problem: Problem) -> Predictor:
    """The variant and rank that best forecast the last training snapshots from the others."""
    times = problem.times
    fields = np.array([_interpolate(problem, time) for time in times])
    split = len(times) - max(round(VALIDATION * len(times)), 1)

    def error(candidate: tuple[Fit, int]) -> float:
        fit, rank = candidate
        predict = fit(times[:split], fields[:split], rank)
        misses = np.array([predict(time) for time in times[split:]]) - fields[split:]
        return np.nan_to_num((misses / fields.std(axis=(0, 1))).std(), nan=np.inf)

    fit, rank = min(product((_exact, _optimised), [r for r in RANKS if r < split]), key=error)
    return fit(times, fields, rank)


def _interpolate(problem: Problem, time: float) -> Array:
    """One snapshot's samples on the cells: linear, and the nearest sample outside their hull."""
    centres = problem.case.geometry.centres
    now = np.abs(problem.t - time) < 0.01 * np.diff(problem.times).min()
    x, values = problem.x[now], problem.values[now]
    fields = np.empty((len(centres), 3))
    # Fields that are known at the same places share a triangulation.
    patterns, pattern = np.unique(np.isfinite(values.T), axis=0, return_inverse=True)
    for index, known in enumerate(patterns):
        data = x[known], values[known][:, pattern == index]
        found = LinearNDInterpolator(*data)(centres)
        outside = np.isnan(found[:, 0])
        found[outside] = NearestNDInterpolator(*data)(centres[outside])
        fields[:, pattern == index] = found
    return fields


def _exact(times: Array, fields: Array, rank: int) -> Predictor:
    matrix, scale = _snapshot_matrix(fields)
    dmd = DMD(svd_rank=rank, exact=True, opt=True)
    with warnings.catch_warnings(action="ignore"):  # about the condition number
        dmd.fit(matrix)
    rates = np.log(dmd.eigs.astype(complex)) / np.diff(times).mean()
    return _predictor(dmd.modes * dmd.amplitudes, rates, times[0], scale, f"DMD, rank {rank}")


def _optimised(times: Array, fields: Array, rank: int) -> Predictor:
    """Optimised DMD, which stands noise, with modes that neither grow nor decay."""
    matrix, scale = _snapshot_matrix(fields)
    dmd = BOPDMD(svd_rank=rank, eig_constraints={"imag", "conjugate_pairs"})
    with warnings.catch_warnings(action="ignore"):  # that noisy data stay above its tolerance
        dmd.fit(matrix, times - times[0])
    return _predictor(dmd.modes * dmd.amplitudes, dmd.eigs, times[0], scale, f"BOPDMD, rank {rank}")


def _snapshot_matrix(fields: Array) -> tuple[Array, Array]:
    """Snapshots as columns, with each field at unit spread; and those spreads."""
    scale = fields.std(axis=(0, 1))
    return (fields / scale).reshape(len(fields), -1).T, scale


def _predictor(modes: Array, rates: Array, start: float, scale: Array, name: str) -> Predictor:
    def predict(time: float) -> Array:
        return (modes @ np.exp(rates * (time - start))).real.reshape(-1, 3) * scale

    # Conjugate pairs need storing once, so a mode counts as real numbers in single precision.
    return Predictor(predict, 4 * modes.size + rates.nbytes, name)
