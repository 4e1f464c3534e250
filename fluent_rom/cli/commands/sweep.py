from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import OUTPUT, parse_pairs, parse_times
from fluent_rom.cli.output import print_notes
from fluent_rom.flow.errors import InputError


def sweep(
    model: Path,
    /,
    *,
    at: Annotated[
        list[str] | None, Parameter(name=["--at", "--range"], consume_multiple=True)
    ] = None,
    designs: Path | None = None,
    count: int = 21,
    quantity: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    output: Annotated[Path | None, OUTPUT] = None,
    plot: Path | None = None,
    extrapolate: bool = False,
) -> None:
    """Forces and other results over ranges of designs, with their 95 % intervals.

    Parameters
    ----------
    model
        A model of designs, or a table of them.
    at
        NAME=VALUE, NAME=A,B,C, NAME=LOW:HIGH or NAME=START:STOP:STEP. A parameter that is not
        named covers its trained range.
    designs
        A table of designs to evaluate, in place of ranges.
    count
        The values in a range that has no step.
    quantity
        The results to give. By default the table has all, and the plot the main ones.
    output
        A CSV file.
    plot
        A picture. By default it has the table's name and ends in .png.
    extrapolate
        Allow designs outside the trained range.
    """
    import numpy as np

    from fluent_rom.cli.designs import design_model, own_name, parse_range, print_rows
    from fluent_rom.read.designs import read_parameters
    from fluent_rom.rom.designs.plan import MOST_ROWS, grid
    from fluent_rom.write.table import write_csv

    if not 2 <= count <= MOST_ROWS:
        raise InputError(f"--count is {count}. Give 2 to {MOST_ROWS:,}.")
    if at and designs:
        raise InputError("--designs lists the designs itself. Leave out --at.")
    fitted = design_model(model)
    values = {name: np.linspace(*ends, count) for name, ends in fitted.ranges.items()}
    for name, text in parse_pairs(at).items():
        if text.count(":") == 1:
            listed = np.linspace(*parse_range(name, text), count)
        else:
            listed = np.array(parse_times(text, f"--at {name}"))
        values[own_name(fitted, name)] = np.unique(listed)
    chosen = read_parameters(designs) if designs else dict(grid(values).items())
    table = fitted.evaluate(chosen, quantity, extrapolate=extrapolate)
    shown, inputs = quantity or fitted.headline, [*fitted.sources, *filter(None, [designs])]
    print_notes(table.attrs["notes"])
    print_rows(
        table[[*fitted.parameters, *(n + end for n in shown for end in ("", "_uncertainty"))]]
    )
    errors = table.attrs["leave_one_out"]
    print("Leave-one-out rms error:", ", ".join(f"{name} {errors[name]:.2g}" for name in shown))
    if output:
        write_csv(table, output, inputs)
        print(f"Wrote {output}: {len(table):,} designs.")
    if picture := plot or (output and output.with_suffix(".png")):
        from fluent_rom.show.designs import sweep_figure
        from fluent_rom.show.figures import save_figure

        print(
            f"Wrote {save_figure(sweep_figure(table, fitted.parameters, shown), picture, inputs)}."
        )
