import io
import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from programs import AWKWARD_NAMES
from sklearn import metrics

from symlab.cli import main
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.expression.terms import sum_of
from symlab.model import Equation, Model, Uncertainty
from symlab.study.paper import published
from symlab.study.predicting.prediction import Predictions
from symlab.tables.loading import load_table

COLUMNS = ("a", "b", "unused")
MODEL = Model(
    (Equation(parse("sqrt(a) + 1/b", COLUMNS), COLUMNS), Equation(parse("a/3", COLUMNS), COLUMNS)),
    "y",
    units={"y": "mm"},
    ranges={"a": (0, 10), "b": (1, 2)},
    uncertainty=Uncertainty({0.68: 1.0, 0.9: 2.0}, 1.0, None, 100, None),
    target_mean=7.0,
)
EVENTS = "id,B,a,y\n=1,1,4,2\nq,2.5,11,9\nr,1,n.a.,1\ns,,1,\nt,0,1,3\nu,1,-1,4\n"


@pytest.fixture
def symlab(tmp_path, monkeypatch, capsys):
    """Run the command in a folder with model.json and events.csv; return its status and both outputs."""
    monkeypatch.chdir(tmp_path)
    MODEL.save("model.json")
    (tmp_path / "events.csv").write_text(EVENTS)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["symlab", *words])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run


def read(text):
    return pd.read_csv(io.StringIO(text), converters={"prediction": lambda cell: float(cell or "nan")})


def test_every_row_keeps_its_place_with_its_interval_or_the_reason_that_it_has_none(symlab):
    status, out, err = symlab("predict", "model.json", "events.csv", "--keep", "id")
    frame = read(out)
    assert status == 0
    assert frame["prediction"][:2].tolist() == [(3 + 4 / 3) / 2, (11**0.5 + 1 / 2.5 + 11 / 3) / 2]
    assert frame["prediction"][2:].isna().all()
    assert (frame["upper_90"] - frame["lower_90"])[:2].tolist() == pytest.approx([4, 4])
    assert frame["outside_range"].fillna("").tolist() == ["", "b", "", "", "b", "a"]
    reasons = [
        '"a", line 4: "n.a."',
        '"B", line 5: the cell is empty',
        "division by zero",
        "root of a negative",
    ]
    assert all(reason in problem for reason, problem in zip(reasons, frame["problem"][2:], strict=True))
    assert frame["id"].tolist() == ["'=1", *"qrstu"]
    assert "not for a new position" in err and "4 of 6 rows could not be computed" in err


def test_a_row_without_a_prediction_is_scored_as_the_training_mean(symlab):
    predictions = Predictions(MODEL, load_table("events.csv"))
    expected = metrics.root_mean_squared_error([2, 9, 1, 3, 4], [*predictions.values[:2], 7, 7, 7])
    assert (predictions.score.rmse, predictions.score.failed) == (pytest.approx(expected), 3)
    assert predictions.coverage == 1 / 5


def test_a_long_table_with_awkward_names_comes_back_exactly_and_in_order(symlab):
    names = AWKWARD_NAMES[:13]
    model = Model((Equation(sum_of([Program.variable(index) for index in range(13)]), names),), "y")
    model.save("model.json")
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50_010, 13)), columns=names)
    frame[list(reversed(names))].to_parquet("events.parquet")
    _, out, err = symlab("predict", "model.json", "events.parquet")
    assert read(out)["prediction"].tolist() == model.predict(frame).tolist()
    assert "no intervals" in err


def test_a_constant_model_predicts_every_row(symlab):
    replace(MODEL, equations=(Equation(Program.constant(2.5), COLUMNS),)).save("model.json")
    assert read(symlab("predict", "model.json", "events.csv")[1])["prediction"].tolist() == [2.5] * 6


def test_export_prints_the_mean_or_one_equation(symlab):
    for options, expected in (([], (3 + 4 / 3) / 2), (["--equation", "1"], 3)):
        namespace = {}
        exec(symlab("export", "model.json", "--format", "python", *options)[1], namespace)
        assert namespace["predict"]({"a": [4], "b": [1]}) == [expected]


def test_evaluate_scores_a_formula_that_begins_with_a_minus_sign(symlab):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=["a", "rise time", "y"])
    frame.assign(Row=range(30)).to_csv("table.csv", index=False)
    found = json.loads(symlab("evaluate", "-tanh(X0) + `rise time`^2 + Row/9", "table.csv", "--json")[1])
    predicted = -np.tanh(frame["a"]) + frame["rise time"] ** 2 + np.arange(30) / 9
    assert found["r2"] == pytest.approx(metrics.r2_score(frame["y"], predicted))
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(frame["y"], predicted))


def test_evaluate_counts_the_rows_that_have_no_value(symlab):
    pd.DataFrame({"a": [-1.5, 1, 4.5, 2], "y": [0, 1, 2, 5]}).to_csv("table.csv", index=False)
    assert json.loads(symlab("evaluate", "sqrt(a)", "table.csv", "--json")[1])["failed_rows"] == 1
    assert (
        json.loads(symlab("evaluate", "sqrt(a)", "table.csv", "--json", "--protected")[1])["failed_rows"] == 0
    )


def test_evaluate_reproduces_the_paper_s_equation_4(symlab, real_data):
    _, out, _ = symlab(
        "evaluate", published.equation_4(), "supercdms", "--standardize", "--protected", "--json"
    )
    assert (round(json.loads(out)["r2"], 6), round(json.loads(out)["rmse"], 4)) == (0.990905, 1.3438)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("predict events.csv events.csv", "not a model file"),
        ("predict absent.json events.csv", "Cannot read"),
        ("predict model.json simulated", 'lacks "a", "b"'),
        ("predict model.json events.csv --level 50", "levels are: 68, 90"),
        ("predict model.json events.csv --keep nothing", 'no column "nothing"'),
        ("export model.json --format cobol", "Choose from"),
        ("export model.json --equation 3", "has only 2"),
        ("evaluate X0+ simulated", "Character 4"),
        ("evaluate X19 simulated", 'no column "X19"'),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_no_output(symlab, words, cause):
    status, out, err = symlab(*words.split())
    assert (status, out) == (2, "")
    assert cause in err
