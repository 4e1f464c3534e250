"""Exact solutions of the Navier-Stokes equations at unit density, for NumPy or torch, as cases."""

from dataclasses import replace

import numpy as np
from exact import rectangle
from made_flows import case_on

from fluent_rom.flow.fields import primitive
from fluent_rom.rom.recipe import Recipe

VISCOSITY = 1 / 40
DRIFT = 0.5  # of the Kovasznay wake across the stream; its wavelength is 1, so also in Hz
SMALL = Recipe(width=32, blocks=1, bumps=48, batch=256, residual_batch=64, residual_times=10)


def kovasznay(x, t, lib=np, drift=0.0):
    """Seen from a frame that moves across the stream, this steady wake is periodic."""
    rate = 0.5 / VISCOSITY - (0.25 / VISCOSITY**2 + 4 * np.pi**2) ** 0.5
    fade, phase = lib.exp(rate * x[..., 0]), 2 * np.pi * (x[..., 1] - drift * t)
    v = drift + rate / (2 * np.pi) * fade * lib.sin(phase)
    return 1 - fade * lib.cos(phase), v, (1 - fade**2) / 2 + 0 * t


def drifting_kovasznay(x, t, lib=np):
    return kovasznay(x, t, lib, DRIFT)


def taylor_green(x, t, lib=np):
    fade, (a, b) = lib.exp(-2 * VISCOSITY * t), (x[..., 0], x[..., 1])
    pressure = fade**2 * (lib.cos(2 * a) + lib.cos(2 * b)) / 4
    return fade * lib.sin(a) * lib.cos(b), -fade * lib.cos(a) * lib.sin(b), pressure


def ethier_steinman(x, t, lib=np, a=np.pi / 4, d=np.pi / 2):
    def component(i):
        p, q, r = (x[..., (i + k) % 3] for k in range(3))
        shape = lib.exp(a * p) * lib.sin(a * q + d * r) + lib.exp(a * r) * lib.cos(a * p + d * q)
        return -a * shape * lib.exp(-VISCOSITY * d**2 * t + 0 * p)

    velocity = [component(i) for i in range(3)]
    return *velocity, -sum(part**2 for part in velocity) / 2


def named(solution):
    return lambda x, t: dict(zip(primitive(x.shape[1]), solution(x, t), strict=True))


def open_box(x, y):
    """A mesh whose sides are all inlets, since the exact solutions flow through them."""
    mesh = rectangle(x, y, sides="velocity-inlet")
    mesh.face_zones["outlet"] = replace(mesh.face_zones["outlet"], kind="velocity-inlet")
    return mesh


def wake_case(times=(0.0,), fields=None, **conditions):
    mesh = open_box(np.linspace(0, 1.5, 31), np.linspace(-0.5, 0.5, 25))
    conditions = {"density": 1.0, "viscosity": VISCOSITY} | conditions
    return case_on(mesh, fields or named(drifting_kovasznay), times, **conditions)


def errors(model, solution, time):
    """Relative L2 errors in the cells, with the pressure counted from its mean."""
    true = np.column_stack(solution(model.geometry.centres, time))
    found = model.array(times=time)[0]
    for values in (true, found):
        values[:, -1] -= values[:, -1].mean()
    return np.linalg.norm(found - true, axis=0) / np.linalg.norm(true, axis=0)
