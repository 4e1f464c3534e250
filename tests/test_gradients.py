"""Least-squares gradients against fields whose gradient is known."""

import numpy as np
import pytest
from exact import annulus, rectangle
from hypothesis import given
from hypothesis import strategies as st

from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.memory import ArraySnapshot


def snapshot_of(mesh, field, zones=()):
    places = {None: mesh.centres} | {zone: mesh.surface(zone).centres for zone in zones}
    return ArraySnapshot(mesh, 0.0, {zone: {"f": field(p)} for zone, p in places.items()})


@given(st.integers(0, 1000), st.sampled_from([(), ("cylinder", "inlet")]))
def test_linear_fields_are_exact_on_distorted_cells(seed, zones):
    random, regular = np.random.default_rng(seed), annulus(np.geomspace(1, 5, 6), 16)
    mesh = regular.moved(lambda: regular.nodes + random.uniform(-0.08, 0.08, regular.nodes.shape))
    slope = random.normal(size=2)
    gradient = cell_gradient(snapshot_of(mesh, lambda p: 101325 + p @ slope, zones), "f")
    assert gradient == pytest.approx(np.tile(slope, (80, 1)), abs=1e-8)


def test_second_order_inside():
    def error(count):
        mesh = rectangle(*[np.linspace(0, 1, count + 1)] * 2)
        x, y = mesh.centres.T
        gradient = cell_gradient(snapshot_of(mesh, lambda p: np.sin(2 * p[:, 0] + p[:, 1])), "f")
        inside = np.abs(mesh.centres - 0.5).max(axis=1) < 0.3
        return np.abs(gradient - np.outer(np.cos(2 * x + y), [2, 1]))[inside].mean()

    assert error(10) / error(20) == pytest.approx(4, rel=0.05)


def test_a_single_row_of_cells_takes_the_cross_gradient_from_its_walls():
    mesh = rectangle(np.linspace(0, 1, 5), np.array([0, 0.1]))
    for zones, expected in [((), [2, 0]), (("top", "bottom"), [2, 3])]:
        gradient = cell_gradient(snapshot_of(mesh, lambda p: p @ [2, 3], zones), "f")
        assert gradient == pytest.approx(np.tile(expected, (4, 1)))
