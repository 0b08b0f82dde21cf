import json

import numpy as np
import pytest
from typer.testing import CliRunner

from symlab.cli import app
from symlab.errors import InputError
from symlab.tables.loading import load_dataset


def inspect(*words):
    return CliRunner().invoke(app, ["inspect", *map(str, words)], catch_exceptions=False)


def test_the_statistics_of_the_real_table_are_numpys(real_data):
    values = np.loadtxt(real_data / "reduced_data.csv", delimiter=",", skiprows=1)[:, 1:]
    report = json.loads(inspect("supercdms", "--json").stdout)
    assert (report["rows"], report["target"], list(report["stats"])) == (
        7151,
        "y",
        [*report["features"], "y"],
    )
    for stats, column in zip(report["stats"].values(), values.T, strict=True):
        expected = {
            "mean": column.mean(),
            "std": column.std(ddof=1),
            "min": column.min(),
            "max": column.max(),
        }
        assert stats == pytest.approx(expected, rel=1e-12)


def test_what_was_dropped_or_left_out_goes_to_standard_error(tmp_path):
    (tmp_path / "t.csv").write_text("Row;[b]a;y\n1;0,5;1\n2;oops;2\n3;1,5;1e200\n")
    result = inspect(tmp_path / "t.csv", "--drop-incomplete", "--json")
    assert json.loads(result.stdout)["stats"]["y"]["std"] == pytest.approx(1e200 / 2**0.5)
    assert 'Column "[b]a", line 3' in result.stderr
    assert 'Left out "Row"' in result.stderr
    shown = inspect(tmp_path / "t.csv", "--drop-incomplete").stdout
    assert all(text in shown for text in ("separator semicolon, decimal comma", "X0", "[b]a"))


def test_a_datasets_words_ask_the_command_line_for_the_same_dataset(tmp_path):
    files = [tmp_path / "a b.txt", tmp_path / "c.txt"]
    for offset, file in enumerate(files):
        file.write_text("title\n" + "".join(f"{n + offset},5:{n * n}:{n + 1}\n" for n in range(5)))
    reading = {"separator": ":", "decimal": "comma", "header": False, "skip": 1, "values": [-2, 3]}
    roles = {"features": ["column1", "r"], "errors": "column3", "unit": "position=mm"}
    dataset = load_dataset(files, cut="-column2 < 0", derive="r = max(column1, column2)", **reading, **roles)
    report = json.loads(inspect(*dataset.request.words(), "--json").stdout)
    assert (report["rows"], report["features"], report["units"]) == (8, ["column1", "r"], {"position": "mm"})
    assert report["stats"]["position"]["min"] == -2


def test_two_targets_are_refused():
    with pytest.raises(InputError, match='takes one column, but was given "x1", "x2"'):
        inspect("E1", "--target", "x1", "--target", "x2")
