"""fluent-rom inspect"""

import json as json_module
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fluent_rom.cli.options import AS_STORED, CaseOptions
from fluent_rom.cli.output import print_notes
from fluent_rom.cli.sources import open_any, open_source

FILES_LISTED = 20


def inspect(source: Path, /, *, json: bool = False, options: CaseOptions = AS_STORED) -> None:
    """Show what a folder, file or model holds, and how sound the solution is.

    Parameters
    ----------
    source
        A folder, one case, data, export or report file, a model, or a table of designs.
    json
        Print JSON.
    """
    from fluent_rom.cli.designs import show_designs
    from fluent_rom.flow.flow import Flow
    from fluent_rom.read.designs import is_design_table
    from fluent_rom.read.overrides import Overrides
    from fluent_rom.read.survey import describe, survey

    suffix = source.suffix.lower()
    if not (options.at or suffix in (".rom", ".wbpj") or is_design_table(source)):
        found = survey(source, Overrides(**options.overrides))
    elif not options.at and not isinstance(opened := open_any(source, options), Flow):
        return show_designs(opened, json)
    else:
        found = describe(open_source(source, options))
    if json:
        # JSON has no NaN, which a diverged history may end in.
        plain = json_module.loads(json_module.dumps(found), parse_constant=lambda _: None)
        print(json_module.dumps(plain, indent=2))
    else:
        last = None
        for title, line in _lines(found):
            print(f"{title if title != last else '':<11} {line}")
            last = title
    print_notes(found["notes"])


def _lines(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if len(runs := found.get("runs", [])) > 1:
        for number, run in enumerate(runs, 1):
            shown = ", shown below" if run["name"] == found["run"] else ""
            yield "Runs", f"{number}  {run['name']} ({run['summary']}{shown})"
        yield "Runs", "Pick one with --run."
    yield "Name", found["name"]
    for title, text in found.get("fit", {}).items():
        yield "Fit", f"{title}: {text}"
    if "case_file" in found:
        yield "Case file", found["case_file"]
    if found["dimension"]:
        yield from _geometry(found)
        yield "Time", _time(found)
        yield from _conditions(found["conditions"])
    for name, (low, high) in found["fields"].items():
        yield "Fields", f"{name:<22} {low:>12.6g} to {high:.6g}"
    yield from _soundness(found["soundness"])
    for name, history in found.get("histories", {}).items():
        yield (
            "Histories",
            f"{name}: {history['rows_used']:,} rows of {', '.join(history['columns'])}",
        )
    for title, key in [("XY plots", "curves"), ("Profiles", "profiles")]:
        for name, parts in found.get(key, {}).items():
            yield title, f"{name}: " + ", ".join(f"{k} ({n} points)" for k, n in parts.items())
    for name, reports in found.get("force_reports", {}).items():
        for report in reports:
            force = f"{report['force']:g} N, coefficient {report['coefficient']:g}"
            yield "Transcript", f"{name}: along {_vector(report['direction'])}, {force}"
    others = list(found.get("other_files", {}).items())
    for name, kind in others[:FILES_LISTED]:
        yield "Other files", name if kind == "other" else f"{name} ({kind})"
    if len(others) > FILES_LISTED:
        yield "Other files", f"and {len(others) - FILES_LISTED} more"


def _geometry(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    conditions = found["conditions"]
    words = [f"{found['dimension']}-D"]
    words += [
        word
        for word, key in [("axisymmetric", "axisymmetric"), ("moving", "moving_mesh")]
        if conditions[key]
    ]
    words += [f"{found[key]:,} {key}" for key in ("cells", "nodes") if found[key]]
    yield "Mesh" if found["cells"] and found["nodes"] else "Point cloud", ", ".join(words)
    for name, kind in found["zones"].items():
        given = conditions["boundaries"].get(name, {})
        facts = [kind]
        if any(given.get("velocity") or ()):
            facts.append(f"{_vector(given['velocity'])} m/s")
        if given.get("pressure") is not None:
            facts.append(f"{given['pressure']:g} Pa")
        if name in conditions["body"]:
            facts.append("the body")
        yield "Zones", f"{name:<22} {', '.join(facts)}"


def _time(found: dict[str, Any]) -> str:
    count, times, steps = found["snapshots"], found["times"], found["time_steps"]
    if not count:
        return "no data"
    if found["conditions"]["steady"]:
        return "steady" + (f", iteration {steps[-1]}" if steps[-1] else "")
    if not times:
        return f"{count} snapshots, steps {steps[0]} to {steps[-1]}; times need --time-step"
    if count == 1:
        return f"one snapshot at {times[0]:g} s"
    return f"{count} snapshots, {times[0]:g} to {times[-1]:g} s"


def _conditions(conditions: dict[str, Any]) -> Iterator[tuple[str, str]]:
    fluid = [
        f"{name} not known (--{name})"
        if conditions[name] is None
        else f"{name} {conditions[name]:g} {unit}"
        for name, unit in [("density", "kg/m3"), ("viscosity", "Pa s")]
    ]
    yield "Fluid", ", ".join(fluid)
    if conditions["operating_pressure"] is not None:
        yield "Model", ", ".join([conditions["viscous_model"], *conditions["other_physics"]])
    if inflow := conditions["inflow"]:
        yield "Inflow", f"{math.hypot(*inflow):g} m/s, as {_vector(inflow)}"
    units = {"density": "kg/m3", "velocity": "m/s", "area": "m2", "length": "m"}
    reference = conditions["reference"]
    known = [f"{key} {reference[key]:g} {unit}" for key, unit in units.items() if reference[key]]
    if known:
        yield "Reference", ", ".join(known)
    spring = {"mass": "kg", "damping": "N s/m", "stiffness": "N/m"}
    structure = conditions["structure"]
    if known := [
        f"{k} {structure[k]:g} {u}" for k, u in spring.items() if structure[k] is not None
    ]:
        yield "Spring", ", ".join(known)
    if structure["rest"]:
        yield "Spring", f"at rest at {_vector(structure['rest'])} m"
    for report in conditions["reports"]:
        along = (
            f"{'about' if report['kind'] == 'moment' else 'along'} {_vector(report['direction'])}"
        )
        yield (
            "Reports",
            f"{report['name']}: {report['kind']} on {', '.join(report['zones'])} {along}",
        )


def _soundness(soundness: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if residuals := soundness["residuals"]:
        yield "Residuals", ", ".join(f"{name} {value:.2g}" for name, value in residuals.items())
    if (imbalance := soundness["mass_imbalance"]) is not None:
        yield "Mass", f"outflow and inflow differ by {100 * abs(imbalance):.2g} %"
    for wall, (low, mean, high) in soundness["y_plus"].items():
        yield "y+", f"{wall:<22} {low:.3g} to {high:.3g}, mean {mean:.3g}"


def _vector(parts: list[float]) -> str:
    return "(" + ", ".join(f"{part + 0:g}" for part in parts) + ")"
