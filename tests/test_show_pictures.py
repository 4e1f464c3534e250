"""Figures and films, judged by their pixels and by the numbers on their axes."""

import subprocess
import sys
from dataclasses import replace

import imageio_ffmpeg
import numpy as np
import pytest
from exact import annulus, rectangle
from made_flows import EVERY_SHAPE, case_on, least_squares_model, mesh_of, waves, wavy_cylinder
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from fluent_rom.flow.conditions import Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.forces import forces
from fluent_rom.flow.geometry import Cloud
from fluent_rom.show import view as viewing
from fluent_rom.show.figures import comparison, force_history, save_figure
from fluent_rom.show.plots import plot_field
from fluent_rom.show.quantities import cell_values
from fluent_rom.show.streamlines import trace_streamlines
from fluent_rom.show.subject import Subject

SQUARE = rectangle(np.linspace(-1, 1, 21), np.linspace(-1, 1, 21))
SOLID = mesh_of([shape[0] for shape in EVERY_SHAPE])


def turning(centres, time):
    return {"x-velocity": -3 * centres[:, 1], "y-velocity": 3 * centres[:, 0]}


@pytest.fixture
def model_file(tmp_path):
    least_squares_model(wavy_cylinder()).save(tmp_path / "m.rom")
    return tmp_path / "m.rom"


def test_a_rigid_rotation_has_twice_its_rate_as_vorticity():
    snapshot = case_on(SQUARE, turning).snapshot()
    assert cell_values(snapshot, "vorticity") == pytest.approx(6)
    assert cell_values(snapshot, "q-criterion") == pytest.approx(9)


def test_the_streamlines_of_a_rigid_rotation_are_circles():
    subject = Subject(case_on(SQUARE, turning))
    lines = trace_streamlines(subject.section(0), subject.flow.snapshot(), subject.window)
    radii = [np.linalg.norm(line, axis=1) for line in lines]
    inner = [r for r in radii if 0.1 < r[0] < 0.85]
    assert len(inner) > 10 and max(map(np.ptp, inner)) < 0.01


@pytest.mark.parametrize("geometry", [SQUARE, Cloud(SQUARE.centres)], ids=["mesh", "cloud"])
def test_a_signed_field_has_its_colour_at_its_place_and_white_at_zero(geometry):
    case = case_on(geometry, lambda centres, time: {"pressure": centres[:, 0] + 0.55})
    ax = plot_field(case, "pressure", ax=Figure().subplots())
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    reach = ax.collections[0].norm.vmax
    for x in (-0.85, -0.55, 0.45):
        column, row = ax.transData.transform((x, 0.35)).astype(int)
        expected = colormaps["RdBu_r"](0.5 + (x + 0.55) / reach / 2, bytes=True)
        assert np.abs(np.asarray(canvas.buffer_rgba(), int)[-row, column] - expected).max() <= 6
    assert (ax.get_xlabel(), ax.child_axes[0].get_ylabel()) == ("x (m)", "pressure (Pa)")


def test_a_cloud_keeps_the_hole_of_its_body():
    section = Subject(case_on(Cloud(annulus(np.geomspace(1, 3, 20), 120).centres), waves)).section(
        0
    )
    assert np.linalg.norm(section.points[section.triangles].mean(axis=1), axis=1).min() > 0.95


def test_the_window_holds_the_body_and_follows_the_stream():
    case = wavy_cylinder()
    case.conditions = replace(case.conditions, inflow=(0.0, -1.0))
    assert Subject(case).window == pytest.approx(np.array([[-2.5, -8], [2.5, 2.5]]))


def test_a_slice_has_the_area_and_the_cells_of_its_plane():
    subject = Subject(case_on(SOLID, waves), plane="z=0.5")
    cells, areas = subject.section(0).within(subject.window)
    assert np.bincount(cells, areas) == pytest.approx([1, 1.5, 0.5])


def test_a_moving_mesh_is_drawn_where_it_is():
    subject = Subject(case_on(lambda t: SQUARE.moved(lambda: SQUARE.nodes + t), waves, (0, 0.5)))
    assert [subject.section(time).points.max() for time in (0, 0.5)] == [1, 1.5]


def test_cells_without_a_solution_are_not_drawn():
    case = case_on(SQUARE, turning)
    case.snapshot().live_cells = lambda: SQUARE.centres[:, 0] > 0.5
    subject = Subject(case)
    cells, areas = subject.section(0).within(subject.window)
    assert SQUARE.centres[cells, 0].min() > 0.5 and areas.sum() == pytest.approx(1)


def test_a_comparison_shows_the_difference_and_marks_the_fitted_window(tmp_path):
    case = wavy_cylinder()
    model = least_squares_model(case, times=case.times[:12])
    model.modes[None]["x-velocity"].shapes[0] += 0.25
    figure = comparison(model, case, 2.0)
    solver, predicted, error = (ax.collections[0] for ax in figure.axes[:3])
    assert solver.get_clim() == predicted.get_clim()
    assert np.asarray(error.get_array()) == pytest.approx(0.25, abs=1e-5)
    assert "did not see" in figure.get_suptitle()
    lift = figure.axes[-1]
    assert lift.lines[0].get_ydata() == pytest.approx(forces(case)["cl"])
    assert (lift.patches[0].get_x(), lift.patches[0].get_width()) == (0, 11 / 8)
    assert Image.open(save_figure(figure, tmp_path / "new" / "a.PNG")).format == "PNG"


def test_references_that_do_not_fit_bring_a_second_scale():
    case = wavy_cylinder()
    case.conditions = replace(case.conditions, reference=Reference(1.225, 2.0, 1.0, 1.0))
    figure = force_history(case)
    figure.draw_without_rendering()
    drag = figure.axes[0]
    assert drag.child_axes[0].get_ylim() == pytest.approx(4.9 * np.array(drag.get_ylim()))
    assert "velocity 2 m/s" in figure.get_supxlabel() and "velocity 1 m/s" in figure.get_supxlabel()


@pytest.mark.parametrize("suffix", [".gif", ".mp4"])
def test_a_film_has_a_different_frame_for_each_time(cli, model_file, suffix):
    film = model_file.with_name(f"-é 1{suffix}")
    assert cli("view", model_file, "--times", "5:5.5:0.25", "-o", film) == (
        0,
        f"Wrote {film}.\n",
        "",
    )
    _, *frames = imageio_ffmpeg.read_frames(film)
    assert len(frames) == len(set(frames)) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="it limits the files of another process")
def test_a_full_disk_leaves_the_earlier_film(cli, model_file, monkeypatch):
    import resource

    def limited(*arguments, start=subprocess.Popen, **options):
        process = start(*arguments, **options)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        return process

    (film := model_file.with_suffix(".mp4")).write_bytes(b"earlier")
    monkeypatch.setattr(subprocess, "Popen", limited)
    status, _, error = cli("view", model_file, "--times", 5, "-o", film)
    assert status == 1 and "m.mp4 could not be written" in error
    assert film.read_bytes() == b"earlier" and len(list(film.parent.iterdir())) == 2


@pytest.mark.parametrize("opengl", [True, False])
def test_a_3d_picture_needs_no_screen(tmp_path, monkeypatch, opengl):
    if not opengl:
        monkeypatch.setattr(viewing, "_can_render", lambda on_screen: False)
    elif not viewing._can_render(on_screen=False):
        pytest.skip("no OpenGL")
    case = case_on(SOLID, lambda centres, time: {"temperature": np.full(len(centres), 300.0)})
    notes = viewing.view(case, output=tmp_path / "a.png")
    pixels = np.asarray(Image.open(tmp_path / "a.png"), int)
    painted = np.abs(pixels - colormaps["viridis"](0.5, bytes=True)).max(axis=2) < 6
    assert painted.mean() > 0.03 and bool(notes) != opengl


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.avi"], "no picture format"),
        (["-o", "a.png", "--field", "swirl"], "Its fields are: velocity-magnitude"),
        (["-o", "a.gif", "--times", "-1,2"], "cannot predict -1 s"),
        (["-o", "a.png", "--slice", "z=0"], "is 2-D"),
    ],
)
def test_a_bad_request_gets_one_line_and_no_picture(cli, model_file, monkeypatch, arguments, cause):
    monkeypatch.chdir(model_file.parent)
    status, out, err = cli("view", model_file, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err
    assert list(model_file.parent.iterdir()) == [model_file]


@pytest.mark.parametrize(("plane", "cause"), [("w=1", "not understood"), ("z=9", "misses")])
def test_a_bad_slice_is_refused(plane, cause):
    with pytest.raises(InputError, match=cause):
        Subject(case_on(SOLID, waves), plane=plane)
