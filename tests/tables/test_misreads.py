"""Tables and descriptions that are easy to get wrong in silence."""

import io

import numpy as np
import pandas as pd
import pytest

from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation, Model
from symlab.study.prediction import Predictions
from symlab.study.workbench.formula import evaluate_formula
from symlab.tables.cuts import apply_cut
from symlab.tables.describing import describe
from symlab.tables.loading import load_dataset, read_uploads
from symlab.tables.reading import Upload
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


def test_an_event_number_is_copied_in_all_its_digits_or_not_at_all():
    model = Model((Equation(parse("x", ["x"]), ("x",)),), "y")
    copied = "".join(Predictions(model, read("event,x\n72209281530001,1.5\n,2.5\n7,3.5\n")).csv(["event"]))
    assert [line.split(",")[-1] for line in copied.splitlines()] == ["event", "72209281530001", "", "7"]
    with pytest.raises(InputError, match="more digits"):
        list(Predictions(model, read("event,x\n1700000000123456789,1.5\n2,2.5\n")).csv(["event"]))


@pytest.mark.parametrize("first", ["June,Cs,about 18,1.25", "June,Am,about 18,7"])
def test_a_bad_cell_in_a_first_row_of_labels_does_not_make_it_the_header(first):
    table = read(f"month,source,T,volt\n{first}\n" + "May,Am,8.5,1.5\nJuly,Co,9.5,0.5\n" * 3)
    assert (table.columns, len(table.frame)) == (["month", "source", "T", "volt"], 7)
    assert str(table.bad_cell(0, "T")) == 'Column "T", line 2: "about 18" is not a number.'


@pytest.mark.parametrize("content", ["x,z\n1,2\n,\n3,4\n", "x\n1\n\n3\n"])
def test_a_line_that_gets_no_prediction_is_pointed_out(content):
    model = Model((Equation(parse("x", ["x"]), ("x",)),), "y")
    assert any("after line 2" in remark for remark in Predictions(model, read(content)).remarks())
    assert not any("line" in remark for remark in Predictions(model, read("x,z\n1,2\n3,4\n\n")).remarks())


def test_a_data_frame_is_not_taken_for_a_list_of_files():
    with pytest.raises(InputError, match="not a DataFrame"):
        load_dataset(pd.DataFrame({"simulated": [1.0]}))


@pytest.mark.parametrize(("names", "first"), [("time,temp,2.5,y", "0.5"), ("signal,x,z,y", "signal")])
def test_a_header_that_shares_something_with_the_rows_still_wins_over_a_title(names, first):
    rows = "".join(f"{first},{n}.5,{n + 2}.25,{n * n}\n" for n in range(12))
    assert list(read(f"Run twelve,March scan,Lab A,ok\n{names}\n{rows}").columns) == names.split(",")
