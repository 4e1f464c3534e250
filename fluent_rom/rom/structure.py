"""The equation of a body on springs, m x'' + c x' + k x = F, imposed on a fitted model.

Displacement and wall loads are both linear in the model's time basis, so the loss of the motion
data plus the equation's residual (the paper's equation 13) has its minimum in closed form.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Structure
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.motion import driving_force, free_axes, moves, positions, wall_centre
from fluent_rom.rom.basis import Harmonics, Modulated
from fluent_rom.rom.model import Model
from fluent_rom.rom.projection import Projection, expected_sizes

PARAMETERS = ("mass", "damping", "stiffness")
INFERABLE = ("damping", "stiffness")
WEIGHTS = 10.0 ** np.arange(-3, 3)  # of the equation, beside the motion data
CLEAR_GAIN = 0.9  # the equation must cut the held-out error to this share, or it gets no weight
PARTS = 4  # of the window, each held out in turn
FEWEST_HELD_OUT = 2
RIDGE = 1e-8
MOST_ROWS = 2000  # of a motion history
RIGID = 1e-3  # of the body's swing
UNBALANCED = 0.1  # of the force's fluctuation


def check_inference(case: Case, infer: Sequence[str]) -> None:
    """Refuse, before any training, what `apply_structure` could not infer."""
    wanted = [name for name in INFERABLE if name in infer]
    if not wanted:
        return
    lead = f"The {' and '.join(wanted)} of {case.name} cannot be inferred"
    if not (case.conditions.moving_mesh and case.mesh and moves(case, case.conditions.body)):
        raise InputError(f"{lead}: it has no body that moves with its mesh. Leave out --infer.")
    if missing := _missing(case.conditions.structure, wanted):
        raise InputError(f"{lead} without its {' and '.join(missing)}. Give {_options(missing)}.")


def apply_structure(model: Model, case: Case, infer: Sequence[str] = ()) -> None:
    """Recover what `infer` names, and bring the model's motion closer to the body's equation.

    Only data within the model's window are used. `model.card["structure"]` gets the parameters,
    and for each free axis the equation's weight and its residual over the force's fluctuation.
    """
    check_inference(case, infer)
    wanted, body = [name for name in INFERABLE if name in infer], model.conditions.body
    structure, basis = case.conditions.structure, model.basis
    if model.motion is None or not isinstance(basis, Harmonics) or not moves(model, body):
        return _leave_out(model, wanted, "the model's body does not move")
    if missing := _missing(structure, wanted):
        return _leave_out(model, wanted, f"it needs {_options(missing)}")
    # The model's own force has seen the whole window, and would flatter a test on part of it.
    forces = (driving_force(flow, model.times) for flow in (case, model))
    if (force := next((f for f in forces if np.isfinite(f).all()), None)) is None:
        return _leave_out(model, wanted, "the wall shear is not known")

    record = _Record(basis, *_measured(model, case), model.times, force)
    free = np.flatnonzero(free_axes(record.position)).tolist()
    if wanted:
        structure = record.inferred(structure, wanted, free)
        found = {name: getattr(structure, name) for name in wanted}
        model.card["inferred"] = model.card.get("inferred", {}) | found
        model.conditions = replace(model.conditions, structure=structure)
    weights = {axis: record.best_weight(structure, axis) for axis in free}
    modes = {axis: record.balanced(structure, axis, weights[axis]) for axis in free}
    _move_body(model, {axis: modes[axis] for axis in free if weights[axis]})
    residuals = {axis: record.residual(structure, axis, modes[axis]) for axis in free}
    model.card["structure"] = {name: getattr(structure, name) for name in PARAMETERS} | {
        "weight": {"xyz"[axis]: weight for axis, weight in weights.items()},
        "residual": {"xyz"[axis]: residual for axis, residual in residuals.items()},
    }
    if (worst := max(residuals.values())) > UNBALANCED:
        model.notes.append(
            f"The body's equation misses by {worst:.0%} of the force's swing. Check the mass, "
            "damping and stiffness, which in 2-D are per metre of depth."
        )
    if negative := [name for name in wanted if getattr(structure, name) < 0]:
        model.notes.append(f"The inferred {negative[0]} is negative. Is the body's motion forced?")


def _missing(structure: Structure, wanted: Sequence[str]) -> list[str]:
    return [n for n in PARAMETERS if n not in wanted and getattr(structure, n) is None]


def _options(names: Sequence[str]) -> str:
    return ", ".join(f"--{name}" for name in names)


def _leave_out(model: Model, wanted: Sequence[str], cause: str) -> None:
    # After the training, a refusal would cost the user the whole model.
    lost = f", and the {' and '.join(wanted)} not inferred" if wanted else ""
    model.notes.append(f"The equation of a body on springs is left out{lost}: {cause}.")


def _measured(model: Model, case: Case) -> tuple[Array, Array]:
    """Times and positions of the body within the model's window."""
    track, (first, last) = case.track, model.times[[0, -1]]
    if track is not None and track.covers(model.times):
        rows = np.flatnonzero((track.times >= first) & (track.times <= last))
        if len(rows) >= len(model.times):
            rows = rows[:: len(rows) // MOST_ROWS + 1]
            return track.times[rows], track.positions[rows]
    return model.times, positions(case, model.conditions.body, model.times)


@dataclass(frozen=True, eq=False)
class _Record:
    """Positions at `times` and forces at `force_times`, each as (time, axis)."""

    basis: Harmonics
    times: Array
    position: Array
    force_times: Array
    force: Array

    @cached_property
    def position_modes(self) -> Array:
        return Projection(self.basis, self.times).shapes(self.position)

    @cached_property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        """Between the snapshots: the basis, its first two derivatives, and the force."""
        times = (self.force_times[1:] + self.force_times[:-1]) / 2
        step = 1e-2 * np.diff(self.force_times).min()
        before, now, after = (self.basis(times + shift) for shift in (-step, 0, step))
        force = now @ Projection(self.basis, self.force_times).shapes(self.force)
        return now, (after - before) / (2 * step), (after - 2 * now + before) / step**2, force

    def equation(self, structure: Structure, axis: int) -> tuple[Array, Array]:
        """The matrix that takes the modes of one axis to the force, and that force."""
        x, v, a, force = self.terms
        mass, damping, stiffness = (getattr(structure, name) for name in PARAMETERS)
        matrix, load = mass * a + damping * v + stiffness * x, force[:, axis]
        # The mean force says where the rest position is. The data say where the body is.
        return matrix - matrix.mean(axis=0), load - load.mean()

    def residual(self, structure: Structure, axis: int, modes: Array) -> float:
        matrix, load = self.equation(structure, axis)
        return float(np.sqrt(np.mean((matrix @ modes - load) ** 2)) / (load.std() or np.inf))

    def inferred(self, structure: Structure, wanted: Sequence[str], free: list[int]) -> Structure:
        """The equation is linear in its parameters, so they follow by least squares."""
        *bases, force = self.terms
        modes = self.position_modes[:, free]
        (x, v, a), force = (basis @ modes for basis in bases), force[:, free]
        if structure.rest is None:
            x, v, a, force = (part - part.mean(axis=0) for part in (x, v, a, force))
        else:
            x = x - np.array(structure.rest)[free]
        factors = {"mass": a.ravel(), "damping": v.ravel(), "stiffness": x.ravel()}
        known = sum(getattr(structure, n) * factors[n] for n in PARAMETERS if n not in wanted)
        columns = np.column_stack([factors[name] for name in wanted])
        values = np.linalg.lstsq(columns, force.ravel() - known)[0]
        return replace(structure, **dict(zip(wanted, values.tolist(), strict=True)))

    def balanced(self, structure: Structure, axis: int, weight: float) -> Array:
        """The modes that minimise the misfit to the data plus `weight` times the residual."""
        start = self.position_modes[:, axis]
        if not weight:
            return start
        values, (matrix, load) = self.basis(self.times), self.equation(structure, axis)
        # Dividing by the typical response makes the residual a length, as the misfit is.
        sizes = expected_sizes(self.basis) ** 2
        response = np.linalg.norm(matrix * sizes) / np.linalg.norm(self.terms[0] * sizes)
        blocks = [
            (values, self.position[:, axis], 1 / np.sqrt(len(values))),
            (matrix, load, np.sqrt(weight / len(matrix)) / response),
            (np.diag(1 / sizes), start / sizes, np.sqrt(RIDGE)),
        ]
        left = np.vstack([scale * rows for rows, _, scale in blocks])
        right = np.concatenate([scale * (goal - rows @ start) for rows, goal, scale in blocks])
        return start + np.linalg.lstsq(left, right)[0]

    def best_weight(self, structure: Structure, axis: int) -> float:
        """The weight that beats the data alone on most held-out parts, and clearly in sum; or 0.

        On a single part, a bias in the equation can cancel a drift in the data by chance.
        """
        parts, force_parts = (self._parts(times) for times in (self.times, self.force_times))
        if np.bincount(force_parts, minlength=PARTS).min() < FEWEST_HELD_OUT:
            return 0.0
        errors = np.empty((PARTS, 1 + len(WEIGHTS)))
        for part, row in enumerate(errors):
            seen, felt = parts != part, force_parts != part
            motion, load = (self.times[seen], self.position[seen]), self.force[felt]
            rest = _Record(self.basis, *motion, self.force_times[felt], load)
            modes = np.column_stack([rest.balanced(structure, axis, w) for w in (0, *WEIGHTS)])
            misses = self.basis(self.times[~seen]) @ modes - self.position[~seen, axis, None]
            row[:] = np.linalg.norm(misses, axis=0)
        alone, weighted = errors[:, :1], errors[:, 1:]
        totals = np.where((weighted < alone).sum(axis=0) > PARTS / 2, weighted.sum(axis=0), np.inf)
        return float(WEIGHTS[totals.argmin()]) if totals.min() < CLEAR_GAIN * alone.sum() else 0.0

    def _parts(self, times: Array) -> Array:
        """Stretches of the window if the basis is periodic, or else interleaved snapshots."""
        count = len(self.force_times)
        nearest = np.rint(np.interp(times, self.force_times, range(count))).astype(int)
        return nearest % PARTS if isinstance(self.basis, Modulated) else nearest * PARTS // count


def _move_body(model: Model, modes: Mapping[int, Array]) -> None:
    """Give the body's centre these modes, by axis. Each node follows as far as before."""
    mesh, motion, body = model.mesh, model.motion, model.conditions.body
    if not modes or mesh is None or motion is None:
        return
    nodes = np.unique(np.concatenate([mesh.faces(wall).nodes for wall in body]))
    carried = motion[:, nodes].mean(axis=1, dtype=float)
    share = np.einsum("mni,mi->n", motion, carried) / np.vdot(carried, carried)
    now = model.basis(model.times) @ carried + wall_centre(mesh, body)
    if np.abs(positions(model, body) - now).max() > RIGID * np.ptp(now, axis=0).max():
        return  # a body that turns or bends has no one displacement to set
    change = np.zeros_like(carried)
    for axis, wanted in modes.items():
        change[:, axis] = wanted - carried[:, axis]
        change[0, axis] -= wall_centre(mesh, body)[axis]
    model.motion = (motion + change[:, None] * share[:, None]).astype(motion.dtype)
