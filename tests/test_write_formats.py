"""Each format, read back by VTK, meshio or pandas."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import h5py
import meshio
import numpy as np
import pandas as pd
import pytest
import pyvista as pv
from exact import rectangle
from made_flows import EVERY_SHAPE, case_on, least_squares_model, mesh_of, waves, wavy_cylinder

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.mesh import Mesh
from fluent_rom.write import vtu
from fluent_rom.write.formats import write

TIMES = (0.1, 0.2, 0.4)
FAR = rectangle(1000 + np.array([0, 1e-5, 3e-5, 1]), 1000 + np.array([0, 2e-5, 1]))


def read_at(path, time):
    """The fluid at one time, through VTK's reader for the format."""
    reader = pv.get_reader(path)
    if path.suffix == ".vtkhdf":
        reader.reader.UpdateTimeStep(time)
        return pv.wrap(reader.reader.GetOutputDataObject(0))[0]
    reader.set_active_time_value(time)
    return reader.read()["TimeSeries_meshio" if path.suffix == ".xdmf" else 0]


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.fixture
def model_file(tmp_path):
    least_squares_model(wavy_cylinder()).save(tmp_path / "m.rom")
    return tmp_path / "m.rom"


@pytest.mark.parametrize("suffix", [".pvd", ".vtkhdf", ".xdmf"])
@pytest.mark.parametrize("speed", [0, 1])
def test_a_series_keeps_every_digit_far_from_the_origin(tmp_path, suffix, speed):
    case = case_on(lambda time: FAR.moved(lambda: FAR.nodes + speed * time), waves, TIMES)
    path = write(case, tmp_path / "new é" / f"a & b{suffix}").path
    for snapshot in case.snapshots():
        grid = read_at(path, snapshot.time)
        assert np.array_equal(grid.points[:, :2], snapshot.mesh.nodes)
        assert np.array_equal(grid.cell_data["pressure"], snapshot.field("pressure"))
        assert np.array_equal(grid.cell_data["velocity"][:, :2], snapshot.vector("velocity"))
        assert not grid.cell_data["velocity"][:, 2].any()


@pytest.mark.parametrize("suffix", [".pvd", ".vtkhdf"])
@pytest.mark.parametrize("remeshed", [False, True])
def test_every_shape_survives_a_file(tmp_path, suffix, remeshed):
    def shapes(time):
        return EVERY_SHAPE[: 2 + round(10 * time)][::-1] if remeshed else EVERY_SHAPE

    case = case_on(lambda time: mesh_of([shape[0] for shape in shapes(time)]), waves, TIMES)
    path = write(case, tmp_path / f"out{suffix}").path
    for time in TIMES:
        grid = read_at(path, time)
        assert grid.compute_cell_sizes()["Volume"] == pytest.approx([s[2] for s in shapes(time)])
        assert np.array_equal(grid["pressure"], case.snapshot(time).field("pressure"))


@pytest.mark.parametrize("suffix", [".pvd", ".vtkhdf"])
def test_boundaries_follow_the_volume_under_their_own_names(tmp_path, suffix):
    names = ["interior", 'in<"é">&', "con", "a:b", "a?b"]
    zones = [
        type(z)(n, z.kind, z.count, z.load)
        for n, z in zip(names, FAR.face_zones.values(), strict=True)
    ]
    case = case_on(Mesh(2, lambda: FAR.nodes, FAR.cell_zones.values(), zones), waves, TIMES)
    blocks = pv.read(write(case, tmp_path / f"out{suffix}").path)
    assert [block.n_cells for block in blocks] == [6, 2, 2, 3, 3]
    assert np.array_equal(blocks[4]["pressure"], case.snapshot(0.1).field("pressure", "a?b"))
    if suffix == ".pvd":
        index = ElementTree.parse(tmp_path / "out.pvd").iter("DataSet")
        assert [entry.get("name") for entry in index] == 3 * ["fluid", *names[1:]]
    else:
        assert blocks.keys() == ["fluid", *names[1:]]


def test_vtkhdf_stores_a_fixed_mesh_once(tmp_path):
    with h5py.File(write(case_on(FAR, waves, TIMES), tmp_path / "out.vtkhdf").path) as file:
        fluid = file["VTKHDF/Assembly/fluid"]
        assert [len(fluid[name]) for name in ("Points", "Types", "CellData/pressure")] == [
            12,
            6,
            18,
        ]


def test_xdmf_says_where_regrouped_cells_came_from(tmp_path):
    plain = [shape for shape in EVERY_SHAPE if shape[1] != "POLYHEDRON"]
    case = case_on(mesh_of([shape[0] for shape in plain]), waves)
    with meshio.xdmf.TimeSeriesReader(write(case, tmp_path / "out.xdmf").path) as reader:
        assert [block.type for block in reader.read_points_cells()[1]][:2] == [
            "tetra",
            "hexahedron",
        ]
        data = {name: np.concatenate(blocks) for name, blocks in reader.read_data(0)[2].items()}
    assert np.array_equal(data["pressure"], case.snapshot().field("pressure")[data["cell-index"]])
    volumes = read_at(tmp_path / "out.xdmf", 0).compute_cell_sizes()["Volume"]
    assert volumes == pytest.approx([plain[cell][2] for cell in data["cell-index"]])
    with pytest.raises(InputError, match="polyhedra"):
        write(case_on(mesh_of([EVERY_SHAPE[1][0]]), waves), tmp_path / "out.xdmf")


@pytest.mark.parametrize("block", [8, 100])  # arrays end with a whole block, or with part of one
def test_packed_polyhedra_read_as_plain_ones_do(tmp_path, monkeypatch, block):
    case = case_on(mesh_of([shape[0] for shape in EVERY_SHAPE]), waves, TIMES)
    plain = read_at(write(case, tmp_path / "plain.pvd").path, TIMES[-1])
    monkeypatch.setattr(vtu, "MOST_UNPACKED", 0)
    monkeypatch.setattr(vtu, "BLOCK", block)
    written = write(case, tmp_path / "packed.pvd")
    assert b"ZLib" in min(written.folder.iterdir()).read_bytes()
    packed = read_at(written.path, TIMES[-1])
    assert packed.compute_cell_sizes()["Volume"] == pytest.approx([s[2] for s in EVERY_SHAPE])
    assert np.array_equal(packed["velocity"], plain["velocity"])
    assert np.array_equal(packed.points, plain.points)


def test_csv_has_a_row_for_each_cell_and_time(tmp_path):
    case = case_on(FAR, waves, TIMES)
    table = pd.read_csv(write(case, tmp_path / "out.csv").path, float_precision="round_trip")
    assert list(table)[:4] == ["flow-time", "x-coordinate", "y-coordinate", "pressure"]
    assert np.array_equal(table["flow-time"], np.repeat(TIMES, 6))
    assert np.array_equal(table["pressure"], case.array(["pressure"]).ravel())
    assert np.array_equal(table["x-coordinate"][:6], FAR.centres[:, 0])


@pytest.mark.parametrize("suffix", [".pvd", ".vtkhdf", ".xdmf", ".csv"])
def test_an_interrupted_series_leaves_the_earlier_one_whole(tmp_path, suffix):
    def interrupted(snapshots):
        yield snapshots[0]
        raise KeyboardInterrupt

    write(case_on(FAR, waves, TIMES), tmp_path / f"out{suffix}")
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt):
        write(wavy_cylinder(), tmp_path / f"out{suffix}", progress=interrupted)
    assert contents(tmp_path) == before


def test_a_shorter_series_removes_its_old_files_and_no_others(tmp_path):
    case = case_on(FAR, waves, TIMES)
    folder = write(case, tmp_path / "out.pvd").folder
    (folder / "mine.vtu").write_text("kept")
    write(case, tmp_path / "out.pvd", 0.2, zone="top")
    assert sorted(p.name for p in tmp_path.rglob("*")) == [
        "00-top-0000.vtu", "mine.vtu", "out.pvd", "out_pvd"
    ]  # fmt: skip


@pytest.mark.parametrize("source", ["out.pvd", "out_pvd/00-fluid-0000.vtu"])
def test_an_input_is_never_replaced(tmp_path, source):
    case = case_on(FAR, waves, TIMES)
    write(case, tmp_path / "out.pvd")
    case.sources = (tmp_path / source,)
    with pytest.raises(InputError, match="is an input"):
        write(case, tmp_path / "out.pvd")


def lists_in(text):
    return [body.split() for body in re.findall(r"\(([^()]*)\)", text)]


def test_an_interpolation_file_has_a_block_for_each_coordinate_and_field(tmp_path):
    case = case_on(FAR, waves, TIMES)
    text = write(case, tmp_path / "start.ip", 0.2).path.read_text()
    assert text.startswith("3\n2\n6\n3\npressure\nx-velocity\ny-velocity\n(1000.0")
    fields = case.snapshot(0.2).fields(["pressure", "x-velocity", "y-velocity"])
    assert np.array_equal(np.array(lists_in(text), float).T, np.c_[FAR.centres, fields])


def test_a_transient_profile_holds_the_mean_by_area(tmp_path):
    def ramp(centres, time):
        return {"x-velocity": time * centres[:, 1]}

    case = case_on(rectangle([0, 1], [0, 0.1, 2]), ramp, TIMES)
    header, times, speeds = lists_in(write(case, tmp_path / "a.prof", TIMES[::-1]).path.read_text())
    assert (header, times) == (["rom-inlet", "transient", "3", "0"], ["time", "0.1", "0.2", "0.4"])
    assert np.array(speeds[1:], float) == pytest.approx(TIMES)


def test_a_profile_of_a_model_says_which_values_come_from_cells(cli, model_file, tmp_path):
    status, out, err = cli("predict", model_file, "--times", 7, "-o", tmp_path / 'a"b.prof')
    header, *columns = lists_in((tmp_path / 'a"b.prof').read_text())
    columns = {name: np.array(values, float) for name, *values in columns}
    assert (status, header) == (0, ["rom-inlet", "point", "12"])
    assert (columns["x"] < 0).all() and (columns["x-velocity"] == 1).all()
    assert "inlet stores no pressure" in err
    assert out.endswith(f'/file/read-profile "{tmp_path.as_posix()}/a\\"b.prof"\n')


def test_predict_gives_the_exact_field_long_after_the_data(cli, model_file, tmp_path):
    assert cli("predict", model_file, "--times", "50.3", "-o", tmp_path / "out.vtu")[0] == 0
    exact = waves(wavy_cylinder().geometry.centres, 50.3)["pressure"]
    assert pv.read(tmp_path / "out.vtu")["pressure"] == pytest.approx(exact, abs=1e-8, rel=0)
    assert pv.read(tmp_path / "out_vtu" / "01-cylinder.vtu")["wall-shear"].shape == (24, 3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "out.vtk"], "no known format"),
        (["-o", "out.vtu", "--times", "1,2"], "holds one time"),
        (["-o", "out.pvd", "--times", "1,-5"], "cannot predict -5 s"),
        (["-o", "out.pvd", "--zone", "wing"], "no boundary zone 'wing'"),
        (["-o", "out.ip", "--zone", "inlet"], "write a .prof"),
    ],
)
def test_a_bad_request_gets_one_line_and_writes_nothing(
    cli, model_file, monkeypatch, arguments, cause
):
    monkeypatch.chdir(model_file.parent)
    status, out, err = cli("predict", model_file, *arguments)
    assert (status, out, err.count("\n")) == (1, "", 1) and cause in err
    assert list(model_file.parent.iterdir()) == [model_file]


def test_predict_loads_no_heavy_library(model_file):
    script = (
        "import sys; from fluent_rom.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'torch', 'vtkmodules', 'pandas', 'scipy'} & set(sys.modules)"
    )
    arguments = ["predict", model_file, "-o", model_file.with_suffix(".pvd")]
    assert subprocess.run([sys.executable, "-c", script, *arguments]).returncode == 0
