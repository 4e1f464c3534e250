"""VTK's XML files. They hold binary arrays, so writing one costs about a copy and needs no VTK."""

import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.write.bundle import Bundle, companion_stem
from fluent_rom.write.cells import Cells
from fluent_rom.write.parts import Part

KINDS = {"f": "Float", "i": "Int", "u": "UInt"}

# Each file of a series repeats the mesh. The faces of many polyhedra would be most of its bytes.
MOST_UNPACKED = 1 << 23  # corners of faces
BLOCK = 1 << 22  # bytes that are packed at once

Encoded = tuple[dict[str, str], list[memoryview]]  # an array's attributes, and its bytes
_TOPOLOGIES: WeakKeyDictionary[Cells, dict[bool, dict[str, Encoded]]] = WeakKeyDictionary()


def write_pvd(bundle: Bundle, steps: Iterable[list[Part]]) -> None:
    """An index of one file for each time and part."""
    root = Element("VTKFile", type="Collection", version="1.0")
    index = SubElement(root, "Collection")
    for step, parts in enumerate(steps):
        for number, part in enumerate(parts):
            name = f"{companion_stem(number, part.name)}-{step:04d}.vtu"
            faces = part.cells.faces
            packed = faces is not None and len(faces.items) > MOST_UNPACKED
            _write_part(bundle.folder / name, part, packed)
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


def _write_part(path: Path, part: Part, packed: bool = False) -> None:
    """In a `packed` file the cells are compressed, once for all times, and nothing else is."""
    cells, fields = part.cells, part.arrays()
    blocks: list[memoryview] = []

    def encoded(arrays: Mapping[str, Array], level: int = 0) -> dict[str, Encoded]:
        return {name: _encode(values, level if packed else None) for name, values in arrays.items()}

    def declare(parent: Element, arrays: Mapping[str, Encoded]) -> None:
        for name, (layout, pieces) in arrays.items():
            offset = str(sum(block.nbytes for block in blocks))
            SubElement(parent, "DataArray", layout, Name=name, format="appended", offset=offset)
            blocks.extend(pieces)

    known = _TOPOLOGIES.setdefault(cells, {})
    if packed not in known:
        known[packed] = encoded(_topology(cells), level=1)
    grid, time = Element("UnstructuredGrid"), np.array([part.snapshot.time], float)
    declare(SubElement(grid, "FieldData"), encoded({"TimeValue": time}))
    counts = {"NumberOfPoints": str(len(part.points)), "NumberOfCells": str(len(cells.types))}
    piece = SubElement(grid, "Piece", counts)
    declare(SubElement(piece, "Points"), encoded({"Points": part.points}))
    declare(SubElement(piece, "Cells"), known[packed])
    active = {"Scalars": "pressure", "Vectors": "velocity"}
    active = {role: name for role, name in active.items() if name in fields}
    declare(SubElement(piece, "CellData", active), encoded(fields))

    with path.open("wb") as file:
        file.write(
            b'<?xml version="1.0"?>\n<VTKFile type="UnstructuredGrid" version="1.0" '
            + b'compressor="vtkZLibDataCompressor" ' * packed
            + b'byte_order="LittleEndian" header_type="UInt64">\n'
            + tostring(grid)
            + b'\n<AppendedData encoding="raw">\n_'
        )
        file.writelines(blocks)
        file.write(b"\n</AppendedData>\n</VTKFile>\n")


def _encode(values: Array, level: int | None) -> Encoded:
    """Raw, or as blocks of zlib's; its level 0 only frames them."""
    layout = {
        "type": f"{KINDS[values.dtype.kind]}{8 * values.itemsize}",
        "NumberOfTuples": str(len(values)),
        "NumberOfComponents": str(values[0].size),
    }
    raw = np.ascontiguousarray(values, values.dtype.newbyteorder("<")).ravel().view(np.uint8).data
    header, pieces = [raw.nbytes], [raw]
    if level is not None:
        blocks = (raw[start : start + BLOCK] for start in range(0, raw.nbytes, BLOCK))
        with ThreadPoolExecutor() as pool:
            pieces = [memoryview(b) for b in pool.map(partial(zlib.compress, level=level), blocks)]
        header = [len(pieces), BLOCK, raw.nbytes % BLOCK, *map(len, pieces)]
    return layout, [np.array(header, "<u8").data, *pieces]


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
