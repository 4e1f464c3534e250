"""A session's fluid mesh. PyFluent sends cells and nodes, so the faces are rebuilt."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import CellZone, Mesh
from fluent_rom.live.solver import Solver, ZoneInfo
from fluent_rom.read.cells import mesh_of
from fluent_rom.write import cells as vtk

VTK_TYPES = {  # by PyFluent's names
    "TRIANGLE": vtk.TRIANGLE,
    "QUADRILATERAL": vtk.QUAD,
    "TETRAHEDRON": vtk.TETRAHEDRON,
    "HEXAHEDRON": vtk.HEXAHEDRON,
    "WEDGE": vtk.WEDGE,
    "PYRAMID": vtk.PYRAMID,
    "POLYHEDRON": vtk.POLYHEDRON,
}
SAVE_FILES = "Save case and data files instead, and open those."


def fluid_zones(zones: Mapping[str, ZoneInfo]) -> dict[str, int]:
    """The number of cells in each fluid zone."""
    counts = {name: z.count for name, z in zones.items() if z.of_cells and z.kind == "fluid"}
    if not counts:
        raise InputError("Fluent has no fluid zone. Read a case with a flow.")
    return counts


def fetch_mesh(solver: Solver, zones: Mapping[str, ZoneInfo]) -> Mesh:
    """The fluid's cells, and its boundaries under their names. Solids are left out."""
    dimension = 3 if solver.evaluate("(rp-3d?)") else 2
    cells = fluid_zones(zones)
    faces = {
        name: zone.count
        for name, zone in zones.items()
        if not zone.of_cells
        and zone.kind != "interior"
        and {"SV_CENTROID", "SV_P"} <= set(solver.variables(name))  # a solid's walls have no SV_P
    }
    parts = {
        name: (zones[name].kind, centres[:, :dimension])
        for name, centres in solver.read("SV_CENTROID", faces).items()
    }
    whole = mesh_of(_grid(solver, cells), dimension, parts, "Fluent")
    if lost := [name for name in faces if zones[name].kind == "wall" and name not in whole.zones]:
        raise InputError(
            f"The wall {lost[0]} is not on the rim of the fluid's cells. A session cannot give a "
            f"wall with fluid on both sides. {SAVE_FILES}"
        )
    stops = np.cumsum(list(cells.values())).tolist()
    cell_zones = [
        CellZone(name, "fluid", stop - count, stop)
        for (name, count), stop in zip(cells.items(), stops, strict=True)
    ]
    return Mesh(dimension, lambda: whole.nodes, cell_zones, whole.face_zones.values())


def _grid(solver: Solver, cells: Mapping[str, int]) -> Any:
    from pyvista import UnstructuredGrid

    positions, elements = [], []
    for zone, count in cells.items():
        with solver.asking(f"send the mesh of {zone}") as session:
            reply = session.fields.field_data.get_mesh(zone)
        positions.append(np.array([(node.x, node.y, node.z) for node in reply.nodes]))
        elements.append([cell for cell in reply.elements if cell.element_type.name != "GHOST"])
        if len(elements[-1]) != count:
            raise InputError(
                f"Fluent sent {len(elements[-1])} of the {count} cells of {zone}. "
                "Check the connection and try again."
            )
    # Zones and partitions each send their own copy of the nodes that they share.
    points, merged = np.unique(np.concatenate(positions), axis=0, return_inverse=True)
    ids = np.split(merged.ravel(), np.cumsum([len(part) for part in positions[:-1]], dtype=int))
    kinds = [cell.element_type.name for part in elements for cell in part]
    if unknown := set(kinds) - set(VTK_TYPES):
        raise InputError(f"Fluent has cells of the type {min(unknown)}. {SAVE_FILES}")
    streams = np.concatenate([_stream(*pair) for pair in zip(elements, ids, strict=True)])
    return UnstructuredGrid(streams, np.array([VTK_TYPES[kind] for kind in kinds], "u1"), points)


def _stream(elements: list[Any], ids: Array) -> Array:
    """VTK's run of counts and node ids. The client has made an object of each cell."""
    words: list[int] = []  # counts are negative until the nodes are renumbered
    for cell in elements:
        if cell.facets:
            size = 1 + sum(1 + len(facet.node_indices) for facet in cell.facets)
            words += (-size, -len(cell.facets))
        for loop in cell.facets or [cell]:
            words += (-len(loop.node_indices), *loop.node_indices)
    stream = np.array(words)
    return np.where(stream < 0, -stream, ids[np.maximum(stream, 0)])
