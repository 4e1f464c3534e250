"""ASCII exports, CFD-Post tables and profiles: values at points, with or without a case file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import TIME, Array, components
from fluent_rom.flow.geometry import Cloud, Geometry, Surface, same_centres
from fluent_rom.flow.mesh import Mesh
from fluent_rom.read.curves import PROFILE_HEADER, read_profiles
from fluent_rom.read.evidence import conditions_of
from fluent_rom.read.native import CaseFile
from fluent_rom.read.numbered import Series, clock, find_series
from fluent_rom.read.pairing import Cases
from fluent_rom.read.placing import Imported, Loaded, Values, Weights, weights_by_position
from fluent_rom.read.run import Request, Run
from fluent_rom.read.samples import COUNTERS, named_in_si
from fluent_rom.read.scheme import damaged
from fluent_rom.read.table import HEAD, layout_of, read_frame, read_text
from fluent_rom.read.units import AXISYMMETRIC, split_header


@dataclass(frozen=True)
class Export:
    path: Path
    points: Array
    fields: dict[str, Array]
    at_nodes: bool


def read_export(path: Path) -> Export:
    if PROFILE_HEADER.match(read_text(path, HEAD).lstrip()):
        frame = pd.concat(read_profiles(path).values(), ignore_index=True)
    else:
        frame = read_frame(path, growing=True)
    if frame.attrs.get("cut_short"):
        raise damaged(path, "it ends inside a row")
    table = named_in_si(frame, path)
    axes = [name for name in components("coordinate", 3) if name in table]
    names = [name for name in table if name not in (*axes, *COUNTERS)]
    if axes[:2] != components("coordinate", 2) or not names:
        raise InputError(f"{path} needs x, y and a field. Its columns are: {', '.join(table)}.")
    if "cellnumber" not in table and "nodenumber" not in table:
        table = table.dropna(how="all", subset=names)  # CFD-Post's points outside the domain
    points = table[axes].to_numpy()
    if not len(points) or not np.isfinite(points).all():
        raise damaged(path, "a row has no position")
    fields = {name: table[name].to_numpy() for name in names}
    if len(axes) == 2:
        fields |= {x: fields[n] for n, x in AXISYMMETRIC.items() if n in fields and x not in fields}
    return Export(path, points, fields, "cellnumber" not in table)


@dataclass(eq=False)
class ExportRun(Run):
    """A series of exports of the fluid, and those of its walls that were written with it."""

    cases: Cases
    main: Series
    walls: list[Series] = field(default_factory=list)

    @cached_property
    def _read(self) -> Callable[[Path], Export]:
        """Opening a run looks at its first and last snapshots more than once."""
        return lru_cache(2 + 2 * len(self.walls))(read_export)

    @property
    def label(self) -> Path:
        return self.main.label

    @property
    def files(self) -> list[Path]:
        return [path for series in (self.main, *self.walls) for path in series.files.values()]

    @property
    def size(self) -> int:
        return len(self.main.files)

    @property
    def summary(self) -> str:
        return "one export" if self.size == 1 else f"{self.size} exports"

    def at(self, path: Path) -> "ExportRun":
        """Only the snapshot that the file `path` belongs to."""
        every = self.main, *self.walls
        number = next(n for series in every for n, file in series.files.items() if file == path)
        parts = [Series(s.label, {number: s.files[number]}) for s in every if number in s.files]
        return ExportRun(self.cases, parts[0], parts[1:])

    def open(self, request: Request) -> Case:
        notes: list[str] = []
        numbers = self._finished(notes)
        case, mesh = self._case(self._read(self.main.files[numbers[0]]), notes)
        main = Series(self.label, {number: self.main.files[number] for number in numbers})
        load = lru_cache(maxsize=2)(partial(self._load, case if mesh else None, {}))
        geometry, values = load(numbers[0])
        ticks = clock(main, request, case)
        if len(numbers) == 1 and not mesh and None in values and TIME in values[None].fields:
            snapshots = _by_time_column(geometry, values[None])
            geometry, steady = snapshots[0].geometry, len(snapshots) == 1
        else:
            steady = ticks is None
            snapshots = [
                Imported(partial(load, number), time, step)
                for number, (time, step) in zip(numbers, ticks or [(0.0, None)], strict=True)
            ]
        if len(snapshots) > 1 and snapshots[0].step == 0:
            notes.append(f"{main.files[numbers[0]].name} is the initial field, and is left out.")
            snapshots = snapshots[1:]
        conditions = conditions_of(case)[0] if case else Conditions()
        if not mesh:
            conditions = _of_cloud(conditions, geometry, snapshots[-1])
        conditions = replace(conditions, steady=steady)
        sources = [case.path] if case else []
        return Case(self.label.name, geometry, conditions, snapshots, notes=notes, sources=sources)

    def _finished(self, notes: list[str]) -> list[str]:
        """The numbers of the files, less the last if Fluent is still writing it."""
        *numbers, last = self.main.files
        try:
            for series in (self.main, *self.walls) if numbers else ():
                if last not in series.files:
                    raise InputError(f"{series.label.name}-{last} is not there yet.")
                self._read(series.files[last])
            if len(numbers) > 1:
                before, earlier, size = (
                    self.main.files[number].stat().st_size for number in [*numbers[-2:], last]
                )
                if before == earlier and size < 0.95 * before:
                    raise damaged(self.main.files[last], "it is shorter than those before it")
        except InputError as error:
            notes.append(f"The last export is skipped; Fluent may still be writing it. {error}")
            return numbers
        return [*numbers, last]

    def _case(self, export: Export, notes: list[str]) -> tuple[CaseFile | None, Mesh | None]:
        """The case beside the exports, and its mesh if they lie on it."""
        candidates = [
            path
            for path, _ in self.cases.candidates(export.path)
            if self.cases.chosen or path.parent in (export.path.parent, export.path.parent.parent)
        ]
        for case in map(self.cases.open, candidates):
            zones = weights_by_position(case.mesh, export.points, export.at_nodes)
            if None in zones or set(zones) & set(case.mesh.walls):
                if export.at_nodes:
                    notes.append(f"{export.path.name} holds node values, averaged here to cells.")
                return case, case.mesh
        if len(candidates) != 1 or (case := self.cases.open(candidates[0])).dimension != len(
            export.points[0]
        ):
            return None, None
        notes.append(
            f"The points of {export.path.name} are not the cells or nodes of {case.path.name}. "
            "They are read as a cloud, with that case's fluid and inlet."
        )
        return case, None

    def _load(self, case: CaseFile | None, known: dict, number: str) -> Loaded:
        """`known` holds what the last points of each series gave, since they seldom change."""
        exports = {
            series.label: self._read(series.files[number])
            for series in (self.main, *self.walls)
            if number in series.files
        }
        if case is None:
            return self._cloud(exports, known)
        main = exports[self.label].path
        own = self.cases.written_with(main) if case.config.get("sg-dynmesh?") else None
        mesh = self.cases.open(own).mesh if own else case.mesh
        values: dict[str | None, Values] = {}
        for label, export in exports.items():
            if own or label not in known or not np.array_equal(known[label][0], export.points):
                known[label] = (
                    export.points,
                    weights_by_position(mesh, export.points, export.at_nodes),
                )
            weights: Weights = known[label][1]
            if not weights:
                raise InputError(
                    f"{export.path} does not lie on the mesh of {case.path.name}. Add the case "
                    "that was written with it, or move the exports to a folder of their own."
                )
            for zone, matrix in weights.items():
                values[zone] = Values(export.path.name, export.fields, matrix, export.at_nodes)
        return mesh, values

    def _cloud(self, exports: dict[Path, Export], known: dict) -> Loaded:
        main = exports[self.label]
        values: dict[str | None, Values] = {
            None: Values(main.path.name, main.fields, at_nodes=main.at_nodes)
        }
        surfaces = {}
        for label, export in exports.items():
            areas = components("face-area", export.points.shape[1])
            is_wall = export is not main or "x-wall-shear" in main.fields
            if is_wall and set(areas) <= export.fields.keys():
                name = _addition(self.label.name, label.name) or label.name
                vectors = np.column_stack([export.fields[area] for area in areas])
                surfaces[name] = Surface(export.points, vectors)
                fields = {key: v for key, v in export.fields.items() if key not in areas}
                values[name] = Values(export.path.name, fields)
        cloud = Cloud(main.points, surfaces)
        first = known.setdefault(None, cloud)
        return first if _same_cloud(first, cloud) else cloud, values


def _same_cloud(one: Cloud, other: Cloud) -> bool:
    return (
        np.array_equal(one.points, other.points)
        and one.walls == other.walls
        and all(np.array_equal(one.surface(w).centres, other.surface(w).centres) for w in one.walls)
    )


def _by_time_column(geometry: Geometry, values: Values) -> list[Imported]:
    times = pd.Series(values.fields[TIME])

    def load(rows: Array) -> Loaded:
        fields = {name: column[rows] for name, column in values.fields.items() if name != TIME}
        return Cloud(geometry.centres[rows]), {None: replace(values, fields=fields)}

    groups = sorted(times.groupby(times).indices.items())
    if times.isna().any():
        raise InputError(f"{values.file} has a row without a time. Fill it in or remove it.")
    return [Imported(partial(load, rows), float(time), None) for time, rows in groups]


def _of_cloud(stated: Conditions, first: Geometry, last: Imported) -> Conditions:
    """The case's conditions, if there is one, with what the exports themselves tell."""
    return replace(
        stated,
        **last.properties(),
        axisymmetric=stated.axisymmetric or (first.dimension == 2 and last.has(["axial-velocity"])),
        moving_mesh=not same_centres(first, last.geometry),
        boundaries={},
        body=tuple(first.walls),
        reports=tuple(report for report in stated.reports if set(report.zones) <= set(first.walls)),
    )


def _columns(series: Series) -> set[str]:
    layout = layout_of(read_text(next(iter(series.files.values())), HEAD))
    return {split_header(name)[0] for name in layout.names} if layout else set()


def export_runs(paths: Sequence[Path], cases: Cases, by_step: bool) -> list[ExportRun]:
    """One run for each series. That of a wall joins the series of the fluid beside it."""
    runs, walls = [], []
    for series in find_series(paths, by_step):
        columns = _columns(series)
        has_shear = any(name.endswith(("wall-shear", "face-area")) for name in columns)
        if has_shear and not (
            columns & {"x-velocity", "axial-velocity"} and _is_largest(series, paths)
        ):
            walls.append(series)
        else:
            runs.append(ExportRun(cases, series))
    alone = []
    for wall in walls:
        mates = [
            run
            for run in runs
            if run.label.parent == wall.label.parent and run.main.files.keys() & wall.files.keys()
        ]
        named = [run for run in mates if _addition(run.label.name, wall.label.name)]
        if named or (len(mates) == 1 and (len(walls) == 1 or "" not in wall.files)):
            max(named or mates, key=lambda run: len(run.label.name)).walls.append(wall)
        else:
            alone.append(ExportRun(cases, wall))
    return sorted(runs + alone, key=lambda run: run.label)


def _addition(name: str, longer: str) -> str:
    """The words that `longer` has put into `name`, such as a wall's in flow-wing-5 and flow-5."""
    for cut in range(len(name), -1, -1):
        added = longer[cut : cut + len(longer) - len(name)]
        if (
            len(longer) > len(name) + 1
            and longer == name[:cut] + added + name[cut:]
            and added != added.strip("-_. ")
        ):
            return added.strip("-_. ")
    return ""


def _is_largest(series: Series, paths: Sequence[Path]) -> bool:
    """An export of the fluid may list wall shear too, but has many more rows than a wall's."""
    size = next(iter(series.files.values())).stat().st_size
    return all(
        path.stat().st_size < 2 * size for path in paths if path.parent == series.label.parent
    )
