"""Logistic regression with a ridge, as scikit-learn's has by default."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats

_MOST_STEPS = 50
# The constant term is all but free.
_RIDGE_OF_THE_CONSTANT = 1e-6


class LogisticFit(NamedTuple):
    """`weights` begin with the constant term. `left_out_loss` is -ln L of each row, were it left out, summed."""

    weights: Floats
    covariance: Floats
    left_out_loss: float


def logistic_regression(X: Floats, shares: Floats, trials: Floats) -> LogisticFit:
    """Fit standardised columns by Newton's method, with a Gaussian prior of width 1 on each weight.

    Leaving a row out is approximated by one further step (Rad and Maleki, JRSS B 82, 2020).
    """
    design = np.column_stack([np.ones(len(X)), X])
    ridge, weights = np.r_[_RIDGE_OF_THE_CONSTANT, np.ones(X.shape[1])], np.zeros(design.shape[1])

    def loss(log_odds: Floats) -> float:
        return float(trials @ (np.logaddexp(0, log_odds) - shares * log_odds))

    for _ in range(_MOST_STEPS):
        log_odds = design @ weights
        chances = (1 + np.tanh(log_odds / 2)) / 2
        variances, pulls = trials * chances * (1 - chances), trials * (shares - chances)
        covariance = np.linalg.inv((design.T * variances) @ design + np.diag(ridge))
        step, before = (
            covariance @ (pulls @ design - ridge * weights),
            loss(log_odds) + ridge @ weights**2 / 2,
        )
        while loss(design @ (weights + step)) + ridge @ (weights + step) ** 2 / 2 > before + 1e-9:
            step /= 2
        weights = weights + step
        if np.abs(step).max() < 1e-6:
            break
    reach = ((design @ covariance) * design).sum(axis=1)
    return LogisticFit(weights, covariance, loss(log_odds - reach * pulls / (1 - reach * variances)))
