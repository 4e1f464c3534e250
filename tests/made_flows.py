"""Small 3-D meshes of every cell shape, and a model and a case with known fields."""

from functools import partial

import numpy as np
from exact import annulus

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Boundary, Conditions, Reference
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import CellZone, Faces, FaceZone, Mesh
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.model import Model, Modes


def mesh_of(cells, rng=None):
    """A mesh from cells that are lists of outward loops of positions; `rng` shuffles it."""
    numbers, faces = {}, {}
    for cell, loops in enumerate(cells):
        for loop in loops:
            nodes = [numbers.setdefault(tuple(point), len(numbers)) for point in loop]
            turned = np.roll(nodes[::-1], rng.integers(9) if rng else 0)
            faces.setdefault(frozenset(nodes), [turned]).append(cell)

    def zone(name, kind, entries):
        entries = [entries[i] for i in rng.permutation(len(entries))] if rng else entries
        loops, *sides = zip(*entries, strict=True)
        offsets = np.cumsum([0, *map(len, loops)])
        load = partial(Faces, offsets, np.concatenate(loops), *map(np.array, sides))
        return FaceZone(name, kind, len(loops), load)

    zones = [zone("skin", "wall", [face for face in faces.values() if len(face) == 2])]
    if inner := [face for face in faces.values() if len(face) == 3]:
        zones.append(zone("interior", "interior", inner))
    nodes = np.array(list(numbers), float)
    return Mesh(3, lambda: nodes, [CellZone("air", "fluid", 0, len(cells))], zones)


def prism(outline, bottom, top):
    """The loops of a counter-clockwise outline, extruded along z."""
    low, high = ([(x, y, z) for x, y in outline] for z in (bottom, top))
    sides = [[low[i - 1], low[i], high[i], high[i - 1]] for i in range(len(outline))]
    return [low[::-1], high, *sides]


def cone(base, tip):
    """The loops of a cone over a base that turns towards its tip."""
    return [base[::-1], *([base[i - 1], base[i], tip] for i in range(len(base)))]


THREE_PERIODS = np.arange(24) / 8
SQUARE = [(0, 0), (1, 0), (1, 1), (0, 1)]
TRIANGLE = [(1, 0), (2, 0), (1, 1)]
EVERY_SHAPE = [  # loops, VTK's type, volume
    (prism(SQUARE, 0, 1), "HEXAHEDRON", 1),
    (prism([(0, 0), (0, 1), (-1, 1), (-2, 0.5), (-1, 0)], 0, 1), "POLYHEDRON", 1.5),
    (prism(TRIANGLE, 0, 1), "WEDGE", 1 / 2),
    (cone([(x, y, 1) for x, y in SQUARE], (0.5, 0.5, 2)), "PYRAMID", 1 / 3),
    (cone([(x, y, 1) for x, y in TRIANGLE], (1.2, 0.2, 2)), "TETRA", 1 / 6),
    (prism(SQUARE, -2, 0), "HEXAHEDRON", 2),
]


def case_on(geometry, fields, times=(0.0,), **conditions):
    """A case with `fields(centres, time)` in its cells and on each boundary."""
    geometry_at = geometry if callable(geometry) else lambda time: geometry

    def snapshot(time):
        now = geometry_at(time)
        on_faces = {zone: fields(now.surface(zone).centres, time) for zone in now.boundaries}
        return ArraySnapshot(now, time, {None: fields(now.centres, time)} | on_faces)

    conditions = Conditions(steady=len(times) == 1, **conditions)
    return Case("made", geometry_at(times[0]), conditions, [snapshot(time) for time in times])


def waves(centres, time):
    """A pattern that travels along x once a second, at atmospheric pressure."""
    phase = centres[:, 0] + centres[:, 1] / 2 - 2 * np.pi * time
    fields = {f"{axis}-velocity": np.sin(phase + i) for i, axis in enumerate("xyz")}
    fields = dict(list(fields.items())[: centres.shape[1]])
    return {"pressure": 101325 + 1e-3 * np.cos(phase)} | fields


def wavy_cylinder(times=THREE_PERIODS):
    def with_shear(centres, time):
        return waves(centres, time) | {f"{axis}-wall-shear": 0 * centres[:, 0] for axis in "xy"}

    return case_on(
        annulus(np.geomspace(0.5, 8, 9), 24),
        with_shear,
        times,
        density=1.0,
        viscosity=0.01,
        inflow=(1.0, 0.0),
        boundaries={"inlet": Boundary(velocity=(1.0, 0.0))},
        body=("cylinder",),
        reference=Reference(density=1.0, velocity=1.0, area=1.0, length=1.0),
    )


def least_squares_model(case, frequency=1.0, count=1, times=None):
    times = case.times if times is None else times
    basis = Harmonics(frequency, count, start=float(times[0]))

    def modes(name, zone):
        values = np.array([snapshot.field(name, zone) for snapshot in case.snapshots(times)])
        level = float(values.mean())
        return Modes(np.linalg.lstsq(basis(times), values - level)[0].astype("f4"), level)

    last = case.snapshot()
    every = {z: {n: modes(n, z) for n in last.names(z)} for z in (None, *case.conditions.body)}
    return Model(
        "fitted",
        case.geometry,
        case.conditions,
        method="pod",
        times=times,
        basis=basis,
        modes=every,
    )
