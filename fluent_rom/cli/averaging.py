"""The options that make `convert` and `view` take a statistic in place of the flow."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from fluent_rom.cli.options import parse_times
from fluent_rom.flow.errors import InputError

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Averaging:
    statistic: Annotated[
        Literal["mean", "rms", "phase"] | None,
        Parameter(help="The time mean, RMS or phase average, over --times or the settled cycles."),
    ] = None
    frequency: Annotated[
        float | None, Parameter(help="Of the cycles in Hz. By default it is found from the flow.")
    ] = None

    def applied(self, flows: "list[Flow]", times: str | None) -> "tuple[list[Flow], str | None]":
        """The flows to go on with, and their times: a statistic uses up `times`."""
        if self.statistic is None:
            if self.frequency is not None:
                raise InputError("--frequency belongs to a statistic. Add --statistic phase.")
            return flows, times
        from fluent_rom.flow.scores import paired
        from fluent_rom.flow.statistics import statistics

        if len(flows) == 2:
            flows = [paired(*flows), flows[1]]
        found = statistics(flows, self.statistic, parse_times(times), frequency=self.frequency)
        return list(found), None


AS_IT_IS = Averaging()
