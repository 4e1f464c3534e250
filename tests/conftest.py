"""Fixtures that every test file can use."""

import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from fluent_rom.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    gc.disable()  # importing makes no garbage to speak of
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def frozen_imports():
    """Spare the collector what torch, VTK and PyFluent load: each pass over that takes a second."""
    before = len(sys.modules)
    yield
    if len(sys.modules) > before:
        gc.collect()
        gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder with `fluent-files` and `reference`, which is not part of the project."""
    if not os.environ.get("FLUENT_ROM_DATA"):
        pytest.skip("set FLUENT_ROM_DATA to run the checks on real Fluent files")
    return Path(os.environ["FLUENT_ROM_DATA"]).resolve()


@pytest.fixture
def cli(capsys):
    """Run a command; returns its exit status, standard output and standard error."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
