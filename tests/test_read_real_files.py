"""Folders that Fluent wrote, against the values recorded for them and against VTK's readers."""

import json

import numpy as np
import pytest
import pyvista as pv

from fluent_rom import open_case

CAUSES = {
    "bad-export-without-rows": "no rows",
    "bad-git-lfs-pointers": "Git LFS",
    "bad-line-endings-converted": "line endings",
    "bad-nan-data": "NaN",
}


@pytest.fixture(scope="module")
def folders(shared_data):
    root = shared_data / "fluent-files"
    return {root / name: v for name, v in json.loads((root / "EXPECTED.json").read_text()).items()}


def inspected(cli, path):
    status, output, error = cli("inspect", path, "--json")
    assert status == 0, error
    return json.loads(output)


def check_fields(found, wanted):
    for name, limits in wanted.get("fields", {}).items():
        assert found["fields"][name] == pytest.approx(limits, rel=1e-12, abs=0)


def test_every_folder_gives_its_recorded_values(folders, cli):
    for folder, wanted in folders.items():
        if "refuse" in wanted:
            status, output, error = cli("inspect", folder)
            assert (status, output, error.count("\n")) == (1, "", 1)
            assert CAUSES[folder.name] in error
            continue
        found = inspected(cli, folder)
        for key in (
            "dimension",
            "cells",
            "nodes",
            "zones",
            "snapshots",
            "times",
            "time_steps",
            "curves",
        ):
            assert key not in wanted or found[key] == wanted[key], (folder.name, key)
        if "files" not in wanted:
            check_fields(found, wanted)
        for name, export in wanted.get("files", {}).items():
            alone = inspected(cli, folder / name)
            assert (alone["cells"] or alone["nodes"]) == export["rows"]
            check_fields(alone, export)
        for name, history in wanted.get("histories", {}).items():
            if "steps_back" in history:
                assert {key: found["histories"][name][key] for key in history} == history
        if "case" in wanted:
            assert found["case_file"] in wanted["case"]
        if "profiles" in wanted:
            assert list(found["profiles"].values()) == [wanted["profiles"]]
        for reports in found["force_reports"].values():
            values = [force["value"] for force in wanted["forces"][1::-1]]
            assert [report["coefficient"] for report in reports] == values


def test_cells_are_positive_and_fill_their_boundary(folders):
    for folder, wanted in folders.items():
        if "refuse" not in wanted and ("zones" in wanted or "parts" in wanted):
            mesh = open_case(folder).mesh
            rim = [mesh.surface(zone) for zone in mesh.boundaries]
            enclosed = sum((face.centres * face.areas).sum() for face in rim) / mesh.dimension
            assert mesh.volumes.min() > 0
            assert mesh.volumes.sum() == pytest.approx(enclosed, rel=1e-9), folder.name


@pytest.mark.filterwarnings("ignore::pyvista.InvalidMeshWarning")
@pytest.mark.parametrize(
    "name",
    [
        "legacy-ascii-3d-elbow/elbow.cas",
        "legacy-2d-cylinder-shedding/LaminarFlowControl_smooth_control_151probes.cas",
        "cff-2d-room-single-precision/room.cas.h5",
        "cff-3d-poly-mixing-elbow/mixing_elbow.cas.h5",
    ],
)
def test_geometry_and_values_agree_with_vtk(shared_data, name):
    path = shared_data / "fluent-files" / name
    case = open_case(path)
    grid = next(g for g in pv.read(path) if g is not None and g.n_cells == case.mesh.cell_count)
    # VTK keeps points in single precision, and fills the dents of a polyhedron.
    plain = grid.celltypes != pv.CellType.POLYHEDRON
    sizes = grid.extract_cells(plain).compute_cell_sizes()[
        "Volume" if case.dimension == 3 else "Area"
    ]
    assert case.mesh.volumes[plain] == pytest.approx(np.abs(sizes), rel=1e-3, abs=0)
    key = next(key for key in ("PRESSURE", "SV_P") if key in grid.cell_data)
    assert case.snapshot().field("pressure") == pytest.approx(np.asarray(grid[key]), rel=1e-6)
