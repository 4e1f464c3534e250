"""The paper's low, middle and high groups, and how their networks' outputs are joined."""

import numpy as np
from scipy.special import softmax

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples

OVERLAP = 0.25  # of the distance between two groups' middles


class Groups:
    """Rings round the body, which overlap. Points are scaled, so the body is at the origin."""

    def __init__(self, samples: Samples, count: int) -> None:
        inner = samples[samples.interior]
        ranks = (np.arange(count) + 0.5) / count
        self.middles = np.quantile(
            _reach(inner.point), ranks, weights=inner.weight, method="inverted_cdf"
        )

    def __call__(self, points: Array) -> Array:
        """Each group's share of each point, as (group, point)."""
        places = np.arange(len(self.middles))
        position = np.interp(_reach(points), self.middles, places)
        return softmax(-((position - places[:, None]) ** 2) / OVERLAP, axis=0)

    def split(self, samples: Samples, rng: np.random.Generator) -> list[Samples]:
        """At random, by the shares. Boundary values go to the low group alone."""
        drawn = (self(samples.point).cumsum(axis=0)[:-1] < rng.random(len(samples))).sum(axis=0)
        return [samples[drawn * samples.interior == index] for index in range(len(self.middles))]


def _reach(points: Array) -> Array:
    return np.linalg.norm(points, axis=1)
