"""Scores of models whose errors are put in on purpose."""

import json

import numpy as np
import pytest
from exact import annulus
from wakes import FREQUENCY, coefficients, model_of, wake

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.scores import score
from fluent_rom.rom.model import Modes

TIMES = np.arange(30) / (10 * FREQUENCY)


@pytest.fixture(scope="module")
def case():
    return wake(TIMES)


def test_by_default_only_unseen_snapshots_in_the_valid_range_count(case):
    result = score(model_of(case, TIMES[10:20]), case)
    assert result.rows["time"].tolist() == TIMES[20:].tolist()
    assert result.unseen
    assert "did not see" in result.scope
    assert list(result.errors) == ["x-velocity", "y-velocity", "pressure", "cd", "cl"]
    assert max(result.errors.values()) < 1e-12


def test_fitted_snapshots_are_never_passed_off_as_unseen(case):
    everything = score(model_of(case, TIMES), case)
    assert not everything.unseen
    assert "no test on unseen" in everything.scope
    mixed = score(model_of(case, TIMES[:10]), case, TIMES[8:12] + 1e-6)
    assert mixed.rows["fitted"].tolist() == [True, True, False, False]
    assert "2 of which the fit saw" in mixed.scope


def test_errors_are_relative_l2_norms(case):
    model = model_of(case, TIMES[:20], gain=1.1)
    result = score(model, case)
    true, predicted = case.array(times=TIMES[20:]), model.array(times=TIMES[20:])
    for i, name in enumerate(["x-velocity", "y-velocity", "pressure"]):
        miss = predicted[..., i] - true[..., i]
        assert result.errors[name] == pytest.approx(
            np.sqrt((miss**2).sum() / (true**2)[..., i].sum())
        )
        assert result.fluctuation[name] == pytest.approx(0.1)
    assert result.errors["x-velocity"] < 0.01  # flattered by the free stream
    cd = coefficients(TIMES[20:])[0]
    assert result.errors["cd"] == pytest.approx(0.1 * np.linalg.norm(cd - 1.3) / np.linalg.norm(cd))
    assert result.errors["cl"] == pytest.approx(0.1)


def test_the_pressure_level_does_not_flatter(case):
    raised = wake(TIMES, level=101325.0)
    low, high = (score(model_of(flow, TIMES[:20], gain=1.1), flow) for flow in (case, raised))
    assert high.errors == pytest.approx(low.errors, rel=1e-6)


def test_a_lift_of_zero_is_scored_against_the_whole_force():
    steady = wake([0.0], steady=True)
    model = model_of(steady, [0.0])
    wall = model.modes["cylinder"]
    wall["y-wall-shear"] = Modes(wall["x-wall-shear"].shapes)
    result = score(model, steady)
    lift, drag = result.rows["cl_model"][0], result.rows["cd_case"][0]
    assert result.errors["cl"] == pytest.approx(lift / drag)
    assert result.errors["y-velocity"] < 1e-12
    assert len(result.notes) == 2


def test_cells_that_the_fit_did_not_see_are_scored_apart():
    steady = wake([0.0], steady=True)
    model = model_of(steady, [0.0], arrays={"seen_cells": np.arange(128)})
    model.modes[None]["x-velocity"].shapes[0, 128:] *= 1.02
    result = score(model, steady)
    assert result.unseen_cells["x-velocity"] == pytest.approx(0.02)
    assert result.errors["x-velocity"] == pytest.approx(0.02 * np.sqrt(384 / 512))
    assert "128 of 512 cells" in result.scope


@pytest.mark.parametrize(("rings", "cause"), [(9, "m apart"), (5, "256 cells in 2-D against 512")])
def test_another_mesh_is_refused(case, rings, cause):
    model = model_of(case, TIMES)
    model._geometry = annulus(np.linspace(0.25, 2, rings), 64)
    with pytest.raises(InputError, match=cause):
        score(model, case)


def test_other_conditions_are_named(case):
    result = score(model_of(case, TIMES[:20]), wake(TIMES, viscosity=1.0))
    assert "another viscosity" in result.notes[0]


def test_a_case_before_the_models_range_is_refused(case):
    with pytest.raises(InputError, match="can predict none"):
        score(model_of(case, TIMES[20:]), wake(TIMES[:5]))


def test_the_score_is_strict_json(case):
    result = score(model_of(case, TIMES[:20], gain=1.1), case)
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert data["errors"]["cl"] == pytest.approx(0.1)
    assert data["rows"][0]["fitted"] is False
    assert "fraction" in data["unit"]
