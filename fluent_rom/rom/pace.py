"""The frequency, checked against the equations and against what the trained modes still miss."""

from dataclasses import replace

import numpy as np
import torch

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.tabulate import Estimate
from fluent_rom.rom.trainer import Trainer

MOST_SAMPLES = 40_000
LATE = 0.1  # the share of the window that counts as its end
PAST_THE_END = 2.0  # a steady drift adds so many times as much just beyond the end as in it
CHECKED_POINTS = 1500
LEAST_STEPS = 150  # before that the derivatives say little
WRONG_PACE = 0.35
EXPLAINED = 0.25  # the share of the residual that another pace must remove


def frequency_shift(
    estimate: Estimate, samples: Samples, values: Array | None = None
) -> tuple[float, float]:
    """The relative change of frequency that best explains the misses, and its standard error.

    The modes take up little of that change, since it is odd about the middle of the window.
    """
    table = estimate.table
    basis, scales, nudge = table.basis, table.problem.scales, 1e-4
    faster = replace(basis, frequency=basis.frequency * (1 + nudge))
    present = estimate.at(samples)
    slopes = (estimate.at(samples, faster) - present) / nudge / scales.units
    misses = (samples.values - (present if values is None else values)) / scales.units
    slopes[np.isnan(misses)] = 0
    misses, size = np.nan_to_num(misses), np.vdot(slopes, slopes) + 1e-300
    shift = np.vdot(slopes, misses) / size
    # Misses at one place hang together, so each place counts once.
    by_place = np.bincount(samples.place, (slopes * (misses - shift * slopes)).sum(axis=1))
    return float(shift), float(np.linalg.norm(by_place) / size)


def phase_drift(estimate: Estimate) -> float:
    """The likely error of the frequency, in cycles per cycle."""
    problem = estimate.table.problem
    if problem.frequency_doubt is not None:
        return problem.frequency_doubt
    return float(np.hypot(*frequency_shift(estimate, problem.held_out, estimate.held_out)))


def retune(estimate: Estimate) -> None:
    """Signals at fixed places give the frequency precisely, but scattered samples do not."""
    problem = estimate.table.problem
    if not estimate.table.basis.periodic or problem.frequency_doubt is not None:
        return
    samples = _some_training(problem)
    shift = frequency_shift(estimate, samples)[0]
    before = estimate.at(problem.held_out)
    problem.basis = replace(problem.basis, frequency=problem.basis.frequency * (1 + shift))
    estimate.table.basis = problem.basis
    estimate.held_out += estimate.at(problem.held_out) - before


def drifts(problem: Problem, estimate: Estimate) -> Array:
    """By how much each field's square error just past the window exceeds that within it.

    A cycle that has not quite settled fits its middle best, and is forecast from its end.
    """
    if not problem.basis.periodic:
        return np.zeros(len(estimate.shapes))
    samples = _some_training(problem)
    late = samples.time >= np.quantile(samples.time, 1 - LATE)
    squares = np.ma.masked_invalid(samples.values - estimate.at(samples)) ** 2
    whole = np.ma.average(squares, 0, samples.weight)
    excess = np.ma.average(squares[late], 0, samples.weight[late]) - whole
    return PAST_THE_END * np.ma.filled(excess, 0).clip(0)


def _some_training(problem: Problem) -> Samples:
    samples = problem.training[problem.training.interior]
    return samples[np.arange(0, len(samples), len(samples) // MOST_SAMPLES + 1)]


@torch.no_grad()
def check_pace(problem: Problem, trainer: Trainer) -> None:
    """Aliased snapshots, or times in a wrong unit, fit the data well but break the momentum."""
    residual, recipe = trainer.lesson.residual, trainer.recipe
    usable = recipe.separable and recipe.residual_weight is None and trainer.steps >= LEAST_STEPS
    if not (usable and problem.equations.momentum and problem.basis.count):
        return
    points = torch.arange(min(CHECKED_POINTS, len(residual.sites)), device=residual.sites.device)
    state = trainer.network.state(residual.sites[points], residual.clocks[0])
    weights = residual.trust[points, None].sqrt()
    imbalance = residual.imbalance(state, points, 0, trainer.log_viscosity.exp()) * weights
    rate = state.rate[: len(imbalance)] * weights
    overlap, size = float((imbalance * rate).sum()), float(rate.square().sum()) + 1e-30
    pace = 1 - overlap / size
    if abs(pace - 1) > WRONG_PACE and overlap**2 > EXPLAINED * size * imbalance.square().sum():
        raise InputError(
            f"{problem.case.name}: the data seem to repeat at {problem.basis.frequency:.4g} Hz, "
            "and the equations demand another pace. The snapshots are aliased, or their times or "
            "the density are wrong. Save 10 snapshots a period, or add a force report file."
        )
