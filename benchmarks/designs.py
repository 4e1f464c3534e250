"""Models of designs beside EZyRB and PyDMD, on designs that no fit saw.

    python benchmarks/designs.py steady TRAINING.csv TEST.csv [--samples N | --probes N]
    python benchmarks/designs.py periodic DESIGNS.csv [--samples N | --probes N] [--only CASE]

`steady` scores every test design, and again those inside the convex hull of the training designs.
`periodic` leaves out each interior design of a one-parameter table in turn. `--probes` gives the
fit the velocity and pressure at the same N places in each run, and no wall data.

The peers need full fields. For each output EZyRB uses the kernel with the least leave-one-out error
on the training designs. PyDMD uses the one with the least test error, which favours it. Errors are
in %, and times are CPU times. Needs `pip install ezyrb pydmd`.
"""

import argparse
import time
import warnings
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from ezyrb import POD, RBF, Database, ReducedOrderModel
from pydmd import DMD, ParametricDMD
from scipy.spatial import Delaunay, KDTree

import fluent_rom as fr
from fluent_rom.flow.fields import components, primitive
from fluent_rom.flow.force_summary import summarise_forces
from fluent_rom.rom.designs.cycle import condensed, probe_places
from fluent_rom.rom.designs.fit import fit_designs
from fluent_rom.rom.designs.morph import _projected, _simplices

FIELDS = primitive(2)
KERNELS = [{"kernel": name} for name in ("thin_plate_spline", "cubic", "quintic")] + [
    {"kernel": name, "epsilon": width}
    for name, width in product(
        ("gaussian", "multiquadric", "inverse_multiquadric"), 2.0 ** np.arange(-3, 2)
    )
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


def fitted(designs, samples, probes):
    if probes:
        places = np.random.default_rng(0).choice(designs.cases[0].geometry.centres, probes, False)
        designs = replace(designs, data=[probed(case, places) for case in designs.cases])
    model, seconds = timed(lambda: fit_designs(designs, samples=samples))
    stated = {name: round(100 * e, 3) for name, e in model.card["held_out"]["errors"].items()}
    print(f"Fit: {seconds:.2f} s. It states, for {model.card['held_out']['on']}: {stated}")
    return model


def probed(case, places):
    cells = KDTree(case.geometry.centres).query(places)[1]
    points = case.geometry.centres[cells]
    rows = [
        np.c_[np.full(len(cells), s.time), points, s.fields(FIELDS)[cells]] for s in case.stored
    ]
    return pd.DataFrame(
        np.vstack(rows), columns=["flow-time", *components("coordinate", 2), *FIELDS]
    )


def steady(training, test, samples, probes):
    model = fitted(training, samples, probes)
    flows = [model.at(row) for _, row in test.table.iterrows()]
    pairs = list(zip(flows, test.cases, strict=True))
    errors = 100 * pd.DataFrame([fr.score(*pair).errors for pair in pairs])[FIELDS]
    true = pd.concat([fr.forces(case)[["cd", "cl"]] for case in test.cases], ignore_index=True)
    found = model.evaluate(test.table.to_numpy())
    misses = (found[["cd", "cl"]] - true).abs()
    errors[["cd", "cl / cd"]] = 100 * misses.div(true["cd"], axis=0)
    summed = pd.concat([fr.forces(flow)[["cd", "cl"]] for flow in flows], ignore_index=True)
    apart = (summed - found[["cd", "cl"]]).abs().max(axis=None)
    print(f"`forces` and `evaluate` differ by up to {apart:.1e}")
    errors["wall"] = [wall_error(*pair) for pair in pairs]
    tables = {"fluent-rom": errors}
    one = test.table.iloc[0].to_dict()
    print(f"One field: {1e3 * timed(lambda: model.at(one).array(), 100)[1]:.2f} ms")
    many = np.resize(test.table.to_numpy(), (10_000, len(one)))
    print(f"All results of 10,000 designs: {timed(lambda: model.evaluate(many))[1]:.3f} s")
    if not (model.card["remeshed"] or samples or probes):
        tables["EZyRB, default"], tables["EZyRB, best"] = pod_rbf(training, test, true)
    inside = Delaunay(training.table).find_simplex(test.table) >= 0
    for title, rows in ((f"{inside.sum()} interior", inside), (f"All {len(inside)}", slice(None))):
        summary = {name: table.loc[rows].agg(["median", "max"]) for name, table in tables.items()}
        print(f"\n{title} designs\n{pd.concat(summary).round(4).to_string()}")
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
    tables = []
    for choose in (lambda _: KERNELS[0], lambda values: best_kernel(seen, values)):
        errors, fitting, predicting = {}, 0, 0
        for i, name in enumerate(FIELDS):
            rom = ReducedOrderModel(
                Database(seen, known[..., i]), POD("svd"), RBF(**choose(known[..., i]))
            )
            fitting += timed(rom.fit)[1]
            predicting += timed(partial(rom.predict, asked[:1]), 10)[1]
            errors[name] = relative(rom.predict(asked), true[..., i], 1)
        for i, name in enumerate(["cd", "cl / cd"]):
            rbf = RBF(**choose(loads[:, [i]]))
            rbf.fit(seen, loads[:, [i]])
            misses = np.abs(rbf.predict(asked).ravel() - true_forces.iloc[:, i])
            errors[name] = 100 * misses / true_forces["cd"]
        tables.append(pd.DataFrame(errors).assign(wall=np.nan))
    print(
        f"EZyRB with its kernels chosen: fit {fitting:.2f} s, one field {1e3 * predicting:.2f} ms"
    )
    return tables


def best_kernel(points, values):
    """At full rank the model is linear in the snapshots, so the identity stands for them."""

    def leave_one_out(kernel):
        mixes = -np.eye(len(points))
        for i, row in enumerate(mixes):
            rbf, others = RBF(**kernel), np.arange(len(points)) != i
            rbf.fit(points[others], np.eye(len(points) - 1))
            row[others] = rbf.predict(points[[i]]).ravel()
        return np.linalg.norm(mixes @ values)

    return min(KERNELS, key=leave_one_out)


def periodic(designs, samples, probes, only):
    runs = [condensed(case, FIELDS, probe_places(case)) for case in designs.cases]
    (values,) = designs.table.to_numpy().T
    rows = {}
    for i in [designs.table.index.get_loc(only)] if only else np.argsort(values)[1:-1]:
        name, case = designs.table.index[i], designs.cases[i]
        model = fitted(designs.without(name), samples, probes)
        errors = fr.score(model.at(designs.table.iloc[i]), case).errors
        frequency = summarise_forces(case).statistics[0].cycles.frequency
        errors["frequency"] = abs(model.evaluate(values[i])["frequency"].item() / frequency - 1)
        rows["fluent-rom", name] = 100 * pd.Series(errors)
        if not (samples or probes):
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["steady", "periodic"])
    parser.add_argument("tables", nargs="+", type=fr.open_designs)
    parser.add_argument("--samples", type=int)
    parser.add_argument("--probes", type=int)
    parser.add_argument("--only")
    given = parser.parse_args()
    if given.kind == "steady":
        steady(*given.tables, given.samples, given.probes)
    else:
        periodic(*given.tables, given.samples, given.probes, given.only)
