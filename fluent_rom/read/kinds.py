"""What each file of a folder is. Users name files freely, so mostly the content tells."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, TIME
from fluent_rom.read.cff import CffCase, CffData
from fluent_rom.read.curves import PROFILE_HEADER
from fluent_rom.read.histories import COEFFICIENT_IN_NAME, clock_name
from fluent_rom.read.legacy import LegacyCase, LegacyData
from fluent_rom.read.native import CaseFile, DataFile
from fluent_rom.read.sections import head
from fluent_rom.read.table import HEAD, head_size, layout_of, read_text
from fluent_rom.read.units import split_header

NATIVE = re.compile(r"(?P<stem>.*)\.(?P<kind>cas|dat|cdat|msh)(?P<packing>\.h5|\.gz)?", re.I | re.S)
GRIDS = (".encas", ".cgns", ".pvd", ".vtu", ".vtk", ".vtm")
HDF5 = b"\x89HDF"


class Kind(StrEnum):
    CASE = "case"
    MESH = "mesh"
    DATA = "data"
    EXPORT = "export"
    GRID = "EnSight, CGNS or VTK"
    TABLE = "table of points"
    PROFILE = "profile"
    HISTORY = "history"
    XY_PLOT = "XY plot"
    TRANSCRIPT = "transcript"
    OTHER = "other"


def stem(path: Path) -> str:
    """The name without Fluent's extensions. It may hold dots."""
    match = NATIVE.fullmatch(path.name)
    return match["stem"] if match else path.name


def kind_of(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if match := NATIVE.fullmatch(path.name):
        kind = {"cas": Kind.CASE, "msh": Kind.MESH}.get(match["kind"].lower(), Kind.DATA)
        # Other programs write .msh, and people call any table .dat.
        start = b"" if match["packing"] or kind == Kind.CASE else head(path, 256).lstrip()
        if not start or re.match(rb"\((\d|$)|\x89HDF|version https://git-lfs", start):
            return kind
    if suffix in GRIDS:
        return Kind.GRID
    if suffix == ".trn":
        return Kind.TRANSCRIPT
    text = read_text(path, HEAD)
    if "\0" in text:
        return Kind.OTHER
    if head_size(text) > HEAD:
        text = read_text(path, head_size(text))
    if suffix == ".case" and "ensight" in text.lower():
        return Kind.GRID
    if re.match(r"\s*\((title|labels|\(xy/key)", text, re.I):
        return Kind.XY_PLOT
    return Kind.PROFILE if PROFILE_HEADER.match(text.lstrip()) else _kind_of_table(path, text)


def _kind_of_table(path: Path, text: str) -> Kind:
    if re.search(r"^\W*((cell|node)number\b|data\])", text[:4096], re.I | re.M):
        return Kind.EXPORT
    layout = layout_of(text)
    if layout is None:
        return Kind.OTHER
    if not layout.names:
        named = COEFFICIENT_IN_NAME.search(path.name) and "hist" in path.name.lower()
        return Kind.HISTORY if named and layout.width == 2 else Kind.OTHER
    names = {split_header(name)[0] for name in layout.names}
    if _is_motion(path, layout.names, names):
        return Kind.HISTORY
    if {"x-coordinate", "y-coordinate"} <= names:
        return Kind.EXPORT if names & {"cellnumber", "nodenumber"} else Kind.TABLE
    # A plain `time` column marks a table of forces that this program or its user made.
    fluent = re.match(r"time.step|iteration|flow.time", layout.names[0], re.I)
    return Kind.HISTORY if fluent and clock_name(layout.names[0]) else Kind.OTHER


def _is_motion(path: Path, headers: Sequence[str], names: set[str]) -> bool:
    """Time, place and velocity could be a probe's too, so the file's name must say "motion"."""
    lettered = {"u", "v"} & {header.strip().lower() for header in headers}
    placed = any(name.endswith(("-coordinate", "-displacement")) for name in names)
    named = "motion" in path.name.lower()
    return named and placed and TIME in names and not lettered and PRESSURE not in names


def _is_hdf5(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(64)
    if not start:
        raise InputError(f"{path} is empty. Write or copy it again.")
    if start.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    return start.startswith(HDF5) or path.suffix.lower() == ".h5"


def open_case_file(path: Path) -> CaseFile:
    return CffCase(path) if _is_hdf5(path) else LegacyCase(path)


def open_data_file(path: Path) -> DataFile:
    return CffData(path) if _is_hdf5(path) else LegacyData(path)
