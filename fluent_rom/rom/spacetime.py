"""The paper's networks, which take (t, x, y) directly."""

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.jets import Layout, Trunk
from fluent_rom.rom.network import Network
from fluent_rom.rom.residual import State


class SpaceTime(Network):
    def __init__(
        self,
        trunk: Trunk,
        *,
        fields: int,
        origin: float,
        time_unit: float,
        dropout: float,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.trunk, self.origin, self.time_unit = trunk, origin, time_unit
        self.dropout, self.generator = dropout, generator
        self.head = torch.nn.Linear(trunk.entry.out_features, fields, bias=False)

    def sites(self, points: Array) -> Array:
        return points

    def clock(self, times: Array) -> Array:
        return np.stack([(times - self.origin) / self.time_unit, np.ones(len(times))])[..., None]

    def forward(
        self, sites: Tensor, readings: Tensor, rich_sites: Tensor, rich_clock: Tensor
    ) -> tuple[Tensor, State]:
        axes, grid = sites.shape[1], (len(rich_sites), rich_clock.shape[1])
        plain = _events(sites, readings)
        rich = _events(rich_sites, rich_clock[0].expand(*grid, 1))
        layout = Layout(len(plain), len(rich), axes)
        slopes = plain.new_zeros(axes + 2, len(rich), axes + 1)
        slopes.diagonal(dim1=0, dim2=2).fill_(1)
        hidden = self.trunk(torch.cat([plain, rich, slopes.flatten(0, 1)]), layout)
        if self.training and self.dropout:
            # A point's derivatives share the mask of its value.
            chances = torch.empty_like(hidden[: layout.values]).uniform_(generator=self.generator)
            kept = chances >= self.dropout
            kept = torch.cat([kept, kept[layout.plain :].repeat(axes + 2, 1)])
            hidden = hidden * (kept.to(hidden) / (1 - self.dropout))
        values, jets = layout.split(self.head(hidden))
        fields = self.head.out_features
        jets = jets.view(axes + 3, *grid, fields).permute(0, 3, 1, 2)
        state = State(jets[0], jets[1 : axes + 1], jets[-1], jets[-2])
        return values.view(*readings.shape[:2], fields), state


def _events(sites: Tensor, readings: Tensor) -> Tensor:
    """Rows of (x, y, t) for each site at each of its readings."""
    return torch.cat([sites[:, None].expand(-1, readings.shape[1], -1), readings], 2).flatten(0, 1)
