"""Which equations hold for a case, and the points at which they are enforced."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import EDDY_VISCOSITY, Array
from fluent_rom.rom.sampling import cell_sizes
from fluent_rom.rom.scales import Scales
from fluent_rom.rom.walls import Walls

KEEP_CONTINUITY = {"rotating frame", "porous zone", "buoyancy", "variable viscosity"}
MOST_POINTS = 60_000
WALL_LAYER = 0.1  # in body lengths: nearer to a wall, the residual counts less
RIGID = 0.02  # the strain up to which a moving mesh counts as only shifted


@dataclass(frozen=True)
class Equations:
    """In scaled units. The eddy viscosity is `eddy[0] + eddy[1] * ` the field after pressure."""

    description: str
    continuity: bool = False
    momentum: bool = False
    viscosity: float = 0.0
    pressure_unit: float = 1.0
    eddy: tuple[float, float] | None = None


def choose_equations(case: Case, names: list[str], scales: Scales, frozen: bool) -> Equations:
    """Only terms that describe the case. `frozen` is one snapshot of a flow that changes."""
    conditions, after = case.conditions, case.dimension + 1
    others = [*conditions.other_physics, *["axisymmetric"] * conditions.axisymmetric]
    if breaking := [name for name in others if name not in KEEP_CONTINUITY]:
        return Equations(f"none, the data alone ({', '.join(breaking)})")
    modelled = conditions.viscous_model not in ("laminar", "inviscid")
    has_eddy = names[after : after + 1] == [EDDY_VISCOSITY]
    others += ["no eddy viscosity in the data"] * (modelled and not has_eddy)
    others += ["one snapshot of a transient run"] * frozen
    if others:
        return Equations(f"continuity alone ({', '.join(others)})", continuity=True)
    if conditions.density is None or conditions.viscosity is None:
        options = [f"--{n}" for n in ("density", "viscosity") if getattr(conditions, n) is None]
        raise InputError(f"{case.name} does not say what the fluid is. Give {', '.join(options)}.")
    unit = conditions.density * scales.speed * scales.length
    return Equations(
        "Reynolds-averaged Navier-Stokes, with the eddy viscosity" if has_eddy else "Navier-Stokes",
        continuity=True,
        momentum=True,
        viscosity=conditions.viscosity / unit,
        pressure_unit=float(scales.units[after - 1] / (conditions.density * scales.speed**2)),
        eddy=(scales.levels[after] / unit, scales.units[after] / unit) if has_eddy else None,
    )


@dataclass(frozen=True, eq=False)
class Collocation:
    """Cells at which the residual is taken: how often to draw each, and how far to trust it."""

    cells: Array
    chances: Array
    trust: Array


def choose_collocation(
    case: Case, scales: Scales, interest: Array, sway: Array | None, rng: np.random.Generator
) -> Collocation:
    """The solver's own error is a residual too, and is largest in coarse cells and at walls.

    `sway` holds the modes of each cell's displacement, as (mode, cell, axis), if the mesh moves.
    """
    geometry, mesh = case.geometry, case.mesh
    usable = np.ones(len(geometry.centres), bool)
    for zone, kind in geometry.boundaries.items():
        if mesh is not None and kind not in ("wall", "symmetry"):
            usable[mesh.adjacent(zone)] = False
    for snapshot in case.stored[:: len(case.stored) // 8 + 1]:
        if (live := snapshot.live_cells()) is not None:
            usable &= live
    cells = rng.permutation(np.flatnonzero(usable | ~usable.any()))[:MOST_POINTS]
    points, sizes = geometry.centres[cells], cell_sizes(geometry)[cells]
    trust = 1 / (1 + (sizes / (1.3 * np.median(sizes))) ** 2)
    if geometry.walls:
        gaps = Walls([geometry.surface(zone) for zone in geometry.walls]).distance(points)[:, 0]
        trust *= (gaps / (gaps + WALL_LAYER * scales.length)) ** 2
    if sway is not None:
        trust *= rigidity(geometry.centres, sway, cells)
    evenness = np.maximum(sizes / np.median(sizes), 0.1) ** -0.3
    return Collocation(cells, evenness * interest[cells] ** 0.5, trust)


def rigidity(centres: Array, sway: Array, cells: Array) -> Array:
    """1 where the mesh is only shifted, and falling to 0 where it is strained."""
    steps, near = KDTree(centres).query(centres[cells], range(2, 6))
    change = np.sqrt(((sway[:, near] - sway[:, cells, None]) ** 2).sum(axis=(0, 3)))
    return 1 / (1 + ((change / steps).max(axis=1) / RIGID) ** 4)
