"""DeepXDE: a physics-informed network of (x, y, t) on the torch backend, for laminar flow.

Lengths count in the reference length, from the body's centre, and speeds in the reference velocity.
DeepXDE has its multi-scale Fourier network for TensorFlow only, so the features are a transform.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

os.environ["DDE_BACKEND"] = "pytorch"

import deepxde as dde
import numpy as np
import torch

from fluent_rom.flow.cycles import settled_cycles
from fluent_rom.flow.fields import Array

from .problem import Predictor, Problem

DATA_BATCH, RESIDUAL_BATCH = 768, 256
BOUNDARY_SHARE = 0.2  # of each batch of samples
WARM_UP = 0.03  # of the budget
FEATURE_SCALES = (0.3, 0.8, 2.0, 4.0)  # wave numbers, in radians per reference length
FEATURES_A_SCALE = 12


@dataclass(frozen=True)
class Setting:
    name: str
    fourier: bool  # random Fourier features of position and time, at several scales
    harmonics: int = 0  # time enters only as this many harmonics, if the samples show a cycle
    width: int = 96
    depth: int = 4
    activation: str = "swish"
    learning_rate: float = 2e-2
    residual_weight: float = 0.03


SETTINGS = (
    Setting("plain", fourier=False, width=64, depth=6, activation="sin", learning_rate=1e-2),
    Setting("Fourier features", fourier=True),
    Setting("Fourier features, periodic in time", fourier=True, harmonics=3),
)


def run(problem: Problem, budget: float, seed: int, setting: Setting = SETTINGS[-1]) -> Predictor:
    """Train with Adam until `budget` seconds of wall time have passed since the call."""
    deadline = time.perf_counter() + budget
    dde.config.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    conditions, geometry = problem.case.conditions, problem.case.geometry
    length, speed = conditions.reference.length, conditions.reference.velocity
    body = np.concatenate([geometry.surface(zone).centres for zone in conditions.body])
    origin = np.r_[body.mean(axis=0), problem.times.mean()]
    units = np.array([speed, speed, conditions.density * speed**2])
    level = np.array([0, 0, np.nanmean(problem.values[:, 2])])

    def scaled(x: Array, t: Array | float) -> Array:
        points = np.column_stack([x, np.broadcast_to(t, len(x))])
        return np.float32((points - origin) / [length, length, length / speed])

    points, values = scaled(problem.x, problem.t), np.float32((problem.values - level) / units)
    on_boundary = points[problem.boundary], values[problem.boundary]
    frequency = _frequency(*on_boundary) if setting.harmonics else 0.0
    features = _features(setting, points, frequency, rng)
    layers = [features(torch.zeros(1, 3)).shape[1], *[setting.width] * setting.depth, 3]
    net = dde.nn.FNN(layers, setting.activation, "Glorot normal")
    net.apply_feature_transform(features)
    mean, spread = (torch.as_tensor(f(values, axis=0)) for f in (np.nanmean, np.nanstd))
    net.apply_output_transform(lambda _, outputs: mean + spread * outputs)

    viscosity = conditions.viscosity / (conditions.density * speed * length)
    cells = scaled(geometry.centres, problem.times[0])
    model = dde.Model(_Batches(points, values, problem.boundary, cells, viscosity, rng), net)
    model.compile(
        torch.optim.Adam(net.parameters(), setting.learning_rate, betas=(0.9, 0.99), fused=True),
        loss_weights=[1, setting.residual_weight],
        verbose=0,
    )
    schedule = _Schedule(setting.learning_rate, deadline)
    model.train(iterations=10**9, display_every=10**9, callbacks=[schedule], verbose=0)

    def predict(flow_time: float) -> Array:
        with torch.no_grad():
            return (
                net(torch.from_numpy(scaled(geometry.centres, flow_time))).numpy() * units + level
            )

    size = sum(parameter.nbytes for parameter in net.parameters())
    return Predictor(predict, size, f"{setting.name}, {model.train_state.step} steps")


def _features(
    setting: Setting, points: Array, frequency: float, rng: np.random.Generator
) -> Callable[[torch.Tensor], torch.Tensor]:
    """The inputs at unit variance, and the sines and cosines that the setting asks for."""
    scales = np.repeat(FEATURE_SCALES, FEATURES_A_SCALE if setting.fourier else 0)
    waves = rng.normal(size=(3, len(scales))) * scales
    gains = 1 / points.std(axis=0)
    if frequency:
        waves[2] = gains[2] = 0
        waves = np.c_[waves, np.outer([0, 0, frequency], 1 + np.arange(setting.harmonics))]
    waves, gains = torch.tensor(waves, dtype=torch.float32), torch.tensor(gains)

    def features(inputs: torch.Tensor) -> torch.Tensor:
        phases = inputs @ waves
        return torch.cat([inputs * gains, phases.sin(), phases.cos()], dim=1)

    return features


def _frequency(points: Array, values: Array) -> float:
    """The angular frequency of the boundary pressure, as a user would read it off the lift."""
    known = np.isfinite(values[:, 2])
    times, row = np.unique(points[known, 2], return_inverse=True)
    faces, column = np.unique(points[known, :2], axis=0, return_inverse=True)
    signals = np.full((len(times), len(faces)), np.nan)
    signals[row, column] = values[known, 2]
    cycles = settled_cycles(times, signals[:, np.isfinite(signals).all(axis=0)])
    return 2 * np.pi * cycles.frequency if cycles else 0.0


class _Batches(dde.data.Data):
    """New samples and collocation points at each step.

    `dde.data.PDE` would differentiate the network at the samples too, which is far slower.
    """

    def __init__(
        self,
        points: Array,
        values: Array,
        boundary: Array,
        cells: Array,
        viscosity: float,
        rng: np.random.Generator,
    ) -> None:
        self.points, self.values, self.cells = points, values, cells
        self.viscosity, self.rng = viscosity, rng
        self.window = points[:, 2].min(), points[:, 2].max()
        # The score counts cells, so a sample is drawn the more often, the more cells it stands for.
        _, place, repeats = np.unique(
            points[:, :2], axis=0, return_inverse=True, return_counts=True
        )
        weights = np.where(boundary, 1, repeats[place] ** -0.7)
        for group, share in ((boundary, BOUNDARY_SHARE), (~boundary, 1 - BOUNDARY_SHARE)):
            weights[group] *= share / (weights[group].sum() or 1)
        self.ladder = weights.cumsum() / weights.sum()

    def train_next_batch(self, batch_size: int | None = None) -> tuple[Array, Array]:
        rows = np.searchsorted(self.ladder[:-1], self.rng.random(DATA_BATCH))
        return self.points[rows], self.values[rows]

    def test(self) -> tuple[Array, Array]:
        return self.train_next_batch()

    def losses(
        self,
        targets: torch.Tensor,
        outputs: torch.Tensor,
        loss_fn: Callable[..., torch.Tensor],
        inputs: torch.Tensor,
        model: dde.Model,
        aux: Sequence[object] | None = None,
    ) -> list[torch.Tensor]:
        misfit = torch.where(targets.isnan(), 0, outputs - targets.nan_to_num())
        points = self.cells[self.rng.integers(len(self.cells), size=RESIDUAL_BATCH)]
        points[:, 2] = self.rng.uniform(*self.window, RESIDUAL_BATCH)
        x = torch.from_numpy(points).requires_grad_()
        return [misfit.square().mean(), self.navier_stokes(x, model.net(x)).square().mean()]

    def navier_stokes(self, x: torch.Tensor, q: torch.Tensor) -> torch.Tensor:
        def d(i: int, j: int) -> torch.Tensor:
            return dde.grad.jacobian(q, x, i=i, j=j)

        def momentum(i: int) -> torch.Tensor:
            laplacian = sum(dde.grad.jacobian(d(i, j), x, j=j) for j in (0, 1))
            convection = q[:, :1] * d(i, 0) + q[:, 1:2] * d(i, 1)
            return d(i, 2) + convection + d(2, i) - self.viscosity * laplacian

        return torch.cat([momentum(0), momentum(1), d(0, 0) + d(1, 1)], dim=1)


class _Schedule(dde.callbacks.Callback):
    """A short warm-up, then a learning rate that falls to zero at the deadline, where it stops."""

    def __init__(self, peak: float, deadline: float) -> None:
        super().__init__()
        self.peak, self.start, self.deadline = peak, time.perf_counter(), deadline

    def on_epoch_begin(self) -> None:
        spent = (time.perf_counter() - self.start) / max(self.deadline - self.start, 1e-9)
        self.model.opt.param_groups[0]["lr"] = self.peak * max(min(spent / WARM_UP, 1 - spent), 0)
        self.model.stop_training = spent >= 1
