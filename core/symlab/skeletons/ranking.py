"""From the transformer's proposals to fitted skeletons, in order of fit and simplicity."""

from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons import editing
from symlab.skeletons.fitting import Curves, Fitted, descend, fit_form, improve
from symlab.skeletons.forms import Form, relatives
from symlab.skeletons.predictor import propose
from symlab.skeletons.sets import Sets
from symlab.skeletons.sums import ONE, Power, Sum, Term, constants, evaluate, replaced, walk
from symlab.skeletons.writing import skeleton_text, to_skeleton

PROPOSALS = 40

# What one more constant or function must earn: this much of the logarithm of the error.
_PRICE = 0.16
_FINALISTS = 8
_SHOWN = 6


@dataclass(frozen=True)
class Candidate:
    """A skeleton with each set's constants. `error` and `correlation` are against the sets' curves.

    `score` is what ranks it, lowest first.
    """

    tree: Sum
    score: float
    error: float
    correlation: float

    @property
    def skeleton(self) -> str:
        return skeleton_text(to_skeleton(self.tree))


def rank_skeletons(sets: Sets, rng: np.random.Generator, proposals: int = PROPOSALS) -> list[Candidate]:
    """Return the best few distinct skeletons for one variable's sets, best first."""
    curves = sets.curves()
    forms = list(dict.fromkeys([*propose(sets.pairs(), proposals), Form("x")]))
    fits = [fit_form(form, curves, rng) for form in forms]
    for index in _leaders(fits, curves, 2, 0):
        more = [form for form in dict.fromkeys(relatives(forms[index])) if form not in forms][
            : proposals // 3
        ]
        forms += more
        fits += [fit_form(form, curves, rng) for form in more]
    # A first fit may miss a frequency, so the transformer's favourites go on whatever their score.
    for count, favourites in ((2 * _FINALISTS, 6), (_FINALISTS, 3), (_FINALISTS // 2, 3)):
        for index in _leaders(fits, curves, count, favourites):
            fits[index] = improve(fits[index], curves, rng)
    finalists = [
        _describe(_polish(fits[index].tree, curves, rng), sets)
        for index in _leaders(fits, curves, _FINALISTS, 2)
    ]
    return _distinct([each for each in finalists if np.isfinite(each.score)], curves)[:_SHOWN]


def _distinct(candidates: list[Candidate], curves: Curves) -> list[Candidate]:
    """Return them best first, without those that only spell a better one's curves another way."""
    kept: list[Candidate] = []
    for candidate in sorted(candidates, key=lambda each: each.score):
        if not any(_alike(candidate, other, curves) for other in kept):
            kept.append(candidate)
    return kept


@np.errstate(all="ignore")
def _alike(first: Candidate, second: Candidate, curves: Curves) -> bool:
    gaps = np.abs(evaluate(first.tree, curves.X) - evaluate(second.tree, curves.X))
    same_curves = np.median(gaps[curves.weights > 0]) < 0.02 * second.error
    return bool(same_curves) or editing.outline(first.tree) == editing.outline(second.tree)


def _leaders(fits: list[Fitted], curves: Curves, count: int, favourites: int) -> list[int]:
    scores = np.array([_score(fitted.tree, curves) for fitted in fits])
    best = [int(index) for index in np.argsort(scores)[:count] if np.isfinite(scores[index])]
    return sorted({*best, *range(min(favourites, len(fits)))})


def _score(tree: Sum, curves: Curves) -> float:
    points = (curves.weights > 0).sum(axis=1)
    count = constants(tree).shape[1]
    # With no points to spare any form fits; only a straight line may use them all.
    if count > max(2, points.max() - 1):
        return np.inf
    with np.errstate(all="ignore"):
        errors = np.abs(curves.weighted(evaluate(tree, curves.X) - curves.y)).sum(axis=1)
        errors /= np.maximum(points - count, 1)
        # Errors are in units of the surrogate's own, and what is below that says nothing about the truth.
        score = np.log(np.hypot(errors, 1)).mean() + _PRICE * editing.size(tree)
    return float(score) if np.isfinite(score) else np.inf


def _polish(tree: Sum, curves: Curves, rng: np.random.Generator) -> Sum:
    """Drop what the sets do not need and add a power that they do, while the score falls."""
    tree = editing.tidy(descend(tree, curves, 20).tree)
    while True:
        edits = [descend(editing.tidy(edit), curves, 6) for edit in editing.reductions(tree)]
        edits.sort(key=lambda fitted: _score(fitted.tree, curves))
        edits = [improve(fitted, curves, rng, 64) for fitted in edits[:1]]
        if not edits or not _score(edits[0].tree, curves) < _score(tree, curves):
            edits = [descend(edit, curves, 6) for edit in _extensions(tree)]
        best = min((fitted.tree for fitted in edits), key=lambda edit: _score(edit, curves), default=tree)
        if not _score(best, curves) < _score(tree, curves):
            return tree
        tree = editing.tidy(best)


def _extensions(tree: Sum) -> list[Sum]:
    """Return the tree with one more power of x in any of its sums."""
    return [
        replaced(tree, path, (Term(0 * ONE, (Power(0, exponent),)), *terms))
        for path, _, terms in walk(tree)
        for exponent in ((1, 2) if path else (1, 2, 3))
        if all(editing.shape(term.factors) != (Power(0, exponent),) for term in terms)
    ]


def _describe(tree: Sum, sets: Sets) -> Candidate:
    curves = sets.curves()
    fitted = evaluate(tree, curves.X)
    inside = np.isfinite(sets.y)
    with np.errstate(all="ignore"):
        error = float(np.abs(fitted - sets.y)[inside].mean())
        correlation = np.median(
            [_correlation(*each) for each in zip(fitted, sets.y, curves.weights, strict=True)]
        )
    return Candidate(tree, _score(tree, curves), error, float(correlation))


def _correlation(fitted: Floats, y: Floats, weights: Floats) -> float:
    inside = weights > 0
    covariance = np.cov(fitted[inside], y[inside], aweights=weights[inside] ** 2)
    return float(np.nan_to_num(covariance[0, 1] / np.sqrt(covariance[0, 0]) / np.sqrt(covariance[1, 1])))
