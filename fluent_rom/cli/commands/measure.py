from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import (
    AS_STORED,
    OUTPUT,
    CaseOptions,
    TimesOption,
    parse_times,
    parse_vector,
)
from fluent_rom.cli.output import print_notes, print_table
from fluent_rom.cli.sources import open_source

Names = Annotated[list[str] | None, Parameter(consume_multiple=True)]
UNITS = {"pressure": "Pa", "mass": "kg/s", "velocity": "m/s", "temperature": "K", "shear": "Pa"}


def measure(
    source: Path,
    /,
    *,
    zone: Names = None,
    point: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    field: Names = None,
    inlet: Names = None,
    outlet: Names = None,
    times: TimesOption = None,
    output: Annotated[Path | None, OUTPUT] = None,
    options: CaseOptions = AS_STORED,
) -> None:
    """Pressure drop, mass flow, zone averages and point values.

    Parameters
    ----------
    source
        A Fluent folder or file, or a model.
    zone
        The boundaries or fluid zones to average over; by default the inlets and outlets.
    point
        X,Y or X,Y,Z in m. Repeat it for more.
    field
        Fluent's names; by default pressure, velocity and temperature.
    inlet
        Where the pressure drop begins; by default all inlets.
    outlet
        Where it ends; by default all outlets.
    output
        A CSV file for the values at each time.
    """
    from fluent_rom.flow.measure import measure
    from fluent_rom.write.table import check_csv, write_csv

    points = [parse_vector(text, "--point") for text in point or ()]
    chosen = parse_times(times)
    flow = open_source(source, options)
    check_csv([output], flow.sources)
    table = measure(flow, chosen, zone, points=points, fields=field, inlets=inlet, outlets=outlet)
    if output:
        write_csv(table, output, flow.sources)
    print_notes([*flow.notes, *table.attrs["notes"]])
    if "mass_flow" in table:
        print(f"From {', '.join(table.attrs['inlets'])} to {', '.join(table.attrs['outlets'])}")
    values = table.set_index("time")
    columns = {
        "steady" if flow.conditions.steady else f"at {values.index[-1]:.9g} s": values.iloc[-1]
    }
    if len(values) > 1:
        columns |= {
            f"mean of {len(values)}": values.mean(),
            "least": values.min(),
            "most": values.max(),
        }
    rows = [(_labelled(name), *(column[name] for column in columns.values())) for name in values]
    print_table([("", *columns), *rows])
    if output:
        print(f"Wrote {output}")


def _labelled(name: str) -> str:
    words = name.partition("@")[0].replace("_", "-").split("-")
    unit = next((UNITS[word] for word in words if word in UNITS), None)
    return f"{name} [{unit}]" if unit else name
