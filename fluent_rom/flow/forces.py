"""Forces and moments on walls, and the stresses along them, for any flow."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.loads import STRESSES, resultants, wall_load
from fluent_rom.flow.monitors import history_tables, nearest_rows
from fluent_rom.flow.motion import body_motion, moves, track_of
from fluent_rom.flow.references import (
    UNITS,
    Direction,
    Frame,
    choose_frame,
    dynamic_pressure,
    unit_force,
    unit_moment,
)


def forces(
    flow: Flow,
    times: Times = None,
    zones: str | Iterable[str] | None = None,
    *,
    drag_direction: Direction = None,
    lift_direction: Direction = None,
    moment_centre: Direction = None,
    moment_axis: Direction = None,
) -> pd.DataFrame:
    """Pressure and viscous stress summed over walls, by default the body's, a row for each time.

    `cd`, `cl` and `cm` follow the case's reference values and report directions. `force_x`,
    `force_y`, `drag` and `lift` are in N, and `moment` in N m. Each has its parts beside it, as
    in `cd_pressure` and `cd_viscous`; where the shear cannot be known, the total is NaN. If the
    references do not fit the flow, `cd_body` and its siblings use the real ones.
    `attrs["frame"]` holds walls, directions and references, and `attrs["notes"]` the caveats.
    A case that has histories and no snapshot gives Fluent's recorded values. Walls that move
    add the columns of `body_motion`.
    """
    directions = {
        "drag_direction": drag_direction,
        "lift_direction": lift_direction,
        "moment_centre": moment_centre,
        "moment_axis": moment_axis,
    }
    if len(flow.times) or not getattr(flow, "histories", None):
        return _with_motion(forces_in(choose_frame(flow, zones, **directions), flow, times), flow)
    if any(value is not None for value in directions.values()):
        raise InputError(f"{flow.name} has histories alone. Other directions need its data files.")
    meshed = getattr(flow, "has_geometry", True) and flow.geometry.walls
    frame = choose_frame(flow, zones) if meshed or zones else None
    return _with_motion(_recorded(frame, flow, times), flow)


def _with_motion(table: pd.DataFrame, flow: Flow) -> pd.DataFrame:
    frame = table.attrs["frame"]
    walls = frame.zones if frame else flow.conditions.body
    if "time" not in table or not moves(flow, walls):
        return table
    times, track = table["time"].to_numpy(), track_of(flow, walls)
    known = track.within(times) if track and not len(flow.times) else np.isfinite(times)
    if known.any():
        motion = body_motion(flow, times[known], walls)
        table.loc[known, list(motion.columns[1:])] = motion.iloc[:, 1:].to_numpy()
        table.attrs["notes"] += motion.attrs["notes"]
    return table


def _recorded(frame: Frame | None, flow: Flow, times: Times) -> pd.DataFrame:
    notes = list(frame.notes if frame else ())
    tables = history_tables(flow, frame, notes)
    if not tables:
        raise InputError(f"{flow.name} has no snapshot and no force history. Add its data files.")
    table = tables[0]
    if times is not None:
        wanted = np.fromiter(times if isinstance(times, Iterable) else [times], float)
        clock = table["time"].to_numpy() if "time" in table else np.empty(0)
        slack = np.diff(clock).max(initial=0) / 2
        if not len(clock) or wanted.min() < clock[0] - slack or wanted.max() > clock[-1] + slack:
            held = f"spans {clock[0]:g} to {clock[-1]:g} s" if len(clock) else "has no flow times"
            raise InputError(f"{table.attrs['source']} {held}. Change or leave out --times.")
        table = table.iloc[nearest_rows(clock, wanted)].reset_index(drop=True)
    result = _with_references(dict(table.items()), frame, notes)
    result.attrs["source"] = tables[0].attrs["source"]
    return result


def forces_in(frame: Frame, flow: Flow, times: Times = None) -> pd.DataFrame:
    """`forces` in a frame that is already chosen, perhaps for another flow."""
    notes = list(frame.notes)
    stamps, sums = [], []
    for snapshot in read_ahead(flow.snapshots(times), dict.fromkeys(frame.zones, STRESSES)):
        stamps.append(snapshot.time)
        sums.append(resultants(snapshot, frame.zones, flow.conditions, frame.centre, notes))
    force, moment = np.moveaxis(np.array(sums), 2, 0)  # each (time, part, axis)
    drag, lift, turning = force @ frame.drag, force @ frame.lift, moment @ frame.axis

    parts: dict[str, Array] = {}
    for suffix, reference in frame.references.items():
        parts[f"cd{suffix}"] = drag / unit_force(reference)
        parts[f"cl{suffix}"] = lift / unit_force(reference)
        parts[f"cm{suffix}"] = turning / unit_moment(reference)
    parts |= {f"force_{axis}": force[..., i] for i, axis in enumerate("xyz"[: flow.dimension])}
    parts |= {"drag": drag, "lift": lift, "moment": turning}
    if flow.dimension == 3:
        parts["side"] = force @ np.cross(frame.drag, frame.lift)
        parts |= {f"moment_{axis}": moment[..., i] for i, axis in enumerate("xyz")}

    columns = {"time": np.array(stamps)} | {name: both.sum(axis=1) for name, both in parts.items()}
    for name, both in parts.items():
        columns[f"{name}_pressure"], columns[f"{name}_viscous"] = both.T
    return _with_references(columns, frame, notes)


def wall_distribution(
    flow: Flow, times: Times = None, zones: str | Iterable[str] | None = None
) -> pd.DataFrame:
    """C_p and C_f on each wall face, by default at the last time. 2-D walls run in order.

    `cf` is the size of the shear over the dynamic pressure, and `cf_x` and its siblings keep the
    sign, which changes where the flow separates. `s` is the arc length of a 2-D wall.
    """
    frame = choose_frame(flow, zones)
    notes, axes = list(frame.notes), "xyz"[: flow.dimension]
    blocks = []
    for snapshot in [flow.snapshot()] if times is None else flow.snapshots(times):
        for zone in frame.zones:
            load = wall_load(snapshot, zone, flow.conditions, notes)
            columns = {"time": snapshot.time, "zone": zone}
            columns |= dict(zip(axes, load.surface.centres.T, strict=True))
            for suffix, reference in frame.references.items():
                friction = load.shear / dynamic_pressure(reference)
                columns[f"cp{suffix}"] = load.pressure / dynamic_pressure(reference)
                columns[f"cf{suffix}"] = np.linalg.norm(friction, axis=1)
                columns |= {f"cf{suffix}_{a}": f for a, f in zip(axes, friction.T, strict=True)}
            columns["pressure"] = load.pressure + flow.conditions.reference.pressure
            columns |= dict(zip(components("wall-shear", len(axes)), load.shear.T, strict=True))
            block = pd.DataFrame(columns | {"area": load.surface.sizes})
            if flow.dimension == 2 and snapshot.mesh is not None:
                order = _along_wall(snapshot.mesh.faces(zone).nodes, load.surface.centres)
                lengths = snapshot.mesh.surface(zone).sizes[order]
                block = block.iloc[order]
                block.insert(2, "s", lengths.cumsum() - lengths / 2)
            blocks.append(block)
    return _with_references(dict(pd.concat(blocks, ignore_index=True).items()), frame, notes)


def _along_wall(nodes: Array, centres: Array) -> Array:
    """The edges from end to end of each piece of wall; a closed one begins at its smallest x."""
    from scipy.sparse import coo_array, csgraph

    starts, ends = nodes[0::2], nodes[1::2]
    edge_from = np.full(nodes.max() + 1, -1)
    edge_from[starts] = np.arange(len(starts))
    linked = np.flatnonzero(edge_from[ends] >= 0)
    links = (np.ones(len(linked)), (linked, edge_from[ends[linked]]))
    graph = coo_array(links, shape=(len(starts),) * 2).tocsr()
    order, left = [], np.lexsort((centres[:, 0], np.isin(starts, ends)))
    while len(left):
        piece = csgraph.depth_first_order(graph, left[0], return_predecessors=False)
        order.append(piece[np.isin(piece, left)])
        left = left[~np.isin(left, piece)]
    return np.concatenate(order)


def _with_references(
    columns: dict[str, Array], frame: Frame | None, notes: list[str]
) -> pd.DataFrame:
    """The table with its reference values as columns, so that a CSV explains itself."""
    constants = {
        f"reference_{name}{suffix}": getattr(reference, name) or np.nan
        for suffix, reference in (frame.references if frame else {}).items()
        for name in UNITS
    }
    table = pd.DataFrame(columns | constants)
    table.attrs = {"frame": frame, "notes": notes}
    return table
