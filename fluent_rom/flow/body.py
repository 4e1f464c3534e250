"""Which walls are the body, told from geometry alone."""

import numpy as np

from fluent_rom.flow.conditions import Vector
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import INLETS, Geometry, Surface
from fluent_rom.flow.mesh import Mesh

FACES_TESTED = 200  # of each zone
RECESSED = 0.02  # of the domain's extent: how much fluid must lie behind a face of a body
GAP = 0.1  # of its front and back together: how far a body may be open, as where jets leave it


def find_body(geometry: Geometry, inflow: Vector | None = None) -> tuple[str, ...]:
    """The walls that the fluid flows round, and none in an internal flow.

    A body lies inside the domain's hull, bulges into the fluid, has a back as large as its front,
    and does not touch the main inlet. So it may be cut by a symmetry plane or stand on the ground.
    """
    direction = None if inflow is None or not any(inflow) else np.array(inflow)
    if not isinstance(geometry, Mesh):
        walls = geometry.walls
        return tuple(wall for wall in walls if _is_closed([geometry.surface(wall)], direction))
    surfaces = {zone: geometry.surface(zone) for zone in geometry.boundaries}
    if not surfaces:
        return ()
    rim = np.concatenate([_some(surface.centres) for surface in surfaces.values()])
    inlets = [zone for zone, kind in geometry.boundaries.items() if kind in INLETS]
    inlet = max(inlets, key=lambda zone: surfaces[zone].sizes.sum(), default=None)
    if inlet and direction is None:
        direction = surfaces[inlet].areas.sum(axis=0)
    recessed = [wall for wall in geometry.walls if _is_recessed(surfaces[wall], rim)]
    body = {
        wall
        for group in _touching(geometry, [*recessed, inlet] if inlet else recessed)
        if inlet not in group and _is_closed([surfaces[wall] for wall in group], direction)
        for wall in group
    }
    return tuple(wall for wall in recessed if wall in body)


def _some(rows: Array) -> Array:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), FACES_TESTED)).astype(int)]


def _is_recessed(surface: Surface, rim: Array) -> bool:
    """Whether the domain goes on behind most of the wall. Behind a channel's side it ends."""
    normals = _some(surface.normals)
    reach = normals @ rim.T
    behind = reach.max(axis=1) - np.einsum("fi,fi->f", normals, _some(surface.centres))
    sizes = _some(surface.sizes)
    return bool(sizes[behind > RECESSED * np.ptp(reach, axis=1)].sum() > sizes.sum() / 2)


def _touching(mesh: Mesh, zones: list[str]) -> list[list[str]]:
    """The zones, in groups that shared nodes join."""
    group_of_node, groups = np.full(len(mesh.nodes), -1), np.arange(len(zones))
    for index, zone in enumerate(zones):
        nodes = mesh.faces(zone).nodes
        met = np.unique(group_of_node[nodes])
        groups[np.isin(groups, groups[met[met >= 0]])] = index
        group_of_node[nodes] = index
    return [[zones[i] for i in np.flatnonzero(groups == group)] for group in np.unique(groups)]


def _is_closed(surfaces: list[Surface], direction: Array | None) -> bool:
    """Whether the faces enclose something other than the fluid, along `direction` at least."""
    centres = np.concatenate([surface.centres for surface in surfaces])
    areas = np.concatenate([surface.areas for surface in surfaces])
    sizes = np.linalg.norm(areas, axis=1)
    spokes = centres - np.average(centres, axis=0, weights=sizes)
    slack = 1e-6 * sizes.sum()  # a plate of no thickness encloses nothing, and may have no front
    if np.einsum("fi,fi->", spokes, areas) > slack * np.abs(spokes).max():
        return False
    if direction is not None and direction.any():
        areas = areas @ direction[:, None] / np.linalg.norm(direction)
    return bool((np.abs(areas.sum(axis=0)) <= GAP * np.abs(areas).sum(axis=0) + slack).all())
