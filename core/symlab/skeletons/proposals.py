"""The transformer's proposals for one curve, as starts for `refined`."""

import numpy as np

from symlab.arrays import Floats
from symlab.expression.forms import Sum
from symlab.fitting.multistart import Curves
from symlab.skeletons.fitting import descend, fit_tree, improve
from symlab.skeletons.transformer.predictor import propose

_PROPOSED, _KEPT = 20, 6


def proposed_forms(x: Floats, y: Floats, weights: Floats, rng: np.random.Generator) -> list[Sum]:
    """Return the forms of input 0 that fit best for their size, of those that the transformer finds likeliest."""
    order = np.argsort(x, kind="stable")
    curve = Curves(x[order, None], y[None, order], weights[None, order])
    fits = [
        descend(improve(fit_tree(tree, curve, rng), curve, rng).skeleton, curve)
        for tree in propose([(x, y)], _PROPOSED)
    ]
    scores = [len(x) * np.log(each.misfits[0]) / 2 + np.log(len(x)) * each.skeleton.size for each in fits]
    return [fits[index].skeleton.forms[0] for index in np.argsort(scores)[:_KEPT] if scores[index] < np.inf]
