"""The pod method on flows whose fields are known at every time."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from exact import rectangle
from made_flows import wavy_cylinder

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.geometry import Cloud
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.scores import score
from fluent_rom.rom import pod
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.model import Model
from fluent_rom.rom.pod import fit_pod, pod_error
from fluent_rom.rom.store import load_model

NAMES = ["x-velocity", "y-velocity", "pressure"]
MESH = rectangle(np.linspace(0, 6, 41), np.linspace(-1, 1, 16))
EVEN = 100 + np.arange(50) / 21.3
UNEVEN = 100 + np.random.default_rng(1).uniform(0.3, 1.7, 60).cumsum() / 21.3


def wave(x, y, t):
    """A travelling wave of period 1 s, with every harmonic."""
    crest = np.exp(np.sin(2 * np.pi * t - x)) * np.exp(-(y**2))
    return 3 + crest, y * crest, np.cos(2 * np.pi * t - 2 * x) + x


def growing(x, y, t):
    return [np.exp(0.5 * (t - 100)) * field for field in wave(x, y, t)]


def make_case(flow, times, geometry=MESH, steady=False):
    def fields(points, t):
        return dict(zip(NAMES, flow(*points.T, t), strict=True))

    def snapshot(t):
        values = {zone: fields(geometry.surface(zone).centres, t) for zone in geometry.boundaries}
        for zone in geometry.walls:
            values[zone] |= {"x-wall-shear": values[zone]["y-velocity"], "density": np.ones(40)}
        return ArraySnapshot(geometry, t, {None: fields(geometry.centres, t)} | values)

    return Case("wave", geometry, Conditions(steady=steady), [snapshot(t) for t in times])


def fit(flow, times, **options):
    return fit_pod(make_case(flow, times, **options), times, NAMES)


def worst_error(model, flow, times):
    return max(score(model, make_case(flow, times, model.geometry), times).errors.values())


@pytest.mark.parametrize("times", [EVEN, UNEVEN, 100 + np.arange(450) / 190.7])
def test_a_cycle_is_interpolated_and_forecast(times):
    model = fit(wave, times)
    assert worst_error(model, wave, (times[1::7] + times[:-1:7]) / 2) < 1e-4
    assert worst_error(model, wave, times[-1] + np.array([0.01, 0.4, 20.7])) < 1e-4
    with pytest.raises(InputError, match="valid from"):
        model.snapshot(99)


@pytest.mark.parametrize("times", [EVEN, UNEVEN])
def test_a_growing_flow_is_interpolated_and_not_forecast(times):
    model = fit(growing, times)
    assert worst_error(model, growing, times) < 2e-5
    assert worst_error(model, growing, (times[1:] + times[:-1]) / 2) < 1e-3
    assert "no forecast" in model.notes[0]
    assert "last" not in model.card["held_out"]["on"]
    with pytest.raises(InputError, match="cannot predict"):
        model.snapshot(times[-1] + 0.05)


def test_a_start_up_is_covered_and_its_cycle_forecast():
    def starting(x, y, t):
        return [(1 + np.tanh(2 * (t - 101))) * field for field in wave(x, y, t)]

    model = fit(starting, 100 + np.arange(140) / 17.3)
    assert worst_error(model, starting, np.linspace(100.5, 108, 31)) < 1e-3
    assert worst_error(model, starting, [112.3]) < 1e-3


@pytest.mark.parametrize(("rate", "forecasts"), [(-8, True), (-0.01, False), (1, False)])
def test_only_changes_that_have_died_away_make_a_steady_state(rate, forecasts):
    def drifting(x, y, t):
        return [(1 + 1e-3 * np.exp(rate * (t - 100))) * field for field in wave(x, y, 0)]

    model = fit(drifting, EVEN)
    assert np.isinf(model.basis.span[1]) == forecasts
    assert worst_error(model, drifting, [500 if forecasts else 101.01]) < 2e-5


def test_a_steady_case_is_its_own_mode():
    model = fit(wave, [0.0], steady=True)
    assert model.modes[None]["pressure"].shapes.shape == (1, 600)
    assert model.array() == pytest.approx(make_case(wave, [0.0]).array(), abs=1e-6)
    assert model.card["held_out"]["errors"] == {}


@pytest.mark.parametrize("count", [2, 3, 4, 9])
def test_a_few_snapshots_are_reproduced(count):
    assert worst_error(fit(wave, EVEN[:count]), wave, EVEN[:count]) < 2e-5


def test_one_snapshot_of_an_unsteady_flow_is_refused():
    with pytest.raises(InputError, match="two snapshots"):
        fit(wave, EVEN[:1])


def test_boundary_fields_are_forecast_and_saved(tmp_path):
    fit(wave, EVEN).save(tmp_path / "wave.rom")
    predicted = load_model(tmp_path / "wave.rom").snapshot(110.2)
    true = make_case(wave, [110.2]).snapshot()
    assert predicted.names("top") == [*NAMES, "x-wall-shear"]
    for zone, name in [("top", "x-wall-shear"), ("outlet", "pressure"), (None, "y-velocity")]:
        assert predicted.field(name, zone) == pytest.approx(true.field(name, zone), abs=1e-3)


def test_a_boundary_field_that_one_snapshot_lacks_is_left_out():
    case = make_case(wave, EVEN)
    cells = dict(zip(NAMES, wave(*MESH.centres.T, EVEN[7]), strict=True))
    case.stored[7] = ArraySnapshot(MESH, EVEN[7], {None: cells})
    assert list(fit_pod(case, EVEN, NAMES).modes) == [None]


@pytest.mark.parametrize("geometry", [MESH, Cloud(MESH.centres)], ids=["outlet", "no outlet"])
def test_the_stated_error_is_the_score_on_the_held_out_snapshots(geometry):
    def flow(x, y, t):
        u, v, p = wave(x, y, t)
        return u, v, p + 101325 + np.sin(9 * t)

    times = 100 + np.arange(7) / 6.1
    case = make_case(flow, times, geometry)
    scores = [score(fit_pod(case, np.delete(times, i), NAMES), case, times[[i]]) for i in (2, 4)]
    for name, stated in pod_error(case, times, NAMES).items():
        low, high = sorted(found.errors[name] for found in scores)
        assert 1e-3 < 0.999 * low < stated < 1.001 * high


def test_a_component_that_is_only_round_off_does_not_hide_the_cycle():
    rng = np.random.default_rng(0)

    def flow(x, y, t):
        u, _, p = wave(x, y, t)
        return u, 1e-12 * rng.normal(size=len(x)), p

    assert worst_error(fit(flow, EVEN), flow, [105.0]) < 1e-4


def test_a_large_case_is_read_twice_and_a_small_one_once(monkeypatch):
    reads, read = Counter(), ArraySnapshot.field

    def counted(snapshot, name, zone=None):
        reads[snapshot.time, name, zone] += 1
        return read(snapshot, name, zone)

    monkeypatch.setattr(ArraySnapshot, "field", counted)
    whole = fit(growing, EVEN)
    assert reads[EVEN[9], "pressure", None] == 1
    reads.clear()
    monkeypatch.setattr(pod, "MOST_KEPT", 17_000)
    monkeypatch.setattr(pod, "SKETCH", 256)
    pieces = fit(growing, EVEN)
    assert reads[EVEN[9], "pressure", None] == 2
    assert worst_error(pieces, growing, EVEN[:-1] + 0.02) < 1e-3
    assert pieces.card["held_out"]["errors"] == pytest.approx(
        whole.card["held_out"]["errors"], rel=0.3
    )


def test_the_cylinder_is_forecast_within_the_floor(shared_data):
    with np.load(shared_data / "reference" / "cylinder_re300.npz") as flow:
        cloud, times = Cloud(flow["centres"]), flow["times"]
        fields = np.stack([flow[key] for key in "uvp"], axis=1)
    stored = [
        ArraySnapshot(cloud, time, {None: dict(zip(NAMES, values, strict=True))})
        for time, values in zip(times, fields, strict=True)
    ]
    model = fit_pod(Case("re300", cloud, Conditions(steady=False), stored), times[:51], NAMES)
    for index in (55, 100):
        misses = model.array(times=times[index])[0].T - fields[index]
        errors = np.linalg.norm(misses, axis=1) / np.linalg.norm(fields[index], axis=1)
        assert (errors < [2e-4, 6e-4, 3e-4]).all()


def test_a_case_without_data_is_refused(cli, tmp_path):
    history = Path(__file__).parents[1] / "sample_cases/cylinder/forces-rfile.out"
    status, _, error = cli("fit", history, "--method", "pod", "-o", tmp_path / "m.rom")
    assert status == 1 and "has no snapshot" in error


def test_a_model_of_one_snapshot_takes_its_time_as_printed():
    case, time = wavy_cylinder(), 55.00000000000312
    parts = {"times": np.array([time]), "basis": Harmonics(start=time, stop=time), "modes": {}}
    model = Model("one", case.geometry, case.conditions, method="respinn", **parts)
    assert model.snapshot(55).time == 55
    with pytest.raises(InputError, match="It is valid at 55 s"):
        model.snapshot(55.01)
