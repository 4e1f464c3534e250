"""The one idea: a solver's result and a model's prediction are both flows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, primitive
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.flow.summary import as_html, as_text

if TYPE_CHECKING:
    import torch

Times = float | Iterable[float] | None


class Flow(ABC):
    """Geometry and conditions, and fields at a time."""

    name: str
    conditions: Conditions
    notes: list[str]  # what a user should know about this flow, a sentence each
    sources: tuple[Path, ...] = ()  # the files behind it, which no output may replace

    @property
    @abstractmethod
    def geometry(self) -> Geometry:
        """The mesh or cloud; where it moves, each snapshot has its own."""

    @property
    @abstractmethod
    def times(self) -> Array:
        """The flow times that stand for this flow, ascending. A steady flow has the time 0."""

    @abstractmethod
    def snapshot(self, time: float | None = None) -> Snapshot:
        """The flow at `time`, by default the last of `times`."""

    @property
    def mesh(self) -> Mesh | None:
        return self.geometry if isinstance(self.geometry, Mesh) else None

    @property
    def dimension(self) -> int:
        return self.geometry.dimension

    def snapshots(self, times: Times = None) -> Iterator[Snapshot]:
        """The flow at each of `times`, by default at its own."""
        chosen = self.times if times is None else times
        chosen = list(chosen) if isinstance(chosen, Iterable) else [chosen]
        if not chosen:
            raise InputError(f"{self.name} has no snapshot. Put its data files beside the case.")
        return (self.snapshot(float(time)) for time in chosen)

    def array(self, names: Sequence[str] | None = None, times: Times = None) -> Array:
        """Cell values as (time, cell, field); by default velocity and pressure at all times."""
        names = names or primitive(self.dimension)
        return np.stack([snapshot.fields(names) for snapshot in self.snapshots(times)])

    def tensor(self, names: Sequence[str] | None = None, times: Times = None) -> "torch.Tensor":
        """`array` as one torch tensor."""
        import torch

        return torch.from_numpy(self.array(names, times))

    def __str__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
