"""The search for a law: a small population that begins from regressions, and is given up when it is stuck."""

import math
from contextlib import suppress
from functools import partial

import numpy as np
from numpy.random import Generator

from symlab.engine.method import Proposer
from symlab.engine.refined.initializers.pursuit import pursue
from symlab.engine.refined.initializers.rational import RationalGuesses
from symlab.engine.refined.initializers.regressions import Regressions
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.population import FAILURES, Breeding, Member, Population
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tuning import EFFORT, LAW_SEARCH
from symlab.expression.forms import Sum, renumbered

_MOST_COLUMNS_WITH_ANGLES = 8
_FEWEST_ROWS_TO_PROPOSE = 12


class LawSearch:
    """`rational_share` of the children are rational guesses, which suit few variables."""

    def __init__(
        self, sample: Sample, p_crossover: float, rng: Generator, rational_share: float = 0.0
    ) -> None:
        breeding = Breeding(LAW_SEARCH.max_size, p_crossover, LAW_SEARCH.surcharge)
        self.population = Population(sample, sample.rows.X, breeding, rng)
        self._rng, self._choose, self._rational_share = rng, Chooser(rng), rational_share
        self._regressions = Regressions(sample, self.population.monomials, rng)
        self._rational = RationalGuesses(sample, rng) if rational_share else None
        functions = sample.scales.grammar.functions
        self._has_angles = len(sample.ranked) <= _MOST_COLUMNS_WITH_ANGLES and {"sin", "cos"} <= functions
        self._record: Member | None = None
        self._idle = 0
        self._handed_over = False

    @property
    def is_spent(self) -> bool:
        """Whether it is stuck or has handed over an exact form. If the fit goes on, there may be a better one."""
        return self._idle > LAW_SEARCH.patience or self._handed_over

    def leaders(self) -> list[Member]:
        """Return the members that are likeliest to be the law: the best at a few prices of size, and the briefest."""
        front, sample = self.population.front(), self.population.sample
        cheapest = [min(front, key=partial(self._merit, price=LAW_SEARCH.usual_price / k)) for k in (1, 3)]
        briefest = sorted(front, key=lambda member: sample.surprise(member.error) + member.length)[:2]
        return list(dict.fromkeys([*briefest, *cheapest]))

    def open(self, thorough: bool) -> None:
        """Try the quick guesses that every search begins with, or else the slower ones."""
        population = self.population
        if thorough:
            self._regressions.trust(population.best.form)
        else:
            pursue(population)
        for guess in self._regressions.thorough() if thorough else self._regressions.quick():
            if population.is_exact:
                break
            population.attempt(guess)

    def guess(self) -> None:
        """Begin from one regression alone, so as not to end where the usual guesses lead."""
        self.population.attempt(
            self._regressions.monomial if self._choose.chance(0.3) else self._regressions.draw
        )

    def consult(self, proposer: Proposer | None) -> None:
        """Try what it proposes, if there is one variable, and no short exact form of it yet."""
        population, sample = self.population, self.population.sample
        is_solved = population.is_exact and population.best.parameters <= EFFORT.settled_parameters
        if not proposer or is_solved or len(sample.ranked) != 1 or sample.count < _FEWEST_ROWS_TO_PROPOSE:
            return
        column = int(sample.ranked[0])
        with suppress(*FAILURES):
            for form in proposer(sample.inputs[column, : sample.count], sample.y, sample.weights, self._rng):
                population.attempt(partial(renumbered, form, {0: column}))

    def rival(self, form: Sum) -> None:
        """Try other shapes for a form that may only mimic the law."""
        for guess in self._regressions.like(form):
            with suppress(*FAILURES):
                self.population.develop(guess, as_written=True)

    def search(self, children: int) -> None:
        population, regressions = self.population, self._regressions
        shares = np.cumsum(
            [LAW_SEARCH.regressions, LAW_SEARCH.completions, LAW_SEARCH.angles * self._has_angles]
        )
        for _ in range(children):
            if population.is_exact:
                break
            draw = self._rng.random()
            if self._rational and draw > 1 - self._rational_share:
                population.attempt(self._rational.draw)
            elif draw < shares[0]:
                population.attempt(regressions.draw)
            elif draw < shares[1]:
                for form in regressions.around(self._select().form):
                    population.attempt(partial(tuple, form))
            elif draw < shares[2]:
                population.attempt(regressions.angled)
            else:
                population.breed_from(self._select())
        if population.is_exact and self._rational:
            # The first exact relation is seldom the shortest.
            for _ in range(children):
                population.attempt(self._rational.redraw)
        self._handed_over = population.is_exact
        leader = min(population.front(), key=self._merit)
        self._idle += children
        if self._record is None or self._merit(leader) < self._merit(self._record) - self._price(
            LAW_SEARCH.usual_price
        ):
            self._record, self._idle = leader, 0

    def _select(self) -> Member:
        """Return one of the best few members at a random price of size."""
        spread = LAW_SEARCH.highest_price / LAW_SEARCH.lowest_price
        price = self._price(LAW_SEARCH.lowest_price * spread ** self._rng.random())
        return self._choose.favourite(
            sorted(self.population.members, key=lambda m: math.log(m.fitness) + price * m.size)
        )

    def _price(self, share: float) -> float:
        """Noise limits what any form can gain, so size is priced by what has been gained."""
        return share * min(
            max(math.log(self.population.constant.fitness / self.population.best.fitness), 2.0), 20.0
        )

    def _merit(self, member: Member, price: float = LAW_SEARCH.usual_price) -> float:
        return math.log(member.fitness) + self._price(price) * member.size
