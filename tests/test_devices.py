"""The device logic, as far as a CPU can test it."""

import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from remote_device import REMOTE, operations, remote_device, waits
from solutions import SMALL, wake_case

import fluent_rom as fr
from fluent_rom.rom import devices
from fluent_rom.rom.recipe import PAPER
from fluent_rom.rom.trainer import Trainer

TINY = replace(SMALL, members=1, width=12, bumps=12, batch=16, residual_batch=4)
OPTIONS = {"samples": 40, "steps": 12, "infer": ["viscosity"]}


@pytest.fixture(scope="module")
def case():
    return wake_case(np.arange(25) * 0.19)


def fit_remotely(case, recipe, monkeypatch):
    """The model, and how often the host waited in each step."""
    step, waited = Trainer.step, []

    def watched(*arguments):
        before = waits[threading.get_ident()]
        step(*arguments)
        waited.append(waits[threading.get_ident()] - before)

    with monkeypatch.context() as patch, remote_device(monkeypatch):
        patch.setattr(Trainer, "step", watched)
        return fr.fit(case, method=recipe, device="meta", **OPTIONS), waited


def test_the_stand_in_refuses_what_a_gpu_would(monkeypatch):
    with remote_device(monkeypatch):
        there = torch.ones(2, device=REMOTE)
        assert (there + there).tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError), match="numpy"):
            there.numpy()


def test_a_device_like_cuda_trains_without_waiting_and_gives_the_same_model(case, monkeypatch):
    monkeypatch.setattr(devices, "COMPLETE", ("cpu", "meta"))
    model, waited = fit_remotely(case, TINY, monkeypatch)
    assert waited == [0] * OPTIONS["steps"]
    assert any(sparse for _, sparse in operations)  # the finish on the mesh ran there too
    larger = devices.sized_for(TINY, REMOTE, 1)
    assert larger.batch > TINY.batch
    here = fr.fit(case, method=larger, device="cpu", **OPTIONS)
    assert np.allclose(model.array(), here.array(), atol=0.02)


def test_a_device_like_mps_gets_no_sparse_work_and_no_factorisation(case, monkeypatch):
    fit_remotely(case, TINY, monkeypatch)
    names = " ".join(str(operation) for operation, _ in operations)
    assert "aten.mm" in names
    assert "linalg_qr" not in names
    assert "eigh" not in names
    assert not any(sparse for _, sparse in operations)


def test_the_networks_of_the_paper_train_on_a_device(monkeypatch):
    tiny = replace(PAPER, width=6, blocks=1, batch=8, residual_batch=2)
    model, waited = fit_remotely(wake_case(), tiny, monkeypatch)
    assert np.median(waited) == 0  # L-BFGS reads its line search
    assert np.isfinite(model.array()).all()
