"""The conditions that a case file's settings state."""

from typing import Any

import numpy as np

from fluent_rom.flow.conditions import (
    Boundary,
    Conditions,
    ForceReport,
    Reference,
    Structure,
    Vector,
)
from fluent_rom.read.native import CaseFile
from fluent_rom.read.scheme import constant, entries, first

Settings = dict[str, list[Any]]

VISCOUS_MODELS = {  # the first switch that is on names the model
    "rp-inviscid?": "inviscid",
    "rp-lam?": "laminar",
    "rp-les?": "les",
    "rp-des?": "des",
    "rp-sas?": "sas",
    "sg-rsm?": "reynolds-stress",
    "rp-trans-sst?": "transition-sst",
    "rp-kklw?": "k-kl-omega",
    "rp-kw?": "k-omega",
    "rp-ke?": "k-epsilon",
    "rp-sa?": "spalart-allmaras",
    "rp-turb?": "turbulent",
}
FORCE_KINDS = ("drag", "lift", "force", "moment")


def stated_conditions(case: CaseFile) -> Conditions:
    """All but the inflow and the body, which need geometry."""
    config, number = case.config, case.variables.number
    fluids = [case.settings(zone.name) for zone in case.fluid_zones]
    materials = _materials(case, fluids)
    model = next((name for key, name in VISCOUS_MODELS.items() if config.get(key)), "laminar")
    moving = any(
        first(z.get("mgrid-motion?")) or constant(z.get("motion-spec")) == 2 for z in fluids
    )
    viscosity = 0.0 if model == "inviscid" else _property(materials, "viscosity")
    return Conditions(
        density=None if config.get("sg-mphase?") else _property(materials, "density"),
        viscosity=None if config.get("sg-mphase?") else viscosity,
        steady=not config.get("rp-unsteady?"),
        time_step=number("physical-time-step") if config.get("rp-unsteady?") else None,
        axisymmetric=bool(config.get("rp-axi?")),
        moving_mesh=bool(config.get("rp-unsteady?") and (config.get("sg-dynmesh?") or moving)),
        viscous_model=model,
        other_physics=_other_physics(case, fluids, materials, model),
        operating_pressure=number("operating-pressure"),
        boundaries={zone: _boundary(case, zone, model) for zone in case.mesh.boundaries},
        reference=Reference(
            density=number("reference-density"),
            velocity=number("reference-velocity"),
            area=number("reference-area"),
            length=number("reference-length"),
            depth=number("reference-depth") or 1.0,
            pressure=number("reference-pressure") or 0.0,
        ),
        reports=(*_defined_reports(case), *_old_monitors(case)),
        structure=_structure(case),
    )


def sprung_walls(case: CaseFile) -> tuple[str, ...]:
    """The walls that the UDF in `udf/` moves."""
    ids = case.variables.get("viv/walls")
    ids = ids if isinstance(ids, list) and _structure(case).mass else []
    return tuple(wall for wall in case.mesh.walls if case.zones[wall].id in ids)


def _structure(case: CaseFile) -> Structure:
    """The UDF's settings, if it would take them."""
    mass, damping, stiffness = (
        case.variables.number(f"viv/{name}") or 0.0 for name in ("mass", "damping", "stiffness")
    )
    usable = mass > 0 and damping >= 0 and stiffness >= 0
    return Structure(mass, damping, stiffness) if usable else Structure()


def _materials(case: CaseFile, fluids: list[Settings]) -> list[Settings]:
    known = entries(case.variables.items("materials"))
    names = (first(zone.get("material")) for zone in fluids)
    return [entries(known[name]) for name in names if isinstance(name, str) and name in known]


def _property(materials: list[Settings], name: str) -> float | None:
    values = {constant(material.get(name)) for material in materials}
    if name == "density" and values == {None} and _methods(materials, name) == {"boussinesq"}:
        values = {constant(material[name][0][1:]) for material in materials}
    return values.pop() if len(values) == 1 else None


def _methods(materials: list[Settings], name: str) -> set[str]:
    return {str(first(first(material.get(name)), "constant")) for material in materials}


def _other_physics(
    case: CaseFile, fluids: list[Settings], materials: list[Settings], model: str
) -> tuple[str, ...]:
    def anywhere(switch: str) -> bool:
        return any(first(zone.get(switch)) for zone in fluids)

    densities = _methods(materials, "density")
    gravity = case.variables.get("gravity?")
    present = {
        "compressible": densities - {"constant", "boussinesq"},
        "multiphase": case.config.get("sg-mphase?"),
        "rotating frame": anywhere("mrf-motion?")
        or any(constant(zone.get("motion-spec")) == 1 for zone in fluids),
        "porous zone": anywhere("porous?"),
        "buoyancy": gravity and densities - {"constant"},
        "source terms": anywhere("sources?")
        or case.variables.number("periodic/pressure-derivative"),
        "variable viscosity": model != "inviscid"
        and _methods(materials, "viscosity") - {"constant"},
        "swirl": case.config.get("rp-axi?") and case.config.get("sg-swirl?"),
    }
    return tuple(name for name, on in present.items() if on)


def slips(settings: Settings, model: str) -> bool:
    """Whether the fluid slides along a wall."""
    return model == "inviscid" or bool(constant(settings.get("shear-bc")))


def _boundary(case: CaseFile, zone: str, model: str) -> Boundary:
    kind = case.zones[zone].kind
    if kind == "pressure-outlet":
        return Boundary(pressure=constant(case.settings(zone).get("p")))
    if kind == "velocity-inlet":
        velocity = inlet_velocity(case, zone)
        return Boundary(None if velocity is None else uniform(velocity))
    if kind == "wall" and case.config:
        settings = case.settings(zone)
        dynamic = [first(item) for item in case.variables.items("dynamesh/dynamic-zones")]
        moves = first(settings.get("moving?")) or constant(settings.get("motion-bc"))
        if not (slips(settings, model) or moves or case.zones[zone].id in dynamic):
            return Boundary((0.0,) * case.dimension)
    return Boundary()


def inlet_velocity(case: CaseFile, zone: str) -> np.ndarray | None:
    """The velocity on each face of a velocity inlet, unless a profile gives it."""
    settings = case.settings(zone)
    method, speed = constant(settings.get("velocity-spec")), constant(settings.get("vmag"))
    if method == 2 and speed is not None:
        return -speed * case.mesh.surface(zone).normals
    keys = ("u", "v", "w") if method == 1 else ("ni", "nj", "nk")
    vector = _vector([constant(settings.get(key)) for key in keys], case.dimension)
    if vector is None or method not in (0, 1):
        return None
    if method == 0:
        if speed is None or (unit := _unit(vector)) is None:
            return None
        vector = tuple(speed * part for part in unit)
    return np.tile(vector, (case.zones[zone].count, 1))


def uniform(rows: np.ndarray) -> Vector | None:
    """The row that all rows equal, to single precision."""
    middle = np.median(rows, axis=0)
    size = np.abs(middle).max()
    if not np.abs(rows - middle).max() <= 1e-5 * size:
        return None
    return tuple(np.where(np.abs(middle) > 1e-9 * size, middle, 0.0).tolist())


def _vector(parts: Any, size: int) -> Vector | None:
    parts = parts[:size] if isinstance(parts, list) else []
    return tuple(parts) if len(parts) == size and all(type(p) is float for p in parts) else None


def _unit(vector: Vector | None) -> Vector | None:
    length = float(np.linalg.norm(vector or 0))
    return tuple(part / length for part in vector) if vector and length else None


def _report(
    case: CaseFile, name: str, kind: str, ids: Any, axis: Any, centre: Any, scaled: bool
) -> list[ForceReport]:
    """The report, unless it lacks walls or a direction."""
    ids = ids if isinstance(ids, list) else []
    zones = tuple(wall for wall in case.mesh.walls if case.zones[wall].id in ids)
    direction = _unit(_vector(axis, 3 if kind == "moment" else case.dimension))
    if not zones or direction is None:
        return []
    centre = _vector(centre, case.dimension) if kind == "moment" else None
    return [ForceReport(name, kind, zones, direction, scaled, centre)]


def _defined_reports(case: CaseFile) -> list[ForceReport]:
    reports = []
    for item in map(entries, case.variables.items("monitor/report-definitions")):
        definition = item.get("report-definition", [])
        if (kind := first(definition)) not in FORCE_KINDS:
            continue
        values = entries(definition)
        # Where the two copies of a vector differ, Fluent's numbers follow the old one.
        old = values.get("old-props", [])
        for key, value in zip(old[::2], old[1::2], strict=False):
            if key in ("force-vector", "mom-axis", "mom-center") and isinstance(value, list):
                values[key] = value or values.get(key, [])
        axis = values.get("mom-axis" if kind == "moment" else "force-vector")
        if kind == "moment" and case.dimension == 2 and not _unit(_vector(axis, 3)):
            axis = [0.0, 0.0, 1.0]
        scaled = bool(first(values.get("scaled?"), kind != "force"))
        name, ids = str(first(item.get("name"))), values.get("thread-ids")
        reports += _report(case, name, kind, ids, axis, values.get("mom-center"), scaled)
    return reports


def _old_monitors(case: CaseFile) -> list[ForceReport]:
    """The three force monitors of Fluent 13 and before."""
    get, reports = case.variables.get, []
    for name, kind in [("cd", "drag"), ("cl", "lift"), ("cm", "moment")]:
        if ids := get(f"fmon/{name}/thread-list"):
            axis = (
                get("fmon/cm/axis") if name == "cm" else [get(f"fmon/{name}/fv{x}") for x in "xyz"]
            )
            centre = [get(f"fmon/cm/rv{x}") for x in "xyz"]
            reports += _report(case, name, kind, ids, axis, centre, True)
    return reports
