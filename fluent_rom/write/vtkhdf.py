"""A whole series in one VTKHDF file, in which a mesh that does not change is stored once."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import h5py
import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.write.bundle import companion_stem
from fluent_rom.write.parts import Part, same_cells, same_points

VERSION = (2, 5)  # the first with polyhedra
CHUNK_ROWS = 1 << 16


def write_vtkhdf(path: Path, steps: Iterable[list[Part]]) -> None:
    with h5py.File(path, "w") as file:
        root = _typed_group(file, "VTKHDF", "MultiBlockDataSet")
        assembly = root.create_group("Assembly", track_order=True)
        blocks: dict[str, _Block] = {}
        for parts in steps:
            if not blocks:
                for number, part in enumerate(parts):
                    group = _typed_group(root, companion_stem(number, part.name))
                    assembly[_link_name(part.name)] = h5py.SoftLink(group.name)
                    blocks[part.name] = _Block(group)
            if {part.name for part in parts} != blocks.keys():
                raise InputError("The boundaries change from one time to the next. Write a .pvd.")
            for part in parts:
                blocks[part.name].add(part)
        for block in blocks.values():
            block.finish()
        # Without times at the root, VTK 9.7.0 offers only the first.
        times = next(iter(blocks.values())).steps["Values"]
        root.create_group("Steps").attrs["NSteps"] = len(times)
        root["Steps/Values"] = times


class _Block:
    """One part's arrays, joined end to end over time, and where each time starts in them."""

    def __init__(self, group: h5py.Group) -> None:
        self.group, self.fields = group, group.create_group("CellData")
        self.last: Part | None = None
        self.starts: dict[str, int] = {}
        self.steps: dict[str, list[float]] = defaultdict(list)
        self.values_stored = 0
        self.datasets: dict[str, h5py.Dataset] = {}  # opening one costs more than a small write

    def add(self, part: Part) -> None:
        last, self.last = self.last, part
        if last is None or not same_cells(last.cells, part.cells):
            self._add_cells(part)
            self.starts["PointOffsets"] = self._append("Points", part.points)
        elif not same_points(last, part):
            self.starts["PointOffsets"] = self._append("Points", part.points)
        row = {"Values": part.snapshot.time, "NumberOfParts": 1, "Fields": self.values_stored}
        for name, value in (row | self.starts).items():
            self.steps[name].append(value)
        for name, values in part.arrays().items():
            if name not in self.datasets:
                self.datasets[name] = _growing(self.fields, _link_name(name), values)
            _store(self.datasets[name], values, self.values_stored)
        self.values_stored += len(part.cells.types)

    def finish(self) -> None:
        steps = self.group.create_group("Steps")
        steps.attrs["NSteps"] = len(self.steps["Values"])
        starts, field_starts = self.steps.pop("Fields"), steps.create_group("CellDataOffsets")
        steps.update(self.steps)
        for name, values in self.fields.items():
            values.resize(self.values_stored, axis=0)  # NaN at the times that lack the field
            field_starts[name] = starts

    def _add_cells(self, part: Part) -> None:
        cells = part.cells
        self.starts["PartOffsets"] = self._append("NumberOfPoints", [len(part.points)])
        self.starts["CellOffsets"] = self._append_counted("Types", "Cells", cells.types)
        self.starts["ConnectivityIdOffsets"] = self._append_counted(
            "Connectivity", "ConnectivityIds", cells.corners.items
        )
        self._append("Offsets", cells.corners.offsets)
        if cells.faces is not None and cells.face_offsets is not None:
            count, stored = (
                int(cells.face_offsets[-1]),
                len(self.group.get("PolyhedronToFaces", ())),
            )
            self.starts["FaceOffsetsOffsets"] = stored
            self.starts["PolyhedronToFaceIdOffsets"] = self._append_counted(
                "PolyhedronToFaces", "PolyhedronToFaceIds", np.arange(count)
            )
            self.starts["FaceConnectivityOffsets"] = self._append_counted(
                "FaceConnectivity", "FaceConnectivityIds", cells.faces.items
            )
            self._append("NumberOfFaces", [count])
            self._append("FaceOffsets", cells.faces.offsets)
            self._append("PolyhedronOffsets", cells.face_offsets)

    def _append_counted(self, name: str, counted: str, values: Array) -> int:
        self._append(f"NumberOf{counted}", [len(values)])
        return self._append(name, values)

    def _append(self, name: str, values: Array | list[int]) -> int:
        start, array = len(self.group.get(name, ())), np.asarray(values)
        _store(_growing(self.group, name, array), array, start)
        return start


def _growing(group: h5py.Group, name: str, like: Array) -> h5py.Dataset:
    if name in group:
        return group[name]
    columns = like.shape[1:]
    return group.create_dataset(
        name,
        (0, *columns),
        like.dtype,
        maxshape=(None, *columns),
        chunks=(min(len(like), CHUNK_ROWS), *columns),
        fillvalue=np.nan if like.dtype.kind == "f" else 0,
        rdcc_nbytes=1,  # each chunk is written once, so a cache would only hold memory
    )


def _store(dataset: h5py.Dataset, values: Array, start: int) -> None:
    dataset.resize(start + len(values), axis=0)
    dataset[start:] = values


def _typed_group(parent: h5py.Group, name: str, kind: str = "UnstructuredGrid") -> h5py.Group:
    group = parent.create_group(name, track_order=True)
    group.attrs["Version"], group.attrs["Type"] = VERSION, np.bytes_(kind)
    return group


def _link_name(name: str) -> str:
    return name.replace("/", "_")  # HDF5 would take the slash for a path
