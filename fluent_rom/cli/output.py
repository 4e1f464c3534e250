"""Tables of results on standard output; notes and progress on standard error."""

import sys
from collections.abc import Iterable, Sequence
from math import isnan
from typing import TypeVar

Item = TypeVar("Item")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def print_table(rows: Sequence[Iterable[str | float]], digits: int = 7) -> None:
    """The first column to the left and the rest to the right, with a dash for NaN."""
    cells = [
        [v if isinstance(v, str) else "-" if isnan(v) else f"{v + 0.0:.{digits}g}" for v in row]
        for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for label, *values in cells:
        right = (value.rjust(width) for value, width in zip(values, widths[1:], strict=True))
        print("  " + "   ".join([label.ljust(widths[0]), *right]).rstrip())


def percent(fraction: float | None) -> str:
    return "" if fraction is None else "-" if isnan(fraction) else f"{100 * fraction:.3g} %"


def with_progress(items: Sequence[Item], label: str) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, label, console=console, transient=True, disable=not console.is_terminal)
