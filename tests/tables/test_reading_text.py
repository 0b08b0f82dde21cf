"""Text files as people, Windows and spreadsheets save them give the clean file's table, or say why not."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from symlab.errors import InputError
from symlab.tables.loading import load_dataset, load_table, read_uploads
from symlab.tables.reading.files import Upload
from symlab.tables.reading.formats import text
from symlab.tables.request import DataRequest, Reading

NAMES = ["t [µs]", "energy", "y"]
ROWS = [
    ["1.5", "1200.25", "-3"],
    ["-2.5e-06", "980", "0.125"],
    ["0.75", "15000.5", "12"],
    ["4", "7.5", "1.5"],
]
EXPECTED = pd.DataFrame([[float(cell) for cell in row] for row in ROWS], columns=NAMES)


def written(separator=",", cell=str, end="\n", above="", below="", names=NAMES):
    lines = [separator.join(names)] + [separator.join(map(cell, row)) for row in ROWS]
    return above + end.join(lines) + end + below


def comma(cell):
    return cell.replace(".", ",")


def grouped(cell):
    return f"{float(cell):,}"


def read(content, **reading):
    content = content if isinstance(content, bytes) else content.encode()
    return read_uploads([Upload("table.csv", content)], DataRequest(reading=Reading(**reading)))


CLEAN = written()
FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": written(";", comma),
    "tabs": written("\t"),
    "tabs and decimal commas": written("\t", comma),
    "doubled tabs": written("\t\t").replace("\t\t", "\t", 2),
    "bars": written("|"),
    "a Markdown table": written(" | ", end=" |\n| ", above="| ").replace("\n", "\n|---|---|---|\n", 1),
    "runs of spaces": written("    ", lambda cell: cell.rjust(12)),
    "single spaces": written(" "),
    "spaces and decimal commas": written("  ", comma),
    "quoted decimal commas": written(",", lambda cell: f'"{comma(cell)}"'),
    "everything quoted": written(",", '"{}"'.format, names=[f'"{name}"' for name in NAMES]),
    "padded cells": written(" , ", " {}\xa0".format),
    "comma and tab": written(",\t"),
    "thousands commas": written(";", grouped),
    "thousands points": written(";", lambda cell: grouped(cell).translate(str.maketrans(",.", ".,"))),
    "thousands spaces": written(";", lambda cell: comma(grouped(cell).replace(",", "\xa0"))),
    "typographic minus signs": CLEAN.replace("-", "−"),
    "Fortran exponents": CLEAN.replace("e-06", "D-06"),
    "Windows line ends": written(end="\r\n"),
    "doubled Windows line ends": written(end="\r\r\n"),
    "old Mac line ends": written(end="\r"),
    "no last line end": CLEAN.rstrip(),
    "blank rows": written(end="\n\n", above="\n", below="  \n,,\n\x1a"),
    "a trailing separator": written(end=",\n"),
    "a trailing separator below the header only": written(end=",\n").replace(",\n", "\n", 1),
    "a title": written(above="Scan 12 of 3 March\n\n"),
    "a title with commas": written(above="Scan 12, hall B, cold\n"),
    "a padded title": written(";", above="Scan;;\nRun;12;\n;;\n"),
    "a title over spaces": written("  ", above="Scan 12 of March\n"),
    "a separator hint": written(";", comma, above="sep=;\n"),
    "comments": written(above="# run: 12\n# a, b, c\n", below="# the end\n"),
    "a commented header": written(" ", above="# made by the DAQ at noon\n# "),
    "a rule below the header": written("  ").replace("\n", "\n-----  -----  ---\n", 1),
    "a code fence": written(above="```csv\n", below="```\n"),
    "UTF-8 with a BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": written("\t", end="\r\n").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_in_any_usual_form_gives_the_clean_table(form):
    pd.testing.assert_frame_equal(read(FORMS[form]).frame, EXPECTED, check_exact=True)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), min_size=1, max_size=6),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("   ", "."), (" ", ",")]),
)
def test_every_double_is_read_back_exactly(rows, dialect):
    separator, mark = dialect
    lines = [separator.join(repr(value).replace(".", mark) for value in row) for row in [(0.5, 0.25), *rows]]
    table = read(f"a{separator}b\n" + "\n".join(lines))
    assert table.frame.to_numpy()[1:].tolist() == [list(row) for row in rows]


@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("  ", ".")])
def test_a_large_file_is_read_exactly_too(separator, mark):
    values = np.random.default_rng(0).integers(0, 0x7FF << 52, (8000, 2)).view(np.float64)
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in values.tolist()]
    assert read(f"a{separator}b\n" + "\n".join(lines)).frame.to_numpy().tolist() == values.tolist()


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
def test_odd_rows_read_the_same_wherever_the_file_is_cut_into_pieces(separator, monkeypatch):
    rng = np.random.default_rng(0)
    odd = ["", "NA", "nan", "inf", "oops", "True", "1e999", "−2", "1_0", "0x10", "1.5.2", '"7"', "9" * 30]
    lines = ["a,label,b", *["0.5,x,1.5"] * 60]
    for _ in range(200):
        cells = [
            str(rng.choice(odd)) if rng.random() < 0.1 else "2.5",
            "NA" if rng.random() < 0.1 else "y",
            "3",
        ]
        lines.append(",".join([*cells, "4"][: rng.choice(5, p=[0.04, 0.03, 0.03, 0.88, 0.02])]))
    content = "\n".join(lines).replace(",", separator)
    slow = read(content)
    for name, size in (("SAMPLE_SIZE", 500), ("CHUNK", 100), ("CHUNK_PER_COLUMN", 1)):
        monkeypatch.setattr(text, name, size)
    fast = read(content)
    pd.testing.assert_frame_equal(fast.frame, slow.frame, check_exact=True)
    assert (fast.lines.tolist(), fast.spoilt) == (slow.lines.tolist(), slow.spoilt)


def test_what_was_detected_is_reported_and_reads_the_same_when_given():
    content = written(";", comma, above="Title\n\n").encode("cp1252")
    detected = read(content).detected
    assert detected == Reading("semicolon", "comma", "cp1252", header=True, skip=2)
    pd.testing.assert_frame_equal(read(content, **vars(detected)).frame, EXPECTED)


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_without_a_header_columns_are_numbered_and_no_row_is_lost(separator):
    table = read(written(separator).split("\n", 1)[1])
    assert table.columns == ["column1", "column2", "column3"]
    assert table.frame.to_numpy().tolist() == EXPECTED.to_numpy().tolist()


@pytest.mark.parametrize("first", ["0,1", "1,oops", "n.a.,n.a."])
def test_an_odd_first_row_is_not_taken_for_a_header(first):
    assert len(read(f"{first}\n2,2.5\n3,3.5\n4,4.5\n").frame) == 4


@pytest.mark.parametrize("index", [True, False])
def test_numbered_names_from_pandas_are_a_header(index):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 3)))
    assert read(frame.to_csv(index=index)).frame[["0", "1", "2"]].to_numpy().tolist() == frame.values.tolist()


def test_the_row_names_that_r_writes_shift_no_column():
    table = read('"a" "b"\n"1" 0.5 7\n"2" 1.5 8\n')
    assert table.frame[["a", "b"]].to_numpy().tolist() == [[0.5, 7], [1.5, 8]]


@pytest.mark.parametrize("separator", ["\t", ";", ","])
def test_blanks_inside_names_and_labels_do_not_split_them(separator):
    table = read("rise time,source,y\n0.5,Am 241,7\n1.5,Cs 137\0,8\n".replace(",", separator))
    assert table.frame.to_dict("list") == {
        "rise time": [0.5, 1.5],
        "source": ["Am 241", "Cs 137"],
        "y": [7, 8],
    }


def test_numpy_savetxt_keeps_its_names():
    file = io.BytesIO()
    np.savetxt(file, EXPECTED, header="a b c")
    pd.testing.assert_frame_equal(read(file.getvalue()).frame, EXPECTED.set_axis(list("abc"), axis=1))


def test_a_row_of_units_gives_the_units():
    table = read("t,E,n\nµs,[keV],\n1.5,2,3\n2.5,3,4\n")
    assert (table.units, len(table.frame)) == ({"t": "µs", "E": "keV"}, 2)


def test_one_column_of_decimal_commas_stays_one_column():
    assert read("y\n1,5\n2,25\n-3,75\n").frame.to_dict("list") == {"y": [1.5, 2.25, -3.75]}


def test_odd_names_are_kept_as_typed():
    names = [
        "N",
        "E",
        "I",
        "S",
        "gamma",
        "lambda",
        "Δt [µs]",
        "a_b^2",
        "50%",
        "$x$",
        "<b>x</b>",
        "=1+1",
        "*/",
    ]
    names += ["a b", "a_b", "ab"]
    assert read(pd.DataFrame(np.eye(3, 16), columns=names).to_csv(index=False)).columns == names


def test_columns_that_share_a_name_are_all_renamed_aloud():
    table = read("a,a,y\n1,2,3\n")
    assert table.columns == ["a_1", "a_2", "y"]
    assert '"a"' in table.notes[0]


@pytest.mark.parametrize(
    "content", ["x;y\n1,234;5\n2,500;6\n", 'x,y\n"1,234",5\n"2,500",6\n', "x\n1,234\n2,500\n"]
)
def test_a_comma_with_two_readings_is_never_guessed(content):
    with pytest.raises(InputError, match=r'line 2: "1,234" is ambiguous.*--decimal'):
        read(content)
    assert read(content, decimal="comma").frame["x"].tolist() == [1.234, 2.5]
    assert read(content, decimal="point").frame["x"].tolist() == [1234, 2500]


def test_another_cell_settles_what_a_comma_means():
    assert read("x;y\n1,234;0,5\n").frame["x"][0] == 1.234
    thousands = read("x;y\n1,234;0.5\n")
    assert thousands.frame["x"][0] == 1234
    assert "1234" in thousands.notes[0]


def test_a_reading_that_could_be_otherwise_is_said_aloud():
    assert '"1.234" is read as a decimal' in read("x;y\n1.234;5\n").notes[0]
    assert read("x;y\n1.234;5\n", decimal="comma").frame["x"][0] == 1234
    assert "Line 2 is taken as the header" in read("a,b\nleft,right\n1,2\n").notes[0]
    assert "If line 2 is" in read("March scan\n# x y\n1 2\n").notes[0]
    assert list(read("March scan\n# x y\n1 2\n", skip=1).columns) == ["x", "y"]


def test_a_stray_comma_among_decimal_points_is_not_a_thousand():
    table = read("x;y\n0.125;1\n1,375;2\n0.875;3\n")
    assert [str(cell) for cell in table.bad_cells(["x"])] == ['Column "x", line 3: "1,375" is not a number.']


def test_bad_cells_keep_their_rows_and_are_listed_by_line_and_column():
    table = read('Title\na,b,note\n1,2,\n\nn.a.,3,\n# pause\n4,,"two\nlines"\n#DIV/0!,inf,\n5,6\n7,8,x,9\n3')
    assert [str(cell) for cell in table.bad_cells(["a", "b"])] == [
        'Column "a", line 5: "n.a." is not a number.',
        'Column "b", line 7: the cell is empty or has no value.',
        'Column "a", line 9: "#DIV/0!" is not a number.',
        'Column "b", line 9: "inf" is not a number.',
        'Column "a", line 11: the row has 4 cells instead of 3.',
        'Column "b", line 11: the row has 4 cells instead of 3.',
        'Column "a", line 12: the row has 1 of its 3 cells, as if the file were cut off.',
        'Column "b", line 12: the row has 1 of its 3 cells, as if the file were cut off.',
    ]
    np.testing.assert_array_equal(table.numbers("a"), [1, np.nan, 4, np.nan, 5, np.nan, np.nan])


def test_a_row_of_totals_is_not_a_measurement():
    assert read("name,x\na,1\nb,2\nTotal,3\n").incomplete(["x"]).tolist() == [False, False, True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_chunk_boundaries_change_neither_values_nor_line_numbers(monkeypatch, encoding, end):
    monkeypatch.setattr(text, "SAMPLE_SIZE", 500)
    monkeypatch.setattr(text, "CHUNK", 301)
    monkeypatch.setattr(text, "ENCODING_SAMPLE", 301)
    monkeypatch.setattr(text, "CHUNK_PER_COLUMN", 1)
    rows = [f'{n}.5,"µ\n{n}",{-n}' if n % 37 == 0 else f"{n}.5,µ,{-n}" for n in range(400)]
    content = "\n".join(["a,note,b", *rows[:200], "a,note,b", "", *rows[200:], "bad,µ,1"])
    table = read(content.replace("\n", end).encode(encoding))
    assert table.numbers("a")[:-1].tolist() == [n + 0.5 for n in range(400)]
    assert [cell.place for cell in table.bad_cells(["a", "b"])] == [f"line {len(content.splitlines())}"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        ("a,b\n", "no rows"),
        ("<html><body>Not found</body></html>", "no rows of numbers"),
        (bytes(5000), "binary"),
        (np.random.default_rng(0).bytes(5000), "binary"),
        ("x,y\n1,5,2,5\n3,5,4,25\n", "header of 2 names.*4 cells"),
        ("a,b,c,y\n1,2,3\n4,5,6\n", "header of 4 names.*3 cells"),
        ("1,234\n2,500\n", "ambiguous"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z\n', "line 2 has a quote"),
        ("a,b\n1,2\nb,a\n3,4\n", "line 3 is a second header"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(content, cause):
    with pytest.raises(InputError, match=f"table.csv: .*{cause}"):
        read(content)


SCAN = """root [1] tree->Scan("px*py:y")
************************************
*    Row   *     px*py *         y *
************************************
*        0 * 2.165e-07 *      -1.5 *
Type <CR> to continue or q to quit ==> *        1 *           *         2 *
************************************
==> 2 selected entries
************************************
*    Row   *     px*py *         y *
************************************
*        0 *         3 *         4 *
*        1 *         5 *      12"""


def test_scan_output_is_read_across_blocks_and_prompts():
    table = read(SCAN)
    assert table.columns == ["Row", "px*py", "y"]
    np.testing.assert_array_equal(table.numbers("y"), [-1.5, 2, 4, np.nan])
    np.testing.assert_array_equal(table.numbers("px*py"), [2.165e-07, np.nan, 3, np.nan])


def test_the_real_scan_holds_the_published_rows(data_dir):
    scan = load_dataset(data_dir / "data_all_v4.txt")
    published = np.loadtxt(data_dir / "reduced_data.csv", delimiter=",", skiprows=1)
    assert (len(scan.frame), scan.kind) == (7151, "supercdms")
    assert sorted(np.c_[scan.X, scan.y].tolist()) == sorted(published[:, 1:].tolist())
    assert len(load_table(data_dir / "data_all_v4.txt").columns) == 27
