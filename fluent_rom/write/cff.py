"""Case and data files in Fluent's HDF5 layout, with the parts that fluent-rom reads.

Fluent itself is not expected to open them.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

import h5py
import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import Mesh

Span = tuple[int, int, int]  # a zone's id, and the start and stop of its cells or faces
Block = tuple[int, Array]  # the first cell or face, counted from 0, and the values from there on


def write_case(
    path: Path, mesh: Mesh, spans: Mapping[str, Span], variables: str, zone_settings: str
) -> None:
    """Write a mesh with its settings, which are Scheme text that also names the zones."""
    with h5py.File(path, "w") as file:
        root = file.create_group("meshes/1")
        root.attrs.update(
            dimension=[mesh.dimension],
            nodeCount=[len(mesh.nodes)],
            cellCount=[mesh.cell_count],
            faceCount=[sum(zone.count for zone in mesh.face_zones.values())],
        )
        _write_blocks(root, "nodes/coords", [(0, mesh.nodes)])
        for place, zones in [("cells", list(mesh.cell_zones)), ("faces", list(mesh.face_zones))]:
            ids, starts, stops = np.array([spans[name] for name in zones]).T
            table = root.create_group(f"{place}/zoneTopology")
            table.update(id=ids, minId=starts + 1, maxId=stops)
        parts = [(spans[name][1], mesh.faces(name)) for name in mesh.face_zones]
        for number, (start, faces) in enumerate(parts, 1):
            section = root.create_group(f"faces/nodes/{number}")
            section.update(nnodes=np.diff(faces.offsets).astype("i2"), nodes=_ids(faces.nodes))
            _set_range(section, start, len(faces.owner))
        _write_blocks(root, "faces/c0", [(start, _ids(faces.owner)) for start, faces in parts])
        inner = [(start, _ids(f.neighbour)) for start, f in parts if f.neighbour is not None]
        _write_blocks(root, "faces/c1", inner)
        _write_settings(file, {"Rampant Variables": variables, "Thread Variables": zone_settings})


def write_data(
    path: Path, blocks: Mapping[tuple[str, str], Iterable[Block]], variables: str, case_name: str
) -> None:
    """Write one solution. The keys are "cells" or "faces" and a storage name such as SV_P."""
    with h5py.File(path, "w") as file:
        phase = file.create_group("results/1/phase-1")
        for (place, variable), parts in blocks.items():
            _write_blocks(phase, f"{place}/{variable}", parts)
        _write_settings(file, {"Data Variables": variables, "Case File": case_name})


def _ids(indices: Array) -> Array:
    return (indices + 1).astype("u4")


def _write_blocks(parent: h5py.Group, name: str, blocks: Iterable[Block]) -> None:
    runs: list[tuple[int, list[Array]]] = []
    stop = -1
    for start, values in sorted(blocks, key=lambda block: block[0]):
        if start != stop:  # neighbours share a dataset, since each one costs time
            runs.append((start, []))
        runs[-1][1].append(values[:, 0] if values.shape[1:] == (1,) else values)
        stop = start + len(values)
    group = parent.create_group(name)
    for number, (start, parts) in enumerate(runs, 1):
        data = np.concatenate(parts)
        _set_range(group.create_dataset(str(number), data=data), start, len(data))


def _set_range(item: h5py.HLObject, start: int, count: int) -> None:
    item.attrs.update(minId=[start + 1], maxId=[start + count])


def _write_settings(file: h5py.File, texts: Mapping[str, str]) -> None:
    group = file.create_group("settings")
    for name, text in {**texts, "Origin": "fluent-rom"}.items():
        group[name] = np.array([text.encode()])
