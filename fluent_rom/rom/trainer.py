"""One network, its batches and its optimiser."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP
from torch import Tensor

from fluent_rom.rom.cluster import Cluster
from fluent_rom.rom.devices import HOST
from fluent_rom.rom.losses import Draws, Misfit, Residual
from fluent_rom.rom.network import Network
from fluent_rom.rom.recipe import Recipe

CHECK_EVERY = 50
WARM_UP, WARM_UP_SHARE = 50, 0.15  # steps, or this share of a shorter training
FIRST_WEIGHT = 0.03
LEAST_WEIGHT = 1e-4
MOST_PARTS = 4  # of a batch; with more ranks, it grows
LBFGS_SHARE = 0.3
LBFGS_BATCHES = 8
DATA_OUTLIER, RESIDUAL_OUTLIER = 10.0, 3.0


@dataclass(frozen=True, eq=False)
class Lesson:
    """What one network learns from, how often it draws each item, and what checks it."""

    misfit: Misfit
    chances: Tensor
    residual: Residual
    residual_chances: Tensor
    held_out: Misfit
    held_out_weights: Tensor
    scarce: bool  # few places, or a field without samples


class Trainer:
    def __init__(
        self,
        network: Network,
        lesson: Lesson,
        recipe: Recipe,
        rng: np.random.Generator,
        infers_viscosity: bool,
        cluster: Cluster,
    ) -> None:
        self.network, self.lesson, self.recipe, self.cluster = network, lesson, recipe, cluster
        enforced = lesson.residual.equations.continuity and recipe.residual_weight != 0
        parts = min(cluster.size, MOST_PARTS)
        sizes = recipe.batch // parts, recipe.residual_batch // parts * enforced
        self.data = Draws(cluster.shard(lesson.chances), sizes[0], rng, recipe.separable)
        self.points = Draws(cluster.shard(lesson.residual_chances), sizes[1], rng, recipe.separable)
        self.log_viscosity = lesson.chances.new_zeros(1, requires_grad=infers_viscosity)
        self.parameters = [*network.parameters(), *[self.log_viscosity] * infers_viscosity]
        self.optimiser: torch.optim.Optimizer = (
            SOAP(self.parameters, betas=(0.92, 0.98), weight_decay=0.0)
            if recipe.optimiser == "soap"
            else torch.optim.Adam(self.parameters, foreach=True)
        )
        self.weight = FIRST_WEIGHT if recipe.residual_weight is None else recipe.residual_weight
        self.steps, self.error = 0, np.inf
        self.history: list[tuple[int, float, float, float]] = []  # step, data, residual, held out
        self._sums, self._summed = lesson.chances.new_zeros(2), 0
        self._first_step = 0
        self._best = np.inf, self._weights()
        self._polish: tuple[torch.optim.LBFGS, tuple[Tensor, Tensor, Tensor]] | None = None

    def step(self, progress: float, rate: float) -> None:
        """One update. `progress` runs from 0 to 1, and `rate` scales the learning rate."""
        if self.recipe.optimiser == "adam, then l-bfgs" and progress > 1 - LBFGS_SHARE:
            self._second_order_step()
        else:
            self._polish = None
            self.network.train()
            warmth = min(
                max((self.steps - self._first_step + 1) / WARM_UP, progress / WARM_UP_SHARE), 1
            )
            self.optimiser.param_groups[0]["lr"] = self.recipe.learning_rate * warmth * rate
            self._loss(*self._draw())
            # Gradients shrink a thousandfold in a fit, and the optimiser's averages would lag.
            gradients = [p.grad for p in self.parameters if p.grad is not None]
            self.cluster.average(gradients)
            torch._foreach_div_(gradients, torch.nn.utils.get_total_norm(gradients) + 1e-30)
            self.optimiser.step()
        self.steps += 1
        if self._summed >= CHECK_EVERY:
            self.check()

    def _draw(self) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.data.next()
        points = self.points.next() if self.points.size else batch[:0]
        return batch, self.lesson.misfit.rows(batch, self.data.generator), points

    def _loss(self, batch: Tensor, rows: Tensor, points: Tensor, turn: int | None = None) -> Tensor:
        """The loss, with its gradient left on the parameters."""
        misfit, residual = self.lesson.misfit, self.lesson.residual
        turn = (self.steps if turn is None else turn) % len(residual.clocks)
        clock = residual.clocks[turn]
        predicted, state = self.network(
            misfit.sites[batch], misfit.readings(rows), residual.sites[points], clock
        )
        data = self.data.mean(batch, misfit.errors(predicted, rows), DATA_OUTLIER)
        equations = torch.zeros_like(data)
        if len(points):
            errors = residual.errors(state, points, turn, self.log_viscosity.exp())
            equations = self.points.mean(points, errors, RESIDUAL_OUTLIER)
        loss = data + self.weight * equations
        self.optimiser.zero_grad()
        loss.backward()
        self._sums += torch.stack([data, equations]).detach()
        self._summed += 1
        return loss.detach()

    def _second_order_step(self) -> None:
        """L-BFGS needs a loss that does not change: one large batch, and no dropout."""
        self.network.eval()
        if self._polish is None:
            parts = zip(*(self._draw() for _ in range(LBFGS_BATCHES)), strict=True)
            batch, rows, points = map(torch.cat, parts)
            lbfgs = torch.optim.LBFGS(
                self.parameters, max_iter=2, max_eval=6, line_search_fn="strong_wolfe"
            )
            self._polish = lbfgs, (batch, rows, points)
        lbfgs, fixed = self._polish
        lbfgs.step(lambda: self._loss(*fixed, turn=0))

    @torch.no_grad()
    def check(self) -> None:
        """Measure the held-out error, keep the best weights, and balance the two losses."""
        self.cluster.average([self._sums, *self.parameters])  # or round-off would part the ranks
        held_out = self.lesson.held_out
        rows = held_out.starts[:, None]
        self.network.eval()
        predicted = self.network.values(held_out.sites, held_out.readings(rows))
        self.error = float(held_out.errors(predicted, rows) @ self.lesson.held_out_weights)
        if self.error < self._best[0]:
            self._best = self.error, self._weights()
        if not self._summed:
            return
        data, equations = (self._sums / self._summed).tolist()
        self._sums, self._summed = self._sums.zero_(), 0
        self.history.append((self.steps, data, equations, self.error))
        if self.recipe.residual_weight is None and equations > 0:
            # Few or noisy samples lean on the equations; a solver that breaks them leans on data.
            balanced = self.recipe.balance * self.error / equations
            if not self.lesson.scarce:  # then a few unsampled cells make up the held-out error
                balanced = min(balanced, max(self.recipe.balance * data / equations, FIRST_WEIGHT))
            balanced = min(max(balanced, LEAST_WEIGHT), self.recipe.most_weight)
            self.weight = self.weight**0.8 * balanced**0.2

    def finish(self) -> None:
        """Go back to the best weights, unless the difference is within the check's own noise."""
        self.check()
        if not self.error < 1.5 * self._best[0]:
            self.error = self._best[0]
            self.network.load_state_dict(self._best[1])

    def _weights(self) -> dict[str, Tensor]:
        return {name: part.to(HOST, copy=True) for name, part in self.network.state_dict().items()}

    def state(self) -> dict[str, Any]:
        """The best weights so far, which another thread may read while this one trains."""
        return {
            "weights": {name: part.numpy() for name, part in self._best[1].items()},
            "log_viscosity": self.log_viscosity.item(),
            "steps": self.steps,
            "weight": self.weight,
            "history": list(self.history),
        }

    @torch.no_grad()
    def restore(self, state: dict[str, Any]) -> None:
        """The optimiser starts anew, and so warms up again."""
        self.network.load_state_dict({k: torch.tensor(v) for k, v in state["weights"].items()})
        self.log_viscosity.fill_(state["log_viscosity"])
        self.weight, self.history = state["weight"], state["history"]
        self.steps = self._first_step = state["steps"]
        self._best = np.inf, self._weights()
