"""How far a model is from a case: relative L2 errors, streamed a snapshot at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, Array, components, primitive
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.forces import forces_in
from fluent_rom.flow.geometry import FAR_FIELD, OUTLETS, Geometry
from fluent_rom.flow.loads import STRESSES, face_values, resultants
from fluent_rom.flow.motion import free_axes, moves, positions, track_of
from fluent_rom.flow.references import Frame, choose_frame, unit_force
from fluent_rom.flow.snapshot import Snapshot

UNIT = "relative L2 error as a fraction; 0.01 is 1 %"
NEGLIGIBLE = 1e-3  # a component this small beside its vector is measured against the vector
MOST_IN_MEAN = 64  # snapshots behind the time mean


@dataclass(frozen=True, eq=False)
class Score:
    """Errors as fractions, by Fluent's field names, `cd` and `cl`. NaN where there is no scale.

    A moving body adds `x-displacement` and its siblings, over its motion about the mean position.
    """

    errors: dict[str, float]
    fluctuation: dict[str, float]  # the same differences, over what varies in the case
    fluctuation_about: str  # "time mean" or "spatial mean"
    unseen_cells: dict[str, float]  # of fitted snapshots, in the cells that the fit did not see
    rows: pd.DataFrame  # for each time: whether the fit saw it, its errors, and the coefficients
    scope: str  # which snapshots these are, in a sentence
    notes: list[str]

    @property
    def unseen(self) -> bool:
        """Whether the fit saw none of the snapshots scored."""
        return not self.rows["fitted"].any()

    def to_dict(self) -> dict[str, Any]:
        """The score in JSON's types, with None for NaN."""

        def plain(numbers: Mapping[str, Any]) -> dict[str, Any]:
            return {key: None if pd.isna(value) else value for key, value in numbers.items()}

        return {
            "unit": UNIT,
            "errors": plain(self.errors),
            "fluctuation_errors": plain(self.fluctuation),
            "fluctuation_about": self.fluctuation_about,
            "unseen": self.unseen,
            "unseen_cell_errors": plain(self.unseen_cells),
            "scope": self.scope,
            "times": self.rows["time"].tolist(),
            "rows": [plain(row) for row in self.rows.to_dict("records")],
            "notes": self.notes,
        }


@runtime_checkable
class AtDesign(Protocol):
    """A model at one design. It has its own mesh and phase, and saw all of a run or none."""

    @property
    def seen(self) -> bool: ...

    @property
    def phase_is_own(self) -> bool: ...

    def in_step_with(self, case: Flow) -> Any: ...

    def on_mesh_of(self, case: Flow) -> Any: ...


def score(model: Flow, case: Flow, times: Times = None) -> Score:
    """Compare a model with a case on the same mesh, over all live cells, unweighted.

    By default this scores the snapshots in the model's valid range that it was not fitted to,
    or all in that range if it saw every one. Pressure counts from the outlet's level.
    A design is first brought into the case's phase, and its fields to the case's cells.
    """
    loaded: Any = model  # forces come from the model's own walls
    if isinstance(model, AtDesign):
        loaded = model.in_step_with(case)
        model = loaded.on_mesh_of(case)
    check_geometry(model, case)
    valid = np.array([time for time in case.times if predicts(model, time)])
    left_out = 0
    if times is None:
        if len(case.times) and not len(valid):
            raise InputError(
                f"{model.name} can predict none of the times of {case.name}, {case.times[0]:g} to "
                f"{case.times[-1]:g} s. Give snapshots from the model's range."
            )
        fitted = _was_fitted(model, case, valid)
        times, left_out = valid if fitted.all() else valid[~fitted], len(case.times) - len(valid)
    times = np.unique([snapshot.time for snapshot in case.snapshots(times)])
    fitted = _was_fitted(model, case, times)
    true, predicted = case.snapshot(times[0]), model.snapshot(times[0])
    names = [name for name in primitive(case.dimension) if true.has([name])]
    names = [name for name in names if predicted.has([name])]
    if not names:
        raise InputError(f"{case.name} shares no velocity or pressure field with {model.name}.")

    hidden = np.ones(len(case.geometry.centres), bool)
    hidden[getattr(model, "arrays", {}).get("seen_cells", slice(None))] = False
    in_mean = _times_in_mean(np.union1d(valid, times))
    variation, walls, sums = _Variation(), _WallForces(case), []
    wanted: Any = {None: names} | dict.fromkeys(
        [*outlets_of(case.geometry), *walls.zones], STRESSES
    )
    for snapshot in read_ahead(case.snapshots(np.union1d(times, in_mean)), wanted):
        level, live = outlet_level(case, snapshot), _live(snapshot)
        values = _levelled(snapshot, names, level, live)
        variation.add(values, live, snapshot.time in in_mean, snapshot.time in times)
        if snapshot.time in times:
            miss = _levelled(model.snapshot(snapshot.time), names, level, live)
            miss -= values
            sums.append(_square_sums(miss, values, hidden[live]))
            walls.add(snapshot)
    misses, sizes, hidden_misses, hidden_sizes = np.transpose(sums, (1, 0, 2))
    variations = variation.about_mean() if len(in_mean) else values.var(axis=1) * values.shape[1]
    variations = variations[None]

    notes = _differing_conditions(model, case)
    velocity = np.array([name != PRESSURE for name in names])
    speeds = sizes[:, velocity].sum(axis=1)
    for i in np.flatnonzero(velocity & (sizes.sum(axis=0) < NEGLIGIBLE**2 * speeds.sum())):
        notes.append(f"{names[i]} is all but zero, so its error is relative to the speed.")
        for scales in (sizes, variations, hidden_sizes):
            scales[:, i] = scales[:, velocity].sum(axis=1)

    def pooled(errors: Array, scales: Array) -> dict[str, float]:
        return dict(zip(names, _ratio(errors.sum(0), scales.sum(0)).tolist(), strict=True))

    rows = pd.DataFrame({"time": times, "fitted": fitted})
    rows[names] = _ratio(misses, sizes)
    force_errors = _score_forces(loaded, walls, rows, notes)
    motion_errors = _score_motion(loaded, case, np.union1d(valid, times), rows, notes)
    partly_hidden = fitted.any() and hidden.any()
    return Score(
        pooled(misses, sizes) | force_errors | motion_errors,
        pooled(misses, variations),
        "time mean" if len(in_mean) else "spatial mean",
        pooled(hidden_misses[fitted], hidden_sizes[fitted]) if partly_hidden else {},
        rows,
        _describe_scope(case, times, fitted, hidden, left_out),
        notes,
    )


def paired(model: Flow, case: Flow) -> Flow:
    """A design in the phase and on the cells of a case. Any other model has both already."""
    return model.in_step_with(case).on_mesh_of(case) if isinstance(model, AtDesign) else model


def check_geometry(model: Flow, case: Flow) -> None:
    if isinstance(model, AtDesign) and model.phase_is_own:
        raise InputError(
            f"{model.name} is not in the phase of {case.name}. Use `fluent-rom score`."
        )
    ours, theirs = model.geometry.centres, case.geometry.centres
    if ours.shape != theirs.shape:
        cause = "{:,} cells in {}-D against {:,} in {}-D".format(*ours.shape, *theirs.shape)
    elif case.conditions.moving_mesh or isinstance(model, AtDesign):
        return
    else:
        apart = np.abs(ours - theirs).max()
        # Single precision moves a point by 1e-7 of its distance from the origin.
        if apart <= 1e-5 * np.ptp(ours, axis=0).max() + 2e-7 * np.abs(ours).max():
            return
        cause = f"their cell centres are up to {apart:.3g} m apart"
    raise InputError(
        f"{model.name} and {case.name} have different meshes: {cause}. "
        "Score a model against a case with the mesh that it was fitted on."
    )


def _differing_conditions(model: Flow, case: Flow) -> list[str]:
    differing = []
    for name in ("density", "viscosity", "inflow"):
        ours, theirs = getattr(model.conditions, name), getattr(case.conditions, name)
        if ours and theirs and np.abs(np.subtract(ours, theirs)).max() > 0.01 * np.abs(ours).max():
            differing.append(name)
    if not differing:
        return []
    return [f"{case.name} has another {' and '.join(differing)} than the model was fitted for."]


def predicts(model: Flow, time: float) -> bool:
    try:
        model.snapshot(time)
    except InputError:
        return False
    return True


def _was_fitted(model: Flow, case: Flow, times: Array) -> Array:
    if isinstance(model, AtDesign):
        return np.full(len(times), model.seen)
    if case.conditions.steady or not len(times):
        return np.ones(len(times), bool)
    gaps = np.concatenate([np.diff(model.times), np.diff(case.times)])
    tolerance = 0.01 * gaps.min() if len(gaps) else 1e-4 * abs(times[0])
    below = np.searchsorted(model.times, times - tolerance)
    return np.searchsorted(model.times, times + tolerance, side="right") > below


def _times_in_mean(times: Array) -> Array:
    # A random choice cannot fall into step with the shedding, as every n-th snapshot could.
    return np.random.default_rng(0).permutation(times)[: MOST_IN_MEAN * (len(times) > 1)]


class _Variation:
    """The squares of the scored values about the time mean, from one pass over both.

    Sums run from the first values, so that a faint variation is not lost in round-off.
    """

    first: Array | None = None

    def add(self, values: Array, live: Array | slice, in_mean: bool, scored: bool) -> None:
        if self.first is None:
            cells = values.shape[1] if isinstance(live, slice) else len(live)
            self.first, *self.sums = np.zeros((3, len(values), cells))
            self.first[:, live] = values
            self.counts, self.squares = np.zeros((2, cells)), np.zeros(len(values))
        change = values - self.first[:, live]
        self.squares += scored * _squares(change)
        for index in np.flatnonzero([in_mean, scored]):
            self.sums[index][:, live] += change
            self.counts[index, live] += 1

    def about_mean(self) -> Array:
        mean = self.sums[0] / np.maximum(self.counts[0], 1)
        shift = np.einsum("fc,fc->f", mean, self.counts[1] * mean - 2 * self.sums[1])
        return np.maximum(self.squares + shift, 0)


def _live(snapshot: Snapshot) -> Array | slice:
    live = snapshot.live_cells()
    return slice(None) if live is None else live


def _square_sums(miss: Array, true: Array, hidden: Array) -> list[Array]:
    """For each field: of the miss and the truth, and the same where hidden."""
    parts = miss, true, miss.compress(hidden, axis=1), true.compress(hidden, axis=1)
    return [_squares(part) for part in parts]


def _squares(values: Array) -> Array:
    return np.einsum("fc,fc->f", values, values)


def _levelled(
    snapshot: Snapshot, names: Sequence[str], level: float | None, cells: Array | slice
) -> Array:
    """Values as (field, cell), with the pressure counted from `level`, or else from its mean."""
    values = np.array([snapshot.field(name)[cells] for name in names], float)
    if names[-1] == PRESSURE:
        values[-1] -= values[-1].mean() if level is None else level
    return values


def outlets_of(geometry: Geometry) -> list[str]:
    return [zone for zone, kind in geometry.boundaries.items() if kind in (*OUTLETS, FAR_FIELD)]


def outlet_level(case: Flow, snapshot: Snapshot) -> float | None:
    geometry = snapshot.geometry
    outlets = outlets_of(geometry)
    if not outlets or not snapshot.has([PRESSURE]):
        return None
    pressures = [face_values(snapshot, PRESSURE, zone, case.conditions, []) for zone in outlets]
    sizes = np.concatenate([geometry.surface(zone).sizes for zone in outlets])
    return float(np.average(np.concatenate(pressures), weights=sizes))


class _WallForces:
    """The drag and lift on a case's body, taken while each snapshot is at hand."""

    def __init__(self, case: Flow) -> None:
        self.case, self.zones = case, case.conditions.body
        self.forces: list[Array] = []
        self.problem: InputError | None = None

    @cached_property
    def frame(self) -> Frame:
        return choose_frame(self.case, self.zones)

    def add(self, snapshot: Snapshot) -> None:
        try:
            if self.zones and not self.problem:
                frame = self.frame
                sums = resultants(snapshot, frame.zones, self.case.conditions, frame.centre, [])
                self.forces.append(np.array([frame.drag, frame.lift]) @ sums[:, 0].sum(axis=0))
        except InputError as problem:
            self.problem = problem


def _score_forces(
    model: Flow, walls: _WallForces, rows: pd.DataFrame, notes: list[str]
) -> dict[str, float]:
    """The errors of C_D and C_L. Adds both flows' coefficients to `rows`."""
    if not walls.zones:
        return {}
    try:
        if walls.problem:
            raise walls.problem
        frame, exact = walls.frame, np.array(walls.forces)
        found = forces_in(frame, model, rows["time"])[["drag", "lift"]].to_numpy()
    except InputError as reason:
        notes.append(f"C_D and C_L are not scored. {reason}")
        return {}
    if not np.isfinite([exact, found]).all():
        notes.append("C_D and C_L are not scored, because the wall shear is not known.")
        return {}
    sizes = (exact**2).sum(axis=0)
    for i, name in enumerate(("cd", "cl")):
        rows[f"{name}_case"] = exact[:, i] / unit_force(frame.reference)
        rows[f"{name}_model"] = found[:, i] / unit_force(frame.reference)
        if sizes[i] < NEGLIGIBLE**2 * sizes.sum():
            notes.append(f"{name} is all but zero, so its error is relative to the whole force.")
            sizes[i] = sizes.sum()
    errors = _ratio(((found - exact) ** 2).sum(axis=0), sizes)
    return {"cd": float(errors[0]), "cl": float(errors[1])}


def _score_motion(
    model: Flow, case: Flow, all_times: Array, rows: pd.DataFrame, notes: list[str]
) -> dict[str, float]:
    """The errors of the body's displacements. Adds them to `rows`, in m."""
    body = case.conditions.body
    if not (moves(case, body) and set(body) <= set(model.geometry.walls)):
        return {}
    track = track_of(case, body)
    recorded = track is not None and track.covers(all_times)
    path = track.at(all_times)[0] if track and recorded else positions(case, body, all_times)
    scored = np.isin(all_times, rows["time"])
    misses = positions(model, body, rows["time"]) - path[scored]
    # A steady deflection would flatter the error, and a single time may fall on a zero.
    sizes = len(rows) * path.var(axis=0)
    names = components("displacement", case.dimension)
    rows[[f"{name}_miss" for name in names]] = misses
    for axis in np.flatnonzero(~free_axes(path)):
        notes.append(f"{names[axis]} is all but zero, so its error is relative to the motion.")
        sizes[axis] = len(rows) * path.var(axis=0).sum()
    return dict(zip(names, _ratio((misses**2).sum(axis=0), sizes).tolist(), strict=True))


def _ratio(misses: Array, sizes: Array) -> Array:
    return np.sqrt(misses / np.where(sizes > 0, sizes, np.nan))


def _describe_scope(case: Flow, times: Array, fitted: Array, hidden: Array, outside: int) -> str:
    if case.conditions.steady:
        which = "The steady solution"
    elif len(times) == 1:
        which = f"The snapshot at {times[0]:g} s"
    else:
        which = f"{len(times)} snapshots from {times[0]:g} to {times[-1]:g} s"
    if not fitted.any():
        scope = f"{which}, which the fit did not see."
    else:
        share = "which" if fitted.all() else f"{fitted.sum()} of which"
        cells = f" (in {(~hidden).sum():,} of {len(hidden):,} cells)" if hidden.any() else ""
        scope = f"{which}, {share} the fit saw{cells}: this is no test on unseen snapshots."
    return scope + (f" Outside the model's range: {outside} more." if outside else "")
