"""What a start from a predicted design saves OpenFOAM on its way to the limit cycle.

    FLUENT_ROM_DATA=FOLDER python benchmarks/warm_start.py [RE] [--keep FOLDER]

FOLDER/reference holds the Reynolds sweep, its converter and its recipes, and `pimpleFoam` is on
the PATH. The model is fitted without the run at RE (140 unless given), which serves only as the
true limit cycle. All starts share that run's mesh, time step and numerics.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fluent_rom as fr
from fluent_rom.flow.cycles import settled_cycles
from fluent_rom.rom.designs.fit import fit_designs

TOLERANCES = 0.01, 0.001
PERIODS = {"prediction": 7, "nearest run": 9, "kicked stream": 14, "rest": 32}  # to solve
CONFIRMING = 2  # periods that must follow within the tolerance
INSIDE = re.compile(r"internalField[^;]*;")


def python(script, *arguments):
    subprocess.run([sys.executable, script, *map(str, arguments)], check=True, stdout=sys.stderr)


def sweep(reference, folder):
    """The runs as Fluent folders, by their Reynolds number."""
    numbers = sorted(int(path.stem.split("_")[-1]) for path in reference.glob("re_sweep_*.npz"))
    for number in numbers:
        if not (run := folder / f"re{number}").exists():
            python(reference / "to_fluent.py", reference / f"re_sweep_{number}.npz", run)
    table = pd.DataFrame({"case": [f"re{number}" for number in numbers], "re": numbers})
    table.to_csv(folder / "designs.csv", index=False)
    return fr.open_designs(folder / "designs.csv")


def set_start(case, values, density):
    """Replace the initial cell values by the columns u, v and p. OpenFOAM's p is kinematic."""
    u, v, p = values.astype(float).T.tolist()
    for name, kind, rows in [
        ("U", "vector", map("({} {} 0)".format, u, v)),
        ("p", "scalar", (str(value / density) for value in p)),
    ]:
        path, cells = case / "0" / name, f"List<{kind}> {len(u)} ({' '.join(rows)})"
        path.write_text(INSIDE.sub(f"internalField nonuniform {cells};", path.read_text()))


def solve(reference, case, truth, duration, values):
    """Drag, lift and the solver's CPU time after each step. The recipe's own start is a kick."""
    if not case.exists():
        step = np.diff(truth["force_times"]).mean()
        given = {name: float(truth[name]) for name in ("D", "U", "rho", "mu")}
        given |= {"end": duration, "spacing": f"{20 * step:.8g}", "substeps": 20, "keep": 1}
        options = (f"--{name}={value}" for name, value in given.items())
        python(reference / "recipes" / "make_case.py", case, *options)
        if values is not None:
            set_start(case, values, given["rho"])
        with (case / "log").open("w") as log:
            subprocess.run(["pimpleFoam"], cwd=case, stdout=log, check=True)
    forces = np.loadtxt(next(case.glob("postProcessing/*/0/force.dat")), usecols=(0, 1, 2))
    forces[:, 1:] /= truth["D"]  # the mesh is one diameter deep
    table = pd.DataFrame(forces, columns=["time", "drag", "lift"])
    cpu = re.findall(r"ExecutionTime = (\S+)", (case / "log").read_text())
    return table.assign(cpu=np.array(cpu, float))


def over_a_period(table, steps):
    """Mean drag and peak-to-peak lift over the period that ends at each step."""
    window = table.rolling(steps)
    return np.column_stack([window["drag"].mean(), window["lift"].max() - window["lift"].min()])


def arrival(table, limit, steps, tolerance):
    """The end of the first period from which on every period is the limit cycle's."""
    within = (np.abs(over_a_period(table, steps) / limit - 1) <= tolerance).all(axis=1)
    first = np.flatnonzero(~within)[-1] + 1
    if first + CONFIRMING * steps > len(table):
        return pd.Series(np.nan, ["time", "cpu"])
    return table.loc[first, ["time", "cpu"]]


def measure(reference, folder, number):
    designs, truth = sweep(reference, folder), np.load(reference / f"re_sweep_{number}.npz")
    others = designs.without(f"re{number}")
    started = time.process_time()
    predicted = fit_designs(others).at(re=number).array(times=0)[0]
    print(f"Fit and prediction: {time.process_time() - started:.1f} CPU s")
    nearest = others.cases[(others.table["re"] - number).abs().argmin()]
    starts = {
        "prediction": predicted,
        "nearest run": nearest.array(times=nearest.times[-1])[0],
        "kicked stream": None,
        "rest": np.zeros_like(predicted),
    }
    times, forces = truth["force_times"], truth["force_pressure"] + truth["force_viscous"]
    period = 1 / settled_cycles(times, forces).frequency
    steps = round(period / np.diff(times).mean())
    limit = over_a_period(pd.DataFrame(forces, columns=["drag", "lift"]), steps)[-1]
    rows = {}
    for name, values in starts.items():
        case = folder / f"{name.replace(' ', '-')}-{number}"
        table = solve(reference, case, truth, PERIODS[name] * period, values)
        for tolerance in TOLERANCES:
            rows[f"{tolerance:.1%}", name] = arrival(table, limit, steps, tolerance)
    result = pd.DataFrame(rows).T.sort_index(ascending=False)
    print(f"Re {number}, period {period:.3f} s. Flow time and CPU time to the limit cycle, in s:")
    print(result.assign(periods=result["time"] / period).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("re", type=int, nargs="?", default=140)
    parser.add_argument("--keep", type=Path, help="keep the runs here, and use those that it has")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        measure(Path(os.environ["FLUENT_ROM_DATA"]) / "reference", folder, given.re)
