"""PyFluent's calls, with their silent failures turned into errors."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from math import isclose
from operator import attrgetter
from typing import Any

import numpy as np

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array, components
from fluent_rom.live.connection import pyfluent, reason

POLL_SECONDS = 0.2

Setting = tuple[str | int, ...]  # a path in the settings, with zone names and list indices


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
        self.check_idle()

    def check_idle(self) -> None:
        if self.is_calculating():
            raise InputError("Fluent is calculating. Wait for it, or record with --follow.")

    def is_calculating(self) -> bool:
        if not self.evaluate("(data-valid?)"):  # the query may be inactive without a solution
            return False
        return bool(self.setting("solution.run_calculation.iterating")())

    def has_case(self) -> bool:
        with self.asking("tell whether it has a case") as session:
            return session.settings.file.write_case.is_active()

    def moves_its_mesh(self) -> bool:
        zones = self.state(("setup", "cell_zone_conditions", "fluid")).values()
        sliding = any(zone.get("mesh_motion", {}).get("enable") for zone in zones)
        with self.asking("tell whether its mesh moves") as session:
            scheme = session.scheme
            return sliding or (scheme.is_defined("sg-dynmesh?") and scheme.eval("(sg-dynmesh?)"))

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
            _awaited(run.dual_time_iterate, time_step_count=steps, max_iter_per_step=limit)

    def iterate(self, count: int) -> None:
        with self.asking("iterate") as session:
            _awaited(session.settings.solution.run_calculation.iterate, iter_count=count)

    def setting(self, path: str) -> Callable[..., Any]:
        """A setting or command by its dotted path. Call it to read or run it."""

        def call(**arguments: Any) -> Any:
            with self.asking(f"answer {path}") as session:
                return attrgetter(path)(session.settings)(**arguments)

        return call

    def state(self, setting: Setting) -> Any:
        with self.asking(f"send {_named(setting)}"):
            return self._find(setting).get_state()

    def change(self, setting: Setting, value: float | str) -> None:
        """Set a value and read it back: Fluent may clip it, or only print its complaint."""
        with self.asking(f"set {_named(setting)} to {value}"):
            found = self._find(setting)
            found.set_state(value)
            kept = found.get_state()
        if not _same(kept, value):
            raise InputError(
                f"Fluent has {_named(setting)} at {kept} after it was set to {value}. "
                "Check that the value is allowed."
            )

    def stop_autosave(self) -> None:
        with self.asking("find its autosave") as session:
            older = "auto_save" in session.settings.file.child_names  # up to 2025 R2
        place = ("file",) if older else ("solution", "calculation_activity")
        if self.state(setting := (*place, "auto_save", "data_frequency")):
            self.change(setting, 0)

    def _find(self, setting: Setting) -> Any:
        found = self.session.settings
        for key in setting:
            is_part = key in getattr(type(found), "child_names", ())  # or else a name or an index
            found = getattr(found, str(key)) if is_part else found[key]
        return found


def _awaited(command: Callable[..., Any], **arguments: int) -> None:
    """Run a long command on another thread: Ctrl-C within gRPC can leave its channel locked."""
    thread = ThreadPoolExecutor(1)
    running = thread.submit(command, **arguments)
    thread.shutdown(wait=False)
    while not running.done():
        wait([running], POLL_SECONDS)
    running.result()


def _named(setting: Setting) -> str:
    return "/".join(map(str, setting))


def _same(kept: Any, sent: float | str) -> bool:
    if isinstance(sent, str):
        return str(kept).replace(" ", "") == sent.replace(" ", "")
    return isinstance(kept, int | float) and isclose(kept, sent, rel_tol=1e-6, abs_tol=1e-30)


def _whole(values: Array | None, count: int, what: str, zone: str) -> Array:
    if values is None or not values.size or values.size % count:
        raise InputError(
            f"Fluent's reply with {what} of {zone} is cut short, or the zone has changed. "
            "Check the connection and try again."
        )
    return values.reshape(count, -1)
