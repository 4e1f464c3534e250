"""What `record` and `run` share: the options of a remote Fluent, and letting go of it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from cyclopts import Group, Parameter

REMOTE = Parameter(group=Group.create_ordered("Fluent on another machine"))


@contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """A scheduler's SIGTERM must release Fluent as Ctrl-C does."""
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, usual)
