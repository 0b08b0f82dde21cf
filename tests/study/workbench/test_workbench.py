from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from programs import CLASSIC, random_program
from scipy.optimize import curve_fit

from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Derived, Equation, Model, Scaling
from symlab.study.settings import Settings
from symlab.study.workbench import algebra, edits, insight, saved, sources
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.refit import refit
from symlab.study.workbench.simplify import agrees, simplify
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset
from symlab.tables.splits import TEST, make_split

COLUMNS = ("a", "b")
X = np.random.default_rng(0).normal(size=(600, 2))
NOISE = np.random.default_rng(1).normal(size=600)


def typed(formula, scaling=None):
    return Equation(parse(formula, COLUMNS), COLUMNS, scaling)


def dataset(y):
    return Dataset("test", pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}), "y", COLUMNS)


def ground_for(data):
    return sources.Ground("id", data, make_split(data), Settings())


@pytest.fixture
def bench():
    data = dataset(3 * X[:, 0] + np.sin(X[:, 1]) + 5)
    return Bench(data, make_split(data))


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_a_refit_finds_scipy_s_constants_and_errors_in_any_unit(unit):
    def curve(X, scale, rate, offset):
        return scale * np.exp(rate * X[:, 0]) + offset

    sigma = 0.05 * (1 + np.abs(X[:, 1]))
    y = curve(X, 2, -0.5, 1) + sigma * NOISE
    expected, covariance = curve_fit(curve, X, y, [1, -1, 0.1], sigma)
    found = refit(typed(f"{unit}*exp(-1*a) + {0.1 * unit}"), Problem(X, y * unit, COLUMNS, weights=sigma**-2))
    units = np.array([unit, 1, unit])
    assert found.converged
    assert [c.value for c in found.constants] / units == pytest.approx(expected, rel=1e-5)
    assert [c.error for c in found.constants] / units == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.25)


def test_uncertainties_respect_groups():
    groups = np.arange(600) // 60
    y = 2 * X[:, 0] + np.random.default_rng(2).normal(size=10)[groups] + 0.1 * NOISE
    grouped, independent = (refit(typed("1*a + 1"), Problem(X, y, COLUMNS, g)) for g in (groups, None))
    left_out = np.array([np.polyfit(X[groups != g, 0], y[groups != g], 1) for g in range(10)])
    assert [c.error for c in grouped.constants] == pytest.approx(3 * left_out.std(axis=0), rel=0.01)
    assert grouped.constants[1].error > 5 * independent.constants[1].error


def test_constants_that_the_data_cannot_tell_apart_say_so_and_a_whole_exponent_stays():
    found = refit(typed("2*(3*a) + 1*b^3"), Problem(X, X[:, 0] + 4 * X[:, 1] ** 3 + 0.01 * NOISE, COLUMNS))
    assert [constant.error is None for constant in found.constants] == [True, True, False]
    assert found.constants[2].value == pytest.approx(4, abs=0.01)
    assert found.equation.formula().endswith("b**3")


def test_a_refit_of_an_exact_equation_leaves_it_exact():
    found = refit(typed("2*a + 1"), Problem(X, 2 * X[:, 0] + 1, COLUMNS))
    assert found.converged and found.equation == typed("2*a + 1")


def test_a_refit_counts_the_rows_without_a_value_and_explains_what_it_cannot_do():
    problem = Problem(X, NOISE, COLUMNS)
    assert refit(typed("2*sqrt(a)"), problem).skipped == (X[:, 0] < 0).sum()
    for formula, words in (
        ("a + b", "no constant"),
        ("sqrt(a - 99)", "0 training rows"),
        ("1e300*a", "too far"),
    ):
        with pytest.raises(InputError, match=words):
            refit(typed(formula), problem)


def test_spoiling_the_test_rows_changes_nothing_and_the_validation_rows_no_constant(bench):
    def worked_on(spoilt):
        frame = bench.dataset.frame.copy()
        frame[spoilt] = 1e6
        other = Bench(replace(bench.dataset, frame=frame), bench.split)
        equation = refit(
            edits.in_standard_units(typed("2*a + 1*b + 1"), other.scaling), other.training
        ).equation
        return equation, other.linear, other.model(equation, {})

    clean = worked_on(np.zeros(600, dtype=bool))
    assert worked_on(bench.split.labels == TEST) == clean
    assert worked_on(bench.split.labels == bench.fold)[0] == clean[0]


def test_edits_do_what_they_say():
    equation = typed("3.14159*a - sin(b) + 4.04e-5 - 2")
    assert edits.drop_terms(equation, [0, 3]).formula() == "-sin(b) + 4.04e-05"
    assert edits.drop_terms(equation, [1, 2], 0.5).formula() == "3.14159*a - 1.5"
    assert edits.drop_terms(equation, range(4)).formula() == "0"
    assert edits.round_constants(equation, 2).formula() == "3.1*a - sin(b) + 4e-05 - 2"
    assert edits.weigh_terms(typed("a - sin(b) + 2*a*b")).formula() == "1*a - 1*sin(b) + 2*(a*b) + 0"


def test_changing_units_or_the_order_of_columns_keeps_the_values():
    scaling = Scaling((1.0, -2.0), (0.5, 3.0))
    raw, standard = typed("2*a*b + sin(b)"), typed("2*a*b + plog(b)", scaling)
    np.testing.assert_allclose(edits.in_standard_units(raw, scaling).predict(X), raw.predict(X), 1e-9)
    np.testing.assert_allclose(standard.in_raw_units().predict(X), standard.predict(X), 1e-9)
    moved = edits.over_columns(standard, ("B", "c", "a"), Scaling((0.0,) * 3, (1.0,) * 3))
    np.testing.assert_array_equal(moved.predict(X[:, [1, 1, 0]]), standard.predict(X))


def test_each_term_s_contribution_is_its_spread_and_the_error_without_it(bench):
    slope, wave, intercept = insight.contributions(typed("3*a + sin(b) + 5"), bench)
    a, b = bench.training.X.T
    assert (slope.spread, wave.spread, intercept.spread) == pytest.approx((3 * a.std(), np.sin(b).std(), 0))
    assert (slope.without["training"].rmse, intercept.mean) == pytest.approx((3 * a.std(), 5))


def test_a_variable_s_points_show_the_shape_that_the_equation_lacks(bench):
    curve = insight.curves(typed("3*a + b + 5"), bench, ["b"])["b"]
    rest = 3 * np.median(bench.training.X[:, 0]) + 5
    np.testing.assert_allclose(curve.values, curve.grid + rest)
    np.testing.assert_allclose(curve.points, np.sin(curve.x) + rest)


def test_the_variable_that_moves_the_equation_most_comes_first(bench):
    assert insight.strongest_first(typed("a + 50*b"), bench) == ["b", "a"]
    assert insight.strongest_first(typed("50*a + b"), bench) == ["a", "b"]


def test_each_protection_counts_the_rows_that_it_fired_on():
    rows = np.array([[-4, 0], [0.001, -2], [2, 3], [5, 0.0005]])
    found, fired = insight.protections(typed("plog(a) + pdiv(a, b) + psqrt(b)"), rows)
    assert ([(entry.negative, entry.small) for entry in found], fired) == ([(1, 1), (0, 2), (1, 0)], 3)


def test_simplifying_shortens_an_equation_and_keeps_its_protections():
    equation = typed(
        "a + a + plog(abs(-b)) + max(b, b)*2*3 + pdiv(a, a) + (b - b)*sin(a)", Scaling((1, 2), (3, 4))
    )
    result = simplify(equation, X, seconds=120)
    assert result.equation.nodes == 12 and "plog" in result.equation.program.postfix
    np.testing.assert_allclose(result.equation.predict(X), equation.predict(X), 1e-12, 1e-12)


def test_simplifying_that_runs_out_of_time_keeps_the_equation():
    result = simplify(typed("a + a + a"), X, seconds=0.001)
    assert result.timed_out and result.equation == typed("a + a + a")


def test_the_numerical_check_refuses_a_form_with_other_values():
    assert agrees(typed("a*b/b"), typed("a"), X)
    assert not agrees(typed("sqrt(a^2)"), typed("a"), X)
    assert not agrees(typed("abs(a)"), typed("sqrt(a)^2"), X)
    assert not agrees(typed("a"), typed("1.000001*a"), X)


def test_sympy_s_rules_leave_a_classic_equation_s_values_alone():
    rng = np.random.default_rng(3)
    equations = [Equation(random_program(rng, 20, 2, CLASSIC), COLUMNS) for _ in range(40)]
    forms = [replace(e, program=algebra.to_program(algebra.evaluated(e.program))) for e in equations]
    # Rounding decides a few, such as sin(1e20 + a).
    assert sum(agrees(equation, form, X) for equation, form in zip(equations, forms, strict=True)) >= 37


def test_a_model_s_own_derived_column_is_not_mistaken_for_the_dataset_s(bench):
    derived = (Derived("a", parse("2*b", ["b"]), ("b",)),)
    model = Model((Equation(parse("a", ["a"]), ("a",)),), "y", derived)
    opened = sources.from_model(model, 0, "file", ground_for(bench.dataset))
    np.testing.assert_array_equal(opened.equation.predict(X), 2 * X[:, 1])


def test_a_model_opens_without_its_data_and_names_what_is_missing(bench):
    opened = sources.from_model(
        Model((Equation(parse("q", ["q"]), ("q",)),), "z"), 0, "file", ground_for(bench.dataset)
    )
    assert opened.ground is None and '"q"' in opened.note


def test_the_paper_s_equation_says_that_it_saw_every_position(real_data):
    data = load_dataset("supercdms")
    opened = sources.published_equation(ground_for(data))
    assert np.sqrt(np.mean((opened.equation.predict(data.X) - data.y) ** 2)) == pytest.approx(
        1.3438, abs=5e-5
    )
    assert "all 13 positions" in opened.note


def test_a_search_from_an_equation_keeps_the_split(bench):
    ground = replace(
        ground_for(bench.dataset), settings=Settings(method="classic", split="random", split_seed=7)
    )
    settings = ground.search_from(typed("2*a", Scaling((1.0, 0.0), (4.0, 1.0))))
    assert (settings.method, settings.split, settings.split_seed) == ("refined", "random", 7)
    assert settings.starts == ("0.5*(a - 1)",)
    assert ground.search_from(typed("+".join("ab" * 40))).ranges["max_nodes"] == 159
    with pytest.raises(InputError, match="Drop some terms"):
        ground.search_from(typed("+".join("ab" * 400)))


def test_saving_under_a_name_that_is_taken_overwrites_nothing():
    first, second = (saved.save(Model((typed(formula),), "y"), "../mine") for formula in ("a", "b"))
    assert sorted(saved.listed()) == sorted([(first, "../mine"), (second, "../mine")])
    saved.delete(first)
    assert saved.load(second).equations == (typed("b"),)
    for gone in (first, "../runs"):
        with pytest.raises(InputError):
            saved.load(gone)
