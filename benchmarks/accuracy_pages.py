"""The accuracy benchmark's results as Markdown tables and a plot."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from accuracy_plan import PEER, TABLES, Row
from matplotlib.figure import Figure

FIELDS = {"u": "x-velocity", "v": "y-velocity", "p": "pressure"}
PAPERS_OWN = (4.1, 6.3, 7.8)
Column = Callable[[Row], str]


def values(row: Row, *keys: str) -> list[float]:
    """One figure of each seed that has it."""
    found: list[Any] = row.results()
    for key in keys:
        found = [result[key] for result in found if key in result]
    return found


def figure(*keys: str, unit: float = 1, digits: int = 2, of: Callable = np.mean) -> Column:
    def cell(row: Row) -> str:
        found = values(row, *keys)
        return (
            np.format_float_positional(of(found) / unit, digits, fractional=False, trim="-")
            if found
            else ""
        )

    return cell


def together(columns: Iterable[Column]) -> Column:
    parts = list(columns)
    return lambda row: ", ".join(filter(None, (column(row) for column in parts)))


def fields(key: str, of: Callable = np.mean) -> Column:
    return together(figure(key, name, unit=0.01, of=of) for name in FIELDS.values())


def errors(*names: str) -> Column:
    return together(figure("errors", name, unit=0.01) for name in names)


def stated_over_true(name: str) -> Column:
    def cell(row: Row) -> str:
        stated = values(row, "stated", name)
        return f"{np.mean(stated) / np.mean(values(row, 'errors', name)):.2g}" if stated else ""

    return cell


COLUMNS: dict[str, Column] = {
    "Data": lambda row: row.protocol,
    "Method": lambda row: row.contender,
    "Budget, s": lambda row: str(row.budget),
    "Cores": lambda row: str(row.cores),
    "Seeds": lambda row: str(len(row.results())),
    "Took, s": figure("seconds", digits=3),
    "u, v, p": fields("errors"),
    "Worst seed": fields("errors", np.max),
    "5 s on": fields("last"),
    "Stated / true": together(map(stated_over_true, FIELDS.values())),
    "C_D, C_L": errors("cd", "cl"),
    "Inferred viscosity": errors("viscosity"),
    "Cross-flow displacement": errors("y-displacement"),
    "Damping, stiffness": errors("damping", "stiffness"),
    "Memory, MB": figure("memory", unit=1e6),
    "A field, ms": figure("predict", unit=1e-3),
    "Model, MB": figure("bytes", unit=1e6),
}
ERRORS, COSTS = ["u, v, p", "C_D, C_L"], ["Took, s", "Memory, MB", "A field, ms", "Model, MB"]
LAYOUTS = {
    "budgets": [
        "Budget, s",
        "Cores",
        "Seeds",
        "Took, s",
        *ERRORS,
        "Worst seed",
        "5 s on",
        "Stated / true",
    ],
    "methods": ["Method", "Budget, s", "Seeds", *ERRORS, *COSTS],
    "full fields": ["Method", *ERRORS, *COSTS],
    "ablations": ["Method", "u, v, p", "Worst seed"],
    "other flows": ["Data", "Took, s", *ERRORS, "Stated / true"],
    "hard cases": ["Data", "Took, s", *ERRORS, "Inferred viscosity", "Stated / true"],
    "vibration": [
        "Data",
        "Method",
        "Took, s",
        *ERRORS,
        "Cross-flow displacement",
        "Damping, stiffness",
        "Stated / true",
    ],
}


def write_tables(page: Path) -> None:
    """Replace the table that follows each `<!-- name -->` line."""
    text = page.read_text(encoding="utf-8")
    for name, titles in LAYOUTS.items():
        rows = [[COLUMNS[t](row) for t in titles] for row in TABLES[name] if row.results()]
        lines = "".join(f"| {' | '.join(r)} |\n" for r in (titles, ["---"] * len(titles), *rows))
        text = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", rf"\1{lines}", text)
    page.write_text(text, encoding="utf-8")


def plot(path: Path) -> None:
    rows = {row for table in TABLES.values() for row in table if row.results()}
    drawing = Figure((10, 3.7), layout="constrained")
    axes = drawing.subplots(1, 3, sharey=True)
    for ax, (symbol, name), published in zip(axes, FIELDS.items(), PAPERS_OWN, strict=True):
        for contender in ("respinn", "paper", "pinn", PEER, "PyDMD"):
            own = [r for r in rows if (r.protocol, r.contender, r.cores) == ("paper", contender, 1)]
            points = [
                (np.mean(values(r, "seconds")), 100 * np.mean(values(r, "errors", name)))
                for r in own
            ]
            ax.loglog(*np.reshape(sorted(points), (-1, 2)).T, "o-", label=contender.split(",")[0])
        ax.axhline(published, color="0.4", linestyle=":", label="as published (11 GPU hours)")
        ax.set(title=symbol, xlabel="time on one core (s)")
        ax.grid(alpha=0.3)
    axes[0].set_ylabel("error 0.5 s past the data (%)")
    drawing.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False
    )
    path.parent.mkdir(exist_ok=True)
    drawing.savefig(path, dpi=110)
