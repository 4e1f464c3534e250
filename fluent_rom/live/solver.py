"""PyFluent's calls, with their silent failures turned into errors."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components
from fluent_rom.live.connection import pyfluent, reason


@dataclass(frozen=True)
class Clock:
    time: float
    step: int
    size: float


@dataclass(frozen=True)
class ZoneInfo:
    id: int
    kind: str
    count: int
    of_cells: bool


class Solver:
    """A solver session. It stays its owner's: nothing here closes it."""

    def __init__(self, session: Any) -> None:
        if not hasattr(session, "is_active"):
            raise InputError(
                f"A {type(session).__name__} is not a PyFluent session. Give what "
                "connect_to_fluent or launch_fluent returned."
            )
        self.client, self.session = pyfluent(), session
        self.check_alive()
        self._password = session.connection_properties.password
        if not hasattr(session.fields, "solution_variable_data"):
            raise InputError("Fluent is in meshing mode. Switch it to the solver.")

    def check_alive(self) -> None:
        if not self.session.is_active():
            raise InputError("The connection to Fluent is lost or closed. Connect again.")

    @contextmanager
    def asking(self, what: str) -> Iterator[Any]:
        """Yield the session. Its errors are of a dozen types, and all become one."""
        try:
            yield self.session
        except InputError:
            raise
        except Exception as error:
            cause = reason(error, self._password)
            if not self.session.is_active():
                raise InputError(
                    f"The connection to Fluent is lost ({cause}). Start it and connect again."
                ) from None
            raise InputError(f"Fluent could not {what}: {cause}. See its console.") from None

    def evaluate(self, expression: str) -> Any:
        with self.asking(f"evaluate {expression}") as session:
            return session.scheme.eval(expression)

    def clock(self) -> Clock:
        time, step, size = (
            self.evaluate(f"(rpgetvar '{name})")
            for name in ("flow-time", "time-step", "physical-time-step")
        )
        return Clock(float(time), int(step), float(size))

    def check_ready(self) -> None:
        """Refuse a solution that is absent, or that changes while it is read."""
        if not self.evaluate("(data-valid?)"):
            raise InputError("Fluent has no solution. Initialise the case or read its data.")
        with self.asking("tell whether it is calculating") as session:
            if session.settings.solution.run_calculation.iterating():
                raise InputError("Fluent is calculating. Wait for it, or record with --follow.")

    def zones(self) -> dict[str, ZoneInfo]:
        """The zones that are not empty."""
        with self.asking("list its zones") as session:
            info = session.fields.solution_variable_info.get_zones_info()
            zones = {name: info[name] for name in info.zone_names}
        return {
            name: ZoneInfo(zone.zone_id, zone.zone_type, zone.count, zone.is_cell_thread)
            for name, zone in zones.items()
            if zone.count
        }

    def variables(self, zone: str) -> dict[str, tuple[int, type]]:
        """Width and number type by storage name. Several zones would give only what they share."""
        with self.asking(f"list the variables of {zone}") as session:
            info = session.fields.solution_variable_info.get_variables_info(zone_names=[zone])
            return {n: (info[n].dimension, info[n].field_type) for n in info.solution_variables}

    def read(self, variable: str, counts: Mapping[str, int]) -> dict[str, Array]:
        """A variable on zones of these sizes, as (cell or face, component) in partition order."""
        if not counts:
            return {}
        with self.asking(f"send {variable}") as session:
            reply = session.fields.solution_variable_data.get_data(variable, list(counts))
        return {zone: _whole(reply[zone], count, variable, zone) for zone, count in counts.items()}

    def write(self, variable: str, values: Mapping[str, Array]) -> None:
        with self.asking(f"take {variable}") as session:
            session.fields.solution_variable_data.set_data(variable, dict(values))

    def wall_stress(self, zone: str, count: int, dimension: int) -> tuple[Array, Array]:
        """Face centres and the shear stress there, from the wall's surface."""
        client, names = self.client, components("wall-shear", dimension)
        with self.asking(f"send the wall shear of {zone}") as session:
            ask = session.fields.field_data.get_field_data
            kinds = [client.SurfaceDataType.FacesCentroid]
            surface = ask(client.SurfaceFieldDataRequest(surfaces=[zone], data_types=kinds))[zone]
            parts = [
                ask(client.ScalarFieldDataRequest(surfaces=[zone], field_name=n, node_value=False))
                for n in names
            ]
        stress = np.hstack([_whole(part[zone], count, "wall shear", zone) for part in parts])
        return _whole(surface.face_centroids, count, "the centres", zone), stress

    def advance(self, steps: int) -> None:
        """Solve time steps with the case's own step size and iteration limit."""
        with self.asking("advance") as session:
            run = session.settings.solution.run_calculation
            controls = run.parameters if "parameters" in run.child_names else run.transient_controls
            limit = controls.max_iter_per_time_step()
            run.dual_time_iterate(time_step_count=steps, max_iter_per_step=limit)

    def setting(self, path: str) -> Callable[..., Any]:
        """A setting or command by its dotted path. Call it to read or run it."""

        def call(**arguments: Any) -> Any:
            with self.asking(f"answer {path}") as session:
                return attrgetter(path)(session.settings)(**arguments)

        return call


def _whole(values: Array | None, count: int, what: str, zone: str) -> Array:
    if values is None or not values.size or values.size % count:
        raise InputError(
            f"Fluent's reply with {what} of {zone} is cut short, or the zone has changed. "
            "Check the connection and try again."
        )
    return values.reshape(count, -1)
