from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli import COMMAND
from fluent_rom.cli.options import AS_STORED, OUTPUT, CaseOptions
from fluent_rom.cli.output import with_progress


def report(
    model: Annotated[Path, Parameter(help="The file that `fit` wrote.")],
    case: Annotated[Path | None, Parameter(help="A case to compare the model with.")] = None,
    /,
    *,
    output: Annotated[Path, OUTPUT, Parameter(help="An .html file.")] = Path("report.html"),
    options: CaseOptions = AS_STORED,
) -> None:
    """Write one HTML file to send: the verdict on a model, its errors, figures and an animation."""
    from fluent_rom.cli.sources import open_shown
    from fluent_rom.show.report import report

    shown, solved, at = open_shown(model, case, options)
    verdict = report(
        shown,
        solved,
        output=output,
        at=at,
        extrapolate=bool(options.extrapolate),
        command=COMMAND.get(),
        progress=partial(with_progress, label="Drawing"),
    )
    print(*verdict, sep="\n")
    print(f"Wrote {output}.")
