"""A smooth stand-in for a law, whose slopes show the directions along which the law does not change.

It is a monomial times a Gaussian process. The process's metric is a full matrix, fitted by likelihood, and
shrinks to nothing along every direction that does not matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from symlab.arrays import Floats

_STEPS = 100
_LEAST_NOISE = 1e-10


class Surrogate(NamedTuple):
    """The monomial's powers, and on each row the process's slopes and its slope by the target's logarithm."""

    powers: Floats
    slopes: Floats
    levels: Floats


def fit_surrogate(coordinates: Floats, logs: Floats, y: Floats, logged: bool) -> Surrogate:
    """Fit `y` as `exp(logs @ powers)` times a process of the coordinates, or if `logged` its exponential."""
    # This takes longer to load than a first generation takes to run.
    from scipy.optimize import minimize

    spreads, sizes, log_y = coordinates.std(axis=0), logs.std(axis=0), np.log(np.abs(y) + 1e-30)
    z, logs = (coordinates - coordinates.mean(axis=0)) / spreads, (logs - logs.mean(axis=0)) / sizes
    (rows, width), log_y = z.shape, log_y - log_y.mean()

    def process(point: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """A point lists the metric, the powers, and a third of the logarithm of the noise."""
        metric, rest = point[: width**2].reshape(width, width), log_y - logs @ point[width**2 : -1]
        u = z @ metric.T
        half = (u * u).sum(axis=1) / 2
        kernel = np.exp(np.clip(u @ u.T - half - half[:, None], -50, 0))
        noisy = kernel + (np.exp(3 * point[-1]) + _LEAST_NOISE) * np.eye(rows)
        return metric, rest if logged else np.sign(y) * np.exp(rest), kernel, noisy

    def cost(point: Floats) -> tuple[float, Floats]:
        """Return -2/rows times the logarithm of the likelihood, at the best amplitude, and its gradient."""
        metric, rest, kernel, noisy = process(point)
        root, failed = lapack.dpotrf(noisy, lower=True)
        if failed:
            raise np.linalg.LinAlgError("the kernel is singular")
        inverse = lapack.dpotri(root, lower=True)[0]
        inverse += inverse.T - np.diag(inverse.diagonal())
        weights = inverse @ rest
        misfit = rest @ weights
        by_kernel = inverse / rows - np.outer(weights, weights / misfit)
        pairs = by_kernel * kernel
        by_metric = -2 * metric @ ((z.T * pairs.sum(axis=1)) @ z - z.T @ pairs @ z)
        by_powers = -2 * (weights if logged else weights * rest) @ logs / misfit
        by_noise = 3 * by_kernel.trace() * np.exp(3 * point[-1])
        value = np.log(misfit) + 2 * np.log(root.diagonal()).mean()
        return value, np.concatenate([by_metric.ravel(), by_powers, [by_noise]])

    start = np.concatenate([0.3 * np.eye(width).ravel(), np.linalg.lstsq(logs, log_y)[0], [-3.0]])
    point = minimize(cost, start, jac=True, method="BFGS", options={"maxiter": _STEPS}).x
    metric, rest, kernel, noisy = process(point)
    shares = kernel * np.linalg.solve(noisy, rest)
    fitted = shares.sum(axis=1)
    slopes = (shares @ z - fitted[:, None] * z) @ metric.T @ metric / spreads
    return Surrogate(point[width**2 : -1] / sizes, slopes, np.ones(rows) if logged else fitted)
