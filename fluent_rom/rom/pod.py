"""The `pod` method: proper orthogonal decomposition of the full fields.

This is the method of snapshots. The inner products between snapshots give the coefficients, and
also the error of any prediction, which is a weighted sum of snapshots. They are taken from a
random sketch of each large field, so that a second pass over the files, for the modes, is all
that a case too large for memory costs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import MASS_FLUX, PRESSURE, Array, components, primitive
from fluent_rom.flow.scores import NEGLIGIBLE, outlet_level, outlets_of
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.rom.basis import Harmonics, TimeBasis
from fluent_rom.rom.model import Model, Modes
from fluent_rom.rom.pod_basis import fit_coefficients

MOST_KEPT = 2**26  # single-precision values of snapshots in memory at once, and of sketches
MOST_IN_MODES = 2**27  # values in the modes, unless that leaves fewer than FEWEST_MODES
FEWEST_MODES = 24
SKETCH = 2**15  # values of a field; inner products are then right to about 1 %
TRUNCATION = 1e-5  # what the modes may leave out, relative to the fields
HELD_OUT = 0.025  # of the snapshots at a time: more would spoil a record of two periods


def fit_pod(case: Case, times: Array, names: Sequence[str]) -> Model:
    """Model the cell fields `names` and the stored boundary fields, from snapshots at `times`."""
    record = _Record(case, times, names, boundaries=True)
    basis, weights = record.decompose(np.arange(len(record.times)))
    notes = []
    if np.isfinite(basis.span[1]):
        notes.append(
            f"The flow has not settled into a cycle or a steady state by {basis.span[1]:g} s, "
            "so the model gives no forecast."
        )
    return Model(
        case.name,
        case.geometry,
        case.conditions,
        method="pod",
        times=record.times,
        basis=basis,
        card={"modes": len(weights), "held_out": record.held_out()},
        modes=record.modes(weights),
        notes=notes,
        sources=case.sources,
    )


def pod_error(case: Case, times: Array, names: Sequence[str]) -> dict[str, float]:
    """Each field's relative L2 error on held-out snapshots; empty with fewer than three."""
    return _Record(case, times, names, boundaries=False).held_out()["errors"]


@dataclass(frozen=True)
class _Products:
    """For each field: inner products as (time, time), and each snapshot's squared norm."""

    changes: Array  # of the differences from the first snapshot
    scored: Array  # the same, without a pressure level that the score ignores
    sizes: Array


class _Record:
    """The snapshots as rows of their differences from the first, with all fields end to end."""

    def __init__(self, case: Case, times: Array, names: Sequence[str], boundaries: bool) -> None:
        self.case, self.names = case, list(names)
        by_time = {snapshot.time: snapshot for snapshot in case.snapshots(times)}
        self.times = np.array(sorted(by_time))
        self.snapshots = [by_time[time] for time in self.times]
        self.fields: list[tuple[str | None, str]] = [(None, name) for name in names]
        if boundaries:
            self.fields += _boundary_fields(self.snapshots[0])
        self.first = [self.snapshots[0].field(name, zone) for zone, name in self.fields]
        ends = list(accumulate(len(values) for values in self.first))
        self.columns = [slice(e - len(v), e) for e, v in zip(ends, self.first, strict=True)]
        self.width = ends[-1]
        self._kept: Array | None = None
        self.outlet_levels: dict[float, float | None] = {}
        self._incomplete: set[tuple[str | None, str]] = set()  # boundary fields that some lack

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """As many rows at a time as memory allows. If that is all, they are read only once."""
        total = len(self.times)
        if self._kept is not None:
            yield slice(0, total), self._kept
            return
        count = min(max(MOST_KEPT // self.width, 1), total)
        block = np.empty((count, self.width), np.float32)
        wanted = {zone: [n for z, n in self.fields if z == zone] for zone, _ in self.fields}
        outlets = dict.fromkeys(outlets_of(self.case.geometry), (PRESSURE,))
        for index, snapshot in enumerate(read_ahead(self.snapshots, outlets | wanted)):
            row = index % count
            self._read(snapshot, block[row])
            if row == count - 1 or index == total - 1:
                self._kept = block if count == total else None
                yield slice(index - row, index + 1), block[: row + 1]

    def _read(self, snapshot: Snapshot, row: Array) -> None:
        """Take all that is needed of a snapshot at once, while its file is at hand."""
        stored = cache(snapshot.names)
        for (zone, name), first, columns in zip(self.fields, self.first, self.columns, strict=True):
            if zone is None or name in stored(zone):
                row[columns] = snapshot.field(name, zone) - first
            else:
                row[columns] = 0
                self._incomplete.add((zone, name))
        self.outlet_levels[snapshot.time] = outlet_level(self.case, snapshot)

    @cached_property
    def products(self) -> _Products:
        count, total, cells = len(self.names), len(self.times), len(self.first[0])
        width = min(cells, SKETCH, max(MOST_KEPT // (count * total), 1024))
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), cells)
        sketches = np.zeros((count, total, width), np.float32)
        means, spreads = np.zeros((2, count, total))
        for rows, block in self.blocks():
            for i in range(count):
                first = self.first[i] - self.first[i].mean(dtype=float)
                for j, row in enumerate(block[:, self.columns[i]], rows.start):
                    means[i, j] = row.mean(dtype=float)
                    change = row - np.float32(means[i, j])
                    values = first + change
                    spreads[i, j] = values @ values
                    _fold(change * signs, sketches[i, j])
        scored = np.array([wide @ wide.T for wide in (part.astype(float) for part in sketches)])
        changes = scored + cells * means[:, :, None] * means[:, None, :]
        means += [[first.mean(dtype=float)] for first in self.first[:count]]
        levels = list(self.outlet_levels.values())
        for i, name in enumerate(self.names):
            if name == PRESSURE and None in levels:
                means[i] = 0
            else:
                means[i] -= levels if name == PRESSURE else 0
                scored[i] = changes[i]
        return _Products(changes, scored, self._with_scale(spreads + cells * means**2))

    def _with_scale(self, sizes: Array) -> Array:
        """A velocity component that is all but zero takes the size of the speed, as in a score."""
        velocity = np.isin(self.names, components("velocity", 3))
        speeds = sizes[velocity].sum(axis=0)
        sizes[velocity & (sizes.sum(axis=1) < NEGLIGIBLE**2 * speeds.sum())] = speeds
        return sizes

    def decompose(self, chosen: Array) -> tuple[TimeBasis, Array]:
        """The time basis of the chosen rows, and the weights (mode, row) that make its modes."""
        mean = np.full((1, len(chosen)), 1 / len(chosen))
        if self.case.conditions.steady:
            return Harmonics(), mean
        if len(chosen) < 2:
            raise InputError(
                f"The pod method needs two snapshots of an unsteady flow, and {self.case.name} "
                "gives one. Save more, or widen the time window."
            )
        sizes = self.products.sizes[:, chosen].mean(axis=1)
        scales = np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        gram = np.tensordot(scales, self.products.changes, 1)[np.ix_(chosen, chosen)]
        gram -= gram.mean(axis=0)
        gram -= gram.mean(axis=1, keepdims=True)
        energies, vectors = np.linalg.eigh(gram)
        rank = int(np.count_nonzero(energies.cumsum() > TRUNCATION**2 * len(chosen)))
        if rank == 0:
            return Harmonics(start=float(self.times[chosen[0]])), mean
        cell_values = len(self.names) * len(self.first[0])
        rank = min(rank, max(MOST_IN_MODES // cell_values, FEWEST_MODES))
        norms, vectors = np.sqrt(energies[::-1][:rank]), vectors[:, ::-1][:, :rank]
        basis = fit_coefficients(self.times[chosen], vectors * norms)
        return basis, np.vstack([mean, (vectors / norms).T])

    def held_out(self) -> dict[str, Any]:
        """The errors of further models, each made without a few snapshots, on those snapshots."""
        rows = np.arange(len(self.times))
        if len(rows) < 3:
            return {"errors": {}, "on": "Nothing was held out: that takes three snapshots."}
        count = max(round(HELD_OUT * len(rows)), 1)
        inner = np.linspace(0, rows[-1], 2 * count + 2)[1:-1].round().astype(int)
        folds = [rows[-count:], inner[::2], np.setdiff1d(inner[1::2], inner[::2])]
        misses: list[Array] = []
        hidden: list[int] = []
        for fold in filter(len, folds):
            seen = np.setdiff1d(rows, fold)
            basis, weights = self.decompose(seen)
            if basis.span[1] >= self.times[fold[-1]]:  # the last ones need a forecast
                miss = -(fold[:, None] == rows).astype(float)
                miss[:, seen] = basis(self.times[fold]) @ weights
                misses.extend(miss)
                hidden.extend(fold)
        squares = np.abs((misses @ self.products.scored * misses).sum(axis=(1, 2)))
        sizes = self.products.sizes[:, hidden].sum(axis=1)
        errors = np.sqrt(squares / np.where(sizes > 0, sizes, np.inf))
        last = count if rows[-1] in hidden else 0
        which = f"{len(hidden) - last} inside the window" + f" and the last {last}" * bool(last)
        return {
            "errors": dict(zip(self.names, errors.tolist(), strict=True)),
            "on": f"Of {len(rows)} snapshots, {which}, held out of the decomposition.",
        }

    def modes(self, weights: Array) -> dict[str | None, dict[str, Modes]]:
        shapes = [np.zeros((len(weights), len(first)), np.float32) for first in self.first]
        for rows, block in self.blocks():
            for shape, columns in zip(shapes, self.columns, strict=True):
                shape += weights[:, rows].astype(np.float32) @ block[:, columns]
        modes: dict[str | None, dict[str, Modes]] = {}
        for (zone, name), first, shape in zip(self.fields, self.first, shapes, strict=True):
            level = float(first.mean(dtype=float)) if len(first) else 0.0
            shape[0] += first - level
            if (zone, name) not in self._incomplete:
                modes.setdefault(zone, {})[name] = Modes(shape, level)
        return modes


def _boundary_fields(snapshot: Snapshot) -> list[tuple[str, str]]:
    """Those stored that forces and flow rates need."""
    dimension = snapshot.geometry.dimension
    wanted = [*primitive(dimension), *components("wall-shear", dimension), MASS_FLUX]
    zones = snapshot.geometry.boundaries
    return [(zone, name) for zone in zones for name in wanted if snapshot.has([name], zone)]


def _fold(values: Array, sketch: Array) -> None:
    """Add up pieces of the sketch's length. Random signs keep inner products on average."""
    for start in range(0, len(values), len(sketch)):
        piece = values[start : start + len(sketch)]
        sketch[: len(piece)] += piece
