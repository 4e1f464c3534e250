"""The Common Fluids Format: .cas.h5, .msh.h5 and .dat.h5. No file is left open."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import h5py
import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.read.native import CaseFile, DataFile, Zone
from fluent_rom.read.scheme import Variables, damaged

BEST_COMPRESSION = 1100  # deflate cannot pack more bytes than this into one
LARGE_FILE = 1 << 21  # bytes; below this, threads mostly wait for the one lock of h5py
CONNECTIVITY = "special/Overset_DCI/cells"
SOLVE, RECEPTOR, DEAD = 1 << 24, 1 << 25, 1 << 27


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise damaged(path, f"HDF5 reports {str(error).strip(chr(39))!r}") from None


def _whole(dataset: h5py.Dataset) -> Array:
    _check_size(dataset)
    return dataset[()]


def _check_size(dataset: h5py.Dataset) -> None:
    if dataset.nbytes > BEST_COMPRESSION * dataset.id.get_storage_size():
        raise damaged(Path(dataset.file.filename), f"{dataset.name} claims more than it holds")


def _text(group: h5py.Group, name: str) -> str:
    if name not in group:
        return ""
    return b"".join(np.ravel(_whole(group[name]))).decode(errors="replace")


def _number(item: h5py.HLObject, name: str) -> int:
    return int(np.ravel(item.attrs[name])[0])


@dataclass(frozen=True)
class Block:
    """A dataset, or a group of them, for the ids `start` up to `stop`."""

    name: str
    start: int
    stop: int
    width: int = 1


def _blocks(file: h5py.File, name: str) -> list[Block]:
    blocks = []
    for item in file.get(name, {}).values():
        start, stop = _number(item, "minId") - 1, _number(item, "maxId")
        shape: tuple[int, ...] = getattr(item, "shape", (stop - start,))
        if shape[0] != stop - start:
            raise damaged(Path(file.filename), f"{item.name} does not hold the ids that it claims")
        blocks.append(Block(item.name, start, stop, shape[1] if len(shape) > 1 else 1))
    return sorted(blocks, key=lambda block: block.start)


def _overlaps(blocks: list[Block], start: int, stop: int) -> list[tuple[str, slice]]:
    """The rows of each block that lie between `start` and `stop`."""
    return [
        (b.name, slice(max(start, b.start) - b.start, min(stop, b.stop) - b.start))
        for b in blocks
        if b.start < stop and start < b.stop
    ]


def _covers(blocks: list[Block], start: int, stop: int) -> bool:
    return sum(rows.stop - rows.start for _, rows in _overlaps(blocks, start, stop)) == stop - start


class _Unpacked(threading.local):
    """Fluent packs all zones into one chunk, which would be unpacked again for each of them.

    So each thread keeps the chunks of the last two files, which may be a data file and its case.
    """

    def __init__(self) -> None:
        self.of_file = lru_cache(maxsize=2)(lambda *version: {})


_unpacked = _Unpacked()


def _rows(path: Path, name: str, rows: slice) -> Array:
    """Rows of a dataset, which the caller must not change."""
    status = path.stat()
    chunks = _unpacked.of_file(path, status.st_mtime_ns, status.st_size)
    if name not in chunks:
        chunks[name] = _single_chunk(path, name)
    if chunks[name] is not None:
        return chunks[name][rows]
    with opened(path) as file:
        return file[name][rows]


def _single_chunk(path: Path, name: str) -> Array | None:
    """h5py would hold its one lock while it unpacks, and zlib lets other threads run."""
    with opened(path) as file:
        dataset = file[name]
        _check_size(dataset)
        if not dataset.chunks or dataset.chunks[0] < len(dataset):
            return None
        only_deflated = dataset.id.get_create_plist().get_nfilters() == 1 and (
            dataset.compression == "gzip" and dataset.dtype.kind in "fiu"
        )
        if not (only_deflated and dataset.chunks == dataset.shape):
            return dataset[()]
        skipped, packed = dataset.id.read_direct_chunk((0,) * dataset.ndim)
        shape, kind, size = dataset.shape, dataset.dtype, dataset.nbytes
    try:
        raw = packed if skipped else zlib.decompress(packed, bufsize=size + 1)
        return np.frombuffer(raw, kind).reshape(shape)
    except (zlib.error, ValueError) as error:
        raise damaged(path, f"{name} cannot be unpacked: {error}") from None


def _gather(path: Path, blocks: list[Block], start: int, stop: int) -> Array:
    if not _covers(blocks, start, stop):
        raise damaged(path, f"it lacks part of the mesh between the ids {start + 1} and {stop}")
    parts = [_rows(path, *part) for part in _overlaps(blocks, start, stop)]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


class CffCase(CaseFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        with opened(path) as file:
            if "meshes" not in file:
                raise InputError(f"{path} holds no mesh. Give a case file that Fluent wrote.")
            mesh = next(iter(file["meshes"].values()))
            self.dimension, self.node_count = (_number(mesh, n) for n in ("dimension", "nodeCount"))
            self._blocks = {
                part: _blocks(file, f"{mesh.name}/{part}")
                for part in ("nodes/coords", "faces/nodes", "faces/c0", "faces/c1")
            }
            ranges = [zone for place in ("cells", "faces") for zone in _zones(mesh, place)]
            self.declare(ranges, _text(file, "settings/Thread Variables"))
            claimed = _number(mesh, "cellCount"), _number(mesh, "faceCount")
        if claimed != (self.cell_count, self.face_count):
            raise damaged(path, "its zones do not add up to its counts of cells and faces")
        if not _covers(self._blocks["faces/c0"], 0, self.face_count):
            raise damaged(path, f"it claims {self.face_count} faces, more than it holds")
        if not _covers(self._blocks["nodes/coords"], 0, self.node_count):
            raise damaged(path, f"it claims {self.node_count} nodes, more than it holds")

    @cached_property
    def variables(self) -> Variables:
        with opened(self.path) as file:
            return Variables(_text(file, "settings/Rampant Variables"), self.path)

    @property
    def interface_variables(self) -> Variables:
        with opened(self.path) as file:
            return Variables(_text(file, "settings/Cortex Variables"), self.path)

    def read_nodes(self) -> Array:
        blocks = self._blocks["nodes/coords"]
        if any(block.width < self.dimension for block in blocks):
            raise damaged(self.path, "its nodes lack a coordinate")
        return _gather(self.path, blocks, 0, self.node_count)[:, : self.dimension].copy()

    def read_faces(self, zone: Zone) -> tuple[Array, Array, Array, Array]:
        span = zone.start, zone.stop
        counts, nodes = [], []
        for name, rows in _overlaps(self._blocks["faces/nodes"], *span):
            sizes = _rows(self.path, f"{name}/nnodes", slice(None))
            with opened(self.path) as file:
                if len(file[f"{name}/nodes"]) != sizes.sum(dtype=int):
                    raise damaged(self.path, "its faces do not have the nodes that they claim")
            skipped, taken = (
                int(sizes[: rows.start].sum(dtype=int)),
                int(sizes[rows].sum(dtype=int)),
            )
            counts.append(sizes[rows])
            nodes.append(_rows(self.path, f"{name}/nodes", slice(skipped, skipped + taken)))
        if sum(map(len, counts)) != zone.count:
            raise damaged(self.path, f"it lacks the faces of {zone.name}")
        c0 = _gather(self.path, self._blocks["faces/c0"], *span)
        two_sided = _overlaps(self._blocks["faces/c1"], *span)
        c1 = _gather(self.path, self._blocks["faces/c1"], *span) if two_sided else np.zeros_like(c0)
        return np.concatenate(counts), np.concatenate(nodes), c0, c1

    def solve_cells(self) -> Array | None:
        """The layout is not published, so a record counts only if all of it is consistent."""
        solved = np.ones(self.cell_count, bool)
        with opened(self.path) as file:
            parts = [p for p in file.get(CONNECTIVITY, {}).values() if isinstance(p, h5py.Group)]
            for part in parts:
                if not ({"ndata", "data"} <= set(part) and {"minId", "maxId"} <= set(part.attrs)):
                    return None
                cells = solved[_number(part, "minId") - 1 : _number(part, "maxId")]
                flags = _solve_flags(_whole(part["ndata"]).astype(int), _whole(part["data"]))
                if flags is None or flags.shape != cells.shape:
                    return None
                cells[:] = flags
        return solved if parts else None


def _solve_flags(sizes: Array, data: Array) -> Array | None:
    """Each cell's bytes open with a word of flags and a count of donors, which then follow."""
    if data.itemsize != 1 or sizes.min(initial=4) < 4 or sizes.sum() != data.size:
        return None
    starts = sizes.cumsum() - sizes
    words = data.ravel()[starts[:, None] + np.arange(4)].view("<u4")[:, 0]
    role, donors = words & (SOLVE | RECEPTOR | DEAD), words & (SOLVE - 1)
    sound = np.isin(role, (SOLVE, RECEPTOR, DEAD)) & ((donors > 0) == (sizes > 4))
    return role == SOLVE if sound.all() else None


def _zones(mesh: h5py.Group, place: str) -> list[tuple[Zone, int]]:
    table = mesh[f"{place}/zoneTopology"]
    ids, firsts, lasts = (_whole(table[key]).tolist() for key in ("id", "minId", "maxId"))
    codes = _whole(table["zoneType"]).tolist() if "zoneType" in table else [1] * len(ids)
    names = _text(table, "name").split(";") + [""] * len(ids)
    return [
        (Zone(ids[i], place, firsts[i] - 1, lasts[i], names[i]), codes[i]) for i in range(len(ids))
    ]


class CffData(DataFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.unpacks_in_parallel = path.stat().st_size > LARGE_FILE
        self._index: dict[tuple[str, str], list[Block]] = {}
        with opened(path) as file:
            if "results/1/phase-1/cells" not in file:
                raise InputError(f"{path} holds no solution. Give a data file that Fluent wrote.")
            variables = Variables(_text(file, "settings/Data Variables"), path)
            self.describe(variables, _text(file, "settings/Case File"))

    def _blocks(self, place: str, *variables: str) -> list[list[Block]]:
        if missing := [name for name in variables if (place, name) not in self._index]:
            with opened(self.path) as file:
                for name in missing:
                    phase, _, variable = name.rpartition("-")
                    group = f"results/1/{phase or 'phase-1'}/{place}/{variable}"
                    self._index[place, name] = _blocks(file, group)
        return [self._index[place, name] for name in variables]

    def fits(self, case: CaseFile) -> bool:
        (cells,), (faces, shear) = (
            self._blocks("cells", "SV_P"),
            self._blocks("faces", "SV_P", "SV_WALL_SHEAR"),
        )
        for place, blocks in [("cells", cells), ("faces", faces + shear)]:
            # Large zones are written in several blocks, so only a run of blocks ends at an edge.
            loose = {block.start for block in blocks} ^ {block.stop for block in blocks}
            if place == "faces" and case.has_interfaces:
                loose = {edge for edge in loose if edge <= case.face_count}
            if any((place, edge) not in case.edges for edge in loose):
                return False
        return not cells or any(_covers(cells, z.start, z.stop) for z in case.fluid_zones)

    @cached_property
    def _variables(self) -> dict[str, list[str]]:
        with opened(self.path) as file:
            return {
                place: [
                    name if phase == "phase-1" else f"{phase}-{name}"
                    for phase, group in file["results/1"].items()
                    for name in group.get(place, ())
                    if name.startswith("SV_") and not name.endswith(("_M1", "_M2"))
                ]
                for place in ("cells", "faces")
            }

    def stored(self, zone: Zone) -> dict[str, int]:
        names = self._variables[zone.place]
        return {
            name: blocks[0].width
            for name, blocks in zip(names, self._blocks(zone.place, *names), strict=True)
            if blocks and _covers(blocks, zone.start, zone.stop)
        }

    def read(self, variable: str, zone: Zone, most: int | None = None) -> Array | None:
        (blocks,) = self._blocks(zone.place, variable)
        if not zone.count or not _covers(blocks, zone.start, zone.stop):
            return None
        stop = zone.stop if most is None else min(zone.stop, zone.start + most)
        values = _gather(self.path, blocks, zone.start, stop)
        return values.astype(float, copy=False).reshape(len(values), -1)

    def residuals(self) -> dict[str, Array]:
        with opened(self.path) as file:
            return {
                name: np.column_stack([_whole(group["iterations"]), _whole(group["data"])[:, :2]])
                for name, group in file.get("results/residuals/phase-1", {}).items()
                if "data" in group and len(group["data"])
            }
