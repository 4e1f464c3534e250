"""Report files and legacy force histories, with restarts resolved."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import TIME, Array
from fluent_rom.read.table import read_frame
from fluent_rom.read.units import split_header, to_si

COUNTERS = ("time-step", "iteration", "iterations", "step")
COEFFICIENT_IN_NAME = re.compile(r"(?<![a-z])c[dlm](?![a-z])", re.I)
SAME_VALUE = 0.01  # of a report's spread: two passes that agree so well are one solution


def clock_name(header: str) -> str | None:
    """ "step" or "time", for a column that holds one."""
    name = split_header(header)[0].lower().replace(" ", "-")
    return "step" if name in COUNTERS else "time" if name == TIME else None


def read_history(path: str | Path, steady: bool | None = None) -> pd.DataFrame:
    """The columns "step" and "time" where the file has them, then each report, in order of time.

    `attrs["as_written"]` describes the file's own rows, `attrs["note"]` how restarts were resolved,
    and `attrs["iterations"]` tells whether the steps are iterations.
    """
    path = Path(path)
    frame = read_frame(path, headless=True, growing=True).select_dtypes("number")
    frame = frame.dropna(axis=1, how="all")
    frame = frame[frame.iloc[:, :1].notna().any(axis=1)]
    if frame.empty:
        raise InputError(f"{path} has no rows of numbers. Let the run write some.")
    table = _named(frame, path, steady)
    clocks = [name for name in ("step", "time") if name in table]
    if not clocks:
        raise InputError(
            f"{path} has no column of steps or flow times. Name one `flow-time`; or, in a table "
            "of designs, name that of the runs `case`."
        )
    if "step" in table and (table["step"] % 1 > 0).any():
        raise InputError(f"{path} has steps that are not whole. Save them without separators.")
    # A restart may set the step or the time back and leave the other running.
    key = min((table[name].to_numpy() for name in clocks), key=lambda k: (np.diff(k) <= 0).sum())
    reports = table.drop(columns=clocks)
    kept, note = _resolve(key, reports.to_numpy())
    resolved = table[[*clocks, *reports.columns]].iloc[kept]
    resolved = resolved[resolved[clocks].ne(0).any(axis=1)]  # step 0 is no solution
    if "step" in clocks:
        resolved = resolved.dropna(subset="step").astype({"step": int})
    resolved = resolved.reset_index(drop=True)
    resolved.attrs = {
        "note": note and f"{path.name} {note}",
        "iterations": "iteration" in str(frame.columns[0]).lower(),
        "as_written": {
            "rows": len(frame),
            "first": frame.iloc[0].dropna().tolist(),
            "last": frame.iloc[-1].dropna().tolist(),
            "steps_back": int((np.diff(key) < 0).sum()),
            "distinct_steps": len(np.unique(key)),
        },
    }
    return resolved


def _named(frame: pd.DataFrame, path: Path, steady: bool | None) -> pd.DataFrame:
    if not isinstance(frame.columns[0], str):
        coefficient = COEFFICIENT_IN_NAME.search(path.name)
        if not coefficient or frame.shape[1] != 2:
            raise InputError(f"{path} has no header. Add one, such as `flow-time cd`.")
        if steady is None:
            steady = len(frame) > 1 and np.median(np.diff(frame[0])) == 1
        return frame.set_axis(["step" if steady else "time", coefficient[0].lower()], axis=1)
    columns = {}
    for header, column in frame.items():
        name = clock_name(header) or header
        if re.fullmatch(r"c[dlm](-\d+)?", name, re.I):
            name = name.lower()
        columns[name] = column * to_si(header, path)[1] if name == "time" else column
    return pd.DataFrame(columns)


def _resolve(key: Array, values: Array) -> tuple[Array, str]:
    """The rows to keep, in order, and a sentence on those that are not.

    A later pass replaces the rows that it repeats. Rows that an earlier pass had beyond the later
    one's end stay only if the two agree, since they otherwise belong to an abandoned solution.
    """
    rows = np.flatnonzero(np.r_[np.diff(key) != 0, True])
    kept, *passes = np.split(rows, np.flatnonzero(np.diff(key[rows]) < 0) + 1)
    abandoned = 0
    for later in passes:
        _, old, new = np.intersect1d(key[kept], key[later], return_indices=True)
        if len(old):
            gap = np.abs(values[kept[old[-1]]] - values[later[new[-1]]])
            agree = not (gap > SAME_VALUE * np.ptp(values[kept[len(kept) // 2 :]], axis=0)).any()
        else:
            agree = not ((key[later[0]] < key[kept]) & (key[kept] < key[later[-1]])).any()
        if not agree:
            abandoned += int((key[kept] > key[later[-1]]).sum())
        kept = np.r_[np.delete(kept, old) if agree else kept[key[kept] < key[later[0]]], later]
        kept = kept[np.argsort(key[kept])]
    if not passes:
        return kept, ""
    note = (
        f"goes back {len(passes)} time{'s' * (len(passes) > 1)}. Its rows are put in order, and "
        f"later ones replace {len(key) - len(kept) - abandoned} that they repeat"
    )
    if abandoned:
        note += f"; {abandoned} more, of a solution that was given up, are left out"
    return kept, note + "."
