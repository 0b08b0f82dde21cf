"""How the response depends on one variable."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from symlab.skeletons.ranking import ScoredSkeleton, rank_skeletons
from symlab.skeletons.sets import Sets
from symlab.skeletons.surrogate.surface import ResponseSurface

Verdict = Literal["fits", "nothing fits", "no effect", "cannot vary", "derived", "revised"]

_LEAST_CORRELATION = 0.98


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
            "no effect": "No effect stands out from the surrogate's error, once the others are fixed.",
            "cannot vary": "It cannot vary alone: it is constant, or is tied to other variables.",
            "derived": "It is computed from other features and moves with them, so their skeletons include it.",
            "revised": "The first skeleton is that of an equation in all the variables, which fits the rows "
            "as well as the surrogate or better. The scores say only how well each follows the "
            "surrogate's curves.",
        }[self.verdict]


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
