"""Least squares on a time basis, for values that are known at every time."""

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.model import Modes

RIDGES = 10.0 ** np.arange(-10, 1)


def expected_sizes(basis: Harmonics) -> Array:
    return basis.as_real(basis.sizes * (1 + 1j))


class Projection:
    """Ridge regression that holds fast modes back most. It can predict each time from the rest."""

    def __init__(self, basis: Harmonics, times: Array) -> None:
        self.prior = expected_sizes(basis) ** 2
        self.left, self.singular, self.right = np.linalg.svd(
            basis(times) * self.prior, full_matrices=False
        )

    def misses(self, values: Array, ridge: float) -> Array:
        """The leave-one-out errors of (time, series)."""
        kept = self.singular**2 / (self.singular**2 + ridge)
        misfit = values - self.left @ (kept[:, None] * (self.left.T @ values))
        leverage = self.left**2 @ kept
        return misfit / np.maximum(1 - leverage, 1e-13)[:, None]

    def best(self, values: Array) -> tuple[float, float]:
        """The least sum of squared misses, and its ridge. The two ends would be forecasts."""
        inner = slice(1, -1) if len(values) > 4 else slice(None)
        return min((float((self.misses(values, r)[inner] ** 2).sum()), r) for r in RIDGES)

    def matrix(self, ridge: float) -> Array:
        """Takes (time, series) to (mode, series)."""
        gains = self.singular / (self.singular**2 + ridge)
        return self.prior[:, None] * (self.right.T * gains) @ self.left.T

    def shapes(self, values: Array) -> Array:
        """From (time, place) to (mode, place), with the ridge that predicts best."""
        mean = values.mean(axis=0)
        varying = values - mean
        some = varying[:, :: max(varying.shape[1] // 200, 1)]
        shapes = self.matrix(self.best(some)[1]) @ varying
        shapes[0] += mean  # the first mode of every basis is the constant
        return shapes

    def modes(self, values: Array) -> Modes:
        level = float(values.mean())
        return Modes(self.shapes(values - level), level)
