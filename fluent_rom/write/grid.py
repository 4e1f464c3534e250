"""A flow as PyVista meshes."""

import numpy as np
import pyvista as pv

from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.write.parts import Part, parts, snapshot_or_mesh


def to_pyvista(
    flow: Flow, time: float | None = None, *, zone: str | None = None
) -> pv.UnstructuredGrid:
    """The fluid cells in Fluent's order, or the faces of `zone`, with each field as a cell array.

    `time` is by default the flow's last. A cloud has one vertex cell for each point.
    """
    return _with_fields(Part(snapshot_or_mesh(flow, time), zone))


def to_multiblock(flow: Flow, time: float | None = None) -> pv.MultiBlock:
    """The block "fluid", then one for each boundary under its name in Fluent."""
    every = parts(snapshot_or_mesh(flow, time))
    return pv.MultiBlock({part.name: _with_fields(part) for part in every})


def bare_grid(part: Part) -> pv.UnstructuredGrid:
    """The cells of a part without fields. It shares no memory with the flow."""
    cells, grid = part.cells, pv.UnstructuredGrid()
    grid.points = part.points.copy()
    types = pv.convert_array(cells.types, deep=True)
    corners = _cell_array(cells.corners.offsets, cells.corners.items)
    if cells.faces is None or cells.face_offsets is None:
        grid.SetCells(types, corners)
    else:
        faces_of_cells = _cell_array(cells.face_offsets, np.arange(cells.face_offsets[-1]))
        faces = _cell_array(cells.faces.offsets, cells.faces.items)
        grid.SetPolyhedralCells(types, corners, faces_of_cells, faces)
    return grid


def _with_fields(part: Part) -> pv.UnstructuredGrid:
    grid = bare_grid(part)
    for name, values in part.arrays().items():
        grid.cell_data.set_array(values, name, deep_copy=True)
    if "pressure" in grid.cell_data:
        grid.set_active_scalars("pressure")
    if "velocity" in grid.cell_data:
        grid.set_active_vectors("velocity")
    grid.field_data["TimeValue"] = [part.snapshot.time]
    return grid


def _cell_array(offsets: Array, items: Array) -> pv.CellArray:
    return pv.CellArray.from_arrays(offsets.astype(np.int64), items.astype(np.int64), deep=True)
