"""VTK's XML files. They hold raw arrays, so writing one costs a copy and needs no VTK."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.write.bundle import Bundle, companion_stem
from fluent_rom.write.cells import Cells
from fluent_rom.write.parts import Part

KINDS = {"f": "Float", "i": "Int", "u": "UInt"}

_TOPOLOGIES: WeakKeyDictionary[Cells, dict[str, Array]] = WeakKeyDictionary()


def write_pvd(bundle: Bundle, steps: Iterable[list[Part]]) -> None:
    """An index of one file for each time and part."""
    root = Element("VTKFile", type="Collection", version="1.0")
    index = SubElement(root, "Collection")
    for step, parts in enumerate(steps):
        for number, part in enumerate(parts):
            name = f"{companion_stem(number, part.name)}-{step:04d}.vtu"
            _write_part(bundle.folder / name, part)
            SubElement(
                index,
                "DataSet",
                timestep=repr(float(part.snapshot.time)),
                part=str(number),
                name=part.name,
                file=f"{bundle.folder_name}/{name}",
            )
    indent(root)
    bundle.main.write_bytes(tostring(root, "utf-8", xml_declaration=True))


def write_vtu(bundle: Bundle, steps: Iterable[list[Part]]) -> None:
    """The first part of one time in the main file, and the others in the folder."""
    ((first, *others),) = steps
    _write_part(bundle.main, first)
    for number, part in enumerate(others, 1):
        _write_part(bundle.folder / f"{companion_stem(number, part.name)}.vtu", part)


def _write_part(path: Path, part: Part) -> None:
    cells, fields = part.cells, part.arrays()
    blocks: list[Array] = []

    def declare(parent: Element, arrays: Mapping[str, Array]) -> None:
        for name, values in arrays.items():
            SubElement(
                parent,
                "DataArray",
                type=f"{KINDS[values.dtype.kind]}{8 * values.itemsize}",
                Name=name,
                NumberOfTuples=str(len(values)),
                format="appended",
                offset=str(sum(8 + block.nbytes for block in blocks)),
                NumberOfComponents=str(values[0].size),
            )
            blocks.append(np.ascontiguousarray(values, values.dtype.newbyteorder("<")))

    grid = Element("UnstructuredGrid")
    declare(SubElement(grid, "FieldData"), {"TimeValue": np.array([part.snapshot.time], float)})
    counts = {"NumberOfPoints": str(len(part.points)), "NumberOfCells": str(len(cells.types))}
    piece = SubElement(grid, "Piece", counts)
    declare(SubElement(piece, "Points"), {"Points": part.points})
    if cells not in _TOPOLOGIES:
        _TOPOLOGIES[cells] = _topology(cells)
    declare(SubElement(piece, "Cells"), _TOPOLOGIES[cells])
    active = {"Scalars": "pressure", "Vectors": "velocity"}
    active = {role: name for role, name in active.items() if name in fields}
    declare(SubElement(piece, "CellData", active), fields)

    with path.open("wb") as file:
        file.write(
            b'<?xml version="1.0"?>\n<VTKFile type="UnstructuredGrid" version="1.0" '
            b'byte_order="LittleEndian" header_type="UInt64">\n'
            + tostring(grid)
            + b'\n<AppendedData encoding="raw">\n_'
        )
        for block in blocks:
            file.write(block.nbytes.to_bytes(8, "little"))
            file.write(block.data)
        file.write(b"\n</AppendedData>\n</VTKFile>\n")


def _topology(cells: Cells) -> dict[str, Array]:
    arrays = {
        "connectivity": cells.corners.items,
        "offsets": cells.corners.offsets[1:],
        "types": cells.types,
    }
    if cells.faces is not None and cells.face_offsets is not None:
        # The layout that every ParaView reads: a count before each face and before each cell.
        faces, counts = cells.faces, np.diff(cells.face_offsets)
        stream = np.insert(faces.items, faces.offsets[:-1], np.diff(faces.offsets))
        bounds = faces.offsets[cells.face_offsets] + cells.face_offsets
        arrays["faces"] = np.insert(stream, bounds[:-1][counts > 0], counts[counts > 0])
        arrays["faceoffsets"] = np.where(counts > 0, bounds[1:] + np.cumsum(counts > 0), -1)
    return arrays
