"""A solver's result."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.flow.track import Track

if TYPE_CHECKING:
    import pandas as pd

SAME_TIME = 0.01  # of the gap to the nearest snapshot: Fluent's clock gathers round-off


class Case(Flow):
    """The snapshots of one run, in order of flow time, and its monitors.

    `histories` maps a file's name to its table, which has the columns "step" and "time" where
    the file gives them, then one for each report under Fluent's name for it. `track` is the path
    of a moving body, where one of them records it.
    """

    track: Track | None = None

    def __init__(
        self,
        name: str,
        geometry: Geometry | None,
        conditions: Conditions,
        stored: Sequence[Snapshot],
        *,
        histories: "Mapping[str, pd.DataFrame] | None" = None,
        notes: Sequence[str] = (),
        sources: Sequence[Path] = (),
    ) -> None:
        self.name, self._geometry, self.conditions = name, geometry, conditions
        self.stored = sorted(stored, key=lambda snapshot: snapshot.time)
        self.histories = {} if histories is None else histories
        self.notes, self.sources = list(notes), tuple(sources)
        self._times = np.array([snapshot.time for snapshot in self.stored], float)

    @property
    def has_geometry(self) -> bool:
        """False for a folder that holds monitors alone."""
        return self._geometry is not None

    @property
    def geometry(self) -> Geometry:
        if self._geometry is None:
            raise InputError(f"{self.name} holds no mesh or field. Add the case and data files.")
        return self._geometry

    @property
    def times(self) -> Array:
        return self._times

    def snapshot(self, time: float | None = None) -> Snapshot:
        if not self.stored:
            raise InputError(f"{self.name} has no snapshot. Put its data files beside the case.")
        if time is None or self.conditions.steady:
            return self.stored[-1]
        nearest = int(np.abs(self.times - time).argmin())
        gaps = np.diff(self.times[max(nearest - 1, 0) : nearest + 2])
        tolerance = SAME_TIME * gaps.min() if len(gaps) else 1e-4 * abs(time)
        if not abs(self.times[nearest] - time) <= tolerance:
            raise InputError(
                f"{self.name} has no snapshot at {time:g} s. Its {len(self.times)} snapshots span "
                f"{self.times[0]:g} to {self.times[-1]:g} s; the nearest is at "
                f"{self.times[nearest]:.9g} s."
            )
        return self.stored[nearest]

    def with_conditions(self, **changes: Any) -> "Case":
        """The same files under other conditions."""
        changed = copy(self)
        changed.conditions = replace(self.conditions, **changes)
        return changed

    def __repr__(self) -> str:
        return f"<Case {self.name}: {len(self.stored)} snapshots>"
