"""Proposed probes, their journal, and Fluent's point monitors read back as samples."""

import h5py
import numpy as np
import pandas as pd
import pytest
from exact import rectangle
from fluent_writers import Setup, write_case, write_data
from made_flows import case_on, least_squares_model, wavy_cylinder
from scipy.interpolate import RBFInterpolator

from fluent_rom.flow.errors import InputError
from fluent_rom.read.folder import open_case
from fluent_rom.read.kinds import open_case_file
from fluent_rom.read.monitors import point_monitors, point_samples
from fluent_rom.read.samples import read_table
from fluent_rom.rom.probes import propose_probes

STRIP = rectangle(np.linspace(0, 4, 41), np.linspace(-2, 2, 33))


def street(centres, time):
    x, y = centres.T
    wave = np.exp(-((y / 0.4) ** 2) + 1j * (3 * x - 2 * np.pi * time))
    return {"x-velocity": 1 + wave.real, "y-velocity": wave.imag, "pressure": 1e5 + abs(wave)}


def test_proposed_probes_interpolate_a_wake_better_than_any_random_ones():
    case = case_on(STRIP, street, np.arange(12) / 8)

    def error(points):
        found = RBFInterpolator(points, street(points, 0.3)["x-velocity"])(STRIP.centres)
        return np.linalg.norm(found - street(STRIP.centres, 0.3)["x-velocity"])

    probes, rng = propose_probes(case, 60).to_numpy(), np.random.default_rng(0)
    assert len(np.unique(probes, axis=0)) == 60
    assert error(probes) < min(error(rng.permutation(STRIP.centres)[:60]) for _ in range(20))
    np.testing.assert_array_equal(propose_probes(case, 10), probes[:10])


def test_a_uniform_flow_can_have_a_probe_in_every_cell():
    mesh = rectangle(np.arange(5.0), np.arange(4.0))
    case = case_on(mesh, lambda centres, time: {"pressure": np.ones(len(centres))})
    assert len(propose_probes(case, 12).drop_duplicates()) == 12
    with pytest.raises(InputError, match="give 1 to 12"):
        propose_probes(case, 13)


def test_the_journal_creates_the_points_of_the_table(cli, tmp_path):
    least_squares_model(wavy_cylinder()).save(tmp_path / "m.rom")
    assert cli("probes", tmp_path / "m.rom", "--count", 7, "-o", tmp_path / "p.csv")[0] == 0
    lines = (tmp_path / "p.jou").read_text().splitlines()
    points = [line.rstrip('")').split()[-2:] for line in lines if "point-surface" in line]
    np.testing.assert_allclose(np.array(points, float), pd.read_csv(tmp_path / "p.csv"))
    assert sum("rom-probe-7 () per-surface? yes" in line for line in lines) == 3


def monitored_case(folder, count=2, suffix=".cas", switches=("rp-unsteady?",)):
    """Point i is at (i, -0.5). `vel` reports each point, `tap` the last, and `all` their mean."""
    names, numbers = [f"pt-{i}" for i in range(count)], range(count)
    reports = "".join(
        f'((name . "{name}") (report-definition surface-vertexavg (field . "{field}") '
        f"(surface-names {' '.join(surfaces)}) (average-over . 1)))"
        for name, field, surfaces in [
            ("vel", "x-velocity", names),
            ("tap", "pressure", names[-1:]),
            ("all", "y-velocity", names),
        ]
    )
    shapes = (
        f"({9000 - i} () (point-surface {9000 - i} global '(({i}. -0.5 0.))) #f)" for i in numbers
    )
    cortex = (
        f"(38 ((\n(cx-surface-id-map ({''.join(f'({i} {9000 - i})' for i in numbers)}))\n"
        f"(cx-surface-def-list ({''.join(shapes)}))\n"
        f"(cx-surface-list #({''.join(f'({i} ((name pt-{i})))' for i in numbers)} #f))\n)))\n"
    )
    setup = Setup(switches=switches, variables=f"(monitor/report-definitions ({reports}))\n")
    path = folder / f"run{suffix}"
    write_case(path, setup)
    if suffix == ".cas":
        path.write_bytes(path.read_bytes() + b"\n" + cortex.encode())
    else:
        with h5py.File(path, "a") as file:
            file["settings/Cortex Variables"] = np.bytes_([cortex])
    return path


def write_report(path, columns, rows):
    names = " ".join(f'"{name}"' for name in columns)
    body = "".join(" ".join(f"{x:.16g}" for x in row) + "\n" for row in rows)
    path.write_text(f'"{path.stem}"\n"{columns[0]}" "{columns[1]} etc.."\n({names})\n{body}')
    return path


@pytest.mark.parametrize("suffix", [".cas", ".cas.h5"])
def test_report_files_become_samples(tmp_path, suffix):
    monitored_case(tmp_path, suffix=suffix)
    columns = ["Time Step", "flow-time", "vel(pt-0)", "vel(pt-1)", "all"]
    write_report(tmp_path / "vel.out", columns, [[1, 0.25, 1, 2, 9]])
    write_report(tmp_path / "vel_2.out", columns, [[2, 0.5, 3, 4, 9]])
    write_report(tmp_path / "vel.out.bak", columns, [[3, 0.75, 8, 8, 9]])
    tap = write_report(tmp_path / "tap.out", ["Time Step", "tap", "flow-time"], [[2, 7, 0.5]])
    case = open_case(tmp_path)
    names = ["flow-time", "x-coordinate", "y-coordinate", "x-velocity", "pressure"]
    rows = [[0.25, 0, -0.5, 1, np.nan], [0.25, 1, -0.5, 2, np.nan]]
    rows += [[0.5, 0, -0.5, 3, np.nan], [0.5, 1, -0.5, 4, 7]]
    for table in (point_samples(case), read_table(tmp_path, case)):
        assert set(table) == set(names)
        np.testing.assert_array_equal(table[names].sort_values(names[:2]), rows)
    assert read_table(tap, case).to_numpy().tolist() == [[0.5, 1, -0.5, 7]]


def test_a_report_file_may_have_thousands_of_columns(tmp_path):
    monitored_case(tmp_path, 3000)
    columns = ["Time Step", "flow-time", *(f"vel(pt-{i})" for i in range(3000))]
    rows = [[step, step / 4, *(np.arange(3000) / 3)] for step in (1, 2, 3)]
    write_report(tmp_path / "vel.out", columns, rows)
    table = point_samples(open_case(tmp_path))
    assert len(table) == 9000
    np.testing.assert_allclose(table["x-velocity"], table["x-coordinate"] / 3)


def test_a_steady_run_gives_its_last_iteration(tmp_path):
    monitored_case(tmp_path, switches=())
    write_report(tmp_path / "tap.out", ["Iteration", "tap"], [[1, 5], [2, 6]])
    assert point_samples(open_case(tmp_path)).to_numpy().tolist() == [[1, -0.5, 6]]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [(["Time Step", "tap"], "no flow times"), (["flow-time", "all"], "on a point surface")],
)
def test_unusable_reports_name_their_cause(tmp_path, columns, cause):
    case = open_case(monitored_case(tmp_path))
    with pytest.raises(InputError, match=cause):
        read_table(write_report(tmp_path / "a.out", columns, [[1, 5], [2, 6]]), case)


def test_a_real_case_has_its_151_probes(shared_data):
    (path,) = (shared_data / "fluent-files/legacy-2d-cylinder-shedding").glob("*.cas")
    monitors = point_monitors(open_case_file(path))
    assert len(monitors) == 2 * 151
    assert {monitor.field for monitor in monitors.values()} == {"x-velocity", "y-velocity"}
    radii = [np.hypot(*each.point) for name, each in monitors.items() if "(circle_" in name]
    assert set(np.round(radii, 9)) == {0.07, 0.1}


def test_a_table_keeps_its_further_fields(tmp_path):
    (tmp_path / "t.csv").write_text(
        "cellnumber,x,y,u,viscosity-turb,x-wall-shear [kPa],temperature,label\n"
        "1,0,0,1,2,,300,a\n2,1,0,,,3,,b\n3,2,0,,,,,c\n"
    )
    table = read_table(tmp_path / "t.csv")
    assert list(table)[2:] == ["x-velocity", "viscosity-turb", "x-wall-shear", "temperature"]
    nan = np.nan
    np.testing.assert_array_equal(table, [[0, 0, 1, 2, nan, 300], [1, 0, nan, nan, 3000, nan]])


def test_backups_are_no_part_of_a_run(tmp_path):
    write_case(tmp_path / "run.cas")
    write_data(tmp_path / "run-1.dat", 0.25)
    (tmp_path / "old.bak").mkdir()
    write_data(tmp_path / "old.bak/run-2.dat", 0.5)
    write_report(tmp_path / "cd.out.BAK", ["Time Step", "cd"], [[1, 2]])
    case = open_case(tmp_path)
    assert (case.times.tolist(), case.histories) == ([0.25], {})
