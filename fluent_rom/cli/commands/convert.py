from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.export import FieldsFile, OneZone, export
from fluent_rom.cli.options import AS_STORED, CaseOptions, TimesOption, open_source


def convert(
    source: Annotated[Path, Parameter(help="A Fluent folder, or one case, data or export file.")],
    /,
    *,
    output: FieldsFile,
    times: TimesOption = None,
    zone: OneZone = None,
    options: CaseOptions = AS_STORED,
) -> None:
    """Write a case with all its stored fields and named boundaries in another format."""
    export(open_source(source, options), output, times, zone)
