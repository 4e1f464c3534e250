from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from fluent_rom.cli.options import OUTPUT


class Protocol(NamedTuple):
    """Times are in s: the end of the data, the forecast to draw, and the step between fields."""

    sampling: str
    until: float
    shown: float
    step: float


# The paper's two windows: a look just past 5 s of data, and one a whole window later.
PROTOCOLS = {
    "cylinder": Protocol("lhs", 50.0, 50.5, 0.1),
    "viv": Protocol("auto", 117.0, 132.0, 0.3),
}


def demo(
    name: Literal["cylinder", "viv", "design"] = "cylinder",
    /,
    *,
    output: Annotated[Path, OUTPUT] = Path("fluent-rom-demo"),
    budget: float = 45,
) -> None:
    """Fit a sample flow from 1000 samples a snapshot, and forecast it.

    Parameters
    ----------
    name
        cylinder; viv, a cylinder that vibrates on springs in a turbulent flow; or design, which
        fits 16 ellipses and finds the best lift over drag.
    output
        The folder for the model, the VTK series, the forces and a picture.
    budget
        Seconds for the fit.
    """
    if name == "design":
        return _design(output)
    from fluent_rom.bundled import bundled
    from fluent_rom.cli.fitting import print_fit, progress_bar
    from fluent_rom.cli.options import parse_times
    from fluent_rom.cli.output import percent, print_table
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
    sampling, until, shown, step = PROTOCOLS[name]
    with progress_bar() as progress:
        model = fit(
            case, samples=1000, sampling=sampling, until=until, budget=budget, progress=progress
        )
    model.save(rom)
    print_fit(model, rom)
    result = score(model, case)
    print(f"Forecast error against the solver (OpenFOAM): {result.scope}")
    print_table([(field, percent(error)) for field, error in result.errors.items()])
    write(model, series, parse_times(f"{until}:{case.times[-1]}:{step}"))
    write_csv(forces(model, parse_times(f"{case.times[0]}:{case.times[-1]}:{step / 4}")), table)
    save_figure(comparison(model, case, shown), picture)
    print(f"Fields: {series}\nForces: {table}\nPicture: {picture}")


def _design(output: Path) -> None:
    import numpy as np

    from fluent_rom.bundled import bundled
    from fluent_rom.cli.designs import fit_and_save, print_rows
    from fluent_rom.read.designs import open_designs
    from fluent_rom.rom.designs.plan import best_design, grid
    from fluent_rom.show.designs import optimum_figure
    from fluent_rom.show.figures import save_figure
    from fluent_rom.write.formats import write
    from fluent_rom.write.table import write_csv

    rom, fields, sweep, picture = (output / f"design.{end}" for end in ("rom", "vtu", "csv", "png"))
    model = fit_and_save(open_designs(bundled("sample_cases") / "ellipses"), rom, [])
    best = best_design(model, "cl", "cd")
    result, flow = model.evaluate(best, ["cd", "cl"]), model.at(best)
    print("The best lift over drag within the range of these runs (OpenFOAM computed them)")
    print_rows(result.assign(**{"cl/cd": result["cl"] / result["cd"]}))
    if any(np.isclose(best[name], ends, 1e-3).any() for name, ends in model.ranges.items()):
        print("It lies on the edge of that range, so runs beyond it may do better.")
    designs = grid({name: np.linspace(*ends, 41) for name, ends in model.ranges.items()})
    table = model.evaluate(designs, ["cd", "cl"])
    table["cl/cd"] = table["cl"] / table["cd"]
    write_csv(table, sweep)
    write(flow, fields)
    save_figure(optimum_figure(table, "cl/cd", model.table, best, flow), picture)
    print(f"Fields: {fields}\nSweep: {sweep}\nPicture: {picture}")
