"""The units that make a flow of order 1. Nothing outside `rom` sees them."""

from dataclasses import dataclass

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import FAR_FIELD, OUTLETS
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.walls import Walls


@dataclass(frozen=True, eq=False)
class Scales:
    """A field is `levels + units * scaled`. `emphasis` weighs its squared error."""

    origin: Array
    length: float
    speed: float
    levels: Array
    units: Array
    emphasis: Array

    @property
    def time(self) -> float:
        return self.length / self.speed

    def points(self, points: Array) -> Array:
        return (points - self.origin) / self.length

    def values(self, values: Array) -> Array:
        return (values - self.levels) / self.units


def find_scales(case: Case, evidence: Evidence) -> Scales:
    axes, conditions = case.dimension, case.conditions
    values = np.ma.masked_invalid(evidence.samples.values)
    weights = evidence.samples.weight
    means = np.ma.array(np.ma.average(values, axis=0, weights=weights))
    spreads = np.sqrt(np.ma.filled(np.ma.average((values - means) ** 2, 0, weights), 0))
    sizes = np.hypot(means.filled(0), spreads)[:axes]
    speed = float(np.linalg.norm(sizes) or np.linalg.norm(conditions.inflow or 0))
    if not speed > 0:
        raise InputError(f"The fluid in {case.name} is at rest, so there is no flow to fit.")
    levels, units = means.filled(0), 3 * spreads
    levels[:axes], units[:axes] = 0, speed
    if means[axes] is np.ma.masked:
        levels[axes] = next(iter(outlet_pressures(case)), 0.0)
    dynamic = (conditions.density or 0) * speed**2
    units[axes] = max(2.2 * spreads[axes], 0.02 * dynamic) if spreads[axes] else 0.7 * dynamic
    units = np.where(units > 1e-9 * np.abs(levels), units, np.abs(levels) + (levels == 0))
    # Errors count against each field's own size, so the small components matter more.
    emphasis = np.full(len(units), 0.2)
    emphasis[:axes], emphasis[axes] = (speed / np.maximum(sizes, speed / 10)) ** 0.6, 1
    origin, length = _frame(case)
    return Scales(origin, length, speed, levels, units, emphasis)


def outlet_pressures(case: Case) -> list[float]:
    kinds = case.geometry.boundaries
    return [
        given.pressure
        for zone, given in case.conditions.boundaries.items()
        if kinds.get(zone) in (*OUTLETS, FAR_FIELD) and given.pressure is not None
    ]


def _frame(case: Case) -> tuple[Array, float]:
    """The body's centre and size; without a body, the domain's centre and a passage's radius."""
    geometry = case.geometry
    if case.conditions.body:
        outlines = [geometry.surface(zone).centres for zone in case.conditions.body]
        length = max(_section_length(case, zone) for zone in case.conditions.body)
        if length > 0:
            return np.vstack(outlines).mean(axis=0), length
    centres = geometry.centres
    length = float(np.sort(np.ptp(centres, axis=0))[-2:].mean()) / 10
    if geometry.walls:
        walls = Walls([geometry.surface(zone) for zone in geometry.walls])
        length = float(walls.distance(centres[:: len(centres) // 2000 + 1])[:, 0].max())
    return centres.mean(axis=0), length


def _section_length(case: Case, zone: str) -> float:
    """The largest width of a wall; in 3-D the second largest, since the largest is its span."""
    centres = case.geometry.surface(zone).centres
    spokes = centres - centres.mean(axis=0)
    widths = np.ptp(spokes @ np.linalg.eigh(spokes.T @ spokes)[1], axis=0)
    return float(np.sort(widths)[1])
