"""How conditions change from design to design, and the scales that they set."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fluent_rom.flow.conditions import Boundary, Conditions
from fluent_rom.flow.fields import EDDY_VISCOSITY, MASS_FLUX, PRESSURE, Array, components
from fluent_rom.flow.references import FITS_WITHIN, UNITS

# The powers of density and speed that carry most of a field's or a quantity's trend.
POWERS = {
    **dict.fromkeys([*components("velocity", 3), "frequency"], (0, 1)),
    **dict.fromkeys([PRESSURE, *components("wall-shear", 3), "drag", "lift", "moment"], (1, 2)),
    **dict.fromkeys(["pressure_drop", "total_pressure_drop"], (1, 2)),
    **dict.fromkeys([MASS_FLUX, "mass_flow", EDDY_VISCOSITY], (1, 1)),
}


def scale_of(name: str, numbers: Mapping[str, float] | Mapping[str, Array]) -> Array:
    density, speed = POWERS.get(name, (0, 0))
    return np.asarray(numbers.get("density", 1.0) ** density * numbers.get("speed", 1.0) ** speed)


def numbers_of(conditions: Conditions) -> dict[str, float]:
    """The conditions that may differ between designs, as far as they are known."""
    numbers = {
        "density": conditions.density,
        "viscosity": conditions.viscosity,
        "operating_pressure": conditions.operating_pressure,
        **{f"reference {name}": value for name, value in vars(conditions.reference).items()},
    }
    if speed := float(np.linalg.norm(conditions.inflow or 0)):
        numbers["speed"] = speed
        numbers |= {f"stream {i}": v / speed for i, v in enumerate(conditions.inflow or ())}
    for zone, boundary in conditions.boundaries.items():
        numbers[f"pressure {zone}"] = boundary.pressure
        numbers |= {f"velocity {i} {zone}": v for i, v in enumerate(boundary.velocity or ())}
    return {name: value for name, value in numbers.items() if value is not None}


def with_numbers(base: Conditions, numbers: Mapping[str, float], turning: bool) -> Conditions:
    """The inverse of `numbers_of`. If the inflow is `turning`, drag and lift turn with it."""

    def vector(pattern: str) -> tuple[float, ...] | None:
        keys = (pattern.replace("#", str(axis), 1) for axis in range(3))
        return tuple(numbers[key] for key in keys if key in numbers) or None

    stream = np.array(vector("stream #") or ())
    reference = {name: numbers.get(f"reference {name}") for name in vars(base.reference)}
    conditions = replace(
        base,
        density=numbers.get("density"),
        viscosity=numbers.get("viscosity"),
        operating_pressure=numbers.get("operating_pressure"),
        inflow=_along(stream, numbers["speed"]) if len(stream) else None,
        reference=replace(base.reference, **reference),  # type: ignore[arg-type]
        boundaries={
            zone: Boundary(vector(f"velocity # {zone}"), numbers.get(f"pressure {zone}"))
            for zone in base.boundaries
        },
    )
    return _turned(conditions) if turning else conditions


def own_references(runs: Mapping[str, Conditions]) -> tuple[list[Conditions], bool, list[str]]:
    """Conditions whose references follow each run's inflow; whether that turns; and notes."""
    names, own, notes = np.array(list(runs)), list(runs.values()), []
    numbers = [numbers_of(conditions) for conditions in own]
    for reference, real in (("velocity", "speed"), ("density", "density")):
        values = np.array([each.get(real, np.nan) for each in numbers])
        stated = np.array([each.get(f"reference {reference}", np.nan) for each in numbers])
        if not np.ptp(values) > 1e-4 * values.max():
            continue
        if (off := np.abs(stated / values - 1) > FITS_WITHIN).any():
            notes.append(
                f"The reference {reference} does not follow the {real} in {listed(names[off])} "
                f"({stated[off][0]:g} against {values[off][0]:g} {UNITS[reference]}). Coefficients "
                "here use each design's own, and so differ from those cases' reports."
            )
        own = [
            replace(conditions, reference=replace(conditions.reference, **{reference: value}))
            for conditions, value in zip(own, values.tolist(), strict=True)
        ]
    streams = np.array([[each.get(f"stream {i}", 0.0) for i in range(3)] for each in numbers])
    turning = bool(streams.any(axis=1).all() and np.ptp(streams, axis=0).max() > 1e-3)
    if turning:
        before, own = own, [_turned(conditions) for conditions in own]
        frozen = [
            any(
                not np.allclose(old.direction, new.direction, atol=1e-3)
                for old, new in zip(one.reports, other.reports, strict=True)
            )
            for one, other in zip(before, own, strict=True)
        ]
        if any(frozen):
            notes.append(
                f"The reports of {listed(names[frozen])} do not turn with the inflow. Drag and "
                "lift here are along and across each design's own, and so differ from them."
            )
    return own, turning, notes


def _turned(conditions: Conditions) -> Conditions:
    stream, reports = np.array(_along(np.array(conditions.inflow), 1)), []
    for report in conditions.reports:
        if report.kind in ("drag", "lift"):
            across = report.direction - (report.direction @ stream) * stream
            report = replace(
                report, direction=_along(stream if report.kind == "drag" else across, 1)
            )
        reports.append(report)
    return replace(conditions, reports=tuple(reports))


def _along(direction: Array, length: float) -> tuple[float, ...]:
    return tuple((length * direction / np.linalg.norm(direction)).tolist())


def listed(names: Sequence[str] | Array, most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)
