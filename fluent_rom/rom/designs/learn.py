"""Train the network of a study in two rounds: without some runs, which test it, then with all."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.flow.scores import NEGLIGIBLE
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.cluster import Cluster
from fluent_rom.rom.cores import workers
from fluent_rom.rom.designs.network import DesignNetwork
from fluent_rom.rom.designs.polynomials import tied
from fluent_rom.rom.designs.runs import Run
from fluent_rom.rom.designs.study import Study
from fluent_rom.rom.devices import choose_device
from fluent_rom.rom.finish import count_from_outlet
from fluent_rom.rom.recipe import Recipe
from fluent_rom.rom.trainer import Trainer
from fluent_rom.rom.training import train

RECIPE = Recipe(batch=640, residual_batch=160, residual_weight=0.05)
STEPS = 1800
FIRST_SHARE = 0.45  # of the training, without the runs left out
RATES = 0.012, 0.008
HIDDEN_RUNS, HIDDEN_PROBES = 1 / 6, 1 / 6
MOST_CHECKED = 4000  # samples of each run
SECONDS_AFTER = 0.8, 0.05  # for the rest of the fit: once, and for each run
STANDS_OUT, MATTERS = 5, 0.01  # a misfit of so many times the usual, and of this relative size


@dataclass(frozen=True, eq=False)
class Learned:
    """The network on the central mesh, in each design's own scales, and how well it does."""

    names: list[str]
    powers: Array  # of the polynomials
    shapes: Array  # (field, polynomial, harmonic, cell)
    errors: pd.DataFrame  # of the first round, for each run left out of it and each field
    scope: str  # which those are, in words
    card: dict[str, Any]
    notes: list[str]


def learn(
    runs: Sequence[Run],
    inputs: Array,
    numbers: pd.DataFrame,
    deadline: float | None,
    steps: int | None,
    device: str,
    rng: np.random.Generator,
    report: Callable[[str, float], None],
) -> Learned:
    everyone, hidden = np.arange(len(runs)), _inner_runs(inputs, rng)
    with threadpool_limits(1, "blas"), workers() as pool:
        place = choose_device(device)
        study = Study(runs, inputs, numbers, hidden, rng)
        network = study.network().to(place)
        samples, taken, interrupted = study.samples, 0, False
        left_out, spare = np.isin(samples.place, hidden), _spare_probes(study, rng)
        tested = left_out & (spare if spare.any() else samples.interior)
        steps = steps or (STEPS if deadline is None else None)
        end = (deadline or 0) - SECONDS_AFTER[0] - SECONDS_AFTER[1] * len(runs)

        def lap(known: Samples, seen: Array, rate: float, before: float, after: float) -> Array:
            nonlocal taken, interrupted
            tie, share = tied(study.terms[seen], study.powers), after - before
            lesson = study.lesson(network, known, seen, tie)
            recipe = replace(RECIPE, learning_rate=rate)
            trainer, now = Trainer(network, lesson, recipe, rng, False, Cluster()), time.monotonic()
            interrupted = train(
                pool,
                [trainer],
                None if steps else now + (end - now) * share / (1 - before),
                steps and max(round(share * steps), 1),
                None,
                lambda _, done: report(f"Training on {len(seen)} designs", before + share * done),
            )
            taken += trainer.steps
            return tie

        others = np.setdiff1d(everyone, hidden)
        tie = lap(samples[~left_out & ~spare], others, RATES[0], 0, FIRST_SHARE)
        errors = _errors(study, network, tie, samples[tested], rng)
        if not interrupted:
            tie = lap(samples, everyone, RATES[1], FIRST_SHARE, 1)
        misfits = _errors(study, network, tie, samples[samples.interior], rng).max(axis=1)
        shapes = _shapes(study, network, tie, study.case.geometry.centres)
        if np.isnan(samples.values[:, study.case.dimension]).all():
            count_from_outlet(study.case.geometry, shapes[study.case.dimension])

    where = ", at probes that were left out of all" * bool(spare.any())
    notes = ["Training was interrupted. This is the best model so far."] * interrupted
    notes += [
        f"{name} is unlike the other designs: the network misses its own samples by "
        f"{100 * misfit:.2g} %. Check that it converged, or add runs near it."
        for name, misfit in misfits[misfits > max(STANDS_OUT * misfits.median(), MATTERS)].items()
    ]
    scope = f"{len(errors)} of {len(runs)} designs, left out of a first round of training{where}"
    card = {"equations": study.equations.description, "steps": taken, "interrupted": interrupted}
    return Learned(study.names, study.powers, shapes, errors, scope, card, notes)


def _inner_runs(inputs: Array, rng: np.random.Generator) -> Array:
    """Some runs that end no parameter's range; if all do, the most central."""
    offsets = np.abs(2 * (inputs - inputs.min(axis=0)) / np.ptp(inputs, axis=0) - 1)
    inner = rng.permutation(np.flatnonzero(offsets.max(axis=1) < 1 - 1e-9))
    if not len(inner):
        return np.argsort(offsets.sum(axis=1))[:1]
    return np.sort(inner[: max(round(HIDDEN_RUNS * len(inputs)), 1)])


def _spare_probes(study: Study, rng: np.random.Generator) -> Array:
    """Which samples are at some of a table's places. Where all runs have their probes in the same
    places, an error at the probes of a new run would say nothing of the flow between them.
    """
    samples = study.samples
    if not study.base.evidence.measured:
        return np.zeros(len(samples), bool)
    own = samples.interior & (samples.place == study.runs.index(study.base))
    places = rng.permutation(np.unique(samples.point[own], axis=0))
    nearest = KDTree(places).query(samples.point)[1]
    return samples.interior & (nearest < round(HIDDEN_PROBES * len(places)))


def _shapes(study: Study, network: DesignNetwork, tie: Array, points: Array) -> Array:
    """As (field, polynomial, harmonic, point), in each design's own scales."""
    scales = study.scales
    modes = network.modes_at(scales.points(points))
    modes = (modes.reshape(-1, len(tie)) @ tie.T.astype("f4")).reshape(
        *modes.shape[:2], -1, len(tie)
    )
    shapes = np.ascontiguousarray(modes.transpose(1, 3, 2, 0), "f4")
    shapes *= (scales.units / study.units)[:, None, None, None]
    shapes[:, 0, 0] += ((scales.levels - study.levels) / study.units)[:, None]
    return shapes


def _errors(
    study: Study, network: DesignNetwork, tie: Array, samples: Samples, rng: np.random.Generator
) -> pd.DataFrame:
    """For each run and field as `score` defines them, estimated from samples."""
    rows, axes = {}, study.case.dimension
    for index in np.unique(samples.place):
        own = samples[rng.permutation(np.flatnonzero(samples.place == index))[:MOST_CHECKED]]
        shapes = _shapes(study, network, tie, own.point)
        waves = Harmonics(1.0, shapes.shape[2] // 2)(own.time)
        found = np.einsum("fhs,sh->sf", np.tensordot(study.terms[index], shapes, (0, 1)), waves)
        true = (own.values - study.levels) / study.units
        misses, sizes = (own.weight @ np.nan_to_num(part) ** 2 for part in (found - true, true))
        faint = (sizes < NEGLIGIBLE**2 * sizes[:axes].sum()) & np.isfinite(true).any(axis=0)
        sizes[:axes] = np.where(faint, sizes[:axes].sum(), sizes)[:axes]
        rows[study.runs[index].name] = np.sqrt(misses / np.where(sizes > 0, sizes, np.nan))
    return pd.DataFrame(rows, study.names).T
