"""What a report opens with, in plain words: what a model is good for, and how far."""

from collections.abc import Iterable, Mapping
from math import isfinite, isinf

from fluent_rom.flow.fields import components, primitive
from fluent_rom.flow.scores import Score
from fluent_rom.flow.summary import valid_range
from fluent_rom.rom.designs.model import Design, DesignModel
from fluent_rom.rom.model import Model

GOOD, ROUGH = 0.03, 0.10  # relative errors
IN_PHASE = 0.1  # of a cycle
# What is judged beside the fields, by the names of its errors.
JUDGED = {
    "wall pressure": ["wall-cp"],
    "drag": ["cd"],
    "lift": ["cl", "cl_amplitude"],
    "displacement": components("displacement", 3),
    "frequency": ["strouhal"],
    "pressure drop": ["pressure_drop"],
    "the wall's shape": ["wall"],
}
FLUCTUATION = "the fluctuation in time"


def error_columns(model: Model, scored: Score | None) -> dict[str, dict[str, float]]:
    held_out = model.card.get("held_out", {})
    columns = {
        "Held out": held_out.get("errors", {}),
        "Held out, about the time mean": held_out.get("fluctuation_errors", {}),
    }
    if not held_out.get("fluctuation_errors"):
        columns["Held out, of the variation"] = held_out.get("variation_errors", {})
    if runs := held_out.get("by_design"):
        worst = {name: _worst(runs.values(), [name]) for name in held_out["errors"]}
        columns = {"Left out, RMS": held_out["errors"], "Left out, worst run": worst}
    if scored is not None:
        columns["Against the solver"] = scored.errors
        columns[f"Against the solver, about the {scored.fluctuation_about}"] = scored.fluctuation
    return {title: errors for title, errors in columns.items() if errors}


def verdict(
    model: Model, scored: Score | None, designs: DesignModel | None = None
) -> tuple[str, list[str]]:
    """A grade ("good", "rough" or "poor"), and sentences of which the first is the headline.

    Each quantity is judged by the worse of its held-out error and its error against the solver.
    `designs` is the model of designs that `model` is one of.
    """
    held_out = model.card.get("held_out", {})
    limits = _design_limits(model, designs) if isinstance(model, Design) else _limits(model)
    unseen = scored is not None and scored.unseen
    if held_out.get("failed"):
        return "poor", ["This fit failed. Do not use the model.", "It misses most of what varies."]
    if not held_out.get("errors") and not unseen:
        unknown = "This model has met no data that it was not fitted to, so its error is not known."
        return "rough", [unknown, *limits]
    errors = _judged(model, scored)
    grades = {
        "good": ("Good for", [t for t, e in errors.items() if e <= GOOD]),
        "rough": ("A rough guide to", [t for t, e in errors.items() if GOOD < e <= ROUGH]),
        "poor": ("Not to be trusted for", [t for t, e in errors.items() if e > ROUGH]),
    }
    given = {
        grade: f"{words} {_listed(names)}." for grade, (words, names) in grades.items() if names
    }
    sizes = _listed([f"{_percent(error)} in {title}" for title, error in errors.items()])
    lines = [" ".join(given.values()), f"Its relative errors are {sizes}."]
    if missing := [t for t in ("drag", "lift") if model.conditions.body and t not in errors]:
        lines.append(f"Its error in {_listed(missing)} has not been measured.")
    elif "drag" in errors and "cd" not in held_out.get("errors", {}) and not unseen:
        lines.append("Drag and lift were compared only at times that the fit saw.")
    grade = list(given)[-1] if given else "rough"
    if designs and (outside := designs.outside(designs.points(model.card["design"], True))):
        if not unseen:
            return "poor", ["Not tested at the design shown.", *outside, *limits]
        lines += outside
    return grade, [*lines, *limits]


def _judged(model: Model, scored: Score | None) -> dict[str, float]:
    held_out = model.card.get("held_out", {})
    sources = [held_out.get("errors", {}), scored.errors if scored else {}]
    in_time = [held_out.get("fluctuation_errors", {})]
    if scored and scored.fluctuation_about == "time mean" and not model.conditions.steady:
        in_time.append(scored.fluctuation)
    *velocity, pressure = fields = primitive(model.dimension)
    errors = {
        "velocity": _worst(sources, velocity),
        pressure: _worst(sources, [pressure]),
        FLUCTUATION: _worst(in_time, fields),
    } | {title: _worst(sources, names) for title, names in JUDGED.items()}
    return {title: error for title, error in errors.items() if error >= 0}


def _worst(sources: Iterable[Mapping[str, float | None]], names: list[str]) -> float:
    """NaN if none of the errors is known."""
    errors = (errors.get(name) for errors in sources for name in names)
    return max((e for e in errors if e is not None and isfinite(e)), default=float("nan"))


def _limits(model: Model) -> list[str]:
    same = "It holds for this geometry, fluid and inflow alone."
    if model.conditions.steady:
        return [f"It is a steady flow. {same}"]
    first, last = model.times[[0, -1]]
    fitted = f"It was fitted from {first:g} to {last:g} s" if last > first else "It has one time"
    return [f"{fitted}, and is valid {valid_range(model.basis.span)}. {_forecast(model)} {same}"]


def _forecast(model: Model) -> str:
    if not isinf(model.basis.span[1]):
        return "It gives no forecast beyond its data."
    assumed = "A forecast assumes that the flow goes on as it ended"
    drift = abs(model.card.get("held_out", {}).get("phase_drift") or 0)
    if not drift:
        periodic = getattr(model.basis, "frequency", 0)
        return f"{assumed}; its phase slowly drifts." if periodic else f"{assumed}."
    cycles = float(f"{IN_PHASE / drift:.2g}")
    return (
        f"{assumed}. Its phase drifts by about {drift:.2g} cycles a cycle, "
        f"which is {IN_PHASE:g} of a cycle after {cycles:,.10g} cycles."
    )


def _design_limits(design: Design, designs: DesignModel | None) -> list[str]:
    held_out, steady = design.card["held_out"], design.conditions.steady
    fields, runs = primitive(design.dimension), held_out["by_design"]
    tested = f"It was tested on {held_out['on']}."
    if known := [(e, run) for run in runs if (e := _worst([runs[run]], fields)) >= 0]:
        error, run = max(known)
        tested += f" The hardest is {run}, whose worst field is off by {_percent(error)}."
    gives = "the steady flow" if steady else "the settled cycle, and not the start of the flow,"
    if designs is None:
        where = "at " + _listed([f"{n}={x:g}" for n, x in design.card["design"].items()])
    else:
        spans = [f"{name} from {a:g} to {b:g}" for name, (a, b) in designs.ranges.items()]
        where = "for " + _listed([*spans, *(f"{n}={x:g}" for n, x in designs.fixed.items())])
    regime = "A change of regime between the runs, such as stall, would not be seen."
    return [tested, f"It gives {gives} {where}. {regime}"]


def _percent(error: float) -> str:
    return f"{float(f'{100 * error:.2g}'):g} %" if error >= 1e-6 else "under 0.0001 %"


def _listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
