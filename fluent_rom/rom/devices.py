"""Which device trains, and what changes when it is a GPU."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from fluent_rom.flow.errors import InputError
from fluent_rom.rom.recipe import Recipe

HOST = torch.device("cpu")
COMPLETE = ("cpu", "cuda")  # these have sparse products and factorisations
# A GPU spends a step on launching kernels, so larger batches and layers come almost free.
GPU_BATCHES, GPU_WIDTH = 8, 4 / 3


def choose_device(name: str) -> torch.device:
    """With its index, since each thread has a current GPU of its own."""
    found = torch.accelerator.current_accelerator(check_available=True) or HOST
    try:
        probe = torch.ones(1, device=found if name == "auto" else name)
        probe.item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:100]
        raise InputError(f"--device {name} cannot be used ({cause}). Try --device cpu.") from None
    return probe.device


def sized_for(recipe: Recipe, device: torch.device, ranks: int) -> Recipe:
    """A second separable network pays only on a core of its own."""
    if recipe.separable:
        cores = torch.get_num_threads() if device == HOST and ranks == 1 else 1
        recipe = replace(recipe, members=min(recipe.members, cores))
    if device == HOST:
        return recipe
    return replace(
        recipe,
        width=round(GPU_WIDTH * recipe.width),
        batch=GPU_BATCHES * recipe.batch,
        residual_batch=GPU_BATCHES * recipe.residual_batch,
    )


def for_sparse_work(device: torch.device) -> torch.device:
    return device if device.type in COMPLETE else HOST


def stepping(device: torch.device) -> AbstractContextManager[Any]:
    """Within this, any device can take a step of training."""
    return nullcontext() if device.type in COMPLETE else _Assisted()


class _Assisted(TorchFunctionMode):
    """Apple's MPS has no `eigh`, and a `qr` of limited size."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in (torch.linalg.eigh, torch.linalg.qr):
            return [factor.to(args[0].device) for factor in function(args[0].cpu())]
        return function(*args, **kwargs or {})
