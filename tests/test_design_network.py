"""One network for all designs, from samples or probes, against exact flows."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from exact import rectangle
from made_flows import case_on
from test_designs import along, designs_of, shedding, spinning

from fluent_rom import InputError, forces, load_model, open_designs, score
from fluent_rom.bundled import bundled
from fluent_rom.flow.fields import primitive
from fluent_rom.rom.designs.bending import bend_of, straightened, unbent
from fluent_rom.rom.designs.cycle import probe_places
from fluent_rom.rom.designs.fit import fit_designs
from fluent_rom.rom.designs.sampled import SparseReader
from fluent_rom.rom.residual import State
from fluent_rom.rom.sampling import Sampler

FIELDS = primitive(2)
PLACE = ["x-coordinate", "y-coordinate"]


def sheared(mesh, amount):
    """x = X + amount Y^2 and y = (1 + amount) Y."""
    return mesh.moved(lambda: mesh.nodes + amount * mesh.nodes[:, [1]] ** [2, 1])


def kovasznay(shape):
    """An exact flow at Re 20 to 40, in a domain that bends as the viscosity falls."""
    reynolds = 20 + 50 * shape
    decay = reynolds / 2 - np.hypot(reynolds / 2, 2 * np.pi)

    def fields(centres, _):
        fading, turn = np.exp(decay * centres[:, 0]), 2 * np.pi * centres[:, 1]
        u, v = 1 - fading * np.cos(turn), decay / (2 * np.pi) * fading * np.sin(turn)
        return dict(zip(FIELDS, (u, v, (1 - fading**2) / 2), strict=True))

    mesh = rectangle(np.linspace(0, 1, 21), np.linspace(-0.5, 0.5, 21), "velocity-inlet")
    return case_on(sheared(mesh, shape), fields, density=1.0, viscosity=1 / reynolds)


def probed(case, cells, names=FIELDS):
    points = case.geometry.centres[cells]
    rows = [
        np.c_[np.full(len(points), s.time), points, s.fields(names)[cells]] for s in case.stored
    ]
    return pd.DataFrame(np.vstack(rows), columns=["flow-time", *PLACE, *names])


def inviscid(designs, **changes):
    cases = [case.with_conditions(viscosity=0.0, **changes) for case in designs.cases]
    return replace(designs, cases=cases)


def test_derivatives_follow_a_bent_mesh():
    reference = rectangle(np.linspace(0, 1, 41), np.linspace(0, 1, 41))
    own, step = sheared(reference, 0.4), 1e-4
    inner = np.abs(reference.centres - 0.5).max(axis=1) < 0.4
    sites = torch.tensor(np.vstack([reference.centres[inner] + [s, 0] for s in (0, step)]))

    def slopes(values):
        return torch.autograd.grad(values.sum(), sites, create_graph=True)[0].T

    sites.requires_grad_()
    x, y = sites[:, 0] + 0.4 * sites[:, 1] ** 2, 1.4 * sites[:, 1]
    value = torch.sin(2 * x + y)
    gradient = slopes(value)
    laplacian = slopes(gradient[0])[0] + slopes(gradient[1])[1]
    state = State(*(part[..., None, :, None] for part in (value, gradient, laplacian, value)))
    bend = torch.tensor(bend_of(own, reference, 1.0)[inner]).permute(1, 2, 0)[..., None]
    found = straightened(state, bend, torch.full((inner.sum(),), step))
    angle = own.centres[inner] @ [2, 1]
    gradient, laplacian = (part.detach().squeeze().numpy() for part in found[1:3])
    assert gradient == pytest.approx(np.outer([2, 1], np.cos(angle)), abs=0.01)
    assert laplacian == pytest.approx(-5 * np.sin(angle), abs=0.02)
    assert unbent(own.nodes, own, reference) == pytest.approx(reference.nodes, abs=2e-3)


@pytest.fixture(scope="module")
def from_velocities():
    designs = designs_of(along("shape", [0, 0.1, 0.2, 0.3, 0.4]), kovasznay)
    cells = np.random.default_rng(0).permutation(400)[:120]
    data = [probed(case, cells, FIELDS[:2]) for case in designs.cases]
    return fit_designs(replace(designs, data=data), steps=220)


def test_the_equations_give_the_pressure_of_a_new_design(from_velocities):
    """No pressure is measured. Errors are relative to what varies, after a very short fit."""
    found, true = from_velocities.at(shape=0.35).array()[0], kovasznay(0.35).array()[0]
    found[:, 2] += (true - found)[:, 2].mean()
    errors = np.linalg.norm(found - true, axis=0) / true.std(axis=0) / np.sqrt(len(true))
    assert (errors < [0.03, 0.07, 0.1]).all(), errors
    stated = from_velocities.card["held_out"]["errors"]
    assert errors[1] / 2 < stated["y-velocity"] < 0.2
    assert "pressure" not in stated


def test_a_saved_network_answers_alike(from_velocities, tmp_path):
    from_velocities.save(tmp_path / "made.rom")
    loaded = load_model(tmp_path / "made.rom")
    assert np.array_equal(loaded.at(shape=0.17).array(), from_velocities.at(shape=0.17).array())
    pd.testing.assert_frame_equal(loaded.evaluate(0.17), from_velocities.evaluate(0.17))


@pytest.mark.parametrize(
    ("name", "make", "changes"),
    [
        ("radius", lambda radius: spinning(radius=radius, sectors=int(50 * radius)), {}),
        ("speed", lambda speed: shedding(speed, 16), {}),
        ("speed", lambda speed: shedding(speed, 16), {"body": ()}),
    ],
)
def test_no_other_cell_reaches_the_fit(monkeypatch, name, make, changes):
    designs = inviscid(designs_of(along(name, [0.4, 0.5, 0.6]), make), **changes)
    seen, read = {}, Sampler.read

    def noting(sampler, snapshot, cells, chances):
        seen.setdefault(id(snapshot), set()).update(cells.tolist())
        return read(sampler, snapshot, cells, chances)

    monkeypatch.setattr(Sampler, "read", noting)
    first = fit_designs(designs, samples=30, steps=4)
    assert 20 < max(map(len, seen.values())) <= 30
    for snapshot in (each for case in designs.cases for each in case.stored):
        for values in map(snapshot.field, snapshot.names()):
            values[np.setdiff1d(np.arange(len(values)), list(seen.get(id(snapshot), ())))] = 1e6
    second = fit_designs(designs, samples=30, steps=4)
    assert np.array_equal(first.at({name: 0.45}).array(), second.at({name: 0.45}).array())
    pd.testing.assert_frame_equal(first.evaluate(0.45), second.evaluate(0.45))
    assert first.card["held_out"] == second.card["held_out"]


@pytest.fixture(scope="module")
def at_probes():
    designs = inviscid(designs_of(along("speed", [1, 1.4, 2]), lambda speed: shedding(speed, 16)))
    return replace(designs, data=[probed(case, np.arange(0, 112, 9)) for case in designs.cases])


def test_probes_bring_the_runs_into_step(at_probes):
    places = probe_places(at_probes.cases[0])
    reader = SparseReader(at_probes, (), places, None, "auto", np.random.default_rng(0))
    turns = []
    for index, speed in enumerate(at_probes.table["speed"]):
        basis = reader(index)[0].basis
        assert basis.frequency == pytest.approx(0.2 * speed**1.3, rel=1e-4)
        turns.append(np.exp(1j * (2 * np.pi * basis.frequency * basis.origin + 5 * speed**2)))
    assert turns == pytest.approx([turns[0]] * 3, abs=0.01)


def test_ctrl_c_keeps_a_model_whose_lift_rises_at_time_zero(at_probes, monkeypatch):
    monkeypatch.setattr("fluent_rom.rom.training.COOLING", 0.1)

    def press_ctrl_c(state, done):
        if state.startswith("Training") and done > 0.01:
            raise KeyboardInterrupt

    model = fit_designs(at_probes, steps=5000, progress=press_ctrl_c)
    assert model.card["steps"] < 2000
    assert "interrupted" in " ".join(model.notes)
    flow = model.at(speed=2)
    lift = forces(flow, flow.times[:32])["lift_pressure"]
    assert lift[0] == pytest.approx(lift.mean(), abs=0.02 * np.ptp(lift))
    assert lift[1] > lift[0]
    assert score(flow, at_probes.cases[2]).errors["x-velocity"] < 0.5


def test_a_table_names_each_runs_probe_data(cli, tmp_path):
    designs, rows = open_designs(bundled("sample_cases") / "ellipses"), []
    for (name, design), case in zip(designs.table.head(5).iterrows(), designs.cases, strict=False):
        (tmp_path / name).mkdir()
        shutil.copy(next(path for path in case.sources if ".cas" in path.name), tmp_path / name)
        probed(case, np.arange(0, 6080, 200)).to_csv(tmp_path / name / "probes.csv", index=False)
        rows.append({"case": name, "Data": f"{name}\\probes.csv", **design})
    (tmp_path / "ellipse_05/probes.csv").write_text("x,y\n1,2\n")
    pd.DataFrame(rows).to_csv(tmp_path / "designs.csv", index=False)
    status, out, err = cli(
        "fit", tmp_path / "designs.csv", "--budget", 0.1, "-o", tmp_path / "a.rom"
    )
    assert status == 0
    assert "ellipse_05 is left out" in err
    assert "Navier-Stokes" in out
    # After so few steps the forces are wrong, and the interval must say so.
    row = load_model(tmp_path / "a.rom").evaluate(designs.table.iloc[[0]]).iloc[0]
    assert row["cd_uncertainty"] > 0.1 * abs(row["cd"])
    with pytest.raises(InputError, match="Leave out --samples"):
        fit_designs(open_designs(tmp_path / "designs.csv"), samples=10)
    pd.DataFrame([*rows[:3], rows[3] | {"Data": ""}]).to_csv(tmp_path / "designs.csv", index=False)
    with pytest.raises(InputError, match="gives no data for ellipse_04"):
        open_designs(tmp_path / "designs.csv")
