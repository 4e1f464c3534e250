"""Fluent's own report values, from the history files and the data files of a case."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fluent_rom.flow.conditions import ForceReport, Reference
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.loads import in_space
from fluent_rom.flow.references import Frame, unit_force, unit_moment

COEFFICIENTS = {"drag": "cd", "lift": "cl", "moment": "cm"}
CLOCKS = ["step", "time"]
DATA_FILES = "the data files"
SPIKE = 10  # times the usual change from one row to the next
FIRST_ROWS = 5  # an impulsive start is no spike


@dataclass(frozen=True, eq=False)
class Record:
    """The values of one report. `rows` has `value`, and `step` or `time` or both."""

    name: str
    source: str
    rows: pd.DataFrame
    definition: ForceReport | None

    @property
    def kind(self) -> str | None:
        """The key of COEFFICIENTS that the case, or failing that the name, suggests."""
        if self.definition is not None:
            return self.definition.kind
        words = _words(self.name)
        return next((kind for kind, short in COEFFICIENTS.items() if {kind, short} & words), None)

    @property
    def scaled(self) -> bool | None:
        """Whether the values are coefficients; None if nothing says."""
        if self.definition is not None:
            return self.definition.scaled
        words = _words(self.name)
        return bool(words & {*COEFFICIENTS.values(), "coef", "coeff", "coefficient"}) or None

    def at(self, steps: Array, times: Array) -> Array:
        """The values at these snapshots, and NaN where none was recorded."""
        by_step = "step" in self.rows and np.isfinite(steps).all()
        if not by_step and "time" not in self.rows:
            return np.full(len(times), np.nan)
        rows = self.rows.sort_values("step" if by_step else "time")
        clock = rows["step" if by_step else "time"].to_numpy(float)
        wanted = steps if by_step else times
        nearest = nearest_rows(clock, wanted)
        tolerance = 0.1 * np.median(np.diff(clock)) if len(clock) > 1 and not by_step else 0
        same = np.abs(clock[nearest] - wanted) <= tolerance
        return np.where(same, rows["value"].to_numpy()[nearest], np.nan)


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub(r"\bc[_-](?=[dlm]\b)", "c", name.lower())))


def nearest_rows(ascending: Array, wanted: Array) -> Array:
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, wanted)


def records(flow: Flow) -> list[Record]:
    """Every column of every history, then the values that were saved with the snapshots."""
    definitions = {report.name: report for report in flow.conditions.reports}
    found = []
    for source, history in getattr(flow, "histories", {}).items():
        clocks = [name for name in CLOCKS if name in history]
        if not clocks:
            continue
        history = history[history[clocks[0]] != 0]  # the initial value means nothing
        if (
            clocks == ["step"]
            and (times := _times_of(flow, history["step"].to_numpy())) is not None
        ):
            history, clocks = history.assign(time=times), CLOCKS
        for name in history.columns.difference(CLOCKS, sort=False):
            rows = history[clocks].assign(value=history[name]).reset_index(drop=True)
            if len(rows := rows[np.isfinite(rows["value"])]):
                found.append(Record(name, source, rows, definitions.get(name)))
    saved: dict[str, dict[int, float]] = {}
    for snapshot in getattr(flow, "stored", ()):
        for name, (step, value) in snapshot.monitors.items():
            saved.setdefault(name, {})[step] = value
    for name, values in saved.items():
        rows = pd.DataFrame({"step": list(values), "value": list(values.values())})
        found.append(Record(name, DATA_FILES, rows, definitions.get(name)))
    return found


def _times_of(flow: Flow, steps: Array) -> Array | None:
    """Flow times from step numbers, if the snapshots bear out a constant time step."""
    size = flow.conditions.time_step
    if size is None or (flow.conditions.steady and len(flow.times)):
        return None
    stored = [snapshot for snapshot in getattr(flow, "stored", ()) if snapshot.step is not None]
    origins = np.array([snapshot.time - snapshot.step * size for snapshot in stored] or [0.0])
    drift = 0.1 * size + 1e-4 * np.abs(flow.times).max(initial=0)
    return origins[-1] + steps * size if np.ptp(origins) <= drift else None


def load_of(record: Record, frame: Frame | None, flow: Flow) -> str | None:
    """Whether a record is the "drag", "lift" or "moment" of this frame, or None of them."""
    report = record.definition
    if frame is None:
        return record.kind
    if report is None:
        usual = frame.usual and set(frame.zones) == set(flow.conditions.body or frame.zones)
        return record.kind if usual else None
    if set(report.zones) != set(frame.zones):
        return None
    if report.kind != "moment":
        directions = {"drag": frame.drag, "lift": frame.lift}
    elif np.allclose(in_space(report.centre or (0,)), frame.centre):
        directions = {"moment": frame.axis}
    else:
        return None
    own = in_space(report.direction)
    return next((load for load, along in directions.items() if np.allclose(own, along)), None)


def multiples(load: str, frame: Frame, size: float) -> dict[str, float]:
    """The columns of a forces table as multiples of a record whose unit is `size` N or N m."""
    scaled = {
        COEFFICIENTS[load] + suffix: size / unit_of(load, reference)
        for suffix, reference in frame.references.items()
    }
    return scaled | {load: size}


def unit_of(load: str, reference: Reference) -> float:
    return unit_moment(reference) if load == "moment" else unit_force(reference)


def joined(columns: Sequence[tuple[Record, dict[str, float]]]) -> pd.DataFrame:
    """Records side by side, each as the named multiples of its values, and NaN where one ends."""
    clocks = [name for name in CLOCKS if all(name in record.rows for record, _ in columns)]
    if not clocks:
        return joined(columns[:1])
    parts = [
        r.rows.drop_duplicates(clocks[0], keep="last").set_index(clocks[0]) for r, _ in columns
    ]
    values = {
        name: part["value"] * factor
        for part, (_, factors) in zip(parts, columns, strict=True)
        for name, factor in factors.items()
    }
    if clocks == CLOCKS:
        values = {"time": pd.concat(parts)["time"].groupby(level=0).first()} | values
    table = pd.DataFrame(values).sort_index().reset_index()
    table.attrs["source"] = " and ".join(dict.fromkeys(record.source for record, _ in columns))
    return table


def history_tables(flow: Flow, frame: Frame | None, notes: list[str]) -> list[pd.DataFrame]:
    """For a flow without snapshots: drag, lift and moment as one table, then any other reports."""
    found = records(flow)
    chosen: dict[str, Record] = {}
    # Of several for one load the longest leads, and the rest follow in tables of their own.
    for record in sorted(found, key=lambda record: len(record.rows)):
        if load := load_of(record, frame, flow):
            chosen[load] = record
    columns = []
    for load in filter(chosen.__contains__, COEFFICIENTS):
        record = chosen[load]
        if record.scaled is None:
            notes.append(f"Nothing says whether {record.name!r} is a coefficient or in SI units.")
            columns.append((record, {f"fluent_{load}": 1.0}))
        elif frame is None:
            columns.append((record, {COEFFICIENTS[load] if record.scaled else load: 1.0}))
        elif record.scaled:
            size = unit_of(load, frame.reference)
            columns.append((record, multiples(load, frame, size) | {COEFFICIENTS[load]: 1.0}))
        else:
            columns.append((record, multiples(load, frame, 1.0)))
    rest = [r for r in found if r not in chosen.values() and (r.kind or not chosen)]
    if rest and not any(record.kind for record in found):
        notes.append("Nothing says that these reports are forces; they are shown as recorded.")
    tables = [joined([(record, {f"fluent_{record.name}": 1.0})]) for record in rest]
    return [joined(columns), *tables] if columns else tables


def find_spikes(values: pd.Series) -> Array:
    """A mask of the rows that leap out of line for up to three steps, as after a restart."""
    leap = (values - values.rolling(7, center=True, min_periods=1).median()).abs()
    usual = values.diff().abs().rolling(21, center=True, min_periods=11).median()
    # On a plateau of seven-digit numbers the usual change is zero.
    least = 0.02 * (values.quantile(0.9) - values.quantile(0.1)) + 1e-4 * values.abs().median()
    spikes = (leap > SPIKE * usual + least).to_numpy().copy()
    spikes[:FIRST_ROWS] = False
    return spikes
