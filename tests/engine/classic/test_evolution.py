import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from symlab.engine.classic import batch
from symlab.engine.classic.evolution import ClassicEvolution
from symlab.engine.classic.reference import make_regressor
from symlab.engine.classic.settings import CLASSIC
from symlab.engine.evolve import METHODS, fit
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.model import Scaling

MIXED = {"p_crossover": 0.4, "p_subtree_mutation": 0.3, "p_hoist_mutation": 0.1, "p_point_mutation": 0.15}
BOTH = pytest.mark.parametrize("method", ["classic", "gplearn"])


def problem(rows=100, weighted=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 3))
    y = 2 * X[:, 0] + np.sin(X[:, 1]) * X[:, 2] + 0.1 * rng.normal(size=rows)
    return Problem(
        5 + X * [1, 1e-5, 1e5], y, ("a", "b", "c"), weights=rng.uniform(0.1, 2, rows) if weighted else None
    )


def recipe(method="classic", functions=None, **values):
    return METHODS[method].recipe({"population_size": 60, "generations": 5, **MIXED, **values}, functions)


def evolve(table, recipe, **options):
    evolution = ClassicEvolution(table, recipe, 3, **options)
    return [evolution.step() for _ in range(recipe.values["generations"])], evolution.finish()


@pytest.mark.parametrize(
    "values",
    [
        {"tournament_size": 100, "max_samples": 0.99},
        {"tournament_size": 30, "max_samples": 1, "parsimony_coefficient": 0},
        {"tournament_size": 200, "max_samples": 0.3, "parsimony_coefficient": 0.2, "metric": "rmse"},
        {"tournament_size": 3, "max_samples": 0.9, "metric": "mse"},
    ],
    ids=str,
)
def test_sharing_subtrees_and_abandoning_programs_change_no_result(values):
    table, settings = problem(2500, weighted=True), recipe(population_size=300, generations=20, **values)
    assert evolve(table, settings) == evolve(table, settings, shortcuts=False)


def test_neither_threads_nor_the_size_of_batches_change_the_result(monkeypatch):
    table, settings = problem(1000), recipe(population_size=300, generations=10, max_samples=0.9)
    expected = evolve(table, settings)
    assert evolve(table, replace(settings, threads=3)) == expected
    monkeypatch.setattr(batch, "_BATCH_GENES", 500)
    assert evolve(table, settings) == expected


def test_over_twenty_seeds_errors_and_lengths_are_distributed_as_gplearns():
    def outcomes(method):
        settings = recipe(method, population_size=50, generations=6, tournament_size=8, max_samples=0.9)
        ends = [fit(problem(), settings, seed).history[-1] for seed in range(20)]
        return [(end.fitness, end.out_of_bag, end.nodes, end.mean_nodes) for end in ends]

    assert mannwhitneyu(outcomes("classic"), outcomes("gplearn")).pvalue.min() > 0.01


def test_stepping_gplearn_gives_what_its_own_fit_gives():
    table, settings = problem(), recipe("gplearn", max_samples=0.9)
    X = Scaling.standard(table.X).apply(table.X)
    with np.errstate(all="ignore"):
        expected = make_regressor(settings, 7, 100).fit(X, table.y).predict(X)
    np.testing.assert_array_equal(fit(table, settings, 7).equation.predict(table.X), expected)


@BOTH
def test_a_fit_that_is_stopped_equals_one_asked_for_that_many_generations(method):
    answers = iter([False, False, False, True])
    stopped = fit(problem(600), recipe(method, generations=50), 1, lambda _: None, lambda: next(answers))
    assert stopped == fit(problem(600), recipe(method, generations=4), 1)


@BOTH
def test_the_reported_errors_are_the_equations_weighted_errors_on_raw_values(method):
    table = problem(600, weighted=True)
    result = fit(table, recipe(method), 0)

    def error(equation):
        return np.average(np.abs(equation.predict(table.X) - table.y), weights=table.weights)

    assert result.history[-1].fitness == pytest.approx(error(result.equation))
    errors, nodes = zip(*[(point.error, point.equation.nodes) for point in result.front], strict=True)
    assert errors == pytest.approx([error(point.equation) for point in result.front])
    assert (np.diff(errors) < 0).all() and (np.diff(nodes) > 0).all()


@BOTH
def test_a_best_program_that_is_lost_is_not_the_result_but_stays_on_the_front(method):
    drifting = recipe(method, tournament_size=1, population_size=10, generations=10)
    results = (fit(problem(), drifting, seed) for seed in range(20))
    result = next(r for r in results if r.history[-1].fitness > min(step.fitness for step in r.history))
    best = min(step.fitness for step in result.history)
    assert result.equation.nodes == result.history[-1].nodes
    assert result.front[-1].error == pytest.approx(best)


@BOTH
def test_the_fit_ends_at_the_first_generation_that_meets_the_stopping_criterion(method):
    errors = [generation.fitness for generation in fit(problem(), recipe(method, generations=8), 0).history]
    result = fit(problem(), recipe(method, generations=100, stopping_criteria=min(errors)), 0)
    assert len(result.history) == np.argmin(errors) + 1


def test_parsimony_shortens_programs():
    def mean_nodes(parsimony):
        settings = recipe(generations=20, population_size=200, parsimony_coefficient=parsimony)
        return np.mean([fit(problem(), settings, seed).history[-1].mean_nodes for seed in range(5)])

    assert mean_nodes(0.1) < mean_nodes(0) / 2


@BOTH
def test_programs_that_overflow_never_win(method):
    result = fit(problem(), recipe(method, ["exp", "sub", "mul", "tan"], init_depth_max=8), 0)
    assert np.isfinite([generation.fitness for generation in result.history]).all()
    assert np.isfinite(result.equation.predict(problem().X)).all()


@BOTH
@pytest.mark.parametrize("cap", [1, 2, 7])
def test_no_equation_is_longer_than_max_nodes(method, cap):
    result = fit(problem(), recipe(method, max_nodes=cap, generations=3), 0)
    assert max(equation.nodes for equation in [result.equation, *(p.equation for p in result.front)]) <= cap


def test_without_parsimony_size_and_memory_stay_bounded_for_300_generations():
    settings = recipe(functions=["add", "mul", "min", "max"], parsimony_coefficient=0, max_nodes=300)
    evolution = ClassicEvolution(problem(), settings, 0)
    tracemalloc.start()
    steps = [(evolution.step().mean_nodes, tracemalloc.get_traced_memory()[0]) for _ in range(300)]
    tracemalloc.stop()
    nodes, memory = np.array(steps).T
    assert 200 < nodes.max() <= 300
    assert memory.max() < 10e6


@pytest.mark.parametrize("method", METHODS)
def test_a_constant_target_gives_the_constant(method):
    table = replace(problem(), y=np.full(100, 4e-5))
    assert fit(table, METHODS[method].recipe(), 0).equation.formula() == "4e-05"


@BOTH
def test_a_constant_column_and_two_identical_ones_still_give_a_fit(method):
    x = np.linspace(-1, 1, 50)
    table = Problem(np.column_stack([x, x, np.full(50, 0.1)]), x / x.std(), ("a", "b", "c"))
    result = fit(table, recipe(method, population_size=200), 0)
    assert result.equation.predict(table.X) == pytest.approx(table.y)


@BOTH
def test_two_rows_with_a_tiny_sample_and_probabilities_that_sum_to_one_by_rounding_fit(method):
    shares = dict(zip(MIXED, (0.4, 0.2, 0.3, 0.1), strict=True))
    result = fit(problem(2), recipe(method, max_samples=0.01, **shares), 0)
    assert np.isfinite(result.history[-1].fitness)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"p_crossover": 0.99}, "sum may not exceed 1"),
        ({"init_depth_min": 7}, "above init_depth_max"),
        ({"const_min": 2}, "above const_max"),
        ({"population_size": 50_000}, "times max_nodes"),
        ({"metric": "pearson"}, "must be one of"),
    ],
)
def test_an_impossible_setting_is_explained(values, message):
    with pytest.raises(InputError, match=message):
        CLASSIC.recipe(values)
