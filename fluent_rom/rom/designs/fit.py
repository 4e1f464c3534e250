"""`fit_designs`: a reduced basis for each field, and Gaussian processes for its coefficients."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.scores import NEGLIGIBLE, outlet_level
from fluent_rom.rom.designs.conditions import numbers_of, own_references, scale_of
from fluent_rom.rom.designs.cycle import probe_places, with_harmonics
from fluent_rom.rom.designs.model import HEADLINE, LEVEL, NODES, Basis, DesignModel
from fluent_rom.rom.designs.quantities import quantities_of
from fluent_rom.rom.designs.regression import regress
from fluent_rom.rom.designs.runs import Run, central, share_mesh, usable_runs

MOST_MODES = 48
TRUNCATION = 1e-6  # modes smaller than this, beside the field, are round-off
MOST_SINGLY, FOLDS = 32, 8  # more designs than that are left out in groups
STANDS_OUT, MATTERS = 10, 0.01  # a miss of so many standard deviations, and of this relative size


def fit_designs(
    designs: Designs,
    *,
    fields: Sequence[str] = (),
    progress: Callable[[str, float], None] | None = None,
    samples: int | None = None,
    sampling: str = "auto",
    budget: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> DesignModel:
    """Model steady or periodic designs from their full fields, with further `fields` if named."""
    started, notes = time.monotonic(), list(designs.notes)
    probes = probe_places(designs.cases[0])
    runs = usable_runs(designs, fields, probes, notes, progress or (lambda *_: None))
    table = designs.table.loc[[run.name for run in runs]]
    varies = table.nunique() > 1
    if len(runs) < varies.sum() + 2 or not varies.any():
        raise InputError(
            f"{designs.name} has {len(runs)} usable runs that differ in {varies.sum()} parameters. "
            "A model needs a parameter, and two more runs than parameters; --run picks one run. "
            + " ".join([note for note in notes if "left out" in note.lower()][:2])
        )
    inputs = table.loc[:, varies].to_numpy(float)
    own, turning, said = own_references({run.name: run.model.conditions for run in runs})
    for run, conditions in zip(runs, own, strict=True):
        run.model.conditions = conditions
    base = central(runs)
    found = {run: quantities_of(run.model, run.case) for run in runs}
    notes += said + [f"{base.name}: {note}" for note in found[base][1]]
    quantities = pd.DataFrame([values for values, _ in found.values()]).dropna(axis=1)
    quantities = quantities.drop(columns=table.columns, errors="ignore")
    numbers = pd.DataFrame(map(_numbers, runs)).dropna(axis=1)
    columns = {name: column.to_numpy() for name, column in numbers.items()}
    scales = np.array([np.broadcast_to(scale_of(n, columns), len(runs)) for n in quantities]).T
    scales = scales.reshape(quantities.shape)
    scalars = np.hstack([numbers, quantities / scales])

    remeshed = share_mesh(runs, notes)
    stacks = _stacks(runs, numbers)
    everyone = np.arange(len(runs))
    reduced = [stack.reduced(everyone) for stack in stacks]
    regression = regress(inputs, scalars, [values for values, _ in reduced])
    firsts = np.cumsum([scalars.shape[1], *(len(weights) for _, weights in reduced)])
    bases = [s.basis(w, int(i)) for s, (_, w), i in zip(stacks, reduced, firsts, strict=False)]

    scored = [stack for stack in stacks if stack.zone is None]
    misses, mixes, foreseen = _leave_out(inputs, scalars[:, numbers.shape[1] :], scored)
    errors = pd.DataFrame(_field_errors(scored, mixes, base), table.index)
    missed = pd.DataFrame(misses * scales, table.index, quantities.columns)
    errors = errors.join(missed.filter(HEADLINE).abs() / _sizes(quantities)).dropna(axis=1)
    if "cl_amplitude" in errors:  # the mean lift of a cycle is often zero, and would flatter
        errors = errors.drop(columns="cl")
    if len(runs) >= 2 * inputs.shape[1] + 4:  # fewer foresee too little
        notes += _outliers(errors.iloc[:, 0], foreseen)
    singly = len(runs) <= MOST_SINGLY
    card: dict[str, Any] = {
        "held_out": {
            "on": f"each of {len(runs)} designs, left out "
            + ("in turn" if singly else f"in {FOLDS} groups"),
            "errors": ((errors**2).mean() ** 0.5).to_dict(),
            "by_design": errors.to_dict("index"),
        },
        "quantity_errors": ((missed**2).mean() ** 0.5).to_dict(),
        "results": quantities.set_axis(table.index).to_dict("index"),
        "parameters_stated": not designs.files,  # by the cases, and not by a table
        "remeshed": remeshed,
        "seconds": time.monotonic() - started,
    }
    return DesignModel(
        name=designs.name,
        parameters=list(table.columns[varies]),
        fixed=table.loc[:, ~varies].iloc[0].to_dict(),
        cases=list(table.index),
        geometry=base.model.geometry,
        conditions=replace(base.model.conditions, time_step=None),
        turning=turning,
        numbers=list(numbers),
        quantities=list(quantities),
        bases=bases,
        regression=regression,
        width=float(stdtrit(len(runs) - 1, 0.975)),
        probes=probes,
        card=card,
        notes=notes,
        sources=designs.sources,
    )


def _numbers(run: Run) -> dict[str, float]:
    model = run.model
    level = outlet_level(model, model.snapshot()) if model.conditions.steady else None
    if level is None:
        given = [b.pressure for b in model.conditions.boundaries.values() if b.pressure is not None]
        pressure = model.modes[None][PRESSURE]
        level = given[0] if given else pressure.level + float(pressure.shapes[0].mean())
    return numbers_of(model.conditions) | {LEVEL: level}


@dataclass(eq=False)
class _Stack:
    """One field of every run, in the run's own scales: `mean`, and each run's row of `changes`."""

    zone: str | None
    name: str
    mean: Array
    changes: Array

    @classmethod
    def of(cls, zone: str | None, name: str, values: Sequence[Array]) -> "_Stack":
        mean = np.mean(values, axis=0, dtype=float).astype(values[0].dtype)
        return cls(zone, name, mean, np.array([(each - mean).ravel() for each in values]))

    def inner(self, one: Array, other: Array) -> Array:
        """Products of rows, averaged over a cycle, where a harmonic has half the mean's weight."""
        total = np.zeros((len(one), len(other)))
        blocks = 1 if self.name == NODES else len(self.mean)
        for i, (a, b) in enumerate(
            zip(np.hsplit(one, blocks), np.hsplit(other, blocks), strict=True)
        ):
            total += a.astype(float) @ b.T.astype(float) / (2 if i else 1)
        return total

    @cached_property
    def gram(self) -> Array:
        return self.inner(self.changes, self.changes)

    @cached_property
    def sizes(self) -> Array:
        """The squared norm of each run's field."""
        mean = self.mean.reshape(1, -1)
        return self.gram.diagonal() + self.inner(mean, 2 * self.changes + mean)[0]

    def reduced(self, rows: Array) -> tuple[Array, Array]:
        """The POD of some runs: coefficients (run, mode), and each mode as a mix of runs."""
        gram = self.gram[np.ix_(rows, rows)]
        gram = gram - gram.mean(axis=0)
        energies, vectors = np.linalg.eigh(gram - gram.mean(axis=1, keepdims=True))
        # Node positions are exact, and their size depends on where the origin is.
        least = 1e-13 * energies[-1] if self.name == NODES else TRUNCATION**2 * self.sizes.mean()
        kept = np.flatnonzero(energies > max(least, 1e-13 * energies[-1], 0))[::-1][:MOST_MODES]
        norms = np.sqrt(energies[kept])
        return vectors[:, kept] * norms, (vectors[:, kept] / norms).T

    def basis(self, mixes: Array, first: int) -> Basis:
        modes = mixes.astype(self.changes.dtype) @ self.changes
        return Basis(self.zone, self.name, self.mean, modes, first)


def _stacks(runs: Sequence[Run], numbers: pd.DataFrame) -> list[_Stack]:
    """The fields that every run has, then the nodes if they move."""
    models, stacks = [run.model for run in runs], []
    count = max(len(model.modes[None][PRESSURE].shapes) // 2 for model in models)
    for zone, named in models[0].modes.items():
        for name in named:
            if not all(name in model.modes.get(zone, ()) for model in models):
                continue
            values = []
            for model, own in zip(models, numbers.to_dict("records"), strict=True):
                modes = model.modes[zone][name]
                shapes = with_harmonics(modes.shapes, count)
                shapes[0] += modes.level - (own[LEVEL] if name == PRESSURE else 0)
                values.append(shapes / float(scale_of(name, own)))
            stacks.append(_Stack.of(zone, name, values))
    nodes = [model.mesh.nodes for model in models if model.mesh]
    if len(nodes) == len(models) and any(not np.array_equal(nodes[0], own) for own in nodes):
        stacks.append(_Stack.of(None, NODES, nodes))
    return stacks


def _leave_out(
    inputs: Array, scalars: Array, stacks: Sequence[_Stack]
) -> tuple[Array, Array, Array]:
    """Bases, kernels and all, fitted anew without each design and asked for it.

    Gives the misses of the scalars, each stack's miss as a mix of runs, and the relative error
    that was foreseen for the first stack.
    """
    count = len(inputs)
    folds = np.arange(count) % (count if count <= MOST_SINGLY else FOLDS)
    misses, foreseen = np.zeros_like(scalars), np.zeros(count)
    mixes = np.tile(-np.eye(count), (len(stacks), 1, 1))
    for fold in np.unique(folds):
        seen, hidden = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        reduced = [stack.reduced(seen) for stack in stacks]
        outputs = [scalars[seen], *(values for values, _ in reduced)]
        regression = regress(inputs[seen], outputs[0], outputs[1:])
        means, deviations = regression.mean_and_deviation(inputs[hidden])
        cuts = np.cumsum([part.shape[1] for part in outputs])
        first, *rest = np.hsplit(means, cuts[:-1])
        misses[hidden] = first - scalars[hidden]
        foreseen[hidden] = np.linalg.norm(deviations[:, cuts[0] : cuts[1]], axis=1)
        for mix, coefficients, (_, weights) in zip(mixes, rest, reduced, strict=True):
            mix[np.ix_(hidden, seen)] += 1 / len(seen) + coefficients @ weights
    return misses, mixes, foreseen / np.sqrt(stacks[0].sizes.mean() or 1)


def _field_errors(stacks: Sequence[_Stack], mixes: Array, base: Run) -> dict[str, Array]:
    """For each design as `score` defines them; of the wall, its largest miss over its size."""
    errors, mesh = {}, base.model.mesh
    velocity = components("velocity", 3)
    speeds = sum(stack.sizes for stack in stacks if stack.name in velocity)
    for stack, mix in zip(stacks, mixes, strict=True):
        if stack.name != NODES:
            faint = (stack.name in velocity) & (stack.sizes < NEGLIGIBLE**2 * speeds)
            sizes = np.where(faint, speeds, stack.sizes)
            squares = np.abs((mix @ stack.gram * mix).sum(axis=1))
            errors[stack.name] = np.sqrt(squares / np.where(sizes > 0, sizes, np.nan))
        elif mesh and (walls := base.model.conditions.body or mesh.walls):
            nodes = np.unique(np.concatenate([mesh.faces(wall).nodes for wall in walls]))
            moves = stack.changes.reshape(-1, *stack.mean.shape)[:, nodes]
            largest = np.linalg.norm(np.tensordot(mix, moves, 1), axis=2).max(axis=1)
            errors["wall"] = largest / np.ptp(mesh.nodes[nodes], axis=0).max()
    return errors


def _sizes(quantities: pd.DataFrame) -> pd.Series:
    """What a quantity's error is relative to: its rms, and for lift that of the whole force."""
    sizes = (quantities.filter(HEADLINE) ** 2).mean() ** 0.5
    if "cl" in sizes:
        sizes["cl"] = np.hypot(sizes["cd"], sizes["cl"])
        if sizes["cd"] < NEGLIGIBLE * sizes["cl"]:
            sizes["cd"] = sizes["cl"]
    return sizes.where(sizes > 0)


def _outliers(errors: pd.Series, foreseen: Array) -> list[str]:
    """A bad run spoils the others' errors too, but only without it is the model sure of itself."""
    return [
        f"{name} is unlike the other designs, which miss its {errors.name} by "
        f"{100 * error:.2g} %. Check that it converged, or add runs near it."
        for name, error in errors[errors > np.maximum(STANDS_OUT * foreseen, MATTERS)].items()
    ]
