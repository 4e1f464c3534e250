"""A table of probes, PIV vectors or sampler output as the evidence of a fit."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, TIME, Array, components
from fluent_rom.flow.geometry import Surface
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.sampling import cell_sizes

AT_A_CENTRE = 0.02  # of a cell's size
OUTSIDE = 0.02  # of the domain's extent


def check_columns(case: Case, table: pd.DataFrame) -> None:
    axes = components("coordinate", case.dimension)
    needed = axes if case.conditions.steady else [TIME, *axes]
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"The data table for {case.name} lacks {', '.join(missing)}. Add it.")


def table_evidence(case: Case, table: pd.DataFrame, names: list[str]) -> Evidence:
    check_columns(case, table)
    axes = components("coordinate", case.dimension)
    time = table[TIME].to_numpy(float) if TIME in table else np.zeros(len(table))
    times, points = np.unique(time), table[axes].to_numpy(float)
    _check_inside(case, points)
    record, on_wall = _wall_record(case, table, points, time)
    values = table.reindex(columns=names).to_numpy(float)
    rows = ~on_wall & np.isfinite(values).any(axis=1)
    if not rows.any():
        raise InputError(f"The data table for {case.name} has no value in the fluid. Add some.")

    spots, spot = np.unique(points[rows], axis=0, return_inverse=True)
    centres = case.geometry.centres
    gaps, cells = KDTree(centres).query(spots)
    in_cell = gaps < AT_A_CENTRE * cell_sizes(case.geometry)[cells]
    beside = _beside_taps(case, spots)
    # Across the first cell the pressure hardly changes, and the velocity does.
    is_tap = (beside >= 0) & (np.bincount(spot, np.isfinite(values[rows, : len(axes)]).any(1)) == 0)
    cells[is_tap], in_cell[is_tap] = beside[is_tap], True
    place = np.where(in_cell, cells, len(centres) + np.arange(len(spots)))[spot]
    samples = Samples(time[rows], place, points[rows], values[rows], np.ones(rows.sum()))
    fixed = len(times) > 1 and np.median(np.bincount(spot)[spot]) > min(len(times) / 2, 12)
    return Evidence(names, times, samples, record, measured=True, probes=bool(fixed))


def _beside_taps(case: Case, spots: Array) -> Array:
    """For each point at the centre of a wall's face the cell next to it, and -1 for the others."""
    cells = np.full(len(spots), -1)
    if mesh := case.mesh:
        for zone in mesh.walls:
            faces, near = _faces_at(mesh.surface(zone), spots)
            cells[near] = mesh.adjacent(zone)[faces[near]]
    return cells


def _faces_at(surface: Surface, points: Array) -> tuple[Array, Array]:
    """The nearest faces, and which points lie at their centres."""
    gaps, faces = KDTree(surface.centres).query(points)
    return faces, gaps < 0.1 * surface.sizes[faces] ** (1 / (points.shape[1] - 1))


def _check_inside(case: Case, points: Array) -> None:
    geometry = case.geometry
    rim = [geometry.surface(zone).centres for zone in geometry.boundaries]
    domain = np.vstack([geometry.centres, *rim])
    low, high, margin = domain.min(axis=0), domain.max(axis=0), OUTSIDE * np.ptp(domain, axis=0)
    outside = ((points < low - margin) | (points > high + margin)).any(axis=1)
    if outside.any():
        raise InputError(
            f"{outside.sum()} rows of the data table lie outside {case.name}, such as "
            f"{points[outside][0].tolist()}; the domain spans {low.round(6).tolist()} to "
            f"{high.round(6).tolist()} m. Check the origin, and name other units as in `x [mm]`."
        )


def _wall_record(
    case: Case, table: pd.DataFrame, points: Array, time: Array
) -> tuple[dict[str, dict[str, Array]], Array]:
    """The walls whose every face has a row with shear at every time, and those rows."""
    shear = components("wall-shear", case.dimension)
    record: dict[str, dict[str, Array]] = {}
    taken = np.zeros(len(table), bool)
    if not {PRESSURE, *shear} <= set(table.columns):
        return record, taken
    times, moment = np.unique(time, return_inverse=True)
    sheared = np.flatnonzero(table[[PRESSURE, *shear]].notna().all(axis=1))
    for zone in case.geometry.walls:
        surface = case.geometry.surface(zone)
        faces, near = _faces_at(surface, points[sheared])
        rows = np.full((len(times), len(surface.sizes)), -1)
        rows[moment[sheared[near]], faces[near]] = sheared[near]
        if rows.min() >= 0:
            record[zone] = {name: table[name].to_numpy(float)[rows] for name in (PRESSURE, *shear)}
            taken[sheared[near]] = True
    return record, taken
