"""What `speed.py` holds the commands against. Each returns its own name, and imports what it uses.

A peer only reads, or reads and writes, the bytes that the command must; it computes nothing.
"""

import os
import sys
from pathlib import Path

CELL_FIELDS = tuple(f"cells/SV_{name}" for name in "PUVW")
WALL_FIELDS = "faces/SV_P", "faces/SV_WALL_SHEAR"


def peak() -> float:
    """This process's most memory in MB; unknown on Windows."""
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(0).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def point(source: str) -> tuple[float, ...]:
    """In the cylinder's wake."""
    return (0.11, 0.02) if Path(source).name.startswith("17k") else (0.11, 0.02, 0.02)


def start(*_: object) -> str:
    import pandas  # noqa: F401

    return "import pandas"


def one(source: str, _: str, out: str, size: int) -> str:
    return _snapshots(source, out, last_only=True)


def walls(source: str, _: str, out: str, size: int) -> str:
    return _datasets(source, WALL_FIELDS) or _snapshots(source, out)


def fields(source: str, _: str, out: str, size: int) -> str:
    return _datasets(source, CELL_FIELDS + WALL_FIELDS) or _snapshots(source, out)


def everything(source: str, _: str, out: str, size: int) -> str:
    _write(out, size)
    return _datasets(source, ("cells", "faces")) + ", raw write"


def copy(_: str, model: str, out: str, size: int) -> str:
    import numpy

    numpy.fromfile(model, "u1")
    _write(out, size)
    return "raw read and write"


def resave(source: str, _: str, out: str, size: int) -> str:
    name, data = _open(_files(source)[-1], out)
    if name == "pandas":
        data.to_numpy().tofile(f"{out}/x")
    elif isinstance(data, bytes):
        Path(out, "x").write_bytes(data)
    else:
        _grid(data).save(f"{out}/x.vtu", compression=None)
    return name


def csv(source: str, _: str, out: str, size: int) -> str:
    import pandas

    for path in _files(source):
        pandas.DataFrame(_columns(path)).to_csv(f"{out}/x.csv", mode="a", index=False)
    return "h5py, pandas"


def savetxt(source: str, _: str, out: str, size: int) -> str:
    import numpy

    numpy.savetxt(f"{out}/x.ip", _columns(_files(source)[-1], CELL_FIELDS), "%.16g")
    return "h5py, numpy.savetxt"


def picture(source: str, _: str, out: str, size: int) -> str:
    grid = _grid(_open(_files(source)[-1], out)[1])
    plane = grid.slice("z") if grid.GetMaxSpatialDimension() == 3 else grid
    plane.plot(scalars="SV_P", cpos="xy", off_screen=True, screenshot=f"{out}/x.png")
    return "PyVista"


def _files(source: str) -> list[Path]:
    """The file that stands for each snapshot, or an index of them all."""
    patterns = "*.dat*", "*.pvd", "*.encas", "*.cgns", "*re300-[0-9]*", "*re300"
    return next(filter(None, (sorted(Path(source).glob(pattern)) for pattern in patterns)))


def _open(path: Path, out: str, time: int = -1) -> tuple[str, object]:
    """One snapshot with its mesh."""
    if path.parent.name.endswith("binary"):  # VTK's reader runs out of memory on these
        return "raw read", next(path.parent.glob("*.cas")).read_bytes() + path.read_bytes()
    if path.suffix == ".gz":
        import gzip

        pair = next(path.parent.glob("*.cas.gz")), path
        return "gzip", b"".join(gzip.decompress(file.read_bytes()) for file in pair)
    if path.suffix[1:].isdigit():
        import pandas

        return "pandas", pandas.read_csv(path, skipinitialspace=True)
    import pyvista

    if ".dat" in path.suffixes:  # VTK finds the data only under the case's own stem
        packing = ".h5" * (path.suffix == ".h5")
        for file, kind in (path, "dat"), (next(path.parent.glob("*.cas*")), "cas"):
            (path := Path(out, f"x.{kind}{packing}")).unlink(missing_ok=True)
            os.link(file, path)
    reader = pyvista.get_reader(path, force_ext=".case" if path.suffix == ".encas" else None)
    if path.suffix in (".pvd", ".encas"):
        reader.set_active_time_point(time % reader.number_time_points)
    return "PyVista", reader.read()


def _grid(data):
    return _grid(data[0]) if hasattr(data, "n_blocks") else data


def _snapshots(source: str, out: str, last_only: bool = False) -> str:
    files = _files(source)
    if last_only:
        return _open(files[-1], out)[0]
    count = int(Path(source).name.split("-")[1])
    for index in range(count):
        name, _ = _open(files[index % len(files)], out, index)
    return name


def _datasets(source: str, groups: tuple[str, ...]) -> str:
    """The mesh, and these groups of every snapshot; nothing unless the files are HDF5."""
    if _files(source)[0].suffix != ".h5":
        return ""
    import h5py

    def read(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset):
            item[()]

    for path in Path(source).glob("*.h5"):
        with h5py.File(path) as file:
            for name in ["meshes", *(f"results/1/phase-1/{group}" for group in groups)]:
                if name in file:
                    file[name].visititems(read)
    return "h5py"


def _columns(path: Path, groups: tuple[str, ...] = ()):
    """The cell fields, with full-length numbers in place of the coordinates."""
    import h5py
    import numpy

    with h5py.File(path) as file:
        cells = file["results/1/phase-1/cells"]
        names = [n for n in cells if n != "fields" and (not groups or f"cells/{n}" in groups)]
        columns = [cells[f"{name}/1"][()] for name in names]
    places = numpy.random.default_rng(0).random((2 + ("SV_W" in names), len(columns[0])))
    return numpy.column_stack([*places, *columns])


def _write(out: str, size: int) -> None:
    block = os.urandom(1 << 22)
    with Path(out, "x").open("wb") as file:
        for _ in range(size // len(block)):
            file.write(block)
