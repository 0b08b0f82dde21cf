"""Rows for tests of the search's parts, in the units in which they are given."""

import numpy as np

from symlab.engine.refined.rows import Rows
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.settings import REFINED
from symlab.expression.algebra import Grammar


def rows_of(X, y):
    grammar = Grammar(
        frozenset(REFINED.default_functions), frozenset(np.flatnonzero(X.min(axis=0) > 0).tolist())
    )
    return Rows(
        X, y, np.ones(len(y)), np.zeros(len(y), dtype=np.int64), Scales.unscaled(X.shape[1], grammar), 1e-18
    )
