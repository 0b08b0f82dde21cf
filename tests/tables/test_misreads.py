"""Tables and descriptions that are easy to get wrong in silence."""

import io

import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation, Model
from symlab.study.predicting.prediction import Predictions
from symlab.study.workbench.formula import evaluate_formula
from symlab.tables.describing import describe
from symlab.tables.describing.cuts import apply_cut
from symlab.tables.loading import load_dataset, read_uploads
from symlab.tables.reading.files import Upload
from symlab.tables.request import DataRequest, Description, Reading

ROWS = "".join(f"{n},{n * 1.5},{n * n + 0.5}\n" for n in range(1, 9))


def read(content, **reading):
    content = content.encode() if isinstance(content, str) else content
    return read_uploads([Upload("file", content)], DataRequest(reading=Reading(**reading)))


def parquet(**columns):
    pd.DataFrame(columns).to_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("head", ["Pendulum run 3, 12 March, Ann\nm,L,T\n", "Ohm's law, lab, two\nt,I,V\n"])
def test_names_that_look_like_units_are_still_the_header_below_a_title(head):
    table = read(head + ROWS)
    assert (table.columns, table.units) == (head.splitlines()[1].split(","), {})


def test_a_row_of_units_is_taken_and_said_to_be():
    table = read("mass,length,time\ng,m,s\n" + ROWS)
    assert table.units == {"mass": "g", "length": "m", "time": "s"}
    assert "Line 2 is taken as the units." in table.notes


def test_a_first_row_without_values_keeps_its_place():
    assert len(read("id,a,y\n1,-,-\n" + ROWS).frame) == 9


def test_a_total_labelled_in_a_column_of_numbers_is_no_measurement():
    with pytest.raises(InputError, match='labelled "Total"'):
        describe(read("id,x,y\n" + ROWS + "Total,54,208\n"))


def test_text_in_parquet_with_two_readings_is_refused_until_the_mark_is_given():
    content = parquet(x=["1,234", "2,500"], y=[1.0, 2.0])
    with pytest.raises(InputError, match="ambiguous"):
        read(content)
    assert read(content, decimal="comma").frame.x.tolist() == [1.234, 2.5]


@pytest.mark.parametrize(
    ("cut", "kept"),
    [("e >= 13.95", [1, 2, 3]), ("e <= 13.95", [0, 1]), ("e < 13.95", [0]), ("e > 17.74", [3])],
)
def test_a_cut_at_a_single_precision_value_is_exact(cut, kept):
    table = read(parquet(e=np.float32([10, 13.95, 17.74, 20])))
    assert np.flatnonzero(apply_cut(cut, table)[0].passes).tolist() == kept


@pytest.mark.parametrize("option", [{"cut": "X0 > 0"}, {"derive": "r = X0/X1"}])
def test_a_feature_number_is_never_taken_for_a_raw_column(option):
    with pytest.raises(InputError, match='no column "X0"'):
        load_dataset("simulated", **option)


def test_what_is_derived_from_a_derived_target_is_not_a_feature():
    description = Description(target="t", derive=("t = log(y)", "f = t + 0.001*x"))
    assert describe(read("id,x,y\n" + ROWS), description).features == ("x",)


def test_the_target_never_stands_in_for_a_feature_of_another_case():
    model, table = Model((Equation(parse("2*t", ["t"]), ("t",)),), "T"), read("id,time,T\n" + ROWS)
    for predict in (lambda: model.predict(table.frame), lambda: Predictions(model, table).values):
        with pytest.raises(InputError, match='lacks "t"'):
            predict()
    with pytest.raises(InputError, match="is the target"):
        evaluate_formula("T", describe(read("id,t,T\n" + ROWS)))


def predicted(content, keep=(), name="x", units=None):
    model = Model((Equation(parse("X0", [name]), (name,)),), "y", units=units or {})
    text = "".join(Predictions(model, read(content)).csv(keep))
    return pd.read_csv(io.StringIO(text), dtype=dict.fromkeys(keep, str), keep_default_na=False)


@pytest.mark.parametrize(
    "ids",
    [
        ["72209281530001", "", "7"],
        ["00001", "00010", "12345"],
        ["1700000000123456789", "", "12345678901234567"],
        ["007", "A12", "B3"],
        ["2026-01-01", "2026-03-01", ""],
    ],
)
def test_ids_are_copied_as_typed(ids):
    assert predicted("id,x\n" + "".join(f"{id},1.5\n" for id in ids), ["id"]).id.tolist() == ids


def test_long_ids_in_parquet_keep_their_digits():
    ids = [12345678901234567, 2]
    assert predicted(parquet(id=ids, x=[1.5, 2]), ["id"]).id.tolist() == list(map(str, ids))


@pytest.mark.parametrize("first", ["June,Cs,about 18,1.25", "June,Am,about 18,7"])
def test_a_bad_cell_in_a_first_row_of_labels_does_not_make_it_the_header(first):
    table = read(f"month,source,T,volt\n{first}\n" + "May,Am,8.5,1.5\nJuly,Co,9.5,0.5\n" * 3)
    assert (table.columns, len(table.frame)) == (["month", "source", "T", "volt"], 7)
    assert str(table.bad_cell(0, "T")) == 'Column "T", line 2: "about 18" is not a number.'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,z\n1,2\n,\n3,4\n,\n", ["1", "", "3", ""]),
        ("x\n1\n\n# pause\n3\n\n", ["1", "", "3"]),
        ("x,z\n,\n3,4\n\n5,6\n", ["", "3", "5"]),
    ],
)
def test_a_row_of_empty_cells_keeps_its_place_among_the_predictions(content, expected):
    assert predicted(content).prediction.tolist() == expected


def test_a_data_frame_is_not_taken_for_a_list_of_files():
    assert load_dataset(pd.DataFrame({"simulated": [1, 2, 4], "b": [3, 5, 6]})).features == ("simulated",)
    with pytest.raises(InputError, match="columns need names"):
        load_dataset([[1.0, 2.0], [3.0, 4.0]])


@pytest.mark.parametrize(("names", "first"), [("time,temp,2.5,y", "0.5"), ("signal,x,z,y", "signal")])
def test_a_header_that_shares_something_with_the_rows_still_wins_over_a_title(names, first):
    rows = "".join(f"{first},{n}.5,{n + 2}.25,{n * n}\n" for n in range(12))
    assert list(read(f"Run twelve,March scan,Lab A,ok\n{names}\n{rows}").columns) == names.split(",")


@pytest.mark.parametrize("header", ["Na,y", "E,#hits", "NA,dx"])
def test_a_name_that_looks_like_a_missing_value_is_still_a_name(header):
    table = read(f"{header}\n1.5,2.5\n2.5,3.5\n3.5,4\n")
    assert (table.columns, len(table.frame)) == (header.split(","), 3)


def test_a_percent_sign_starts_a_comment_only_in_aligned_columns():
    aligned = read("% Model: heat.mph\n% t x T\n" + ROWS.replace(",", "  "))
    assert (aligned.columns, len(aligned.frame)) == (["t", "x", "T"], 8)
    assert read("% loss,x,T\n" + ROWS).columns == ["% loss", "x", "T"]


def test_a_choice_between_two_comments_for_the_header_is_said_aloud():
    assert "line 1 as a title" in read("# t x v\n# bench two Monday\n" + ROWS.replace(",", " ")).notes[0]


def test_parquet_keeps_a_named_index_and_says_which_columns_it_cannot_read():
    odd = {
        "key": [b"\xff", b"\xfe"],
        "bin": pd.interval_range(0, 2),
        "day": pd.period_range("2020", periods=2),
    }
    frame = pd.DataFrame({**odd, "y": [1.5, 2.5]}, index=pd.RangeIndex(10, 30, 10, name="t"))
    table = read(frame.to_parquet())
    assert table.frame.to_dict("list") == {"t": [10, 20], "y": [1.5, 2.5]}
    assert '"key", "bin", "day"' in table.notes[0]


def test_the_units_of_every_file_count_though_the_first_has_none():
    def joined(*units):
        files = [Upload(f"{n}.csv", f"id,t,y\n{row}\n{ROWS}".encode()) for n, row in enumerate(units)]
        return read_uploads(files, DataRequest())

    assert joined("", "-,ms,mm").units == {"t": "ms", "y": "mm"}
    with pytest.raises(InputError, match=r"ms in 1\.csv, but in ns in 2\.csv"):
        joined("", "-,ms,mm", "-,ns,mm")


def test_a_file_that_is_named_twice_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,x,y\n" + ROWS)
    with pytest.raises(InputError, match="more than once"):
        load_dataset(["a.csv", tmp_path / "a.csv"])


def test_a_cut_that_removes_nothing_is_pointed_out():
    table = read("source,x,y\nCs,1,3\nAm,2,1\nAm,4,2\n")
    dataset = describe(table, Description(cut=('source != "cs"', "x > 1")))
    assert dataset.notes == ('The cut "source != "cs"" removes no row.',)


def test_e_beside_a_column_called_capital_e_is_eulers_number_only_as_a_base():
    assert parse("e^-E", ["E"]).evaluate(np.array([[2.0]])) == pytest.approx(np.exp(-2))
    with pytest.raises(InputError, match='could be the column "E"'):
        describe(read("id,E,y\n" + ROWS), Description(cut=("e < 5",)))


def test_a_formula_for_one_column_is_not_scored_against_another():
    dataset = describe(read("n,x,y\n" + ROWS))
    assert (
        evaluate_formula("Y = n^2 + 0.5", dataset).rmse
        == evaluate_formula("f = n^2 + 0.5", dataset).rmse
        == 0
    )
    with pytest.raises(InputError, match='gives "x", but the target is "y"'):
        evaluate_formula("x = 1.5*n", dataset)


@pytest.mark.parametrize(
    ("name", "unit", "content", "expected"),
    [
        ("t", "ms", "t,z\ns,mm\n1.5,1\n2,2\n", [1500, 2000]),
        ("t [ms]", "ms", "t [µs],z\n1500,1\n", [1.5]),
        ("T", "K", "T (°C),z\n20,1\n", [293.15]),
        ("p", "GEV", "p [MeV],z\n250,1\n", [0.25]),
        ("n", "g/cm3", "n [kg/m³],z\n1000,1\n", [1]),
        ("t", "s since 2026-01-01T00:00:00Z", "t,z\n2026-01-03,1\n2026-01-04,2\n", [172800, 259200]),
    ],
)
def test_a_column_is_converted_to_the_models_unit(name, unit, content, expected):
    assert predicted(content, name=name, units={name: unit}).prediction.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("x [mm],z\n1,2\n", "in mm, but the model takes it in s, and they measure different"),
        ("x [ticks],z\n1,2\n", '"ticks" is not a known unit'),
        ("x [s**9**9**9],z\n1,2\n", "not a known unit"),
        ("x,z\n2026-01-01T10:00,2\n", "only one of them counts from a date"),
    ],
)
def test_a_unit_that_cannot_be_converted_is_refused(content, cause):
    with pytest.raises(InputError, match=cause):
        predicted(content, units={"x": "s"})


def test_a_masked_value_gets_no_prediction_and_a_duration_is_refused():
    equation = Equation(parse("2*t", ["t"]), ("t",))
    np.testing.assert_array_equal(equation.predict({"t": np.ma.masked_equal([1, -999], -999)}), [2, np.nan])
    with pytest.raises(InputError, match="real numbers"):
        equation.predict(pd.DataFrame({"t": pd.to_timedelta([1, None], unit="s")}))
