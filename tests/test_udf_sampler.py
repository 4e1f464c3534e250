"""The sampler, on meshes whose fields are known functions of position."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from udf_solver import (
    EDDY_VISCOSITY,
    FLUID,
    INLET,
    PRESSURE,
    SHEAR,
    SOLID,
    SOLVED,
    VECTOR,
    WALL,
    FluentError,
    Solver,
    X,
    Zone,
    needs_gcc,
    working_folder,  # noqa: F401
)

from fluent_rom.flow.fields import components
from fluent_rom.read.samples import read_table
from fluent_rom.write.udf import write_udf
from fluent_rom.write.udf_options import Sampling

pytestmark = needs_gcc


def lattice(side, dimension=2):
    return np.indices((side,) * dimension).reshape(dimension, -1).T.astype(float)


def mesh(centres, turbulent=True):
    """Velocity 2x and pressure 3x + y. On `body`, a stress of 5x on faces of area 0.25."""
    line = np.linspace(0, 1, 7)[:, None] * np.ones(centres.shape[1])
    zones = [
        Zone("fluid", FLUID, centres, stores=turbulent),
        Zone("solid", SOLID, centres[::3] + 0.25),
        Zone("body", WALL, line + 0.1),
        Zone("side", WALL, line[:2] - 9),
        Zone("inlet", INLET, line - 5),
    ]
    for items in (zone.items for zone in zones):
        items[:, VECTOR], items[:, PRESSURE] = 2 * items[:, X], items[:, X] @ [3, 1, 0]
        items[:, EDDY_VISCOSITY] = 0.5
    for items in (zone.items for zone in zones[2:]):
        items[:, VECTOR], items[:, SHEAR] = (0.15, -0.2, 0), -0.25 * 5 * items[:, X]
    return zones


def launch(zones, sampling, walls=("body",), **options):
    write_udf(".", walls, sampling=sampling)
    return Solver(zones, **options)


def run(solver, steps=1, calls=1):
    """The rows of cells and of walls after more steps."""
    for _ in range(steps):
        solver.tick()
        for _ in range(calls):
            solver.call("sampler_step")
    table = pd.read_csv("samples.csv")
    on_wall = table["x-wall-shear"].notna()
    return table[~on_wall], table[on_wall]


def positions(rows):
    return rows.filter(like="coordinate").to_numpy()


@pytest.mark.parametrize(("dimension", "real"), [(2, "double"), (3, "double"), (2, "float")])
def test_probes_give_the_nearest_fluid_cells_and_walls_give_stresses(dimension, real):
    random = np.random.default_rng(0)
    centres = random.normal(size=(3000, dimension)) ** 3
    probes = 3 * random.normal(size=(400, dimension))
    cells, faces = run(launch(mesh(centres), Sampling(0, probes.tolist()), nodes=3, real=real))

    nearest = centres[pd.unique(KDTree(centres).query(probes)[1])]
    close = {"rel": 1e-6, "abs": 1e-5}
    assert positions(cells) == pytest.approx(nearest, **close)
    assert cells[components("velocity", dimension)].to_numpy() == pytest.approx(
        2 * nearest, **close
    )
    assert cells["pressure"].to_numpy() == pytest.approx(nearest[:, :2] @ [3, 1], **close)
    assert (cells["viscosity-turb"] == 0.5).all()

    x = positions(faces)
    assert x[:, 0] == pytest.approx(np.linspace(0.1, 1.1, 7))
    assert faces[components("wall-shear", dimension)].to_numpy() == pytest.approx(5 * x, **close)
    assert faces["pressure"].to_numpy() == pytest.approx(4 * x[:, 0], **close)
    assert faces["x-velocity"].isna().all()


def test_each_step_has_a_new_latin_hypercube():
    # Strata of ten cells whose borders lie between cells, so the nearest cell is in the stratum.
    sampling = Sampling(12, box=(-0.5, 119.5, -0.5, 119.5))
    cells, _ = run(launch(mesh(lattice(130)), sampling, nodes=2), steps=2)
    first, second = (positions(rows) // 10 for _, rows in cells.groupby("flow-time"))
    for strata in (first, second):
        assert (np.arange(12) == np.sort(strata, axis=0).T).all()
        assert (strata[:, 0] != strata[:, 1]).any()
    assert set(map(tuple, first)) != set(map(tuple, second))


def test_without_a_box_the_samples_span_the_fluid_and_no_cell_comes_twice():
    cells, _ = run(launch(mesh(lattice(4, 3)), Sampling(3000), nodes=3))
    assert sorted(map(tuple, positions(cells))) == sorted(map(tuple, lattice(4, 3)))


def test_partitions_do_not_change_the_table_even_where_cells_are_equally_near():
    sampling = Sampling(30, (lattice(7) + 0.5).tolist())
    centres = np.random.default_rng(1).permutation(lattice(8))
    tables = set()
    for nodes in (1, 2, 9):  # nine nodes leave some without a wall face
        run(launch(mesh(centres), sampling, nodes=nodes))
        tables.add(Path("samples.csv").read_text())
    assert len(tables) == 1


def test_dead_and_receptor_cells_are_no_samples_and_moved_cells_are_followed():
    zones = mesh(lattice(5))
    solver = launch(zones, Sampling(500), nodes=2)
    solver.overset = True
    zones[0].items[:15, SOLVED] = 0  # all of the first node's cells
    assert set(run(solver)[0]["x-coordinate"]) == {3, 4}
    zones[0].items[:, 0] += 10
    assert set(run(solver)[0].query("`flow-time` > 0.015")["x-coordinate"]) == {13, 14}


def test_only_due_steps_are_written_and_each_once():
    solver = launch(mesh(lattice(5)), Sampling(0, [(1, 1)], every=3, start=0.06))
    assert list(run(solver, steps=13, calls=3)[0]["flow-time"]) == [0.06, 0.09, 0.12]


def test_no_named_wall_means_all_walls_and_laminar_flow_has_no_eddy_viscosity():
    cells, faces = run(launch(mesh(lattice(5), turbulent=False), Sampling(5), walls=(), nodes=2))
    assert len(faces) == 7 + 2
    assert cells["viscosity-turb"].isna().all()


@pytest.mark.parametrize(("samples", "turbulent"), [(3, True), (2000, False)])
def test_the_reader_takes_the_table(samples, turbulent):
    cells, faces = run(launch(mesh(lattice(90), turbulent), Sampling(samples)), steps=2)
    table = read_table("samples.csv")
    assert set(table["flow-time"]) == {0.01, 0.02}
    assert (len(table), table["x-velocity"].count()) == (len(cells) + len(faces), len(cells))
    assert table["pressure"].to_numpy() == pytest.approx(positions(table) @ [3, 1])


def test_a_restart_gives_the_table_of_an_unbroken_run():
    zones = mesh(lattice(9))
    run(launch(zones, Sampling(10)), steps=5)
    unbroken = Path("samples.csv").read_text()
    run(Solver(zones, nodes=2, time=0.02, step=2), steps=3)
    assert Path("samples.csv").read_text() == Path("samples.csv.1.bak").read_text() == unbroken


def test_another_file_of_the_same_name_is_kept():
    Path("samples.csv").write_text("my own notes\n")
    Path("samples.csv.1.bak").write_text("older\n")
    cells, _ = run(launch(mesh(lattice(5)), Sampling(1)))
    assert len(cells) == 1
    assert Path("samples.csv.1.bak").read_text() == "older\n"
    assert Path("samples.csv.2.bak").read_text() == "my own notes\n"


def test_a_table_that_cannot_be_written_stops_all_processes():
    run(solver := launch(mesh(lattice(5)), Sampling(1), nodes=2))
    Path("samples.csv").unlink()
    Path("samples.csv").mkdir()
    with pytest.raises(FluentError, match="cannot be written"):
        run(solver)
