"""The numbers of one run: forces, their swing, what `measure` gives, and its own reports."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.forces import forces
from fluent_rom.flow.measure import measure
from fluent_rom.flow.monitors import records
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.designs.runs import Run, central
from fluent_rom.rom.model import Model

COEFFICIENTS = ("cd", "cl", "cm", "cd_body", "cl_body", "cm_body")
PHASES = 32  # more than twice the harmonics, so that means are exact and cycles can be refined


def quantities_of_all(
    runs: Sequence[Run], models: Iterable[Model]
) -> tuple[pd.DataFrame, list[str]]:
    """Those that every run has, from a model of each, and the central run's caveats."""
    found = {run: quantities_of(model, run.case) for run, model in zip(runs, models, strict=True)}
    base = central(runs)
    table = pd.DataFrame([values for values, _ in found.values()]).dropna(axis=1)
    return table, [f"{base.name}: {note}" for note in found[base][1]]


def quantities_of(run: Model, case: Case) -> tuple[dict[str, float], list[str]]:
    """Those of a cycle are its means. Also gives the caveats on the forces."""
    basis = run.basis
    assert isinstance(basis, Harmonics)
    times = basis.origin + np.arange(PHASES) / PHASES / basis.frequency if basis.count else None
    found: dict[str, float] = {}
    notes, references = [], {"": run.conditions.reference}
    if run.conditions.body:
        table = forces(run, times)
        notes, references = table.attrs["notes"], table.attrs["frame"].references
        found |= table.filter([*COEFFICIENTS, "drag", "lift", "moment"]).mean().to_dict()
        for name in table.filter(regex="^c[dl](_body)?$") if basis.count else ():
            cycle = np.fft.irfft(np.fft.rfft(table[name]), 32 * PHASES) * 32
            found[f"{name}_amplitude"] = np.ptp(cycle) / 2
    if basis.count:
        found["frequency"] = basis.frequency
        for suffix, reference in references.items():
            if reference.length and reference.velocity:
                found[f"strouhal{suffix}"] = basis.frequency * reference.length / reference.velocity
    with suppress(InputError):  # a cloud of points has no zones
        found |= measure(run, times).drop(columns="time").mean().to_dict()
    for record in records(case):
        rows = record.rows
        if not basis.count:
            found.setdefault(f"fluent_{record.name}", rows["value"].iloc[-1])
        elif "time" in rows and np.ptp(rows["time"]) * basis.frequency >= 1:
            last_cycle = rows["time"].iloc[-1] - np.arange(720) / 720 / basis.frequency
            mean = np.interp(last_cycle, rows["time"], rows["value"]).mean()
            found.setdefault(f"fluent_{record.name}", mean)
    return found, notes
