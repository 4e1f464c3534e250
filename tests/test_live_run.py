"""Batches of designs, on a stand-in whose flow follows its settings."""

import os
import signal
import threading
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exact import annulus
from live_fixtures import (  # noqa: F401
    RING,
    STEP,
    certificates,
    fields,
    join,
    refuse,
    serve,
    socket,
    wait_for,
    wave,
)
from made_flows import case_on

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.live import run_designs
from fluent_rom.read.designs import open_designs, stated_parameters
from fluent_rom.rom.designs.fit import fit_designs

# ruff: noqa: F811
# isort: split
from fluent_server import STORED, StandIn

CASE = Path(__file__).parents[1] / "sample_cases" / "ellipses/ellipse_01/ellipse_01-1.cas.h5"
NAMES = "pressure", "x-velocity", "y-velocity"


def number(value):
    return {"option": "value", "value": value}


def exact(centres, inflow, swirl=0.0, time=None):
    """The settled flow of a design, as (place, field). It swings at 1 Hz if it has a time."""
    (x, y), speed = centres.T, np.linalg.norm(inflow)
    swing = 0 * x if time is None else np.sin(2 * np.pi * time + x + y)
    return np.column_stack(
        [speed**2 * (swing - x), inflow[0] * np.tanh(x * x) + swirl * y, inflow[1] + speed * swing]
    )


class Solving(StandIn):
    """Its error halves in each iteration or step, from whatever start it is given."""

    def __init__(self, steady=True, momentum=None):
        self.error, self.time = np.zeros((RING.cell_count, 3)), None
        super().__init__(wave(), 40, STEP, seed=3)
        self.switches["rp-unsteady?"] = not steady
        aimed = {"velocity-magnitude": number(1.0), "flow-direction": [number(1.0), number(0.0)]}
        swirl = {"definition": "0 [s^-1]", "input-parameter": True}
        constant = {"option": "constant", "value": 1.0}
        self.settings["velocity-inlet"]["inlet"]["momentum"] = momentum or aimed
        self.settings |= {
            "materials": {"oil": {"density": dict(constant), "viscosity": dict(constant)}},
            "expressions": {"Swirl": swirl, "twice": {"definition": "2 * Swirl"}},
            "equations": {"continuity": {"check-convergence?": True}},
            "auto-save": {"data-frequency": 10},
        }
        self.saved = {str(CASE): deepcopy(self.settings)}
        self.solved, self.trouble = [], lambda speed: None

    @property
    def inflow(self):
        given = self.settings["velocity-inlet"]["inlet"]["momentum"]
        parts = given.get("velocity-components") or given.get("flow-direction") or [number(1)] * 2
        vector = np.array([part["value"] for part in parts])
        size = given.get("velocity-magnitude")
        return vector * size["value"] / np.linalg.norm(vector) if size else vector

    def settled(self, centres):
        swirl = float(self.settings["expressions"]["Swirl"]["definition"].removesuffix("[s^-1]"))
        time = self.step * STEP if self.switches["rp-unsteady?"] else None
        return exact(centres, self.inflow, swirl, time)

    def show(self):
        cells = self.settled(RING.centres) + self.error
        values = {None: dict(zip(NAMES, cells.T, strict=True))}
        for zone, kind in RING.boundaries.items():
            beside = cells[RING.adjacent(zone)]
            beside[:, 1:] = self.inflow * (kind != "wall")
            if kind == "pressure-outlet":
                beside[:, 0] = 0
            values[zone] = dict(zip(NAMES, beside.T, strict=True))
        values["cylinder"] |= {f"{axis}-wall-shear": np.zeros(16) for axis in "xy"}
        snapshot = ArraySnapshot(RING, self.step * STEP, values)
        self.flow = lambda _: snapshot

    def relax(self, count):
        assert not self.settings["auto-save"]["data-frequency"]
        if self.written:
            sent = np.column_stack([self.written[key, "fluid"] for key in list(STORED)[:3]])
            self.error, self.written = sent - self.settled(RING.centres), {}
        self.error = self.error * 0.5**count
        self.solved[-1] += count
        self.trouble(round(np.linalg.norm(self.inflow), 9))

    def execute(self, command, arguments):
        if command.startswith("write-case"):
            self.saved[arguments["file-name"]] = deepcopy(self.settings)
        elif command.startswith("read-case"):
            self.settings = deepcopy(self.saved[arguments["file-name"]])
            self.switches["data-valid?"] = command.endswith("data")
        elif command == "initialize":
            self.step, self.switches["data-valid?"], self.written = 0, True, {}
            self.error = -self.settled(RING.centres)
            self.solved.append(0)
        elif command == "iterate":  # Fluent's own criterion would end it after one iteration
            checks = self.settings["equations"]["continuity"]["check-convergence?"]
            self.relax(1 if checks else arguments["iter-count"])
        elif command == "dual-time-iterate":
            self.relax(arguments["time-step-count"])
        super().execute(command, arguments)
        self.show()


def speeds(*values):
    return pd.DataFrame({"speed": values})


def assert_is_settled(case, *design, time=None):
    truth = exact(case.geometry.centres, *design, time=time)
    assert case.snapshot(time).fields(NAMES) == pytest.approx(truth, abs=1e-3)


def test_from_a_plan_to_a_model_that_starts_the_next_designs(serve, cli, tmp_path):
    fluent = serve(Solving())
    before, runs, plan = deepcopy(fluent.settings), tmp_path / "runs", tmp_path / "plan.csv"
    assert cli("suggest", "--range", "speed=1:2", "--count", 3, "-o", plan)[0] == 0
    status, out, error = cli("run", plan, *fluent.options, "-o", runs)
    assert (status, "lists 3 designs" in out, "before-run-1.cas.h5" in error) == (0, True, True)
    assert fluent.commands[0] == ("write-case-data", {"file-name": "before-run-1.cas.h5"})
    assert fluent.commands[-1] == ("read-case-data", {"file-name": "before-run-1.cas.h5"})
    assert fluent.settings == before
    assert pd.read_csv(runs / "designs.csv").equals(pd.read_csv(plan))

    designs = open_designs(runs)
    assert not designs.notes
    for speed, case in zip(designs.table["speed"], designs.cases, strict=True):
        assert (case.conditions.steady, case.notes) == (True, [])
        assert_is_settled(case, (speed, 0))
    fit_designs(designs).save(tmp_path / "model.rom")

    plan.write_text("Case;Speed [m/s]\ndesign_01;1,25\n\nagain;2,0\n")
    status, _, error = cli(
        "run", plan, *fluent.options, "-o", runs, "--model", tmp_path / "model.rom"
    )
    assert (status, "design_01-2: 50 iterations, from the prediction" in error) == (0, True)
    assert fluent.solved == [75] * 3 + [50]
    assert open_designs(runs).table.loc["design_01-2"].tolist() == [1.25]
    assert "is an input" in cli("run", runs / "designs.csv", *fluent.options, "-o", runs)[2]


@pytest.mark.parametrize(("components", "version"), [(False, "(25 2 0)"), (True, "(26 1 0)")])
def test_each_column_reaches_its_setting(join, tmp_path, components, version):
    momentum = {"velocity-components": [number(3.0), number(4.0)]} if components else None
    fluent, seen = Solving(momentum=momentum), []
    fluent.version = version
    _, session = join(fluent)
    fluent.trouble = lambda _: seen.append(deepcopy(fluent.settings))
    plan = {"speed": 2, "angle [deg]": -30, "swirl [1/s]": 0.25, "viscosity [Pa s]": 0.01}
    plan |= {"pressure_outlet": 0, "density": 900, "cd": 1.2, "cd_uncertainty": 0.1}
    (case,) = run_designs(pd.DataFrame([plan]), tmp_path, session=session).cases

    assert_is_settled(case, (3**0.5, -1), 0.25)
    assert [stated_parameters(case)[name] for name in ("speed", "angle")] == [2, -30]
    assert [part["value"] for part in seen[0]["materials"]["oil"].values()] == [900, 0.01]
    assert seen[0]["pressure-outlet"]["outlet"]["momentum"]["gauge-pressure"]["value"] == 0


def test_a_transient_design_keeps_its_settled_periods(join, tmp_path):
    fluent = Solving(steady=False)
    fluent.version = "(26 1 0)"
    _, session = join(fluent)
    limits = {"session": session, "every": 4, "periods": 2}
    (cold,) = run_designs(speeds(2), tmp_path / "cold", **limits).cases
    assert cold.times[0] > 4 * STEP
    assert np.ptp(cold.times) >= 2
    assert_is_settled(cold, (2, 0), time=cold.times[-1])

    def truth(centres, time):
        return dict(zip(NAMES, exact(centres, (2, 0), time=time).T, strict=True))

    model = case_on(RING, truth, [0.0])
    (warm,) = run_designs(speeds(2), tmp_path / "warm", model=model, **limits).cases
    assert warm.times[0] == 4 * STEP  # settled from the first stored step
    assert_is_settled(warm, (2, 0), time=4 * STEP)
    with pytest.raises(InputError, match=r"No design was solved.*not repeated.*step 6"):
        run_designs(speeds(2), tmp_path / "short", steps=6, **limits)


def test_failed_designs_are_passed_over_and_tried_again(serve, cli, tmp_path):
    fluent, plan = serve(Solving()), tmp_path / "plan.csv"
    speeds(1, 2, 3, 4).to_csv(plan, index=False)

    def trouble(speed):
        if speed == 1:
            refuse("floating point exception")
        fluent.error += {2: np.nan, 3: fluent.solved[-1]}.get(speed, 0)

    fluent.trouble = trouble
    command = "run", plan, *fluent.options, "-o", tmp_path / "runs", "--iterations", 75
    status, _, error = cli(*command)
    assert status == 1
    for cause in ("floating point", "diverged by iteration 25", "still changes", "3 of 4 designs"):
        assert cause in error
    assert open_designs(tmp_path / "runs").table["speed"].to_dict() == {"design_04": 4}

    fluent.trouble, fluent.solved = lambda _: None, []
    assert (cli(*command)[0], len(fluent.solved)) == (0, 3)
    assert sorted(open_designs(tmp_path / "runs").table["speed"]) == [1, 2, 3, 4]
    assert not list(tmp_path.glob("runs/*.unfinished"))
    fluent.settings["materials"]["oil"]["density"]["value"] = 2.0
    assert "another case: they differ in setup/materials/fluid/oil/density" in cli(*command)[2]


def test_a_table_that_a_spreadsheet_locks_costs_no_run(serve, cli, tmp_path, monkeypatch):
    fluent, refusals, replace = serve(Solving()), [1, 2], Path.replace

    def as_on_windows(draft, path):
        if path.name == "designs.csv" and refusals and refusals.pop():
            raise PermissionError(13, "Access is denied", str(draft), None, str(path))
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr("fluent_rom.live.batch.RETRY_SECONDS", 0)
    speeds(1).to_csv(tmp_path / "plan.csv", index=False)
    status, _, error = cli("run", tmp_path / "plan.csv", *fluent.options, "-o", tmp_path / "runs")
    assert (status, error.count("designs.csv. Close it"), len(fluent.solved)) == (0, 1, 1)
    assert open_designs(tmp_path / "runs").table["speed"].to_dict() == {"design_01": 1}


def test_a_lost_fluent_keeps_the_designs_and_names_the_backup(join, tmp_path):
    fluent, session = join(Solving())
    fluent.trouble = lambda speed: speed == 2 and fluent.crash()
    with pytest.raises(InputError, match=r"lost.*keeps its 1 designs.*before-run-1\.cas\.h5"):
        run_designs(speeds(1, 2, 3), tmp_path, session=session)
    assert list(open_designs(tmp_path / "designs.csv").table["speed"]) == [1]


def test_ctrl_c_stops_the_design_and_puts_fluent_back(serve, cli, tmp_path):
    fluent, stopped = serve(Solving()), threading.Event()
    before = deepcopy(fluent.settings)
    speeds(1).to_csv(tmp_path / "plan.csv", index=False)

    def press(_):
        fluent.iterating = True
        signal.raise_signal(signal.SIGTERM)
        wait_for(stopped)

    def stop():
        if fluent.iterating:
            fluent.iterating = False
            stopped.set()

    fluent.trouble, fluent.before["ExecuteCommand"] = press, stop
    assert cli("run", tmp_path / "plan.csv", *fluent.options, "-o", tmp_path / "runs")[0] == 130
    assert [name for name, _ in fluent.commands[-2:]] == ["interrupt", "read-case-data"]
    assert fluent.settings == before


def test_what_fluent_holds_decides_what_is_saved(join, tmp_path):
    fluent, session = join(Solving())
    fluent.can_save = False
    with pytest.raises(InputError, match="did not save"):
        run_designs(speeds(1), tmp_path, session=session, case=CASE)
    assert len(fluent.commands) == 1
    fluent.can_save, fluent.switches["data-valid?"], fluent.commands = True, False, []
    other_mesh = case_on(annulus(np.geomspace(0.5, 8, 7), 12), fields)
    designs = run_designs(speeds(1), tmp_path, session=session, case=CASE, model=other_mesh)
    assert "did not start from the model" in designs.notes[0]
    assert [fluent.commands[i] for i in (0, 1, -1)] == [
        ("write-case", {"file-name": "before-run-1.cas.h5"}),
        ("read-case", {"file-name": str(CASE)}),
        ("read-case", {"file-name": "before-run-1.cas.h5"}),
    ]
    fluent.inactive.add("file/write-case")
    with pytest.raises(InputError, match="has no case"):
        run_designs(speeds(1), tmp_path, session=session)


def test_a_plan_that_the_case_cannot_take_is_refused_before_any_design(join, tmp_path):
    fluent, session = join(Solving(momentum={"velocity-magnitude": number(1.0)}))
    fluent.settings["materials"]["oil"]["density"] = {"option": "ideal-gas"}
    fluent.settings["pressure-outlet"]["outlet"]["momentum"]["gauge-pressure"] = number("twice")
    for column, message in [
        ("aspect_ratio", "no input 'aspect_ratio'. Its inputs are: .*speed_inlet.*Swirl"),
        ("twice", "no input 'twice'"),
        ("speed [km/h]", "in km/h, and the case takes it in m/s"),
        ("angle", "inlet has no direction"),
        ("density", "density of oil is not constant"),
        ("pressure_outlet", "pressure of outlet is not constant"),
    ]:
        with pytest.raises(InputError, match=message):
            run_designs(pd.DataFrame({column: [1]}), tmp_path, session=session)
    fluent.switches |= {"rp-unsteady?": True, "sg-dynmesh?": True}
    with pytest.raises(InputError, match="mesh moves"):
        run_designs(speeds(1), tmp_path, session=session)
    assert not fluent.solved


def test_a_value_that_fluent_does_not_keep_fails_the_design(join, tmp_path):
    fluent, session = join(Solving())
    fluent.before["GetVar"] = lambda: fluent.settings["materials"]["oil"]["density"].update(value=1)
    with pytest.raises(InputError, match="density/value at 1 after it was set to 2"):
        run_designs(pd.DataFrame({"density": [2]}), tmp_path, session=session)


def test_bad_input_is_refused_without_fluent(cli, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWP_ROOT", "PYFLUENT"))]:
        monkeypatch.delenv(name)
    plan, runs = tmp_path / "plan.csv", ("-o", tmp_path / "runs")
    for text, arguments, message in [
        ("case,speed\n../up,1\n", runs, "cannot name its folder"),
        ("case,speed,angle\na,1,2\nb,3,\n", runs, "plain number for angle"),
        ("case,speed\na,1\nb,2\nTotal,3\n", runs, "row 'Total', which looks like a summary"),
        ("case,cd\na,1\n", runs, "a column for each parameter"),
        ("speed\n1\n", ("-o", tmp_path), "not empty"),
        ("speed\n1\n", (*runs, "--tolerance", 0), "--tolerance is 0"),
        ("speed\n1\n", runs, "Give a case file"),
        ("speed\n1\n", (plan, *runs), "not a case file"),
        ("speed\n1\n", (CASE, *runs), "No Fluent is found"),
    ]:
        plan.write_text(text)
        status, _, error = cli("run", plan, *arguments)
        assert (status, message in error) == (1, True), error


def test_a_launched_fluent_is_closed_and_replaced_when_it_fails(
    serve, socket, tmp_path, monkeypatch
):
    import ansys.fluent.core as pyfluent

    fluent, program = Solving(), tmp_path / "ansys" / "bin" / "fluent"
    program.parent.mkdir(parents=True)
    monkeypatch.setenv("PYFLUENT_FLUENT_ROOT", str(program.parents[1]))
    monkeypatch.setattr(pyfluent.config, "infer_remoting_ip", False)

    log, deaths = tmp_path / "runs" / "fluent" / "launches", []
    program.write_text(
        '#!/bin/sh\necho "$@" >> launches\nfor word; do case $word in -sifile=*)\n'
        f'printf "unix:{socket}\\n{fluent.password}\\n" > "${{word#*=}}"; esac; done\n'
    )
    program.chmod(0o700)
    fluent.trouble = lambda speed: speed == 1 and (deaths.append(1), refuse("node 0 died"))
    fluent.before["Check"] = lambda: log.read_text().count("\n") == len(deaths) and refuse("gone")
    fluent.socket, fluent.launched = socket, True
    serve(fluent)

    designs = run_designs(speeds(1, 2), tmp_path / "runs", case=CASE, cores=3)
    assert (list(designs.table["speed"]), "node 0 died" in designs.notes[0]) == ([2], True)
    launches = [set(line.split()) for line in log.read_text().splitlines()]
    assert [words >= {"2ddp", "-t3"} for words in launches] == [True, True]
    assert (fluent.files, fluent.calls[-1]) == (set(), "Exit")
