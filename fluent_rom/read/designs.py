"""A table of designs, a folder of runs or a Workbench project, to Designs."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.flow import Flow
from fluent_rom.read.folder import Folder, open_case
from fluent_rom.read.kinds import NATIVE, Kind, open_case_file
from fluent_rom.read.overrides import Overrides
from fluent_rom.read.samples import read_table
from fluent_rom.read.scheme import NUMBER, entries, first
from fluent_rom.read.table import HEAD, layout_of, read_frame, read_text
from fluent_rom.read.units import BRACKETED

CASE, DATA = "case", "data"
TABLES = (".csv", ".tsv", ".txt")
RESULTS = re.compile(r"c_?[dlm]|drag|lift|strouhal", re.I)
CONSTANT = re.compile(rf"\s*({NUMBER.pattern})\s*(\[[^\]]*\])?\s*")
ALMOST_A_NUMBER = r"\W*\d[\d.,]*\s*[^\s\d]{0,4}"  # such as (5), 5- or 5 m/s
MOST_DESIGNS = 500
DIFFERS = 1e-4  # relative; less is the round-off of a mean over faces
ASK_FOR_A_TABLE = "Give a table with a `case` column and a column for each parameter."


def open_runs(path: str | Path, **overrides: Any) -> Case | Designs:
    """One run or several designs, whichever `path` holds."""
    path = Path(path)
    if path.suffix.lower() == ".wbpj" or is_design_table(path):
        return open_designs(path, **overrides)
    folder = Folder(path, Overrides(**overrides))
    runs = folder.likely_runs()
    if len(runs) > 1 and path.is_dir():
        return open_designs(path, **overrides)
    return open_case(path, **overrides) if len(runs) > 1 else folder.open(next(iter(runs), None))


def open_designs(path: str | Path, **overrides: Any) -> Designs:
    """Open a table of designs, a folder of runs or a Workbench project.

    A table has a `case` column of paths relative to itself, and a column for each parameter.
    A `data` column names each run's probe data, which stand in for its snapshots. Without a
    table, the parameters are what differs between the cases. The keywords are those of
    `open_case`, and hold for every run. A run that cannot be read is left out, with a note.
    """
    path = Path(path)
    if path.suffix.lower() == ".wbpj":
        path = path.with_name(f"{path.stem}_files")
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a table of designs or a folder of runs.")
    tables = [path] if path.is_file() else sorted(filter(is_design_table, path.iterdir()))
    if len(tables) > 1:
        names = ", ".join(table.name for table in tables)
        raise InputError(f"{path} holds several tables of designs: {names}. Give one of them.")
    return _listed(tables[0], overrides) if tables else _found(path, overrides)


def is_design_table(path: Path) -> bool:
    if path.suffix.lower() not in TABLES or not path.is_file():
        return False
    layout = layout_of(read_text(path, HEAD))
    return layout is not None and CASE in (name.lower() for name in layout.names)


def read_parameters(path: Path) -> pd.DataFrame:
    """A table under bare names: `speed [m/s]` becomes `speed`, and its values stay as they are."""
    table = read_frame(path)
    # A first row with text for a number passes for part of the title, and a design would be lost.
    layout = layout_of(read_text(path, HEAD))
    above = [line for line in (layout.preamble if layout else ()) if re.search(r"\w", line)]
    if layout and any(NUMBER.fullmatch(c.strip()) for c in above[-1].split(layout.separator)):
        raise InputError(f"{path} has a cell that is no number in {above[-1]!r}. Put it right.")
    names = [match[1] if (match := BRACKETED.fullmatch(name)) else name for name in table]
    table.columns = [name.lower() if name.lower() in (CASE, DATA) else name for name in names]
    table = table.loc[:, table.columns != ""]  # the row numbers that pandas writes
    if len(twice := table.columns[table.columns.str.lower().duplicated()]):
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename one.")
    return table


def _listed(path: Path, overrides: Mapping[str, Any]) -> Designs:
    table = read_parameters(path)
    if CASE not in table or table[CASE].isna().any():
        raise InputError(f"{path} does not name a case in every row. {ASK_FOR_A_TABLE}")
    table.index = [_case_name(cell, path.parent) for cell in table.pop(CASE)]
    if len(twice := table.index[table.index.duplicated()]):
        raise InputError(f"{path} lists {twice[0]} twice. Keep one of its rows.")
    sheets = _data_files(table, path)
    for name, column in table.select_dtypes(exclude="number").items():
        if column.str.fullmatch(ALMOST_A_NUMBER, na=False).all():
            odd = max(column, key=len)
            raise InputError(f"{path} gives {name} as {odd!r}. Write plain numbers.")
    numbers = table.select_dtypes("number").dropna(axis=1, how="all")
    others = [name for name in table if name not in numbers or RESULTS.fullmatch(name)]
    table = table.drop(columns=others)
    for name, column in table.items():
        if len(gaps := table.index[~np.isfinite(column)]):
            raise InputError(f"{path} gives no {name} for {gaps[0]}. Fill it in.")
    notes = [f"These columns hold text or results, and are no parameters: {', '.join(others)}."]
    notes *= bool(others)
    data: dict[str, pd.DataFrame] = {}

    def opened(name: str) -> Case:
        case = open_case(path.parent / name, **overrides)
        if sheets:
            data[name] = read_table(sheets[name], case)
        return case

    cases = _opened(path, {name: partial(opened, name) for name in table.index}, notes, not sheets)
    name = path.resolve().parent.name if path.stem.lower() == "designs" else path.stem
    files, measured = (path, *sheets.values()), [data[run] for run in cases if sheets]
    return Designs(name, table.loc[list(cases)], list(cases.values()), notes, files, measured)


def _data_files(table: pd.DataFrame, path: Path) -> dict[str, Path]:
    """Takes the `data` column out of the table, unless it holds numbers."""
    if DATA not in table or table[DATA].dtype.kind == "f":
        return {}
    column = table.pop(DATA)
    if len(gaps := table.index[column.isna()]):
        raise InputError(f"{path} gives no data for {gaps[0]}. Give each run's, or none.")
    return {name: path.parent / _case_name(cell, path.parent) for name, cell in column.items()}


def _case_name(cell: str | float, folder: Path) -> str:
    """A column of folders such as 01 and 02 reads as numbers."""
    if isinstance(cell, str):
        return cell.replace("\\", "/")
    numbered = (entry.name for entry in folder.iterdir() if NUMBER.fullmatch(entry.name))
    return next((name for name in numbered if float(name) == cell), f"{cell:g}")


def _found(path: Path, overrides: Mapping[str, Any]) -> Designs:
    points = [*path.glob("dp[0-9]*/"), *path.glob("*_files/dp[0-9]*/")]
    openers: dict[str, Callable[[], Case]]
    notes: list[str] = []
    if points:
        points.sort(key=lambda point: (len(point.name), point))
        openers = {
            p.relative_to(path).as_posix(): partial(open_case, p, **overrides) for p in points
        }
    else:
        folder = Folder(path, Overrides(**overrides))
        notes += [f"Left out: {problem}" for problem in folder.problems]
        folder.problems = []
        used = {file for run in folder.likely_runs() for file in run.files}
        unsolved = [c for c in folder.files[Kind.CASE] if folder.files[Kind.DATA] and c not in used]
        notes += [f"{folder.name(case)} is left out: it has no data." for case in unsolved]
        openers = {folder.name(r.label): partial(folder.open, r) for r in folder.likely_runs()}
    cases = _opened(path, openers, notes)
    stated = pd.DataFrame([stated_parameters(case) for case in cases.values()], list(cases))
    table = _independent(stated.dropna(axis=1))
    if table.empty:
        raise InputError(
            f"{path} holds {len(cases)} runs that differ in no inflow, fluid or input parameter. "
            f"Pick one with --run ({', '.join(list(cases)[:3])} ...). Are they designs? "
            + ASK_FOR_A_TABLE
        )
    notes.append(
        f"The cases differ in {', '.join(table)}. If their shape differs too, list them in a table."
    )
    return Designs(path.resolve().name, table, list(cases.values()), notes)


def _opened(
    path: Path, openers: Mapping[str, Callable[[], Case]], notes: list[str], solved: bool = True
) -> dict[str, Case]:
    if len(openers) > MOST_DESIGNS:
        raise InputError(f"{path} has {len(openers):,} designs. Keep at most {MOST_DESIGNS}.")
    cases = {}
    for name, opener in openers.items():
        try:
            case = opener()
            _ = case.snapshot() if solved else case.geometry
            cases[name] = case
        except InputError as reason:
            notes.append(f"{name} is left out: {reason}")
    if not cases:
        raise InputError(f"{path} has no run that can be read. {' '.join(notes[-1:])}")
    return cases


def stated_parameters(case: Flow) -> dict[str, float]:
    """Named input parameters as the case writes them, then conditions in SI units and degrees."""
    conditions, found = case.conditions, _input_parameters(case)
    stated = {}
    if conditions.inflow:
        x, y, z = (*conditions.inflow, 0.0)[:3]
        stated["speed"] = float(np.linalg.norm([x, y, z]))
        stated["angle"] = round(np.degrees(np.arctan2(y, x)), 4)
        stated["angle_z"] = round(np.degrees(np.arctan2(z, np.hypot(x, y))), 4)
    stated |= {"viscosity": conditions.viscosity or np.nan, "density": conditions.density or np.nan}
    for zone, boundary in conditions.boundaries.items():
        if boundary.velocity is not None:
            stated[f"speed_{zone}"] = float(np.linalg.norm(boundary.velocity))
        if boundary.pressure is not None:
            stated[f"pressure_{zone}"] = boundary.pressure
    return found | {name: float(f"{v:.7g}") for name, v in stated.items() if name not in found}


def _input_parameters(case: Flow) -> dict[str, float]:
    """The named expressions that are marked as input parameters."""
    files = (
        p for p in case.sources if (m := NATIVE.fullmatch(p.name)) and m["kind"].lower() == "cas"
    )
    path = next(files, None)
    found = {}
    for item in map(
        entries, open_case_file(path).variables.items("named-expressions") if path else ()
    ):
        value = CONSTANT.fullmatch(str(first(item.get("definition"))))
        if value and first(item.get("parameter")):
            found[str(first(item.get("name")))] = float(value[1])
    return found


def _independent(table: pd.DataFrame) -> pd.DataFrame:
    """The columns that vary, less those that only rise or fall with an earlier one."""
    varying = table.loc[:, table.max() - table.min() > DIFFERS * table.abs().max()]
    follows = np.triu(varying.corr("spearman").abs().to_numpy() > 1 - 1e-9, 1).any(axis=0)
    return varying.loc[:, ~follows]
