"""A body on springs whose motion and force are known exactly, and one that OpenFOAM computed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import pyvista
from exact import annulus
from fluent_writers import Setup, write_case, write_data
from made_flows import least_squares_model
from solutions import SMALL

import fluent_rom as fr
from fluent_rom.bundled import bundled
from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions, Reference, Structure
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.motion import body_motion
from fluent_rom.flow.points import at_points
from fluent_rom.rom.structure import apply_structure, check_inference

MASS, DAMPING, STIFFNESS = 2.0, 0.3, 5.0
SPRING = Structure(MASS, DAMPING, STIFFNESS)
FREQUENCY, REST, MEAN = 0.23, np.array([3.0, -1.0]), np.array([0.4, 0.0])
SWING = np.array([0.05j, 0.6 * np.exp(0.7j)])
RATES = 2j * np.pi * FREQUENCY * np.array([2, 1])  # in line, twice as fast
TIMES = 10 + 0.25 * np.arange(45)  # 2.53 periods, so that a plain mean is not the mean position
GRID, SECTORS = annulus([0.5, 1, 2, 4], 16), 16
VOLUME = SECTORS / 2 * 0.5**2 * np.sin(2 * np.pi / SECTORS)
DISPLACEMENT, VELOCITY = ["displacement_x", "displacement_y"], ["velocity_x", "velocity_y"]


def exact(times, order=0, swing=SWING):
    """The displacement from rest, or one of its derivatives."""
    waves = swing * RATES**order * np.exp(np.multiply.outer(times, RATES))
    return waves.real + MEAN * (order == 0)


def mesh_at(shift):
    """The wall follows the body, and the far boundary stays."""
    share = (4 - np.linalg.norm(GRID.nodes, axis=1, keepdims=True)) / 3.5
    return GRID.moved(lambda: GRID.nodes + REST + share * shift)


def sprung(times=TIMES, structure=SPRING, swing=SWING, depth=1.0, jolts=None, pushed=(0, 0)):
    """A uniform pressure gradient gives the wall the force that the body's equation needs."""

    def snapshot(time, jolt):
        x, v, a = (exact(time, order, swing) for order in range(3))
        force, mesh = MASS * a + DAMPING * v + STIFFNESS * x + pushed, mesh_at(x + jolt)
        wall = {"pressure": -mesh.surface("cylinder").centres @ force / VOLUME}
        for axis, speed in zip("xy", v, strict=True):
            wall[f"{axis}-wall-shear"] = np.zeros(SECTORS)
            wall[f"{axis}-velocity"] = np.full(SECTORS, speed)
        return ArraySnapshot(mesh, time, {None: {"pressure": mesh.centres[:, 0]}, "cylinder": wall})

    jolts = np.zeros((len(times), 2)) if jolts is None else jolts
    stored = list(map(snapshot, times, jolts))
    reference = Reference(density=1.0, velocity=1.5, area=depth, length=1.0, depth=depth)
    conditions = Conditions(
        density=1.0,
        steady=False,
        moving_mesh=True,
        inflow=(1.5, 0.0),
        body=("cylinder",),
        reference=reference,
        structure=structure,
    )
    return Case("sprung", stored[0].geometry, conditions, stored)


def model_of(case, times=TIMES, frequency=FREQUENCY, count=3):
    model = least_squares_model(case, frequency, count, times)
    shifts = [(snapshot.mesh.nodes - case.mesh.nodes).ravel() for snapshot in case.snapshots(times)]
    modes = np.linalg.lstsq(model.basis(times), np.array(shifts))[0]
    model.motion = modes.reshape(len(modes), -1, 2)
    return model


def test_displacement_counts_from_the_rest_position_that_the_equation_gives():
    motion = body_motion(sprung(depth=0.2))
    assert motion.attrs["origin"] == pytest.approx(REST, abs=2e-4)
    assert motion[DISPLACEMENT].to_numpy() == pytest.approx(exact(TIMES), abs=2e-4)
    assert motion[VELOCITY].to_numpy() == pytest.approx(exact(TIMES, 1), abs=3e-3)


def test_without_a_spring_displacement_counts_from_the_mean_over_whole_cycles():
    motion = body_motion(sprung(structure=Structure()))
    assert motion.attrs["origin"] == pytest.approx(REST + MEAN, abs=1e-6)
    assert "mean position" in motion.attrs["notes"][0]


def test_drag_does_not_stretch_the_spring_along_an_axis_that_is_held():
    motion = body_motion(sprung(swing=SWING * [0, 1], pushed=(7, 0)))
    assert motion["displacement_x"].abs().max() < 1e-9


def test_snapshots_too_far_apart_for_a_spline_give_the_wall_s_own_velocity():
    times = 10 + 1.9 * np.arange(8)
    assert body_motion(sprung(times))[VELOCITY].to_numpy() == pytest.approx(exact(times, 1))


def test_a_model_gives_the_motion_at_any_later_time():
    times = [10.0, 31.07, 44.4]
    table = fr.forces(model_of(sprung()), times)
    assert table[DISPLACEMENT].to_numpy() == pytest.approx(exact(times), abs=2e-4)
    assert table[VELOCITY].to_numpy() == pytest.approx(exact(times, 1), abs=1e-6)


def test_walls_at_rest_get_no_motion():
    case = sprung().with_conditions(moving_mesh=False)
    assert "displacement_y" not in fr.forces(case)
    assert summarise_forces(case).vibration is None


@pytest.mark.parametrize("swing", [SWING, SWING * [20, 0.1]], ids=["across", "mostly in line"])
def test_the_summary_is_about_the_fundamental(swing):
    found = summarise_forces(sprung(swing=swing)).vibration
    response = MASS * RATES[1] ** 2 + DAMPING * RATES[1] + STIFFNESS
    assert found.frequency == pytest.approx(FREQUENCY, 1e-6)
    assert found.amplitude == pytest.approx(np.abs(swing), 1e-4)
    assert found.amplitude_ratio == pytest.approx(abs(swing[1]), 1e-4)
    assert found.phase == pytest.approx(np.angle(response, deg=True), abs=0.01)
    assert found.reduced_velocity == pytest.approx(1.5 * 2 * np.pi / np.sqrt(STIFFNESS / MASS))
    assert found.true_reduced_velocity == pytest.approx(1.5 / FREQUENCY, 1e-6)


def test_score_measures_the_displacement_against_its_swing():
    case = sprung(10 + 0.25 * np.arange(219))
    errors = fr.score(model_of(sprung(swing=SWING * [1.1, 1.02])), case).errors
    # Beside the steady deflection, the in-line error would look a tenth as large.
    assert errors["x-displacement"] == pytest.approx(0.1, 0.01)
    assert errors["y-displacement"] == pytest.approx(0.02, 0.01)


@pytest.mark.parametrize("rest", [None, REST])
@pytest.mark.parametrize("infer", [["damping"], ["stiffness"], ["damping", "stiffness"]])
def test_damping_and_stiffness_are_recovered_per_metre_of_depth(infer, rest):
    case = sprung(structure=replace(SPRING, rest=rest, **dict.fromkeys(infer)), depth=0.2)
    model = model_of(case)
    apply_structure(model, case, infer)
    assert model.card["inferred"] == pytest.approx({n: getattr(SPRING, n) for n in infer}, 1e-4)
    assert model.conditions.structure.damping == pytest.approx(DAMPING, 1e-4)
    assert max(model.card["structure"]["residual"].values()) < 1e-4


@pytest.mark.parametrize("seed", range(3))
def test_the_equation_mends_noisy_positions_and_leaves_the_far_boundary(seed):
    case = sprung(jolts=np.random.default_rng(seed).normal(0, 0.01, (len(TIMES), 2)))
    model, later = model_of(case, count=8), np.linspace(30, 40, 50)

    def error():
        motion = body_motion(model, later)[VELOCITY].to_numpy()
        return np.linalg.norm(motion - exact(later, 1), axis=0)

    before = error()
    apply_structure(model, case, [])
    # An axis keeps to its data unless the gain shows above the noise of the held-out positions.
    used = np.array(list(model.card["structure"]["weight"].values())) > 0
    assert used.any()
    assert (error()[used] < before[used] / 10).all()
    assert error()[~used] == pytest.approx(before[~used])
    assert model.snapshot(33.0).mesh.nodes[-SECTORS:] == pytest.approx(case.mesh.nodes[-SECTORS:])


def test_a_wrong_spring_is_named_and_does_not_spoil_the_motion():
    case = sprung(structure=replace(SPRING, mass=2 * MASS))
    model = model_of(case)
    before = model.motion.copy()
    apply_structure(model, case, [])
    assert np.array_equal(model.motion, before)
    assert "Check the mass" in model.notes[0]


def test_without_its_parameters_the_equation_is_left_out():
    case = sprung(structure=Structure(stiffness=STIFFNESS))
    model = model_of(case)
    apply_structure(model, case, [])
    assert "structure" not in model.card
    assert "--mass, --damping" in model.notes[0]
    with pytest.raises(InputError, match="Give --mass"):
        check_inference(case, ["damping"])
    with pytest.raises(InputError, match="no body that moves"):
        check_inference(sprung(swing=0 * SWING), ["damping"])


@pytest.fixture
def folder(tmp_path):
    """An autosave series with the UDF's settings, whose first mesh is not at rest."""
    settings = "(viv/mass 2.)\n(viv/damping 0.3)\n(viv/stiffness 5.)\n(reference-depth 0.2)"
    for time in TIMES[:12:3]:
        setup = Setup(mesh_at(exact(time)), switches=("rp-unsteady?", "sg-dynmesh?"))
        setup.variables = settings
        write_case(tmp_path / f"run-{time * 4:05.0f}.cas", setup)
        write_data(tmp_path / f"run-{time * 4:05.0f}.dat", time, setup)
    return tmp_path


def write_history(path, header, *columns, times=TIMES):
    np.savetxt(path, np.column_stack([times, *columns]), header=header, comments="")


def test_the_udf_s_settings_and_history_are_read(folder, cli):
    header = '"viv-motion"\n("Time Step" "flow-time" "x-displacement" "y-displacement" "vx" "vy")'
    write_history(
        folder / "viv-motion.out", header, TIMES, exact(TIMES), exact(TIMES, 1), times=4 * TIMES
    )
    case = fr.open_case(folder, damping=0)
    assert case.conditions.structure == replace(
        SPRING, damping=0, rest=case.conditions.structure.rest
    )
    assert case.conditions.structure.rest == pytest.approx(REST)
    motion = body_motion(case, TIMES)  # between the snapshots too
    assert motion.iloc[:, 1:].to_numpy() == pytest.approx(np.c_[exact(TIMES), exact(TIMES, 1)])
    assert (
        "mass 2 kg, damping 0.3 N s/m, stiffness 7 N/m"
        in cli("inspect", folder, "--stiffness", 7)[1]
    )


def test_a_history_may_follow_another_point_in_other_units(folder, cli):
    write_history(folder / "motion.txt", "time x_mm y_mm", 1000 * (exact(TIMES) + 9))
    assert cli("forces", folder, "--rest-position", "3,-1", "-o", folder / "f.csv")[0] == 0
    table = pd.read_csv(folder / "f.csv")
    assert table[DISPLACEMENT].to_numpy() == pytest.approx(exact(TIMES[:12:3]))
    assert table[VELOCITY].to_numpy() == pytest.approx(exact(TIMES[:12:3], 1), abs=0.02)


def test_the_history_of_another_run_is_not_believed(folder):
    write_history(folder / "motion.txt", "time x y", 2 * exact(TIMES))
    case = fr.open_case(folder, rest_position=REST)
    assert "from the meshes" in case.notes[-1]
    assert body_motion(case)[DISPLACEMENT].to_numpy() == pytest.approx(exact(case.times))


@pytest.mark.parametrize("option", [("--mass", 0), ("--damping", "nan"), ("--rest-position", 1)])
def test_impossible_springs_are_refused(folder, cli, option):
    status, _, error = cli("forces", folder, *option)
    assert status != 0
    assert option[0] in error


@pytest.fixture(scope="module")
def solved():
    return fr.open_case(bundled("sample_cases") / "viv")


def test_the_solver_s_spring_is_recovered_from_the_window_alone(solved, tmp_path, cli):
    window = solved.times[solved.times <= 117]
    case = solved.with_conditions(structure=Structure(mass=2.0))
    spoilt = solved.track.positions * np.where(solved.track.times > 117.01, 2, 1)[:, None]
    case.track = replace(solved.track, positions=spoilt)
    model = model_of(case, window, summarise_forces(solved, window).vibration.frequency, 9)
    apply_structure(model, case, ["damping", "stiffness"])
    # What OpenFOAM was given. Its coupling lags the force a little, which acts as damping.
    assert model.card["inferred"]["damping"] == pytest.approx(0.084, 0.03)
    assert model.card["inferred"]["stiffness"] == pytest.approx(3.0, 0.005)
    assert fr.score(model, solved).errors["y-displacement"] < 0.002

    model.save(tmp_path / "viv.rom")
    assert cli("predict", tmp_path / "viv.rom", "--times", 129, "-o", tmp_path / "at.vtu")[0] == 0
    grid, true = pyvista.read(tmp_path / "at.vtu"), solved.snapshot(129.0)
    assert np.abs(true.mesh.nodes - solved.mesh.nodes).max() > 0.1
    assert grid.points[:, :2] == pytest.approx(true.mesh.nodes, abs=2e-3)
    # Next to the wall, an absolute velocity is nearly the body's.
    beside = grid["velocity"][solved.mesh.adjacent("cylinder"), 1].mean()
    assert beside == pytest.approx(body_motion(solved, 129.0)["velocity_y"][0], 0.25)


def sampled(case, walls):
    """As the sampler writes it: cells where they are at each time, and then the wall's faces."""
    rng, parts = np.random.default_rng(0), []
    for snapshot in case.snapshots(case.times[case.times <= 117]):
        cells = rng.permutation(len(case.mesh.centres))[:300]
        blocks = [(None, snapshot.mesh.centres, cells, ["x-velocity", "y-velocity"])]
        for zone in case.conditions.body * walls:
            shear = ["x-wall-shear", "y-wall-shear"]
            blocks.append((zone, snapshot.mesh.surface(zone).centres, slice(None), shear))
        for zone, points, rows, names in blocks:
            values = np.hstack([points, snapshot.fields(["pressure", *names], zone)])[rows]
            columns = ["x-coordinate", "y-coordinate", "pressure", *names]
            parts.append(
                pd.DataFrame(values, columns=columns).assign(**{"flow-time": snapshot.time})
            )
    return pd.concat(parts, ignore_index=True)


def test_a_table_of_samples_and_one_mesh_give_the_motion_the_spring_and_the_flow():
    case = fr.open_case(bundled("sample_cases") / "viv")
    bare = Case(case.name, case.geometry, case.conditions, [])
    model = fr.fit(bare, data=sampled(case, True), infer=["stiffness"], method=SMALL, steps=300)
    assert model.conditions.structure.stiffness == pytest.approx(3, rel=0.005)
    errors = fr.score(model, case).errors
    assert max(errors["y-displacement"], errors["cd"], errors["cl"] / 2) < 0.01
    true = case.snapshot()
    near = np.linalg.norm(true.mesh.centres - true.mesh.centres.mean(axis=0), axis=1) < 3
    found = at_points(model, true.mesh.centres[near], true.time)[["x-velocity", "y-velocity"]]
    assert np.nanstd(found.to_numpy() - true.vector("velocity")[near]) < 0.1
    with pytest.raises(InputError, match="nothing tells where the body is"):
        fr.fit(bare, data=sampled(case, False))
