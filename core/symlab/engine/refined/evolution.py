"""One refined fit: searches for a law, an island on raw inputs, and an island on standardised inputs."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from weakref import WeakSet

import numpy as np

from symlab.engine.method import Generation, Outcome, Problem, Recipe
from symlab.engine.refined.calibration import Caution, Guide, is_scan, make_guide
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.initializers.reduction import Reduction
from symlab.engine.refined.law_search import LawSearch
from symlab.engine.refined.linearisation import validation_errors
from symlab.engine.refined.noise_search import NoiseSearch
from symlab.engine.refined.population import FAILURES, Breeding, Member, Population
from symlab.engine.refined.sample import Loss
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.selection import Finalist, Selection
from symlab.engine.refined.tuning import EFFORT
from symlab.engine.refined.writing import Criterion, finish
from symlab.expression.algebra import expanded, simplify
from symlab.fitting.tape import FormTape

# A member of the standardised island is tried in raw inputs up to this size, and a migrant within this of the bar.
_LONGEST_MIGRANT, _PROMISING = 25, 1.3
# Every member up to this size is a finalist, and a longer one if it is within this factor of the best of its size.
_SHORT_FINALIST, _CLOSE = 30, 1.02
# Islands breed forms up to this many times the size of the best equation, plus this many nodes.
_HEADROOM = (1.5, 12)
# A law is far better than the guide below these shares of its unseen and its training error.
_BEATS_GUIDE = (0.2, 0.5)


class RefinedEvolution:
    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._values, self._rng = recipe.values, np.random.default_rng(seed)
        self._breeding = Breeding(self._values["max_nodes"], self._values["p_crossover"])
        self._context = FitContext(problem, recipe, self._rng)
        self._noise = NoiseSearch(self._context)
        self._guide: Guide | None = None
        self._searches: list[LawSearch] = []
        self._islands: list[Population] = []
        self._considered: WeakSet[Member] = WeakSet()
        self._generation = self._stale = self._restarts = 0
        self._record = math.inf
        self._has_pattern = True

    @property
    def solved(self) -> bool:
        """Whether the best equation has stood for long enough. A long one may be an approximation, so it waits more."""
        if not self._generation or not self._values["stopping_criteria"]:
            return False
        if not len(self._raw.sample.ranked):
            return True
        _, best, island = self._champion()
        if self._guide:
            if (
                self._selection.rmse(best.error)
                <= self._values["stopping_criteria"] * self._context.rows.y.std()
            ):
                return True
        elif best.error <= island.sample.exact:
            return self._stale >= best.size**2 // (200 if self._is_sure(best) else 20)
        patience = (
            best.length / EFFORT.nats_a_generation * (EFFORT.patterned_patience if self._has_pattern else 1)
        )
        patience = (
            EFFORT.patience_if_rough if self._is_rough() else min(max(patience, 2), EFFORT.most_patience)
        )
        patience = EFFORT.patience_if_guided if self._guide else patience
        return 0 < self._values["patience"] * patience <= self._stale

    def _is_sure(self, member: Member) -> bool:
        """Whether an exact member is too close, on every row, to be a mere approximation."""
        if self._context.exact > 1e-8:
            return True
        rows, (_, _, island) = self._context.law_rows, self._champion()
        tidy = self._selection.tidy([self._selection.refit(member, island)])
        misses = np.abs(tidy[0].equation.predict(rows.X) - rows.y) if tidy else np.inf
        return bool(np.mean(misses <= 1e-11 * np.abs(rows.y) + 1e-14 * np.median(np.abs(rows.y))) > 0.9)

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        """The first generation is the quick guesses alone, so that an equation is soon on screen."""
        if not self._generation:
            self._begin()
        elif len(self._raw.sample.ranked):
            children = self._values["population_size"]
            for_laws = round(children * (EFFORT.law_share_if_rough if self._is_rough() else EFFORT.law_share))
            self._seek_laws(for_laws)
            if self._guide and self._has_a_law_beaten(self._guide):
                self._guide = None
                self._found_islands()
            self._take_in()
            self._breed(children - for_laws)
        self._generation += 1
        self._follow_noise()
        self._condense()
        score, best, _ = self._champion()
        share = EFFORT.least_gain_if_guided if self._guide else EFFORT.least_relative_gain
        gain = max(EFFORT.least_gain, share * self._selection.sample.count / 2)
        is_gain = score < self._record - (1e-6 if best.error <= self._context.exact else gain)
        self._record, self._stale = (score, 0) if is_gain else (self._record, self._stale + 1)
        sizes = [member.size for island in self._islands for member in island.members]
        return Generation(self._selection.rmse(best.error), best.size, float(np.mean(sizes)))

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        members = ((member, island) for island in self._islands for member in island.front())
        glanced = [each for pair in members if (each := self._selection.glance(*pair))]
        finalists = [each for each in glanced if each.equation.nodes <= self._breeding.max_size]
        chosen = self._selection.pick(finalists)
        return self._selection.outcome(finalists, chosen, chosen.equation)

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        """The pick has a value on every training row, those that the search left out too."""
        finalists = self._selection.tidy(self._finalists())
        while True:
            chosen = self._selection.pick(finalists)
            with suppress(*FAILURES):
                equation = finish(chosen.form, chosen.scales, self._context, self._criterion())
                is_whole = np.isfinite(equation.predict(self._context.every_input)).all()
                if is_whole and equation.nodes <= self._breeding.max_size and self._context.admits(equation):
                    return self._selection.outcome(finalists, chosen, equation)
            if len(finalists) == 1:
                return self._selection.outcome(finalists, chosen, chosen.equation)
            finalists.remove(chosen)

    def _criterion(self) -> Criterion:
        return "none" if self._guide else "squares" if self._noise.is_overruled else "likelihood"

    def _finalists(self) -> Iterator[Finalist | None]:
        """Yield the members that more rows might put on the front, and short ones, which cost little."""
        least = self._champion()[0]
        for island in self._islands:
            sure = [island.best, *(member for member in island.front() if member.size < _SHORT_FINALIST)]
            for member in island.members:
                bar = min(other.bar(member.size) for other in self._islands)
                is_rival = self._selection.score(member.validation, member.length, member.size) < least + 8
                if member in sure or is_rival or island.sample.exact < member.fitness < _CLOSE * bar:
                    yield self._selection.refit(member, island)

    def _begin(self) -> None:
        context = self._context
        for loss in self._noise.guesses if np.ptp(context.rows.X, axis=0).any() else ():
            for scales in filter(None, (context.raw, context.shifted)):
                if not any(search.population.is_exact for search in self._searches):
                    self._searches.append(search := self._law_search(scales, loss))
                    search.open(thorough=False)
                    self._plant(search.population)
        self._consider_noise(self._leaders())
        self._noise.update()
        caution = Caution(self._values["shrinkage"], self._values["stiffness"])
        if caution.shrinkage and context.groups is not None and is_scan(context.rows, context.groups):
            sample = context.sample(context.rows, context.standard, Loss())
            count = EFFORT.judged_per_search_row * self._values["search_rows"]
            self._guide = make_guide(sample, context.groups, caution, count, self._rng)
            self._guide = None if self._has_a_law_beaten(self._guide) else self._guide
        self._found_islands()
        self._take_in()
        self._views: Iterator | None = None

    def _law_search(self, scales: Scales, loss: Loss, tame: bool = False) -> LawSearch:
        rows = self._noise.tame_rows(self._context.law_rows) if tame else self._context.law_rows
        return LawSearch(self._context.sample(rows, scales, loss), self._breeding.p_crossover, self._rng)

    def _found_islands(self) -> None:
        """Found the islands anew under the present noise, with the best of their former members."""
        context, guide, former = self._context, self._guide, self._islands
        loss = Loss() if guide else self._noise.loss
        judged = guide.rows if guide else self._noise.tame_rows(context.rows, lone=True)
        self._selection = Selection(
            context, judged, loss, guide, self._breeding.max_size, self._values["parsimony_coefficient"]
        )
        rows = judged.subset(self._values["search_rows"] // (2 if guide else 1), self._rng)
        every = filter(None, (context.raw, context.tame if guide else context.standard, context.shifted))
        self._islands = [
            Population(
                context.sample(rows, s, loss), context.rows.X, self._breeding, self._rng, context.check(s)
            )
            for s in every
        ]
        self._raw, self._standard = self._islands[:2]
        self._migrated: WeakSet[Member] = WeakSet()
        self._record = math.inf
        for island, before in zip(self._islands, former, strict=False):
            for member in before.front():
                island.attempt(partial(tuple, member.form))
        for island in self._islands:
            self._plant(island)
            if len(island.sample.ranked) and not any(search.population.is_exact for search in self._searches):
                # A guide is a long sum, but measurements are often fitted best by functions of short ones.
                for terms in (3, 6, min(self._breeding.max_size // 2, 40)) if guide else (3, 6):
                    island.plant_sum(terms)

    def _plant(self, population: Population) -> None:
        for form in self._context.starts:
            with suppress(*FAILURES):
                population.plant(population.sample.scales.adopt(form, self._context.raw.written))

    def _leaders(self) -> list[tuple[Member, Population]]:
        return [(member, search.population) for search in self._searches for member in search.leaders()]

    def _consider_noise(self, members: list[tuple[Member, Population]]) -> None:
        for member, population in members:
            if member not in self._considered:
                self._considered.add(member)
                scales = population.sample.scales
                with suppress(*FAILURES):
                    equation = scales.written.equation(
                        scales.written.adopt(member.form, scales), self._context.columns
                    )
                    self._noise.consider(equation, member.length, member.parameters)

    def _follow_noise(self) -> None:
        """Look at the noise around the best forms, and move the islands to it if it is not theirs."""
        if self._guide:
            return
        self._consider_noise([self._champion()[1:], *self._leaders()])
        self._has_pattern = self._noise.has_pattern()
        if self._noise.update():
            stale = self._stale
            self._found_islands()
            self._take_in()
            self._record = self._champion()[0] if stale else math.inf

    def _is_rough(self) -> bool:
        """Whether no law is within reach: the table is wide or a scan, or a long equation still leaves much."""
        _, best, island = self._champion()
        is_loose = best.error > EFFORT.rough * island.constant.error or (
            self._noise.is_overruled and self._noise.is_coarse
        )
        is_loose &= best.parameters > EFFORT.law_parameters
        return self._context.is_wide or bool(self._guide) or is_loose

    def _seek_laws(self, children: int) -> None:
        """Go on with the searches that are not stuck, or else begin another; and look for fewer variables."""
        if self._generation == 1 and not self._context.is_wide:
            for search in self._searches:
                search.open(thorough=True)
        elif self._generation > 1:
            self._searches = [search for search in self._searches if not search.is_spent] or [
                self._next_search()
            ]
        if self._generation == 2:
            # Of the first guesses at the noise, only that which is nearest to the truth is worth following.
            self._searches.sort(
                key=lambda each: each.population.sample.loss.relative != self._noise.loss.relative
            )
            del self._searches[1 + bool(self._context.shifted) :]
        finds = None
        if self._generation > 2 and not self._is_rough():
            if self._views is None:
                sample = self._law_search(
                    self._context.raw, self._noise.loss_for_laws(), tame=True
                ).population.sample
                self._views = Reduction(
                    sample, self._breeding.p_crossover, children // 2, self._rng
                ).generations()
                self._viewed = sample.scales
            finds = next(self._views, None)
        for search in self._searches:
            search.search(children // len(self._searches) // (1 if finds is None else 4))
        population = self._searches[0].population
        for form in finds or ():
            population.attempt(partial(population.sample.scales.adopt, form, self._viewed))

    def _next_search(self) -> LawSearch:
        """Begin anew: mostly under the best guess at the noise, and sometimes under one of the first."""
        self._restarts += 1
        context, guesses = self._context, self._noise.guesses
        is_guess = self._restarts % 3 == 0
        loss = guesses[self._restarts // 3 % len(guesses)] if is_guess else self._noise.loss_for_laws()
        scales = context.shifted if context.shifted and self._restarts % 2 else context.raw
        search = self._law_search(scales, loss, tame=not is_guess)
        if self._restarts == 1 and not context.is_wide:
            search.open(thorough=False)
            search.open(thorough=True)
        else:
            search.restart()
        return search

    def _take_in(self) -> None:
        for search in self._searches:
            self._migrate(search.population)

    def _breed(self, children: int) -> None:
        """Breed on the islands, mostly on the one that is ahead."""
        _, best, ahead = self._champion()
        if best.error <= ahead.sample.exact and best.size <= self._breeding.max_size and not self._guide:
            return
        # A guide is a quadratic of standardised inputs. On a wide table, those go further though they start behind.
        lead = self._leader(self._standard)[0] - self._leader(ahead)[0]
        if self._guide or (self._context.is_wide and lead < 0.125 * self._selection.sample.count):
            ahead = self._standard
        behind = [island for island in self._islands if island is not ahead and not self._guide] or [ahead]
        most_size = min(1.1 * self._breeding.max_size, _HEADROOM[0] * best.size + _HEADROOM[1])
        for child in range(children):
            is_trailing = (child + 1) % round(1 / EFFORT.trailing_share) == 0
            (behind[child % len(behind)] if is_trailing else ahead).breed(most_size)
        self._migrate(self._standard)

    def _leader(self, island: Population) -> tuple[float, Member, Population]:
        """Return the score and the member that an island would put forward now."""
        exact = island.sample.exact
        return min(
            (
                (
                    self._selection.score(m.validation, m.size if m.error <= exact else m.length, m.size),
                    m,
                    island,
                )
                for m in island.front()
                if m.size <= self._breeding.max_size or m.error <= exact
            ),
            key=lambda entry: entry[0],
        )

    def _champion(self) -> tuple[float, Member, Population]:
        return min(map(self._leader, self._islands), key=lambda entry: entry[0])

    def _migrate(self, source: Population) -> None:
        """Offer the promising new members of a population's front to the raw island, or to the shifted one."""
        scales = source.sample.scales
        island = self._islands[-1] if self._context.shifted and scales is not self._context.raw else self._raw
        for member in source.front():
            is_exact = member.error <= source.sample.exact
            if member in self._migrated or (
                scales.standard and member.size > _LONGEST_MIGRANT and not is_exact
            ):
                continue
            self._migrated.add(member)
            with suppress(*FAILURES):
                form = (
                    member.form
                    if scales is island.sample.scales
                    else island.sample.scales.adopt(member.form, scales)
                )
                tape = FormTape(form)
                error = tape.descend(island.sample.cost, 2).misfit
                if error < _PROMISING * island.bar(len(tape.steps) * 2 // 3) or is_exact:
                    island.develop(tape.form)
                    if scales.standard:
                        island.develop(
                            expanded(simplify(tape.form, scales.grammar), island.sample.scales.grammar)
                        )

    def _has_a_law_beaten(self, guide: Guide) -> bool:
        """Whether a law search has a form with few constants that does far better than the guide on unseen groups."""
        context = self._context
        for search in self._searches:
            sample = context.sample(context.search_rows, search.population.sample.scales, Loss())
            few = max(2, len(sample.bounds) // 2)
            member = next(
                m for m in search.population.front() if m.parameters <= few or m.error <= sample.exact
            )
            with suppress(*FAILURES):
                tape = FormTape(member.form).hold_ones()
                error = tape.descend(sample.cost, 3).misfit
                if not guide.unseen_error:
                    return sample.rmse(error) ** 2 < _BEATS_GUIDE[0] ** 2 * guide.training_error
                unseen = sample.rmse(validation_errors(tape, sample.cost, sample.bounds, error).sum()) ** 2
                if unseen < max(_BEATS_GUIDE[0] * guide.unseen_error, _BEATS_GUIDE[1] * guide.training_error):
                    return True
        return False

    def _condense(self) -> None:
        """Look for shorter ways to write the best form, if it may be a law and has not been tried for long."""
        _, best, island = self._champion()
        is_exact = best.error <= island.sample.exact
        if self._guide or self._stale > 3 or best.size <= 5 or (self._has_pattern and not is_exact):
            return
        for _ in range(4 * best.size if is_exact else best.size * (best.size <= _LONGEST_MIGRANT + 10)):
            equals = [m for m in island.members if m.fitness <= island.sample.exact] or [
                self._leader(island)[1]
            ]
            island.condense(equals[(self._rng.geometric(0.25) - 1) % len(equals)])
