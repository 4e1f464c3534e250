from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.averaging import AS_IT_IS, Averaging
from fluent_rom.cli.export import FieldsFile, OneZone, export
from fluent_rom.cli.options import AS_STORED, CaseOptions, TimesOption
from fluent_rom.cli.sources import open_source


def convert(
    source: Annotated[Path, Parameter(help="A Fluent folder or file, or a model.")],
    /,
    *,
    output: FieldsFile,
    times: TimesOption = None,
    zone: OneZone = None,
    averaging: Averaging = AS_IT_IS,
    options: CaseOptions = AS_STORED,
) -> None:
    """Write a case with all its stored fields and named boundaries in another format."""
    (flow,), times = averaging.applied([open_source(source, options)], times)
    export(flow, output, times, zone)
