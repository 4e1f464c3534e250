"""The equations against exact solutions, and the hand-made derivatives against autograd."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from exact import annulus
from solutions import (
    VISCOSITY,
    drifting_kovasznay,
    ethier_steinman,
    kovasznay,
    open_box,
    taylor_green,
)

from fluent_rom.flow.geometry import Surface
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.devices import HOST
from fluent_rom.rom.features import Features
from fluent_rom.rom.jets import Layer, Trunk
from fluent_rom.rom.physics import Equations
from fluent_rom.rom.polish.balance import Balance
from fluent_rom.rom.polish.products import Picks, single
from fluent_rom.rom.polish.stencils import Links, Stencils
from fluent_rom.rom.residual import State, continuity, momentum
from fluent_rom.rom.separable import Separable
from fluent_rom.rom.spacetime import SpaceTime, Waves
from fluent_rom.rom.walls import Walls


def slope(values, variable):
    total = values.sum() + 0 * variable.square().sum()
    return torch.autograd.grad(total, variable, create_graph=True)[0]


def state_of(fields, x, t):
    gradient = torch.stack([slope(field, x).T for field in fields], dim=1)
    laplacian = [
        sum(slope(part, x)[:, axis] for axis, part in enumerate(parts))
        for parts in gradient.unbind(1)
    ]
    rate = [slope(field, t) for field in fields]
    return State(torch.stack(fields), gradient, torch.stack(laplacian), torch.stack(rate))


def events(axes):
    values = torch.tensor(np.random.default_rng(0).uniform(0, 1, (40, axes + 1)))
    return values[:, 1:].requires_grad_(), values[:, 0].requires_grad_()


@pytest.mark.parametrize(
    ("solution", "axes"),
    [(taylor_green, 2), (kovasznay, 2), (drifting_kovasznay, 2), (ethier_steinman, 3)],
)
def test_residual_vanishes_on_exact_solutions(solution, axes):
    x, t = events(axes)
    state = state_of(solution(x, t, torch), x, t)
    assert continuity(state).abs().max() < 1e-13
    assert momentum(state, VISCOSITY).abs().max() < 1e-13
    assert momentum(state, 1.1 * VISCOSITY).abs().max() > 1e-3


def test_residual_holds_at_points_that_accelerate():
    x, t = events(2)
    path = torch.stack([0.3 * (2 * t).sin(), t**2], dim=1)
    state = state_of(taylor_green(x + path, t, torch), x, t)
    moving = torch.stack([0.6 * (2 * t).cos(), 2 * t])
    assert momentum(state, VISCOSITY, mesh_velocity=moving).abs().max() < 1e-13


def test_eddy_viscosity_enters_as_the_divergence_of_the_full_stress():
    x, t = events(3)
    state, eddy = state_of(ethier_steinman(x, t, torch), x, t), 1 + x[:, 0] * x[:, 1].sin()
    shear = state.gradient[:, :3]
    stress = eddy * (shear + shear.transpose(0, 1))
    force = torch.stack([sum(slope(row[j], x)[:, j] for j in range(3)) for row in stress])
    found = momentum(state, VISCOSITY, eddy=(eddy, slope(eddy, x).T))
    torch.testing.assert_close(found, -force, rtol=0, atol=1e-12)


def plain_trunk(trunk, inputs):
    def layer(linear, rows):
        activation = torch.sin if isinstance(linear, Waves) else torch.nn.functional.silu
        return activation(rows @ linear.weight.T + linear.bias)

    hidden = layer(trunk.entry, inputs)
    for inner, outer in zip(trunk.inner, trunk.outer, strict=True):
        hidden = hidden + layer(outer, layer(inner, hidden))
    return hidden


def assert_same_states_and_gradients(network, found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        torch.testing.assert_close(ours[..., 0], theirs, rtol=1e-6, atol=1e-7)
    losses = (sum(part.square().sum() for part in state) for state in (found, expected))
    ours, theirs = (torch.autograd.grad(loss, list(network.parameters())) for loss in losses)
    torch.testing.assert_close(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("axes", [2, 3])
def test_separable_derivatives_equal_autograd(axes):
    torch.manual_seed(0)
    rng, (x, t) = np.random.default_rng(1), events(axes)
    floor = Walls([Surface(np.zeros((1, axes)), -1e3 * np.eye(axes)[:1])])  # the plane x = 0
    features = Features(rng.uniform(0, 1, (9, axes)), [floor], x.detach().numpy())
    basis, trunk = Harmonics(0.4, 3), Trunk(Layer(features.count, 8), 2)
    network = Separable(
        features, trunk, basis, fields=axes + 1, time_unit=1.0, wave_vector=rng.normal(size=axes)
    ).double()

    gaps = (x[:, :, None] - features.centres).square().sum(1)
    bumps = 4 * (-0.5 * gaps * features.sharpness).exp()
    layers = 3 * (-x[:, :1] * features.decays[0]).exp()
    hidden = plain_trunk(trunk, torch.cat([features.stretch * x, bumps, layers], 1))
    standing, riding = (
        torch.view_as_complex((hidden @ head.T).view(len(x), axes + 1, 4, 2))
        for head in network.heads
    )
    modes = standing + riding * (1j * x @ network.wave_vectors.cdouble()).exp()[:, None]
    t = torch.full_like(t, 0.7, requires_grad=True)
    waves = (2j * np.pi * 0.4 * t[:, None] * torch.arange(4)).exp() * torch.tensor(basis.sizes)
    expected = state_of((modes * waves.conj()[:, None]).real.sum(2).unbind(1), x, t)

    sites = network.tensor(network.sites(x.detach().numpy()))
    found = network.state(sites, network.tensor(network.clock(np.array([0.7]))))
    assert_same_states_and_gradients(network, found, expected)


def test_space_time_derivatives_equal_autograd():
    torch.manual_seed(0)
    x, t = events(2)
    t = torch.full_like(t, 0.7, requires_grad=True)
    network = SpaceTime(
        Trunk(Waves(2, 8), 2),
        levels=np.array([1.0, 2, 3]),
        origin=0,
        time_unit=1,
        dropout=0,
        generator=torch.Generator(),
    ).double()
    fields = (
        network.head(plain_trunk(network.trunk, torch.cat([x, t[:, None]], 1))) + network.levels
    )
    found = network.state(x.detach(), network.tensor(network.clock(np.array([0.7]))))
    assert_same_states_and_gradients(network, found, state_of(fields.unbind(1), x, t))


def test_wall_distance_of_a_circle():
    mesh = annulus(np.geomspace(0.5, 4, 12), 400)
    radii = np.linalg.norm(mesh.centres, axis=1, keepdims=True)
    exact = np.hstack([radii - 0.5, mesh.centres / radii, 1 / radii])
    found = Walls([mesh.surface("cylinder")]).distance(mesh.centres)
    assert found[:, 0] == pytest.approx(exact[:, 0], rel=0.01)
    # The wall is a polygon, and the search may end a few faces from the nearest.
    assert found[:, 1:] == pytest.approx(exact[:, 1:], abs=0.05)


@pytest.mark.parametrize("least_squares", [True, False])
def test_finite_volume_balance_is_of_second_order(least_squares):
    def imbalance(count):
        mesh = open_box(np.linspace(0, 1, count + 1), np.linspace(-0.5, 0.5, count + 1))
        links, basis, times = Links(mesh, 1.0), Harmonics(0.5, 2), np.arange(8) / 4
        nodes = np.vstack([mesh.centres, *(mesh.surface(z).centres for z in mesh.boundaries)])
        sizes = np.sqrt((basis(times) ** 2).mean(axis=0))
        clock = np.stack([basis(times), basis.as_real(basis.wave_rates(times, 1.0))]) / sizes
        values = np.stack(drifting_kovasznay(nodes[:, None], times), axis=1)
        inner = np.flatnonzero(np.abs(mesh.centres - (0.5, 0)).max(axis=1) < 0.25)
        equations, sealed = Equations("", True, True, VISCOSITY), np.zeros(len(links.owner), bool)
        stencils = Stencils(links, least_squares)
        (patch,) = Balance(links, stencils, equations, clock, sealed, [inner], HOST).patches
        return float(patch(single(values @ clock[0] / 8, HOST)[patch.nodes]).square().mean().sqrt())

    for coarse, fine in pairwise(map(imbalance, (12, 24, 48))):
        assert coarse / fine > 3.5


def test_picked_entries_and_their_gradient_are_those_of_the_whole_product():
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(7, size=(40, 2)), rng.integers(5, size=(40, 1))  # with repeats
    left, right, weights = (single(rng.normal(size=s), HOST) for s in ((9, 3), (5, 3), (40, 2)))
    left.requires_grad_()
    both = Picks(rows, columns, 9, right)(left), (left @ right.T)[rows, columns]
    torch.testing.assert_close(*both)
    torch.testing.assert_close(*(torch.autograd.grad(each, left, weights) for each in both))
