"""Archives, workbooks, Parquet and ROOT, and files that must be refused."""

import gzip
import io
import os
import subprocess
import sys
import zipfile

import awkward
import numpy as np
import openpyxl
import pandas as pd
import pytest
import uproot

from symlab.errors import InputError
from symlab.tables.loading import load_dataset, load_table, read_uploads
from symlab.tables.reading import limits
from symlab.tables.reading.choice import ChoiceNeeded
from symlab.tables.reading.files import Upload
from symlab.tables.request import DataRequest, Reading

FRAME = pd.DataFrame({"x": np.random.default_rng(0).normal(size=200).round(12), "y": np.arange(200) / 8})
CSV = FRAME.to_csv(index=False).encode()


def read(content, **reading):
    return read_uploads([Upload("file", content)], DataRequest(reading=Reading(**reading)))


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def workbook(sheets, at=(1, 1)):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for line, row in enumerate(rows, at[0]):
            for column, value in enumerate(row, at[1]):
                sheet.cell(line, column, value)
    book.save(file)
    return file.getvalue()


def root_file(folder, trees, kind="mktree"):
    with uproot.recreate(folder / "events.root") as file:
        for name, branches in trees.items():
            getattr(file, kind)(name, branches)
    return (folder / "events.root").read_bytes()


ROWS = [["x", "y"], *FRAME.to_numpy().tolist()]
BRANCHES = {name: values.to_numpy() for name, values in FRAME.items()}
FORMATS = {
    "gzip": lambda _: gzip.compress(CSV),
    "zip": lambda _: zipped({"a/t.csv": CSV, "__MACOSX/a/._t.csv": b"\0", "README.txt": b"Scan 1"}),
    "gzip in a zip": lambda _: zipped({"t.csv.gz": gzip.compress(CSV)}),
    "xlsx": lambda _: workbook({"data": ROWS}),
    "xlsx in a zip": lambda _: zipped({"t.xlsx": workbook({"data": ROWS})}),
    "Parquet": lambda _: FRAME.to_parquet(),
    "TTree": lambda folder: root_file(folder, {"events": BRANCHES}),
    "RNTuple": lambda folder: root_file(folder, {"events": BRANCHES}, "mkrntuple"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_table_whatever_the_file_is_called(name, tmp_path):
    pd.testing.assert_frame_equal(read(FORMATS[name](tmp_path)).frame, FRAME, check_exact=True)


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_is_refused(name, tmp_path):
    content = FORMATS[name](tmp_path)
    for size in (len(content) // 20, 40):
        with pytest.raises(InputError, match=r"damaged"):
            read(content[:size])


def test_a_zip_with_several_tables_asks_which():
    content = zipped({"a.csv": b"p,q\n1,2\n", "b.csv": CSV})
    with pytest.raises(ChoiceNeeded, match=r'"a\.csv", "b\.csv" \(--member\)'):
        read(content)
    assert read(content, member="B.csv").columns == ["x", "y"]


def test_the_first_sheet_with_numbers_is_read_aloud_and_another_can_be_chosen():
    content = workbook({"notes": [["Taken in", 2024]], "blank": [], "one": ROWS, "two": [["p", "q"], [1, 2]]})
    table = read(content)
    assert (table.columns, table.detected.sheet) == (["x", "y"], "one")
    assert '"two"' in table.notes[0]
    assert read(content, sheet="TWO").columns == ["p", "q"]
    with pytest.raises(InputError, match=r'no sheet "three".*"one", "two"'):
        read(content, sheet="three")


def test_a_sheet_may_have_a_title_margins_and_numbers_typed_as_text():
    rows = [["Scan of March"], [], [" a ", "b"], [1.234, "2,5"], [], ["0,75", "n.a."], [2, 3]]
    table = read(workbook({"data": rows}, at=(3, 2)))
    assert table.columns == ["a", "b"]
    np.testing.assert_array_equal(table.frame, [[1.234, 2.5], [0.75, np.nan], [2, 3]])
    assert str(table.bad_cells(["b"])[0]) == 'Column "b", line 8: "n.a." is not a number.'


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused():
    with pytest.raises(InputError, match="limit"):
        read(workbook({"data": [[1]]}, at=(1_000_000, 1000)))


def test_parquet_types_become_numbers_or_text():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "flag": [True, False],
            "source": pd.Categorical(["Am", "Co"]),
            "digits": ["1.5", "2.5"],
            "when": pd.to_datetime(["2024-01-01", "2024-01-02"]),
            "pulse": [[1, 2], [3]],
        }
    )
    table = read(frame.to_parquet())
    np.testing.assert_array_equal(table.frame[["count", "flag", "digits"]], [[1, 1, 1.5], [np.nan, 0, 2.5]])
    assert table.frame["source"].tolist() == ["Am", "Co"]
    assert (table.frame["when"].tolist(), table.units) == ([0, 1], {"when": "d since 2024-01-01T00:00:00Z"})
    assert '"pulse"' in table.notes[0]
    assert str(table.bad_cells(["count"])[0]) == 'Column "count", row 2: the cell is empty or has no value.'


def test_a_tree_can_be_chosen_and_only_its_flat_branches_are_read(tmp_path):
    events = {"e": np.float32([1.5, 2]), "hits": awkward.Array([[1.0], []]), "xyz": np.zeros((2, 3))}
    content = root_file(tmp_path, {"calibration": BRANCHES, "run/events": events})
    with pytest.raises(ChoiceNeeded, match="--tree"):
        read(content)
    table = read(content, tree="run/events")
    assert table.frame.to_dict("list") == {"e": [1.5, 2], "nhits": [1, 0]} | {
        f"xyz[{n}]": [0, 0] for n in range(3)
    }
    assert '"hits"' in table.notes[0]


def test_files_of_a_scan_join_with_a_value_each(tmp_path):
    (tmp_path / "a.csv").write_text("p,q\n1,2\n3,5\n")
    (tmp_path / "b.txt").write_text("Q;P\n6,5;7\nbad;8\n9;1\n")
    files = [tmp_path / "a.csv", tmp_path / "b.txt"]
    dataset = load_dataset(files, values="0,-3.5", drop_incomplete=True)
    assert dataset.target == "position"
    assert dataset.frame.to_numpy().tolist() == [[1, 2, 0], [3, 5, 0], [7, 6.5, -3.5], [1, 9, -3.5]]
    assert str(dataset.bad_cells[0]) == 'Column "q", line 3 of b.txt: "bad" is not a number.'


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        ("p\n1\n", {}, 'b.csv lacks "q"'),
        ("p,q,r\n1,2,3\n", {}, 'b.csv also has "r"'),
        ("p,q\n1,2\n", {"values": "1,2,3"}, "each of the 2 files, not 3"),
        ("p,q\n1,2\n", {"values": ["1", "2 mm"]}, '"2 mm", is not a number'),
        ("p,q\n1,2\n", {"values": "1,2", "value_column": "P"}, "already have a column"),
    ],
)
def test_files_that_do_not_go_together_are_refused(tmp_path, second, options, cause):
    (tmp_path / "a.csv").write_text("p,q\n1,2\n")
    (tmp_path / "b.csv").write_text(second)
    with pytest.raises(InputError, match=cause):
        load_table([tmp_path / "a.csv", tmp_path / "b.csv"], **options)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no file .*absent\.csv"):
        load_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder"):
        load_table(tmp_path)


@pytest.mark.parametrize("name", ["gzip", "zip", "xlsx", "Parquet", "TTree"])
@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 150), ("MAX_COLUMNS", 1), ("MAX_BYTES", 3000)])
def test_each_limit_holds_for_each_format(name, limit, value, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(FORMATS[name](tmp_path))


UNDER_A_CAP = """
import resource, sys
from symlab.errors import InputError
from symlab.tables.loading import load_table
import psutil
load_table(sys.argv[1])
cap = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[2:]:
    try:
        load_table(path)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_files_past_the_real_limits_are_refused_within_200_mb(tmp_path):
    files = {
        "small.csv": CSV,
        "rows.gz": gzip.compress(b"x,y\n") + gzip.compress(b"1,2\n" * 10**6) * 2000,
        "zeros.gz": gzip.compress(bytes(10**7)) * 1000,
        "line.gz": gzip.compress(b"1" * 10**7) * 1000,
        "blanks.gz": gzip.compress(b" " * 900_000 + b"\n") * 5000,
        "wide.csv": b"\n".join([b",".join([b"1"] * 100_000)] * 5),
        "huge.csv": CSV,
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    os.truncate(tmp_path / "huge.csv", limits.MAX_BYTES + 1)
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP, *files], cwd=tmp_path, capture_output=True, text=True
    )
    causes = ["10,000,000 rows", "binary", "line is longer", "empty", "2,000 columns", "2 GB"]
    assert len(done.stdout.splitlines()) == len(causes), done.stderr
    for message, cause in zip(done.stdout.splitlines(), causes, strict=True):
        assert cause in message
