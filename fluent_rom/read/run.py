"""The things in a folder that can be opened as a Case."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.read.overrides import Overrides


@dataclass(frozen=True)
class Request:
    overrides: Overrides
    histories: Mapping[str, pd.DataFrame]
    listing: bool = False  # nothing will be computed from the geometry


class NoClockError(InputError):
    """A series is numbered by step, and nothing tells the time step."""


class Run(ABC):
    """One time series, one steady solution, or a mesh without data."""

    @property
    @abstractmethod
    def label(self) -> Path:
        """Its folder and the stem that its files share."""

    @property
    @abstractmethod
    def files(self) -> list[Path]: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of snapshots, as far as names and headers tell."""

    @property
    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def open(self, request: Request) -> Case: ...
