"""Forces against the numbers that Fluent itself reported."""

import json

import numpy as np
import pytest

from fluent_rom import forces, measure, open_case
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.flow.gradients import wall_shear

# Folder to the agreement that its precision allows.
REPRODUCIBLE = {
    "cff-2d-cylinder-autosave-series": 1e-9,
    "cff-2d-cylinder-workbench-steady": 1e-9,
    "cff-2d-cylinder-workbench-transient": 1e-9,
    "legacy-2d-cylinder-shedding": 1e-9,
    "legacy-gz-2d-cylinder-single-precision": 2e-6,
}
LOST_REFERENCES = {"reference_density": 998.2, "reference_velocity": 4e-5, "reference_area": 1}


@pytest.fixture(scope="module")
def folders(shared_data):
    return shared_data / "fluent-files"


@pytest.fixture(scope="module")
def expected(folders):
    content = json.loads((folders / "EXPECTED.json").read_text())
    return {name: facts["forces"] for name, facts in content.items() if "forces" in facts}


def test_every_reproducible_force_is_checked(expected):
    possible = {name for name, rows in expected.items() if any(row["reproduced"] for row in rows)}
    assert possible == set(REPRODUCIBLE)


@pytest.mark.parametrize(("name", "tolerance"), REPRODUCIBLE.items())
def test_forces_equal_fluents(folders, expected, name, tolerance):
    case = open_case(folders / name, **(LOST_REFERENCES if "autosave" in name else {}))
    summary = summarise_forces(case)
    table = summary.table.set_axis([snapshot.step for snapshot in case.stored])
    for row in expected[name]:
        assert summary.frame.zones == (row["zone"],)
        found = table.loc[row["time_or_step"]]
        assert found[row["quantity"]] == pytest.approx(row["value"], rel=tolerance, abs=0)
        beside = found.filter(like="fluent_").to_numpy()
        assert np.isclose(beside, row["value"], rtol=1e-14, atol=0).any()
    assert table.filter(like="difference_").abs().max(axis=None) < tolerance


def test_default_references_are_caught(folders):
    row = forces(open_case(folders / "legacy-2d-cylinder-shedding")).iloc[0]
    # A cylinder of 0.1 m in a fluid of density 1, at a mean speed of 1 m/s.
    assert row["cd"] == pytest.approx(0.1588022864933865 / (0.5 * 1.225))
    assert row["cd_body"] == pytest.approx(0.1588022864933865 / 0.05, rel=1e-3)


def test_a_compressible_flow_takes_the_free_streams_density(folders):
    row = forces(open_case(folders / "legacy-gz-2d-plate-workbench-inviscid")).iloc[0]
    assert row["reference_density_body"] == pytest.approx(101325 / (287.04 * 300), rel=1e-3)
    assert row["cd_viscous"] == 0


def test_the_moment_equals_fluents(folders):
    case = open_case(folders / "legacy-gz-2d-cylinder-single-precision")
    assert forces(case)["moment"][0] == pytest.approx(case.snapshot().monitors["momz"][1], rel=2e-6)


def test_without_shear_there_is_the_pressure_part_and_fluents_total(folders, expected):
    name = "cdat-2d-cylinder-transient"
    table = summarise_forces(open_case(folders / name)).table
    assert table["cd"].isna().all()
    for column, key in [("cd_pressure", "pressure_part"), ("fluent_cd-cylinder", "value")]:
        assert table[column].tolist() == pytest.approx([row[key] for row in expected[name]])


@pytest.mark.parametrize("name", list(REPRODUCIBLE)[:4])
def test_near_wall_gradients_give_fluents_laminar_friction(folders, name):
    case = open_case(folders / name)
    (wall,) = case.conditions.body
    shear = wall_shear(case.snapshot(), wall, case.conditions)
    friction = case.mesh.surface(wall).sizes @ shear[:, 0]
    assert friction == pytest.approx(forces(case)["force_x_viscous"].iloc[-1], rel=2e-3)


def test_mass_flow_from_fluxes_and_from_velocities_agree(folders):
    case = open_case(folders / "cff-3d-poly-mixing-elbow")
    table = measure(case)
    area = case.mesh.surface("hot-inlet").sizes.sum()
    by_hand = case.conditions.density * 1.2 * area
    assert table["mass-flow@hot-inlet"][0] == pytest.approx(by_hand, rel=1e-6)
    assert table["mass-flow@outlet"][0] == pytest.approx(-table["mass_flow"][0], rel=1e-4)
    assert "symmetry-xyplane" in table.attrs["notes"][0]


@pytest.mark.parametrize(
    ("name", "last"),
    [
        ("transcript-airfoil-force-report", {"fluent_drag": 0.0440721, "fluent_lift": 2.036193}),
        ("legacy-2d-viv-case-and-histories", {"cd": 10.335657, "cl": -36.295155}),
    ],
)
def test_histories_alone(folders, name, last):
    row = forces(open_case(folders / name)).iloc[-1]
    assert row[list(last)].to_dict() == last
