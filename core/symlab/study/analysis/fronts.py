"""Reading a front."""

import numpy as np

from symlab.engine.method import Front
from symlab.study.search import Search, score_rows
from symlab.study.storage.keys import FitKey

_ROUNDING_ERROR = 1e-12


def knee(front: Front) -> int:
    """Return the index of the point after which more nodes buy little: the furthest below the chord."""
    nodes = np.array([point.equation.nodes for point in front], dtype=float)
    errors = np.array([point.error for point in front])
    if len(front) < 3 or not errors[0] > 0:
        return len(front) - 1
    heights = np.log(np.maximum(errors / errors[0], _ROUNDING_ERROR))
    gain = np.interp(nodes, nodes[[0, -1]], heights[[0, -1]]) - heights
    return int(gain.argmax()) if gain.max() > 0 else len(front) - 1


def marked(front: Front) -> tuple[int, str]:
    """Return the point to show first, and its name: the one that the method picked, or else the knee."""
    picked = [index for index, point in enumerate(front) if point.excess_length == 0]
    return (picked[0], "pick") if picked else (knee(front), "knee")


def validation_errors(search: Search, key: FitKey, front: Front) -> list[float] | None:
    """Return each point's RMSE on the fit's validation rows. A final fit has none."""
    if key.final:
        return None
    rows, fitted, errors = search.rows.labels == key.fold, search.rows.fitted_by(key.fold), []
    X, predicted = search.rows.table.X[rows], np.full(len(rows), np.nan)
    for point in front:
        predicted[rows] = point.equation.predict(X)
        score = score_rows(search.rows, predicted, rows, fitted)
        errors.append(score.rmse if score else np.nan)
    return errors
