"""Cells built from faces, judged by VTK's own geometry."""

import numpy as np
import pytest
import pyvista as pv
from exact import edge_zone, rectangle
from hypothesis import given
from hypothesis import strategies as st
from made_flows import EVERY_SHAPE, SQUARE, case_on, cone, mesh_of, prism, waves

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Conditions
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.geometry import Cloud
from fluent_rom.flow.mesh import CellZone, Mesh
from fluent_rom.write.grid import to_multiblock, to_pyvista


def bare(mesh):
    return Case("bare", mesh, Conditions(), [])


@given(st.integers(0, 10**6))
def test_every_shape_keeps_its_type_and_volume_however_its_faces_are_listed(seed):
    rng = np.random.default_rng(seed)
    loops, kinds, volumes = zip(*(EVERY_SHAPE[i] for i in rng.permutation(6)), strict=True)
    grid = to_pyvista(bare(mesh_of(loops, rng)))
    assert [pv.CellType(kind).name for kind in grid.celltypes] == list(kinds)
    assert grid.compute_cell_sizes()["Volume"] == pytest.approx(volumes)
    assert not grid.cell_validator()["validity_state"].any()


def test_a_cube_with_hanging_nodes_is_a_polyhedron():
    quarters = [[(x / 2 + i, y / 2 + j) for x, y in SQUARE] for i in (0, 0.5) for j in (0, 0.5)]
    fine = [prism(quarter, 1, 1.5) for quarter in quarters]
    bottom, _, *sides = prism(SQUARE, 0, 1)
    grid = to_pyvista(bare(mesh_of([[bottom, *sides, *(c[0][::-1] for c in fine)], *fine])))
    assert list(grid.celltypes) == [pv.CellType.POLYHEDRON] + 4 * [pv.CellType.HEXAHEDRON]
    assert grid.compute_cell_sizes()["Volume"] == pytest.approx([1] + 4 * [1 / 8])


def test_a_pyramid_with_a_split_edge_is_not_taken_for_a_wedge():
    loops = cone([(x, y, 0) for x, y in SQUARE], (0, 0, 1))
    loops[1].insert(2, (0, 0, 0.5))
    loops[2].append((0, 0, 0.5))
    assert sorted(map(len, loops)) == [3, 3, 4, 4, 4]
    assert list(to_pyvista(bare(mesh_of([loops]))).celltypes) == [pv.CellType.POLYHEDRON]


def test_a_square_with_a_hanging_node_is_a_counter_clockwise_pentagon():
    nodes = np.array([(0, 0), (1, 0), (1, 0.5), (1, 1), (0, 1), (2, 0), (2, 1)])
    inner = np.array([(2, 3), (1, 2), (2, 6)]), np.array([0, 0, 2]), np.array([2, 1, 1])
    rim = np.array([(4, 0), (5, 6), (0, 1), (6, 3), (3, 4), (1, 5)]), np.array([0, 1, 0, 2, 0, 1])
    zones = [edge_zone("interior", "interior", *inner), edge_zone("rim", "wall", *rim)]
    grid = to_pyvista(bare(Mesh(2, lambda: nodes, [CellZone("air", "fluid", 0, 3)], zones)))
    assert list(grid.celltypes) == [pv.CellType.POLYGON, pv.CellType.QUAD, pv.CellType.TRIANGLE]
    assert grid.compute_cell_sizes()["Area"] == pytest.approx([1, 0.75, 0.25])
    surface = grid.extract_surface(algorithm="geometry")
    assert (surface.compute_normals(consistent_normals=False).cell_data["Normals"][:, 2] > 0).all()


def test_a_cell_with_a_missing_edge_is_refused():
    mesh = rectangle([0, 1, 2], [0, 1])
    zones = [zone for zone in mesh.face_zones.values() if zone.name != "outlet"]
    with pytest.raises(InputError, match="cell 2 do not form a loop"):
        to_pyvista(bare(Mesh(2, lambda: mesh.nodes, mesh.cell_zones.values(), zones)))


def test_solids_and_their_nodes_are_left_out():
    mesh = rectangle([0, 1, 3, 6], [0, 1])
    zones = [CellZone("steel", "solid", 0, 1), CellZone("air", "fluid", 1, 3)]
    grid = to_pyvista(bare(Mesh(2, lambda: mesh.nodes, zones, mesh.face_zones.values())))
    assert grid.compute_cell_sizes()["Area"] == pytest.approx([2, 3])
    assert (grid.n_points, grid.bounds[0]) == (6, 1)


def test_boundaries_come_by_name_and_face_out_of_the_fluid():
    case = case_on(mesh_of([prism(SQUARE, 0, 1)]), waves)
    blocks = to_multiblock(case)
    assert blocks.keys() == ["fluid", "skin"]
    skin = blocks["skin"].extract_surface(algorithm="geometry")
    normals = skin.compute_normals(consistent_normals=False).cell_data["Normals"]
    assert normals == pytest.approx(2 * (skin.cell_centers().points - 0.5))
    assert np.array_equal(skin["pressure"], case.snapshot().field("pressure", "skin"))


def test_a_cloud_has_one_vertex_for_each_point():
    points = np.random.default_rng(0).random((7, 2))
    grid = to_pyvista(case_on(Cloud(points), waves))
    assert np.array_equal(grid.cell_centers().points[:, :2], points)
    assert grid.cell_data["velocity"].shape == (7, 3)


def test_changing_the_grid_leaves_the_flow_alone():
    case = case_on(Cloud(np.eye(3)), waves)
    grid = to_pyvista(case)
    grid.points[:] = 0
    grid["pressure"][:] = 0
    assert case.geometry.centres.any() and case.snapshot().field("pressure").all()
