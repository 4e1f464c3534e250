"""What can be shown of a snapshot, and the names and units under which it is shown."""

import re

import numpy as np

from fluent_rom.flow.fields import (
    DENSITY,
    EDDY_VISCOSITY,
    PRESSURE,
    SPEED,
    VISCOSITY,
    Array,
    components,
)
from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.snapshot import Snapshot

VORTICITY, Q_CRITERION = "vorticity", "q-criterion"
UNITS = {
    "velocity": "m/s",
    SPEED: "m/s",
    PRESSURE: "Pa",
    VORTICITY: "1/s",
    "vorticity-mag": "1/s",
    Q_CRITERION: "1/s²",
    DENSITY: "kg/m³",
    VISCOSITY: "Pa s",
    EDDY_VISCOSITY: "Pa s",
    "modified-viscosity": "m²/s",
    "temperature": "K",
    "enthalpy": "J/kg",
    "turb-kinetic-energy": "m²/s²",
    "turb-diss-rate": "m²/s³",
    "specific-diss-rate": "1/s",
    "cell-wall-distance": "m",
    "intermittency": "-",
    "momentum-thickness-re": "-",
}
RESULTS = {
    "cd": "$C_D$",
    "cl": "$C_L$",
    "cm": "$C_M$",
    "cd_amplitude": "$C_D$ amplitude",
    "cl_amplitude": "$C_L$ amplitude",
    "cl/cd": "$C_L$ / $C_D$",
    "wall": "wall shape",
    "wall-cp": "wall pressure",
    "strouhal": "Strouhal number",
    "frequency": "frequency (Hz)",
    "drag": "drag (N)",
    "lift": "lift (N)",
    "moment": "moment (N m)",
    "pressure_drop": "pressure drop (Pa)",
    "total_pressure_drop": "total pressure drop (Pa)",
    "mass_flow": "mass flow (kg/s)",
}


def shown_names(snapshot: Snapshot) -> list[str]:
    """The stored fields and those that follow from the velocity, the usual ones first."""
    stored, velocity = snapshot.names(), components("velocity", snapshot.geometry.dimension)
    usual = [PRESSURE] if PRESSURE in stored else []
    if snapshot.has(velocity):
        usual = [SPEED, *velocity, *usual, *([VORTICITY, Q_CRITERION] if snapshot.mesh else [])]
    return list(dict.fromkeys([*usual, *stored]))


def cell_values(snapshot: Snapshot, name: str) -> Array:
    """A stored or derived field. Vorticity is its z component in 2-D, and its size in 3-D."""
    if snapshot.has([name]) or name not in shown_names(snapshot):
        return snapshot.field(name)
    if name == SPEED:
        return np.linalg.norm(snapshot.vector("velocity"), axis=1)
    velocity = components("velocity", snapshot.geometry.dimension)
    # From the cells alone: a case stores boundary values that a model lacks, and the two must
    # be treated alike for their difference to mean anything.
    inside: dict[str | None, dict[str, Array]] = {
        None: {part: snapshot.field(part) for part in velocity}
    }
    cells_only = ArraySnapshot(snapshot.geometry, snapshot.time, inside)
    slopes = np.stack([cell_gradient(cells_only, part) for part in velocity], axis=1)
    if name == Q_CRITERION:
        return -np.einsum("cij,cji->c", slopes, slopes) / 2
    spin = slopes - slopes.transpose(0, 2, 1)
    return spin[:, 1, 0] if len(velocity) == 2 else np.linalg.norm(spin, axis=(1, 2)) / np.sqrt(2)


def unit(name: str) -> str:
    """Fluent stores every field in SI, so that is said where the quantity is not known."""
    name = name.removesuffix("-error").removesuffix("-rms")
    return UNITS.get(name) or UNITS.get(name.rpartition("-")[2], "SI units")


def label(name: str) -> str:
    return f"{name} ({unit(name)})"


def result_label(name: str) -> str:
    """A result of a design, for Matplotlib. A user's own name stays text."""
    return RESULTS.get(name) or name.replace("$", r"\$")


def error_label(name: str) -> str:
    """A relative error has no unit."""
    return result_label(name).partition(" (")[0]


def with_spread(value: float, spread: float) -> str:
    """Both to the first digit of the spread, and the value to five digits at most."""
    step = 10 ** np.floor(np.log10(max(spread, 1e-4 * abs(value)) or 1))
    digits = max(-int(np.round(np.log10(step))), 0)
    return f"{round(value, digits) + 0:.{digits}f} ± {step * np.ceil(spread / step):.{digits}f}"


def plain(text: str) -> str:
    """A label without Matplotlib's mathematics."""
    return re.sub(r"\$C_(.)\$", r"C\1", text).replace(r"\$", "$")
