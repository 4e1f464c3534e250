"""A case or a model in a few lines, as text or HTML. No field is read."""

from collections.abc import Iterable
from html import escape
from math import isinf
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow


def facts(flow: "Flow") -> dict[str, str]:
    conditions, times, found = flow.conditions, flow.times, {}
    if getattr(flow, "has_geometry", True):
        geometry, places = flow.geometry, "fluid cells" if flow.mesh else "points without a mesh"
        count = (flow.mesh.fluid_index >= 0).sum() if flow.mesh else len(geometry.centres)
        shape = "axisymmetric" if conditions.axisymmetric else f"{flow.dimension}-D"
        found["Mesh"] = f"{shape}, {count:,} {places}" + ", moving" * conditions.moving_mesh
        found["Boundaries"] = ", ".join(f"{z} ({kind})" for z, kind in geometry.boundaries.items())
        found["Body"] = ", ".join(conditions.body)
        found["Physics"] = ", ".join([conditions.viscous_model, *conditions.other_physics])
    fluid = [("density", conditions.density, "kg/m3"), ("viscosity", conditions.viscosity, "Pa s")]
    found["Fluid"] = ", ".join(f"{name} {x:.6g} {unit}" for name, x, unit in fluid if x is not None)
    if conditions.inflow:
        found["Inflow"] = f"({', '.join(f'{part + 0:.4g}' for part in conditions.inflow)}) m/s"
    if len(times):
        several = f"{len(times):,} from {times[0]:g} to {times[-1]:g} s"
        one = "steady" if conditions.steady else f"{times[0]:g} s"
        found["Times"] = several if len(times) > 1 else one
        found["Fields"] = ", ".join(flow.snapshot().names())
    found["Histories"] = ", ".join(getattr(flow, "histories", ()))
    if hasattr(flow, "card"):
        found |= model_facts(flow)
    return {title: text for title, text in found.items() if text}


def model_facts(model: Any) -> dict[str, str]:
    errors = model.card.get("held_out", {}).get("errors", {})
    frequency = getattr(model.basis, "frequency", 0)
    return {
        "Method": model.method,
        "Equations": model.card.get("equations", ""),
        "Frequency": f"{frequency:.6g} Hz" if frequency else "",
        "Valid": "" if model.conditions.steady else valid_range(model.basis.span),
        "Held-out error": ", ".join(f"{name} {100 * x:.3g} %" for name, x in errors.items()),
        "Warning": "the fit failed" if model.card.get("held_out", {}).get("failed") else "",
    }


def valid_range(span: tuple[float, float]) -> str:
    first, last = span
    if first == last:
        return f"at {first:g} s"
    if isinf(first):
        return "at any time" if isinf(last) else f"up to {last:g} s"
    return f"from {first:g} s " + ("on" if isinf(last) else f"to {last:g} s")


def as_text(flow: "Flow") -> str:
    rows = [*facts(flow).items(), *(("Note", note) for note in flow.notes)]
    width = max((len(title) for title, _ in rows), default=0)
    return "\n".join([_title(flow), *(f"  {title:{width}}  {text}" for title, text in rows)])


def as_html(flow: "Flow") -> str:
    rows = [*facts(flow).items(), *(("Note", note) for note in flow.notes)]
    return f"<strong>{escape(_title(flow))}</strong>{html_facts(rows)}"


def html_facts(rows: Iterable[tuple[str, str]]) -> str:
    left = ' style="text-align:left"'  # notebooks align tables to the right
    cells = (f"<tr><th{left}>{escape(a)}</th><td{left}>{escape(b)}</td></tr>" for a, b in rows)
    return f"<table>{''.join(cells)}</table>"


def _title(flow: "Flow") -> str:
    return f"{type(flow).__name__} {flow.name}"
