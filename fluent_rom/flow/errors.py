"""The error that a user can put right."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message is one line: the file, the cause and the remedy."""


def unknown(owner: str, kind: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that `owner` lacks, listing those that it has."""
    names = ", ".join(known) or "none"
    return InputError(f"{owner} has no {kind} {name!r}. Its {kind}s are: {names}.")
