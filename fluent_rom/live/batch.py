"""Running a plan of designs in Fluent, one after another."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.flow import Flow
from fluent_rom.live.connection import launch
from fluent_rom.live.handback import in_fluents_order, save, send
from fluent_rom.live.inputs import Inputs
from fluent_rom.live.ledger import Design, Ledger, read_plan
from fluent_rom.live.solver import POLL_SECONDS, Solver
from fluent_rom.live.solving import Limits, solve
from fluent_rom.read.designs import open_designs
from fluent_rom.read.kinds import NATIVE, open_case_file

BACKUP = "before-run"
RETRIES, RETRY_SECONDS = 720, 5.0  # for a file that another program holds

Report = Callable[[str], None]


class Surrogate(Protocol):
    """A model of designs."""

    def at(self, design: Mapping[str, float], /, *, extrapolate: bool) -> Flow: ...


def run_designs(
    plan: str | Path | pd.DataFrame,
    folder: str | Path,
    *,
    case: str | Path | None = None,
    session: Any = None,
    model: Surrogate | Flow | None = None,
    cores: int | None = None,
    **limits: Any,
) -> Designs:
    """Solve each design of `plan` into `folder`, and open all that are finished there.

    Without a `session`, Fluent is launched on `cores` with the file `case`. A session is saved
    first and put back afterwards, and its own case serves unless `case` is given. Each design
    starts from the prediction of `model`, or else from the case's initialisation. A steady one
    runs until it changes by less than `tolerance`, for at most `iterations`. A transient one runs
    until `periods` periods repeat, for at most `steps`, and stores every `every`-th step.
    A design that fails is named in the notes, and the same call tries it again.
    """
    batch = Batch(plan, Path(folder), case, model, Limits(**limits))
    batch.run(session, cores)
    designs = open_designs(batch.ledger.path)
    designs.notes += [*batch.notes, *batch.failures]
    return designs


class Batch:
    """`progress` is told how the present design is doing, and `announce` of what has happened."""

    def __init__(
        self,
        plan: str | Path | pd.DataFrame,
        folder: Path,
        case: str | Path | None,
        model: Surrogate | Flow | None,
        limits: Limits,
    ) -> None:
        self.designs, self._units = read_plan(plan)
        self.case = None if case is None else _case_file(Path(case))
        self.model, self.limits = model, limits
        self._prediction(self.designs[0])  # a model of other parameters is a mistake
        inputs = [] if isinstance(plan, pd.DataFrame) else [Path(plan)]
        self.ledger = Ledger(folder, list(self._units), inputs)
        self.progress: Report = lambda _: None
        self.announce: Report = lambda _: None
        self.notes: list[str] = []
        self.failures: list[str] = []

    def run(self, session: Any, cores: int | None) -> None:
        if session is not None and cores is not None:
            raise InputError("--cores is for a Fluent that is launched. Leave it out.")
        waiting = list(self.designs)
        while waiting:  # once more for each Fluent of ours that a design brings down
            with self._launched(cores) if session is None else self._borrowed(session) as lent:
                self._work_off(waiting, *lent)
        if not self.ledger.finished:
            raise InputError(f"No design was solved. {self.failures[0]}")

    @contextmanager
    def _launched(self, cores: int | None) -> Iterator[tuple[Solver, str]]:
        if self.case is None:
            raise InputError("Give a case file to launch Fluent with, or --server-info.")
        self.progress("Launching Fluent")
        with launch(open_case_file(self.case).dimension, cores, self.ledger.work) as session:
            yield Solver(session), str(self.case)

    @contextmanager
    def _borrowed(self, session: Any) -> Iterator[tuple[Solver, str]]:
        """The user's Fluent, which gets its case and data back however the batch ends."""
        solver = Solver(session)
        solver.check_idle()
        has_data = bool(solver.evaluate("(data-valid?)"))
        backup = save(solver, BACKUP, has_data) if solver.has_case() else None
        if backup:
            self.announce(f"Fluent has saved its state as {backup} in its working folder.")
        elif self.case is None:
            raise InputError("Fluent has no case. Read one, or give its file.")
        try:
            yield solver, str(self.case or backup)
        finally:
            try:
                solver.check_alive()
                if solver.is_calculating():  # what we asked for before Ctrl-C
                    solver.setting("solution.run_calculation.interrupt")()
                    while solver.is_calculating():
                        time.sleep(POLL_SECONDS)
                if backup:
                    solver.setting("file.read_case" + "_data" * has_data)(file_name=backup)
            except InputError as error:
                kept = f"{self.ledger.folder} keeps its {len(self.ledger.finished)} designs."
                undo = f" Fluent's earlier state is in {backup}." if backup else ""
                raise InputError(f"{error} {kept}{undo}") from None

    def _work_off(self, waiting: list[Design], solver: Solver, case: str) -> None:
        read_case = solver.setting("file.read_case")
        read_case(file_name=case)
        inputs = self._checked_inputs(solver)
        used = False
        while waiting and not (used and not solver.session.is_active()):
            design = waiting.pop(0)
            if self.ledger.holds(design):
                continue
            draft = self.ledger.begin(design)
            try:
                if used:  # nothing of one design reaches the next, not even a diverged one's
                    read_case(file_name=case)
                used = True
                start = self._start(solver, inputs, design)
                cost = solve(solver, draft, self.limits, self._reporter(design))
            except InputError as error:
                self.failures.append(f"{design.name} failed: {error}")
                self.announce(self.failures[-1])
            else:
                self.announce(f"{self._listed(design, draft)}: {cost}, from {start}.")

    def _listed(self, design: Design, draft: Path) -> str:
        """Windows locks a table while a spreadsheet shows it, which must not cost a solved run."""
        for attempt in range(RETRIES):
            try:
                return self.ledger.finish(design, draft)
            except PermissionError as error:
                if not attempt:
                    locked = error.filename2 or error.filename
                    self.announce(f"Waiting for {locked}. Close it in other programs.")
                time.sleep(RETRY_SECONDS)
        return self.ledger.finish(design, draft)

    def _checked_inputs(self, solver: Solver) -> Inputs:
        """What would fail for every design ends the batch before the first."""
        if solver.evaluate("(rp-unsteady?)") and solver.moves_its_mesh():
            raise InputError("The case's mesh moves, which no model of designs takes. Use record.")
        inputs = Inputs(solver)
        inputs.check_units(self._units)
        setup = inputs.apart_from(inputs.changes(self.designs[0].values))
        setup["being transient"] = bool(solver.evaluate("(rp-unsteady?)"))
        setup["zones"] = {name: [z.kind, z.count] for name, z in solver.zones().items()}
        self.ledger.check_setup(setup)
        return inputs

    def _start(self, solver: Solver, inputs: Inputs, design: Design) -> str:
        """Set the design and its first guess, and say where that came from."""
        self.progress(f"{design.name}: starting")
        solver.stop_autosave()  # it would overwrite the files of the user's own run
        for setting, value in inputs.changes(design.values).items():
            solver.change(setting, value)
        solver.setting("solution.initialization.initialize")()
        try:
            flow = self._prediction(design)
            values = None if flow is None else in_fluents_order(flow, None, solver)
        except InputError as error:
            self.notes.append(f"{design.name} did not start from the model: {error}")
            values = None
        if values is None:
            return "the case's initialisation"
        send(solver, values)
        return "the prediction"

    def _prediction(self, design: Design) -> Flow | None:
        if self.model is None or isinstance(self.model, Flow):
            return self.model
        return self.model.at(design.values, extrapolate=True)  # it is only a first guess

    def _reporter(self, design: Design) -> Report:
        return lambda text: self.progress(f"{design.name}: {text}")


def _case_file(path: Path) -> Path:
    match = NATIVE.fullmatch(path.name)
    if not (path.is_file() and match and match["kind"].lower() == "cas"):
        raise InputError(f"{path} is not a case file. Give a .cas or .cas.h5 that Fluent wrote.")
    return path.resolve()
