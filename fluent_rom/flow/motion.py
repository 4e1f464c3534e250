"""Where a moving body is, and how fast it goes, for any flow."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.conditions import Structure
from fluent_rom.flow.cycles import JITTER, Cycles, settled_cycles
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.loads import add_note, choose_walls, resultants
from fluent_rom.flow.track import Track, derivative

STILL = 1e-5  # of the body's size: less is round-off in the nodes
HELD = 1e-3  # of the largest swing: a body that moves less along an axis is held there
RESOLVED = 0.02  # how far two splines' velocities may differ
NUDGE = 1e-3  # of the time between snapshots, for the velocity of a model


def body_motion(
    flow: Flow, times: Times = None, zones: str | Iterable[str] | None = None
) -> pd.DataFrame:
    """The columns `time`, `displacement_x`, ..., `velocity_x`, ... of the walls' centre, in SI.

    A case follows its motion history, at any time within it, or else its meshes. Displacement
    counts from the spring's rest position or, where nothing tells that, from the mean position.
    `attrs["origin"]` is that point, and `attrs["notes"]` holds the caveats.
    """
    walls = choose_walls(flow, zones) if zones else flow.conditions.body
    track, notes = track_of(flow, walls), list[str]()
    if track is None and not walls:
        raise InputError(f"{flow.name} has no body. Name its walls with --body.")
    default = flow.times if track is None or len(flow.times) else track.times
    chosen = default if times is None else times
    stamps = np.fromiter(chosen if isinstance(chosen, Iterable) else [chosen], float)
    if track is None or not track.covers(stamps):
        if isinstance(flow, Case) or len(flow.times) < 2:
            stamps = np.array([snapshot.time for snapshot in flow.snapshots(stamps)])
            track = _from_snapshots(flow, walls, notes)
        else:
            track = None
    position, velocity = track.at(stamps) if track else _predicted(flow, walls, stamps)
    origin = _origin(flow, walls, track, notes)
    columns = {"time": stamps}
    for name, values in (("displacement", position - origin), ("velocity", velocity)):
        columns |= {f"{name}_{axis}": part for axis, part in zip("xyz", values.T, strict=False)}
    table = pd.DataFrame(columns)
    table.attrs = {
        "origin": tuple(origin.tolist()),
        "source": track.source if track else "",
        "notes": notes,
    }
    return table


def track_of(flow: Flow, walls: Sequence[str]) -> Track | None:
    """The motion history, if the flow has one of these walls."""
    return flow.track if isinstance(flow, Case) and _is_body(flow, walls) else None


def moves(flow: Flow, walls: Sequence[str]) -> bool:
    """Whether the centre of these walls leaves its place."""
    if track_of(flow, walls):
        return True
    if not (flow.conditions.moving_mesh and walls and len(flow.times) > 1):
        return False
    # Uneven steps cannot all fall on one phase of a cycle.
    some = np.unique(((len(flow.times) - 1) * np.array([0, 0.13, 0.38, 0.71, 1])).astype(int))
    swing = np.ptp(positions(flow, walls, flow.times[some]), axis=0).max()
    return bool(swing > STILL * wall_radius(flow.geometry, walls))


def positions(flow: Flow, walls: Sequence[str], times: Times = None) -> Array:
    """The centre of the walls as (time, axis)."""
    return np.array([wall_centre(snapshot.geometry, walls) for snapshot in flow.snapshots(times)])


def wall_centre(geometry: Geometry, walls: Sequence[str]) -> Array:
    """The mean of the face centres, weighted by area."""
    surfaces = [geometry.surface(wall) for wall in walls]
    sizes = np.concatenate([surface.sizes for surface in surfaces])
    return sizes @ np.vstack([surface.centres for surface in surfaces]) / sizes.sum()


def wall_radius(geometry: Geometry, walls: Sequence[str]) -> float:
    centres = np.vstack([geometry.surface(wall).centres for wall in walls])
    return float(np.linalg.norm(centres - wall_centre(geometry, walls), axis=1).max())


def free_axes(position: Array) -> Array:
    """A mask of the axes along which a body, given as (time, axis), moves."""
    swing = np.ptp(position, axis=0)
    return swing > HELD * swing.max()


def driving_force(flow: Flow, times: Times = None) -> Array:
    """The force on the body as (time, axis), in the units of `Structure`: in 2-D per metre."""
    conditions = flow.conditions
    sums = [
        resultants(snapshot, conditions.body, conditions, np.zeros(3), [])[:, 0].sum(axis=0)
        for snapshot in flow.snapshots(times)
    ]
    planar = flow.dimension == 2 and not conditions.axisymmetric
    return np.array(sums)[:, : flow.dimension] / (conditions.reference.depth if planar else 1)


def motion_cycles(times: Array, signals: Array) -> Cycles | None:
    """The settled cycles or, failing those, cycles that are roughly alike."""
    return settled_cycles(times, signals) or settled_cycles(times, signals, JITTER)


def _is_body(flow: Flow, walls: Sequence[str]) -> bool:
    return set(walls) == set(flow.conditions.body)


def _from_snapshots(flow: Flow, walls: Sequence[str], notes: list[str]) -> Track:
    times, position = flow.times, positions(flow, walls)
    if len(times) > 5:
        fine, rough = (derivative(times, position, degree=degree) for degree in (5, 3))
        if np.linalg.norm(fine - rough) <= RESOLVED * np.linalg.norm(fine):
            return Track(times, position, fine)
    velocity = np.full_like(position, np.nan)
    if all(flow.snapshot().has(components("velocity", flow.dimension), wall) for wall in walls):
        for row, snapshot in zip(velocity, flow.snapshots(), strict=True):
            sizes = np.concatenate([snapshot.geometry.surface(wall).sizes for wall in walls])
            on_faces = np.vstack([snapshot.vector("velocity", wall) for wall in walls])
            row[:] = np.average(on_faces, axis=0, weights=sizes)
    else:
        add_note(notes, "The snapshots are too few to give the body's velocity. Save more.")
    return Track(times, position, velocity)


def _predicted(model: Flow, walls: Sequence[str], times: Array) -> tuple[Array, Array]:
    step = NUDGE * np.diff(model.times).min()
    now, before, after = (positions(model, walls, times + shift) for shift in (0, -step, step))
    return now, (after - before) / (2 * step)


def _origin(flow: Flow, walls: Sequence[str], track: Track | None, notes: list[str]) -> Array:
    structure = flow.conditions.structure if _is_body(flow, walls) else Structure()
    if structure.rest is not None:
        return np.array(structure.rest)
    if track is None:
        track = Track(flow.times, *_predicted(flow, walls, flow.times))
    times = flow.times[(flow.times >= track.times[0]) & (flow.times <= track.times[-1])]
    if structure.stiffness and len(times) > 1:
        position, velocity = track.at(times)
        acceleration = derivative(times, velocity) if np.isfinite(velocity).all() else 0
        inertia = (structure.mass or 0) * acceleration
        drag = (structure.damping or 0) * np.nan_to_num(velocity)
        stretch = (driving_force(flow, times) - inertia - drag) / structure.stiffness
        if np.isfinite(stretch).all():
            rest = position - stretch * free_axes(position)
            return _cycle_mean(times, position, rest)
    add_note(
        notes,
        "Displacements count from the body's mean position. For the spring's own, give "
        "--stiffness or --rest-position.",
    )
    return _cycle_mean(track.times, track.positions, track.positions)


def _cycle_mean(times: Array, position: Array, values: Array) -> Array:
    """The mean over whole cycles of the motion, if it has any."""
    cycles = motion_cycles(times, position)
    return (values if cycles is None else cycles.waveform(times, values)).mean(axis=0)
