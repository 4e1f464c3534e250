"""An output that is a file and a folder of companions, replaced together or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import check_output, replacing

COMPANION = re.compile(r"\d{2,}-[\w-]*\.(vtu|xdmf|h5)", re.ASCII)


@dataclass(frozen=True)
class Bundle:
    """Drafts of the main file and its folder, and the name that the folder will have."""

    main: Path
    folder: Path
    folder_name: str


def companion_stem(number: int, name: str) -> str:
    """A file name for a part that every file system takes, whatever the zone is called."""
    return f"{number:02d}-" + re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:60]


def companion_folder(path: Path) -> Path:
    return path.with_name(f"{path.stem}_{path.suffix[1:].lower()}")


@contextmanager
def replacing_bundle(path: Path, inputs: Sequence[Path]) -> Iterator[Bundle]:
    """Like `replacing`. Files that the user keeps in the folder stay there."""
    folder = companion_folder(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{path} needs the folder {folder}, which is a file. Choose another name.")
    for source in inputs:
        if COMPANION.fullmatch(source.name) and source.parent.resolve() == folder.resolve():
            check_output(source, [source])
    draft, earlier = (folder.with_name(f".{folder.name}.{os.getpid()}.{s}") for s in ("new", "old"))
    moves: list[tuple[Path, Path]] = []
    try:
        with replacing(path, inputs) as main:
            draft.mkdir()
            yield Bundle(main, draft, folder.name)
            for old, new in _swap(folder, draft, earlier):
                old.rename(new)
                moves.append((old, new))
    except BaseException:
        for old, new in reversed(moves):
            new.rename(old)
        shutil.rmtree(draft, ignore_errors=True)
        raise
    for leftover in (draft, earlier):
        shutil.rmtree(leftover, ignore_errors=True)


def _swap(folder: Path, draft: Path, earlier: Path) -> Iterable[tuple[Path, Path]]:
    """The renamings that put `draft` in the place of `folder`."""
    if folder.exists():
        kept = [item for item in folder.iterdir() if not COMPANION.fullmatch(item.name)]
        yield from ((item, draft / item.name) for item in kept)
        yield folder, earlier
    if any(draft.iterdir()):
        yield draft, folder
