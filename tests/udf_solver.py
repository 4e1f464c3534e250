"""Runs our C sources as Fluent would: a host and several nodes, each with its own variables.

A process is a private copy of a shared library on a thread of its own. A transfer that one
of them does not reach, or reaches with other arguments, fails the test where Fluent would hang.
"""

import ctypes
import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, c_char, c_char_p, c_double, c_int, c_void_p
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from fluent_rom.bundled import bundled

MOCK = Path(__file__).parent / "udf_mock"
FLUID, SOLID, WALL, INLET = range(4)
TO_NODES, TO_HOST, SUM, LEAST = range(4)
X, VECTOR, SHEAR = slice(0, 3), slice(3, 6), slice(6, 9)
PRESSURE, EDDY_VISCOSITY, DENSITY, OWN, SOLVED = range(9, 14)
TRANSFER = ctypes.CFUNCTYPE(None, c_int, c_void_p, c_int, c_char)
SETTING = ctypes.CFUNCTYPE(c_double, c_char_p, c_int)

needs_gcc = pytest.mark.skipif(not shutil.which("gcc"), reason="compiling the UDFs needs gcc")
_builds, _copies = TemporaryDirectory(ignore_cleanup_errors=True), count()


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Thread(ctypes.Structure):
    _fields_ = (
        *[(name, c_int) for name in ("id", "type", "count")],
        ("stores", c_int * 2),
        ("items", c_void_p),
        ("fluid", c_void_p),
    )


class Domain(ctypes.Structure):
    _fields_ = (
        *[(name, c_double) for name in ("time", "time_step")],
        *[(name, c_int) for name in ("step", "unsteady", "overset", "id", "nodes", "count")],
        ("zones", POINTER(Thread)),
        ("transfer", TRANSFER),
        ("setting", SETTING),
        ("error", c_char * 512),
    )


class FluentError(Exception):
    """The functions called Error() on every process."""


@dataclass
class Zone:
    """Cells or faces at `x`, each a row of `items`. The first zone of a mesh is its fluid."""

    name: str
    kind: int
    x: np.ndarray
    stores: bool = True  # the eddy viscosity, or the wall shear
    items: np.ndarray = field(init=False)

    def __post_init__(self):
        self.items = np.zeros((len(self.x), SOLVED + 1))
        self.items[:, : self.x.shape[1]] = self.x
        self.items[:, SOLVED] = 1


@cache
def build(host, dimension, real):
    library = Path(_builds.name) / f"{host}-{dimension}-{real}.so"
    flags = "-std=c99 -pedantic -Wall -Wvla -Werror -shared -fPIC"
    defines = f"-DRP_HOST={host:d} -DRP_NODE={not host:d} -DND_ND={dimension} -DMOCK_REAL={real}"
    sources = [*bundled("udf").glob("*.c"), MOCK / "udf.c"]
    command = ["gcc", *flags.split(), *defines.split(), "-I", MOCK, *sources, "-o", library, "-lm"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return library


def read_settings(zones):
    """The variables that rom-settings.scm defines, each as a list of numbers."""
    text = Path("rom-settings.scm").read_text()
    for number, zone in enumerate(zones):
        text = text.replace(f'(zone-name->id (string->symbol "{zone.name}"))', str(number + 10))
    found = re.findall(r"^\(rom-set '(\S+) '\w+ (?:\(list)?([^()]*)\)", text, re.MULTILINE)
    return {name: [float(value) for value in values.split()] for name, values in found}


class Solver:
    """One launch of Fluent in the working folder, with the settings that are there."""

    def __init__(self, zones, *, nodes=1, real="double", time_step=0.01, time=0.0, step=0):
        self.zones, self.nodes, self.settings = zones, nodes, read_settings(zones)
        self.time, self.time_step, self.step = time, time_step, step
        self.unsteady, self.overset = True, False
        self.real = c_double if real == "double" else ctypes.c_float
        self.libraries, self.domains, self._threads, self._items = [], [], [], []
        for rank in range(nodes + 1):
            copy = Path(_builds.name) / f"process-{next(_copies)}.so"
            shutil.copy(build(rank == 0, zones[0].x.shape[1], real), copy)
            self.libraries.append(ctypes.CDLL(str(copy)))
            domain = Domain.in_dll(self.libraries[-1], "mock")
            domain.id, domain.nodes, domain.count = rank - 1, nodes, len(zones)
            domain.zones = threads = (Thread * len(zones))()
            domain.transfer = TRANSFER(lambda *given, rank=rank: self._transfer(rank, *given))
            domain.setting = SETTING(self._setting)
            self.domains.append(domain)
            self._threads.append(threads)
        self._offers, self._faults = [None] * (nodes + 1), []
        self._barrier = threading.Barrier(nodes + 1, self._exchange, timeout=20)
        self._pool = ThreadPoolExecutor(nodes + 1)

    def call(self, hook):
        """Run a hook on all processes."""
        self._partition()

        def run(library):
            library.mock_call(getattr(library, hook))

        list(self._pool.map(run, self.libraries))
        assert not self._faults, self._faults
        errors = [domain.error.decode() for domain in self.domains]
        if any(errors):
            assert all(errors), "only some processes stopped"
            raise FluentError(errors[0])

    def mesh_velocity(self, hook="viv_motion"):
        """What a motion function answers, which must be the same on all processes."""
        answers = set()
        for library in self.libraries:
            velocity, omega = (self.real * 3)(9, 9, 9), (self.real * 3)(9, 9, 9)
            clock = self.real(self.time), self.real(self.time_step)
            if hook == "viv_motion":
                library.viv_motion(None, velocity, omega, *clock)
                assert not any(omega)
            else:
                library.viv_zone_motion(omega, None, None, velocity, *clock)
                assert not omega[0]
            answers.add(tuple(velocity))
        assert len(answers) == 1
        return np.array(answers.pop())

    def tick(self):
        self.time, self.step = self.time + self.time_step, self.step + 1

    def _partition(self):
        """Give each node a run of each zone's items, and a copy of its neighbours' on each side."""
        self._items.clear()
        for rank, (domain, threads) in enumerate(zip(self.domains, self._threads, strict=True)):
            domain.time, domain.time_step, domain.step = self.time, self.time_step, self.step
            domain.unsteady, domain.overset = self.unsteady, self.overset
            for number, (zone, thread) in enumerate(zip(self.zones, threads, strict=True)):
                thread.id, thread.type, thread.stores = number + 10, zone.kind, (zone.stores,) * 2
                thread.fluid = ctypes.addressof(threads[0])
                if rank:
                    first, last = (len(zone.items) * r // self.nodes for r in (rank - 1, rank))
                    start = max(first - 1, 0)
                    items = zone.items[start : last + 1].astype(self.real)
                    items[first - start : last - start, OWN] = 1
                    thread.items, thread.count = items.ctypes.data, len(items)
                    self._items.append(items)

    def _setting(self, name, index):
        values = self.settings.get(name.decode())
        return -1 if values is None else len(values) if index < 0 else values[index]

    def _transfer(self, rank, kind, address, size, code):
        # The host takes no part in sums over the nodes, so it waits here until they are done.
        dtype = np.dtype(code.decode())
        values = np.frombuffer((c_char * (size * dtype.itemsize)).from_address(address), dtype)
        self._offers[rank] = kind, values
        try:
            while self._offers[rank]:
                self._barrier.wait()
        except threading.BrokenBarrierError:
            self._faults.append(f"process {rank} hangs in a transfer")

    def _exchange(self):
        kind = self._offers[1][0]
        first = int(kind in (SUM, LEAST))
        offers, self._offers[first:] = self._offers[first:], [None] * (self.nodes + 1 - first)
        if len({(kind, len(values), values.dtype) for kind, values in offers}) > 1:
            self._faults.append(f"the processes disagree on a transfer: {offers}")
            return
        arrays = [values for _, values in offers]
        if kind == TO_HOST:
            arrays[0][:] = arrays[1]
            return
        result = arrays[0] if kind == TO_NODES else (np.sum, np.min)[kind == LEAST](arrays, axis=0)
        for values in arrays:
            values[:] = result
