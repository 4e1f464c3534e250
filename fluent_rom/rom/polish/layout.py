"""What every scheme of the finish shares: orthonormal modes in time, the faces and the rim."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import Mesh
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.basis import Modulated
from fluent_rom.rom.devices import HOST, for_sparse_work
from fluent_rom.rom.moving import motion_modes
from fluent_rom.rom.physics import rigidity
from fluent_rom.rom.polish.balance import Balance
from fluent_rom.rom.polish.ladder import Ladder
from fluent_rom.rom.polish.products import Picks, on_host, single
from fluent_rom.rom.polish.rim import Rim
from fluent_rom.rom.polish.stencils import Links, Stencils, scaled
from fluent_rom.rom.problem import Problem

# Entries are those of the stencils, and values those of the faces at all times.
BYTES_AN_ENTRY, BYTES_A_VALUE, MOST_BYTES = 170, 60, 3e9
LEAST_SECONDS_AN_ENTRY, LEAST_SECONDS_A_VALUE = 8e-7, 5e-7  # to set up, and for a dozen steps
TIMES_A_MODE = 1.25
VALUES_A_PATCH = 80_000  # small enough to stay in the processor's cache


def lay_out(problem: Problem, device: torch.device, seconds: float = np.inf) -> "MeshLayout | None":
    """None unless the momentum balance holds, on a mesh that is neither overset nor too large for
    the memory or for the `seconds` that the finish can have.
    """
    mesh, equations = problem.case.mesh, problem.equations
    if mesh is None or "interior" not in mesh.zones.values():
        return None
    if not equations.momentum or any(s.live_cells() is not None for s in problem.case.stored[-1:]):
        return None
    times, cells = _quadrature(problem), len(mesh.centres)
    faces = sum(zone.count for zone in mesh.face_zones.values())
    entries, values = faces * (2 * faces / cells) ** 2, faces * mesh.dimension * len(times)
    if BYTES_AN_ENTRY * entries + BYTES_A_VALUE * values > MOST_BYTES:
        problem.notes.append(
            "The mesh is too large for the finish on it, so the network works alone."
        )
        return None
    if LEAST_SECONDS_AN_ENTRY * entries + LEAST_SECONDS_A_VALUE * values > seconds:
        return None
    layout = MeshLayout(problem, mesh, times, for_sparse_work(device))
    return layout if layout.rim.trust.any() else None


def _quadrature(problem: Problem) -> Array:
    basis, (start, stop) = problem.basis, problem.times[[0, -1]]
    count = int(TIMES_A_MODE * basis(problem.times[:1]).shape[1])
    if isinstance(basis, Modulated):
        count = max(2 * count, int(2.2 * basis.count * basis.frequency * (stop - start)))
    elif basis.count:
        stop = start + 1 / basis.frequency
    return start + (np.arange(count) + 0.5) / count * (stop - start)


class MeshLayout:
    """Modes here are scaled, and arranged as (cell, u v (w) p, orthonormal mode)."""

    def __init__(self, problem: Problem, mesh: Mesh, times: Array, device: torch.device) -> None:
        self.device = device
        self.problem, self.mesh, self.fields = problem, mesh, mesh.dimension + 1
        basis, self.units = problem.basis, problem.scales.units[: self.fields]
        _, singular, right = np.linalg.svd(basis(times) / np.sqrt(len(times)), full_matrices=False)
        kept = singular > 1e-3 * singular[0]
        self.to_basis = right[kept].T / singular[kept]
        self.from_basis = right[kept] * singular[kept, None]
        self.clock = np.stack([basis(times), problem.rates(times)]) @ self.to_basis

        self.tree = KDTree(mesh.centres)
        self.links = links = Links(mesh, problem.scales.length)
        self.rim = Rim(problem, mesh, links, self.from_basis, device)
        halvings = np.log2(links.cells * self.clock.shape[1] / VALUES_A_PATCH)
        pieces = 2 ** max(round(halvings), 1) if device == HOST else 1
        self.patches = np.array_split(self.tree.indices, pieces)
        self.balances = [self._balance(least_squares) for least_squares in (True, False)]
        self.ladder = Ladder(mesh.centres, links, device)
        self.times = times
        if (sway := motion_modes(problem.case, basis, problem.times, "centres")) is not None:
            self._follow(sway)

    def _follow(self, sway: Array) -> None:
        """The cells keep their shapes here, so the balance counts only where they really do."""
        problem, links = self.problem, self.links
        rates = self.clock[0].T @ problem.rates(self.times) / len(self.times)
        speeds = np.einsum("om,mci->cio", rates, sway / problem.scales.length)
        at_faces = (links.own + links.other)[:, : links.cells]
        at_faces = scaled(1 / at_faces.sum(axis=1), at_faces) @ speeds.reshape(links.cells, -1)
        areas = links.areas * ~self.rim.sealed[:, None]
        swept = np.einsum("fi,fio->fo", areas, at_faces.reshape(*areas.shape, -1))
        for balance in self.balances:
            balance.set_motion(swept)
        self.rim.trust *= rigidity(self.mesh.centres, sway, np.arange(links.cells))

    def take_eddy_viscosity(self, shapes: Array) -> None:
        """From a model's (field, mode, cell). It is 0 on a wall that the mesh resolves."""
        problem, links = self.problem, self.links
        if problem.equations.eddy:
            level, unit = problem.equations.eddy
            values = (
                problem.basis(self.times) @ shapes[self.fields] / problem.scales.units[self.fields]
            )
            in_cells = np.maximum(level + unit * values.T, 0)
            on_rim = in_cells[links.owner] * ~self.rim.sealed[:, None]
            for balance in self.balances:
                balance.set_eddy_viscosity(np.vstack([in_cells, on_rim[~links.is_inner]]))

    def _balance(self, least_squares: bool) -> Balance:
        stencils, equations = Stencils(self.links, least_squares), self.problem.equations
        return Balance(
            self.links, stencils, equations, self.clock, self.rim.sealed, self.patches, self.device
        )

    def from_shapes(self, shapes: Array) -> Tensor:
        """From a model's (field, mode, cell)."""
        modes = self.from_basis @ shapes[: self.fields]
        return single(modes.transpose(2, 0, 1) / self.units[:, None], self.device)

    def to_shapes(self, modes: Tensor) -> Array:
        return self.to_basis @ (on_host(modes) * self.units[:, None]).transpose(1, 2, 0)

    def zeros(self) -> Tensor:
        return torch.zeros(self.links.cells, self.fields, self.clock.shape[2], device=self.device)

    def reader(self, samples: Samples) -> tuple[Array, Callable[[Tensor], Tensor]]:
        """The samples' nearest cells, and a function from modes to their values there."""
        cells = samples.place.copy()
        loose = cells >= self.links.cells
        cells[loose] = self.tree.query(samples.point[loose])[1]
        times, moments = np.unique(samples.time, return_inverse=True)
        rows = cells[:, None] * self.fields + np.arange(self.fields)
        clock = single(self.problem.basis(times) @ self.to_basis, self.device)
        picks = Picks(rows, moments[:, None], self.links.cells * self.fields, clock)
        return cells, lambda modes: picks(modes.flatten(0, 1))
