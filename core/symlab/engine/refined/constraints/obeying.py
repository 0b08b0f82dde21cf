"""Rules as a constraint on the loop: it refuses the candidates that break one, and repairs the best of those."""

import math
from contextlib import suppress
from dataclasses import replace

from symlab.engine.refined.candidate import FAILURES
from symlab.engine.refined.constraints.domain import Box
from symlab.engine.refined.constraints.repair import repaired, with_terms_in
from symlab.engine.refined.constraints.rules import FINITE, RuleSet
from symlab.engine.refined.noise import NoiseOfRows
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.fitting.formulas.observations import Observations
from symlab.model import Equation

# What it costs, in nats, to turn back or change sign where no row shows it, or to lack a column that is asked for.
_SURPRISE = 10.0
# The rows contradict a rule if obeying it takes this many nats more.
_CONTRADICTION = 25.0
_MOST_ROWS = 20_000


class RuleConstraint:
    """If the form `is_free`, as it is without a template, a term may be added to it or a constant take its place."""

    def __init__(self, rules: RuleSet, observed: Observations, is_free: bool, noise: NoiseOfRows) -> None:
        self._rules, self._is_free, self._noise = rules, is_free, noise
        self._measured = Box(observed.X.min(axis=0), observed.X.max(axis=0))
        self._observed = observed[:: -(-len(observed) // _MOST_ROWS)]
        self._asked = {rule.number for rule in rules.listed if rule.kind == "uses"}
        self._shaping = replace(rules, listed=tuple(rule for rule in rules.listed if rule.kind != "uses"))

    def penalty(self, equation: Equation) -> float:
        """Return the nats that an equation loses, at a glance. They are infinite if it is refused."""
        if not self._shaping.admits(equation):
            return math.inf
        domain, measured = self._rules.domain, self._measured
        is_wider = (domain.low < measured.low).any() or (domain.high > measured.high).any()
        faults = len(self._asked.difference(equation.program.variables))
        return _SURPRISE * (faults + bool(is_wider and self._rules.surprises(equation, measured)))

    def admits(self, equation: Equation) -> bool:
        """Whether it obeys every rule, by the thorough test."""
        return self._rules.broken(equation) is None

    def repaired(self, equation: Equation) -> Equation | None:
        """Return a like equation that obeys: with a term in each column that it lacks, or a parameter held back."""
        lacking = sorted(self._asked.difference(equation.program.variables))
        with suppress(*FAILURES, InputError):
            if self._is_free and not equation.variables and equation.predict(self._observed.X[:1])[0] < 0:
                equation = replace(equation.with_program(Program.constant(0)), noise=equation.noise)
            if self._is_free and lacking:
                equation = with_terms_in(lacking, equation, self._observed, self._noise)
            if self.admits(equation):
                return equation
            # The constants of a calibration in standardised inputs are shrunk on purpose, so they are not refitted.
            if not (equation.scaling and self._observed.groups is not None):
                return repaired(equation, self._rules, self._observed, self._noise)
        return None

    def remarks(self, free: Equation, excess: float) -> tuple[str, ...]:
        """Return what to say of the rule that the best `free` equation breaks, if obeying takes so many nats more."""
        broken = self._rules.broken(free)
        if broken and broken.kind != "uses" and excess > _CONTRADICTION:
            return (f'An equation that breaks the rule "{broken.text}" fits the rows far better.',)
        if broken and broken.kind == "uses" and excess > 0:
            return (
                f'The rows do not call for the rule "{broken.text}", so what it added may fit only their noise.',
            )
        return ()

    def failure(self, best: Equation) -> InputError:
        """Return the error for a search in which nothing obeys."""
        return InputError(
            "No equation was found that obeys every rule: the best one breaks "
            f'"{(self._rules.broken(best) or FINITE).text}". Check the rules and the domain, or search for longer.'
        )
