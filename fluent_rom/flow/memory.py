"""A snapshot whose values are already in memory."""

from collections.abc import Mapping

from fluent_rom.flow.errors import unknown
from fluent_rom.flow.fields import Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.snapshot import Snapshot


class ArraySnapshot(Snapshot):
    """`values[zone][name]`, with the zone None for the fluid cells."""

    def __init__(
        self,
        geometry: Geometry,
        time: float,
        values: Mapping[str | None, Mapping[str, Array]],
        step: int | None = None,
    ) -> None:
        self._geometry, self.time, self.step, self._values = geometry, time, step, values

    @property
    def geometry(self) -> Geometry:
        return self._geometry

    def names(self, zone: str | None = None) -> list[str]:
        return list(self._values.get(zone, ()))

    def field(self, name: str, zone: str | None = None) -> Array:
        if name not in self.names(zone):
            raise unknown(f"Zone {zone}" if zone else "The fluid", "field", name, self.names(zone))
        return self._values[zone][name]
