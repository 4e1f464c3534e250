from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.export import FieldsFile, OneZone, export
from fluent_rom.cli.options import AtOption, CaseOptions, Extrapolate, TimesOption
from fluent_rom.cli.sources import at_design


def predict(
    model: Annotated[Path, Parameter(help="The .rom file that fit wrote.")],
    /,
    *,
    output: FieldsFile,
    times: TimesOption = None,
    zone: OneZone = None,
    at: AtOption = None,
    extrapolate: Extrapolate = None,
) -> None:
    """Write a model's fields at any times, for ParaView, PyVista or Fluent."""
    from fluent_rom.rom.store import load_model

    flow = at_design(load_model(model), CaseOptions(at=at, extrapolate=extrapolate))
    export(flow, output, times, zone)
