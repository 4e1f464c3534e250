"""What a user gives in place of what the files say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from fluent_rom.flow.conditions import Conditions, Reference
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.geometry import Geometry

SPRING: tuple[str, ...] = ("mass", "damping", "stiffness")
MAY_BE_ZERO = ("viscosity", "damping", "stiffness")


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """Values in SI units. None leaves a value as it is."""

    density: float | None = None
    viscosity: float | None = None
    time_step: float | None = None
    inlet_speed: float | None = None
    body: str | Sequence[str] | None = None
    reference_density: float | None = None
    reference_velocity: float | None = None
    reference_area: float | None = None
    reference_length: float | None = None
    reference_depth: float | None = None
    reference_pressure: float | None = None
    mass: float | None = None
    damping: float | None = None
    stiffness: float | None = None
    rest_position: Sequence[float] | None = None
    run: str | int | None = None
    case_file: str | Path | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None or name in ("body", "rest_position", "run", "case_file"):
                continue
            free = name == "reference_pressure" or (name in MAY_BE_ZERO and value == 0)
            if not (math.isfinite(value) and (free or value > 0)):
                kind = "finite" if name == "reference_pressure" else "positive"
                option = "--" + name.replace("_", "-")
                raise InputError(f"{option} {value:g} is not possible. Give a {kind} number.")

    def applied(self, conditions: Conditions, geometry: Geometry | None) -> Conditions:
        given = {name: value for name, value in vars(self).items() if value is not None}
        changes: dict[str, Any] = {
            n: given[n] for n in ("density", "viscosity", "time_step") if n in given
        }
        keys = {f"reference_{field.name}": field.name for field in fields(Reference)}
        reference = {name: given[key] for key, name in keys.items() if key in given}
        changes["reference"] = replace(conditions.reference, **reference)
        spring = {name: given[name] for name in SPRING if name in given}
        if self.rest_position is not None:
            spring["rest"] = _point(self.rest_position, geometry.dimension if geometry else 2)
        changes["structure"] = replace(conditions.structure, **spring)
        if self.inlet_speed is not None:
            along_x = (1.0, 0.0, 0.0)[: geometry.dimension if geometry else 3]
            inflow = conditions.inflow if any(conditions.inflow or ()) else None
            direction = inflow or along_x
            scale = self.inlet_speed / math.hypot(*direction)
            changes["inflow"] = tuple(scale * part for part in direction)
        if self.body is not None:
            body = (self.body,) if isinstance(self.body, str) else self.body
            changes["body"] = tuple(dict.fromkeys(body))
            for wall in body:
                if geometry and wall not in geometry.walls:
                    raise unknown("The flow", "wall", wall, geometry.walls)
        return replace(conditions, **changes)


def _point(parts: Sequence[float], dimension: int) -> Sequence[float]:
    if len(parts) != dimension or not all(map(math.isfinite, parts)):
        form = ",".join("XYZ"[:dimension])
        raise InputError(f"--rest-position {tuple(parts)} is no point here. Give {form} in m.")
    return parts
