"""From the transformer's proposals to fitted skeletons, in order of fit and simplicity."""

from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats
from symlab.skeletons import editing
from symlab.skeletons.fitting import Curves, Fitted, descend, fit_form, improve
from symlab.skeletons.reshaping import reshaped
from symlab.skeletons.sets import Sets
from symlab.skeletons.sums import Sum, constants, evaluate
from symlab.skeletons.transformer.predictor import propose
from symlab.skeletons.transformer.tokens import TokenTree, compositions
from symlab.skeletons.writing import skeleton_text, to_skeleton

PROPOSALS = 40

# What one more constant or function must earn: this much of the logarithm of the error.
_PRICE = 0.16
# Among the hundreds of forms that the transformer did not propose, one may follow the surrogate's error by chance.
_HANDICAP = 0.24
_SHOWN = 6
_MOST_RESHAPED = 3
# A misfit below this is the surrogate's own error.
_CLOSE = 0.4
# The sizes just above one power's, and just above one function's with its constants.
_SHORTEST, _SHORT = 3.0, 5.5


@dataclass(frozen=True)
class ScoredSkeleton:
    """A skeleton with each set's constants. `error` and `correlation` are against the sets' curves.

    `score` is what ranks it, lowest first, and includes the `handicap`.
    """

    tree: Sum
    score: float
    error: float
    correlation: float
    handicap: float = 0.0

    @property
    def skeleton(self) -> str:
        return skeleton_text(to_skeleton(self.tree))

    @property
    def misfit(self) -> float:
        """The part of the score that is owed to its error."""
        return self.score - self.handicap - _PRICE * editing.size(self.tree)

    @property
    def is_settled(self) -> bool:
        """Whether it is so close and so short that no search is likely to better it."""
        # A lone power has fewer rivals still, so it is allowed twice the misfit.
        return editing.size(self.tree) < _SHORT and self.misfit < _CLOSE * (1 + self.is_one_power)

    @property
    def is_one_power(self) -> bool:
        return editing.size(self.tree) < _SHORTEST


def rank_skeletons(sets: Sets, rng: np.random.Generator, proposals: int = PROPOSALS) -> list[ScoredSkeleton]:
    """Return the best few distinct skeletons for one variable's sets, best first.

    The transformer's proposals come first. Other forms are searched only while the best is long or loose.
    """
    curves = sets.curves()
    forms = list(dict.fromkeys([*propose(sets.pairs(), proposals), TokenTree("x")]))
    # A first fit may miss a frequency, so the transformer's favourites go on whatever their score.
    trees = _race([fit_form(form, curves, rng) for form in forms], curves, rng, (14, 6, 3), 6, favourites=4)
    found = _distinct([describe(tree, sets) for tree in trees], curves)

    def joined_by(trees: list[Sum]) -> list[ScoredSkeleton]:
        return _distinct([*found, *(describe(tree, sets, _HANDICAP) for tree in trees)], curves)

    if found and not found[0].is_settled:
        fits = [fit_form(form, curves, rng) for form in compositions() if form not in forms]
        found = joined_by(_race(fits, curves, rng, (16, 8, 4), 4))
    for _ in range(_MOST_RESHAPED):
        if not found or (best := found[0]).is_settled:
            break
        found = joined_by(_race(list(reshaped(best.tree, curves, rng)), curves, rng, (10, 4), 3))
        if editing.outline(found[0].tree) == editing.outline(best.tree):
            break
    return found[:_SHOWN]


def _race(
    fits: list[Fitted],
    curves: Curves,
    rng: np.random.Generator,
    heats: tuple[int, ...],
    winners: int,
    favourites: int = 0,
) -> list[Sum]:
    """Fit the leaders further, as many in each heat as `heats` says, and return the winners polished."""
    for count in heats:
        for index in _leaders(fits, curves, count, favourites):
            fits[index] = descend(improve(fits[index], curves, rng, 256).tree, curves, 8)
    return [
        _polish(fits[index].tree, curves, rng) for index in _leaders(fits, curves, winners, favourites // 2)
    ]


def _distinct(candidates: list[ScoredSkeleton], curves: Curves) -> list[ScoredSkeleton]:
    """Return them best first, without those that only spell a better one's curves another way."""
    kept: list[ScoredSkeleton] = []
    for candidate in sorted(
        (each for each in candidates if np.isfinite(each.score)), key=lambda each: each.score
    ):
        if not any(_alike(candidate, other, curves) for other in kept):
            kept.append(candidate)
    return kept


@np.errstate(all="ignore")
def _alike(first: ScoredSkeleton, second: ScoredSkeleton, curves: Curves) -> bool:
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
            edits = [descend(edit, curves, 6) for edit in editing.extensions(tree)]
        best = min((fitted.tree for fitted in edits), key=lambda edit: _score(edit, curves), default=tree)
        if not _score(best, curves) < _score(tree, curves):
            return tree
        tree = editing.tidy(best)


def describe(tree: Sum, sets: Sets, handicap: float = 0.0) -> ScoredSkeleton:
    """Return a tree that has been fitted to the sets, with its score, error and correlation."""
    curves = sets.curves()
    fitted = evaluate(tree, curves.X)
    inside = np.isfinite(sets.y)
    with np.errstate(all="ignore"):
        error = float(np.abs(fitted - sets.y)[inside].mean())
        correlation = np.median(
            [_correlation(*each) for each in zip(fitted, sets.y, curves.weights, strict=True)]
        )
    return ScoredSkeleton(tree, _score(tree, curves) + handicap, error, float(correlation), handicap)


def _correlation(fitted: Floats, y: Floats, weights: Floats) -> float:
    inside = weights > 0
    covariance = np.cov(fitted[inside], y[inside], aweights=weights[inside] ** 2)
    return float(np.nan_to_num(covariance[0, 1] / np.sqrt(covariance[0, 0]) / np.sqrt(covariance[1, 1])))
