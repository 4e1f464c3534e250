"""Posed problems to a Model: train the networks, finish their modes, and keep to the budget."""

import time
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from fluent_rom.flow.errors import InputError
from fluent_rom.rom.assemble import assemble
from fluent_rom.rom.basis import Modulated
from fluent_rom.rom.checkpoint import Checkpoint
from fluent_rom.rom.cluster import Cluster
from fluent_rom.rom.cores import workers
from fluent_rom.rom.devices import sized_for
from fluent_rom.rom.finish import finish_from_fields, finish_from_samples, level_pressure
from fluent_rom.rom.members import build_trainers
from fluent_rom.rom.model import Model
from fluent_rom.rom.noise import fade_noisy_harmonics, noise_variances
from fluent_rom.rom.pace import check_pace, drifts, retune
from fluent_rom.rom.polish.descent import polish, seconds_wanted
from fluent_rom.rom.polish.layout import MeshLayout, lay_out
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.stages import joined
from fluent_rom.rom.structure import apply_structure
from fluent_rom.rom.tabulate import Estimate, Table
from fluent_rom.rom.trainer import Trainer
from fluent_rom.rom.training import Report, train

TIMED_POINTS = 512
SECONDS_A_VALUE = 4e-8  # of the least-squares finish, for each mode of each sample and field
SECONDS_A_STORED_VALUE = 4e-8  # to assemble and save, for each mode of each cell and field
SPARSEST_TIMED = 64  # so that a large mesh is timed on several passes, as it will be evaluated
LEAST_TRAINING = 1.0  # seconds, however small the budget
LEAST_LEFT = 0.05  # of a training that has not ended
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
    rereading: float  # the seconds that the finish from full fields will take to read them
    infer: Sequence[str]
    device: torch.device
    rng: np.random.Generator
    report: Report
    cluster: Cluster
    checkpoint: Path | None
    resume: bool


def learn(stages: Sequence[Problem], job: Job) -> Model | None:
    """`stages` is one problem, or a settled window and then all the times that lead up to it.

    Of several ranks, only the first gets the model.
    """
    job = replace(job, recipe=sized_for(job.recipe, job.device, job.cluster.size))
    checkpoint = Checkpoint(job.checkpoint, stages, (job.recipe, job.infer, job.cluster.size))
    spent = checkpoint.resume() if job.resume else 0.0
    if spent:
        stages[0].notes.append(f"Resumed from a checkpoint, after {spent:.0f} s of training.")
        job = replace(job, deadline=job.deadline and job.deadline - spent)
    with threadpool_limits(1, "blas"), workers() as pool:
        if len(stages) == 1:
            return _learn_stage(pool, stages[0], job, checkpoint, 0)
        now = time.monotonic()
        deadline = job.deadline and now + SETTLED_SHARE * (job.deadline - now)
        late = _learn_stage(pool, stages[0], replace(job, deadline=deadline), checkpoint, 0)
        if late and late.card["interrupted"]:
            late.notes.append(f"The start-up before {late.times[0]:g} s is left out.")
            return late

        def report(state: str, done: float) -> None:
            job.report(f"Start-up: {state.lower()}", done)

        early = _learn_stage(pool, stages[1], replace(job, report=report), checkpoint, 1)
        return joined(early, late) if early and late else None


def _learn_stage(
    pool: Executor, problem: Problem, job: Job, checkpoint: Checkpoint, stage: int
) -> Model | None:
    recipe, infers = job.recipe, "viscosity" in job.infer
    if infers and not (problem.equations.momentum and problem.equations.viscosity):
        raise InputError(
            f"The viscosity of {problem.case.name} cannot be inferred, since its equations are: "
            f"{problem.equations.description}. Leave out --infer."
        )
    device, leads = job.device, job.cluster.rank == 0
    trainers, groups = build_trainers(problem, recipe, device, job.rng, infers, job.cluster)
    table = Table(problem, [trainer.network for trainer in trainers], groups, pool)
    polished = leads and recipe.polish and (infers or not job.full_fields)
    layout, last_step, end = _plan(pool, table, polished, job)
    (exact,) = job.cluster.agreed(bool(layout or (job.full_fields and table.separable)))
    rounds = ROUNDS_BEFORE_POLISH if exact else None
    interrupted = _train_keeping(pool, problem, trainers, job, last_step, rounds, checkpoint, stage)
    if not leads:
        return None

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
    fade_noisy_harmonics(estimate)
    estimate.noises = noise_variances(estimate)
    if table.separable:
        estimate.drifts = drifts(problem, estimate)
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


def _plan(
    pool: Executor, table: Table, polished: bool, job: Job
) -> tuple[MeshLayout | None, float | None, float | None]:
    """The finish on the mesh if there is time for it, and when training and that must end."""
    problem = table.problem
    if job.deadline is None:
        return lay_out(problem, job.device) if polished else None, None, None
    evaluating, finishing = _seconds_after_training(problem, table)
    end = job.deadline - finishing - job.rereading
    if (left := end - evaluating - time.monotonic()) < LEAST_TRAINING:
        problem.notes.append("Reading and saving use up the budget. Give a larger --budget.")
        return None, time.monotonic() + LEAST_TRAINING, None
    share = POLISH_SHARE / (2 if isinstance(problem.basis, Modulated) else 1)
    if not (polished and (layout := lay_out(problem, job.device, share * left))):
        return None, end - evaluating, end
    wanted, left = seconds_wanted(pool, layout), end - evaluating - time.monotonic()
    return layout, end - evaluating - min(share * left, wanted), end


def _train_keeping(
    pool: Executor,
    problem: Problem,
    trainers: list[Trainer],
    job: Job,
    deadline: float | None,
    rounds: int | None,
    checkpoint: Checkpoint,
    stage: int,
) -> bool:
    """`train`, from where the checkpoint stands, and keeping it up to date."""
    saved = checkpoint.stages[stage]
    for trainer, state in zip(trainers, saved.get("members", ()), strict=False):
        trainer.restore(state)
    left = saved.get("left", 1.0)

    def keep(share_left: float) -> None:
        saved.update(members=[trainer.state() for trainer in trainers], left=share_left)
        if checkpoint.due and job.cluster.rank == 0:
            checkpoint.write(problem.notes)

    def report(state: str, done: float) -> None:
        job.report(state, done)
        if checkpoint.due:
            keep(max(left * (1 - done), LEAST_LEFT))

    interrupted = left > 0 and train(pool, trainers, deadline, job.steps, rounds, report, left)
    keep(0.0)
    return interrupted


def _seconds_after_training(problem: Problem, table: Table) -> tuple[float, float]:
    """To evaluate the modes, timed on a few cells, and for the least-squares finish."""
    centres = problem.case.geometry.centres
    some = centres[:: min(len(centres) // TIMED_POINTS + 1, SPARSEST_TIMED)]
    table.modes(some[:8])
    started = time.monotonic()
    shapes = table.modes(some)[0]
    evaluating = (time.monotonic() - started) * len(centres) / len(some)
    rows = len(problem.training) * table.separable
    seconds = SECONDS_A_VALUE * rows + SECONDS_A_STORED_VALUE * len(centres)
    return 1.15 * evaluating, 0.3 + seconds * shapes[..., 0].size
