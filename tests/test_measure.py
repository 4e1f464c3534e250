"""Measurements of Poiseuille flow, in a channel and in a pipe."""

from dataclasses import replace

import numpy as np
import pytest
from exact import rectangle
from wakes import SPEED, model_of, wake

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Boundary, Conditions, Reference
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.geometry import Cloud
from fluent_rom.flow.measure import measure
from fluent_rom.flow.memory import ArraySnapshot

WATER = Conditions(density=1000.0, viscosity=1e-3)


def poiseuille(conditions=WATER, zones=("inlet", "outlet"), sides="wall", **on_boundaries):
    """Half a parabola that peaks at 2 m/s on y = 0, and 10 Pa lost in each of 3 m."""
    mesh = rectangle(np.linspace(0, 3, 7), np.linspace(0, 0.1, 101), sides)
    places = {None: mesh.centres} | {zone: mesh.surface(zone).centres for zone in zones}
    values = {
        zone: {
            "x-velocity": 2 * (1 - (p[:, 1] / 0.1) ** 2),
            "y-velocity": np.zeros(len(p)),
            "pressure": 130 - 10 * p[:, 0],
        }
        | on_boundaries.get(zone, {})
        for zone, p in places.items()
    }
    return Case("duct", mesh, conditions, [ArraySnapshot(mesh, 0.0, values)])


def test_channel():
    conditions = replace(WATER, reference=Reference(depth=0.5))
    table = measure(poiseuille(conditions, sides="symmetry"))
    row, mass_flow = table.iloc[0], 1000 * 4 / 3 * 0.1 * 0.5
    assert row[["pressure_drop", "total_pressure_drop"]].tolist() == pytest.approx([30, 30])
    flows = row[["mass_flow", "mass-flow@inlet", "mass-flow@outlet"]].tolist()
    assert flows == pytest.approx([mass_flow, mass_flow, -mass_flow], rel=1e-4)
    assert row["velocity-magnitude@outlet"] == pytest.approx(4 / 3, rel=1e-4)
    assert table.attrs["notes"] == []  # two facing symmetry planes make no half model


def test_pipe():
    case = poiseuille(replace(WATER, axisymmetric=True))
    row = measure(case, zones=["fluid", "inlet"]).iloc[0]
    assert row["mass_flow"] == pytest.approx(1000 * np.pi * 0.1**2, rel=1e-4)
    assert row["x-velocity@fluid"] == pytest.approx(1, rel=1e-4)
    assert row["pressure@fluid"] == pytest.approx(115)


def test_total_pressure_is_mass_weighted():
    case = poiseuille(inlet={"x-velocity": np.full(100, 4 / 3)})
    # The mean of u^3 over this parabola is 54/35 of the cube of its mean.
    gained = (54 / 35 - 1) * 500 * (4 / 3) ** 2
    assert measure(case)["total_pressure_drop"][0] == pytest.approx(30 - gained, rel=1e-4)


def test_the_solvers_own_flux_wins():
    case = poiseuille(inlet={"mass-flux": np.full(100, -0.02)})
    assert measure(case)["mass_flow"][0] == pytest.approx(2)


def test_boundaries_without_values_use_what_is_prescribed_then_the_next_cells():
    conditions = replace(WATER, boundaries={"outlet": Boundary(pressure=100.0)})
    table = measure(poiseuille(conditions, zones=()), fields="pressure")
    assert table["pressure_drop"][0] == pytest.approx(27.5)
    assert "inlet has no values of its own" in table.attrs["notes"][0]


def test_points_are_interpolated():
    row = measure(poiseuille(), points=[(1.1, 0.0502), (3, 0.1)]).iloc[0]
    assert row["pressure@(1.1 0.0502)"] == pytest.approx(119)
    assert row["pressure@(3 0.1)"] == pytest.approx(100)
    assert row["velocity-magnitude@(1.1 0.0502)"] == pytest.approx(2 - 2 * 0.502**2, rel=1e-4)


def test_a_cloud_gives_its_nearest_point_if_that_is_near():
    cloud = Cloud(np.array([[0.0, 0], [1, 0]]))
    snapshot = ArraySnapshot(cloud, 0.0, {None: {"pressure": np.array([3.0, 4.0])}})
    case = Case("export", cloud, WATER, [snapshot])
    assert measure(case, points=[(0.99, 0)])["pressure@(0.99 0)"][0] == 4
    with pytest.raises(InputError, match="no values near"):
        measure(case, points=[(0.5, 0)])


def test_a_model_is_measured_like_a_case():
    times = np.linspace(0, 1, 8)
    case = wake(times)
    solved, predicted = (measure(f, points=[(1, 0)]) for f in (case, model_of(case, times)))
    assert predicted.to_numpy() == pytest.approx(solved.to_numpy(), abs=1e-9)
    assert predicted["x-velocity@(1 0)"].to_numpy() == pytest.approx(SPEED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"points": [(0.1, 0.1)]}, "outside the fluid"),
        ({"points": [(5, 0)]}, "outside the fluid"),
        ({"points": [(1, 0, 0)]}, "Give X,Y in m"),
        ({"zones": "exit"}, "no zone 'exit'. Its zones are: cylinder, inlet, outlet, fluid"),
        ({"fields": "density"}, "no field 'density'"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(InputError, match=message):
        measure(wake([0.0]), **options)
