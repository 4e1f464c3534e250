"""Where a model came from: its inputs, and the command that makes it again."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fluent_rom.flow.summary import facts
from fluent_rom.rom.designs.model import Design, DesignModel
from fluent_rom.rom.model import Model

PROGRAM = "fluent-rom"
FILES_NAMED = 6
INFERRED_UNITS = {"viscosity": "Pa s", "damping": "N s/m", "stiffness": "N/m"}


def inputs_of(model: Model, card: Mapping[str, Any], sources: Sequence[Path]) -> dict[str, str]:
    """`card` is the record of the fit: for a design, that of its model of designs."""
    rows = facts(model) | {"Equations": card.get("equations", "")}
    if isinstance(model, Design):
        rows = {"Design shown": model.name} | rows | {"Times": "", "Valid": ""}
    names = list(dict.fromkeys(path.name for path in sources))
    more = f" and {len(names) - FILES_NAMED} more" if len(names) > FILES_NAMED else ""
    rows["Files"] = ", ".join(names[:FILES_NAMED]) + more
    if "steps" in card:
        rows["Training"] = f"{card['steps']:,} steps, seed {card.get('seed', 0)}"
    rows["Inferred"] = ", ".join(map(" ".join, inferred_values(model).items()))
    rows.pop("Held-out error", None)  # the report opens with it
    return {title: text for title, text in rows.items() if text}


def inferred_values(model: Model) -> dict[str, str]:
    """What the fit recovered, each with its unit."""
    return {
        name: f"{value:.5g} {INFERRED_UNITS[name]}"
        + " per metre" * (name != "viscosity" and model.dimension == 2)
        for name, value in model.card.get("inferred", {}).items()
    }


def command_line(arguments: Sequence[str]) -> str:
    """Quoted for this system's shell: that of Windows takes single quotes for part of a name."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join([PROGRAM, *arguments]) if arguments else ""


def fit_command(model: Model | DesignModel) -> str:
    """The command that made the model, or else its options as far as the model records them."""
    card = model.card
    if card.get("command"):
        return command_line(card["command"])
    if isinstance(model, Design | DesignModel):
        return command_line(["fit", "DESIGNS", "-o", "MODEL.rom"])
    options = {"method": model.method}
    if not model.conditions.steady:
        options |= {"from": f"{model.times[0]:.9g}", "until": f"{model.times[-1]:.9g}"}
    if card.get("samples"):
        options |= {"samples": card["samples"], "sampling": card["sampling"]}
    elif "seen_cells" in model.arrays:
        options["data"] = "TABLE"
    if card.get("inferred"):
        options["infer"] = ",".join(card["inferred"])
    if "seconds" in card and "seed" in card:
        options |= {"budget": f"{card['seconds'] + 3:.0f}", "seed": card["seed"]}
    words = (word for name, value in options.items() for word in (f"--{name}", str(value)))
    return command_line(["fit", "CASE", "-o", "MODEL.rom", *words])
