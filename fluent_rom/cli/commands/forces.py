from collections.abc import Iterable
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from fluent_rom.cli.options import (
    AS_STORED,
    OUTPUT,
    CaseOptions,
    TimesOption,
    parse_times,
    parse_vector,
)
from fluent_rom.cli.output import print_notes, print_table
from fluent_rom.cli.sources import open_source

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow
    from fluent_rom.flow.force_summary import ForceSummary, Statistics
    from fluent_rom.flow.references import Frame
    from fluent_rom.flow.vibration import Vibration

Vector = Annotated[str | None, Parameter(allow_leading_hyphen=True)]
LABELS = {
    "cd": "C_D",
    "cl": "C_L",
    "cm": "C_M",
    "cd_body": "C_D, body",
    "cl_body": "C_L, body",
    "cm_body": "C_M, body",
    "drag": "drag [N]",
    "lift": "lift [N]",
    "side": "side force [N]",
    "moment": "moment [N m]",
}


def forces(
    source: Path,
    /,
    *,
    zone: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    times: TimesOption = None,
    output: Annotated[Path | None, OUTPUT] = None,
    wall_output: Path | None = None,
    drag_direction: Vector = None,
    lift_direction: Vector = None,
    moment_centre: Annotated[Vector, Parameter(alias="--moment-center")] = None,
    moment_axis: Vector = None,
    options: CaseOptions = AS_STORED,
) -> None:
    """Drag, lift and moment on walls, with statistics, a body's motion and Fluent's own values.

    Parameters
    ----------
    source
        A Fluent folder or file, or a model.
    zone
        The walls to sum over; by default the body.
    output
        A CSV file for the forces at each time.
    wall_output
        A CSV file for C_p and C_f on each face, at --times or else at the last time.
    drag_direction
        X,Y or X,Y,Z; by default that of the case's drag report, or the inflow.
    lift_direction
        By default that of the case's lift report, or across the drag.
    moment_centre
        In m; by default that of the case's moment report, or the origin.
    moment_axis
        By default that of the case's moment report, or z.
    """
    from fluent_rom.flow.force_summary import summarise_forces
    from fluent_rom.flow.forces import wall_distribution
    from fluent_rom.write.table import check_csv, write_csv

    texts = {
        "drag_direction": drag_direction,
        "lift_direction": lift_direction,
        "moment_centre": moment_centre,
        "moment_axis": moment_axis,
    }
    vectors = {
        name: parse_vector(text, "--" + name.replace("_", "-"))
        for name, text in texts.items()
        if text is not None
    }
    chosen = parse_times(times)
    flow = open_source(source, options)
    check_csv([output, wall_output], flow.sources)
    summary = summarise_forces(flow, chosen, zone, **vectors)
    if wall_output:
        write_csv(wall_distribution(flow, chosen, zone), wall_output, flow.sources)
    if output:
        write_csv(summary.table, output, flow.sources)
    print_notes([*flow.notes, *summary.notes])
    _print_summary(flow, summary)
    for path in filter(None, (output, wall_output)):
        print(f"Wrote {path}")


def _print_summary(flow: "Flow", summary: "ForceSummary") -> None:
    if summary.frame:
        _print_frame(flow, summary.frame)
    else:
        print(f"{flow.name} has no mesh or data, so these are Fluent's recorded values.")
    if len(flow.times):
        row = summary.table.iloc[-1]
        print("\nSteady solution" if flow.conditions.steady else f"\nAt {row['time']:.9g} s")
        parts = [
            (label, row[name], row[f"{name}_pressure"], row[f"{name}_viscous"])
            for name, label in LABELS.items()
            if name in row
        ]
        print_table([("", "total", "pressure", "viscous"), *parts])
    if summary.comparisons:
        print("\nFluent's own reports")
        rows: list[tuple[str | float, ...]] = [("", "Fluent", "here", "difference", "largest", "")]
        for each in summary.comparisons:
            last, differences = each.rows[-1], (each.own - each.fluent)[each.rows]
            where = f"{each.record.source}, {len(each.rows)} of {len(each.own)} snapshots"
            at = "" if flow.conditions.steady else f" at {summary.table['time'][last]:.9g} s"
            gaps = [
                f"{gap:.1e}".replace("nan", "-")
                for gap in (differences[-1], abs(differences).max())
            ]
            rows.append((each.record.name + at, each.fluent[last], each.own[last], *gaps, where))
        print_table(rows, digits=10)
    if flow.conditions.steady and len(flow.times):
        return
    for statistics in summary.statistics:
        # The snapshots' last values stand above, and only their lack of cycles is left to tell.
        told = "drag_pressure" in statistics.last and not statistics.cycles
        if not told or len(summary.statistics) == 1:
            _print_statistics(statistics, values=not told)
    if summary.vibration:
        _print_vibration(summary.vibration)


def _print_frame(flow: "Flow", frame: "Frame") -> None:
    from fluent_rom.flow.references import describe

    def vector(parts: Iterable[float]) -> str:
        return "(" + ", ".join(f"{part + 0.0:.6g}" for part in list(parts)[: flow.dimension]) + ")"

    scope = ""
    if flow.dimension == 2:
        depth = f", over a depth of {frame.reference.depth:g} m"
        scope = ", round the whole axis" if flow.conditions.axisymmetric else depth
    axis = f" and {vector(frame.axis)}" if flow.dimension == 3 else ""
    axis = " (clockwise)" if flow.dimension == 2 and frame.axis[2] < 0 else axis
    print(f"Forces on {', '.join(frame.zones)}{scope}")
    print(
        f"Drag along {vector(frame.drag)}, lift along {vector(frame.lift)}, "
        f"moment about {vector(frame.centre)}{axis}"
    )
    level = f", pressure {frame.reference.pressure:g} Pa" if frame.reference.pressure else ""
    print(f"References: {describe(frame.reference) or 'not known'}{level}")
    if frame.body:
        print(f"References, body: {describe(frame.body)}")


def _print_statistics(statistics: "Statistics", values: bool) -> None:
    cycles, last = statistics.cycles, statistics.last
    totals = {name: label for name, label in LABELS.items() if name in last}
    parts = {f"{n}_pressure": f"{label}, pressure part" for n, label in LABELS.items()}
    recorded = {n: n.removeprefix("fluent_") for n in last if n not in ("step", "time")}
    if "drag_pressure" in last:
        shown = totals or {name: label for name, label in parts.items() if name in last}
    else:
        shown = totals | {name: label for name, label in recorded.items() if name not in totals}
    if cycles is None:
        print(f"\nNo settled cycles in {statistics.source}, and so no Strouhal number.")
        if values:
            end = f"{last['time']:.9g} s" if "time" in last else f"step {last['step']:.0f}"
            print(f"Last values, at {end}")
            print_table([(label, last[name]) for name, label in shown.items()])
        return
    whole = f"{cycles.count} whole cycle" + "s" * (cycles.count > 1)
    print(f"\nOver {whole} in {statistics.source}, settled from {cycles.start:.6g} s")
    rows = [(label, statistics.mean[n], statistics.amplitude[n]) for n, label in shown.items()]
    print_table([("", "mean", "amplitude"), *rows], digits=5)
    print(f"Frequency {cycles.frequency:.5g} Hz")
    for name, number in statistics.strouhal.items():
        print(f"Strouhal number{', body' * name.endswith('_body')} {number:#.4g}")


def _print_vibration(vibration: "Vibration") -> None:
    cycles, source = vibration.cycles, vibration.source
    if cycles:
        print(f"\nMotion over {cycles.count} whole cycle{'s' * (cycles.count > 1)} in {source}")
    else:
        print(f"\nMotion over the later half of {source}, where it has no settled cycles")
    parts = zip(("in-line", "cross-flow"), vibration.mean, vibration.amplitude, strict=True)
    rows = [(way, mean, swing, swing / vibration.diameter) for way, mean, swing in parts]
    print_table([("", "mean [m]", "amplitude [m]", "amplitude / D"), *rows], digits=4)
    natural, observed = vibration.natural_frequency, vibration.frequency
    for line, value in [
        (f"Frequency of motion {observed:.5g} Hz", observed),
        (f"Natural frequency in a vacuum {natural:.5g} Hz", natural),
        ("Reduced velocity {:.4g}, on the natural frequency", vibration.reduced_velocity),
        ("Reduced velocity {:.4g}, on the frequency of motion", vibration.true_reduced_velocity),
        ("Phase of the lift ahead of the cross-flow motion {:.1f} degrees", vibration.phase),
    ]:
        if isfinite(value):
            print(line.format(value))
