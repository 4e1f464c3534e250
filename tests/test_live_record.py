"""Recordings: what they hold, how they stop and resume, and what they leave of Fluent."""

import logging
import os
import re
import signal
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from live_fixtures import (  # noqa: F401
    RING,
    STEP,
    certificates,
    cylinder,
    fields,
    join,
    refuse,
    replayed_cylinder,
    serve,
    socket,
    wait_for,
    wave,
)

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.forces import forces
from fluent_rom.live import attach, following, record
from fluent_rom.open import open_case
from fluent_rom.read.samples import read_table

# ruff: noqa: F811


def steps_of(folder):
    return [snapshot.step for snapshot in open_case(folder).stored]


def assert_is_the_wave(case):
    for snapshot in case.stored:
        for name, exact in fields(snapshot.geometry.centres, snapshot.time).items():
            assert snapshot.field(name) == pytest.approx(exact, abs=1e-12)


def user(fluent, action):
    """Someone who acts in Fluent once the recorder is listening."""
    thread = threading.Thread(target=lambda: wait_for(fluent.registered) or action(), daemon=True)
    thread.start()
    return thread


def test_a_recording_gives_the_forces_of_the_files_in_two_partition_orders(join, tmp_path):
    fluent, session = join(replayed_cylinder(seed=1))
    fluent.before["ExecuteCommand"] = lambda: setattr(fluent, "seed", 2)
    recorded = record(session, tmp_path, every=16, until=45.2)

    assert recorded.times == pytest.approx([45, 45.1, 45.2])
    columns = ["cd", "cl", "cd_viscous", "force_x", "force_y", "moment"]
    expected = forces(cylinder(), recorded.times)[columns].to_numpy()
    assert forces(recorded)[columns].to_numpy() == pytest.approx(expected, rel=1e-6, abs=0)
    assert recorded.conditions.inflow == pytest.approx(cylinder().conditions.inflow)
    assert not recorded.notes
    advance = "dual-time-iterate", {"time-step-count": 16, "max-iter-per-step": 17}
    assert fluent.commands == [advance] * 2


def test_each_snapshot_is_on_disk_before_the_next_step(join, tmp_path):
    fluent, session = join(step=0)
    seen = []
    fluent.before["ExecuteCommand"] = lambda: seen.append(len(list(tmp_path.glob("*.dat.h5"))))
    case = record(session, tmp_path, every=2, steps=7, start=3 * STEP)
    assert (seen, steps_of(tmp_path), fluent.step) == ([0, 0, 1, 2], [4, 6], 7)
    assert_is_the_wave(case)


def test_a_moving_mesh_is_stored_with_each_snapshot(join, tmp_path):
    fluent, session = join(flow=wave(lambda time: RING.moved(lambda: RING.nodes + time)))
    fluent.switches["sg-dynmesh?"] = True
    case = record(session, tmp_path, steps=2)
    assert [s.mesh.nodes.mean() for s in case.stored] == pytest.approx(case.times)
    assert len(case.times) == 3
    assert_is_the_wave(case)


def test_sparse_samples_are_a_case_and_a_table(serve, cli, tmp_path):
    fluent, folder = serve(), tmp_path / "sparse"
    (tmp_path / "probes.csv").write_text("x;y\n-1,5;0,2\n")
    sparse = "--samples", 20, "--box", 1, 8, -8, 8, "--probes", tmp_path / "probes.csv"
    status, out, _ = cli("record", *fluent.options, "-o", folder, "--steps", 1, *sparse)
    assert (status, "--data" in out) == (0, True)
    with (folder / "samples.csv").open("a") as file:
        file.write("2.625,0.1,0.")  # a crash in mid-row
    assert cli("record", *fluent.options, "-o", folder, "--steps", 2, *sparse)[0] == 0

    table = pd.read_csv(folder / "samples.csv")
    assert ",".join(table) == (
        "flow-time,x-coordinate,y-coordinate,x-velocity,y-velocity,pressure,viscosity-turb,"
        "x-wall-shear,y-wall-shear"
    )
    assert len(read_table(folder / "samples.csv")) == len(table)
    drawn = set()
    for time, rows in table.groupby("flow-time"):
        centres = rows.iloc[:, 1:3].to_numpy()
        exact, wall = fields(centres, time), rows["x-velocity"].isna().to_numpy()
        assert rows["pressure"].to_numpy() == pytest.approx(exact["pressure"], abs=1e-7)
        assert rows["y-velocity"].fillna(rows["y-wall-shear"]).to_numpy() == pytest.approx(
            exact["y-velocity"], abs=1e-7
        )
        assert (wall.sum(), (centres[~wall, 0] < 0).sum()) == (16, 1)
        drawn.add(centres.tobytes())
    assert len(drawn) == 3
    case = open_case(folder)
    assert (len(case.times), case.conditions.inflow) == (0, (0.09, 0))
    assert "holds samples" in cli("record", *fluent.options, "-o", folder, "--steps", 3)[2]


def test_an_inlet_that_follows_an_expression_is_not_taken_as_constant(join, tmp_path):
    fluent, session = join()
    inlet = fluent.settings["velocity-inlet"]["inlet"]["momentum"]
    inlet["velocity-magnitude"] = {"option": "value", "value": "0.09 [m/s] * cos(t / 1 [s])"}
    case = record(session, tmp_path, steps=1, samples=5)
    assert case.conditions.boundaries["inlet"].velocity is None


def test_a_lost_connection_keeps_the_recording_and_it_resumes(serve, cli, tmp_path):
    fluent = serve()
    fluent.before["GetSvarData"] = lambda: fluent.step == 43 and fluent.crash()
    status, _, error = cli("record", *fluent.options, "-o", tmp_path, "--steps", 5)
    assert status == 1
    assert "connection to Fluent is lost" in error
    assert "keeps its 3 snapshots" in error
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("*.h5")}

    restarted = serve(step=41, seed=5)  # from an older autosave, on other cores
    assert cli("record", *restarted.options, "-o", tmp_path, "--steps", 5)[0] == 0
    assert steps_of(tmp_path) == [40, 41, 42, 43, 44, 45]
    assert {path: path.stat().st_mtime_ns for path in before} == before
    assert_is_the_wave(open_case(tmp_path))


def test_a_folder_never_mixes_two_runs(join, tmp_path):
    fluent, session = join()
    folder = tmp_path / "run"
    record(session, folder, steps=1)
    with pytest.raises(InputError, match="not empty"):
        record(session, tmp_path, steps=1)
    fluent.flow = lambda step: wave()(step + 5)
    with pytest.raises(InputError, match="forces differ"):
        record(session, folder, steps=3)
    fluent.step, fluent.time_origin = 50, -2.0
    with pytest.raises(InputError, match="do not go on"):
        record(session, folder, steps=30)
    fluent.rp["materials"] = fluent.rp["materials"].replace("1.5e-05", "3e-05")
    with pytest.raises(InputError, match="differ in viscosity"):
        record(session, folder, steps=3)
    assert steps_of(folder) == [40, 41]


def test_a_diverged_step_is_not_stored(join, tmp_path):
    fluent, session = join()
    diverged = {("SV_P", "fluid"): np.full(RING.cell_count, np.nan)}
    fluent.before["ExecuteCommand"] = lambda: fluent.written.update(diverged)
    with pytest.raises(InputError, match="diverged by step 41"):
        record(session, tmp_path, steps=3)
    assert steps_of(tmp_path) == [40]


def test_a_stop_in_fluent_is_obeyed(join, tmp_path):
    fluent, session = join()
    fluent.before["ExecuteCommand"] = lambda: refuse("()")  # how Fluent reports its Stop button
    case = record(session, tmp_path, steps=3)
    assert "stopped in Fluent at step 40" in case.notes[-1]


@pytest.mark.parametrize("follow", [False, True])
def test_until_periodic_stops_the_solver(serve, cli, tmp_path, follow):
    fluent = serve(step=16)
    thread = user(fluent, lambda: fluent.calculate(200)) if follow else None
    limit = "--every", 2, "--until-periodic", "--periods", 2, "--until", 12
    status, out, _ = cli("record", *fluent.options, "-o", tmp_path, *limit, *["--follow"] * follow)
    if thread:
        thread.join()
    assert (status, "repeat at 1 Hz" in out) == (0, True)
    assert 4 <= fluent.step * STEP <= 4.5  # it settles at 2 s


@pytest.mark.parametrize("limit", [(), ("--steps", 7)])
def test_following_stores_what_the_user_calculates(serve, cli, tmp_path, limit):
    fluent = serve()
    thread = user(fluent, lambda: fluent.calculate(7))
    assert cli("record", *fluent.options, "-o", tmp_path, "--follow", "--every", 3, *limit)[0] == 0
    thread.join()
    assert (steps_of(tmp_path), fluent.commands, fluent.pausing) == ([42, 45], [], False)
    assert_is_the_wave(open_case(tmp_path))


def test_the_recipe_for_fluents_python_console_records(serve, socket, tmp_path, monkeypatch):
    from fluent_server import PATIENCE, StandIn

    fluent = StandIn(wave(), 40, STEP)
    fluent.socket = socket
    serve(fluent)

    def start_grpc_server(name):
        Path(name).write_text(f"unix:{socket}\n{fluent.password}\n")

    page = (Path(__file__).parents[1] / "docs" / "live.md").read_text("utf-8")
    (recipe,) = (code for code in re.findall("```python(.*?)```", page, re.S) if "tui" in code)
    server = SimpleNamespace(start_grpc_server=start_grpc_server)
    console = {"solver": SimpleNamespace(tui=SimpleNamespace(server=server))}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    exec(recipe, console)
    with console["log"], console["recorder"] as recorder:
        try:
            wait_for(fluent.registered)
            fluent.calculate(8)
            assert recorder.wait(PATIENCE) == 0
        finally:
            recorder.kill()
    assert "Following Fluent" in Path("record.txt").read_text()
    assert steps_of("wake") == [48]


def test_an_error_while_following_reaches_the_caller_and_frees_fluent(join, tmp_path):
    fluent, session = join()
    calculate = session.settings.solution.run_calculation.dual_time_iterate
    with pytest.raises(InputError, match="cut short"), following(session, tmp_path):
        calculate(time_step_count=2)
        fluent.cut_short = "SV_V"
        calculate(time_step_count=3)
    assert (steps_of(tmp_path), fluent.step, fluent.pausing) == ([41, 42], 45, False)


def test_a_pause_that_begins_while_we_leave_is_resumed(join, tmp_path):
    fluent, session = join()
    pausing, leaving = threading.Event(), threading.Event()
    fluent.before["pause"] = lambda: (pausing.set(), wait_for(leaving))
    fluent.before["UnregisterPauseOnSolutionEvents"] = leaving.set
    with following(session, tmp_path):
        thread = user(fluent, lambda: fluent.calculate(3))
        wait_for(pausing)
    thread.join()
    assert (fluent.step, fluent.stuck) == (43, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_while_following_leaves_fluent_calculating(serve, cli, tmp_path, number):
    fluent = serve()
    fluent.before["pause"] = lambda: fluent.step == 43 and signal.raise_signal(number)
    thread = user(fluent, lambda: fluent.calculate(60))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    status = cli("record", *fluent.options, "-o", tmp_path, "--follow")[0]
    signal.signal(signal.SIGINT, usual)
    thread.join()
    assert (status, fluent.step, fluent.pausing, fluent.commands) == (130, 100, False, [])
    assert steps_of(tmp_path)[:2] == [41, 42]


def test_ctrl_c_while_advancing_keeps_fluent_and_the_recording(serve, cli, tmp_path):
    fluent, left = serve(), threading.Event()

    def press():
        if fluent.step == 41:
            signal.raise_signal(signal.SIGTERM)
            wait_for(left)

    fluent.before["ExecuteCommand"] = press
    assert cli("record", *fluent.options, "-o", tmp_path, "--steps", 50)[0] == 130
    left.set()
    assert steps_of(tmp_path) == [40, 41]


def test_a_fatal_error_in_fluent_ends_the_wait(serve, cli, tmp_path):
    fluent = serve()
    fatal = {"errorevent": {"message": "out of memory", "errorCode": 1}}
    thread = user(fluent, lambda: (fluent.calculate(2), fluent.emit(fatal)))
    status, _, error = cli("record", *fluent.options, "-o", tmp_path, "--follow", "--steps", 9)
    thread.join()
    assert (status, "keeps its 2 snapshots" in error, fluent.pausing) == (1, True, False)


def test_leaving_never_kills_fluent_whatever_the_client_is_set_to(serve, certificates, monkeypatch):
    import ansys.fluent.core as pyfluent

    fluent, killed = serve(), []
    monkeypatch.setattr(pyfluent.config, "force_exit_timeout", 1.0)
    with attach(fluent.server_info, certificates=certificates) as session:
        monkeypatch.setattr(session._fluent_connection, "force_exit", lambda: killed.append(1))
        fluent.before["Check"] = lambda: refuse("busy")
    assert (killed, pyfluent.config.force_exit_timeout) == ([], 1.0)
    with pytest.raises(InputError, match="lost or closed"):
        open_case(session)


def test_the_password_is_in_no_message_log_or_file(serve, cli, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    fluent, said = serve(), []
    password, (address, _) = fluent.password, fluent.server_info.read_text().split()
    fluent.before["GetSvarData"] = lambda: fluent.step > 40 and refuse(f"as {password}")
    for text, message in [
        (f"\ufeff{address}\r\n\r\n{password} \r\n", "as ***"),
        (f"{address}\n{password}0\n", "*** is the wrong password"),
        (f"{password}\n{address}\n", "not a server-info file"),
        (f"[::1]:1\n{password}\n", "not IPv6"),
        ("", "not a server-info file"),
    ]:
        fluent.server_info.write_text(text, "utf-8")
        status, out, error = cli("record", *fluent.options, "-o", tmp_path, "--steps", 2)
        assert (status, message in error) == (1, True), error
        said += out, error
    assert password not in "".join(said) + caplog.text
    assert not any(password.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has a secure local route")
def test_no_connection_falls_back_to_plain_text(serve, cli, tmp_path):
    fluent = serve()
    command = "record", "--server-info", fluent.server_info, "-o", tmp_path, "--steps", 1
    assert "no secure local route" in cli(*command)[2]
    assert cli(*command, "--insecure")[0] == 1  # the client refuses it on one machine
    assert "exclude each other" in cli("record", *fluent.options, "--insecure")[2]
    assert not fluent.calls


def test_what_is_missing_or_too_old_names_the_remedy(serve, cli, tmp_path, monkeypatch):
    fluent = serve()
    command = "record", *fluent.options, "-o", tmp_path
    assert "Say when to stop" in cli(*command)[2]
    assert "--every is 0" in cli(*command, "--every", 0)[2]
    fluent.version = "(23 2 0)"
    assert "2024 R2 SP05" in cli(*command)[2]
    monkeypatch.setattr("ansys.fluent.core.__version__", "0.28.2")
    assert "0.28.2 is too old" in cli(*command)[2]
    monkeypatch.setitem(sys.modules, "ansys.fluent.core", None)
    assert 'pip install "ansys-fluent-core==0.43.*"' in cli(*command)[2]
