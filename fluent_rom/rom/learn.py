"""A posed problem to a Model: train the networks, finish their modes, and keep to the budget."""

import time
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.rom.boundary_modes import boundary_modes
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.finish import finish_from_fields, finish_from_samples
from fluent_rom.rom.members import build_trainers
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.polish.descent import polish, seconds_wanted
from fluent_rom.rom.polish.layout import lay_out
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.tabulate import Estimate, Table
from fluent_rom.rom.trainer import Trainer
from fluent_rom.rom.training import Report, train
from fluent_rom.rom.trust import error_maps, held_out_card

TIMED_POINTS = 512
SECONDS_A_VALUE = 4e-8  # of the least-squares finish, for each mode of each sample and field
LEAST_TRAINING = 1.0  # seconds, however small the budget
POLISH_SHARE = 0.55  # of the budget, at most
ROUNDS_BEFORE_POLISH = 2  # without a budget; from there on the mesh gains faster than the network


@dataclass(frozen=True)
class Limits:
    """When to stop: at a time of `time.monotonic`, after a number of steps, or when gains do."""

    deadline: float | None = None
    steps: int | None = None


def learn(
    pool: Executor,
    problem: Problem,
    recipe: Recipe,
    limits: Limits,
    *,
    full_fields: bool,
    infers_viscosity: bool,
    device: str,
    rng: np.random.Generator,
    report: Report,
) -> Model:
    if infers_viscosity and not (problem.equations.momentum and problem.equations.viscosity):
        raise InputError(
            f"The viscosity of {problem.case.name} cannot be inferred, since its equations are: "
            f"{problem.equations.description}. Leave out --infer."
        )
    trainers = build_trainers(problem, recipe, _device(device), rng, infers_viscosity)
    table = Table(problem, [trainer.network for trainer in trainers])
    layout = lay_out(problem) if recipe.polish and (infers_viscosity or not full_fields) else None
    last_step = end = limits.deadline
    if end is not None:
        evaluating, finishing = _seconds_after_training(problem, table)
        end -= finishing
        left = end - evaluating - time.monotonic()
        if left < LEAST_TRAINING:
            left, layout = LEAST_TRAINING, None
            problem.notes.append("Reading and saving use up the budget. Give a larger --budget.")
        last_step = time.monotonic() + left
        last_step -= min(POLISH_SHARE * left, seconds_wanted(pool, layout)) if layout else 0
    exact = layout or (full_fields and table.separable)
    rounds = ROUNDS_BEFORE_POLISH if exact else None
    interrupted = train(pool, trainers, last_step, limits.steps, rounds, report)

    report("Evaluating the modes", 1)
    estimate = Estimate(table)
    log_viscosity = float(np.mean([trainer.log_viscosity.item() for trainer in trainers]))
    card: dict[str, Any] = {
        "equations": problem.equations.description,
        "steps": trainers[0].steps,
        "residual_weight": trainers[0].weight,
        "interrupted": interrupted,
    }
    if layout and not interrupted:
        inferred = log_viscosity if infers_viscosity else None
        most = limits.steps and limits.steps // 4
        card["mesh_steps"], log_viscosity = polish(
            pool, layout, estimate, inferred, end, most, report
        )
    if table.separable:
        streams = full_fields and len(problem.spare_times) and not problem.evidence.scattered
        (finish_from_fields if streams else finish_from_samples)(problem, estimate)
    if infers_viscosity:
        viscosity = float(problem.case.conditions.viscosity * np.exp(log_viscosity))
        problem = replace(problem, case=problem.case.with_conditions(viscosity=viscosity))
        card["inferred"] = {"viscosity": viscosity}
    model = _assemble(problem, estimate, recipe.name)
    model.card |= card
    model.arrays |= _arrays(problem, trainers, full_fields)
    return model


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        torch.ones(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:100]
        raise InputError(f"--device {name} cannot be used ({cause}). Try auto or cpu.") from None
    return torch.device(name)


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


def _assemble(problem: Problem, estimate: Estimate, method: str) -> Model:
    case, motion = problem.case, problem.project_motion("nodes")
    parts = zip(problem.evidence.names, estimate.shapes, problem.scales.levels, strict=True)
    cells = {name: Modes(shapes, float(level)) for name, shapes, level in parts}
    cells |= error_maps(problem, estimate)

    def model_from(evidence: Evidence) -> Model:
        return Model(
            case.name,
            case.geometry,
            case.conditions,
            method=method,
            times=problem.times,
            basis=estimate.table.basis,
            modes={None: cells, **boundary_modes(problem, estimate, evidence)},
            motion=motion,
            notes=problem.notes,
            sources=case.sources,
        )

    model = model_from(problem.evidence)
    model.card["held_out"] = held_out_card(problem, estimate.held_out, model_from)
    return model


def _arrays(problem: Problem, trainers: list[Trainer], full_fields: bool) -> dict[str, Array]:
    arrays = {"history": np.array(trainers[0].history).reshape(-1, 4)}
    if not full_fields:
        places = np.union1d(problem.training.place, problem.held_out.place)
        arrays["seen_cells"] = places[places < len(problem.case.geometry.centres)]
    for index, trainer in enumerate(trainers):
        for name, weights in trainer.network.state_dict().items():
            arrays[f"network.{index}.{name}"] = weights.cpu().numpy()
    return arrays
