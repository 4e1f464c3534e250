"""A mesh's motion on a time basis. The networks live on the mesh, and move along with it."""

from dataclasses import replace

import numpy as np

from fluent_rom.flow.case import Case
from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.motion import moves, positions, wall_centre
from fluent_rom.rom.basis import Harmonics
from fluent_rom.rom.evidence import Evidence
from fluent_rom.rom.model import Modes
from fluent_rom.rom.projection import Projection


def motion_modes(case: Case, basis: Harmonics, times: Array, points: str) -> Array | None:
    """How a moving mesh's "nodes" or "centres" leave their places, as (mode, point, axis)."""
    if not case.conditions.moving_mesh or case.mesh is None:
        return None
    shapes = Projection(basis, times).shapes(_shifts(case, times, points))
    return shapes.reshape(len(shapes), -1, case.dimension)


def with_body_motion(case: Case, evidence: Evidence) -> Evidence:
    """The paper's networks have no time basis, and learn the displacement as further outputs."""
    if not moves(case, case.conditions.body):
        return evidence
    samples = evidence.samples
    shifts = _body_shifts(case, evidence.times)[np.searchsorted(evidence.times, samples.time)]
    return replace(
        evidence,
        names=[*evidence.names, *components("displacement", case.dimension)],
        samples=replace(samples, values=np.hstack([samples.values, shifts])),
    )


def following_body(case: Case, times: Array, outputs: list[Modes]) -> Array:
    """The nodes' modes from such outputs, with each node following the body as in the data."""
    shifts = np.column_stack([output.shapes.mean(axis=1) for output in outputs])
    shifts[0] += [output.level for output in outputs]
    response = np.linalg.lstsq(_body_shifts(case, times), _shifts(case, times, "nodes"), 1e-6)[0]
    return (shifts @ response).reshape(len(shifts), -1, case.dimension)


def _shifts(case: Case, times: Array, points: str) -> Array:
    rest = getattr(case.mesh, points)
    return np.array([(getattr(s.mesh, points) - rest).ravel() for s in case.snapshots(times)])


def _body_shifts(case: Case, times: Array) -> Array:
    body = case.conditions.body
    return positions(case, body, times) - wall_centre(case.geometry, body)
