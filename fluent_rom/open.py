"""The front door: files or a running Fluent, to a Case."""

from os import PathLike
from pathlib import Path
from typing import Any

from fluent_rom.flow.case import Case


def open_case(source: Any, **overrides: Any) -> Case:
    """Open a Fluent folder, one file in it, or the present solution of a PyFluent session.

    These keywords, in SI units, replace what Fluent says: `density`, `viscosity`, `time_step`,
    `inlet_speed`, `body`, `reference_density`, `reference_velocity`, `reference_area`,
    `reference_length`, `reference_depth`, `reference_pressure`, and a spring-mounted body's
    `mass`, `damping`, `stiffness` (in 2-D per metre of depth) and `rest_position`. For files, `run`
    picks one of several runs by name or number, and `case_file` names the case that goes with the
    data.
    """
    if isinstance(source, str | PathLike):
        from fluent_rom.read import folder

        return folder.open_case(Path(source), **overrides)
    from fluent_rom.live.present import open_session

    return open_session(source, **overrides)
