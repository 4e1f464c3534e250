"""The manual: its links resolve, its command lines parse, and its examples run on the samples.

An example runs unless it needs Fluent, a window, or files of the reader's own. To keep that quick,
each flow is fitted once for a few steps, a range of times is cut to its first two, and figures are
built but not drawn, which `test_show_*.py` do.
"""

import ast
import inspect
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

import pytest
import pyvista
from matplotlib import pyplot

import fluent_rom
from fluent_rom.cli import build_app, commands, main
from fluent_rom.rom import fit as fitting
from fluent_rom.rom.recipe import Recipe
from fluent_rom.show import report as reporting

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
NEEDS_FLUENT = {"record", "run"}
FLUENT_NAMES = {"session", "solver"}
OPENING = re.compile(r'\b(?:open_case|open_designs|load_model|read_table|attach)\("([^"]+)"')
INPUT_OPTIONS = ("data", "designs", "probes")
STEPS = 4

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
app = cache(build_app)


def text_of(page):
    return page.read_text(encoding="utf-8")


def command_lines(code):
    """The arguments of each `fluent-rom` line, without its prompt, comment or redirection."""
    lines = re.findall(r"^ *(?:\$ )?fluent-rom ([^|>\n]*)", code.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def parsed(arguments):
    command, bound, _ = app().parse_args(arguments, print_error=False, exit_on_error=False)
    return command.__name__, bound


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", text_of(page))):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in text_of(PAGES[0])] == []


def test_the_reference_has_every_command_and_public_name():
    reference = text_of(ROOT / "docs/reference.md")
    names = [path.stem for path in Path(commands.__path__[0]).glob("[!_]*.py")]
    assert [n for n in [*names, *fluent_rom.__all__] if not re.search(rf"`{n}\b", reference)] == []
    arguments = [each for name in names for each in app()[name].assemble_argument_collection()]
    options = {"--help", "--version", *(name for argument in arguments for name in argument.names)}
    assert set(re.findall(r"--[a-z][a-z-]+", reference)) <= options


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Where a reader stands: beside `sample_cases`, with the models that the pages speak of."""
    real, models = fitting.fit, {}

    def shared_fit(case, **options):
        inspect.signature(real).bind(case, **options)
        key = case.name, repr(getattr(case, "conditions", None)), *options.get("infer", ())
        if key not in models:
            few = {"method": Recipe(members=1), "samples": 300, "sampling": "lhs", "steps": STEPS}
            if isinstance(case, fluent_rom.Designs):
                few = {}
            models[key] = real(case, until=options.get("until"), infer=key[2:], **few)
            # So few steps find no flow, which the command would take for a failure.
            models[key].card["held_out"]["failed"] = False
        return models[key]

    path = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "sample_cases", path / "sample_cases")
    pyplot.switch_backend("agg")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(path)
        patch.setattr(fitting, "fit", shared_fit)
        patch.setattr(reporting, "FRAMES", (2, 2))
        patch.setattr(pyplot.Figure, "draw", lambda *_: None)
        patch.setattr(pyvista.DataSet, "plot", lambda *_, **__: None)
        assert main(["fit", "sample_cases/cylinder", "--until", "50", "-o", "cylinder.rom"]) == 0
        assert main(["fit", "sample_cases/ellipses", "-o", "ellipses.rom"]) == 0
        yield path
    pyplot.close("all")


def all_there(paths):
    """Whether these inputs exist. The samples and their models always do, so none is mistyped."""
    missing = [Path(path) for path in paths if not Path(path).exists()]
    assert [path for path in missing if path.parts[0] == "sample_cases"] == []
    return not missing


@cache  # pages repeat each other's commands
def run_command(*arguments):
    name, bound = parsed(arguments)
    inputs = [value for value in bound.args if isinstance(value, Path) and name != "udf"]
    inputs += filter(None, map(bound.kwargs.get, INPUT_OPTIONS))
    in_window = name == "view" and "output" not in bound.kwargs
    if not all_there(inputs) or in_window or name in {"demo", *NEEDS_FLUENT}:
        return False
    arguments = list(arguments)
    if (times := bound.kwargs.get("times") or "").count(":") == 2 and name != "forces":
        start, _, step = map(float, times.split(":"))
        arguments[arguments.index(times)] = f"{start}:{start + step}:{step}"
    assert main(arguments) == 0, f"fluent-rom {shlex.join(arguments)}"
    if name == "suggest" and "output" in bound.kwargs:
        bound.kwargs["output"].unlink()  # only Fluent could add the runs that it names
    return True


def run_python(code, page, names, absent):
    """`absent` holds the names that only a running Fluent or the reader's files could give."""
    tree = ast.parse(code, page.name)
    used = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    made = {node.id for node in used if isinstance(node.ctx, ast.Store)}
    runs = all_there(OPENING.findall(code)) and not ({node.id for node in used} - made) & absent
    if runs:
        absent -= made
    else:
        absent |= made
        tree.body = [line for line in tree.body if isinstance(line, ast.Import | ast.ImportFrom)]
        assert set(re.findall(r"\bfr\.(\w+)", code)) <= set(fluent_rom.__all__)
    exec(compile(tree, page.name, "exec"), names)
    return runs


@each_page
def test_examples_work(page, folder):
    names, absent, ran = {}, set(FLUENT_NAMES), []
    for language, code in FENCE.findall(text_of(page)):
        if language == "python":
            ran.append(run_python(inspect.cleandoc("\n" + code), page, names, absent))
        else:
            ran += [run_command(*arguments) for arguments in command_lines(code)]
    on_samples = any("sample_cases/" in code for _, code in FENCE.findall(text_of(page)))
    assert any(ran) or not on_samples
