"""Files that Fluent reads: a whole field to start from, and a profile for one boundary."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import PRESSURE, Array, components
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.snapshot import Snapshot

# An interpolation file holds solved variables only, and has names of its own for some.
SOLVED = {
    **{name: name for name in (PRESSURE, *components("velocity", 3), "temperature")},
    "turb-kinetic-energy": "k",
    "turb-diss-rate": "epsilon",
    "specific-diss-rate": "omega",
}
VALUES_PER_PASS = 1 << 16


def write_interpolation(path: Path, snapshot: Snapshot) -> None:
    """Write version 3 (text) with the points in cell order."""
    names = [name for name in SOLVED if snapshot.has([name])]
    if not names:
        raise InputError("The flow has no pressure or velocity for Fluent to start from.")
    centres = snapshot.geometry.centres
    header = [3, centres.shape[1], len(centres), len(names), *(SOLVED[name] for name in names)]
    with path.open("w", encoding="ascii", newline="\n") as file:
        print(*header, sep="\n", file=file)
        for values in (*centres.T, *map(snapshot.field, names)):
            _write_list(file, "(", values)


def write_profile(path: Path, flow: Flow, snapshots: Iterable[Snapshot], zone: str) -> list[str]:
    """Write the values on each face at one time, or the zone's mean at several; return notes."""
    notes: dict[str, None] = {}
    means: list[dict[str, float]] = []
    for snapshot in snapshots:
        surface = snapshot.geometry.surface(zone)
        values = _face_values(flow, snapshot, zone, notes)
        weights = surface.sizes * (surface.centres[:, 1] if flow.conditions.axisymmetric else 1)
        mean = {name: np.average(on_faces, weights=weights) for name, on_faces in values.items()}
        means.append({"time": snapshot.time} | mean)
    if len(means) == 1:
        kind = f"point {len(surface.centres)}"
        columns = dict(zip("xyz", surface.centres.T, strict=False)) | values
    else:
        kind = f"transient {len(means)} 0"
        shared = [name for name in means[0] if all(name in mean for mean in means)]
        columns = {name: np.array([mean[name] for mean in means]) for name in shared}
        notes[f"A transient profile is uniform in space: it holds the area mean of {zone}."] = None
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(f"(({_symbol(f'rom-{zone}')} {kind})\n")
        for name, column in columns.items():
            _write_list(file, f"({_symbol(name)}\n", column)
        file.write(")\n")
    return list(notes)


def profile_zone(flow: Flow, path: Path) -> str:
    """The boundary that the file is named after, or else the only inlet."""
    boundaries = flow.geometry.boundaries
    inlets = [name for name, kind in boundaries.items() if kind.endswith("inlet")]
    if path.stem in boundaries:
        return path.stem
    if len(inlets) != 1:
        known = ", ".join(boundaries) or "none"
        raise InputError(f"{path.name} needs --zone. The boundaries of {flow.name} are: {known}.")
    return inlets[0]


def journal(path: Path) -> list[str]:
    """The lines that load an .ip or a .prof file in Fluent's console."""
    quoted = '"' + re.sub(r'(["\\])', r"\\\1", path.absolute().as_posix()) + '"'
    if path.suffix.lower() == ".ip":
        return ["/solve/initialize/initialize-flow", f"/file/interpolate/read-data {quoted}"]
    return [f"/file/read-profile {quoted}"]


def _face_values(
    flow: Flow, snapshot: Snapshot, zone: str, notes: dict[str, None]
) -> dict[str, Array]:
    """Each field from the zone itself, else from its condition, else from the cells beside it."""
    values = {name: snapshot.field(name, zone) for name in snapshot.names(zone)}
    count, mesh = len(snapshot.geometry.surface(zone).centres), snapshot.mesh
    if boundary := flow.conditions.boundaries.get(zone):
        fixed = zip(components("velocity", 3), boundary.velocity or (), strict=False)
        for name, value in (*fixed, (PRESSURE, boundary.pressure)):
            if value is not None:
                values.setdefault(name, np.full(count, value))
    borrowed = [name for name in SOLVED if name not in values and snapshot.has([name])]
    if borrowed and mesh is not None:
        values |= {name: snapshot.field(name)[mesh.adjacent(zone)] for name in borrowed}
        notes[f"{zone} stores no {', '.join(borrowed)}: the cells beside it supply them."] = None
    if not values:
        raise InputError(f"{flow.name} has no values on {zone}. Add its data files.")
    return values


def _symbol(name: str) -> str:
    """Fluent takes lower-case names of under 64 characters, and reads them as Scheme."""
    return re.sub(r"[^a-z0-9_.-]", "-", name.lower())[:63]


def _write_list(file: TextIO, opening: str, values: Array) -> None:
    file.write(opening)
    for first in range(0, len(values), VALUES_PER_PASS):
        file.write("\n".join(map(repr, values[first : first + VALUES_PER_PASS].tolist())) + "\n")
    file.write(")\n")
