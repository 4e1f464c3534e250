"""The package as a whole: its layers, what it needs, and what Windows would refuse."""

import ast
import io
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ELLIPSE = ROOT / "sample_cases" / "ellipses" / "ellipse_01"


@cache
def nodes():
    """The imports and calls of the source, each with the path of its file within the package."""
    package = ROOT / "fluent_rom"
    return [
        (path.relative_to(package), node)
        for path in package.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Call)
    ]


@cache
def imports():
    """Pairs of a file and a dotted name that it imports."""
    return [
        (path, f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name)
        for path, node in nodes()
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]


def importers(*libraries):
    return {path for path, name in imports() if name.split(".")[0] in libraries}


def test_the_packages_import_what_the_architecture_page_says():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\| \[", page, re.MULTILINE)
    found = {path.parts[0]: set() for path, _ in imports() if len(path.parts) > 1}
    for path, name in imports():
        top, package, *_ = [*name.split("."), ""]
        if top == "fluent_rom" and path.parts[0] in found.keys() - {package} and package in found:
            found[path.parts[0]].add(package)
    assert found == {package: set(re.findall(r"\w+", cell)) for package, cell in rows}


def test_heavy_libraries_stay_in_their_packages():
    with_torch = importers("torch", "pytorch_optimizer") - {Path("flow", "flow.py")}
    assert {path.parts[0] for path in with_torch} == {"rom"}
    assert {path.parts[0] for path in importers("ansys")} == {"live"}
    assert not {path.parts[0] for path in importers("pyvista", "vtkmodules")} & {"flow", "rom"}


def test_the_dependencies_are_the_libraries_that_are_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {re.match(r"([\w-]+)>=", line)[1] for line in project["dependencies"]}
    libraries = {name.split(".")[0] for _, name in imports()}
    libraries -= {*sys.stdlib_module_names, "fluent_rom", "ansys"}
    homes = packages_distributions()
    assert {homes[name][0].lower().replace("_", "-") for name in libraries} == declared


def test_every_text_file_names_its_encoding():
    """Without one, Windows takes that of its language."""
    unnamed = []
    for path, node in nodes():
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            words = [a.value for a in node.args if isinstance(a, ast.Constant)]
            mode = (words or ["r"] * (not node.args) or ["b"])[0]  # our own `open`s take others
            opens = node.func.attr == "open" and "b" not in mode
            named = {"utf-8", "ascii", "encoding"} & {*words, *(k.arg for k in node.keywords)}
            if (opens or node.func.attr in ("read_text", "write_text")) and not named:
                unnamed.append(f"{path}:{node.lineno}")
    assert unnamed == []


def test_a_name_outside_the_code_page_of_a_pipe_is_no_error(cli, tmp_path, monkeypatch):
    pipe = io.TextIOWrapper(io.BytesIO(), "cp1252")
    monkeypatch.setattr(sys, "stdout", pipe)
    assert cli("forces", ELLIPSE, "-o", tmp_path / "円柱 é.csv")[0] == 0
    pipe.seek(0)
    assert r"\u5186\u67f1 é.csv" in pipe.read()


def test_an_output_that_another_program_holds_is_named_and_kept(cli, tmp_path, monkeypatch):
    def as_on_windows(draft, path):
        raise PermissionError(13, "Access is denied", str(draft), None, str(path))

    (table := tmp_path / "forces.csv").write_bytes(b"earlier")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    status, _, error = cli("forces", ELLIPSE, "-o", table)
    assert status == 1 and f"{table}: Access is denied. Close it in other programs" in error
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's files from /proc")
def test_no_file_stays_open_or_mapped(tmp_path):
    """Windows could not replace or delete such a file."""
    import fluent_rom as fr
    from fluent_rom.write.formats import write

    case = fr.open_case(ELLIPSE)
    fr.fit(case, method="pod").save(tmp_path / "m.rom")
    model = fr.load_model(tmp_path / "m.rom")
    for suffix in ("pvd", "xdmf", "vtkhdf", "csv"):
        write(model, tmp_path / f"m.{suffix}")
    again = [fr.open_case(tmp_path / f"m.{suffix}") for suffix in ("pvd", "csv")]
    assert len({flow.array().shape for flow in (case, model, *again)}) == 1
    held = [str(link.resolve()) for link in Path("/proc/self/fd").iterdir()]
    held += Path("/proc/self/maps").read_text("utf-8").splitlines()
    assert [line for line in held if str(tmp_path) in line or ELLIPSE.name in line] == []
