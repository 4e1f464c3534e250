"""Fits of exact solutions, scored where and when they saw nothing."""

from dataclasses import replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from exact import grid_quads, quad_mesh
from made_flows import case_on
from solutions import (
    DRIFT,
    SMALL,
    VISCOSITY,
    drifting_kovasznay,
    errors,
    ethier_steinman,
    named,
    open_box,
    wake_case,
)

import fluent_rom as fr
from fluent_rom.flow.geometry import Cloud
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.rom.evidence import sample_case
from fluent_rom.rom.noise import fade_noisy_harmonics, noise_variances
from fluent_rom.rom.problem import pose
from fluent_rom.rom.recipe import PAPER, PINN
from fluent_rom.rom.sampling import Adaptive, Sampler

TIMES = np.arange(25) * 0.19
LATER = 21.3  # ten periods on
FIELDS = ["x-velocity", "y-velocity", "pressure"]
NETWORK_ALONE = replace(SMALL, polish=False)


def quick(case, **options):
    return fr.fit(case, **{"method": SMALL, "samples": 40, "steps": 200} | options)


def table_of(points, times, names=FIELDS):
    values = named(drifting_kovasznay)(points, times)
    columns = {"flow-time": times, "x-coordinate": points[:, 0], "y-coordinate": points[:, 1]}
    return pd.DataFrame(columns | {name: values[name] for name in names})


@pytest.fixture(scope="module")
def model():
    return quick(wake_case(TIMES), steps=400)


def test_a_periodic_flow_is_forecast(model):
    assert model.basis.frequency == pytest.approx(DRIFT, rel=1e-5)
    assert errors(model, drifting_kovasznay, LATER).max() < 0.01


def test_the_stated_error_is_within_a_factor_of_two(model):
    true = fr.score(model, wake_case(LATER + TIMES[:8]))
    held_out = model.card["held_out"]
    for name in FIELDS:
        assert 0.5 < held_out["errors"][name] / true.errors[name] < 2
    for name in FIELDS[:2]:
        assert 0.5 < held_out["fluctuation_errors"][name] / true.fluctuation[name] < 2
    assert held_out["phase_drift"] < 1e-3
    assert not held_out["failed"]


def test_the_map_of_expected_error_follows_the_true_one(model):
    truth = wake_case(LATER + TIMES[:8])
    true = np.linalg.norm(model.array(times=truth.times) - truth.array(), axis=0)[:, :2]
    expected = model.snapshot().field("expected-velocity-error")
    worst = expected > np.quantile(expected, 0.8)
    assert (true[worst] ** 2).mean() > 2 * (true[~worst] ** 2).mean()


def test_a_saved_model_predicts_the_same(model, tmp_path):
    model.save(tmp_path / "wake.rom")
    loaded = fr.load_model(tmp_path / "wake.rom")
    assert np.array_equal(loaded.array(times=LATER), model.array(times=LATER))
    assert loaded.card["held_out"] == model.card["held_out"]


def test_no_time_before_the_data_is_predicted(model):
    with pytest.raises(fr.InputError, match="valid from 0 s on"):
        model.snapshot(-1)


def test_other_units_a_far_origin_and_atmospheric_pressure_change_nothing():
    length, speed, density, origin = 0.004, 35.0, 998.0, 1000.0
    units = np.array([speed, speed, density * speed**2])

    def scaled(x, t):
        u, v, p = np.transpose(units * np.transpose(drifting_kovasznay(unscaled(x), t * rate)))
        return u, v, p + 101325

    def unscaled(x):
        return (x - origin) / length

    rate = speed / length
    mesh = open_box(
        *(origin + length * x for x in (np.linspace(0, 1.5, 31), np.linspace(-0.5, 0.5, 25)))
    )
    viscosity = VISCOSITY * density * speed * length
    case = case_on(mesh, named(scaled), TIMES / rate, density=density, viscosity=viscosity)
    found = errors(quick(case, sampling="lhs"), scaled, LATER / rate)
    plain = errors(quick(wake_case(TIMES), sampling="lhs"), drifting_kovasznay, LATER)
    # Round-off sends training down another path, as another seed would.
    assert 0.5 < np.prod(found / plain) ** (1 / 3) < 2


@pytest.mark.parametrize("sampling", ["auto", "lhs"])
def test_no_other_cell_reaches_the_fit(sampling, monkeypatch):
    case, seen, read = wake_case(TIMES), {}, Sampler.read

    def watched(self, snapshot, cells, chances):
        seen[snapshot.time] = np.union1d(seen.get(snapshot.time, cells), cells)
        return read(self, snapshot, cells, chances)

    monkeypatch.setattr(Sampler, "read", watched)
    first = quick(case, sampling=sampling, steps=40)
    assert max(map(len, seen.values())) <= 40
    for snapshot in case.stored:
        for name in FIELDS:
            np.put(snapshot.field(name), np.setdiff1d(range(720), seen[snapshot.time]), 1e6)
    second = quick(case, sampling=sampling, steps=40)
    assert np.array_equal(first.array(), second.array())
    assert first.card["held_out"] == second.card["held_out"]


def test_the_equations_fill_the_gaps_between_probes():
    rng = np.random.default_rng(3)
    spots = rng.uniform((0, -0.5), (1.5, 0.5), (25, 2))
    times = np.sort(rng.uniform(0, 5, 40))
    data = table_of(np.tile(spots, (40, 1)), np.repeat(times, 25))
    data.loc[data.index % 25 > 11, "pressure"] = np.nan
    case = wake_case(TIMES)
    case = fr.Case(case.name, case.geometry, case.conditions, [])
    informed, blind = (
        errors(
            quick(case, samples=None, data=data, method=recipe, steps=300),
            drifting_kovasznay,
            LATER,
        )
        for recipe in (NETWORK_ALONE, replace(NETWORK_ALONE, residual_weight=0))
    )
    assert informed.max() < 0.1
    assert informed.sum() < blind.sum() / 2


def test_a_handful_of_probes_state_the_error_within_a_factor_of_two():
    solved = fr.open_case(Path(__file__).parents[1] / "sample_cases/ellipses/ellipse_06")
    cells = np.random.default_rng(0).permutation(len(solved.mesh.centres))[:100]
    data = pd.DataFrame(solved.array(FIELDS)[0, cells], columns=FIELDS)
    data[["x-coordinate", "y-coordinate"]] = solved.mesh.centres[cells]
    case = fr.Case("probed", solved.mesh, solved.conditions, [])
    model = quick(case, method=replace(SMALL, members=1), samples=None, data=data, steps=600)
    true = fr.score(model, solved).errors
    for name in FIELDS:
        assert 0.5 < model.card["held_out"]["errors"][name] / true[name] < 2


def test_harmonics_that_hold_only_noise_are_faded(monkeypatch):
    case, rng, found = wake_case(TIMES), np.random.default_rng(0), []
    for snapshot, name in product(case.stored, FIELDS):
        snapshot.field(name)[:] += 0.2 * snapshot.field(name).std() * rng.normal(size=720)

    def watched(estimate):
        for step in (lambda *_: None, fade_noisy_harmonics):
            step(estimate)
            given = estimate.table.basis(np.array([LATER]))[0] @ estimate.shapes[2]
            found.append((given - drifting_kovasznay(case.mesh.centres, LATER)[2]).std())

    monkeypatch.setattr("fluent_rom.rom.learn.fade_noisy_harmonics", watched)
    quick(case, samples=200, steps=120)
    assert found[1] < 0.9 * found[0]


@pytest.mark.parametrize("times", [TIMES, [0.0]], ids=["periodic", "steady"])
def test_noise_is_measured_and_a_smooth_miss_is_not_taken_for_it(times):
    case, rng = wake_case(times), np.random.default_rng(0)
    problem = pose(case, sample_case(case, case.stored, Sampler(FIELDS, 720, rng)), rng)
    problem.held_out = problem.training[problem.training.interior]

    def noise_with(miss):
        at = lambda samples: samples.values + miss(samples)  # noqa: E731
        table = SimpleNamespace(problem=problem)
        return noise_variances(SimpleNamespace(table=table, at=at, held_out=at(problem.held_out)))

    white = noise_with(lambda samples: rng.normal(0, 0.1, samples.values.shape))
    assert white == pytest.approx(0.01, rel=0.3)
    assert not noise_with(lambda s: 0.1 * np.sin(s.time + 5 * s.point[:, 0])[:, None]).any()


def test_the_cells_at_the_corners_of_a_body_are_always_sampled():
    line = np.linspace(-2, 2, 41)
    nodes = np.stack(np.meshgrid(line, line, indexing="ij"), -1).reshape(-1, 2)
    quads = grid_quads(np.arange(len(nodes)).reshape(41, 41))
    quads = quads[np.abs(nodes[quads].mean(axis=1)).max(axis=1) > 0.6]
    mesh = quad_mesh(nodes, quads, lambda centres: {("walls", "wall"): np.isfinite(centres[:, 0])})
    snapshot = case_on(mesh, named(drifting_kovasznay)).snapshot()
    samples = Adaptive(FIELDS, 200, np.random.default_rng(0)).take(snapshot)
    at_body, at_room = (np.abs(np.abs(mesh.centres) - x).max(axis=1) < 0.1 for x in (0.6, 2))
    assert at_body.sum() == 12
    assert np.isin(np.flatnonzero(at_body), samples.place[samples.weight == 1]).all()
    assert not np.isin(np.flatnonzero(at_room), samples.place[samples.weight == 1]).any()
    assert len(samples) <= 200


def test_pressure_and_viscosity_come_from_scattered_velocities():
    rng = np.random.default_rng(0)
    points = rng.uniform((0, -0.5), (1.5, 0.5), (60 * len(TIMES), 2))
    data = table_of(points, np.repeat(TIMES, 60), FIELDS[:2])
    case = wake_case(TIMES, viscosity=2 * VISCOSITY)
    model = quick(case, samples=None, data=data, infer=["viscosity"], steps=500)
    drift = model.card["held_out"]["phase_drift"]
    assert abs(model.basis.frequency / DRIFT - 1) < 2 * drift < 0.01
    assert model.conditions.viscosity == pytest.approx(VISCOSITY, rel=0.04)
    # This flow's pressure varies by a tenth of rho u^2, so 0.5 % in u is 5 % in p.
    assert (errors(model, drifting_kovasznay, 3.0) < [0.01, 0.01, 0.1]).all()


def test_a_start_up_is_covered_and_leaves_the_forecast_as_it_was(tmp_path):
    def starting(x, t):
        u, v, p = drifting_kovasznay(x, t)
        grown = np.tanh(t / 1.5)
        return 1 + grown * (u - 1), DRIFT + grown * (v - DRIFT), p

    case = wake_case(np.arange(60) * 0.19, named(starting), other_physics=("source terms",))
    quick(case, samples=100).save(tmp_path / "start.rom")
    model = fr.load_model(tmp_path / "start.rom")
    assert 3 < model.card["settles"] < 7
    assert errors(model, starting, 1.0).max() < 0.03
    alone = quick(case, samples=100, start=model.card["settles"])
    assert errors(model, starting, LATER).sum() < 1.3 * errors(alone, starting, LATER).sum()
    assert model.card["equations"] == "none, the data alone (source terms)"


def test_a_decaying_flow_in_three_dimensions():
    cloud, times = Cloud(np.random.default_rng(0).uniform(-1, 1, (1500, 3)), {}), np.arange(9.0)
    case = case_on(cloud, named(ethier_steinman), times, density=1.0, viscosity=VISCOSITY)
    model = quick(case, samples=150, steps=600)
    assert errors(model, ethier_steinman, 4.5).max() < 0.02
    with pytest.raises(fr.InputError, match="valid from 0 s to 8 s"):
        model.snapshot(9)


def test_a_further_field_rides_along_in_a_steady_fit():
    def heated(x, t):
        return named(drifting_kovasznay)(x, t) | {"temperature": 300 + 20 * x[:, 0] * x[:, 1]}

    case = wake_case(fields=heated, other_physics=("buoyancy",))
    model = quick(case, samples=200, fields=["temperature"], steps=400)
    miss = model.snapshot().field("temperature") - case.snapshot().field("temperature")
    assert miss.std() < 0.1
    assert model.card["equations"] == "continuity alone (buoyancy)"


def test_aliased_snapshots_are_refused():
    with pytest.raises(fr.InputError, match="aliased"):
        quick(wake_case(np.arange(25) * 2.19))


def test_a_fit_of_noise_is_called_failed():
    case, rng = wake_case(), np.random.default_rng(0)
    noise = {None: {name: rng.normal(size=720) for name in FIELDS}}
    case = fr.Case(
        "noise", case.geometry, case.conditions, [ArraySnapshot(case.geometry, 0, noise)]
    )
    assert quick(case, samples=None, steps=60).card["held_out"]["failed"]


@pytest.mark.parametrize("recipe", [PAPER, PINN], ids=["paper", "pinn"])
def test_the_networks_of_the_paper_learn(recipe):
    def gentle(x, t):
        return 1 + 0.3 * np.sin(t + 0 * x[:, 0]), 0.5 + 0 * x[:, 0], -0.3 * np.cos(t) * x[:, 0]

    small = replace(recipe, width=16, blocks=1, batch=64, residual_batch=8, residual_times=4)
    model = quick(wake_case(TIMES / 4, named(gentle)), method=small, steps=300)
    assert model.method == recipe.name
    assert errors(model, gentle, 0.6)[:2].max() < 0.1


def test_ctrl_c_returns_the_best_so_far():
    def interrupt(state, done):
        if "held-out" in state:
            raise KeyboardInterrupt

    model = quick(wake_case(TIMES), steps=10**6, progress=interrupt)
    assert model.card["interrupted"]
    assert errors(model, drifting_kovasznay, LATER).max() < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "svd"}, "no method 'svd'"),
        ({"samples": 0}, "--samples is 0"),
        ({"start": 100}, "Its data span 0 to 4.56 s"),
        ({"until": 0.4}, "needs 6 times or more"),
        ({"fields": ["salinity"]}, "no field 'salinity'"),
        ({"infer": ["density"]}, "cannot infer 'density'"),
        ({"device": "abacus"}, "--device abacus cannot be used"),
        ({"method": "pod"}, "needs full fields"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(fr.InputError, match=message):
        quick(wake_case(TIMES), **options)


def test_a_missing_fluid_is_asked_for():
    with pytest.raises(fr.InputError, match="--density, --viscosity"):
        quick(wake_case(TIMES, density=None, viscosity=None))
