"""Stand-ins for Fluent, and sessions of the real client on them."""

import shutil
import sys
import tempfile
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from exact import annulus

from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.live import attach
from fluent_rom.read.folder import open_case

pytest.importorskip("ansys.fluent.core")
if not shutil.which("openssl"):
    pytest.skip("the stand-in's certificates need openssl", allow_module_level=True)

from ansys.fluent.core import utils
from ansys.fluent.core.solver import error_message
from fluent_server import PATIENCE, Refusal, StandIn, make_certificates, serving

LOAD_MODULE = utils.load_module
BRANCHES = {  # of the client's settings; any other would end a test with an AttributeError
    "root": "file setup solution",
    "setup": "boundary_conditions cell_zone_conditions materials named_expressions",
    "solution": "calculation_activity initialization monitor run_calculation",
}
RING = annulus(np.geomspace(0.5, 8, 7), 16)
STEP = 1 / 16


@cache
def load_pruned(*arguments):
    """The client's settings module, once, and without the branches that nothing here uses."""
    module = LOAD_MODULE(*arguments)
    if root := getattr(module, "root", None):
        for name, kept in BRANCHES.items():
            group = root._child_classes.get(name, root)
            group.child_names = [child for child in group.child_names if child in kept.split()]
    return module


@cache
def cylinder():
    return open_case(Path(__file__).parents[1] / "sample_cases" / "cylinder")


def replayed_cylinder(**options):
    """The sample case from 45 s on. Steps between its snapshots show the last one."""
    snapshots = {snapshot.step: snapshot for snapshot in cylinder().stored}

    @cache
    def flow(step):
        stored = snapshots[step - step % 16]
        zones = (None, *stored.mesh.boundaries)
        values = {z: {name: stored.field(name, z) for name in stored.names(z)} for z in zones}
        return ArraySnapshot(stored.mesh, stored.time, values)

    return StandIn(flow, 7200, 0.00625, **options)


def fields(centres, time):
    """A wave of 1 Hz. Before 2 s it is still growing."""
    phase = centres[:, 0] + centres[:, 1] / 2 - 2 * np.pi * time
    names = ["pressure", *(f"{axis}-velocity" for axis in "xyz"[: centres.shape[1]])]
    return {name: min(time / 2, 1) * np.sin(phase + i) + i for i, name in enumerate(names)}


def wave(mesh=RING):
    """The flow after each step, on a mesh or on a function of time that gives one."""

    @cache
    def flow(step):
        time = step * STEP
        now = mesh(time) if callable(mesh) else mesh
        values = {zone: fields(now.surface(zone).centres, time) for zone in now.boundaries}
        for zone, given in values.items():
            velocity = [name for name in given if "velocity" in name]
            if zone in now.walls:
                given |= {name.replace("velocity", "wall-shear"): given[name] for name in velocity}
            given |= {n: np.full_like(given[n], 0.09 * ((zone, n) == INFLOW)) for n in velocity}
        return ArraySnapshot(now, time, {None: fields(now.centres, time)} | values)

    return flow


INFLOW = "inlet", "x-velocity"


def refuse(text):
    raise Refusal(text)


def wait_for(event):
    assert event.wait(PATIENCE)


@pytest.fixture
def socket():
    """A path for a Unix socket, which may have 107 characters at most."""
    if sys.platform == "win32":
        pytest.skip("Fluent has no Unix socket on Windows")
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "socket"


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    make_certificates(folder)
    return folder


@pytest.fixture
def serve(certificates, tmp_path_factory, monkeypatch):
    """Start a stand-in, by default of the wave at step 40. It may not be left waiting,
    nor be closed unless it was launched."""
    # For each session the client runs its settings module anew, makes an object of each setting,
    # and composes spelling hints for errors that it then swallows. That is most of a test's time.
    monkeypatch.setattr(utils, "load_module", load_pruned)
    monkeypatch.setattr(error_message, "closest_allowed_names", lambda *_: [])
    started = []
    with ExitStack() as stack:

        def start(fluent=None, flow=None, step=40, **options):
            fluent = fluent or StandIn(flow or wave(), step, STEP, **options)
            info = tmp_path_factory.mktemp("server") / "server.txt"
            started.append(stack.enter_context(serving(fluent, certificates, info)))
            fluent.options = "--server-info", info, "--certificates", certificates
            return fluent

        yield start
        for fluent in started:
            assert fluent.launched or "Exit" not in fluent.calls
            assert not fluent.stuck


@pytest.fixture
def join(serve, certificates):
    """Start a stand-in as `serve` does, and return it with a session on it."""
    with ExitStack() as stack:

        def start(*arguments, **options):
            fluent = serve(*arguments, **options)
            session = attach(fluent.server_info, certificates=certificates)
            return fluent, stack.enter_context(session)

        yield start
