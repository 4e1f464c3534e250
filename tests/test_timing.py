"""The time basis, chosen from signals whose make-up is known."""

import numpy as np
import pytest

from fluent_rom.flow.errors import InputError
from fluent_rom.rom.basis import Harmonics, Modulated
from fluent_rom.rom.projection import Projection
from fluent_rom.rom.timing import Signals, choose_basis, settled_from, timing_notes

TIMES = np.linspace(10, 20, 91)


def shedding(t, frequency=0.73):
    """Drag, at twice the frequency, is the stronger."""
    phase = 2 * np.pi * frequency * t
    return np.column_stack([np.sin(2 * phase), 0.3 * np.cos(phase) + 0.05 * np.sin(3 * phase)])


def chosen(signal, times=TIMES, hint=None):
    return choose_basis("made", Signals([(times, signal(times))]), times, hint)


def miss_between_times(basis, signal):
    between = (TIMES[3:-4] + TIMES[4:-3]) / 2
    found = basis(between) @ Projection(basis, TIMES).shapes(signal(TIMES))
    return np.abs(found - signal(between)).max()


@pytest.mark.parametrize("jitter", [0, 0.04])
def test_the_fundamental_is_found_below_a_stronger_harmonic(jitter):
    times = TIMES + np.random.default_rng(0).uniform(-jitter, jitter, len(TIMES))
    basis = chosen(shedding, times)
    assert type(basis) is Harmonics
    assert basis.frequency == pytest.approx(0.73, rel=1e-6)
    assert basis.span == (times[0], np.inf)


@pytest.mark.parametrize(
    "signal",
    [
        lambda t: np.column_stack([np.sin(3.1 * t) + 0.6 * np.sin(4.4 * t), np.cos(3.1 * t)]),
        lambda t: np.column_stack([np.sin(0.12 * t**2), np.cos(0.12 * t**2)]),
        lambda t: np.exp(0.2 * (t - 20))[:, None] * np.column_stack([np.sin(5 * t), np.cos(5 * t)]),
    ],
    ids=["two frequencies", "drifting", "growing"],
)
def test_a_flow_that_never_settles_is_followed_but_not_forecast(signal):
    basis = chosen(signal)
    assert isinstance(basis, Modulated)
    assert basis.span == (10, 20)
    assert miss_between_times(basis, signal) < 0.02
    assert "no forecast" in timing_notes(basis, TIMES, None)[0]


def test_the_start_of_the_settled_window():
    growth = np.clip((TIMES - 10) / 4, 0, 1)[:, None]
    assert settled_from(Signals([(TIMES, growth * shedding(TIMES))])) == pytest.approx(14, abs=0.4)


def test_less_than_a_period_is_named():
    basis = chosen(lambda t: shedding(t, 0.04))
    assert basis.span == (10, 20)
    assert "one period or less" in timing_notes(basis, TIMES, None)[0]


def test_a_report_file_overrules_an_alias():
    basis = chosen(lambda t: shedding(t, 7.3), hint=7.3001)
    assert basis.frequency == pytest.approx(7.3, rel=1e-6)
    assert "aliased" in timing_notes(basis, TIMES, 7.3)[0]


def test_snapshots_once_a_period_are_not_taken_for_a_steady_flow():
    with pytest.raises(InputError, match="aliased"):
        chosen(lambda t: shedding(t, 9.0), hint=9.0)


def test_few_snapshots_a_period_are_named():
    basis = chosen(lambda t: shedding(t, 1.9)[:, 1:])
    assert "4.7 snapshots a period are too few" in timing_notes(basis, TIMES, None)[0]


def test_unresolved_signals_are_refused():
    with pytest.raises(InputError, match="do not resolve the flow"):
        chosen(lambda t: np.random.default_rng(0).normal(size=(len(t), 8)))
