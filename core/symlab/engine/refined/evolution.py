"""One refined fit: a scout and two islands, one on raw inputs and one on standardised inputs."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.engine.method import Front, Generation, Problem, Recipe
from symlab.engine.refined.algebra import expanded
from symlab.engine.refined.choice import Candidate, Judge
from symlab.engine.refined.forms import Sum
from symlab.engine.refined.ground import Ground
from symlab.engine.refined.guide import Guide, is_scan, make_guide
from symlab.engine.refined.island import FAILURES, Breeding, Island, Member
from symlab.engine.refined.linear import fold_errors
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.scout import Scout
from symlab.engine.refined.tape import Tape
from symlab.engine.refined.units import Units
from symlab.model import Equation

# Mean squared errors over the target's variance: what rounding the search's rows leaves, and the most at
# which constants are tidied.
_ROUNDING, _CLEAN = 1e-15, 1e-8
# A law may need this many more nodes until its constants have been tidied to 1.
_SPARE_NODES = 10
_MOST_SCOUT_NODES = 50
# The textbook has few laws of more inputs than this.
_LAW_COLUMNS = 10


class RefinedEvolution:
    def __init__(self, problem: Problem, recipe: Recipe, seed: int) -> None:
        self._values, self._rng = recipe.values, np.random.default_rng(seed)
        exact = max(self._values["stopping_criteria"] ** 2, _ROUNDING)
        self._breeding = Breeding(self._values["max_nodes"], self._values["p_crossover"], exact)
        self._seen: set[Member] = set()
        self._equations: dict[Member, Equation | None] = {}
        self._law: Equation | None = None
        self._law_age = 0
        with np.errstate(all="ignore"):
            self._ground = Ground(problem, recipe, 4 * self._values["search_rows"], self._rng)
            self._starts = [form for start in recipe.starts for form in self._ground.start_forms(start)]
        self._guide: Guide | None = None
        self._islands: list[Island] = []

    @property
    def solved(self) -> bool:
        # A long exact form may be a very good approximation, so it waits for a shorter one.
        waited = self._law is not None and self._law_age >= self._law.nodes // 16
        return waited and self._values["stopping_criteria"] > 0

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        if not self._islands:
            self._begin()
        children = self._values["population_size"]
        columns = len(self._scout.island.sample.ranked)
        scouted = round(children * (0.7 if columns <= _LAW_COLUMNS else 0.1))
        if columns:
            self._scout.search(scouted)
            self._migrate(self._scout.island)
            self._breed(children - scouted)
        if self._guide and self._has_a_law_beaten(self._guide):
            self._settle(None)
        self._note_law()
        return self._generation()

    @np.errstate(all="ignore")
    def peek(self) -> tuple[Equation, Front]:
        candidates = [
            self._candidate(self._equation(member, island), member.error, np.array([member.fitness]), 1.0)
            for island in self._islands
            for member in island.front()
        ]
        return self._choose(candidates)

    @np.errstate(all="ignore")
    def finish(self) -> tuple[Equation, Front]:
        candidates = []
        for island in self._islands:
            sample = self._ground.sample(self._last_rows, island.sample.units)
            for member in island.members:
                if member.fitness <= 1.02 * min(other.bar(member.nodes) for other in self._islands) or (
                    member.nodes < 20 and member.fitness == island.bar(member.nodes)
                ):
                    with suppress(*FAILURES):
                        candidates.append(self._validated(member, sample))
        return self._choose(candidates)

    def _begin(self) -> None:
        ground, nodes = self._ground, min(self._breeding.max_nodes + _SPARE_NODES, _MOST_SCOUT_NODES)
        self._scout = Scout(ground.scouting_sample(), replace(self._breeding, max_nodes=nodes), self._rng)
        guide, standard = None, ground.sample(ground.rows, ground.standard)
        shrinkage, count = self._values["shrinkage"], 4 * self._values["search_rows"]
        if (
            ground.groups is not None
            and shrinkage
            and is_scan(ground.rows, ground.groups)
            and len(standard.ranked)
        ):
            guide = make_guide(standard, ground.groups, shrinkage, count, self._rng)
        self._settle(guide)
        self._plant(self._scout.island)

    def _settle(self, guide: Guide | None) -> None:
        """Found the two islands, on the guide's rows or on the measured ones."""
        ground = self._ground
        self._guide, self._last_rows = guide, guide.rows if guide else ground.rows
        rows = self._last_rows.subset(self._values["search_rows"], self._rng)
        roomy = replace(self._breeding, max_nodes=self._breeding.max_nodes + _SPARE_NODES)
        self._islands = [
            Island(ground.sample(rows, ground.raw), roomy, self._rng),
            Island(ground.sample(rows, ground.standard), self._breeding, self._rng),
        ]
        size = len(ground.rows.y)
        self._judge = Judge(ground.raw.target, size, self._values["parsimony_coefficient"], rows.grouped)
        self._seen.clear()
        for island in self._islands:
            self._plant(island)
        self._migrate(self._scout.island)

    def _plant(self, island: Island) -> None:
        for form, units in self._starts:
            if units.centred == island.sample.units.centred:
                island.plant(island.sample.units.adopt(form, units))

    def _breed(self, children: int) -> None:
        leader, other = sorted(self._islands, key=lambda island: self._leader(island)[0])
        for child in range(children):
            (other if child % 6 == 5 else leader).breed(0.6)
        self._migrate(self._islands[1])

    def _leader(self, island: Island) -> tuple[float, Member]:
        """Return the score and the member that the island would put forward now."""
        floor, centred = self._guide.unseen_error if self._guide else 0.0, island.sample.units.centred
        allowed = [member for member in island.front() if member.nodes <= self._breeding.max_nodes]
        scored = [
            (self._judge.score(member.fitness + floor, member.nodes, centred), member) for member in allowed
        ]
        return min(scored, key=lambda pair: pair[0])

    def _migrate(self, source: Island) -> None:
        """Offer the new members of an island's front to the raw island, where they look promising."""
        raw, units = self._islands[0], source.sample.units
        for member in source.front():
            if member not in self._seen:
                self._seen.add(member)
                with suppress(*FAILURES):
                    form = raw.sample.units.adopt(member.form, units)
                    error = float(np.square(Tape(form).residuals(raw.sample.table)).sum())
                    if (
                        error <= (0.7 if units.centred else 1.3) * raw.bar(member.nodes)
                        or member.error < _CLEAN
                    ):
                        raw.develop(form)
                        if units.centred:
                            raw.develop(expanded(form, raw.sample.units.grammar))

    def _has_a_law_beaten(self, guide: Guide) -> bool:
        """Whether the scout has a form with few constants that does far better on unseen groups."""
        ground, scout = self._ground, self._scout.island
        assert ground.groups is not None
        for member in scout.front():
            tape = Tape(ground.raw.adopt(member.form, scout.sample.units)).hold_ones()
            if np.count_nonzero(tape.free) <= max(2, (ground.groups.max() + 1) // 2):
                sample = ground.sample(ground.rows, ground.raw)
                tape.fit(sample.table, 4)
                with suppress(*FAILURES):
                    error = fold_errors(tape.linearise(sample.table), sample.bounds).sum()
                    return bool(error < min(0.25 * guide.unseen_error, guide.training_error))
        return False

    def _note_law(self) -> None:
        """Keep the shortest exact equation that validates, and count the generations it has stood."""
        self._law_age += 1
        raw = self._islands[0]
        if self._guide or raw.best.fitness > self._breeding.exact:
            return
        for _ in range(self._values["population_size"] * (self._law is None and len(raw.sample.ranked) > 0)):
            raw.breed(1.0)
        sample = self._ground.sample(self._last_rows, raw.sample.units)
        for member in [member for member in raw.members[:6] if member.fitness <= self._breeding.exact]:
            with suppress(*FAILURES):
                law = self._validated(member, sample)
                fits = law and law.folds.sum() <= self._breeding.exact
                if law and fits and (self._law is None or law.equation.nodes < self._law.nodes):
                    self._law, self._law_age = law.equation, 0

    def _generation(self) -> Generation:
        best = min(map(self._leader, self._islands), key=lambda pair: pair[0])[1]
        error = best.error + (self._guide.training_error if self._guide else 0.0)
        sizes = [member.nodes for island in self._islands for member in island.members]
        return Generation(
            self._judge.unit * math.sqrt(error), (self._law or best).nodes, float(np.mean(sizes))
        )

    def _equation(self, member: Member, island: Island) -> Equation | None:
        if member not in self._equations:
            self._equations[member] = self._written(member.form, island.sample.units, member.error)
        return self._equations[member]

    def _written(self, form: Sum, units: Units, error: float) -> Equation | None:
        with suppress(*FAILURES):
            return self._ground.equation(form, units, error < _CLEAN and not self._guide)
        return None

    def _validated(self, member: Member, sample: Sample) -> Candidate | None:
        """Refit a member on all the rows, and validate it by leaving out each fold."""
        tape = Tape(member.form).hold_ones()
        error = tape.fit(sample.table, 6)
        folds = fold_errors(tape.linearise(sample.table), sample.bounds)
        return self._candidate(self._written(tape.form, sample.units, error), error, folds, member.risk)

    def _candidate(
        self, equation: Equation | None, error: float, folds: np.ndarray, risk: float
    ) -> Candidate | None:
        if (
            equation is None
            or equation.nodes > self._breeding.max_nodes
            or not np.isfinite(folds.sum() + error)
        ):
            return None
        if self._guide:
            return Candidate(
                equation,
                error + self._guide.training_error,
                folds + self._guide.unseen_error / len(folds),
                risk,
            )
        if folds.sum() <= self._breeding.exact:
            return Candidate(equation, error, np.full(len(folds), self._breeding.exact / len(folds)), 1.0)
        return Candidate(equation, error, folds, risk)

    def _choose(self, candidates: list[Candidate | None]) -> tuple[Equation, Front]:
        return self._judge.choose([candidate for candidate in candidates if candidate])
