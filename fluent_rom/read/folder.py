"""A folder, or one file in it, to a Case."""

from pathlib import Path
from typing import Any

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.read.kinds import kind_of
from fluent_rom.read.overrides import Overrides
from fluent_rom.read.pairing import Cases
from fluent_rom.read.runs import SolverRun, solver_runs


def open_case(path: str | Path, **overrides: Any) -> Case:
    given, path = Overrides(**overrides), Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a Fluent folder or file.")
    files = sorted((path if path.is_dir() else path.parent).rglob("*.h5"))
    cases = Cases([file for file in files if kind_of(file) == "case"])
    data = [path] if kind_of(path) == "data" else [f for f in files if kind_of(f) == "data"]
    runs, problems = solver_runs(data, cases)
    if not runs and problems:
        raise problems[0]
    runs = runs or [SolverRun(cases, case) for case in cases.paths]
    if len(runs) != 1:
        raise InputError(f"{path} holds {len(runs)} runs. Give the folder of one.")
    case = runs[0].open(given)
    case.conditions = given.applied(case.conditions, case.geometry)
    case.sources = tuple(runs[0].files)
    return case
