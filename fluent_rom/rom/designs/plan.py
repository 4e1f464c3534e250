"""Which designs to look at, and which to run."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.rom.designs.model import DesignModel

Ranges = Mapping[str, tuple[float, float]]
MOST_ROWS = 1_000_000
MOST_SUGGESTED = 500
CANDIDATES = 4096


def grid(values: Mapping[str, Sequence[float] | Array]) -> pd.DataFrame:
    """Every combination of the values."""
    if (rows := np.prod([float(len(each)) for each in values.values()])) > MOST_ROWS:
        raise InputError(f"The sweep has {rows:,.0f} designs. Keep to {MOST_ROWS:,}.")
    return pd.MultiIndex.from_product(values.values(), names=list(values)).to_frame(index=False)


def first_plan(ranges: Ranges, count: int) -> pd.DataFrame:
    """A space-filling Latin hypercube that reaches both ends of each range."""
    from scipy.stats import qmc

    _check_count(count, 2)
    sampler = qmc.LatinHypercube(len(ranges), scramble=False, optimization="random-cd", rng=0)
    return _scaled((sampler.random(count) * count - 0.5) / (count - 1), ranges)


def next_designs(
    model: DesignModel, count: int = 1, ranges: Ranges | None = None, quantities: Sequence[str] = ()
) -> pd.DataFrame:
    """The designs where the model is least sure, each chosen as if those before it had been run."""
    from scipy.spatial import KDTree
    from scipy.stats import qmc

    _check_count(count, 1)
    ranges = {**model.ranges, **(ranges or {})}
    # Stretching the sample beyond the box puts candidates on its faces and corners too.
    unit = (1.2 * qmc.Sobol(len(ranges), rng=0).random(CANDIDATES) - 0.1).clip(0, 1)
    candidates = _scaled(unit, ranges).drop_duplicates()
    points = model.points(dict(candidates.items()), extrapolate=True)
    names = list(quantities or model.headline)
    regression = model.part(names)
    sizes = np.maximum(regression.outputs.std(axis=0), np.finfo(float).tiny)
    spans = np.ptp(regression.inputs, axis=0)
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        means, deviations = regression.mean_and_deviation(points)
        doubt = np.linalg.norm(deviations / sizes, axis=1)
        # Scatter between runs is uncertainty too, but running a design again does not reduce it.
        gaps = KDTree(regression.inputs / spans).query(points / spans)[0]
        doubt = (doubt + np.finfo(float).eps) * np.minimum(gaps, gaps.max() / 2)
        chosen.append(int(doubt.argmax()))
        regression = regression.having(points[chosen[-1:]], means[chosen[-1:]])
    return model.evaluate(points[chosen], names, extrapolate=True)


def best_design(model: DesignModel, numerator: str, denominator: str) -> dict[str, float]:
    """The design within the trained range that has the largest ratio of two quantities."""
    from scipy.optimize import differential_evolution

    def loss(points: Array) -> Array:
        table = model.evaluate(points.T, [numerator, denominator])
        return -(table[numerator] / table[denominator]).to_numpy()

    bounds = list(model.ranges.values())
    best = differential_evolution(
        loss, bounds, vectorized=True, updating="deferred", polish=False, tol=1e-6, rng=0
    )
    return dict(zip(model.parameters, best.x.tolist(), strict=True))


def _scaled(unit: Array, ranges: Ranges) -> pd.DataFrame:
    """Rounded to a thousandth of each range, so that the values are easy to type."""
    columns = {}
    for (name, (low, high)), values in zip(ranges.items(), unit.T, strict=True):
        digits = 3 - int(np.floor(np.log10(high - low))) if high > low else 15
        columns[name] = (low + values * (high - low)).round(digits).clip(low, high)
    return pd.DataFrame(columns)


def _check_count(count: int, least: int) -> None:
    if not least <= count <= MOST_SUGGESTED:
        raise InputError(f"--count is {count}. Give {least} to {MOST_SUGGESTED}.")
