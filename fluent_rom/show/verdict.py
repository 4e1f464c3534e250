"""What a report opens with, in plain words: what a model is good for, and how far."""

import shlex
from math import isfinite, isinf

from fluent_rom.flow.fields import primitive
from fluent_rom.flow.scores import Score
from fluent_rom.flow.summary import valid_range
from fluent_rom.rom.model import Model

GOOD, ROUGH = 0.03, 0.10  # relative errors
FORCES = {"cd": "drag", "cl": "lift"}


def error_columns(model: Model, scored: Score | None) -> dict[str, dict[str, float]]:
    held_out = model.card.get("held_out", {})
    columns = {
        "Held out": held_out.get("errors", {}),
        "Held out, of the variation": held_out.get("variation_errors", {}),
    }
    if scored is not None:
        columns["Against the solver"] = scored.errors
        columns[f"Against the solver, about the {scored.fluctuation_about}"] = scored.fluctuation
    return {title: errors for title, errors in columns.items() if errors}


def verdict(model: Model, scored: Score | None) -> tuple[str, list[str]]:
    """A grade ("good", "rough" or "poor"), and sentences of which the first is the headline.

    Each quantity is judged by the worse of its held-out error and its error against the solver.
    """
    held_out = model.card.get("held_out", {})
    sources = [held_out.get("errors", {}), scored.errors if scored else {}]

    def worst(names: list[str]) -> float | None:
        errors = (errors.get(name) for errors in sources for name in names)
        return max((e for e in errors if e is not None and isfinite(e)), default=None)

    *velocity, pressure = primitive(model.dimension)
    groups = {"velocity": velocity, pressure: [pressure]} | {v: [k] for k, v in FORCES.items()}
    errors = {title: e for title, names in groups.items() if (e := worst(names)) is not None}
    if held_out.get("failed"):
        return "poor", ["This fit failed. Do not use the model.", "It misses most of what varies."]
    if not held_out.get("errors") and not (scored and scored.unseen):
        unknown = "This model has met no data that it was not fitted to, so its error is not known."
        return "rough", [unknown, *_limits(model)]
    grades = {
        "good": ("Good for", [t for t, e in errors.items() if e <= GOOD]),
        "rough": ("A rough guide to", [t for t, e in errors.items() if GOOD < e <= ROUGH]),
        "poor": ("Not to be trusted for", [t for t, e in errors.items() if e > ROUGH]),
    }
    given = {
        grade: f"{words} {_listed(names)}." for grade, (words, names) in grades.items() if names
    }
    sizes = _listed([f"{100 * error:.2g} % in {title}" for title, error in errors.items()])
    lines = [" ".join(given.values()), f"Its errors are up to {sizes}."]
    if missing := [t for t in FORCES.values() if model.conditions.body and t not in errors]:
        lines.append(f"Its error in {_listed(missing)} has not been measured.")
    elif "drag" in errors and "cd" not in sources[0] and not (scored and scored.unseen):
        lines.append("Drag and lift were compared only at times that the fit saw.")
    return list(given)[-1] if given else "rough", [*lines, *_limits(model)]


def _limits(model: Model) -> list[str]:
    same = "It holds for this geometry, fluid and inflow alone."
    if model.conditions.steady:
        return [f"It is a steady flow. {same}"]
    first, last = model.times[[0, -1]]
    beyond = "It gives no forecast beyond its data."
    if isinf(model.basis.span[1]):
        beyond = "A forecast assumes that the flow goes on as it ended; its phase slowly drifts."
    fitted = f"It was fitted from {first:g} to {last:g} s" if last > first else "It has one time"
    return [f"{fitted}, and is valid {valid_range(model.basis.span)}. {beyond} {same}"]


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def fit_command(model: Model) -> str:
    """The command that made the model, or else its options as far as the model records them."""
    card = model.card
    if "command" in card:
        return shlex.join(card["command"])
    options = {"method": model.method}
    if not model.conditions.steady:
        options |= {"from": f"{model.times[0]:.9g}", "until": f"{model.times[-1]:.9g}"}
    if card.get("samples"):
        options |= {"samples": card["samples"], "sampling": card["sampling"]}
    elif "seen_cells" in model.arrays:
        options["data"] = "TABLE"
    if "inferred" in card:
        options["infer"] = "viscosity"
    if "seconds" in card and "seed" in card:
        options |= {"budget": f"{card['seconds'] + 3:.0f}", "seed": card["seed"]}
    words = (word for name, value in options.items() for word in (f"--{name}", str(value)))
    return shlex.join(["fluent-rom", "fit", "CASE", "-o", "MODEL.rom", *words])
