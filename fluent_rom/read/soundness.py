"""How far a solution can be trusted: its residuals, its mass balance and its y+."""

import re

import numpy as np

from fluent_rom.flow.fields import MASS_FLUX
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.read.kinds import stem
from fluent_rom.read.native import CaseFile, DataFile

USUAL_CRITERION = 1e-3  # Fluent's default


def final_residuals(data: DataFile) -> dict[str, float]:
    """The last residual of each equation, scaled as Fluent's console shows it."""
    last = {name: rows[-1] for name, rows in data.residuals().items() if len(rows)}
    return {name: float(value / (scale or 1)) for name, (_, value, scale) in last.items()}


def last_iteration(data: DataFile) -> int | None:
    for rows in data.residuals().values():
        if len(rows) and np.isfinite(rows[-1, 0]):
            return int(rows[-1, 0])
    number = re.search(r"-(\d{5,})$", stem(data.path))
    return int(number[1]) if number else None


def convergence_notes(case: CaseFile, data: DataFile, steady: bool) -> list[str]:
    """A note if a residual is above both the case's own criterion and Fluent's default."""
    limits = {
        item[0]: item[4]
        for item in case.variables.items("residuals/settings")
        if len(item) > 4 and isinstance(item[0], str) and isinstance(item[4], float)
    }
    high = [
        f"{name} {value:.2g}"
        for name, value in final_residuals(data).items()
        if value > max(limits.get(name, 0), USUAL_CRITERION)
    ]
    if not high:
        return []
    what = data.path.name if steady else f"The last time step of {data.path.name}"
    return [f"{what} is not converged: its scaled residuals are {', '.join(high)}."]


def mass_imbalance(snapshot: Snapshot) -> float | None:
    """The net outflow as a fraction of the inflow."""
    zones = [
        z for z, kind in snapshot.geometry.boundaries.items() if re.search("let|flow|far", kind)
    ]
    if not zones or not all(snapshot.has([MASS_FLUX], zone) for zone in zones):
        return None
    flux = np.concatenate([snapshot.field(MASS_FLUX, zone) for zone in zones])
    entering = -flux[flux < 0].sum()
    return float(flux.sum() / entering) if entering else None


def y_plus(snapshot: Snapshot) -> dict[str, list[float]]:
    """The least, mean and largest y+ of each wall that has one stored."""
    walls = [wall for wall in snapshot.geometry.walls if snapshot.has(["y-plus"], wall)]
    values = {wall: snapshot.field("y-plus", wall) for wall in walls}
    return {wall: [float(y.min()), float(y.mean()), float(y.max())] for wall, y in values.items()}
