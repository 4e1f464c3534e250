"""Fields as CSV under Fluent's column names, with one row for each cell and time."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import components
from fluent_rom.write.parts import Part


def write_rows(path: Path, parts: Iterable[Part], *, timed: bool) -> None:
    header: list[str] = []
    with path.open("w", encoding="utf-8", newline="") as file:
        for part in parts:
            snapshot = part.snapshot
            axes = components("coordinate", snapshot.geometry.dimension)
            table = pd.DataFrame(
                ({"flow-time": snapshot.time} if timed else {})
                | dict(zip(axes, part.centres.T, strict=True))
                | {name: snapshot.field(name, part.zone) for name in snapshot.names(part.zone)}
            )
            if header and set(table) != set(header):
                raise InputError(
                    f"The fields change at {snapshot.time:g} s, and a CSV file has one header. "
                    "Write a .pvd, or choose times with the same fields."
                )
            table.to_csv(file, columns=header or None, header=not header, index=False)
            header = header or list(table)
