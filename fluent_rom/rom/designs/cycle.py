"""One run as a model of its own: its steady fields, or one cycle that begins where lift rises."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.cycles import Cycles, harmonic_count, settled_cycles
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import MASS_FLUX, Array, components
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.force_summary import SHEDS, summarise_forces
from fluent_rom.flow.forces import forces
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.model import Model, Modes

MOST_HARMONICS = 10
MOST_SNAPSHOTS, AT_ONCE = 128, 16
STILL = 1e-4  # the change over the last quarter of a run that has come to rest
PROBES = 32
LIVELY = 0.1  # a probe that swings less, beside the liveliest, does not set the phase


def condensed(case: Case, names: Sequence[str], probes: Array) -> Model:
    """The cell fields `names` and the boundaries' fields, in the flow time of the case."""
    if case.conditions.moving_mesh:
        raise InputError("its mesh moves in time.")
    return projected(case, names, *rhythm(case, probes))


def projected(
    case: Case, names: Sequence[str], basis: Harmonics, times: Array, cells: bool = True
) -> Model:
    """The least-squares fit of `basis` to the snapshots at `times`."""
    snapshots = list(case.snapshots(times))
    wanted = [*names, *components("wall-shear", case.dimension), MASS_FLUX]
    fields: list[tuple[str | None, str]] = [(None, name) for name in names if cells]
    for rim in case.geometry.boundaries:
        fields += [(rim, name) for name in wanted if snapshots[0].has([name], rim)]
    solve = np.linalg.pinv(basis(times)).astype(np.float32)
    modes: dict[str | None, dict[str, Modes]] = {zone: {} for zone, _ in fields}
    modes.setdefault(None, {})
    for start in range(0, len(times), AT_ONCE):
        some = slice(start, start + AT_ONCE)
        rows = [
            [snapshot.field(name, zone) for zone, name in fields] for snapshot in snapshots[some]
        ]
        for (zone, name), history in zip(fields, zip(*rows, strict=True), strict=True):
            if not start:
                empty = np.zeros((len(solve), len(history[0])), np.float32)
                modes[zone][name] = Modes(empty, float(np.mean(history[0], dtype=float)))
            own = modes[zone][name]
            own.shapes[:] += solve[:, some] @ (np.array(history, float) - own.level).astype("f4")
    conditions = replace(case.conditions, steady=not basis.count)
    return Model(
        case.name, case.geometry, conditions, method="pod", times=times, basis=basis, modes=modes
    )


def probe_places(case: Case) -> Array:
    """Where to watch a flow that has no body."""
    return np.random.default_rng(0).choice(case.geometry.centres, PROBES)


def rhythm(case: Case, probes: Array) -> tuple[Harmonics, Array]:
    """The harmonics of the settled flow, with their origin near its middle, and its snapshots."""
    times = case.times
    if case.conditions.steady:
        return Harmonics(), times[-1:]
    if len(times) < 3:
        raise InputError("it is transient and has under three snapshots. Save one cycle or more.")
    if case.conditions.body:
        summary = summarise_forces(case)
        return rhythm_of(times, _loads(summary.table), summary.statistics[0].cycles, SHEDS)
    signals = _velocities(case, times, probes)
    return rhythm_of(times, signals, settled_cycles(times, signals), LIVELY)


def rhythm_of(
    times: Array, signals: Array, cycles: Cycles | None, lively: float
) -> tuple[Harmonics, Array]:
    """As `rhythm`, from signals as columns."""
    last = signals[-max(len(times) // 4, 3) :]
    if np.ptp(last, axis=0).max() <= STILL * np.abs(last).max():
        return Harmonics(), times[-1:]
    if cycles is None:
        raise InputError("it has settled into neither a steady state nor a cycle. Run it longer.")
    rows = np.flatnonzero(times >= cycles.start - 1e-3 / cycles.frequency)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SNAPSHOTS])
    if len(rows) < 6 or np.ptp(times[rows]) * cycles.frequency < 0.8:
        raise InputError("its snapshots do not cover one settled cycle. Save more of them.")
    times, signals = times[rows], signals[rows]
    count = harmonic_count(times * cycles.frequency, min((len(rows) - 2) // 2, MOST_HARMONICS))
    basis = Harmonics(cycles.frequency, count, origin=float(times.mean()))
    return replace(basis, origin=_rising(basis, times, signals, lively)), times


def rise_of(run: Flow, basis: Harmonics, probes: Array) -> float:
    """The phase of `basis`, in cycles, at which `rhythm` would let a run's cycle begin."""
    times = basis.origin + np.arange(4 * MOST_HARMONICS) / (4 * MOST_HARMONICS * basis.frequency)
    if run.conditions.body:
        rise = _rising(basis, times, _loads(forces(run, times)), SHEDS)
    else:
        rise = _rising(basis, times, _velocities(run, times, probes), LIVELY)
    return (rise - basis.origin) * basis.frequency


def cells_at(flow: Flow, probes: Array) -> list[np.intp]:
    return [np.linalg.norm(flow.geometry.centres - at, axis=1).argmin() for at in probes]


def _velocities(flow: Flow, times: Array, probes: Array) -> Array:
    cells = cells_at(flow, probes)
    return np.array([s.vector("velocity")[cells].ravel() for s in flow.snapshots(times)], float)


def _loads(table: pd.DataFrame) -> Array:
    """Lift and drag; of the pressure alone where the shear is not known."""
    viscous = table[["lift_viscous", "drag_viscous"]].fillna(0).to_numpy()
    return table[["lift_pressure", "drag_pressure"]].to_numpy() + viscous


def _rising(basis: Harmonics, times: Array, signals: Array, lively: float) -> float:
    """When the first signal that swings rises through its mean; if often, nearest its sine."""
    swings = signals.std(axis=0)
    signal = signals[:, (swings > lively * swings.max()).argmax()]
    amplitudes = np.linalg.lstsq(basis(times), signal)[0]
    sine = -np.arctan2(amplitudes[1], amplitudes[1 + basis.count]) / (2 * np.pi)
    fine = basis.origin + (sine + np.linspace(-0.5, 0.5, 2001)) / basis.frequency
    values = basis(fine)[:, 1:] @ amplitudes[1:]
    rises = np.flatnonzero((values[:-1] < 0) & (values[1:] >= 0))
    at = rises[np.abs(rises - len(fine) // 2).argmin()]
    return float(np.interp(0, values[at : at + 2], fine[at : at + 2]))


def with_harmonics(shapes: Array, count: int) -> Array:
    """A mean, cosines and sines, filled up with zeros to `count` harmonics."""
    own = len(shapes) // 2
    padded = np.zeros((1 + 2 * count, shapes.shape[1]), shapes.dtype)
    padded[: 1 + own], padded[1 + count : 1 + count + own] = shapes[: 1 + own], shapes[1 + own :]
    return padded
