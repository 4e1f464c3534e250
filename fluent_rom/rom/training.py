"""The training loop: members in threads, against a deadline, a step count or the error."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from fluent_rom.rom.trainer import Trainer

FIRST_ROUND = 700  # steps; each further round has twice as many
MOST_ROUNDS = 6
WORTHWHILE = 0.75  # a round must cut the error to this share for another to follow
COOLING = 2.0  # seconds in which an interrupted fit lets its learning rate run out

Report = Callable[[str, float], None]  # what is going on, and the share of it that is done


@dataclass
class _Round:
    """One fall of the learning rate to zero. It ends after `steps`, or else at `deadline`."""

    deadline: float | None
    steps: int
    peak: float = 1.0
    interrupted: float | None = None

    def __post_init__(self) -> None:
        self.started = time.monotonic()

    def progress(self, steps: int) -> float:
        if self.deadline is None:
            return steps / self.steps
        return (time.monotonic() - self.started) / max(self.deadline - self.started, 1e-9)

    def run(self, trainer: Trainer, threads: int) -> None:
        torch.set_num_threads(threads)
        first = trainer.steps
        while (progress := self.progress(trainer.steps - first)) < 1:
            cooled = 0 if self.interrupted is None else time.monotonic() - self.interrupted
            if cooled >= COOLING:
                break
            trainer.step(progress, self.peak * (1 - progress) * (1 - cooled / COOLING))
        trainer.finish()


def train(
    trainers: Sequence[Trainer], deadline: float | None, steps: int | None, report: Report
) -> bool:
    """Returns whether Ctrl-C cut it short. With no limit it stops when gains do."""
    if deadline is not None or steps is not None:
        return _train_round(trainers, _Round(deadline, steps or 1), "Training", report)
    error = np.inf
    for index in range(MOST_ROUNDS):
        this = _Round(None, FIRST_ROUND << index, peak=0.6 if index else 1.0)
        if _train_round(trainers, this, f"Training, round {index + 1}", report):
            return True
        before, error = error, _held_out_error(trainers)
        if not error < WORTHWHILE * before:
            break
    return False


def _held_out_error(trainers: Sequence[Trainer]) -> float:
    return float(np.sqrt(np.mean([trainer.error for trainer in trainers])))


def _train_round(trainers: Sequence[Trainer], this: _Round, title: str, report: Report) -> bool:
    # Steps are too small to share among cores, so each member has its own.
    cores, first = torch.get_num_threads(), trainers[0].steps
    with _fast_products(), ThreadPoolExecutor(len(trainers)) as pool:
        jobs = [pool.submit(this.run, t, max(cores // len(trainers), 1)) for t in trainers]
        try:
            while wait(jobs, timeout=0.25).not_done:
                error = _held_out_error(trainers)
                state = f"{title}, held-out error {100 * error:.2f} %" if error < np.inf else title
                report(state, min(this.progress(trainers[0].steps - first), 1))
        except KeyboardInterrupt:
            this.interrupted = time.monotonic()
        except BaseException:
            this.interrupted = -np.inf
            raise
        finally:
            torch.set_num_threads(cores)
        for job in jobs:
            job.result()
    return this.interrupted is not None


@contextmanager
def _fast_products() -> Iterator[None]:
    """Send products to oneDNN, twice as fast as MKL on AMD, where that costs no precision.

    The switch permits bfloat16, but only processors with AMX take that up.
    """
    backend = torch.backends.mkldnn.matmul
    before, backend.fp32_precision = backend.fp32_precision, "bf16"
    fine = torch.full((64, 64), 1 + 2**-12)
    if (fine @ torch.eye(64) != fine).any():
        backend.fp32_precision = before
    try:
        yield
    finally:
        backend.fp32_precision = before
