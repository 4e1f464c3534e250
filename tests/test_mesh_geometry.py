"""Volumes, centroids and areas of face-based meshes, and which walls are the body."""

import numpy as np
import pytest
import pyvista as pv
from exact import annulus, grid_quads, quad_mesh, rectangle
from hypothesis import given, settings
from hypothesis import strategies as st

from fluent_rom.flow.body import find_body
from fluent_rom.read.cells import mesh_of

PRISM = [[0, 0, 0], [2, 0, 0], [3, 1, 0], [1, 3, 0], [-1, 1, 0]]


def box():
    return pv.RectilinearGrid(
        [0.0, 1, 3], [0.0, 0.5, 2], [0.0, 0.25, 1]
    ).cast_to_unstructured_grid()


def one_cell(kind, points, cell=None):
    cell = cell or list(range(len(points)))
    return pv.UnstructuredGrid([len(cell), *cell], [kind], np.array(points, float))


def pentagonal_prism():
    sides = [n for i in range(5) for n in (4, i, (i + 1) % 5, (i + 1) % 5 + 5, i + 5)]
    faces = [7, 5, 4, 3, 2, 1, 0, 5, 5, 6, 7, 8, 9, *sides]
    return one_cell(42, np.r_[PRISM, np.add(PRISM, [0, 0, 2])], faces)


SHAPES = {  # the grid, its volume and its centroid
    "boxes": (box, 6, (1.5, 1, 0.5)),
    "tetrahedra": (lambda: box().triangulate(), 6, (1.5, 1, 0.5)),
    "pyramid": (
        lambda: one_cell(14, [[0, 0, 0], [2, 0, 0], [2, 2, 0], [0, 2, 0], [1, 1, 3]]),
        4,
        (1, 1, 0.75),
    ),
    "wedge": (
        lambda: one_cell(13, [[0, 0, 0], [3, 0, 0], [0, 3, 0], [0, 0, 2], [3, 0, 2], [0, 3, 2]]),
        9,
        (1, 1, 1),
    ),
    "polyhedron": (pentagonal_prism, 14, (1, 25 / 21, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), shift=st.sampled_from([0, 1e3]))
def test_volume_and_centroid_follow_an_affine_map(shape, seed, shift):
    make, volume, centroid = SHAPES[shape]
    matrix = np.eye(3) + np.random.default_rng(seed).uniform(-0.3, 0.3, (3, 3))
    grid = make()
    grid.points = grid.points @ matrix + shift
    mesh = mesh_of(grid, 3, {}, "grid")
    assert mesh.volumes.min() > 0
    assert mesh.volumes.sum() == pytest.approx(volume * np.linalg.det(matrix), rel=1e-10)
    found = np.average(mesh.centres, axis=0, weights=mesh.volumes)
    assert found == pytest.approx(centroid @ matrix + shift, abs=1e-9)
    assert mesh.surface("boundary").areas.sum(axis=0) == pytest.approx(0, abs=1e-9)


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6))
def test_warped_hexahedra_fill_their_box_and_tetrahedra_agree_with_vtk(seed):
    nudge = np.random.default_rng(seed).uniform(-0.15, 0.15, 3)
    for grid in (box(), box().triangulate()):
        grid.points[13] += nudge  # the one inner node
        mesh = mesh_of(grid, 3, {}, "grid")
        assert mesh.volumes.sum() == pytest.approx(6)
    assert mesh.volumes == pytest.approx(np.abs(grid.compute_cell_sizes()["Volume"]))
    assert mesh.centres == pytest.approx(grid.cell_centers().points)


def test_ring_has_the_area_between_two_polygons():
    mesh = annulus([1, 1.5, 3], 12)
    assert mesh.volumes.sum() == pytest.approx(6 * np.sin(np.pi / 6) * (9 - 1))
    wall = mesh.surface("cylinder")
    assert (np.einsum("fi,fi->f", wall.areas, wall.centres) < 0).all()


def channel_without(hole, names, bottom="wall"):
    """A 10 by 6 channel that lacks the cells in `hole`, whose rim `names` labels."""
    nodes = np.stack(np.meshgrid(np.arange(11.0), np.arange(7.0), indexing="ij"), -1).reshape(-1, 2)
    quads = grid_quads(np.arange(len(nodes)).reshape(11, 7))

    def label(c):
        x, y = c.T
        zones = {("inlet", "velocity-inlet"): x == 0, ("outlet", "pressure-outlet"): x == 10}
        zones |= {("top", "wall"): y == 6, ("bottom", bottom): y == 0}
        rim = ~np.any(list(zones.values()), axis=0)
        return zones | {(name, "wall"): rim & part for name, part in names(x, y).items()}

    return quad_mesh(nodes, quads[~hole(*nodes[quads].mean(axis=1).T)], label)


@pytest.mark.parametrize("bottom", ["wall", "symmetry"])
def test_block_on_the_ground_or_on_a_symmetry_plane_is_the_body(bottom):
    mesh = channel_without(
        lambda x, y: (abs(x - 4) < 1) & (y < 2), lambda x, y: {"block": True}, bottom
    )
    assert find_body(mesh, (1, 0)) == ("block",)


def test_body_may_be_made_of_several_zones():
    halves = lambda x, y: {"front": x < 4, "back": x >= 4}  # noqa: E731
    mesh = channel_without(lambda x, y: (abs(x - 4) < 1) & (abs(y - 3) < 1), halves)
    assert find_body(mesh) == ("front", "back")


def test_internal_flows_have_no_body():
    assert find_body(rectangle(np.arange(5.0), np.arange(3.0))) == ()
    for step in (lambda x, y: (x < 3) & (y < 2), lambda x, y: (x > 6) & (y < 2)):
        assert find_body(channel_without(step, lambda x, y: {"step": True})) == ()
