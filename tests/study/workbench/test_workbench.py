import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from programs import CLASSIC, random_program
from scipy.optimize import curve_fit

from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Derived, Equation, Model, Scaling
from symlab.study.fits.curves import variables_of
from symlab.study.fits.options import FitOptions
from symlab.study.fits.verdict import FitVerdict
from symlab.study.settings import Settings
from symlab.study.storage.store import Store
from symlab.study.workbench import edits, insight, saved, sources, sympy_forms
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.edit_link import Edit
from symlab.study.workbench.simplify import agrees, simplify
from symlab.study.workbench.work import Work
from symlab.tables import catalog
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


def split_for(data):
    return sources.DataSplit("id", data, make_split(data), Settings())


@pytest.fixture
def bench():
    data = dataset(3 * X[:, 0] + np.sin(X[:, 1]) + 5)
    return Bench(data, make_split(data))


def work_on(bench, equation, fold=0):
    data = sources.DataSplit("id", bench.dataset, bench.split, Settings())
    return Work.on(sources.Opened(equation, "y", "test", data, fold))


def test_a_typed_formula_is_fitted_on_every_row_and_reopens_with_its_table_and_options(bench):
    data = dataset(2 * np.exp(-X[:, 0] / 3) + 1 + 0.05 * NOISE)
    own = replace(split_for(data), dataset_id=catalog.keep(data))
    work = Work.on(sources.blank(own))
    work.type("A*exp(-a/tau) + c", raw=True)
    work.ask(FitOptions(noise="constant", fix=("c=1",)), raw=True)
    values, covariance = curve_fit(lambda a, A, tau: A * np.exp(-a / tau) + 1, X[:, 0], data.y, [2, 3])
    assert work.equation.parameters.numbers == pytest.approx([*values, 1], rel=1e-6)
    assert work.equation.parameters.errors == pytest.approx([*np.sqrt(covariance.diagonal()), 0], rel=1e-4)
    assert not any("settled" in remark for remark in FitVerdict(work.goodness()).warnings)

    model = saved.load(saved.save(work.model(), "decay"))
    again = Work.on(sources.from_model(model, 0, "decay", sources.split_of_model(Store(), model, own)))
    assert (again.options, again.equation.parameters) == (work.options, work.equation.parameters)
    assert again.goodness().nll == work.goodness().nll

    work.type("A*exp(-a/tau)", raw=True)
    assert (work.problem, work.options.fix, list(work.equation.parameters)) == (None, (), ["A", "tau"])
    work.undo()
    assert work.options.fix == ("c=1",)


def test_a_found_equation_has_the_same_parameters_and_fit_in_both_units(bench):
    for scaling in (None, Scaling((1.0, -2.0), (0.5, 3.0))):
        fits = []
        for raw in (True, False):
            work = work_on(bench, typed("2*a + 1.5*b^3 + 4", scaling))
            shown = work.now.shown(raw)
            assert shown.values == {"c1": 2, "c2": 1.5, "c3": 4} and (shown.scaling is None) == raw
            np.testing.assert_allclose(shown.predict(X), work.equation.predict(X), 1e-9, 1e-9)
            work.type(shown.written().text(), raw)
            fits.append([*work.equation.parameters.numbers, *work.equation.parameters.errors])
        assert fits[0] == pytest.approx(fits[1], rel=1e-6)


def test_spoiling_the_test_rows_changes_nothing_until_every_row_is_asked_for(bench):
    def worked_on(spoilt, fold=0):
        frame = bench.dataset.frame.copy()
        frame[spoilt] = 1e6
        work = work_on(replace(bench, dataset=replace(bench.dataset, frame=frame)), typed("2*a + 1*b + 1"))
        work.refit()
        work.use_rows(fold)
        return work.equation.parameters, work.bench.linear, work.model(), work.now.shown(raw=False)

    clean, tested = worked_on(np.zeros(600, dtype=bool)), bench.split.labels == TEST
    assert worked_on(tested) == clean
    assert worked_on(bench.split.labels == bench.fold)[0] == clean[0]
    assert worked_on(tested, None)[0] != worked_on(np.zeros(600, dtype=bool), None)[0]


def test_edits_do_what_they_say_and_keep_names_but_no_errors(bench):
    work = work_on(bench, typed("0"))
    work.type("k*a - 2*sin(b) + c", raw=True)
    fitted = work.equation
    dropped, rounded = edits.drop_terms(fitted, [1], 0.5), edits.round_constants(fitted, 1)
    assert dropped.formula(symbols=True) == "k*a + c" and dropped.values["c"] == fitted.values["c"] + 0.5
    assert edits.drop_terms(fitted, [0, 2], 0.5).formula() == "-(2*sin(b)) + 0.5"
    assert edits.drop_terms(fitted, range(3)).formula() == "0"
    assert rounded.formula() == "3*a - 2*sin(b) + 5"
    for edited in (dropped, rounded):
        assert edited.noise is None and not edited.parameters.errors.any()


@pytest.mark.parametrize(
    ("formula", "weighed"),
    [
        ("a - sin(b) + 2*a*b + b*a + a", "c1*a + c2*sin(b) + c3*a*b + c4"),
        ("k*a - w*exp(-b/t) + c", "k*a - w*exp(-b/t) + c"),
        ("k*(a + plog(b)) + m*a", "c1*a + k*plog(b) + c2"),
    ],
)
def test_weighing_merges_repeated_terms_and_keeps_the_values(bench, formula, weighed):
    work = work_on(bench, typed("0"))
    values = {"k": 2, "w": 3, "t": 4, "c": 5, "m": 6}
    work.go_to(
        work.now.with_edit(
            Edit(formula, {name: values[name] for name in re.findall(r"\b[kwtcm]\b", formula)})
        )
    )
    equation = edits.weigh_terms(work.equation)
    assert equation.formula(symbols=True) == weighed
    np.testing.assert_allclose(equation.predict(X), work.equation.predict(X), 1e-12, 1e-12)


def test_changing_the_order_of_columns_keeps_the_values():
    standard = typed("2*a*b + plog(b)", Scaling((1.0, -2.0), (0.5, 3.0)))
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
    rest = 3 * np.percentile(bench.training.X[:, 0], 50, method="nearest") + 5
    np.testing.assert_allclose(curve.values, curve.grid + rest)
    np.testing.assert_allclose(curve.points, np.sin(curve.x) + rest)


def test_the_variable_that_moves_the_equation_most_comes_first(bench):
    assert variables_of(work_on(bench, typed("a + 50*b")).goodness()) == ["b", "a"]
    assert variables_of(work_on(bench, typed("50*a + b")).goodness()) == ["a", "b"]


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


def test_simplifying_a_typed_formula_keeps_its_parameters_and_its_exact_numbers(bench):
    work = work_on(bench, typed("0"))
    work.go_to(work.now.with_edit(Edit("k*a + k*a + 2*k*b*b/b", {"k": 1.7})))
    shorter = simplify(work.equation, X, seconds=0.001).equation
    assert shorter.nodes < work.equation.nodes and shorter.values == {"k": 1.7}
    assert {node for node in shorter.program.postfix if isinstance(node, float)} == {2, 1.7}


def test_simplifying_that_runs_out_of_time_still_collects_like_terms():
    result = simplify(typed("a + a + a"), X, seconds=0.001)
    assert result.timed_out and result.equation == typed("3*a")


def test_the_numerical_check_refuses_a_form_with_other_values():
    assert agrees(typed("a*b/b"), typed("a"), X)
    assert not agrees(typed("sqrt(a^2)"), typed("a"), X)
    assert not agrees(typed("abs(a)"), typed("sqrt(a)^2"), X)
    assert not agrees(typed("a"), typed("1.000001*a"), X)


def test_sympy_s_rules_leave_a_classic_equation_s_values_alone():
    rng = np.random.default_rng(3)
    equations = [Equation(random_program(rng, 20, 2, CLASSIC), COLUMNS) for _ in range(40)]
    forms = [replace(e, program=sympy_forms.to_program(sympy_forms.evaluated(e.program))) for e in equations]
    # Rounding decides a few, such as sin(1e20 + a).
    assert sum(agrees(equation, form, X) for equation, form in zip(equations, forms, strict=True)) >= 37


def test_a_model_s_own_derived_column_is_not_mistaken_for_the_dataset_s(bench):
    derived = (Derived("a", parse("2*b", ["b"]), ("b",)),)
    model = Model((Equation(parse("a", ["a"]), ("a",)),), "y", derived)
    opened = sources.from_model(model, 0, "file", split_for(bench.dataset))
    np.testing.assert_array_equal(opened.equation.predict(X), 2 * X[:, 1])


def test_a_model_opens_without_its_data_and_names_what_is_missing(bench):
    opened = sources.from_model(
        Model((Equation(parse("q", ["q"]), ("q",)),), "z"), 0, "file", split_for(bench.dataset)
    )
    assert opened.data_split is None and '"q"' in opened.note


def test_the_paper_s_equation_says_that_it_saw_every_position(real_data):
    data = load_dataset("supercdms")
    opened = sources.published_equation(split_for(data))
    assert np.sqrt(np.mean((opened.equation.predict(data.X) - data.y) ** 2)) == pytest.approx(
        1.3438, abs=5e-5
    )
    assert "all 13 positions" in opened.note


def test_a_search_from_an_equation_keeps_the_split(bench):
    data_split = replace(
        split_for(bench.dataset), settings=Settings(method="classic", split="random", split_seed=7)
    )
    settings = data_split.search_from(typed("2*a", Scaling((1.0, 0.0), (4.0, 1.0))))
    assert (settings.method, settings.split, settings.split_seed) == ("refined", "random", 7)
    assert settings.starts == ("0.5*(a - 1)",)
    assert data_split.search_from(typed("+".join("ab" * 40))).ranges["max_nodes"] == 159
    with pytest.raises(InputError, match="Drop some terms"):
        data_split.search_from(typed("+".join("ab" * 400)))


def test_saving_under_a_name_that_is_taken_overwrites_nothing():
    first, second = (saved.save(Model((typed(formula),), "y"), "../mine") for formula in ("a", "b"))
    assert sorted(saved.listed()) == sorted([(first, "../mine"), (second, "../mine")])
    saved.delete(first)
    assert saved.load(second).equations == (typed("b"),)
    for gone in (first, "../runs"):
        with pytest.raises(InputError):
            saved.load(gone)
