"""Time-mean, RMS and phase-averaged fields, as flows like any other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.case import Case
from fluent_rom.flow.cycles import TOLERANCE, Cycles, settled_cycles
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import Array, components, primitive
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot

KINDS = {"mean": "time mean", "rms": "RMS about the time mean", "phase": "phase average"}
RMS = "-rms"
PHASES = 24
WATCHED_CELLS = 64
ROUGHLY = 0.3  # cycles that differ by this much still share a phase

Key = tuple[str, str | None]  # a field and its zone


def statistic(
    flow: Flow, kind: str, times: Times = None, *, frequency: float | None = None
) -> "Statistic":
    """The "mean", the "rms" about it, or the "phase" average of every field.

    Without `times` it covers the whole cycles in which the flow has settled, or else the whole
    run. RMS fields end in "-rms". The phase average has 24 snapshots, at the times of the last
    cycle; its `frequency` in Hz is by default found from the velocity.
    """
    return statistics([flow], kind, times, frequency=frequency)[0]


def statistics(
    flows: Sequence[Flow], kind: str, times: Times = None, *, frequency: float | None = None
) -> list["Statistic"]:
    """`statistic` for several flows, all over the window and the cycles of the last one."""
    from fluent_rom.flow.scores import predicts

    flow = flows[-1]
    if kind not in KINDS:
        raise unknown(flow.name, "statistic", kind, KINDS)
    shared = [time for time in flow.times if predicts(flows[0], time)] if times is None else times
    stamps = np.unique([snapshot.time for snapshot in flow.snapshots(shared)])
    if len(stamps) < 2:
        raise InputError(f"The {KINDS[kind]} of {flow.name} needs several times, and it has one.")
    cycles = None
    if frequency is not None:
        cycles = _cycles_at(frequency, stamps, flow.name)
    elif times is None or kind == "phase":
        cycles = _find_cycles(flow, stamps, kind)
    window = _Window.of(stamps, cycles, kind)
    return [Statistic(each, kind, window) for each in flows]


def _cycles_at(frequency: float, times: Array, name: str) -> Cycles:
    count = frequency * np.ptp(times) + 1e-3
    if not 1 <= count <= len(times) / 3:
        raise InputError(
            f"--frequency {frequency:g} does not suit {name}. Its {len(times)} snapshots resolve "
            f"{1 / np.ptp(times):.3g} to {len(times) / 3 / np.ptp(times):.3g} Hz."
        )
    return Cycles(frequency, times[0], times[-1], int(count))


def _find_cycles(flow: Flow, times: Array, kind: str) -> Cycles | None:
    last = flow.snapshot(times[-1])
    names = [n for n in components("velocity", flow.dimension) if last.has([n])] or last.names()[:1]
    cells = np.random.default_rng(0).permutation(len(last.geometry.centres))[:WATCHED_CELLS]
    snapshots = read_ahead(flow.snapshots(times), {None: names})
    signals = np.array([np.ravel([s.field(n)[cells] for n in names], "F") for s in snapshots])
    cycles = settled_cycles(times, signals, TOLERANCE) or settled_cycles(times, signals, ROUGHLY)
    if cycles is None and kind == "phase":
        raise InputError(f"{flow.name} shows no two like cycles to average. Give --frequency.")
    return cycles


@dataclass(frozen=True, eq=False)
class _Window:
    """The result at each of `stamps` is one row of `weights` applied to the flow at `times`."""

    times: Array
    weights: Array
    stamps: Array
    extent: str

    @classmethod
    def of(cls, times: Array, cycles: Cycles | None, kind: str) -> "_Window":
        if cycles is None:
            spans = np.diff(times)
            weights = (np.r_[spans, 0] + np.r_[0, spans]) / (2 * spans.sum())
            return cls(times, weights[None], np.zeros(1), f"{times[0]:g} to {times[-1]:g} s")
        period = 1 / cycles.frequency
        start = cycles.end - cycles.count * period
        times = times[times >= start - 1e-6 * period]
        # The waveform is linear in the signal, so that of a unit pulse gives a snapshot's weights.
        pulses = (np.eye(len(times), 256, -first) for first in range(0, len(times), 256))
        weights = np.hstack([cycles.waveform(times, p, PHASES) for p in pulses])[:, : len(times)]
        extent = f"{cycles.count} cycles of {cycles.frequency:.5g} Hz up to {cycles.end:g} s"
        if kind != "phase":
            return cls(times, weights.mean(axis=0, keepdims=True), np.zeros(1), extent)
        return cls(times, weights, cycles.end + period * (np.arange(PHASES) / PHASES - 1), extent)


class Statistic(Case):
    """Fields are computed when first asked for, in one pass with those that are stored nearby."""

    def __init__(self, flow: Flow, kind: str, window: _Window) -> None:
        self.kind, self.meaning = kind, f"{KINDS[kind]} over {window.extent}"
        self._flow, self._window = flow, window
        self._last = flow.snapshot(window.times[-1])
        self._fields: dict[Key, Array] = {}
        stored = [_Averaged(self, row, float(time)) for row, time in enumerate(window.stamps)]
        notes = [*flow.notes, f"This is the {self.meaning}."]
        if flow.conditions.moving_mesh:
            notes.append("The averages follow the cells as the mesh moves.")
        conditions = flow.conditions
        if kind != "phase":
            conditions = replace(conditions, steady=True, moving_mesh=False)
        super().__init__(
            flow.name, stored[-1].geometry, conditions, stored, notes=notes, sources=flow.sources
        )

    def geometry_at(self, row: int) -> Geometry:
        mesh = self._flow.mesh
        if mesh is None or not self._flow.conditions.moving_mesh:
            return self._flow.geometry
        return mesh.moved(lambda: self._nodes[row].reshape(mesh.nodes.shape))

    def names(self, zone: str | None) -> list[str]:
        names = self._last.names(zone)
        if self.kind != "rms":
            return names
        return [name + RMS for name in names if not name.startswith("expected-")]

    def values(self, name: str, zone: str | None) -> Array:
        """A field at every stamp."""
        if name not in self.names(zone):
            raise unknown(f"Zone {zone}" if zone else self.name, "field", name, self.names(zone))
        key = name.removesuffix(RMS) if self.kind == "rms" else name, zone
        if key not in self._fields:
            self._average(key)
        return self._fields[key]

    def _average(self, asked: Key) -> None:
        """All boundaries share a pass over the files, and so do velocity and pressure."""
        usual, last = primitive(self.dimension), self._last
        wanted: dict[str | None, list[str]] = {asked[1]: [asked[0]]}
        if asked[1] in last.geometry.boundaries:
            wanted = {zone: last.names(zone) for zone in last.geometry.boundaries}
        elif asked[0] in usual:
            wanted = {asked[1]: [name for name in usual if last.has([name], asked[1])]}
        sums = {(n, z): self._moments(last.field(n, z)) for z in wanted for n in wanted[z]}
        for snapshot in read_ahead(self._flow.snapshots(self._window.times), wanted):
            for key in list(sums):
                if key == asked or snapshot.has([key[0]], key[1]):
                    sums[key].add(snapshot.field(*key))
                else:
                    del sums[key]
        self._fields |= {k: s.rms() if self.kind == "rms" else s.mean() for k, s in sums.items()}

    @cached_property
    def _nodes(self) -> Array:
        moments = self._moments(self._last.mesh.nodes.ravel())  # type: ignore[union-attr]
        for snapshot in self._flow.snapshots(self._window.times):
            moments.add(snapshot.mesh.nodes.ravel())  # type: ignore[union-attr]
        return moments.mean()

    def _moments(self, last: Array) -> "_Moments":
        return _Moments(self.name, np.asarray(last, float), self._window.weights)


class _Moments:
    """Summed about the last snapshot, so that a level such as 101325 Pa costs no digits."""

    def __init__(self, name: str, level: Array, weights: Array) -> None:
        self.name, self.level, self.columns = name, level, iter(weights.T)
        self.sums, self.squares = np.zeros((len(weights), len(level))), np.zeros(len(level))

    def add(self, values: Array) -> None:
        if len(values) != len(self.level):
            raise InputError(f"{self.name} is remeshed. Choose --times with one mesh.")
        column, change = next(self.columns), values - self.level
        for row, weight in zip(self.sums, column, strict=True):
            row += weight * change
        self.squares += column[0] * change**2

    def mean(self) -> Array:
        return self.sums + self.level

    def rms(self) -> Array:
        return np.sqrt(np.maximum(self.squares - self.sums[:1] ** 2, 0))


@dataclass(eq=False)
class _Averaged(Snapshot):
    statistic: Statistic
    row: int
    time: float

    @cached_property
    def geometry(self) -> Geometry:
        return self.statistic.geometry_at(self.row)

    def names(self, zone: str | None = None) -> list[str]:
        return self.statistic.names(zone)

    def field(self, name: str, zone: str | None = None) -> Array:
        return self.statistic.values(name, zone)[self.row]
