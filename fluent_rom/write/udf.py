"""The C sources that Fluent compiles, their settings, and the journals that set a case up."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from fluent_rom.bundled import bundled
from fluent_rom.flow.errors import InputError
from fluent_rom.flow.files import check_output, replacing
from fluent_rom.write.udf_options import (
    LARGEST_INTEGER,
    Sampling,
    SpringBody,
    check_range,
    check_zones,
)

SETTINGS, UDF_JOURNAL, AUTOSAVE_JOURNAL = "rom-settings.scm", "rom-udf.jou", "rom-autosave.jou"
LIBRARY = "libfluentrom"  # not libudf, which the user's own functions may have
TUI_VERSION = "24.2"
DEFAULT_SAMPLING = Sampling()


def write_udf(
    folder: str | Path,
    walls: Sequence[str] = (),
    *,
    body: SpringBody | None = None,
    sampling: Sampling = DEFAULT_SAMPLING,
    autosave_every: int = 10,
    inputs: Sequence[Path] = (),
) -> list[Path]:
    """Write the sources, settings and journals into Fluent's working folder, and list them.

    `walls` are the body's wall zones. With none, all walls are sampled and no force is reported.
    """
    folder, walls = Path(folder), list(dict.fromkeys(walls))
    check_zones(walls)
    check_range("autosave-every", autosave_every, LARGEST_INTEGER)
    if body and not walls:
        raise InputError("The body on springs has no wall. Name its zones with --wall.")
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give the folder in which Fluent will run.")
    sources = sorted(bundled("udf").glob("*.[ch]"))
    texts = {source.name: source.read_text(encoding="utf-8") for source in sources} | {
        SETTINGS: _settings(walls, body, sampling),
        UDF_JOURNAL: _udf_journal([source.name for source in sources], walls, body),
        AUTOSAVE_JOURNAL: _autosave_journal(walls, autosave_every, moving=body is not None),
    }
    for name in texts:
        check_output(folder / name, [*sources, *inputs])
    for name, text in texts.items():
        with replacing(folder / name) as draft:
            draft.write_text(text, encoding="utf-8", newline="\n")
    return [folder / name for name in texts]


def _settings(walls: Sequence[str], body: SpringBody | None, sampling: Sampling) -> str:
    zone_ids = _list(f'(zone-name->id (string->symbol "{wall}"))' for wall in walls)
    probes = _list(reals([*probe, 0.0][:3]) for probe in sampling.probes)
    lists = {
        "sampler/walls": zone_ids,
        "sampler/probes": probes,
        "sampler/box": f"(list {reals(sampling.box)})",
    }
    numbers = {
        "sampler/samples": sampling.samples,
        "sampler/every": sampling.every,
        "sampler/from": sampling.start,
        "sampler/seed": sampling.seed,
    }
    if body:
        lists["viv/walls"] = zone_ids
        numbers |= {
            "viv/mass": body.mass,
            "viv/damping": body.damping,
            "viv/stiffness": body.stiffness,
            "viv/added-mass-coefficient": body.added_mass,
            "viv/free-x": "x" in body.free,
            "viv/free-y": "y" in body.free,
            "viv/kick-x": body.kick[0],
            "viv/kick-y": body.kick[1],
        }
    return _lines(
        "; Settings of fluent-rom's functions, in SI units. They are saved with the case.",
        f'; After an edit, type (load "{SETTINGS}") in the console: nothing is compiled again.',
        "(define (rom-set name type value)",
        "  (if (not (rp-var-object name)) (rp-var-define name value type #f))",
        "  (rpsetvar name value))",
        "",
        *(f"(rom-set '{name} 'real {reals([value])})" for name, value in numbers.items()),
        *(f"(rom-set '{name} 'list {value})" for name, value in lists.items()),
    )


def _udf_journal(sources: Sequence[str], walls: Sequence[str], body: SpringBody | None) -> str:
    code = [name for name in sources if name.endswith(".c") and (body or name != "rom_viv.c")]
    headers = [name for name in sources if name.endswith(".h")]
    hooks = [f"{name}::{LIBRARY}" for name in ["viv_step"] * bool(body) + ["sampler_step"]]
    commands = [
        f'/define/user-defined/compiled-functions compile "{LIBRARY}" yes '
        f"{_answers(code)} {_answers(headers)}",
        f'/define/user-defined/compiled-functions load "{LIBRARY}"',
        f"/define/user-defined/function-hooks/execute-at-end {_answers(hooks)}",
    ]
    if body:
        commands += [
            "/define/dynamic-mesh/dynamic-mesh? yes",
            *(
                f"/define/dynamic-mesh/zones/create {zone} rigid-body viv_motion::{LIBRARY}"
                for zone in dict.fromkeys([*walls, *body.moving])
            ),
            f'/define/user-defined/execute-on-demand "viv_start::{LIBRARY}"',
        ]
    return journal_text(
        "Compiles and hooks fluent-rom's functions", commands, f'(load "{SETTINGS}")'
    )


def _autosave_journal(walls: Sequence[str], every: int, moving: bool) -> str:
    commands = [
        '/file/auto-save/root-name "./run"',
        f"/file/auto-save/data-frequency {every}",
        f"/file/auto-save/case-frequency {'each-time' if moving else 'if-case-is-modified'}",
        "/file/auto-save/append-file-name-with time-step 6",
        "/file/auto-save/retain-most-recent-files no",
    ]
    if walls:
        commands += [
            *(
                f"/solve/report-definitions/add {name} {kind} thread-names {' '.join(walls)} () q"
                for name, kind in [("rom-cd", "drag"), ("rom-cl", "lift")]
            ),
            "/solve/report-files/add rom-forces report-defs flow-time rom-cd rom-cl () "
            'file-name "rom-forces.out" frequency-of time-step frequency 1 q',
        ]
    return journal_text("Sets up the autosaves and force reports that a fit needs", commands)


def journal_text(purpose: str, commands: Sequence[str], *scheme: str) -> str:
    # Prompts vary with release and models. Inside a string, an unexpected prompt cannot take the
    # next command for its answer.
    quoted = (command.replace('"', r"\"") for command in commands)
    return _lines(
        f"; {purpose}. Read it after the case.",
        "; It has not been run in a real Fluent: check the console for errors.",
        f'/file/set-tui-version "{TUI_VERSION}"',
        *scheme,
        *(f'(ti-menu-load-string "{command}")' for command in quoted),
    )


def _answers(names: Sequence[str]) -> str:
    """Answers to a prompt that repeats until it gets an empty one."""
    return " ".join(f'"{name}"' for name in [*names, ""])


def reals(values: Iterable[float]) -> str:
    return " ".join(repr(float(value)) for value in values)


def _list(items: Iterable[str]) -> str:
    return "(list" + "".join(f"\n  {item}" for item in items) + ")"


def _lines(*lines: str) -> str:
    return "\n".join(lines) + "\n"
