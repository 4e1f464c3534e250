"""Tables and histories, however they were saved."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluent_rom import InputError, open_case
from fluent_rom.read.curves import read_profiles, read_xy_plot
from fluent_rom.read.histories import read_history
from fluent_rom.read.samples import read_table
from fluent_rom.read.table import read_frame

MARKS = [(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ","), ("  ", "."), (" ", ",")]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def save(text, encoding="utf-8", name="table.csv"):
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    return save


@settings(max_examples=80)
@given(
    rows=st.lists(st.lists(st.floats(-1e6, 1e6), min_size=4, max_size=4), min_size=1, max_size=4),
    marks=st.sampled_from(MARKS),
    title=st.sampled_from(["", "Probes, run 3", "# 2024 campaign", "Run;5;;"]),
    end=st.sampled_from(["\n", "\r\n", "\n\n"]),
    case=st.sampled_from([str.lower, str.upper]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_way_of_saving_gives_the_same_values(saved, rows, marks, title, end, case, encoding):
    separator, decimal = marks
    lines = [title, case(separator.join("txyp"))]
    lines += [separator.join(repr(x).replace(".", decimal) for x in row) for row in rows]
    table = read_table(saved(end.join(lines) + end, encoding))
    assert list(table) == ["flow-time", "x-coordinate", "y-coordinate", "pressure"]
    assert table.to_numpy().tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        "x [mm],y (cm),Velocity u [ m s^-1 ],p_kPa\n1500,200,3,\n1500,200,,0.004\n",
        "x;y;u;p\nmm;cm;m/s;kPa\n1.500,0;200;3;n/a\n;;;\n1.500,0;200;;0,004\n",
        'x,y,u,p,note\n"1,5",2,3,,first\n"1,5",2,,4,second\n',
    ],
)
def test_units_and_empty_cells(saved, text):
    wanted = [[1.5, 2, 3, np.nan], [1.5, 2, np.nan, 4]]
    np.testing.assert_allclose(read_table(saved(text)), wanted)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x [furlong],y,u\n1,2,3\n", "furlong"),
        ("x,y,u\n1,2,3\n1,2,4\n1,2,oops\n", "line 4: 'oops'"),
        ("x,y,u\n1,2,3\n1,2,3,4\n1,2,3\n", "line 3"),
        ("x;y;u\n1,5;2.5;3\n", "mixes decimal"),
        ("x,y,u\n1,,3\n1,2,3\n", "row 1 has no finite y-coordinate"),
        ("x,y,u,x-velocity\n1,2,3,4\n", "two different columns"),
        ("a,b\n1,2\n", "needs the columns x and y"),
        ("1,2,3\n", "no header"),
        ("x,y,u\n", "no rows"),
        ("x,y,u\n#DIV/0!,2,3\n1,2,3\n1,2,3\n", "line 2: '#DIV/0!'"),
    ],
)
def test_bad_tables_name_their_cause(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(saved(text))


@settings(max_examples=150)
@given(st.text('xyup01.,;-e "()[]#\t\n', max_size=40))
def test_arbitrary_text_never_crashes(saved, text):
    for read in (read_table, read_history):
        try:
            assert len(read(saved("x,y,u\n"[: len(text) % 7] + text)).columns)
        except InputError as error:
            assert "table.csv" in str(error)


def test_text_columns_stay_text(saved):
    frame = read_frame(saved("Sweep\nname;Angle\nrun 1;0,5\nNA;-2\n"))
    assert frame.to_dict("list") == {"name": ["run 1", "NA"], "Angle": [0.5, -2]}


HEADER = '"drag-rfile"\n"Time Step" "drag etc.."\n("Time Step" "drag" "flow-time")\n'


@pytest.mark.parametrize(
    ("passes", "wanted"),
    [
        ([[(0, 9), (1, 1), (2, 2)]], [(1, 1), (2, 2)]),
        ([[(1, 1), (2, 2), (3, 3)], [(2, 5), (3, 6), (4, 7)]], [(1, 1), (2, 5), (3, 6), (4, 7)]),
        ([[(1, 1), (2, 2), (3, 3), (4, 4)], [(1, 7), (2, 8)]], [(1, 7), (2, 8)]),
        ([[(2, 2), (3, 3), (4, 4)], [(1, 1), (2, 2)]], [(1, 1), (2, 2), (3, 3), (4, 4)]),
    ],
)
def test_restarts(saved, passes, wanted):
    text = "".join(HEADER + "".join(f"{n} {v} {n / 2}\n" for n, v in rows) for rows in passes)
    history = read_history(saved(text + "9 1.2"))  # and a row that is being written
    assert history.to_numpy().tolist() == [[step, step / 2, value] for step, value in wanted]
    assert bool(history.attrs["note"]) == (len(passes) > 1)


def test_steps_with_thousands_separators(saved):
    history = read_history(saved('Time Step,drag\n"20,241",0.5\n"20,242",0.25\n'))
    assert history["step"].tolist() == [20241, 20242]


def test_history_without_a_header(saved):
    case = open_case(saved("0.5\t1.25\t\n1.0\t1.5\t\n", name="cl-history"))
    assert case.histories["cl-history"].to_dict("list") == {"time": [0.5, 1], "cl": [1.25, 1.5]}
    assert not case.conditions.steady


def test_xy_plot_and_profile(saved):
    plot = '(title "p")\n(labels "x" "p")\n((xy/key/label "wall (top)")\n1\t2\n3\t4\n)\n'
    assert read_xy_plot(saved(plot))["wall (top)"].to_dict("list") == {"x": [1, 3], "p": [2, 4]}
    profile = "((in point 2)\n(x 0 0)\n(y 1 2)\n(pressure 5 6)\n)\n"
    assert read_profiles(saved(profile))["in"]["pressure"].tolist() == [5, 6]
    for read, text in [(read_xy_plot, plot[:-5]), (read_profiles, profile[:-5])]:
        with pytest.raises(InputError, match="cut short"):
            read(saved(text))
