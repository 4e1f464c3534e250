"""Data files sorted into runs: a time series each, or one steady solution."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.overset import CELL_TYPE, is_overset
from fluent_rom.read.evidence import conditions_of, fluid_of
from fluent_rom.read.kinds import open_data_file, stem
from fluent_rom.read.native import CaseFile, DataFile
from fluent_rom.read.pairing import Cases, series_name
from fluent_rom.read.run import Request, Run
from fluent_rom.read.solution import Solution
from fluent_rom.read.soundness import convergence_notes, last_iteration

CELLS_KEPT, MESHES_KEPT = 2_000_000, 128
STEP_ZERO = re.compile(r"-0+(\.0+)?$")


@dataclass(eq=False)
class SolverRun(Run):
    """A case file and its data files, in order of time."""

    cases: Cases
    case_path: Path
    data: list[DataFile] = field(default_factory=list)
    steady: bool = True
    initial: DataFile | None = None
    notes: list[str] = field(default_factory=list)
    earlier_cases: list[Path] = field(default_factory=list)

    @property
    def case(self) -> CaseFile:
        return self.cases.open(self.case_path)

    @property
    def label(self) -> Path:
        path = self.data[-1].path if self.data else self.case_path
        return path.parent / (stem(path) if self.steady else series_name(path))

    @property
    def files(self) -> list[Path]:
        data = [file.path for file in self.data]
        own = [case for path in data if (case := self.cases.written_with(path))]
        return list(dict.fromkeys([self.case_path, *self.earlier_cases, *own, *data]))

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def summary(self) -> str:
        if not self.data or self.steady:
            return "steady solution" if self.data else "mesh without data"
        return f"{len(self.data)} snapshots, {self.data[0].time:g} to {self.data[-1].time:g} s"

    def open(self, request: Request) -> Case:
        case, notes = self.case, list(self.notes)
        conditions, stale = conditions_of(case, self.data, self.steady if self.data else None)
        data = (
            self._placed(notes, request.listing)
            if conditions.moving_mesh and self.data
            else self.data
        )

        # A fit goes through a moving mesh's series many times, and small meshes are cheap to keep.
        @lru_cache(maxsize=int(np.clip(CELLS_KEPT // case.cell_count, 2, MESHES_KEPT)))
        def locate(file: DataFile) -> tuple[CaseFile, Mesh]:
            return self._locate(case, file, conditions.moving_mesh)

        snapshots = [
            Solution(file, locate, 0.0, last_iteration(file))
            if self.steady
            else Solution(file, locate, file.time, file.step)
            for file in data
        ]
        if data:
            notes += stale + convergence_notes(case, data[-1], self.steady)
        if data and is_overset(case.mesh) and not _tells_cell_types(case, snapshots[-1]):
            notes.append(
                "The files do not say which overset cells are dead, so a cautious estimate from "
                "the geometry picks those that count."
            )
        if not case.config:
            notes.append(
                f"{case.path.name} is a mesh without settings: its zone types are the mesher's, "
                "and its lengths are taken as metres."
            )
        return Case(self.label.name, case.mesh, conditions, snapshots, notes=notes)

    def _placed(self, notes: list[str], listing: bool) -> list[DataFile]:
        """The snapshots of a moving mesh whose node positions are known."""
        saved = self.case.variables.number("flow-time")
        placed = [f for f in self.data if self.cases.written_with(f.path) or f.time == saved]
        if not placed:
            unplaced = (
                f"The mesh of {self.case_path.name} moves, and no data file has the case that was "
                "written with it"
            )
            if not (listing or self.cases.chosen):
                raise InputError(
                    f"{unplaced}. Autosave the case each time too or, if its nodes have not "
                    "moved, name it with --case-file."
                )
            notes.append(f"{unplaced}, so the nodes may not be where the data had them.")
            return self.data
        if len(placed) < len(self.data):
            notes.append(
                f"The mesh moves, so {len(self.data) - len(placed)} data files that have no case "
                "file of their own are left out."
            )
        return placed

    def _locate(self, main: CaseFile, data: DataFile, moving: bool) -> tuple[CaseFile, Mesh]:
        own_path = self.cases.written_with(data.path) or self.case_path
        if not (moving and own_path != self.case_path) and data.fits(main):
            return main, main.mesh
        own = self.cases.open(own_path)
        if not data.fits(own):
            raise InputError(
                f"{data.path} does not match {own.path.name}: their cells or zones differ. "
                "Take it out of the series, or add its own case file."
            )
        return own, main.mesh.moved(own.nodes) if _same_topology(main, own) else own.mesh


def _tells_cell_types(case: CaseFile, snapshot: Solution) -> bool:
    return snapshot.has([CELL_TYPE]) or case.solve_cells() is not None


def _same_topology(one: CaseFile, other: CaseFile) -> bool:
    """Remeshing and reordering both renumber the boundary's nodes."""
    return (one.zones, one.node_count) == (other.zones, other.node_count) and all(
        np.array_equal(one.mesh.faces(zone).nodes, other.mesh.faces(zone).nodes)
        and np.array_equal(one.mesh.faces(zone).owner, other.mesh.faces(zone).owner)
        for zone in one.mesh.boundaries
    )


def solver_runs(paths: Sequence[Path], cases: Cases) -> tuple[list[SolverRun], list[InputError]]:
    """The runs among the data files `paths`, and why some files are in none."""
    series: dict[tuple[Path, str], list[DataFile]] = defaultdict(list)
    problems = []
    for path in paths:
        try:
            data = open_data_file(path)
            series[path.parent, series_name(path)].append(data)
        except InputError as error:
            problems.append(error)
    parts: list[SolverRun] = []
    for files in series.values():
        try:
            parts += _split(_finished(files, problems), cases)
        except InputError as error:
            problems.append(error)
    runs: list[SolverRun] = []
    for part in sorted((part for part in parts if part.data), key=lambda part: part.data[0].time):
        if earlier := next((run for run in runs if _continues(run, part)), None):
            _join(earlier, part)
        else:
            runs.append(part)
    for part in parts:
        if not part.data and part.initial:
            _place_initial(part, part.initial, runs)
    return sorted(runs, key=lambda run: run.label), problems


def _finished(files: list[DataFile], problems: list[InputError]) -> list[DataFile]:
    """The files in order of time, less a last one that Fluent is still writing."""
    files = sorted(files, key=lambda file: (file.time, len(file.path.name), file.path.name))
    try:
        files[-1].residuals()
    except InputError as error:
        problems.append(error)
        files.pop()
    return files


def _split(files: list[DataFile], cases: Cases) -> list[SolverRun]:
    """The runs among files that share a folder and a stem."""
    timed = [file for file in files if file.time or file.step > 0]
    untimed = [file for file in files if not (file.time or file.step > 0)]
    runs = []
    if len({file.time for file in timed}) > 1:
        runs.append(_paired(_distinct(timed), cases, steady=False))
    else:  # a steady run keeps the clock of a transient one before it
        untimed += timed
    for file in untimed:
        run = _paired([file], cases, steady=True)
        unsteady = bool(run.case.config.get("rp-unsteady?"))
        if file in timed:
            old_level = file.read("SV_U_M1", run.case.fluid_zones[0], 1)
            run.steady = not unsteady and old_level is None and bool(run.case.config)
        elif unsteady or STEP_ZERO.search(stem(file.path)):
            run.data, run.initial = [], file
        previous = runs[-1] if runs else None
        if previous and _iterates(previous, run):
            run.notes.append(
                f"{run.label.name} is the last of several saves of one steady run, and the only "
                "one used."
            )
            runs.pop()
        runs.append(run)
    return runs


def _paired(files: list[DataFile], cases: Cases, steady: bool) -> SolverRun:
    case, named = cases.pair(files[0])
    run = SolverRun(cases, case.path, files, steady)
    if not case.fluid_zones:
        raise InputError(f"{case.path} has no fluid zone. Give a case with a flow.")
    if not named and not cases.chosen:
        wanted = files[0].case_name or "case file of the data's name"
        run.notes.append(
            f"There is no {wanted}, so {case.path.name} is used: it has the same zones, but may "
            "have other settings."
        )
    return run


def _distinct(files: list[DataFile]) -> list[DataFile]:
    """One file for each time: a full data file before an export for CFD-Post, then the newest."""
    ranked = sorted(
        files, key=lambda f: (".cdat" not in f.path.name.lower(), f.path.stat().st_mtime)
    )
    return sorted({file.time: file for file in ranked}.values(), key=lambda file: file.time)


def _same_fluid(one: SolverRun, other: SolverRun) -> bool:
    a, b = fluid_of(one.case, one.data[-1]), fluid_of(other.case, other.data[0])
    return bool((np.abs(a - b) <= 1e-4 * np.r_[a[:2], [np.abs(a[2:]).max()] * len(a[2:])]).all())


def _iterates(earlier: SolverRun, later: SolverRun) -> bool:
    """Whether two steady solutions are saves of one run on its way to convergence."""
    if not (earlier.steady and later.steady and earlier.data and later.data):
        return False
    return earlier.case_path == later.case_path and _same_fluid(earlier, later)


def _continues(run: SolverRun, part: SolverRun) -> bool:
    """Whether `part`, which starts no earlier than `run`, belongs to the same time series."""
    if run.steady or part.steady or run.case.zones != part.case.zones:
        return False
    last, first = run.data[-1], part.data[0]
    at = {file.time: file for file in run.data}
    if copy := next((file for file in part.data if file.time in at), None):
        cells = run.case.fluid_zones[0]
        pairs = ((copy.read(v, cells), at[copy.time].read(v, cells)) for v in ("SV_P", "SV_U"))
        return all(a is None or b is None or np.array_equal(a, b) for a, b in pairs)
    if run.case_path == part.case_path and last.case_name == first.case_name:
        renamed = series_name(last.path) != series_name(first.path)
        return (first.time > last.time and not renamed) or _same_fluid(run, part)
    moves = run.case.config.get("sg-dynmesh?")
    same_place = moves or np.array_equal(run.case.mesh.nodes, part.case.mesh.nodes)
    return bool(first.time > last.time and same_place and _same_fluid(run, part))


def _join(run: SolverRun, part: SolverRun) -> None:
    times = {file.time for file in run.data}
    if overlap := sum(file.time in times for file in part.data):
        run.notes.append(f"{part.label.name} repeats {overlap} earlier times; each is used once.")
    run.data = _distinct(run.data + part.data)
    if part.case_path == run.case_path:
        run.notes = list(dict.fromkeys(run.notes + part.notes))
    elif not part.notes:  # the later case has the newer reports and reference values
        run.earlier_cases.append(run.case_path)
        run.case_path = part.case_path


def _place_initial(part: SolverRun, initial: DataFile, runs: list[SolverRun]) -> None:
    """Step 0 is no sample of the flow. It stands as a snapshot only where there is nothing else."""
    folder = initial.path.parent
    for run in runs:
        if any(file == part.case_path or file.parent == folder for file in run.files):
            if not run.steady and run.case.zones == part.case.zones:
                run.initial = initial
                run.notes.append(f"{initial.path.name} is the initial field, and is left out.")
            return
    part.data, part.initial = [initial], None
    if not initial.residuals():
        part.notes.append(f"{initial.path.name} is an initial field, and not a solution.")
    runs.append(part)
