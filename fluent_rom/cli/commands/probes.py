from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import AS_STORED, OUTPUT, CaseOptions, TimesOption, parse_times
from fluent_rom.cli.output import print_notes
from fluent_rom.cli.sources import open_source


def probes(
    source: Annotated[Path, Parameter(help="A short run, or a model.")],
    /,
    *,
    count: Annotated[int, Parameter(help="How many probes.")] = 100,
    output: Annotated[
        Path, OUTPUT, Parameter(help="The table of positions. A .jou journal goes beside it.")
    ] = Path("probes.csv"),
    times: TimesOption = None,
    options: CaseOptions = AS_STORED,
) -> None:
    """Propose probe positions for `fit --data`, with a journal that makes Fluent record them."""
    from fluent_rom.rom.probes import propose_probes
    from fluent_rom.write.probes import REPORT_FILE, write_probes

    flow = open_source(source, options)
    print_notes(flow.notes)
    table = propose_probes(flow, count, parse_times(times))
    journal = write_probes(table, output, flow.conditions, flow.sources)
    print(f"Wrote {len(table)} probes to {output}, the most valuable first.")
    print(f"In Fluent, read the case and then the journal {journal}, write the case, and run.")
    print(f"Then: fluent-rom fit CASE --data {REPORT_FILE} -o MODEL.rom")
