"""Build the networks of a method, each with what it is to learn from."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.spatial import KDTree

from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Surface
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.basis import Modulated
from fluent_rom.rom.cluster import Cluster
from fluent_rom.rom.features import Features, scatter_centres
from fluent_rom.rom.groups import Groups
from fluent_rom.rom.jets import Layer, Trunk
from fluent_rom.rom.losses import Misfit, Residual, residual_times
from fluent_rom.rom.moving import motion_modes
from fluent_rom.rom.network import Network
from fluent_rom.rom.physics import Collocation, choose_collocation
from fluent_rom.rom.problem import Problem
from fluent_rom.rom.recipe import MOVING_DROPOUT, Recipe
from fluent_rom.rom.sampling import activity
from fluent_rom.rom.separable import Separable
from fluent_rom.rom.spacetime import SpaceTime, Waves
from fluent_rom.rom.trainer import Lesson, Trainer
from fluent_rom.rom.walls import Walls

CONVECTION = 0.85  # the speed of a wake's vortices over that of the stream
SAMPLES_A_SITE = 4
MOST_CHECKED = 3000
MOST_FOR_ACTIVITY = 100_000
SCARCE = 600  # places
OUTSIDE = 1e-4  # the weight of a point outside a group
BOUNDARY_SHARE = 0.3  # of the draws, at most


def build_trainers(
    problem: Problem,
    recipe: Recipe,
    device: torch.device,
    rng: np.random.Generator,
    infers_viscosity: bool,
    cluster: Cluster,
) -> tuple[list[Trainer], Groups | None]:
    """The trainers, and the groups by which their outputs are joined, if not by their mean."""
    scales, case = problem.scales, problem.case
    training, held_out = (_scaled(problem, s) for s in (problem.training, problem.held_out))
    training = training[np.lexsort((rng.random(len(training)), training.place))]
    held_out = held_out[rng.permutation(len(held_out))[:MOST_CHECKED]]
    centres = scales.points(case.geometry.centres)
    guide = training[rng.permutation(np.flatnonzero(training.interior))[:MOST_FOR_ACTIVITY]]
    interest = activity(guide.point, np.nan_to_num(guide.values), centres)
    sway = motion_modes(case, problem.basis, problem.times, "centres")
    collocation = choose_collocation(case, scales, interest, sway, rng)
    points = centres[collocation.cells]

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**62)))
        networks = [
            _network(problem, recipe, points, interest[collocation.cells], rng, device).to(device)
            for _ in range(recipe.members)
        ]
    first = networks[0]  # members differ in their weights and bumps, not in sites or clocks
    residual = _residual(problem, recipe, first, collocation, sway)
    emphasis = scales.emphasis if recipe.separable else np.ones_like(scales.emphasis)
    check = Misfit(first, held_out, np.arange(len(held_out)), scales.emphasis, 1)
    held_out_weights = held_out.weight / held_out.weight.sum()
    known = np.isfinite(training.values[:, : case.dimension + 1]) & training.interior[:, None]
    scarce = min(len(np.unique(training.place[rows])) for rows in known.T) < SCARCE
    scarce |= isinstance(problem.basis, Modulated)  # it has about as many modes as there are times

    def lesson(samples: Samples, groups: Array, chances: Array, index: int | None) -> Lesson:
        shares: list[Any] = [1, 1]
        if index is not None and join is not None:
            shares = [join(where)[index] + OUTSIDE for where in (points, held_out.point)]
        return Lesson(
            Misfit(first, samples, groups, emphasis, SAMPLES_A_SITE),
            first.tensor(chances),
            residual,
            first.tensor(collocation.chances * shares[0]),
            check,
            first.tensor(held_out_weights * shares[1] / np.sum(held_out_weights * shares[1])),
            scarce,
        )

    join = None
    if recipe.separable:
        groups = np.unique(training.place, return_inverse=True)[1]
        chances = site_chances(training, groups, points, interest[collocation.cells])
        lessons = [lesson(training, groups, chances, None)] * recipe.members
    else:
        join = Groups(training, recipe.members)
        parts = join.split(training, rng)
        lessons = [
            lesson(part, np.arange(len(part)), _term_chances(part), index)
            for index, part in enumerate(parts)
        ]
    pairs = zip(networks, lessons, strict=True)
    return [
        Trainer(network, own, recipe, rng, infers_viscosity, cluster) for network, own in pairs
    ], join


def _scaled(problem: Problem, samples: Samples) -> Samples:
    scales = problem.scales
    return replace(
        samples, point=scales.points(samples.point), values=scales.values(samples.values)
    )


def _network(
    problem: Problem,
    recipe: Recipe,
    points: Array,
    interest: Array,
    rng: np.random.Generator,
    device: torch.device,
) -> Network:
    case, scales, fields = problem.case, problem.scales, len(problem.evidence.names)
    if not recipe.separable:
        moves = case.conditions.moving_mesh
        return SpaceTime(
            Trunk(Waves(case.dimension, recipe.width), recipe.blocks, recipe.shortcuts),
            levels=np.nan_to_num(scales.values(_means(problem.training))),
            origin=float(problem.times.mean()),
            time_unit=scales.time,
            dropout=MOVING_DROPOUT if recipe.dropout and moves else recipe.dropout,
            generator=torch.Generator(device).manual_seed(int(rng.integers(2**62))),
        )
    body = case.conditions.body
    groups = [body, [zone for zone in case.geometry.walls if zone not in body]]
    walls = [Walls([_scaled_surface(problem, zone) for zone in zones]) for zones in groups if zones]
    centres = scatter_centres(points, interest, recipe.bumps, rng)
    features = Features(centres, walls, points[:5000])
    return Separable(
        features,
        Trunk(Layer(features.count, recipe.width), recipe.blocks, recipe.shortcuts),
        problem.basis,
        fields=fields,
        time_unit=scales.time,
        wave_vector=_wave_vector(problem),
    )


def _means(samples: Samples) -> Array:
    return np.ma.masked_invalid(samples.values[samples.interior]).mean(axis=0).filled(np.nan)


def _scaled_surface(problem: Problem, zone: str) -> Surface:
    surface, scales = problem.case.geometry.surface(zone), problem.scales
    area = scales.length ** (problem.case.dimension - 1)
    return Surface(scales.points(surface.centres), surface.areas / area)


def _wave_vector(problem: Problem) -> Array:
    """That of the fundamental, carried along by the mean stream; none if there is no stream."""
    axes = problem.case.dimension
    stream = np.nan_to_num(problem.case.conditions.inflow or _means(problem.training)[:axes])
    if np.linalg.norm(stream) < 0.3 * problem.scales.speed:
        return np.zeros(axes)
    turning = 2 * np.pi * problem.basis.frequency * problem.scales.length
    return turning * stream / (CONVECTION * stream @ stream)


def _residual(
    problem: Problem, recipe: Recipe, network: Network, at: Collocation, sway: Array | None
) -> Residual:
    basis, span, count = problem.basis, (problem.times[0], problem.times[-1]), recipe.residual_times
    if recipe.separable:
        if basis.periodic:
            span = (span[0], span[0] + 1 / basis.frequency)
        # An odd count, so that a long window's times do not fall into step with each other's phase.
        count = count + 1 if isinstance(basis, Modulated) or basis.count else 1
    times, moving = residual_times(span, count), None
    if sway is not None:
        shapes = sway[:, at.cells].transpose(1, 2, 0) / problem.scales.length
        rates = np.stack([problem.rates(row).T for row in times])
        moving = network.tensor(shapes), network.tensor(rates)
    points = problem.scales.points(problem.case.geometry.centres[at.cells])
    return Residual(
        problem.equations,
        network.tensor(network.sites(points)),
        network.tensor(at.trust if recipe.separable or moving else np.ones(len(points))),
        network.tensor(np.stack([network.clock(row) for row in times])),
        moving,
    )


def site_chances(
    samples: Samples, groups: Array, points: Array, interest: Array, boundary_weight: float = 3
) -> Array:
    """Every cell counts alike in the score, so a sample that stands for many is drawn more."""
    counts = np.bincount(groups)
    inner = np.bincount(groups, samples.interior)
    stands_for = np.bincount(groups, samples.weight) / np.maximum(inner, 1)
    typical = np.median(samples.weight[samples.interior])
    stands_for = np.where(inner > 0, stands_for, boundary_weight * typical)
    where = samples.point[counts.cumsum() - counts]
    nearby = interest[KDTree(points).query(where, eps=1)[1]]
    chances = stands_for**0.6 * counts**0.5 * nearby**0.5
    rim = inner < counts
    if rim.any() and not rim.all():
        allowed = BOUNDARY_SHARE / (1 - BOUNDARY_SHARE) * chances[~rim].sum()
        chances[rim] *= min(allowed / chances[rim].sum(), 1)
    return chances


def _term_chances(samples: Samples) -> Array:
    """The paper weighs the mean errors of interior, initial and boundary values alike."""
    term = np.where(samples.interior, samples.time > samples.time.min(), 2)
    chances = np.where(samples.interior, samples.weight, 1) ** 0.6
    return chances / np.bincount(term, chances)[term]
