"""A folder that grows by one snapshot at a time, and is whole after each of them."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import replacing
from fluent_rom.flow.loads import resultants
from fluent_rom.live.matching import places
from fluent_rom.live.present import LiveCase, LiveData, Reader
from fluent_rom.live.sampler import Sampler
from fluent_rom.live.solver import Clock, Solver
from fluent_rom.read.cff import CffCase
from fluent_rom.read.evidence import conditions_of
from fluent_rom.read.native import CaseFile
from fluent_rom.read.solution import Solution
from fluent_rom.write.cff import write_case, write_data
from fluent_rom.write.udf_options import Sampling

STEM, CASE, TABLE, LOG = "recording", "recording.cas.h5", "samples.csv", "recording.log"
NEW_FOLDER = "Record to a new folder."
SAME_FORCE = 0.01  # of the largest in the recording


class Entry(NamedTuple):
    """A line of the log. It is written last, so a snapshot counts once it has one."""

    time: float
    step: int
    table_bytes: int
    force_x: float
    force_y: float
    force_z: float

    @property
    def force(self) -> tuple[float, ...]:
        return self[-3:]


class Recording:
    """Full fields as an autosave series, or with `sampling` a case file and a table.

    `first_step` is where Fluent stood when the folder was begun.
    """

    def __init__(self, solver: Solver, folder: Path, sampling: Sampling | None) -> None:
        self.solver, self.folder, self.sampling = solver, folder, sampling
        self.entries = _read_log(folder)
        if self.entries and bool(self.entries[-1].table_bytes) != bool(sampling):
            held, how = ("full fields", "without") if sampling else ("samples", "with")
            raise InputError(f"{folder} holds {held}. Resume it {how} --samples, or use another.")
        self._reader: Reader | None = None

    @property
    def case_path(self) -> Path:
        return self.folder / CASE

    @property
    def table_path(self) -> Path:
        return self.folder / TABLE

    @property
    def is_open(self) -> bool:
        return self._reader is not None

    def open(self, clock: Clock) -> None:
        """Write the case, or check that the folder's is Fluent's. The solver must stand still."""
        live = LiveCase(self.solver, clock)
        self.conditions = conditions_of(live)[0]
        self.walls = self.conditions.body or live.mesh.walls
        if not self.entries:
            self.folder.mkdir(parents=True, exist_ok=True)
            _append(self.folder / LOG, 0, ",".join(Entry._fields) + "\n")
            self._write_case(live, self.case_path)
        stored = CffCase(self.case_path)
        if self.entries:
            self._check_same_case(stored, live)
        self.first_step = int(stored.variables.number("time-step") or 0)
        self._log_bytes = (self.folder / LOG).read_bytes().rfind(b"\n") + 1
        self._use(stored if self.entries else live)

    def store(self, clock: Clock) -> bool:
        """Put the present solution on disk, unless the recording already reaches further."""
        last = self.entries[-1] if self.entries else None
        behind = last is not None and clock.step <= last.step
        if last and behind != (clock.time < last.time + clock.size / 2):
            raise self._other_run(clock, "its steps and flow times do not go on from the folder's")
        twin = next((e for e in self.entries if e.step == clock.step), None) if behind else None
        if behind and not twin:
            return False
        moved = LiveCase(self.solver, clock) if self.conditions.moving_mesh else None
        if moved:
            self._use(moved)
        assert self._reader is not None
        case, data = self._reader.case, self._reader.read(clock)
        if not all(np.isfinite(v).all() for zone in data.values.values() for v in zone.values()):
            raise InputError(
                f"Fluent's solution has diverged by step {clock.step}. Read earlier data, make "
                "the time step smaller and record again."
            )
        snapshot = Solution(data, lambda _: (case, case.mesh), clock.time, clock.step)
        parts = resultants(snapshot, self.walls, self.conditions, np.zeros(3), [])[:, 0]
        entry = Entry(clock.time, clock.step, 0, *np.nansum(parts, axis=0).tolist())
        if twin:
            largest = np.abs([entry.force for entry in self.entries]).max()
            if np.abs(np.subtract(twin.force, entry.force)).max() > SAME_FORCE * largest:
                raise self._other_run(clock, "its forces differ from those recorded at that step")
            return False
        if self.sampling:
            entry = entry._replace(table_bytes=self._append_samples(snapshot))
        else:
            self._write_fields(data, moved)
        line = ",".join(map(repr, entry)) + "\n"
        self._log_bytes = _append(self.folder / LOG, self._log_bytes, line)
        self.entries.append(entry)
        return True

    def close_from(self, time: float) -> None:
        """Keep the full fields from `time` on, as a plain series that is not resumed."""
        for entry in self.entries:
            if entry.time < time:
                (self.folder / f"{_stem(entry.step)}.dat.h5").unlink()
        (self.folder / LOG).unlink()

    def _use(self, case: CaseFile) -> None:
        self._reader = Reader(self.solver, case)
        if self.sampling:
            self._sampler = Sampler(case.mesh, self.sampling)

    def _append_samples(self, snapshot: Solution) -> int:
        length = self.entries[-1].table_bytes if self.entries else 0
        header = "" if length else self._sampler.header + "\n"
        return _append(self.table_path, length, header + self._sampler.rows(snapshot))

    def _write_fields(self, data: LiveData, moved: LiveCase | None) -> None:
        stem = _stem(data.step)
        case_name = f"{stem}.cas.h5" if moved else CASE
        if moved:
            self._write_case(moved, self.folder / case_name)
        blocks = defaultdict(list)
        for zone, variables in data.values.items():
            for variable, values in variables.items():
                blocks[zone.place, variable].append((zone.start, values))
        with _durable(self.folder / f"{stem}.dat.h5") as draft:
            write_data(draft, blocks, data.variables_text, case_name)

    @staticmethod
    def _write_case(case: LiveCase, path: Path) -> None:
        spans = {name: (zone.id, zone.start, zone.stop) for name, zone in case.zones.items()}
        with _durable(path) as draft:
            write_case(draft, case.mesh, spans, case.variables_text, case.zone_settings)

    def _check_same_case(self, stored: CaseFile, live: LiveCase) -> None:
        def comparable(conditions: Conditions) -> dict[str, object]:
            return vars(replace(conditions, time_step=None, reports=(), body=()))

        old, new = comparable(conditions_of(stored)[0]), comparable(self.conditions)
        differing = [name.replace("_", " ") for name in old if old[name] != new[name]]
        if stored.mesh.zones != live.mesh.zones or not (
            self.conditions.moving_mesh
            or places(stored.mesh.centres, live.mesh.centres) is not None
        ):
            differing.insert(0, "mesh")
        if differing:
            raise InputError(
                f"{self.folder} holds another case than Fluent does: they differ in "
                f"{', '.join(differing)}. {NEW_FOLDER}"
            )

    def _other_run(self, clock: Clock, evidence: str) -> InputError:
        return InputError(
            f"At step {clock.step} Fluent is in another run than the one in {self.folder}: "
            f"{evidence}. Read the data of that run, or record to a new folder."
        )


def _stem(step: int) -> str:
    return f"{STEM}-{step:05d}"


def _read_log(folder: Path) -> list[Entry]:
    """The whole lines. Only a recording's own folder, or an empty one, is written to."""
    path = folder / LOG
    if not path.exists():
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, and holds no recording. {NEW_FOLDER}")
        return []
    rows = [line.split(",") for line in path.read_text("ascii", "replace").split("\n")[1:-1]]
    try:
        return [Entry(float(t), int(n), int(size), *map(float, f)) for t, n, size, *f in rows]
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged, so it cannot be resumed. {NEW_FOLDER}") from None


def _append(path: Path, length: int, text: str) -> int:
    """Write after the first `length` bytes, over what a crash left; return the new length."""
    data = text.encode()
    with path.open("ab") as file:
        if file.tell() < length:
            raise InputError(f"{path} is shorter than it was recorded. {NEW_FOLDER}")
        file.truncate(length)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return length + len(data)


@contextmanager
def _durable(path: Path) -> Iterator[Path]:
    with replacing(path) as draft:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
