"""Running Fluent sessions: the only code that knows PyFluent, which it imports on first use."""

from fluent_rom.live.batch import run_designs
from fluent_rom.live.connection import attach
from fluent_rom.live.driving import following, record
from fluent_rom.live.handback import push

__all__ = ["attach", "following", "push", "record", "run_designs"]
