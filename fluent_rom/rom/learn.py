"""A posed problem to a Model: build the networks, train them within the budget, and assemble."""

import time
from dataclasses import replace

import numpy as np
import torch

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.rom.assemble import assemble
from fluent_rom.rom.members import build_trainers
from fluent_rom.rom.model import Model
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.tabulate import Table
from fluent_rom.rom.trainer import Trainer
from fluent_rom.rom.training import Report, train

TIMED_POINTS = 512
SECONDS_A_VALUE = 4e-8  # for the finish, for each mode of each sample and field
LEAST_TRAINING = 1.0  # seconds, however small the budget


def learn(
    problem: Problem,
    recipe: Recipe,
    *,
    method: str,
    full_fields: bool,
    infers_viscosity: bool,
    deadline: float | None,
    steps: int | None,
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
    if deadline is not None:
        deadline -= _seconds_to_assemble(problem, table)
        if deadline < time.monotonic() + LEAST_TRAINING:
            deadline = time.monotonic() + LEAST_TRAINING
            problem.notes.append("Reading and saving use up the budget. Give a larger --budget.")
    interrupted = train(trainers, deadline, steps, report)
    report("Evaluating the modes", 1)
    card = {
        "equations": problem.equations.description,
        "steps": trainers[0].steps,
        "residual_weight": trainers[0].weight,
        "interrupted": interrupted,
    }
    if infers_viscosity:
        problem = _with_inferred_viscosity(problem, trainers)
        card["inferred"] = {"viscosity": problem.case.conditions.viscosity}
    arrays = _arrays(problem, trainers, full_fields)
    return assemble(
        problem, table, method=method, full_fields=full_fields, card=card, arrays=arrays
    )


def _device(name: str) -> torch.device:
    if name == "auto":
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.ones(1, device=name).add(1).cpu().new_empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:100]
        raise InputError(f"--device {name} cannot be used ({cause}). Try auto or cpu.") from None


def _seconds_to_assemble(problem: Problem, table: Table) -> float:
    """Timed on a few cells, so that it holds on any machine and mesh."""
    centres = problem.case.geometry.centres
    some = centres[:: len(centres) // TIMED_POINTS + 1]
    table.modes(some[:8])
    started = time.monotonic()
    shapes = table.modes(some)[0]
    each = (time.monotonic() - started) / len(some)
    finishing = SECONDS_A_VALUE * len(problem.training) * shapes[..., 0].size
    return 0.3 + finishing + 1.3 * each * (len(centres) + len(np.unique(problem.held_out.place)))


def _with_inferred_viscosity(problem: Problem, trainers: list[Trainer]) -> Problem:
    case = problem.case
    factor = np.exp(np.mean([trainer.log_viscosity.item() for trainer in trainers]))
    conditions = replace(case.conditions, viscosity=float(case.conditions.viscosity * factor))
    changed = Case(case.name, case.geometry, conditions, case.stored, sources=case.sources)
    return replace(problem, case=changed)


def _arrays(problem: Problem, trainers: list[Trainer], full_fields: bool) -> dict[str, Array]:
    arrays = {"history": np.array(trainers[0].history).reshape(-1, 4)}
    if not full_fields:
        places = np.union1d(problem.training.place, problem.held_out.place)
        arrays["seen_cells"] = places[places < len(problem.case.geometry.centres)]
    for index, trainer in enumerate(trainers):
        for name, weights in trainer.network.state_dict().items():
            arrays[f"network.{index}.{name}"] = weights.cpu().numpy()
    return arrays
