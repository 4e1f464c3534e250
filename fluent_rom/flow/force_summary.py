"""What a table of forces comes to: statistics over settled cycles, and Fluent's own values."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fluent_rom.flow.conditions import Reference
from fluent_rom.flow.cycles import JITTER, TOLERANCE, Cycles, settled_cycles
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.forces import forces, forces_in
from fluent_rom.flow.loads import add_note, in_space
from fluent_rom.flow.monitors import (
    CLOCKS,
    DATA_FILES,
    Record,
    find_spikes,
    history_tables,
    joined,
    load_of,
    multiples,
    records,
    unit_of,
)
from fluent_rom.flow.motion import track_of
from fluent_rom.flow.references import Direction, Frame
from fluent_rom.flow.vibration import Vibration, summarise_vibration

AGREES = 0.01  # of the load itself
NEGLIGIBLE = 1e-4  # of the whole force
SHEDS = 0.01  # the least swing across the stream, of that along it
SPIKES_NAMED = 5
NO_LOADS = ("reference_", "displacement_", "velocity_")


@dataclass(frozen=True, eq=False)
class Statistics:
    """One series of loads, by column. The means and amplitudes are empty without cycles."""

    source: str
    last: dict[str, float]  # with the step or the time
    cycles: Cycles | None
    mean: dict[str, float]
    amplitude: dict[str, float]  # half of peak to peak
    strouhal: dict[str, float]  # "strouhal", and "strouhal_body" if the references do not fit


@dataclass(frozen=True, eq=False)
class Comparison:
    """One of Fluent's reports, and the same integrated here, for each row of the table."""

    record: Record
    load: str | None  # which of the table's loads it is
    fluent: Array  # NaN where Fluent has no value
    own: Array
    size: float  # of the record's unit in N or N m; NaN if it is unknown or the two disagree

    @property
    def rows(self) -> Array:
        return np.flatnonzero(np.isfinite(self.fluent))


@dataclass(frozen=True, eq=False)
class ForceSummary:
    table: pd.DataFrame  # of `forces`, with `fluent_NAME` and `difference_NAME` for each report
    frame: Frame | None  # None for histories without a case
    statistics: list[Statistics]  # the best source first
    comparisons: list[Comparison]
    notes: list[str]
    vibration: Vibration | None = None  # of walls that move


def summarise_forces(
    flow: Flow,
    times: Times = None,
    zones: str | Iterable[str] | None = None,
    **directions: Direction,
) -> ForceSummary:
    """`forces`, with its statistics and Fluent's own values.

    Statistics come from Fluent's histories where those are finer than the snapshots and agree
    with them, unless `times` are given.
    """
    table = forces(flow, times, zones, **directions)
    frame, notes = table.attrs["frame"], table.attrs["notes"]
    if not len(flow.times):
        others = history_tables(flow, frame, [])[1:] if times is None else []
        alone = [_statistics(series, flow, frame, notes) for series in (table, *others)]
        return ForceSummary(table, frame, alone, [], notes, _vibration(flow, table, table, times))

    found = _comparisons(flow, frame, table, notes)
    statistics, finest = [_statistics(table, flow, frame, notes)], table
    usable = {
        comparison.load: (comparison.record, multiples(comparison.load, frame, comparison.size))
        for comparison in sorted(found, key=lambda comparison: len(comparison.record.rows))
        if comparison.load
        and np.isfinite(comparison.size)
        and "time" in comparison.record.rows
        and len(comparison.record.rows) > len(table)
    }
    if usable and times is None and not flow.conditions.steady:
        recorded = joined(list(usable.values()))
        finer = _statistics(recorded, flow, frame, notes)
        finest = recorded if "lift" in usable else table
        ranked = sorted([finer, *statistics], key=lambda s: (not s.strouhal, not s.cycles))
        complete = ranked[0] is finer and {"drag", "lift"} <= usable.keys()
        statistics = [finer] if complete else ranked

    best = {c.record.name: c for c in sorted(found, key=_merit) if len(c.rows)}
    for name, comparison in best.items():
        table[f"fluent_{name}"] = comparison.fluent
        table[f"difference_{name}"] = comparison.own - comparison.fluent
    vibration = _vibration(flow, table, finest, times)
    return ForceSummary(table, frame, statistics, list(best.values()), notes, vibration)


def _vibration(
    flow: Flow, table: pd.DataFrame, loads: pd.DataFrame, times: Times
) -> Vibration | None:
    """From the motion history where that is finer than the table, unless `times` are given."""
    if "displacement_x" not in table:
        return None
    frame, motion = table.attrs["frame"], table.dropna(subset="displacement_x")
    track = track_of(flow, frame.zones if frame else flow.conditions.body)
    source = f"{len(motion)} snapshots"
    if track and times is None and (len(track.times) > len(motion) or not len(flow.times)):
        # The table has settled where displacements count from, which may take every snapshot.
        shared = motion[track.within(motion["time"].to_numpy())].iloc[:1]
        names = list(motion.filter(like="displacement_"))
        origin = track.at(shared["time"].to_numpy())[0] - shared[names].to_numpy()
        motion = pd.DataFrame(track.positions - origin, columns=names).assign(time=track.times)
        source = track.source
    return summarise_vibration(flow, frame, motion, loads, source) if len(motion) > 2 else None


def _merit(comparison: Comparison) -> tuple[bool, int, bool]:
    in_history = comparison.record.source != DATA_FILES
    return bool(np.isfinite(comparison.size)), len(comparison.rows), in_history


def _comparisons(
    flow: Flow, frame: Frame, table: pd.DataFrame, notes: list[str]
) -> list[Comparison]:
    """The reports that are about these walls, or some of them."""
    found = records(flow)
    if not found:
        return []
    times = table["time"].to_numpy()
    steps = np.array([snapshot.step for snapshot in flow.snapshots(times)], float)
    whole = np.hypot(table["drag"], table["lift"]).max()
    comparisons = []
    for record in found:
        load, report = load_of(record, frame, flow), record.definition
        fluent = record.at(steps, times)
        common = np.isfinite(fluent)
        if load:
            kind, own = load, table[load].to_numpy()
        elif report and set(report.zones) <= set(frame.zones) and common.any():
            along, centre = in_space(report.direction), in_space(report.centre or (0,))
            its = replace(frame, zones=report.zones, drag=along, axis=along, centre=centre)
            kind, own = "moment" if report.kind == "moment" else "drag", np.full(len(times), np.nan)
            own[common] = forces_in(its, flow, times[common])[kind]
        else:
            continue
        unit = unit_of(kind, frame.reference)
        sizes = {True: [unit], False: [1.0], None: [1.0, unit]}[record.scaled]
        common &= np.isfinite(own)
        size = min(sizes, key=lambda size: np.abs(own - size * fluent)[common].sum())
        if common.any() and np.isfinite(size):
            scale = whole * (frame.reference.length or 1 if kind == "moment" else 1)
            checked = _checked_size(record, own[common], fluent[common], size, scale, notes)
        else:
            checked = np.nan if record.scaled is None else size
        comparisons.append(Comparison(record, load, fluent, own / size, checked))
    return comparisons


def _checked_size(
    record: Record, own: Array, fluent: Array, size: float, scale: float, notes: list[str]
) -> float:
    """The size of the record's unit, as the snapshots bear it out."""
    if np.abs(own - size * fluent).max() <= AGREES * np.abs(own).max() + NEGLIGIBLE * scale:
        return size
    fitted = own @ fluent / (fluent @ fluent or np.nan)
    lead = f"Fluent's {record.name} in {record.source}"
    if len(own) > 2 and np.abs(own - fitted * fluent).max() <= AGREES / 10 * np.abs(own).max():
        notes.append(f"{lead} is {size / fitted:.6g} times ours: its reference values differ.")
        return float(fitted)
    notes.append(
        f"{lead} does not agree with the snapshots, and is left out of the statistics. It may be "
        "from another run, or have other walls or reference values."
    )
    return np.nan


def _statistics(
    table: pd.DataFrame, flow: Flow, frame: Frame | None, notes: list[str]
) -> Statistics:
    source = table.attrs.get("source")
    loads = [name for name in table if not name.startswith(NO_LOADS) and name not in CLOCKS]
    clocks = [name for name in CLOCKS if name in table]
    series = table[clocks + [name for name in loads if table[name].notna().any()]]
    series = series.dropna() if series.notna().all(axis=1).any() else series.dropna(axis=1)
    series = series.sort_values(clocks[-1]).drop_duplicates(clocks[-1], keep="last")
    signals = _signals(series)
    if source:
        series = _without_spikes(series, signals, source, notes)
    last = {name: float(value) for name, value in series.iloc[-1].items()}
    source = source or f"{len(table)} snapshot" + "s" * (len(table) > 1)
    iterations = flow.conditions.steady and len(flow.times)
    if "time" not in series or iterations or not signals:
        return Statistics(source, last, None, {}, {}, {})
    times = series["time"].to_numpy()
    cycles = _cycles(times, series[signals].to_numpy(), notes)
    if cycles is None:
        return Statistics(source, last, None, {}, {}, {})
    values = series.drop(columns=clocks)
    cycle = pd.DataFrame(cycles.waveform(times, values.to_numpy()), columns=values.columns)
    amplitude = (cycle.max() - cycle.min()) / 2
    # The drag alone swings at twice the frequency of shedding.
    across = [name for name in signals if {"lift", "cl", "side"} & set(name.split("_"))]
    strouhal = {}
    if across and amplitude[across].max() > SHEDS * amplitude[signals].max():
        references = frame.references if frame else {"": flow.conditions.reference}
        strouhal = _strouhal(cycles.frequency, references, notes)
    return Statistics(source, last, cycles, cycle.mean().to_dict(), amplitude.to_dict(), strouhal)


def _cycles(times: Array, signals: Array, notes: list[str]) -> Cycles | None:
    """The settled cycles, or a far longer run of them that jitter but do not drift."""
    exact, longer = settled_cycles(times, signals), JITTER / TOLERANCE
    if exact and longer * exact.count > exact.frequency * np.ptp(times):
        return exact
    rough = settled_cycles(times, signals, JITTER)
    if rough is None or rough.count < longer * (exact.count if exact else 1):
        return exact
    add_note(notes, f"The cycles are not all alike: they differ by up to {JITTER:.0%}.")
    return rough


def _signals(series: pd.DataFrame) -> list[str]:
    """The columns in which to look for cycles, which share a unit."""
    forces = ("drag", "lift", "side")
    others = series.columns.difference(CLOCKS, sort=False)[:1]
    choices = (
        forces,
        [f"{name}_pressure" for name in forces],
        ("cd", "cl"),
        ("fluent_drag", "fluent_lift"),
        others,
    )
    return max(([name for name in names if name in series] for names in choices), key=len)


def _without_spikes(
    series: pd.DataFrame, signals: list[str], source: str, notes: list[str]
) -> pd.DataFrame:
    spikes = np.any([find_spikes(series[name]) for name in signals], axis=0)
    if not spikes.any():
        return series
    clock, form = ("time", "{:.6g} s") if "time" in series else ("step", "step {:.0f}")
    places = series[clock][spikes & ~np.r_[False, spikes[:-1]]]
    named = ", ".join(map(form.format, places[:SPIKES_NAMED]))
    more = f" and {len(places) - SPIKES_NAMED} more" * (len(places) > SPIKES_NAMED)
    notes.append(f"Spikes in {source}, at {named}{more}, are left out of the statistics.")
    return series[~spikes]


def _strouhal(
    frequency: float, references: dict[str, Reference], notes: list[str]
) -> dict[str, float]:
    numbers = {
        f"strouhal{suffix}": frequency * reference.length / reference.velocity
        for suffix, reference in references.items()
        if reference.length and reference.velocity
    }
    if not numbers:
        known = references[""]
        needs = [name for name in ("length", "velocity") if not getattr(known, name)]
        options = " and ".join(f"--reference-{name}" for name in needs)
        add_note(notes, f"A Strouhal number needs {options}.")
    return numbers
