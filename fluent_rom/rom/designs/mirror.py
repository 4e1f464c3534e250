"""Find whether changing the sign of a parameter mirrors the flow, as a symmetric body's angle does.

A field then has a symmetric and an antisymmetric half. One is even in that parameter and the other
odd, so each run counts twice. The halves add up to the field whether or not that holds.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fluent_rom.flow.fields import PRESSURE, Array
from fluent_rom.flow.geometry import Geometry
from fluent_rom.flow.mesh import Mesh
from fluent_rom.rom.designs.model import NODES
from fluent_rom.rom.designs.regression import signed
from fluent_rom.rom.designs.stacks import Stack, interpolate

TRIED = 1000  # cells, before all are paired
LEFT = 0.2  # of the difference between two opposite designs, once one of them is mirrored


def mirrored(stacks: Sequence[Stack], inputs: Array, geometry: Geometry) -> list[Stack]:
    """Steady stacks, with the image of each cell if the mesh and the flows have such a symmetry."""
    images = _images(stacks, inputs, geometry)
    return [replace(s, mirror=images) if s.zone is None and s.name != NODES else s for s in stacks]


def _images(stacks: Sequence[Stack], inputs: Array, geometry: Geometry) -> Array | None:
    from scipy.spatial import KDTree

    guides = [stack for stack in stacks if stack.zone is None and stack.name in (PRESSURE, NODES)]
    if not (signed(inputs).any() and guides and guides[0].name == PRESSURE):
        return None
    regression, (pressure, *nodes) = interpolate(inputs, inputs[:, :0], guides)
    cells = np.arange(len(geometry.centres))
    some = np.random.default_rng(0).choice(cells, TRIED)
    for parameter in np.flatnonzero(signed(inputs)):
        designs, values = np.tile(inputs.mean(axis=0), (3, 1)), inputs[:, parameter]
        designs[:, parameter] = min(-values.min(), values.max()) * np.array([-0.5, 0, 0.5])
        below, upright, above = regression.mean(designs)
        one, other, centres = pressure.at(below)[0], pressure.at(above)[0], geometry.centres
        if nodes and isinstance(geometry, Mesh):
            centres = geometry.moved(nodes[0].at(upright).copy).centres
        centres = centres - centres.mean(axis=0)
        tree = KDTree(centres)
        for flip in 1 - 2 * np.eye(geometry.dimension):
            left = one[some] - other[tree.query(centres[some] * flip)[1]]
            if np.linalg.norm(left) < LEFT * np.linalg.norm(one[some] - other[some]):
                images = tree.query(centres * flip)[1]
                if np.array_equal(images[images], cells):
                    return images
    return None
