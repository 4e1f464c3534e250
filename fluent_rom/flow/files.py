"""Safe output: whole files or none, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from fluent_rom.flow.errors import InputError


def check_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Make the folder of `path`, and refuse a path that is a folder or one of `inputs`."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the output a file name.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input and would be overwritten. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)


@contextmanager
def replacing(path: str | Path, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a draft path with the same suffix, which becomes `path` if the block succeeds."""
    path = Path(path)
    check_output(path, inputs)
    draft = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
