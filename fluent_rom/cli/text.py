"""Vectors from the command line, and aligned tables for it."""

from collections.abc import Iterable, Sequence
from math import isnan

from fluent_rom.flow.errors import InputError


def parse_vector(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} {text!r} is not understood. Write X,Y or X,Y,Z.") from None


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
