"""Posed problems to a Model: train the networks, finish their modes, and keep to the budget."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from fluent_rom.flow.errors import InputError
from fluent_rom.rom.assemble import assemble
from fluent_rom.rom.basis import Modulated
from fluent_rom.rom.cores import choose_device, workers
from fluent_rom.rom.finish import finish_from_fields, finish_from_samples, level_pressure
from fluent_rom.rom.members import build_trainers
from fluent_rom.rom.model import Model
from fluent_rom.rom.pace import check_pace, retune
from fluent_rom.rom.polish.descent import polish, seconds_wanted
from fluent_rom.rom.polish.layout import lay_out
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.stages import joined
from fluent_rom.rom.structure import apply_structure
from fluent_rom.rom.tabulate import Estimate, Table
from fluent_rom.rom.training import Report, train

TIMED_POINTS = 512
SECONDS_A_VALUE = 4e-8  # of the least-squares finish, for each mode of each sample and field
LEAST_TRAINING = 1.0  # seconds, however small the budget
POLISH_SHARE = 0.6  # of the budget, at most; half as much with the many modes of a changing flow
SETTLED_SHARE = 0.4  # of the budget, where a start-up is fitted too
ROUNDS_BEFORE_POLISH = 2  # without a budget; from there on the mesh gains faster than the network


@dataclass(frozen=True, eq=False)
class Job:
    """It stops at `deadline`, a time of `time.monotonic`; or after `steps`; or when gains do."""

    recipe: Recipe
    deadline: float | None
    steps: int | None
    full_fields: bool
    infer: Sequence[str]
    device: str
    rng: np.random.Generator
    report: Report


def learn(stages: Sequence[Problem], job: Job) -> Model:
    """`stages` is one problem, or a settled window and then all the times that lead up to it."""
    if job.recipe.separable:  # a second member pays only on a core of its own
        members = min(job.recipe.members, torch.get_num_threads())
        job = replace(job, recipe=replace(job.recipe, members=members))
    with threadpool_limits(1, "blas"), workers(job.recipe.members) as pool:
        if len(stages) == 1:
            return _learn_stage(pool, stages[0], job)
        now = time.monotonic()
        deadline = job.deadline and now + SETTLED_SHARE * (job.deadline - now)
        late = _learn_stage(pool, stages[0], replace(job, deadline=deadline))
        if late.card["interrupted"]:
            late.notes.append(f"The start-up before {late.times[0]:g} s is left out.")
            return late

        def report(state: str, done: float) -> None:
            job.report(f"Start-up: {state.lower()}", done)

        return joined(_learn_stage(pool, stages[1], replace(job, report=report)), late)


def _learn_stage(pool: Executor, problem: Problem, job: Job) -> Model:
    recipe, infers = job.recipe, "viscosity" in job.infer
    if infers and not (problem.equations.momentum and problem.equations.viscosity):
        raise InputError(
            f"The viscosity of {problem.case.name} cannot be inferred, since its equations are: "
            f"{problem.equations.description}. Leave out --infer."
        )
    trainers, groups = build_trainers(problem, recipe, choose_device(job.device), job.rng, infers)
    table = Table(problem, [trainer.network for trainer in trainers], groups)
    layout = lay_out(problem) if recipe.polish and (infers or not job.full_fields) else None
    last_step = end = job.deadline
    if end is not None:
        evaluating, finishing = _seconds_after_training(problem, table)
        end -= finishing
        left = end - evaluating - time.monotonic()
        if left < LEAST_TRAINING:
            left, layout = LEAST_TRAINING, None
            problem.notes.append("Reading and saving use up the budget. Give a larger --budget.")
        last_step = time.monotonic() + left
        share = POLISH_SHARE / (2 if isinstance(problem.basis, Modulated) else 1)
        last_step -= min(share * left, seconds_wanted(pool, layout)) if layout else 0
    exact = layout or (job.full_fields and table.separable)
    rounds = ROUNDS_BEFORE_POLISH if exact else None
    interrupted = train(pool, trainers, last_step, job.steps, rounds, job.report)

    job.report("Evaluating the modes", 1)
    check_pace(problem, trainers[0])
    estimate = Estimate(table)
    level_pressure(problem, estimate)
    retune(estimate)
    log_viscosity = float(np.mean([trainer.log_viscosity.item() for trainer in trainers]))
    card: dict[str, Any] = {
        "equations": problem.equations.description,
        "steps": trainers[0].steps,
        "residual_weight": trainers[0].weight,
    }
    if layout and not interrupted:
        most = job.steps and job.steps // 4
        card["mesh_steps"], log_viscosity, interrupted = polish(
            pool, layout, estimate, log_viscosity if infers else None, end, most, job.report
        )
    if table.separable:
        streams = job.full_fields and len(problem.spare_times) and not problem.evidence.scattered
        (finish_from_fields if streams else finish_from_samples)(problem, estimate)

    if infers:
        viscosity = float(problem.case.conditions.viscosity * np.exp(log_viscosity))
        problem.case = problem.case.with_conditions(viscosity=viscosity)
        card["inferred"] = {"viscosity": viscosity}
    model = assemble(problem, estimate, recipe.name, job.full_fields)
    model.card |= card | {"interrupted": interrupted}
    model.arrays["history"] = np.array(trainers[0].history).reshape(-1, 4)
    if table.separable and model.motion is not None:
        apply_structure(model, problem.case, job.infer)
    return model


def _seconds_after_training(problem: Problem, table: Table) -> tuple[float, float]:
    """To evaluate the modes, timed on a few cells, and for the least-squares finish."""
    centres = problem.case.geometry.centres
    some = centres[:: len(centres) // TIMED_POINTS + 1]
    table.modes(some[:8])
    started = time.monotonic()
    shapes = table.modes(some)[0]
    evaluating = (time.monotonic() - started) * len(centres) / len(some)
    rows = len(problem.training) * table.separable
    return 1.3 * evaluating, 0.4 + SECONDS_A_VALUE * rows * shapes[..., 0].size
