"""Work done between time steps, while Fluent waits for it."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from fluent_rom.live.solver import Solver


@contextmanager
def between_steps(
    solver: Solver, on_step: Callable[[], None], on_end: Callable[[], None]
) -> Iterator[None]:
    """Call `on_step` after each time step and `on_end` after each calculation, on another thread.

    However the block ends, Fluent is not left waiting. The client only logs what they raise.
    """
    kinds, events = solver.client.SolverEvent, solver.session.events

    def register() -> list[str]:
        with solver.asking("report its time steps"):
            return [
                events.register_callback(kind, _calling(action))
                for kind, action in [
                    (kinds.CALCULATIONS_ENDED, on_end),
                    (kinds.TIMESTEP_ENDED, on_step),
                ]
            ]

    # Ctrl-C reaches the main thread alone, so it cannot cut either half short.
    with ThreadPoolExecutor(1) as thread:
        registered = thread.submit(register)
        try:
            registered.result()
            yield
        finally:
            thread.submit(_release, events, registered).result()


def _calling(action: Callable[[], None]) -> Callable[..., None]:
    # The client passes these two by name.
    return lambda session, event_info: action()


def _release(events: Any, registered: Future[list[str]]) -> None:
    """Unregister, and fill two gaps for which the client has no public call."""
    if registered.exception():
        return
    # After an error in Fluent it refuses every call, though Fluent may live on with the pause.
    state = events._fluent_error_state
    error = state.name, state.details
    state.clear()
    for name in registered.result():
        pause = events._sync_event_ids.get(name)
        with suppress(RuntimeError):  # Fluent is gone
            events.unregister_callback(name)
            if pause:  # it never answers a pause that began while it unregistered
                events._service.resume_on_solution_event(registration_id=pause)
    state.set(*error)
