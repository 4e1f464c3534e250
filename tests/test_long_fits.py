"""Checkpoints, and two ranks on this machine."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import fit_wake
import pytest
from fit_wake import OPTIONS, TIMES
from solutions import drifting_kovasznay, errors, wake_case

import fluent_rom as fr
from fluent_rom.rom import checkpoint


def miss(model):
    return errors(model, drifting_kovasznay, 21.3).sum()


@pytest.fixture(scope="module")
def alone():
    return fr.fit(wake_case(TIMES), **OPTIONS)


def two_ranks(*arguments):
    """With the variables that `torchrun` sets. Returns each rank's status and standard error."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2"}
    shared |= {"TORCHELASTIC_RUN_ID": "test", "OMP_NUM_THREADS": "1"}
    if sys.platform == "linux":
        shared["GLOO_SOCKET_IFNAME"] = "lo"
    command = [sys.executable, fit_wake.__file__, *arguments]
    ranks = [
        subprocess.Popen(
            command, env=os.environ | shared | {"RANK": rank}, stderr=subprocess.PIPE, text=True
        )
        for rank in "01"
    ]
    try:
        said = [rank.communicate(timeout=150)[1] for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()
    return [rank.returncode for rank in ranks], said


def test_two_ranks_are_as_accurate_as_one(alone, tmp_path):
    statuses, said = two_ranks(tmp_path / "a.rom")
    assert statuses == [0, 0], said
    model = fr.load_model(tmp_path / "a.rom")
    assert list(model.times) == list(TIMES)
    assert miss(model) < 2 * miss(alone)  # seeds differ by as much


def test_a_dead_rank_ends_the_other_with_one_line(tmp_path):
    statuses, said = two_ranks(tmp_path / "a.rom", "1")
    assert statuses == [1, 9]
    assert "has lost the others" in said[0]
    assert "Traceback" not in said[0]
    assert [path.name for path in tmp_path.iterdir()] == ["a.rom.checkpoint"]


def test_a_killed_fit_goes_on_from_its_checkpoint(alone, tmp_path, monkeypatch):
    def kill(state, done):
        if kept.exists() and done > 0.4:
            raise SystemExit

    monkeypatch.setattr(checkpoint, "EVERY", 0)
    kept, case = tmp_path / "a.checkpoint", wake_case(TIMES)
    with pytest.raises(SystemExit):
        fr.fit(case, checkpoint=kept, progress=kill, **OPTIONS)
    before = checkpoint.read_file(kept)["stages"][0]["members"][0]["history"]
    with pytest.raises(fr.InputError, match="other data, options or cores"):
        fr.fit(case, checkpoint=kept, resume=True, seed=1, **OPTIONS)
    model = fr.fit(case, checkpoint=kept, resume=True, **OPTIONS)
    assert "Resumed" in model.notes[0]
    assert model.arrays["history"][: len(before)].tolist() == before
    assert model.card["steps"] == OPTIONS["steps"]
    assert miss(model) < 2 * miss(alone)


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on the size of files")
def test_a_full_disk_leaves_the_earlier_model(alone, tmp_path):
    import resource

    alone.save(path := Path(tmp_path, "a.rom"))
    good, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(good) // 2, limits[1]))
    try:
        with pytest.raises(fr.InputError, match="could not be written"):
            alone.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [good]
