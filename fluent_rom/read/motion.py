"""A body's motion history, held against the meshes before it is believed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.motion import positions, wall_radius
from fluent_rom.flow.track import Track, derivative
from fluent_rom.read.units import to_si

AGREES = 0.01  # of the body's radius, which is also how far the UDF lets a mesh drift
SNAPSHOTS_CHECKED = (0, 0.38, 1)  # as shares of those that a history covers


def attach_motion(case: Case) -> None:
    """Give the case the longest of its motion histories that its meshes bear out."""
    if len(case.times) and not (case.conditions.moving_mesh and case.conditions.body):
        return
    for name, table in sorted(case.histories.items(), key=lambda item: -len(item[1])):
        try:
            found = _read(name, table, case)
            if found is None:
                continue
            track, from_rest = found
            offset = _offset(track, case, table, from_rest)
        except InputError as reason:
            case.notes.append(f"Skipped as the body's motion: {reason}")
            continue
        case.track = replace(track, positions=track.positions + offset)
        structure = case.conditions.structure
        if from_rest and structure.rest is None:
            structure = replace(structure, rest=tuple(offset.tolist()))
            case.conditions = replace(case.conditions, structure=structure)
        return


def _read(name: str, table: pd.DataFrame, case: Case) -> tuple[Track, bool] | None:
    """The track as written, and whether it counts from the rest position."""
    named = {header: to_si(header, Path(name)) for header in table.columns}
    si = pd.DataFrame({field: table[header] * factor for header, (field, factor) in named.items()})
    axes = case.dimension if case.has_geometry else 2
    from_rest = any(field in si for field in components("displacement", axes))
    places = components("displacement" if from_rest else "coordinate", axes)
    given = [field for field in places if field in si]
    if not given or "time" not in table:
        return None
    si = si[np.isfinite(si[["flow-time", *given]]).all(axis=1)]
    si = si.sort_values("flow-time").drop_duplicates("flow-time", keep="last")
    if len(si) < 2:
        return None
    times, position = si["flow-time"].to_numpy(), si.reindex(columns=places).fillna(0).to_numpy()
    velocity = si.reindex(columns=components("velocity", axes)).to_numpy(float)
    if not (known := np.isfinite(velocity)).all():
        velocity = np.where(known, velocity, derivative(times, position, degree=3))
    return Track(times, position, velocity, name), from_rest


def _offset(track: Track, case: Case, table: pd.DataFrame, from_rest: bool) -> Array:
    """From the history's origin to that of the mesh. It may follow any point of the body."""
    if not len(case.times):
        if from_rest and case.conditions.structure.rest:
            return np.array(case.conditions.structure.rest)
        stated = [f"rest-{axis}" for axis in "xyz"[: track.positions.shape[1]]]
        return table.reindex(columns=stated).fillna(0).to_numpy(float)[-1] * from_rest
    covered = case.times[track.within(case.times)]
    if not len(covered):
        raise InputError(f"{track.source} covers no snapshot. The meshes are used.")
    some = covered[np.unique(((len(covered) - 1) * np.array(SNAPSHOTS_CHECKED)).astype(int))]
    offsets = positions(case, case.conditions.body, some) - track.at(some)[0]
    apart = np.ptp(offsets, axis=0).max()
    if apart > AGREES * wall_radius(case.geometry, case.conditions.body):
        raise InputError(
            f"{track.source} is up to {apart:.3g} m from the meshes, which are used. It may be "
            "from another run, or in other units."
        )
    return offsets[0]
