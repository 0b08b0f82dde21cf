"""Choosing among a problem's rows, and telling which are wild."""

import numpy as np
from scipy.spatial import KDTree

from symlab.arrays import Floats, Ints, Mask
from symlab.engine.method import Problem
from symlab.likelihoods import Likelihood, Measurements
from symlab.likelihoods.choice import survey_around
from symlab.likelihoods.outliers import far_rows
from symlab.model import Scaling

# A wild row's pull is this many times that of three in four of its neighbours.
_ISOLATION, _NEIGHBOURS = 6.0, 8


def subset(rows: Problem, chosen: Ints | Mask) -> Problem:
    groups, weights, errors = (
        None if each is None else each[..., chosen] for each in (rows.groups, rows.weights, rows.errors)
    )
    return Problem(rows.X[chosen], rows.y[chosen], rows.columns, groups, weights, errors)  # type: ignore[arg-type]


def stacked(first: Problem, second: Problem) -> Problem:
    weights, errors = (
        None if a is None else np.concatenate([a, b], axis=-1)
        for a, b in ((first.weights, second.weights), (first.errors, second.errors))
    )
    return Problem(
        np.vstack([first.X, second.X]), np.r_[first.y, second.y], first.columns, None, weights, errors
    )


def measurements(rows: Problem) -> Measurements:
    return Measurements(rows.y, rows.errors, rows.weights if rows.errors is None else None)


def noise_around(measured: Measurements, predicted: Floats) -> Likelihood:
    """Return the noise around some smooth values. It is a function of those alone, since `measured` has no inputs."""
    return survey_around(measured, predicted).noise


def wild_rows(rows: Problem, predicted: Floats) -> Mask:
    """Return the rows that lie far outside the noise, each by itself.

    Where neighbours are far off too, as on a peak or near a pole, the fault is the prediction's.
    """
    measured = measurements(rows)
    pulls = np.abs(noise_around(measured, predicted).pulls(measured, predicted))
    wild = far_rows(measured, pulls)[0]
    if wild.any():
        Z = Scaling.standard(rows.X).apply(rows.X)
        nearest = KDTree(Z).query(Z[wild], min(_NEIGHBOURS + 1, len(Z)))[1]
        wild[wild] = pulls[wild] > _ISOLATION * np.quantile(pulls[nearest], 0.75, axis=1, method="lower")
    return wild
