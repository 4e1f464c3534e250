"""Cells and faces are told by position, since a session's order follows its partitions."""

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array

CLEARLY_NEAREST = 0.25  # of the distance to the next nearest centre


def places(centres: Array, positions: Array) -> Array | None:
    """For each position the row of `centres` that it is; None unless they pair off one to one."""
    if len(centres) != len(positions) or not np.isfinite(positions).all():
        return None
    distances, rows = KDTree(centres).query(positions[:, : centres.shape[1]], k=2)
    clear = (distances[:, 0] < CLEARLY_NEAREST * distances[:, 1]).all()
    return rows[:, 0] if clear and np.bincount(rows[:, 0]).max() == 1 else None
