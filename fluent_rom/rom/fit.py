"""`fit`: a Case in, a Model out."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError, unknown
from fluent_rom.flow.fields import EDDY_VISCOSITY, Array, primitive
from fluent_rom.flow.flow import Flow
from fluent_rom.rom.evidence import Evidence, sample_case
from fluent_rom.rom.measurements import TIME, table_evidence
from fluent_rom.rom.model import Model
from fluent_rom.rom.problem import Problem, pose
from fluent_rom.rom.recipe import RECIPES, Recipe
from fluent_rom.rom.sampling import SAMPLERS

if TYPE_CHECKING:
    import pandas as pd

METHODS = (*RECIPES, "pod")
MOST_SAMPLES = 600_000  # that the network trains on; the finish may still use every cell


def fit(
    case: Flow,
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
    progress: Callable[[str, float], None] | None = None,
) -> Model:
    """Train a model of a case.

    Parameters
    ----------
    method
        "respinn", the separable Res-PINN; "paper" or "pinn", the paper's two networks; or "pod".
    samples
        The cells of each snapshot that the fit may see, beside the boundaries. By default all.
    sampling
        "auto" follows the mesh and the flow; "lhs" is the paper's Latin hypercube.
    start, until
        The window in s. By default it begins where the flow has settled, if it does.
    data
        Measurements in place of the case's snapshots, as `read_table` returns them.
    fields
        Further fields to carry, such as "temperature".
    infer
        "viscosity" recovers it from the data, starting from the case's value.
    budget
        Wall time in s. By default training stops when the held-out error stops falling.
    steps
        A number of steps in place of a budget, which makes a fit repeat exactly.
    progress
        Called with what is going on and the share of it that is done.

    Ctrl-C ends the training early, and the best model so far is returned.
    """
    started = time.monotonic()
    if not isinstance(case, Case):
        raise InputError(f"{case.name} is a model, and `fit` needs a case. Give a Fluent result.")
    _check(case, method, samples, sampling, data, infer, budget, steps, seed)
    report = progress or (lambda *_: None)
    report("Reading", 0)
    rng = np.random.default_rng(seed)
    if method == "pod":
        from fluent_rom.rom.pod import fit_pod

        return fit_pod(case, _window(case, start, until), _field_names(case, None, fields))
    with threadpool_limits(1, "blas"):
        problem = prepare(case, samples, sampling, start, until, data, fields, rng)
    full_fields = samples is None and data is None
    rival = _pod_rival(problem) if full_fields else {}

    from fluent_rom.rom.cores import workers
    from fluent_rom.rom.learn import Limits, learn

    recipe = method if isinstance(method, Recipe) else RECIPES[method]
    card = {"samples": samples, "sampling": sampling, "seed": seed, "recipe": asdict(recipe)}
    with threadpool_limits(1, "blas"), workers(recipe.members) as pool:
        model = learn(
            pool,
            problem,
            recipe,
            Limits(None if budget is None else started + budget, steps),
            full_fields=full_fields,
            infers_viscosity="viscosity" in infer,
            device=device,
            rng=rng,
            report=report,
        )
    model.card |= card | rival | {"seconds": time.monotonic() - started}
    return model


def prepare(
    case: Case,
    samples: int | None,
    sampling: str,
    start: float | None,
    until: float | None,
    data: "pd.DataFrame | None",
    fields: Sequence[str],
    rng: np.random.Generator,
) -> Problem:
    """Everything that comes before the networks, and is the same for all of them."""
    names = _field_names(case, data, fields)
    if data is None:
        times = _window(case, start, until)
        count = samples or max(MOST_SAMPLES // len(times), 2000)
        sampler = SAMPLERS[sampling](names, count, rng)
        evidence = sample_case(case, list(case.snapshots(times)), sampler)
    else:
        if TIME in data and data[TIME].nunique() > 1 and case.conditions.steady:
            case = case.with_conditions(steady=False)
        evidence = _within(table_evidence(case, data, names), case, start, until)
    return pose(case, evidence, start is not None, rng)


def _check(
    case: Case,
    method: str | Recipe,
    samples: int | None,
    sampling: str,
    data: "pd.DataFrame | None",
    infer: Sequence[str],
    budget: float | None,
    steps: int | None,
    seed: int,
) -> None:
    if isinstance(method, str) and method not in METHODS:
        raise unknown("fit", "method", method, METHODS)
    if sampling not in SAMPLERS:
        raise unknown("fit", "sampling method", sampling, SAMPLERS)
    for name in infer:
        if name != "viscosity":
            raise InputError(f"fit cannot infer {name!r}. It can infer the viscosity.")
    for option, value in (("samples", samples), ("budget", budget), ("steps", steps)):
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"--{option} is {value:g}. Give a positive number.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give 0 or more.")
    if data is not None and samples is not None:
        raise InputError("--data uses every row of its table. Leave out --samples.")
    if method == "pod" and (samples is not None or data is not None or infer):
        raise InputError("--method pod needs full fields. Leave out --samples, --data and --infer.")
    if case.conditions.moving_mesh and method in ("paper", "pinn", "pod"):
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


def _within(evidence: Evidence, case: Case, start: float | None, until: float | None) -> Evidence:
    return evidence.at(_between(case, evidence.times, start, until))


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


def _pod_rival(problem: Problem) -> dict[str, dict[str, float]]:
    """With full fields POD is hard to beat, and a user should learn when it would serve better."""
    from fluent_rom.rom.pod import pod_error

    case = problem.case
    if not len(problem.spare_times) or case.conditions.moving_mesh:
        return {}
    try:
        return {"pod_errors": pod_error(case, problem.times, primitive(case.dimension))}
    except InputError:
        return {}
