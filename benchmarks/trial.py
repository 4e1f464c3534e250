"""Run one fit of the accuracy benchmark in this process, and print its figures as JSON.

    python benchmarks/trial.py PROTOCOL CONTENDER BUDGET SEED [DEVICE]

The budget counts from the start of the process, so it includes imports and reading.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

STARTED = time.monotonic()
FIELDS = ("x-velocity", "y-velocity", "pressure")


def fit(protocol: str, contender: str, budget: float, seed: int, device: str = "cpu") -> Any:
    from trials import METHODS, PROTOCOLS

    import fluent_rom as fr

    case, options = PROTOCOLS[protocol].given(seed)
    if contender not in METHODS:
        from peers.adapter import fit_peer

        return fit_peer(contender, case, options.get("samples"), STARTED + budget, seed)
    if contender in ("paper", "pinn"):
        options.pop("infer", None)
    left = max(STARTED + budget - time.monotonic(), 1e-3)
    return fr.fit(case, method=METHODS[contender], budget=left, seed=seed, device=device, **options)


def measure(name: str, model: Any) -> dict[str, Any]:
    from flows import folder, true_values
    from trials import PROTOCOLS

    import fluent_rom as fr

    result: dict[str, Any] = {"seconds": time.monotonic() - STARTED, "memory": _peak_memory()}
    protocol, card = PROTOCOLS[name], model.card
    truth = fr.open_case(folder(protocol.flow))
    scored, later = truth.times[protocol.scored], truth.times[protocol.snapshots :]
    errors = fr.score(model, truth, scored).errors
    if len(later):
        errors |= {k: v for k, v in fr.score(model, truth, later).errors.items() if k not in FIELDS}
    held_out = card.get("held_out", {})
    stage = "settled" if scored >= card.get("settles", 0) else "start-up"
    true = true_values(protocol.flow)
    inferred = {
        name: abs(value / true[name] - 1) for name, value in card.get("inferred", {}).items()
    }
    return result | {
        "errors": errors | inferred,
        "last": fr.score(model, truth, truth.times[-1]).errors,
        "stated": held_out.get("stages", {}).get(stage, held_out.get("errors", {})),
        "steps": [card.get("steps"), card.get("mesh_steps")],
        "predict": min(_seconds_to_predict(model, scored) for _ in range(9)),
        "bytes": card.get("bytes") or _file_size(model),
    }


def _peak_memory() -> float:
    if sys.platform == "win32":
        return float("nan")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def _seconds_to_predict(model: Any, flow_time: float) -> float:
    started = time.perf_counter()
    model.snapshot(flow_time).fields(FIELDS)
    return time.perf_counter() - started


def _file_size(model: Any) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        model.save(path := Path(scratch, "model.rom"))
        return path.stat().st_size


if __name__ == "__main__":
    protocol, contender, budget, seed, *device = sys.argv[1:]
    model = fit(protocol, contender, float(budget), int(seed), *device)
    print(json.dumps(measure(protocol, model)))
