"""Which law searches run: one for each guess at the noise at first, then a fresh one whenever the last is stuck."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.random import Generator

from symlab.engine.refined.context import FitContext
from symlab.engine.refined.initializers.reduction import Finds, Reduction
from symlab.engine.refined.law_search import LawSearch
from symlab.engine.refined.noise_search import NoiseSearch
from symlab.engine.refined.population import FAILURES, Member, Population
from symlab.engine.refined.sample import Loss
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.tuning import LAW_SEARCH
from symlab.expression.forms import Sum

# These restarts ask for proposals again, on rows without the wild ones and with other guesses at the constants.
_CONSULTING_RESTARTS = (1, 4)


class LawSearches:
    """Making them tries their quick guesses."""

    def __init__(self, context: FitContext, noise: NoiseSearch, rng: Generator) -> None:
        self._context, self._noise, self._rng = context, noise, rng
        self._searches: list[LawSearch] = []
        self._generation = self._restarts = 0
        self._views: Iterator[Finds] | None = None
        for loss in noise.guesses if np.ptp(context.rows.X, axis=0).any() else ():
            for scales in filter(None, (context.raw, context.shifted)):
                with suppress(*FAILURES):
                    self._begin(scales, loss)

    @property
    def populations(self) -> list[Population]:
        return [search.population for search in self._searches]

    @property
    def is_exact(self) -> bool:
        """Whether a form meets every row. Long tails forgive some, which may be a narrow peak."""
        return any(population.is_exact and population.misses_no_row for population in self.populations)

    def leaders(self) -> list[tuple[Member, Population]]:
        return [(member, search.population) for search in self._searches for member in search.leaders()]

    def step(self, children: int, is_stuck: bool) -> None:
        """Make one generation's children. While a law `is_stuck`, most are made in fewer variables."""
        self._generation += 1
        self._searches.sort(
            key=lambda search: search.population.sample.loss.relative != self._noise.loss.relative
        )
        if self._generation == 1:
            for search in self._searches if not self._context.is_wide else ():
                search.open(thorough=True)
            for search in self._searches[:1] if is_stuck else ():
                search.consult(self._context.proposer)
        else:
            # Of the first guesses at the noise, only that which is nearest to the truth is worth following.
            going = [search for search in self._searches if not search.is_spent]
            self._searches = going[: 1 + bool(self._context.shifted)]
            if not going:
                with suppress(*FAILURES):
                    self._restart(is_stuck)
        finds = self._look_through_views(children) if self._generation > 2 and is_stuck else None
        share = 1.0 if finds is None else LAW_SEARCH.share_beside_a_view
        for search in self._searches:
            search.search(round(children * share / len(self._searches)))
        for population in self.populations[:1]:
            for form in finds or ():
                population.attempt(partial(population.sample.scales.adopt, form, self._context.raw))

    def rival(self, form: Sum, scales: Scales) -> None:
        for search in self._searches[:1]:
            with suppress(*FAILURES):
                search.rival(search.population.sample.scales.adopt(form, scales))

    def _new(self, scales: Scales, loss: Loss, tame: bool) -> LawSearch:
        rows = self._noise.tame_rows(self._context.law_rows) if tame else self._context.law_rows
        return LawSearch(
            self._context.sample(rows, scales, loss), self._context.values["p_crossover"], self._rng
        )

    def _begin(self, scales: Scales, loss: Loss) -> None:
        if not self.is_exact:
            self._searches.append(search := self._new(scales, loss, tame=False))
            search.open(thorough=False)
            for form in self._context.starts(scales):
                search.population.plant(form)

    def _restart(self, is_stuck: bool) -> None:
        """Begin anew: mostly under the best guess at the noise, and sometimes under one of the first."""
        self._restarts += 1
        context, guesses = self._context, self._noise.guesses
        turn, is_informed = divmod(self._restarts, LAW_SEARCH.one_guess_in)
        loss = self._noise.loss_for_laws() if is_informed else guesses[turn % len(guesses)]
        scales = context.shifted if context.shifted and self._restarts % 2 else context.raw
        self._searches = [search := self._new(scales, loss, tame=bool(is_informed))]
        if self._restarts == 1 and not context.is_wide:
            search.open(thorough=False)
            search.open(thorough=True)
        else:
            search.guess()
        if is_stuck and self._restarts in _CONSULTING_RESTARTS:
            search.consult(context.proposer)

    def _look_through_views(self, children: int) -> Finds:
        if self._views is None:
            context, noise = self._context, self._noise
            sample = context.sample(noise.tame_rows(context.law_rows), context.raw, noise.loss_for_laws())
            self._views = Reduction(
                sample, context.values["p_crossover"], children // 2, self._rng
            ).generations()
        return next(self._views, None)
