"""Case and data files in every encoding, whole and damaged."""

import re
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
import pyvista as pv
from exact import edge_zone, rectangle
from fluent_writers import Setup, pressure, write_case, write_data
from hypothesis import given, settings
from hypothesis import strategies as st
from test_mesh_geometry import box, pentagonal_prism

from fluent_rom import InputError, open_case
from fluent_rom.flow.mesh import CellZone, FaceZone, Mesh
from fluent_rom.read import cff
from fluent_rom.read.cells import mesh_of
from fluent_rom.read.scheme import DEEPEST, Variables, parse

SAMPLE = Path(__file__).parents[1] / "sample_cases" / "cylinder"
ENCODINGS = [(".h5", None), ("", None), ("", "<f8"), (".gz", "<f4"), ("", ">f8")]


def write(folder, setup=None, suffix="", real=None):
    case = write_case(folder / f"run.cas{suffix}", setup, real)
    return case, write_data(folder / f"run.dat{suffix}", 1.5, setup, real)


def walled(grid):
    mesh = mesh_of(grid, 3, {}, "grid")
    zones = [
        FaceZone(z.name, "wall" if z.kind == "unknown" else z.kind, z.count, z.load)
        for z in mesh.face_zones.values()
    ]
    return Mesh(3, lambda: mesh.nodes, mesh.cell_zones.values(), zones)


@pytest.mark.parametrize(("suffix", "real"), ENCODINGS)
def test_every_encoding_gives_the_same_case(tmp_path, suffix, real):
    setup = Setup()
    write(tmp_path, setup, suffix, real)
    case = open_case(tmp_path)
    snapshot, conditions = case.snapshot(1.5), case.conditions
    assert case.mesh.zones == setup.mesh.zones
    assert case.mesh.volumes == pytest.approx(setup.mesh.volumes)
    assert snapshot.field("pressure") == pytest.approx(pressure(setup.mesh.centres, 1.5), abs=1e-6)
    assert snapshot.vector("wall-shear", "cylinder") == pytest.approx(np.tile([3, 0], (8, 1)))
    assert snapshot.field("mass-flux", "inlet").sum() == pytest.approx(-2 * 0.5 * 4)
    assert (conditions.density, conditions.viscosity, conditions.inflow) == (2, 0.01, (0.5, 0))
    assert (conditions.body, conditions.steady, snapshot.step) == (("cylinder",), False, 6)
    assert case.notes == []


@pytest.mark.parametrize(("suffix", "real"), ENCODINGS)
def test_polyhedra_beside_other_shapes(tmp_path, suffix, real):
    grid = pv.merge([pentagonal_prism().translate((9, 0, 0)), box().triangulate()])
    write(tmp_path, Setup(walled(grid)), suffix, real)
    assert open_case(tmp_path).mesh.volumes.sum() == pytest.approx(14 + 6)


@pytest.mark.parametrize("suffix", ["", ".h5"])
def test_parents_of_hanging_nodes_are_not_counted_twice(tmp_path, suffix):
    # Two unit squares; the right one (cell 3) is split into the cells 1 and 2.
    nodes = np.array([[0, 0], [1, 0], [2, 0], [2, 0.5], [2, 1], [1, 1], [0, 1], [1, 0.5]])
    zones = [
        (
            "wall",
            "wall",
            [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 0]],
            [0, 1, 1, 2, 2, 0, 0],
        ),
        ("inner", "interior", [[1, 7], [7, 5], [3, 7]], [0, 0, 1], [1, 2, 2]),
        ("parents", "parent-face", [[1, 5]], [0], [3]),
    ]
    faces = [edge_zone(name, kind, *map(np.array, parts)) for name, kind, *parts in zones]
    cells = [CellZone("fluid", "fluid", 0, 3), CellZone("split", "parent-cell", 3, 4)]
    write(tmp_path, Setup(Mesh(2, lambda: nodes, cells, faces)), suffix)
    case = open_case(tmp_path)
    assert case.mesh.volumes == pytest.approx([1, 0.5, 0.5])
    assert list(case.mesh.zones) == ["fluid", "wall", "inner"]
    assert len(case.snapshot().field("pressure")) == 3


def test_fluid_zones_are_joined_and_a_solid_is_left_out(tmp_path):
    grid = rectangle(np.arange(4.0), np.arange(2.0))
    cells = [
        CellZone(*z) for z in [("a", "fluid", 0, 1), ("s", "solid", 1, 2), ("b", "fluid", 2, 3)]
    ]
    write(tmp_path, Setup(Mesh(2, lambda: grid.nodes, cells, grid.face_zones.values())), ".h5")
    assert open_case(tmp_path).snapshot().field("pressure") == pytest.approx([1, 3])


def test_axisymmetric_values_are_those_of_the_whole_ring(tmp_path):
    pipe = rectangle(np.arange(3.0), np.linspace(1, 3, 5))
    write(tmp_path, Setup(pipe, switches=("rp-axi?",)))
    snapshot = open_case(tmp_path).snapshot()
    assert snapshot.field("mass-flux", "outlet").sum() == pytest.approx(2 * 0.5 * np.pi * (9 - 1))
    assert snapshot.field("x-wall-shear", "top") == pytest.approx(3)


def test_mesh_file_opens_without_settings(tmp_path):
    case = open_case(write_case(tmp_path / "grid.msh.h5"))
    assert case.mesh.zones["inlet"] == "velocity-inlet"
    assert (len(case.times), case.conditions.density) == (0, None)


def test_sample_case_reads_no_cell_field_for_its_walls(monkeypatch):
    reads, rows = [], cff._rows
    monkeypatch.setattr(cff, "_rows", lambda *asked: reads.append(asked[1]) or rows(*asked))
    case = open_case(SAMPLE)
    case.snapshot(50.5).fields(["pressure", "x-wall-shear"], "cylinder")
    assert len(case.times) == 61
    assert {name.split("/")[-2] for name in reads if "/cells/" in name} == {
        "SV_DENSITY",
        "SV_MU_LAM",
    }
    assert [report.name for report in case.conditions.reports] == ["cd", "cl"]


def everything(folder):
    case = open_case(folder)
    snapshot = case.snapshot()
    values = [case.mesh.nodes, case.mesh.volumes, snapshot.fields(["pressure", "x-velocity"])]
    return [*values, snapshot.vector("wall-shear", "cylinder"), case.times]


@pytest.fixture(scope="module", params=ENCODINGS[:4])
def files(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    paths = write(folder, None, *request.param)
    return {path: path.read_bytes() for path in paths}, everything(folder)


def check_damage(files, which, damage):
    """A damaged file is refused in one line, or the damage changes nothing."""
    contents, whole = files
    path = list(contents)[which]
    path.write_bytes(damage(contents[path]))
    try:
        found = everything(path.parent)
    except InputError as error:
        assert "run." in str(error)
        assert "\n" not in str(error)
    else:
        assert all(map(np.array_equal, found, whole))
    finally:
        path.write_bytes(contents[path])


@given(which=st.integers(0, 1), part=st.integers(0, 999))
def test_file_cut_short(files, which, part):
    check_damage(files, which, lambda data: data[: len(data) * part // 1000])


@settings(max_examples=60)
@given(
    which=st.integers(0, 1),
    pick=st.integers(0, 999),
    wrong=st.sampled_from([b"0", b"7", b"99999999999"]),
)
def test_wrong_count_in_a_header(files, which, pick, wrong):
    def damage(data):
        spans = [
            match.span(group)
            for pattern in (
                rb"\n\((?:\d0)?1[023] \(\w+ (\w+) (\w+)",
                rb"300 \((?:\d+ ){5}(\d+) (\d+)",
            )
            for match in re.finditer(pattern, data)
            for group in (1, 2)
        ]
        start, stop = spans[pick % len(spans)] if spans else (0, len(data))
        return data[:start] + wrong + data[stop:]

    check_damage(files, which, damage)


@pytest.mark.parametrize(
    "dataset", ["faces/nodes/11/nodes", "faces/nodes/11/nnodes", "faces/c0/11"]
)
@pytest.mark.parametrize("wrong", [0, -3, 10**6])
def test_wrong_index_is_refused(tmp_path, dataset, wrong):
    with h5py.File(write(tmp_path, None, ".h5")[0], "r+") as file:
        file[f"meshes/1/{dataset}"][2] = wrong
    with pytest.raises(InputError, match=r"run\.cas\.h5 is damaged"):
        everything(tmp_path)


def test_dataset_that_claims_terabytes_is_refused(tmp_path):
    with h5py.File(write(tmp_path, None, ".h5")[0], "r+") as file:
        del file["meshes/1/faces/nodes/11/nnodes"]
        file.create_dataset("meshes/1/faces/nodes/11/nnodes", (10**12,), "i2", chunks=(10,))
    with pytest.raises(InputError, match="claims more than it holds"):
        everything(tmp_path)


def test_diverged_values_are_refused(tmp_path, cli):
    with h5py.File(write(tmp_path, None, ".h5")[1], "r+") as file:
        file["results/1/phase-1/cells/SV_P/9"][3] = np.nan
    status, _, error = cli("inspect", tmp_path)
    assert (status, error.count("\n")) == (1, 1)
    assert "run.dat.h5 holds a diverged solution" in error


def test_settings_with_paths_and_brackets_in_strings():
    text = '(37 (\n(dir "C:\\runs\\")\n(title "a \\"(b\\" c")\n(pair (x . 1e-06))\n(on? #t)))'
    get = Variables(text, Path("case")).get
    assert [get("dir"), get("pair"), get("on?"), get("absent")] == [
        "C:\\runs\\",
        ["x", 1e-6],
        True,
        None,
    ]
    assert "(b" in get("title")


@pytest.mark.parametrize("read", [parse, Variables])
def test_deep_settings_are_refused(read):
    with pytest.raises(InputError, match=f"nested more than {DEEPEST} deep"):
        read("(" * 10**6 + ")" * 10**6, Path("case"))


@given(
    st.recursive(st.floats(-1e9, 1e9) | st.booleans(), partial(st.lists, max_size=4), max_leaves=12)
)
def test_settings_read_back(value):
    def spell(item):
        if isinstance(item, list):
            return f"({' '.join(map(spell, item))})"
        return "#" + "ft"[item] if isinstance(item, bool) else repr(item)

    assert parse(spell([value]), Path("case")) == [value]
