"""The paper's networks, which take (t, x, y) directly."""

import numpy as np
import torch
from torch import Tensor

from fluent_rom.flow.fields import Array
from fluent_rom.rom.jets import Layout, Trunk
from fluent_rom.rom.network import Network
from fluent_rom.rom.residual import State

SPACE_RATE, TIME_RATE = 0.7, 0.3  # the spread of the first wave numbers and frequencies, scaled


class Waves(torch.nn.Linear):
    """A first layer of sines. It takes rows of (x, y, t), and adds those of the derivatives."""

    def __init__(self, axes: int, width: int) -> None:
        super().__init__(axes + 1, width)
        torch.nn.init.normal_(self.weight[:, :axes], std=SPACE_RATE)
        torch.nn.init.normal_(self.weight[:, axes], std=TIME_RATE)
        torch.nn.init.uniform_(self.bias, -torch.pi, torch.pi)

    def forward(self, events: Tensor, layout: Layout) -> Tensor:  # type: ignore[override]
        phases, rates = torch.addmm(self.bias, events, self.weight.T), self.weight.T[:, None]
        values, rich = phases.sin(), slice(layout.plain, None)
        laplacian = values[rich] * -rates[:-1].square().sum(0)
        return torch.cat([values, (phases[rich].cos() * rates).flatten(0, 1), laplacian])


class SpaceTime(Network):
    def __init__(
        self,
        trunk: Trunk,
        *,
        levels: Array,
        origin: float,
        time_unit: float,
        dropout: float,
        generator: torch.Generator,
    ) -> None:
        super().__init__()
        self.trunk, self.origin, self.time_unit = trunk, origin, time_unit
        self.dropout, self.generator = dropout, generator
        self.head = torch.nn.Linear(trunk.entry.out_features, len(levels), bias=False)
        # Dropout's noise grows with what the layers must carry, so the fields' means bypass them.
        self.levels = torch.nn.Parameter(torch.tensor(levels, dtype=torch.float32))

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
        hidden = self.trunk(torch.cat([plain, rich]), layout)
        if self.training and self.dropout:
            # A point's derivatives share the mask of its value.
            chances = torch.empty_like(hidden[: layout.values]).uniform_(generator=self.generator)
            kept = chances >= self.dropout
            kept = torch.cat([kept, kept[layout.plain :].repeat(axes + 2, 1)])
            hidden = hidden * (kept.to(hidden) / (1 - self.dropout))
        values, jets = layout.split(self.head(hidden))
        fields = self.head.out_features
        jets = jets.view(axes + 3, *grid, fields).permute(0, 3, 1, 2)
        state = State(jets[0] + self.levels[:, None, None], jets[1 : axes + 1], jets[-1], jets[-2])
        return values.view(*readings.shape[:2], fields) + self.levels, state


def _events(sites: Tensor, readings: Tensor) -> Tensor:
    """Rows of (x, y, t) for each site at each of its readings."""
    return torch.cat([sites[:, None].expand(-1, readings.shape[1], -1), readings], 2).flatten(0, 1)
