"""How far to trust a model, measured on what its training did not see."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.forces import forces_in
from fluent_rom.flow.references import choose_frame
from fluent_rom.flow.scores import NEGLIGIBLE
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.model import Model
from fluent_rom.rom.pace import phase_drift
from fluent_rom.rom.problem import TOKEN, Problem
from fluent_rom.rom.scales import outlet_pressures
from fluent_rom.rom.tabulate import Estimate

FAILED = 0.5  # of what varies in the velocity: a fit that misses this much has not found the flow
MOST_CELLS, MOST_TIMES = 20_000, 64  # behind the sizes of the fields
FEWEST_APART = 20  # samples, for an error of their own


def held_out_card(
    problem: Problem, estimate: Estimate, misses: Array, model_from: Callable[[Evidence], Model]
) -> dict[str, Any]:
    """Errors as `score` defines them. `misses` is each field's expected mean square error."""
    held_out, names, axes = problem.held_out, problem.evidence.names, problem.case.dimension
    sizes, in_space, in_time = _sizes(problem, estimate)
    # What a poor model lacks, the true field has.
    sizes, in_space = sizes + np.nan_to_num(misses), in_space + np.nan_to_num(misses)
    faint = (np.arange(len(names)) < axes) & (sizes < NEGLIGIBLE**2 * sizes[:axes].sum())
    measured = np.isfinite(misses[:axes])
    stir = max(in_space[:axes][measured].sum(), 1e-6 * sizes[:axes].sum())
    for scales in (sizes, in_space, in_time):
        scales[faint] = scales[:axes].sum()

    def relative(squares: Array, scales: Array) -> dict[str, float]:
        usable = np.flatnonzero((scales > 1e-12 * sizes) & np.isfinite(squares))
        return {names[i]: float(np.sqrt(squares[i] / scales[i])) for i in usable}

    card: dict[str, Any] = {
        "on": _describe(problem),
        "errors": relative(misses, sizes) | _wall_errors(problem, estimate, model_from),
        "variation_errors": relative(misses, in_space),
        "fluctuation_errors": relative(misses, in_time),
        "failed": not misses[:axes][measured].sum() <= FAILED**2 * stir,
    }
    squares = np.ma.masked_invalid(held_out.values - estimate.held_out) ** 2
    for key, rows in (
        ("unseen_place_errors", ~np.isin(held_out.place, problem.training.place)),
        ("unseen_time_errors", np.isin(held_out.time, problem.spare_times)),
    ):
        if rows.sum() >= FEWEST_APART:
            weights = None if problem.evidence.measured else held_out.weight[rows]
            card[key] = relative(
                np.ma.filled(np.ma.average(squares[rows], 0, weights), np.nan), sizes
            )
    if estimate.table.basis.periodic:
        card["phase_drift"] = phase_drift(estimate)
    return card


def _describe(problem: Problem) -> str:
    held_out, parts = problem.held_out, []
    if len(problem.spare_times):
        parts.append(f"{len(problem.spare_times)} of {len(problem.times)} times")
    if places := len(np.setdiff1d(held_out.place, problem.training.place)):
        parts.append(f"{places:,} place{'s' * (places > 1)}")
    return f"{len(held_out):,} samples, with {' and '.join(parts)} that training did not see"


def _sizes(problem: Problem, estimate: Estimate) -> tuple[Array, Array, Array]:
    """Mean squares of the model's fields: whole, about their mean, and about their time mean."""
    axes, times = problem.case.dimension, np.random.default_rng(0).permutation(problem.times)
    shapes = estimate.shapes[..., :: estimate.shapes.shape[2] // MOST_CELLS + 1]
    values = estimate.table.basis(times[:MOST_TIMES]) @ shapes
    means, in_space = values.mean(axis=(1, 2)) + problem.scales.levels, values.var(axis=(1, 2))
    means[axes] -= next(iter(outlet_pressures(problem.case)), means[axes])
    return means**2 + in_space, in_space, values.var(axis=1).mean(axis=1)


def _wall_errors(
    problem: Problem, estimate: Estimate, model_from: Callable[[Evidence], Model]
) -> dict[str, float]:
    """Where the body has stored values at the held-out times, and those are left out too."""
    case, times, record = problem.case, problem.spare_times, problem.evidence.record
    body = case.conditions.body
    level = next(iter(outlet_pressures(case)), problem.scales.levels[case.dimension])
    if not (len(times) and body and all(PRESSURE in record.get(zone, ()) for zone in body)):
        return _tap_error(problem, estimate, level)
    model = model_from(problem.evidence.at(np.setdiff1d(problem.times, times)))
    true = np.hstack([record[zone][PRESSURE][np.isin(problem.times, times)] for zone in body])
    found = [np.concatenate([s.field(PRESSURE, z) for z in body]) for s in model.snapshots(times)]
    errors = _wall_pressure_error(np.array(found), true, level)
    shear = set(components("wall-shear", case.dimension))
    if problem.evidence.measured or not all(shear <= set(record[zone]) for zone in body):
        return errors
    frame = choose_frame(case, body)
    # A few times may all fall near a zero of the lift, so its size comes from the whole window.
    sizes = (forces_in(frame, model)[["drag", "lift"]].to_numpy() ** 2).mean(axis=0)
    sizes = np.where(sizes < NEGLIGIBLE**2 * sizes.sum(), sizes.sum(), sizes)
    exact, given = (forces_in(frame, f, times)[["drag", "lift"]].to_numpy() for f in (case, model))
    cd, cl = np.sqrt(((given - exact) ** 2).mean(axis=0) / sizes).tolist()
    return ({"cd": cd, "cl": cl} if np.isfinite(cd + cl) else {}) | errors


def _tap_error(problem: Problem, estimate: Estimate, level: float) -> dict[str, float]:
    """Of a wall whose pressure is that of the next cells, from the held-out samples in those."""
    case, held_out = problem.case, problem.held_out
    unknown = [
        z for z in case.conditions.body if PRESSURE not in problem.evidence.record.get(z, ())
    ]
    if case.mesh is None or not unknown:
        return {}
    true, found = (values[:, case.dimension] for values in (held_out.values, estimate.held_out))
    rows = np.isin(held_out.place, np.concatenate([case.mesh.adjacent(zone) for zone in unknown]))
    rows &= np.isfinite(true) & (held_out.weight > TOKEN)
    return _wall_pressure_error(found[rows], true[rows], level)


def _wall_pressure_error(found: Array, true: Array, level: float) -> dict[str, float]:
    size = np.linalg.norm(true - level)
    return {"wall-cp": float(np.linalg.norm(found - true) / size)} if size else {}
