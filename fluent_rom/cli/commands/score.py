from dataclasses import replace
from json import dumps
from pathlib import Path

from fluent_rom.cli.options import AS_STORED, CaseOptions, TimesOption, parse_times
from fluent_rom.cli.output import percent, print_notes, print_table
from fluent_rom.cli.sources import at_design, open_source


def score(
    model: Path,
    case: Path,
    /,
    *,
    times: TimesOption = None,
    json: bool = False,
    options: CaseOptions = AS_STORED,
) -> None:
    """The errors of a model against a case; by default on the snapshots that it did not see.

    Parameters
    ----------
    model
        The file that `fit` wrote.
    case
        A Fluent folder or file on the same mesh; for a model of designs, on any mesh.
    json
        Print JSON, with errors as fractions and a row for each time.
    """
    from fluent_rom.flow.scores import score
    from fluent_rom.rom.store import load_model

    chosen = parse_times(times)
    fitted, solved = load_model(model), open_source(case, replace(options, at=None))
    fitted = at_design(fitted, options, solved)
    result = score(fitted, solved, chosen)
    print_notes([*solved.notes, *result.notes])
    if json:
        print(dumps(result.to_dict(), indent=2))
        return
    columns = {"error": result.errors, f"about the {result.fluctuation_about}": result.fluctuation}
    if len(result.rows) > 1:
        columns["worst time"] = {name: result.rows[name].max() for name in result.fluctuation}
    if result.unseen_cells:
        columns["in unseen cells"] = result.unseen_cells
    print(result.scope)
    print("Relative L2 errors")
    rows = [(n, *(percent(c.get(n)) for c in columns.values())) for n in result.errors]
    print_table([("", *columns), *rows])
