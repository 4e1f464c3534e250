"""The path of a body, known at a series of times."""

from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.fields import Array

ROUND_OFF = 0.1  # of a step: a history and a data file write one time with other digits


@dataclass(frozen=True, eq=False)
class Track:
    """The centre of the body's walls and its velocity, as (time, axis), at ascending times."""

    times: Array
    positions: Array
    velocities: Array
    source: str = ""

    def within(self, times: Array) -> Array:
        slack = ROUND_OFF * np.diff(self.times).min() if len(self.times) > 1 else 0.0
        return (times >= self.times[0] - slack) & (times <= self.times[-1] + slack)

    def covers(self, times: Array) -> bool:
        return bool(len(times) and self.within(times).all())

    def at(self, times: Array) -> tuple[Array, Array]:
        """Positions and velocities, straight between the rows."""
        position, velocity = (
            np.column_stack([np.interp(times, self.times, column) for column in values.T])
            for values in (self.positions, self.velocities)
        )
        return position, velocity


def derivative(times: Array, values: Array, degree: int = 5) -> Array:
    """The rate of change of (time, series), from a spline through it."""
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(times, values, k=min(degree, len(times) - 1))(times, 1)
