"""Join the models of a start-up and of the settled flow that follows it."""

from typing import Any

import numpy as np

from fluent_rom.flow.fields import Array
from fluent_rom.rom.basis import Staged
from fluent_rom.rom.model import Model, Modes


def joined(early: Model, late: Model) -> Model:
    """`late` from its first time on, unchanged, and `early` before."""
    switch = float(late.times[0])
    counts = [model.basis(late.times[:1]).shape[1] for model in (early, late)]

    def both(first: Modes, second: Modes) -> Modes:
        parts = [_padded(m.shapes, count) for m, count in zip((first, second), counts, strict=True)]
        parts[0][0] += first.level - second.level
        return Modes(np.vstack(parts), second.level)

    modes = {
        zone: {name: both(early.modes[zone][name], own) for name, own in named.items()}
        for zone, named in late.modes.items()
    }
    motions = [model.motion for model in (early, late) if model.motion is not None]
    stages = {"start-up": early.card["held_out"], "settled": late.card["held_out"]}
    arrays = dict(late.arrays)
    for name in {"seen_cells", "sample_points"} & arrays.keys():
        arrays[name] = early.arrays[name]
    return Model(
        late.name,
        late.geometry,
        late.conditions,
        method=late.method,
        times=early.times,
        basis=Staged(early.basis, late.basis, switch),  # type: ignore[arg-type]
        modes=modes,
        motion=np.concatenate(motions) if motions else None,
        card=late.card
        | {"settles": switch, "held_out": _pooled(stages, float(np.mean(early.times < switch)))}
        | {"interrupted": early.card["interrupted"]},
        arrays=arrays,
        notes=list(dict.fromkeys([*late.notes, *early.notes])),
        sources=late.sources,
    )


def _padded(shapes: Array, count: int) -> Array:
    return np.pad(shapes, [(0, count - len(shapes)), (0, 0)])


def _pooled(stages: dict[str, dict[str, Any]], share: float) -> dict[str, Any]:
    """Errors over all times, of which the start-up has `share`."""
    early, late = stages.values()

    def pooled(key: str) -> dict[str, float]:
        shared = [name for name in late[key] if name in early[key]]
        squares = {n: share * early[key][n] ** 2 + (1 - share) * late[key][n] ** 2 for n in shared}
        return {name: square**0.5 for name, square in squares.items()}

    card = late | {
        key: pooled(key) for key, value in early.items() if key.endswith("errors") and key in late
    }
    return card | {
        "on": f"{early['on']}, and for the settled flow {late['on']}",
        "failed": early["failed"] or late["failed"],
        "stages": {name: stage["errors"] for name, stage in stages.items()},
    }
