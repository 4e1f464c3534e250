"""From trained networks to a Model: modes for the cells and the boundaries, and its errors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.finish import finish_from_fields, finish_from_samples
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import Projection
from fluent_rom.rom.separable import Separable
from fluent_rom.rom.tabulate import Table
from fluent_rom.rom.trust import error_maps, held_out_card


def assemble(
    problem: Problem,
    table: Table,
    *,
    method: str,
    full_fields: bool,
    card: Mapping[str, Any],
    arrays: Mapping[str, Array],
) -> Model:
    case, held_out, names = problem.case, problem.held_out, problem.evidence.names
    shapes, spreads = table.modes(case.geometry.centres)
    predicted = table.predict(held_out.point, held_out.time)
    separable = isinstance(table.networks[0], Separable)
    if separable and full_fields and len(problem.spare_times):
        predicted = finish_from_fields(problem, shapes, predicted)
    elif separable:
        predicted = finish_from_samples(problem, shapes, predicted)
    cells = {
        name: Modes(modes, float(level))
        for name, modes, level in zip(names, shapes, problem.scales.levels, strict=True)
    }
    network_walls = {zone: _network_wall(problem, table, zone) for zone in case.geometry.walls}
    motion = problem.project_motion("nodes")

    def model_from(evidence: Evidence) -> Model:
        stored = _stored_boundaries(problem, evidence) if separable else {}
        zones = {
            zone: network_walls.get(zone, {}) | stored.get(zone, {})
            for zone in stored | network_walls
        }
        return Model(
            case.name,
            case.geometry,
            case.conditions,
            method=method,
            times=problem.times,
            basis=table.basis,
            modes={None: cells | error_maps(problem, predicted, spreads), **zones},
            motion=motion,
            card=card,
            arrays=arrays,
            notes=problem.notes,
            sources=case.sources,
        )

    model = model_from(problem.evidence)
    model.card["held_out"] = held_out_card(problem, predicted, model_from, separable)
    return model


def _stored_boundaries(problem: Problem, evidence: Evidence) -> dict[str, dict[str, Modes]]:
    projection = Projection(problem.basis, evidence.times)
    return {
        zone: {name: projection.modes(history, float) for name, history in named.items()}
        for zone, named in evidence.record.items()
    }


def _network_wall(problem: Problem, table: Table, zone: str) -> dict[str, Modes]:
    """Wall pressure from the network, and wall shear from its gradient by the paper's equation 10."""
    case, axes = problem.case, problem.case.dimension
    shear_names = components("wall-shear", axes)
    stored = problem.evidence.record.get(zone, {})
    if isinstance(table.networks[0], Separable) and {PRESSURE, *shear_names} <= set(stored):
        return {}
    surface, conditions = case.geometry.surface(zone), case.conditions
    points = surface.centres
    modes = {PRESSURE: Modes(table.modes(points)[0][axes], float(problem.scales.levels[axes]))}
    # In a turbulent flow the gradient at the wall need not be resolved, and then means nothing.
    if conditions.viscous_model != "laminar" or conditions.viscosity is None:
        return modes
    if case.mesh is not None:
        # A solver's wall gradient is a difference across the first half cell: that of its middle.
        gaps = np.einsum(
            "fi,fi->f", points - case.mesh.centres[case.mesh.adjacent(zone)], surface.normals
        )
        points = points - surface.normals * gaps[:, None] / 2
    gradients = table.velocity_gradients(points)
    strain = gradients + gradients.transpose(2, 1, 0, 3)
    stress = -conditions.viscosity * np.einsum("ifjm,fi->jmf", strain, surface.normals)
    # Without slip the stress has no part across the wall.
    stress -= np.einsum("jmf,fj,fi->imf", stress, surface.normals, surface.normals)
    return modes | {name: Modes(shapes) for name, shapes in zip(shear_names, stress, strict=True)}
