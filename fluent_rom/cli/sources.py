"""What a command opens: a case, a model, designs, or one design of them."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fluent_rom.cli.options import AS_STORED, CaseOptions
from fluent_rom.cli.output import print_notes
from fluent_rom.flow.errors import InputError

if TYPE_CHECKING:
    from fluent_rom.flow.flow import Flow
    from fluent_rom.rom.designs.model import DesignModel


def open_any(source: Path, options: CaseOptions = AS_STORED) -> Any:
    """A Model, a DesignModel, a Case or Designs, whichever `source` is."""
    if source.suffix.lower() == ".rom":
        from fluent_rom.rom.store import load_model

        return load_model(source)
    from fluent_rom.read.designs import open_runs

    return open_runs(source, **options.overrides)


def open_source(source: Path, options: CaseOptions = AS_STORED) -> "Flow":
    """A model, a case, or the design that `--at` names."""
    from fluent_rom.flow.case import Case
    from fluent_rom.read.overrides import Overrides

    if source.suffix.lower() == ".rom":
        flow = at_design(open_any(source), options)
        flow.conditions = Overrides(**options.overrides).applied(flow.conditions, flow.geometry)
        return flow
    from fluent_rom.read.designs import is_design_table
    from fluent_rom.read.folder import open_case

    if not (options.at or is_design_table(source)):
        return open_case(source, **options.overrides)
    if isinstance(opened := open_any(source, options), Case):
        opened.notes.append(f"{opened.name} is a solver's result, which --at does not change.")
        return opened

    return at_design(fitted(opened), options)


def at_design(model: Any, options: CaseOptions, case: "Flow | None" = None) -> "Flow":
    """A model of designs at the chosen design, or a model of one flow as it is."""
    from fluent_rom.flow.flow import Flow

    if isinstance(model, Flow):
        if options.at:
            raise InputError(f"{model.name} is a model of one flow. Leave out --at.")
        return model
    return model.at(chosen_design(model, options, case), extrapolate=bool(options.extrapolate))


def chosen_design(model: Any, options: CaseOptions, case: "Flow | None") -> dict[str, float]:
    """That of `--at`; or else that of `case`, if the model took its parameters from case files."""
    if options.at or case is None or not model.card["parameters_stated"]:
        return options.design
    from fluent_rom.read.designs import stated_parameters

    return {name: x for name, x in stated_parameters(case).items() if name in model.parameters}


def fitted(opened: object) -> object:
    from fluent_rom.flow.designs import Designs

    if not isinstance(opened, Designs):
        return opened
    from fluent_rom.rom.designs.fit import fit_designs

    model = fit_designs(opened)
    print_notes(model.notes)
    return model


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
