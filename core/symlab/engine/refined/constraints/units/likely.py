"""Which of the many choices of dimensionless groups are worth a search."""

import math

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.constraints.units.forms import factors_of
from symlab.engine.refined.constraints.units.products import Basis, Powers, bases, intricacy
from symlab.engine.refined.knowledge import Known
from symlab.expression.forms import alone
from symlab.expression.terms import as_program

# So many of the simplest bases are tried, and so many of those whose prefix is most like the target.
_SIMPLEST_BASES, _LIKELIEST_BASES = 2, 2


def product_values(powers: Powers, X: Floats) -> Floats:
    return as_program(alone(*factors_of(powers))).evaluate(X)


def likely_bases(known: Known, hole: int, X: Floats, target: Floats | None = None) -> list[Basis]:
    """Return the few bases that are worth a search. Each has a value on every row."""
    assert known.dimensions is not None and known.wanted is not None
    features = [i for i in known.template.holes[hole] or () if np.ptp(X[:, i]) or known.dimensions[i].any()]
    ranks: dict[Basis, tuple[float, float]] = {}
    for prefix, groups in bases(known.dimensions, [*features, *known.constant_columns], known.wanted[hole]):
        # A group and its inverse are the same group.
        upright = (tuple((i, p if group[0][1] > 0 else -p) for i, p in group) for group in groups)
        basis = Basis(prefix, tuple(sorted(group for group in upright if group[0][0] in features)))
        if basis not in ranks:
            sizes = np.array([product_values(each, X) for each in (prefix, *basis.groups)])
            if np.isfinite(sizes).all() and sizes[0].any():
                left = np.log(np.abs(sizes[0] / (1.0 if target is None else target)))
                left = left[np.isfinite(left)]
                scatter = float(np.abs(left - np.median(left)).mean()) if len(left) else math.inf
                ranks[basis] = round(sum(map(intricacy, (prefix, *basis.groups))), 6), round(scatter, 6)
    simplest, likeliest = sorted(ranks, key=ranks.__getitem__), sorted(ranks, key=lambda b: ranks[b][::-1])
    return list(dict.fromkeys([*likeliest[:_LIKELIEST_BASES], *simplest[:_SIMPLEST_BASES]]))
