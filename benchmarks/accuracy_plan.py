"""The rows of each table of the accuracy benchmark."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flows import HOME

PEER = "DeepXDE, Fourier features, periodic in time"


@dataclass(frozen=True)
class Row:
    protocol: str
    contender: str = "respinn"
    budget: int = 180
    seeds: int = 1
    cores: int = 1

    def path(self, seed: int) -> Path:
        name = f"{self.protocol}_{self.contender}_{self.budget}s_{self.cores}cores_{seed}.json"
        return HOME / "results" / name

    def results(self) -> list[dict[str, Any]]:
        paths = map(self.path, range(self.seeds))
        return [json.loads(path.read_text("utf-8")) for path in paths if path.exists()]


ABLATIONS = ("no finish on the mesh", "no residual", "no skip connections", "Adam only")
TABLES = {
    "budgets": [
        *(Row("paper", budget=budget, seeds=3, cores=2) for budget in (20, 120)),
        Row("paper", budget=300, cores=2),
        *(Row("paper", budget=budget, seeds=3) for budget in (20, 120)),
        Row("paper", budget=300),
    ],
    "methods": [
        *(Row("paper", name, 120, 3) for name in ("respinn", "paper", "pinn", PEER, "PyDMD")),
        *(Row("paper", f"DeepXDE, {name}", 120) for name in ("plain", "Fourier features")),
        *(Row("paper", name, 420) for name in ("paper", "pinn")),
        Row("paper", PEER, 20, 3),
        Row("paper", PEER, 300),
    ],
    "full fields": [
        Row("full fields", budget=300),
        *(Row("full fields", name, 300, 3) for name in ("pod", "PyDMD")),
    ],
    "ablations": [Row("paper", name, 30, 3) for name in ("respinn", *ABLATIONS)],
    "other flows": [
        Row("no wall shear", budget=300),
        *(Row(name, budget=120) for name in ("ellipse", "Re 180")),
    ],
    "hard cases": [
        *map(Row, ("100 probes", "100 proposed probes", "40 probes", "noise", "no pressure")),
        *map(Row, ("viscosity", "start-up", "settled", "3-D", "aerofoil")),
    ],
    "vibration": [
        *(Row(name, budget=300) for name in ("vibration", "other stiffness")),
        *(Row("vibration", name, 120) for name in ("paper", "pinn")),
    ],
}
