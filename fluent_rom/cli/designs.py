"""What the commands on designs share: their models, their ranges and their summaries."""

from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fluent_rom.cli.options import AS_STORED
from fluent_rom.cli.output import percent, print_notes, print_table
from fluent_rom.cli.sources import fitted, open_any
from fluent_rom.flow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from fluent_rom.flow.designs import Designs
    from fluent_rom.rom.designs.model import DesignModel

ROWS_SHOWN = 20


def design_model(source: Path) -> "DesignModel":
    """A saved model of designs, or one that is fitted now to a table or a folder of them."""
    from fluent_rom.rom.designs.model import DesignModel

    model = fitted(open_any(source, AS_STORED))
    if not isinstance(model, DesignModel):
        raise InputError(f"{source} is one flow. Give a table of designs, or a model of them.")
    return model


def parse_range(name: str, text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":") if ":" in text else [text] * 2)
        if not 0 <= high - low < float("inf"):
            raise ValueError(text)
    except ValueError:
        raise InputError(f"{name}={text} is no range. Write {name}=LOW:HIGH.") from None
    return low, high


def own_name(model: "DesignModel", name: str) -> str:
    """A parameter in the model's letter case."""
    return next((own for own in model.parameters if own.lower() == name.lower()), name)


def print_design_model(model: "DesignModel") -> None:
    held_out = model.card["held_out"]
    regime = "steady" if model.conditions.steady else "periodic"
    print(f"Model of {len(model.cases)} {regime} designs: {model.name}")
    print_table([("", "from", "to"), *((name, *ends) for name, ends in model.ranges.items())])
    if "equations" in model.card:
        print(f"Equations: {model.card['equations']}")
        print(f"Training: {model.card['steps']:,} steps; {model.card['seconds']:.0f} s in all")
    print(f"Relative error of {held_out['on']}")
    designs, rows = held_out["by_design"], [("", "rms", "median", "worst", "at")]
    for name, error in held_out["errors"].items():
        ranked = sorted(designs, key=lambda case: designs[case][name])
        middle, worst = (designs[ranked[i]][name] for i in (len(ranked) // 2, -1))
        rows.append((name, percent(error), percent(middle), percent(worst), ranked[-1]))
    print_table(rows)


def show_designs(opened: "Designs | DesignModel", json: bool) -> None:
    """What `inspect` tells of a table of designs or a model of them."""
    from fluent_rom.flow.designs import Designs

    print_notes(opened.notes)
    table = opened.table.rename_axis("case").reset_index()
    found = {"name": opened.name, "designs": table.to_dict("records"), "notes": opened.notes}
    if not isinstance(opened, Designs):
        found |= {"ranges": opened.ranges, "quantities": opened.quantities, **opened.card}
    if json:
        print(dumps(found, indent=2))
    elif isinstance(opened, Designs):
        print_rows(table, len(table))
    else:
        print_design_model(opened)
        print("Results:", ", ".join(opened.quantities))


def print_rows(table: "pd.DataFrame", most: int = ROWS_SHOWN) -> None:
    """The first rows, with each uncertainty under a short title."""
    titles = ["+/-" if name.endswith("_uncertainty") else name for name in table]
    shown = table.head(most).round(15)
    for name in table.filter(like="_uncertainty"):
        shown[name] = shown[name].map("{:.2g}".format)
    print_table([titles, *shown.itertuples(index=False)], digits=5)
    if len(table) > most:
        print(f"  and {len(table) - most:,} more")


def fit_and_save(
    designs: "Designs", output: Path, fields: list[str], **training: Any
) -> "DesignModel":
    """The keywords are those of `fit_designs`."""
    from fluent_rom.cli.fitting import progress_bar
    from fluent_rom.rom.designs.fit import fit_designs

    with progress_bar() as progress:
        model = fit_designs(designs, fields=fields, progress=progress, **training)
    model.save(output)
    print_notes(model.notes)
    print_design_model(model)
    print(f"Wrote {output}.")
    return model
