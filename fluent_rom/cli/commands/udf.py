from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from fluent_rom.cli.output import print_notes
from fluent_rom.flow.errors import InputError

SEVERAL = Parameter(consume_multiple=True)
SAMPLER = Parameter(group=Group.create_ordered("Sampler"))
BODY = Parameter(group=Group.create_ordered("Body on springs (per metre of depth in 2-D)"))


def udf(
    folder: Path,
    /,
    *,
    wall: Annotated[list[str] | None, SEVERAL] = None,
    autosave_every: int = 10,
    samples: Annotated[int | None, SAMPLER] = None,
    probes: Annotated[Path | None, SAMPLER] = None,
    box: Annotated[list[float] | None, SAMPLER, SEVERAL] = None,
    every: Annotated[int, SAMPLER] = 1,
    start: Annotated[float, SAMPLER, Parameter(name="--from")] = 0.0,
    seed: Annotated[int, SAMPLER] = 0,
    mass: Annotated[float | None, BODY] = None,
    stiffness: Annotated[float | None, BODY] = None,
    damping: Annotated[float | None, BODY] = None,
    free: Annotated[Literal["x", "y", "xy"] | None, BODY] = None,
    moving: Annotated[list[str] | None, BODY, SEVERAL] = None,
    added_mass: Annotated[float | None, BODY] = None,
    kick: Annotated[tuple[float, float] | None, BODY] = None,
) -> None:
    """Write the C functions and journals that make a Fluent run produce data for a fit.

    Parameters
    ----------
    folder
        The folder in which Fluent will run.
    wall
        The body's wall zones. Without it, all walls are sampled and no force is reported.
    autosave_every
        Time steps between the autosaves that rom-autosave.jou sets up; 0 for none.
    samples
        Latin-hypercube points at each sampled step: 1000, or none if there are probes.
    probes
        A table of fixed points, with the columns x, y and in 3-D z, in m.
    box
        XMIN XMAX YMIN YMAX [ZMIN ZMAX] in m: where the random points lie. Default: all the fluid.
    every
        Time steps between samples; 0 turns the sampler off.
    start
        The flow time in s at which sampling begins.
    seed
        Seed of the random points.
    mass
        The body's own mass in kg.
    stiffness
        Spring stiffness in N/m.
    damping
        Damping in N s/m.
    free
        The axes along which the body moves. Default: xy.
    moving
        Other zones that travel with the walls, such as an overset component.
    added_mass
        Estimate of the added mass over the displaced mass; keeps a light body stable. Default: 1.
    kick
        VX VY in m/s: a blow at release that would give the body this velocity in a vacuum.
    """
    from fluent_rom.read.samples import read_points
    from fluent_rom.write.udf import AUTOSAVE_JOURNAL, UDF_JOURNAL, write_udf
    from fluent_rom.write.udf_options import Sampling, SpringBody

    needed = {"mass": mass, "stiffness": stiffness, "damping": damping}
    optional = {"free": free, "moving": moving, "added_mass": added_mass, "kick": kick}
    given: dict = {name: value for name, value in (needed | optional).items() if value is not None}
    if given and (missing := [f"--{name}" for name in needed if name not in given]):
        raise InputError(f"The body on springs also needs {' and '.join(missing)}.")
    if samples is None:
        samples = 0 if probes else Sampling.samples
    points = read_points(probes) if probes else []

    written = write_udf(
        folder,
        wall or (),
        body=SpringBody(**given) if given else None,
        sampling=Sampling(samples, points, box or (), every, start, seed),
        autosave_every=autosave_every,
        inputs=[probes] if probes else [],
    )
    print(f"Wrote {len(written)} files to {folder}. Start Fluent there, read the case, then type:")
    for journal, purpose in [
        (UDF_JOURNAL, "the body on springs and the sampler" if given else "the sampler"),
        (AUTOSAVE_JOURNAL, "autosaves and force reports" if wall else "autosaves"),
    ]:
        print(f"  {'/file/read-journal ' + journal:37} for {purpose}")
    print_notes(["These files have not run in a real Fluent. Check its console for errors."])
