"""A folder, or one file in it, to a Case."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.read.histories import read_history
from fluent_rom.read.kinds import NATIVE, Kind, kind_of
from fluent_rom.read.motion import attach_motion
from fluent_rom.read.overrides import Overrides
from fluent_rom.read.pairing import Cases
from fluent_rom.read.run import Request, Run
from fluent_rom.read.runs import SolverRun, solver_runs

MOST_FILES = 200_000
PROBLEMS_NAMED = 5


def open_case(path: str | Path, **overrides: Any) -> Case:
    """Open a Fluent folder, or one case, data, export or report file.

    The keywords are those of `fluent_rom.open_case`.
    """
    folder = Folder(Path(path), Overrides(**overrides))
    runs = folder.likely_runs()
    if len(runs) > 1:
        raise InputError(
            f"{path} holds {len(runs)} separate runs. Pick one with --run: {folder.menu(runs)}."
        )
    return folder.open(runs[0] if runs else None)


class Folder:
    """The files at a path, by kind, and the runs that they make up."""

    def __init__(self, path: Path, overrides: Overrides) -> None:
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} does not exist. Give a Fluent folder or file.")
        self.path, self.overrides = path, overrides
        self.root = path if path.is_dir() else path.parent
        self.problems: list[InputError] = []
        self.files = _by_kind(_walk(path) if path.is_dir() else self._neighbours())
        self.cases = self._cases()
        self.runs = self._find_runs() if path.is_dir() else self._runs_of_file()

    def _neighbours(self) -> list[Path]:
        beside = (file for file in self.root.iterdir() if _is_visible(file.name) and file.is_file())
        return sorted({self.path, *beside})

    def _cases(self) -> Cases:
        if self.overrides.case_file is not None:
            path = Path(self.overrides.case_file)
            if not path.is_file() or kind_of(path) not in (Kind.CASE, Kind.MESH):
                raise InputError(f"--case-file {path} is not a case file. Give a .cas or .cas.h5.")
            return Cases([path], chosen=True)
        paths = self.files[Kind.CASE] + self.files[Kind.MESH]
        if not paths and self.files[Kind.DATA]:  # autosaves often have a folder of their own
            above = self.root / ".." if self.root.name in ("", "..") else self.root.parent
            native = [file for file in above.glob("*.[cC][aA][sS]*") if NATIVE.fullmatch(file.name)]
            paths = sorted(file for file in native if file.is_file())
        return Cases(paths)

    def _solver_runs(self, data: Sequence[Path]) -> list[Run]:
        runs, problems = solver_runs(data, self.cases)
        self.problems += problems
        return list(runs)

    def _other_runs(self, kind: Kind, paths: Sequence[Path]) -> list[Run]:
        if not paths:
            return []
        by_step = self.overrides.time_step is not None
        if kind == Kind.GRID:
            from fluent_rom.read.grids import grid_runs

            return list(grid_runs(paths, by_step))
        from fluent_rom.read.exports import export_runs

        return list(export_runs(paths, self.cases, by_step))

    def _find_runs(self) -> list[list[Run]]:
        """The runs, in ranks: solutions, then what may be derived from them or made for them."""
        files = self.files
        solved = self._solver_runs(files[Kind.DATA])
        exports = self._other_runs(Kind.EXPORT, files[Kind.EXPORT])
        longest = max((run.size for run in solved), default=0)
        meshes = [] if files[Kind.DATA] else files[Kind.CASE] or files[Kind.MESH]
        grids = self._other_runs(Kind.GRID, files[Kind.GRID])
        vtk = [run for run in grids if run.files[0].suffix.lower().startswith((".v", ".p"))]
        tables = files[Kind.TABLE] + files[Kind.PROFILE]
        if self.problems and not solved and not exports:
            raise self.problems[0]
        return [
            solved + [run for run in exports if run.size > longest],
            [run for run in exports if run.size <= longest],
            # Fluent's own exports come before a bare case, and this program's outputs after it.
            [run for run in grids if run not in vtk],
            [SolverRun(self.cases, path) for path in meshes],
            vtk,
            self._other_runs(Kind.TABLE, tables),
        ]

    def _runs_of_file(self) -> list[list[Run]]:
        path = self.path
        kind = next(kind for kind, paths in self.files.items() if path in paths)
        if kind == Kind.DATA:
            runs = self._solver_runs([path])
            if not runs:
                raise self.problems[0]
        elif kind in (Kind.CASE, Kind.MESH):
            self.cases.open(path)
            solved, _ = solver_runs(self.files[Kind.DATA], self.cases)
            runs = [run for run in solved if path in run.files]
            if not runs:  # its data may be damaged, or name another case that is there too
                self.cases = Cases([path], chosen=True)
                if any(self.cases.candidates(data)[0][1] for data in self.files[Kind.DATA]):
                    return self._find_runs()[:1]
            runs = runs or [SolverRun(self.cases, path)]
        elif kind == Kind.EXPORT:
            from fluent_rom.read.exports import export_runs

            runs = [
                run.at(path)
                for run in export_runs(self.files[kind], self.cases, False)
                if path in run.files
            ]
        elif kind in (Kind.GRID, Kind.TABLE, Kind.PROFILE):
            runs = self._other_runs(kind, [path])
        else:
            self.files = defaultdict(list, {Kind.HISTORY if kind == Kind.OTHER else kind: [path]})
            runs = []
        return [runs]

    @property
    def all_runs(self) -> list[Run]:
        return [run for rank in self.runs for run in rank]

    def name(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def menu(self, runs: Sequence[Run]) -> str:
        numbers = {run: number for number, run in enumerate(self.all_runs, 1)}
        named = [f"{numbers[run]} ({self.name(run.label)})" for run in runs]
        return ", ".join(named[:12]) + (", ..." if len(named) > 12 else "")

    def likely_runs(self) -> list[Run]:
        """The run that the user named, or else those of the best rank."""
        if self.overrides.run is None:
            return next((rank for rank in self.runs if rank), [])
        wanted, runs = str(self.overrides.run).replace("\\", "/").lower(), self.all_runs
        names = [self.name(run.label).lower() for run in runs]
        for matches in (
            [name == wanted for name in names],
            [str(number) == wanted for number in range(1, len(runs) + 1)],
            [wanted in name.split("/") for name in names],
            [wanted in name for name in names],
        ):
            if any(matches):
                return [run for run, match in zip(runs, matches, strict=True) if match]
        menu = self.menu(runs) or "none"
        raise InputError(f"{self.path} has no run {self.overrides.run!r}. Its runs are: {menu}.")

    def open(self, run: Run | None, listing: bool = False) -> Case:
        """The Case of a run; without one, of the folder's histories alone."""
        histories = self._histories(run)
        if run is None:
            if not (histories or self.files[Kind.XY_PLOT] or self.files[Kind.TRANSCRIPT]):
                if self.problems:
                    raise self.problems[0]
                raise InputError(
                    f"{self.path} holds no Fluent case, data, export or report file. "
                    "Give the folder that Fluent wrote to."
                )
            transient = any("time" in t or not t.attrs["iterations"] for t in histories.values())
            case = Case(self.path.resolve().name, None, Conditions(steady=not transient), [])
        else:
            case = run.open(Request(self.overrides, histories, listing))
        geometry = case.geometry if case.has_geometry else None
        case.conditions = self.overrides.applied(case.conditions, geometry)
        case.histories = histories
        attach_motion(case)
        case.notes += [note for table in histories.values() if (note := table.attrs["note"])]
        case.notes += [
            f"Skipped, as Fluent may still be writing it: {problem}"
            if "cut short" in str(problem) or "empty" in str(problem)
            else f"Skipped: {problem}"
            for problem in self.problems[:PROBLEMS_NAMED]
        ]
        if len(self.problems) > PROBLEMS_NAMED:
            case.notes.append(f"{len(self.problems) - PROBLEMS_NAMED} more files are skipped.")
        precious = Kind.CASE, Kind.MESH, Kind.DATA, Kind.EXPORT, Kind.HISTORY, Kind.TRANSCRIPT
        kept = [path for kind in precious for path in self.files[kind]]
        case.sources = tuple(dict.fromkeys([*case.sources, *(run.files if run else ()), *kept]))
        return case

    def _histories(self, run: Run | None) -> dict[str, pd.DataFrame]:
        """The histories that lie no closer to another run's files than to this run's."""

        def closeness(path: Path, run: Run) -> int:
            folders = {file.parent for file in run.files}
            shared = (len(set(path.parents) & {folder, *folder.parents}) for folder in folders)
            return max(shared) + (path.parent in folders)

        rivals = next((rank for rank in self.runs if run in rank), [])
        steady = run.steady if isinstance(run, SolverRun) and run.data else None
        histories = {}
        for path in self.files[Kind.HISTORY]:
            if run and closeness(path, run) < max(closeness(path, rival) for rival in rivals):
                continue
            try:
                histories[self.name(path)] = read_history(path, steady)
            except InputError as error:
                self.problems.append(error)
        return histories


def _is_visible(name: str) -> bool:
    return not (name.startswith((".", "~$", "__MACOSX")) or name.lower().endswith(".bak"))


def _walk(root: Path) -> list[Path]:
    files: list[Path] = []
    for folder, folders, names in os.walk(root):
        folders[:] = filter(_is_visible, folders)
        files += (Path(folder, name) for name in names if _is_visible(name))
        if len(files) > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files. Give one run's folder.")
    return sorted(file for file in files if file.is_file())


def _by_kind(paths: Sequence[Path]) -> dict[Kind, list[Path]]:
    files = defaultdict(list)
    for path in paths:
        try:
            files[kind_of(path)].append(path)
        except (OSError, InputError):
            files[Kind.OTHER].append(path)
    return files
