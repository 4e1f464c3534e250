"""Fluent's settings, which are Scheme lists. A pair `(a . b)` reads as [a, b], as does `#(a b)`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError

DEEPEST = 200
# Windows paths are written with single backslashes, so a string may end in one.
TOKENS = [re.compile(rf"{text}|[()\"]|[^\s()\"]+") for text in (r'"(?:[^"\\]|\\.)*+"', r'"[^"]*"')]
NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?")


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged or cut short: {cause}. Write or copy it again.")


def parse(text: str, path: Path) -> list[Any]:
    """The list that `text` opens with."""
    for pattern in TOKENS:
        stack: list[list[Any]] = []
        for match in pattern.finditer(text):
            token = match[0]
            if token == "(":
                stack.append([])
                if len(stack) > DEEPEST:
                    raise _too_deep(path)
            elif token == '"' or not stack:
                break
            elif token == ")":
                done = stack.pop()
                if not stack:
                    return done
                stack[-1].append(done)
            elif token not in (".", "#"):
                stack[-1].append(_atom(token))
    raise damaged(path, f"the setting {' '.join(text[:40].split())!r} does not close")


def _atom(token: str) -> Any:
    if token[0] == '"':
        return token[1:-1]
    if NUMBER.fullmatch(token):
        return float(token)
    return {"#t": True, "#f": False}.get(token, token)


def _too_deep(path: Path) -> InputError:
    return damaged(path, f"its settings are nested more than {DEEPEST} deep")


def check_depth(text: str, path: Path) -> None:
    if text.count("(") > DEEPEST:
        codes = np.frombuffer(text.encode(), np.uint8)
        brackets = codes[(codes | 1) == ord(")")]
        if np.where(brackets == ord("("), 1, -1).cumsum().max() > DEEPEST:
            raise _too_deep(path)


def entries(items: Iterable[Any]) -> dict[str, list[Any]]:
    """The rest of each list among `items`, by its first word."""
    lists = (item for item in items if isinstance(item, list) and item)
    return {item[0]: item[1:] for item in lists if isinstance(item[0], str)}


def first(items: Any, default: Any = None) -> Any:
    return items[0] if isinstance(items, list) and items else default


def constant(items: Any) -> float | None:
    """The number in `(name . 1)` or `(name (constant . 1) ...)`, where the first method counts."""
    value = first(items)
    if isinstance(value, list):
        value = value[1] if len(value) > 1 and value[0] == "constant" else None
    return value if isinstance(value, float) else None


class Variables:
    """The solver's variables. There are thousands, so each is parsed when it is asked for."""

    def __init__(self, text: str, path: Path) -> None:
        check_depth(text, path)
        self._text, self._path = text, path

    def get(self, name: str, default: Any = None) -> Any:
        start = self._text.find(f"\n({name} ")
        if start < 0:
            start = self._text.find(f"({name} ", 0, self._text.find("\n(") % (len(self._text) + 1))
        if start < 0:
            return default
        stop = self._text.find("\n(", start + 1)
        try:
            entry = parse(self._text[start : stop if stop > 0 else None], self._path)
        except InputError:  # the value may go on over several lines
            entry = parse(self._text[start:], self._path)
        return first(entry[1:], default)

    def number(self, name: str) -> float | None:
        value = self.get(name)
        return value if isinstance(value, float) else None

    def items(self, name: str) -> list[list[Any]]:
        """The lists that a variable holds."""
        value = self.get(name)
        return [item for item in value if isinstance(item, list)] if isinstance(value, list) else []
