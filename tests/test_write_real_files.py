"""Output checked against files that Fluent wrote."""

import numpy as np
import pytest
import pyvista as pv
from scipy.spatial import KDTree

from fluent_rom.read.folder import open_case
from fluent_rom.write.formats import write


@pytest.mark.parametrize(
    "folder",
    ["cff-2d-cylinder-autosave-series", "cff-2d-flap-moving-mesh", "legacy-ascii-3d-elbow"],
)
def test_vtk_finds_the_volume_of_every_cell(cli, shared_data, tmp_path, folder):
    source = shared_data / "fluent-files" / folder
    assert cli("convert", source, "-o", tmp_path / "out.vtu")[0] == 0
    mesh, sizes = (
        open_case(source).snapshot().mesh,
        pv.read(tmp_path / "out.vtu").compute_cell_sizes(),
    )
    assert sizes["Area" if mesh.dimension == 2 else "Volume"] == pytest.approx(
        mesh.volumes, rel=1e-9
    )


def test_polyhedra_fill_the_domain(shared_data, tmp_path):
    case = open_case(shared_data / "fluent-files" / "cff-3d-poly-mixing-elbow")
    skin = pv.read(write(case, tmp_path / "out.vtu").path).extract_surface(algorithm="geometry")
    # VTK overrates a concave cell, so the skin is measured. Its warped faces leave 1e-4.
    assert skin.n_open_edges == 0
    assert skin.triangulate().volume == pytest.approx(case.mesh.volumes.sum(), rel=3e-4)


def test_an_interpolation_file_has_the_header_and_points_of_fluents_own(shared_data, tmp_path):
    folder = shared_data / "fluent-files" / "legacy-gz-2d-plate-workbench-inviscid"
    header, body = next(folder.rglob("*.ip")).read_bytes().split(b"(", 1)
    ours, *blocks = write(open_case(folder), tmp_path / "a.ip").path.read_text().split("(")
    assert ours.split()[1:] == header.decode().split()[1:]  # the first line says text or binary
    theirs = [np.frombuffer(b, count=6894) for b in body.split(b"Section      0)\n(")[:2]]
    points = np.array([block.strip(")\n").split() for block in blocks[:2]], float).T
    assert KDTree(points).query(np.transpose(theirs))[0].max() < 1e-6
