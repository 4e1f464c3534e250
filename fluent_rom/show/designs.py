"""Results over a range of designs. They need Matplotlib alone, and no screen."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.contour import QuadContourSet
from matplotlib.figure import Figure

from fluent_rom.flow.flow import Flow
from fluent_rom.rom.designs.model import DesignModel
from fluent_rom.rom.designs.plan import grid
from fluent_rom.show.colours import INK, MODEL, both_signs
from fluent_rom.show.figures import WIDTH, blank_figure
from fluent_rom.show.plots import plot_field
from fluent_rom.show.quantities import error_label, result_label

MOST_LINES = 7
COLUMNS = 3
ALONG_RANGE = 41
MOST_NAMED = 40  # runs along an axis
RUN: dict[str, Any] = {"edgecolors": INK, "linewidths": 0.8, "clip_on": False, "zorder": 3}
STAR: dict[str, Any] = {"marker": "*", "s": 260, "color": "gold", **RUN, "zorder": 4}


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
    title, spread = result_label(name), f"{name}_uncertainty"
    if counts.astype(float).prod() != len(table) or len(table) == 1:  # no grid
        ax.errorbar(table[x], table[name], table.get(spread), fmt="o", color=MODEL)
    else:
        for held in others[1:]:
            middle = np.unique(table[held])[counts[held] // 2]
            table, title = table[table[held] == middle], f"{title}, {result_label(held)}={middle:g}"
        if others and counts[others[0]] > MOST_LINES:
            values = table.pivot(index=others[0], columns=x, values=name)
            ax.figure.colorbar(_filled_map(ax, values), ax=ax)
            ax.set_ylabel(others[0], parse_math=False)
        else:
            _curves(ax, table.sort_values(x), x, name, others[0] if others else None)
            title += ", with its 95 % interval"
    ax.set_xlabel(x, parse_math=False)
    ax.set_title(title, fontsize="medium")
    return ax


def _filled_map(ax: Axes, values: pd.DataFrame) -> QuadContourSet:
    signed = both_signs(values.min(axis=None), values.max(axis=None))
    look: dict[str, Any] = {"cmap": "RdBu_r", "norm": CenteredNorm()} if signed else {}
    return ax.contourf(values.columns, values.index, values, levels=16, **look)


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
    left.plot(best[x], best[y], "*", color="gold", markersize=16, label="best", **marks)
    figure.legend(loc="outside lower left", ncols=2, frameon=False)
    plot_field(flow, "pressure", ax=right, streamlines=True)
    return figure


def run_table(designs: DesignModel) -> pd.DataFrame:
    """Each run's parameters, and its main results."""
    results = pd.DataFrame.from_dict(designs.card["results"], orient="index")
    return designs.table.join(results[designs.headline])


def space_figure(designs: DesignModel, shown: Mapping[str, float]) -> Figure | None:
    """Each main result as a curve over one parameter or a map over two, with the runs on it."""
    names, runs, (x, *others) = designs.headline, run_table(designs), designs.parameters
    if len(others) > 1:
        return _pairs_figure(designs, shown)
    spans = {name: np.linspace(*ends, ALONG_RANGE) for name, ends in designs.ranges.items()}
    table = designs.evaluate(grid(spans), names)
    here = designs.evaluate(shown, names, extrapolate=True)
    figure = blank_figure(WIDTH, 3.9 if len(names) < 3 else 3.3)
    for name, ax in zip(names, figure.subplots(1, len(names), squeeze=False)[0], strict=True):
        plot_sweep(ax, table, designs.parameters, name)
        if others:
            y, scale = others[0], ax.collections[0]
            ax.scatter(runs[x], runs[y], 80, "white", **RUN | {"linewidths": 0})
            ax.scatter(runs[x], runs[y], c=runs[name], norm=scale.norm, cmap=scale.cmap, **RUN)
        else:
            y = name
            ax.scatter(runs[x], runs[y], color="white", **RUN)
        ax.scatter(here[x], here[y], **STAR)
    return figure


def _pairs_figure(designs: DesignModel, shown: Mapping[str, float]) -> Figure:
    """No map holds three parameters, so the runs are placed by each and the next."""
    runs, name, parameters = run_table(designs), designs.headline[0], designs.parameters
    rows = ceil(len(parameters) / COLUMNS)
    figure = blank_figure(WIDTH, 3.2 * rows)
    for place, (x, y) in enumerate(zip(parameters, np.roll(parameters, -1), strict=True), 1):
        ax = figure.add_subplot(rows, COLUMNS, place)
        dots = ax.scatter(runs[x], runs[y], c=runs[name], **RUN)
        ax.scatter(shown[x], shown[y], **STAR)
        ax.set_xlabel(x, parse_math=False)
        ax.set_ylabel(y, parse_math=False)
    figure.colorbar(dots, ax=figure.axes, label=f"{result_label(name)} of the runs")
    return figure


def cuts_figure(designs: DesignModel, shown: Mapping[str, float]) -> Figure | None:
    """Each main result along each parameter through one design, on one scale for comparison."""
    names, count = designs.headline, len(designs.parameters)
    if count == 1:
        return None
    figure = blank_figure(WIDTH, 2.3 * len(names) + 0.4)
    axes = figure.subplots(len(names), count, sharex="col", sharey="row", squeeze=False)
    for (x, ends), column in zip(designs.ranges.items(), axes.T, strict=True):
        along = {**shown, x: np.linspace(*ends, ALONG_RANGE)}
        table = designs.evaluate(along, names, extrapolate=True)
        for name, ax in zip(names, column, strict=True):
            _curves(ax, table, x, name, None)
            ax.axvline(shown[x], color=MODEL, linewidth=0.8)
            ax.vlines(designs.table[x], 0, 0.04, INK, transform=ax.get_xaxis_transform())
            ax.set_ylabel(result_label(name))
            ax.set_xlabel(x, parse_math=False)
            ax.label_outer()
    return figure


def errors_figure(designs: DesignModel) -> Figure:
    """The leave-one-out errors of each run."""
    errors = pd.DataFrame.from_dict(designs.card["held_out"]["by_design"], "index", float)
    figure = blank_figure(WIDTH, 3.8)
    ax, places = figure.subplots(), np.arange(len(errors)) + 1
    for (name, column), marker in zip(errors.items(), cycle("osD^vPX")):
        ax.plot(places, 100 * column, marker, markersize=5, label=error_label(name))
    if len(errors) <= MOST_NAMED:
        ax.set_xticks(places, errors.index, rotation=40, ha="right", parse_math=False)
    else:
        ax.set_xlabel("run, in the order of the table")
    if (errors > 0).any(axis=None):
        ax.set_yscale("log")
        ax.set_ylim(bottom=max(ax.get_ylim()[0], 1e-6 * ax.get_ylim()[1]))  # less is round-off
        ax.yaxis.set_major_formatter("{x:g}")
    ax.set_ylabel("relative error (%)")
    ax.grid(True, linewidth=0.4, alpha=0.6)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
