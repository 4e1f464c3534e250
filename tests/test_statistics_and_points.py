"""Averages and point values against closed forms, and the summaries of flows."""

import numpy as np
import pytest
import pyvista as pv
from exact import annulus, rectangle
from made_flows import EVERY_SHAPE, case_on, least_squares_model, mesh_of, waves, wavy_cylinder
from scipy.spatial import Delaunay

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.points import along_line, at_points, locate
from fluent_rom.flow.statistics import statistic
from fluent_rom.show.quantities import label
from fluent_rom.write.grid import to_pyvista

BOX = rectangle(np.linspace(0, 2, 9), np.linspace(0, 1, 5))


def test_statistics_leave_out_the_start_up_and_the_broken_cycle():
    def starting(centres, time):
        return {n: values + 5 * (time < 1) for n, values in waves(centres, time).items()}

    case = case_on(BOX, starting, np.arange(0, 4.6, 0.083))
    mean, rms = (statistic(case, kind).snapshot() for kind in ("mean", "rms"))
    np.testing.assert_allclose(mean.field("x-velocity"), 0, atol=1e-6)
    np.testing.assert_allclose(rms.field("x-velocity-rms"), 0.5**0.5, rtol=1e-5)
    np.testing.assert_allclose(rms.field("pressure-rms", "outlet"), 1e-3 * 0.5**0.5, rtol=1e-4)
    for snapshot in statistic(case, "phase").snapshots():
        exact = waves(BOX.centres, snapshot.time)["y-velocity"]
        np.testing.assert_allclose(snapshot.field("y-velocity"), exact, atol=1e-5)


def test_a_phase_average_removes_noise():
    rng = np.random.default_rng(0)

    def noisy(centres, time):
        return {"x-velocity": np.sin(2 * np.pi * time) + rng.normal(0, 0.5, len(centres))}

    phases = statistic(case_on(BOX, noisy, np.arange(600) * 0.123), "phase", frequency=1)
    misses = phases.array(["x-velocity"])[..., 0].T - np.sin(2 * np.pi * phases.times)
    assert misses.std() < 0.15  # 25 terms from 600 samples leave a fifth of the noise


def test_uneven_times_count_by_their_share_of_the_window():
    case = case_on(BOX, lambda c, time: {"pressure": time + 0 * c[:, 0]}, [0, 0.1, 0.2, 4])
    np.testing.assert_allclose(statistic(case, "mean").snapshot().field("pressure"), 2)
    np.testing.assert_allclose(statistic(case, "mean", [0, 0.2]).snapshot().field("pressure"), 0.1)
    with pytest.raises(InputError, match="Give --frequency"):
        statistic(case, "phase")
    with pytest.raises(InputError, match="needs several times"):
        statistic(case, "rms", 4)


def test_the_mean_of_a_moving_mesh_lies_at_its_mean_position():
    def moving(time):
        return BOX.moved(lambda: BOX.nodes + time)

    case = case_on(moving, waves, [0, 1, 2], moving_mesh=True)
    np.testing.assert_allclose(statistic(case, "mean").mesh.nodes, BOX.nodes + 1)


def test_statistics_are_written_and_shown(cli, tmp_path):
    least_squares_model(wavy_cylinder()).save(model := tmp_path / "m.rom")
    assert cli("convert", model, "--statistic", "rms", "-o", tmp_path / "rms.vtu")[0] == 0
    np.testing.assert_allclose(pv.read(tmp_path / "rms.vtu")["velocity-rms"][:, :2], 0.5**0.5, 1e-4)
    picture = tmp_path / "rms.png"
    assert cli("view", model, "--statistic", "rms", "--field", "pressure", "-o", picture)[0] == 0
    assert picture.exists()


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("x-velocity-rms", "m/s"),
        ("expected-velocity-error", "m/s"),
        ("expected-pressure-error", "Pa"),
    ],
)
def test_derived_fields_have_their_units(name, unit):
    assert label(name) == f"{name} ({unit})"


def sloping(centres, time):
    return {"pressure": centres @ [2.0, -3.0, 5.0][: centres.shape[1]] + time}


def test_a_line_through_a_body_is_exact_outside_it_and_empty_inside():
    case = case_on(annulus(np.geomspace(0.5, 8, 12), 32), sloping, [0, 1])
    table = along_line(case, (-2.05, 0.1), (1.95, 0.1), [0, 1], count=41)
    points = table[["x-coordinate", "y-coordinate"]].to_numpy()
    exact = sloping(points, table["flow-time"])["pressure"].where(np.hypot(*points.T) > 0.5)
    np.testing.assert_allclose(table["pressure"], exact, atol=1e-9)
    np.testing.assert_allclose(table["distance"], points[:, 0] + 2.05, atol=1e-12)
    with pytest.raises(InputError, match="2 finite coordinates"):
        at_points(case, [1, 2, 3])


@pytest.mark.parametrize(
    "mesh",
    [mesh_of([shape[0] for shape in EVERY_SHAPE]), annulus(0.5 + np.geomspace(1e-4, 2, 60), 9)],
)
def test_points_are_found_in_the_cells_whose_hulls_hold_them(mesh):
    points = np.random.default_rng(0).uniform(-2, 2, (3000, mesh.dimension))
    grid = to_pyvista(case_on(mesh, sloping))
    theirs = np.full(len(points), -1)
    for number, cell in enumerate(grid.cell):
        theirs[Delaunay(cell.points[:, : mesh.dimension]).find_simplex(points) >= 0] = number
    # Within 2 % of a face, either side will do.
    assert (locate(mesh, points) == theirs).mean() > 0.98
    assert (locate(mesh, points)[theirs >= 0] >= 0).all()


def test_summaries_give_the_facts_and_keep_names_as_text():
    case = wavy_cylinder()
    model = least_squares_model(case)
    model.name = "<b>é"
    assert "2-D, 192 fluid cells" in str(case)
    assert "24 from 0 to 2.875 s" in str(case)
    assert "from 0 s on" in str(model)
    assert "&lt;b&gt;é" in model._repr_html_()
    assert "<b>" not in model._repr_html_()
