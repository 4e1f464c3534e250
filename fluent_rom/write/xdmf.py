"""XDMF time series through meshio, one for each part."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
from meshio.xdmf import TimeSeriesWriter

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.write import cells as vtk
from fluent_rom.write.bundle import Bundle, companion_stem
from fluent_rom.write.parts import Part, same_cells, same_points

MESHIO_TYPES = {
    vtk.VERTEX: "vertex",
    vtk.LINE: "line",
    vtk.TRIANGLE: "triangle",
    vtk.QUAD: "quad",
    vtk.TETRAHEDRON: "tetra",
    vtk.HEXAHEDRON: "hexahedron",
    vtk.WEDGE: "wedge",
    vtk.PYRAMID: "pyramid",
}


def write_xdmf(bundle: Bundle, steps: Iterable[list[Part]]) -> None:
    series: dict[str, _Series] = {}
    with ExitStack() as open_files:
        for parts in steps:
            for part in parts:
                if part.name not in series:
                    heavy = bundle.folder / f"{companion_stem(len(series), part.name)}.h5"
                    if series:
                        writer = _Series(heavy.with_suffix(".xdmf"), heavy, "")
                    else:
                        writer = _Series(bundle.main, heavy, f"{bundle.folder_name}/")
                    series[part.name] = open_files.enter_context(writer)
                series[part.name].add(part)


class _Series(TimeSeriesWriter):
    """meshio's writer would put its arrays in the working directory, and knows one mesh only."""

    def __init__(self, path: Path, heavy: Path, way_to_heavy: str) -> None:
        super().__init__(path)
        self.h5_filename, self.way_to_heavy = heavy, way_to_heavy
        self.first: Part | None = None

    def __enter__(self) -> "_Series":
        self.h5_file = h5py.File(self.h5_filename, "w")
        return self

    def numpy_to_xml_string(self, data: Array) -> str:
        return self.way_to_heavy + super().numpy_to_xml_string(data)

    def add(self, part: Part) -> None:
        if self.first is None:
            self.first = part
            self.write_points_cells(part.points, _blocks(part.cells))
        types, fields = part.cells.types, part.arrays()
        if (np.diff(types.astype(int)) < 0).any():
            order = np.argsort(types, kind="stable")
            fields = {name: values[order] for name, values in fields.items()} | {
                "cell-index": order
            }
        self.write_data(float(part.snapshot.time), cell_data={k: [v] for k, v in fields.items()})
        first = self.first
        if not (same_cells(first.cells, part.cells) and same_points(first, part)):
            step = self.collection[-1]
            del step[0]  # the link to the first mesh
            self.points(step, part.points)
            self.cells(_blocks(part.cells), step)


def _blocks(cells: vtk.Cells) -> list[tuple[str, Array]]:
    blocks = []
    for kind in np.flatnonzero(np.bincount(cells.types)).tolist():
        if kind not in MESHIO_TYPES:
            raise InputError(
                "meshio cannot write polygons or polyhedra as XDMF. Write a .pvd or a .vtkhdf."
            )
        rows = np.flatnonzero(cells.types == kind)
        blocks.append((MESHIO_TYPES[kind], cells.corners.take(rows).items.reshape(len(rows), -1)))
    return blocks
