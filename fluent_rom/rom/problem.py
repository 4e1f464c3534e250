"""From a case to a learning problem: window, time basis, scales, equations and held-out data."""

from dataclasses import dataclass, replace

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import Array
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.evidence import Evidence, boundary_samples
from fluent_rom.rom.physics import Equations, choose_equations
from fluent_rom.rom.projection import Projection
from fluent_rom.rom.scales import Scales, find_scales
from fluent_rom.rom.signals import find_signals, recorded_frequency
from fluent_rom.rom.timing import FEWEST_TIMES, choose_basis, settled_from

HELD_OUT_TIMES = 0.05
HELD_OUT_PLACES = 0.08
FEWEST_SAMPLES = 20


@dataclass(frozen=True, eq=False)
class Problem:
    case: Case
    evidence: Evidence
    basis: Harmonics
    scales: Scales
    equations: Equations
    training: Samples  # boundary values included
    held_out: Samples
    spare_times: Array  # of which nothing at all is in `training`
    notes: list[str]

    @property
    def times(self) -> Array:
        return self.evidence.times

    def project_motion(self, positions: str) -> Array | None:
        """How a moving mesh's "nodes" or "centres" leave their places, as (mode, point, axis)."""
        if not self.case.conditions.moving_mesh or self.case.mesh is None:
            return None
        rest = getattr(self.case.mesh, positions)
        shifts = [getattr(s.mesh, positions) - rest for s in self.case.snapshots(self.times)]
        flat = np.reshape(shifts, (len(shifts), -1))
        return Projection(self.basis, self.times).shapes(flat).reshape(-1, *rest.shape)

    def rates(self, times: Array) -> Array:
        """How fast the basis changes, in scaled time."""
        return self.basis.as_real(self.basis.wave_rates(times, self.scales.time))


def pose(case: Case, evidence: Evidence, whole: bool, rng: np.random.Generator) -> Problem:
    """Unless `whole`, a start-up before the flow settles is left out."""
    notes: list[str] = []
    if len(evidence.samples) < FEWEST_SAMPLES:
        raise InputError(f"{case.name}: a fit needs {FEWEST_SAMPLES} samples or more. Give more.")
    transient = len(evidence.times) > 1 and not case.conditions.steady
    if transient and len(evidence.times) < FEWEST_TIMES:
        listed = ", ".join(f"{time:g}" for time in evidence.times)
        raise InputError(
            f"{case.name} has data at {listed} s alone, and a fit in time needs {FEWEST_TIMES} "
            "times or more. Save more, or fit one with --from T --until T."
        )
    if transient and not whole:
        evidence = _settled_part(evidence, find_scales(case, evidence), notes)
    times, samples = evidence.times, evidence.samples
    by_time = transient and not evidence.probes
    spare_times = _spare_times(times, rng) if by_time else times[:0]
    spare = np.isin(samples.time, spare_times) if by_time else _spare_places(samples, rng)
    used = np.setdiff1d(times, spare_times)
    seen = replace(evidence, samples=samples[~spare]).at(used)
    scales = find_scales(case, seen)
    if transient:
        hint = recorded_frequency(case, times)
        basis = choose_basis(case.name, find_signals(seen, scales), times, hint)
    elif case.conditions.steady:
        basis = Harmonics()
    else:
        basis = Harmonics(start=float(times[0]), stop=float(times[0]))
    frozen = not transient and not case.conditions.steady
    equations = choose_equations(case, evidence.names, scales, frozen)
    training = Samples.joined([seen.samples, *boundary_samples(case, seen, used, rng)])
    return Problem(
        case, evidence, basis, scales, equations, training, samples[spare], spare_times, notes
    )


def _settled_part(evidence: Evidence, scales: Scales, notes: list[str]) -> Evidence:
    times, start = evidence.times, settled_from(find_signals(evidence, scales))
    if start is None or start <= times[1] or (times >= start).sum() < FEWEST_TIMES:
        return evidence
    notes.append(
        f"The flow settles at {start:g} s, so the start-up from {times[0]:g} s is left out. "
        f"--from {times[0]:g} includes it."
    )
    return evidence.at(times[times >= start])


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
    stride = min(round(1 / HELD_OUT_PLACES), len(places))
    return np.isin(place, order[stride // 2 :: stride])
