"""The settings of each network method. They are the same for every flow."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    name: str = "respinn"
    separable: bool = True
    members: int = 2  # networks, trained side by side and averaged
    width: int = 96
    blocks: int = 2
    shortcuts: bool = True
    bumps: int = 384
    dropout: float = 0.0

    batch: int = 896
    residual_batch: int = 288
    residual_times: int = 24
    residual_weight: float | None = None  # None: balanced against the held-out error
    balance: float = 0.8
    most_weight: float = 0.5

    optimiser: Literal["soap", "adam", "adam, then l-bfgs"] = "soap"
    learning_rate: float = 0.012
    polish: bool = True  # by finite volumes, on the mesh


# The paper gives its weights no units. With lengths in diameters they leave a uniform stream.
RESIDUAL_LENGTH = 0.02  # in body lengths
PINN = Recipe(
    name="pinn",
    separable=False,
    members=1,
    width=64,
    blocks=3,
    shortcuts=False,
    batch=768,
    residual_batch=48,
    residual_times=4,
    residual_weight=150 * RESIDUAL_LENGTH**2,
    optimiser="adam, then l-bfgs",
    learning_rate=0.01,
    polish=False,
)
PAPER = replace(
    PINN,
    name="paper",
    members=3,
    shortcuts=True,
    dropout=0.3,
    batch=640,
    residual_batch=24,
    residual_weight=75 * RESIDUAL_LENGTH**2,
)
MOVING_DROPOUT = 0.5  # the paper's, for its vibrating cylinder
RECIPES = {recipe.name: recipe for recipe in (Recipe(), PAPER, PINN)}
