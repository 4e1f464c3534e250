"""One field of every run side by side, and its POD."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.designs.conditions import scale_of
from fluent_rom.rom.designs.cycle import with_harmonics
from fluent_rom.rom.designs.model import LEVEL, NODES, Basis
from fluent_rom.rom.designs.morph import carried
from fluent_rom.rom.designs.regression import Regression, regress
from fluent_rom.rom.designs.runs import Run

MOST_MODES = 48
TRUNCATION = 1e-6  # modes smaller than this, beside the field, are round-off


@dataclass(frozen=True, eq=False)
class Stack:
    """One field of every run, in the run's own scales: `mean`, and each run's row of `changes`."""

    zone: str | None
    name: str
    mean: Array
    changes: Array
    mirror: Array | None = None  # the image of each place

    @classmethod
    def of(cls, zone: str | None, name: str, values: Sequence[Array]) -> "Stack":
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

    def halves(self) -> list["Stack"]:
        """The symmetric and the antisymmetric part, or without a mirror the whole."""
        if self.mirror is None:
            return [self]
        images = self.changes[:, self.mirror]
        return [replace(self, changes=(self.changes + s * images) / 2) for s in (1, -1)]

    @cached_property
    def grams(self) -> list[Array]:
        return [half.gram for half in self.halves()]

    def pod(self, gram: Array) -> tuple[Array, Array]:
        """Coefficients as (run, mode), and each mode as a mix of those runs."""
        gram = gram - gram.mean(axis=0)
        energies, vectors = np.linalg.eigh(gram - gram.mean(axis=1, keepdims=True))
        # Node positions are exact, and their size depends on where the origin is.
        least = 1e-13 * energies[-1] if self.name == NODES else TRUNCATION**2 * self.sizes.mean()
        kept = np.flatnonzero(energies > max(least, 1e-13 * energies[-1], 0))[::-1][:MOST_MODES]
        norms = np.sqrt(energies[kept])
        return vectors[:, kept] * norms, (vectors[:, kept] / norms).T


def regress_modes(
    inputs: Array, scalars: Array, stacks: Sequence[Stack], rows: Array
) -> tuple[Regression, list[list[Array]]]:
    """From the runs `rows`. Also gives the modes of each half of each stack, as mixes of them."""
    pods = [[stack.pod(gram[np.ix_(rows, rows)]) for gram in stack.grams] for stack in stacks]
    fields = [coefficients for halves in pods for coefficients, _ in halves]
    shaped = bool(stacks) and stacks[-1].name == NODES
    regression = regress(inputs[rows], scalars[rows], fields, shaped)
    return regression, [[mixes for _, mixes in halves] for halves in pods]


def interpolate(
    inputs: Array, scalars: Array, stacks: Sequence[Stack]
) -> tuple[Regression, list[Basis]]:
    """The scalars, then the coefficients of each basis, as functions of the parameters."""
    regression, mixes = regress_modes(inputs, scalars, stacks, np.arange(len(inputs)))
    bases, first = [], scalars.shape[1]
    for stack, own in zip(stacks, mixes, strict=True):
        pairs = zip(own, stack.halves(), strict=True)
        modes = np.vstack([mix.astype(half.changes.dtype) @ half.changes for mix, half in pairs])
        bases.append(Basis(stack.zone, stack.name, stack.mean, modes, first))
        first += len(modes)
    return regression, bases


def stacks_of(runs: Sequence[Run], numbers: pd.DataFrame) -> list[Stack]:
    """The fields that every run has, then the nodes if they move."""
    stacks, count = [], max(run.basis.count for run in runs)
    models = [
        run.model.modes if run.common is run.model.geometry else carried(run.model, run.common)
        for run in runs
    ]
    for zone, named in models[0].items():
        for name in named:
            if not all(name in model.get(zone, ()) for model in models):
                continue
            values = []
            for model, own in zip(models, numbers.to_dict("records"), strict=True):
                modes = model[zone][name]
                shapes = with_harmonics(modes.shapes, count)
                shapes[0] += modes.level - (own[LEVEL] if name == PRESSURE else 0)
                values.append(shapes / float(scale_of(name, own)))
            stacks.append(Stack.of(zone, name, values))
    nodes = [run.common.nodes for run in runs if isinstance(run.common, Mesh)]
    if len(nodes) == len(models) and any(not np.array_equal(nodes[0], own) for own in nodes):
        stacks.append(Stack.of(None, NODES, nodes))
    return stacks
