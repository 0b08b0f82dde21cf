"""The models that an equation has to beat."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.engine.method import Problem
from symlab.likelihoods.constant import ConstantNoise
from symlab.model import Scaling
from symlab.study.execution.tasks import SplitRows
from symlab.study.scores import Score, across_folds, root_mean_square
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

    def validation(self, folds: Sequence[int]) -> Score:
        return across_folds([(fold, self.folds[fold]["validation"]) for fold in folds], self.grouped)


def linear_regression(problem: Problem) -> Predictor:
    scaling = Scaling.standard(problem.X)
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
    if with_noise:
        pulls = (predicted - table.y) * (1.0 if table.weights is None else np.sqrt(table.weights))
        noise = ConstantNoise(scale=root_mean_square(pulls[rows.fitted_by(fold)]))
    return score_fit(rows, fold, lambda _: predicted, noise)


def linear_baseline(rows: SplitRows, with_noise: bool = False) -> Baseline:
    """Fit every fold from one pass over the rows, which keeps it quick on millions of them."""
    scaling = Scaling.standard(rows.table.X[~rows.test])
    moments = np.array(
        [_moments(rows.table, scaling, rows.labels == fold) for fold in range(rows.labels.max() + 1)]
    )
    others = [np.delete(moments, fold, axis=0).sum(axis=0) for fold in range(len(moments))]
    folds = [
        _scores(rows, fold, _solved(training, scaling), with_noise) for fold, training in enumerate(others)
    ]
    predict = _solved(moments.sum(axis=0), scaling)
    test = _scores(rows, FINAL_FOLDS["training"], predict, with_noise)["test"]
    return Baseline(tuple(folds), rows.table.groups is not None, test, predict(rows.table.X))
