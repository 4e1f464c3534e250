"""`fluent-rom udf`: what it writes and what it refuses."""

import re

import numpy as np
import pytest
from udf_solver import WALL, Zone, read_settings, working_folder  # noqa: F401

from fluent_rom.bundled import bundled

SPRINGS = ("--mass", 2, "--stiffness", 2.202, "--damping", 0.084)


def commands(journal):
    """The console commands of a journal, as Scheme's reader would unquote them."""
    pattern = r'^\(ti-menu-load-string "((?:[^"\\]|\\")*)"\)$'
    text = journal.read_text()
    found = re.findall(pattern, text, re.MULTILINE)
    assert len(found) == text.count("ti-menu-load-string")
    return [command.replace(r"\"", '"') for command in found]


def test_options_reach_the_settings_and_journals(cli, tmp_path):
    options = "--wall front back --moving ring --free y --kick 0 -0.1 --box -1 5 -2 2 --from 20"
    status, out, err = cli("udf", ".", *SPRINGS, *options.split(), "--autosave-every", 500)
    assert status == 0
    assert "/file/read-journal rom-udf.jou" in out
    assert "not run in a real Fluent" in err

    settings = read_settings([Zone(name, WALL, np.zeros((1, 2))) for name in ("back", "front")])
    expected = {
        "viv/mass": [2],
        "viv/stiffness": [2.202],
        "viv/damping": [0.084],
        "viv/free-x": [0],
        "viv/kick-y": [-0.1],
        "viv/walls": [11, 10],
        "sampler/box": [-1, 5, -2, 2],
        "sampler/from": [20],
        "sampler/samples": [1000],
    }
    assert {name: settings[name] for name in expected} == expected

    moved = [line.split()[1] for line in commands(tmp_path / "rom-udf.jou") if "rigid-body" in line]
    assert moved == ["front", "back", "ring"]
    autosave = "\n".join(commands(tmp_path / "rom-autosave.jou"))
    for part in ("data-frequency 500", "case-frequency each-time", "drag thread-names front back"):
        assert part in autosave


@pytest.mark.parametrize("options", [(), ("--wall", "cylinder", *SPRINGS)], ids=["fixed", "moving"])
def test_the_journal_compiles_the_files_and_hooks_the_functions_that_exist(cli, tmp_path, options):
    folder = tmp_path / "new" / "run"
    assert cli("udf", folder, *options)[0] == 0
    lines = commands(folder / "rom-udf.jou")
    compiled = re.findall(r'"(\w+\.[ch])"', lines[0])
    assert ("rom_viv.c" in compiled) == bool(options)
    code = "".join((folder / name).read_text() for name in compiled)
    assert set(re.findall(r'#include "(\w+\.h)"', code)) == {"udf.h", *compiled[-2:]}
    hooked = set(re.findall(r"(\w+)::", "\n".join(lines)))
    assert "sampler_step" in hooked
    assert hooked <= set(re.findall(r"^DEFINE_\w+\((\w+)", code, re.MULTILINE))


@pytest.mark.parametrize(
    "text", ["x,y\n1.5,-0.5\n2,0\n", "My probes\n\nY [mm];X [mm]\n-500,0;1500,0\n\n0;2000\n"]
)
def test_probes_come_from_a_table_and_replace_the_random_points(cli, tmp_path, text):
    (tmp_path / "probes.csv").write_text(text)
    assert cli("udf", ".", "--probes", "probes.csv")[0] == 0
    settings = read_settings([])
    assert settings["sampler/probes"] == [1.5, -0.5, 0, 2, 0, 0]
    assert settings["sampler/samples"] == [0]


@pytest.mark.parametrize(
    ("text", "message"), [("a,b\n1,2\n", "columns x and y"), ("x,y\n1,2\n3,\n4,5\n", "finite")]
)
def test_probes_without_positions_are_refused(cli, tmp_path, text, message):
    (tmp_path / "probes.csv").write_text(text)
    status, _, err = cli("udf", ".", "--probes", "probes.csv")
    assert status == 1
    assert message in err


def test_the_settings_are_those_that_the_c_sources_read(cli):
    cli("udf", ".", "--wall", "cylinder", *SPRINGS)
    code = "".join(source.read_text() for source in bundled("udf").glob("*.c"))
    read = set(re.findall(r'"((?:viv|sampler)/[a-z-]+)"', code))
    assert read == {*read_settings([]), "viv/walls", "sampler/walls"}


def test_every_command_is_in_pyfluents_copy_of_the_console_menus(cli, tmp_path):
    # 2025 R2 is the first release for which the client lists the entries of function-hooks.
    menus = pytest.importorskip("ansys.fluent.core.generated.v252.solver.tui").main_menu
    cli("udf", ".", "--wall", "cylinder", *SPRINGS)
    for line in [*commands(tmp_path / "rom-udf.jou"), *commands(tmp_path / "rom-autosave.jou")]:
        menu = menus
        for name in line.split()[0].strip("/?").replace("-", "_").split("/"):
            assert hasattr(menu, name), line
            menu = getattr(menu, name)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--wall", 'a") (exit'), "not a zone name"),
        (("--wall", "two words"), "not a zone name"),
        (("--wall", "wall\n"), "not a zone name"),
        (("--wall", "7"), "not the id"),
        (("--wall", "a", *SPRINGS, "--moving", "ring*"), "not a zone name"),
        (SPRINGS, "--wall"),
        (("--wall", "a", "--mass", 1), "--stiffness and --damping"),
        (("--wall", "a", "--moving", "ring"), "--mass"),
        (("--wall", "a", "--mass", 0, *SPRINGS[2:]), "positive"),
        (("--wall", "a", "--mass", "nan", *SPRINGS[2:]), "finite"),
        (("--wall", "a", *SPRINGS[:4], "--damping", -1), "not negative"),
        (("--samples", 10**7), "1,000,000"),
        (("--box", 0, 1, 2), "not a box"),
        (("--box", 1, 0, 0, 1), "not a box"),
        (("--autosave-every", -1), "from 0"),
    ],
)
def test_bad_options_give_one_line_and_write_nothing(cli, tmp_path, options, message):
    status, out, err = cli("udf", "run", *options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert not list(tmp_path.iterdir())
