"""The runs that one model can be made of, on one mesh. The others are named."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.conditions import listed
from fluent_rom.rom.designs.morph import bent, same_topology
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.model import Model


@dataclass(eq=False)
class Run:
    name: str
    point: Array  # its parameters
    case: Case
    model: Model  # without full fields, of its boundaries alone
    interior: Evidence | None  # what is known in place of full fields
    common: Geometry = field(init=False)  # its shape, on the central run's topology

    def __post_init__(self) -> None:
        self.common = self.model.geometry

    @property
    def basis(self) -> Harmonics:
        assert isinstance(self.model.basis, Harmonics)
        return self.model.basis

    @property
    def evidence(self) -> Evidence:
        assert self.interior is not None
        return self.interior


def usable_runs(
    designs: Designs,
    read: Callable[[int], tuple[Model, Evidence | None]],
    notes: list[str],
    progress: Callable[[str, float], None],
) -> list[Run]:
    """Without the runs that failed, repeat a design, or are in the rarer regime."""
    runs: dict[tuple[float, ...], Run] = {}
    rows = zip(designs.table.index, designs.table.to_numpy(float), designs.cases, strict=True)
    for done, (name, point, case) in enumerate(rows):
        progress(f"Reading {name}", done / len(designs.cases))
        if twin := runs.get(tuple(point)):
            notes.append(f"{name} is left out: it is a duplicate, with the design of {twin.name}.")
            continue
        try:
            if case.dimension != designs.cases[0].dimension:
                raise InputError(f"it is {case.dimension}-D, and {designs.table.index[0]} is not.")
            runs[tuple(point)] = Run(name, point, case, *read(done))
        except InputError as reason:
            notes.append(f"{name} is left out: {reason}")
        else:
            notes += [f"{name}: {note}" for note in case.notes]
    regimes = {r: "steady" if r.model.conditions.steady else "periodic" for r in runs.values()}
    usual = max(Counter(regimes.values()).items(), key=lambda pair: pair[1], default=("",))[0]
    if others := [run for run, regime in regimes.items() if regime != usual]:
        notes.append(
            f"Left out as another regime: {listed([run.name for run in others])} "
            f"({regimes[others[0]]}, and the rest {usual}). The model does not hold near them."
        )
    kept = [run for run, regime in regimes.items() if regime == usual]
    results: dict[tuple[int, ...], str] = {}
    for run in kept:
        values = [modes.shapes[0] for named in run.model.modes.values() for modes in named.values()]
        values += [run.interior.samples.values] if run.interior and run.interior.measured else []
        key = tuple(hash(each.tobytes()) for each in values)
        if key and (twin_name := results.setdefault(key, run.name)) != run.name:
            notes.append(f"{run.name} has the very values of {twin_name}. Is it a duplicate?")
    return kept


def central(runs: Sequence[Run]) -> Run:
    points = np.array([run.point for run in runs])
    offsets = (points - points.mean(axis=0)) / np.maximum(np.ptp(points, axis=0), 1e-300)
    return runs[int(np.linalg.norm(offsets, axis=1).argmin())]


def share_mesh(runs: Sequence[Run], notes: list[str]) -> bool:
    """Give every run's shape the central run's topology. Says whether that took a mapping."""
    base = central(runs)
    common = base.model.geometry
    if all(same_topology(common, run.model.geometry) for run in runs):
        return False
    folded = []
    for run in runs:
        if run is base:
            continue
        try:
            mesh = bent(common, run.model.geometry)
        except InputError as reason:
            raise InputError(f"{run.name} does not go with {base.name}: {reason}") from None
        run.common = mesh
        folded += [run.name] * bool(mesh.volumes.min() <= 0)
    notes.append(f"The meshes differ, so that of {base.name} is bent to each design's boundaries.")
    if folded:
        notes.append(f"Some of its cells fold over at {listed(folded)}: check the fields there.")
    return True
