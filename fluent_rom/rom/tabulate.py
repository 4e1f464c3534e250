"""Evaluate trained networks on the mesh once, so that predicting needs them no more."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import torch

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.basis import Harmonics, Modulated
from fluent_rom.rom.groups import Groups
from fluent_rom.rom.network import Network
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.projection import Projection
from fluent_rom.rom.separable import Separable

SITES_A_PASS = 2048
ROWS_A_PASS = 20_000
FORECAST = 1.0  # windows past its data for which a network of (t, x, y) is tabulated
MOST_TERMS = 60


class Table:
    """The modes of each member on `basis`, in SI units and less the fields' levels.

    A network of (t, x, y) has no modes of its own, so its values are fitted by a cosine series.
    """

    def __init__(
        self, problem: Problem, networks: Sequence[Network], groups: Groups | None, pool: Executor
    ) -> None:
        self.groups = groups
        self.each = pool.map if next(networks[0].parameters()).is_cpu else map
        self.problem, self.networks, self.basis = problem, networks, problem.basis
        start, stop = problem.times[[0, -1]].tolist()
        self.times = problem.times[-1:]
        self.separable = isinstance(networks[0], Separable)
        if not self.separable and stop > start:
            problem.notes.append(
                f"Past {stop:g} s this method's forecast soon decays, and the held-out error does "
                "not show that. The default method's holds."
            )
            stop += FORECAST * (stop - start)
            cycles = problem.basis.frequency * (stop - start)
            terms = min(int(6 * cycles) + 16, MOST_TERMS)
            reach = 0.2 * (stop - start)
            self.basis = Modulated(
                start=start, stop=stop, changing=(start - reach, stop + reach), envelopes=(terms,)
            )
            self.times = np.linspace(start, stop, terms)
        self.matrix = Projection(self.basis, self.times).matrix(1e-10)

    def modes(self, points: Array) -> tuple[Array, Array]:
        """The members' mean as (field, mode, point), and their rms spread as (field, point)."""
        scales, times = self.problem.scales, self.problem.times
        energy = self.basis(times[:: len(times) // 16 + 1]).astype(np.float32)
        means = np.empty((len(scales.units), energy.shape[1], len(points)), np.float32)
        spreads = np.empty((len(scales.units), len(points)), np.float32)

        @torch.no_grad()
        def fill(first: int) -> None:
            part = slice(first, first + SITES_A_PASS)
            sites = self._sites(points[part])
            members = np.stack([self._modes(network, sites) for network in self.networks])
            members = (members * scales.units[:, None]).astype(np.float32)
            mean = np.einsum("ks,ksfm->sfm", self._shares(points[part]), members)
            means[..., part] = mean.transpose(1, 2, 0)
            apart = (members - mean).reshape(-1, energy.shape[1]) @ energy.T
            spreads[:, part] = np.sqrt((apart**2).reshape(*members.shape[:3], -1).mean((0, 3))).T

        list(self.each(fill, range(0, len(points), SITES_A_PASS)))
        return means, spreads

    @torch.no_grad()
    def velocity_gradients(self, points: Array) -> Array:
        """The modes of du_j/dx_i as (i, point, j, mode)."""
        scales, parts = self.problem.scales, []
        for first in range(0, len(points), SITES_A_PASS):
            part = points[first : first + SITES_A_PASS]
            members = [self._gradients(network, self._sites(part)) for network in self.networks]
            parts.append(np.einsum("ks,kisfm->isfm", self._shares(part), members))
        return np.concatenate(parts, axis=1)[:, :, : points.shape[1]] / scales.time

    def _shares(self, points: Array) -> Array:
        if self.groups:
            return self.groups(self.problem.scales.points(points))
        return np.full((len(self.networks), len(points)), 1 / len(self.networks), np.float32)

    def _sites(self, points: Array) -> torch.Tensor:
        first = self.networks[0]
        return first.tensor(first.sites(self.problem.scales.points(points)))

    def _modes(self, network: Network, sites: torch.Tensor) -> Array:
        if isinstance(network, Separable):
            return network.modes(sites)
        readings = network.tensor(network.clock(self.times)[0])
        values = [network.values(sites, row.expand(len(sites), 1, -1)) for row in readings]
        return torch.cat(values, dim=1).transpose(1, 2).cpu().numpy() @ self.matrix.T

    def _gradients(self, network: Network, sites: torch.Tensor) -> Array:
        if isinstance(network, Separable):
            return network.mode_gradients(sites)
        state = network.state(sites, network.tensor(network.clock(self.times)))
        return state.gradient.transpose(1, 2).cpu().numpy() @ self.matrix.T


class Estimate:
    """The modes in the cells as (field, mode, cell), and the values at the held-out samples.

    The finishes improve both in step.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.shapes, self.spreads = table.modes(table.problem.case.geometry.centres)
        self.changes = np.zeros_like(self.spreads)  # rms, in the later part of the finish
        self.noises = np.zeros(len(self.shapes))  # the variance of the samples' noise, if any
        self.drifts = np.zeros(len(self.shapes))  # what a forecast adds to the square error
        self.imbalances = np.zeros_like(self.spreads[0])  # that it left, as scaled velocities
        self.held_out = self.at(table.problem.held_out)

    def at(self, samples: Samples, basis: Harmonics | None = None) -> Array:
        """The fields at each sample: in a cell from its modes, and elsewhere from the networks."""
        values = np.empty(samples.values.shape)
        times, moments = np.unique(samples.time, return_inverse=True)
        clock = (basis or self.table.basis)(times)
        order = np.argsort(samples.place, kind="stable")
        in_cells = np.searchsorted(samples.place[order], self.shapes.shape[2])
        for rows in np.split(order, np.union1d(np.arange(0, len(order), ROWS_A_PASS), [in_cells])):
            shapes, columns = self.shapes, samples.place[rows]
            if len(rows) and columns[0] >= shapes.shape[2]:
                _, first, columns = np.unique(columns, return_index=True, return_inverse=True)
                shapes = self.table.modes(samples.point[rows[first]])[0]
            values[rows] = np.einsum("fms,sm->sf", shapes[..., columns], clock[moments[rows]])
        return values + self.table.problem.scales.levels
