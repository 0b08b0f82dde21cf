"""The models that an equation has to beat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.engine.method import Problem
from symlab.fitting.logistic import logistic_regression
from symlab.likelihoods.choice import first_guess
from symlab.likelihoods.constant import ConstantNoise
from symlab.model import Scaling
from symlab.study.execution.tasks import SplitRows
from symlab.study.scoring.scores import Score, across_folds, root_mean_square
from symlab.study.search import Predictor, score_fit
from symlab.study.storage.keys import FINAL_FOLDS

_MOST_ROWS_FOR_TREES = 20_000


@dataclass(frozen=True)
class Baseline:
    """Scores on a run's own folds, and on its test rows after a fit on all training rows."""

    folds: tuple[dict[str, Any], ...]
    grouped: bool
    test: Score | None
    predicted: Floats
    # Each row's prediction by the fit that did not see it.
    left_out: Floats

    def validation(self, folds: Sequence[int]) -> Score:
        return across_folds([(fold, self.folds[fold]["validation"]) for fold in folds], self.grouped)


def linear_regression(problem: Problem) -> Predictor:
    """Return a linear regression or, for classes and efficiencies, a logistic one."""
    scaling = Scaling.standard(problem.X)
    if problem.is_binomial:
        trials = np.ones(len(problem.y)) if problem.weights is None else problem.weights
        weights = logistic_regression(scaling.apply(problem.X), problem.y, trials).weights
        return lambda X: (1 + np.tanh((weights[0] + scaling.apply(X) @ weights[1:]) / 2)) / 2
    return _solved(_moments(problem, scaling, slice(None)), scaling)


def _moments(problem: Problem, scaling: Scaling, rows: Mask | slice) -> Floats:
    """Return the weighted products of 1 and the scaled inputs with those and the target. They add up over folds."""
    y = problem.y[rows]
    table = np.column_stack([np.ones(len(y)), scaling.apply(problem.X[rows]), y])
    inputs = table[:, :-1].T
    return (inputs if problem.weights is None else inputs * problem.weights[rows]) @ table


def _solved(moments: Floats, scaling: Scaling) -> Predictor:
    # A ridge near rounding settles dependent columns, ten times sooner than singular values would.
    products = moments[:, :-1] + 1e-13 * moments.trace() * np.eye(len(moments))
    solution = np.linalg.solve(products, moments[:, -1])
    slopes = solution[1:] / scaling.scale
    intercept = solution[0] - slopes @ scaling.center
    return lambda X: X @ slopes + intercept


def extra_trees(problem: Problem) -> Predictor:
    from sklearn.ensemble import ExtraTreesRegressor

    # Trees take differences below 1e-7 for ties, so they need standardised inputs as well.
    scaling = Scaling.standard(problem.X)
    some = np.random.default_rng(0).permutation(len(problem.y))[:_MOST_ROWS_FOR_TREES]
    weights = None if problem.weights is None else problem.weights[some]
    trees = ExtraTreesRegressor(50, n_jobs=-1, random_state=0).fit(
        scaling.apply(problem.X[some]), problem.y[some], weights
    )
    return lambda X: trees.predict(scaling.apply(X))


def score_on_test(rows: SplitRows, learn: Callable[[Problem], Predictor]) -> Score | None:
    """Fit on all training rows and score on the test rows."""
    fold = FINAL_FOLDS["training"]
    return score_fit(rows, fold, learn(rows.problem(fold)))["test"]


def _scores(rows: SplitRows, fold: int, predict: Predictor, with_noise: bool) -> dict[str, Any]:
    """Least squares takes the noise to be constant, or in proportion to the rows' errors."""
    predicted, table, noise = predict(rows.table.X), rows.table, None
    if table.is_binomial:
        noise = first_guess(table.measurements).noise
    elif with_noise:
        pulls = (predicted - table.y) * (1.0 if table.weights is None else np.sqrt(table.weights))
        noise = ConstantNoise(scale=root_mean_square(pulls[rows.fitted_by(fold)]))
    return score_fit(rows, fold, lambda _: predicted, noise)


def linear_baseline(rows: SplitRows, with_noise: bool = False) -> Baseline:
    """Fit every fold from one pass over the rows, which keeps it quick on millions of them."""
    numbers = range(rows.labels.max() + 1)
    if rows.table.is_binomial:
        *each, predict = (
            linear_regression(rows.problem(fold)) for fold in (*numbers, FINAL_FOLDS["training"])
        )
    else:
        scaling = Scaling.standard(rows.table.X[~rows.test])
        moments = np.array([_moments(rows.table, scaling, rows.labels == fold) for fold in numbers])
        each = [_solved(np.delete(moments, fold, axis=0).sum(axis=0), scaling) for fold in numbers]
        predict = _solved(moments.sum(axis=0), scaling)
    folds = tuple(_scores(rows, fold, each[fold], with_noise) for fold in numbers)
    test, left_out = (
        _scores(rows, FINAL_FOLDS["training"], predict, with_noise)["test"],
        predict(rows.table.X),
    )
    predicted = left_out.copy()
    for fold in numbers:
        left_out[rows.labels == fold] = each[fold](rows.table.X[rows.labels == fold])
    return Baseline(folds, rows.table.groups is not None, test, predicted, left_out)
