from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from fluent_rom.cli.options import OUTPUT
from fluent_rom.cli.output import print_notes
from fluent_rom.cli.session import REMOTE, sigterm_as_ctrl_c
from fluent_rom.flow.errors import InputError

STEADY = Parameter(group=Group.create_ordered("A steady case"))
TRANSIENT = Parameter(group=Group.create_ordered("A transient case"))


def run(
    plan: Path,
    case: Path | None = None,
    /,
    *,
    output: Annotated[Path, OUTPUT] = Path("runs"),
    model: Path | None = None,
    cores: int | None = None,
    server_info: Path | None = None,
    iterations: Annotated[int, STEADY] = 2000,
    tolerance: Annotated[float, STEADY] = 1e-4,
    steps: Annotated[int, TRANSIENT] = 10_000,
    every: Annotated[int, TRANSIENT] = 1,
    periods: Annotated[int, TRANSIENT] = 4,
    certificates: Annotated[Path | None, REMOTE] = None,
    insecure: Annotated[bool, REMOTE] = False,
) -> None:
    """Solve a plan of designs in Fluent, and write the table of them that `fit` takes.

    Parameters
    ----------
    plan
        A table from `suggest`: input parameters, speed, angle, viscosity, pressure_ZONE ...
    case
        The case file. With --server-info, by default the case that Fluent holds.
    output
        A new folder, or that of an earlier batch to resume or add to.
    model
        Start each design from the prediction of this model, or of one fitted to this table.
    cores
        The processes of the Fluent that is launched.
    server_info
        Use the running Fluent that wrote this file. It is saved first and put back afterwards.
    iterations
        Give a design up after so many.
    tolerance
        The relative change of the fields in 25 iterations that counts as converged.
    steps
        Give a design up after so many time steps.
    every
        Store the time steps whose number is a multiple of this; about 25 a period are enough.
    periods
        The settled periods to store.
    certificates
        The folder with ca.crt, client.crt and client.key.
    insecure
        Send the password and the flow unencrypted.
    """
    from rich.console import Console

    from fluent_rom.cli.sources import fitted, open_any
    from fluent_rom.live.batch import Batch
    from fluent_rom.live.connection import attach
    from fluent_rom.live.solving import Limits

    if server_info is None and (certificates or insecure):
        raise InputError("--certificates and --insecure are for a Fluent of --server-info.")
    if case is not None and ".cas" in plan.name.lower():  # given the other way round
        plan, case = case, plan
    limits = Limits(
        iterations=iterations, tolerance=tolerance, steps=steps, every=every, periods=periods
    )
    batch = Batch(plan, output, case, fitted(open_any(model)) if model else None, limits)  # type: ignore[arg-type]
    joining = (
        attach(server_info, certificates=certificates, insecure=insecure)
        if server_info
        else nullcontext()
    )
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    with sigterm_as_ctrl_c(), joining as session, console.status("Reading the case") as status:
        batch.progress, batch.announce = status.update, console.print
        batch.run(session, cores)

    table = batch.ledger.path
    print(f"{table} lists {len(batch.ledger.finished)} designs.")
    print(f"Next: fluent-rom fit {table} -o model.rom")
    print_notes(batch.notes)
    if batch.failures:
        raise InputError(
            f"{len(batch.failures)} of {len(batch.designs)} designs failed. "
            "The same command tries them again."
        )
