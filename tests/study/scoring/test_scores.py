import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from symlab.engine.method import Problem
from symlab.study.scoring.baselines import linear_regression
from symlab.study.scoring.scores import averaged, pooled, score


def oracle(y, predicted, weights=None):
    metrics = {"r2": r2_score, "mae": mean_absolute_error, "rmse": root_mean_squared_error}
    return pytest.approx(
        {name: metric(y, predicted, sample_weight=weights) for name, metric in metrics.items()}
    )


@pytest.mark.parametrize("seed", range(6))
def test_scores_and_pooled_scores_are_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    y = np.sort(generator.normal(50, 3, 90))
    predicted = y + generator.normal(size=90)
    weights = generator.uniform(0.1, 9, 90) if seed % 2 else np.ones(90)
    assert score(y, predicted, 0, weights if seed % 2 else None).metrics() == oracle(y, predicted, weights)
    parts = [score(y[part], predicted[part], 0, weights[part]) for part in np.split(np.arange(90), [7, 40])]
    assert pooled(parts).metrics() == oracle(y, predicted, weights)
    assert averaged(parts).rmse == pytest.approx(np.mean([part.rmse for part in parts]))


def test_a_row_that_cannot_be_computed_is_counted_scored_as_the_mean_and_ranks_behind():
    y = np.array([1.0, 2.0, 3.0])
    broken = score(y, np.array([1.0, np.nan, np.inf]), fallback=2.5)
    assert (broken.failed, broken.metrics()) == (2, oracle(y, [1, 2.5, 2.5]))
    assert score(y, y + 100, 2.5).rank < broken.rank


def test_r2_of_a_constant_target_is_undefined():
    constant = score(np.full(7, 0.1), np.full(7, 0.1), 0.1)
    assert constant.metrics() == pooled([constant] * 3).metrics() == {"r2": None, "mae": 0, "rmse": 0}


def test_a_huge_error_stays_finite():
    wild = score(np.array([1.0, 2.0]), np.array([1e300, -1e300]), 0)
    assert pooled([wild, wild]).metrics() == {
        "r2": None,
        "mae": pytest.approx(1e300),
        "rmse": pytest.approx(1e300),
    }


def test_the_linear_baseline_is_least_squares_whatever_the_units_or_repeated_columns():
    generator = np.random.default_rng(0)
    X, y, weights = generator.normal(size=(80, 3)), generator.normal(size=80), generator.uniform(1, 5, 80)
    awkward = np.column_stack([X * [1e-12, 1, 1e12], X[:, 1], np.ones(80)])
    predict = linear_regression(Problem(awkward, y, tuple("abcde"), weights=weights))
    assert predict(awkward) == pytest.approx(LinearRegression().fit(X, y, weights).predict(X))
