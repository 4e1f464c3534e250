"""Make a design's wall stresses add up to its interpolated force.

The force is one number, often even or odd in a parameter, and so interpolates far better than the
stresses on each face do.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.geometry import Geometry
from fluent_rom.rom.model import Modes

FORCE = ("force 0", "force 1", "force 2")
THIN = 0.01  # pressure cannot push along a wall that faces that way less than this
Fields = Mapping[str | None, Mapping[str, Modes]]


def mean_force(geometry: Geometry, modes: Fields, body: Sequence[str], level: float) -> Array:
    """Of the pressure above `level` and the shear, over a cycle; NaN unless both are stored."""
    shear = components("wall-shear", geometry.dimension)
    if not body or not all({PRESSURE, *shear} <= set(modes.get(zone, ())) for zone in body):
        return np.full(geometry.dimension, np.nan)
    total = np.zeros(geometry.dimension)
    for zone in body:
        surface, own = geometry.surface(zone), modes[zone]
        pressure, *stress = (
            own[n].shapes[0].astype(float) + own[n].level for n in (PRESSURE, *shear)
        )
        total += (pressure - level) @ surface.areas + stress @ surface.sizes
    return total


def press(geometry: Geometry, modes: Fields, body: Sequence[str], missing: Array) -> None:
    """Add the least mean pressure that exerts the force `missing`."""
    surfaces = [geometry.surface(zone) for zone in body]
    facing = np.sum([surface.areas.T @ surface.normals for surface in surfaces], axis=0)
    push = np.linalg.lstsq(facing, missing, rcond=THIN)[0]
    for zone, surface in zip(body, surfaces, strict=True):
        modes[zone][PRESSURE].shapes[0] += surface.normals @ push
