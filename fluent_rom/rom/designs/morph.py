"""Designs with different meshes: bend one mesh to another's boundaries, and carry fields over."""

from collections.abc import Callable

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import MASS_FLUX, Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.model import Model, Modes

MOST_HANDLES = 1500  # boundary nodes that carry the spline
NEIGHBOURS = 8
STRETCHES = 6  # each changes the sizes of the faces, and so the moments that it has matched


def same_topology(one: Geometry, other: Geometry) -> bool:
    """Whether cells and faces correspond by number. Clouds must have the same points."""
    if not (isinstance(one, Mesh) and isinstance(other, Mesh)):
        return np.array_equal(one.centres, other.centres)
    return one.zones == other.zones and all(
        np.array_equal(getattr(one.faces(zone), part), getattr(other.faces(zone), part))
        for zone in one.face_zones
        for part in ("nodes", "owner")
    )


def bent(mesh: Geometry, target: Geometry) -> Mesh:
    """`mesh` with each boundary on that of `target`, and a thin-plate spline in between."""
    from scipy.interpolate import RBFInterpolator
    from scipy.spatial import KDTree

    if not (isinstance(mesh, Mesh) and isinstance(target, Mesh)):
        raise InputError("its points differ from the others', and mapping them needs case files.")
    if mesh.boundaries != target.boundaries:
        raise InputError(f"its boundaries are not the others': {', '.join(mesh.boundaries)}.")
    nodes = mesh.nodes
    shifts, shares = np.zeros_like(nodes), np.zeros(len(nodes))
    for zone in mesh.boundaries:
        own = np.unique(mesh.faces(zone).nodes)
        ours, theirs = _simplices(mesh, zone), _simplices(target, zone)
        points = nodes[own]
        for _ in range(STRETCHES):
            stretch = _stretch(ours, theirs)
            points, ours = stretch(points), stretch(ours)
        shifts[own] += _projected(points, theirs) - nodes[own]
        shares[own] += 1
    rim = np.flatnonzero(shares)
    wanted = shifts[rim] / shares[rim, None]
    distinct = np.unique(nodes[rim], axis=0, return_index=True)[1]  # a thin wall has two sides
    handles = np.random.default_rng(0).permutation(distinct)[:MOST_HANDLES]
    shifts = RBFInterpolator(nodes[rim[handles]], wanted[handles])(nodes)
    # What the spline misses between its handles fades away from the boundary.
    missed = wanted - shifts[rim]
    distances, nearest = KDTree(nodes[rim]).query(nodes)
    reach = 10 * np.abs(missed).max() + np.finfo(float).eps
    shifts += missed[nearest] * np.exp(-distances / reach)[:, None]
    return mesh.moved(lambda: nodes + shifts)


def _simplices(mesh: Mesh, zone: str) -> Array:
    """A boundary as edges or triangles: (simplex, corner, axis)."""
    faces = mesh.faces(zone)
    if mesh.dimension == 2:
        return mesh.nodes[faces.nodes.reshape(-1, 2)]
    hubs = np.repeat(faces.offsets[:-1], np.diff(faces.offsets))
    at = np.flatnonzero((hubs[:-1] == hubs[1:]) & (hubs[:-1] != np.arange(len(hubs) - 1)))
    return mesh.nodes[faces.nodes[np.column_stack([hubs[at], at, at + 1])]]


def _stretch(ours: Array, theirs: Array) -> Callable[[Array], Array]:
    """The affine map that moves points least and gives a surface the other's second moments."""

    def moments(simplices: Array) -> tuple[Array, Array]:
        edges, corners = simplices[:, 1:] - simplices[:, :1], simplices.shape[1]
        sizes = np.sqrt(np.abs(np.linalg.det(edges @ edges.mT)))
        centre = np.average(simplices.mean(axis=1), axis=0, weights=sizes)
        arms = simplices - centre
        arms = np.concatenate([arms, arms.sum(axis=1, keepdims=True)], axis=1)
        spread = np.average(arms.mT @ arms, axis=0, weights=sizes) / (corners * (corners + 1))
        return centre, spread + 1e-7 * spread.trace() * np.eye(corners)  # a plane has no thickness

    def root(matrix: Array) -> Array:
        values, vectors = np.linalg.eigh(matrix)
        return vectors * np.sqrt(np.abs(values)) @ vectors.T

    (start, before), (end, after) = moments(ours), moments(theirs)
    half = root(before)
    undo = np.linalg.inv(half)
    matrix = undo @ root(half @ after @ half) @ undo
    return lambda points: end + (points - start) @ matrix


def _projected(points: Array, simplices: Array) -> Array:
    """The nearest places on a surface."""
    from scipy.spatial import KDTree

    ranks = np.arange(min(NEIGHBOURS, len(simplices))) + 1
    near = simplices[KDTree(simplices.mean(axis=1)).query(points, ranks)[1]]
    edges = near[:, :, 1:] - near[:, :, :1]
    along = (points[:, None, None] - near[:, :, :1]) @ np.linalg.pinv(edges)
    shares = np.concatenate([1 - along.sum(axis=3, keepdims=True), along], axis=3).clip(0)
    places = (shares / shares.sum(axis=3, keepdims=True) @ near)[:, :, 0]
    best = np.linalg.norm(places - points[:, None], axis=2).argmin(axis=1)
    return places[np.arange(len(points)), best]


def carried(model: Model, target: Geometry) -> dict[str | None, dict[str, Modes]]:
    """A model's modes at the cells and boundary faces of another mesh of the same shape."""
    from scipy.spatial import KDTree

    source = model.geometry
    modes: dict[str | None, dict[str, Modes]] = {None: {}}
    for zone in filter(model.modes.__contains__, target.boundaries):
        centres = source.surface(zone).centres
        ranks = np.arange(min(source.dimension, len(centres))) + 1
        distances, faces = KDTree(centres).query(target.surface(zone).centres, ranks)
        weights = 1 / np.maximum(distances, 1e-30)
        weights /= weights.sum(axis=1, keepdims=True)
        modes[zone] = {
            name: Modes((field.shapes[:, faces] * weights).sum(axis=2, dtype="f4"), field.level)
            for name, field in model.modes[zone].items()
            if name != MASS_FLUX  # belongs to a face, and not to a place
        }
    cells = KDTree(source.centres).query(target.centres)[1]
    offsets = target.centres - source.centres[cells]
    for name, field in model.modes[None].items():
        shapes = field.shapes[:, cells]
        for mode, shape in enumerate(shapes):
            values = {
                zone: {name: own[name].shapes[mode] + (mode == 0) * (own[name].level - field.level)}
                for zone, own in model.modes.items()
                if name in own
            }
            slopes = cell_gradient(ArraySnapshot(source, 0.0, values), name)
            shape += np.einsum("ci,ci->c", slopes[cells], offsets)
        modes[None][name] = Modes(shapes, field.level)
    return modes
