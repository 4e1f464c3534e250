"""Where to put probes, so that a fit can fill the gaps between them.

The flow is taken for a Gaussian process in which two cells are alike if they are close and have
similar histories. So a shear layer or a wake holds many unlike cells, and the free stream few.
Its variance is larger where the histories are far from linear in space.
Each probe in turn goes where it removes most of the variance that is left over all cells.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components, primitive
from fluent_rom.flow.flow import Flow, Times

MOST_PROBES = 1000
CANDIDATES = 3000
SNAPSHOTS = 24
REACH = 1.3  # of the correlation, in typical distances between two cells
NEIGHBOURS = 16
EXPLORING = 8  # every 8th probe goes to the least known cell, often in a corner with few like it
NUGGET = 1e-3


def propose_probes(flow: Flow, count: int, times: Times = None) -> pd.DataFrame:
    """The coordinates of `count` cell centres, the most valuable first.

    `times` are the snapshots to learn from; by default some from the later part of the run.
    """
    centres = flow.geometry.centres
    most = min(MOST_PROBES, len(centres))
    if not 1 <= count <= most:
        raise InputError(f"--count is {count}. For {flow.name}, give 1 to {most:,}.")
    if flow.conditions.moving_mesh:
        raise InputError(f"{flow.name} has a moving mesh, which fixed probes cannot fit.")
    rng = np.random.default_rng(0)
    cells = rng.permutation(len(centres))[:CANDIDATES]
    if times is None:  # at random, since every n-th snapshot could fall into step with the flow
        times = np.sort(rng.permutation(flow.times[len(flow.times) // 3 :])[:SNAPSHOTS])
    points, histories = centres[cells], _histories(flow, times, cells)
    # By the median, since a far field may reach a hundred times further than most cells.
    radius = np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
    traits = np.hstack([points / (radius or 1), histories / histories.shape[1] ** 0.5])
    gaps = 3**0.5 / REACH * cdist(traits, traits)
    kernel = (1 + gaps) * np.exp(-gaps)  # Matern's 3/2
    sizes = np.sqrt(_roughness(points, histories))
    chosen = _most_informative(kernel * np.outer(sizes, sizes), count)
    return pd.DataFrame(points[chosen], columns=components("coordinate", flow.dimension))


def _histories(flow: Flow, times: Times, cells: Array) -> Array:
    """A row for each cell, with each field over its own variation."""
    wanted = primitive(flow.dimension)
    read = [
        {name: snapshot.field(name)[cells] for name in wanted if snapshot.has([name])}
        for snapshot in read_ahead(flow.snapshots(times), {None: wanted})
    ]
    names = [name for name in wanted if all(name in fields for fields in read)]
    if not names:
        raise InputError(f"{flow.name} has no velocity or pressure. Save or export those fields.")
    values = np.array([[fields[name] for fields in read] for name in names], float)
    values -= values.mean(axis=2, keepdims=True)
    spreads = values.std(axis=(1, 2))
    velocity = np.char.endswith(names, "velocity")
    # A component that is all but zero holds only noise.
    spreads[velocity] = np.maximum(spreads[velocity], 0.1 * spreads[velocity].max(initial=0))
    return (values / np.where(spreads > 0, spreads, 1)[:, None, None]).reshape(-1, len(cells)).T


def _roughness(points: Array, histories: Array) -> Array:
    """How far the histories round each point are from linear in space, with a mean of 1."""
    near = KDTree(points).query(points, range(1, min(NEIGHBOURS, len(points)) + 1))[1]
    offsets, rises = (rows[near] - rows[near].mean(axis=1)[:, None] for rows in (points, histories))
    misses = np.linalg.norm(rises - offsets @ (np.linalg.pinv(offsets) @ rises), axis=(1, 2))
    return 0.5 + 0.5 * misses / (misses.mean() or 1)


def _most_informative(covariance: Array, count: int) -> list[int]:
    """A pivoted Cholesky factorisation, with the pivot that lowers the trace most."""
    factors = np.zeros((count, len(covariance)))
    variances = covariance.diagonal().copy()
    squares = np.einsum("ij,ij->i", covariance, covariance)  # of what is left
    chosen: list[int] = []
    for rank in range(count):
        gains = squares / (variances + NUGGET) if (rank + 1) % EXPLORING else variances.copy()
        gains[chosen] = -np.inf
        chosen.append(best := int(gains.argmax()))
        known = factors[:rank]
        factor = (covariance[best] - known[:, best] @ known) / (variances[best] + NUGGET) ** 0.5
        overlap = covariance @ factor - (known @ factor) @ known
        squares -= factor * (2 * overlap - factor * (factor @ factor))
        variances -= factor**2
        factors[rank] = factor
    return chosen
