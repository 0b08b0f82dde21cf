import numpy as np
import pandas as pd
import pyarrow
import pytest
from sklearn.preprocessing import StandardScaler

from symlab import fit_formula
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Derived, Equation, Model, Scaling

COLUMNS = ("PCstart", "b", "unused")
EQUATION = Equation(parse("PCstart - 2*b", COLUMNS), COLUMNS)
FRAME = pd.DataFrame({"note": ["p", "q"], "b": [1, 2], " PCSTART ": [10.0, 20.0]})


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.to_dict("list"),
        FRAME.convert_dtypes(),
        FRAME.to_records(index=False),
        pyarrow.Table.from_pandas(FRAME),
        [[10, 1, 0], [20, 2, 0]],
        pd.DataFrame([[10, 1, 0], [20, 2, 0]]),
    ],
    ids=["frame", "dict", "nullable", "records", "arrow", "rows", "unnamed frame"],
)
def test_columns_match_by_name_where_there_are_names_and_else_by_place(data):
    assert EQUATION.predict(data).tolist() == [8, 16]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (FRAME.drop(columns="b"), 'lacks "b"'),
        (FRAME.assign(b=["1", "n.a."]), 'Column "b" holds something that is not a number'),
        (pd.concat([FRAME, FRAME["b"]], axis=1), "must each occur once"),
        ({"PCstart": [1, 2], "b": [1]}, "a value a row"),
        (np.ones((2, 2)), 'with the columns "PCstart", "b", "unused"'),
    ],
)
def test_a_table_that_cannot_be_used_says_why(data, words):
    with pytest.raises(InputError, match=words):
        EQUATION.predict(data)


def test_columns_that_differ_in_case_alone_are_not_read_from_one():
    with pytest.raises(InputError, match='lacks "e"'):
        Equation(parse("E - e", ["E", "e"]), ("E", "e")).predict({"E": [1.0]})


def test_a_missing_input_or_an_overflow_gives_nan_even_under_protection():
    equation = Equation(parse("plog(a) + exp(a)", ["a"]), ("a",))
    np.testing.assert_array_equal(
        equation.predict({"a": [np.nan, -np.inf, 1000, 0]}), [np.nan, np.nan, np.nan, 1]
    )


def test_a_model_averages_its_equations_and_computes_derived_columns_from_raw_ones_on_any_number_of_rows():
    columns, derived = ("ratio", "c"), (Derived("ratio", parse("a/b", ["a", "b"]), ("a", "b")),)
    first = Equation(parse("sin(ratio)*sin(ratio)", columns), columns, Scaling((1.0, 0.0), (2.0, 1.0)))
    model = Model((first, Equation(parse("c", columns), columns)), "y", derived)
    a, b, c = np.random.default_rng(0).normal(size=(3, 40_000))
    assert model.features == ("a", "b", "c")
    np.testing.assert_array_equal(
        model.predict({"c": c, "b": b, "a": a}), (np.sin((a / b - 1) / 2) ** 2 + c) / 2
    )
    assert model.predict(np.empty((0, 3))).shape == (0,)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_standard_scaling_is_scikit_learn_s_at_any_magnitude(unit):
    X = np.column_stack([np.random.default_rng(0).normal(3, 2, 50), np.full(50, 0.1)])
    np.testing.assert_allclose(
        Scaling.standard(X * unit).apply(X * unit), StandardScaler().fit_transform(X), atol=1e-12
    )


def test_a_model_with_many_groups_has_the_intervals_that_its_covariance_gives():
    rng, run = np.random.default_rng(0), np.repeat(np.arange(150.0), 8)
    t = rng.uniform(0, 5, len(run))
    table = {"run": run, "t": t, "y": (1 + run / 50) * np.exp(-t / 2) + rng.normal(0, 0.01, len(t))}
    fit = fit_formula("A[run]*exp(-t/tau)", table, errors=0.01, noise="errors")
    values, slopes = fit.model.predict(table), np.zeros((len(t), 151))
    slopes[np.arange(len(t)), run.astype(int)] = np.exp(-t / fit.parameters["tau"].value)
    slopes[:, -1] = values * t / fit.parameters["tau"].value ** 2
    expected = np.sqrt(np.einsum("ij,jk,ik->i", slopes, fit.covariance, slopes))
    assert fit.model.band(table, 0.682689).upper - values == pytest.approx(expected, 1e-4)
    assert np.isnan(fit.model.predict({"run": [999.0], "t": [1.0]})).all()
