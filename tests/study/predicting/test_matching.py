"""A model reads a table whose columns have other names or units."""

import io

import pandas as pd
import pytest

from symlab.cli import app
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation, Model

COLUMNS = ("L [m]", "k")


@pytest.fixture
def predict(tmp_path, capsys):
    model = Model((Equation(parse("X0 + 10*k", COLUMNS), COLUMNS),), "T", units={"L [m]": "m"})
    model.save(tmp_path / "model.json")

    def run(text, *options):
        (tmp_path / "new.csv").write_text(text)
        app(
            ["predict", str(tmp_path / "model.json"), str(tmp_path / "new.csv"), *options],
            standalone_mode=False,
        )
        printed = capsys.readouterr()
        return pd.read_csv(io.StringIO(printed.out))["prediction"].tolist(), printed.err

    return run


def test_a_name_without_its_unit_matches_and_the_unit_that_is_assumed_is_said(predict):
    values, said = predict("k,L\n1,2\n3,4\n")
    assert values == [12, 34] and 'The column "L" is taken for "L [m]". It is taken to be in m' in said


def test_any_column_can_stand_for_one_of_the_model_in_any_unit(predict):
    values, said = predict("k,length\n1,200\n3,400\n", "--column", "L=length", "--unit", "L=cm")
    assert values == pytest.approx([12, 34]) and "from cm to m" in said
    assert predict("k,L [m]\n1,2\n3,4\n", "--column", "L=k", "--column", "k=L")[0] == [21, 43]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), 'lacks "L .m.".*--column'),
        (("--column", "M=length"), 'The model reads "L .m.", "k"'),
        (("--column", "L=width"), 'no column "width"'),
        (("--column", "L=length", "--unit", "L=kg"), "is in kg"),
    ],
)
def test_a_match_that_cannot_hold_is_explained(predict, options, cause):
    with pytest.raises(InputError, match=cause):
        predict("k,length\n1,200\n3,400\n", *options)
