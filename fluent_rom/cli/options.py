"""Options that several commands share."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fluent_rom.flow.errors import InputError

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow

MOST_TIMES = 1_000_000
OUTPUT = Parameter(name=["--output", "-o"])
TimesOption = Annotated[
    str | None,
    Parameter(help="Flow times in s: 55, 55,55.1 or START:STOP:STEP.", allow_leading_hyphen=True),
]


@Parameter(name="*", group="In place of what the files say")
@dataclass(frozen=True, kw_only=True)
class CaseOptions:
    """The keywords of `open_case`."""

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
    run: Annotated[
        str | None, Parameter(help="Which of a folder's runs: a name or number from `inspect`.")
    ] = None
    case_file: Annotated[
        Path | None, Parameter(help="The case file that goes with the data or exports.")
    ] = None


AS_STORED = CaseOptions()


def open_source(source: Path, options: CaseOptions = AS_STORED) -> "Flow":
    """A model or a case, whichever `source` is."""
    if source.suffix.lower() == ".rom":
        from fluent_rom.read.overrides import Overrides
        from fluent_rom.rom.store import load_model

        model = load_model(source)
        model.conditions = Overrides(**asdict(options)).applied(model.conditions, model.geometry)
        return model
    from fluent_rom.read.folder import open_case

    return open_case(source, **asdict(options))


def parse_times(text: str | None) -> list[float] | None:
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
            f"--times {text!r} is not understood. Write 55, 55,55.1 or START:STOP:STEP."
        ) from None
    if step <= 0 or stop < start:
        raise InputError(f"--times {text} is empty. Use START <= STOP and a positive STEP.")
    steps = (stop - start) / step
    if steps >= MOST_TIMES:
        raise InputError(f"--times {text} gives over {MOST_TIMES:,} times. Use a longer STEP.")
    return [float(f"{start + i * step:.14g}") for i in range(int(steps + 1e-6) + 1)]
