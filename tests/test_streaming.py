"""Long series pass through in pieces, and the short cuts for large meshes change no result."""

import weakref
from collections import Counter

import h5py
import numpy as np
import pytest
from exact import annulus
from fluent_writers import Setup, pressure, write_case, write_data

import fluent_rom as fr
from fluent_rom.flow.ahead import READERS, read_ahead
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.geometry import Surface
from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.read import cff
from fluent_rom.rom import pod, probes
from fluent_rom.rom.evidence import sample_case
from fluent_rom.rom.sampling import Adaptive
from fluent_rom.rom.walls import MANY_FACES, Walls
from fluent_rom.write.formats import write

MESH = annulus(np.geomspace(0.5, 4, 7), 16)
NAMES = ["x-velocity", "y-velocity", "pressure"]
COUNT = 30


class Ledger:
    """Counts the reads of each cell field, and the most snapshots whose values lived at once."""

    def __init__(self):
        self.reads, self.alive, self.most = Counter(), weakref.WeakValueDictionary(), 0

    def note(self, time, name, values):
        self.reads[time, name] += 1
        self.alive[time, name, self.reads[time, name]] = values
        self.most = max(self.most, len({reference.key[0] for reference in self.alive.valuerefs()}))


class Watched(Snapshot):
    geometry, reads_in_parallel = MESH, True

    def __init__(self, time, ledger, size=1.0):
        self.time, self.ledger, self.size = time, ledger, size

    def names(self, zone=None):
        return NAMES

    def field(self, name, zone=None):
        x, y = (MESH.centres if zone is None else MESH.surface(zone).centres).T
        values = 2 + y + self.size * np.sin(x + NAMES.index(name) - self.time)
        if zone is None and self.ledger:
            self.ledger.note(self.time, name, values)
        return values


def series(ledger=None, size=1.0):
    snapshots = [Watched(0.5 * step, ledger, size) for step in range(COUNT)]
    return fr.Case("wave", MESH, Conditions(steady=False), snapshots)


def sampling(case, _):
    sample_case(case, case.stored, Adaptive(NAMES, 20, np.random.default_rng(0)))


@pytest.mark.parametrize(
    ("work", "passes"),
    [
        (sampling, 1),
        (lambda case, _: fr.score(series(size=1.1), case), 1),
        (lambda case, _: fr.fit(case, method="pod"), 2),
        (lambda case, _: fr.statistic(case, "rms", case.times).snapshot().fields(
            [f"{name}-rms" for name in NAMES]), 1),
        (lambda case, _: probes.propose_probes(case, 3, case.times), 1),
        (lambda case, folder: write(case, folder / "flow.vtkhdf"), 1),
        (lambda case, folder: write(case, folder / "flow.pvd"), 1),
    ],
    ids=["sampling", "score", "pod", "statistic", "probes", "vtkhdf", "pvd"],
)  # fmt: skip
def test_few_snapshots_live_at_once_and_each_is_read_once_a_pass(
    work, passes, tmp_path, monkeypatch
):
    monkeypatch.setattr(pod, "MOST_KEPT", 2000)  # as if the case did not fit in memory
    ledger = Ledger()
    work(series(ledger), tmp_path)
    # Those being read, the one in use, the one before, and one that is kept as a reference.
    assert 1 <= ledger.most <= READERS + 4 < COUNT / 4
    assert {ledger.reads[time, "pressure"] for time in series().times[1:-1]} == {passes}


def test_the_fluctuation_of_one_pass_is_that_about_the_time_mean():
    case, model = series(size=1e-6), series(size=1.1e-6)  # so faint that round-off could hide it
    scored = case.times[5:9]
    true, found = (flow.array(["x-velocity"], scored) for flow in (case, model))
    about_mean = true - case.array(["x-velocity"]).mean(axis=0)
    expected = np.linalg.norm(found - true) / np.linalg.norm(about_mean)
    assert fr.score(model, case, scored).fluctuation["x-velocity"] == pytest.approx(expected)


def deflated(path, **filters):
    """Pack each field as one chunk, as Fluent does."""
    with h5py.File(path, "r+") as file:
        for place in file["results/1/phase-1"].values():
            for group in place.values():
                for name, old in list(group.items()):
                    values, ids = old[()], dict(old.attrs)
                    del group[name]
                    group.create_dataset(name, data=values, chunks=values.shape, **filters)
                    group[name].attrs.update(ids)
    return path


@pytest.mark.parametrize("shuffle", [False, True])
def test_packed_files_give_the_same_values_on_threads(tmp_path, monkeypatch, shuffle):
    monkeypatch.setattr(cff, "LARGE_FILE", 0)
    write_case(tmp_path / "run.cas.h5")
    for step in range(1, 7):
        deflated(
            write_data(tmp_path / f"run-{step:05}.dat.h5", step), compression=1, shuffle=shuffle
        )
    snapshots = read_ahead(fr.open_case(tmp_path).snapshots(), {None: ["pressure"]})
    for step, snapshot in zip(range(1, 7), snapshots, strict=True):
        assert snapshot.field("pressure") == pytest.approx(pressure(Setup().mesh.centres, step))


def test_a_damaged_chunk_is_named_when_it_is_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(cff, "LARGE_FILE", 0)
    write_case(tmp_path / "run.cas.h5")
    with h5py.File(deflated(write_data(tmp_path / "run.dat.h5", 1), compression=1), "r+") as file:
        (dataset,) = file["results/1/phase-1/cells/SV_V"].values()
        dataset.id.write_direct_chunk((0,), dataset.id.read_direct_chunk((0,))[1][:-3])
    (snapshot,) = read_ahead(fr.open_case(tmp_path).snapshots(), {None: None})
    assert snapshot.field("x-velocity") == pytest.approx(0.5)
    with pytest.raises(fr.InputError, match=r"run\.dat\.h5.*SV_V"):
        snapshot.field("y-velocity")


def test_gradients_in_some_cells_equal_those_of_the_whole_mesh():
    snapshot = Watched(0.0, None)
    whole = cell_gradient(snapshot, "pressure")
    for cells in np.array([[95, 0, 40, 40], [3, 4, 5, 90]]):
        assert cell_gradient(snapshot, "pressure", cells) == pytest.approx(whole[cells])


def test_the_distance_to_many_faces_is_that_to_the_walls():
    """A rod and a flat floor, each of 4,000 faces."""
    along, across = (x.ravel() for x in np.meshgrid((np.arange(40) + 0.5) / 40, np.arange(100)))
    turn = 2 * np.pi * across / 100
    ring = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    rod = Surface(0.4 * ring + np.outer(along, [0, 0, 1]), -ring * 0.8 * np.pi / 4000)
    floor = Surface(
        np.column_stack([across / 25 - 2, 0 * along - 2, along]), np.tile([0, -1e-3, 0], (4000, 1))
    )
    assert len(along) > MANY_FACES
    points = np.random.default_rng(0).uniform([-1.9, -1.8, 0.1], [1.9, 1.9, 0.9], (500, 3))
    radii = np.hypot(*points.T[:2])
    assert Walls([floor]).distance(points)[:, 0] == pytest.approx(points[:, 1] + 2, rel=1e-3)
    misses = Walls([rod]).distance(points[radii > 0.5])[:, 0] / (radii[radii > 0.5] - 0.4) - 1
    assert np.abs(misses).max() < 0.03 and np.abs(misses).mean() < 0.003
