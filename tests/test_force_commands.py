"""`forces`, `measure` and `score`, and the CSV files that they write."""

import csv
import json
import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from wakes import coefficients, model_of, wake

from fluent_rom import forces, open_case
from fluent_rom.flow.errors import InputError
from fluent_rom.read.solution import Solution
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.model import Model, Modes
from fluent_rom.write.table import write_csv

CYLINDER = Path(__file__).parents[1] / "sample_cases" / "cylinder"


@pytest.fixture(scope="module")
def wake_file(tmp_path_factory):
    path, times = tmp_path_factory.mktemp("wake") / "wake.rom", np.arange(34) * 0.06
    model_of(wake(times), times).save(path)
    return path


def numbers_after(label, text):
    """Those on the last line that starts with `label`."""
    line = re.findall(rf"^ *{re.escape(label)} (.*)", text, re.MULTILINE)[-1]
    return [float(word) for word in line.split()]


def test_the_sample_case_gives_the_solvers_own_numbers(cli, tmp_path):
    status, text, _ = cli("forces", CYLINDER, "-o", tmp_path / "new" / "forces.csv")
    assert status == 0
    assert "4 whole cycles in forces-rfile.out" in text
    assert numbers_after("C_D", text)[0] == pytest.approx(1.502, abs=1e-3)
    assert numbers_after("C_L", text)[1] == pytest.approx(0.989, abs=1e-3)
    assert numbers_after("Strouhal number", text) == [0.224]
    table = pd.read_csv(tmp_path / "new" / "forces.csv")
    solver = np.loadtxt(CYLINDER / "forces-rfile.out", skiprows=3)
    for name, column in [("cd", 1), ("cl", 2)]:
        truth = np.interp(table["time"], solver[:, 3], solver[:, column])
        assert table[name].to_numpy() == pytest.approx(truth, abs=2e-6)


def test_forces_read_no_cell_field(monkeypatch):
    zones, field = [], Solution.field

    def spy(snapshot, name, zone=None):
        zones.append(zone)
        return field(snapshot, name, zone)

    monkeypatch.setattr(Solution, "field", spy)
    case = open_case(CYLINDER)
    forces(case, case.times[:2])
    assert set(zones) == {"cylinder"}
    assert "_cell_geometry" not in vars(case.mesh)


def test_a_thousand_times_keep_no_snapshot():
    times = np.linspace(0, 1, 8)
    model = model_of(wake(times), times)
    forces(model)
    tracemalloc.start()
    forces(model, np.linspace(0, 9, 1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1000 * 64 * 3 * 8  # less than the wall's values alone


def test_options_reach_a_model(cli, wake_file, tmp_path):
    status, text, notes = cli(
        *("forces", wake_file, "--times", "7:8:0.5", "--zone", "cylinder"),
        *("--drag-direction", "-1,0", "--reference-area", 2),
        *("-o", tmp_path / "f.csv", "--wall-output", tmp_path / "w.csv"),
    )
    assert status == 0
    assert "do not fit" in notes
    assert "no Strouhal number" in text
    table = pd.read_csv(tmp_path / "f.csv")
    assert table["cd_body"].to_numpy() == pytest.approx(-coefficients([7, 7.5, 8])[0])
    assert table["cd"].to_numpy() == pytest.approx(table["cd_body"].to_numpy() / 4)
    assert len(pd.read_csv(tmp_path / "w.csv")) == 3 * 64


def test_measure(cli, tmp_path):
    arguments = "--times", "45,45.1", "--point", "-0.25,0", "-o", tmp_path / "m.csv"
    status, text, _ = cli("measure", CYLINDER, *arguments)
    assert status == 0
    assert numbers_after("mass_flow [kg/s]", text) == pytest.approx([0.09 * 0.6] * 4)
    table = pd.read_csv(tmp_path / "m.csv")
    assert table["x-velocity@(-0.25 0)"].to_numpy() == pytest.approx(0.09, rel=0.01)


def test_score(cli, tmp_path):
    case = open_case(CYLINDER)
    last = case.snapshot(45.1)
    modes = {
        zone: {name: Modes(1.02 * last.field(name, zone)[None]) for name in last.names(zone)}
        for zone in (None, "cylinder")
    }
    parts = {"method": "pod", "times": case.times[:1], "basis": Harmonics(), "modes": modes}
    Model("frozen", case.geometry, case.conditions, **parts).save(tmp_path / "m.rom")
    arguments = "score", tmp_path / "m.rom", CYLINDER, "--times", 45.1
    result = json.loads(cli(*arguments, "--json")[1])
    names = ["x-velocity", "y-velocity", "pressure", "cd", "cl"]
    assert result["errors"] == pytest.approx(dict.fromkeys(names, 0.02), rel=1e-4)
    assert result["unseen"]
    assert re.search(r"pressure +2 %", cli(*arguments)[1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forces", "--zone", "wing"], "no wall 'wing'. Its walls are: cylinder."),
        (["forces", "--moment-centre", "middle"], "Write X,Y or X,Y,Z."),
        (["forces", "--times", "-1"], "cannot predict -1 s"),
        (["forces", "-o", "f.xlsx"], "End its name with .csv."),
        (["forces", "-o", "f.csv", "--wall-output", "f.csv"], "named for two tables"),
        (["measure", "--point", "0,0"], "outside the fluid"),
        (["score", CYLINDER], "different meshes"),
    ],
)
def test_one_clear_line(cli, wake_file, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    status, text, error = cli(arguments[0], wake_file, *arguments[1:])
    assert (status, text, error.count("\n")) == (1, "", 1)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_forces_import_neither_torch_nor_vtk(wake_file):
    script = (
        "import sys; from fluent_rom.cli import main; assert main(sys.argv[1:]) == 0; "
        "assert not {'torch', 'vtkmodules'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "forces", wake_file], check=True)


def test_users_text_stays_text_in_a_csv(tmp_path):
    names = ["=1+1", 'wall, "é"', "-side", " @x"]
    write_csv(pd.DataFrame({"zone": names, "+p": -np.pi}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["zone", "'+p"]
    assert [row[0] for row in rows] == ["'=1+1", 'wall, "é"', "'-side", "' @x"]
    assert float(rows[0][1]) == -np.pi


def test_a_csv_never_replaces_an_input(tmp_path):
    (export := tmp_path / "export.csv").write_text("kept")
    with pytest.raises(InputError, match="is an input"):
        write_csv(pd.DataFrame({"a": [1]}), export, [export])
    assert export.read_text() == "kept"
