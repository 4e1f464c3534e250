"""What `fit` and `demo` show: progress while training, and a summary after it."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from fluent_rom.cli.output import percent, print_notes, print_table
from fluent_rom.flow.summary import valid_range
from fluent_rom.rom.model import Model
from fluent_rom.show.provenance import inferred_values

SECONDS_A_LINE = 10


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar with the time left; in a log file, a line now and then."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TimeRemainingColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task, logged = bar.add_task("", total=1), time.monotonic()

        def show(state: str, done: float) -> None:
            nonlocal logged
            bar.update(task, description=state, completed=done)
            left = bar.tasks[0].time_remaining
            if not console.is_terminal and left and time.monotonic() > logged + SECONDS_A_LINE:
                logged = time.monotonic()
                print(f"{state}, {left:.0f} s left", file=sys.stderr)

        yield show


def print_fit(model: Model, path: Path) -> None:
    card, held_out = model.card, model.card["held_out"]
    print_notes(model.notes)
    if card.get("interrupted"):
        print_notes(["Training was interrupted. This is the best model so far."])
    print(f"{path}: {model.method} model of {model.name}")
    if not model.conditions.steady and len(model.times) == 1:
        print(f"Valid: at {model.times[0]:g} s alone, the one snapshot that was fitted")
    elif not model.conditions.steady:
        print(f"Window: {model.times[0]:g} to {model.times[-1]:g} s, {len(model.times)} times")
        if "settles" in card:
            print(f"Settled window: {card['settles']:g} to {model.times[-1]:g} s")
        if frequency := getattr(model.basis, "frequency", 0):
            drift = held_out.get("phase_drift")
            doubt = "" if drift is None else f"; the phase drifts by {360 * drift:.1g} deg a cycle"
            print(f"Frequency: {frequency:.6g} Hz{doubt}")
        print(f"Valid: {valid_range(model.basis.span)}")
    if "equations" in card:
        print(f"Equations: {card['equations']}")
        on_mesh = f", then {card['mesh_steps']:,} on the mesh" if "mesh_steps" in card else ""
        print(f"Training: {card['steps']:,} steps{on_mesh}; {card['seconds']:.0f} s in all")
    for name, value in inferred_values(model).items():
        print(f"Inferred {name}: {value}")
    fluctuation = held_out.get("fluctuation_errors")
    columns = {
        "error": held_out["errors"],
        **held_out.get("stages", {}),
        "of the fluctuation": fluctuation,
        "of the variation": None if fluctuation else held_out.get("variation_errors"),
        "--method pod": card.get("pod_errors"),
    }
    shown = {title: errors for title, errors in columns.items() if errors}
    print(f"Held-out error (relative L2): {held_out['on'].rstrip('.')}")
    if shown:
        rows = [(n, *(percent(e.get(n)) for e in shown.values())) for n in held_out["errors"]]
        print_table([("", *shown), *rows])
