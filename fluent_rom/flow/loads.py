"""What the fluid does to walls: pressure and shear on each face, and their sums."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.conditions import Boundary, Conditions
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Surface
from fluent_rom.flow.gradients import wall_shear
from fluent_rom.flow.snapshot import Snapshot

STRESSES = (PRESSURE, *components("wall-shear", 3))


def choose_walls(flow: Flow, zones: str | Iterable[str] | None) -> tuple[str, ...]:
    """The walls that are named, or else the body, or else all."""
    walls = flow.geometry.walls
    named = [zones] if isinstance(zones, str) else list(zones or flow.conditions.body or walls)
    if not named:
        raise InputError(f"{flow.name} has no wall. Add the case file or an export of the wall.")
    for name in named:
        if name not in walls:
            raise unknown(flow.name, "wall", name, walls)
    return tuple(dict.fromkeys(named))


def true_surface(snapshot: Snapshot, zone: str, conditions: Conditions) -> Surface:
    """Faces with their areas in m2: in 2-D times the depth, or swept round the axis."""
    surface = snapshot.geometry.surface(zone)
    return Surface(surface.centres, surface.areas * extent(surface.centres, conditions)[:, None])


def extent(centres: Array, conditions: Conditions) -> Array:
    """The length of each face or cell in the direction that a 2-D mesh leaves out."""
    if centres.shape[1] == 3:
        return np.ones(len(centres))
    if conditions.axisymmetric:
        return 2 * np.pi * centres[:, 1]
    return np.full(len(centres), conditions.reference.depth)


def face_values(
    snapshot: Snapshot, name: str, zone: str, conditions: Conditions, notes: list[str]
) -> Array:
    """A field on a boundary: as stored, or as prescribed, or that of the cells next to it."""
    mesh = snapshot.mesh
    if snapshot.has([name], zone) or mesh is None or not snapshot.has([name]):
        return np.asarray(snapshot.field(name, zone), float)
    given = conditions.boundaries.get(zone, Boundary())
    prescribed = dict(zip(components("velocity", 3), given.velocity or (), strict=False))
    value = given.pressure if name == PRESSURE else prescribed.get(name)
    if value is not None:
        return np.full(mesh.face_zones[zone].count, value)
    add_note(notes, f"Where {zone} has no values of its own, those of the next cells are used.")
    return np.asarray(snapshot.field(name)[mesh.adjacent(zone)], float)


def add_note(notes: list[str], note: str) -> None:
    if note not in notes:
        notes.append(note)


@dataclass(frozen=True, eq=False)
class WallLoad:
    """The stresses on one wall in Pa. The shear is NaN where it cannot be known."""

    surface: Surface
    pressure: Array  # above the reference pressure
    shear: Array


def wall_load(snapshot: Snapshot, zone: str, conditions: Conditions, notes: list[str]) -> WallLoad:
    surface = true_surface(snapshot, zone, conditions)
    pressure = face_values(snapshot, PRESSURE, zone, conditions, notes)
    pressure = pressure - conditions.reference.pressure
    if snapshot.has(components("wall-shear", snapshot.geometry.dimension), zone):
        return WallLoad(surface, pressure, snapshot.vector("wall-shear", zone))
    if conditions.viscosity == 0 or conditions.viscous_model == "inviscid":
        return WallLoad(surface, pressure, np.zeros_like(surface.areas))
    try:
        shear = wall_shear(snapshot, zone, conditions)
        add_note(notes, f"{zone} has no stored wall shear, so it comes from near-wall gradients.")
    except InputError as reason:
        shear = np.full_like(surface.areas, np.nan)
        add_note(
            notes,
            f"{zone} has no stored wall shear, and near-wall gradients cannot give it: "
            f"{str(reason).rstrip('.')}. Only the pressure part of the force is known; "
            "save full data files, or export the wall shear too.",
        )
    return WallLoad(surface, pressure, shear)


def resultants(
    snapshot: Snapshot,
    zones: Sequence[str],
    conditions: Conditions,
    centre: Array,
    notes: list[str],
) -> Array:
    """Sums over `zones` as [pressure or viscous, force or moment about `centre`, x y z]."""
    sums = np.zeros((2, 2, 3))
    for zone in zones:
        load = wall_load(snapshot, zone, conditions, notes)
        surface = load.surface
        arms = in_space(surface.centres) - centre
        parts = (load.pressure[:, None] * surface.areas, load.shear * surface.sizes[:, None])
        for total, on_faces in zip(sums, map(in_space, parts), strict=True):
            total += on_faces.sum(axis=0), np.cross(arms, on_faces).sum(axis=0)
    if conditions.axisymmetric:  # all but the axial force cancels round the axis
        sums[:, 0, 1:] = sums[:, 1] = 0
    return sums


def in_space(vectors: Array | Sequence[float]) -> Array:
    """Vectors with three components."""
    given = np.asarray(vectors, float)
    padded = np.zeros((*given.shape[:-1], 3))
    padded[..., : given.shape[-1]] = given
    return padded
