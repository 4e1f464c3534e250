"""One field of every run side by side, and its POD."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.designs.conditions import scale_of
from fluent_rom.rom.designs.cycle import with_harmonics
from fluent_rom.rom.designs.model import LEVEL, NODES, Basis
from fluent_rom.rom.designs.morph import carried
from fluent_rom.rom.designs.runs import Run

MOST_MODES = 48
TRUNCATION = 1e-6  # modes smaller than this, beside the field, are round-off


@dataclass(eq=False)
class Stack:
    """One field of every run, in the run's own scales: `mean`, and each run's row of `changes`."""

    zone: str | None
    name: str
    mean: Array
    changes: Array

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
