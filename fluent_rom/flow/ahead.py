"""Read the next few snapshots of a series on other threads, while one is being used."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot

READERS = min(os.cpu_count() or 1, 3)  # each holds a snapshot

Wanted = Mapping[str | None, Sequence[str] | None]


def read_ahead(snapshots: Iterable[Snapshot], wanted: Wanted) -> Iterator[Snapshot]:
    """The same snapshots in the same order. `wanted` names the fields of each zone that will be
    asked for, or None for all; other fields are still read on demand.
    """
    pending: deque[Snapshot | Future[Snapshot]] = deque()

    def next_up() -> Snapshot:
        first = pending.popleft()
        return first.result() if isinstance(first, Future) else first

    with ThreadPoolExecutor(READERS) as pool:
        for snapshot in snapshots:
            # The caller's own thread reads the first, and may have its files at hand already.
            ahead = pending and snapshot.reads_in_parallel
            pending.append(pool.submit(_Fetched, snapshot, wanted) if ahead else snapshot)
            while len(pending) > READERS * snapshot.reads_in_parallel:
                yield next_up()
        while pending:
            yield next_up()


class _Fetched(Snapshot):
    def __init__(self, source: Snapshot, wanted: Wanted) -> None:
        self.source = source
        self.held: dict[tuple[str, str | None], Array] = {}
        self.time, self.step, self.monitors = source.time, source.step, source.monitors
        for zone, names in wanted.items():
            with suppress(InputError):  # which comes again if the field is really asked for
                for name in source.names(zone):
                    if names is None or name in names:
                        self.held[name, zone] = source.field(name, zone)

    @property
    def geometry(self) -> Geometry:
        return self.source.geometry

    def names(self, zone: str | None = None) -> list[str]:
        return self.source.names(zone)

    def field(self, name: str, zone: str | None = None) -> Array:
        held = self.held.get((name, zone))
        return self.source.field(name, zone) if held is None else held

    def node_values(self) -> Mapping[str, Array]:
        return self.source.node_values()

    def live_cells(self) -> Array | None:
        return self.source.live_cells()
