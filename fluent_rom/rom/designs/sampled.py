"""Runs of which a fit may know only the boundaries, and samples or a table of the interior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fluent_rom.flow.case import Case
from fluent_rom.flow.cycles import settled_cycles
from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import EDDY_VISCOSITY, PRESSURE, TIME, Array, primitive
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.samples import Samples
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.cycle import LIVELY, PROBES, cells_at, projected, rhythm, rhythm_of
from fluent_rom.rom.evidence import Evidence, sample_case
from fluent_rom.rom.measurements import table_evidence
from fluent_rom.rom.model import Model
from fluent_rom.rom.sampling import SAMPLERS

FEWEST_SAMPLES = 8  # of each run


class Rim(Snapshot):
    """A snapshot without its cells."""

    def __init__(self, whole: Snapshot) -> None:
        self._whole, self.time, self.step = whole, whole.time, whole.step

    @property
    def geometry(self) -> Geometry:
        return self._whole.geometry

    def names(self, zone: str | None = None) -> list[str]:
        return self._whole.names(zone) if zone and zone in self.geometry.boundaries else []

    def field(self, name: str, zone: str | None = None) -> Array:
        if name not in self.names(zone):
            raise unknown(f"Zone {zone}" if zone else "The rim", "field", name, self.names(zone))
        return self._whole.field(name, zone)


@dataclass(eq=False)
class SparseReader:
    """Gives each run as a model of its boundaries, and the evidence of its interior."""

    designs: Designs
    fields: Sequence[str]
    probes: Array
    samples: int | None
    sampling: str
    rng: np.random.Generator

    def __post_init__(self) -> None:
        stored = [list(table) for table in self.designs.data] or [
            case.snapshot().names() for case in self.designs.cases
        ]
        everywhere = [name for name in stored[0] if all(name in own for own in stored)]
        for name in self.fields:
            if name not in everywhere:
                raise unknown(self.designs.name, "field", name, everywhere)
        eddy = [EDDY_VISCOSITY] * (EDDY_VISCOSITY in everywhere)
        self.names = list(dict.fromkeys([*primitive(self.probes.shape[1]), *eddy, *self.fields]))
        self._first_tone: tuple[KDTree, Array] | None = None

    def __call__(self, index: int) -> tuple[Model, Evidence]:
        case = self.designs.cases[index]
        if case.conditions.moving_mesh:
            raise InputError("its mesh moves in time.")
        if self.designs.data:
            rim, basis, evidence = self._measured(case, self.designs.data[index])
        else:
            rim, basis, evidence = self._sampled(case, self.samples or 0)
        if len(evidence.samples) < FEWEST_SAMPLES:
            raise InputError(f"it has under {FEWEST_SAMPLES} samples. Give more.")
        return projected(rim, self.names, basis, evidence.times, cells=False), evidence

    def _sampled(self, case: Case, count: int) -> tuple[Case, Harmonics, Evidence]:
        rim = _having(case, [Rim(snapshot) for snapshot in case.stored])
        sampler = SAMPLERS[self.sampling](self.names, count, self.rng)
        if _tells_its_rhythm(rim):
            basis, times = rhythm(rim, self.probes)
        else:  # some of the samples stay in place, to show the cycle
            cells = np.unique(cells_at(case, self.probes[: max(count // 2, 1)]))
            watched = [sampler.read(each, cells, np.ones(len(cells))) for each in case.stored]
            basis, times = self._rhythm_at_probes(Samples.joined(watched), case.dimension)
            sampler.count = count - len(cells)
            if not sampler.count:
                raise InputError("one sample a snapshot cannot show its cycle. Give more.")
        return rim, basis, sample_case(case, list(case.snapshots(times)), sampler)

    def _measured(self, case: Case, table: pd.DataFrame) -> tuple[Case, Harmonics, Evidence]:
        case = case.with_conditions(steady=TIME not in table or table[TIME].nunique() == 1)
        evidence = table_evidence(case, table, self.names)
        walls = [
            ArraySnapshot(
                case.geometry,
                time,
                {z: {n: v[row] for n, v in named.items()} for z, named in evidence.record.items()},
            )
            for row, time in enumerate(evidence.times)
        ]
        rim = _having(case, walls)
        if _tells_its_rhythm(rim):
            basis, times = rhythm(rim, self.probes)
        else:
            basis, times = self._rhythm_at_probes(evidence.samples, case.dimension)
        return rim, basis, evidence.at(times)

    def _rhythm_at_probes(self, samples: Samples, axes: int) -> tuple[Harmonics, Array]:
        """Phase zero is where the probes best match those of the first periodic run."""
        velocity = samples.values[:, :axes]
        values = velocity if np.isfinite(velocity).any() else samples.values[:, axes : axes + 1]
        series = pd.DataFrame(values).groupby([samples.time, *samples.point.T]).mean()
        series = series.unstack(list(range(1, axes + 1)))
        series = series.dropna(axis=1, thresh=len(series) // 2 + 1)
        if series.shape[1] == 0 or len(series) < 3:
            raise InputError("no place has values at most of its times. Give fixed probes.")
        series = series.interpolate("index", limit_direction="both")
        times, signals = series.index.to_numpy(float), series.to_numpy()
        lively = signals[:, np.argsort(-signals.std(axis=0))[:PROBES]]
        basis, kept = rhythm_of(times, lively, settled_cycles(times, lively), LIVELY)
        if not basis.count:
            return basis, kept
        amplitudes = np.linalg.lstsq(basis(kept), signals[np.isin(times, kept)])[0]
        tone = amplitudes[1] - 1j * amplitudes[1 + basis.count]
        # The field's number is one more coordinate, so that like is matched with like.
        places = np.array(series.columns.tolist(), float)
        places[:, 0] *= 1e3 * (np.ptp(self.probes, axis=0).max() or 1)
        self._first_tone = self._first_tone or (KDTree(places), tone)
        tree, first = self._first_tone
        lead = np.angle(np.vdot(first[tree.query(places)[1]], tone)) / (2 * np.pi)
        return replace(basis, origin=basis.origin - lead / basis.frequency), kept


def _having(case: Case, snapshots: Sequence[Snapshot]) -> Case:
    return Case(case.name, case.geometry, case.conditions, snapshots, histories=case.histories)


def _tells_its_rhythm(rim: Case) -> bool:
    body, last = rim.conditions.body, rim.snapshot()
    return rim.conditions.steady or (bool(body) and all(last.has([PRESSURE], z) for z in body))
