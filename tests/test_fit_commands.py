"""The main job on the command line: fit, predict, score and forces."""

import json
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import pyvista
from safetensors.numpy import save_file

import fluent_rom as fr
from fluent_rom.bundled import bundled

CYLINDER = bundled("sample_cases") / "cylinder"
ELLIPSE = sorted(
    path for path in (bundled("sample_cases") / "ellipses").iterdir() if path.is_dir()
)[0]


@pytest.fixture(scope="module")
def rom(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "cylinder.rom"
    fr.fit(fr.open_case(CYLINDER), samples=1000, sampling="lhs", until=50, steps=280).save(path)
    return path


def test_the_papers_protocol_is_met_in_a_few_hundred_steps(rom, cli):
    errors = json.loads(cli("score", rom, CYLINDER, "--json")[1])["errors"]
    floors = {"x-velocity": 0.8, "y-velocity": 2.5, "pressure": 1.0, "cd": 0.3, "cl": 1.0}
    stated = fr.load_model(rom).card["held_out"]["errors"]
    for name, floor in floors.items():
        assert 100 * errors[name] < floor
    for name in list(floors)[:3]:
        assert 0.5 < stated[name] / errors[name] < 2


def test_predictions_open_in_pyvista(rom, cli, tmp_path):
    assert cli("predict", rom, "--times", "55,60.3", "-o", tmp_path / "wake.pvd")[0] == 0
    reader = pyvista.get_reader(tmp_path / "wake.pvd")
    assert reader.time_values == [55, 60.3]
    true = fr.open_case(CYLINDER).snapshot(55).vector("velocity")
    assert np.linalg.norm(reader.read()[0]["velocity"][:, :2] - true) < 0.01 * np.linalg.norm(true)


def test_forecast_forces_match_the_solvers_history(rom, cli, tmp_path):
    assert cli("forces", rom, "--times", "50:55:0.025", "-o", tmp_path / "forces.csv")[0] == 0
    found, (history,) = (
        pd.read_csv(tmp_path / "forces.csv"),
        fr.open_case(CYLINDER).histories.values(),
    )
    for name in ("cd", "cl"):
        true = np.interp(found["time"], history["time"], history[name])
        assert found[name].to_numpy() == pytest.approx(true, abs=2e-3)


def test_all_but_training_works_without_torch(rom, tmp_path):
    commands = [
        ["--help"],
        ["inspect", CYLINDER],
        ["forces", rom],
        ["predict", rom, "-o", tmp_path / "a.vtu", "--times", 55],
    ]
    script = (
        "import sys, json; from fluent_rom.cli import main; "
        "assert not any(map(main, json.loads(sys.argv[1]))); assert 'torch' not in sys.modules"
    )
    words = json.dumps([list(map(str, command)) for command in commands])
    subprocess.run([sys.executable, "-c", script, words], check=True, capture_output=True)


def test_a_full_field_fit_tells_how_pod_would_do(cli, tmp_path):
    status, out, _ = cli("fit", CYLINDER, "--until", 50, "--budget", 1, "-o", tmp_path / "a.rom")
    assert status == 0
    assert "--method pod" in out
    assert fr.load_model(tmp_path / "a.rom").card["command"][:2] == ["fit", str(CYLINDER)]


def test_a_table_of_probes_is_fitted_and_never_replaced(cli, tmp_path):
    case = fr.open_case(ELLIPSE)
    rows = np.hstack([case.geometry.centres, case.array()[0]])[::7]
    table = tmp_path / "probes.csv"
    pd.DataFrame(rows, columns=list("xyuvp")).to_csv(table, sep=";", decimal=",", index=False)
    cli("fit", ELLIPSE, "--data", table, "--budget", 1, "-o", tmp_path / "a.rom")
    assert len(fr.load_model(tmp_path / "a.rom").arrays["sample_points"]) == len(rows)
    table.rename(tmp_path / "a.rom")
    assert cli("fit", ELLIPSE, "--data", tmp_path / "a.rom", "-o", tmp_path / "a.rom")[0] == 1
    assert (tmp_path / "a.rom").read_text().startswith("x;y")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows sends Ctrl-C to the whole console")
def test_ctrl_c_saves_a_model(tmp_path):
    script = (
        "import sys, signal, fluent_rom.cli as cli, fluent_rom.cli.fitting as shown; "
        "signal.signal(signal.SIGINT, signal.default_int_handler); "
        "shown.SECONDS_A_LINE = 0; sys.exit(cli.main())"
    )
    words = ["fit", ELLIPSE, "--samples", "500", "--budget", "600", "-o", tmp_path / "a.rom"]
    with subprocess.Popen(
        [sys.executable, "-c", script, *words],
        stderr=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        next(line for line in process.stderr if "held-out error" in line)
        process.send_signal(signal.SIGINT)
        assert "best model so far" in process.communicate()[1]
    assert (
        fr.score(fr.load_model(tmp_path / "a.rom"), fr.open_case(ELLIPSE)).errors["x-velocity"]
        < 0.2
    )


@pytest.mark.parametrize("damage", ["empty", "text", "cut", "foreign", "newer", "missing"])
def test_a_file_that_is_no_model_gets_one_line(damage, rom, cli, tmp_path):
    path = tmp_path / "bad.rom"
    contents = {"empty": b"", "text": b"hello, world", "cut": rom.read_bytes()[:-1000]}
    headers = {"foreign": {}, "newer": {"format": "fluent-rom", "format_version": "99"}}
    if damage in contents:
        path.write_bytes(contents[damage])
    elif damage in headers:
        save_file({"weights": np.ones(3)}, path, headers[damage] or None)
    status, out, error = cli("predict", path, "-o", tmp_path / "a.vtu")
    assert (status, out, error.count("\n")) == (1, "", 1)
    assert "bad.rom" in error


def test_real_fluent_output_is_rebuilt(shared_data):
    case = fr.open_case(shared_data / "fluent-files" / "cff-2d-cylinder-workbench-steady")
    errors = fr.score(fr.fit(case, samples=2000, steps=600), case).errors
    for name, floor in {"x-velocity": 0.1, "y-velocity": 0.5, "pressure": 0.5, "cd": 1}.items():
        assert 100 * errors[name] < floor
