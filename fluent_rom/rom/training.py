"""The training loop: members in threads, against a deadline, a step count or the error."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, wait
from dataclasses import dataclass

import numpy as np

from fluent_rom.rom.devices import stepping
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
            return steps / self.steps if self.steps > 0 else 1.0
        return (time.monotonic() - self.started) / max(self.deadline - self.started, 1e-9)

    def run(self, trainers: Sequence[Trainer]) -> None:
        """Take turns with the trainers that share this thread."""
        leader = trainers[0]
        first, device = leader.steps, leader.parameters[0].device
        with stepping(device):
            while True:
                cooled = 0 if self.interrupted is None else time.monotonic() - self.interrupted
                progress, cooled = leader.cluster.agreed(
                    self.progress(leader.steps - first), cooled
                )
                if progress >= 1 or cooled >= COOLING:
                    break
                for trainer in trainers:
                    trainer.step(progress, self.peak * (1 - progress) * (1 - cooled / COOLING))
            for trainer in trainers:
                trainer.finish()


def train(
    pool: Executor,
    trainers: Sequence[Trainer],
    deadline: float | None,
    steps: int | None,
    rounds: int | None,
    report: Report,
    left: float = 1.0,
) -> bool:
    """Returns whether Ctrl-C cut it short. With no limit it stops when gains do.

    `left` is the share of the last round that a resumed training still has before it.
    """
    if deadline is not None or steps is not None:
        this = _Round(deadline, (steps or 0) - trainers[0].steps, left)
        return _train_round(pool, trainers, this, "Training", report)
    error, end = np.inf, 0
    for index in range(rounds or MOST_ROUNDS):
        end += FIRST_ROUND << index
        if end <= trainers[0].steps:
            continue
        this, left = _Round(None, end - trainers[0].steps, left * (0.6 if index else 1.0)), 1.0
        if _train_round(pool, trainers, this, f"Training, round {index + 1}", report):
            return True
        before, (error,) = error, trainers[0].cluster.agreed(_held_out_error(trainers))
        if not error < WORTHWHILE * before:
            break
    return False


def _held_out_error(trainers: Sequence[Trainer]) -> float:
    return float(np.sqrt(np.mean([trainer.error for trainer in trainers])))


def _train_round(
    pool: Executor, trainers: Sequence[Trainer], this: _Round, title: str, report: Report
) -> bool:
    first = trainers[0].steps
    # Threads pay on cores of their own, and with steps that leave Python for long enough.
    apart = trainers[0].recipe.separable and trainers[0].parameters[0].is_cpu
    teams = [[trainer] for trainer in trainers] if apart else [trainers]
    jobs = [pool.submit(this.run, team) for team in teams]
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
    for job in jobs:
        job.result()
    return bool(trainers[0].cluster.agreed(this.interrupted is not None)[0])
