"""Pairing, runs, stale cases and exports."""

import json
import subprocess
import sys

import h5py
import numpy as np
import pytest
import pyvista as pv
from exact import annulus
from fluent_writers import Setup, pressure, write_case, write_data, write_export
from test_read_formats import SAMPLE

from fluent_rom import InputError, open_case

STEADY = Setup(switches=("rp-lam?",))
MESH = STEADY.mesh


def series(folder, times=(1, 2, 3), stem="run-1", suffix=".h5", setup=None):
    write_case(folder / f"{stem}.cas{suffix}", setup)
    return [write_data(folder / f"{stem}-{4 * t:05d}.dat{suffix}", t, setup) for t in times]


def test_series_continues_across_stems_and_folders(tmp_path):
    series(tmp_path / "Résultats finaux" / "a", (3, 4), "FFF.1-2", ".GZ")
    series(tmp_path / "Résultats finaux" / "b", (0, 1, 2), "FFF.1-1", ".H5")
    write_data(tmp_path / "Résultats finaux" / "a" / "final.DAT", 4)
    case = open_case(tmp_path)
    assert case.times.tolist() == [1, 2, 3, 4]
    assert case.array(["pressure"])[:, :, 0] == pytest.approx(
        np.array([pressure(MESH.centres, t) for t in case.times])
    )
    assert any("initial field" in note for note in case.notes)


def test_one_file_means_its_snapshot_and_a_case_file_its_run(tmp_path):
    files = series(tmp_path)
    assert open_case(files[1]).times.tolist() == [2]
    assert open_case(tmp_path / "run-1.cas.h5").times.tolist() == [1, 2, 3]


def test_case_in_the_folder_above(tmp_path):
    write_case(tmp_path / "run.cas")
    write_data(tmp_path / "autosaves" / "run-1-00004.dat", 1)
    assert open_case(tmp_path / "autosaves").times.tolist() == [1]


def test_steady_runs_are_not_a_series(tmp_path, cli):
    write_case(tmp_path / "u.cas.h5", STEADY)
    for speed in (1, 2):
        write_data(tmp_path / f"u-{speed}0000.dat.h5", 0, Setup(speed=speed))
    with pytest.raises(InputError, match=r"2 separate runs.*--run: 1 \(u-10000\), 2 \(u-20000\)"):
        open_case(tmp_path)
    assert open_case(tmp_path, run=2).conditions.inflow == (2, 0)
    assert open_case(tmp_path, run="u-10000").conditions.inflow == (1, 0)
    assert len(json.loads(cli("inspect", tmp_path, "--json")[1])["runs"]) == 2


def test_saves_of_one_steady_run_give_the_last(tmp_path):
    write_case(tmp_path / "run.cas.h5", STEADY)
    for iteration in (0, 100, 200):
        write_data(tmp_path / f"run-{iteration:05d}.dat.h5", 0, STEADY)
    case = open_case(tmp_path)
    assert (case.conditions.steady, [s.step for s in case.stored]) == (True, [200])


@pytest.mark.parametrize("other", [Setup(speed=1), Setup(annulus([0.6, 1, 2], 8))])
@pytest.mark.parametrize("times", [(1, 2), (3, 4)])
def test_design_points_stay_apart_with_their_own_histories(tmp_path, other, times):
    series(tmp_path / "dp0", (1, 2))
    series(tmp_path / "dp1", times, setup=other)
    for name in ("dp0", "dp1"):
        (tmp_path / name / "cd.out").write_text('"Time Step" "cd"\n1 2\n2 3\n')
    case = open_case(tmp_path, run="dp1")
    assert (tuple(case.times), list(case.histories)) == (times, ["dp1/cd.out"])


def test_data_wins_over_a_stale_case(tmp_path):
    write_case(tmp_path / "run.cas.h5")
    write_data(tmp_path / "run.dat.h5", 1, Setup(density=998, speed=3))
    case = open_case(tmp_path)
    assert (case.conditions.density, case.conditions.inflow) == (998, (3, 0))
    assert case.conditions.boundaries["inlet"].velocity == (3, 0)
    assert "run.cas.h5 is stale" in case.notes[0]


@pytest.mark.parametrize("suffix", ["", ".h5"])
@pytest.mark.parametrize("sectors", [6, 12])
def test_data_of_another_mesh_is_refused_until_its_case_is_there(tmp_path, suffix, sectors):
    other = Setup(annulus([0.5, 1, 2], sectors))
    write_case(tmp_path / f"run.cas{suffix}")
    write_data(tmp_path / f"run.dat{suffix}", 1, other)
    with pytest.raises(InputError, match=r"does not match run\.cas"):
        open_case(tmp_path)
    write_case(tmp_path / f"renamed.cas{suffix}", other)
    assert open_case(tmp_path).mesh.cell_count == 2 * sectors


@pytest.mark.parametrize("suffix", ["", ".gz", ".h5"])
@pytest.mark.parametrize("written", [0, 0.01, 0.5, 0.9])
def test_file_that_is_being_written_is_skipped(tmp_path, suffix, written):
    last = series(tmp_path, suffix=suffix)[-1]
    last.write_bytes(last.read_bytes()[: int(written * last.stat().st_size)])
    case = open_case(tmp_path)
    assert case.times.tolist() == [1, 2]
    assert last.name in case.notes[-1]


def test_moving_mesh_gives_each_snapshot_its_nodes(tmp_path):
    for time in (1, 2):
        moved = MESH.moved(lambda time=time: MESH.nodes + time)
        setup = Setup(moved, switches=("rp-unsteady?", "sg-dynmesh?"))
        write_case(tmp_path / f"run-1-0000{time}.cas.h5", setup)
        write_data(tmp_path / f"run-1-0000{time}.dat.h5", time, setup)
    write_data(tmp_path / "run-1-00003.dat.h5", 3, setup)
    case = open_case(tmp_path)
    assert case.times.tolist() == [1, 2]
    assert case.snapshot(2).mesh.centres == pytest.approx(MESH.centres + 2)
    assert case.snapshot(2).mesh.faces("inlet") is case.mesh.faces("inlet")


def test_moving_mesh_without_its_positions_is_listed_but_not_used(tmp_path, cli):
    series(tmp_path, setup=Setup(switches=("rp-unsteady?", "sg-dynmesh?")))
    with pytest.raises(InputError, match="Autosave the case"):
        open_case(tmp_path)
    assert "3 snapshots" in cli("inspect", tmp_path)[1]
    assert len(open_case(tmp_path, case_file=tmp_path / "run-1.cas.h5").times) == 3


def test_unconverged_solution_is_named(tmp_path):
    write_case(tmp_path / "run.cas.h5", STEADY)
    with h5py.File(write_data(tmp_path / "run.dat.h5", 0), "r+") as file:
        history = file.create_group("results/residuals/phase-1/continuity")
        history.update(iterations=[1, 40], data=[[8.0, 8, 0, 0], [0.4, 8, 0, 0]])
    case = open_case(tmp_path)
    assert case.notes == ["run.dat.h5 is not converged: its scaled residuals are continuity 0.05."]
    assert case.snapshot().step == 40


def test_overrides(tmp_path, cli):
    series(tmp_path)
    given = ["--density", 5, "--inlet-speed", 2, "--reference-area", 7, "--body", "cylinder"]
    found = json.loads(cli("inspect", tmp_path, "--json", *given)[1])["conditions"]
    assert (found["density"], found["inflow"], found["reference"]["area"]) == (5, [2, 0], 7)
    assert "Its walls are: cylinder" in cli("inspect", tmp_path, "--body", "wing")[2]
    assert "positive" in cli("inspect", tmp_path, "--density", "nan")[2]


def test_nothing_to_read(tmp_path, cli):
    assert "does not exist" in cli("inspect", tmp_path / "absent")[2]
    (tmp_path / "notes.txt").write_text("run 3 went well\n")
    assert "holds no Fluent case" in cli("inspect", tmp_path)[2]
    write_data(tmp_path / "run.dat.h5", 1, case_name="C:\\runs\\lost.cas.h5")
    assert "Put lost.cas.h5 beside it" in cli("inspect", tmp_path)[2]


def test_other_files_are_no_obstacle(tmp_path):
    series(tmp_path)
    (tmp_path / "forces.csv").write_text("time,cd\n1,2\n2,3\n")
    (tmp_path / "probes.dat").write_text("t x y u\n1 0 1 2\n2 0 1 3\n")
    (tmp_path / "._run-1-00004.dat.h5").write_bytes(b"\0\5")
    (tmp_path / "gmsh.msh").write_text("$MeshFormat\n4.1 0 8\n")
    write_export(tmp_path / "line", MESH.centres[:3], {"pressure": np.ones(3)})
    for step in range(5):
        pv.Plane().cast_to_unstructured_grid().save(tmp_path / f"out_{step:04d}.vtu")
    case = open_case(tmp_path)
    assert (case.times.tolist(), case.histories, case.notes) == ([1, 2, 3], {}, [])


def exports(folder, suffixes, order=slice(None)):
    wall = MESH.surface("cylinder")
    for time, suffix in enumerate(suffixes, 1):
        points = MESH.centres[order]
        fields = {"pressure": pressure(points, time), "x-velocity": points[:, 1]}
        write_export(folder / f"flow{suffix}", points, fields)
        fields = {"pressure": pressure(wall.centres, time), "x-wall-shear": wall.sizes}
        fields |= {"x-face-area": wall.areas[:, 0], "y-face-area": wall.areas[:, 1]}
        write_export(folder / f"flow-cylinder{suffix}", wall.centres, fields)


def test_exports_alone_are_a_cloud_with_a_wall(tmp_path):
    exports(tmp_path, ["-9.500000", "-10.000000"])
    case = open_case(tmp_path)
    assert (case.times.tolist(), case.conditions.body) == ([9.5, 10], ("cylinder",))
    assert case.geometry.surface("cylinder").areas == pytest.approx(MESH.surface("cylinder").areas)
    assert case.snapshot(10).field("pressure") == pytest.approx(pressure(MESH.centres, 2))
    assert case.snapshot(10).geometry is case.geometry
    assert open_case(tmp_path / "flow-9.500000").snapshot().has(["x-wall-shear"], "cylinder")


def test_steps_need_a_time_step_or_a_report_file(tmp_path):
    exports(tmp_path, ["-9600.csv", "-10000.csv"])
    with pytest.raises(InputError, match=r"--time-step.*--density and --viscosity"):
        open_case(tmp_path)
    assert open_case(tmp_path, time_step=0.01).times.tolist() == [96, 100]
    (tmp_path / "t.out").write_text('("Time Step" "flow-time")\n9600 7\n10000 8\n')
    assert open_case(tmp_path).times.tolist() == [7, 8]


def test_short_numbers_are_separate_runs(tmp_path):
    exports(tmp_path, ["-5", "-10"])
    with pytest.raises(InputError, match="2 separate runs"):
        open_case(tmp_path)
    assert open_case(tmp_path, run="flow-10").geometry.walls == ["cylinder"]


def test_exports_take_the_mesh_beside_them_whatever_their_order(tmp_path):
    exports(tmp_path, ["-0004", "-0008"], np.random.default_rng(0).permutation(16))
    write_case(tmp_path / "flow.cas.h5")
    case = open_case(tmp_path)
    assert (case.times.tolist(), case.conditions.density) == ([1, 2], 2)
    assert case.snapshot(2).field("pressure") == pytest.approx(pressure(MESH.centres, 2))
    wall = pressure(MESH.surface("cylinder").centres, 2)
    assert case.snapshot(2).field("pressure", "cylinder") == pytest.approx(wall)


def test_node_export_is_averaged_to_cells_and_walls(tmp_path):
    write_case(tmp_path / "flow.cas", STEADY)
    points = MESH.nodes[::-1]
    write_export(tmp_path / "flow.csv", points, {"pressure": pressure(points, 0)}, "nodenumber")
    snapshot = open_case(tmp_path).snapshot()
    wall = pressure(MESH.surface("cylinder").centres, 0)
    assert snapshot.field("pressure", "cylinder") == pytest.approx(wall, abs=1e-8)
    # The mean of a trapezium's corners is near its centroid, and not on it.
    assert snapshot.field("pressure") == pytest.approx(pressure(MESH.centres, 0), abs=0.13)


@pytest.mark.parametrize("lost", [3, 30, 400])
def test_export_that_is_cut_short(tmp_path, lost):
    exports(tmp_path, ["-1.000000", "-2.000000", "-3.000000"])
    last = tmp_path / "flow-3.000000"
    last.write_bytes(last.read_bytes()[:-lost])
    assert open_case(tmp_path).times.tolist() == [1, 2]
    with pytest.raises(InputError, match="cut short"):
        open_case(last)


def test_vtk_series(tmp_path):
    grid = pv.ImageData(dimensions=(4, 3, 1)).cast_to_unstructured_grid()
    for time in (1, 2):
        grid.cell_data["pressure"] = np.arange(6.0) + time
        grid.cell_data["velocity"] = np.tile([time, 5.0, 0], (6, 1))
        grid.save(tmp_path / f"part{time}.vtu")
    rows = "".join(f'<DataSet timestep="{t / 2}" part="0" file="part{t}.vtu"/>' for t in (1, 2))
    index = f'<VTKFile type="Collection"><Collection>{rows}</Collection></VTKFile>'
    (tmp_path / "flow.pvd").write_text(index)
    case = open_case(tmp_path)
    assert (case.times.tolist(), case.mesh.volumes.tolist()) == ([0.5, 1], [1] * 6)
    assert case.array()[1, 3].tolist() == [2, 5, 5]
    (tmp_path / "part2.vtu").write_text("<VTKFile")
    with pytest.raises(InputError, match="damaged"):
        open_case(tmp_path)


def test_cgns_with_a_boundary_patch(tmp_path):
    def node(parent, name, label, data=None):
        group = parent.create_group(name, track_order=True)
        data = np.frombuffer(data.encode(), "i1") if isinstance(data, str) else data
        kind = (
            "MT" if data is None else {"b": "C1", "i": "I4", "f": "R4", "d": "R8"}[data.dtype.char]
        )
        for key, value, size in [("name", name, 33), ("label", label, 33), ("type", kind, 3)]:
            group.attrs[key] = np.array(value, f"S{size}")
        group.attrs["flags"] = np.int32([1])
        if data is not None:
            group[" data"] = data
        return group

    cube = pv.ImageData(dimensions=(2, 2, 2)).points.astype(float) * 2
    with h5py.File(tmp_path / "flow.cgns", "w", track_order=True) as file:
        file.attrs.update(name=np.array("HDF5 MotherNode", "S33"), type=np.array("MT", "S3"))
        file.attrs["label"] = np.array("Root Node of HDF5 File", "S33")
        file[" format"] = np.frombuffer(b"IEEE_LITTLE_32\0", "i1")
        node(file, "CGNSLibraryVersion", "CGNSLibraryVersion_t", np.float32([3.3]))
        base = node(file, "Base", "CGNSBase_t", np.int32([3, 3]))
        zone = node(base, "fluid", "Zone_t", np.int32([[8], [1], [0]]))
        node(zone, "ZoneType", "ZoneType_t", "Unstructured")
        grid = node(zone, "GridCoordinates", "GridCoordinates_t")
        solution = node(zone, "Solution", "FlowSolution_t")
        for axis, column in zip("XYZ", cube.T, strict=True):
            node(grid, f"Coordinate{axis}", "DataArray_t", column.copy())
            node(solution, f"Velocity{axis}", "DataArray_t", 3 * column)
        node(solution, "Pressure", "DataArray_t", cube[:, 2] + 5)
        elements = [("cells", 17, [1, 2, 4, 3, 5, 6, 8, 7]), ("wall", 7, [1, 3, 4, 2])]
        for number, (name, shape, corners) in enumerate(elements, 1):
            section = node(zone, name, "Elements_t", np.int32([shape, 0]))
            node(section, "ElementRange", "IndexRange_t", np.int32([number, number]))
            node(section, "ElementConnectivity", "DataArray_t", np.int32(corners))
    case = open_case(tmp_path)
    assert case.mesh.volumes == pytest.approx([8])
    assert case.array()[0, 0] == pytest.approx([3, 3, 3, 6])
    assert case.snapshot().field("pressure", "wall") == pytest.approx([5])


def test_inspect_imports_neither_torch_nor_vtk():
    script = (
        f"import sys; from fluent_rom.cli import main; main(['inspect', {str(SAMPLE)!r}]);"
        "assert not {'torch', 'pyvista'} & set(sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert "61 snapshots, 45 to 55 s" in done.stdout
