"""Drag and lift over time, ready for any kind of plot."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.flow.references import Frame, describe, unit_force

Zones = str | Iterable[str] | None

ROUND_OFF = 1e-5  # of the largest load
# For each load the columns of a forces table that can stand for it, the best first.
COLUMNS = {
    load: {
        short: symbol,
        load: f"{load} (N)",
        f"{short}_pressure": f"{symbol}, pressure part",
        f"{load}_pressure": f"{load} (N), pressure part",
    }
    for load, short, symbol in (("drag", "cd", "$C_D$"), ("lift", "cl", "$C_L$"))
}


@dataclass(frozen=True, eq=False)
class Trace:
    """Values and labels by "drag" and "lift". `frame` is None for histories without a case."""

    frame: Frame | None
    clock: str
    times: Array
    values: dict[str, Array]
    labels: dict[str, str]
    recorded: dict[str, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Trace":
        """From a table of `forces`: coefficients, or newtons where no references are known."""
        frame, values, labels = table.attrs["frame"], {}, {}
        for load, columns in COLUMNS.items():
            known = (name for name in columns if name in table and table[name].notna().any())
            if name := next(known, None):
                values[load] = table[name].to_numpy()
                labels[load] = columns[name] if frame or name != load else f"{load}, as recorded"
        if not values:
            raise InputError("There is no drag or lift to plot. Add the case and its data files.")
        clock, label = ("time", "flow time (s)") if "time" in table else ("step", "step")
        return cls(frame, label, table[clock].to_numpy(), values, labels)

    @classmethod
    def along(cls, flow: Flow, times: Times = None, zones: Zones = None) -> "Trace":
        """A flow's own forces, joined by Fluent's history where that is finer and agrees."""
        summary = summarise_forces(flow, times, zones)
        trace = cls.of(summary.table)
        for found in summary.comparisons:
            rows, load = found.record.rows, found.load or ""
            if not (summary.frame and trace.labels.get(load, "").endswith("$") and "time" in rows):
                continue
            rows = rows[rows["time"].between(trace.times[0], trace.times[-1])]
            if np.isfinite(found.size) and len(rows) > len(trace.times):
                values = rows["value"] * found.size / unit_force(summary.frame.reference)
                trace.recorded[load] = rows["time"].to_numpy(), values.to_numpy()
        return trace

    def line(self, load: str) -> tuple[Array, Array]:
        return self.recorded.get(load, (self.times, self.values[load]))

    def body_factor(self, load: str) -> float | None:
        """What turns the coefficient into that of the real body, where the two differ."""
        if self.frame is None or self.frame.body is None or "$" not in self.labels[load]:
            return None
        return unit_force(self.frame.reference) / unit_force(self.frame.body)

    def level_range(self, load: str) -> tuple[float, float] | None:
        """An axis for a load that is constant but for round-off, which would else fill the plot."""
        size = max(np.abs(values).max() for values in self.values.values())
        middle = self.values[load].mean()
        level = np.ptp(self.line(load)[1]) < ROUND_OFF * size
        return (middle - 0.01 * size, middle + 0.01 * size) if level else None

    def last_values(self) -> str:
        last = np.array([values[-1] for values in self.values.values()])
        last[np.abs(last) < 1e-9 * np.abs(last).max()] = 0
        return ", ".join(
            f"{self.labels[load]} = {value:.5g}"
            + (f" (real body {by * value:.5g})" if (by := self.body_factor(load)) else "")
            for load, value in zip(self.values, last, strict=True)
        )

    def caption(self) -> str:
        """The walls, and the values behind each set of coefficients."""
        if self.frame is None:
            return "As Fluent recorded them."
        names = ("density", "velocity", "area")
        caption = f"Forces on {', '.join(self.frame.zones)}."
        if np.isfinite(unit_force(self.frame.reference)):
            caption += f" References: {describe(self.frame.reference, names)}."
        if self.recorded:
            caption += " The dark line is the solver's report file."
        if self.frame.body:
            caption += f"\nFor the real body and inflow: {describe(self.frame.body, names)}."
        return caption.replace("kg/m3", "kg/m³").replace(" m2", " m²")
