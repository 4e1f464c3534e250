"""Series of exports, whose only clock is the step or the time in their names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from fluent_rom.read.native import CaseFile
from fluent_rom.read.run import NoClockError, Request

NUMBERED = re.compile(
    r"(?P<base>.*?)[-_](?P<number>\d+(?P<decimals>\.\d+)?(?:e[-+]\d+)?)s?(?:\.[a-z]\w{0,5})?", re.I
)
EXTENSION = re.compile(r"\.[a-z]\w{0,5}$", re.I)
LONG_SERIES = 10


@dataclass(frozen=True)
class Series:
    """Files by the number in their names. A file on its own has the number ""."""

    label: Path
    files: dict[str, Path]

    @property
    def timed(self) -> bool:
        """Whether the numbers are flow times, and not steps."""
        return any(not number.isdigit() for number in self.files if number)


def find_series(paths: Iterable[Path], by_step: bool) -> list[Series]:
    """Fluent pads a step to four digits and a time to six decimals.

    Shorter numbers may as well be speeds or angles of separate runs. They make a series only if
    the user gives a time step (`by_step`), or if they are many and have decimals.
    """
    groups: dict[tuple[Path, str], dict[str, Path]] = defaultdict(dict)
    found = []
    for path in paths:
        if match := NUMBERED.fullmatch(path.name):
            key = path.with_name(match["base"] or "-"), path.name[match.end("number") :].lower()
            groups[key][match["number"]] = path
        else:
            found.append(_alone(path))
    for (label, _), files in groups.items():
        numbers = sorted(files, key=float)
        tail = max(len(number.rpartition(".")[2]) for number in numbers)
        many = len(files) >= LONG_SERIES and any("." in number for number in numbers)
        if tail >= 4 or many or (by_step and len(files) > 1):
            found.append(Series(label, {number: files[number] for number in numbers}))
        else:
            found += map(_alone, files.values())
    return found


def _alone(path: Path) -> Series:
    return Series(path.with_name(EXTENSION.sub("", path.name) or path.name), {"": path})


def clock(
    series: Series, request: Request, case: CaseFile | None
) -> Sequence[tuple[float, int | None]] | None:
    """The time and step of each file, or None if the solution is steady."""
    if series.timed:
        return [(float(number), None) for number in series.files]
    if "" in series.files:
        return None
    steps = [int(number) for number in series.files]
    if time_step := request.overrides.time_step:
        return [(step * time_step, step) for step in steps]
    for table in request.histories.values():
        if {"step", "time"} <= set(table.columns) and not table.attrs["iterations"]:
            times = dict(zip(table["step"], table["time"], strict=True)) | {0: 0.0}
            if all(step in times for step in steps):
                return [(times[step], step) for step in steps]
    if case and case.config.get("rp-unsteady?"):
        now, step_now, time_step = (
            case.variables.number(name) or 0.0
            for name in ("flow-time", "time-step", "physical-time-step")
        )
        if time_step:
            return [(now + (step - step_now) * time_step, step) for step in steps]
    if len(steps) == 1:
        return None
    raise NoClockError(
        f"The files {series.label}-* are numbered by step and hold no flow time. Give --time-step"
        + ("." if case else " and, to fit them, --density and --viscosity.")
    )
