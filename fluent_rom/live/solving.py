"""Solving one design from its start: to a steady state, or to a cycle."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.live.driving import Plan, Recorder
from fluent_rom.live.mesh import fluid_zones
from fluent_rom.live.recording import Recording
from fluent_rom.live.solver import Clock, Solver
from fluent_rom.read.solution import VELOCITY

BLOCK = 25  # iterations between two looks at a steady flow
EQUATIONS = "solution", "monitor", "residual", "equations"
FAINT = 1e-3  # a field that varies less than this, beside its size, counts as uniform


@dataclass(frozen=True, kw_only=True)
class Limits:
    iterations: int = 2000
    tolerance: float = 1e-4
    steps: int = 10_000
    every: int = 1
    periods: int = 4

    def __post_init__(self) -> None:
        Plan(every=self.every, steps=self.steps, periods=self.periods)
        if not 0 < self.tolerance < 1:
            raise InputError(f"--tolerance is {self.tolerance}. It must lie between 0 and 1.")
        if not self.iterations >= 2 * BLOCK:
            raise InputError(f"--iterations is {self.iterations}. Give {2 * BLOCK} or more.")
        if self.steps <= self.every:
            raise InputError("--steps leaves nothing to store. Give more, or lower --every.")


def solve(solver: Solver, folder: Path, limits: Limits, report: Callable[[str], None]) -> str:
    """Store the settled flow in `folder`, and say in a few words what it took."""
    method = _to_a_cycle if solver.evaluate("(rp-unsteady?)") else _to_a_steady_state
    return method(solver, folder, limits, report)


def _to_a_cycle(solver: Solver, folder: Path, limits: Limits, report: Callable[[str], None]) -> str:
    solver.advance(limits.every)  # the start is a guess, and no solution
    steps = limits.steps - limits.every
    plan = Plan(every=limits.every, steps=steps, until_periodic=True, periods=limits.periods)
    recorder = Recorder(solver.session, folder, plan, report)
    recorder.run(follow=False)
    last = solver.clock().step
    if not (cycles := recorder.cycles):
        raise InputError(
            f"The forces have not repeated for {limits.periods} periods by step {last}. "
            "Give more --steps, or make the case steady if the flow is."
        )
    recorder.recording.close_from(cycles.start)
    return f"{last} time steps, {cycles.frequency:.5g} Hz"


def _to_a_steady_state(
    solver: Solver, folder: Path, limits: Limits, report: Callable[[str], None]
) -> str:
    """Residuals cannot judge a good start: they may pass at once, or be scaled by their first."""
    for name, equation in solver.state(EQUATIONS).items():
        if equation.get("check_convergence"):
            solver.change((*EQUATIONS, name, "check_convergence"), False)
    cells = fluid_zones(solver.zones())
    offered = set.intersection(*(set(solver.variables(zone)) for zone in cells))
    groups = [[n for n in group if n in offered] for group in (VELOCITY, ["SV_P"], ["SV_T"])]

    def fields() -> list[Array]:
        return [
            np.hstack([np.vstack([*solver.read(name, cells).values()]) for name in group])
            for group in filter(None, groups)
        ]

    now, changes = fields(), [np.inf]
    # Two quiet blocks, since Fluent's Stop button can cut one short.
    for done in range(BLOCK, limits.iterations + 1, BLOCK):
        solver.iterate(BLOCK)
        before, now = now, fields()
        if not all(np.isfinite(field).all() for field in now):
            raise InputError(f"It diverged by iteration {done}. Lower Fluent's relaxation factors.")
        changes.append(max(map(_change, before, now)))
        report(f"iteration {done}, change {changes[-1]:.1e}")
        if max(changes[-2:]) <= limits.tolerance:
            break
    recording, clock = Recording(solver, folder, None), Clock(0.0, done, 1.0)
    recording.open(clock)
    recording.store(clock)
    recording.close_from(0.0)
    if (change := max(changes[-2:])) > limits.tolerance:
        raise InputError(
            f"After {done} iterations it still changes by {change:.1e}, as stored in {folder}. "
            "Give more --iterations or a wider --tolerance."
        )
    return f"{done} iterations"


def _change(before: Array, after: Array) -> float:
    """The rms change over the rms about the mean, which no free stream or level flatters."""
    after = after.astype(float)
    size = max(np.linalg.norm(after - after.mean(axis=0)), FAINT * np.linalg.norm(after))
    return float(np.linalg.norm(after - before) / (size or 1.0))
