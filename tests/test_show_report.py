"""The report: its verdict, its figures' numbers, and the page in a real browser."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
import wakes
from made_flows import case_on, least_squares_model, waves, wavy_cylinder

from fluent_rom.flow.scores import score
from fluent_rom.show import charts
from fluent_rom.show import report as reporting
from fluent_rom.show.provenance import fit_command, inputs_of
from fluent_rom.show.subject import Subject
from fluent_rom.show.verdict import verdict

NAME = "<img src=x onerror=alert(1)> \"é\" $a_b$ & 'c'"
TIMES = np.arange(80) / 16
BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-sync",
    "--disable-background-networking",
    "--disable-component-update",
    "--enable-logging=stderr",
    "--dump-dom",
]
DRIVER = """<script>addEventListener("load", () => {
  slider.value = 2;
  slider.dispatchEvent(new Event("input"));
  document.title = JSON.stringify({
    shown: pictures.map((picture) => picture.offsetHeight > 0),
    broken: [...document.images].filter((image) => !image.naturalWidth).length,
    requests: performance.getEntriesByType("resource").length,
    heading: document.querySelector("h1").textContent,
  });
});</script>"""


@pytest.fixture(scope="module")
def case():
    return wakes.wake(TIMES)


@pytest.fixture(scope="module")
def page(case, tmp_path_factory):
    arrays = {"history": np.array([[1, 1, 1, 1], [2, 0.1, 0, 0.2]]), "seen_cells": np.arange(9)}
    model = wakes.model_of(case, TIMES[:40], arrays=arrays, notes=[NAME])
    model.name, path = NAME, tmp_path_factory.mktemp("report") / "report.html"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reporting, "FRAMES", (3, 3))
        reporting.report(model, case, output=path)
    return path.read_text(encoding="utf-8")


def test_the_page_has_its_parts_and_nothing_from_outside(page):
    assert len(re.findall("<h2>", page)) == 8
    assert "Not shown" not in page
    assert "<img src=x" not in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_the_page_works_in_a_browser(page, tmp_path):
    (path := tmp_path / "driven.html").write_text(page + DRIVER, encoding="utf-8")
    as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *FLAGS, *as_root, f"--user-data-dir={tmp_path / 'user'}", path.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, check=True)
    assert "CONSOLE" not in done.stderr  # the page's policy logs any attempt at a request
    assert json.loads(unescape(re.search("<title>(.*?)</title>", done.stdout)[1])) == {
        "shown": [False, False, True],
        "broken": 0,
        "requests": 0,
        "heading": f"Model of {NAME}",
    }


def test_the_verdict_takes_the_worse_of_two_errors(case):
    card = {"held_out": {"errors": {"pressure": 0.001, "cl": 0.001, "x-velocity": 0.001}}}
    model = wakes.model_of(case, TIMES[:40], gain=1.2, card=card)
    assert verdict(model, None)[0] == "good"
    assert "drag has not been measured" in " ".join(verdict(model, None)[1])
    grade, lines = verdict(model, score(model, case))
    assert grade == "poor"
    assert re.search(r"Good for [^.]*drag\..*Not to be trusted for [^.]*lift\.", lines[0])
    assert "20 % in lift" in lines[1]


def test_the_verdict_judges_the_fluctuation_and_tells_when_the_phase_is_lost(case):
    held_out = {
        "errors": {"x-velocity": 0.01, "wall-cp": 0.05},
        "fluctuation_errors": {"x-velocity": 0.3},
        "phase_drift": 0.002,
    }
    grade, lines = verdict(wakes.model_of(case, TIMES, card={"held_out": held_out}), None)
    assert (grade, lines[0]) == (
        "poor",
        "Good for velocity. A rough guide to wall pressure. "
        "Not to be trusted for the fluctuation in time.",
    )
    assert "0.1 of a cycle after 50 cycles" in lines[-1]


def test_only_a_basis_that_repeats_has_a_period(case):
    model = wakes.model_of(case, TIMES)
    assert charts.period_of(model) == 1 / wakes.FREQUENCY
    settled = model.basis

    def starting(times):
        return settled(times) * np.minimum(times, 1)[:, None]

    model.basis, starting.span, starting.frequency = starting, settled.span, settled.frequency
    assert charts.period_of(model) is None


@pytest.mark.parametrize(("system", "quote"), [("linux", "'"), ("win32", '"')])
def test_the_command_is_quoted_for_a_shell(case, monkeypatch, system, quote):
    monkeypatch.setattr("sys.platform", system)
    model = wakes.model_of(case, TIMES, card={"command": ["fit", "my run", "-o", "a.rom"]})
    assert fit_command(model) == f"fluent-rom fit {quote}my run{quote} -o a.rom"


def test_a_spring_inferred_in_2d_is_per_metre(case):
    model = wakes.model_of(case, TIMES, card={"inferred": {"viscosity": 0.5, "stiffness": 2.0}})
    said = inputs_of(model, model.card, [])["Inferred"]
    assert said == "viscosity 0.5 Pa s, stiffness 2 N/m per metre"


def test_a_failed_or_untested_model_is_never_called_good(case):
    model = wakes.model_of(case, TIMES)
    assert "not known" in verdict(model, score(model, case))[1][0]
    model.card["held_out"] = {"errors": {"pressure": 0.001}, "failed": True}
    assert verdict(model, None)[1][0].startswith("This fit failed")


def test_the_spectrum_has_the_frequency_and_amplitude_of_the_lift():
    case = wakes.wake(np.r_[TIMES, 6, 7])
    lift = charts.spectrum(Subject(wakes.model_of(case, TIMES, gain=0.5), case)).axes[1]
    for line, amplitude in zip(lift.lines, (0.6, 0.3), strict=True):
        peak = line.get_xydata()[line.get_ydata().argmax()]
        assert peak == pytest.approx([wakes.FREQUENCY, amplitude], rel=0.02)


def test_wall_pressure_is_over_the_dynamic_pressure(case):
    (dots,) = charts.wall_pressure(Subject(case)).axes[0].lines
    dynamic = wakes.DENSITY * wakes.SPEED**2 / 2
    exact = case.snapshot().field("pressure", "cylinder") / dynamic
    np.testing.assert_allclose(np.sort(dots.get_ydata()), np.sort(exact), atol=1e-9)


def test_a_travelling_wave_has_two_modes():
    model = least_squares_model(wavy_cylinder(), count=3)
    titles = [ax.get_title() for ax in charts.modes(model, Subject(model)).axes]
    assert len(titles) == 2
    assert sum(float(title.split()[2]) for title in titles) == pytest.approx(100, abs=0.1)


def test_the_orbit_is_that_of_the_body():
    still = wavy_cylinder()

    def moving(time):
        shift = [0.1 * np.cos(2 * np.pi * time), 0.2 * np.sin(2 * np.pi * time)]
        return still.mesh.moved(lambda: still.mesh.nodes + shift)

    case = case_on(moving, waves, still.times)
    case.conditions = replace(still.conditions, moving_mesh=True)
    subject = Subject(case)
    (orbit,) = next(ax for ax in charts.motion(subject).axes if ax.get_label() == "orbit").lines
    np.testing.assert_allclose(np.hypot(*(orbit.get_xydata() / [0.1, 0.2]).T), 1, atol=1e-3)
    assert subject.window[:, 1].mean() == pytest.approx(0, abs=0.03)
    assert charts.motion(Subject(still)) is None


def test_a_report_needs_an_html_name(cli, case, tmp_path):
    wakes.model_of(case, TIMES).save(tmp_path / "m.rom")
    status, _, error = cli("report", tmp_path / "m.rom", "-o", tmp_path / "m.rom")
    assert (status, "End it in .html" in error) == (1, True)
