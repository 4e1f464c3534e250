"""Field names. They are Fluent's, and every field is a scalar in SI units."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

PRESSURE = "pressure"
DENSITY = "density"
VISCOSITY = "viscosity-lam"
EDDY_VISCOSITY = "viscosity-turb"  # dynamic, like VISCOSITY
MASS_FLUX = "mass-flux"
SPEED = "velocity-magnitude"
TIME = "flow-time"


def components(vector: str, dimension: int) -> list[str]:
    """The scalar names of a vector such as "velocity" or "wall-shear"."""
    return [f"{axis}-{vector}" for axis in "xyz"[:dimension]]


def primitive(dimension: int) -> list[str]:
    """The unknowns of incompressible flow: the velocity components, then pressure."""
    return [*components("velocity", dimension), PRESSURE]
