"""Write and run an OpenFOAM case of a cambered Joukowski aerofoil, 12 % thick.

It takes the options of the reference flows' `make_case.py`, whose mesh it bends round the aerofoil.
"""

import os
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(os.environ["FLUENT_ROM_DATA"], "reference", "recipes")))
import make_case

POLE = 0.248  # where the map is singular: the trailing edge of a chord of 1
CENTRE = -0.025 + 0.012j  # of the circle through the pole; it sets thickness and camber
CONVERGED = 1e-5
REACH = 5.5  # the mesh is left alone from this radius on


def bent(z: np.ndarray, angle: float) -> np.ndarray:
    """Takes the circle of diameter 1 to the aerofoil, with its point (0.5, 0) at the cusp."""
    way_out = np.clip((np.abs(z) - 0.5) / (REACH - 0.5), 0, 1)
    near = (1 - way_out**2) ** 2
    circle = z + near * (CENTRE + z / np.abs(z) * (POLE - CENTRE - 0.5))
    return (circle + near * POLE**2 / circle) * np.exp(-1j * np.radians(angle) * near)


def main() -> None:
    round_a_cylinder, as_given, calls = make_case.build_mesh, make_case.write, []

    def build_mesh(options: Namespace, aspect: float) -> tuple[np.ndarray, np.ndarray]:
        nodes, quads = round_a_cylinder(options, aspect)
        calls.append(aspect)
        if len(calls) > 1:  # the second call only orders the faces
            return nodes, quads
        z = bent(nodes @ [1, 1j], options.angle)
        return np.column_stack([z.real, z.imag]), quads

    def write(path: Path, body: Any, *kind: str) -> None:
        if path.name == "fvSolution":
            body["SIMPLE"]["residualControl"] = {"p": CONVERGED, "U": CONVERGED}
        as_given(path, body, *kind)

    make_case.build_mesh, make_case.write = build_mesh, write
    make_case.main()


if __name__ == "__main__":
    main()
