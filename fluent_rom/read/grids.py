"""EnSight Gold, CGNS and VTK files, through PyVista's readers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from fluent_rom.flow.body import find_body
from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Boundary, Conditions, Vector
from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.geometry import INLETS, Cloud, same_centres
from fluent_rom.flow.mesh import Mesh
from fluent_rom.read.cells import mesh_of
from fluent_rom.read.numbered import Series, clock, find_series
from fluent_rom.read.placing import Imported, Loaded, Values, averaging
from fluent_rom.read.run import Request, Run
from fluent_rom.read.scheme import damaged
from fluent_rom.read.stated import uniform
from fluent_rom.read.table import read_text
from fluent_rom.read.units import split_header

# These formats keep no zone types, so names tell them; a zone at rest is a wall too.
KIND_IN_NAME = {"wall": "wall", "inlet": "velocity-inlet", "outlet": "pressure-outlet"}
KIND_IN_NAME |= {"sym": "symmetry", "axis": "axis", "periodic": "periodic"}
VECTORS = {"u": "velocity", "wallshearstress": "wall-shear"}


def _reader(path: Path) -> Any:
    import pyvista

    suffix = path.suffix.lower()
    reader = pyvista.get_reader(path, force_ext=".case" if suffix == ".encas" else suffix)
    if suffix == ".cgns":
        reader.load_boundary_patch = True
        reader.reader.SetLoadSurfacePatch(True)  # boundaries that belong to no family
    return reader


def _read(path: Path, index: int | None) -> tuple[list[tuple[str, Any]], list[float]]:
    """The named parts at one of a file's times, and those times."""
    import pyvista

    try:
        with pyvista.VtkErrorCatcher(raise_errors=False, send_to_logging=False) as caught:
            reader = _reader(path)
            times = [float(time) for time in getattr(reader, "time_values", ())]
            if index is not None:
                reader.set_active_time_point(index)
            whole = reader.read()
    except (ValueError, RuntimeError, SyntaxError, LookupError, TypeError) as error:
        raise damaged(path, f"PyVista reports {str(error)[:200]!r}") from None
    parts = list(_parts(whole, ""))
    if caught.error_events or not parts:
        raise damaged(path, "VTK cannot read it, or a file that it names")
    if path.suffix.lower() == ".pvd":
        labels = [Path(item.path).stem for item in reader.active_datasets]
        named = re.findall(r"<DataSet\b[^>]*\bname=\"([^\"]*)\"", read_text(path))[: len(labels)]
        if len(labels) == len(parts):
            parts = [(name, grid) for name, (_, grid) in zip(named or labels, parts, strict=False)]
    return parts, times


def _parts(data: Any, name: str) -> Iterator[tuple[str, Any]]:
    if hasattr(data, "n_blocks"):
        for index, block in enumerate(data):
            yield from _parts(block, (data.get_block_name(index) or name).strip())
    elif data is not None and data.n_cells:
        yield name, data.cast_to_unstructured_grid()


def _fields(arrays: Any, dimension: int) -> dict[str, Array]:
    fields = {}
    for label, array in arrays.items():
        if array.dtype.kind != "f":
            continue
        name = VECTORS.get(label.lower()) or split_header(label)[0]
        if array.ndim == 1 and not (dimension == 2 and name == "z-velocity"):
            fields[name] = np.asarray(array)
        elif array.ndim == 2 and dimension <= array.shape[1] <= 3:
            fields |= zip(components(name, dimension), np.asarray(array).T, strict=False)
    return fields


def _values(grid: Any, dimension: int, file: str) -> Values:
    """A part's cell values or, if it has more of those, its node values averaged to its cells."""
    on_cells, on_nodes = _fields(grid.cell_data, dimension), _fields(grid.point_data, dimension)
    if len(on_cells) >= len(on_nodes):
        return Values(file, on_cells)
    cells = np.repeat(np.arange(grid.n_cells), np.diff(grid.cell_offsets))
    weights = averaging(cells, grid.cell_connectivity, (grid.n_cells, grid.n_points))
    return Values(file, on_nodes, weights, at_nodes=True)


def _kind(name: str, values: Values) -> str:
    velocity = [values.fields[key] for key in components("velocity", 3) if key in values.fields]
    shear = values.fields.get("x-wall-shear", ())
    is_wall = np.any(shear) or (velocity and not np.any(velocity))
    named = (kind for word, kind in KIND_IN_NAME.items() if word in name.lower())
    return next(named, "wall" if is_wall else "unknown")


def _load(path: Path, index: int | None, known: dict[str, Any]) -> Loaded:
    """`known` holds the last mesh, which serves while the points and cells stay the same."""
    parts, _ = _read(path, index)
    ranks = [grid.GetMaxSpatialDimension() for _, grid in parts]
    grid, *more = (grid for (_, grid), rank in zip(parts, ranks, strict=True) if rank == max(ranks))
    grid = grid.merge(more, merge_points=True, main_has_priority=True) if more else grid
    extent = np.ptp(np.asarray(grid.points), axis=0)
    dimension = 2 if extent[2] <= 1e-9 * extent.max() else 3
    main = _values(grid, dimension, path.name)
    if max(ranks) < dimension:  # a cut, or bare points
        points = grid.points if main.at_nodes else grid.cell_centers().points
        cloud = Cloud(np.array(points[:, :dimension], float))
        return cloud, {None: Values(path.name, main.fields, at_nodes=main.at_nodes)}
    rims = {name: g for (name, g), rank in zip(parts, ranks, strict=True) if rank == dimension - 1}
    values = {name: _values(rim, dimension, path.name) for name, rim in rims.items()}
    shape = grid.points, grid.cell_connectivity
    if not (known and all(map(np.array_equal, known["shape"], shape))):
        named = {
            name: (_kind(name, values[name]), rim.cell_centers().points[:, :dimension])
            for name, rim in rims.items()
        }
        known.update(shape=shape, mesh=mesh_of(grid, dimension, named, path.name))
    mesh = known["mesh"]
    return mesh, {None: main} | {name: v for name, v in values.items() if name in mesh.boundaries}


@dataclass(eq=False)
class GridRun(Run):
    series: Series

    @property
    def label(self) -> Path:
        return self.series.label

    @property
    def files(self) -> list[Path]:
        return list(self.series.files.values())

    @property
    def size(self) -> int:
        return len(self.files)

    @property
    def summary(self) -> str:
        return f"{self.size} {self.files[0].suffix} file{'s' * (self.size > 1)}"

    def open(self, request: Request) -> Case:
        load = lru_cache(maxsize=2)(partial(_load, known={}))
        times = _read(self.files[0], None)[1] if self.size == 1 else []
        if len(times) > 1 or any(times):
            snapshots = [
                Imported(partial(load, self.files[0], index), time, None)
                for index, time in enumerate(times)
            ]
            steady = False
        else:
            ticks = clock(self.series, request, None)
            snapshots = [
                Imported(partial(load, path, None), time, step)
                for path, (time, step) in zip(self.files, ticks or [(0.0, None)], strict=True)
            ]
            steady = ticks is None
        geometry, last = snapshots[0].geometry, snapshots[-1]
        moving = not same_centres(geometry, last.geometry)
        inflow, boundaries = _boundaries(last)
        conditions = Conditions(
            **last.properties(),
            steady=steady,
            moving_mesh=moving,
            inflow=inflow,
            boundaries=boundaries,
            body=find_body(geometry, inflow),
        )
        notes = []
        if isinstance(geometry, Mesh) and last.node_values():
            notes.append(f"{self.files[-1].name} holds node values, averaged here to cells.")
        sources = [part for path in self.files for part in parts_of(path)]
        return Case(self.label.name, geometry, conditions, snapshots, notes=notes, sources=sources)


def _boundaries(snapshot: Imported) -> tuple[Vector | None, dict[str, Boundary]]:
    """The mean velocity of the largest inlet, and what is uniform on each boundary."""
    geometry, boundaries = snapshot.geometry, {}
    inflows: list[tuple[float, Vector | None]] = [(0.0, None)]
    for zone, kind in geometry.boundaries.items():
        boundaries[zone] = Boundary()
        if kind in (*INLETS, "wall") and snapshot.has(
            components("velocity", geometry.dimension), zone
        ):
            velocity, sizes = snapshot.vector("velocity", zone), geometry.surface(zone).sizes
            boundaries[zone] = Boundary(uniform(velocity))
            if kind in INLETS:
                inflows.append((sizes.sum(), tuple(np.average(velocity, 0, sizes).tolist())))
        elif kind == "pressure-outlet" and snapshot.has(["pressure"], zone):
            level = uniform(snapshot.fields(["pressure"], zone))
            boundaries[zone] = Boundary(pressure=level[0] if level else None)
    return max(inflows, key=lambda inflow: inflow[0])[1], boundaries


def parts_of(path: Path) -> list[Path]:
    """The files that an index names."""
    if path.suffix.lower() not in (".pvd", ".vtm"):
        return []
    return [path.parent / name for name in re.findall(r'\bfile="([^"]+)"', read_text(path))]


def grid_runs(paths: Sequence[Path], by_step: bool) -> list[GridRun]:
    parts = {part for path in paths for part in parts_of(path)}
    series = find_series([path for path in paths if path not in parts], by_step)
    return sorted(map(GridRun, series), key=lambda run: run.label)
