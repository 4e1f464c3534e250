import time
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from fluent_rom.cli import COMMAND
from fluent_rom.cli.options import AS_STORED, OUTPUT, CaseOptions
from fluent_rom.cli.output import print_notes
from fluent_rom.cli.sources import open_any
from fluent_rom.flow.errors import InputError

SECONDS_OUTSIDE = 1.5  # for Python to start, and to save the model and exit


def fit(
    source: Path,
    /,
    *,
    output: Annotated[Path, OUTPUT],
    method: Literal["respinn", "paper", "pinn", "pod"] = "respinn",
    start: Annotated[float | None, Parameter(name="--from")] = None,
    until: float | None = None,
    data: Path | None = None,
    samples: int | None = None,
    sampling: Literal["auto", "lhs"] = "auto",
    fields: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    infer: str | None = None,
    budget: float | None = None,
    seed: int = 0,
    device: str = "auto",
    resume: bool = False,
    options: CaseOptions = AS_STORED,
) -> None:
    """Train a model of a case or of designs. Ctrl-C stops early and saves the best model so far.

    Parameters
    ----------
    source
        A Fluent folder or file; or a table, a folder or a Workbench project of designs.
    output
        The model file, ending in .rom.
    method
        The separable Res-PINN, the paper's Res-PINNs, its plain PINN, or POD of full fields.
    start
        The first flow time to fit, in s. By default that of the first snapshot.
    until
        The last flow time to fit, in s.
    data
        A table of probes or PIV vectors, to fit in place of the snapshots.
    samples
        The cells of each snapshot that the fit may see, beside the boundaries. By default all.
    sampling
        auto follows the mesh and the flow; lhs is the paper's Latin hypercube.
    fields
        Further fields to carry, such as temperature.
    infer
        What to recover from the data: viscosity, or damping,stiffness.
    budget
        Wall time of the whole command in s. By default it stops when the error stops falling.
    seed
        For the samples and the first weights.
    device
        auto, cpu, cuda or mps.
    resume
        Go on from the checkpoint that the same command left when it was killed, if it left one.
    """
    started = time.monotonic()
    from fluent_rom.cli.designs import print_design_model
    from fluent_rom.cli.fitting import print_fit, progress_bar
    from fluent_rom.flow.designs import Designs
    from fluent_rom.flow.files import check_output
    from fluent_rom.read.samples import read_table
    from fluent_rom.rom.fit import fit, leads

    if output.suffix.lower() != ".rom":
        raise InputError(f"{output} is not a model's name. End it in .rom.")
    if budget is not None and not budget > 0:
        raise InputError(f"--budget is {budget:g}. Give a positive number of seconds.")
    if source.suffix.lower() == ".rom":
        raise InputError(f"{source} is a model, and `fit` needs a case. Give a Fluent result.")
    if options.at:
        raise InputError("--at chooses a design from a model, and `fit` makes one. Leave it out.")
    case = open_any(source, options)
    check_output(output, [*case.sources, *filter(None, [data])])
    extra = [name for text in fields or () for name in text.split(",")]
    inferred = [name.strip().lower() for name in infer.split(",")] if infer else []
    table = read_table(data, case) if data and not isinstance(case, Designs) else data
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    check_output(checkpoint, [*case.sources, *filter(None, [data])])
    if leads() and not isinstance(case, Designs):
        print_notes(case.notes)
    if budget is not None:
        budget = max(budget - SECONDS_OUTSIDE - (time.monotonic() - started), 1e-3)
    with progress_bar() as progress:
        model = fit(
            case,
            method=method,
            samples=samples,
            sampling=sampling,
            start=start,
            until=until,
            data=table,
            fields=extra,
            infer=inferred,
            budget=budget,
            seed=seed,
            device=device,
            checkpoint=checkpoint,
            resume=resume,
            progress=progress if leads() else None,
        )
    if model is None:
        return
    model.card["command"] = list(COMMAND.get())
    model.save(output)
    checkpoint.unlink(missing_ok=True)
    if isinstance(case, Designs):
        print_notes(model.notes)
        print_design_model(model)
        print(f"Wrote {output}.")
        return
    print_fit(model, output)
    if model.card["held_out"].get("failed"):
        raise InputError(
            f"The fit of {case.name} failed: it misses over half of what varies in the flow. "
            "Give more samples or a larger --budget, and check the fluid and the times."
        )
