"""A table of values at points, such as probes or PIV vectors."""

from pathlib import Path

import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import TIME, components, primitive
from fluent_rom.read.histories import read_history
from fluent_rom.read.kinds import Kind, kind_of
from fluent_rom.read.monitors import point_samples
from fluent_rom.read.table import read_frame
from fluent_rom.read.units import to_si

COUNTERS = ("cellnumber", "nodenumber")


def named_in_si(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The columns of numbers under Fluent's names, in SI units, and each only once."""
    columns: dict[str, pd.Series] = {}
    for header, column in frame.items():
        name, factor = to_si(header, path)
        if header == "T" and {"t", "time", TIME} & set(frame.columns):
            name = "temperature"
        if name in columns and column.isna().all():
            continue
        if column.dtype.kind != "f":
            if name in (TIME, *components("coordinate", 3), *primitive(3)):
                example = column.dropna().iloc[0]
                raise InputError(f"{path}: {header} holds {example!r}. Give plain numbers.")
        elif name and not columns.setdefault(name, column * factor).equals(column * factor):
            raise InputError(f"{path} has two different columns for {name}. Remove one.")
    return pd.DataFrame(columns)


def read_table(path: str | Path, case: Case | None = None) -> pd.DataFrame:
    """The columns `flow-time`, `x-coordinate`, ..., `x-velocity`, ..., `pressure` that a file has.

    It may name them t, x, y, z, u, v, w, p, and give units as in `x [mm]`. Empty cells are NaN.
    Further columns of numbers, such as `x-wall-shear`, follow. With the `case` that defines them,
    the file may be a report file of point monitors, or a folder of such files.
    """
    path = Path(path)
    if case is not None and path.is_dir():
        return point_samples(case, _report_files(path, case))
    if case is not None and kind_of(path) == Kind.HISTORY:
        return point_samples(case, {str(path): read_history(path, case.conditions.steady)})
    table = named_in_si(read_frame(path), path)
    found = f"Its columns are: {', '.join(table.columns)}."
    if not set(components("coordinate", 2)) <= set(table.columns):
        raise InputError(f"{path} needs the columns x and y. {found}")
    places = [name for name in (TIME, *components("coordinate", 3)) if name in table]
    fields = [name for name in primitive(3) if name in table]
    if not fields:
        raise InputError(f"{path} needs one of the columns u, v, w or p. {found}")
    if not table[fields].notna().any(axis=None):
        raise InputError(f"{path} has no velocity or pressure in any row. Fill some in.")
    others = table.drop(columns=[*places, *fields, *COUNTERS], errors="ignore")
    fields += list(others.dropna(axis=1, how="all").columns)
    table = table[places + fields].dropna(how="all", subset=fields)
    for name, column in table.items():
        wrong = (column.abs() == float("inf")) | (column.isna() & (name in places))
        if wrong.any():
            row = wrong.idxmax() + 1
            raise InputError(f"{path}: row {row} has no finite {name}. Fill it in or remove it.")
    return table.reset_index(drop=True)


def read_points(path: Path) -> list[list[float]]:
    """The distinct positions in a table with the columns x, y and perhaps z."""
    table = named_in_si(read_frame(path), path)
    axes = components("coordinate", 3 if "z-coordinate" in table else 2)
    if not set(axes) <= set(table.columns):
        raise InputError(f"{path} needs the columns x and y. Name them in its first row.")
    return table[axes].drop_duplicates().to_numpy().tolist()


def _report_files(folder: Path, case: Case) -> dict[str, pd.DataFrame]:
    paths = sorted(folder.glob("*.[oO][uU][tT]"), key=lambda path: (len(path.name), path.name))
    steady = case.conditions.steady
    return {p.name: read_history(p, steady) for p in paths if kind_of(p) == Kind.HISTORY}
