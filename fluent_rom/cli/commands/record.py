from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from fluent_rom.cli.options import OUTPUT
from fluent_rom.cli.output import print_notes
from fluent_rom.cli.session import REMOTE, sigterm_as_ctrl_c

END = Parameter(group=Group.create_ordered("When to stop"))
SPARSE = Parameter(group=Group.create_ordered("Sparse samples in place of full fields"))


def record(
    *,
    server_info: Path,
    output: Annotated[Path, OUTPUT] = Path("recording"),
    every: int = 1,
    start: Annotated[float, Parameter(name="--from")] = 0.0,
    follow: bool = False,
    steps: Annotated[int | None, END] = None,
    until: Annotated[float | None, END] = None,
    until_periodic: Annotated[bool, END] = False,
    periods: Annotated[int, END] = 4,
    samples: Annotated[int | None, SPARSE] = None,
    probes: Annotated[Path | None, SPARSE] = None,
    box: Annotated[list[float] | None, SPARSE, Parameter(consume_multiple=True)] = None,
    seed: Annotated[int, SPARSE] = 0,
    certificates: Annotated[Path | None, REMOTE] = None,
    insecure: Annotated[bool, REMOTE] = False,
) -> None:
    """Advance or follow a transient run in a running Fluent, and store its steps.

    Parameters
    ----------
    server_info
        The file that Fluent wrote for -sifile=FILE or /server/start-grpc-server.
    output
        A new folder, or a recording to resume.
    every
        Store the time steps whose number is a multiple of this.
    start
        The flow time in s before which nothing is stored.
    follow
        Do not advance: store the steps that you calculate in Fluent.
    steps
        The number of time steps, counted from where the recording began.
    until
        The last flow time in s.
    until_periodic
        Stop Fluent's calculation once the forces repeat.
    periods
        The settled periods that --until-periodic stores.
    samples
        Latin-hypercube points at each stored step, beside the wall faces.
    probes
        A table of fixed points, with the columns x, y and in 3-D z, in m.
    box
        XMIN XMAX YMIN YMAX [ZMIN ZMAX] in m: where the random points lie. Default: all the fluid.
    seed
        Seed of the random points.
    certificates
        The folder with ca.crt, client.crt and client.key.
    insecure
        Send the password and the flow unencrypted.
    """
    from rich.console import Console

    from fluent_rom.live.connection import attach
    from fluent_rom.live.driving import Plan, Recorder
    from fluent_rom.read.samples import read_points

    plan = Plan(
        every=every,
        start=start,
        steps=steps,
        until=until,
        until_periodic=until_periodic,
        periods=periods,
        samples=samples,
        probes=read_points(probes) if probes else (),
        box=box or (),
        seed=seed,
    )
    console = Console(stderr=True, highlight=False)
    with (
        sigterm_as_ctrl_c(),
        attach(server_info, certificates=certificates, insecure=insecure) as session,
        console.status("Reading the mesh") as status,
    ):
        report = status.update if console.is_terminal else console.print
        recorder = Recorder(session, output, plan, report)
        recorder.run(follow)

    recording, entries = recorder.recording, recorder.recording.entries
    print(
        f"{output} holds {len(entries)} snapshots, {entries[0].time:g} to {entries[-1].time:g} s."
    )
    if cycles := recorder.cycles:
        print(f"The forces repeat at {cycles.frequency:.5g} Hz from {cycles.start:g} s on.")
    source = f"{recording.case_path} --data {recording.table_path}" if plan.sampling else output
    print(f"Next: fluent-rom fit {source} -o model.rom")
    print_notes(recorder.notes)
