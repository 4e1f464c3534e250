"""Tables as CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import check_output, replacing

SUFFIXES = (".csv", ".txt")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def check_csv(outputs: Iterable[Path | None], inputs: Sequence[Path] = ()) -> None:
    """Refuse paths that cannot each take a table, before the tables are computed."""
    paths = [path for path in outputs if path]
    for path in paths:
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"{path} would hold a CSV table. End its name with .csv.")
        check_output(path, inputs)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"{paths[-1]} is named for two tables. Give each its own file.")


def write_csv(table: pd.DataFrame, path: str | Path, inputs: Sequence[Path] = ()) -> None:
    """Write every digit, whole or not at all. A spreadsheet takes no text in it for a formula."""
    check_csv([Path(path)], inputs)
    safe = table.rename(columns=_as_text)
    for name in safe.select_dtypes(exclude=["number", "bool"]):
        safe[name] = safe[name].map({value: _as_text(value) for value in safe[name].unique()})
    with replacing(path, inputs) as draft:
        safe.to_csv(draft, index=False, encoding="utf-8")


def _as_text(value: object) -> object:
    formula = isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{value}" if formula else value
