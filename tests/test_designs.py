"""Models of designs, against flows that are known in closed form and against OpenFOAM's."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from exact import annulus
from made_flows import case_on, mesh_of, prism
from scipy.optimize import minimize
from scipy.spatial import ConvexHull

from fluent_rom import (
    Designs,
    InputError,
    first_plan,
    forces,
    load_model,
    next_designs,
    open_designs,
    score,
)
from fluent_rom.bundled import bundled
from fluent_rom.flow.conditions import ForceReport, Reference
from fluent_rom.rom.designs.fit import fit_designs
from fluent_rom.rom.designs.leave_out import interval_widths
from fluent_rom.rom.designs.morph import bent
from fluent_rom.rom.designs.regression import regress

FROZEN = {
    "reference": Reference(density=2.0, velocity=1.0, area=1.0, length=1.0),
    "reports": (
        ForceReport("cd", "drag", ("cylinder",), (1.0, 0.0), True),
        ForceReport("cl", "lift", ("cylinder",), (0.0, 1.0), True),
    ),
}


def spinning(speed=1.0, angle=0.0, radius=0.5, sectors=48, frequency=0.0, phase=0.0, gain=1.0):
    """Potential flow with the circulation U/2, so that C_L is 1 and C_D is 0 on an area of 1.

    With a frequency, the circulation swings between U/4 and 3U/4.
    """
    turn = np.exp(1j * np.radians(angle))

    def fields(centres, time):
        z = centres @ [1, 1j]
        circulation = speed / 2 * (1 + np.sin(2 * np.pi * frequency * time + phase) / 2)
        w = speed * (1 / turn - turn * radius**2 / z**2) + 1j * circulation / (2 * np.pi * z)
        pressure = 101325 + speed**2 - np.abs(w) ** 2
        still = {f"{axis}-wall-shear": np.zeros(len(z)) for axis in "xy"}
        return {"x-velocity": gain * w.real, "y-velocity": -w.imag, "pressure": pressure} | still

    times = 7 + np.arange(40) / (12.3 * frequency) if frequency else (0.0,)
    mesh = annulus(np.geomspace(radius, 4, sectors // 2), sectors)
    inflow = speed * turn.real, speed * turn.imag
    return case_on(mesh, fields, times, density=2.0, inflow=inflow, body=("cylinder",), **FROZEN)


def designs_of(rows, make=spinning):
    table = pd.DataFrame(rows, [f"run{i}" for i in range(len(rows))])
    return Designs("made", table, [make(**row) for row in rows])


def along(name, values):
    return [{name: float(value)} for value in values]


@pytest.fixture(scope="module")
def turning():
    plan = first_plan({"speed": (1, 3), "angle": (-10, 20)}, 12)
    return fit_designs(designs_of(plan.to_dict("records")))


def test_frozen_references_give_no_false_trend(turning):
    table = turning.evaluate(pd.DataFrame({"speed": [1.2, 2.9], "angle": [15, -5]}))
    # Kutta and Joukowski; face centres lie 0.2 % inside the circle.
    assert table["cl"].to_numpy() == pytest.approx(1, abs=0.005)
    assert table["cd"].to_numpy() == pytest.approx(0, abs=1e-3)
    assert table["lift"].to_numpy() == pytest.approx(table["speed"] ** 2, rel=0.005)
    flow = turning.at(speed=2.5, angle=12)
    assert forces(flow).loc[0, ["cd", "cl"]].tolist() == pytest.approx([0, 1], abs=0.005)
    said = " ".join(turning.notes)
    assert "reference velocity does not follow" in said
    assert "do not turn with the inflow" in said


def test_a_new_design_is_right_and_called_unseen(turning):
    result = score(turning.at(speed=2.2, angle=3), spinning(2.2, 3))
    assert result.unseen
    assert max(result.errors[name] for name in ("x-velocity", "y-velocity", "pressure")) < 1e-3
    own = turning.table.iloc[0]
    assert not score(turning.at(own), spinning(**own)).unseen


def test_the_saved_model_answers_alike(turning, tmp_path):
    turning.save(tmp_path / "made.rom")
    loaded = load_model(tmp_path / "made.rom")
    assert np.array_equal(loaded.at(speed=2, angle=1).array(), turning.at(speed=2, angle=1).array())
    pd.testing.assert_frame_equal(loaded.evaluate([2, 1]), turning.evaluate([2, 1]))


def test_it_is_an_objective_for_scipy(turning):
    def miss(x):
        return (turning.evaluate([x[0], 0], ["lift"])["lift"].item() - 4) ** 2

    assert minimize(miss, [1.2], bounds=[turning.ranges["speed"]]).x == pytest.approx(2, abs=0.01)


@pytest.mark.parametrize(
    ("design", "cause"),
    [
        ({"speed": 3.1, "angle": 0}, "speed=3.1 is outside the trained range, 1 to 3"),
        ({"speed": 2}, "for each of speed"),
        ({"speed": 2, "angle": 0, "size": 1}, "no parameter 'size'"),
        ({"speed": np.nan, "angle": 0}, "a number for each"),
    ],
)
def test_bad_designs_are_refused(turning, design, cause):
    for ask in (turning.at, turning.evaluate):
        with pytest.raises(InputError, match=cause):
            ask(design)


def test_extrapolation_is_flagged_and_less_sure(turning):
    assert "outside" in turning.at(speed=4, angle=30, extrapolate=True).notes[-1]
    doubt = turning.evaluate([[2, 5], [4, 40]], extrapolate=True)["pressure_drop_uncertainty"]
    assert doubt[1] > 5 * doubt[0]


def shedding(speed, sectors=48):
    return spinning(speed, sectors=sectors, frequency=0.2 * speed**1.3, phase=5 * speed**2)


def test_periodic_runs_are_aligned():
    model = fit_designs(designs_of(along("speed", [1, 1.4, 2, 2.5, 3]), shedding))
    flow, frequency = model.at(speed=1.7), 0.2 * 1.7**1.3
    lift = forces(flow, np.array([0, 0.25, 0.5]) / frequency)["cl"]
    assert lift.tolist() == pytest.approx([1, 1.5, 1], abs=0.008)
    row = model.evaluate(speed=1.7).iloc[0]
    assert row["frequency"] == pytest.approx(frequency, rel=2e-4)
    assert row["strouhal"] == pytest.approx(frequency / 1.7, rel=2e-4)
    assert row["cl_amplitude"] == pytest.approx(0.5, rel=0.005)
    result = score(flow, shedding(1.7))
    assert result.unseen
    assert result.errors["y-velocity"] < 1e-3


@pytest.mark.parametrize(
    ("meshes", "bound"), [(lambda r: 48, 1e-3), (lambda r: 4 * int(35 * r), 0.02)]
)
def test_the_mesh_follows_the_shape(meshes, bound):
    def make(radius):
        return spinning(radius=radius, sectors=meshes(radius))

    model = fit_designs(designs_of(along("radius", np.linspace(0.4, 0.8, 5)), make))
    flow = model.at(radius=0.55)
    wall = flow.mesh.nodes[flow.mesh.faces("cylinder").nodes]
    assert np.linalg.norm(wall, axis=1) == pytest.approx(0.55, rel=bound / 5)
    errors = score(flow, make(0.55)).errors
    assert max(errors[name] for name in ("x-velocity", "y-velocity", "pressure", "cl")) < bound


def test_a_box_bends_to_another_in_three_dimensions():
    def box(length, count):
        x, y = np.linspace(0, length, count + 1), np.linspace(0, 1, count + 1)
        cells = [
            prism(
                [(x[i], y[j]), (x[i + 1], y[j]), (x[i + 1], y[j + 1]), (x[i], y[j + 1])],
                *y[k : k + 2],
            )
            for i, j, k in product(range(count), repeat=3)
        ]
        return mesh_of(cells)

    mesh = bent(box(1, 4), box(1.3, 3))
    assert mesh.volumes.min() > 0
    assert mesh.volumes.sum() == pytest.approx(1.3, rel=0.01)


def test_odd_runs_are_named():
    designs = designs_of(along("angle", [0, 2, 4, 6, 8, 10, 12, 14, 14, 16, 18]))
    designs.cases[3] = spinning(angle=6, gain=1.3)
    designs.cases[9] = spinning(angle=16, frequency=1)
    designs.cases[10] = spinning(angle=18, frequency=1)
    designs.cases[10] = replace(designs, cases=designs.cases[10:]).between(None, 7.6).cases[0]
    model = fit_designs(designs)
    said = " ".join(model.notes)
    assert "run8 is left out: it is a duplicate" in said
    assert "another regime: run9 (periodic" in said
    assert "run10 is left out: it has settled into neither" in said
    assert "run3 is unlike the other designs" in said
    assert model.ranges == {"angle": (0, 14)}


def test_too_few_runs_are_refused():
    with pytest.raises(InputError, match="2 usable runs"):
        fit_designs(designs_of(along("speed", [1, 2])))


def test_the_stated_error_is_that_of_a_fit_without_the_design():
    designs = designs_of(along("radius", [0.4, 0.5, 0.7, 0.8, 1]))
    stated = fit_designs(designs).card["held_out"]["by_design"]["run2"]["y-velocity"]
    flow = fit_designs(designs.without("run2")).at(radius=0.7)
    assert stated == pytest.approx(score(flow, designs.cases[2]).errors["y-velocity"], rel=0.02)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_intervals_cover_the_truth(noise):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (330, 3))
    y = np.sin(2 * x[:, :1]) * np.exp(x[:, 1:2] / 2) + noise * rng.normal(size=(330, 1))
    mean, deviation = regress(x[:30], y[:30]).mean_and_deviation(x[30:])
    assert np.mean(np.abs(mean - y[30:]) < 2.05 * deviation) > 0.85
    assert np.median(deviation) < 5 * np.median(np.abs(mean - y[30:]))


def test_scatter_between_meshes_widens_intervals_as_far_as_it_was_understated():
    misses = np.random.default_rng(0).normal(size=(2000, 3)) * [1.5, 0.5, 0]
    stated = np.ones_like(misses) * [1, 1, 0]
    assert interval_widths(misses, stated, True) == pytest.approx([2.94, 1.96, 1.96], rel=0.04)
    assert interval_widths(misses, stated, False) == pytest.approx(1.96, rel=0.01)


def test_the_next_runs_fill_the_gaps():
    model = fit_designs(designs_of(along("radius", [0.3, 0.32, 0.34, 0.36, 0.98, 1])))
    first, second = next_designs(model, 2, quantities=["pressure@inlet"])["radius"]
    assert 0.5 < first < 0.9
    assert abs(first - second) > 0.05


@pytest.mark.parametrize("skew", [0, 0.3])
def test_symmetry_is_used_only_where_the_runs_have_it(skew):
    """Shifting the angle hides the symmetry from the fit, and changes nothing else."""
    x = np.random.default_rng(0).uniform([0.4, -0.6], [1, 0.6], (216, 2))
    size, angle = x.T
    y = np.c_[np.cos(3 * angle + skew) / size, np.sin(3 * angle + skew) / size]
    used, hidden = (
        np.median(np.abs(regress(own[:16], y[:16]).mean(own[16:]) - y[16:]), axis=0)
        for own in (x, x - [0, 1])
    )
    assert (used < hidden * (1.5 if skew else 0.3)).all(), used / hidden


@pytest.fixture(scope="module")
def ellipses():
    return open_designs(bundled("sample_cases") / "ellipses")


@pytest.mark.parametrize(("shift", "bound"), [(0, 0.001), (30, 0.003)])
def test_inner_ellipses_follow_from_the_others(ellipses, tmp_path, shift, bound):
    """With the angle shifted the mirror cannot be found, and the shape alone has to help."""
    table = ellipses.table.add([0, shift])
    model = fit_designs(replace(ellipses, table=table))
    assert model.card["mirrored"] == (not shift)
    errors = pd.DataFrame(model.card["held_out"]["by_design"]).T
    inner = errors.drop(table.index[ConvexHull(table).vertices])
    assert inner[["x-velocity", "y-velocity", "pressure"]].max(axis=None) < bound
    name = inner["pressure"].idxmax()
    fit_designs(replace(ellipses, table=table).without(name)).save(tmp_path / "a.rom")
    flow = load_model(tmp_path / "a.rom").at(table.loc[name])
    found = score(flow, ellipses.cases[table.index.get_loc(name)]).errors["pressure"]
    assert found == pytest.approx(inner["pressure"].max(), rel=0.05)


def test_a_symmetric_mesh_does_not_make_a_flow_symmetric():
    designs = designs_of(along("tilt", [-9, -4, 1, 5, 8]), lambda tilt: spinning(angle=30 + tilt))
    assert not fit_designs(designs).card["mirrored"]


def test_a_notebook_shows_the_model_and_keeps_its_name_as_text(turning):
    html = replace(turning, name="<b>wing")._repr_html_()
    assert "&lt;b&gt;wing" in html
    assert "speed (1 to 3)" in html
