"""Setting a session's solution to a flow, as the place for Fluent to start from."""

from itertools import count
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, primitive
from fluent_rom.flow.flow import Flow
from fluent_rom.live.matching import places
from fluent_rom.live.mesh import fluid_zones
from fluent_rom.live.solver import Solver
from fluent_rom.read.solution import FIELDS
from fluent_rom.write.fluent import SOLVED

BACKUP = "before-push"

Values = dict[str, dict[str, Array]]  # by variable and zone


def push(flow: Flow, session: Any, time: float | None = None) -> str:
    """Overwrite Fluent's solution with `flow` at `time`, by default its last.

    The cells must be the same, in any order. Fluent first saves its case and data in its working
    folder, under a new name, which is returned. Its flow time stays as it is.
    """
    solver = Solver(session)
    solver.check_ready()
    values = in_fluents_order(flow, time, solver)
    backup = save(solver, BACKUP)
    try:
        send(solver, values)
    except InputError as error:
        raise InputError(f"{error} To undo the push, read the case and data {backup}.") from None
    return backup


def send(solver: Solver, values: Values) -> None:
    """Write the values, and read them back."""
    for variable, parts in values.items():
        solver.write(variable, parts)
    for variable, parts in values.items():
        back = solver.read(variable, {zone: len(part) for zone, part in parts.items()})
        if not all(np.array_equal(back[zone].ravel(), parts[zone]) for zone in parts):
            raise InputError(f"Fluent did not keep the {FIELDS[variable]} that it was sent.")


def in_fluents_order(flow: Flow, time: float | None, solver: Solver) -> Values:
    """What to send. The client would send any length, type or NaN."""
    snapshot, owner, cells = flow.snapshot(time), flow.name, fluid_zones(solver.zones())
    centres, dimension = snapshot.geometry.centres, 3 if solver.evaluate("(rp-3d?)") else 2
    positions = np.concatenate(list(solver.read("SV_CENTROID", cells).values()))
    rows = places(centres, positions) if centres.shape[1] == dimension else None
    if rows is None:
        raise InputError(
            f"The {len(centres):,} cells of {owner} are not Fluent's {len(positions):,}. "
            "For another mesh, write an .ip file and let Fluent interpolate it."
        )
    rows_of = dict(zip(cells, np.split(rows, np.cumsum(list(cells.values()))[:-1]), strict=True))
    offered = [solver.variables(zone) for zone in cells]
    values = {}
    for variable, name in FIELDS.items():
        shared = snapshot.has([name]) and all(variable in known for known in offered)
        if name in primitive(dimension) or (name in SOLVED and shared):
            with np.errstate(over="ignore"):
                field: Array = snapshot.field(name).astype(offered[0][variable][1])
            if field.shape != rows.shape or not np.isfinite(field).all():
                raise InputError(f"{owner} lacks a finite {name} in some cell. Nothing was sent.")
            values[variable] = {zone: field[part] for zone, part in rows_of.items()}
    return values


def save(solver: Solver, prefix: str, with_data: bool = True) -> str:
    """Have Fluent save its case in its working folder under a new name, and return that."""

    def exists(stem: str) -> list[bool]:
        return [solver.evaluate(f'(file-exists? "{stem}.{kind}.h5")') for kind in ("cas", "dat")]

    stem = next(f"{prefix}-{n}" for n in count(1) if not any(exists(f"{prefix}-{n}")))
    solver.setting("file.write_case" + "_data" * with_data)(file_name=f"{stem}.cas.h5")
    if exists(stem) != [True, with_data]:
        raise InputError(
            f"Fluent did not save {stem}.cas.h5{' with its data' * with_data}, so nothing was "
            "changed. Check that its working folder can be written to."
        )
    return f"{stem}.cas.h5"
