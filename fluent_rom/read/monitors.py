"""Fluent's point monitors as samples: report files give the values, the case the positions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import TIME, components
from fluent_rom.read.kinds import NATIVE, Kind, kind_of, open_case_file
from fluent_rom.read.native import CaseFile
from fluent_rom.read.scheme import Variables, entries, first
from fluent_rom.read.units import AXISYMMETRIC

# On a single point, each of these is the value there.
POINT_VALUES = {"surface-areaavg", "surface-massavg"} | {
    f"surface-{place}{kind}" for place in ("vertex", "facet") for kind in ("avg", "min", "max")
}


@dataclass(frozen=True)
class Monitor:
    field: str
    point: tuple[float, ...]


def point_samples(case: Case, histories: Mapping[str, pd.DataFrame] | None = None) -> pd.DataFrame:
    """The point monitors in `read_table`'s columns; of a steady run, their last values.

    `histories` are report files by name, by default all that were found with the case.
    """
    histories = case.histories if histories is None else histories
    for path in case.sources:  # the run's own case file comes first
        if NATIVE.fullmatch(path.name) and kind_of(path) == Kind.CASE:
            monitors = point_monitors(open_case_file(path))
            if readings := list(_readings(histories, monitors, case.conditions.steady)):
                break
    else:
        raise InputError(
            f"{', '.join(histories) or case.name}: no report is on a point surface of {case.name}. "
            "Write the case after creating the monitors, and report each surface on its own."
        )
    places = [TIME, *components("coordinate", case.dimension)]
    rows = pd.concat(readings).dropna().drop_duplicates([*places, "field"], keep="last")
    table = rows.pivot(index=places, columns="field", values="value")
    table = table.rename_axis(columns=None).reset_index()
    return table.drop(columns=TIME) if case.conditions.steady else table


def _readings(
    histories: Mapping[str, pd.DataFrame], monitors: Mapping[str, Monitor], steady: bool
) -> Iterator[pd.DataFrame]:
    """For each file that has monitors, a row for each of its values."""
    for name, table in histories.items():
        columns = [column for column in table if column.lower() in monitors]
        if not columns or table.empty:
            continue
        if not steady and "time" not in table:
            raise InputError(f"{name} has no flow times. Add flow-time to that report file.")
        table = table.tail(1).assign(time=0.0) if steady else table
        found = [monitors[column.lower()] for column in columns]
        axes = components("coordinate", len(found[0].point))
        known = pd.DataFrame([(m.field, *m.point) for m in found], columns=["field", *axes])
        rows = table[["time"]].rename(columns={"time": TIME}).merge(known, how="cross")
        yield rows.assign(value=table[columns].to_numpy().ravel())


def point_monitors(case: CaseFile) -> dict[str, Monitor]:
    """The monitors by the heading, in lower case, of their column in a report file."""
    points, monitors = point_surfaces(case.interface_variables, case.dimension), {}
    aliases = AXISYMMETRIC if case.config.get("rp-axi?") else {}
    for item in map(entries, case.variables.items("monitor/report-definitions")):
        definition = item.get("report-definition", [])
        values, name = entries(definition), str(first(item.get("name")))
        if first(definition) not in POINT_VALUES or first(values.get("average-over"), 1) != 1:
            continue
        field = str(first(values.get("field")))
        surfaces = [_word(surface) for surface in values.get("surface-names", [])]
        for surface in filter(points.__contains__, surfaces):
            monitor = Monitor(aliases.get(field, field), points[surface])
            monitors[f"{name}({surface})".lower()] = monitor
            if len(surfaces) == 1:
                monitors[name.lower()] = monitor
    return monitors


def point_surfaces(variables: Variables, dimension: int) -> dict[str, tuple[float, ...]]:
    """The position in m of each point surface that lies in the global frame, by its name."""
    positions = {}
    for number, _, definition, *_ in _rows(variables, "cx-surface-def-list", 3):
        if first(definition) == "point-surface":
            frames = {word for word in definition[1:] if isinstance(word, str)} - {"'", "global"}
            if not frames and len(point := _innermost(definition[-1])) >= dimension:
                positions[number] = tuple(point[:dimension])
    names = {}
    for number, properties, *_ in _rows(variables, "cx-surface-list", 2):
        names[number] = _word(first(entries(properties).get("name")))
    return {
        names[number]: positions[inner]
        for number, inner, *_ in _rows(variables, "cx-surface-id-map", 2)
        if number in names and inner in positions
    }


def _rows(variables: Variables, name: str, least: int) -> list[list[Any]]:
    return [row for row in variables.items(name) if len(row) >= least]


def _innermost(value: Any) -> list[float]:
    while isinstance(value, list) and value and isinstance(value[-1], list):
        value = value[-1]
    return value if isinstance(value, list) and all(type(x) is float for x in value) else []


def _word(atom: Any) -> str:
    return f"{atom:g}" if isinstance(atom, float) else str(atom)
