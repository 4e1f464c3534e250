"""Carry values, gradients and Laplacians forward through layers, in place of nested autograd.

All share one matrix, so that a layer is one product. Its rows are the values of plain points,
the values of the points with derivatives, a block of those for each slope, and one of Laplacians.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Layout(NamedTuple):
    plain: int  # points with a value alone
    rich: int  # points with derivatives too
    dimension: int  # the first slopes are those in space, which the Laplacian sums over

    @property
    def values(self) -> int:
        return self.plain + self.rich

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Plain values as (point, ...), and jets as (value slopes Laplacian, point, ...)."""
        plain, jets = rows.split([self.plain, len(rows) - self.plain])
        return plain, jets.unflatten(0, (len(jets) // max(self.rich, 1), self.rich))


class _BiasedSiLU(torch.autograd.Function):
    """x sigmoid(x) by the chain rule. The reverse pass is written out, to halve its passes."""

    @staticmethod
    def forward(context: Any, rows: Tensor, bias: Tensor, layout: Layout) -> Tensor:
        values = rows[: layout.values] + bias
        out = torch.empty_like(rows)
        torch.ops.aten.silu.out(values, out=out[: layout.values])
        context.layout, context.values = layout, values
        if not layout.rich:
            return out
        x = values[layout.plain :]
        s = torch.sigmoid(x)
        bell, skew = torch.addcmul(s, s, s, value=-1), 1 - 2 * s
        lean = x * skew
        first, second = torch.addcmul(s, x, bell), bell * (lean + 2)
        third = bell * (skew * (lean + 3)).addcmul_(x, bell, value=-2)
        slopes, results = (_derivatives(matrix, layout) for matrix in (rows, out))
        steepness = _dot(slopes[: layout.dimension], slopes[: layout.dimension])
        torch.mul(slopes, first, out=results)
        results[-1].addcmul_(second, steepness)
        context.kept = slopes, first, second, third.mul_(steepness)
        return out

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        layout, out = context.layout, torch.empty_like(gradient)
        for_values = out[: layout.values]
        torch.ops.aten.silu_backward.grad_input(
            gradient[: layout.values], context.values, grad_input=for_values
        )
        if layout.rich:
            slopes, first, second, third_steepness = context.kept
            given, results = (_derivatives(matrix, layout) for matrix in (gradient, out))
            torch.mul(given, first, out=results)
            space = slice(layout.dimension)
            results[space].addcmul_(slopes[space], given[-1] * second, value=2)
            for_rich = for_values[layout.plain :]
            for_rich.addcmul_(_dot(given, slopes), second).addcmul_(third_steepness, given[-1])
        return out, for_values.sum(0), None


def _derivatives(rows: Tensor, layout: Layout) -> Tensor:
    return rows[layout.values :].unflatten(0, (-1, layout.rich))


def _dot(left: Tensor, right: Tensor) -> Tensor:
    total = left[0] * right[0]
    for a, b in zip(left[1:], right[1:], strict=True):
        total.addcmul_(a, b)
    return total


class Layer(torch.nn.Linear):
    """A linear map and SiLU."""

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        return _BiasedSiLU.apply(rows @ self.weight.T, self.bias, layout)


class Trunk(torch.nn.Module):
    """An entry layer, then blocks of two layers with a shortcut round each."""

    def __init__(self, entry: torch.nn.Linear, blocks: int, shortcuts: bool = True) -> None:
        super().__init__()
        self.entry, self.shortcuts, width = entry, shortcuts, entry.out_features
        self.inner = torch.nn.ModuleList(Layer(width, width) for _ in range(blocks))
        self.outer = torch.nn.ModuleList(Layer(width, width) for _ in range(blocks))
        if not shortcuts:  # nothing else keeps the signal from fading with depth
            for layer in (*self.inner, *self.outer):
                torch.nn.init.kaiming_uniform_(layer.get_parameter("weight"))

    def forward(self, rows: Tensor, layout: Layout) -> Tensor:
        hidden = self.entry(rows, layout)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            change = outer(inner(hidden, layout), layout)
            hidden = hidden + change if self.shortcuts else change
        return hidden
