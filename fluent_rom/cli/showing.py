"""What `view` and `report` open: a flow or a whole model of designs, and perhaps a case."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fluent_rom.cli.designs import fitted
from fluent_rom.cli.options import CaseOptions, open_any, open_source, parse_pairs
from fluent_rom.flow.errors import InputError

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow
    from fluent_rom.rom.designs.model import DesignModel


def open_shown(
    source: Path, case: Path | None, options: CaseOptions
) -> "tuple[Flow | DesignModel, Flow | None, dict[str, float]]":
    """The source, the case, and the design that `--at` or else the case states."""
    from fluent_rom.flow.case import Case
    from fluent_rom.flow.flow import Flow
    from fluent_rom.read.designs import is_design_table, stated_parameters
    from fluent_rom.read.overrides import Overrides

    solved = None if case is None else open_source(case, replace(options, at=None))
    if not (source.suffix.lower() == ".rom" or options.at or is_design_table(source)):
        return open_source(source, options), solved, {}
    overrides, at = Overrides(**options.overrides), _numbers(options.at)
    opened = fitted(open_any(source, options))
    if isinstance(opened, Flow):
        if not isinstance(opened, Case):
            opened.conditions = overrides.applied(opened.conditions, opened.geometry)
        return opened, solved, at
    model: DesignModel = opened  # type: ignore[assignment]
    if solved is None and source.suffix.lower() == ".rom" and overrides != Overrides():
        return open_source(source, options), None, {}  # other conditions hold for one design
    if solved is not None and not at and model.card["parameters_stated"]:
        at = {name: x for name, x in stated_parameters(solved).items() if name in model.parameters}
    return model, solved, at


def _numbers(texts: list[str] | None) -> dict[str, float]:
    numbers = {}
    for name, text in parse_pairs(texts).items():
        try:
            numbers[name] = float(text)
        except ValueError:
            raise InputError(f"--at {name}={text} is not understood. Give one number.") from None
    return numbers
