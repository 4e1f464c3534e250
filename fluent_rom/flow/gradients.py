"""Gradients of stored fields on a mesh: in the cells, and across the first cell of a wall."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fluent_rom.flow.conditions import Boundary, Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import DENSITY, VISCOSITY, Array, components
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.snapshot import Snapshot

LINEAR_Y_PLUS = 5  # the velocity is linear in the wall distance below this
MOST_UNRESOLVED = 0.1  # the share of a wall's area that may lie above it


@dataclass(frozen=True, eq=False)
class _Stencil:
    """Links from a cell to a neighbour cell, then from a cell to a boundary face."""

    chosen: bytes  # the cells whose gradients it gives, if not all
    cells: Array
    neighbours: Array  # for the links of the first kind
    faces: list[Array]  # of each zone, for those of the second
    rows: tuple[Array, Array]  # the gradient that each end adds to; the last is a spare
    weighted_steps: Array  # (axis, link): each step over its length squared
    inverses: Array  # (row, axis, axis)


_stencils: WeakKeyDictionary[Mesh, dict[tuple[Any, ...], _Stencil]] = WeakKeyDictionary()


def cell_gradient(snapshot: Snapshot, name: str, cells: Array | None = None) -> Array:
    """The least-squares gradient of a field as (cell, axis), exact where the field is linear.

    Boundary values take part where the snapshot has them. Weights are inverse distances squared.
    Given `cells`, it is worked out in those alone.
    """
    mesh = snapshot.mesh
    if mesh is None:
        raise InputError(f"The gradient of {name} needs a mesh. Put the case file beside the data.")
    values = np.asarray(snapshot.field(name), float)
    zones = tuple(zone for zone in mesh.boundaries if snapshot.has([name], zone))
    chosen, rows = None, slice(-1)
    if cells is not None:
        chosen, rows = np.unique(cells % len(values), return_inverse=True)  # type: ignore[assignment]
    known, key = _stencils.setdefault(mesh, {}), (cells is None, *zones)
    if key not in known or (chosen is not None and known[key].chosen != chosen.tobytes()):
        known[key] = _build_stencil(mesh, zones, chosen)
    stencil = known[key]
    beside = zip(zones, stencil.faces, strict=True)
    on_faces = [snapshot.field(name, zone)[faces] for zone, faces in beside if len(faces)]
    rises = np.concatenate([values[stencil.neighbours], *on_faces]) - values[stencil.cells]
    count = len(stencil.inverses)
    sums = [_sum_links(*stencil.rows, rises * steps, count) for steps in stencil.weighted_steps]
    return np.einsum("cij,jc->ci", stencil.inverses, sums)[rows]


def _build_stencil(mesh: Mesh, zones: tuple[str, ...], chosen: Array | None) -> _Stencil:
    spare = len(mesh.centres) if chosen is None else len(chosen)
    row = np.full(len(mesh.centres), spare)
    row[slice(None) if chosen is None else chosen] = np.arange(spare)
    wanted, links = row < spare, [np.empty((2, 0), int)]
    for zone in mesh.face_zones.values():
        if zone.kind == "interior" and zone.faces.neighbour is not None:
            pairs = mesh.fluid_index[np.stack([zone.faces.owner, zone.faces.neighbour])]
            links.append(pairs[:, (pairs.min(axis=0) >= 0) & wanted[pairs].any(axis=0)])
    owners, neighbours = np.hstack(links)
    faces = {zone: np.flatnonzero(wanted[mesh.adjacent(zone)]) for zone in zones}
    cells = np.concatenate([owners, *(mesh.adjacent(zone)[faces[zone]] for zone in zones)])
    ends = np.vstack(
        [mesh.centres[neighbours], *(mesh.surface(z).centres[faces[z]] for z in zones)]
    )
    steps = np.ascontiguousarray((ends - mesh.centres[cells]).T)
    weighted, rows = steps / (steps**2).sum(axis=0), (row[cells], row[neighbours])
    normal = np.array([[_sum_links(*rows, a * b, spare + 1) for a in weighted] for b in steps])
    # A direction in which a cell has no neighbour, as across a single layer, gets no gradient.
    regular = normal.transpose(2, 0, 1) + 1e-12 * np.eye(mesh.dimension)
    regular[spare] = np.eye(mesh.dimension)
    inverses = np.linalg.inv(regular)
    label = b"" if chosen is None else chosen.tobytes()
    return _Stencil(label, cells, neighbours, list(faces.values()), rows, weighted, inverses)


def _sum_links(cells: Array, neighbours: Array, terms: Array, count: int) -> Array:
    """Add each link's term to the cells at both of its ends."""
    inner = terms[: len(neighbours)]
    return np.bincount(cells, terms, count) + np.bincount(neighbours, inner, count)


def wall_shear(snapshot: Snapshot, zone: str, conditions: Conditions) -> Array:
    """The stress on a wall in Pa as (face, axis), from the velocity in the cells next to it.

    Without slip, mu (grad u + grad u^T) n reduces to mu times the normal derivative of the
    velocity. An InputError says why, if the flow or the mesh does not allow this.
    """
    mesh = snapshot.mesh
    if mesh is None:
        raise InputError("there is no mesh")
    velocity = components("velocity", mesh.dimension)
    if not snapshot.has(velocity):
        raise InputError("the velocity components are not stored")
    surface, cells = mesh.surface(zone), mesh.adjacent(zone)

    def property_of_fluid(name: str, constant: float | None) -> Array | float:
        if snapshot.has([name]):
            return snapshot.field(name)[cells]
        if constant is None:
            raise InputError("the density or the viscosity is not known (--density, --viscosity)")
        return constant

    viscosity = property_of_fluid(VISCOSITY, conditions.viscosity)
    density = property_of_fluid(DENSITY, conditions.density)
    slip = snapshot.fields(velocity)[cells] - _wall_velocity(snapshot, zone, conditions)
    heights = np.einsum("fi,fi->f", surface.centres - mesh.centres[cells], surface.normals)
    y_plus = np.sqrt(density * np.linalg.norm(slip, axis=1) * heights / viscosity)
    if np.average(y_plus > LINEAR_Y_PLUS, weights=surface.sizes) > MOST_UNRESOLVED:
        raise InputError(f"the first cells are too thick (y+ above {LINEAR_Y_PLUS})")
    return slip * (viscosity / heights)[:, None]


def _wall_velocity(snapshot: Snapshot, zone: str, conditions: Conditions) -> Array:
    dimension = snapshot.geometry.dimension
    if snapshot.has(components("velocity", dimension), zone):
        return snapshot.vector("velocity", zone).astype(float)
    given = conditions.boundaries.get(zone, Boundary(velocity=(0.0,) * dimension)).velocity
    if given is None or conditions.moving_mesh:
        raise InputError("the wall moves or slips, and its velocity is not stored")
    return np.array(given[:dimension])
