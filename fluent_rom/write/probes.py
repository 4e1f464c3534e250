"""Probe positions as a table, and as a journal that makes Fluent record them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.fields import EDDY_VISCOSITY, primitive
from fluent_rom.flow.files import check_output, replacing
from fluent_rom.write.table import write_csv
from fluent_rom.write.udf import journal_text, reals

REPORT_FILE = "rom-probes.out"


def write_probes(
    probes: pd.DataFrame, path: str | Path, conditions: Conditions, inputs: Sequence[Path] = ()
) -> Path:
    """Write the table, and beside it the journal, whose path is returned."""
    journal = Path(path).with_suffix(".jou")
    check_output(journal, inputs)
    write_csv(probes, path, inputs)
    with replacing(journal, inputs) as draft:
        draft.write_text(_probe_journal(probes, conditions), encoding="utf-8", newline="\n")
    return journal


def _probe_journal(probes: pd.DataFrame, conditions: Conditions) -> str:
    points = {f"rom-probe-{number}": point for number, point in enumerate(probes.to_numpy(), 1)}
    fields = primitive(probes.shape[1])
    if conditions.axisymmetric:
        fields[:2] = "axial-velocity", "radial-velocity"
    if conditions.viscous_model not in ("laminar", "inviscid"):
        fields.append(EDDY_VISCOSITY)
    reports = ["flow-time"] * (not conditions.steady) + [f"rom-{field}" for field in fields]
    commands = [
        # Fluent takes positions and writes reports in its display units.
        "/define/set-unit-system si",
        *(f"/surface/point-surface {name} {reals(point)}" for name, point in points.items()),
        # The probes are cell centres, where a facet holds the solver's own value.
        *(
            f"/solve/report-definitions/add rom-{field} surface-facetavg field {field} "
            f"surface-names {' '.join(points)} () per-surface? yes q"
            for field in fields
        ),
        f"/solve/report-files/add rom-probes report-defs {' '.join(reports)} () "
        f'file-name "{REPORT_FILE}" print? no q',
    ]
    return journal_text("Sets the units to SI and records the flow at the probes", commands)
