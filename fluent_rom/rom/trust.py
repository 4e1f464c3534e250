"""How far to trust a model, measured on what its training did not see."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.forces import forces_in
from fluent_rom.flow.references import choose_frame
from fluent_rom.flow.scores import NEGLIGIBLE
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.scales import outlet_pressures
from fluent_rom.rom.tabulate import Estimate

FAILED = 0.5  # of what varies in the velocity: a fit that misses this much has not found the flow


def held_out_card(
    problem: Problem, predicted: Array, model_from: Callable[[Evidence], Model]
) -> dict[str, Any]:
    """Errors as `score` defines them, estimated from the held-out samples."""
    held_out, names, axes = problem.held_out, problem.evidence.names, problem.case.dimension
    known = np.ma.masked_invalid(held_out.values)

    def mean(values: Array) -> Array:
        return np.ma.average(values, axis=0, weights=held_out.weight).filled(np.nan)

    levels = np.zeros(len(names))
    levels[axes] = next(iter(outlet_pressures(problem.case)), problem.scales.levels[axes])
    misses, sizes = mean((known - predicted) ** 2), mean((known - levels) ** 2)
    variations = mean((known - mean(known)) ** 2)
    speed, stir = np.nansum(sizes[:axes]), np.nansum(variations[:axes])
    faint = (np.arange(len(names)) < axes) & (sizes < NEGLIGIBLE**2 * speed)
    sizes[faint], variations[faint] = speed, stir

    def relative(scales: Array) -> dict[str, float]:
        usable = np.flatnonzero(scales > 0)
        return {names[i]: float(np.sqrt(misses[i] / scales[i])) for i in usable}

    count, places = len(held_out), len(np.unique(held_out.place))
    on = f"{count:,} samples at {places:,} places that training did not see"
    if len(problem.spare_times):
        on = f"{count:,} samples of {len(problem.spare_times)} times that training did not see"
    return {
        "on": on,
        "errors": relative(sizes) | _force_errors(problem, model_from),
        "variation_errors": relative(variations),
        "failed": bool(not np.nansum(misses[:axes]) <= FAILED**2 * max(stir, 1e-6 * speed)),
    }


def _force_errors(problem: Problem, model_from: Callable[[Evidence], Model]) -> dict[str, float]:
    """Where the walls have stored values at the held-out times, and those are left out too."""
    case, times = problem.case, problem.spare_times
    needed = {PRESSURE, *components("wall-shear", case.dimension)}
    body, record = case.conditions.body, problem.evidence.record
    if problem.evidence.measured or not len(times) or not body:
        return {}
    if not all(needed <= set(record[zone]) for zone in body):
        return {}
    model = model_from(problem.evidence.at(np.setdiff1d(problem.times, times)))
    frame = choose_frame(case, body)
    # A few times may all fall near a zero of the lift, so its size comes from the whole window.
    sizes = (forces_in(frame, model)[["drag", "lift"]].to_numpy() ** 2).mean(axis=0)
    sizes = np.where(sizes < NEGLIGIBLE**2 * sizes.sum(), sizes.sum(), sizes)
    true, found = (forces_in(frame, f, times)[["drag", "lift"]].to_numpy() for f in (case, model))
    errors = np.sqrt(((found - true) ** 2).mean(axis=0) / sizes)
    return dict(zip(("cd", "cl"), errors.tolist(), strict=True))


def error_maps(problem: Problem, estimate: Estimate) -> dict[str, Modes]:
    """Where the members disagree, scaled so that its rms is that of the held-out misses."""
    axes, held_out = problem.case.dimension, problem.held_out
    misses = np.ma.masked_invalid(held_out.values - estimate.held_out) ** 2
    misses = np.ma.average(misses, axis=0, weights=held_out.weight).filled(0)
    maps = {}
    for name, fields in (("velocity", slice(axes)), ("pressure", slice(axes, axes + 1))):
        pattern, size = (
            (estimate.spreads[fields].astype(float) ** 2).sum(axis=0),
            misses[fields].sum(),
        )
        if pattern.any() and size:
            shape = np.sqrt(pattern / pattern.mean() * size, dtype=np.float32)
            maps[f"expected-{name}-error"] = Modes(shape[None])
    return maps
