"""The errors of interpolation, found by leaving designs out of it."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fluent_rom.flow.fields import Array, components
from fluent_rom.flow.scores import NEGLIGIBLE
from fluent_rom.rom.designs.model import HEADLINE, NODES
from fluent_rom.rom.designs.runs import Run
from fluent_rom.rom.designs.stacks import Stack, regress_modes

MOST_SINGLY, FOLDS = 32, 8  # more designs than that are left out in groups
STANDS_OUT, MATTERS = 10, 0.01  # a miss of so many standard deviations, and of this relative size
MOST_SURPRISE = 4  # standard deviations; one odd run must not set every interval


def scope_of(count: int) -> str:
    how = "in turn" if count <= MOST_SINGLY else f"in {FOLDS} groups"
    return f"each of {count} designs, left out {how}"


def leave_out(
    inputs: Array, scalars: Array, stacks: Sequence[Stack]
) -> tuple[Array, Array, list[Array], Array]:
    """Bases, kernels and all, fitted anew without each design and asked for it.

    Gives the misses of the scalars and their stated deviations, each stack's miss as a mix of runs
    (half, design, run), and the relative error that was foreseen for the first stack.
    """
    count, first = scalars.shape
    folds = np.arange(count) % (count if count <= MOST_SINGLY else FOLDS)
    (misses, stated), foreseen = np.zeros((2, count, first)), np.zeros(count)
    mixes = [np.tile(-np.eye(count), (len(stack.grams), 1, 1)) for stack in stacks]
    for fold in np.unique(folds):
        seen, hidden = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        regression, modes = regress_modes(inputs, scalars, stacks, seen)
        means, deviations = regression.mean_and_deviation(inputs[hidden])
        misses[hidden] = means[:, :first] - scalars[hidden]
        stated[hidden], start = deviations[:, :first], first
        for mix, weights in zip(chain(*mixes), chain(*modes), strict=True):
            coefficients, start = means[:, start : start + len(weights)], start + len(weights)
            mix[np.ix_(hidden, seen)] += 1 / len(seen) + coefficients @ weights
        if stacks:
            doubt = np.linalg.norm(deviations[:, first:][:, : sum(map(len, modes[0]))], axis=1)
            foreseen[hidden] = doubt / np.sqrt(stacks[0].sizes.mean() or 1)
    return misses, stated, mixes, foreseen


def interval_widths(misses: Array, stated: Array, scattered: bool) -> Array:
    """Half of each scalar's 95 % interval, in standard deviations.

    Results are `scattered` where each run has its own mesh or its own not quite settled cycles. The
    likeliest kernels understate that, so the runs left out widen the interval. Without scatter they
    would mislead, since they miss most where they extrapolate.
    """
    surprises = (np.abs(misses) / (stated + np.finfo(float).eps)).clip(max=MOST_SURPRISE)
    widening = np.sqrt((surprises**2).mean(axis=0)).clip(1, None if scattered else 1)
    return stdtrit(len(misses) - 1, 0.975) * widening


def field_errors(stacks: Sequence[Stack], mixes: Sequence[Array], base: Run) -> dict[str, Array]:
    """For each design as `score` defines them; of the wall, its largest miss over its size."""
    errors, mesh = {}, base.model.mesh
    velocity = components("velocity", 3)
    speeds = sum(stack.sizes for stack in stacks if stack.name in velocity)
    for stack, mix in zip(stacks, mixes, strict=True):
        if stack.name != NODES:
            faint = (stack.name in velocity) & (stack.sizes < NEGLIGIBLE**2 * speeds)
            sizes = np.where(faint, speeds, stack.sizes)
            squares = np.abs((mix @ np.array(stack.grams) * mix).sum(axis=(0, 2)))
            errors[stack.name] = np.sqrt(squares / np.where(sizes > 0, sizes, np.nan))
        elif mesh and (walls := base.model.conditions.body or mesh.walls):
            nodes = np.unique(np.concatenate([mesh.faces(wall).nodes for wall in walls]))
            moves = stack.changes.reshape(-1, *stack.mean.shape)[:, nodes]
            largest = np.linalg.norm(np.tensordot(mix[0], moves, 1), axis=2).max(axis=1)
            errors["wall"] = largest / np.ptp(mesh.nodes[nodes], axis=0).max()
    return errors


def quantity_errors(missed: pd.DataFrame, quantities: pd.DataFrame) -> pd.DataFrame:
    """Of the main quantities, relative to their rms; for lift, to that of the whole force."""
    sizes = (quantities.filter(HEADLINE) ** 2).mean() ** 0.5
    if "cl" in sizes:
        sizes["cl"] = np.hypot(sizes["cd"], sizes["cl"])
        if sizes["cd"] < NEGLIGIBLE * sizes["cl"]:
            sizes["cd"] = sizes["cl"]
    if "cl_amplitude" in sizes:  # the mean lift of a cycle is often zero, and would flatter
        sizes = sizes.drop("cl")
    return missed[sizes.index] / sizes.where(sizes > 0)


def outliers(errors: pd.Series, foreseen: Array) -> list[str]:
    """A bad run spoils the others' errors too, but only without it is the model sure of itself."""
    return [
        f"{name} is unlike the other designs, which miss its {errors.name} by "
        f"{100 * error:.2g} %. Check that it converged, or add runs near it."
        for name, error in errors[errors > np.maximum(STANDS_OUT * foreseen, MATTERS)].items()
    ]
