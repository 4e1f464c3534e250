"""A stand-in for a GPU. Its tensors say that they are on "meta", and keep real values on the CPU.

As on a GPU, they do not mix with CPU tensors and give no NumPy array. Each operation is logged.
"""

import threading
from collections import Counter
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
REMOTE = torch.device("meta")
operations = Counter()
waits = Counter()  # by thread: transfers and reads, for which the host would wait


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, real):
        strides = None if real.is_sparse_csr else real.stride()
        tensor = cls._make_wrapper_subclass(
            cls, real.shape, strides=strides, dtype=real.dtype, device=REMOTE
        )
        tensor.real_values = real
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def tolist(self):
        return self.cpu().tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


def _dispatch(operation, args, kwargs):
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    remote = any(isinstance(x, Remote) for x in tensors)
    target = kwargs.get("device") or (REMOTE if remote else None)
    if not remote and target != REMOTE:
        return operation(*args, **kwargs)
    mixed = any(not isinstance(x, Remote) and x.dim() for x in tensors)
    if mixed and operation not in (aten._to_copy.default, aten.copy_.default):
        raise RuntimeError(f"{operation} got tensors on two devices")
    if (
        mixed
        or target != REMOTE
        or operation in (aten._local_scalar_dense.default, aten.nonzero.default)
    ):
        waits[threading.get_ident()] += 1
    plain, named = tree_map_only(Remote, lambda x: x.real_values, (args, kwargs))
    if "device" in named:
        named["device"] = torch.device("cpu")
    sparse = any(x.is_sparse_csr for x in tree_leaves(plain) if isinstance(x, torch.Tensor))
    operations[operation, sparse] += 1
    result = operation(*plain, **named)
    if target != REMOTE:
        return result
    result = tree_map_only(torch.Tensor, Remote, result)
    if operation._schema.is_mutable and not sparse:
        return return_and_correct_aliasing(operation, args, kwargs, result)
    return kwargs.get("out", result)


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _dispatch(operation, args, kwargs or {})


class _Literals(TorchFunctionMode):
    """These two make a tensor on "meta" before dispatch sees their values."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in (torch.tensor, torch.as_tensor) and kwargs.pop("device", None) == REMOTE:
            return function(*args, **kwargs).to(REMOTE)
        return function(*args, **kwargs)


@contextmanager
def remote_device(monkeypatch):
    """Within this, and in the threads started within it, "meta" is the stand-in."""
    run, generator = threading.Thread.run, torch.Generator

    def in_modes(thread):
        with _Literals(), _Factories():
            run(thread)

    operations.clear()
    with monkeypatch.context() as patch, _Literals(), _Factories():
        patch.setattr(threading.Thread, "run", in_modes)
        patch.setattr(torch, "Generator", lambda device=None: generator())
        yield
