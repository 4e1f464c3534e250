"""The conditions of a run: what its case states, corrected by what its data files hold."""

from collections.abc import Sequence
from dataclasses import replace
from math import isclose
from typing import Any

import numpy as np

from fluent_rom.flow.body import find_body
from fluent_rom.flow.conditions import Boundary, Conditions, Reference, Vector
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import INLETS
from fluent_rom.read.native import CaseFile, DataFile
from fluent_rom.read.solution import SHEAR, VELOCITY
from fluent_rom.read.stated import inlet_velocity, slips, sprung_walls, stated_conditions, uniform

CELLS_SAMPLED = 64
UNTOUCHED = 1.225, 1, 1  # Fluent's default reference density, velocity and area
SAME = 1e-5  # relative; single precision passes


def conditions_of(
    case: CaseFile, data: Sequence[DataFile] = (), steady: bool | None = None
) -> tuple[Conditions, list[str]]:
    """The conditions, and a note if the case is stale. `data` is in order of time."""
    stated = stated_conditions(case)
    found = replace(stated, inflow=_inflow(case, data[-1] if data else None))
    notes = []
    if data:
        found = _corrected(found, case, data, stated.steady if steady is None else steady)
        if differences := _differences(stated, found):
            found, note = _without_stale(found, case, data[-1])
            notes.append(
                f"{case.path.name} is stale: {'; '.join(differences)}. The data's values are "
                f"used. {note}"
            )
    prescribed = (boundary.velocity for boundary in found.boundaries.values())
    found = replace(
        found, inflow=next((v for v in prescribed if _same(v, found.inflow)), found.inflow)
    )
    reported = {zone for report in found.reports for zone in report.zones}
    body = sprung_walls(case) or tuple(wall for wall in case.mesh.walls if wall in reported)
    return replace(found, body=body or find_body(case.mesh, found.inflow)), notes


def fluid_of(case: CaseFile, data: DataFile) -> Array:
    """Density, viscosity and inflow as one vector, which tells one run from another."""
    properties = [_constant(case, data, variable) for variable in ("SV_DENSITY", "SV_MU_LAM")]
    inflow = _inflow(case, data) or (0.0,) * case.dimension
    return np.array([*(value or 0.0 for value in properties), *inflow])


def _constant(case: CaseFile, data: DataFile, variable: str) -> float | None:
    """The value of a property, where a few cells of each fluid zone agree on it."""
    read = (data.read(variable, zone, CELLS_SAMPLED) for zone in case.fluid_zones)
    if not (parts := [part for part in read if part is not None]):
        return None
    value = uniform(np.concatenate(parts))
    return value[0] if value and value[0] > 0 else None


def _velocity(case: CaseFile, data: DataFile | None, zone: str) -> Array | None:
    if data is not None:
        read = (data.read(variable, case.zones[zone]) for variable in VELOCITY[: case.dimension])
        parts = [part for part in read if part is not None and np.isfinite(part).all()]
        if len(parts) == case.dimension:
            return np.hstack(parts)
    return inlet_velocity(case, zone) if case.zones[zone].kind == "velocity-inlet" else None


def _inflow(case: CaseFile, data: DataFile | None) -> Vector | None:
    """The area-weighted mean velocity of the inlet that lets most fluid in."""
    best, inflow = 0.0, None
    for zone, kind in case.mesh.boundaries.items():
        if kind in INLETS and (velocity := _velocity(case, data, zone)) is not None:
            surface = case.mesh.surface(zone)
            radii = surface.centres[:, 1] if case.config.get("rp-axi?") else 1.0
            entering = np.maximum(-np.einsum("fi,fi->f", velocity, surface.areas), 0) * radii
            if entering.sum() > best:
                mean = np.average(velocity, axis=0, weights=surface.sizes * radii)
                best, inflow = entering.sum(), uniform(velocity) or tuple(mean.tolist())
    return inflow


def _corrected(
    stated: Conditions, case: CaseFile, data: Sequence[DataFile], steady: bool
) -> Conditions:
    last, physics = data[-1], set(stated.other_physics)
    properties: dict[str, Any] = {}
    for name, variable, varies in [
        ("density", "SV_DENSITY", "compressible"),
        ("viscosity", "SV_MU_LAM", "variable viscosity"),
    ]:
        value = None if physics & {varies, "multiphase"} else _constant(case, last, variable)
        known = getattr(stated, name)
        # The case has more digits than single-precision data.
        agrees = value is None or (known is not None and isclose(value, known, rel_tol=SAME))
        properties[name] = known if agrees else value
    some = list(dict.fromkeys([data[0], data[len(data) // 3], last]))
    pressure = last.operating_pressure
    return replace(
        stated,
        **properties,
        steady=steady,
        time_step=None if steady else last.time_step or stated.time_step,
        operating_pressure=stated.operating_pressure if pressure is None else pressure,
        boundaries={zone: _boundary(stated, case, some, zone) for zone in stated.boundaries},
    )


def _boundary(stated: Conditions, case: CaseFile, data: list[DataFile], name: str) -> Boundary:
    zone, given = case.zones[name], stated.boundaries[name]
    if zone.kind == "pressure-outlet":
        parts = [part for file in data if (part := file.read("SV_P", zone)) is not None]
        if not parts or not np.isfinite(values := np.concatenate(parts)).all():
            return given
        level = float(np.median(values))  # backflow lowers the pressure on its own faces only
        if given.pressure is not None and isclose(level, given.pressure, rel_tol=SAME):
            return given
        return Boundary(pressure=level) if np.mean(values == level) > 0.5 else Boundary()
    if zone.kind == "wall":
        shear = data[-1].read(SHEAR, zone)
        if slips(case.settings(name), stated.viscous_model) or (
            shear is not None and not shear.any()
        ):
            return Boundary()
    elif zone.kind != "velocity-inlet":
        return given
    parts = [part for file in data if (part := _velocity(case, file, name)) is not None]
    velocity = uniform(np.concatenate(parts)) if parts else given.velocity
    return given if _same(velocity, given.velocity) else Boundary(velocity)


def _same(one: Vector | None, other: Vector | None) -> bool:
    if one is None or other is None:
        return one is other
    return bool(np.abs(np.subtract(one, other)).max() <= 10 * SAME * np.abs(other).max())


def _differences(stated: Conditions, found: Conditions) -> list[str]:
    pairs = {
        "density": (stated.density, found.density),
        "viscosity": (stated.viscosity, found.viscosity),
    }
    differences = [
        f"its {name} is {old:g} and the data's {new:g}"
        for name, (old, new) in pairs.items()
        if old is not None and new is not None and old != new
    ]
    for zone, boundary in stated.boundaries.items():
        before, after = boundary.velocity, found.boundaries[zone].velocity
        if before and after and not _same(before, after):
            speeds = [", ".join(f"{part:g}" for part in vector) for vector in (before, after)]
            differences.append(
                f"its velocity at {zone} is ({speeds[0]}) and the data's ({speeds[1]})"
            )
    if stated.steady and not found.steady and stated.reference != Reference():
        differences.append("it is steady and the data transient")
    return differences


def _without_stale(found: Conditions, case: CaseFile, data: DataFile) -> tuple[Conditions, str]:
    """Drop what a stale case cannot vouch for."""
    stored = data.stored(case.fluid_zones[0])
    if "SV_MU_LAM" in stored and "SV_MU_T" not in stored:
        found = replace(found, viscous_model="laminar")
    elif "SV_MU_T" in stored and found.viscous_model in ("laminar", "inviscid"):
        found = replace(found, viscous_model="turbulent")
    known = found.reference.density, found.reference.velocity, found.reference.area
    if not np.allclose([value or 0 for value in known], UNTOUCHED):
        return found, "Its reference values may be stale too: check them."
    return replace(found, reference=Reference()), (
        "Its reference values were never set: to get Fluent's coefficients give "
        "--reference-density, --reference-velocity and --reference-area."
    )
