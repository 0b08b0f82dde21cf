"""What a user can expect of a refined fit."""

from itertools import count, pairwise

import numpy as np
import pytest

from symlab.engine.evolve import fit
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.expression.parser import parse
from symlab.model import Equation
from symlab.tables.loading import load_dataset

COLUMNS = ("a", "b", "c")


def table(formula, low=1.0, high=5.0, rows=200, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(low, high, (rows, 3))
    y = parse(formula, COLUMNS).evaluate(X)
    return Problem(X, y + noise * y.std() * rng.normal(size=rows), COLUMNS)


def run(problem, functions=None, starts=(), seed=0, **values):
    return fit(
        problem, REFINED.recipe({"generations": 2, "population_size": 40} | values, functions, starts), seed
    )


def error(equation, problem):
    return np.sqrt(np.mean((equation.predict(problem.X) - problem.y) ** 2)) / problem.y.std()


@pytest.mark.parametrize(
    ("law", "low", "high"),
    [
        ("4e-05*a", 1e3, 1e5),
        ("a/b", 1e-6, 1e-4),
        ("6.674e-11*a*b/c**2", 1e3, 1e9),
        ("sqrt(a*b/c)", 1, 5),
        ("a*exp(-2.5*b/c)", 1, 5),
        ("0.5*a/cosh(b/c)", 1, 3),
    ],
)
def test_clean_data_give_the_law_with_tidy_constants_and_end_the_fit(law, low, high):
    result = run(table(law, low, high), generations=50)
    assert result.equation.formula() == law
    assert len(result.history) < 50


@pytest.mark.parametrize("law", ["a*b/sqrt(1 - (b/c)**2/30)", "a*(exp(b/c) - 1)", "3*a**2 - b*c + 0.5"])
def test_a_law_holds_beyond_the_range_that_it_was_found_in(law):
    assert error(run(table(law), generations=10).equation, table(law, 6, 9, seed=1)) < 1e-12


def test_data_saved_with_six_digits_still_give_tidy_constants():
    problem = table("0.5*a*b**2")
    rounded = [np.char.mod("%.6g", values).astype(float) for values in (problem.X, problem.y)]
    assert run(Problem(*rounded, COLUMNS)).equation.formula() == "0.5*a*b**2"


def test_on_noisy_data_the_true_short_form_beats_longer_ones():
    result = run(table("3*a*b/c", noise=0.05), generations=4)
    assert result.equation.formula(1) == "3*a*b/c"


def test_a_law_may_fill_max_nodes_once_its_weights_are_gone():
    assert run(table("a*b + c"), max_nodes=5).equation.nodes == 5


@pytest.mark.parametrize(("inputs", "target"), [(1e-12, 1e12), (1e12, 1e-12), ([3.7, 1e-5, 60], 0.3)])
def test_units_change_nothing_but_the_constants(inputs, target):
    problem = table("1.7*sin(1.3*a)*b + 4.4/(0.6 + c)", noise=0.1)
    rescaled = Problem(problem.X * inputs, problem.y * target, COLUMNS)
    first, second = run(problem), run(rescaled)
    assert second.history[-1].fitness / target == pytest.approx(first.history[-1].fitness, rel=1e-6)
    # Each of the units has other simple numbers to snap to, by up to three standard errors: 9 in a χ² of 200.
    assert error(second.equation, rescaled) == pytest.approx(error(first.equation, problem), rel=0.025)


@pytest.mark.parametrize(("inputs", "target"), [(1e149, 1e149), (1e-149, 1e-149), (1e-149, 1e149)])
def test_a_law_is_found_in_the_largest_and_smallest_units_allowed(inputs, target):
    problem = table("a/b")
    assert run(Problem(problem.X * inputs, problem.y * target, COLUMNS)).equation.formula() == f"{target}*a/b"


@pytest.mark.parametrize("size", [3e307, 1e200, 1e-200, 1e-322])
def test_values_too_large_or_small_to_square_are_refused_by_name(size):
    problem = table("a/b")
    with pytest.raises(InputError, match="the target has a size of"):
        run(Problem(problem.X, problem.y * size, COLUMNS))
    with pytest.raises(InputError, match='"b" has a size of'):
        run(Problem(problem.X * [1, size, 1], problem.y, COLUMNS))


@pytest.mark.parametrize(("heavy", "light"), [(1e308, 1.0), (1e-320, 0.0)])
def test_the_few_rows_that_carry_all_the_weight_are_the_ones_fitted(heavy, light):
    problem = table("2*a*b", rows=20_000)
    counts = np.arange(20_000) < 30
    weighted = Problem(problem.X, problem.y + ~counts, COLUMNS, weights=np.where(counts, heavy, light))
    assert run(weighted, search_rows=64).equation.formula() == "2*a*b"


@pytest.mark.parametrize("max_nodes", [1, 2, 7, 20])
def test_the_front_keeps_to_max_nodes_and_has_the_equation(max_nodes):
    problem = table("sin(a*b) + a*c + b**2", noise=0.1)
    result = run(problem, max_nodes=max_nodes, generations=1)
    assert result.front[-1].equation.nodes <= max_nodes
    assert result.equation in [point.equation for point in result.front]
    assert all(a.equation.nodes < b.equation.nodes and a.error > b.error for a, b in pairwise(result.front))
    for point in result.front:
        assert point.error == pytest.approx(error(point.equation, problem) * problem.y.std(), rel=5e-3)


def test_a_fit_cut_short_equals_one_with_that_many_generations_whoever_watches():
    problem, generations = table("sin(a*b) + c", noise=0.2), count(1)
    recipe = REFINED.recipe({"generations": 99, "population_size": 40})
    cut = fit(problem, recipe, 0, progress=lambda _: None, stop=lambda: next(generations) == 2)
    assert cut == run(problem)


def test_the_best_equation_is_never_lost_and_size_stays_bounded():
    result = run(
        table("sin(a*b) + c", noise=0.2),
        generations=30,
        population_size=8,
        parsimony_coefficient=0,
        max_nodes=25,
    )
    # Snapping its constants to 1 may add a few to a χ² of 200.
    assert result.front[-1].error <= min(generation.fitness for generation in result.history) * 1.02
    assert max(generation.nodes for generation in result.history) <= 25


def test_only_the_chosen_functions_appear():
    result = run(table("sin(a)/b + exp(c)", noise=0.01), functions=["add", "mul", "tanh"])
    used = {
        node for point in result.front for node in point.equation.program.postfix if isinstance(node, str)
    }
    assert "mul" in used
    assert used <= {"add", "mul", "tanh"}


def test_constant_and_identical_features_do_no_harm():
    problem = table("2*a + 1")
    problem.X[:, 1], problem.X[:, 2] = problem.X[:, 0], 0.0
    assert error(run(problem).equation, problem) < 1e-12
    assert run(Problem(np.ones((20, 3)), np.arange(20.0), COLUMNS)).equation.formula(6) == "9.5"


@pytest.mark.parametrize(("rows", "columns"), [(2, 1), (3, 1), (5, 8), (300, 500)])
def test_tiny_and_wide_tables_give_a_finite_equation(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    problem = Problem(X, 3 * X[:, -1] + 0.01 * rng.normal(size=rows), tuple(f"x{i}" for i in range(columns)))
    equation = run(problem, generations=1, population_size=20).equation
    assert np.isfinite(equation.predict(X)).all()
    assert rows < 10 or equation.variables == ("x499",)


def test_pure_noise_gives_a_constant():
    problem = table("a")
    assert run(Problem(problem.X, np.random.default_rng(1).normal(size=200), COLUMNS)).equation.nodes == 1


def test_rows_of_little_weight_hardly_count():
    problem = table("2*a*b")
    spoiled = np.arange(200) % 4 == 0
    weighted = Problem(problem.X, problem.y + 30 * spoiled, COLUMNS, weights=np.where(spoiled, 1e-9, 1.0))
    assert error(run(weighted).equation, problem) < 1e-6


def test_an_outlier_beyond_the_searched_rows_still_has_a_value():
    problem = table("log(a) + b", rows=3000, noise=0.01)
    problem.X[1234, 0] = -40.0
    assert np.isfinite(run(problem, search_rows=64).equation.predict(problem.X)).all()


def test_a_start_keeps_its_structure_and_has_its_constants_refitted():
    problem = table("a*b + 2*sin(2.25*(a - 0.7)*(b - 0.6))", -3, 3)
    start = Equation(parse("1.3*a*b + sin(2.2*(a - 0.65)*(b - 0.65))", ("b", "a")), ("b", "a"))
    assert error(run(problem, starts=[start], generations=1).equation, problem) < 1e-9


def test_a_start_with_an_unknown_column_is_refused():
    with pytest.raises(InputError, match="depth"):
        run(table("a"), starts=[Equation(parse("depth", ["depth"]), ("depth",))])


def test_an_input_that_only_names_the_group_is_not_used():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 6
    X = np.column_stack([rng.uniform(1, 5, 600), rng.uniform(1, 5, (6, 2))[groups]])
    y = 2 * X[:, 0] + np.array([0.3, -0.3, 0.2, -0.2, 0.1, -0.1])[groups] + rng.normal(0, 0.1, 600)
    assert set(run(Problem(X, y, COLUMNS)).equation.variables) > {"a"}
    assert run(Problem(X, y, COLUMNS, groups)).equation.variables == ("a",)


@pytest.mark.parametrize("noise", [0.0, 0.002])
def test_a_scan_that_follows_a_law_gives_the_law(noise):
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 8
    y, a = 1.6**groups, rng.uniform(1, 5, 400)
    X = np.column_stack([a, a / y * rng.normal(1, noise, 400), rng.uniform(1, 5, 400)])
    assert run(Problem(X, y, COLUMNS, groups)).equation.formula(2) in ("a/b", "1*a/b")


def test_on_unseen_positions_of_the_real_detector_it_beats_linear_regression(real_data):
    data = load_dataset("supercdms")
    groups = np.unique(data.y, return_inverse=True)[1]
    design, ours, linear = np.column_stack([data.X * 1e5, np.ones(len(groups))]), [], []
    for first in range(3):
        seen = groups % 4 != first
        equation = run(Problem(data.X[seen], data.y[seen], data.features, groups[seen])).equation
        ours += list(equation.predict(data.X[~seen]) - data.y[~seen])
        linear += list(design[~seen] @ np.linalg.lstsq(design[seen], data.y[seen])[0] - data.y[~seen])
    assert np.mean(np.square(ours)) < np.mean(np.square(linear))


def test_an_approximation_good_to_seven_digits_does_not_end_the_fit():
    series = "1 + a + 0.5*a**2 + 0.1667*a**3 + 0.0417*a**4 + 0.0083*a**5 + 0.0014*a**6"
    start = Equation(parse(series, COLUMNS), COLUMNS)
    result = run(table("exp(a)", 0, 0.7), ["add", "mul", "pow"], [start], generations=8, population_size=10)
    rows = table("exp(a)", 0, 0.7)
    assert np.sqrt(np.mean((result.equation.predict(rows.X) / rows.y - 1) ** 2)) < 1e-6
    assert len(result.history) == 8


def test_growth_over_calendar_years_is_counted_from_a_round_year():
    rng = np.random.default_rng(0)
    years = rng.uniform(2000, 2020, (200, 1))
    problem = Problem(years, 5 * np.exp(0.1 * (years[:, 0] - 2000)) * rng.normal(1, 0.02, 200), ("year",))
    result = run(problem, generations=4)
    assert error(result.equation, problem) < 0.06
    assert result.equation.formula(2).endswith("*exp(0.1*(year - 2000))")


def test_the_pick_has_a_value_on_training_rows_that_the_search_left_out():
    X = np.random.default_rng(0).uniform(0, 1, (60_000, 2))
    problem = Problem(X, np.sqrt(np.maximum(X.sum(axis=1) - 0.02, 0)), ("a", "b"))
    assert np.isfinite(run(problem, search_rows=256, generations=3).equation.predict(X)).all()


def test_a_copy_of_a_column_does_not_enter_the_law():
    problem = table("a/b", rows=60)
    problem.X[:, 2] = problem.X[:, 0]
    assert run(problem).equation.formula() == "a/b"


def test_a_fit_without_a_varying_input_ends_at_once():
    assert len(run(Problem(np.ones((20, 3)), np.arange(20.0), COLUMNS), generations=1000).history) == 1


def drifting_scan(places, seed):
    """Both inputs share a drift from group to group, which their difference is free of."""
    rng = np.random.default_rng(seed)
    groups = np.arange(40 * len(places)) % len(places)
    y, drift = np.array(places)[groups], rng.normal(0, 1, len(places))[groups]
    X = np.column_stack([y + drift, drift, 0 * y]) + rng.normal(0, 0.3, (len(y), 3))
    return Problem(X, y, COLUMNS, groups)


def test_a_drift_that_the_inputs_share_is_cancelled_on_unseen_groups():
    seen, unseen = drifting_scan(np.arange(10.0), 0), drifting_scan(np.arange(0.5, 9), 1)
    best = np.sqrt(2) * 0.3 / unseen.y.std()
    assert error(run(seen).equation, unseen) < 1.25 * best


def test_a_loose_stopping_criterion_ends_a_scan():
    assert len(run(drifting_scan(np.arange(10.0), 0), generations=9, stopping_criteria=0.5).history) == 1


@pytest.mark.parametrize(
    ("definition", "law"),
    [
        ("langevin(u) = 1/tanh(u) - 1/u", "3.3*c*langevin(1.7*a/b)"),
        ("hill(u, n) = 1/(1 + u^n) + 0.25*sin(u)", "c*hill(0.45*a, 3.7)"),
    ],
)
def test_a_users_function_is_found_kept_verbatim_and_shown_by_name(definition, law):
    recipe = REFINED.recipe(knowledge=Knowledge(definitions=(definition,)))
    equation = fit(table(f"{definition}; {law}"), recipe, 0).equation
    assert equation.formula(6).endswith(law)
    assert len(equation.parameters) == 2
