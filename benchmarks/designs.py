"""Models of designs beside EZyRB and PyDMD, on designs that no fit saw.

    python benchmarks/designs.py steady TRAINING.csv TEST.csv
    python benchmarks/designs.py periodic DESIGNS.csv

`steady` scores every test design, and again those inside the convex hull of the training designs.
`periodic` leaves out each interior design of a one-parameter table in turn. Each peer runs with
several settings, and the one with the least test error is shown, which favours the peer. Errors
are in %, and times are CPU times. Needs `pip install ezyrb pydmd`.
"""

import sys
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from ezyrb import POD, RBF, Database, ReducedOrderModel
from pydmd import DMD, ParametricDMD
from scipy.spatial import Delaunay

import fluent_rom as fr
from fluent_rom.flow.fields import primitive
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.rom.designs.cycle import condensed, probe_places
from fluent_rom.rom.designs.fit import fit_designs
from fluent_rom.rom.designs.morph import _projected, _simplices

FIELDS = primitive(2)
KERNELS = [{"kernel": name} for name in ("thin_plate_spline", "cubic", "quintic")] + [
    {"kernel": name, "epsilon": width}
    for name, width in product(("gaussian", "multiquadric"), (0.25, 0.5, 1, 2))
]
PHASES = 24


def timed(action, repeats=1):
    started = time.process_time()
    for _ in range(repeats):
        result = action()
    return result, (time.process_time() - started) / repeats


def relative(found, true, axes):
    return 100 * np.sqrt(((found - true) ** 2).sum(axes) / (true**2).sum(axes))


def unit_box(points, training):
    return ((points - training.min()) / (training.max() - training.min())).to_numpy()


def steady(training, test):
    model, fitting = timed(lambda: fit_designs(training))
    flows = [model.at(row) for _, row in test.table.iterrows()]
    pairs = list(zip(flows, test.cases, strict=True))
    errors = 100 * pd.DataFrame([fr.score(*pair).errors for pair in pairs])[FIELDS]
    true = pd.concat([fr.forces(case)[["cd", "cl"]] for case in test.cases], ignore_index=True)
    found = model.evaluate(test.table.to_numpy())
    misses = (found[["cd", "cl"]] - true).abs()
    errors[["cd", "cl / cd"]] = 100 * misses.div(true["cd"], axis=0)
    errors["wall"] = [wall_error(*pair) for pair in pairs]
    tables = {"fluent-rom": errors}
    one = test.table.iloc[0].to_dict()
    print(f"Fit with its leave-one-out errors: {fitting:.2f} s")
    print(f"One field: {1e3 * timed(lambda: model.at(one).array(), 100)[1]:.2f} ms")
    many = np.resize(test.table.to_numpy(), (10_000, len(one)))
    print(f"All results of 10,000 designs: {timed(lambda: model.evaluate(many))[1]:.3f} s")
    if not model.card["remeshed"]:
        tables["EZyRB, default"], tables["EZyRB, best"] = pod_rbf(training, test, true)
    inside = Delaunay(training.table).find_simplex(test.table) >= 0
    for title, rows in ((f"{inside.sum()} interior", inside), (f"All {len(inside)}", slice(None))):
        summary = {name: table.loc[rows].agg(["median", "max"]) for name, table in tables.items()}
        print(f"\n{title} designs\n{pd.concat(summary).round(3).to_string()}")
    for name, miss in misses.items():
        half = found[f"{name}_uncertainty"]
        width = 2 * half.median() / miss.median()
        print(f"{name}: intervals cover {(miss <= half).mean():.0%}, {width:.1f} errors wide")


def wall_error(flow, case):
    """The largest distance of a wall node from the true wall, over the reference length."""
    (wall,) = case.conditions.body
    nodes = flow.mesh.nodes[flow.mesh.faces(wall).nodes]
    gaps = np.linalg.norm(_projected(nodes, _simplices(case.mesh, wall)) - nodes, axis=1)
    return 100 * gaps.max() / case.conditions.reference.length


def pod_rbf(training, test, true_forces):
    """A model for each field at full rank, and the same interpolation of the coefficients."""
    seen, asked = (unit_box(designs.table, training.table) for designs in (training, test))
    known, true = (np.array([case.array()[0] for case in d.cases]) for d in (training, test))
    loads = pd.concat([fr.forces(case)[["cd", "cl"]] for case in training.cases]).to_numpy()
    trials = {}
    for kernel in KERNELS:
        roms, fitting = timed(
            lambda kernel=kernel: [
                ReducedOrderModel(Database(seen, known[..., i]), POD("svd"), RBF(**kernel)).fit()
                for i in range(len(FIELDS))
            ]
        )
        found = np.stack([rom.predict(asked) for rom in roms], axis=-1)
        errors = pd.DataFrame(relative(found, true, 1), columns=FIELDS)
        rbf = RBF(**kernel)
        rbf.fit(seen, loads)
        misses = (rbf.predict(asked) - true_forces).abs()
        errors[["cd", "cl / cd"]] = 100 * misses.div(true_forces["cd"], axis=0)
        one = timed(lambda roms=roms: [rom.predict(asked[:1]) for rom in roms], 10)[1]
        trials[f"{kernel}: fit {fitting:.2f} s, one field {1e3 * one:.2f} ms"] = errors
    best = min(trials, key=lambda name: trials[name][FIELDS].to_numpy().mean())
    print(f"EZyRB at its best, {best}")
    return [errors.assign(wall=np.nan) for errors in (next(iter(trials.values())), trials[best])]


def periodic(designs):
    runs = [condensed(case, FIELDS, probe_places(case)) for case in designs.cases]
    (values,) = designs.table.to_numpy().T
    rows = {}
    for i in np.argsort(values)[1:-1]:
        name, case = designs.table.index[i], designs.cases[i]
        model = fit_designs(designs.without(name))
        errors = fr.score(model.at(designs.table.iloc[i]), case).errors
        frequency = summarise_forces(case).statistics[0].cycles.frequency
        errors["frequency"] = abs(model.evaluate(values[i])["frequency"].item() / frequency - 1)
        rows["fluent-rom", name] = 100 * pd.Series(errors)
        rows["PyDMD", name] = parametric_dmd(runs, unit_box(designs.table, designs.table), i)
    print(pd.DataFrame(rows).T.sort_index().round(4).to_string())


def parametric_dmd(runs, points, hidden):
    """It needs common instants, so it is given our aligned cycles, each in its own scales."""

    def cycles(run):
        speed = np.linalg.norm(run.conditions.inflow)
        times = run.basis.origin + np.arange(2 * PHASES) / PHASES / run.basis.frequency
        return run.array(FIELDS, times) / [speed, speed, run.conditions.density * speed**2]

    fields = np.array([cycles(run) for run in runs])
    seen = np.delete(fields, hidden, axis=0).reshape(len(runs) - 1, 2 * PHASES, -1).mT
    dmds = [DMD(svd_rank=17, exact=True, opt=True) for _ in seen]
    rom = ParametricDMD(dmds, POD("svd", rank=80), RBF())
    rom.fit(seen, np.delete(points, hidden, axis=0))
    rom.parameters = points[hidden : hidden + 1]
    trials = []
    for kernel in KERNELS:
        rom._approximation = RBF(**kernel)  # saves repeating the decompositions
        found = rom.reconstructed_data[0].real.T.reshape(fields[hidden].shape)
        trials.append(relative(found, fields[hidden], (0, 1)))
    return pd.Series(min(trials, key=np.mean), FIELDS)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers', about condition numbers
    kind, *tables = sys.argv[1:]
    {"steady": steady, "periodic": periodic}[kind](*map(fr.open_designs, tables))
