"""Statistics from snapshots and histories, and the check of one against the other."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from wakes import CONDITIONS, FREQUENCY, RADIUS, SPEED, UNIT_FORCE, coefficients, wake

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions, ForceReport, Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.flow.forces import forces

STEP = 0.01
STROUHAL = FREQUENCY * 2 * RADIUS / SPEED
REPORTS = (
    ForceReport("first", "drag", ("cylinder",), (1, 0), True),
    ForceReport("second", "lift", ("cylinder",), (0, 1), False),
)


def history(names=("cd", "cl"), sizes=(1, 1)):
    steps = np.arange(601)
    values = zip(names, sizes, coefficients(steps * STEP), strict=False)
    table = pd.DataFrame({"step": steps, "time": steps * STEP} | {n: s * v for n, s, v in values})
    table.iloc[0, 2:] = 0  # as Fluent writes it
    return table


def recorded(table, steps=(100, 333, 590), **conditions):
    case = wake(np.array(steps) * STEP, **conditions)
    for snapshot, step in zip(case.stored, steps, strict=True):
        snapshot.step = step
    case.histories = {"forces-rfile.out": table}
    return case


def assert_sheds(statistics, count=7, suffix=""):
    assert statistics.cycles.count == count
    assert statistics.mean[f"cd{suffix}"] == pytest.approx(1.3)
    assert statistics.amplitude[f"cl{suffix}"] == pytest.approx(0.6, rel=1e-4)
    assert statistics.strouhal[f"strouhal{suffix}"] == pytest.approx(STROUHAL)


def test_statistics_cover_whole_cycles_only():
    (statistics,) = summarise_forces(wake(np.arange(34) * 0.06)).statistics
    assert_sheds(statistics, count=2)
    assert statistics.source == "34 snapshots"


def test_without_cycles_there_are_last_values_and_no_strouhal_number():
    (statistics,) = summarise_forces(wake([0.1, 0.2])).statistics
    assert (statistics.cycles, statistics.strouhal) == (None, {})
    assert statistics.last["cd"] == pytest.approx(coefficients(0.2)[0])


@pytest.mark.parametrize(
    ("table", "conditions"),
    [
        (history(), {}),
        (history(("drag", "lift")), {}),
        (history(("drag", "lift"), (UNIT_FORCE, UNIT_FORCE)), {}),
        (history(("first", "second"), (1, UNIT_FORCE)), {"reports": REPORTS}),
        (history().drop(columns="step"), {}),
        (history().drop(columns="time"), {"time_step": STEP}),
    ],
)
def test_a_finer_history_gives_the_statistics(table, conditions):
    summary = summarise_forces(recorded(table, **conditions))
    (statistics,) = summary.statistics
    assert_sheds(statistics)
    assert statistics.source == "forces-rfile.out"
    differences = summary.table.filter(like="difference_").to_numpy()
    assert differences == pytest.approx(np.zeros((3, 2)), abs=1e-12)
    assert summary.notes == []


def test_a_history_in_default_references_gives_the_bodys_coefficients_too():
    table = history(sizes=[UNIT_FORCE / 0.6125] * 2)
    (statistics,) = summarise_forces(
        recorded(table, reference=Reference(1.225, 1, 1, 1))
    ).statistics
    assert_sheds(statistics, suffix="_body")
    assert statistics.strouhal["strouhal"] == pytest.approx(FREQUENCY)


def test_a_history_with_other_references_is_rescaled_aloud():
    summary = summarise_forces(recorded(history(sizes=(4, 4))))
    assert_sheds(summary.statistics[0])
    assert "is 4 times ours" in summary.notes[0]


def test_a_history_of_another_run_is_shown_but_not_used():
    other = history()
    other[["cd", "cl"]] = other[["cd", "cl"]].to_numpy()[::-1]
    summary = summarise_forces(recorded(other))
    assert [statistics.source for statistics in summary.statistics] == ["3 snapshots"]
    assert "does not agree" in summary.notes[0]
    assert summary.table["difference_cl"].abs().max() > 0.1


def test_a_small_lift_does_not_vouch_for_a_history_in_other_references():
    summary = summarise_forces(recorded(history(sizes=(1.2, 1.2)), steps=(42,)))
    assert abs(summary.table["cl"][0]) < 0.02
    assert [statistics.source for statistics in summary.statistics] == ["1 snapshot"]


def test_drag_alone_gives_no_strouhal_number():
    finer, _ = summarise_forces(recorded(history(["cd"]))).statistics
    assert finer.mean["cd"] == pytest.approx(1.3)
    assert finer.strouhal == {}


def test_a_history_is_not_taken_for_another_direction():
    summary = summarise_forces(recorded(history()), drag_direction=(1, 1))
    assert summary.comparisons == []
    assert summary.statistics[0].source == "3 snapshots"


def test_spikes_are_flagged_and_left_out():
    table = history()
    table.loc[[250, 251, 600], "cd"] = 9.0
    summary = summarise_forces(recorded(table))
    assert_sheds(summary.statistics[0])
    assert "Spikes in forces-rfile.out, at 2.5 s, 6 s," in summary.notes[0]


def test_a_long_run_of_cycles_may_jitter():
    times = np.arange(3000) * STEP
    wandering = times + 0.004 * np.sin(3.1 * times)
    table = pd.DataFrame(
        np.transpose([times, *coefficients(wandering)]), columns=["time", "cd", "cl"]
    )
    summary = summarise_forces(alone(CONDITIONS, report=table))
    assert summary.statistics[0].cycles.count == 35
    assert summary.statistics[0].strouhal["strouhal"] == pytest.approx(STROUHAL, rel=1e-4)
    assert "not all alike" in summary.notes[0]


def test_a_saved_value_counts_only_for_its_own_step():
    case = recorded(history(), reports=REPORTS)
    case.histories = {}
    case.stored[0].monitors = {"first": (99, 5.0)}
    case.stored[1].monitors = {"first": (333, 1.25)}
    table = summarise_forces(case).table
    assert table["fluent_first"].tolist() == pytest.approx([np.nan, 1.25, np.nan], nan_ok=True)
    assert table["difference_first"][1] == pytest.approx(coefficients(3.33)[0] - 1.25)


def alone(conditions, **histories):
    return Case("monitors", None, conditions, [], histories=histories)


def test_histories_alone():
    files = {"drag": history().drop(columns="cl"), "lift": history().drop(columns="cd")[:-7]}
    assert_sheds(summarise_forces(alone(CONDITIONS, **files)).statistics[0])
    unscaled = summarise_forces(alone(Conditions(), **files))
    assert unscaled.statistics[0].cycles.frequency == pytest.approx(FREQUENCY)
    assert "--reference-length" in unscaled.notes[0]
    case = alone(CONDITIONS, **files)
    assert forces(case, times=2.5)["cl"][0] == pytest.approx(coefficients(2.5)[1])
    with pytest.raises(InputError, match=r"spans 0\.01 to 6 s"):
        forces(case, times=7)


def test_a_case_without_data_explains_its_histories():
    table = history(("first", "second"), (1, UNIT_FORCE))
    conditions = replace(CONDITIONS, reports=REPORTS)
    case = Case("bare", wake([0]).mesh, conditions, [], histories={"report.out": table})
    assert_sheds(summarise_forces(case).statistics[0])


def test_an_unknown_unit_is_not_called_a_coefficient():
    summary = summarise_forces(alone(Conditions(), report=history(("drag", "lift"))))
    assert "cd" not in summary.table
    assert "Nothing says whether 'drag'" in summary.notes[0]
