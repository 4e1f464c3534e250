"""A flow to a file, in the format that its suffix names."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fluent_rom.flow.ahead import read_ahead
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.files import replacing
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.snapshot import Snapshot
from fluent_rom.write import fluent, vtu
from fluent_rom.write.bundle import companion_folder, replacing_bundle
from fluent_rom.write.parts import Part, parts, snapshot_or_mesh

SERIES = (".pvd", ".vtkhdf", ".xdmf", ".csv")
ONE_TIME = (".vtu", ".ip")
SUFFIXES = (*SERIES, *ONE_TIME, ".prof")

Progress = Callable[[Sequence[Snapshot]], Iterable[Snapshot]]


@dataclass(frozen=True)
class Written:
    """What `write` made. `journal` holds the lines that load the file in Fluent."""

    path: Path
    times: list[float]
    folder: Path | None = None
    zone: str | None = None
    journal: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def write(
    flow: Flow,
    path: str | Path,
    times: Times = None,
    *,
    zone: str | None = None,
    progress: Progress = iter,
) -> Written:
    """Write a case or a model, one snapshot at a time; an earlier output survives a failure.

    `times` are by default all of the flow's for .pvd, .vtkhdf, .xdmf and .csv, and its last for
    .vtu, .ip and .prof. `zone` selects one boundary in place of the whole flow.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path} names no known format. End it in {', '.join(SUFFIXES)}.")
    if zone is not None and suffix == ".ip":
        raise InputError(f"{path} holds all fluid cells. For one boundary, write a .prof.")
    if zone is not None and zone not in flow.geometry.boundaries:
        raise unknown(flow.name, "boundary zone", zone, flow.geometry.boundaries)
    snapshots = _chosen(flow, path, times)
    notes: list[str] = []
    if times is None and len(snapshots) < len(flow.times):
        notes.append(
            f"{path.name} holds the last of {len(flow.times)} times; --times picks another."
        )

    def steps() -> Iterator[list[Part]]:
        rest = flow.geometry.boundaries if zone is None and suffix != ".csv" else ()
        ahead = read_ahead(progress(snapshots), dict.fromkeys([zone, *rest]))
        return (parts(snapshot, zone) for snapshot in ahead)

    written_times = [snapshot.time for snapshot in snapshots]
    if suffix in (".pvd", ".vtu", ".xdmf"):
        with replacing_bundle(path, flow.sources) as bundle:
            if suffix == ".xdmf":
                from fluent_rom.write.xdmf import write_xdmf

                write_xdmf(bundle, steps())
            else:
                (vtu.write_pvd if suffix == ".pvd" else vtu.write_vtu)(bundle, steps())
        folder = companion_folder(path)
        return Written(path, written_times, folder if folder.exists() else None, zone, [], notes)

    with replacing(path, flow.sources) as draft:
        if suffix == ".vtkhdf":
            from fluent_rom.write.vtkhdf import write_vtkhdf

            write_vtkhdf(draft, steps())
        elif suffix == ".csv":
            from fluent_rom.write.rows import write_rows

            write_rows(draft, (step[0] for step in steps()), timed=not flow.conditions.steady)
        elif suffix == ".ip":
            fluent.write_interpolation(draft, snapshots[0])
        else:
            zone = zone or fluent.profile_zone(flow, path)
            notes += fluent.write_profile(draft, flow, progress(snapshots), zone)
    journal = fluent.journal(path) if suffix in (".ip", ".prof") else []
    return Written(path, written_times, None, zone, journal, notes)


def _chosen(flow: Flow, path: Path, times: Times) -> list[Snapshot]:
    """The snapshots in order of time. They hold no values yet, so a bad time fails at once."""
    suffix = path.suffix.lower()
    if times is None and (suffix not in SERIES or not len(flow.times)):
        return [snapshot_or_mesh(flow)]
    by_time = {snapshot.time: snapshot for snapshot in flow.snapshots(times)}
    if len(by_time) > 1 and suffix in ONE_TIME:
        raise InputError(
            f"{path} holds one time, and {len(by_time)} were asked for. Give one, or write a .pvd."
        )
    return [by_time[time] for time in sorted(by_time)]
