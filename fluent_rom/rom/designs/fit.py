"""`fit_designs`: reduced bases and Gaussian processes, and one network where fields are sparse."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, primitive
from fluent_rom.flow.scores import outlet_level
from fluent_rom.rom.designs.conditions import numbers_of, own_references, scale_of
from fluent_rom.rom.designs.cycle import condensed, probe_places
from fluent_rom.rom.designs.leave_out import (
    field_errors,
    interval_widths,
    leave_out,
    outliers,
    quantity_errors,
    scope_of,
)
from fluent_rom.rom.designs.mirror import mirrored
from fluent_rom.rom.designs.model import LEVEL, RISE, DesignModel
from fluent_rom.rom.designs.quantities import quantities_of_all
from fluent_rom.rom.designs.resultant import FORCE, mean_force
from fluent_rom.rom.designs.runs import Run, central, share_mesh, usable_runs
from fluent_rom.rom.designs.sampled import SparseReader
from fluent_rom.rom.designs.sparse import network_bases, results_of
from fluent_rom.rom.designs.stacks import interpolate, stacks_of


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
    """Model steady or periodic designs, with further `fields` if named.

    Full fields are reduced and interpolated. With `samples`, or where the designs have probe data,
    one network learns the fields of all designs. The other keywords are for that network, and mean
    what they do in `fit`. Ctrl-C ends its training early, and gives the best model so far.
    """
    started, notes = time.monotonic(), list(designs.notes)
    if designs.data and samples is not None:
        raise InputError(f"{designs.name} has probe data, which are all used. Leave out --samples.")
    report, rng = progress or (lambda *_: None), np.random.default_rng(seed)
    probes = probe_places(designs.cases[0])
    names = list(dict.fromkeys([*primitive(probes.shape[1]), *fields]))
    sparse = samples is not None or bool(designs.data)
    runs = usable_runs(
        designs,
        SparseReader(designs, fields, probes, samples, sampling, rng)
        if sparse
        else lambda index: (condensed(designs.cases[index], names, probes), None),
        notes,
        report,
    )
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
    notes += said
    remeshed = share_mesh(runs, notes)
    numbers = pd.DataFrame(map(_numbers, runs)).dropna(axis=1)

    learned = None
    card: dict[str, Any] = {"parameters_stated": not designs.files, "remeshed": remeshed}
    if sparse:
        from fluent_rom.rom.designs.learn import learn

        deadline = None if budget is None else started + budget
        learned = learn(runs, inputs, numbers, deadline, steps, device, rng, report)
        card |= {"samples": samples, "sampling": sampling, "seed": seed, **learned.card}
        notes += learned.notes
        quantities, unsure, rises, caveats = results_of(runs, learned, inputs, numbers, probes)
        numbers = numbers.assign(**{RISE: rises} if len(rises) else {})
    else:
        quantities, caveats = quantities_of_all(runs, (run.model for run in runs))
        unsure = 0 * quantities
    notes += caveats
    quantities = quantities.drop(columns=table.columns, errors="ignore")
    columns = {name: column.to_numpy() for name, column in numbers.items()}
    scales = np.array([np.broadcast_to(scale_of(n, columns), len(runs)) for n in quantities]).T
    scales = scales.reshape(quantities.shape)
    scalars, unsure = (quantities / scales).to_numpy(), unsure[quantities.columns]

    base, stacks = central(runs), stacks_of(runs, numbers)
    if base.model.conditions.steady:
        stacks = mirrored(stacks, inputs, base.common)
    regression, bases = interpolate(inputs, np.hstack([numbers, scalars]), stacks)
    if learned:
        harmonics = max(run.basis.count for run in runs)
        bases = network_bases(learned, harmonics, len(regression.chosen)) + bases

    scored = [stack for stack in stacks if stack.zone is None]
    misses, stated, mixes, foreseen = leave_out(inputs, scalars, scored)
    missed = np.hypot(misses * scales, unsure).set_axis(table.index)
    errors = pd.DataFrame(field_errors(scored, mixes, base), table.index)
    errors = errors.join(quantity_errors(missed, quantities)).dropna(axis=1)
    if learned:
        errors, scope = learned.errors.dropna(axis=1).join(errors), learned.scope
    else:
        scope = scope_of(len(runs))
        if len(runs) >= 2 * inputs.shape[1] + 4:  # fewer foresee too little
            notes += outliers(errors.iloc[:, 0], foreseen)
    card |= {
        "held_out": {
            "on": scope,
            "errors": _rms(errors),
            "by_design": errors.to_dict("index"),
        },
        "mirrored": any(stack.mirror is not None for stack in stacks),
        "quantity_errors": _rms(missed),
        "results": quantities.set_axis(table.index).to_dict("index"),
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
        widths=interval_widths(misses, stated, remeshed or not base.model.conditions.steady),
        probes=probes,
        card=card,
        notes=notes,
        sources=designs.sources,
        powers=learned.powers if learned else None,
        doubts=_rms(unsure / scales),
    )


def _numbers(run: Run) -> dict[str, float]:
    model, level = run.model, _pressure_level(run)
    numbers = numbers_of(model.conditions) | {LEVEL: level}
    force = mean_force(model.geometry, model.modes, model.conditions.body, level)
    return numbers | dict(zip(FORCE, force / scale_of("drag", numbers), strict=False))


def _pressure_level(run: Run) -> float:
    """The outlet's, or else the mean of what is known."""
    model = run.model
    if model.conditions.steady and (level := outlet_level(model, model.snapshot())) is not None:
        return level
    for boundary in model.conditions.boundaries.values():
        if boundary.pressure is not None:
            return boundary.pressure
    for named in model.modes.values():
        if PRESSURE in named:
            return named[PRESSURE].level + float(named[PRESSURE].shapes[0].mean())
    samples = run.evidence.samples
    pressures = np.ma.masked_invalid(samples.values[:, model.dimension])
    return float(np.ma.filled(np.ma.average(pressures, weights=samples.weight), 0))


def _rms(table: pd.DataFrame) -> dict[str, float]:
    return ((table**2).mean() ** 0.5).to_dict()
