"""The incompressible Navier-Stokes equations, with an eddy viscosity where there is one."""

from typing import NamedTuple

from torch import Tensor


class State(NamedTuple):
    """Fields and their derivatives. Fields run u, v, (w,) p, then any others."""

    value: Tensor  # (field, ...)
    gradient: Tensor  # (axis, field, ...)
    laplacian: Tensor
    rate: Tensor


def continuity(state: State) -> Tensor:
    return state.gradient.diagonal(dim1=0, dim2=1).sum(-1)


def momentum(
    state: State,
    viscosity: float | Tensor,
    *,
    pressure_unit: float = 1.0,
    eddy: tuple[Tensor, Tensor] | None = None,
    mesh_velocity: Tensor | None = None,
) -> Tensor:
    """du/dt + (u - w).grad u + grad p - div(nu (grad u + grad u^T)), as (axis, ...).

    `eddy` is the kinematic eddy viscosity and its gradient. Where the points move at the mesh
    velocity w, the rate is the one that they see.
    """
    dimension = len(state.gradient)
    shear, pressure_slope = state.gradient[:, :dimension], state.gradient[:, dimension]
    carrier = state.value[:dimension]
    if mesh_velocity is not None:
        carrier = carrier - mesh_velocity
    total = state.rate[:dimension] + (carrier[:, None] * shear).sum(0)
    if eddy is not None:
        viscosity = viscosity + eddy[0]
        total = total - (eddy[1][:, None] * (shear + shear.transpose(0, 1))).sum(0)
    return total + pressure_unit * pressure_slope - viscosity * state.laplacian[:dimension]
