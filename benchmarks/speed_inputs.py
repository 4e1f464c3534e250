"""The inputs of `speed.py`, made on first use from a flow that OpenFOAM computed.

    python benchmarks/speed_inputs.py NAME ...

FLUENT_ROM_DATA names the folder with `reference`, and FLUENT_ROM_FLOWS one for these. All of them
take about 9 GB.
"""

import gzip
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from flows import HOME, REFERENCE

import fluent_rom as fr
from fluent_rom.read.cff import CffCase, CffData
from fluent_rom.read.legacy import VARIABLES
from fluent_rom.write.formats import write
from fluent_rom.write.parts import parts

sys.path.insert(0, str(REFERENCE))
import to_fluent

FLOW = REFERENCE / "cylinder_re300.npz"  # 17,248 cells a layer
SPLITS = 3  # a polyhedral mesh's inner edges are cut into 1 to 3 pieces


def folder(name: str) -> Path:
    if not (made := HOME / name).is_dir():
        shutil.rmtree(draft := HOME / f".{name}", ignore_errors=True)
        draft.mkdir(parents=True)
        INPUTS[name](draft)
        draft.rename(made)
    return made


def hexahedra(into: Path, layers: int, count: int, packing: str = "cff") -> None:
    to_fluent.write(FLOW, into, packing, slice(count), layers)


def long_series(into: Path, count: int) -> None:
    """The cycle goes on: each time takes the stored snapshot that is nearest to it in phase."""
    run = to_fluent.Run(FLOW, 0)
    flow, stored = run.flow, run.times
    lift = (flow["force_pressure"] + flow["force_viscous"])[:, 1]
    rising = flow["force_times"][1:][np.diff(np.sign(lift)) > 0]
    run.times = stored[0] + np.diff(stored).mean() * np.arange(count)
    lags = np.subtract.outer(run.times, stored) / np.diff(rising[rising > stored[0]]).mean()
    nearest = np.abs(lags - lags.round()).argmin(axis=1)
    for key, values in flow.items():
        if values.ndim > 1 and len(values) == len(stored):
            flow[key] = values[nearest]
    to_fluent.write_cff(into, run, range(count))
    (into / "forces-rfile.out").unlink()


def polyhedra(into: Path, layers: int, count: int) -> None:
    """Prisms on polygons of 4 to 12 corners. With 5 faces and 3 nodes to a cell, they are as
    heavy as the polyhedra of Fluent's mesher.
    """
    run = to_fluent.Run(FLOW, layers)
    inner, *rim = to_fluent.plane_zones(run.flow)
    nodes, pieces, polygons = _cut_edges(run.flow["nodes"], run.flow["quads"], inner)
    run.flow["nodes"] = nodes
    run.zones = to_fluent.extrude([pieces, *rim], run.flow["quads"], len(nodes), layers)
    to_fluent.write_cff(into, run, range(count))

    # So far the faces between the layers have their quadrilateral's corners alone.
    def caps(polygons: np.ndarray, first: int, copies: int) -> np.ndarray:
        stacked = to_fluent.stack_ids(polygons + first * len(nodes), len(nodes), copies)
        return np.where(np.tile(polygons, (copies, 1)) < 0, -1, stacked)

    loops = [
        run.zones[0].nodes[: layers * len(pieces.c0)],
        caps(polygons, 1, layers - 1),
        *(zone.nodes for zone in run.zones[1:-2]),
        caps(polygons, 0, 1),
        caps(polygons[:, ::-1], layers, 1),
    ]
    with h5py.File(next(into.glob("*.cas.h5")), "r+") as file:
        mesh, section = file["meshes/1"], file["meshes/1/faces/nodes/1"]
        del section["nnodes"], section["nodes"]
        sizes = np.concatenate([(part >= 0).sum(axis=1) for part in loops])
        to_fluent.add_array(section, "nnodes", sizes, "i2")
        to_fluent.add_array(section, "nodes", np.hstack([p[p >= 0] for p in loops]) + 1, "u4")
        to_fluent.tag(mesh["cells/ctype/1"], elementType=7)
        mesh["cells/zoneTopology/cellType"][:] = 7
        mesh["faces/zoneTopology/faceType"][:] = 5


def _cut_edges(
    nodes: np.ndarray, quads: np.ndarray, inner: to_fluent.Zone
) -> tuple[np.ndarray, to_fluent.Zone, np.ndarray]:
    """All nodes, the pieces of the inner edges, and each cell's loop with -1 for no node."""
    cuts = np.random.default_rng(0).integers(SPLITS, size=(len(inner.c0), 1))
    places = np.arange(1, SPLITS)
    used = places <= cuts
    added = np.where(used, len(nodes) - 1 + used.cumsum().reshape(used.shape), -1)
    start, end = nodes[inner.nodes.T][:, :, None]
    points = start + (places / (cuts + 1))[..., None] * (end - start)
    chains = np.column_stack([inner.nodes[:, 0], added, inner.nodes[:, 1]])
    starts, ends = (part[part >= 0] for part in (chains[:, :-1], chains[:, 1:]))
    cells = (side.repeat(cuts[:, 0] + 1) for side in (inner.c0, inner.c1))
    pieces = to_fluent.Zone(inner.name, inner.kind, np.column_stack([starts, ends]), *cells)
    polygons = np.full((*quads.shape, SPLITS), -1)
    polygons[..., 0] = quads
    for cell, corner, between in (inner.c0, 0, added), (inner.c1, 1, added[:, ::-1]):
        polygons[cell, (quads[cell] == inner.nodes[:, [corner]]).argmax(axis=1), 1:] = between
    return np.vstack([nodes, points[used]]), pieces, polygons.reshape(len(quads), -1)


def legacy(into: Path, source: str, packing: str) -> None:
    """An HDF5 series as .cas and .dat: "binary", "text", or binary and "gz"."""
    case = CffCase(next(folder(source).glob("*.cas.h5")))

    def table(index: int, header: str, rows: np.ndarray) -> bytes:
        if packing == "text":
            line = " ".join(["%.15e" if rows.dtype.kind == "f" else "%x"] * rows.shape[1]) + "\n"
            body = line * len(rows) % tuple(rows.ravel().tolist())
            return f"({index} ({header})(\n{body}))\n".encode()
        body = rows.astype("<f8" if rows.dtype.kind == "f" else "<i4").tobytes()
        number = 3000 + index
        return (
            f"({number} ({header})\n(".encode() + body + b")\nEnd of Binary Section %d)\n" % number
        )

    def save(original: Path, before: str, tables: list[bytes], after: str = "") -> None:
        with h5py.File(original) as file:
            texts = [file[f"settings/{n}"][0] + b"\n" if n else b"" for n in (before, after)]
        start = b"(4 (60 0 0 1 2 4 4 4 8 4 4))\n(2 %d)\n" % case.dimension
        whole = b"".join([start, texts[0], *tables, texts[1]])
        if packing == "gz":
            (into / f"{original.stem}.gz").write_bytes(gzip.compress(whole, 1))
        else:
            (into / original.stem).write_bytes(whole)

    totals = {10: case.node_count, 12: case.cell_count, 13: case.face_count}
    tables = [b"(%d (0 1 %x 0))\n" % total for total in totals.items()]
    tables.append(table(10, f"1 1 {case.node_count:x} 1 {case.dimension}", case.read_nodes()))
    for zone in case.zones.values():
        ids = f"{zone.id:x} {zone.start + 1:x} {zone.stop:x}"
        if zone.place == "cells":
            tables.append(f"(12 ({ids} 1 {case.dimension + 1}))\n".encode())
            continue
        counts, nodes, c0, c1 = case.read_faces(zone)
        rows = np.column_stack([nodes.reshape(zone.count, -1), c0, c1])
        tables.append(table(13, f"{ids} {to_fluent.ZONE_TYPES[zone.kind]:x} {counts[0]}", rows))
    save(case.path, "Rampant Variables", tables, "Thread Variables")
    for data in map(CffData, folder(source).glob("*.dat.h5")):
        tables = [
            table(300, f"{number} {z.id} {rows.shape[1]} 0 1 {z.start + 1} {z.stop}", rows)
            for number, variable in VARIABLES.items()
            for z in case.zones.values()
            if (rows := data.read(variable, z)) is not None
        ]
        save(data.path, "Data Variables", tables)


def vtk(into: Path, source: str) -> None:
    write(fr.open_case(folder(source)), into / "flow.pvd")


def ensight(into: Path, source: str) -> None:
    """Binary EnSight Gold, with values in the cells."""
    case = fr.open_case(folder(source))
    shapes = {3: "bar2", 9: "quad4", 12: "hexa8"}

    def line(text: str) -> bytes:
        return text.encode().ljust(80, b"\0")

    def numbers(values: object, kind: str) -> bytes:
        return np.asarray(values, kind).tobytes()

    heading = "C Binary", "flow", "flow", "node id off", "element id off"
    blocks = [*map(line, heading)]
    for number, part in enumerate(parts(case.snapshot()), 1):
        blocks += [line("part"), numbers(number, "i4"), line(part.name), line("coordinates")]
        blocks += [numbers(len(part.points), "i4"), numbers(part.points.T, "f4")]
        blocks += [line(shapes[part.cells.types[0]]), numbers(len(part.cells.types), "i4")]
        blocks.append(numbers(part.cells.corners.items + 1, "i4"))
    (into / "flow.geo").write_bytes(b"".join(blocks))
    for step, snapshot in enumerate(case.snapshots()):
        for name in ("pressure", "velocity"):
            blocks = [line(name)]
            for number, part in enumerate(parts(snapshot), 1):
                blocks += [line("part"), numbers(number, "i4"), line(shapes[part.cells.types[0]])]
                blocks.append(numbers(part.arrays()[name].T, "f4"))
            (into / f"flow{step:04d}.{name}").write_bytes(b"".join(blocks))
    times = "\n".join(map(str, case.times))
    (into / "flow.encas").write_text(
        "FORMAT\ntype: ensight gold\nGEOMETRY\nmodel: flow.geo\nVARIABLE\n"
        "scalar per element: 1 pressure flow****.pressure\n"
        "vector per element: 1 velocity flow****.velocity\n"
        f"TIME\ntime set: 1\nnumber of steps: {len(case.times)}\nfilename start number: 0\n"
        f"filename increment: 1\ntime values:\n{times}\n",
        "ascii",
    )


def cgns(into: Path, source: str) -> None:
    """A CGNS file of the fluid's cells for each snapshot."""

    def node(parent: h5py.Group, name: str, label: str, values: object = None) -> h5py.Group:
        group, kind = parent.create_group(name, track_order=True), "MT"
        if values is not None:
            data = np.frombuffer(values, "i1") if isinstance(values, bytes) else np.asarray(values)
            kind = {"f": f"R{data.itemsize}", "i": "C1" if data.itemsize == 1 else "I4"}
            kind = kind[data.dtype.kind]
            group[" data"] = data.astype("i4") if kind == "I4" else data
        return labelled(group, name, label, kind)

    def labelled(group: h5py.Group, name: str, label: str, kind: str) -> h5py.Group:
        for key, text, size in ("name", name, 33), ("label", label, 33), ("type", kind, 3):
            group.attrs[key] = np.array(text, f"S{size}")
        return group

    case = fr.open_case(folder(source))
    axes = "XYZ"[: case.dimension]
    for snapshot in case.snapshots():
        fluid = parts(snapshot)[0]
        count = len(fluid.cells.types)
        with h5py.File(into / f"flow-{snapshot.time:.6f}.cgns", "w", track_order=True) as file:
            labelled(file, "HDF5 MotherNode", "Root Node of HDF5 File", "MT")
            node(file, "CGNSLibraryVersion", "CGNSLibraryVersion_t", np.float32([3.3]))
            base = node(file, "Base", "CGNSBase_t", [len(axes)] * 2)
            zone = node(base, "fluid", "Zone_t", [[len(fluid.points)], [count], [0]])
            node(zone, "ZoneType", "ZoneType_t", b"Unstructured")
            grid = node(zone, "GridCoordinates", "GridCoordinates_t")
            cells = node(zone, "cells", "Elements_t", [17 if len(axes) == 3 else 7, 0])
            node(cells, "ElementRange", "IndexRange_t", [1, count])
            node(cells, "ElementConnectivity", "DataArray_t", fluid.cells.corners.items + 1)
            solution = node(zone, "FlowSolution", "FlowSolution_t")
            node(solution, "GridLocation", "GridLocation_t", b"CellCenter")
            node(solution, "Pressure", "DataArray_t", snapshot.field("pressure"))
            for axis, along in zip(axes, fluid.points.T, strict=False):
                node(grid, f"Coordinate{axis}", "DataArray_t", along)
                speeds = snapshot.field(f"{axis.lower()}-velocity")
                node(solution, f"Velocity{axis}", "DataArray_t", speeds)


INPUTS: dict[str, Callable[[Path], None]] = {
    "17k-50": partial(long_series, count=50),
    "17k-500": partial(long_series, count=500),
    "100k-50": partial(hexahedra, layers=6, count=50),
    "1m-50": partial(hexahedra, layers=60, count=50),
    "1m-50-poly": partial(polyhedra, layers=60, count=50),
    "1m-1": partial(hexahedra, layers=60, count=1),
    "1m-1-poly": partial(polyhedra, layers=60, count=1),
}
for size, layers, count in ("17k-50", 0, 50), ("1m-1", 60, 1):
    for packing in ("binary", "text", "gz"):
        INPUTS[f"{size}-{packing}"] = partial(legacy, source=size, packing=packing)
    INPUTS[f"{size}-export"] = partial(hexahedra, layers=layers, count=count, packing="ascii")
    INPUTS |= {f"{size}-{f.__name__}": partial(f, source=size) for f in (vtk, ensight, cgns)}

if __name__ == "__main__":
    print(*map(folder, sys.argv[1:]), sep="\n")
