"""The sections `(index ...)` of a legacy file, in ASCII or binary, packed with gzip or not."""

import gzip
import mmap
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.read.scheme import damaged

Content = bytes | mmap.mmap

COMMENT, DIMENSION, MACHINE, NODES, CELLS, FACES, COUNTS, VARIABLES = 0, 2, 4, 10, 12, 13, 33, 37
CORTEX = 38
ZONES, FIELD, RESIDUALS, DERIVED_FIELD = (39, 45), 300, 302, 314
TABLES = (NODES, CELLS, FACES, FIELD, RESIDUALS, DERIVED_FIELD)
LITTLE_ENDIAN = b"60"  # the first number of the machine's configuration

OPENING = re.compile(rb"[\s)]*+\((\d{1,4})(?=[\s(\"])")
NEXT_SECTION = re.compile(rb"\n\(\d{1,4} [(\"\d]")
HEADER = re.compile(rb"\s*\(([\w\s-]*)\)\s*(\()?")
BRACKETS = re.compile(rb'"[^"\n]*"|[()]')
BINARY_END = b"End of Binary Section"
TRAILER = re.compile(rb"[ \r)]*\n[\s)]*" + BINARY_END + rb" *\d*\s*\)")
HEX_DIGITS = np.full(256, -2, np.int8)
HEX_DIGITS[list(b"0123456789abcdefABCDEF \t\r\n")] = [*range(16), *range(10, 16), -1, -1, -1, -1]


@dataclass(frozen=True)
class Section:
    """`start` and `stop` bound the body of a table, and otherwise the whole text."""

    index: int
    start: int
    stop: int
    header: tuple[int, ...] = ()
    real: str = ""  # the type of a binary body's reals, such as "<f8"


def head(path: Path, size: int) -> bytes:
    """The first bytes, unpacked."""
    with path.open("rb") as file:
        if file.peek(2)[:2] != b"\x1f\x8b":
            return file.read(size)
        try:
            return gzip.GzipFile(fileobj=file).read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise damaged(path, f"gzip reports {str(error)!r}") from None


@lru_cache(maxsize=2)
def _unpacked(path: Path, version: tuple[int, int]) -> bytes:
    return head(path, -1)


@contextmanager
def content(path: Path) -> Iterator[Content]:
    status = path.stat()
    with path.open("rb") as file:
        if not status.st_size or file.read(2) == b"\x1f\x8b":
            yield _unpacked(path, (status.st_mtime_ns, status.st_size))
        else:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                yield mapped


def text(data: Content, section: Section) -> str:
    return data[section.start : section.stop].decode(errors="replace")


def sections(data: Content, path: Path) -> Iterator[Section]:
    place, order, dimension = 0, "<", 0
    while opening := OPENING.match(data, place):
        binary, index = divmod(int(opening[1]), 1000)
        start = opening.start(1) - 1
        if binary or index in TABLES:
            real = order + ("f4" if binary == 2 else "f8") if binary else ""
            section, place = _table(data, path, index, opening.end(), real, dimension)
        else:
            place = _text_end(data, path, index, start)
            section = Section(index, start, place)
        if index == MACHINE:
            order = "<" if re.findall(rb"\d+", data[start:place])[1:2] == [LITTLE_ENDIAN] else ">"
        elif index == DIMENSION:
            dimension = 3 if b"3" in data[start:place] else 2
        yield section
    if data[place : place + 4096].strip(b" \t\r\n)\x00\x1a"):
        raise damaged(path, f"no section starts at byte {place}")


def _text_end(data: Content, path: Path, index: int, start: int) -> int:
    if index >= VARIABLES:  # long, and strings in them may hold anything
        following = NEXT_SECTION.search(data, start)
        if following:
            return following.start()
    depth, place = 0, start
    while bracket := BRACKETS.search(data, place):
        depth, place = depth + {b"(": 1, b")": -1}.get(bracket[0], 0), bracket.end()
        if not depth:
            return place
    raise damaged(path, f"section {index} does not close")


def _table(
    data: Content, path: Path, index: int, place: int, real: str, dimension: int
) -> tuple[Section, int]:
    """A section of numbers, and the place after it."""
    match = HEADER.match(data, place)
    header: tuple[int, ...] = ()
    if index in TABLES:
        try:
            words = match[1].split() if match else []
            header = tuple(int(word, 16 if index < FIELD else 10) for word in words)
        except ValueError:
            raise damaged(path, f"section {index} has no proper header") from None
        if len(header) < {FIELD: 7, DERIVED_FIELD: 7}.get(index, 3) or min(header) < 0:
            raise damaged(path, f"the header of section {index} is incomplete")
    start = match.end() if match else place
    if match and not match[2] and data[start : start + 1] == b")":
        return Section(index, start, start, header), start + 1
    if not real:
        stop = data.find(b")", start)
        if stop < 0:
            raise damaged(path, f"it ends inside section {index}")
        return Section(index, start, stop, header), stop + 1
    size = _binary_size(index, header, int(real[-1]), dimension)
    if size is not None:
        for lead in (b"", b"\n", b"\r\n"):
            body = start + len(lead)
            trailer = TRAILER.match(data, min(body + size, len(data)))
            if trailer and data[start:body] == lead:
                return Section(index, body, body + size, header, real), trailer.end()
    stop = data.find(BINARY_END, start)
    if stop < 0 or data.find(b")", stop) < 0:
        raise damaged(path, f"it ends inside section {index}")
    if size is None:
        return Section(index, start, stop, header, real), data.find(b")", stop) + 1
    if 0 < abs(size - (stop - start - 1)) < size / 50 + 2 and _line_ends_changed(data):
        raise InputError(
            f"{path} is damaged: a binary section is not as long as its header says, as happens "
            "when git or FTP converts line endings. Copy the original again as a binary file."
        )
    raise damaged(path, f"section {index} is not as long as its header says")


def _line_ends_changed(data: Content) -> bool:
    return data.find(b"\r\n") < 0 or re.search(rb"[^\r]\n", data) is None


def _binary_size(index: int, header: tuple[int, ...], real: int, dimension: int) -> int | None:
    """The bytes of a body, where its header fixes them."""
    if index in (FIELD, DERIVED_FIELD):
        return max(header[6] - header[5] + 1, 0) * header[2] * real
    if index == NODES and (len(header) > 4 or dimension):
        return max(header[2] - header[1] + 1, 0) * (*header, dimension)[4] * real
    if index == FACES and header[4:] in [(2,), (3,), (4,)]:
        return max(header[2] - header[1] + 1, 0) * (header[4] + 2) * 4
    return None


def reals(path: Path, section: Section, count: int) -> Array:
    with content(path) as data:
        body = data[section.start : section.stop]
    if section.real:
        held = len(body) // int(section.real[-1])
        with np.errstate(invalid="ignore"):
            values = np.frombuffer(body, section.real, min(count, held)).astype(float)
    else:
        if b"#" in body:  # how Windows prints NaN and infinity
            body = re.sub(rb"\S*#\S*", b"nan", body)
        try:
            values = np.array(body.split(), float)
        except ValueError:
            raise damaged(path, f"section {section.index} holds text among its numbers") from None
    if len(values) != count:
        raise damaged(path, f"section {section.index} has {len(values)} numbers, not {count}")
    return values


def integers(path: Path, section: Section) -> Array:
    """All integers of a body; a binary one may end in a few stray bytes."""
    with content(path) as data:
        body = data[section.start : section.stop]
    if section.real:
        return np.frombuffer(body, section.real[0] + "i4", len(body) // 4).astype(np.int32)
    digits = HEX_DIGITS[np.frombuffer(b" " + body + b" ", np.uint8)]
    starts, stops = (np.flatnonzero(np.diff(digits >= 0)) + 1).reshape(-1, 2).T
    longest = int((stops - starts).max(initial=0))
    if digits.min() < -1 or longest > 15:
        raise damaged(path, f"section {section.index} holds text among its numbers")
    values = np.zeros(len(starts), np.int64)
    for place in range(longest, 0, -1):
        values = 16 * values + np.where(stops - place >= starts, digits[stops - place], 0)
    return values
