"""The network lives on one reference mesh, at X. Each design bends that mesh to its own x."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.gradients import cell_gradient
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.rom.residual import State


def unbent(points: Array, own: Geometry, reference: Geometry) -> Array:
    """X of points in a design whose mesh is `own`."""
    if np.array_equal(own.centres, reference.centres):
        return points
    cells = KDTree(own.centres).query(points)[1]
    slopes = _gradients(own, reference.centres)[cells]
    return reference.centres[cells] + np.einsum("pai,pi->pa", slopes, points - own.centres[cells])


def bend_of(own: Geometry, reference: Geometry, length: float) -> Array:
    """For each cell and each X_a: its gradient in x, then its Laplacian, in units of `length`."""
    slopes = _gradients(own, reference.centres)
    bows = [np.einsum("cii->c", _gradients(own, row)) for row in slopes.transpose(1, 0, 2)]
    return np.concatenate([slopes, length * np.transpose(bows)[..., None]], axis=2)


def _gradients(geometry: Geometry, columns: Array) -> Array:
    each = (ArraySnapshot(geometry, 0.0, {None: {"column": column}}) for column in columns.T)
    return np.stack([cell_gradient(snapshot, "column") for snapshot in each], axis=1)


def straightened(state: State, bend: Tensor, steps: Tensor) -> State:
    """Derivatives in x from those in X, by the chain rule. `bend` is (a, slopes bow, site, time).

    That takes all second derivatives, and a network carries only their trace. So `state` holds
    each site, then each moved by `steps` along every axis but the last, and differences of the
    gradients give the rest. Their error counts only as far as the mesh is sheared or stretched.
    """
    axes = len(bend)
    value, gradients, laplacian, rate = (part.unflatten(-2, (axes, -1)) for part in state)
    gradient, slopes, bows = gradients[:, :, 0], bend[:, :axes], bend[:, axes]
    second = (gradients[:, :, 1:] - gradients[:, :, :1]) / steps[:, None]
    metric = (slopes[:, None] * slopes).sum(2)
    last = metric[-1, -1]
    identity = torch.eye(axes - 1).to(bend)[..., None, None]
    uneven = torch.cat([metric[:-1, :-1] - identity * last, 2 * metric[-1:, :-1]])
    laplacian = last * laplacian[:, 0] + (uneven[:, None] * second).sum((0, 2))
    laplacian = laplacian + (bows[:, None] * gradient).sum(0)
    return State(
        value[:, 0], (slopes[:, :, None] * gradient[:, None]).sum(0), laplacian, rate[:, 0]
    )
