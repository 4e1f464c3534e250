"""Recording a transient run: by advancing it, or by following one that the user drives."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.cycles import Cycles, settled_cycles
from fluent_rom.flow.errors import InputError
from fluent_rom.live.pausing import between_steps
from fluent_rom.live.recording import Recording
from fluent_rom.live.solver import POLL_SECONDS, Clock, Solver
from fluent_rom.read.folder import open_case
from fluent_rom.write.udf_options import Sampling, check_range

SLACK = 0.01  # of a time step: Fluent's clock gathers round-off


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to store, and when to stop: at the first of the limits that is reached."""

    every: int = 1
    start: float = 0.0
    steps: int | None = None
    until: float | None = None
    until_periodic: bool = False
    periods: int = 4
    samples: int | None = None
    probes: Sequence[Sequence[float]] = ()
    box: Sequence[float] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("every", "steps", "periods", "samples"):
            if (value := getattr(self, name)) is not None and not value >= 1:
                raise InputError(f"--{name} is {value}. It must be 1 or more.")
        check_range("from", self.start)
        if self.until is not None:
            check_range("until", self.until)
            if self.until < self.start:
                raise InputError("--until lies before --from. Give a later flow time.")
        if len(self.box) and not self.samples:
            raise InputError("--box confines the random points. Give --samples too.")

    @property
    def sampling(self) -> Sampling | None:
        if not (self.samples or len(self.probes)):
            return None
        return Sampling(self.samples or 0, self.probes, self.box, seed=self.seed)

    @property
    def has_limit(self) -> bool:
        return self.steps is not None or self.until is not None or self.until_periodic


def record(session: Any, folder: str | Path, *, follow: bool = False, **plan: Any) -> Case:
    """Advance a transient run, store every `every`-th step in `folder`, and open that.

    It stops after `steps` time steps, at the flow time `until`, or with `until_periodic` once
    the forces have repeated for `periods` stored periods. Nothing is stored before the flow time
    `start`. With `samples` or `probes` a step is stored as that many cells, within `box` and drawn
    from `seed`, and the wall faces. The same call resumes a recording that was cut off.
    With `follow` it waits for steps that someone else starts.
    """
    recorder = Recorder(session, folder, Plan(**plan))
    recorder.run(follow)
    case = open_case(folder)
    case.notes += recorder.notes
    return case


@contextmanager
def following(session: Any, folder: str | Path, **plan: Any) -> Iterator[None]:
    """Record the time steps that are solved within the block. The keywords are `record`'s."""
    with Recorder(session, folder, Plan(**plan)).listening():
        yield


class Recorder:
    """`report` is told of each turn of events, in a few words."""

    def __init__(
        self,
        session: Any,
        folder: str | Path,
        plan: Plan,
        report: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.solver, self.plan, self.report = Solver(session), plan, report
        self.recording = Recording(self.solver, Path(folder), plan.sampling)
        if not self.solver.evaluate("(rp-unsteady?)"):
            raise InputError("Fluent's case is steady. Make it transient, or save its data file.")
        self.notes: list[str] = []
        self.cycles: Cycles | None = None
        self._resumed_at = len(self.recording.entries)
        self._next_search, self._done = 0, Event()

    def run(self, follow: bool) -> None:
        if follow:
            self._follow()
        elif not self.plan.has_limit:
            raise InputError("Say when to stop: --steps, --until or --until-periodic. Or --follow.")
        else:
            with self._keeping():
                self._advance()
        if not self.recording.entries:
            raise InputError("No step was stored. Let the run go further, or lower --every.")
        if self.plan.until_periodic and not self.cycles:
            self.notes.append(f"The forces have not repeated for {self.plan.periods} periods yet.")

    def _follow(self) -> None:
        # Without a limit, the recording ends with the calculation.
        on_end = (lambda: None) if self.plan.has_limit else self._done.set
        with ThreadPoolExecutor(1) as thread, self.listening(on_end):
            self.report("Following Fluent: calculate when you are ready")
            while not self._done.wait(POLL_SECONDS):
                # Ctrl-C within a gRPC call can leave its channel locked, and Fluent waiting.
                thread.submit(self.solver.check_alive).result()

    def _advance(self) -> None:
        self.solver.check_ready()
        clock = self.solver.clock()
        self._open(clock)
        while count := self._visit(clock):
            self.solver.advance(count)
            target, clock = clock.step + count, self.solver.clock()
            if clock.step < target:
                self.notes.append(f"The calculation was stopped in Fluent at step {clock.step}.")
                return

    @contextmanager
    def listening(self, on_end: Callable[[], None] = lambda: None) -> Iterator[None]:
        errors: list[Exception] = []

        def on_step() -> None:
            if self._done.is_set():
                return
            try:
                clock = self.solver.clock()
                if not self.recording.is_open:  # the step just solved is the first that counts
                    self._open(Clock(clock.time - clock.size, clock.step - 1, clock.size))
                if self._visit(clock):
                    return
                if self.cycles:
                    self.solver.setting("solution.run_calculation.interrupt")()
            except Exception as error:
                errors.append(error)
            self._done.set()

        with self._keeping():
            with between_steps(self.solver, on_step, on_end):
                yield
            if errors:
                raise errors[0]

    @contextmanager
    def _keeping(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not (count := len(self.recording.entries)):
                raise
            kept = f"{self.recording.folder} keeps its {count} snapshots."
            raise InputError(f"{error} {kept}") from None

    def _open(self, clock: Clock) -> None:
        self.recording.open(clock)
        if self.plan.until_periodic and not self.recording.walls:
            raise InputError("--until-periodic needs the forces on a wall. Give --until.")

    def _visit(self, clock: Clock) -> int:
        """Store this step if it is due; return the steps until the next visit, or 0 at the end."""
        plan, recording = self.plan, self.recording
        # Step 0 is an initial guess, and no solution.
        due = clock.step > 0 and clock.step % plan.every == 0
        if due and clock.time >= plan.start - SLACK * clock.size and recording.store(clock):
            self._note_gap()
            self.report(f"{len(recording.entries)} snapshots, up to {clock.time:g} s")
        if plan.until_periodic and self._has_settled():
            return 0
        count = plan.every - clock.step % plan.every
        if plan.steps is not None:
            count = min(count, recording.first_step + plan.steps - clock.step)
        if plan.until is not None:
            count = min(count, math.ceil((plan.until - clock.time) / clock.size - SLACK))
        return max(count, 0)

    def _note_gap(self) -> None:
        entries = self.recording.entries
        if len(entries) == self._resumed_at + 1 > 1:
            before, after = entries[-2:]
            if after.step - before.step > self.plan.every:
                self.notes.append(f"Nothing is stored from {before.time:g} to {after.time:g} s.")

    def _has_settled(self) -> bool:
        entries = self.recording.entries
        if len(entries) >= self._next_search:
            # A search costs more than a snapshot, so they thin out as the record grows.
            self._next_search = len(entries) + max(4, len(entries) // 50)
            times, forces = [entry.time for entry in entries], [entry.force for entry in entries]
            cycles = settled_cycles(np.array(times), np.array(forces))
            self.cycles = cycles if cycles and cycles.count >= self.plan.periods else None
        return self.cycles is not None
