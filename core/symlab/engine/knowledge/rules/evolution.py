"""A search under rules. Most true laws obey them anyway, so the search is bound only once its best form does not."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from symlab.engine.knowledge.drafts import form_of
from symlab.engine.knowledge.judge import digits, equivalent_rmse
from symlab.engine.knowledge.outcomes import Contender, outcome_of
from symlab.engine.method import Evolution, Generation, Outcome, Recipe
from symlab.engine.refined.constraints.domain import Box
from symlab.engine.refined.constraints.repair import assessed, repaired, with_terms_in
from symlab.engine.refined.constraints.rules import FINITE, Rule, programs_by_group
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.linearisation import inverse_root
from symlab.engine.refined.population import FAILURES
from symlab.engine.refined.selection.description import structure_length
from symlab.errors import InputError
from symlab.expression.algebra import Grammar
from symlab.expression.program import Program
from symlab.fitting.formulas.observations import Observations
from symlab.model import Equation

# What it costs, in nats, to turn back or change sign in a part of the domain where no row shows it.
_SURPRISE = 10.0
# The rows contradict a rule if obeying it takes this many nats more.
_CONTRADICTION = 25.0
# The free search has this many generations to come round by itself.
_GRACE = 2
_MOST_STARTS, _MOST_REPAIRED, _MOST_ROWS, _ROUNDING = 4, 3, 20_000, 1e-9


class RuledEvolution:
    """`start` begins a search with a recipe. `observed` has the problem's rows."""

    def __init__(
        self, start: Callable[[Recipe], Evolution], recipe: Recipe, known: Known, observed: Observations
    ) -> None:
        assert known.rules is not None
        self._start, self._recipe, self._rules = start, recipe, (rules := known.rules)
        self._takes_any_form = known.is_bare and known.dimensions is None
        self._measured = Box(observed.X.min(axis=0), observed.X.max(axis=0))
        self._observed = observed[:: -(-len(observed) // _MOST_ROWS)]
        self._least_level = 0.0 if any(rule.kind == "positive" for rule in rules.listed) else -math.inf
        # The steps are the same whatever the patience, so that a fit can be replayed.
        self._patient = replace(recipe, values={**recipe.values, "patience": 1.0})
        self._free = start(self._patient)
        self._bound: Evolution | None = None
        # What the free search ended with, once it has.
        self._ended: Outcome | None = None
        self._obeys, self._generations, self._first_settled = False, 0, math.inf

    @property
    def solved(self) -> bool:
        if not self._is_settled:
            return False
        values = self._recipe.values
        is_exact = self._latest.fitness <= values["stopping_criteria"] * self._observed.measurements.y.std()
        return is_exact or self._generations >= self._first_settled * (values["patience"] or math.inf)

    @property
    def _is_settled(self) -> bool:
        return self._ended is not None and (self._obeys or bool(self._bound and self._bound.solved))

    @np.errstate(all="ignore")
    def step(self) -> Generation:
        self._generations += 1
        if self._ended is None or self._obeys:
            self._latest = self._free.step()
            self._ended = self._free.finish() if self._free.solved else None
            pick = (self._ended or self._free.peek()).equation
            self._obeys = self._is_fine(pick, thorough=self._ended is not None)
        if not self._obeys and (self._ended is not None or self._generations > _GRACE):
            self._bound = self._bound or self._bind()
            self._latest = self._bound.step()
        if self._is_settled:
            self._first_settled = min(self._first_settled, self._generations)
        return self._latest

    def _bind(self) -> Evolution:
        front = [point.equation for point in (self._ended or self._free.peek()).front]
        # One that was counted from an origin of its own may overflow in raw values.
        starts = [each for each in front[-_MOST_STARTS:] if not each.scaling and self._rules.admits(each)]
        return self._start(
            replace(self._patient, starts=(*self._recipe.starts, *starts), admits=self._admits)
        )

    @np.errstate(all="ignore")
    def peek(self) -> Outcome:
        return self._bound.peek() if self._bound and not self._obeys else self._ended or self._free.peek()

    @np.errstate(all="ignore")
    def finish(self) -> Outcome:
        """Return only equations that pass the thorough test, or explain that none does."""
        free, rules = self._ended or self._free.finish(), self._rules
        if self._is_fine(free.equation, thorough=True):
            front = (p for p in free.front if p.equation == free.equation or not rules.broken(p.equation))
            return free._replace(
                front=tuple(front), rivals=tuple(e for e in free.rivals if not rules.broken(e))
            )
        outcomes = [free, *([self._bound.finish()] if self._bound else [])]
        others = (each for o in outcomes for each in (*o.rivals, *(point.equation for point in o.front)))
        equations = dict.fromkeys([*(outcome.equation for outcome in outcomes), *others])
        # Under groups, a longer form than a search's pick has lost on left-out ones.
        longest = max(outcome.equation.nodes for outcome in outcomes)
        entries = self._entries(equation for equation in equations if equation.nodes <= longest)
        if self._takes_any_form:
            level = max(float(self._observed.measurements.y.mean()), self._least_level)
            entries += self._entries([Equation(Program.constant(level), free.equation.columns)])
            asked = {rule.number for rule in rules.listed if rule.kind == "uses"}
            if not free.equation.levels and (lacking := sorted(asked - {*free.equation.program.variables})):
                with suppress(*FAILURES):
                    noise = self._recipe.knowledge.noise
                    entries += self._entries([with_terms_in(lacking, free.equation, self._observed, noise)])
        mended = self._entries(
            filter(None, (self._repaired(entry.equation) for entry in entries[:_MOST_REPAIRED]))
        )
        ranked, broken = sorted(entries + mended, key=lambda entry: entry.length), rules.broken(free.equation)
        for place, entry in enumerate(ranked):
            if entry.equation.nodes <= max(longest, self._recipe.values["max_nodes"]) and not rules.broken(
                entry.equation
            ):
                outcome = outcome_of(entry, ranked[place + 1 :], lambda each: not rules.broken(each))
                return outcome._replace(remarks=_remarks(broken, entry.length - ranked[0].length))
        raise InputError(
            f'No equation was found that obeys every rule: the best one breaks "{(broken or FINITE).text}". '
            "Check the rules and the domain, or search for longer."
        )

    def _is_fine(self, equation: Equation, thorough: bool) -> bool:
        return not self._rules.broken(equation, thorough) and not self._rules.surprises(
            equation, self._measured
        )

    def _admits(self, equation: Equation) -> bool:
        return self._rules.admits(equation) and (not self._recipe.admits or self._recipe.admits(equation))

    def _repaired(self, equation: Equation) -> Equation | None:
        """The constants of a calibration in standardised inputs are shrunk on purpose, so they are not refitted."""
        if self._rules.broken(equation) and not (equation.scaling and self._observed.groups is not None):
            with suppress(*FAILURES):
                return repaired(equation, self._rules, self._observed, self._recipe.knowledge.noise)
        return None

    def _entries(self, equations: Iterable[Equation]) -> list[Contender]:
        """Return the equations with their parameters, the briefest first."""
        entries, y = [], self._observed.measurements.y
        for equation in equations:
            with suppress(*FAILURES):
                equation, tape, found = assessed(equation, self._observed, self._recipe.knowledge.noise)
                error = max(
                    equivalent_rmse(found.length, len(y)), _ROUNDING * float(np.median(np.abs(y))), 1e-300
                )
                length = len(y) * math.log(error) + _structure_length(equation)
                if len(tape.linear):
                    variance = 1.0 if found.noise.is_known else tape.misfit(found.cost) / len(y)
                    errors = inverse_root(tape.information(found.cost) / variance).diagonal()
                    length += float(digits(tape.parameters, errors).sum())
                if math.isfinite(length + found.length):
                    entries.append(
                        Contender(
                            equation,
                            error,
                            length + _SURPRISE * self._rules.surprises(equation, self._measured),
                        )
                    )
        return sorted(entries, key=lambda entry: entry.length)


def _remarks(broken: Rule | None, excess_length: float) -> tuple[str, ...]:
    """Return what to say of the rule that the best free equation broke, if obeying takes so many nats more."""
    if broken and broken.kind != "uses" and excess_length > _CONTRADICTION:
        return (f'An equation that breaks the rule "{broken.text}" fits the rows far better.',)
    if broken and broken.kind == "uses" and excess_length > 0:
        return (
            f'The rows do not call for the rule "{broken.text}", so what it added may fit only their noise.',
        )
    return ()


def _structure_length(equation: Equation) -> float:
    plain = Equation(next(programs_by_group(equation)), equation.columns)
    grammar = Grammar(frozenset(), frozenset(), equation.definitions)
    return structure_length(form_of(plain, grammar), len(equation.columns))
