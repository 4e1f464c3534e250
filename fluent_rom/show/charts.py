"""The figures of a report. Each is None where the model has nothing of its kind to show."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import periodogram

from fluent_rom.flow.case import Case
from fluent_rom.flow.fields import PRESSURE, Array, primitive
from fluent_rom.flow.forces import forces_in, wall_distribution
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.motion import body_motion, moves
from fluent_rom.flow.references import choose_frame, describe, dynamic_pressure
from fluent_rom.rom.model import Model
from fluent_rom.show.colours import CURSOR, INK, MODEL, Colours, field_colours
from fluent_rom.show.figures import WIDTH, blank_figure, panel_size
from fluent_rom.show.framing import wake_window
from fluent_rom.show.plots import add_colour_bar, draw_panel
from fluent_rom.show.quantities import label, unit
from fluent_rom.show.section import cut
from fluent_rom.show.subject import TIMES_IN_TRACE, Panel, Subject
from fluent_rom.show.traces import Trace

MOST_MODES = 4
FEWEST_IN_SPECTRUM, MOST_IN_SPECTRUM = 16, 1024
STEPS_A_CYCLE = 32
DEPTH = 1e4  # from the top of a spectrum to its bottom


def period_of(model: Model) -> float | None:
    """In s, if the model repeats all through its window."""
    if not (frequency := getattr(model.basis, "frequency", 0)):
        return None
    earlier = model.times[model.times + 1 / frequency <= model.basis.span[1]]
    if not len(earlier):
        return None
    now, later = model.basis(earlier), model.basis(earlier + 1 / frequency)
    return 1 / frequency if np.abs(later - now).max() <= 1e-3 * np.abs(now).max() else None


def sample_positions(model: Model, subject: Subject) -> Figure | None:
    """The places at which the fit saw a value, over the whole domain and close up."""
    seen = model.arrays.get("sample_points")
    if seen is None:
        seen = model.geometry.centres[model.arrays.get("seen_cells", slice(0))]
    if not len(seen):
        return None
    whole = wake_window(model, subject.plane, whole=True)
    windows = [whole] if np.array_equal(whole, subject.window) else [whole, subject.window]
    figure, axes = _grid(windows, columns=len(windows))
    # Where the mesh moves, the places are those on the model's own geometry.
    walls = cut(ArraySnapshot(model.geometry, 0.0, {}), subject.plane).walls
    across, up = seen[:, subject.plane.across].T
    for ax, window in zip(axes, windows, strict=True):
        size = np.clip(2500 / len(seen), 1.5, 12)
        ax.scatter(across, up, s=size, color=CURSOR, linewidths=0)
        ax.plot(
            *np.pad(walls, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2).T, INK
        )
        x, y = (f"{'xyz'[axis]} (m)" for axis in subject.plane.across)
        ax.set(xlim=window[:, 0], ylim=window[:, 1], xlabel=x, ylabel=y, aspect="equal")
    places = max(len(model.arrays.get("seen_cells", ())), len(seen))  # many are stored thinned out
    title = f"{places:,} places in all, for {len(model.geometry.centres):,} cells"
    if model.card.get("samples") and len(model.times) > 1:
        title = f"The {len(seen):,} samples of the last snapshot; {title}"
    figure.suptitle(title, fontsize="medium")
    return figure


def loss_history(model: Model) -> Figure | None:
    history = model.arrays.get("history", np.empty((0, 4)))
    if len(history) < 2:
        return None
    figure, (ax,) = _charts(1)
    lines = {"data": INK, "equations": CURSOR, "held out": MODEL}
    for (title, colour), losses in zip(lines.items(), history.T[1:], strict=False):
        if (usable := np.isfinite(losses) & (losses > 0)).any():
            ax.semilogy(history[usable, 0], losses[usable], ".-", color=colour, label=title)
    ax.set(xlabel="training step", ylabel="mean square, in scaled units")
    ax.legend(frameon=False)
    return figure


def fields(subject: Subject, names: list[str]) -> Figure | None:
    """Those of `names` that the flow has, at its last time."""
    time = subject.times[-1]
    names = [name for name in names if name in subject.names]
    panels = [subject.at(time).panels(name, time)[0] for name in names]
    panels = [
        replace(p, title=name, label=unit(name)) for name, p in zip(names, panels, strict=True)
    ]
    caption = f"{subject.flow.name}, {subject.caption(time)}"
    return _panels(subject, panels, caption) if panels else None


def modes(model: Model, subject: Subject) -> Figure | None:
    """The proper orthogonal modes of the model's own fluctuation, whatever its time basis."""
    names = [name for name in primitive(model.dimension) if name in model.modes[None]]
    if len(model.times) < 3 or not names:
        return None
    name = PRESSURE if PRESSURE in names else names[0]
    shapes = model.modes[None][name].shapes
    clock = model.basis(model.times)[:, : len(shapes)]
    # The small factor has the same singular values and modes as the whole time series.
    factor = np.linalg.qr((clock - clock.mean(axis=0)) / len(clock) ** 0.5, mode="r")
    reduced = np.asarray(factor, shapes.dtype) @ shapes
    energies, turns = np.linalg.eigh((reduced @ reduced.T).astype(float))
    cells, areas = subject.section(subject.times[-1]).within(subject.window)
    panels = []
    for number, (energy, turn) in enumerate(zip(energies[::-1], turns.T[::-1], strict=True), 1):
        if number > MOST_MODES or not energy > 1e-6 * energies.sum():
            break
        values, title = turn @ reduced, f"Mode {number}: {100 * energy / energies.sum():.3g} %"
        found = field_colours(name, values[cells], areas)
        reach = max(-found.low, found.high)
        panels.append(Panel(title, label(name), values, Colours("RdBu_r", -reach, reach), None))
    return _panels(subject, panels, "") if panels else None


def spectrum(subject: Subject) -> Figure | None:
    """Of drag and lift; without a body, of a field in the cell where it varies most."""
    own = next(iter(subject.history.values()), None)
    # Every flow is taken at the same even times, so that any difference is the model's.
    times = _even_part(subject.times) if own is None else _thinned(own)
    times = times[-MOST_IN_SPECTRUM:]
    if len(times) < FEWEST_IN_SPECTRUM:
        return None
    signals = _cell_signals(subject, times) if own is None else _force_signals(subject, own, times)
    figure, axes = _charts(len(signals))
    rate = 1 / np.diff(times).mean()
    for ax, (quantity, series) in zip(axes, signals.items(), strict=True):
        hertz, powers = periodogram(series, rate, "hann", 8 * len(times), scaling="spectrum")
        amplitudes = np.sqrt(2 * powers)
        for line, style in zip(amplitudes, _styles(subject.flows), strict=True):
            ax.plot(hertz, line, **style)
        ax.set(xlabel="frequency (Hz)", ylabel=f"amplitude of {quantity}")
        if top := amplitudes.max():
            visible = hertz[amplitudes.max(axis=0) > 30 * top / DEPTH]
            ax.set(yscale="log", ylim=(top / DEPTH, 2 * top))
            ax.set_xlim(0, min(1.6 * visible[-1], hertz[-1]))
    figure.suptitle(f"{len(times)} times from {times[0]:g} to {times[-1]:g} s", fontsize="medium")
    _legend(axes[0], subject.flows)
    return figure


def _thinned(trace: Trace) -> Array:
    """Even times of the lift; of a record at every solver step, enough for its harmonics."""
    line = trace.line([*trace.values][-1])
    times = _even_part(line[0])
    lift = np.interp(times, *line)
    cycles = np.count_nonzero(np.diff(lift > lift.mean())) / 2
    return times[:: int(len(times) / (STEPS_A_CYCLE * max(cycles, 12))) or 1]


def _even_part(times: Array) -> Array:
    """The longest stretch of equal steps."""
    steps = np.diff(times)
    changes = np.flatnonzero(np.abs(np.diff(steps)) > 0.05 * steps[1:]) + 1
    longest = max(np.split(np.arange(len(steps)), changes), key=len)
    return times[longest[0] : longest[-1] + 2] if len(steps) else times


def _force_signals(subject: Subject, own: Trace, times: Array) -> dict[str, list[Array]]:
    others = [flow for flow in subject.loaded.values() if flow is not subject.flow]
    traces = [own, *(Trace.of(forces_in(choose_frame(subject.flow), f, times)) for f in others)]
    return {
        title: [np.interp(times, *trace.line(load)) for trace in traces]
        for load, title in own.labels.items()
    }


def _cell_signals(subject: Subject, times: Array) -> dict[str, list[Array]]:
    name = PRESSURE if PRESSURE in subject.names else subject.flow.snapshot().names()[0]
    cell = subject.flow.array([name], times[:: len(times) // 8 | 1]).var(axis=0).argmax()
    place = ", ".join(f"{x:.3g}" for x in subject.flow.geometry.centres[cell])
    return {
        f"{label(name)}\nat ({place}) m": [
            np.array([snapshot.field(name)[cell] for snapshot in flow.snapshots(times)])
            for flow in subject.flows.values()
        ]
    }


def wall_pressure(subject: Subject) -> Figure | None:
    """C_p on the body at the last time; in 3-D on the faces nearest to the slice."""
    if not subject.flow.conditions.body:
        return None
    figure, (ax,) = _charts(1)
    plane, time = subject.plane, subject.times[-1]
    frame, along = choose_frame(subject.flow), "xyz"[plane.across[0]]
    scale = frame.body or frame.reference  # the solver's serve for both
    dynamic = dynamic_pressure(scale)
    for flow, style in zip(subject.loaded.values(), _styles(subject.flows), strict=True):
        table = wall_distribution(flow, time, frame.zones)
        if flow.dimension == 3:
            gaps = (table["xyz"[plane.axis]] - plane.position).abs()
            table = table[gaps <= gaps.min() + 0.6 * np.sqrt(table["area"])]
        values = table["pressure"]
        if dynamic > 0:
            values = (values - frame.reference.pressure) / dynamic
        ax.plot(table[along], values, "o", markersize=2 * style["linewidth"], **style)
    ax.set(xlabel=f"{along} (m)", ylabel="$C_p$" if dynamic > 0 else label(PRESSURE))
    references = describe(scale, ("density", "velocity")).replace("kg/m3", "kg/m³")
    ax.set_title(f"{subject.caption(time)}; {references}", fontsize="medium")
    _legend(ax, subject.flows)
    return figure


def motion(subject: Subject) -> Figure | None:
    """The displacement of a moving body over time, and its orbit."""
    if len(subject.times) < 2 or not moves(subject.flow, subject.flow.conditions.body):
        return None
    figure = blank_figure(WIDTH, 4.6)
    axes = figure.subplot_mosaic([["across", "orbit"], ["up", "orbit"]], width_ratios=[5, 2])
    names = [f"{'xyz'[axis]} displacement (m)" for axis in subject.plane.across]
    origin, (first, last) = None, subject.times[[0, -1]]
    for flow, style in zip(subject.flows.values(), _styles(subject.flows), strict=True):
        if isinstance(flow, Case):
            table = body_motion(flow, subject.times)
            style |= {"marker": "o", "markersize": 3, "linestyle": "", "zorder": 3}
        else:
            table = body_motion(flow, np.linspace(first, last, TIMES_IN_TRACE))
        # Each flow would count from its own mean, which would hide an offset between them.
        origin = origin or table.attrs["origin"]
        path = table.filter(like="displacement").to_numpy() + table.attrs["origin"] - origin
        across, up = path[:, subject.plane.across].T
        axes["across"].plot(table["time"], across, **style)
        axes["up"].plot(table["time"], up, **style)
        axes["orbit"].plot(across, up, **style)
    axes["across"].set(ylabel=names[0])
    axes["up"].set(ylabel=names[1], xlabel="flow time (s)")
    axes["orbit"].set(xlabel=names[0], ylabel=names[1])
    axes["orbit"].locator_params(axis="x", nbins=4)
    for ax in axes.values():
        ax.grid(True, linewidth=0.4, alpha=0.6)
    digits = 3 - int(np.log10(np.ptp(path, axis=0).max() or 1))
    place = ", ".join(f"{round(x, digits) + 0:g}" for x in origin or ())
    figure.suptitle(f"The body's centre, from ({place}) m", fontsize="medium")
    _legend(axes["across"], subject.flows)
    return figure


def _styles(flows: Mapping[str, object]) -> list[dict[str, Any]]:
    model = {"color": MODEL, "linewidth": 1.2, "label": "model"}
    return [{"color": INK, "linewidth": 2.2, "label": "solver"}, model][-len(flows) :]


def _legend(ax: Axes, flows: Mapping[str, object]) -> None:
    if len(flows) > 1:
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)


def _charts(count: int) -> tuple[Figure, list[Axes]]:
    figure = blank_figure(WIDTH, 3.5)
    axes = list(figure.subplots(1, count, squeeze=False)[0])
    for ax in axes:
        ax.grid(True, linewidth=0.4, alpha=0.6)
    return figure, axes


def _grid(windows: list[Array], columns: int) -> tuple[Figure, list[Axes]]:
    rows = -(-len(windows) // columns)
    height = max(panel_size(np.ptp(w, axis=0), WIDTH / columns - 1.6, 3.8)[1] for w in windows)
    figure = blank_figure(WIDTH, rows * (height + 0.8) + 0.3)
    return figure, [figure.add_subplot(rows, columns, i + 1) for i in range(len(windows))]


def _panels(subject: Subject, panels: list[Panel], caption: str) -> Figure:
    figure, axes = _grid([subject.window] * len(panels), columns=min(len(panels), 2))
    for ax, panel in zip(axes, panels, strict=True):
        draw_panel(ax, subject.section(subject.times[-1]), panel, subject.window)
        add_colour_bar(ax, panel).set_title(panel.title, fontsize="medium")
    figure.suptitle(caption, fontsize="medium", parse_math=False)
    return figure
