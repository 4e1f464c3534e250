"""The columns of a plan as changes to Fluent's settings.

The names are those that a folder of runs is given when it is read without a table.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.live.settings import is_constant
from fluent_rom.live.solver import Setting, Solver
from fluent_rom.read.designs import CONSTANT

Changes = dict[Setting, float | str]

EXPRESSIONS = "setup", "named_expressions"
INLETS = "setup", "boundary_conditions", "velocity_inlet"
OUTLETS = "setup", "boundary_conditions", "pressure_outlet"
MATERIALS = "setup", "materials", "fluid"
PROPERTIES = {"density": "kg/m3", "viscosity": "Pa s"}
ANGLES = "angle", "angle_z"
SAME_UNIT = {"°": "deg", "degree": "deg", "degrees": "deg", "kgm-1s-1": "Pas"}
USE_A_PARAMETER = "Make it a number in Fluent, or vary an input parameter that it depends on."


class Inputs:
    """What the case in Fluent lets a plan vary. `units` has each column's name and unit."""

    def __init__(self, solver: Solver) -> None:
        kinds = {zone.kind for zone in solver.zones().values()}
        self._dimension = 3 if solver.evaluate("(rp-3d?)") else 2
        self._inlets, self._outlets = (
            {zone: state.get("momentum", {}) for zone, state in solver.state(place).items()}
            if place[-1].replace("_", "-") in kinds
            else {}
            for place in (INLETS, OUTLETS)
        )
        cells = solver.state(("setup", "cell_zone_conditions", "fluid")).values()
        used = {zone.get("general", {}).get("material") for zone in cells}
        self._fluids = {n: state for n, state in solver.state(MATERIALS).items() if n in used}
        self._expressions = solver.state(EXPRESSIONS) or {}
        self._parameters = {
            name: (match.groups()[-1] or "")[1:-1]
            for name, state in self._expressions.items()
            if state.get("input_parameter") and (match := CONSTANT.fullmatch(state["definition"]))
        }
        self.units = dict(PROPERTIES)
        if self._inlets:
            self.units |= {"speed": "m/s"} | dict.fromkeys(ANGLES[: self._dimension - 1], "deg")
        self.units |= {f"speed_{zone}": "m/s" for zone in self._inlets}
        self.units |= {f"pressure_{zone}": "Pa" for zone in self._outlets}
        self.units |= self._parameters

    def check_units(self, units: Mapping[str, str]) -> None:
        for column, unit in units.items():
            own = self.units[self._own_name(column)]
            if unit and _spelled(unit) != _spelled(own):
                raise InputError(
                    f"The plan gives {column} in {unit}, and the case takes it in "
                    f"{own or 'no unit'}. Convert the column."
                )

    def changes(self, design: Mapping[str, float]) -> Changes:
        given = {self._own_name(column): value for column, value in design.items()}
        changes: Changes = {}
        for name, unit in self._parameters.items():
            if name in given:
                text = repr(given.pop(name)) + f" [{unit}]" * bool(unit)
                changes[*EXPRESSIONS, name, "definition"] = text
        for name in PROPERTIES.keys() & given.keys():
            changes[self._property(name)] = given[name]
        for zone, momentum in self._outlets.items():
            if (name := f"pressure_{zone}") in given:
                if not is_constant(momentum.get("gauge_pressure", {"option": None})):
                    raise InputError(f"The pressure of {zone} is not constant. {USE_A_PARAMETER}")
                changes[*OUTLETS, zone, "momentum", "gauge_pressure", "value"] = given[name]
        return changes | self._inflows(given)

    def apart_from(self, changes: Changes) -> dict[str, Any]:
        """The inputs that `changes` leaves alone, which tell this case from another."""
        values: dict[Setting, Any] = {
            (*EXPRESSIONS, name, "definition"): state.get("definition")
            for name, state in self._expressions.items()
        }
        for fluid, state in self._fluids.items():
            for name in PROPERTIES:
                values[*MATERIALS, fluid, name, "value"] = state.get(name, {}).get("value")
        for place, zones in [(INLETS, self._inlets), (OUTLETS, self._outlets)]:
            for zone, momentum in zones.items():
                values |= _values(momentum, (*place, zone, "momentum"))
        return {"/".join(map(str, path)): v for path, v in values.items() if path not in changes}

    def _own_name(self, column: str) -> str:
        alike = [name for name in self.units if name.lower() == column.lower()]
        if not alike:
            raise InputError(
                f"The case has no input {column!r}. Its inputs are: {', '.join(self.units)}. "
                "Make it an input parameter in Fluent. A shape needs a mesh for each design, so "
                "run those yourself."
            )
        return column if column in alike else alike[-1]

    def _property(self, name: str) -> Setting:
        if len(self._fluids) != 1:
            raise InputError(f"The case has several fluids. Make {name} an input parameter.")
        ((fluid, state),) = self._fluids.items()
        if state.get(name, {}).get("option") not in ("constant", "value") or isinstance(
            state[name].get("value"), str
        ):
            raise InputError(f"The {name} of {fluid} is not constant. {USE_A_PARAMETER}")
        return *MATERIALS, fluid, name, "value"

    def _inflows(self, given: Mapping[str, float]) -> Changes:
        angles = {name: given[name] for name in ANGLES if name in given}
        shared = [state for z, state in self._inlets.items() if angles or f"speed_{z}" not in given]
        if (angles or "speed" in given) and any(state != shared[0] for state in shared):
            raise InputError(
                f"The inlets {', '.join(self._inlets)} differ, so they have no one speed or angle. "
                "Name a column speed_ZONE, or use input parameters."
            )
        changes: Changes = {}
        for zone in self._inlets:
            speed = given.get(f"speed_{zone}", given.get("speed"))
            if angles or speed is not None:
                values = self._inflow(zone, speed, angles)
                changes |= {(*INLETS, zone, "momentum", *key, "value"): v for key, v in values}
        return changes

    def _inflow(
        self, zone: str, speed: float | None, angles: Mapping[str, float]
    ) -> list[tuple[Setting, float]]:
        """The inlet keeps its way of stating a velocity."""
        momentum = self._inlets[zone]
        if not is_constant(momentum):
            raise InputError(f"The velocity of {zone} is not constant. {USE_A_PARAMETER}")
        size = next((key for key in ("velocity_magnitude", "velocity") if key in momentum), None)
        values: list[tuple[Setting, float]] = []
        if size and speed is not None:
            values.append(((size,), speed))
        if size and not angles:
            return values
        key = "flow_direction" if size else "velocity_components"
        vector = np.array([part["value"] for part in momentum.get(key, [])[: self._dimension]])
        cartesian = momentum.get("coordinate_system", "Cartesian").lower().startswith("cartesian")
        if not (vector.any() and cartesian):
            raise InputError(f"{zone} has no direction. Give it one in Fluent, in x, y and z.")
        length = float(np.linalg.norm(vector))
        wanted = 1.0 if size else length if speed is None else speed
        vector = wanted * (_turned(vector, angles) if angles else vector / length)
        return values + [((key, axis), part) for axis, part in enumerate(vector.tolist())]


def _turned(vector: np.ndarray, angles: Mapping[str, float]) -> np.ndarray:
    """The unit vector at these angles in degrees; an angle that is not given stays the vector's."""
    x, y, z = (*vector, 0.0)[:3]
    own = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    yaw, pitch = np.radians([angles.get(name, a) for name, a in zip(ANGLES, own, strict=True)])
    unit = np.cos(yaw) * np.cos(pitch), np.sin(yaw) * np.cos(pitch), np.sin(pitch)
    return np.array(unit[: len(vector)])


def _values(state: Any, path: Setting) -> dict[Setting, Any]:
    """Every `value` below a state, by its path."""
    if not isinstance(state, dict | list):
        return {path: state} if path[-1] == "value" else {}
    items = state.items() if isinstance(state, dict) else enumerate(state)
    return {p: v for key, item in items for p, v in _values(item, (*path, key)).items()}


def _spelled(unit: str) -> str:
    """One spelling for `m/s` and Fluent's `m s^-1`."""
    unit = re.sub(r"[\s^*·]", "", unit).replace("²", "2").replace("³", "3")
    unit = re.sub(r"/([A-Za-z]+)(\d?)", lambda match: f"{match[1]}-{match[2] or 1}", unit)
    return SAME_UNIT.get(unit, unit.removeprefix("1"))
