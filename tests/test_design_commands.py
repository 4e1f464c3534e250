"""Tables, folders and Workbench projects of designs, through the command line."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from fluent_writers import Setup, write_case, write_data

from fluent_rom import load_model, open_designs, score
from fluent_rom.bundled import bundled
from fluent_rom.rom.designs.fit import fit_designs

ELLIPSES = bundled("sample_cases") / "ellipses"
HIDDEN, AT = "ellipse_12", ("--at", "aspect_ratio=0.71", "angle_deg=-8.47")
SOLVER = {"cd": 1.549778, "cl": -0.108941}  # OpenFOAM's own, for that ellipse
FRESH = [  # further OpenFOAM runs: the design, C_D and C_L
    (0.583, -12.689, 1.408961, -0.239977),
    (0.675, -0.844, 1.495009, -0.012570),
    (0.735, 22.447, 1.631298, 0.233621),
]


@pytest.fixture(scope="module")
def rom(tmp_path_factory):
    path = tmp_path_factory.mktemp("designs") / "ellipses.rom"
    fit_designs(open_designs(ELLIPSES).without(HIDDEN)).save(path)
    return path


def write_run(folder, speed, variables=""):
    setup = Setup(speed=speed, switches=(), variables=variables)
    write_case(folder / "FFF-1.cas.h5", setup)
    write_data(folder / "FFF-1-00100.dat.h5", 0, setup)


def test_a_hidden_ellipse_is_predicted(cli, rom, tmp_path):
    result = json.loads(cli("score", rom, ELLIPSES / HIDDEN, *AT, "--json")[1])
    assert result["unseen"]
    assert max(result["errors"][name] for name in ("x-velocity", "y-velocity", "pressure")) < 0.003
    assert cli("forces", rom, *AT, "-o", tmp_path / "forces.csv")[0] == 0
    row = pd.read_csv(tmp_path / "forces.csv").iloc[0]
    assert row[["cd", "cl"]].to_dict() == pytest.approx(SOLVER, abs=0.002 * SOLVER["cd"])
    mesh = load_model(rom).at(aspect_ratio=0.71, angle_deg=-8.47).mesh
    z = mesh.nodes[mesh.faces("cylinder").nodes] @ [1, 1j] * np.exp(-1j * np.radians(8.47))
    assert np.hypot(z.real, z.imag / 0.71) == pytest.approx(0.025, abs=0.001 * 0.05)


def test_forces_equal_fresh_solver_runs(cli, tmp_path):
    assert cli("fit", ELLIPSES / "designs.csv", "-o", tmp_path / "all.rom")[0] == 0
    for aspect, angle, cd, cl in FRESH:
        at = f"aspect_ratio={aspect},angle_deg={angle}"
        assert cli("forces", tmp_path / "all.rom", "--at", at, "-o", tmp_path / "f.csv")[0] == 0
        row = pd.read_csv(tmp_path / "f.csv").iloc[0]
        assert row[["cd", "cl"]].tolist() == pytest.approx([cd, cl], abs=0.002 * cd)


def test_every_command_takes_a_design(cli, rom, tmp_path):
    for command, name in [("predict", "a.vtu"), ("convert", "b.ip"), ("measure", "c.csv")]:
        assert cli(command, rom, *AT, "-o", tmp_path / name)[0] == 0
        assert (tmp_path / name).stat().st_size
    assert json.loads(cli("inspect", rom, *AT, "--json")[1])["cells"] == 6080
    assert len(json.loads(cli("inspect", rom, "--json")[1])["designs"]) == 15


def test_predicting_needs_no_torch(rom):
    code = (
        "import sys, fluent_rom as fr; m = fr.load_model(sys.argv[1]); m.evaluate([0.6, 3]);"
        "m.at(aspect_ratio=0.6, angle_deg=3).array(); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, rom], check=True)


def test_sweep_writes_a_table_and_a_plot(cli, rom, tmp_path):
    ranges = "--at", "aspect_ratio=0.5,0.71", "Angle_deg=-8.47:11.53:5"
    assert cli("sweep", rom, *ranges, "-o", tmp_path / "sweep.csv")[0] == 0
    table = pd.read_csv(tmp_path / "sweep.csv")
    assert len(table) == 10
    row = table.query("aspect_ratio == 0.71").iloc[0]
    for name, true in SOLVER.items():
        assert abs(row[name] - true) < row[f"{name}_uncertainty"] < 0.005
    assert (tmp_path / "sweep.png").stat().st_size


def test_a_first_plan_fills_each_range(cli, tmp_path):
    assert (
        cli("suggest", "--range", "a=0:7", "b=-7:7", "-n", 8, "-o", tmp_path / "plan.csv")[0] == 0
    )
    plan = pd.read_csv(tmp_path / "plan.csv")
    assert sorted(plan["a"]) == list(range(8))
    assert sorted(plan["b"]) == list(range(-7, 8, 2))
    assert plan["case"].is_unique


def test_the_demo_finds_the_thinnest_steepest_ellipse(cli, tmp_path):
    status, out, _ = cli("demo", "design", "-o", tmp_path)
    assert status == 0
    assert out.split("cl/cd")[1].split()[:2] == ["0.429", "22.66"]
    assert (tmp_path / "design.png").stat().st_size


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("forces", "ROM"), "Give --at NAME=VALUE for each of aspect_ratio (0.429 to 0.981)"),
        (("forces", "ROM", "--at", "aspect_ratio=0.3,angle_deg=0"), "--extrapolate"),
        (("forces", "ROM", "--at", "aspect_ratio"), "Write NAME=VALUE"),
        (("forces", "ROM", "--at", "aspect_ratio=thin"), "Give one number"),
        (("sweep", "ROM", "--at", "angle_deg=5:1"), "is no range"),
        (("sweep", "ROM", "--quantity", "price"), "no result 'price'"),
        (("sweep", "ROM", "--count", "5000"), "Keep to 1,000,000"),
        (("suggest",), "needs a model"),
        (("fit", ELLIPSES, "--samples", "0", "-o", "OUT"), "Give a positive number"),
    ],
)
def test_mistakes_get_one_line(cli, rom, tmp_path, arguments, cause):
    paths = {"ROM": rom, "OUT": tmp_path / "out.rom"}
    status, out, err = cli(*(paths.get(each, each) for each in arguments))
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert cause in err


@pytest.mark.parametrize("layout", ["run{}", "wing_files/dp{}/FFF/Fluent"])
def test_parameters_are_found_in_the_cases(cli, tmp_path, layout):
    for i, speed in enumerate([0.5, 1, 2, 3]):
        write_run(tmp_path / "runs" / layout.format(i), speed)
    write_run(tmp_path / "new", 1.5)
    assert cli("fit", tmp_path / "runs", "-o", tmp_path / "runs.rom")[0] == 0
    assert load_model(tmp_path / "runs.rom").ranges == {"speed": (0.5, 3)}
    result = json.loads(cli("score", tmp_path / "runs.rom", tmp_path / "new", "--json")[1])
    assert result["unseen"]
    assert result["errors"]["x-velocity"] < 1e-6


def test_named_input_parameters_lead_and_a_failed_run_is_named(tmp_path):
    for i, speed in enumerate([1, 2, 3, 4]):
        named = f'((name . "Uin") (definition . "{100 * speed} [cm/s]") (parameter . #t))'
        write_run(tmp_path / f"wing_files/dp{i}", speed, f"(named-expressions ({named}))\n")
    (tmp_path / "wing_files/dp2/FFF-1-00100.dat.h5").unlink()
    designs = open_designs(tmp_path / "wing.wbpj")
    assert designs.table.to_dict("list") == {"Uin": [100, 200, 400]}
    assert designs.notes[0].startswith("dp2 is left out")


@pytest.mark.parametrize(
    "text",
    [
        "case,speed\n01,0.5\n02,1\n03,2\n",
        "My runs\r\n\r\nCase;speed [m/s];CD\r\n01;0,5;1,2\r\n\r\n02;1;1,1\r\n03;2;1\r\n",
        "speed\tremark\tCASE\n0.5\tfirst try\t.\\01\n1\tok\t.\\02\n2\tok\t.\\03\n",
        ",case,speed\n0,./01,0.5\n1,./02,1\n2,./03,2\n3,./not_run,4\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    for name, speed in [("01", 0.5), ("02", 1), ("03", 2)]:
        write_run(tmp_path / name, speed)
    (tmp_path / "designs.csv").write_bytes(text.encode())
    designs = open_designs(tmp_path / "designs.csv")
    assert designs.table.to_dict("list") == {"speed": [0.5, 1, 2]}
    assert [case.conditions.inflow[0] for case in designs.cases] == [0.5, 1, 2]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,about 1,5\nb,2,6\nc,3,7\nd,4,8", "no number in 'a,about 1,5'"),
        ("a,1,5 deg\nb,2,6 deg\nc,3,7 deg", "gives angle as '5 deg'"),
        ("a,1,5\nb,,6\nc,3,7", "gives no speed for b"),
        ("a,1,5\na,2,6\nc,3,7", "lists a twice"),
    ],
)
def test_a_faulty_table_is_refused(cli, tmp_path, rows, cause):
    (tmp_path / "designs.csv").write_text(f"case,speed,angle\n{rows}\n")
    status, _, err = cli("fit", tmp_path / "designs.csv", "-o", tmp_path / "a.rom")
    assert status == 1
    assert cause in err


def test_shedding_at_a_new_reynolds_number(shared_data, tmp_path):
    script = (
        "import sys, pathlib, to_fluent\nfor re in (80, 100, 120, 140, 160):"
        " to_fluent.write(pathlib.Path(f're_sweep_{re}.npz'), pathlib.Path(sys.argv[1], f're{re}'))"
    )
    subprocess.run(
        [sys.executable, "-Bc", script, tmp_path], cwd=shared_data / "reference", check=True
    )
    designs = open_designs(tmp_path)
    name = designs.table.index[designs.table["speed"] == 0.036][0]
    model = fit_designs(designs.without(name))
    errors = score(model.at(speed=0.036), designs.cases[designs.table.index.get_loc(name)]).errors
    bounds = {"x-velocity": 0.002, "y-velocity": 0.01, "pressure": 0.005, "cd": 0.002, "cl": 0.015}
    assert all(errors[name] < bound for name, bound in bounds.items())
    assert model.evaluate(speed=0.036)["strouhal"].item() == pytest.approx(0.1820, rel=1e-3)


def test_a_run_without_data_is_named(tmp_path):
    for speed in range(1, 5):
        write_run(tmp_path / f"run{speed}", speed)
    (tmp_path / "run3" / "FFF-1-00100.dat.h5").unlink()
    (note,) = [note for note in open_designs(tmp_path).notes if "has no data" in note]
    assert "run3" in note


def test_no_parameter_is_named_like_the_column_of_runs(cli, tmp_path):
    status, _, error = cli("suggest", "--range", "Case=1:2", "-o", tmp_path / "plan.csv")
    assert status == 1
    assert "Name the parameter anew" in error
