import numpy as np
import pytest
from programs import awkward_rows, well_conditioned

from symlab.engine.classic.genes import PackedPopulation
from symlab.engine.classic.reference import make_regressor, to_program
from symlab.engine.classic.scoring import Scorer
from symlab.engine.classic.settings import CLASSIC
from symlab.expression.parser import parse
from symlab.expression.program import Program


def scores(programs, X, y, weights=None, **values):
    weights = np.ones(len(y)) if weights is None else weights
    scorer = Scorer(np.ascontiguousarray(X.T), y, weights, CLASSIC.recipe(values))
    return scorer.score(
        PackedPopulation.of(programs), np.random.default_rng(0).integers(2**63, size=len(programs))
    )


def random_gplearn_programs(X, y, weights=None, **values):
    recipe = CLASSIC.recipe({"population_size": 200, "generations": 1, **values}, CLASSIC.functions)
    with np.errstate(all="ignore"):
        return make_regressor(recipe, 0, len(y)).fit(X, y, weights)._programs[0]


@pytest.mark.parametrize("largest_constant", [1, 10_000])
def test_random_programs_give_gplearns_values_on_zeros_huge_values_and_thresholds(largest_constant):
    X = awkward_rows(np.random.default_rng(1))
    theirs = random_gplearn_programs(X, X[:, 0], const_min=-largest_constant, const_max=largest_constant)
    programs = [to_program(program.program) for program in theirs]
    with np.errstate(all="ignore"):
        expected = np.array([program.execute(X) for program in theirs])
    comparable = np.array([well_conditioned(program, X) for program in programs])
    assert comparable.mean() > 0.85
    # On one row, the error is the distance from the target, and two targets give the value with its sign.
    for target in (0.0, 1.0):
        ours = np.array([scores(programs, row[None], np.array([target])).overall for row in X]).T
        distance = np.nan_to_num(np.abs(expected - target), nan=np.inf, posinf=np.inf)
        np.testing.assert_allclose(ours[comparable], distance[comparable], rtol=1e-8, atol=1e-9 * target)


@pytest.mark.parametrize("metric", ["mean absolute error", "mse", "rmse"])
def test_weighted_fitness_is_gplearns(metric):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(700, 3)), rng.normal(size=700), rng.uniform(0.1, 3, 700)
    regressor = make_regressor(CLASSIC.recipe({"population_size": 100}, ["add", "mul", "sin", "max"]), 0, 700)
    theirs = regressor.set_params(metric=metric, generations=1).fit(X, y, weights)._programs[0]
    ours = scores([to_program(program.program) for program in theirs], X, y, weights, metric=metric)
    assert ours.in_bag == pytest.approx([program.raw_fitness_ for program in theirs], rel=1e-11)


def test_each_program_is_scored_on_its_own_sample_and_out_of_bag_on_the_rest():
    # With a miss of 2^i on row i, a sum of misses spells out its rows.
    result = scores([Program.constant(0)] * 3000, np.zeros((30, 1)), 2.0 ** np.arange(30), max_samples=0.79)
    inside, outside = np.rint(result.in_bag * 23).astype(int), np.rint(result.out_of_bag * 7).astype(int)
    assert (inside + outside == 2**30 - 1).all()
    left_out = outside[:, None] >> np.arange(30) & 1
    assert (left_out.sum(axis=1) == 30 - int(0.79 * 30)).all()
    assert left_out.mean(axis=0) == pytest.approx(7 / 30, abs=0.03)
    assert len(set(outside)) > 2980


def test_samples_reach_every_part_of_a_long_table():
    for row in (0, 511, 512, 4095, 4096, 4999):
        y = (np.arange(5000) == row).astype(float)
        result = scores([Program.constant(0)] * 300, np.zeros((5000, 1)), y, max_samples=0.75)
        assert set(result.in_bag) == {0, 1 / 3750}
        assert np.mean(result.in_bag == 0) == pytest.approx(0.25, abs=0.09)


def test_a_program_that_overflows_on_any_row_ranks_last():
    X = np.linspace(0, 7, 600)[:, None]
    formulas = ["exp(exp(x))", "exp(exp(x)) - exp(exp(x))", "sin(exp(exp(x)))", "x"]
    result = scores([parse(text, ["x"]) for text in formulas], X, X[:, 0], max_samples=0.5)
    assert result.in_bag.tolist() == [np.inf, np.inf, np.inf, 0]
