"""From the transformer's proposals to fitted skeletons, in order of fit and simplicity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.mutations.substitution import FUNCTIONS, substitutions
from symlab.expression.forms import BRACKET, Call, Sum, inputs
from symlab.fitting.cost import in_blocks
from symlab.skeletons.edits import extensions, reductions
from symlab.skeletons.fitting import ROUNDS, Fitted, descend, fit_tree, from_starts, improve
from symlab.skeletons.sets import Sets
from symlab.skeletons.skeleton import Skeleton, skeleton_text
from symlab.skeletons.transformer.predictor import propose
from symlab.skeletons.transformer.tokens import TokenTree, compositions

PROPOSALS = 40


class _Race(NamedTuple):
    """How many forms are fitted further in each heat and polished at the end, and how many always are."""

    heats: tuple[int, ...]
    winners: int
    favourites: int = 0


# A first fit may miss a frequency, so the transformer's favourites go on whatever their score.
_PROPOSED, _COMPOSED, _SUBSTITUTED = _Race((14, 6, 3), 6, 4), _Race((16, 8, 4), 4), _Race((10, 4), 3)
# Among the hundreds of forms that the transformer did not propose, one may follow the sets' error by chance.
_HANDICAP = 1.5
_SHOWN = 6
_MOST_SUBSTITUTIONS, _DEEPEST, _STARTS_A_SET = 3, 3, 8
# A misfit below this is the surrogate's own error. Curves that differ by this share of the error are the same.
_CLOSE, _SAME = 0.4, 0.02
# The sizes just above one power's, and just above one function's with its constants.
_SHORTEST, _SHORT = 3.0, 5.5


@dataclass(frozen=True)
class ScoredSkeleton:
    """A skeleton with each set's constants. `error` and `correlation` are against the sets; the lowest `score` wins."""

    fitted: Skeleton
    score: float
    error: float
    correlation: float

    @property
    def skeleton(self) -> str:
        return skeleton_text(self.fitted.program())

    @property
    def is_one_power(self) -> bool:
        return self.fitted.size < _SHORTEST


def rank_skeletons(sets: Sets, rng: np.random.Generator, proposals: int = PROPOSALS) -> list[ScoredSkeleton]:
    """Return the best few distinct skeletons for one variable's sets, best first.

    The transformer's proposals come first. Other forms are searched only while the best is long or loose.
    """
    found: list[ScoredSkeleton] = []

    def enter(fits: list[Fitted], race: _Race, handicap: float = _HANDICAP * sets.price) -> None:
        entrants = [describe(each, sets, handicap) for each in _winners(fits, race, sets, rng)]
        found[:] = _distinct([*found, *entrants], sets)

    trees = list(dict.fromkeys([*propose(sets.pairs(), proposals), TokenTree("x")]))
    enter([fit_tree(tree, sets.curves, rng) for tree in trees], _PROPOSED, 0.0)
    if found and not _is_settled(found[0], sets):
        enter([fit_tree(tree, sets.curves, rng) for tree in compositions() if tree not in trees], _COMPOSED)
    for _ in range(_MOST_SUBSTITUTIONS):
        if not found or _is_settled(best := found[0], sets):
            break
        enter(list(substituted(best.fitted, sets, rng)), _SUBSTITUTED)
        if found[0].fitted.outline == best.fitted.outline:
            break
    return found[:_SHOWN]


@np.errstate(all="ignore")
def describe(skeleton: Skeleton, sets: Sets, handicap: float = 0.0) -> ScoredSkeleton:
    """Return a skeleton that has been fitted to the sets, with its score, error and correlation."""
    values = sets.values(skeleton)
    error = np.abs(values - sets.y)[np.isfinite(sets.y)].mean()
    correlation = np.median(
        [_correlation(*each) for each in zip(values, sets.y, sets.curves.weights, strict=True)]
    )
    return ScoredSkeleton(skeleton, _score(skeleton, sets) + handicap, float(error), float(correlation))


@np.errstate(all="ignore")
def misfit(skeleton: Skeleton, sets: Sets) -> float:
    """Return the mean over the sets of the logarithm of the error, in units of their own."""
    points, count = np.isfinite(sets.y).sum(axis=1), np.count_nonzero(skeleton.tape().free)
    # With no points to spare any form fits; only a straight line may use them all.
    if count > max(2, points.max() - 1):
        return np.inf
    errors = np.abs((sets.values(skeleton) - sets.y) / sets.errors).sum(axis=1, where=np.isfinite(sets.y))
    return float(
        np.nan_to_num(
            np.log(np.hypot(errors / np.maximum(points - count, 1), sets.floor)).mean(),
            nan=np.inf,
            posinf=np.inf,
        )
    )


def substituted(skeleton: Skeleton, sets: Sets, rng: np.random.Generator) -> Iterator[Fitted]:
    """Yield a first fit of each skeleton that differs from this one by a function."""
    seen, columns = {skeleton.outline}, [in_blocks(x[None]) for x, _ in sets.pairs()]
    for places in zip(*map(substitutions, skeleton.forms), strict=True):
        for function in FUNCTIONS:
            forms, starts = zip(
                *(
                    each.starts(function, x, _STARTS_A_SET, rng)
                    for each, x in zip(places, columns, strict=True)
                ),
                strict=True,
            )
            example = Skeleton(forms[0], starts[0][:1]).tidied()
            if example.outline not in seen and _depth(example.form) <= _DEEPEST:
                seen.add(example.outline)
                fitted = from_starts(Skeleton(forms[0], np.vstack(starts)), sets.curves)
                yield descend(fitted.skeleton.tidied(), sets.curves, 1)


def _score(skeleton: Skeleton, sets: Sets) -> float:
    return misfit(skeleton, sets) + sets.price * skeleton.size


def _is_settled(best: ScoredSkeleton, sets: Sets) -> bool:
    """Return whether it is so close and so short that no search is likely to better it."""
    # A lone power has fewer rivals still, so it is allowed twice the misfit.
    is_close = misfit(best.fitted, sets) < _CLOSE * (1 + best.is_one_power)
    return best.fitted.size < _SHORT and is_close and not sets.are_measured


def _winners(fits: list[Fitted], race: _Race, sets: Sets, rng: np.random.Generator) -> list[Skeleton]:
    scores = np.array([_score(each.skeleton, sets) for each in fits])

    def leaders(count: int, favourites: int) -> list[int]:
        best = (int(index) for index in np.argsort(scores)[:count] if np.isfinite(scores[index]))
        return sorted({*best, *range(min(favourites, len(fits)))})

    for count in race.heats:
        for index in leaders(count, race.favourites):
            fits[index] = descend(improve(fits[index], sets.curves, rng).skeleton, sets.curves)
            scores[index] = _score(fits[index].skeleton, sets)
    return [
        _polished(fits[index].skeleton, sets, rng) for index in leaders(race.winners, race.favourites // 2)
    ]


def _polished(skeleton: Skeleton, sets: Sets, rng: np.random.Generator) -> Skeleton:
    """Drop what the sets do not need and add a power that they do, while the score falls."""

    def best_of(edit: Callable[[Sum], Iterator[Sum]]) -> Skeleton:
        edited = (Skeleton.of(forms) for forms in zip(*map(edit, skeleton.forms), strict=True))
        fits = [
            descend(each, sets.curves) for each in edited if inputs(each.form) and not each.form[-1].factors
        ]
        fits = [descend(each.skeleton.tidied(), sets.curves, 1) for each in fits]
        best = min(
            (each for each in fits if inputs(each.skeleton.form)),
            key=lambda each: _score(each.skeleton, sets),
            default=None,
        )
        return improve(best, sets.curves, rng, 64).skeleton if best else skeleton

    skeleton = descend(skeleton.tidied(), sets.curves, 5 * ROUNDS, 1e-4).skeleton
    while True:
        score, edits = _score(skeleton, sets), map(best_of, (reductions, extensions))
        if not (
            edited := next((each for each in edits if _score(each, sets) < score - sets.price / 4), None)
        ):
            return skeleton
        skeleton = edited


@np.errstate(all="ignore")
def _distinct(candidates: list[ScoredSkeleton], sets: Sets) -> list[ScoredSkeleton]:
    """Return them best first, without those that only spell a better one's curves another way."""

    def are_alike(first: ScoredSkeleton, second: ScoredSkeleton) -> bool:
        gaps = np.abs(sets.values(first.fitted) - sets.values(second.fitted))[np.isfinite(sets.y)]
        return first.fitted.outline == second.fitted.outline or bool(np.median(gaps) < _SAME * second.error)

    kept: list[ScoredSkeleton] = []
    for candidate in sorted(candidates, key=lambda each: each.score):
        if np.isfinite(candidate.score) and not any(are_alike(candidate, other) for other in kept):
            kept.append(candidate)
    return kept


def _depth(form: Sum) -> int:
    """Return how many functions stand one inside the other."""
    depths = (
        (base.name != BRACKET) + (exponent != 1) + max(map(_depth, base.arguments))
        if isinstance(base, Call)
        else int(exponent not in (1, 2, 3, 4))
        for term in form
        for base, exponent in term.factors
    )
    return max(depths, default=0)


def _correlation(values: Floats, y: Floats, weights: Floats) -> float:
    inside = weights > 0
    covariance = np.cov(values[inside], y[inside], aweights=weights[inside] ** 2)
    return float(np.nan_to_num(covariance[0, 1] / np.sqrt(covariance[0, 0]) / np.sqrt(covariance[1, 1])))
