"""What each file of a folder is, told by its name where Fluent fixes that, else by its content."""

import re
from pathlib import Path

from fluent_rom.read.native import CaseFile, DataFile

NATIVE = re.compile(r"(?P<stem>.*)\.(?P<kind>cas|dat|cdat|msh)(?P<packing>\.h5|\.gz)?", re.I | re.S)


def stem(path: Path) -> str:
    """The name without Fluent's extensions. It may hold dots."""
    match = NATIVE.fullmatch(path.name)
    return match["stem"] if match else path.name


def kind_of(path: Path) -> str:
    match = NATIVE.fullmatch(path.name)
    if match and (match["packing"] or "").lower() == ".h5":
        return {"cas": "case", "msh": "mesh"}.get(match["kind"].lower(), "data")
    return "other"


def open_case_file(path: Path) -> CaseFile:
    from fluent_rom.read.cff import CffCase

    return CffCase(path)


def open_data_file(path: Path) -> DataFile:
    from fluent_rom.read.cff import CffData

    return CffData(path)
