"""What a peer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

from fluent_rom.flow.case import Case
from fluent_rom.flow.fields import Array


@dataclass(frozen=True, eq=False)
class Problem:
    """Samples of an unsteady 2-D flow in SI units. Only a full-field peer reads `case`'s fields."""

    case: Case
    times: Array  # of the training snapshots
    t: Array  # (sample,)
    x: Array  # (sample, 2)
    values: Array  # (sample, [u, v, p]), NaN where not known
    boundary: Array  # (sample,), True on boundary faces


@dataclass(frozen=True)
class Predictor:
    """Called with a flow time, it gives (cell, [u, v, p]) in SI units at the cell centres."""

    predict: Callable[[float], Array]
    size: int  # bytes of parameters
    description: str  # the settings that it ran with

    def __call__(self, time: float) -> Array:
        return self.predict(time)
