"""Minimise the misfit and the imbalance together by L-BFGS, watched by the held-out samples."""

import math
import time
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fluent_rom.rom.noise import noise_variances
from fluent_rom.rom.polish.balance import Balance
from fluent_rom.rom.polish.layout import MeshLayout
from fluent_rom.rom.polish.objective import Misses, imbalance
from fluent_rom.rom.polish.products import on_host, single
from fluent_rom.rom.tabulate import Estimate
from fluent_rom.rom.training import Report

STEPS_A_CHECK = 10
MOST_CHECKS = 300
USUAL_CHECKS = 100
PATIENCE = 0.3  # the share of the checks so far that may pass without a gain
TRIAL_CHECKS, TRIAL_SHARE = 5, 0.04  # for each scheme: at most so many, and so much of the time
FEWEST_FOR_TRIAL = 100  # steps; fewer stay far from where the schemes differ
KNEE = 2.0  # times the first held-out mean square
VISCOSITY_GAIN = 20.0
AGAINST_NOISE = 50.0  # how much more the equations count, so that noise is not fitted


def seconds_wanted(pool: Executor, layout: MeshLayout) -> float:
    """For as many steps as usually pay, timed on this machine."""
    nodes, trust = layout.rim.extend(layout.zeros()), single(layout.rim.trust, layout.device)
    for _ in range(2):
        started = time.monotonic()
        imbalance(pool, layout.balances[0], trust, nodes, nodes.new_zeros(()))[0].item()
    return 2 * USUAL_CHECKS * STEPS_A_CHECK * (time.monotonic() - started)


@dataclass(frozen=True, eq=False)
class _Task:
    pool: Executor
    layout: MeshLayout
    start: Tensor
    training: Misses
    held_out: Misses
    noise: float  # the part of the held-out misses that no change can remove
    log_viscosity: float | None  # of the factor on it so far, if it is being inferred


class _Descent:
    """One scheme's way down. `change`, `viscosity` and `least` are the best so far."""

    def __init__(self, task: _Task, balance: Balance) -> None:
        self.task, self.balance, layout = task, balance, task.layout
        self.change, self.viscosity = layout.zeros(), task.log_viscosity or 0.0
        self.unit = max(float(task.held_out(self.change)), 1e-14)
        self.knee = KNEE * self.unit
        self.least = task.held_out.softened(self.change, self.knee)
        self.steps = self.checks = self.last_gain = 0
        self.loss = np.inf
        self.milestones = [self.change]  # at the last two powers of two
        sizes = layout.links.volumes[:, None] ** (1 / layout.mesh.dimension)
        self.trust = single(layout.rim.trust * sizes[:, 0] ** 2, layout.device)
        # As in training: the less the samples have taught, the more the equations count.
        nodes = layout.rim.extend(task.start)
        viscosity = nodes.new_full((), self.viscosity)
        first = imbalance(task.pool, balance, self.trust, nodes, viscosity)[0]
        self.strength = self.unit * len(sizes) / (float(first) + 1e-30)
        self.strength *= AGAINST_NOISE if task.noise else 1

        # Unknowns are scaled by an estimate of the Hessian's diagonal.
        known = task.training.by_cell
        inertia = np.einsum("c,m->cm", sizes[:, 0] ** 2, (layout.clock[1] ** 2).mean(axis=0))
        is_velocity = np.arange(layout.fields)[:, None] < layout.mesh.dimension
        of_values = known[..., None] + 2 * self.strength * inertia[:, None] * is_velocity
        viscous = (1 + 4 * layout.problem.equations.viscosity / sizes[:, 0]) ** 2
        stiffness = layout.ladder.stiffness(of_values, 2 * self.strength * viscous)
        self.freedom = single(stiffness**-0.5, layout.device)
        self.viscous_freedom = 0.0
        if task.log_viscosity is not None:
            friction = ((balance.friction @ on_host(nodes[:, :-1].flatten(1))) ** 2).sum(axis=1)
            self.viscous_freedom = (
                VISCOSITY_GAIN * (self.strength * on_host(self.trust) @ friction) ** -0.5
            )
        self.unknowns = [
            torch.zeros_like(self.freedom, requires_grad=True),
            torch.zeros_like(viscosity, requires_grad=True),
        ]
        self.optimiser = torch.optim.LBFGS(
            self.unknowns, max_iter=STEPS_A_CHECK, history_size=2, tolerance_change=0
        )

    def _current(self) -> tuple[Tensor, Tensor]:
        viscosity = (self.task.log_viscosity or 0) + self.viscous_freedom * self.unknowns[1]
        return self.task.layout.ladder(self.unknowns[0] * self.freedom), viscosity

    def _loss(self) -> Tensor:
        task = self.task
        self.optimiser.zero_grad()
        change, viscosity = self._current()
        data = task.pool.submit(task.training.with_gradient, change, 1 / self.unit)
        nodes, weights = task.layout.rim.extend(task.start + change), self.trust * self.strength
        total, *gradients = imbalance(
            task.pool, self.balance, weights / self.unit, nodes, viscosity
        )
        misfit, for_change = data.result()
        torch.autograd.backward([change, nodes, viscosity], [for_change, *gradients])
        return misfit + total

    def advance(self, steps: int) -> None:
        self.optimiser.param_groups[0]["max_iter"] = steps
        self.steps += steps
        loss = float(self.optimiser.step(self._loss))
        self.checks += 1
        with torch.no_grad():
            change, viscosity = self._current()
            error = self.task.held_out.softened(change, self.knee)
        margin = max(self.least - self.task.noise, 0.1 * self.least)
        if error < self.least - 0.01 * margin:
            self.last_gain, self.least = self.checks, error
        if self.checks & (self.checks - 1) == 0:
            self.milestones = [self.milestones[-1], self.change]
        # A handful of probes is a rough judge, and blind to gains in the gaps between them.
        few = self.task.layout.problem.few_places
        if error < self.least + (1.0 if few else 0.05) * margin:
            self.change, self.viscosity = change, float(viscosity)
            if few and loss < 0.98 * self.loss:
                self.last_gain, self.loss = self.checks, loss

    def leftovers(self) -> tuple[Tensor, Tensor]:
        """The rms change since a milestone as (cell, field), and each cell's weighted imbalance."""
        nodes = self.task.layout.rim.extend(self.task.start + self.change)
        squares = torch.zeros_like(self.trust)
        for patch in self.balance.patches:
            squares[patch.cells] = (
                patch(nodes[patch.nodes], math.exp(self.viscosity)).square().sum((1, 2))
            )
        return (self.change - self.milestones[0]).norm(dim=2), (self.trust * squares).sqrt()

    @property
    def stalled(self) -> bool:
        return self.checks - self.last_gain > max(PATIENCE * self.checks, 4)


def polish(
    pool: Executor,
    layout: MeshLayout,
    estimate: Estimate,
    log_viscosity: float | None,
    deadline: float | None,
    most_steps: int | None,
    report: Report,
) -> tuple[int, float, bool]:
    """Improve `estimate` in place. Ctrl-C ends it early, with the best so far.

    Returns the steps taken, the log of the viscosity's factor, and whether it was interrupted.
    """
    problem = layout.problem
    training, held_out = problem.training, problem.held_out
    training = training[training.interior | (training.place < layout.links.cells)]
    layout.take_eddy_viscosity(estimate.shapes)
    unseen = Misses(layout, held_out, estimate.held_out, held_out.weight / held_out.weight.sum())
    noises = noise_variances(estimate)[: layout.fields] / layout.units**2
    task = _Task(
        pool,
        layout,
        layout.from_shapes(estimate.shapes),
        Misses(layout, training, estimate.at(training), np.ones(len(training))),
        unseen,
        float(unseen.by_cell.sum(axis=0) @ noises),
        log_viscosity,
    )
    rivals = [_Descent(task, balance) for balance in layout.balances]
    rivals.sort(key=lambda rival: -rival.strength)  # for want of a trial, the least imbalance
    most = min(MOST_CHECKS * STEPS_A_CHECK, most_steps or np.inf)
    best, looping, interrupted = rivals[0], time.monotonic(), False
    steps, taken, checks = STEPS_A_CHECK, 0, 0
    try:
        while steps > 0 and not best.stalled:
            min(rivals, key=lambda rival: rival.checks).advance(steps)
            best, taken, checks = min(rivals, key=lambda r: r.least), taken + steps, checks + 1
            allowed = most
            if deadline is not None:
                allowed = min(most, taken * (deadline - looping) / (time.monotonic() - looping))
            steps, done = min(STEPS_A_CHECK, int(allowed - taken)), min(taken / max(allowed, 1), 1)
            tried = checks % 2 == 0 and (done > 2 * TRIAL_SHARE or checks >= 2 * TRIAL_CHECKS)
            if tried or (checks == 1 and allowed < FEWEST_FOR_TRIAL):
                rivals = [best]
            report(f"Balancing on the mesh, held-out error {100 * best.least**0.5:.3f} %", done)
    except KeyboardInterrupt:
        interrupted = True
    change = best.change * (
        1 if problem.few_places else task.held_out.shares(best.change, best.knee)
    )
    estimate.shapes[: layout.fields] += layout.to_shapes(change)
    estimate.held_out[:, : layout.fields] += on_host(task.held_out.read(change)) * layout.units
    lately, estimate.imbalances = map(on_host, best.leftovers())
    estimate.changes[: layout.fields] = (lately * layout.units).T
    return best.steps, best.viscosity, interrupted
