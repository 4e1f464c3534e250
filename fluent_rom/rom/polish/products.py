"""Fixed sparse operators for autograd, which would otherwise rebuild their transposes each step."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.polish.stencils import Matrix


def single(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32).contiguous().to(device)


def on_host(tensor: Tensor) -> Array:
    return tensor.cpu().numpy()


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, dense: Tensor, operator: "Sparse | Picks") -> Tensor:
        context.operator = operator
        return operator.apply(dense.contiguous())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.operator.adjoint(gradient.contiguous()), None


class Sparse:
    """A matrix that acts on the first axis."""

    def __init__(self, matrix: Matrix, device: torch.device) -> None:
        self.matrix, self.transpose = (_as_tensor(Matrix(m), device) for m in (matrix, matrix.T))

    def __call__(self, dense: Tensor) -> Tensor:
        return _Linear.apply(dense.flatten(1), self).unflatten(1, dense.shape[1:])

    def apply(self, dense: Tensor) -> Tensor:
        return _product(self.matrix, dense)

    def adjoint(self, dense: Tensor) -> Tensor:
        return _product(self.transpose, dense)


class Picks:
    """The entries (`rows`, `columns`) of `dense @ right.T`, without the others."""

    def __init__(self, rows: Array, columns: Array, height: int, right: Tensor) -> None:
        entries, order = np.unique(rows * len(right) + columns, return_inverse=True)
        places = np.divmod(entries, len(right))
        pattern = Matrix((np.ones(len(entries)), places), (height, len(right)))
        self.pattern = _as_tensor(pattern, right.device)
        self.order, self.right = torch.tensor(order).to(right.device), right

    def __call__(self, dense: Tensor) -> Tensor:
        return _Linear.apply(dense, self)[self.order]

    def apply(self, dense: Tensor) -> Tensor:
        return torch.sparse.sampled_addmm(self.pattern, dense, self.right.T, beta=0).values()

    def adjoint(self, values: Tensor) -> Tensor:
        matrix = self.pattern.clone()
        matrix.values().copy_(values)
        return _product(matrix, self.right)


def _as_tensor(matrix: Matrix, device: torch.device) -> Tensor:
    matrix = matrix.copy()
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    starts, columns = (torch.from_numpy(a.astype("i4")) for a in (matrix.indptr, matrix.indices))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # torch calls its CSR layout a beta
        values = torch.from_numpy(matrix.data.astype("f4"))
        return torch.sparse_csr_tensor(starts, columns, values, matrix.shape).to(device)


def _product(matrix: Tensor, dense: Tensor) -> Tensor:
    """`matrix @ dense` would fill and copy its result as well."""
    out = dense.new_empty(matrix.shape[0], dense.shape[1])
    return torch.addmm(out, matrix, dense, beta=0, out=out)
