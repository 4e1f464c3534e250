from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.averaging import AS_IT_IS, Averaging
from fluent_rom.cli.options import AS_STORED, OUTPUT, CaseOptions, TimesOption, parse_times
from fluent_rom.cli.output import print_notes, with_progress


def view(
    source: Annotated[Path, Parameter(help="A Fluent folder or file, a model, or designs.")],
    case: Annotated[Path | None, Parameter(help="A case to compare the model with.")] = None,
    /,
    *,
    output: Annotated[
        Path | None, OUTPUT, Parameter(help="Write a .png, .pdf, .svg, .gif or .mp4; no window.")
    ] = None,
    field: Annotated[str | None, Parameter(help="Such as pressure or vorticity.")] = None,
    times: TimesOption = None,
    plane: Annotated[str | None, Parameter(name="--slice", help="In 3-D, such as z=0.1.")] = None,
    whole: Annotated[bool, Parameter(help="Frame the domain, and not the body's wake.")] = False,
    streamlines: Annotated[bool, Parameter(help="Draw streamlines.")] = False,
    flat: Annotated[bool, Parameter(help="Write a 3-D flow's slice as a 2-D picture.")] = False,
    averaging: Averaging = AS_IT_IS,
    options: CaseOptions = AS_STORED,
) -> None:
    """Look at a case or a model in a window, or write a picture or a film without a screen."""
    from fluent_rom.cli.sources import open_shown
    from fluent_rom.show.subject import one_flow
    from fluent_rom.show.view import view

    shown, solved, at = open_shown(source, case, options)
    flow = one_flow(shown, solved, at, bool(options.extrapolate))
    flows, times = averaging.applied([flow] if solved is None else [flow, solved], times)
    if averaging.statistic:
        shown, solved, at = flows[0], solved and flows[1], {}
    if field and averaging.statistic == "rms":
        field = field.removesuffix("-rms") + "-rms"
    print_notes(dict.fromkeys(note for flow in flows for note in flow.notes))
    notes = view(
        shown,
        solved,
        output=output,
        field=field,
        times=parse_times(times),
        at=at,
        extrapolate=bool(options.extrapolate),
        plane=plane,
        whole=whole,
        streamlines=streamlines,
        flat=flat,
        progress=partial(with_progress, label="Drawing"),
    )
    print_notes(notes)
    if output is not None:
        print(f"Wrote {output}.")
