"""Values at scattered places and times: all that a fit knows of a flow's interior."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from fluent_rom.flow.fields import Array


@dataclass(frozen=True, eq=False)
class Samples:
    """One row a sample. `values` has a column for each field, NaN where it is not known.

    Rows at one position share a `place`. A place below the number of fluid cells is that cell.
    `weight` is the number of cells that a sample stands for, and 0 for a boundary value.
    """

    time: Array
    place: Array
    point: Array
    values: Array
    weight: Array

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def interior(self) -> Array:
        return self.weight > 0

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(*(getattr(self, column.name)[rows] for column in fields(self)))

    def __len__(self) -> int:
        return len(self.time)
