"""The walls, directions and reference values that turn stresses into coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluent_rom.flow.conditions import Conditions, ForceReport, Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.loads import choose_walls, in_space
from fluent_rom.flow.silhouette import BodySize, body_size, cutting_planes

UNITS = {"density": "kg/m3", "velocity": "m/s", "area": "m2", "length": "m"}
FITS_WITHIN = 0.05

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

    def direction(given: Direction, kind: str) -> Array | None:
        if given is not None:
            return _unit(_vector(given, f"{kind} direction"), kind)
        own = report(kind)
        return _unit(in_space(own.direction), kind) if own else None

    inflow = in_space(conditions.inflow or (0.0,))
    stream = _unit(inflow, "inflow") if inflow.any() else np.eye(3)[0]
    drag, axis = direction(drag_direction, "drag"), direction(moment_axis, "moment")
    drag = stream if drag is None else drag
    # The case's lift belongs to the case's drag, and not to one that is given here.
    follows_drag = lift_direction is None and drag_direction is not None
    lift = None if follows_drag else direction(lift_direction, "lift")
    lift = _across(drag) if lift is None else lift
    if flow.dimension == 2 and (drag[2] or lift[2]):
        raise InputError(f"{flow.name} is 2-D. Give directions as X,Y.")
    moment = report("moment")
    centre = (moment and moment.centre) or (0, 0) if moment_centre is None else moment_centre

    notes: list[str] = []
    whole = conditions.body if set(walls) <= set(conditions.body) else walls
    size = None
    if conditions.body or zones:
        stream = stream if inflow.any() else drag
        size = body_size(flow, whole, stream, _across(stream))
        if (
            whole != conditions.body
            and size.areas["frontal area"] < 1e-3 * size.areas["wetted area"]
        ):
            size = None  # a pipe or a channel's side
    else:
        notes.append(
            f"{flow.name} has no body in the stream, so the forces are on all of its walls. Choose "
            "walls with --zone; `fluent-rom measure` gives pressure drop and mass flow."
        )
    reference, body = _check_references(conditions, size, notes)
    if planes := cutting_planes(flow, whole):
        notes.append(
            f"This looks like a half model: the walls end on the symmetry plane {planes}. Forces "
            "are those on the meshed part, so the reference area must be that part's too."
        )
    if missing := [name for name in UNITS if not getattr(reference, name)]:
        options = ", ".join(f"--reference-{name}" for name in missing)
        notes.append(f"Reference values are missing, so some coefficients are too. Give {options}.")
    axis = np.eye(3)[2] if axis is None else axis
    usual = all(v is None for v in (drag_direction, lift_direction, moment_centre, moment_axis))
    about = _vector(centre, "moment centre")
    return Frame(walls, drag, lift, about, axis, reference, body, usual, tuple(notes))


def _check_references(
    conditions: Conditions, size: BodySize | None, notes: list[str]
) -> tuple[Reference, Reference | None]:
    """The case's references with any gaps filled, and the body's if those do not fit the flow."""
    fitting = {
        "density": [conditions.density or 0.0],
        "velocity": [float(np.linalg.norm(conditions.inflow or 0))],
    }
    origin = "the fluid and the main inlet's mean speed"
    if size is not None:
        fitting["area"] = [_nominal(area) for area in size.areas.values()]
        fitting["length"] = [_nominal(length) for length in size.lengths.values()]
        origin += f", and the body's {next(iter(size.areas))} and {next(iter(size.lengths))}"
    real = {name: values[0] for name, values in fitting.items() if values[0]}
    gaps = {name: value for name, value in real.items() if not getattr(conditions.reference, name)}
    reference = replace(conditions.reference, **gaps)
    if gaps:
        notes.append(
            f"The files lack reference values. Those from {origin} stand in: "
            f"{describe(reference, gaps)}."
        )
    misfits = [
        name
        for name in real
        if not any(
            value and abs(getattr(reference, name) / value - 1) <= FITS_WITHIN
            for value in fitting[name]
        )
    ]
    if not misfits:
        return reference, None
    body = replace(reference, **{name: real.get(name) for name in UNITS})
    remedy = f" The coefficients marked 'body' use {origin}." if len(real) == len(UNITS) else ""
    notes.append(
        f"The reference values do not fit this flow: the case has {describe(reference, misfits)}, "
        f"and the flow {describe(body, misfits)}.{remedy}"
    )
    return reference, body if remedy else None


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
