"""Gaussian processes over the parameters, one for each output.

A handful of designs cannot pin a kernel down, so each output averages the likeliest few of a fixed
family. Their disagreement counts towards its uncertainty. Nothing is iterated, and a fit repeats
exactly.

A flow depends on its body's shape more simply than on the numbers that describe the shape. So where
the mesh moves, some kernels measure how far apart two meshes are, and the mesh is predicted first.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fluent_rom.flow.fields import Array

CANDIDATES, MIRRORED = 768, 256  # kernels, and further ones that are even or odd in a parameter
SHAPED = 256  # and further ones that know the shape
KEPT = 16  # kernels for each output
LENGTHS = 0.25, 12.0  # of a parameter's range; single parameters go three times beyond these
NOISES = 1e-11, 1e-2  # variance, over that of the signal
RESOLVED = 7e-5  # of an output's spread: converged runs and single precision tell no more
GAUSSIAN, MATERN, MULTIQUADRIC = 0, 1, 2  # kinds of kernel
SHAPE = 2  # its column among a kernel's numbers
EXACT = 1e-9  # what a linear law may miss, relative to the values
AT_ONCE = 2**17  # kernel values; more would leave the processor's cache


@dataclass(frozen=True, eq=False)
class Regression:
    """`outputs` (design, output) at `inputs` (design, parameter)."""

    inputs: Array
    outputs: Array  # less the trend
    trend: Array  # (1 + parameter, output): a linear law where one is exact, and else the mean
    kernels: Array  # rows: noise, kind, 1 / length^2 of the shape and each feature, 1 if odd
    chosen: Array  # (output, KEPT) rows of `kernels`
    weights: Array  # (output, KEPT)
    shape_modes: int = 0  # so many of the last outputs are the shape's coordinates

    def mean(self, points: Array) -> Array:
        """As (point, output)."""
        return self._predict(points, False)[0]

    def mean_and_deviation(self, points: Array) -> tuple[Array, Array]:
        return self._predict(points, True)

    def only(self, columns: Array | list[int] | slice) -> "Regression":
        """The same for some outputs, without the kernels that they do not use.

        A field needs the shape's outputs with it.
        """
        used, chosen = np.unique(self.chosen[columns], return_inverse=True)
        return Regression(
            self.inputs,
            self.outputs[:, columns],
            self.trend[:, columns],
            self.kernels[used],
            chosen.reshape(-1, KEPT),
            self.weights[columns],
            self.shape_modes if self.kernels[used, SHAPE].any() else 0,
        )

    def having(self, points: Array, values: Array) -> "Regression":
        """The same kernels with further designs."""
        inputs = np.vstack([self.inputs, points])
        rest = values - _affine(points, self.inputs) @ self.trend
        return replace(self, inputs=inputs, outputs=np.vstack([self.outputs, rest]))

    def _predict(self, points: Array, spread: bool) -> tuple[Array, Array]:
        whiten, constant, levels, loads, scales = self._solved
        means, deviations = np.zeros((2, len(points), len(self.chosen)))
        step = max(AT_ONCE // (len(self.kernels) * len(self.inputs)), 16)
        weights, least = self.weights[..., None], RESOLVED**2 * self.outputs.var(axis=0)
        shapes, vague = np.zeros((2, len(points), 0))
        if self.shape_modes:
            shapes, vague = self._shaping._predict(points, spread)
        for start in range(0, len(points), step):
            rows = slice(start, start + step)
            gaps = _gaps(self._shapes, shapes[rows])
            near = _correlations(self.kernels, self.inputs, points[rows], gaps)
            each = (loads[:, :, None] @ near[self.chosen])[:, :, 0] + levels[..., None]
            mean = (weights * each).sum(axis=1, keepdims=True)
            means[rows] = mean[:, 0].T
            if spread:
                white = whiten @ near
                own = _amplitudes(self.kernels, self.inputs, points[rows]) ** 2
                unknown = own + self.kernels[:, :1] - np.einsum("kdp,kdp->kp", white, white)
                off_level = 1 - (constant[:, None] @ white)[:, 0]
                unknown += off_level**2 / (constant**2).sum(axis=1, keepdims=True)
                blur = ((vague[rows] / _extent(self._shapes)) ** 2).sum(axis=1)
                unknown += self.kernels[:, [SHAPE]] * blur  # the shape is not known exactly either
                # Precisions are averaged, or one unlikely, vague kernel would set the width.
                variances = scales[..., None] * np.abs(unknown)[self.chosen] + 1e-300
                pooled = 1 / (weights / variances).sum(axis=1)
                disagreement = (weights * (each - mean) ** 2).sum(axis=1)
                deviations[rows] = np.sqrt((pooled + disagreement).T + least)
        return means + _affine(points, self.inputs) @ self.trend, deviations

    @cached_property
    def _shaping(self) -> "Regression":
        return self.only(slice(-self.shape_modes, None))

    @cached_property
    def _shapes(self) -> Array:
        """As (design, mode)."""
        values = self.outputs + _affine(self.inputs, self.inputs) @ self.trend
        return values[:, len(self.chosen) - self.shape_modes :]

    @cached_property
    def _solved(self) -> tuple[Array, ...]:
        """Each kernel's whitening and whitened constant; each choice's level, loads and scale."""
        whiten = _whitening(self.kernels, self.inputs, self._shapes)
        constant = whiten.sum(axis=2)
        levels, scales = np.empty((2, *self.chosen.shape))
        loads = np.empty((*self.chosen.shape, len(self.inputs)))
        for kernel, matrix in enumerate(whiten):
            where = np.nonzero(self.chosen == kernel)
            level, rest = _detrended(matrix[None], self.outputs[:, where[0]])
            levels[where], loads[where] = level[0], rest[0].T @ matrix
            scales[where] = (rest[0] ** 2).sum(axis=0) / max(len(self.inputs) - 1, 1)
        return whiten, constant, levels, loads, scales


def regress(
    inputs: Array, scalars: Array, fields: Sequence[Array] = (), shaped: bool = False
) -> Regression:
    """The outputs are the columns of `scalars`, then those of each of `fields`.

    A field's coefficients share their kernels. Alone, its weak modes would pass for noise.
    If `shaped`, the last field is the mesh, and the other fields may follow it.
    """
    shapes = fields[-1] if shaped else inputs[:, :0]
    outputs = np.hstack([scalars, *fields])
    sizes = [1] * scalars.shape[1] + [field.shape[1] for field in fields]
    groups = np.repeat(np.eye(len(sizes)), sizes, axis=0)
    count, affine = len(inputs), _affine(inputs, inputs)
    trend = np.linalg.lstsq(affine, outputs)[0]
    exact = np.abs(outputs - affine @ trend).max(axis=0) <= EXACT * np.abs(outputs).max(axis=0)
    trend[:, ~exact] = 0
    trend[0, ~exact] = outputs[:, ~exact].mean(axis=0)
    outputs = np.where(exact, 0, outputs - trend[0])

    kernels, surprises = _family(tuple(signed(inputs).tolist()), shapes.size > 0), []
    for some in np.array_split(kernels, min(1 + count**2 * len(kernels) // AT_ONCE, len(kernels))):
        whiten = _whitening(some, inputs, shapes)
        rest = _detrended(whiten, outputs)[1]
        # Minus twice the log likelihood, with the level and the scale integrated out.
        volume = np.log((whiten.sum(axis=2) ** 2).sum(axis=1))
        volume -= 2 * np.log(np.abs(np.diagonal(whiten, axis1=1, axis2=2))).sum(axis=1)
        misfit = np.einsum("kdo,kdo->ko", rest, rest) @ groups + np.finfo(float).tiny
        surprises.append(volume[:, None] + (count - 1) * np.log(misfit))
    surprise = np.vstack(surprises).T.repeat(sizes, axis=0)
    unshaped = np.r_[: scalars.shape[1], len(surprise) - shapes.shape[1] : len(surprise)]
    surprise[np.ix_(unshaped, kernels[:, SHAPE] > 0)] = np.inf
    chosen = np.argsort(surprise, axis=1)[:, :KEPT]
    best = np.take_along_axis(surprise, chosen, axis=1)
    # A field's modes would each like another kernel, so no one kernel is trusted as far.
    weights = np.exp((best[:, :1] - best) / np.where(np.repeat(sizes, sizes) > 1, 4, 2)[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    regression = Regression(inputs, outputs, trend, kernels, chosen, weights, shapes.shape[1])
    return regression.only(slice(None))


def signed(inputs: Array) -> Array:
    """Which parameters take both signs."""
    return (inputs.min(axis=0) < 0) & (inputs.max(axis=0) > 0)


@cache
def _family(turns: tuple[bool, ...], shaped: bool) -> Array:
    """Smooth and rough kernels, each with its own lengths, in the parameters or their logs.

    A symmetric body's drag is even in its angle, and its lift is odd. Kernels that say so for a
    parameter whose sign `turns` win only where the runs bear them out. Each run then counts twice.
    """
    from scipy.stats import qmc

    parameters = len(turns)
    draws = qmc.Halton(3 + 2 * parameters, rng=0).random(CANDIDATES)
    common, noise, kind = draws[:, :3].T
    own, logarithmic = np.hsplit(draws[:, 3:], 2)
    usual = LENGTHS[0] * (LENGTHS[1] / LENGTHS[0]) ** common[:, None]
    lengths = usual * 3 ** (2 * own - 1)
    noise = NOISES[0] * (NOISES[1] / NOISES[0]) ** noise**2
    common = np.column_stack([noise, np.where(kind > 0.75, MATERN, GAUSSIAN), 0 * kind])
    plain, logs = (logarithmic < 0.5) / lengths**2, (logarithmic >= 0.5) / lengths**2
    family = [np.hstack([common, plain, logs, np.zeros((CANDIDATES, 2 * parameters))])]
    family[0][kind < 0.3, :2] = NOISES[0], MULTIQUADRIC  # these interpolate
    if shaped:
        # Beside the shape, a parameter may be needless, or matter a little, or matter fully.
        rows, needed = family[0][:SHAPED].copy(), np.tile(own[:SHAPED] * 2 - 1, 2)
        rows[:, SHAPE] = 1 / (2 * usual[:SHAPED, 0]) ** 2
        rows[:, SHAPE + 1 : -2 * parameters] *= 9 * needed.clip(0) ** 2
        family.append(rows)
    for axis in np.eye(parameters)[list(turns)]:
        for odd in (0, 1):
            parts = [plain * (1 - axis), logs * (1 - axis), axis / lengths**2, 0 * own + odd * axis]
            family.append(np.hstack([common, *parts])[: MIRRORED // sum(turns)])
    return np.vstack(family)


def _unit_box(points: Array, inputs: Array) -> Array:
    spans = np.ptp(inputs, axis=0)
    return (points - inputs.min(axis=0)) / np.where(spans > 0, spans, 1)


def _affine(points: Array, inputs: Array) -> Array:
    return np.column_stack([np.ones(len(points)), _unit_box(points, inputs)])


def _features(points: Array, inputs: Array) -> Array:
    """Each parameter as it is, its logarithm if it is positive in every design, and its square."""
    positive = inputs.min(axis=0) > 0
    logs = (np.where(positive, np.log(np.maximum(x, 1e-300)), x) for x in (points, inputs))
    return np.hstack([_unit_box(points, inputs), _unit_box(*logs), _unit_box(points**2, inputs**2)])


def _amplitudes(kernels: Array, inputs: Array, points: Array) -> Array:
    """As (kernel, point): 1, or the parameter in which the kernel is odd."""
    largest = np.abs(inputs).max(axis=0)
    return 1 + kernels[:, -len(largest) :] @ (points / np.where(largest > 0, largest, 1) - 1).T


def _extent(shapes: Array) -> float:
    return float(np.ptp(shapes, axis=0).max(initial=0)) or 1.0


def _gaps(shapes: Array, others: Array) -> Array:
    """Squared distances between meshes, as (design, point)."""
    return ((shapes[:, None] - others) ** 2).sum(axis=2) / _extent(shapes) ** 2


def _correlations(kernels: Array, inputs: Array, points: Array, gaps: Array) -> Array:
    """As (kernel, design, point): Gaussian, Matern's 5/2, or the inverse multiquadric."""
    apart = _features(inputs, inputs).T[:, :, None] - _features(points, inputs).T[:, None]
    apart = np.concatenate([gaps[None], apart**2])
    exponents = np.tensordot(-kernels[:, SHAPE : SHAPE + len(apart)] / 2, apart, 1)
    rough, tailed = kernels[:, 1] == MATERN, kernels[:, 1] == MULTIQUADRIC
    exponents[tailed] = -np.log1p(-2 * exponents[tailed]) / 2
    distances = np.sqrt(-10 * exponents[rough])
    exponents[rough] = -distances
    values = np.exp(exponents, out=exponents)
    values[rough] *= 1 + distances * (1 + distances / 3)
    odd = kernels[:, SHAPE + len(apart) :].any(axis=1)
    rows, columns = (_amplitudes(kernels[odd], inputs, x) for x in (inputs, points))
    values[odd] *= rows[:, :, None] * columns[:, None]
    return values


def _whitening(kernels: Array, inputs: Array, shapes: Array) -> Array:
    """The inverse Cholesky factors of the covariances."""
    noise = kernels[:, :1, None] * np.eye(len(inputs))
    correlations = _correlations(kernels, inputs, inputs, _gaps(shapes, shapes))
    return np.linalg.inv(np.linalg.cholesky(correlations + noise))


def _detrended(whiten: Array, outputs: Array) -> tuple[Array, Array]:
    """For each kernel the likeliest constant level, and the whitened rest."""
    constant = whiten.sum(axis=2, keepdims=True)
    averaging = constant.mT @ whiten / (constant**2).sum(axis=1, keepdims=True)
    return (averaging @ outputs)[:, 0], (whiten - constant * averaging) @ outputs
