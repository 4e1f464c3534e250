"""What `view` and `report` open: a flow or a whole model of designs, and perhaps a case."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fluent_rom.cli.designs import fitted
from fluent_rom.cli.options import CaseOptions, chosen_design, open_any, open_source

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow
    from fluent_rom.rom.designs.model import DesignModel


def open_shown(
    source: Path, case: Path | None, options: CaseOptions
) -> "tuple[Flow | DesignModel, Flow | None, dict[str, float]]":
    """The source, the case, and the design that `--at` or else the case states."""
    from fluent_rom.flow.case import Case
    from fluent_rom.flow.flow import Flow
    from fluent_rom.read.designs import is_design_table
    from fluent_rom.read.overrides import Overrides

    solved = None if case is None else open_source(case, replace(options, at=None))
    if not (source.suffix.lower() == ".rom" or options.at or is_design_table(source)):
        return open_source(source, options), solved, {}
    overrides = Overrides(**options.overrides)
    opened = fitted(open_any(source, options))
    if isinstance(opened, Flow):
        if not isinstance(opened, Case):
            opened.conditions = overrides.applied(opened.conditions, opened.geometry)
        return opened, solved, options.design
    model: DesignModel = opened  # type: ignore[assignment]
    if solved is None and source.suffix.lower() == ".rom" and overrides != Overrides():
        return open_source(source, options), None, {}  # other conditions hold for one design
    return model, solved, chosen_design(model, options, solved)
