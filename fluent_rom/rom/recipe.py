"""The settings of each network method. They are the same for every flow."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    separable: bool = True
    members: int = 2  # networks, trained side by side and averaged
    width: int = 96
    blocks: int = 2
    shortcuts: bool = True
    bumps: int = 384
    dropout: float = 0.0
    shares_samples: bool = True  # or else each member has a random group of its own

    batch: int = 896
    residual_batch: int = 288
    residual_times: int = 24
    residual_weight: float | None = None  # None: balanced against the held-out error
    balance: float = 0.8
    most_weight: float = 0.5

    optimiser: Literal["soap", "adam", "adam, then l-bfgs"] = "soap"
    learning_rate: float = 0.012


_PLAIN = {
    "separable": False,
    "width": 64,
    "blocks": 4,
    "batch": 1024,
    "residual_batch": 128,
    "residual_times": 8,
    "optimiser": "adam, then l-bfgs",
    "learning_rate": 0.005,
}
RECIPES = {
    "respinn": Recipe(),
    "paper": Recipe(**_PLAIN, members=3, dropout=0.3, shares_samples=False, residual_weight=75),  # type: ignore[arg-type]
    "pinn": Recipe(**_PLAIN, members=1, shortcuts=False, residual_weight=150),  # type: ignore[arg-type]
}
