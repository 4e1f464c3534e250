"""What the functions that run inside Fluent are set to do. SI units, per metre of depth in 2-D."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fluent_rom.flow.errors import InputError

MOST_SAMPLES = 1_000_000
MOST_PROBES = 5_000  # Fluent hands a list over item by item, at a cost that grows as its square
MOST_WALLS = 256
LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class SpringBody:
    """A rigid body with the same spring and damper along x and y.

    `moving` names the zones that travel with its walls, such as an overset component.
    `added_mass` is a multiple of the displaced mass; it only steadies the coupling.
    """

    mass: float
    stiffness: float
    damping: float
    free: str = "xy"
    moving: Sequence[str] = ()
    added_mass: float = 1.0
    kick: tuple[float, float] = (0.0, 0.0)

    def __post_init__(self) -> None:
        for name in ("mass", "stiffness", "damping", "added_mass"):
            check_range(name.replace("_", "-"), getattr(self, name))
        if self.mass == 0:
            raise InputError("--mass is 0. Give the body's own mass, which must be positive.")
        if self.free not in ("x", "y", "xy"):
            raise InputError(f"--free {self.free!r} is not understood. Write x, y or xy.")
        _check_finite("kick", self.kick)
        check_zones(self.moving)


@dataclass(frozen=True)
class Sampling:
    """Which cells go into the table, and when. `box` is xmin, xmax, ymin, ymax (zmin, zmax)."""

    samples: int = 1000
    probes: Sequence[Sequence[float]] = ()
    box: Sequence[float] = ()
    every: int = 1
    start: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        check_range("samples", self.samples, MOST_SAMPLES)
        check_range("every", self.every, LARGEST_INTEGER)
        check_range("seed", self.seed, LARGEST_INTEGER)
        check_range("from", self.start)
        if len(self.probes) > MOST_PROBES:
            raise InputError(f"--probes has over {MOST_PROBES:,} points. Use --samples for more.")
        for number, probe in enumerate(self.probes, 1):
            if len(probe) not in (2, 3) or not all(map(math.isfinite, probe)):
                raise InputError(
                    f"Point {number} of --probes is {tuple(probe)}. "
                    "Give it two or three finite coordinates, or remove it."
                )
        _check_finite("box", self.box)
        ends = zip(self.box[::2], self.box[1::2], strict=False)
        if len(self.box) not in (0, 4, 6) or any(low >= high for low, high in ends):
            raise InputError(
                "--box is not a box. Write XMIN XMAX YMIN YMAX, then ZMIN ZMAX if wanted, "
                "each minimum below its maximum."
            )


def check_range(option: str, value: float, most: float = math.inf) -> None:
    if not (0 <= value <= most and value != math.inf):
        allowed = "finite and not negative" if most == math.inf else f"from 0 to {most:,}"
        raise InputError(f"--{option} is {value}. It must be {allowed}.")


def check_zones(names: Sequence[str]) -> None:
    """Refuse what Fluent's console would take for an id, a wildcard, a quote or a command."""
    for name in names:
        if name.isdigit() or not re.fullmatch(r"\w[\w.:+-]*", name):
            raise InputError(
                f"{name!r} is not a zone name that a journal can carry. Give the name, not the "
                "id, and rename the zone if it has more than letters, digits and _ . : + -"
            )
    if len(names) > MOST_WALLS:
        raise InputError(f"Over {MOST_WALLS} zones are named. Merge some of them in Fluent.")


def _check_finite(option: str, values: Sequence[float]) -> None:
    if not all(map(math.isfinite, values)):
        raise InputError(f"--{option} holds a value that is not a finite number.")
