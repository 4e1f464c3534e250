"""Plots that draw on Matplotlib axes and return them. Without axes they make their own."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.ticker import ScalarFormatter
from matplotlib.tri import Triangulation

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.show.colours import FITTED, INK, MODEL, SOLID
from fluent_rom.show.section import Section
from fluent_rom.show.streamlines import trace_streamlines
from fluent_rom.show.subject import Panel, Subject
from fluent_rom.show.traces import Trace, Zones

MOST_DOTS = 200  # more snapshots than this are drawn as a line alone
RAISED = str.maketrans("\N{MINUS SIGN}-0123456789", "⁻⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Ticks(ScalarFormatter):
    """Whole values, with a power of ten in plain text: typesetting each tick is slow."""

    def __init__(self) -> None:
        super().__init__(useOffset=False, useMathText=False)
        self.set_powerlimits((-4, 6))

    def get_offset(self) -> str:
        power = super().get_offset().removeprefix("1e")
        return power and f"\N{MULTIPLICATION SIGN}10{power.translate(RAISED)}"


def plot_field(
    flow: Flow,
    name: str,
    time: float | None = None,
    *,
    ax: Axes | None = None,
    plane: str | None = None,
    whole: bool = False,
    streamlines: bool = False,
) -> Axes:
    """One field round the body and its wake, with a colour bar. `plane` slices a 3-D flow."""
    time = flow.snapshot(time).time
    subject, ax = Subject(flow, times=time, plane=plane, whole=whole), ax or _new_axes()
    (panel,) = subject.panels(name, time)
    draw_panel(ax, subject.section(time), panel, subject.window, streamlines=streamlines)
    add_colour_bar(ax, panel)
    ax.set_title(f"{flow.name}, {subject.caption(time)}", parse_math=False)
    return ax


def plot_force(
    flow: Flow,
    kind: str = "lift",
    times: Times = None,
    *,
    zones: Zones = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """The coefficient of "drag" or "lift" over time. `style` goes to `Axes.plot`."""
    trace = Trace.along(flow, times, zones)
    if kind not in trace.values:
        raise unknown(flow.name, "load", kind, trace.values)
    return draw_trace(ax or _new_axes(), trace, kind, **style)


def draw_panel(
    ax: Axes, section: Section, panel: Panel, window: Array, *, streamlines: bool = False
) -> Axes:
    """Draw a panel in place of the one that `ax` shows."""
    for earlier in list(ax.collections):
        earlier.remove()
    colours, (x, y) = panel.colours, ("xyz"[axis] for axis in section.plane.across)
    ax.tripcolor(
        Triangulation(section.points[:, 0], section.points[:, 1], section.triangles),
        section.spread(panel.values),
        shading="gouraud",
        cmap=colours.map,
        vmin=colours.low,
        vmax=colours.high,
        rasterized=True,
    )
    if streamlines and panel.snapshot is not None:
        lines = trace_streamlines(section, panel.snapshot, window)
        ax.add_collection(LineCollection(lines, colors=colours.lines, linewidths=0.6, alpha=0.7))
    ax.add_collection(LineCollection(list(section.walls), colors=INK, linewidths=0.9))
    ax.set(xlim=window[:, 0], ylim=window[:, 1], xlabel=f"{x} (m)", ylabel=f"{y} (m)")
    ax.set(aspect="equal", facecolor=SOLID)
    return ax


def add_colour_bar(ax: Axes, panel: Panel, width: float = 0.025) -> Axes:
    """A bar as tall as the plot beside it; `width` is in the plot's widths."""
    colours = panel.colours
    scale = ScalarMappable(Normalize(colours.low, colours.high), colours.map)
    bar = ax.figure.colorbar(scale, ax.inset_axes((1 + width, 0, width, 1)), extend=colours.extend)
    bar.set_label(panel.label, parse_math=False)
    bar.formatter = Ticks()
    bar.ax.yaxis.set_offset_position("left")
    return ax


def draw_trace(ax: Axes, trace: Trace, kind: str, **style: Any) -> Axes:
    """Where the case's references do not fit the flow, a second scale uses those that do."""
    style = {"color": INK, "linewidth": 1.2, "markersize": 3} | style
    dotted: dict[str, Any] = {"marker": "o" if len(trace.times) < MOST_DOTS else ""} | style
    if kind in trace.recorded:
        ax.plot(*trace.line(kind), color=style["color"], linewidth=style["linewidth"])
        dotted["linestyle"] = "none"
    ax.plot(trace.times, trace.values[kind], **dotted)
    ax.set(xlabel=trace.clock, ylabel=trace.labels[kind])
    ax.margins(x=0.01)
    if level := trace.level_range(kind):
        ax.update_datalim([(trace.times[0], value) for value in level])
    ax.grid(True, linewidth=0.4, alpha=0.6)
    ax.xaxis.set_major_formatter(Ticks())
    ax.yaxis.set_major_formatter(Ticks())
    if (factor := trace.body_factor(kind)) and not ax.child_axes:
        both_ways = partial(np.multiply, factor), partial(np.multiply, 1 / factor)
        scale = ax.secondary_yaxis("right", functions=both_ways)
        scale.set_ylabel(f"{trace.labels[kind]}, real body")
        scale.ticklabel_format(axis="y", useOffset=False)
    return ax


def draw_traces(
    axes: Sequence[Axes], traces: dict[str, Trace], fitted: Array | None = None
) -> Sequence[Axes]:
    """Drag and lift of one flow, or of solver and model, with the `fitted` times shaded."""
    solver, model = (list(traces.values())[i] for i in (0, -1))
    for ax, kind in zip(axes, solver.values, strict=True):
        if solver is model:
            draw_trace(ax, solver, kind)
            continue
        dots = {"linestyle": "none", "zorder": 3} if len(solver.times) < MOST_DOTS else {}
        draw_trace(ax, solver, kind, label="solver", linewidth=2.8, **dots)
        label = "model" if model.labels == solver.labels else f"model: {model.labels[kind]}"
        draw_trace(ax, model, kind, label=label, color=MODEL, marker="")
        ax.set_ylabel(solver.labels[kind])
        if fitted is not None:
            limits = ax.get_xlim()
            ax.axvspan(fitted[0], fitted[-1], color=FITTED, zorder=0, label="fitted window")
            ax.set_xlim(limits)
    if solver is not model:
        axes[0].legend(
            loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, borderpad=0
        )
    return axes


def _new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
