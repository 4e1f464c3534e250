"""A table of values at points, such as probes or PIV vectors."""

from pathlib import Path

import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import components, primitive
from fluent_rom.read.table import read_frame
from fluent_rom.read.units import TIME, to_si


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


def read_table(path: str | Path) -> pd.DataFrame:
    """The columns `flow-time`, `x-coordinate`, ..., `x-velocity`, ..., `pressure` that a file has.

    It may name them t, x, y, z, u, v, w, p, and give units as in `x [mm]`. Empty cells are NaN.
    """
    path = Path(path)
    table = named_in_si(read_frame(path), path)
    found = f"Its columns are: {', '.join(table.columns)}."
    if not set(components("coordinate", 2)) <= set(table.columns):
        raise InputError(f"{path} needs the columns x and y. {found}")
    places = [name for name in (TIME, *components("coordinate", 3)) if name in table]
    fields = [name for name in primitive(3) if name in table]
    if not fields:
        raise InputError(f"{path} needs one of the columns u, v, w or p. {found}")
    table = table[places + fields].dropna(how="all", subset=fields)
    if table.empty:
        raise InputError(f"{path} has no velocity or pressure in any row. Fill some in.")
    for name, column in table.items():
        wrong = (column.abs() == float("inf")) | (column.isna() & (name in places))
        if wrong.any():
            row = wrong.idxmax() + 1
            raise InputError(f"{path}: row {row} has no finite {name}. Fill it in or remove it.")
    return table.reset_index(drop=True)
