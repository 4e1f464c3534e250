"""A model's report: one HTML file that needs nothing else and asks nothing of a network."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from html import escape
from importlib.resources import files
from io import BytesIO
from math import isfinite
from pathlib import Path
from string import Template

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from fluent_rom.flow.errors import InputError
from fluent_rom.flow.fields import SPEED, primitive
from fluent_rom.flow.files import check_output, replacing
from fluent_rom.flow.flow import Flow
from fluent_rom.flow.scores import Score, score
from fluent_rom.flow.summary import html_facts
from fluent_rom.rom.designs.model import DesignModel
from fluent_rom.rom.model import Model
from fluent_rom.show import charts
from fluent_rom.show.designs import cuts_figure, errors_figure, run_table, space_figure
from fluent_rom.show.figures import comparison_of, force_history, pixels
from fluent_rom.show.frames import field_figures
from fluent_rom.show.provenance import command_line, fit_command, inputs_of
from fluent_rom.show.quantities import VORTICITY, error_label, plain
from fluent_rom.show.subject import TIMES_IN_TRACE, Subject, one_flow
from fluent_rom.show.verdict import GOOD, ROUGH, error_columns, verdict

FRAMES = (8, 20)
PERIODS = 12  # in the spectrum of a model alone
TRIANGLES_IN_FILM = 2_000_000  # a finer mesh gets fewer frames
EXPECTED_ERRORS = ["expected-velocity-error", "expected-pressure-error"]

# A heading, a caption, and what makes the figure or its HTML.
Part = tuple[str, str, Callable[[], Figure | str | None]]


def report(
    source: Flow | DesignModel,
    case: Flow | None = None,
    *,
    output: str | Path,
    at: Mapping[str, float] | None = None,
    extrapolate: bool = False,
    command: Sequence[str] = (),
    progress: Callable[[Sequence[Part]], Iterable[Part]] = iter,
) -> list[str]:
    """Write the report, which compares the model with `case` if given. Returns the verdict.

    Of a model of designs it shows the whole range, and the flow `at` one design.
    `command` holds the arguments to quote as having made the report.
    """
    output, model = Path(output), one_flow(source, case, at, extrapolate)
    designs = source if isinstance(source, DesignModel) else None
    if not isinstance(model, Model):
        raise InputError(f"{model.name} is a case, and a report needs a model. Run `fit` first.")
    if output.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output} is not a report's name. End it in .html.")
    inputs = [*model.sources, *(case.sources if case else ())]
    check_output(output, inputs)
    scored = None if case is None else score(model, case)
    grade, (headline, *details) = verdict(model, scored, designs)
    notes = [note for each in (source, case, scored) if each for note in each.notes]
    if model.card.get("interrupted"):
        notes.append("Training was interrupted.")
    parts = [*(_design_parts(designs, model) if designs else ()), *_parts(model, case, scored)]
    sections = [_section(*part) for part in progress(parts)]
    rows = inputs_of(model, (designs or model).card, inputs)
    commands = "\n".join([fit_command(designs or model), command_line(command)]).strip()
    page = Template(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    text = page.substitute(
        name=escape(source.name),
        grade=grade,
        headline=escape(headline),
        details=_each("p", details).replace(" %", "&nbsp;%"),
        errors=_error_table(model, scored),
        notes=_each("li", dict.fromkeys(notes)),
        sections="\n".join(filter(None, sections)),
        inputs=html_facts(rows.items()) + _each("pre", [commands]),
    )
    with replacing(output, inputs) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace")
    return [headline, *details]


def _design_parts(designs: DesignModel, shown: Model) -> list[Part]:
    design = shown.card["design"]
    return [
        (
            "Design space",
            "The model's results, and the solver's runs on the same scale. The star is the design "
            "that the figures below show.",
            partial(space_figure, designs, design),
        ),
        (
            "One parameter at a time",
            "The other parameters stay at the design shown. The band is the 95 % interval, and "
            "the ticks along the bottom are the runs.",
            partial(cuts_figure, designs, design),
        ),
        (
            "Error of each run",
            "Runs were left out of a fit, and then predicted. An outermost run is then "
            "extrapolated, so its error overstates that inside the range.",
            partial(errors_figure, designs),
        ),
        ("The runs", "The parameters and main results of each.", partial(_runs, designs)),
    ]


def _runs(designs: DesignModel) -> str:
    table = run_table(designs)
    rows = (
        f"<tr>{_each('th', [name])}{_each('td', (f'{x:.5g}' for x in values))}</tr>"
        for name, *values in table.itertuples()
    )
    return (
        f"<details><summary>{len(table)} runs</summary>"
        f"<table><tr>{_each('th', ['Run', *table])}</tr>{''.join(rows)}</table></details>"
    )


def _parts(model: Model, case: Flow | None, scored: Score | None) -> list[Part]:
    alone = Subject(model)
    both = alone if case is None else Subject(model, case)
    if scored is None:
        shown = partial(charts.fields, alone, [SPEED, *primitive(model.dimension)])
        fields: list[Part] = [
            ("Fields", "The model's prediction.", shown),
            ("Forces", "Drag and lift of the model.", partial(_forces, alone)),
        ]
    else:
        caption = "Solver and model share a colour range; the error has its own."
        fields = [("Solver, model and error", caption, partial(comparison_of, both, scored))]
    return [
        *fields,
        (
            "Expected error",
            "Where the model expects to be wrong, estimated without the solver's fields.",
            partial(charts.fields, alone, EXPECTED_ERRORS),
        ),
        (
            "Displacement and orbit",
            "From the spring's rest position if that is known, and else from the mean position. "
            "The orbit's two axes differ in scale.",
            partial(charts.motion, both),
        ),
        ("The flow in time", "The model's prediction.", partial(_animation, model)),
        (
            "Spectrum",
            "Through a Hann window: a short record widens each line.",
            partial(charts.spectrum, both if case else _long_record(model) or alone),
        ),
        ("Pressure on the wall", "A dot for each face.", partial(charts.wall_pressure, both)),
        (
            "Modes",
            "The leading proper orthogonal modes of the model, each at its RMS amplitude and with "
            "its share of the fluctuation.",
            partial(charts.modes, model, alone),
        ),
        (
            "Sample positions",
            "Where the fit saw a value at one time or more, beside the boundaries.",
            partial(charts.sample_positions, model, alone),
        ),
        (
            "Loss history",
            "The misfit to the samples, the residual of the equations, and the misfit to samples "
            "that training did not see.",
            partial(charts.loss_history, model),
        ),
    ]


def _long_record(model: Model) -> Subject | None:
    """A model that repeats without end can give sharper lines than its own times would."""
    if not (period := charts.period_of(model)) or isfinite(model.basis.span[1]):
        return None
    return Subject(model, times=model.times[0] + period * np.linspace(0, PERIODS, TIMES_IN_TRACE))


def _forces(subject: Subject) -> Figure | None:
    if not subject.history:
        return None
    return force_history(subject.flow, next(iter(subject.history.values())).times)


def _section(heading: str, caption: str, make: Callable[[], Figure | str | None]) -> str:
    try:
        made = make()
    except InputError as reason:  # such as a wall without pressure; the other figures still count
        return f"<h2>{heading}</h2><p class=small>Not shown: {escape(str(reason))}</p>"
    if made is None:
        return ""
    body = made if isinstance(made, str) else _image(made, heading)
    return f"<h2>{heading}</h2><figure>{body}<figcaption>{caption}</figcaption></figure>"


def _image(figure: Figure, text: str) -> str:
    picture, packed = Image.fromarray(pixels(figure)).convert("RGB"), BytesIO()
    picture.save(packed, "webp", quality=90, method=1)
    source = "data:image/webp;base64," + b64encode(packed.getvalue()).decode()
    return f'<img alt="{escape(text)}" src="{source}">'


def _animation(model: Model) -> str | None:
    """One period of a periodic model, so that it loops; otherwise the fitted window."""
    first, last = model.times[[0, -1]]
    if first == last:
        return None
    glance = Subject(model, times=last)
    count = int(np.clip(TRIANGLES_IN_FILM / len(glance.section(last).triangles), *FRAMES))
    if period := charts.period_of(model):
        first = max(first, last - (1 - 1 / count) * period)
    elif (frequency := getattr(model.basis, "frequency", 0)) * (last - first) > (count - 1) / 2:
        # Frames this far apart could seem to run backwards, so each is a little on in the cycle.
        step = (np.ceil(frequency * (last - first) / (count - 1)) + 1 / 8) / frequency
        count = int((last - first) / step) + 1
        first = last - (count - 1) * step
    digits = 2 - int(np.floor(np.log10((last - first) / count)))
    times = np.linspace(first, last, count).round(digits).clip(first, last)
    subject = Subject(model, times=times)
    name = VORTICITY if VORTICITY in subject.names and model.dimension == 2 else subject.names[0]
    figures = field_figures(subject, name, times)
    frames = "".join(_image(f, f"t = {t:g} s") for f, t in zip(figures, times, strict=True))
    return (
        f'<div id="frames">{frames}</div><div id="controls"><button id="play">Play</button>'
        f'<input id="time" aria-label="Time" type="range" max="{count - 1}" value="0">'
        '<output id="clock"></output></div>'
    )


def _error_table(model: Model, scored: Score | None) -> str:
    columns = error_columns(model, scored)
    if not columns:
        return ""
    rows = [f"<tr>{_each('th', ['Relative L2 error', *columns])}</tr>"]
    for name in dict.fromkeys(name for errors in columns.values() for name in errors):
        values = (errors.get(name) for errors in columns.values())
        cells = [f"{100 * v:.3g} %" if v is not None and isfinite(v) else "" for v in values]
        rows.append(f"<tr>{_each('th', [plain(error_label(name))])}{_each('td', cells)}</tr>")
    meanings = [f"Good is up to {100 * GOOD:g} %, and rough up to {100 * ROUGH:g} %."]
    if held_out := model.card.get("held_out", {}).get("on"):
        meanings.append(f"Held out: {held_out.rstrip('.')}.")
    if scored is not None:
        meanings.append(f"Against the solver: {scored.scope}")
    return (
        f"<table id=errors>{''.join(rows)}</table><p class=small>{escape(' '.join(meanings))}</p>"
    )


def _each(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)
