"""Give a peer the samples that fluent-rom's fit would draw, and wrap its result as a flow."""

import time

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.fields import Array, primitive
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.memory import ArraySnapshot
from fluent_rom.flow.samples import Samples
from fluent_rom.rom.evidence import boundary_samples, sample_case
from fluent_rom.rom.sampling import LatinHypercube

from .problem import Predictor, Problem


class PeerFlow(Flow):
    """Its forces come from the cells next to the wall, as for a case without wall values."""

    def __init__(self, case: Case, predictor: Predictor) -> None:
        self.case, self.predictor = case, predictor
        self.name, self.conditions, self.notes = predictor.description, case.conditions, []
        self.card = {"bytes": predictor.size, "steps": predictor.description}

    @property
    def geometry(self) -> Geometry:
        return self.case.geometry

    @property
    def times(self) -> Array:
        return self.case.times

    def snapshot(self, time: float | None = None) -> ArraySnapshot:
        time = self.times[-1] if time is None else time
        cells = dict(zip(primitive(2), self.predictor(time).T, strict=True))
        return ArraySnapshot(self.geometry, time, {None: cells})


def fit_peer(name: str, case: Case, count: int | None, deadline: float, seed: int) -> PeerFlow:
    """`name` is "PyDMD", or "DeepXDE, " and a setting's name. A peer holds no sample out."""
    rng = np.random.default_rng(seed)
    evidence = sample_case(case, case.stored, LatinHypercube(primitive(2), count or 1, rng))
    rows = Samples.joined([evidence.samples, *boundary_samples(case, evidence, case.times, rng)])
    problem = Problem(case, case.times, rows.time, rows.point, rows.values, ~rows.interior)
    if name == "PyDMD":
        from . import pydmd_fits

        return PeerFlow(case, (pydmd_fits.run if count else pydmd_fits.run_full)(problem))
    from . import deepxde_pinn

    setting = next(s for s in deepxde_pinn.SETTINGS if name == f"DeepXDE, {s.name}")
    return PeerFlow(case, deepxde_pinn.run(problem, deadline - time.monotonic(), seed, setting))
