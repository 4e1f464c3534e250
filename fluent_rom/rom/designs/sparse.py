"""What a trained network adds to runs that had no full fields."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.rom.designs.conditions import scale_of
from fluent_rom.rom.designs.cycle import rise_of, with_harmonics
from fluent_rom.rom.designs.model import LEVEL, Basis
from fluent_rom.rom.designs.morph import carried
from fluent_rom.rom.designs.polynomials import terms
from fluent_rom.rom.designs.quantities import quantities_of_all
from fluent_rom.rom.designs.runs import Run
from fluent_rom.rom.model import Model, Modes

if TYPE_CHECKING:
    from fluent_rom.rom.designs.learn import Learned


def _filled(
    run: Run, learned: "Learned", mix: Array, numbers: dict[str, float], gain: float
) -> Model:
    """A run's own boundaries, with the network's fields times `gain` in its cells."""
    own = run.model
    count = max(run.basis.count, learned.shapes.shape[2] // 2)
    cells = {
        name: Modes(
            with_harmonics(np.tensordot(mix, shapes, 1), count) * gain * scale_of(name, numbers),
            numbers[LEVEL] * (name == PRESSURE),
        )
        for name, shapes in zip(learned.names, learned.shapes, strict=True)
    }
    basis = replace(run.basis, count=count)

    def model(geometry: Geometry, modes: Mapping[str | None, Mapping[str, Modes]]) -> Model:
        parts = {"method": "respinn", "times": own.times, "basis": basis, "modes": modes}
        return Model(own.name, geometry, own.conditions, **parts)  # type: ignore[arg-type]

    if run.common is not own.geometry:
        cells = carried(model(run.common, {None: cells}), own.geometry)[None]
    rim = {
        zone: {name: Modes(with_harmonics(m.shapes, count), m.level) for name, m in named.items()}
        for zone, named in own.modes.items()
    }
    return model(own.geometry, rim | {None: cells})


def results_of(
    runs: Sequence[Run], learned: "Learned", inputs: Array, numbers: pd.DataFrame, probes: Array
) -> tuple[pd.DataFrame, pd.DataFrame, Array, list[str]]:
    """Each run's quantities, the network's share in their errors, and when lift rises; and notes.

    That share is how far a quantity moves when the fields are off by their tested error. All runs
    have it in common, so leaving one out would not show it. Stored boundary values have none.
    """
    own = list(zip(terms(inputs, inputs, learned.powers), numbers.to_dict("records"), strict=True))

    def models(gain: float) -> Iterator[Model]:
        return (_filled(run, learned, *row, gain) for run, row in zip(runs, own, strict=True))

    found, notes = quantities_of_all(runs, models(1))
    error = np.nan_to_num(((learned.errors**2).mean() ** 0.5).max())
    change = (quantities_of_all(runs, models(1 + error))[0] - found).abs()
    # An error in the stresses turns the force as readily as it stretches it.
    for drag, lift in (("cd", "cl"), ("cd_body", "cl_body"), ("drag", "lift")):
        if drag in change and lift in change:
            change[drag] = change[lift] = np.hypot(change[drag], change[lift])
    if runs[0].basis.count:
        rises = [rise_of(m, run.basis, probes) for m, run in zip(models(1), runs, strict=True)]
        return found, change, rises[0] + (np.array(rises) - rises[0] + 0.5) % 1 - 0.5, notes
    return found, change, np.empty(0), notes


def network_bases(learned: "Learned", count: int, first: int) -> list[Basis]:
    """With `count` harmonics. The polynomials follow the `first` outputs of the regression."""
    bases = []
    for name, shapes in zip(learned.names, learned.shapes, strict=True):
        mean, *modes = (with_harmonics(each, count) for each in shapes)
        bases.append(Basis(None, name, mean, np.reshape(modes, (len(modes), -1)), first))
    return bases
