"""Variables that cannot move alone: derived columns, and columns that the rows show to be tied together."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

from symlab.arrays import Floats, Mask
from symlab.expression.program import Program
from symlab.model import Scaling
from symlab.tables.dataset import Dataset

_PATCHES, _SPARE_ROWS_IN_A_PATCH, _MOST_COLUMNS_TO_SQUARE = 32, 8, 8
# Others decide a variable if they leave less than this share of its variation.
_LEAST_FREEDOM = 0.01
# A column with fewer values than this is a class of another, which can still move within each class.
_FEWEST_VALUES_TO_TIE = 20


class FreeFeatures:
    """The `names` of the features that can be set at will, and `programs` that compute every feature from those.

    A derived column whose sources are all features is not free: it moves with them.
    """

    def __init__(self, dataset: Dataset) -> None:
        following = {
            each.name: each for each in dataset.derived if set(each.sources) <= set(dataset.features)
        }
        self.names = tuple(name for name in dataset.features if name not in following)
        self._indices = [dataset.features.index(name) for name in self.names]
        programs = {name: Program.variable(index) for index, name in enumerate(self.names)}
        for name, derived in following.items():
            programs[name] = derived.program.substitute([programs[source] for source in derived.sources])
        self.programs = {name: programs[name] for name in dataset.features}

    def among(self, X: Floats) -> Floats:
        """Return the free features, given all."""
        return X[:, self._indices]

    def complete(self, X: Floats) -> Floats:
        """Return all the features, given the free ones."""
        return np.column_stack([program.evaluate(X) for program in self.programs.values()])


def tied_variables(X: Floats) -> Mask:
    """Return the columns that are constant, that the others decide, or without which another is not decided."""
    # Ranks make a steep monotone relation straight, and values keep a gentle one smooth.
    scales, columns = (rankdata(X, axis=0) / len(X), Scaling.standard(X).apply(X)), set(range(X.shape[1]))

    def is_decided(column: int, by: set[int]) -> bool:
        return any(_is_smooth_function(each[:, column], each[:, sorted(by - {column})]) for each in scales)

    decided = {column for column in columns if is_decided(column, columns)}
    tied = set(decided)
    for column in decided:
        if len(np.unique(X[:, column])) >= _FEWEST_VALUES_TO_TIE:
            tied |= {other for other in columns - tied if not is_decided(column, columns - {other})}
    return np.isin(np.arange(X.shape[1]), list(tied))


def _is_smooth_function(values: Floats, others: Floats) -> bool:
    """Return whether a regression on the other columns leaves next to nothing, on small patches of near rows."""
    if not np.ptp(values) or not others.size:
        return not np.ptp(values)
    terms = np.hstack([others, others**2]) if others.shape[1] <= _MOST_COLUMNS_TO_SQUARE else others
    nearest = np.argsort(cdist(others[:_PATCHES], others), axis=1, kind="stable")
    patches = nearest[:, : 2 * terms.shape[1] + _SPARE_ROWS_IN_A_PATCH]
    if patches.shape[1] < terms.shape[1] + _SPARE_ROWS_IN_A_PATCH:
        return False
    A, b = (each - each.mean(axis=1, keepdims=True) for each in (terms[patches], values[patches, None]))
    left = b - A @ np.linalg.solve(A.mT @ A + 1e-12 * np.eye(A.shape[2]), A.mT @ b)
    variation = np.abs(values[patches] - values[patches].mean()).mean()
    return bool(np.abs(left).mean() < _LEAST_FREEDOM * variation)
