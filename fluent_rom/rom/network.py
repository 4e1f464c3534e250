"""What training asks of every network: values and derivatives at places and times."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.residual import State


class Network(torch.nn.Module, ABC):
    """Positions and fields are scaled, and times are flow times in s.

    `sites` and `clock` do the work that depends on a position or a time alone, so that training
    does it once.
    """

    @abstractmethod
    def sites(self, points: Array) -> Array:
        """A row for each point."""

    @abstractmethod
    def clock(self, times: Array) -> Array:
        """A row for each time, and its rate of change in scaled time: (2, time, column)."""

    @abstractmethod
    def forward(
        self, sites: Tensor, readings: Tensor, rich_sites: Tensor, rich_clock: Tensor
    ) -> tuple[Tensor, State]:
        """Values as (site, time, field), for each site at its own `readings` of the clock, and
        the state as (..., rich site, time) at all the times of `rich_clock`.
        """

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array).to(next(self.parameters()))

    def values(self, sites: Tensor, readings: Tensor) -> Tensor:
        return self(sites, readings, sites[:0], readings.new_zeros(2, 0, readings.shape[-1]))[0]

    def state(self, sites: Tensor, clock: Tensor) -> State:
        return self(sites[:0], clock.new_zeros(0, 1, clock.shape[-1]), sites, clock)[1]
