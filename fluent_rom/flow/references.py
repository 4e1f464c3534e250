"""The walls, directions and reference values that turn stresses into coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluent_rom.flow.conditions import Conditions, ForceReport, Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import DENSITY, Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import INLETS
from fluent_rom.flow.loads import choose_walls, face_values, in_space
from fluent_rom.flow.silhouette import BodySize, body_size, cutting_planes

UNITS = {"density": "kg/m3", "velocity": "m/s", "area": "m2", "length": "m"}
OPTIONS = {
    "density": "--density",
    "velocity": "--inlet-speed",
    "area": "--reference-area",
    "length": "--reference-length",
}
FITS_WITHIN = 0.01

Direction = Sequence[float] | None


@dataclass(frozen=True, eq=False)
class Frame:
    """How forces are reported. Vectors have three components, and directions unit length.

    `reference` holds the case's values. `body` holds those of the real fluid, inflow and body,
    where the two differ.
    """

    zones: tuple[str, ...]
    drag: Array
    lift: Array
    centre: Array
    axis: Array
    reference: Reference
    body: Reference | None
    usual: bool  # no direction or centre was given
    notes: tuple[str, ...]

    @property
    def references(self) -> dict[str, Reference]:
        """The sets of references, by the suffix of their columns."""
        return {"": self.reference} | ({"_body": self.body} if self.body else {})


def dynamic_pressure(reference: Reference) -> float:
    return 0.5 * (reference.density or np.nan) * (reference.velocity or np.nan) ** 2


def unit_force(reference: Reference) -> float:
    """The force whose coefficient is 1; NaN if a reference value is not known."""
    return dynamic_pressure(reference) * (reference.area or np.nan)


def unit_moment(reference: Reference) -> float:
    return unit_force(reference) * (reference.length or np.nan)


def describe(reference: Reference, names: Iterable[str] = UNITS) -> str:
    values = {name: getattr(reference, name) for name in names}
    return ", ".join(f"{name} {v:.6g} {UNITS[name]}" for name, v in values.items() if v)


def choose_frame(
    flow: Flow,
    zones: str | Iterable[str] | None = None,
    *,
    drag_direction: Direction = None,
    lift_direction: Direction = None,
    moment_centre: Direction = None,
    moment_axis: Direction = None,
) -> Frame:
    """What is not given follows the case's own reports, or else the inflow."""
    conditions, walls = flow.conditions, choose_walls(flow, zones)

    def report(kind: str) -> ForceReport | None:
        alike = [report for report in conditions.reports if report.kind == kind]
        return max(alike, key=lambda report: set(walls) <= set(report.zones), default=None)

    def direction(given: Direction, kind: str, usual: Array) -> Array:
        if given is not None:
            return _unit(_vector(given, f"{kind} direction"), kind)
        own = report(kind)
        return _unit(in_space(own.direction), kind) if own else usual

    stream = _stream(conditions, direction(None, "drag", np.eye(3)[0]))
    drag = direction(drag_direction, "drag", stream)
    # The case's lift belongs to the case's drag, and not to one that is given here.
    follows_drag = lift_direction is None and drag_direction is not None
    lift = _across(drag) if follows_drag else direction(lift_direction, "lift", _across(drag))
    if flow.dimension == 2 and (drag[2] or lift[2]):
        raise InputError(f"{flow.name} is 2-D. Give directions as X,Y.")
    moment = report("moment")
    usual_centre = moment.centre if moment and moment.centre else (0, 0)
    centre = _vector(usual_centre if moment_centre is None else moment_centre, "moment centre")
    axis = direction(moment_axis, "moment", np.eye(3)[2])

    notes: list[str] = []
    whole = conditions.body if set(walls) <= set(conditions.body) else walls
    size = None
    if conditions.body or zones:
        size = body_size(flow, whole, stream, _across(stream))
        edge_on = size.areas["frontal area"] < 1e-3 * size.areas["wetted area"]
        if edge_on and whole != conditions.body:
            size = None  # a pipe, or the side of a channel
    else:
        notes.append(
            f"{flow.name} has no body in the stream, so the forces are on all of its walls. Choose "
            "walls with --zone; `fluent-rom measure` gives pressure drop and mass flow."
        )
    reference, body = _check_references(conditions.reference, _fitting_values(flow, size), notes)
    if planes := cutting_planes(flow, whole):
        notes.append(
            f"This looks like a half model: the walls end on the symmetry plane {planes}. Forces "
            "are those on the meshed part, so the reference area must be that part's too."
        )
    usual = all(v is None for v in (drag_direction, lift_direction, moment_centre, moment_axis))
    return Frame(walls, drag, lift, centre, axis, reference, body, usual, tuple(notes))


def _stream(conditions: Conditions, otherwise: Array) -> Array:
    """The direction of the inflow, less the slight tilt that a mean over faces leaves."""
    inflow = in_space(conditions.inflow or (0.0,))
    inflow[np.abs(inflow) < 1e-4 * np.abs(inflow).max()] = 0
    return _unit(inflow, "inflow") if inflow.any() else otherwise


def _fitting_values(flow: Flow, size: BodySize | None) -> dict[str, dict[str, float]]:
    """For each reference the values that suit the flow, by their origin, the usual one first."""
    conditions = flow.conditions
    values = {
        "density": {"the fluid": conditions.density or _inlet_density(flow)},
        "velocity": {"the main inlet's mean": float(np.linalg.norm(conditions.inflow or 0))},
    }
    if size is not None:
        values["area"] = {name: _nominal(area) for name, area in size.areas.items()}
        values["length"] = {name: _nominal(length) for name, length in size.lengths.items()}
    return {name: named for name, named in values.items() if next(iter(named.values()))}


def _inlet_density(flow: Flow) -> float:
    """What stands for a density that varies; 0 if it is not stored."""
    inlets = [zone for zone, kind in flow.geometry.boundaries.items() if kind in INLETS]
    if not (inlets and len(flow.times) and flow.snapshot().has([DENSITY])):
        return 0.0
    parts = [face_values(flow.snapshot(), DENSITY, zone, flow.conditions, []) for zone in inlets]
    return float(np.median(np.concatenate(parts)))


def _check_references(
    stated: Reference, fitting: dict[str, dict[str, float]], notes: list[str]
) -> tuple[Reference, Reference | None]:
    """The case's references with any gaps filled, and the body's if those do not fit the flow."""
    real = {name: next(iter(values.values())) for name, values in fitting.items()}

    def explained(names: Iterable[str]) -> str:
        return ", ".join(
            f"{name} {real[name]:.6g} {UNITS[name]} ({next(iter(fitting[name]))})" for name in names
        )

    gaps = {name: value for name, value in real.items() if not getattr(stated, name)}
    reference = replace(stated, **gaps)
    if gaps:
        notes.append(f"The files lack reference values, and these stand in: {explained(gaps)}.")
    if missing := [OPTIONS[name] for name in UNITS if not getattr(reference, name)]:
        notes.append(f"Coefficients need values that the files lack. Give {', '.join(missing)}.")
    misfits = [
        name
        for name, values in fitting.items()
        if all(abs(getattr(reference, name) - v) > FITS_WITHIN * v for v in values.values())
    ]
    if not misfits:
        return reference, None
    complete = len(real) == len(UNITS)
    notes.append(
        f"The reference values do not fit this flow: the case has {describe(reference, misfits)}, "
        f"and the flow {explained(misfits)}."
        + " The coefficients marked 'body' use the flow's."
        * complete
    )
    return reference, replace(reference, **real) if complete else None


def _nominal(size: float) -> float:
    """Flat faces fall just short of a round body, so 0.9999 m was drawn as 1 m."""
    drawn = float(f"{size:.2g}")
    return drawn if abs(drawn - size) <= 1e-3 * size else float(size)


def _across(drag: Array) -> Array:
    """The direction at right angles to `drag` that is nearest to y, or to x if drag is along y."""
    axis = np.eye(3)[1 if abs(drag[1]) < 0.99 else 0]
    return _unit(axis - (axis @ drag) * drag, "lift")


def _vector(given: Sequence[float], what: str) -> Array:
    if len(given) not in (2, 3) or not np.isfinite(given).all():
        raise InputError(f"The {what} {tuple(given)} is not a vector. Give X,Y or X,Y,Z.")
    return in_space(given)


def _unit(vector: Array, what: str) -> Array:
    if not vector.any():
        raise InputError(f"The {what} direction has no length. Give one such as 1,0.")
    return vector / np.linalg.norm(vector)
