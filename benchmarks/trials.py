"""What the accuracy benchmark runs: each protocol's data, and each contender's fit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from flows import folder

import fluent_rom as fr
from fluent_rom.flow.case import Case
from fluent_rom.flow.fields import PRESSURE, Array, components, primitive
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.sampling import LatinHypercube

# From the case so far, to the case that the fit gets and more keywords for `fit`.
Shaping = Callable[[Case, np.random.Generator], tuple[Case, dict[str, Any]]]


@dataclass(frozen=True)
class Protocol:
    """The fit sees the first `snapshots`, but not `scored`, whose fields give the errors."""

    flow: str
    snapshots: int = 51
    scored: int = 55
    options: Mapping[str, Any] = field(default_factory=lambda: lhs(1000))
    shaping: Shaping = lambda case, _: (case, {})

    def given(self, seed: int) -> tuple[Case, dict[str, Any]]:
        case = fr.open_case(folder(self.flow))
        if not case.conditions.steady:
            kept = [s for i, s in enumerate(case.stored[: self.snapshots]) if i != self.scored]
            case = holding(case, kept)
        case, more = self.shaping(case, np.random.default_rng([seed, 1]))
        return case, {**self.options, **more}


def lhs(count: int) -> dict[str, Any]:
    return {"samples": count, "sampling": "lhs"}


def holding(case: Case, snapshots: list[Snapshot]) -> Case:
    """Without its report files, which run on past the snapshots."""
    return Case(case.name, case.geometry, case.conditions, snapshots)


def altered(change: Callable[[str, str | None, Array, np.random.Generator], Any]) -> Shaping:
    """`change(name, zone, values, rng)` gives a field's new values, or None to leave it out."""

    def shaping(case: Case, rng: np.random.Generator) -> tuple[Case, dict[str, Any]]:
        def of_zone(snapshot: Snapshot, zone: str | None) -> dict[str, Array]:
            new = {n: change(n, zone, snapshot.field(n, zone), rng) for n in snapshot.names(zone)}
            return {name: values for name, values in new.items() if values is not None}

        zones = [None, *case.geometry.boundaries]
        snapshots = [
            ArraySnapshot(s.geometry, s.time, {zone: of_zone(s, zone) for zone in zones})
            for s in case.stored
        ]
        return holding(case, snapshots), {}

    return shaping


def table(snapshot: Snapshot, names: list[str], rows: Array, zone: str | None = None) -> Any:
    geometry = snapshot.geometry
    points = geometry.surface(zone).centres if zone else geometry.centres
    columns = ["flow-time", *components("coordinate", geometry.dimension), *names]
    values = [np.full(len(rows), snapshot.time), points[rows], snapshot.fields(names, zone)[rows]]
    return pd.DataFrame(np.column_stack(values), columns=columns)


def probes(count: int, taps: int, proposed: bool = False) -> Shaping:
    """A table of fixed probes and evenly spaced pressure taps, beside a case without data."""

    def shaping(case: Case, rng: np.random.Generator) -> tuple[Case, dict[str, Any]]:
        mesh, body = case.mesh, case.conditions.body[0]
        chances = mesh.volumes**0.3
        cells = rng.choice(len(chances), count, replace=False, p=chances / chances.sum())
        if proposed:
            points = fr.propose_probes(case, count).to_numpy()
            cells = np.linalg.norm(points[:, None] - mesh.centres, axis=2).argmin(axis=1)
        faces = np.linspace(0, mesh.face_zones[body].count, taps, endpoint=False).astype(int)
        parts = [table(s, primitive(2), cells) for s in case.stored]
        parts += [table(s, [PRESSURE], faces, body) for s in case.stored]
        return holding(case, []), {"data": pd.concat(parts, ignore_index=True)}

    return shaping


def velocities(count: int, viscosity_factor: float) -> Shaping:
    """A table of `count` velocities in all, beside a case with no data and a wrong viscosity."""

    def shaping(case: Case, rng: np.random.Generator) -> tuple[Case, dict[str, Any]]:
        names = components("velocity", 2)
        sampler = LatinHypercube(names, count // len(case.stored), rng)
        data = pd.concat(table(s, names, sampler.take(s).place) for s in case.stored)
        viscosity = viscosity_factor * case.conditions.viscosity
        return holding(case, []).with_conditions(viscosity=viscosity), {"data": data}

    return shaping


def with_noise(name: str, zone: str | None, values: Array, rng: np.random.Generator) -> Array:
    return values if zone else values + 0.05 * values.std() * rng.normal(size=len(values))


def sprung(case: Case, _: np.random.Generator) -> tuple[Case, dict[str, Any]]:
    structure = replace(case.conditions.structure, mass=2.0)
    return case.with_conditions(structure=structure), {"infer": ["damping", "stiffness"]}


PAPER = Protocol("cylinder_re300")
VIBRATION = Protocol("viv_re1000", scored=100, options=lhs(7000), shaping=sprung)
PROTOCOLS = {
    "paper": PAPER,
    "full fields": replace(PAPER, options={}),
    "no wall shear": replace(
        PAPER, shaping=altered(lambda n, z, v, _: None if "shear" in n else v)
    ),
    "ellipse": Protocol("ellipse_shedding"),
    "Re 180": Protocol("re_sweep_180", 25, 27),
    "100 probes": replace(PAPER, options={}, shaping=probes(100, 20)),
    "100 proposed probes": replace(PAPER, options={}, shaping=probes(100, 20, proposed=True)),
    "40 probes": replace(PAPER, options={}, shaping=probes(40, 30)),
    "noise": replace(PAPER, shaping=altered(with_noise)),
    "no pressure": replace(PAPER, shaping=altered(lambda n, z, v, _: None if n == PRESSURE else v)),
    "viscosity": Protocol("re_sweep_100", 30, 30, {"infer": ["viscosity"]}, velocities(5000, 3)),
    "start-up": Protocol("cylinder_startup", 121, 60),
    "settled": Protocol("cylinder_startup", 119, 120),
    "3-D": Protocol("re_sweep_100_3d", 25, 27, lhs(3000)),
    "aerofoil": Protocol("aerofoil", 1, 0, {"samples": 2000}),
    "vibration": VIBRATION,
    "other stiffness": replace(VIBRATION, flow="viv_stiff"),
}
METHODS: dict[str, str | Recipe] = {
    **{name: name for name in ("respinn", "paper", "pinn", "pod")},
    "no finish on the mesh": Recipe(polish=False),
    "no residual": Recipe(polish=False, residual_weight=0),
    "no skip connections": Recipe(polish=False, shortcuts=False),
    "Adam only": Recipe(polish=False, optimiser="adam", learning_rate=0.005),
}
