"""Views of a hole: smaller problems for the loop, and the way back from their forms to forms of the columns."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.constraints.units.forms import Completion, in_columns
from symlab.engine.refined.constraints.units.likely import likely_bases, product_values
from symlab.engine.refined.knowledge import Known
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.templates.drafts import Origin
from symlab.engine.refined.templates.holes import Targets
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.forms import Factor, Sum, Term, alone, renumbered, substituted
from symlab.expression.operators import OPERATORS
from symlab.expression.rewriting import shortest
from symlab.expression.terms import as_program

_LONGEST_REWRITTEN = 40


@dataclass(eq=False)
class HoleView:
    """`back` turns a form of the view's inputs into one of the columns. `score` is that of its best find."""

    search: SearchLoop
    back: Callable[[Sum], Sum]
    score: float = math.inf
    _reported: set[Candidate] = field(default_factory=set)

    def new_forms(self) -> Iterator[Sum]:
        """Yield the forms that it has not yielded before: the promising ones, and at its end the shorter ones too."""
        hall = self.search.hall
        shorter = [member for member in hall.front() if member.size < hall.leader.size]
        for member in (*hall.promising(), *shorter[: 4 if self.search.is_finished else 1]):
            if member not in self._reported:
                self._reported.add(member)
                with suppress(*FAILURES):
                    yield self.back(_in_given_units(member))


def _in_given_units(member: Candidate) -> Sum:
    """A column that is far from zero stays counted from its origin."""
    scales = member.rows.scales
    written = scales.raw if scales.standard else scales.written
    form, origins = written.adopt(member.form, scales), written.center.tolist()
    if not any(origins):
        return form
    return substituted(form, lambda i: alone(Factor(i)) + (Term(Origin(-origins[i])),) * bool(origins[i]))


def hole_views(
    known: Known,
    hole: int,
    targets: Targets,
    grammar: Grammar,
    start: Callable[[Floats, Targets], SearchLoop],
) -> Iterator[HoleView]:
    """Yield the view of the hole's own features, and under the rule "units" those of dimensionless groups.

    Under that rule, only those forms of the features count that the physical constants can make consistent.
    """
    features = list(known.template.holes[hole] or ())
    grammar = replace(grammar, functions=frozenset(OPERATORS))

    def short(form: Sum) -> Sum:
        form = simplify(form, grammar)
        return shortest(form, grammar) if as_program(form).nodes <= _LONGEST_REWRITTEN else form

    def from_features(form: Sum) -> Sum:
        form = renumbered(form, dict(enumerate(features)))
        if known.dimensions is None or known.wanted is None:
            return form
        completion = Completion(known.dimensions, known.constant_columns, list(known.constants.values()))
        return short(completion.completed(form, known.wanted[hole]))

    chosen = [] if known.dimensions is None else likely_bases(known, hole, targets.X, targets.values)
    if chosen and not chosen[0].groups:
        return
    for basis in chosen:
        with suppress(*FAILURES):
            X = np.column_stack([product_values(group, targets.X) for group in basis.groups])
            inner = start(X, targets.over(product_values(basis.prefix, targets.X)))
            yield HoleView(inner, lambda form, basis=basis: short(in_columns(form, basis)))  # type: ignore[misc]
    with suppress(*FAILURES):
        yield HoleView(start(targets.X[:, features], targets), from_features)
