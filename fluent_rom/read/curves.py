"""XY plots, profiles, and the force reports in a transcript."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fluent_rom.read.scheme import damaged
from fluent_rom.read.table import read_text

XY_CURVE = re.compile(r'\(\(xy/key/label\s+"([^"]*)"\)([^()]*)(\)?)', re.I)
XY_LABELS = re.compile(r'\(labels\s+"([^"]*)"\s+"([^"]*)"', re.I)
PROFILE_HEADER = re.compile(
    r"\(\s*\((\S+)\s+(point|line|mesh|radial|axial|transient)\s+(\d+)", re.I
)
PROFILE_COLUMN = re.compile(r"\(([^\s()]+)([^()]*)\)")
FORCE_REPORT = re.compile(
    r"Forces - Direction Vector \(([^)]*)\)(?:\n.*){1,500}?\nNet((?: +[-+.\de]+){6})"
)


def _numbers(text: str, path: Path) -> np.ndarray:
    try:
        return np.array(text.replace(",", ".").replace(";", " ").split(), float)
    except ValueError as error:
        raise damaged(path, str(error)) from None


def read_xy_plot(path: str | Path) -> dict[str, pd.DataFrame]:
    """Each curve by its label, with the two axes' titles as columns."""
    path = Path(path)
    text = read_text(path)
    labels = XY_LABELS.search(text)
    curves = {}
    for name, body, closed in XY_CURVE.findall(text):
        values = _numbers(body, path)
        if len(values) % 2 or not closed:
            raise damaged(path, f"the curve {name} does not end in a whole pair")
        columns = list(labels.groups() if labels else "xy")
        curves[name] = pd.DataFrame(values.reshape(-1, 2), columns=columns)
    return curves


def read_profiles(path: str | Path) -> dict[str, pd.DataFrame]:
    """Each profile by its name, with a column for each coordinate and field."""
    path = Path(path)
    text = read_text(path)
    headers = list(PROFILE_HEADER.finditer(text))
    profiles = {}
    for header, following in zip(headers, [*headers[1:], None], strict=False):
        block = text[header.end() : following.start() if following else None]
        columns = {name: _numbers(body, path) for name, body in PROFILE_COLUMN.findall(block)}
        sizes = {len(values) for values in columns.values()}
        promised = {int(header[3])} if header[2].lower() != "mesh" else set(list(sizes)[:1])
        if not sizes or sizes != promised or block.count(")") <= block.count("("):
            raise damaged(path, f"the profile {header[1]} lacks some of its values")
        profiles[header[1]] = pd.DataFrame(columns)
    return profiles


def read_force_reports(path: str | Path) -> list[dict[str, Any]]:
    """The direction, net force in N and coefficient of each force report in a transcript."""
    path = Path(path)
    reports = []
    for direction, net in FORCE_REPORT.findall(read_text(path)):
        _, _, force, _, _, coefficient = _numbers(net, path).tolist()
        vector = _numbers(direction, path).tolist()
        reports.append({"direction": vector, "force": force, "coefficient": coefficient})
    return reports
