"""One refined fit: law searches feed the islands, under the noise that their best forms reveal."""

import math
from contextlib import suppress

import numpy as np

from symlab.engine.method import Generation, Outcome, Problem, Recipe
from symlab.engine.refined.calibration import Caution, Guide, is_scan, make_guide
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.islands import Islands, Leader
from symlab.engine.refined.linearisation import validation_errors
from symlab.engine.refined.noise_search import NoiseSearch
from symlab.engine.refined.population import FAILURES
from symlab.engine.refined.restarts import LawSearches
from symlab.engine.refined.sample import Loss
from symlab.engine.refined.selection.empirical import EmpiricalSelection
from symlab.engine.refined.selection.picking import Selection
from symlab.engine.refined.selection.writing import Criterion, finish
from symlab.engine.refined.tuning import EFFORT, ISLANDS
from symlab.fitting.tape import FormTape

# An exact form is no mere approximation if, on this share of the rows, it is this close to them.
_MOST_ROWS, _SURELY_EXACT = 0.9, 1e-11
# Above this, the user's own stopping criterion decides what is exact.
_LOOSE_CRITERION = 1e-4


class RefinedEvolution:
    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._values, self._rng = recipe.values, np.random.default_rng(seed)
        self._context = FitContext(problem, recipe, self._rng)
        self._noise = NoiseSearch(self._context)
        self._guide: Guide | None = None
        self._generation = self._stale = 0
        # The scores of the champion, and of the favourite island's leader, at their last gains.
        self._records = [math.inf, math.inf]

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        """The first generation is the quick guesses alone, so that an equation is soon on screen."""
        if not self._generation:
            self._begin()
        elif self._laws.populations:
            children, is_rough = self._values["population_size"], self._is_rough()
            for_laws = round(children * (EFFORT.law_share_if_rough if is_rough else EFFORT.law_share))
            is_settled = not is_rough and self._is_settled()
            self._laws.step(for_laws, is_stuck=not (is_rough or is_settled))
            if is_settled and self._stale == 1:
                _, best, island = self._islands.champion()
                self._laws.rival(best.form, island.sample.scales)
            if self._guide and self._has_a_law_beaten(self._guide):
                self._guide = None
                self._found_islands(self._islands)
            self._take_in_laws()
            self._islands.breed(children - for_laws)
        self._generation += 1
        if not self._guide:
            self._follow_noise()
            if self._stale <= EFFORT.condensing and (
                self._islands.champion().is_exact or not self._noise.has_pattern
            ):
                self._islands.condense()
        self._note_gains()
        best = self._islands.champion().member
        sizes = [member.size for island in self._islands.populations for member in island.members]
        return Generation(self._islands.selection.rmse(best.error), best.size, float(np.mean(sizes)))

    @property
    def solved(self) -> bool:
        """Whether the best equation has stood for long enough. A long one may be an approximation, so it waits more."""
        if not self._generation:
            return False
        if not np.ptp(self._context.rows.X, axis=0).any():
            return True
        champion, criterion = self._islands.champion(), self._values["stopping_criteria"]
        if (
            self._guide
            and self._islands.selection.rmse(champion.member.error) <= criterion * self._context.rows.y.std()
        ):
            return True
        if champion.is_exact and criterion and not self._guide:
            divisor = EFFORT.sure_patience if self._is_sure(champion) else EFFORT.unsure_patience
            return self._stale >= champion.member.size**2 // divisor
        return 0 < self._values["patience"] * self._patience(champion) <= self._stale

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        selection = self._islands.selection
        finalists = [
            f for f in self._islands.glances() if f and f.equation.nodes <= self._values["max_nodes"]
        ]
        chosen = selection.pick(finalists)
        return selection.outcome(finalists, chosen, chosen.equation)

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        """The pick has a value on every training row, those that the search left out too."""
        context, (selection, criterion) = self._context, self._last_selection()
        finalists = selection.finalists(self._islands.finalists())
        while True:
            chosen = selection.pick(finalists)
            with suppress(*FAILURES):
                equation = finish(chosen.form, chosen.scales, context, criterion)
                is_whole = np.isfinite(equation.predict(context.every_input)).all()
                if is_whole and equation.nodes <= self._values["max_nodes"] and context.admits(equation):
                    return selection.outcome(finalists, chosen, equation)
            if len(finalists) == 1:
                return selection.outcome(finalists, chosen, chosen.equation)
            finalists.remove(chosen)

    def _last_selection(self) -> tuple[Selection, Criterion]:
        """Return what picks the equation, and what its constants then minimise.

        An empirical table wants its mean predicted, which takes least squares. The search itself keeps to the
        likelihood, since under least squares it would put a spike on each row in the tails.
        """
        context, noise, selection = self._context, self._noise, self._islands.selection
        if self._guide:
            return selection, "none"
        if noise.is_empirical and noise.allows_squares:
            return EmpiricalSelection(context, context.rows, Loss(), None), "squares"
        if noise.is_empirical:
            selection = EmpiricalSelection(context, selection.sample.rows, noise.loss, None)
        return selection, "squares" if noise.is_overruled else "likelihood"

    def _begin(self) -> None:
        context = self._context
        self._laws = LawSearches(context, self._noise, self._rng)
        self._noise.consider(self._laws.leaders())
        self._noise.update()
        caution = Caution(self._values["shrinkage"], self._values["stiffness"])
        if caution.shrinkage and context.groups is not None and is_scan(context.rows, context.groups):
            sample = context.sample(context.rows, context.standard, Loss())
            count = EFFORT.judged_per_search_row * self._values["search_rows"]
            guide = make_guide(sample, context.groups, caution, count, self._rng)
            self._guide = None if self._has_a_law_beaten(guide) else guide
        self._found_islands(None)

    def _found_islands(self, former: Islands | None) -> None:
        self._islands, self._records = (
            Islands(self._context, self._noise, self._guide, self._rng),
            [math.inf] * 2,
        )
        # A guide is a long sum, but measurements are often fitted best by functions of short ones.
        longest = min(self._values["max_nodes"] // 2, ISLANDS.most_planted_terms)
        sums = ISLANDS.planted_terms + ((longest * 2 // 3 + 1, longest + 1) if self._guide else ())
        self._islands.settle(former, () if self._laws.is_exact and not self._guide else sums)
        self._take_in_laws()

    def _take_in_laws(self) -> None:
        for population in self._laws.populations:
            self._islands.take_from(population)

    def _follow_noise(self) -> None:
        """Look at the noise around the best forms, and found the islands anew if it is not theirs."""
        _, best, island = self._islands.champion()
        self._noise.consider([(best, island), *self._laws.leaders()])
        if self._noise.update():
            self._found_islands(self._islands)
            if self._stale:
                self._records = [self._islands.champion().score, self._islands.favourite().score]

    def _note_gains(self) -> None:
        champion, rows = self._islands.champion(), self._islands.selection.sample.count
        share = EFFORT.least_gain_if_guided if self._guide else EFFORT.least_relative_gain
        # Between exact forms, any node counts.
        least = 0.5 if champion.is_exact else max(EFFORT.least_gain, share * rows / 2)
        self._stale += 1
        for index, leader in enumerate((champion, self._islands.favourite())):
            if leader.score < self._records[index] - least:
                self._records[index], self._stale = leader.score, 0

    def _patience(self, champion: Leader) -> float:
        if self._guide:
            return EFFORT.patience_if_guided
        if self._is_rough():
            return EFFORT.patience_if_rough
        if self._noise.may_hide_a_law:
            return EFFORT.patience_for_a_law
        patience = champion.member.length / EFFORT.nats_a_generation
        patience *= EFFORT.patterned_patience if self._noise.has_pattern else 1
        return min(max(patience, EFFORT.least_patience), EFFORT.most_patience)

    def _is_rough(self) -> bool:
        """Whether no law is within reach: the table is wide or a scan, or a long equation still leaves much."""
        _, best, island = self._islands.champion()
        if self._noise.is_empirical and not self._noise.has_pattern:
            return True
        is_loose = best.error > EFFORT.rough * island.constant.error or self._noise.is_coarse
        return (
            self._context.is_wide
            or bool(self._guide)
            or (is_loose and best.parameters > EFFORT.law_parameters and not self._noise.may_hide_a_law)
        )

    def _is_settled(self) -> bool:
        """Whether a short equation leaves nothing but noise."""
        champion = self._islands.champion()
        return champion.member.parameters <= EFFORT.settled_parameters and not (
            champion.is_exact or self._noise.has_pattern
        )

    def _is_sure(self, champion: Leader) -> bool:
        """Whether an exact member is too close to the rows to be a mere approximation."""
        if self._values["stopping_criteria"] > _LOOSE_CRITERION:
            return True
        rows, selection = self._context.law_rows, self._islands.selection
        tidy = selection.tidy([selection.refit(champion.member, champion.island)])
        misses = np.abs(tidy[0].equation.predict(rows.X) - rows.y) if tidy else np.inf
        sizes = np.abs(rows.y) + 1e-3 * np.median(np.abs(rows.y))
        return bool(np.mean(misses <= _SURELY_EXACT * sizes) > _MOST_ROWS)

    def _has_a_law_beaten(self, guide: Guide) -> bool:
        """Whether a law search has a form with few constants that does far better than the guide on unseen groups."""
        context = self._context
        for population in self._laws.populations:
            sample = context.sample(context.search_rows, population.sample.scales, Loss())
            # Between two or three groups, a mere switch is exact.
            few, exact = (max(2, len(sample.bounds) // 2), sample.exact) if guide.unseen_error else (1, 0.0)
            member = next(m for m in population.front() if m.parameters <= few or m.error < exact)
            with suppress(*FAILURES):
                tape = FormTape(member.form).hold_ones()
                error = tape.descend(sample.cost, 3).misfit
                if guide.unseen_error:
                    error = validation_errors(tape, sample.cost, sample.bounds, error).sum()
                if sample.rmse(error) ** 2 < guide.bar_for_laws:
                    return True
        return False
