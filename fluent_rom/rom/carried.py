"""A table of samples round a moving body, beside a case that has one mesh alone.

The mesh is made to follow the body: rigidly near it, and less and less towards the other
boundaries. Each sample then belongs to the point of that mesh which passes through it.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, TIME, Array, components
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.motion import wall_centre
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.measurements import check_columns, table_evidence

RIGID, STILL = 0.15, 0.85  # shares of the way from the body to the other boundaries
MOST_SWING = 0.35  # of the narrowest gap; more would fold the mesh
PASSES = 12


def carried(case: Case, table: pd.DataFrame, names: list[str]) -> tuple[Case, Evidence]:
    """The case with a moved mesh at each of the table's times, and the table on that mesh."""
    check_columns(case, table)
    mesh, body, axes = case.mesh, case.conditions.body, components("coordinate", case.dimension)
    if mesh is None or not body or set(body) >= set(mesh.boundaries):
        raise InputError(f"{case.name} has a moving mesh but no body. Name it with --body.")
    times, moment = np.unique(table[TIME], return_inverse=True)
    shifts = _shifts(case, mesh, table, times)
    others = [zone for zone in mesh.boundaries if zone not in body]
    inner, outer = (
        KDTree(np.vstack([mesh.surface(z).centres for z in zs])) for zs in (body, others)
    )
    if np.linalg.norm(shifts, axis=1).max() > MOST_SWING * outer.query(inner.data)[0].min():
        raise InputError(
            f"The body of {case.name} moves too near to other boundaries for --data. "
            "Fit snapshots, with a case file for each."
        )

    def share(points: Array) -> Array:
        near, far = inner.query(points)[0], outer.query(points)[0]
        way = np.clip((STILL - near / (near + far)) / (STILL - RIGID), 0, 1)
        return (way**2 * (3 - 2 * way))[:, None]

    seen = table[axes].to_numpy(float)
    points = seen - shifts[moment]
    for _ in range(PASSES):
        points = seen - share(points) * shifts[moment]
    evidence = table_evidence(case, table.assign(**dict(zip(axes, points.T, strict=True))), names)
    following = share(mesh.nodes)

    def snapshot(row: int) -> ArraySnapshot:
        loads = [PRESSURE, *components("wall-shear", case.dimension)]
        walls = {z: dict.fromkeys(loads, np.full(mesh.face_zones[z].count, np.nan)) for z in body}
        walls |= {z: {n: v[row] for n, v in named.items()} for z, named in evidence.record.items()}
        moved = mesh.moved(lambda: mesh.nodes + following * shifts[row])
        return ArraySnapshot(moved, times[row], {None: {}, **walls})  # type: ignore[dict-item]

    stored = [snapshot(row) for row in range(len(times))]
    return Case(case.name, mesh, case.conditions, stored, sources=case.sources), evidence


def _shifts(case: Case, mesh: Mesh, table: pd.DataFrame, times: Array) -> Array:
    """From the table's rows for each face of the body, or else from the motion history."""
    body, axes = case.conditions.body, components("coordinate", case.dimension)
    faces = np.vstack([mesh.surface(zone).centres for zone in body])
    if "x-wall-shear" in table:
        on_walls = table[table["x-wall-shear"].notna()].groupby(TIME)[axes]
        if on_walls.size().tolist() == [len(faces)] * len(times):
            return on_walls.mean().to_numpy() - faces.mean(axis=0)
    if case.track is None or not case.track.covers(times):
        raise InputError(
            f"{case.name} has a moving mesh, and nothing tells where the body is at the table's "
            "times. Put its motion history beside the case, or add the sampler's wall rows."
        )
    return case.track.at(times)[0] - wall_centre(mesh, body)
