"""Text tables as people save them: any separator, decimal commas, titles, empty rows."""

import csv
import io
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.read.units import is_unit

HEAD = 1 << 15  # the bytes that tell a table's layout
WIDE_HEAD = 1 << 20  # the same where rows are as long as those of a thousand monitors
LINES_SAMPLED = 40
BLANKS = " "
NUMBER = re.compile(
    r"[-+\u2212]?(\d[\d.,' \xa0\u202f]*+|[.,]\d+)([eEdD][-+\u2212]?\d+)?|[-+]?(nan|inf)", re.I
)
WORDS = re.compile(r'"([^"]*)"|([^\s\[]+(?:\s*\[[^\]]*\]|\s\([^)]*\))?|\S+)')
COMMENT = r"^(?:#(?!N/A|[A-Z/0]+[!?])|%)+"  # but not a spreadsheet's #DIV/0!
MISSING = ["", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "--"]
# CFD-Post lists a surface's connectivity below its values.
CONNECTIVITY = re.compile(r"^\[(?:Faces|Lines|Elements)\][^\[]*", re.M | re.I)


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    names: list[str]  # none without a header
    numeric: list[bool]
    preamble: list[str]  # the lines above the first row


def read_text(path: Path, size: int = -1) -> str:
    with path.open("rb") as file:
        raw = file.read(size)
    # JSON's rule tells UTF-8 from Excel's UTF-16, and drops a byte-order mark.
    text = raw.decode(json.detect_encoding(raw), errors="replace")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.rpartition("\n")[0] if len(raw) == size else text


def head_size(text: str) -> int:
    return HEAD if text.count("\n", 0, HEAD) >= 8 else WIDE_HEAD


def _cells(line: str, separator: str) -> list[str]:
    line = re.sub(COMMENT, "", line.strip(" "), count=1).lstrip(" ")
    if line.startswith("(") and (closed := line.rstrip(separator + BLANKS)).endswith(")"):
        line = closed[1:-1]
    if separator == BLANKS:
        return [quoted or bare for quoted, bare in WORDS.findall(line)]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]


def _is_number(cell: str) -> bool:
    return len(cell) < 64 and NUMBER.fullmatch(cell) is not None


def _separator(lines: list[str]) -> str:
    """The separator that yields most numbers. A comma may be a decimal mark, so it comes last."""

    def numbers(separator: str) -> int:
        rows = [_cells(line, separator) for line in lines]
        cells = (cell for row in rows if len(row) > 1 for cell in row)
        return sum(_is_number(cell) and not re.search(r"\d +(?!\d{3}\b)", cell) for cell in cells)

    for separator in ";\t|":
        if sum(separator in line for line in lines) >= len(lines) / 2 and numbers(separator):
            return separator
    decimal_commas = sum(bool(re.search(r"\d\s+[-+]?\d+,\d|,\d\S*\s+[-+]?\d", x)) for x in lines)
    loose_commas = any(re.search(r",\s|\s,|,-|\.\d+,", line) for line in lines)
    if decimal_commas > len(lines) / 2 and not loose_commas and numbers(BLANKS) >= numbers(",") / 2:
        return BLANKS
    return "," if numbers(",") and (loose_commas or numbers(",") >= numbers(BLANKS)) else BLANKS


def layout_of(text: str) -> Layout | None:
    """How the start of a text is laid out, or None if it has no rows of numbers."""
    size = head_size(text)
    lines = text[:size].split("\n")[: -1 if len(text) > size else None]
    used = [
        i for i, line in enumerate(lines) if re.search(r"\d", line) and not re.match(COMMENT, line)
    ]
    sample = [lines[i] for i in used[-LINES_SAMPLED:]]
    separator = _separator(sample[len(sample) // 2 :])
    rows = [
        row
        for line in sample[len(sample) // 3 :]
        if any(map(_is_number, row := _cells(line, separator)))
    ]
    if not rows:
        return None
    width = Counter(map(len, rows[::-1])).most_common(1)[0][0]
    rows = [row for row in rows if len(row) == width]
    filled = max(len(_trimmed(row)) for row in rows)
    columns = [
        [c for c in column if c.lower() not in MISSING] for column in zip(*rows, strict=True)
    ]
    numeric = [2 * sum(map(_is_number, column)) >= len(column) for column in columns]

    def is_row(cells: list[str]) -> bool:
        given = [c for c, n in zip(cells, numeric, strict=False) if n and c.lower() not in MISSING]
        return len(cells) >= min(filled, 2) and 2 * sum(map(_is_number, given)) > len(given)

    starts = [i for i in used[:LINES_SAMPLED] if is_row(_cells(lines[i], separator))]
    for start in starts:  # a title may look like a row
        if names := _header(lines[:start], separator, filled, width):
            more = [True] * (len(names) - width)
            return Layout(separator, len(names), names, numeric + more, lines[:start])
        if start > starts[0] + 8:
            break
    return Layout(separator, filled, [], numeric, lines[: starts[0]]) if starts else None


def _header(above: list[str], separator: str, least: int, width: int) -> list[str]:
    """The nearest line that names every column, joined with a line of units below it."""
    units: list[str] = []
    for line in [line for line in above if re.search(r"\w", line)][:-4:-1]:
        for cells in (_trimmed(_cells(line, mark)) for mark in (separator, BLANKS)):
            if not units and cells and all(is_unit(cell) for cell in cells if cell):
                units = cells
                break
            fits = (
                least
                <= len(cells)
                <= (width if separator == BLANKS else max(width, len(_cells(line, separator))))
            )
            if fits and not any(map(_is_number, cells)):
                units += [""] * len(cells)
                return [
                    f"{name} [{unit.strip('[]() ')}]" if unit else name
                    for name, unit in zip(cells, units, strict=False)
                ]
        else:
            if any(map(_is_number, _cells(line, separator)[:1])):
                break
    return []


def read_frame(path: str | Path, *, headless: bool = False, growing: bool = False) -> pd.DataFrame:
    """A table under its own column names, which may repeat. Empty cells are NaN.

    Columns of numbers are floats, and others text. With `headless`, a table without a header has
    the columns 0, 1, ... With `growing`, a last row that is cut short is left out, and
    `attrs["cut_short"]` says so.
    """
    path = Path(path)
    text = read_text(path)
    if "[" in text and re.search(r"\[data\]", text[:HEAD], re.I):
        text = CONNECTIVITY.sub("", text)
    layout = None if "\0" in text[:HEAD] else layout_of(text)
    if layout is None:
        raise InputError(f"{path} has no rows of numbers. Save or export the table again, as text.")
    if not (layout.names or headless):
        raise InputError(f"{path} has no header that names its {layout.width} columns. Add one.")
    body = text[sum(len(line) + 1 for line in layout.preamble) :]
    repeats = [re.escape(line) for line in layout.preamble if line.strip() and line in body]
    if repeats or "#" in body:
        body = re.sub(rf"^(?:{'|'.join([*repeats, COMMENT + '.*'])})$", "", body, flags=re.M)
    cut_short = growing and _ends_inside_a_row(body, layout)
    frame = _parse(body[: body.rindex("\n") + 1] if cut_short else body, layout, path)
    frame.columns = layout.names or range(layout.width)
    frame.attrs["cut_short"] = cut_short
    return frame


def _parse(body: str, layout: Layout, path: Path) -> pd.DataFrame:
    blanks = layout.separator == BLANKS
    commas = layout.separator != "," and "," in body
    quoted_commas = '"' in body and re.search(r'"[-+]?\d+,\d', body)
    # The faster parser rounds rightly up to 15 digits, and Fluent's exports have 10.
    many_digits = len(body) < WIDE_HEAD or re.search(r"\d{11}", body[:HEAD] + body[-HEAD:])
    words = {i: str for i, numeric in enumerate(layout.numeric) if not numeric}
    try:
        frame = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=r"\s+" if blanks else layout.separator,
            names=range(max(layout.width, len(layout.numeric)) + 1),
            index_col=False,
            dtype=str if (commas or quoted_commas) and "." in body else words,
            decimal="," if commas else ".",
            skipinitialspace=True,
            skip_blank_lines=False,
            keep_default_na=False,
            na_values=[""],
            float_precision="round_trip" if many_digits else "high",
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).split("error:")[-1].strip()
        cause = re.sub(r"(?<=line )\d+", lambda n: str(int(n[0]) + len(layout.preamble)), cause)
        raise InputError(f"{path} has uneven rows: {cause}. Put the row right.") from None
    frame.index += len(layout.preamble) + 1
    texts = frame.select_dtypes(exclude="number").drop(columns=list(words))
    if len(texts.columns):
        texts = texts.astype("string").apply(lambda column: column.str.strip())
        frame[texts.columns] = _numbers(texts, path)
    is_row = frame.drop(columns=list(words)).notna().any(axis=1)
    texts = texts[is_row]
    wrong = frame.loc[is_row, texts.columns].isna() & texts.notna()
    for column in texts.columns[wrong.any()]:
        for line, cell in texts.loc[wrong[column], column].drop_duplicates().items():
            if cell.lower() not in MISSING:
                raise InputError(f"{path}, line {line}: {cell!r} is not a number. Put it right.")
    frame = frame[is_row]
    if len(spilled := frame.index[frame.iloc[:, layout.width :].notna().any(axis=1)]):
        raise InputError(f"{path}, line {spilled[0]}: more cells than columns. Put the row right.")
    for column in words:
        frame[column] = frame[column].str.strip()
    kinds = {column: float for column in range(layout.width) if column not in words}
    return frame.iloc[:, : layout.width].astype(kinds).reset_index(drop=True)


def _numbers(texts: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Numbers however a spreadsheet spells them; NaN for other text."""
    cells = pd.Series(texts.to_numpy().ravel(), dtype="string")
    cells = cells.where(cells.str.fullmatch(NUMBER.pattern, case=False).fillna(False))
    cells = cells.str.replace("[' \xa0\u202f]", "", regex=True).str.replace("\u2212", "-")
    cells = cells.str.replace("[dD]", "e", regex=True)
    marks = [mark for mark in ".," if cells.str.contains(mark, regex=False).any()]
    if len(marks) == 2:
        grouping = [mark for mark in marks if _only_groups_digits(cells, mark)]
        if len(grouping) != 1:
            raise InputError(f"{path} mixes decimal points and commas. Save it with one of them.")
        cells = cells.str.replace(grouping[0], "", regex=False)
    cells = cells.str.replace(",", ".", regex=False)
    cells = cells.where(cells.str.count(r"\.") < 2).fillna("nan")
    values = np.array(cells.tolist(), float).reshape(texts.shape)
    return pd.DataFrame(values, texts.index, texts.columns)


def _only_groups_digits(cells: pd.Series, mark: str) -> bool:
    marked = cells[cells.str.contains(mark, regex=False).fillna(False)]
    other = "," if mark == "." else "."
    return marked.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?").all()


def _ends_inside_a_row(body: str, layout: Layout) -> bool:
    """Without a final line end, the last row must be as complete as the one before."""
    lines = body[-HEAD:].rsplit("\n", 2)
    if len(lines) < 2 or not lines[-1].strip():
        return False
    before, last = (_cells(line, layout.separator) for line in lines[-2:])
    fixed = re.compile(r"[-+]?\d[.,]\d{5,}[eE][-+]\d\d+")
    if len(last) < len(_trimmed(before)) or re.search(r"\d[eE][-+]?$", lines[-1]):
        return True
    was_fixed = len(before) > 1 and all(map(fixed.fullmatch, before[1:]))
    return was_fixed and not fixed.fullmatch(last[-1])
