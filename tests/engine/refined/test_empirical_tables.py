"""Tables that were observed and follow no law, beside linear regression; and laws among tied inputs."""

import numpy as np
import pytest
from refined_rows import rows_of
from sklearn.linear_model import LinearRegression

from symlab import SymbolicRegressor
from symlab.engine.refined.patterns import tiedness


def survey(rng, rows, columns):
    """Return inputs that share a common cause."""
    return 10 + rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 1))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("seed", range(3))
def test_many_small_effects_are_predicted_as_well_as_by_linear_regression(seed):
    rng = np.random.default_rng(seed)
    X = survey(rng, 5300, 8)
    y = X @ np.resize([0.3, -0.2, 0.2], 8) + rng.normal(size=len(X))
    ours, linear = (
        each.fit(X[:300], y[:300]) for each in (SymbolicRegressor(random_state=0), LinearRegression())
    )
    assert rmse(ours, X[300:], y[300:]) < 1.025 * rmse(linear, X[300:], y[300:])


def test_skewed_scatter_leaves_the_mean_unbiased():
    rng = np.random.default_rng(0)
    X = survey(rng, 1000, 3)
    y = X[:, 0] + 3 * rng.lognormal(0, 0.8, len(X))
    predicted = SymbolicRegressor(random_state=0).fit(X, y).predict(X)
    assert predicted.mean() == pytest.approx(y.mean(), abs=0.1)


def test_a_gross_error_does_not_move_the_equation():
    rng = np.random.default_rng(0)
    X = survey(rng, 400, 3)
    mean = X[:, 0] - 0.5 * X[:, 1]
    y = mean + rng.normal(size=len(X))
    y[7] = 9999
    assert rmse(SymbolicRegressor(random_state=0).fit(X, y), X, mean) < 0.25


def test_a_noisy_law_among_tied_inputs_keeps_its_own_variables():
    rng = np.random.default_rng(0)
    X = survey(rng, 400, 5) - 4
    y = X[:, 0] * X[:, 1]
    found = SymbolicRegressor(random_state=0).fit(X, y + 0.3 * y.std() * rng.normal(size=len(y))).equation_
    assert set(found.variables) == {"X0", "X1"} and found.nodes <= 5


def test_inputs_that_were_set_one_by_one_are_not_tied():
    rng = np.random.default_rng(0)
    grid = np.indices((5, 4, 3)).reshape(3, -1).T.astype(float)
    independent = [tiedness(rows_of(X, X[:, 0])) for X in (grid, *rng.lognormal(0, 2, (50, 100, 6)))]
    assert independent[0] == 0 and np.mean(independent) < 0.02
    X = np.exp(3 * survey(rng, 200, 2))
    assert tiedness(rows_of(X, X[:, 0])) == 1
