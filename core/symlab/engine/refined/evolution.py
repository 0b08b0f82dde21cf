"""One refined fit: a scout, an island on raw inputs, and an island on standardised inputs."""

from contextlib import suppress
from functools import partial
from weakref import WeakSet

import numpy as np

from symlab.engine.method import Front, Generation, Problem, Recipe
from symlab.engine.refined.calibration import Caution, Guide, is_scan, make_guide
from symlab.engine.refined.context import Ground
from symlab.engine.refined.initializers.reduction import Reduction
from symlab.engine.refined.law_search import Scout
from symlab.engine.refined.linearisation import fold_errors
from symlab.engine.refined.population import FAILURES, Breeding, Island, Member
from symlab.engine.refined.selection import CLEAN, Candidate, Judge
from symlab.engine.refined.tape import Tape
from symlab.expression.algebra import expanded, simplify
from symlab.model import Equation

# The mean squared error, over the target's variance, that rounding the search's rows can leave.
_ROUNDING = 1e-15
_ALL_ROWS_PER_SEARCH_ROW = 4


class RefinedEvolution:
    @np.errstate(all="ignore")
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._values, self._rng = recipe.values, np.random.default_rng(seed)
        exact = max(self._values["stopping_criteria"] ** 2, _ROUNDING)
        self._breeding = Breeding(self._values["max_nodes"], self._values["p_crossover"], exact)
        self._all_rows = _ALL_ROWS_PER_SEARCH_ROW * self._values["search_rows"]
        self._ground = Ground(problem, recipe, self._all_rows, self._rng)
        self._starts = [self._ground.start_form(start) for start in recipe.starts]
        self._law: Candidate | None = None
        self._law_age = self._condensed_size = 0
        self._latest: Generation | None = None

    @property
    def solved(self) -> bool:
        if self._latest is None:
            return False
        if not len(self._scout.island.sample.ranked):
            return True
        if self._guide:
            return self._latest.fitness <= self._values["stopping_criteria"] * self._ground.raw.target
        if self._law is None or not self._values["stopping_criteria"]:
            return False
        # A long form waits for a shorter one, and far longer if it may be only a very good approximation.
        return self._law_age >= self._law.equation.nodes**2 // (200 if self._is_sure() else 20)

    def _is_sure(self) -> bool:
        """Whether a law has been found that is too close to be a mere approximation."""
        if self._law is None:
            return False
        rows = self._ground.rows
        error = np.std((self._law.equation.predict(rows.X) - rows.y) / self._ground.raw.target)
        return bool(error < 1e-4 * self._values["stopping_criteria"]) or self._breeding.exact > CLEAN

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        if self._latest is None:
            self._begin()
        else:
            self._scout.open()
        if len(self._scout.island.sample.ranked):
            # The first generation is the opening guesses alone, so that an equation is soon on screen.
            children = self._values["population_size"] if self._latest else 0
            scouted = round(children * (0.06 if self._ground.is_wide else 0.7))
            self._seek_laws(scouted)
            if self._guide and self._has_a_law_beaten(self._guide):
                self._settle(None)
            self._migrate(self._scout.island)
            self._breed(children - scouted)
        if self._raw.is_exact and not self._guide:
            self._condense(self._raw)
        best = min(map(self._champion, self._islands), key=lambda pair: pair[0])[1]
        nodes = self._law.equation.nodes if self._law else best.size
        sizes = [member.size for island in self._islands for member in island.members]
        self._latest = Generation(self._judge.rmse(best.error), nodes, float(np.mean(sizes)))
        return self._latest

    @np.errstate(all="ignore")
    def peek(self) -> tuple[Equation, Front]:
        fronts = [(member, island.sample.units) for island in self._islands for member in island.front()]
        return self._judge.choose((self._judge.glance(*entry) for entry in fronts), final=False)

    @np.errstate(all="ignore")
    def finish(self) -> tuple[Equation, Front]:
        finalists = [
            (member, island.sample.units) for island in self._islands for member in self._finalists(island)
        ]
        validated = [self._judge.validate(*entry) for entry in finalists]
        return self._judge.choose([self._law, *validated], final=True)

    def _finalists(self, island: Island) -> list[Member]:
        """Return the members that more rows might put on the front, and short ones, which cost little."""
        sure = [island.best, *(member for member in island.front() if member.size < 30)]

        def is_close(member: Member) -> bool:
            bar = min(other.bar(member.size) for other in self._islands)
            return self._breeding.exact < member.fitness < 1.02 * bar

        return [member for member in island.members if member in sure or is_close(member)]

    def _begin(self) -> None:
        ground, guide = self._ground, None
        caution = Caution(self._values["shrinkage"], self._values["stiffness"])
        self._scout = Scout(ground.scouting_sample(), self._breeding, self._rng)
        # A relation takes about as long as two other children.
        children = round(0.35 * self._values["population_size"])
        self._finds = Reduction(self._scout.island.sample, self._breeding, children, self._rng).generations()
        # On a wide table the openings seldom pay, so they wait until a first equation has been shown.
        if not self._ground.is_wide:
            self._scout.open()
        self._plant(self._scout.island)
        if caution.shrinkage and ground.groups is not None and is_scan(ground.rows, ground.groups):
            sample = ground.sample(ground.rows, ground.standard)
            guide = make_guide(sample, ground.groups, caution, self._all_rows, self._rng)
        self._settle(guide)

    def _settle(self, guide: Guide | None) -> None:
        """Found the two islands, on the guide's rows or on the measured ones."""
        ground, breeding, self._guide = self._ground, self._breeding, guide
        self._judge = Judge(ground, guide, breeding, self._values["parsimony_coefficient"])
        self._migrated: WeakSet[Member] = WeakSet()
        rows = self._judge.rows.subset(self._values["search_rows"], self._rng)
        centred = ground.tame if guide else ground.standard
        self._raw = Island(ground.sample(rows, ground.raw), breeding, self._rng)
        self._standard = Island(ground.sample(rows, centred), breeding, self._rng)
        self._islands = (self._raw, self._standard)
        for island in self._islands:
            self._plant(island)
            if not self._scout.island.is_exact:
                # A guide is a long sum, but measurements are often fitted best by functions of short ones.
                for terms in (3, 6, min(breeding.max_size // 2, 40)) if guide else (3, 6):
                    island.plant_sum(terms)

    def _plant(self, island: Island) -> None:
        for form in self._starts:
            with suppress(*FAILURES):
                island.plant(island.sample.units.adopt(form, self._ground.users))

    def _seek_laws(self, children: int) -> None:
        """Scout among the inputs, but mostly in fewer variables while there is a view to try."""
        finds = None if self._ground.is_wide or self._is_sure() else next(self._finds, None)
        self._scout.search(children if finds is None else round(0.25 * children))
        for form in finds or ():
            self._scout.island.attempt(partial(simplify, form, self._ground.raw.grammar))

    def _breed(self, children: int) -> None:
        """Breed on both islands, mostly on the one that is ahead."""
        # On a wide table the raw island has a head start from the scout, but standardised inputs go further.
        lead = self._champion(self._standard)[0] - self._champion(self._raw)[0]
        ahead, behind = (
            self._islands if lead > (0.25 if self._ground.is_wide else 0.0) else self._islands[::-1]
        )
        if self._guide:
            # A guide is a quadratic of standardised inputs.
            ahead = behind = self._standard
        # An exact form ends the breeding, unless condensing has shown that it is too long or does not validate.
        done = self._raw.is_exact and not self._guide and (self._law or not self._law_age)
        for child in range(0 if done else children):
            (behind if child % 8 == 7 else ahead).breed()
        self._migrate(self._standard)

    def _champion(self, island: Island) -> tuple[float, Member]:
        """Return the score and the member that the island would put forward now."""
        centred = island.sample.units.centred
        allowed = [member for member in island.front() if member.size <= self._breeding.max_size]
        scored = [(self._judge.score(member.fitness, member.size, centred), member) for member in allowed]
        return min(scored, key=lambda pair: pair[0])

    def _migrate(self, source: Island) -> None:
        """Offer the new members of an island's front to the raw island, where they look promising."""
        raw, units = self._raw, source.sample.units
        for member in source.front():
            if member in self._migrated or (units.centred and member.size > 25 and member.error > CLEAN):
                continue
            self._migrated.add(member)
            with suppress(*FAILURES):
                form = raw.sample.units.adopt(member.form, units)
                error = np.square(Tape(form).residuals(raw.sample.table)).sum()
                if error < 1.3 * raw.bar(member.size) or member.error < CLEAN:
                    raw.develop(form)
                    if units.centred:
                        raw.develop(expanded(form, raw.sample.units.grammar))

    def _has_a_law_beaten(self, guide: Guide) -> bool:
        """Whether the scout has a form with few constants that does far better on unseen groups."""
        sample = self._scout.island.sample
        for member in self._scout.island.front():
            tape = Tape(member.form).hold_ones()
            if np.count_nonzero(tape.free) <= max(2, len(sample.bounds) // 2) or member.error < CLEAN:
                with suppress(*FAILURES):
                    folds = fold_errors(tape.linearise(sample.table), sample.bounds)
                    error = folds.sum() * (sample.units.target / self._ground.raw.target) ** 2
                    return bool(error < max(0.2 * guide.unseen_error, 0.5 * guide.training_error))
        return False

    def _condense(self, island: Island) -> None:
        """Look for shorter ways to write an exact form, and keep the shortest that validates."""
        self._law_age += 1
        is_fresh = self._law is None or self._law_age < 4 or island.best.size != self._condensed_size
        for _ in range(6 * island.best.size if is_fresh and island.best.size > 3 else 0):
            island.condense()
        self._condensed_size = island.best.size
        for member in [member for member in island.members[:6] if member.error <= self._breeding.exact]:
            law = self._judge.validate(member, island.sample.units)
            shorter = law and (self._law is None or law.equation.nodes < self._law.equation.nodes)
            holds = law and shorter and law.folds.sum() <= self._breeding.exact
            if law and holds and self._ground.has_every_value(law.equation):
                self._law, self._law_age = law, 0
