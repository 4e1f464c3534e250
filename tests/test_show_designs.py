"""Models of designs in pictures and reports, against flows that are known in closed form."""

import re

import numpy as np
import pytest
import wakes

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.scores import score
from fluent_rom.show.designs import cuts_figure, space_figure
from fluent_rom.show.subject import Subject, one_flow
from fluent_rom.show.verdict import verdict


@pytest.fixture(scope="module")
def steady():
    return wakes.steady_designs()


@pytest.fixture(scope="module")
def periodic():
    return wakes.periodic_designs()


def test_a_parameter_that_is_not_given_is_at_its_middle_with_a_note(steady):
    flow = one_flow(steady, at={"Slope": 1.5})
    assert flow.card["design"] == {"slope": 1.5, "radius": 0.5}
    assert "radius=0.5 is the middle" in flow.notes[-1]


def test_the_design_of_a_case_is_never_guessed(steady):
    with pytest.raises(InputError, match="Give --at"):
        one_flow(steady, wakes.tilted(2.0), {"slope": 2.0})


def test_a_design_is_compared_on_the_cells_of_another_mesh(steady):
    subject = Subject(steady.at(slope=2.5, radius=0.45), wakes.tilted(2.5, 0.45, sectors=36))
    solver, _, error = subject.panels("pressure", 0)
    assert np.linalg.norm(error.values) < 0.01 * np.linalg.norm(solver.values)


def test_a_periodic_design_is_compared_in_the_phase_of_the_run(periodic):
    case = wakes.tilted(1, frequency=1.45, phase=2.0)
    subject = Subject(periodic.at(frequency_hz=1.45), case)
    for time in subject.times[::7]:
        assert np.abs(subject.panels("pressure", time)[2].values).max() < 0.05  # of 3 Pa
    assert subject.fitted is None


def test_the_curves_through_a_design_follow_archimedes(steady):
    axes = cuts_figure(steady, {"slope": 2.5, "radius": 0.45}).axes
    section = 12 * np.sin(2 * np.pi / 24)  # of the polygon, for a radius of 1
    (slopes, by_slope), (radii, by_radius) = (ax.lines[0].get_data() for ax in axes[2:])
    np.testing.assert_allclose(by_slope, -slopes * section * 0.45**2, rtol=0.02)
    np.testing.assert_allclose(by_radius, -2.5 * section * radii**2, rtol=0.02)


def test_the_runs_stand_on_the_curve_of_one_parameter(periodic):
    strouhal = space_figure(periodic, {"frequency_hz": 1.5}).axes[-1]
    runs, shown = (dots.get_offsets() for dots in strouhal.collections[-2:])
    np.testing.assert_allclose(runs[:, 1], [1, 1.3, 1.6, 2], rtol=1e-3)
    np.testing.assert_allclose(shown, [[1.5, 1.5]], rtol=0.01)


def test_the_verdict_on_designs_gives_their_range_and_regime(steady, periodic):
    said = " ".join(verdict(one_flow(steady), None, steady)[1])
    assert "the steady flow for slope from 1 to 3 and radius from 0.4 to 0.6" in said
    said = " ".join(verdict(one_flow(periodic), None, periodic)[1])
    assert "the settled cycle" in said and "in frequency" in said and "forecast" not in said


def test_a_design_outside_the_range_is_called_untested_unless_a_run_tests_it(steady):
    flow = steady.at(slope=3.1, radius=0.5, extrapolate=True)
    assert verdict(flow, None, steady)[1][0] == "Not tested at the design shown."
    lines = verdict(flow, score(flow, wakes.tilted(3.1)), steady)[1]
    assert "Not tested" not in lines[0] and "slope=3.1 is outside" in " ".join(lines)


def test_a_model_of_designs_is_reported_without_a_design(cli, steady, tmp_path):
    steady.save(tmp_path / "m.rom")
    status, out, _ = cli("report", tmp_path / "m.rom", "-o", tmp_path / "m.html")
    page = (tmp_path / "m.html").read_text(encoding="utf-8")
    assert status == 0 and "each of 9 designs" in out and "Not shown" not in page
    assert {"Design space", "Error of each run", "Fields"} <= set(re.findall("<h2>(.*?)<", page))
