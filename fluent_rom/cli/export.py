"""What `predict` and `convert` share: their options and the summary."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import OUTPUT, parse_times
from fluent_rom.cli.output import print_notes, with_progress

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow

FieldsFile = Annotated[
    Path,
    OUTPUT,
    Parameter(help="A series (.pvd, .vtkhdf, .xdmf, .csv), one time (.vtu), or for Fluent a "
              "field to start from (.ip) or a boundary profile (.prof)."),
]  # fmt: skip
OneZone = Annotated[str | None, Parameter(help="Write this boundary alone.")]


def export(flow: "Flow", output: Path, times: str | None, zone: str | None) -> None:
    from fluent_rom.write.formats import write

    progress = partial(with_progress, label="Writing")
    written = write(flow, output, parse_times(times), zone=zone, progress=progress)
    print_notes([*flow.notes, *written.notes])
    first, last, count = written.times[0], written.times[-1], len(written.times)
    if count > 1:
        when = f"{count} times from {first:.9g} to {last:.9g} s"
    elif not len(flow.times):
        when = "the mesh alone"
    else:
        when = "the steady flow" if flow.conditions.steady else f"the flow at {first:.9g} s"
    where = f" on {written.zone}" if written.zone else ""
    beside = f", with the folder {written.folder}" if written.folder else ""
    print(f"Wrote {written.path}{beside}: {when}{where}.")
    if written.journal:
        print("Load it in Fluent with:", *written.journal, sep="\n")
