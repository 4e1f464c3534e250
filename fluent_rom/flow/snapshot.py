"""A flow at one time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.overset import CELL_TYPE, is_overset, surely_live


class Snapshot(ABC):
    """Fields at one time, loaded or computed one by one and not kept.

    `zone` names a boundary or a cell zone; None stands for all fluid cells in Fluent's order.
    "x-wall-shear" and its siblings are the stress of the fluid on a wall, in Pa. "mass-flux"
    is the flow out of the fluid through each boundary face in kg/s: per metre of depth in a planar
    case, and through the whole ring in an axisymmetric one. `monitors` maps the name of each of
    Fluent's own reports to the (step, value) that was saved with the snapshot; that step may be
    older than the snapshot's. A steady snapshot's step is its iteration.
    """

    time: float
    step: int | None = None
    monitors: Mapping[str, tuple[int, float]] = MappingProxyType({})

    @property
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @abstractmethod
    def names(self, zone: str | None = None) -> list[str]:
        """The fields that `zone` has."""

    @abstractmethod
    def field(self, name: str, zone: str | None = None) -> Array:
        """One finite value for each cell or face, or an InputError."""

    @property
    def reads_in_parallel(self) -> bool:
        """Whether it is safe, and pays, to read this and its like on several threads."""
        return False

    @property
    def mesh(self) -> Mesh | None:
        return self.geometry if isinstance(self.geometry, Mesh) else None

    def node_values(self) -> Mapping[str, Array]:
        """The fluid's fields as the file holds them, if it holds them at nodes."""
        return {}

    def live_cells(self) -> Array | None:
        """Which fluid cells hold a solution of their own; None where all do.

        On an overset mesh the dead and the receptor cells hold none, and they change with time.
        """
        if self.has([CELL_TYPE]):
            return self.field(CELL_TYPE) > 0.5
        return surely_live(self.mesh) if self.mesh and is_overset(self.mesh) else None

    def has(self, names: Sequence[str], zone: str | None = None) -> bool:
        return set(names) <= set(self.names(zone))

    def fields(self, names: Sequence[str], zone: str | None = None) -> Array:
        """Several fields as the columns of one array."""
        return np.column_stack([self.field(name, zone) for name in names])

    def vector(self, name: str, zone: str | None = None) -> Array:
        """The components of "velocity" or "wall-shear" as columns."""
        return self.fields(components(name, self.geometry.dimension), zone)
