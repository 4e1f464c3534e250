"""Results over a range of designs. They need Matplotlib alone, and no screen."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fluent_rom.flow.flow import Flow
from fluent_rom.show.figures import blank_figure
from fluent_rom.show.plots import plot_field
from fluent_rom.show.quantities import MODEL

MOST_LINES = 7
COLUMNS = 3


def sweep_figure(table: pd.DataFrame, parameters: Sequence[str], names: Sequence[str]) -> Figure:
    """A panel for each quantity of `evaluate`: curves with 95 % bands, or a map over two axes."""
    columns, rows = min(len(names), COLUMNS), ceil(len(names) / COLUMNS)
    figure = blank_figure(5 * columns, 4 * rows)
    for place, name in enumerate(names, 1):
        plot_sweep(figure.add_subplot(rows, columns, place), table, parameters, name)
    return figure


def plot_sweep(ax: Axes, table: pd.DataFrame, parameters: Sequence[str], name: str) -> Axes:
    """Further parameters than two are held at the middle of their values."""
    counts = table[list(parameters)].nunique().sort_values(ascending=False, kind="stable")
    x, others = counts.index[0], [each for each in counts.index[1:] if counts[each] > 1]
    title, spread = name, f"{name}_uncertainty"
    if counts.astype(float).prod() != len(table) or len(table) == 1:  # no grid
        ax.errorbar(table[x], table[name], table.get(spread), fmt="o", color=MODEL)
    else:
        for held in others[1:]:
            middle = np.unique(table[held])[counts[held] // 2]
            table, title = table[table[held] == middle], f"{title}, {held}={middle:g}"
        if others and counts[others[0]] > MOST_LINES:
            values = table.pivot(index=others[0], columns=x, values=name)
            filled = ax.contourf(values.columns, values.index, values, levels=16)
            ax.figure.colorbar(filled, ax=ax)
            ax.set_ylabel(others[0], parse_math=False)
        else:
            _curves(ax, table.sort_values(x), x, name, others[0] if others else None)
            title += ", with its 95 % interval"
    ax.set_xlabel(x, parse_math=False)
    ax.set_title(title, parse_math=False)
    return ax


def _curves(ax: Axes, table: pd.DataFrame, x: str, name: str, by: str | None) -> None:
    for value, rows in table.groupby(by) if by else [(0, table)]:
        (line,) = ax.plot(rows[x], rows[name], label=f"{value:g}")
        spread = rows.get(f"{name}_uncertainty", 0)
        ax.fill_between(
            rows[x],
            rows[name] - spread,
            rows[name] + spread,
            color=line.get_color(),
            alpha=0.2,
            linewidth=0,
        )
    ax.grid(alpha=0.3)
    if by:
        ax.legend(title=by).get_title().set_parse_math(False)


def optimum_figure(
    table: pd.DataFrame, name: str, runs: pd.DataFrame, best: Mapping[str, float], flow: Flow
) -> Figure:
    """The map of an objective over two parameters, with the runs, beside the best design's flow."""
    figure = blank_figure(13, 4.5)
    left, right = figure.subplots(1, 2, width_ratios=[2, 3])
    plot_sweep(left, table, list(best), name)
    x, y = best
    marks = {"markeredgecolor": "black", "linestyle": "", "clip_on": False}
    left.plot(runs[x], runs[y], "o", color="white", label="solver runs", **marks)
    left.plot(best[x], best[y], "*", color="red", markersize=16, label="best", **marks)
    figure.legend(loc="outside lower left", ncols=2, frameon=False)
    plot_field(flow, "pressure", ax=right, streamlines=True)
    return figure
