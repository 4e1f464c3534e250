"""`fit`: a Case in, a Model out."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from fluent_rom.flow.case import Case
from fluent_rom.flow.designs import Designs
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import EDDY_VISCOSITY, TIME, Array, primitive
from fluent_rom.flow.flow import Flow
from fluent_rom.rom import structure
from fluent_rom.rom.carried import carried
from fluent_rom.rom.evidence import Evidence, sample_case
from fluent_rom.rom.measurements import table_evidence
from fluent_rom.rom.moving import with_body_motion
from fluent_rom.rom.problem import pose, pose_stages
from fluent_rom.rom.recipe import RECIPES, Recipe
from fluent_rom.rom.sampling import SAMPLERS

if TYPE_CHECKING:
    import pandas as pd

    from fluent_rom.rom.cluster import Cluster

METHODS = (*RECIPES, "pod")
INFERABLE = ("viscosity", *structure.INFERABLE)
MOST_SAMPLES = 600_000  # that the network trains on; the finish may still use every cell


def fit(
    case: Flow | Designs,
    *,
    method: str | Recipe = "respinn",
    samples: int | None = None,
    sampling: str = "auto",
    start: float | None = None,
    until: float | None = None,
    data: "pd.DataFrame | None" = None,
    fields: Sequence[str] = (),
    infer: Sequence[str] = (),
    budget: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoint: str | Path | None = None,
    resume: bool = False,
    progress: Callable[[str, float], None] | None = None,
) -> Any:
    """Train a Model of a case, or a DesignModel of designs.

    Parameters
    ----------
    method
        "respinn", the separable Res-PINN; "paper" or "pinn", the paper's two networks; or "pod".
    samples
        The cells of each snapshot that the fit may see, beside the boundaries. By default all.
    sampling
        "auto" follows the mesh and the flow; "lhs" is the paper's Latin hypercube.
    start, until
        The window in s. By default every snapshot.
    data
        Measurements in place of the case's snapshots, as `read_table` returns them.
    fields
        Further fields to carry, such as "temperature".
    infer
        Any of "viscosity", "damping" and "stiffness", to recover from the data.
    budget
        Wall time in s. By default training stops when the held-out error stops falling.
    steps
        A number of steps in place of a budget, which makes a fit repeat exactly.
    checkpoint, resume
        A file that keeps the networks' state every 30 s, and whether to go on from it.
    progress
        Called with what is going on and the share of it that is done.

    Ctrl-C ends the training early, and the best model so far is returned. Under `torchrun`
    the ranks share the work, and all but the first return None.
    """
    started = time.monotonic()
    shared = (
        isinstance(case, Case)
        and (method.name if isinstance(method, Recipe) else method) == "respinn"
    )
    if not (shared or leads()):
        return None
    if isinstance(case, Designs):
        if data is not None or infer or method != "respinn":
            raise InputError(f"{case.name} holds designs. Leave out --data, --infer and --method.")
        from fluent_rom.rom.designs.fit import fit_designs

        _check_numbers(samples, sampling, budget, steps, seed)
        return fit_designs(
            case.between(start, until),
            fields=fields,
            samples=samples,
            sampling=sampling,
            budget=budget,
            steps=steps,
            seed=seed,
            device=device,
            progress=progress,
        )
    if not isinstance(case, Case):
        raise InputError(f"{case.name} is a model, and `fit` needs a case. Give a Fluent result.")
    _check_numbers(samples, sampling, budget, steps, seed)
    _check_method(case, method, samples, data, infer)
    report = progress or (lambda *_: None)
    report("Reading", 0)
    if method == "pod":
        from fluent_rom.rom.pod import fit_pod

        names = _field_names(case, None, fields)
        return fit_pod(case, _window(case, start, until), names)

    recipe = method if isinstance(method, Recipe) else RECIPES[method]
    rng, full_fields = np.random.default_rng(seed), samples is None and data is None
    deadline = None if budget is None else started + budget

    from fluent_rom.rom.cluster import joining
    from fluent_rom.rom.devices import choose_device
    from fluent_rom.rom.learn import Job, learn

    with joining(shared) as cluster:
        chosen = choose_device(device)
        with threadpool_limits(1, "blas"):
            opened = time.monotonic()
            case, evidence = _gather(
                case, samples, sampling, start, until, data, fields, rng, cluster
            )
            rereading = full_fields * (time.monotonic() - opened) * cluster.size
            structure.check_inference(case, infer)
            if recipe.separable:
                stages = pose_stages(case, evidence, rng)
            else:
                stages = [pose(case, with_body_motion(case, evidence), rng)]
        rival = _pod_rival(case, evidence) if full_fields and leads() else {}
        kept = Path(checkpoint) if checkpoint else None
        job = Job(
            recipe,
            deadline,
            steps,
            full_fields,
            rereading,
            infer,
            chosen,
            rng,
            report,
            cluster,
            kept,
            resume,
        )
        if (model := learn(stages, job)) is None:
            return None
    model.card |= rival | {"samples": samples, "sampling": sampling, "seed": seed}
    model.card |= {"recipe": asdict(recipe), "seconds": time.monotonic() - started}
    return model


def leads() -> bool:
    """False in all but the first of the processes that `torchrun` starts."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ["RANK"] == "0"


def _gather(
    case: Case,
    samples: int | None,
    sampling: str,
    start: float | None,
    until: float | None,
    data: "pd.DataFrame | None",
    fields: Sequence[str],
    rng: np.random.Generator,
    cluster: "Cluster",
) -> tuple[Case, Evidence]:
    """All that the fit may see. A table with several times makes a steady case transient."""
    names = _field_names(case, data, fields)
    if data is None:
        times = _window(case, start, until)
        count = samples or max(MOST_SAMPLES // len(times), 2000)
        if not 1 < cluster.size <= len(times):
            sampler = SAMPLERS[sampling](names, count, rng)
            return case, sample_case(case, list(case.snapshots(times)), sampler)
        sampler = SAMPLERS[sampling](names, count, rng.spawn(cluster.size)[cluster.rank])
        own = sample_case(case, list(case.snapshots(times[cluster.rank :: cluster.size])), sampler)
        return case, cluster.joined(own, len(case.geometry.centres))
    if TIME in data and data[TIME].nunique() > 1 and case.conditions.steady:
        case = case.with_conditions(steady=False)
    if case.conditions.moving_mesh and not case.conditions.steady:
        case, evidence = carried(case, data, names)
    else:
        evidence = table_evidence(case, data, names)
    return case, evidence.at(_between(case, evidence.times, start, until))


def _check_numbers(
    samples: int | None, sampling: str, budget: float | None, steps: int | None, seed: int
) -> None:
    if sampling not in SAMPLERS:
        raise unknown("fit", "sampling method", sampling, SAMPLERS)
    for option, value in (("samples", samples), ("budget", budget), ("steps", steps)):
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"--{option} is {value:g}. Give a positive number.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")


def _check_method(
    case: Case,
    method: str | Recipe,
    samples: int | None,
    data: "pd.DataFrame | None",
    infer: Sequence[str],
) -> None:
    if isinstance(method, str) and method not in METHODS:
        raise unknown("fit", "method", method, METHODS)
    for name in infer:
        if name not in INFERABLE:
            raise InputError(f"fit cannot infer {name!r}. It can infer {', '.join(INFERABLE)}.")
    if set(infer) - {"viscosity"} and method in ("paper", "pinn"):
        raise InputError("Only the default method infers damping or stiffness. Drop --method.")
    if data is not None and samples is not None:
        raise InputError("--data uses every row of its table. Leave out --samples.")
    if method == "pod" and (samples is not None or data is not None or infer):
        raise InputError("--method pod needs full fields. Leave out --samples, --data and --infer.")
    if method == "pod" and case.conditions.moving_mesh:
        raise InputError(f"{case.name} has a moving mesh. Use the default method.")


def _field_names(case: Case, data: "pd.DataFrame | None", extra: Sequence[str]) -> list[str]:
    """Velocity and pressure, the eddy viscosity of a turbulence model, and those asked for."""
    stored = case.snapshot().names() if data is None else list(data.columns)
    for name in extra:
        if name not in stored:
            raise unknown(case.name, "field", name, stored)
    names = primitive(case.dimension)
    if not set(names) & set(stored):
        raise InputError(
            f"{case.name} has none of {', '.join(names)}; it has {', '.join(stored)}. "
            "Save or export those fields."
        )
    return list(dict.fromkeys([*names, *[EDDY_VISCOSITY] * (EDDY_VISCOSITY in stored), *extra]))


def _window(case: Case, start: float | None, until: float | None) -> Array:
    times = case.times
    return times[-1:] if case.conditions.steady else _between(case, times, start, until)


def _between(case: Case, times: Array, start: float | None, until: float | None) -> Array:
    slack = 0.01 * np.diff(times).min() if len(times) > 1 else 1e-4 * abs(times[0])
    first, last = -np.inf if start is None else start, np.inf if until is None else until
    inside = times[(times >= first - slack) & (times <= last + slack)]
    if not len(inside):
        raise InputError(
            f"{case.name} has no data from {first:g} to {last:g} s. Its data span {times[0]:g} to "
            f"{times[-1]:g} s; change --from or --until."
        )
    return inside


def _pod_rival(case: Case, evidence: Evidence) -> dict[str, dict[str, float]]:
    """With full fields POD is hard to beat, and a user should learn when it would serve better."""
    from fluent_rom.rom.pod import pod_error

    if len(evidence.times) == 1 or case.conditions.moving_mesh:
        return {}
    try:
        return {"pod_errors": pod_error(case, evidence.times, primitive(case.dimension))}
    except InputError:
        return {}
