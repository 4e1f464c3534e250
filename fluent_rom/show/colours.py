"""The colours of lines, and the colour map and range of a field."""

from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.show.quantities import Q_CRITERION, VORTICITY

SOLID, INK, MODEL, FITTED, CURSOR = "#b9bcc0", "#1c1c1c", "#d1492e", "#e3ecf5", "#2a6fb0"
# These peak in the thin cells at a wall, and the full range would hide the flow.
PEAKED = (VORTICITY, "vorticity-mag", Q_CRITERION, "specific-diss-rate", "turb-diss-rate")


@dataclass(frozen=True)
class Colours:
    """A colour map over a range. `extend` names the ends that some values lie beyond."""

    map: str
    low: float
    high: float
    extend: str = "neither"

    @property
    def lines(self) -> str:
        """A colour that shows on this map."""
        return "white" if self.map == "viridis" else INK


def field_colours(name: str, values: Array, sizes: Array) -> Colours:
    """Diverging about zero if the field takes both signs. `sizes` are those of the cells."""
    if name in PEAKED:
        low, high = np.quantile(values, [0.005, 0.995], weights=sizes, method="inverted_cdf")
    else:
        low, high = values.min(), values.max()
    reach = max(-low, high)
    if both_signs(low, high):
        return _colours("RdBu_r", -reach, reach, values)
    return _colours("viridis", 0 if 0 < low < 0.05 * high else low, high, values)


def both_signs(low: float, high: float) -> bool:
    return min(-low, high) > 0.02 * max(-low, high)


def error_colours(errors: Array) -> Colours:
    reach = np.quantile(np.abs(errors), 0.999)
    return _colours("PuOr_r", -reach, reach, errors)


def _colours(name: str, low: float, high: float, values: Array) -> Colours:
    if high - low <= 1e-12 * abs(high):
        low, high = low - 0.01 * (abs(low) or 1), high + 0.01 * (abs(high) or 1)
    step = 10 ** np.floor(np.log10((high - low) / 20))
    low, high = step * np.floor(low / step), step * np.ceil(high / step)
    beyond = int(values.min() < low) + 2 * int(values.max() > high)
    return Colours(name, float(low), float(high), ("neither", "min", "max", "both")[beyond])
