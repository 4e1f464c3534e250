"""Everything that `inspect` tells about a folder or a flow, in JSON's types."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from fluent_rom.flow.case import Case
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.summary import model_facts
from fluent_rom.read.curves import read_force_reports, read_profiles, read_xy_plot
from fluent_rom.read.folder import Folder
from fluent_rom.read.kinds import Kind
from fluent_rom.read.overrides import Overrides
from fluent_rom.read.run import NoClockError
from fluent_rom.read.runs import SolverRun
from fluent_rom.read.soundness import final_residuals, mass_imbalance, y_plus


def survey(path: Path, overrides: Overrides) -> dict[str, Any]:
    """The folder's runs and files, and a description of its first or chosen run."""
    folder = Folder(path, overrides)
    run = next(iter(folder.likely_runs()), None)
    try:
        case = folder.open(run, listing=True)
        found = describe(case)
    except NoClockError:  # any time step puts the snapshots in order
        folder.overrides = replace(overrides, time_step=1.0)
        case = folder.open(run, listing=True)
        case.conditions = replace(case.conditions, time_step=None)
        found = describe(case) | {"times": []}
    if isinstance(run, SolverRun):
        found["case_file"] = folder.name(run.case_path)
        if run.data:
            found["soundness"]["residuals"] = final_residuals(run.data[-1])
        if run.initial:
            found["times"].insert(0, run.initial.time)
            found["time_steps"].insert(0, run.initial.step)
            found["initial_field"] = folder.name(run.initial.path)
    found["snapshots"] = len(found["time_steps"])
    found["run"] = folder.name(run.label) if run else None
    found["runs"] = [
        {"name": folder.name(each.label), "summary": each.summary} for each in folder.all_runs
    ]
    found["histories"] = {
        name: {"columns": list(table.columns), "rows_used": len(table), **table.attrs["as_written"]}
        for name, table in case.histories.items()
    }
    for key, kind, read in [
        ("curves", Kind.XY_PLOT, lambda file: _lengths(read_xy_plot(file))),
        ("profiles", Kind.PROFILE, lambda file: _lengths(read_profiles(file))),
        ("force_reports", Kind.TRANSCRIPT, read_force_reports),
    ]:
        found[key] = {}
        for file in folder.files[kind]:
            try:
                found[key][folder.name(file)] = read(file)
            except InputError as error:
                if not (run or case.histories):
                    raise
                found["notes"].append(f"Skipped: {error}")
    used = {file for each in folder.all_runs for file in each.files}
    told = {name for key in ("histories", "curves", "profiles") for name in found[key]}
    found["other_files"] = {
        folder.name(file): str(kind)
        for kind, files in folder.files.items()
        for file in files
        if path.is_dir() and file not in used and folder.name(file) not in told
    }
    return found


def _lengths(tables: dict[str, Any]) -> dict[str, int]:
    return {name: len(table) for name, table in tables.items()}


def describe(flow: Flow) -> dict[str, Any]:
    """The geometry, times, conditions and last fields of a case or a model."""
    times = flow.times.tolist()
    steps = [s.step for s in flow.stored] if isinstance(flow, Case) else [None] * len(times)
    found: dict[str, Any] = {
        "name": flow.name,
        **dict.fromkeys(["dimension", "cells", "nodes"]),
        "zones": {},
        "snapshots": len(times),
        "times": times,
        "time_steps": steps,
        "fields": {},
        "conditions": asdict(flow.conditions),
        "soundness": {"residuals": {}, "mass_imbalance": None, "y_plus": {}},
        "notes": list(flow.notes),
    }
    if hasattr(flow, "card"):
        found["fit"] = {title: text for title, text in model_facts(flow).items() if text}
    if isinstance(flow, Case) and not flow.has_geometry:
        return found
    last = flow.snapshot() if times else None
    geometry, mesh = (last or flow).geometry, (last or flow).mesh
    found["dimension"], found["zones"] = geometry.dimension, dict(geometry.boundaries)
    if mesh:
        found["cells"] = sum(zone.stop - zone.start for zone in mesh.cell_zones.values())
        found["nodes"] = len(mesh.nodes)
        # Fluent counts the far side of a periodic pair as part of that zone.
        found["zones"] = {name: kind for name, kind in mesh.zones.items() if kind != "shadow"}
    else:
        found["nodes" if last and last.node_values() else "cells"] = len(geometry.centres)
    if last:
        for name in last.names():
            values = last.field(name)  # which refuses a diverged solution
            values = last.node_values().get(name, values)
            found["fields"][name] = [float(values.min()), float(values.max())]
        found["soundness"] |= {"mass_imbalance": mass_imbalance(last), "y_plus": y_plus(last)}
    return found
