"""Modes for the boundaries: from their stored values where there are any, or else from the fit."""

import numpy as np

from fluent_rom.flow.conditions import Boundary
from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.evidence import Evidence, resolves_wall
from fluent_rom.rom.model import Modes
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import Projection
from fluent_rom.rom.tabulate import Estimate


def boundary_modes(
    problem: Problem, estimate: Estimate, evidence: Evidence
) -> dict[str | None, dict[str, Modes]]:
    """A network of (t, x, y) has no time basis, so its walls are its own, as in the paper."""
    zones: dict[str | None, dict[str, Modes]] = {}
    if estimate.table.separable:
        projection = Projection(problem.basis, evidence.times)
        for zone, named in evidence.record.items():
            zones[zone] = {name: projection.modes(history) for name, history in named.items()}
    needed = {PRESSURE, *components("wall-shear", problem.case.dimension)}
    for zone in problem.case.geometry.walls:
        if not needed <= set(stored := zones.get(zone, {})):
            zones[zone] = _fitted_wall(problem, estimate, zone) | stored
    return zones


def _fitted_wall(problem: Problem, estimate: Estimate, zone: str) -> dict[str, Modes]:
    """Wall pressure, and wall shear from the velocity's gradient by the paper's equation 10."""
    case, table, axes = problem.case, estimate.table, problem.case.dimension
    surface, conditions = case.geometry.surface(zone), case.conditions
    mesh = case.mesh if table.separable else None
    if mesh is None:
        pressure = table.modes(surface.centres)[0][axes]
    else:
        pressure = estimate.shapes[axes][:, mesh.adjacent(zone)]
    modes = {PRESSURE: Modes(pressure, float(problem.scales.levels[axes]))}
    # In a turbulent flow the gradient at the wall need not be resolved, and then means nothing.
    stored = problem.evidence.record.get(zone, {})
    if conditions.viscosity is None or not resolves_wall(case, zone, stored):
        return modes
    velocity = conditions.boundaries.get(zone, Boundary()).velocity
    if mesh is None or velocity is None or conditions.moving_mesh:
        gradients = table.velocity_gradients(surface.centres)
        strain = gradients + gradients.transpose(2, 1, 0, 3)
        slope = -np.einsum("ifjm,fi->jmf", strain, surface.normals)
    else:
        slope = _across_first_cell(mesh, zone, estimate.shapes[:axes], np.array(velocity[:axes]))
    # At a wall, continuity leaves the viscous stress no part across it.
    slope -= np.einsum("jmf,fj,fi->imf", slope, surface.normals, surface.normals)
    shear = zip(components("wall-shear", axes), conditions.viscosity * slope, strict=True)
    return modes | {name: Modes(shapes) for name, shapes in shear}


def _across_first_cell(mesh: Mesh, zone: str, velocity: Array, of_wall: Array) -> Array:
    """The normal derivative as a solver takes it: a difference from the wall to the cell."""
    surface, cells = mesh.surface(zone), mesh.adjacent(zone)
    slip = velocity[..., cells].astype(float)
    slip[:, 0] -= of_wall[:, None]
    return slip / np.einsum("fi,fi->f", surface.centres - mesh.centres[cells], surface.normals)
