"""Values on the boundary faces: fixed where the boundary sets them, and else those of the cells."""

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.conditions import Boundary
from fluent_rom.flow.fields import PRESSURE, Array, components, primitive
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.evidence import Evidence, has_shear, resolves_wall
from fluent_rom.rom.polish.products import single
from fluent_rom.rom.polish.stencils import Links
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import Projection

FIRST_CELL_TRUST = 0.2  # solvers differ most in how they treat the cells at a boundary


class Rim:
    """`trust` weighs each cell's balance. It is 0 near a kind of boundary not modelled here."""

    def __init__(
        self, problem: Problem, mesh: Mesh, links: Links, from_basis: Array, device: torch.device
    ) -> None:
        axes, scales, names = mesh.dimension, problem.scales, primitive(mesh.dimension)
        cells = links.owner[~links.is_inner]
        copies = np.tile(np.eye(axes + 1), (len(cells), 1, 1))
        fixed = np.zeros((len(cells), axes + 1, from_basis.shape[1]))
        sealed, trust = np.zeros(len(cells), bool), np.zeros(len(cells))
        seen = problem.evidence.at(np.setdiff1d(problem.times, problem.spare_times))
        projection, first = Projection(problem.basis, seen.times), 0
        for zone, kind in mesh.boundaries.items():
            count = mesh.face_zones[zone].count
            faces, first = slice(first, first + count), first + count
            values = _set_values(problem, seen, zone, kind)
            stored = {n: v for n, v in seen.record.get(zone, {}).items() if n == PRESSURE}
            for name, value in (stored | values).items():
                field = names.index(name)
                history = np.broadcast_to(value, (len(seen.times), count)) - scales.levels[field]
                shapes = projection.shapes(history / scales.units[field])
                copies[faces, field], fixed[faces, field] = 0, shapes.T
            sealed[faces] = kind in ("wall", "symmetry")
            slips = kind == "symmetry" or has_shear(seen.record.get(zone, {})) is False
            if (
                kind == "wall"
                and not slips
                and not resolves_wall(problem.case, zone, seen.record.get(zone, {}))
            ):
                continue
            if values:
                trust[faces] = FIRST_CELL_TRUST
            elif slips:
                normals = mesh.surface(zone).normals
                copies[faces, :axes, :axes] -= normals[:, :, None] * normals[:, None]
                trust[faces] = 1
        self.sealed = np.r_[np.zeros(links.is_inner.sum(), bool), sealed]
        self.trust = np.ones(links.cells)
        np.minimum.at(self.trust, cells, trust)
        self.trust[links.neighbours @ (self.trust == 0) > 0] = 0
        self.cells, self.copies = torch.tensor(cells).to(device), single(copies, device)
        self.fixed = single(fixed @ from_basis.T, device)

    def extend(self, modes: Tensor) -> Tensor:
        """From the cells to all nodes."""
        beside = modes.index_select(0, self.cells)
        return torch.cat([modes, self.fixed.baddbmm(self.copies, beside)])


def _set_values(problem: Problem, seen: Evidence, zone: str, kind: str) -> dict[str, Array | float]:
    given = problem.case.conditions.boundaries.get(zone, Boundary())
    stored, velocity = seen.record.get(zone, {}), components("velocity", problem.case.dimension)
    if kind == "pressure-outlet":
        pressure = stored.get(PRESSURE, given.pressure)
        return {} if pressure is None else {PRESSURE: pressure}
    if (kind == "velocity-inlet" or has_shear(stored)) and set(velocity) <= set(stored):
        return {name: stored[name] for name in velocity}
    if (
        kind == "wall"
        and problem.case.conditions.moving_mesh
        and zone in problem.case.conditions.body
    ):
        return {}
    return dict(zip(velocity, given.velocity or (), strict=False))
