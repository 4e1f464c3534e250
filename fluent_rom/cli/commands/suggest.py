from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import OUTPUT, parse_pairs
from fluent_rom.flow.errors import InputError

RUNS_A_PARAMETER = 8


def suggest(
    model: Path | None = None,
    /,
    *,
    ranges: Annotated[
        list[str] | None, Parameter(name=["--range", "--at"], consume_multiple=True)
    ] = None,
    count: Annotated[int | None, Parameter(name=["--count", "-n"])] = None,
    quantity: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    output: Annotated[Path | None, OUTPUT] = None,
) -> None:
    """The designs most worth running: a first space-filling plan, or where a model is least sure.

    Parameters
    ----------
    model
        A model of designs, or a table of them. Leave it out for a first plan.
    ranges
        NAME=LOW:HIGH for each parameter. With a model, by default its trained range.
    count
        How many designs. By default 8 for each parameter in a first plan, and then 3.
    quantity
        The results whose uncertainty should fall. By default the main ones.
    output
        A CSV file. With the runs in the folders that it names, it is a table for `fit`.
    """
    from fluent_rom.cli.designs import design_model, own_name, parse_range, print_rows
    from fluent_rom.rom.designs.plan import first_plan, next_designs
    from fluent_rom.write.table import write_csv

    spans = {name: parse_range(name, text) for name, text in parse_pairs(ranges).items()}
    if taken := [name for name in spans if name.lower() == "case"]:
        raise InputError(f"{taken[0]} is the column of the runs' folders. Name the parameter anew.")
    if model is not None:
        fitted = design_model(model)
        spans = {own_name(fitted, name): ends for name, ends in spans.items()}
        table = next_designs(fitted, 3 if count is None else count, spans, quantity or ())
        columns, done, inputs = fitted.parameters, len(fitted.cases), fitted.sources
    elif spans:
        table = first_plan(spans, RUNS_A_PARAMETER * len(spans) if count is None else count)
        columns, done, inputs = list(spans), 0, ()
    else:
        raise InputError("suggest needs a model, or --range NAME=LOW:HIGH for each parameter.")
    table.insert(0, "case", [f"design_{done + row + 1:02}" for row in range(len(table))])
    print_rows(table, len(table))
    if output:
        write_csv(table[["case", *columns]], output, inputs)
        print(f"Wrote {output}.")
