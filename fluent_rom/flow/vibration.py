"""What a body's motion comes to: amplitude, frequency, reduced velocity and phase."""

from dataclasses import dataclass
from math import nan, pi, sqrt

import numpy as np
import pandas as pd

from fluent_rom.flow.cycles import Cycles
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.motion import free_axes, motion_cycles
from fluent_rom.flow.references import Frame

LIFTS = ("lift", "cl", "fluent_lift")
FEWEST_A_CYCLE = 4  # values of the lift, for its phase


@dataclass(frozen=True, eq=False)
class Vibration:
    """Pairs are along the drag, then along the lift. NaN stands for what cannot be known.

    Without cycles, `mean` and `amplitude` are those of the record's later half.
    """

    source: str
    cycles: Cycles | None
    mean: tuple[float, float]  # m
    amplitude: tuple[float, float]  # m, half of peak to peak
    diameter: float
    speed: float
    natural_frequency: float  # Hz, in a vacuum
    phase: float  # degrees by which the lift leads the cross-flow displacement, at `frequency`

    @property
    def frequency(self) -> float:
        """The fundamental in Hz. In-line motion runs at twice that."""
        return self.cycles.frequency if self.cycles else nan

    @property
    def amplitude_ratio(self) -> float:
        """Cross-flow amplitude over diameter."""
        return self.amplitude[1] / self.diameter

    @property
    def reduced_velocity(self) -> float:
        """U / (f D) with the natural frequency."""
        return self.speed / (self.natural_frequency * self.diameter)

    @property
    def true_reduced_velocity(self) -> float:
        """U / (f D) with the frequency of the motion."""
        return self.speed / (self.frequency * self.diameter)


def summarise_vibration(
    flow: Flow, frame: Frame | None, motion: pd.DataFrame, loads: pd.DataFrame, source: str
) -> Vibration:
    """`motion` is a table of `body_motion`, and `loads` one of forces, at any times."""
    motion = motion.sort_values("time").drop_duplicates("time")
    times, shifts = motion["time"].to_numpy(), motion.filter(like="displacement_").to_numpy()
    axes = np.array([frame.drag, frame.lift]) if frame else np.eye(2, 3)
    path = shifts @ axes[:, : shifts.shape[1]].T
    lift_times, lift = _lift(loads)
    if crosses := free_axes(path)[1]:
        cycles = motion_cycles(times, path[:, 1])
    else:  # in-line motion alone repeats twice in a cycle of the flow
        cycles = motion_cycles(lift_times, lift) or motion_cycles(times, path[:, 0])
    if cycles and not _spans(times, cycles):
        cycles = None
    cycle = cycles.waveform(times, path) if cycles else path[len(path) // 2 :]
    phase = nan
    if cycles and crosses and _spans(lift_times, cycles):
        pushed, moved = cycles.waveform(lift_times, lift)[:, 0], cycle[:, 1]
        phase = float(np.angle(np.fft.rfft(pushed)[1] / np.fft.rfft(moved)[1], deg=True))
    reference = (frame.body or frame.reference) if frame else flow.conditions.reference
    structure = flow.conditions.structure
    return Vibration(
        source,
        cycles,
        tuple(cycle.mean(axis=0).tolist()),
        tuple((np.ptp(cycle, axis=0) / 2).tolist()),
        reference.length or nan,
        reference.velocity or nan,
        sqrt(max(structure.stiffness or 0, 0) / (structure.mass or nan)) / (2 * pi) or nan,
        phase,
    )


def _lift(loads: pd.DataFrame) -> tuple[Array, Array]:
    name = next((name for name in LIFTS if name in loads and loads[name].notna().any()), None)
    if name is None or "time" not in loads:
        return np.empty(0), np.empty(0)
    rows = loads[["time", name]].dropna().sort_values("time").drop_duplicates("time")
    return rows["time"].to_numpy(), rows[name].to_numpy()


def _spans(times: Array, cycles: Cycles) -> bool:
    """Whether these times resolve one of the whole cycles or more."""
    phases = (times - cycles.end) * cycles.frequency
    inside = phases[(phases >= -cycles.count) & (phases <= 0)]
    return len(inside) > 0 and 0.9 < float(np.ptp(inside)) < len(inside) / FEWEST_A_CYCLE
