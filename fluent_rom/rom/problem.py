"""From a case to a learning problem: window, time basis, scales, equations and held-out data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.evidence import Evidence, boundary_samples
from fluent_rom.rom.physics import Equations, choose_equations
from fluent_rom.rom.scales import Scales, find_scales
from fluent_rom.rom.signals import find_signals, recorded_frequency
from fluent_rom.rom.timing import (
    FEWEST_TIMES,
    Unresolved,
    choose_basis,
    frequency_doubt,
    settled_from,
    timing_notes,
)

HELD_OUT_TIMES = 0.05
HELD_OUT_PLACES = 0.08
FEWEST_SAMPLES = 20
FEW_PLACES = 40
TOKEN = 1e-6  # the weight of a held-out sample that is only reported apart


@dataclass(eq=False)
class Problem:
    case: Case
    evidence: Evidence
    basis: Harmonics  # its frequency may be retuned after training
    scales: Scales
    equations: Equations
    training: Samples  # boundary values included
    held_out: Samples
    spare_times: Array  # of which nothing at all is in `training`
    notes: list[str]
    frequency_doubt: float | None  # relative; None where no signal at a fixed place gives it

    @property
    def times(self) -> Array:
        return self.evidence.times

    @cached_property
    def few_places(self) -> bool:
        """Whether the held-out samples are too few to stand for all the cells."""
        return len(np.unique(self.held_out.place[self.held_out.weight > TOKEN])) < FEW_PLACES

    def rates(self, times: Array) -> Array:
        """How fast the basis changes, in scaled time."""
        return self.basis.as_real(self.basis.wave_rates(times, self.scales.time))


def pose_stages(case: Case, evidence: Evidence, rng: np.random.Generator) -> list[Problem]:
    """One problem; or, where the flow settles on the way, its settled window and then all of it."""
    _check_enough(case, evidence)
    times, start = evidence.times, None
    if len(times) > 1 and not case.conditions.steady:
        start = settled_from(find_signals(evidence, find_scales(case, evidence)))
    if start is None or start <= times[1] or (times >= start).sum() < FEWEST_TIMES:
        return [pose(case, evidence, rng)]
    settled = pose(case, evidence.at(times[times >= start]), rng)
    try:
        return [settled, pose(case, evidence, rng, start)]
    except Unresolved:
        settled.notes.append(
            f"The flow settles at {start:g} s. The start-up from {times[0]:g} s changes too fast "
            "for its snapshots, and is left out."
        )
        return [settled]


def _check_enough(case: Case, evidence: Evidence) -> None:
    if len(evidence.samples) < FEWEST_SAMPLES:
        raise InputError(f"{case.name}: a fit needs {FEWEST_SAMPLES} samples or more. Give more.")
    if 1 < len(evidence.times) < FEWEST_TIMES and not case.conditions.steady:
        listed = ", ".join(f"{time:g}" for time in evidence.times)
        raise InputError(
            f"{case.name} has data at {listed} s alone, and a fit in time needs {FEWEST_TIMES} "
            "times or more. Save more, or fit one with --from T --until T."
        )


def pose(
    case: Case, evidence: Evidence, rng: np.random.Generator, used_until: float = np.inf
) -> Problem:
    """Times are held out only where the model will be used."""
    _check_enough(case, evidence)
    notes, doubt = list[str](), None
    transient = len(evidence.times) > 1 and not case.conditions.steady
    times, samples = evidence.times, evidence.samples
    spare_times = _spare_times(times[times <= used_until], rng) if transient else times[:0]
    spare = np.isin(samples.time, spare_times)
    if evidence.probes or not transient:
        # A known probe at a new time says little of the cells between the probes.
        unseen = _spare_places(samples, rng)
        samples = replace(samples, weight=np.where(spare & ~unseen, TOKEN, 1) * samples.weight)
        spare |= unseen
    used = np.setdiff1d(times, spare_times)
    seen = replace(evidence, samples=samples[~spare]).at(used)
    scales = find_scales(case, seen)
    if transient:
        hint = recorded_frequency(case, times)
        signals = find_signals(seen, scales)
        basis = choose_basis(case.name, signals, times, hint)
        if basis.periodic and not signals.rough:
            doubt = frequency_doubt(signals, basis)
        notes += timing_notes(basis, times, hint)
    elif case.conditions.steady:
        basis = Harmonics()
    else:
        basis = Harmonics(start=float(times[0]), stop=float(times[0]))
    frozen = not transient and not case.conditions.steady
    equations = choose_equations(case, evidence.names, scales, frozen)
    training = Samples.joined([seen.samples, *boundary_samples(case, seen, used, rng)])
    return Problem(
        case,
        evidence,
        basis,
        scales,
        equations,
        training,
        samples[spare],
        spare_times,
        notes,
        doubt,
    )


def _spare_times(times: Array, rng: np.random.Generator) -> Array:
    """One from each stretch of the window, and never its first or last."""
    count = max(round(HELD_OUT_TIMES * len(times)), 1)
    return np.array([rng.choice(part) for part in np.array_split(times[1:-1], count)])


def _spare_places(samples: Samples, rng: np.random.Generator) -> Array:
    """Some of the places, among them some that know each field."""
    places, place = np.unique(samples.place, return_inverse=True)
    known = np.column_stack([np.bincount(place, c) > 0 for c in np.isfinite(samples.values).T])
    kinds = np.unique(known, axis=0, return_inverse=True)[1]
    order = np.lexsort((rng.random(len(places)), kinds))
    # A place that was sure to be sampled stands for no other, and so says nothing of the others.
    chanced = order[np.bincount(place, samples.weight > 1)[order] > 0]
    order = chanced if len(chanced) > len(order) / 2 else order
    stride = min(round(1 / HELD_OUT_PLACES), len(order))
    return np.isin(place, order[stride // 2 :: stride])
