"""A flow's fields at any points, or along a line."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import SPEED, Array, components
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.mesh import Mesh, face_geometry
from fluent_rom.flow.snapshot import Snapshot

NEAR = 0.05  # of a point cloud's extent
ON_A_FACE = 0.02  # of its size: how far beyond a face a point may lie, since faces can be warped
STARTS = 12  # the nearest centre may lie across a thin wall
LONGEST_WALK = 200


def at_points(
    flow: Flow, points: ArrayLike, times: Times = None, fields: str | Iterable[str] | None = None
) -> pd.DataFrame:
    """A row for each time and point, by default at the last time, in `read_table`'s columns.

    A value is its cell's, carried to the point along the cell's gradient; without a mesh, that
    of the nearest point. Outside the fluid it is NaN. `fields` may name "velocity-magnitude".
    """
    places = _checked(flow, points)
    chosen = [fields] if isinstance(fields, str) else list(fields or ())
    axes = dict(zip(components("coordinate", flow.dimension), places.T, strict=True))
    blocks, located, cells = [], None, np.empty(0, int)
    snapshots = [flow.snapshot()] if times is None else flow.snapshots(times)
    for snapshot in read_ahead(snapshots, {None: chosen or None}):
        if snapshot.geometry is not located:
            located, cells = (
                snapshot.geometry,
                locate(snapshot.geometry, places, snapshot.live_cells()),
            )
        values = {n: sampled(snapshot, n, places, cells) for n in chosen or snapshot.names()}
        blocks.append(pd.DataFrame({"flow-time": snapshot.time} | axes | values))
    return pd.concat(blocks, ignore_index=True)


def along_line(
    flow: Flow,
    start: ArrayLike,
    end: ArrayLike,
    times: Times = None,
    fields: str | Iterable[str] | None = None,
    *,
    count: int = 200,
) -> pd.DataFrame:
    """`at_points` for `count` even steps from `start` to `end`, with their `distance` in m."""
    first, last = (_checked(flow, point)[0] for point in (start, end))
    table = at_points(flow, np.linspace(first, last, count), times, fields)
    distances = np.linspace(0, np.linalg.norm(last - first), count)
    table.insert(1, "distance", np.resize(distances, len(table)))
    return table


def locate(geometry: Geometry, points: Array, live: Array | None = None) -> Array:
    """For each point the fluid cell that holds it, or -1. `live` masks the cells that count."""
    live = np.ones(len(geometry.centres), bool) if live is None else live
    centres = geometry.centres[live]
    tree = KDTree(centres, compact_nodes=False, balanced_tree=False)  # twice as fast to build
    gaps, starts = tree.query(points, range(1, min(STARTS, len(centres)) + 1))
    starts = np.flatnonzero(live)[starts]
    if not isinstance(geometry, Mesh):
        return np.where(gaps[:, 0] <= NEAR * np.ptp(centres, axis=0).max(), starts[:, 0], -1)
    cells = np.full(len(points), -1)
    for start in starts.T:
        lost = cells < 0
        cells[lost] = _walk(geometry, points[lost], start[lost])
        cells[~live[cells]] = -1
    return cells


def _walk(mesh: Mesh, points: Array, cells: Array) -> Array:
    """Step through the face that each point lies furthest beyond, until there is none."""
    found, walking = np.full(len(points), -1), np.arange(len(points))
    for _ in range(LONGEST_WALK):
        if not len(walking):
            break
        own, behind, normals, levels = _sides(mesh, cells)
        firsts, stops = (np.searchsorted(own, cells, side) for side in ("left", "right"))
        faces = np.minimum(firsts[:, None] + np.arange((stops - firsts).max()), stops[:, None] - 1)
        beyond = np.einsum("pfi,pi->pf", normals[faces], points[walking]) - levels[faces]
        arrived = beyond.max(axis=1) <= 0
        found[walking[arrived]] = cells[arrived]
        beyond[behind[faces] < 0] = -np.inf
        onward = beyond.max(axis=1) > 0
        cells = behind[faces[np.arange(len(faces)), beyond.argmax(axis=1)]][onward]
        walking = walking[onward]
    return found


def _sides(mesh: Mesh, cells: Array) -> tuple[Array, Array, Array, Array]:
    """The faces of some fluid cells alone, which is far less work than those of a large mesh.

    For each, in order of its cell: that cell, the one behind, and its plane's normal and level.
    """
    wanted = np.isin(mesh.fluid_index, cells, kind="table")
    parts = []
    for zone in mesh.face_zones.values():
        faces = zone.faces
        beyond = faces.neighbour if zone.kind == "interior" else None
        for near, far, sign in (faces.owner, beyond, 1), (beyond, faces.owner, -1):
            if near is not None and len(rows := np.flatnonzero(wanted[near])):
                surface = face_geometry(mesh.nodes, faces.take(rows))
                behind = np.full(len(rows), -1) if far is None else mesh.fluid_index[far[rows]]
                own = mesh.fluid_index[near[rows]]
                parts.append((own, behind, surface.centres, sign * surface.normals))
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0])
    own, behind, centres, normals = (column[order] for column in columns)
    levels = np.einsum("fi,fi->f", centres, normals)
    inside = np.einsum("fi,fi->f", mesh.centres[own], normals)
    return own, behind, normals, levels + ON_A_FACE * np.abs(levels - inside)


def _checked(flow: Flow, points: ArrayLike) -> Array:
    places = np.atleast_2d(np.asarray(points, float))
    if places.shape[1:] != (flow.dimension,) or not np.isfinite(places).all():
        raise InputError(f"Each point of {flow.name} needs {flow.dimension} finite coordinates.")
    return places


def sampled(snapshot: Snapshot, name: str, points: Array, cells: Array) -> Array:
    """The values of `cells`, carried to `points` along their gradients; NaN for the cell -1."""
    if name == SPEED and not snapshot.has([SPEED]):
        parts = components("velocity", points.shape[1])
        return np.linalg.norm([sampled(snapshot, part, points, cells) for part in parts], axis=0)
    values = snapshot.field(name)[cells].astype(float)
    if snapshot.mesh is not None:
        offsets = points - snapshot.mesh.centres[cells]
        values += np.einsum("pi,pi->p", cell_gradient(snapshot, name, cells), offsets)
    return np.where(cells >= 0, values, np.nan)
