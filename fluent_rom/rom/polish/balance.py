"""The Navier-Stokes residual as a finite-volume solver sees it, for modes on a mesh."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.physics import Equations
from fluent_rom.rom.polish.products import Sparse, single
from fluent_rom.rom.polish.stencils import Links, Matrix, Stencils, scaled


def _side_by_side(matrices: list[Matrix]) -> Matrix:
    """One matrix for fields that are stored node by node."""
    parts = [
        sparse.kron(m, unit[None]) for m, unit in zip(matrices, np.eye(len(matrices)), strict=True)
    ]
    return Matrix(sum(parts[1:], parts[0]))


class Balance:
    """Momentum and mass in each cell, projected on modes in time that are orthonormal.

    `clock` holds those modes and their rates at even times, as (2, time, mode). `sealed` marks
    the faces that nothing flows through. Each of `patches` lists the cells of one piece of work.
    """

    def __init__(
        self,
        links: Links,
        stencils: Stencils,
        equations: Equations,
        clock: Array,
        sealed: Array,
        patches: Sequence[Array],
        device: torch.device,
    ) -> None:
        steps = np.linalg.norm(links.steps, axis=1)
        # Rhie and Chow's pressure term, with the time that a cell takes to pass momentum on.
        response = 1 / (2 / steps + 4 * equations.viscosity / steps**2)
        damping = equations.pressure_unit * response * links.conductance
        carried = [scaled(area * ~sealed, stencils.face_value) for area in links.areas.T]
        fluxes = [*carried, scaled(-damping, stencils.wiggle)]
        self.friction = equations.viscosity * stencils.laplacian
        slopes = [equations.pressure_unit * part for part in stencils.pressure_gradient]
        self.to_faces, self.device = stencils.linear, device
        diffusion = stencils.diffusion if equations.eddy else Matrix(stencils.diffusion.shape)
        self.patches = [
            Patch(
                cells,
                links.divergence,
                [diffusion, stencils.central, stencils.upwind, *fluxes],
                [self.friction, *slopes],
                single(clock, device),
            )
            for cells in patches
        ]

    def set_eddy_viscosity(self, at_nodes: Array) -> None:
        """From (node, time). Its stress lacks the transposed part, which is the smaller."""
        at_faces = self.to_faces @ at_nodes
        for patch in self.patches:
            patch.eddy = single(at_faces[patch.faces, None], self.device)

    def set_motion(self, swept: Array) -> None:
        for patch in self.patches:
            patch.swept = single(swept[patch.faces, None], self.device)


class Patch:
    """The balance of some cells, from the `nodes` that they depend on: their own first."""

    def __init__(
        self,
        cells: Array,
        divergence: Matrix,
        at_faces: Sequence[Matrix],
        in_cells: Sequence[Matrix],
        clock: Tensor,
    ) -> None:
        operator = partial(Sparse, device=clock.device)
        faces = np.unique(divergence[cells].indices)
        at_faces, in_cells = [m[faces] for m in at_faces], [m[cells] for m in in_cells]
        used = np.concatenate([matrix.indices for matrix in (*at_faces, *in_cells)])
        nodes = np.r_[cells, np.setdiff1d(used, cells)]
        self.cells, self.nodes = (torch.tensor(part).to(clock.device) for part in (cells, nodes))
        diffusion, central, upwind, *fluxes = (matrix[:, nodes] for matrix in at_faces)
        self.faces, self.diffusion = faces, operator(diffusion)
        self.eddy: Tensor | None = None  # the eddy viscosity as (face, 1, time)
        self.swept: Tensor | None = None  # the flux of the faces' own motion, as (face, 1, mode)
        friction, *slopes = (matrix[:, nodes] for matrix in in_cells)
        self.central, self.upwind, self.friction = map(operator, (central, upwind, friction))
        self.flux = operator(_side_by_side(fluxes))
        self.divergence = operator(divergence[cells][:, faces])
        self.pressure_slope = operator(_side_by_side([slope.T for slope in slopes]).T)
        self.to_times, self.to_modes = clock[0].T.contiguous(), clock[0] / clock.shape[1]
        self.rate = clock[1].T @ self.to_modes

    def __call__(self, nodes: Tensor, viscosity_factor: Tensor | float = 1.0) -> Tensor:
        """From (node, u v (w) p, mode) to (cell, momentum along each axis then mass, mode)."""
        velocity, pressure = nodes.split([nodes.shape[1] - 1, 1], dim=1)
        velocity = velocity.contiguous()
        flux = self.flux(nodes.flatten(0, 1))[:, None]
        flux = flux if self.swept is None else flux - self.swept
        mass, passing = self.divergence(flux), flux @ self.to_times
        carried = passing * (self.central(velocity) @ self.to_times)
        carried = carried.addcmul(passing.abs(), self.upwind(velocity) @ self.to_times)
        if self.eddy is not None:
            carried = carried.addcmul(self.eddy, self.diffusion(velocity) @ self.to_times, value=-1)
        own = velocity[: len(mass)]
        # Taking out u div u keeps a small error in the mass balance out of the momentum.
        spurious = ((own @ self.to_times) * (mass @ self.to_times)) @ self.to_modes
        inertia = own @ self.rate + self.divergence(carried @ self.to_modes) - spurious
        friction = viscosity_factor * self.friction(velocity)
        return torch.cat([inertia + self.pressure_slope(pressure).view_as(own) - friction, mass], 1)
