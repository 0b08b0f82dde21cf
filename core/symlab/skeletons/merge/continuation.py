"""From each variable's skeletons to equations in all the variables."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from symlab.arrays import Floats
from symlab.expression.forms import Sum, Term, sums
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.tape import FormTape
from symlab.skeletons.explanation import Explanation
from symlab.skeletons.merge.dictionary import Dictionary
from symlab.skeletons.merge.stepwise import TAILS, Stepwise
from symlab.skeletons.sets import EXACT
from symlab.skeletons.surrogate.surface import ResponseSurface

_MOST_CURVES = 10
# The order in which curves are tried: a skeleton's rank, and the rank of the set among those that it fits.
_TURNS = ((0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1), (0, 3))
# How far the other variables are let go from a set's anchor, stage by stage, as a share of the way to a row.
_WIDTHS = (0.02, 0.06, 0.13, 0.25, 0.42, 0.65)
# At each stage: the rows, the terms that may be added, their price, and the share of the surrogate's error to reach.
_STAGE_ROWS, _STAGE_TERMS, _STAGE_PRICE, _STAGE_FLOOR = 320, 4, 0.04, 0.4
_ROWS, _TERMS_FOR_A_CURVE, _TERMS_FROM_NOTHING = 1216, 12, 25
# Without noise almost any term lowers the error a little, so it pays this much more.
_PRICE_WITHOUT_NOISE = 0.045


def continued_forms(
    surface: ResponseSurface, explanations: Sequence[Explanation], rng: np.random.Generator
) -> Iterator[Sum]:
    """Yield forms of the skeletons' pieces, fitted to the rows: one grown from nothing, then one from each curve."""
    rows = surface.rows
    strongest = sorted((each for each in explanations if each.candidates), key=lambda each: -each.effect)
    explained = {rows.columns.index(each.column): each for each in strongest}
    dictionary = Dictionary({variable: each.typical_forms(variable) for variable, each in explained.items()})
    X, y, sigma = rows.X[:_ROWS], rows.y[:_ROWS], surface.sigma(rows)[:_ROWS]
    price = math.log(len(y)) / len(y) + _PRICE_WITHOUT_NOISE * surface.error_share**2 * (not surface.is_noisy)
    on_rows = Stepwise(Cost.of(X, y, sigma, tails=TAILS), dictionary, EXACT / 100 * surface.spread, price)
    yield on_rows.select((Term(1.0),), _TERMS_FROM_NOTHING)
    for variable, form, anchor in islice(_curves(explained), _MOST_CURVES):
        yield on_rows.select(_continued(surface, variable, form, anchor, dictionary, rng), _TERMS_FOR_A_CURVE)


def _curves(explained: Mapping[int, Explanation]) -> Iterator[tuple[int, Sum, Floats]]:
    """Yield curves to start from, with their variable and anchor; a polynomial needs no such start."""
    for rank, turn in _TURNS:
        for variable, explanation in explained.items():
            assert explanation.sets
            if rank < len(explanation.candidates) and turn < len(explanation.sets.y):
                index = explanation.closest_sets(rank)[turn]
                if len(list(sums(form := explanation.form(rank, index, variable)))) > 1:
                    yield variable, form, explanation.sets.anchors[index]


def _continued(
    surface: ResponseSurface,
    variable: int,
    form: Sum,
    anchor: Floats,
    dictionary: Dictionary,
    rng: np.random.Generator,
) -> Sum:
    """Follow one set's curve ever further from its anchor, on the surrogate's values: a continuation method.

    Near the anchor every constant is nearly linear in the other variables, so even a phase cannot be lost.
    """
    for width in (*_WIDTHS, 1.0):
        rows = surface.X[rng.integers(len(surface.X), size=_STAGE_ROWS)]
        X = anchor + width * (rows - anchor)
        X[:, variable] = rows[:, variable]
        y = surface.predict(X)
        known = np.isfinite(y + FormTape(form).values(in_blocks(X.T))[: len(y)])
        if not known.any() or (width == 1 and known.all()):
            break
        cost = Cost.of(X[known], y[known], surface.scatter(y[known]), tails=TAILS)
        form = Stepwise(cost, dictionary, _STAGE_FLOOR * surface.error, _STAGE_PRICE).select(
            form, _STAGE_TERMS
        )
    return form
