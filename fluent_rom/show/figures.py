"""Whole figures. They need Matplotlib alone, and no screen."""

from collections.abc import Iterable
from math import ceil
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, primitive
from fluent_rom.flow.files import replacing
from fluent_rom.flow.flow import Flow, Times
from fluent_rom.flow.scores import Score, score
from fluent_rom.show.colours import CURSOR
from fluent_rom.show.plots import add_colour_bar, draw_panel, draw_traces
from fluent_rom.show.subject import Subject
from fluent_rom.show.traces import Trace, Zones

DPI = 120
STILLS = (".png", ".pdf", ".svg", ".jpg")
WIDTH, TRACE_HEIGHT = 11, 2.6  # inches


def comparison(model: Flow, case: Flow, time: float | None = None) -> Figure:
    """Solver, model and error for velocity and pressure, above both flows' drag and lift.

    `time` is by default the last that both have. The errors in the titles are `score`'s.
    """
    both = Subject(model, case)
    return comparison_of(both, score(model, case, both.times[-1] if time is None else time))


def comparison_of(both: Subject, scored: Score) -> Figure:
    """`comparison` at the last time that was scored."""
    errors, case = scored.rows.iloc[-1], both.flow
    time, subject = errors["time"], both.at(errors["time"])
    section, history = subject.section(time), bool(both.history)
    names = [name for name in primitive(case.dimension) if name in errors]
    traces = both.history or subject.traces(time, time)

    width, height = panel_size(np.ptp(subject.window, axis=0), 4.0, 3.2)
    heights = [len(names) * (height + 0.35) + 0.5, *[TRACE_HEIGHT] * history]
    figure = blank_figure(max(3 * width + 3.6, 11), sum(heights) + 0.9)
    top, *below = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    grid = top.subplots(len(names), 3, sharex=True, sharey=True, squeeze=False)
    for name, row in zip(names, grid, strict=True):
        for ax, panel in zip(row, subject.panels(name, time), strict=True):
            draw_panel(ax, section, panel, subject.window).label_outer()
            title = f"{panel.title}: {name}"
            if panel.snapshot is None:
                title = f"{panel.title}: {100 * errors[name]:.3g} % (relative $L_2$)"
            ax.set_title(title, fontsize="medium")
            if ax is not row[0]:
                add_colour_bar(ax, panel, 0.1 / width)
    if history:
        for ax in draw_traces(list(below[0].subplots(1, 2)), traces, subject.fitted):
            ax.axvline(time, color=CURSOR)
    kind = "design" if subject.fitted is None else "snapshot"
    seen = "" if errors["fitted"] else f", a {kind} that the fit did not see"
    figure.suptitle(f"{case.name}, {subject.caption(time)}{seen}", parse_math=False)
    add_force_caption(figure, traces, with_values=not history)
    return figure


def force_history(flow: Flow, times: Times = None, *, zones: Zones = None) -> Figure:
    """Drag and lift coefficients over time, with the reference values behind them."""
    trace = Trace.along(flow, times, zones)
    traces, count = {flow.name: trace}, len(trace.values)
    figure = blank_figure(10, count * TRACE_HEIGHT + 0.6)
    axes = figure.subplots(count, 1, sharex=True, squeeze=False)[:, 0]
    for ax in draw_traces(list(axes), traces)[:-1]:
        ax.set_xlabel("")
    figure.suptitle(flow.name, parse_math=False)
    add_force_caption(figure, traces)
    return figure


def save_figure(figure: Figure, path: str | Path, inputs: Iterable[Path] = ()) -> Path:
    """Write a figure whole or not at all, and never over one of `inputs`."""
    path = Path(path)
    if path.suffix.lower() not in STILLS:
        raise InputError(f"{path} names no picture format. End it in {', '.join(STILLS)}.")
    with replacing(path, inputs) as draft:
        figure.savefig(draft)
    return path


def blank_figure(width: float, height: float) -> Figure:
    """Whole quarters of an inch give the even number of pixels that MP4 needs."""
    size = ceil(4 * width) / 4, ceil(4 * height) / 4
    return Figure(size, DPI, layout=ConstrainedLayoutEngine(h_pad=0.07, w_pad=0.08))


def pixels(figure: Figure) -> Array:
    """RGBA. The figure keeps its canvas, so that the next frame need not measure its texts."""
    canvas = figure.canvas
    if not isinstance(canvas, FigureCanvasAgg):
        canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def panel_size(size: Array, width: float, height: float) -> tuple[float, float]:
    """The largest size within these inches that keeps the shape, but with room for a bar."""
    size = np.maximum(size * (np.array([width, height]) / size).min(), 1.3)
    return size[0], size[1]


def add_force_caption(
    figure: Figure, traces: dict[str, Trace], *, with_values: bool = False
) -> None:
    """Name the walls and references; `with_values` gives each flow's last drag and lift too."""
    valued = traces.items() if with_values else ()
    lines = [f"{title}: " * (len(traces) > 1) + trace.last_values() for title, trace in valued]
    if traces:
        lines.append(next(iter(traces.values())).caption().replace("$", r"\$"))
        figure.supxlabel("\n".join(lines), fontsize="small", color="0.25")
