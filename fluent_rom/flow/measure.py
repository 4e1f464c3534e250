"""The numbers of an internal flow: pressure drop, mass flow, zone averages and point values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import DENSITY, MASS_FLUX, PRESSURE, SPEED, Array, components, primitive
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.geometry import FAR_FIELD, INLETS, OUTLETS
from fluent_rom.flow.loads import add_note, extent, face_values, true_surface
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.points import locate, sampled
from fluent_rom.flow.silhouette import cutting_planes
from fluent_rom.flow.snapshot import Snapshot

Names = str | Iterable[str] | None


def measure(
    flow: Flow,
    times: Times = None,
    zones: Names = None,
    *,
    points: Iterable[Sequence[float]] = (),
    fields: Names = None,
    inlets: Names = None,
    outlets: Names = None,
) -> pd.DataFrame:
    """A row for each time, in SI units. `attrs["notes"]` holds the caveats.

    `pressure_drop` is between the area-weighted static pressures of the inlets and the outlets,
    and `total_pressure_drop` between the mass-weighted total pressures. `mass_flow` is what the
    inlets let in. `mass-flow@ZONE` is positive into the fluid, as in Fluent. `FIELD@ZONE` is an
    area or volume average, by default on each inlet and outlet, and `FIELD@(X Y)` a point value.
    """
    kinds = flow.geometry.boundaries
    inlets = _named(flow, inlets, [z for z, k in kinds.items() if k in INLETS and k != FAR_FIELD])
    outlets = _named(flow, outlets, [z for z, kind in kinds.items() if kind in OUTLETS])
    places = [_checked_point(point, flow) for point in points]
    cell_zones = flow.mesh.cell_zones.values() if flow.mesh else ()
    fluids = [zone.name for zone in cell_zones if zone.kind == "fluid"]
    zones = _named(flow, zones, [*inlets, *outlets] or ([] if places else fluids), fluids)
    if not zones and not places:
        raise InputError(f"{flow.name} has no zones to average over. Give a place with --point.")
    names = [fields] if isinstance(fields, str) else list(fields or _usual_fields(flow.snapshot()))

    notes: list[str] = []
    if planes := cutting_planes(flow, inlets):
        notes.append(f"Mass flows are those of the meshed side of the symmetry plane {planes}.")
    rows, located, cells = [], None, np.empty(0, int)
    stored = [*names, *primitive(flow.dimension), MASS_FLUX]
    wanted: list[str | None] = [*inlets, *outlets, *zones, *[None] * bool(places)]
    for snapshot in read_ahead(flow.snapshots(times), dict.fromkeys(wanted, stored)):
        gauge = _Gauge(snapshot, flow.conditions, notes)
        row = {"time": snapshot.time} | gauge.losses(inlets, outlets)
        for zone in zones:
            if kinds.get(zone, "wall") not in ("wall", "symmetry", "axis"):
                row[f"mass-flow@{zone}"] = -gauge.outflow(zone).sum()
            row |= {f"{name}@{zone}": gauge.average(name, [zone]) for name in names}
        if places:
            if snapshot.geometry is not located:
                located = snapshot.geometry
                cells = _locate(snapshot, np.array(places), flow, notes)
            row |= gauge.at_points(names, np.array(places), cells)
        rows.append(row)
    table = pd.DataFrame(rows)
    table.attrs = {"inlets": inlets, "outlets": outlets, "notes": notes}
    return table


def _named(flow: Flow, given: Names, usual: list[str], more: Sequence[str] = ()) -> list[str]:
    known = [*flow.geometry.boundaries, *more]
    names = [given] if isinstance(given, str) else list(dict.fromkeys(given or usual))
    for name in names:
        if name not in known:
            raise unknown(flow.name, "zone", name, known)
    return names


def _usual_fields(snapshot: Snapshot) -> list[str]:
    dimension = snapshot.geometry.dimension
    names = [PRESSURE, SPEED, *primitive(dimension)[:-1], "temperature"]
    derived = [SPEED] if snapshot.has(components("velocity", dimension)) else []
    return [name for name in names if name in snapshot.names() + derived] or snapshot.names()


def _checked_point(point: Sequence[float], flow: Flow) -> Array:
    if len(point) != flow.dimension or not np.isfinite(point).all():
        form = ",".join("XYZ"[: flow.dimension])
        raise InputError(f"{tuple(point)} is no point of {flow.name}. Give {form} in m.")
    return np.array(point, float)


def _label(point: Array) -> str:
    return "(" + " ".join(f"{x:.12g}" for x in point) + ")"


def _locate(snapshot: Snapshot, points: Array, flow: Flow, notes: list[str]) -> Array:
    """The fluid cell that holds each point, or -1 while a moving body covers it."""
    geometry = snapshot.geometry
    cells = locate(geometry, points, snapshot.live_cells())
    for point, cell in zip(points, cells, strict=True):
        if not isinstance(geometry, Mesh):
            distances = np.linalg.norm(geometry.centres - point, axis=1)
            if cell < 0:
                raise InputError(
                    f"{flow.name} has no values near {_label(point)}. The nearest are at "
                    f"{_label(geometry.centres[distances.argmin()])} m."
                )
            note = f"There is no mesh, so {_label(point)} takes the values of the nearest point"
            add_note(notes, f"{note}, {distances[cell]:.2g} m away.")
        elif cell < 0 and flow.conditions.moving_mesh:
            add_note(notes, f"{_label(point)} has no values at times when it is outside the fluid.")
        elif cell < 0:
            raise InputError(
                f"The point {_label(point)} is outside the fluid of {flow.name}, whose mesh spans "
                f"{_label(geometry.nodes.min(axis=0))} to {_label(geometry.nodes.max(axis=0))} m."
            )
    return cells


@dataclass(frozen=True)
class _Gauge:
    """Readings from one snapshot."""

    snapshot: Snapshot
    conditions: Conditions
    notes: list[str]

    @property
    def velocity(self) -> list[str]:
        return components("velocity", self.snapshot.geometry.dimension)

    def values(self, name: str, zone: str) -> Array:
        snapshot, mesh = self.snapshot, self.snapshot.mesh
        if name == SPEED and not snapshot.has([SPEED]):
            return np.linalg.norm([self.values(part, zone) for part in self.velocity], axis=0)
        if mesh is not None and zone in mesh.cell_zones:
            return snapshot.field(name)[_cells_of(mesh, zone)]
        return face_values(snapshot, name, zone, self.conditions, self.notes)

    def weights(self, zone: str) -> Array:
        mesh = self.snapshot.mesh
        if mesh is not None and zone in mesh.cell_zones:
            live = self.snapshot.live_cells()
            volumes = mesh.volumes * extent(mesh.centres, self.conditions)
            return (volumes if live is None else volumes * live)[_cells_of(mesh, zone)]
        return true_surface(self.snapshot, zone, self.conditions).sizes

    def average(self, name: str, zones: Sequence[str]) -> float:
        values = np.concatenate([self.values(name, zone) for zone in zones])
        weights = np.concatenate([self.weights(zone) for zone in zones])
        return float(values @ weights / (weights.sum() or np.nan))

    def density(self, zone: str) -> Array | float:
        if self.conditions.density is not None:
            return self.conditions.density
        if self.snapshot.has([DENSITY]):
            return self.values(DENSITY, zone)
        add_note(self.notes, "Mass flow and total pressure need the density. Give --density.")
        return np.nan

    def outflow(self, zone: str) -> Array:
        """The mass flow out of the fluid through each face, in kg/s."""
        surface = true_surface(self.snapshot, zone, self.conditions)
        if self.snapshot.has([MASS_FLUX], zone):
            flux = self.snapshot.field(MASS_FLUX, zone).astype(float)
            whole_ring = self.conditions.axisymmetric
            return flux if whole_ring else flux * extent(surface.centres, self.conditions)
        if not self.snapshot.has(self.velocity):
            add_note(self.notes, "Mass flow needs the velocity components, which are not stored.")
            return np.full(len(surface.areas), np.nan)
        velocity = np.column_stack([self.values(name, zone) for name in self.velocity])
        return self.density(zone) * np.einsum("fi,fi->f", velocity, surface.areas)

    def total_pressure(self, zones: Sequence[str]) -> float:
        totals = [
            self.values(PRESSURE, zone) + self.density(zone) * self.values(SPEED, zone) ** 2 / 2
            for zone in zones
        ]
        flux = np.abs(np.concatenate([self.outflow(zone) for zone in zones]))
        return float(np.concatenate(totals) @ flux / (flux.sum() or np.nan))

    def losses(self, inlets: Sequence[str], outlets: Sequence[str]) -> dict[str, float]:
        if not (inlets and outlets):
            return {}
        row = {}
        if self.snapshot.has([PRESSURE]):
            row["pressure_drop"] = self.average(PRESSURE, inlets) - self.average(PRESSURE, outlets)
        # p + rho u^2 / 2 is not the total pressure of a compressible flow.
        incompressible = "compressible" not in self.conditions.other_physics
        if incompressible and self.snapshot.has([PRESSURE, *self.velocity]):
            row["total_pressure_drop"] = self.total_pressure(inlets) - self.total_pressure(outlets)
        return row | {"mass_flow": -sum(self.outflow(zone).sum() for zone in inlets)}

    def at_points(self, names: Sequence[str], points: Array, cells: Array) -> dict[str, float]:
        values = {name: sampled(self.snapshot, name, points, cells) for name in names}
        return {
            f"{name}@{_label(point)}": float(values[name][i])
            for i, point in enumerate(points)
            for name in names
        }


def _cells_of(mesh: Mesh, zone: str) -> Array:
    return mesh.fluid_index[mesh.cell_zones[zone].start : mesh.cell_zones[zone].stop]
