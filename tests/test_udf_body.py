"""The spring-mounted body, driven by a model fluid whose force is known exactly."""

from pathlib import Path

import numpy as np
import pytest
from udf_solver import (
    DENSITY,
    FLUID,
    PRESSURE,
    SHEAR,
    VECTOR,
    WALL,
    FluentError,
    Solver,
    X,
    Zone,
    needs_gcc,
    working_folder,  # noqa: F401
)

from fluent_rom.read.histories import read_history
from fluent_rom.read.kinds import Kind, kind_of
from fluent_rom.write.udf import write_udf
from fluent_rom.write.udf_options import SpringBody

pytestmark = needs_gcc

FACES, RADIUS, CENTRE = 24, 0.5, (3.0, -2.0, 0.0)
VOLUME = FACES * RADIUS**2 * np.tan(np.pi / FACES)  # of the polygon, one metre long
OMEGA, ZETA = 2 * np.pi, 0.05
COLUMNS = ["step", "time", "x", "y", "vx", "vy", "ax", "ay", "fx", "fy"]


class Tank:
    """A prism in a fluid that resists its acceleration, as potential flow does, and drags it."""

    def __init__(self, *, density=0.0, drag=(0, 0), order=2, dimension=2, saved=None, **launch):
        angles = 2 * np.pi * np.arange(FACES) / FACES
        self.outward = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
        self.wall = Zone("cylinder", WALL, (CENTRE + RADIUS * self.outward)[:, :dimension])
        self.wall.items[:, VECTOR] = -self.outward * 2 * RADIUS * np.tan(np.pi / FACES)
        self.wall.items[:, SHEAR] = -np.array([*drag, 0]) / FACES
        fluid = Zone("fluid", FLUID, np.zeros((8, dimension)))
        fluid.items[:, DENSITY] = self.density = density
        self.weights = {1: [0, -1, 1], 2: [0.5, -2, 1.5]}[order]
        self.velocities = np.zeros((3, 3))
        self.solver = Solver([fluid, self.wall], **launch)
        if saved:
            self.read(saved)

    def save(self):
        return self.wall.items.copy(), self.velocities, self.solver.time, self.solver.step

    def read(self, saved):
        self.wall.items[:], self.velocities, self.solver.time, self.solver.step = saved
        self.solver.call("viv_after_data")

    @property
    def displacement(self):
        return (self.wall.items[:, X].mean(axis=0) - CENTRE)[:2]

    def run(self, steps, calls=1, hook="viv_motion", gearing=1):
        for _ in range(steps):
            velocity = [self.solver.mesh_velocity(hook) for _ in range(calls)][-1]
            self.wall.items[:, X] += gearing * velocity * self.solver.time_step
            self.velocities = np.vstack([self.velocities[1:], velocity])
            acceleration = self.weights @ self.velocities / self.solver.time_step
            self.wall.items[:, PRESSURE] = 7 + self.density * RADIUS * self.outward @ acceleration
            self.solver.tick()
            for _ in range(calls):
                self.solver.call("viv_step")
        return self


def mount(mass=1.0, total_mass=None, **options):
    """Springs that give a natural period of 1 s and the damping ratio ZETA."""
    total = total_mass or mass
    options = {"kick": (0.3, 1.0)} | options
    body = SpringBody(mass, total * OMEGA**2, 2 * ZETA * total * OMEGA, **options)
    write_udf(".", ["cylinder"], body=body)


def history():
    return dict(zip(COLUMNS, np.loadtxt("viv-motion.out", skiprows=3, ndmin=2).T, strict=False))


def free_decay(time):
    """The displacement after a kick of 1 m/s."""
    damped = OMEGA * np.sqrt(1 - ZETA**2)
    return np.exp(-ZETA * OMEGA * time) * np.sin(damped * time) / damped


def decay_error():
    rows = history()
    return np.abs(rows["y"] - free_decay(rows["time"] - rows["time"][0])).max() * OMEGA


def test_free_decay_converges_at_fourth_order_and_the_mesh_keeps_up():
    mount()
    errors = []
    for steps in (16, 32, 64):
        tank = Tank(time_step=1 / steps).run(steps + 1)
        errors.append(decay_error())
        assert tank.displacement == pytest.approx([history()[axis][-1] for axis in "xy"], abs=1e-13)
    assert np.log2(np.divide(errors[:-1], errors[1:])) == pytest.approx([4, 4], abs=0.1)
    assert history()["x"] == pytest.approx(0.3 * history()["y"])


@pytest.mark.parametrize(
    ("launch", "run"),
    [
        ({}, {"calls": 3}),
        ({}, {"hook": "viv_zone_motion"}),
        ({"nodes": 3}, {}),
        ({"nodes": 2, "dimension": 3}, {}),
        ({"nodes": 2, "real": "float"}, {}),
    ],
    ids=["three calls a step", "zone motion", "three partitions", "3-D", "single precision"],
)
def test_the_motion_does_not_depend_on_how_fluent_runs(launch, run):
    mount()
    Tank(density=1, drag=(2, 1)).run(20)
    plain = history()
    Tank(density=1, drag=(2, 1), **launch).run(20, **run)
    for name, values in history().items():
        tolerance = 1e-4 if "real" in launch else 1e-11
        assert values == pytest.approx(plain[name], abs=tolerance * np.abs(plain[name]).max()), name


def test_a_steady_load_stretches_the_free_spring_only():
    mount(kick=(0, 0), free="y")
    Tank(drag=(2, 3), time_step=0.1, nodes=2).run(250)
    rows = history()
    assert (rows["fx"][-1], rows["fy"][-1]) == pytest.approx((2, 3))
    assert rows["y"][-1] == pytest.approx(3 / OMEGA**2, rel=1e-3)
    assert not rows["x"].any()


@pytest.mark.parametrize("order", [1, 2])
def test_a_body_of_mass_ratio_0_4_swings_with_its_added_mass(order):
    mount(0.4 * VOLUME, 1.4 * VOLUME)
    Tank(density=1, order=order).run(400)
    # The fluid takes up its share of the kick's momentum within the first few steps.
    time, y = history()["time"][5:], history()["y"][5:]
    peaks = np.flatnonzero((y[1:-1] > y[:-2]) & (y[1:-1] > y[2:])) + 1
    assert len(peaks) == 4
    assert y[peaks[0]] == pytest.approx(0.4 / 1.4 * free_decay(time).max(), rel=0.05)
    assert np.diff(time[peaks]) == pytest.approx(1, abs=0.011)  # one time step
    damping = -np.log(y[peaks[-1]] / y[peaks[0]]) / 3 / OMEGA
    # First-order time stepping in the fluid lags by half a step, which damps: ma/(m + ma) w h / 4.
    assert damping == pytest.approx(ZETA + (order == 1) * OMEGA * 0.01 / 4 / 1.4, abs=0.002)


def test_that_light_body_is_unstable_without_the_added_mass_term():
    mount(0.4 * VOLUME, 1.4 * VOLUME, added_mass=0)
    Tank(density=1).run(50)
    assert np.abs(history()["y"]).max() > 100


@pytest.mark.parametrize("same_session", [False, True])
def test_a_restart_repeats_the_unbroken_run(same_session):
    mount()
    tank = Tank(density=1, drag=(2, 1)).run(10)
    saved = tank.save()
    tank.run(10)
    unbroken, text = history(), Path("viv-motion.out").read_text()
    if same_session:
        tank.read(saved)
    else:
        tank = Tank(density=1, drag=(2, 1), nodes=3, saved=saved)
    assert Path("viv-motion.out").read_text() == text, "reading data must not cut the history"
    tank.run(10)
    for name, values in history().items():
        assert values == pytest.approx(unbroken[name], abs=1e-10), name
    assert Path("viv-motion.out.1.bak").read_text() == text


def test_the_reader_takes_the_history():
    mount()
    tank = Tank().run(5)
    assert kind_of(Path("viv-motion.out")) == Kind.HISTORY
    last = read_history("viv-motion.out").iloc[-1]
    assert (last["step"], last["time"]) == (5, 0.05)
    assert list(last[["x-displacement", "y-displacement"]]) == pytest.approx(tank.displacement)
    slope = (free_decay(0.04 + 1e-6) - free_decay(0.04 - 1e-6)) / 2e-6
    assert list(last[["vx", "vy"]]) == pytest.approx([0.3 * slope, slope])


def test_a_row_cut_short_by_a_crash_is_dropped():
    mount()
    saved = Tank().run(5).save()
    with Path("viv-motion.out").open("a") as file:
        file.write("6 0.0")
    Tank(saved=saved).run(2)
    assert list(history()["step"]) == [1, 2, 3, 4, 5, 6, 7]


def test_a_lost_history_stops_the_run_until_the_body_is_released_anew():
    mount()
    saved = Tank().run(5).save()
    Path("viv-motion.out").unlink()
    tank = Tank(saved=saved)
    with pytest.raises(FluentError, match="state is not known"):
        tank.run(1)
    tank.solver.call("viv_start")
    tank.run(20)
    assert decay_error() < 1e-6


def test_viv_start_does_not_disturb_a_moving_body():
    mount()
    tank = Tank().run(10)
    tank.solver.call("viv_start")
    tank.run(10)
    assert len(history()["time"]) == 20
    assert decay_error() < 1e-6


def test_the_time_step_may_change():
    mount()
    tank = Tank().run(10)
    tank.solver.time_step = 0.003
    tank.run(10)
    assert decay_error() < 1e-6
    assert tank.displacement[1] == pytest.approx(history()["y"][-1])


def test_settings_change_without_compiling():
    mount()
    tank = Tank().run(5)
    tank.solver.settings |= {"viv/stiffness": [0.0], "viv/damping": [0.0]}
    tank.run(5)
    assert history()["vy"][4] != history()["vy"][5] == history()["vy"][-1]


def test_steady_iterations_leave_the_body_alone():
    mount()
    tank = Tank(drag=(1, 1))
    tank.solver.unsteady = False
    assert tank.run(3).displacement == pytest.approx(0)
    assert not Path("viv-motion.out").exists()


@pytest.mark.parametrize("gearing", [0, 2], ids=["not hooked", "hooked twice"])
def test_a_mesh_that_does_not_follow_stops_the_run(gearing):
    mount()
    with pytest.raises(FluentError, match="wall is not where"):
        Tank(nodes=2).run(5, gearing=gearing)


def test_initialising_again_stops_the_run():
    mount()
    tank = Tank().run(5)
    tank.solver.time = 0.0
    with pytest.raises(FluentError, match="time has jumped"):
        tank.run(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"viv/mass": [0.0]}, "must be positive"),
        ({"viv/walls": []}, "no wall"),
        ({"viv/walls": [10]}, "not a wall"),
        ({"viv/walls": [99]}, "not a wall"),
    ],
)
def test_bad_settings_stop_all_processes(settings, message):
    mount()
    tank = Tank(nodes=2)
    tank.solver.settings |= settings
    with pytest.raises(FluentError, match=message):
        tank.run(1)


def test_a_diverged_flow_stops_the_run():
    mount()
    with pytest.raises(FluentError, match="diverged"):
        Tank(drag=(np.nan, 0)).run(1)
