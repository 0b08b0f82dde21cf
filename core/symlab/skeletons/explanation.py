"""How the response depends on one variable."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from symlab.arrays import Ints
from symlab.expression.forms import Factor, Sum, alone, substituted
from symlab.skeletons.ranking import ScoredSkeleton, misfit, rank_skeletons
from symlab.skeletons.sets import Sets
from symlab.skeletons.skeleton import tidy
from symlab.skeletons.surrogate.surface import ResponseSurface

Verdict = Literal["fits", "nothing fits", "no effect", "cannot vary", "derived", "revised"]

_LEAST_CORRELATION = 0.98
# Noise alone leaves measured sets with a misfit of about -0.2, and a constant with a χ² of 1 for each degree of
# freedom, give or take this over the root of their number, since the noise is itself estimated.
_MOST_MISFIT, _CHI2_BY_CHANCE = 0.3, 5.0


@dataclass(frozen=True)
class Explanation:
    """A variable's sets and its candidates, best first. `effect` is how far it moves the target on average."""

    column: str
    verdict: Verdict
    effect: float = 0.0
    sets: Sets | None = None
    candidates: tuple[ScoredSkeleton, ...] = ()

    @property
    def skeleton(self) -> str:
        """The best skeleton: a lone constant if the variable does nothing."""
        return self.candidates[0].skeleton if self.candidates else "c0"

    @property
    def remark(self) -> str:
        """What the reader should know before trusting the skeleton; empty when it fits."""
        return {
            "fits": "",
            "nothing fits": "Nothing fits: the best skeleton only roughly follows the curves.",
            "no effect": "No effect stands out from the curves' error, once the others are fixed.",
            "cannot vary": "It cannot vary alone: it is constant, or is tied to other variables.",
            "derived": "It is computed from other features and moves with them, so their skeletons include it.",
            "revised": "The first skeleton is that of an equation in all the variables, which fits the rows "
            "as well as the surrogate or better. The scores say only how well each follows the "
            "surrogate's curves.",
        }[self.verdict]

    def closest_sets(self, rank: int) -> Ints:
        """Return the sets in order of how closely a candidate follows them."""
        sets = self.sets
        assert sets
        misses = np.nanmean(np.abs(sets.values(self.candidates[rank].fitted) - sets.y), axis=1)
        return np.argsort(misses / np.nanstd(sets.y, axis=1))

    def form(self, rank: int, index: int, variable: int) -> Sum:
        """Return a candidate with one set's constants, as a function of the input numbered `variable`."""
        return tidy(substituted(self.candidates[rank].fitted.forms[index], lambda _: alone(Factor(variable))))

    def typical_forms(self, variable: int) -> list[Sum]:
        """Return each candidate's `form` for the set whose inner constants suit all the sets best."""
        forms = []
        for rank, fitted in enumerate(each.fitted for each in self.candidates):
            assert self.sets
            misfits = np.abs(self.sets.curves.screen(fitted.tape(), fitted.constants)) + len(self.sets.x)
            forms.append(self.form(rank, int(np.log(misfits).mean(axis=1).argmin()), variable))
        return forms


def explain_measured(sets: Sets, variable: int, seed: int) -> Explanation:
    """Explain a variable by sets that were measured."""
    column, squares = sets.columns[variable], sets.curves.weights**2
    moves = sets.y - np.average(sets.curves.y, axis=1, weights=squares)[:, None]
    effect, freedom = float(np.nanmean(np.abs(moves))), np.count_nonzero(squares) - len(squares)
    if np.nansum(moves**2 * squares) < freedom + _CHI2_BY_CHANCE * freedom**0.5:
        return Explanation(column, "no effect", effect, sets)
    candidates = tuple(rank_skeletons(sets, np.random.default_rng([seed, variable])))
    fits = any(misfit(best.fitted, sets) < _MOST_MISFIT for best in candidates[:1])
    return Explanation(column, "fits" if fits else "nothing fits", effect, sets, candidates)


def explain_variable(surface: ResponseSurface, variable: int, seed: int) -> Explanation:
    """Explain one variable. The result does not depend on which others are explained."""
    rng = np.random.default_rng([seed, variable])
    column = surface.validation.columns[variable]
    sets = surface.sets(variable, rng)
    if sets is None:
        return Explanation(column, "cannot vary")
    effect, is_real = surface.effect(variable, rng)
    if not is_real:
        return Explanation(column, "no effect", effect, sets)
    candidates = tuple(rank_skeletons(sets, rng))
    usual_error = sets.errors[np.isfinite(sets.y)].mean()
    fits = any(best.correlation >= _LEAST_CORRELATION or best.error <= usual_error for best in candidates[:1])
    return Explanation(column, "fits" if fits else "nothing fits", effect, sets, candidates)
