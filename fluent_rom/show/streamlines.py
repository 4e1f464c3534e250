"""Streamlines on a section, spaced evenly and with some in each eddy."""

import numpy as np

from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.show.section import Section, lists_of

SEEDS, EDDY_SEEDS = 100, 24
LANES = 50  # across the shorter side of a window: how close two streamlines may run


def trace_streamlines(section: Section, snapshot: Snapshot, window: Array) -> list[Array]:
    """Lines along the part of the velocity that lies in the plane, if that is stored."""
    import pyvista as pv
    from scipy.stats import qmc

    names = [components("velocity", 3)[axis] for axis in section.plane.across]
    if not snapshot.has(names):
        return []
    # The tracer's tolerances suit coordinates of order 1.
    scale = np.ptp(window, axis=0).max()
    flat = np.pad((section.points - window[0]) / scale, [(0, 0), (0, 1)])
    sheet = pv.PolyData.from_regular_faces(flat, section.triangles)
    velocity = np.column_stack([section.spread(snapshot.field(name)) for name in names])
    sheet.point_data["velocity"] = np.pad(velocity, [(0, 0), (0, 1)])
    spread = qmc.Halton(2, scramble=False).random(SEEDS + 1)[1:] * np.ptp(window, axis=0)
    seeds = np.vstack([_in_eddies(section, velocity, window) - window[0], spread])
    lines = sheet.streamlines_from_source(
        pv.PolyData(np.pad(seeds / scale, [(0, 0), (0, 1)])),
        "velocity",
        max_length=1.2,
        max_steps=1500,
        terminal_speed=0,
        compute_vorticity=False,
    )
    if not lines.n_lines:
        return []
    ends = lists_of(lines.GetLines())
    traced = np.split(lines.points[ends.items, :2] * scale + window[0], ends.offsets[1:-1])
    return _spaced([*map(_one_turn, traced)], lines.cell_data["SeedIds"], window)


def _in_eddies(section: Section, velocity: Array, window: Array) -> Array:
    """Some places of reversed flow, where even seeds would find one eddy and miss its twin."""
    centres, velocity = section.points[: len(section.cells)], velocity[: len(section.cells)]
    inside = ((centres >= window[0]) & (centres <= window[1])).all(axis=1)
    reversed_flow = inside & (velocity @ velocity[inside].sum(axis=0) < 0)
    return np.random.default_rng(0).permutation(centres[reversed_flow])[:EDDY_SEEDS]


def _one_turn(line: Array) -> Array:
    """A line in an eddy would wind on and on, and thicken."""
    steps = np.diff(line, axis=0) @ [1, 1j]
    turned = np.abs(np.angle(steps[1:] * steps[:-1].conj()).cumsum()) > 2 * np.pi
    return line[: turned.argmax() + 2] if turned.any() else line


def _spaced(lines: list[Array], seeds: Array, window: Array) -> list[Array]:
    """Without the lines that mostly follow an earlier one. A seed has a line in each direction."""
    from scipy.ndimage import binary_dilation

    size = np.ptp(window, axis=0)
    shape = np.ceil(LANES * size / size.min()).clip(max=20 * LANES).astype(int)
    taken, kept = np.zeros(shape, bool), []
    for seed in np.unique(seeds):
        halves = [lines[i] for i in np.flatnonzero(seeds == seed)]
        places = np.floor((np.vstack(halves) - window[0]) / size * shape).astype(int)
        places = np.unique(places[((places >= 0) & (places < shape)).all(axis=1)], axis=0)
        if len(places) and taken[*places.T].mean() < 0.4:
            kept += halves
            crossed = np.zeros(shape, bool)
            crossed[*places.T] = True
            taken |= binary_dilation(crossed)
    return kept
