"""Column headers to Fluent's field names, and their units to SI."""

import re
from pathlib import Path

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import TIME

LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "km": 1e3, "in": 0.0254, "ft": 0.3048}
TIMES = {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "min": 60.0, "h": 3600.0}
SPEEDS = {
    spelling.format(length, time): metres / seconds
    for length, metres in LENGTHS.items()
    for time, seconds in TIMES.items()
    for spelling in ("{}/{}", "{}{}-1", "{}_{}")
}
PRESSURES = {
    **dict.fromkeys(["pa", "pascal", "n/m2", "kgm-1s-2"], 1.0),
    **{"hpa": 1e2, "kpa": 1e3, "MPa": 1e6, "mPa": 1e-3, "mbar": 1e2, "bar": 1e5},
    **{"atm": 101325.0, "psi": 6894.757293168361},
}
ALIASES = {
    **dict.fromkeys(["t", "time"], TIME),
    **{f"{item}-number": f"{item}number" for item in ("cell", "node")},
    **{f"{way}-velocity": f"{way}-velocity" for way in ("axial", "radial", "swirl")},
    **dict.fromkeys(["p", "static-pressure"], "pressure"),
    **{
        spelling.format(axis, letter): f"{axis}-{field}"
        for axis, letter in zip("xyz", "uvw", strict=True)
        for field, spellings in {
            "coordinate": ["{0}", "initial-{0}", "{0}-coord", "coordinate{0}"],
            "velocity": ["{1}", "u{0}", "v{0}", "velocity-{1}", "velocity-{0}", "velocity{0}"],
            "wall-shear": ["wall-shear-{0}"],
            "face-area": [],
            "displacement": ["displacement-{0}"],
        }.items()
        for spelling in [*spellings, f"{axis}-{field}"]
    },
}
ALIASES |= {name: name for name in ALIASES.values()}
BRACKETED = re.compile(r"(.+?)\s*/?\s*[\[(]([^\])]*)[\])]")
AXISYMMETRIC = {"axial-velocity": "x-velocity", "radial-velocity": "y-velocity"}


def _factor(unit: str, units: dict[str, float]) -> float | None:
    unit = re.sub(r"[\s^*·]", "", unit).replace("µ", "u").replace("²", "2").replace("⁻¹", "-1")
    return units.get(unit, units.get(unit.lower()))


def is_unit(text: str) -> bool:
    known = any(_factor(text, units) for units in (LENGTHS, TIMES, SPEEDS, PRESSURES))
    return known or text == "-" or (text[:1] + text[-1:]) in ("[]", "()")


def _units_of(name: str) -> dict[str, float] | None:
    for ending, units in [
        ("coordinate", LENGTHS),
        ("-displacement", LENGTHS),
        ("-velocity", SPEEDS),
        ("pressure", PRESSURES),
        ("wall-shear", PRESSURES),
        (TIME, TIMES),
    ]:
        if name.endswith(ending):
            return units
    return None


def _spelled(name: str) -> str:
    return re.sub(r"[\s_]+", "-", name.strip().lower())


def split_header(header: str) -> tuple[str, str]:
    """Fluent's name for a column, and its unit if the header gives one."""
    name, unit = header.strip(), ""
    if match := BRACKETED.fullmatch(name):
        name, unit = match.groups()
    elif _spelled(name) not in ALIASES:
        for cut in re.finditer(r"[_/ ]", name):
            if _spelled(name[: cut.start()]) in ALIASES and is_unit(name[cut.end() :]):
                name, unit = name[: cut.start()], name[cut.end() :]
                break
    if name == "T" and unit.strip() in ("K", "C", "°C"):
        return "temperature", unit.strip()
    spelled = _spelled(name)
    # CFD-Post's names, which have blanks and a unit, keep their spelling.
    return ALIASES.get(spelled, name if " " in name and unit else spelled), unit.strip()


def to_si(header: str, path: Path) -> tuple[str, float]:
    """Fluent's name for a column, and the factor that makes its values SI."""
    name, unit = split_header(header)
    units = _units_of(name)
    if not unit or units is None:
        return name, 1.0
    if (factor := _factor(unit, units)) is None:
        raise InputError(
            f"{path} gives {name} in {unit!r}, which is not known. "
            f"Convert the column to {next(iter(units)).replace('pa', 'Pa')}."
        )
    return name, factor
