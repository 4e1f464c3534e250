"""Notes go to standard error, so that standard output holds results alone."""

import sys
from collections.abc import Iterable


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
