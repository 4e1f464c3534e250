"""What the flow was computed under. Plain data in SI units; None means not known."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Vector = tuple[float, ...]


@dataclass(frozen=True)
class Reference:
    """The values that turn forces into coefficients."""

    density: float | None = None
    velocity: float | None = None
    area: float | None = None
    length: float | None = None
    depth: float = 1.0
    pressure: float = 0.0


@dataclass(frozen=True)
class ForceReport:
    """One of the case's own report definitions."""

    name: str
    kind: str  # "drag", "lift", "force" or "moment"
    zones: tuple[str, ...]
    direction: Vector  # a unit vector; for a moment its axis, with three components
    scaled: bool  # a coefficient, and not a force in N
    centre: Vector | None = None


@dataclass(frozen=True)
class Boundary:
    """What a boundary zone prescribes, where that is uniform and constant."""

    velocity: Vector | None = None  # zeros on a wall at rest without slip
    pressure: float | None = None


@dataclass(frozen=True)
class Structure:
    """A spring-mounted body: m x'' + c x' + k (x - rest) = F along each axis that is free.

    In a planar case all four are per metre of depth, whatever the reference depth.
    """

    mass: float | None = None
    damping: float | None = None
    stiffness: float | None = None
    rest: Vector | None = None  # the centre of the body's walls when the spring is slack

    def __post_init__(self) -> None:
        if self.rest is not None:
            object.__setattr__(self, "rest", tuple(map(float, self.rest)))


@dataclass(frozen=True)
class Conditions:
    density: float | None = None
    viscosity: float | None = None  # dynamic; 0 if inviscid
    steady: bool = True
    time_step: float | None = None
    axisymmetric: bool = False
    moving_mesh: bool = False
    viscous_model: str = "laminar"  # or "inviscid", "k-omega", "k-epsilon", "les" ...
    # What the plain incompressible equations leave out, in words: "compressible", "multiphase",
    # "rotating frame", "porous zone", "buoyancy", "source terms", "variable viscosity".
    other_physics: tuple[str, ...] = ()
    operating_pressure: float | None = None
    inflow: Vector | None = None  # the mean velocity over the main inlet
    boundaries: Mapping[str, Boundary] = field(default_factory=dict)
    body: tuple[str, ...] = ()  # the walls that forces are about; none in an internal flow
    reference: Reference = Reference()
    reports: tuple[ForceReport, ...] = ()
    structure: Structure = Structure()
