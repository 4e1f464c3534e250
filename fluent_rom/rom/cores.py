"""How a fit uses the processor: whole pieces of work in threads, each on one core.

Splitting every small operation among cores gains little, and stalls when one of them is busy.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

MOST_WORKERS = 6  # beyond this, Python's own share of the work holds them up


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """A pool of threads, with torch kept to one core in each and in the caller."""
    cores = torch.get_num_threads()
    count = min(cores, MOST_WORKERS)
    torch.set_num_threads(1)
    try:
        with (
            _fast_products(),
            ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool,
        ):
            yield pool
    finally:
        torch.set_num_threads(cores)


@contextmanager
def _fast_products() -> Iterator[None]:
    """Send products to oneDNN, twice as fast as MKL on AMD, where that costs no precision.

    The switch permits bfloat16, but only processors with AMX take that up.
    """
    backend = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before, backend.fp32_precision = backend.fp32_precision, "bf16"
    fine = torch.full((64, 64), 1 + 2**-12)
    if (fine @ torch.eye(64) != fine).any():
        backend.fp32_precision = before
    try:
        yield
    finally:
        backend.fp32_precision = before
