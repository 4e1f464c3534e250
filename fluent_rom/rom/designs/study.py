"""All designs as one learning problem: on the central design's mesh, and in its units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from scipy.stats import qmc

from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.geometry import Surface
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.designs.bending import bend_of, unbent
from fluent_rom.rom.designs.conditions import scale_of
from fluent_rom.rom.designs.model import LEVEL, NODES
from fluent_rom.rom.designs.network import DesignNetwork, DesignResidual, Waves
from fluent_rom.rom.designs.polynomials import choose_powers, terms
from fluent_rom.rom.designs.regression import regress
from fluent_rom.rom.designs.runs import Run, central
from fluent_rom.rom.designs.stacks import Stack, interpolate
from fluent_rom.rom.evidence import Evidence, boundary_samples
from fluent_rom.rom.features import Features, scatter_centres
from fluent_rom.rom.jets import Layer, Trunk
from fluent_rom.rom.losses import Misfit
from fluent_rom.rom.members import CONVECTION, SAMPLES_A_SITE, site_chances
from fluent_rom.rom.physics import choose_collocation, choose_equations
from fluent_rom.rom.sampling import activity
from fluent_rom.rom.scales import find_scales
from fluent_rom.rom.trainer import Lesson
from fluent_rom.rom.walls import Walls

WIDTH, BLOCKS, BUMPS = 80, 2, 256
CELLS_A_BUMP = 10  # with fewer, the equations would hold at the cells and not between them
MOST_HARMONICS = 6
BETWEEN = 32  # designs at which the equations are enforced
SETS, TIMES = 64, 16  # of pairs of such a design and a phase
MOST_SAMPLES = 1_500_000  # of all runs' interiors, and as many of their boundaries
MOST_FOR_ACTIVITY, MOST_CHECKED = 50_000, 1000


class Study:
    """The `time` of its samples is the phase in cycles, and their `place` the number of the run.

    `hidden` runs have no say in the scales, nor in where the network looks most closely.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        inputs: Array,
        numbers: pd.DataFrame,
        hidden: Array,
        rng: np.random.Generator,
    ) -> None:
        self.runs, self.inputs, self.numbers, self.rng = runs, inputs, numbers, rng
        self.base = base = central(runs)
        self.case = base.case.with_conditions(steady=base.model.conditions.steady)
        self.names = base.evidence.names
        self.powers = choose_powers(*inputs.shape)
        unit = qmc.Sobol(inputs.shape[1], rng=rng).random(BETWEEN)
        self.between = inputs.min(axis=0) + unit * np.ptp(inputs, axis=0)
        self.terms = terms(inputs, inputs, self.powers)
        self.own = numbers.iloc[runs.index(base)].to_dict()
        self.levels, self.units = self.units_of(self.own)
        self.samples = Samples.joined([self._samples_of(index) for index in range(len(runs))])

        seen = self.samples[~np.isin(self.samples.place, hidden)]
        self.scales = scales = find_scales(self.case, Evidence(self.names, seen.time, seen, {}))
        self.equations = choose_equations(self.case, self.names, scales, False)
        guide = seen[rng.permutation(np.flatnonzero(seen.interior))[:MOST_FOR_ACTIVITY]]
        centres = self.case.geometry.centres
        self.interest = activity(guide.point, np.nan_to_num(scales.values(guide.values)), centres)
        self.collocation = choose_collocation(self.case, scales, self.interest, None, rng)
        self.bends = self._bends()

    def units_of(self, numbers: dict[str, float]) -> tuple[Array, Array]:
        """The level and the scale of each field in one design."""
        levels = [numbers[LEVEL] * (name == PRESSURE) for name in self.names]
        return np.array(levels), np.array([scale_of(name, numbers) for name in self.names])

    def _samples_of(self, index: int) -> Samples:
        run, most = self.runs[index], MOST_SAMPLES // len(self.runs)
        evidence, basis = run.evidence, run.basis
        rim = boundary_samples(run.case, evidence, evidence.times, self.rng)
        parts = [evidence.samples, *([Samples.joined(rim)] if rim else [])]
        samples = Samples.joined([part[self.rng.permutation(len(part))[:most]] for part in parts])
        levels, units = self.units_of(self.numbers.iloc[index].to_dict())
        return Samples(
            (samples.time - basis.origin) * basis.frequency % 1,
            np.full(len(samples), index),
            unbent(samples.point, run.common, self.case.geometry),
            self.levels + (samples.values - levels) / units * self.units,
            samples.weight,
        )

    def _bends(self) -> Array | None:
        """As (site, design between, axis, axis + 1), or None if the shape stays the same."""
        mesh, meshes = self.case.mesh, [run.common for run in self.runs]
        if mesh is None or all(np.array_equal(mesh.centres, own.centres) for own in meshes):
            return None
        stack = Stack.of(None, NODES, [own.nodes for own in meshes])  # type: ignore[attr-defined]
        regression, (basis,) = interpolate(self.inputs, self.inputs[:, :0], [stack])
        bends = []
        for outputs in regression.mean(self.between):
            own = mesh.moved(lambda outputs=outputs: basis.at(outputs))  # type: ignore[misc]
            bend = bend_of(own, mesh, self.scales.length)
            bend[own.volumes <= 0] = 0  # a folded cell has no equations
            bends.append(bend[self.collocation.cells].astype(np.float32))
        return np.stack(bends, axis=1)

    def network(self) -> DesignNetwork:
        scales, geometry, body = self.scales, self.case.geometry, self.case.conditions.body
        groups = body, [zone for zone in geometry.walls if zone not in body]
        walls = [Walls([self._surface(zone) for zone in zones]) for zones in groups if zones]
        cells = self.collocation.cells
        points = scales.points(geometry.centres[cells])
        bumps = min(BUMPS, len(cells) // CELLS_A_BUMP + 4)
        centres = scatter_centres(points, self.interest[cells], bumps, self.rng)
        features = Features(centres, walls, points[:5000])
        count = min(max(run.basis.count for run in self.runs), MOST_HARMONICS)
        stream = np.array(self.case.conditions.inflow or np.zeros(geometry.dimension))
        turning = 2 * np.pi * self.base.basis.frequency * scales.length
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(self.rng.integers(2**62)))
            return DesignNetwork(
                features,
                Trunk(Layer(features.count, WIDTH), BLOCKS),
                Waves(1.0, count, degrees=tuple(self.powers.sum(axis=1).tolist())),
                fields=len(self.names),
                time_unit=1.0,
                wave_vector=turning * stream / (CONVECTION * stream @ stream or 1),
            )

    def _surface(self, zone: str) -> Surface:
        surface, scales = self.case.geometry.surface(zone), self.scales
        area = scales.length ** (self.case.dimension - 1)
        return Surface(scales.points(surface.centres), surface.areas / area)

    def lesson(self, network: DesignNetwork, samples: Samples, seen: Array, tie: Array) -> Lesson:
        """It is checked on its own samples, so that those left out have no say in the training."""
        scales = self.scales
        points = scales.points(samples.point).astype(np.float32)
        samples = replace(samples, point=points, values=scales.values(samples.values))
        checked = samples[self.rng.permutation(len(samples))[:MOST_CHECKED]]
        site = _distinct(points)[1]
        order = np.lexsort((self.rng.random(len(site)), site))
        samples, site = samples[order], site[order]
        return Lesson(
            self._misfit(network, samples, site, tie),
            network.tensor(self._chances(samples, site)),
            self._residual(network, seen, tie),
            network.tensor(self.collocation.chances),
            self._misfit(network, checked, np.arange(len(checked)), tie),
            network.tensor(checked.weight / checked.weight.sum()),
            scarce=False,
        )

    def _misfit(self, network: DesignNetwork, samples: Samples, site: Array, tie: Array) -> Misfit:
        pairs, moments = _distinct(np.column_stack([samples.time, samples.place]))
        numbered = replace(samples, time=moments, point=samples.point.astype(float))
        misfit = Misfit(network, numbered, site, self.scales.emphasis, SAMPLES_A_SITE)
        mixes = (self.terms @ tie)[pairs[:, 1].astype(int)]
        misfit.clock = network.tensor(network.design_clock(pairs[:, 0], mixes)[0])
        return misfit

    def _chances(self, samples: Samples, site: Array) -> Array:
        centres = self.scales.points(self.case.geometry.centres)
        return site_chances(samples, site, centres, self.interest, boundary_weight=1)

    def _residual(self, network: DesignNetwork, seen: Array, tie: Array) -> DesignResidual:
        """The fluid and the frequency between the designs come from the runs `seen`."""
        known = self.numbers.reindex(columns=["viscosity", "density", "speed"], fill_value=1.0)
        viscosity, density, speed = known.to_numpy().T
        base = self.runs.index(self.base)
        inverse_reynolds = viscosity / (density * speed)
        strouhal = np.array([run.basis.frequency for run in self.runs]) / speed
        scaled = [
            inverse_reynolds / (inverse_reynolds[base] or 1),
            self.scales.time * strouhal * speed[base],
        ]
        regression = regress(self.inputs[seen], np.column_stack(scaled)[seen])
        viscosities, cycles = regression.mean(self.between).T
        times = TIMES if self.base.basis.count else TIMES // 2
        designs = np.array([self.rng.permutation(BETWEEN)[:times] for _ in range(SETS)])
        phases = (np.arange(times) + self.rng.random((SETS, 1))) / times
        mixes = terms(self.between, self.inputs, self.powers) @ tie
        clocks = network.design_clock(phases.ravel(), mixes[designs.ravel()])
        clocks[1] *= cycles[designs.ravel(), None]

        centres = self.scales.points(self.case.geometry.centres)
        points, axes = centres[self.collocation.cells], centres.shape[1]
        steps = KDTree(centres).query(points, [2])[0] / 2
        shifts = [np.zeros(axes), *np.eye(axes)[: 0 if self.bends is None else -1]]
        sites = np.stack([network.sites(points + steps * shift) for shift in shifts], axis=1)
        return DesignResidual(
            self.equations,
            network.tensor(sites),
            network.tensor(self.collocation.trust),
            network.tensor(clocks.reshape(2, SETS, times, -1).swapaxes(0, 1).copy()),
            designs=network.tensor(designs).long(),
            viscosities=network.tensor(viscosities.clip(0)),
            bends=None if self.bends is None else network.tensor(self.bends),
            steps=network.tensor(steps[:, 0]),
        )


def _distinct(rows: Array) -> tuple[Array, Array]:
    """As `np.unique` over rows with the inverse, but by hashing, which needs no sort."""
    which = pd.DataFrame(rows).groupby(list(range(rows.shape[1])), sort=False).ngroup().to_numpy()
    return rows[np.unique(which, return_index=True)[1]].astype(float), which.copy()
