"""Flows round a cylinder whose forces are known in closed form."""

from dataclasses import replace

import numpy as np
import pandas as pd
from exact import annulus
from made_flows import case_on

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions, Reference
from fluent_rom.flow.designs import Designs
from fluent_rom.flow.fields import primitive
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.fit import fit_designs
from fluent_rom.rom.model import Model, Modes

DENSITY, SPEED, RADIUS, VISCOSITY, FREQUENCY = 2.0, 3.0, 0.25, 0.05, 1.2
SECTORS = 64
CONDITIONS = Conditions(
    density=DENSITY,
    viscosity=VISCOSITY,
    steady=False,
    inflow=(SPEED, 0.0),
    body=("cylinder",),
    reference=Reference(DENSITY, SPEED, 2 * RADIUS, 2 * RADIUS),
)
UNIT_FORCE = DENSITY * SPEED**2 * RADIUS
# Face centres and lengths are those of the inscribed polygon.
PERIMETER = 2 * SECTORS * RADIUS * np.sin(np.pi / SECTORS)
SECTION = SECTORS * RADIUS**2 * np.sin(2 * np.pi / SECTORS) / 2
FRICTION = 0.4  # Pa, along x


def coefficients(time):
    """C_D and C_L of `wake`."""
    phase = 2 * np.pi * FREQUENCY * np.asarray(time)
    return 1.3 + 0.05 * np.cos(2 * phase), 0.6 * np.sin(phase)


def wake(times, level=0.0, **conditions):
    """A pressure that is linear in space, so that Archimedes gives its force, and even friction."""
    mesh = annulus(RADIUS * np.geomspace(1, 8, 9), SECTORS)
    places = {None: mesh.centres} | {z: mesh.surface(z).centres for z in mesh.boundaries}
    stored = []
    for time in times:
        force = UNIT_FORCE * np.array(coefficients(time)) - [FRICTION * PERIMETER, 0]
        values = {
            zone: {
                "x-velocity": SPEED + 0.1 * force[1] * points[:, 1],
                "y-velocity": 0.1 * force[1] * points[:, 0],
                "pressure": level - points @ force / SECTION,
            }
            for zone, points in places.items()
        }
        values["outlet"]["pressure"] = np.full(SECTORS // 2, level)
        values["cylinder"]["x-wall-shear"] = np.full(SECTORS, FRICTION)
        values["cylinder"]["y-wall-shear"] = np.zeros(SECTORS)
        stored.append(ArraySnapshot(mesh, time, values))
    return Case("wake", mesh, replace(CONDITIONS, **conditions), stored)


def tilted(slope, radius=0.5, frequency=0.0, phase=0.0, sectors=24):
    """A pressure that rises by `slope` along y, which swings if there is a `frequency`."""

    def fields(centres, time):
        (x, y), swing = centres.T, np.cos(2 * np.pi * frequency * time + phase)
        flow = {"x-velocity": 1 + slope * y / 9, "y-velocity": swing * x / 9}
        still = {"x-wall-shear": 0 * x, "y-wall-shear": 0 * x}
        return flow | still | {"pressure": slope * swing * y - x}

    times = 3 + np.arange(40) / (12.3 * frequency) if frequency else (0.0,)
    mesh = annulus(np.linspace(radius, 3, 6), sectors)
    known = {"density": 2.0, "inflow": (1.0, 0.0), "reference": Reference(2.0, 1.0, 1.0, 1.0)}
    return case_on(mesh, fields, times, body=("cylinder",), **known)


def steady_designs():
    rows = [{"slope": slope, "radius": r} for slope in (1.0, 2.0, 3.0) for r in (0.4, 0.5, 0.6)]
    table = pd.DataFrame(rows).rename(index="run{}".format)
    return fit_designs(Designs("tilted", table, [tilted(**row) for row in rows]))


def periodic_designs():
    """The parameter is the frequency, and each run has a phase of its own."""
    table = pd.DataFrame({"frequency": [1, 1.3, 1.6, 2]}).rename(index="run{}".format)
    cases = [tilted(1, frequency=f, phase=5 * f) for f in table["frequency"]]
    return fit_designs(Designs("tilted", table.add_suffix("_hz"), cases))


def model_of(case, times, gain=1.0, **extras):
    """A least-squares fit on two harmonics, with all that varies in time multiplied by `gain`."""
    times = np.asarray(times, float)
    basis = Harmonics(FREQUENCY, 0 if case.conditions.steady else 2, start=times[0])
    modes = {}
    for zone in (None, *case.geometry.boundaries):
        for name in primitive(2) if zone is None else case.snapshot().names(zone):
            values = [snapshot.field(name, zone) for snapshot in case.snapshots(times)]
            shapes = np.linalg.lstsq(basis(times), values)[0]
            shapes[1:] *= gain
            modes.setdefault(zone, {})[name] = Modes(shapes)
    return Model(
        "fit",
        case.geometry,
        case.conditions,
        method="pod",
        times=times,
        basis=basis,
        modes=modes,
        **extras,
    )
