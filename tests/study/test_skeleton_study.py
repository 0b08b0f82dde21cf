from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Derived, Equation, Model
from symlab.skeletons.merge.merging import group_starts
from symlab.skeletons.storing import explanation_from_json, explanation_to_json
from symlab.study import skeleton_study
from symlab.study.skeleton_study import SkeletonStudy
from symlab.tables.dataset import Dataset
from symlab.tables.error_columns import ErrorColumns


def table(formula, noise=0.0, **columns):
    """Return a dataset that follows the formula, and the formula as a model."""
    frame, names = pd.DataFrame(columns), tuple(columns)
    model = Model((Equation(parse(formula, names), names),), "y")
    frame["y"] = model.predict(frame) + np.random.default_rng(1).normal(0, noise, len(frame))
    return Dataset("made up", frame, "y", names), model


def uniform(count, rows=1500):
    return np.random.default_rng(0).uniform(-3, 3, (count, rows))


def test_from_rows_alone_it_finds_each_skeleton_and_the_equation():
    a, b, idle = uniform(3, 3000)
    dataset, _ = table("b*sin(2*a) + 1", a=a, b=b, idle=idle)
    study = SkeletonStudy(dataset, steps=1500)
    assert study.skeletons() == {"a": "c0*sin(c1*x) + c2", "b": "c0*x + c1", "idle": "c0"}
    assert study.explain("idle").verdict == "no effect"
    assert study.surrogate_scores["validation"]["r2"] > 0.999
    model = study.merge(generations=1)
    np.testing.assert_allclose(model.predict(dataset.X * 3), 3 * b * np.sin(6 * a) + 1, atol=1e-6)
    assert model.equations[0].nodes <= 8
    scores = model.provenance["scores"]
    assert "optimistic" in scores["validation"]["rows"] and scores["test"]["rows"] == "test rows"
    assert scores["test"]["rmse"] < 1e-7 < 1 < scores["test"]["linear"]["rmse"]


def test_variables_that_share_a_function_merge_into_its_argument():
    a, b, c = uniform(3)
    dataset, truth = table("cos(3*a*b + c)", a=a, b=b, c=c)
    model = SkeletonStudy(dataset, truth).merge(generations=1)
    np.testing.assert_allclose(model.predict(2 * dataset.X), truth.predict(2 * dataset.X), atol=1e-6)


def test_under_noise_the_merge_finds_a_short_law_and_not_the_polynomial_that_it_expands_to():
    a, b, c = uniform(3, 2000) + 3
    dataset, truth = table("c*(a + 2*b)**3", noise=200, a=a, b=b, c=c)
    model = SkeletonStudy(dataset, truth).merge(generations=1)
    assert model.equations[0].nodes <= 13
    np.testing.assert_allclose(model.predict(3 * dataset.X + 3), truth.predict(3 * dataset.X + 3), rtol=0.05)


def test_spoiling_the_test_rows_changes_no_skeleton_and_no_equation():
    dataset, _ = table("2*a + 1", noise=0.3, a=uniform(1, 300)[0])
    clean = SkeletonStudy(dataset, steps=100)
    frame = dataset.frame.copy()
    frame.loc[clean.rows.test] *= -50
    spoiled = SkeletonStudy(replace(dataset, frame=frame), steps=100)
    assert explanation_to_json(spoiled.explain("a")) == explanation_to_json(clean.explain("a"))
    assert spoiled.merge(generations=1).equations == clean.merge(generations=1).equations


def test_a_regressor_that_knows_its_columns_stands_in_and_a_discrete_variable_keeps_its_levels():
    a, b = uniform(2)
    dataset, _ = table("a - 2*n", noise=0.01, a=a, n=np.round(b / 2))
    regressor = LinearRegression().fit(dataset.frame[["n", "a"]], dataset.y)
    explanation = SkeletonStudy(dataset, regressor).explain("N")
    assert explanation.sets.x.tolist() == [-1, 0, 1]
    assert explanation.skeleton == "c0*x + c1"
    np.testing.assert_allclose(np.diff(explanation.sets.y), -2, atol=0.01)


@pytest.mark.parametrize("shape", ["line", "ring"])
def test_sets_stay_near_the_rows_when_inputs_depend_on_each_other(shape):
    t, blur = uniform(2)
    a, b = (t, t + blur / 10) if shape == "line" else (3 * np.cos(t) + blur / 10, 3 * np.sin(t))
    dataset, truth = table("a + b", a=a, b=b)
    sets = SkeletonStudy(dataset, truth).surface.sets(0, np.random.default_rng(0))
    for (x, _), anchor in zip(sets.pairs(), sets.anchors, strict=True):
        assert (anchor == dataset.X).all(axis=1).any()
        assert np.hypot(x[:, None] - a, anchor[1] - b).min(axis=1).max() < 0.5


def test_noise_that_grows_with_the_value_does_not_hide_a_law_that_spans_decades():
    t, n = uniform(2) + 4
    dataset, truth = table("n*exp(-2*t)", t=t, n=n)
    dataset.frame["y"] *= np.random.default_rng(1).normal(1, 0.02, len(t))
    study = SkeletonStudy(dataset, steps=1000)
    sets = study.explain("t").sets
    np.testing.assert_allclose(sets.y, sets.anchors[:, 1:] * np.exp(-2 * sets.x) + 0 * sets.y, rtol=0.1)
    assert study.skeletons() == {"t": "c0*exp(c1*x) + c2", "n": "c0*x + c1"}
    np.testing.assert_allclose(
        study.merge(generations=1).predict(dataset.X), truth.predict(dataset.X), rtol=0.01
    )


def test_wild_rows_change_no_skeleton_but_a_narrow_peak_is_kept():
    a, b = uniform(2)
    dataset, _ = table("b + 5*exp(-30*a**2)", noise=0.02, a=a, b=b)
    dataset.frame.loc[::100, "y"] = -999
    study = SkeletonStudy(dataset, steps=1000)
    assert study.explain("b").skeleton == "c0*x + c1"
    sets = study.surface.sets(0, np.random.default_rng(0))
    assert np.nanmax(np.abs(sets.y - sets.anchors[:, 1:] - 5 * np.exp(-30 * sets.x**2))) < 0.3
    spoilt = np.count_nonzero((dataset.y == -999) & ~study.rows.test)
    assert spoilt <= study.surrogate_scores["validation"]["wild_rows"] <= spoilt + 2


def test_rows_with_large_errors_have_little_say():
    (a,) = uniform(1, 600)
    errors = np.where(np.arange(600) % 2, 10.0, 0.01)
    dataset, _ = table("tanh(2*a)", noise=errors, a=a)
    dataset = replace(dataset, frame=dataset.frame.assign(dy=errors), error_columns=ErrorColumns(("dy",)))
    assert SkeletonStudy(dataset, steps=600).explain("a").skeleton == "c0*tanh(c1*x) + c2"


def sweeps(formula, points=40, noise=0.02):
    """Return 8 runs, each with times of its own, whose constants `p` and `q` are in no column."""
    rng = np.random.default_rng(0)
    run = np.repeat(np.arange(8), points)
    t, (p, q) = rng.uniform(0.2, 6, len(run)), rng.uniform(1, 2, (2, 8))[:, run]
    y = parse(formula, "tpq").evaluate(np.column_stack([t, p, q])) * rng.normal(1, noise, len(run))
    frame = pd.DataFrame({"run": np.array(list("ABCDEFGH"))[run], "t": t, "y": y})
    return Dataset("runs", frame, "y", ("t",), group="run")


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("p*exp(-q*t)", "c0*exp(c1*x) + c2"),
        ("p*sin(2*q*t + p) + 3", "c0*sin(c1*x + c2) + c3"),
        ("p + 0*t", "c0"),
    ],
)
def test_measured_sets_go_to_the_transformer_with_no_surrogate(formula, expected, monkeypatch):
    monkeypatch.delattr(skeleton_study, "train_surrogate")
    dataset = sweeps(formula)
    dataset.frame.loc[::45, "y"] = -999
    study = SkeletonStudy(dataset)
    assert study.skeletons() == {"t": expected} and not study.surrogate_scores
    explanation = study.explain("t")
    assert explanation.verdict == ("no effect" if expected == "c0" else "fits")
    assert sorted([*explanation.sets.groups, *study.split.held_out]) == list("ABCDEFGH")
    assert np.isin(explanation.sets.x, dataset.X).all() and np.nanmin(explanation.sets.y) > -999
    assert explanation_from_json(explanation_to_json(explanation)).sets.groups == explanation.sets.groups


def test_groups_in_which_two_features_move_are_not_sets():
    dataset = sweeps("p*t")
    dataset = replace(dataset, frame=dataset.frame.assign(u=uniform(1, 320)[0]), features=("t", "u"))
    assert not SkeletonStudy(dataset).measured


def test_measured_sets_give_starts_for_a_search_with_constants_for_each_group():
    dataset = sweeps("p*tanh(t/q)", noise=0.005)
    rows = Problem(np.hstack([np.ones((320, 1)), dataset.X]), dataset.y, ("k", "t"), np.arange(320) // 40)
    first = group_starts(rows)[0]
    assert "tanh" in first.formula() and first.variables == ("t",)
    assert np.abs(first.predict(rows.X) / rows.y - 1).reshape(8, 40).mean(axis=1).min() < 0.01
    assert group_starts(replace(rows, groups=None)) == []


def ohms_law():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"U": rng.uniform(1, 9, 1000), "R": rng.uniform(1, 9, 1000)})
    frame = frame.assign(I=frame.U / frame.R, G=1 / frame.R)
    return Dataset("Ohm", frame, "I", ("U", "G", "R"), derived=(Derived("G", parse("1/R", "R"), ("R",)),))


@pytest.mark.parametrize("given", [False, True])
def test_a_derived_column_moves_with_its_source(given):
    dataset = ohms_law()
    surrogate = Equation(parse("U*G", "UGR"), dataset.features) if given else None
    study = SkeletonStudy(dataset, surrogate, steps=600)
    assert study.skeletons() == {"U": "c0*x + c1", "G": "c0", "R": "c0/x + c1"}
    assert study.explain("G").verdict == "derived"
    assert study.merge(generations=1).predict({"U": [30.0], "R": [20.0]}) == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("column", "tied"),
    [("1/R", "GR"), ("(R - 5)**2", "GR"), ("U*R", "UGR"), ("R + sin(999*U*R)", "")],
)
def test_columns_that_the_file_itself_ties_together_get_no_skeleton(column, tied):
    frame = ohms_law().frame
    frame["G"] = parse(column, "UR").evaluate(frame[["U", "R"]].to_numpy())
    study = SkeletonStudy(Dataset("Ohm", frame, "I", tuple("UGR")), Equation(parse("U/R", "UR"), ("U", "R")))
    assert "".join(name for name in "UGR" if study.explain(name).verdict == "cannot vary") == tied


def test_it_says_when_nothing_fits_or_a_variable_cannot_move():
    a, b = uniform(2)
    dataset, truth = table("asin(sin(5*a))*cos(9*a) + sin(a**3) + b", a=a, b=b, twin=b, fixed=0 * a)
    study = SkeletonStudy(dataset, truth)
    assert [study.explain(name).verdict for name in dataset.features] == ["nothing fits"] + [
        "cannot vary"
    ] * 3
    for explanation in study.explained.values():
        assert explanation.remark
        text = explanation_to_json(explanation)
        assert explanation_to_json(explanation_from_json(text)) == text


@pytest.mark.parametrize(
    ("formula", "rows", "message"), [("a", 12, "at least 30"), ("0*a", 50, "same in every")]
)
def test_a_table_that_cannot_be_explained_is_refused_with_the_reason(formula, rows, message):
    with pytest.raises(InputError, match=message):
        SkeletonStudy(table(formula, a=uniform(1, rows)[0])[0])
