"""Several runs of one problem, and the parameters that tell them apart."""

from dataclasses import dataclass, field, replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING

from fluent_rom.flow.case import Case

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False)
class Designs:
    """`table` has a row for each of `cases`, indexed by its name, and a column a parameter."""

    name: str
    table: "pd.DataFrame"
    cases: list[Case]
    notes: list[str] = field(default_factory=list)
    files: tuple[Path, ...] = ()  # the table if the parameters come from one, then those of `data`
    data: "list[pd.DataFrame]" = field(default_factory=list)  # for each case, as from `read_table`

    @property
    def sources(self) -> tuple[Path, ...]:
        return (*self.files, *(path for case in self.cases for path in case.sources))

    def without(self, *names: str) -> "Designs":
        """The other designs, so that those named can test a model."""
        table = self.table.drop(index=list(names))
        rows = self.table.index.get_indexer(table.index)
        cases, data = [self.cases[i] for i in rows], [self.data[i] for i in rows if self.data]
        return Designs(self.name, table, cases, list(self.notes), self.files, data)

    def between(self, start: float | None, until: float | None) -> "Designs":
        """The same designs with the snapshots of one window in flow time."""
        first, last = -inf if start is None else start, inf if until is None else until
        cases = [
            Case(
                case.name,
                case.geometry,
                case.conditions,
                [s for s in case.stored if case.conditions.steady or first <= s.time <= last],
                histories=case.histories if until is None else None,
                notes=case.notes,
                sources=case.sources,
            )
            for case in self.cases
        ]
        data = [
            rows[rows["flow-time"].between(first, last)] if "flow-time" in rows else rows
            for rows in self.data
        ]
        return replace(self, cases=cases, data=data)
