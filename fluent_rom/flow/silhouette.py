"""The size of a body, in the measures that force coefficients are usually based on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import INLETS
from fluent_rom.flow.loads import extent, in_space
from fluent_rom.flow.mesh import Mesh

SLENDER = 3  # chord over thickness
SCAN_LINES = 256


@dataclass(frozen=True)
class BodySize:
    """Areas and lengths by name. The first of each is the customary one for this shape."""

    areas: dict[str, float]
    lengths: dict[str, float]


def body_size(flow: Flow, zones: Sequence[str], drag: Array, lift: Array) -> BodySize:
    """Bluff bodies are measured across the flow, and wings along their chord."""
    zones = [*zones, *_jets(flow, zones)]
    surfaces = [flow.geometry.surface(zone) for zone in zones]
    wetted = float(sum(s.sizes @ extent(s.centres, flow.conditions) for s in surfaces))
    points = _outline(flow, zones)
    if flow.conditions.axisymmetric:
        inner, outer = points[:, 1].min(), points[:, 1].max()
        return BodySize(
            {"frontal area": np.pi * (outer**2 - inner**2), "wetted area": wetted},
            {"diameter": 2 * outer, "length": np.ptp(points[:, 0])},
        )
    span = np.cross(drag, lift)
    section = points - np.outer(points @ span, span)
    nose = section[np.linalg.norm(section - section.mean(axis=0), axis=1).argmax()]
    chord = section[np.linalg.norm(section - nose, axis=1).argmax()] - nose
    length = float(np.linalg.norm(chord))
    along = chord / (length or 1)
    across = np.cross(span, along)
    frontal, planform = _shadow(flow, zones, lift, span), _shadow(flow, zones, along, span)
    areas = {"frontal area": frontal, "planform area": planform, "wetted area": wetted}
    stands_along_lift = flow.dimension == 3 and planform < 1e-6 * frontal
    width = np.ptp(points @ (span if stands_along_lift else lift))
    lengths = {"width": float(width), "chord": length}
    flat = length > SLENDER * np.ptp(points @ across) and abs(along @ drag) > np.sqrt(0.5)
    if flat and (flow.dimension == 2 or np.ptp(points @ span) > length / 2):
        return BodySize({"planform area": planform} | areas, {"chord": length} | lengths)
    return BodySize(areas, lengths)


def cutting_planes(flow: Flow, zones: Sequence[str]) -> str:
    """The names of the symmetry zones that halve `zones`. Two that face each other end a slice."""
    mesh = flow.mesh
    if mesh is None or flow.conditions.axisymmetric:
        return ""
    normals = {
        name: np.unique(mesh.surface(name).normals[touching].round(2), axis=0)
        for name, touching in _touching(mesh, zones, ["symmetry"]).items()
    }
    return " and ".join(
        name
        for name, own in normals.items()
        if not all((own @ np.vstack(list(normals.values())).T).min(axis=1) < -0.9)
    )


def _jets(flow: Flow, zones: Sequence[str]) -> list[str]:
    """The small inlets that are set into the body, and so are part of its outline."""
    if flow.mesh is None:
        return []
    surface = flow.mesh.surface
    wetted = sum(surface(zone).sizes.sum() for zone in zones)
    return [z for z in _touching(flow.mesh, zones, INLETS) if surface(z).sizes.sum() < wetted / 4]


def _touching(mesh: Mesh, zones: Sequence[str], kinds: Sequence[str]) -> dict[str, Array]:
    """The boundaries of these kinds that meet `zones`, each with a mask of the faces that do."""
    shared = np.zeros(len(mesh.nodes), bool)
    for zone in zones:
        shared[mesh.faces(zone).nodes] = True
    faces = {name: mesh.faces(name) for name, kind in mesh.boundaries.items() if kind in kinds}
    masks = {n: np.logical_or.reduceat(shared[f.nodes], f.offsets[:-1]) for n, f in faces.items()}
    return {name: mask for name, mask in masks.items() if mask.any()}


def _outline(flow: Flow, zones: Sequence[str]) -> Array:
    if flow.mesh is None:
        return in_space(np.vstack([flow.geometry.surface(zone).centres for zone in zones]))
    nodes = np.concatenate([flow.mesh.faces(zone).nodes for zone in zones])
    return in_space(flow.mesh.nodes[nodes])


def _shadow(flow: Flow, zones: Sequence[str], first: Array, second: Array) -> float:
    """The area of the body's shadow on the plane of two axes. Hidden parts count once."""
    mesh, depth = flow.mesh, flow.conditions.reference.depth if flow.dimension == 2 else 1.0
    ray = np.cross(first, second)
    facing = np.concatenate([in_space(flow.geometry.surface(zone).areas) @ ray for zone in zones])
    if mesh is None:  # exact for a convex body
        return float(np.abs(facing).sum() / 2 * depth)
    points = _outline(flow, zones)
    x, y = points @ first, points @ second
    if flow.dimension == 2:
        ends = np.sort(x.reshape(-1, 2)).ravel()
        return _covered(np.zeros(len(ends)), ends, np.tile([1, -1], len(facing))) * depth
    # Cut every edge with even scan lines; along a line, each face begins and ends at such a cut.
    corners = np.concatenate([np.diff(mesh.faces(zone).offsets) for zone in zones])
    following = np.arange(1, len(x) + 1)
    following[corners.cumsum() - 1] -= corners
    spacing = np.ptp(y) / SCAN_LINES
    y = (y - y.min()) / (spacing or 1) - 0.5
    lines = np.ceil(y).astype(int)
    rises = lines[following] - lines
    edge = np.repeat(np.arange(len(x)), np.abs(rises))
    line = np.minimum(lines, lines[following])[edge] + np.arange(len(edge))
    line -= np.searchsorted(edge, edge)
    cuts = x[edge] + (x[following] - x)[edge] * (line - y[edge]) / (y[following] - y)[edge]
    signs = np.sign(rises * np.repeat(facing, corners))[edge]
    return _covered(line, cuts, signs) * spacing


def _covered(lines: Array, positions: Array, signs: Array) -> float:
    """The length of the union of intervals that open with one sign and close with the other."""
    order = np.lexsort((positions, lines))
    inside = signs[order].cumsum()[:-1] != 0
    return float(np.diff(positions[order])[inside].sum())
