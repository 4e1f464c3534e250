"""A finished estimate to a Model, with its boundaries, its motion and its held-out errors."""

import numpy as np

from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.boundary_modes import boundary_modes
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.moving import following_body, motion_modes
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.tabulate import Estimate
from fluent_rom.rom.trust import held_out_card
from fluent_rom.rom.variance import expected_variances

MOST_POINTS_KEPT = 20_000


def assemble(problem: Problem, estimate: Estimate, method: str, full_fields: bool) -> Model:
    case, axes = problem.case, problem.case.dimension
    parts = zip(problem.evidence.names, estimate.shapes, problem.scales.levels, strict=True)
    cells = {name: Modes(shapes, float(level)) for name, shapes, level in parts}
    if shifts := [cells.pop(name) for name in components("displacement", axes) if name in cells]:
        motion: Array | None = following_body(case, problem.times, shifts)
    else:
        motion = motion_modes(case, estimate.table.basis, problem.times, "nodes")
    variances = expected_variances(problem, estimate)
    for name, fields in (("velocity", slice(axes)), ("pressure", slice(axes, axes + 1))):
        deviations = np.sqrt(np.nansum(variances[fields], axis=0), dtype=np.float32)
        if not np.isnan(variances[fields]).all():
            cells[f"expected-{name}-error"] = Modes(deviations[None])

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
    model.card["held_out"] = held_out_card(problem, estimate, variances.mean(axis=1), model_from)
    if not full_fields:
        model.arrays |= _seen(problem)
    return model


def _seen(problem: Problem) -> dict[str, Array]:
    samples = Samples.joined([problem.training, problem.held_out])
    inner = samples[samples.interior]
    if len(problem.times) > 1 and not problem.evidence.measured:
        inner = inner[inner.time == problem.times[-1]]
    first = np.unique(inner.place, return_index=True)[1]
    places = np.unique(samples.place)
    return {
        "seen_cells": places[places < len(problem.case.geometry.centres)],
        "sample_points": inner.point[first[:: len(first) // MOST_POINTS_KEPT + 1]],
    }
