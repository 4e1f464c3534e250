"""A plan of designs, and the folder in which their runs gather."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import check_output, replacing
from fluent_rom.read.designs import CASE, MOST_DESIGNS, RESULTS, read_parameters
from fluent_rom.read.scheme import NUMBER
from fluent_rom.read.table import MISSING, read_frame
from fluent_rom.read.units import BRACKETED
from fluent_rom.write.table import write_csv

TABLE, SETUP, WORK, UNFINISHED = "designs.csv", "setup.json", "fluent", ".unfinished"
FOLDER_NAME = re.compile(r"\w+([ .-]\w+)*")
SUMMARY_ROW = re.compile(r"(grand |sub-?)?totals?|sum|average|mean", re.I)
NEW_FOLDER = "Run into a new folder."


@dataclass(frozen=True)
class Design:
    name: str
    values: dict[str, float]


def read_plan(plan: str | Path | pd.DataFrame) -> tuple[list[Design], dict[str, str]]:
    """The designs, and the unit that each column's title states."""
    if isinstance(plan, pd.DataFrame):
        owner, table, titles = "The plan", plan.rename(columns=str), list(map(str, plan))
    else:
        owner, table, titles = str(plan), read_parameters(Path(plan)), list(read_frame(plan))
    units = {match[1]: match[2] for title in titles if (match := BRACKETED.fullmatch(title))}
    table = table.rename(columns=lambda title: BRACKETED.sub(r"\1", title))
    table = table.dropna(axis=1, how="all")
    names = table.pop(CASE) if CASE in table else range(1, len(table) + 1)
    foreseen = {name.removesuffix("_uncertainty") for name in table.filter(like="_uncertainty")}
    results = [n for n in table if RESULTS.fullmatch(n) or n.split("_uncertainty")[0] in foreseen]
    table = table.drop(columns=results)
    if table.empty or len(table) > MOST_DESIGNS:
        raise InputError(
            f"{owner} needs a column for each parameter, and 1 to {MOST_DESIGNS} rows. "
            "`fluent-rom suggest` writes such a plan."
        )
    table = table.apply(pd.to_numeric, errors="coerce").astype(float)
    if gaps := [name for name, column in table.items() if not np.isfinite(column).all()]:
        raise InputError(
            f"{owner} lacks a plain number for {gaps[0]} in some row. Put it right, or take the "
            "column out if it is no parameter."
        )
    rows = zip(names, table.to_dict("records"), strict=True)
    designs = [Design(_folder_name(name, owner), values) for name, values in rows]
    return designs, {name: units.get(name, "") for name in table}


def _folder_name(cell: Any, owner: str) -> str:
    name = cell if isinstance(cell, str) else f"{cell:02g}"
    if SUMMARY_ROW.fullmatch(name):
        raise InputError(
            f"{owner} has a row {name!r}, which looks like a summary of the others. Take it out, "
            "or rename it if it is a design."
        )
    if len(name) > 64 or not FOLDER_NAME.fullmatch(name) or name.lower() in MISSING:
        raise InputError(
            f"{owner} names a case {name!r}, which cannot name its folder. Use letters, digits, "
            "_ and -, or leave out the `case` column."
        )
    return f"design_{name}" if NUMBER.fullmatch(name) else name


class Ledger:
    """`designs.csv` lists the finished runs. A design is told by its values, and not its name."""

    def __init__(self, folder: Path, columns: list[str], inputs: list[Path]) -> None:
        self.folder, self.path, self.work = folder, folder / TABLE, folder / WORK
        ours = self.work.is_dir() and (not self.path.exists() or (folder / SETUP).exists())
        if folder.exists() and not ours and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} is not empty, and holds no batch of runs. {NEW_FOLDER}")
        check_output(self.path, inputs)
        self.work.mkdir(exist_ok=True)
        self.finished: list[Design] = []
        if self.path.exists():
            listed, units = read_plan(self.path)
            if sorted(map(str.lower, units)) != sorted(map(str.lower, columns)):
                raise InputError(
                    f"{self.path} has the parameters {', '.join(units)}, and the plan "
                    f"{', '.join(columns)}. Give the plan the same, or run into a new folder."
                )
            own = {name.lower(): name for name in columns}
            self.finished = [
                Design(d.name, {own[name.lower()]: value for name, value in d.values.items()})
                for d in listed
                if (folder / d.name).is_dir()
            ]

    def holds(self, design: Design) -> bool:
        return any(design.values == other.values for other in self.finished)

    def check_setup(self, setup: Mapping[str, Any]) -> None:
        """Refuse to mix the runs of two cases."""
        path = self.folder / SETUP
        if not self.finished:
            with replacing(path) as draft:
                draft.write_text(json.dumps(setup, indent=1), "utf-8")
            return
        try:
            stored = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{path} is damaged. {NEW_FOLDER}") from None
        if odd := [name for name in stored | dict(setup) if stored.get(name) != setup.get(name)]:
            raise InputError(
                f"{self.folder} holds the runs of another case: they differ in {odd[0]}. "
                + NEW_FOLDER
            )

    def begin(self, design: Design) -> Path:
        """An empty place for its run, where an earlier attempt may have been."""
        draft = self.folder / f"{design.name}{UNFINISHED}"
        if draft.exists():
            shutil.rmtree(draft)
        return draft

    def finish(self, design: Design, draft: Path) -> str:
        """List the run under its own name, or the next that is free, and return that."""
        names = (design.name + f"-{n}" * (n > 1) for n in count(1))
        name = next(name for name in names if not (self.folder / name).exists())
        finished = [*self.finished, Design(name, design.values)]
        # A row without its folder is run again, so a crash between these two leaves no orphan.
        write_csv(pd.DataFrame([{CASE: d.name} | d.values for d in finished]), self.path)
        draft.rename(self.folder / name)
        self.finished = finished
        return name
