"""Settled windows of signals whose frequency and onset are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fluent_rom.flow.cycles import settled_cycles

FREQUENCY = 0.37


def shedding(times, envelope=1.0, third=0.02):
    """Drag at twice the frequency of the lift."""
    phase = 2 * np.pi * FREQUENCY * times + 0.4
    lift = envelope * (np.sin(phase) + third * np.sin(3 * phase + 1))
    return np.column_stack([1.4 + envelope**2 * (0.1 + 0.08 * np.cos(2 * phase)), lift])


def sampled(periods, per_period, start=45.0):
    return start + np.arange(round(periods * per_period) + 1) / per_period / FREQUENCY


@given(st.floats(13, 25), st.floats(0, 100), st.sampled_from([0.0, 0.3, 1.5]))
def test_two_periods_are_enough(per_period, start, third):
    times = sampled(2.05, per_period, start)
    cycles = settled_cycles(times, shedding(times, third=third))
    assert cycles.frequency == pytest.approx(FREQUENCY, rel=1e-6)
    assert (cycles.start, cycles.end, cycles.count) == (times[0], times[-1], 2)


def test_a_drag_that_swings_more_than_the_lift_does_not_double_the_frequency():
    times = sampled(5, 19.6)
    cycles = settled_cycles(times, shedding(times) * [40, 1])
    assert cycles.frequency == pytest.approx(FREQUENCY, rel=1e-6)


def test_uneven_times():
    times = np.sort(np.random.default_rng(0).uniform(0, 6 / FREQUENCY, 120))
    cycles = settled_cycles(times, shedding(times, third=0.3)[:, 1])
    assert cycles.frequency == pytest.approx(FREQUENCY, rel=1e-6)
    assert cycles.start == times[0]


@pytest.mark.parametrize("per_period", [5.3, 7.2, 20, 400])
def test_a_start_up_is_left_out(per_period):
    def envelope(times):
        return 1 / np.sqrt(1 + np.exp(-(times * FREQUENCY - 10)))

    times = sampled(25, per_period, start=0)
    signals = shedding(times, envelope(times))
    signals[0, 0] = 60  # an impulsive start
    cycles = settled_cycles(times, signals)
    first_cycle = envelope(cycles.start + 0.5 / FREQUENCY)
    assert 0.99 < first_cycle < 0.999
    assert cycles.frequency == pytest.approx(FREQUENCY, rel=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("periods", "per_period"), [(2.1, 25), (8.2, 13), (30.2, 200)])
def test_noise_does_not_hide_the_cycles(seed, periods, per_period):
    times = sampled(periods, per_period)
    noise = np.random.default_rng(seed).normal(0, 0.04, (len(times), 2))
    cycles = settled_cycles(times, shedding(times) + noise)
    assert cycles.frequency == pytest.approx(FREQUENCY, rel=0.01)
    assert cycles.count == int(periods)


@pytest.mark.parametrize("per_period", [5.3, 13, 60])
@pytest.mark.parametrize(
    "signal",
    [
        lambda t: np.full(len(t), 1.4),
        lambda t: np.zeros(len(t)),
        lambda t: 1.4 + 1e-9 * np.sin(2.3 * t),
        lambda t: 1.4 + np.exp(-t / 5),
        lambda t: shedding(t, 1.03 ** (t * FREQUENCY)),
        lambda t: shedding(t, 0.95 ** (t * FREQUENCY)),
        lambda t: shedding(t) + 0.03 * FREQUENCY * t[:, None],
        lambda t: np.random.default_rng(1).normal(size=len(t)),
        lambda t: np.random.default_rng(2).normal(size=len(t)).cumsum(),
    ],
    ids=["steady", "zero", "round-off", "decay", "growing", "dying", "drift", "noise", "walk"],
)
def test_what_does_not_repeat_has_no_cycles(signal, per_period):
    times = sampled(8, per_period, start=0)
    assert settled_cycles(times, signal(times)) is None


def test_one_period_proves_nothing():
    times = sampled(1.3, 40)
    assert settled_cycles(times, shedding(times)) is None


def test_the_waveform_finds_the_peaks_between_samples():
    times = sampled(2.4, 12.7)
    signals = shedding(times, third=0)
    cycle = settled_cycles(times, signals).waveform(times, signals)
    assert cycle.mean(axis=0) == pytest.approx([1.5, 0], abs=1e-6)
    assert np.ptp(cycle, axis=0) / 2 == pytest.approx([0.08, 1], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "strouhal", "count"),
    [("cylinder_re300", 0.2240, 4), ("viv_re1000", 0.1696, 5), ("cylinder_startup", 0.1737, 4)],
)
def test_reference_flows(shared_data, name, strouhal, count):
    flow = np.load(shared_data / "reference" / f"{name}.npz")
    force = flow["force_pressure"] + flow["force_viscous"]
    at_snapshots = np.transpose([np.interp(flow["times"], flow["force_times"], f) for f in force.T])
    cycles = settled_cycles(flow["times"], at_snapshots)
    assert cycles.frequency * flow["D"] / flow["U"] == pytest.approx(strouhal, abs=1e-4)
    assert cycles.count == count
