"""Options that several commands share, and how their text is read."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from fluent_rom.flow.errors import InputError

MOST_TIMES = 1_000_000
DESIGNS = "For a model of designs"
OUTPUT = Parameter(name=["--output", "-o"])
TimesOption = Annotated[
    str | None,
    Parameter(help="Flow times in s: 55, 55,55.1 or START:STOP:STEP.", allow_leading_hyphen=True),
]
AtOption = Annotated[
    list[str] | None,
    Parameter(help="NAME=VALUE for each parameter.", consume_multiple=True, group=DESIGNS),
]
Extrapolate = Annotated[
    bool | None, Parameter(help="Allow a design outside the trained range.", group=DESIGNS)
]


@Parameter(name="*", group="In place of what the files say")
@dataclass(frozen=True, kw_only=True)
class CaseOptions:
    """The keywords of `open_case`, and the design to take from a model of designs."""

    density: Annotated[float | None, Parameter(help="Fluid density in kg/m3.")] = None
    viscosity: Annotated[float | None, Parameter(help="Dynamic viscosity in Pa s.")] = None
    time_step: Annotated[
        float | None, Parameter(help="Time step in s, for exports that are numbered by step.")
    ] = None
    inlet_speed: Annotated[
        float | None, Parameter(help="Mean inlet speed in m/s; along x unless the files tell.")
    ] = None
    body: Annotated[
        list[str] | None, Parameter(help="A wall that forces are about. Repeat it for more.")
    ] = None
    reference_density: Annotated[float | None, Parameter(help="In kg/m3.")] = None
    reference_velocity: Annotated[float | None, Parameter(help="In m/s.")] = None
    reference_area: Annotated[float | None, Parameter(help="In m2.")] = None
    reference_length: Annotated[float | None, Parameter(help="In m.")] = None
    reference_depth: Annotated[float | None, Parameter(help="Of a 2-D case, in m.")] = None
    reference_pressure: Annotated[float | None, Parameter(help="Gauge, in Pa.")] = None
    mass: Annotated[
        float | None, Parameter(help="Of a body on springs, in kg; in 2-D per metre of depth.")
    ] = None
    damping: Annotated[float | None, Parameter(help="Likewise, in N s/m.")] = None
    stiffness: Annotated[float | None, Parameter(help="Likewise, in N/m.")] = None
    rest_position: Annotated[
        str | None,
        Parameter(help="X,Y of its centre when the spring is slack.", allow_leading_hyphen=True),
    ] = None
    run: Annotated[
        str | None, Parameter(help="Which of a folder's runs: a name or number from `inspect`.")
    ] = None
    case_file: Annotated[
        Path | None, Parameter(help="The case file that goes with the data or exports.")
    ] = None
    at: AtOption = None
    extrapolate: Extrapolate = None

    @property
    def overrides(self) -> dict[str, Any]:
        given = {k: v for k, v in asdict(self).items() if k not in ("at", "extrapolate")}
        if self.rest_position is not None:
            given["rest_position"] = parse_vector(self.rest_position, "--rest-position")
        return given

    @property
    def design(self) -> dict[str, float]:
        """The numbers of `--at`."""
        numbers = {}
        for name, text in parse_pairs(self.at).items():
            try:
                numbers[name] = float(text)
            except ValueError:
                raise InputError(
                    f"--at {name}={text} is not understood. Give one number."
                ) from None
        return numbers


AS_STORED = CaseOptions()


def parse_pairs(texts: Iterable[str] | None) -> dict[str, str]:
    """The names and values of `a=1`, `b=2`, or of `a=1,b=2`."""
    pairs: dict[str, str] = {}
    for part in (part for text in texts or () for part in re.split(",(?=[^,]*=)", text)):
        name, _, value = (piece.strip() for piece in part.partition("="))
        if not (name and value):
            raise InputError(f"{part!r} is not understood. Write NAME=VALUE.")
        if name.lower() in map(str.lower, pairs):
            raise InputError(f"{name} is given twice. Keep one.")
        pairs[name] = value
    return pairs


def parse_times(text: str | None, option: str = "--times") -> list[float] | None:
    """The times of `55`, `55,55.1` or `START:STOP:STEP`, with STOP included."""
    if text is None:
        return None
    try:
        numbers = [float(part) for part in text.split(":" if ":" in text else ",")]
        if not all(map(math.isfinite, numbers)):
            raise ValueError(text)
        if ":" not in text:
            return numbers
        start, stop, step = numbers
    except ValueError:
        raise InputError(
            f"{option} {text!r} is not understood. Write 55, 55,55.1 or START:STOP:STEP."
        ) from None
    if step <= 0 or stop < start:
        raise InputError(f"{option} {text} is empty. Use START <= STOP and a positive STEP.")
    steps = (stop - start) / step
    if steps >= MOST_TIMES:
        raise InputError(f"{option} {text} gives over {MOST_TIMES:,} times. Use a longer STEP.")
    return [float(f"{start + i * step:.14g}") for i in range(int(steps + 1e-6) + 1)]


def parse_vector(text: str, option: str) -> list[float]:
    try:
        return [float(part) for part in text.strip("()[] ").replace(",", " ").split()]
    except ValueError:
        raise InputError(f"{option} {text!r} is not understood. Write X,Y or X,Y,Z.") from None
