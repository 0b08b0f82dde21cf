"""The islands: populations on raw, standardised and shifted inputs, under one noise, and the traffic between them."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakSet

from numpy.random import Generator

from symlab.engine.refined.calibration import Guide
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.noise_search import NoiseSearch
from symlab.engine.refined.population import FAILURES, Breeding, Member, Population
from symlab.engine.refined.sample import Loss
from symlab.engine.refined.selection.picking import Finalist, Selection
from symlab.engine.refined.tuning import ISLANDS
from symlab.expression.algebra import expanded, simplify
from symlab.fitting.tape import FormTape


class Leader(NamedTuple):
    """The member that an island would put forward now, and its score."""

    score: float
    member: Member
    island: Population

    @property
    def is_exact(self) -> bool:
        return self.member.error <= self.island.sample.exact


class Islands:
    """A guide is a quadratic of standardised inputs, so under one there is that island alone."""

    def __init__(self, context: FitContext, noise: NoiseSearch, guide: Guide | None, rng: Generator) -> None:
        self._context, self._rng, values = context, rng, context.values
        loss, judged = (
            (Loss(), guide.rows) if guide else (noise.loss, noise.tame_rows(context.rows, lone=True))
        )
        self.selection = Selection(context, judged, loss, guide)
        # Rows without noise say more, so fewer do.
        rows = judged.subset(values["search_rows"] // (2 if guide else 1), rng)
        every = [context.tame] if guide else filter(None, (context.standard, context.raw, context.shifted))
        breeding = Breeding(values["max_nodes"], values["p_crossover"])
        self.populations = [
            Population(
                context.sample(rows, scales, loss), context.rows.X, breeding, rng, context.check(scales)
            )
            for scales in every
        ]
        self._standard, *self._raw = self.populations
        self._migrated: WeakSet[Member] = WeakSet()
        self._converted: WeakSet[Member] = WeakSet()

    def settle(self, former: "Islands | None", sums: tuple[int, ...]) -> None:
        """Plant the user's starts, the best of the former islands, and sums of so many monomials."""
        before = {island.sample.scales: island.front() for island in former.populations} if former else {}
        for island in self.populations:
            for member in before.get(island.sample.scales, ()):
                island.attempt(partial(tuple, member.form))
            for form in self._context.starts(island.sample.scales):
                island.plant(form)
            for terms in sums if len(island.sample.ranked) else ():
                island.plant_sum(terms)

    def leader(self, island: Population) -> Leader:
        """An exact member is judged by its size alone, and may be too long until its constants are snapped."""
        exact, most = island.sample.exact, self._context.values["max_nodes"]
        leaders = (
            Leader(
                self.selection.score(m.validation, m.size if m.error <= exact else m.length, m.size),
                m,
                island,
            )
            for m in island.front()
            if m.size <= most or m.error <= exact
        )
        return min(leaders, key=lambda leader: leader.score)

    def champion(self) -> Leader:
        return min(map(self.leader, self.populations), key=lambda leader: leader.score)

    def favourite(self) -> Leader:
        """Return the leader of the island to breed on. Many inputs go further standardised, from behind."""
        champion, standard = self.champion(), self.leader(self._standard)
        head_start = ISLANDS.head_start * self.selection.sample.count / 2 * self._context.is_wide
        return standard if standard.score < champion.score + head_start else champion

    def breed(self, children: int) -> None:
        champion, ahead, most = self.champion(), self.favourite().island, self._context.values["max_nodes"]
        if champion.is_exact and champion.member.size <= most:
            return
        behind = [island for island in self.populations if island is not ahead] or [ahead]
        size = min(ISLANDS.overshoot * most, ISLANDS.growth * champion.member.size + ISLANDS.headroom)
        for child in range(1, children + 1):
            (ahead if child % ISLANDS.one_trailing_in else behind[child % len(behind)]).breed(size)
        self.take_from(self._standard)

    def take_from(self, source: Population) -> None:
        """Offer a population's new front, and its leader's rivals, to the raw island or to the shifted one."""
        scales = source.sample.scales
        for member in (*source.front(), *source.briefest(ISLANDS.rival_finalist)) if self._raw else ():
            is_exact = member.error <= source.sample.exact
            if member in self._migrated or (
                scales.standard and member.size > ISLANDS.longest_migrant and not is_exact
            ):
                continue
            self._migrated.add(member)
            with suppress(*FAILURES):
                self._take(member, source, self._raw[0 if scales is self._context.raw else -1], is_exact)

    def _take(self, member: Member, source: Population, island: Population, is_exact: bool) -> None:
        scales, own = source.sample.scales, island.sample.scales
        tape = FormTape(member.form if scales is own else own.adopt(member.form, scales))
        error = tape.hold_ones().descend(island.sample.cost, 2).misfit
        if is_exact or error < ISLANDS.promising * island.bar(len(tape.steps) * 2 // 3):
            island.develop(tape.form, as_written=True)
            if scales.standard:
                island.develop(expanded(simplify(tape.form, own.grammar), own.grammar))

    def condense(self) -> None:
        """Look for shorter ways to write the best form."""
        champion = self.champion()
        island, size = champion.island, champion.member.size
        if champion.member not in self._converted and (
            champion.is_exact or size <= ISLANDS.longest_condensed
        ):
            self._converted.add(champion.member)
            island.convert(champion.member)
        tries = ISLANDS.exact_rewritings if champion.is_exact else size <= ISLANDS.longest_condensed
        for _ in range(tries * size * (size > ISLANDS.shortest_condensed)):
            exact = [member for member in island.members if member.fitness <= island.sample.exact]
            island.condense(exact or [self.leader(island).member])

    def glances(self) -> Iterator[Finalist | None]:
        return (
            self.selection.glance(member, island) for island in self.populations for member in island.front()
        )

    def finalists(self) -> Iterator[tuple[Member, Population]]:
        """Yield the members that more rows might put on the front, and short ones, which cost little."""
        least = self.champion().score
        for island in self.populations:
            exact = [member for member in island.members if member.error <= island.sample.exact]
            short = [member for member in island.front() if member.size < ISLANDS.short_finalist]
            sure = [island.best, *exact[: ISLANDS.exact_finalists], *short]
            for member in island.members:
                bar = min(other.bar(member.size) for other in self.populations)
                excess = self.selection.score(member.validation, member.length, member.size) - least
                is_close = island.sample.exact < member.fitness < ISLANDS.close_finalist * bar
                if member in sure or is_close or excess < ISLANDS.rival_finalist:
                    yield member, island
