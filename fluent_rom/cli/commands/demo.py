from pathlib import Path
from typing import Annotated, Literal

from fluent_rom.cli.options import OUTPUT

UNTIL, SHOWN = 50.0, 50.5  # the paper's protocol: 5 s of data, and a look 0.5 s past them


def demo(
    name: Literal["cylinder"] = "cylinder",
    /,
    *,
    output: Annotated[Path, OUTPUT] = Path("fluent-rom-demo"),
    budget: float = 45,
) -> None:
    """Fit the paper's cylinder from 1000 samples a snapshot, and forecast it.

    Parameters
    ----------
    name
        The sample case.
    output
        The folder for the model, the VTK series, the forces and a picture.
    budget
        Seconds for the fit.
    """
    from fluent_rom.bundled import bundled
    from fluent_rom.cli.fitting import print_fit, progress_bar
    from fluent_rom.cli.options import parse_times
    from fluent_rom.cli.text import percent, print_table
    from fluent_rom.flow.files import check_output
    from fluent_rom.flow.forces import forces
    from fluent_rom.flow.scores import score
    from fluent_rom.read.folder import open_case
    from fluent_rom.rom.fit import fit
    from fluent_rom.show.figures import comparison, save_figure
    from fluent_rom.write.formats import write
    from fluent_rom.write.table import write_csv

    rom, series, table, picture = (output / f"{name}.{end}" for end in ("rom", "pvd", "csv", "png"))
    check_output(rom)
    case = open_case(bundled("sample_cases") / name)
    with progress_bar() as progress:
        model = fit(
            case, samples=1000, sampling="lhs", until=UNTIL, budget=budget, progress=progress
        )
    model.save(rom)
    print_fit(model, rom)
    result = score(model, case)
    print(f"Forecast error against the solver (OpenFOAM): {result.scope}")
    print_table([(field, percent(error)) for field, error in result.errors.items()])
    write(model, series, parse_times(f"{UNTIL}:{case.times[-1]}:0.1"))
    write_csv(forces(model, parse_times(f"{case.times[0]}:{case.times[-1]}:0.025")), table)
    save_figure(comparison(model, case, SHOWN), picture)
    print(f"Fields: {series}\nForces: {table}\nPicture: {picture}")
