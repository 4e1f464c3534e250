"""The benchmarks' flows as Fluent folders, made on first use. OpenFOAM computed them all.

FLUENT_ROM_DATA names the folder with `reference`, and FLUENT_ROM_FLOWS one for these. The flows
in `COMPUTED` need OpenFOAM's programs on the PATH.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

COMPUTED = {
    "ellipse_shedding": "--D 0.02 --U 0.01 --rho 998.2 --mu 1.003e-3 --centre 0.31 -0.05 "
    "--aspect 0.5 --angle 25 --end 165 --spacing 0.3 --substeps 8 --keep 71",
    "viv_stiff": "--mu 1e-3 --sides wall --resolution 0.4 --wall-grading 14 --sst "
    "--spring 2 0.084 3 --end 132 --spacing 0.3 --substeps 12 --keep 101",
    "aerofoil": "--D 0.5 --U 30 --rho 1.225 --mu 1.7894e-5 --angle 4 --steady --sst --kick 0 "
    "--intensity 0.01 --resolution 1 --wall-grading 6000",
}
EXTRUDED = {"re_sweep_100_3d": ("re_sweep_100", 8)}
HOME = Path(os.environ.get("FLUENT_ROM_FLOWS", Path(tempfile.gettempdir(), "fluent-rom-flows")))
REFERENCE = Path(os.environ["FLUENT_ROM_DATA"], "reference")


def folder(name: str) -> Path:
    if not (HOME / name).is_dir():
        layers = EXTRUDED.get(name, (name, 0))[1]
        _python(REFERENCE / "to_fluent.py", _packed(name), HOME / name, "--layers", layers)
    return HOME / name


def true_values(name: str) -> dict[str, float]:
    """What the solver was given, of all that a fit can infer."""
    keys = {"viscosity": "mu", "damping": "damping", "stiffness": "stiffness"}
    with np.load(_packed(name)) as flow:
        return {name: float(flow[key]) for name, key in keys.items() if key in flow}


def _packed(name: str) -> Path:
    if name not in COMPUTED:
        return REFERENCE / f"{EXTRUDED.get(name, (name,))[0]}.npz"
    if not (packed := HOME / f"{name}.npz").exists():
        HOME.mkdir(parents=True, exist_ok=True)
        _compute(name, packed)
    return packed


def _compute(name: str, packed: Path) -> None:
    own, recipes = Path(__file__).with_name(f"{name}.py"), REFERENCE / "recipes"
    with tempfile.TemporaryDirectory() as scratch:
        case = Path(scratch, name)
        _python(
            own if own.exists() else recipes / "make_case.py",
            case,
            *COMPUTED[name].split(),
            "--run",
        )
        _python(recipes / "collect.py", case, packed)


def _python(*arguments: object) -> None:
    subprocess.run([sys.executable, "-B", *map(str, arguments)], check=True, stdout=sys.stderr)


if __name__ == "__main__":
    print(*map(folder, sys.argv[1:]), sep="\n")
