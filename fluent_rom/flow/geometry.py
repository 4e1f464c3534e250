"""Where a flow's values sit: on a mesh, or on a cloud of points that has no topology."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import Array

INLETS = ("velocity-inlet", "mass-flow-inlet", "pressure-inlet", "pressure-far-field", "inlet-vent")
OUTLETS = ("pressure-outlet", "outflow", "outlet-vent", "exhaust-fan", "mass-flow-outlet")
FAR_FIELD = "pressure-far-field"


@dataclass(frozen=True, eq=False)
class Surface:
    """Face centres and area vectors, which point out of the fluid. 2-D areas are per metre."""

    centres: Array
    areas: Array

    @cached_property
    def sizes(self) -> Array:
        return np.linalg.norm(self.areas, axis=1)

    @cached_property
    def normals(self) -> Array:
        return self.areas / np.where(self.sizes > 0, self.sizes, 1)[:, None]


class Geometry(ABC):
    """The places that carry values: the fluid's points, and the faces of named boundaries."""

    @property
    @abstractmethod
    def dimension(self) -> int: ...

    @property
    @abstractmethod
    def centres(self) -> Array:
        """The centres of the fluid cells in Fluent's order, or the points of a cloud."""

    @property
    @abstractmethod
    def boundaries(self) -> Mapping[str, str]:
        """Name to Fluent's zone type, for the face zones that bound the fluid."""

    @abstractmethod
    def surface(self, zone: str) -> Surface: ...

    @property
    def walls(self) -> list[str]:
        return [name for name, kind in self.boundaries.items() if kind == "wall"]


def same_centres(one: Geometry, other: Geometry) -> bool:
    return one is other or np.array_equal(one.centres, other.centres)


@dataclass(frozen=True, eq=False)
class Cloud(Geometry):
    """Points without a mesh, and the walls whose faces are known."""

    points: Array
    surfaces: Mapping[str, Surface] = field(default_factory=dict)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @property
    def centres(self) -> Array:
        return self.points

    @property
    def boundaries(self) -> Mapping[str, str]:
        return dict.fromkeys(self.surfaces, "wall")

    def surface(self, zone: str) -> Surface:
        if zone not in self.surfaces:
            raise unknown("The point cloud", "wall", zone, self.surfaces)
        return self.surfaces[zone]
