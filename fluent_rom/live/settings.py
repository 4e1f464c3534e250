"""A session's settings as the Scheme text of a case file, so that one reader serves both."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.flow.mesh import Mesh
from fluent_rom.live.solver import Clock, Solver
from fluent_rom.read.solution import VELOCITY
from fluent_rom.read.stated import VISCOUS_MODELS, uniform

SWITCHES = ("rp-unsteady?", "rp-axi?", "sg-swirl?", "sg-dynmesh?", "sg-mphase?", *VISCOUS_MODELS)
VARIABLES = (
    *(f"reference-{n}" for n in ("density", "velocity", "area", "length", "depth", "pressure")),
    "materials",
    "monitor/report-definitions",
    "dynamesh/dynamic-zones",
    "operating-pressure",
    "gravity?",
    "periodic/pressure-derivative",
)
CELL_SWITCHES = {  # by their names in a case file
    "mrf-motion?": ("reference_frame", "frame_motion"),
    "mgrid-motion?": ("mesh_motion", "enable"),
    "porous?": ("porous_zone", "porous"),
    "sources?": ("sources", "enable"),
}
PRESCRIBING = ("wall", "velocity-inlet", "pressure-outlet")


def clock_variables(clock: Clock) -> dict[str, str]:
    values = {"flow-time": clock.time, "time-step": clock.step, "physical-time-step": clock.size}
    return {name: repr(value) for name, value in values.items()}


def variables_text(values: Mapping[str, str]) -> str:
    return "(37 (" + "".join(f"\n({name} {text})" for name, text in values.items()) + "))"


def fetch_variables(solver: Solver) -> dict[str, str]:
    """The solver's variables as Fluent prints them, but for the clock."""
    with solver.asking("send its settings") as session:
        scheme, known = session.scheme, set(session.rp_vars.allowed_values())
        values = {n: scheme.string_eval(f"(rpgetvar '{n})") for n in VARIABLES if n in known}
        switches = {n: scheme.is_defined(n) and scheme.eval(f"({n})") for n in SWITCHES}
    return values | {"case-config": f"({_flags(switches)})"}


def fetch_zone_settings(solver: Solver, mesh: Mesh, ids: Mapping[str, int]) -> str:
    """Each zone's name, type and conditions."""
    fluids = solver.setting("setup.cell_zone_conditions.fluid")()
    texts = {name: _fluid(fluids[name]) for name in mesh.cell_zones}
    for kind in set(PRESCRIBING) & set(mesh.boundaries.values()):
        states = solver.setting(f"setup.boundary_conditions.{kind.replace('-', '_')}")()
        for name in (name for name in states if mesh.boundaries.get(name) == kind):
            momentum = states[name].get("momentum", {})
            if kind == "wall":
                texts[name] = _wall(momentum)
            elif is_constant(momentum):
                texts[name] = _opening(solver, mesh, name)
    return "\n".join(
        f"(39 ({ids[name]} {kind} {name} 1)({texts.get(name, '')}))"
        for name, kind in mesh.zones.items()
    )


def _flags(switches: Mapping[str, Any]) -> str:
    return " ".join(f"({name} . {'#t' if on else '#f'})" for name, on in switches.items())


def _fluid(state: Mapping[str, Any]) -> str:
    switches = {name: state.get(group, {}).get(key) for name, (group, key) in CELL_SWITCHES.items()}
    return f"(material . {state.get('general', {}).get('material')}) {_flags(switches)}"


def _wall(momentum: Mapping[str, Any]) -> str:
    words = {value.lower() for _, value in _leaves(momentum.items()) if isinstance(value, str)}
    moves = "stationary wall" not in words
    return f"{_flags({'moving?': moves})} (shear-bc . {int('no slip' not in words)})"


def is_constant(momentum: Mapping[str, Any]) -> bool:
    """Whether every input is a number, and none a profile, function or expression."""
    return all(
        value == "value" if key == "option" else not isinstance(value, str)
        for key, value in _leaves(momentum.items())
        if key in ("option", "value")
    )


def _leaves(items: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    for key, value in items:
        if isinstance(value, dict):
            yield from _leaves(value.items())
        elif isinstance(value, list):
            yield from _leaves((key, item) for item in value)
        else:
            yield key, value


def _opening(solver: Solver, mesh: Mesh, zone: str) -> str:
    """What an inlet or outlet prescribes, from its faces: the settings vary with the release."""
    outlet = mesh.boundaries[zone] == "pressure-outlet"
    names = ("SV_P",) if outlet else VELOCITY[: mesh.dimension]
    if not set(names) <= set(solver.variables(zone)):
        return ""
    counts = {zone: mesh.face_zones[zone].count}
    values: Array = np.hstack([solver.read(name, counts)[zone] for name in names]).astype(float)
    if outlet:  # backflow lowers the pressure on its own faces only
        level = float(np.median(values))
        return f"(p . {level!r})" if np.mean(values == level) > 0.5 else ""
    if (velocity := uniform(values)) is None:
        return ""
    parts = (f"({axis} . {part!r})" for axis, part in zip("uvw", velocity, strict=False))
    return f"(velocity-spec . 1) {' '.join(parts)}"
