"""The figure of one field, at one time after another."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from fluent_rom.show.colours import CURSOR
from fluent_rom.show.figures import TRACE_HEIGHT, add_force_caption, blank_figure, panel_size
from fluent_rom.show.plots import add_colour_bar, draw_panel, draw_traces
from fluent_rom.show.subject import Subject

if TYPE_CHECKING:
    from fluent_rom.show.studio import Studio

STACKED = 2.6  # panels at least this much wider than high go one above the other


def field_figures(
    subject: Subject,
    name: str,
    times: Iterable[float],
    *,
    streamlines: bool = False,
    studio: "Studio | None" = None,
) -> Iterator[Figure]:
    """One figure, brought up to date for each time. A `studio` draws the panels in space."""
    count, traces = len(subject.panels(name, subject.times[-1])), subject.history
    size = np.ptp(subject.window, axis=0) if studio is None else studio.size
    stacked = size[0] / size[1] > STACKED
    rows, columns = (count, 1) if stacked else (1, count)
    width, height = panel_size(size, 9.6 if columns == 1 else 4.2, 5.4 if count == 1 else 3.6)
    heights = [rows * (height + 0.4) + 0.5, *[TRACE_HEIGHT] * bool(traces)]
    figure = blank_figure(
        max(columns * (width + 0.5) + 1.7, 11 if traces else 7), sum(heights) + 0.8
    )
    top, *below = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
    axes = top.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    cursors = []
    if traces:
        charts = draw_traces(list(below[0].subplots(1, 2)), traces, subject.fitted)
        cursors = [chart.axvline(subject.times[-1], color=CURSOR) for chart in charts]
    shown = traces or subject.traces(subject.times[0], subject.times[0])
    add_force_caption(figure, shown, with_values=not traces)

    for number, time in enumerate(times):
        for ax, panel in zip(axes, subject.panels(name, time), strict=True):
            if studio is None:
                section = subject.section(time)
                draw_panel(
                    ax, section, panel, subject.window, streamlines=streamlines
                ).label_outer()
            else:
                studio.draw(ax, panel, time, streamlines=streamlines)
            ax.set_title(panel.title if count > 1 else "", fontsize="medium")
            if number == 0 and (columns == 1 or ax is not axes[0]):
                add_colour_bar(ax, panel, 0.12 / width)
        for cursor in cursors:
            cursor.set_xdata([time, time])
        figure.suptitle(f"{subject.flow.name}, {subject.caption(time)}", parse_math=False)
        yield figure
        figure.set_layout_engine("none")
