"""All that a fit may know of a case: samples of its cells, and the values on its boundaries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Boundary
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, Array, components, primitive
from fluent_rom.flow.geometry import Geometry, same_centres
from fluent_rom.flow.gradients import LINEAR_Y_PLUS
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.samples import Samples
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.rom.sampling import Sampler

MOST_BOUNDARY_SAMPLES = 150_000  # of one zone, over all times
SAME = 1e-5  # of a field's spread
Record = Mapping[str, Mapping[str, Array]]


@dataclass(frozen=True, eq=False)
class Evidence:
    """`samples` has a column for each of `names`; `record[zone][field]` is (time, face)."""

    names: list[str]
    times: Array
    samples: Samples
    record: Record
    measured: bool = False  # from a table, and not from the case's snapshots
    scattered: bool = False  # the points change from time to time
    probes: bool = False  # the same few places at all times

    def at(self, times: Array) -> "Evidence":
        rows = np.isin(self.times, times)
        record = {z: {n: v[rows] for n, v in named.items()} for z, named in self.record.items()}
        samples = self.samples[np.isin(self.samples.time, times)]
        return replace(self, times=self.times[rows], samples=samples, record=record)


def sample_case(case: Case, snapshots: Sequence[Snapshot], sampler: Sampler) -> Evidence:
    geometry, names = case.geometry, list(sampler.names)
    wanted = [*names, *components("wall-shear", case.dimension), "mass-flux"]
    record = {
        zone: {
            name: np.empty((len(snapshots), len(geometry.surface(zone).centres)))
            for name in wanted
            if snapshots[-1].has([name], zone)
        }
        for zone in geometry.boundaries
    }
    parts, spare_place = [], len(geometry.centres)
    # The last snapshot goes first: its wake is the best guide to where samples belong.
    backwards = read_ahead(snapshots[::-1], {None: names} | dict.fromkeys(record, wanted))
    for row, snapshot in zip(reversed(range(len(snapshots))), backwards, strict=True):
        part = sampler.take(snapshot)
        if not np.isfinite(part.values).any():
            raise InputError(f"{case.name} has no velocity or pressure at {snapshot.time:g} s.")
        if isinstance(geometry, Mesh):
            _check_same_cells(case, snapshot)
            # Where the mesh moves, the network lives on it and moves along.
            part = replace(part, point=geometry.centres[part.place])
        elif not same_centres(snapshot.geometry, geometry):
            part = replace(part, place=spare_place + np.arange(len(part)))
            spare_place += len(part)
        parts.append(part)
        for zone, named in record.items():
            for name in set(named) - set(snapshot.names(zone) if named else ()):
                del named[name]
            for name, history in named.items():
                history[row] = snapshot.field(name, zone)
    times = np.array([snapshot.time for snapshot in snapshots])
    scattered = spare_place > len(geometry.centres)
    return Evidence(names, times, Samples.joined(parts), record, scattered=scattered)


def _check_same_cells(case: Case, snapshot: Snapshot) -> None:
    if len(snapshot.geometry.centres) != len(case.geometry.centres):
        raise InputError(
            f"{case.name} is remeshed: at {snapshot.time:g} s it has other cells. Choose a window "
            "with one mesh, with --from and --until."
        )


def boundary_samples(
    case: Case, evidence: Evidence, times: Array, rng: np.random.Generator
) -> list[Samples]:
    """Stored boundary values at `times`, and the prescribed ones where none are stored.

    Where the boundary condition leaves a value free, a solver may copy the next cell's to the face.
    Such a value is placed in that cell.
    """
    geometry, parts = case.geometry, []
    rows = np.isin(evidence.times, times)
    spare_place = max(evidence.samples.place.max() + 1, len(geometry.centres))
    for zone in geometry.boundaries:
        centres = geometry.surface(zone).centres
        faces = rng.permutation(len(centres))[: MOST_BOUNDARY_SAMPLES // rows.sum() + 1]
        known, on_face = _boundary_values(case, evidence, zone)
        copied = {name for name in set(known) - on_face if _is_copied(case, evidence, zone, name)}
        for names, places, points in _placements(geometry, zone, known, copied, spare_place):
            values = np.full((rows.sum(), len(faces), len(evidence.names)), np.nan)
            for name in names:
                history = np.broadcast_to(known[name], (len(rows), len(centres)))
                values[..., evidence.names.index(name)] = history[np.ix_(rows, faces)]
            repeated = np.tile(faces, rows.sum())
            parts.append(
                Samples(
                    np.repeat(evidence.times[rows], len(faces)),
                    places[repeated],
                    points[repeated],
                    values.reshape(len(repeated), -1),
                    np.zeros(len(repeated)),
                )
            )
        spare_place += len(centres)
    return parts


def _is_copied(case: Case, evidence: Evidence, zone: str, name: str) -> bool:
    """Whether the samples that lie next to the zone, if any do, equal its stored values."""
    samples, stored = evidence.samples, evidence.record.get(zone, {}).get(name)
    if case.mesh is None or stored is None:
        return False
    face_of = np.full(max(samples.place.max() + 1, len(case.mesh.centres)), -1)
    face_of[case.mesh.adjacent(zone)] = np.arange(stored.shape[1])
    values = samples.values[:, evidence.names.index(name)]
    rows = (face_of[samples.place] >= 0) & np.isfinite(values)
    if not rows.any():
        return False
    on_faces = stored[
        np.searchsorted(evidence.times, samples.time[rows]), face_of[samples.place[rows]]
    ]
    return bool(np.median(np.abs(on_faces - values[rows])) <= SAME * np.nanstd(values))


def _placements(
    geometry: Geometry, zone: str, known: Mapping[str, Array], in_cell: set[str], first_place: int
) -> list[tuple[set[str], Array, Array]]:
    """Fields, and the places and points that their values belong to."""
    centres = geometry.surface(zone).centres
    groups = [(set(known) - in_cell, first_place + np.arange(len(centres)), centres)]
    if isinstance(geometry, Mesh):
        cells = geometry.adjacent(zone)
        groups.append((in_cell, cells, geometry.centres[cells]))
    return [group for group in groups if group[0]]


def _boundary_values(
    case: Case, evidence: Evidence, zone: str
) -> tuple[dict[str, Array], set[str]]:
    """What is known on a zone, and which of it the boundary condition sets."""
    kind, velocity = case.geometry.boundaries[zone], components("velocity", case.dimension)
    given = case.conditions.boundaries.get(zone, Boundary())
    stored = evidence.record.get(zone, {})
    known = {name: stored[name] for name in primitive(case.dimension) if name in stored}
    if kind in ("symmetry", "axis"):
        normals = np.abs(case.geometry.surface(zone).normals).min(axis=0)
        across = {
            name: np.zeros(1) for name, n in zip(velocity, normals, strict=True) if n > 0.9999
        }
        return across, set(across)
    speed = given.velocity
    if case.mesh is None and speed is None and has_shear(stored):
        speed = (0.0,) * case.dimension  # an exported wall without a velocity of its own
    if speed is not None and not (case.conditions.moving_mesh and kind == "wall"):
        known = dict(zip(velocity, np.array(speed)[:, None], strict=False)) | known
    on_face = set(velocity)
    if kind == "wall" and not resolves_wall(case, zone, stored):
        known = {name: values for name, values in known.items() if name == PRESSURE}
    elif has_shear(stored) is False:
        on_face = set()
    elif "outlet" in kind or kind == "outflow":
        on_face = {PRESSURE}
        # The outlet forces a thin layer on the pressure, which no smooth function follows.
        known.pop(PRESSURE, None)
    return known, on_face


def has_shear(stored: Mapping[str, Array]) -> bool | None:
    """Whether the fluid sticks to a wall or slips along it; None if its shear is not stored."""
    parts = [stored[name].any() for name in components("wall-shear", 3) if name in stored]
    return any(parts) if parts else None


def resolves_wall(case: Case, zone: str, stored: Mapping[str, Array]) -> bool:
    """Under wall functions the velocity jumps at the wall, so its value there is no guide."""
    conditions, shear = case.conditions, components("wall-shear", case.dimension)
    if conditions.viscous_model in ("laminar", "inviscid"):
        return True
    if not (conditions.density and conditions.viscosity and set(shear) <= set(stored)):
        return False
    geometry = case.geometry
    gaps = KDTree(geometry.centres).query(geometry.surface(zone).centres)[0]
    stress = np.linalg.norm([stored[name][-1] for name in shear], axis=0)
    y_plus = gaps * np.sqrt(stress * conditions.density) / conditions.viscosity
    return bool(np.median(y_plus) < LINEAR_Y_PLUS)
