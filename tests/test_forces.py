"""Forces against closed forms: Archimedes' principle, even friction and Couette flow."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from exact import annulus, grid_quads, quad_mesh, rectangle
from hypothesis import given
from hypothesis import strategies as st
from wakes import (
    CONDITIONS,
    DENSITY,
    FRICTION,
    PERIMETER,
    RADIUS,
    SECTION,
    SPEED,
    UNIT_FORCE,
    VISCOSITY,
    coefficients,
    model_of,
    wake,
)

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Boundary, ForceReport, Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.forces import forces, wall_distribution
from fluent_rom.flow.geometry import Cloud
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh
from fluent_rom.flow.silhouette import body_size

TIMES = np.linspace(0, 1, 12)
X, Y, Z = np.eye(3)


def still(mesh, pressure, **conditions):
    """Inviscid, with `pressure(points)` on the walls."""
    values = {wall: {"pressure": pressure(mesh.surface(wall).centres)} for wall in mesh.walls}
    conditions = replace(CONDITIONS, viscosity=0.0, steady=True, **conditions)
    return Case("still", mesh, conditions, [ArraySnapshot(mesh, 0.0, values)])


def boxes(*corners):
    """The walls of boxes, each given by two opposite corners."""
    bits = np.array([[i >> 2, i >> 1 & 1, i & 1] for i in range(8)])
    nodes = np.vstack([np.where(bits, high, low) for low, high in corners]).astype(float)
    # Right-hand normals point out of the box and into the fluid, as Fluent's do.
    sides = np.array([0, 1, 3, 2, 4, 6, 7, 5, 0, 4, 5, 1, 2, 3, 7, 6, 0, 2, 6, 4, 1, 5, 7, 3])
    loops = (sides + 8 * np.arange(len(corners))[:, None]).ravel()
    count = len(loops) // 4
    faces = partial(Faces, 4 * np.arange(count + 1), loops, np.zeros(count, int))
    wall = FaceZone("cylinder", "wall", count, faces)
    return Mesh(3, lambda: nodes, [CellZone("fluid", "fluid", 0, 1)], [wall])


def half_annulus(plane):
    z = np.outer(RADIUS * np.array([1, 2, 4]), np.exp(1j * np.linspace(0, np.pi, 201)))
    return quad_mesh(
        np.column_stack([z.real.ravel(), z.imag.ravel()]),
        grid_quads(np.arange(z.size).reshape(z.shape)),
        lambda c: {
            ("cylinder", "wall"): np.hypot(*c.T) < 1.1 * RADIUS,
            ("middle", plane): c[:, 1] < 1e-9,
            ("far", "velocity-inlet"): np.hypot(*c.T) > 3.9 * RADIUS,
        },
    )


def test_pressure_and_friction_add_up():
    table = forces(wake(TIMES))
    cd, cl = coefficients(TIMES)
    assert np.array_equal(table["time"], TIMES)
    assert table["cd"].to_numpy() == pytest.approx(cd)
    assert table["cl"].to_numpy() == pytest.approx(cl)
    assert table["force_y"].to_numpy() == pytest.approx(UNIT_FORCE * cl)
    assert table["drag_viscous"].to_numpy() == pytest.approx(FRICTION * PERIMETER)
    assert (table["cd_pressure"] + table["cd_viscous"]).to_numpy() == pytest.approx(cd)
    assert "cd_body" not in table
    assert table.attrs["notes"] == []


def test_a_model_answers_like_a_case():
    table = forces(model_of(wake(TIMES), TIMES), times=[7.0, 7.1])
    assert pytest.approx(np.array(coefficients([7.0, 7.1]))) == table[["cd", "cl"]].to_numpy().T


@given(st.floats(-np.pi, np.pi), st.floats(-5, 5), st.floats(-5, 5))
def test_any_direction_and_any_centre(angle, x, y):
    direction = 3 * np.cos(angle), 3 * np.sin(angle)
    row = forces(wake([0.3]), drag_direction=direction, moment_centre=(x, y)).iloc[0]
    cd, cl = coefficients(0.3)
    assert row["cd"] == pytest.approx(cd * np.cos(angle) + cl * np.sin(angle), abs=1e-12)
    assert np.hypot(row["cd"], row["cl"]) == pytest.approx(np.hypot(cd, cl))
    assert row["cm"] == pytest.approx((y * cd - x * cl) / (2 * RADIUS), abs=1e-12)


def test_the_cases_reports_set_directions_and_centre():
    reports = (
        ForceReport("d", "drag", ("cylinder",), (0.8, 0.6), True),
        ForceReport("l", "lift", ("cylinder",), (0.6, -0.8), True),
        ForceReport("m", "moment", ("cylinder",), (0, 0, -1), True, (1.0, 0.0)),
    )
    row, (cd, cl) = forces(wake([0.3], reports=reports)).iloc[0], coefficients(0.3)
    expected = [0.8 * cd + 0.6 * cl, 0.6 * cd - 0.8 * cl, cl / (2 * RADIUS)]
    assert row[["cd", "cl", "cm"]].tolist() == pytest.approx(expected)


def test_untouched_references_get_a_second_set():
    table = forces(wake([0.3], reference=Reference(1.225, 1, 1, 1)))
    row, cd = table.iloc[0], coefficients(0.3)[0]
    assert row["cd"] == pytest.approx(cd * UNIT_FORCE / (0.5 * 1.225))
    assert row["cd_body"] == pytest.approx(cd)
    assert (row["reference_area"], row["reference_area_body"]) == (1, 2 * RADIUS)
    assert row["reference_velocity_body"] == SPEED
    assert "do not fit" in table.attrs["notes"][0]


def test_missing_references_are_filled_aloud_or_left_empty():
    filled = forces(wake([0.3], reference=Reference()))
    assert filled["cd"][0] == pytest.approx(coefficients(0.3)[0])
    assert "stand in" in filled.attrs["notes"][0]
    empty = forces(wake([0.3], reference=Reference(), inflow=None))
    assert np.isnan(empty["cd"][0])
    assert empty["force_x"][0] == pytest.approx(filled["force_x"][0])
    assert "--inlet-speed" in empty.attrs["notes"][-1]


def test_depth_and_reference_pressure_on_open_walls():
    mesh = rectangle(np.linspace(0, 2, 5), np.linspace(0, 1, 3))
    reference = Reference(1, 1, 1, 1, depth=0.1, pressure=30.0)
    case = still(mesh, lambda p: 100 - 20 * p[:, 1], reference=reference, body=())
    assert forces(case, zones="top")["force_y"][0] == pytest.approx((80 - 30) * 2 * 0.1)
    assert forces(case, zones=["top", "bottom", "top"])["force_y"][0] == pytest.approx(-20 * 0.2)
    assert "no body" in forces(case).attrs["notes"][0]


def test_an_axisymmetric_sphere_floats_by_its_volume():
    case = still(half_annulus("axis"), lambda p: -p[:, 0], axisymmetric=True)
    row = forces(case).iloc[0]
    assert row["force_x"] == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=2e-4)
    assert (row["force_y"], row["moment"]) == (0, 0)
    assert row["reference_area_body"] == pytest.approx(np.pi * RADIUS**2)


def test_a_half_model_is_flagged():
    table = forces(still(half_annulus("symmetry"), lambda p: -p[:, 0]))
    assert table["force_x"][0] == pytest.approx(np.pi * RADIUS**2 / 2, rel=1e-4)
    assert any("half model" in note and "middle" in note for note in table.attrs["notes"])


def test_a_box_in_three_dimensions():
    case = still(boxes([(1, 0, 0), (3, 1, 3)]), lambda p: -p @ [1, 2, 3], inflow=(SPEED, 0, 0))
    row = forces(case).iloc[0]
    assert row[["drag", "lift", "side"]].tolist() == pytest.approx([6, 12, 18])
    about_middle = forces(case, moment_centre=(2, 0.5, 1.5)).iloc[0]
    assert about_middle[["moment_x", "moment_y", "moment_z"]].tolist() == pytest.approx([0, 0, 0])
    assert row["moment"] == pytest.approx(2 * 12 - 0.5 * 6)


def test_what_hides_behind_the_body_adds_no_frontal_area():
    mesh = boxes([(0, 0, 0), (1, 2, 2)], [(2, 1, 1), (3, 3, 4)])
    size = body_size(still(mesh, lambda p: p[:, 0]), ["cylinder"], X, Y)
    assert size.areas["frontal area"] == pytest.approx(4 + 6 - 1, rel=0.005)


def test_a_wing_is_measured_by_its_chord():
    mesh = annulus(np.array([0.5, 1.0]), 64)
    turn = np.array([[0.98, -0.199], [0.199, 0.98]])
    wing = mesh.moved(lambda: mesh.nodes * [2, 0.24] @ turn.T)
    row = forces(still(wing, lambda p: p[:, 0])).iloc[0]
    assert (row["reference_length_body"], row["reference_area_body"]) == (2, 2)


def couette(speed=1.0, **conditions):
    """Fluid dragged by the top of a channel 0.1 m high, with no stored shear or wall pressure."""
    mesh = rectangle(np.linspace(0, 2, 5), np.linspace(0, 0.1, 6))
    y = mesh.centres[:, 1]
    cells = {"x-velocity": speed * y / 0.1, "y-velocity": 0 * y, "pressure": 7 + 0 * y}
    conditions = {"boundaries": {"top": Boundary((speed, 0.0))}, "body": ()} | conditions
    snapshot = ArraySnapshot(mesh, 0.0, {None: cells})
    return Case("couette", mesh, replace(CONDITIONS, **conditions), [snapshot])


def test_missing_shear_comes_from_the_gradient():
    for wall, sign in [("bottom", 1), ("top", -1)]:
        table = forces(couette(), zones=wall)
        assert table["force_x"][0] == pytest.approx(sign * VISCOSITY / 0.1 * 2)
        assert table["force_y"][0] == pytest.approx(-sign * 7 * 2)
        assert any("near-wall gradients" in note for note in table.attrs["notes"])


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (couette(speed=2000), "y+ above 5"),
        (couette(viscosity=None), "--viscosity"),
        (couette(boundaries={"bottom": Boundary()}), "moves or slips"),
    ],
)
def test_the_pressure_part_is_never_passed_off_as_the_total(case, cause):
    table = forces(case, zones="bottom")
    assert table[["cd", "cl", "force_y", "lift_viscous"]].isna().all(axis=None)
    assert table["force_y_pressure"][0] == pytest.approx(-14)
    assert cause in table.attrs["notes"][-1]


def test_exported_walls_need_no_mesh():
    case = wake([0.3])
    cloud = Cloud(case.mesh.centres, {"cylinder": case.mesh.surface("cylinder")})
    names = case.snapshot().names("cylinder")
    wall = {name: case.snapshot().field(name, "cylinder") for name in names}
    table = forces(
        Case("cloud", cloud, CONDITIONS, [ArraySnapshot(cloud, 0.3, {"cylinder": wall})])
    )
    assert table["cd"][0] == pytest.approx(coefficients(0.3)[0])
    assert table.attrs["notes"] == []


def test_cp_and_cf_run_along_the_wall():
    table = wall_distribution(wake([0.0, 1 / 1.2]))
    dynamic = DENSITY * SPEED**2 / 2
    slope = (UNIT_FORCE * 1.35 - FRICTION * PERIMETER) / SECTION
    assert set(table["time"]) == {1 / 1.2}
    assert table["cp"].to_numpy() == pytest.approx(-slope * table["x"].to_numpy() / dynamic)
    assert table["cf_x"].to_numpy() == pytest.approx(FRICTION / dynamic)
    assert table["x"][0] == table["x"].min()
    assert np.diff(table["s"]) == pytest.approx(PERIMETER / 64)
    assert np.hypot(table["x"].diff(), table["y"].diff())[1:].max() < PERIMETER / 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"zones": "inlet"}, "has no wall 'inlet'. Its walls are: cylinder"),
        ({"drag_direction": (0, 0)}, "no length"),
        ({"drag_direction": (1,)}, "not a vector"),
        ({"lift_direction": (0, 1, 1)}, "is 2-D"),
        ({"moment_centre": (0, np.nan)}, "not a vector"),
        ({"times": 0.5}, "no snapshot at 0.5 s"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        forces(wake([0.0, 1.0]), **options)
