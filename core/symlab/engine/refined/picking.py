"""From the hall of fame to equations in the user's units: the pick, the front around it, and its rivals."""

import math
from bisect import insort
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import FrontPoint, Outcome
from symlab.engine.refined.candidate import FAILURES, Candidate, Scoring
from symlab.engine.refined.constraints.obeying import RuleConstraint
from symlab.engine.refined.hall_of_fame import HallOfFame
from symlab.engine.refined.linearisation import validation_errors
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import PRIOR
from symlab.engine.refined.writing import Writer
from symlab.errors import InputError
from symlab.expression.terms import signed_summands
from symlab.fitting.tape import FormTape
from symlab.model import Equation

_MOST_RIVALS, _MOST_EXACT_FINALISTS, _MOST_POLISHED, _MOST_REPAIRED = 3, 6, 10, 3
# Besides the front, a member is a finalist if its score is within so many nats of the leader's.
_CLOSE = 8.0


class Picker:
    """Chooses among a search's candidates.

    The pick has a value on every row of `X`, those that the search left out too. `rmse` gives a candidate's error in
    the user's units.
    """

    def __init__(
        self,
        search: SearchLoop,
        writer: Writer,
        rules: RuleConstraint | None,
        X: Floats,
        rmse: Callable[[Candidate], float],
    ) -> None:
        self._search, self._writer, self._rules, self._X, self._rmse = search, writer, rules, X, rmse

    def preview(self) -> Outcome:
        """Return the leader and the front as the search has scored them."""
        members = sorted(_finalists(self._search.hall), key=lambda member: member.score)
        written = [(each, found) for each in members if (found := self._written(each))]
        pick, equation = written[0] if written else (members[0], self._writer.sketch(members[0]))
        return self._outcome(pick, equation, written[1:])

    def choose(self, judged: Rows) -> Outcome:
        """Refit the finalists on the judged rows, and return the best that can be finished and obeys the rules."""
        rules, (free, scorer) = self._rules, self._ranked(judged)
        order = _in_order(free, lambda each: each.score + self._rule_penalty(each)) if rules else free
        # A repaired equation comes back to wait for its turn, with the score that the repair has left it.
        waiting: list[tuple[Candidate, Equation | None]] = [(each, None) for each in order]
        while waiting:
            pick, equation = waiting.pop(0)
            if not (equation := equation or self._finished(pick)):
                continue
            if not rules or rules.admits(equation):
                pick = pick if pick.is_exact else replace(pick, error=_error(equation, pick.rows))
                others = [
                    (each, found) for each, mended in waiting if (found := mended or self._written(each))
                ]
                if not rules:
                    return self._outcome(pick, equation, others)
                outcome = self._outcome(pick, equation, [entry for entry in others if rules.admits(entry[1])])
                excess = scorer(pick) - free[0].score
                return outcome._replace(remarks=rules.remarks(self._writer.sketch(free[0]), excess))
            if mended := rules.repaired(equation):
                insort(
                    waiting,
                    (self._as_candidate(mended, pick, scorer), mended),
                    key=lambda each: each[0].score,
                )
        if rules:
            raise rules.failure(self._writer.sketch((free or [self._search.hall.leader])[0]))
        raise InputError(
            "No equation was found that has a value on every row. Cut rows, or change the template."
        )

    def _ranked(self, judged: Rows) -> tuple[list[Candidate], Scoring]:
        """Return the finalists, refused ones too, in the order in which they are to be picked, and their scorer."""
        search, members = self._search, []
        for member in (*_finalists(search.hall), *search.refused.members[:_MOST_REPAIRED]):
            with suppress(*FAILURES):
                is_judged = judged.count == search.rows.count
                members.append(
                    member if is_judged else search.fitter.refit(member, judged.in_scales(member.rows.scales))
                )
        entrants, leniency = self._writer.entrants(members, search.plan.max_nodes)
        scorer = replace(search.plan.scorer, leniency=leniency)
        order = _in_order(entrants, scorer)
        for place, entrant in enumerate(order[:_MOST_POLISHED]):
            if entrant.is_exact or entrant.score < order[0].score + 2 * _CLOSE:
                with suppress(*FAILURES):
                    order[place] = self._writer.polished(entrant)
        return _in_order(order, scorer), scorer

    def _rule_penalty(self, candidate: Candidate) -> float:
        """A form that a rule refuses keeps its place until it is known what its repair costs."""
        with suppress(*FAILURES):
            penalty = self._rules.penalty(self._writer.sketch(candidate)) if self._rules else 0.0
            return penalty if penalty < math.inf else 0.0
        return math.inf

    def _written(self, candidate: Candidate) -> Equation | None:
        with suppress(*FAILURES):
            if (equation := self._writer.equation(candidate)).nodes <= self._search.plan.max_nodes:
                return equation
        return None

    def _finished(self, candidate: Candidate) -> Equation | None:
        most = self._search.plan.max_nodes
        with suppress(*FAILURES):
            for equation in self._writer.finished(candidate, most):
                if equation.nodes <= most and np.isfinite(equation.predict(self._X)).all():
                    return equation
        return None

    def _outcome(
        self, pick: Candidate, equation: Equation, others: list[tuple[Candidate, Equation]]
    ) -> Outcome:
        """Return the front and the rivals around the pick, whose final form is `equation`. `others` are by score."""

        def error(candidate: Candidate) -> float:
            return max(candidate.error, candidate.rows.exact)

        # Whatever is both shorter and closer on training rows has lost on other grounds.
        standing = [
            (each, found)
            for each, found in others
            if found.nodes != equation.nodes and (error(each) > error(pick)) == (found.nodes < equation.nodes)
        ]
        front: list[tuple[Candidate, Equation]] = []
        for entry in sorted(
            [(pick, equation), *standing], key=lambda entry: (entry[1].nodes, entry[0].error)
        ):
            if not front or entry[0] is pick or error(entry[0]) < error(front[-1][0]):
                front.append(entry)
        rivals = {_outline(equation): (pick, equation)}
        for each, found in others if not pick.is_exact else ():
            is_new = all(abs(each.error / rival.error - 1) > 1e-3 for rival, _ in rivals.values())
            if is_new and not _has_a_vanished_term(found) and each.score < pick.score + PRIOR.rivalry:
                rivals.setdefault(_outline(found), (each, found))
        closest = list(rivals.values())[1 : 1 + _MOST_RIVALS]
        return Outcome(
            equation,
            tuple(FrontPoint(found, self._rmse(each), each.score - pick.score) for each, found in front),
            tuple(found for _, found in closest),
            rival_excess=tuple(each.score - pick.score for each, _ in closest),
        )

    def _as_candidate(self, mended: Equation, former: Candidate, scorer: Scoring) -> Candidate:
        """Return a candidate with the error that it has once repaired, and the length of any term that was added."""
        error, added = _error(mended, former.rows), max(mended.nodes - former.size, 0)
        validation = error * (former.validation / former.error if former.error else 1.0)
        changed = replace(former, error=error, validation=validation, length=former.length + 2 * added)
        return replace(changed, score=scorer(changed))


def _error(equation: Equation, rows: Rows) -> float:
    predicted = equation.predict(rows.scales.columns(rows.X)[:, : len(equation.columns)])
    return rows.cost.misfit(rows.residuals(predicted / rows.scales.target))


def _finalists(hall: HallOfFame) -> list[Candidate]:
    """Return the front, and the members that more rows or another prior might put ahead of the leader."""
    exact = [member for member in hall.members if member.is_exact][:_MOST_EXACT_FINALISTS]
    close = [m for m in hall.members if m.score < hall.leader.score + _CLOSE and not m.is_exact]
    return list(dict.fromkeys([hall.leader, *exact, *close, *hall.front()]))


def _in_order(candidates: Iterable[Candidate], scorer: Callable[[Candidate], float]) -> list[Candidate]:
    """Return them in the order in which they are to be picked.

    That is by score. Under groups, the shortest that is as good as the best on left-out ones comes first.
    """
    order = sorted((replace(each, score=scorer(each)) for each in candidates), key=lambda each: each.score)
    order = [each for each in order if each.score < math.inf]
    if order and order[0].rows.grouped and isinstance(order[0].form, tuple) and not order[0].is_exact:
        equals = [other for other in order if other is order[0] or _is_as_good(other, order[0])]
        order.insert(0, order.pop(order.index(min(equals, key=lambda other: other.size))))
    return order


def _is_as_good(other: Candidate, best: Candidate) -> bool:
    """Whether it is within a fifth of the best, and within one standard error of it, group by group."""
    if other.size >= best.size or other.validation > 1.2 * best.validation:
        return False

    def by_group(candidate: Candidate) -> np.ndarray:
        rows, tape = candidate.rows, FormTape(candidate.form).hold_ones()
        errors = validation_errors(tape, rows.cost, rows.bounds, candidate.error)
        return errors * candidate.validation / errors.sum()

    excess = by_group(other) - by_group(best)
    return bool(excess.sum() <= np.std(excess, ddof=1) * math.sqrt(len(excess)))


def _has_a_vanished_term(equation: Equation) -> bool:
    """Whether a factor was rounded to zero, which leaves a shorter form in disguise."""
    terms = [term.postfix for term in signed_summands(equation.program)]
    return any(term[0] == 0.0 and isinstance(term[0], float) for term in terms[1:])


def _outline(equation: Equation) -> tuple[str, ...]:
    """Return its operators and variables, which forms that differ only in their constants share."""
    postfix = equation.program.postfix
    powers = [node for node, after in pairwise(postfix) if after == "pow" and isinstance(node, float)]
    parts = ["add" if n == "sub" else n for n in postfix if not isinstance(n, float) and n != "neg"]
    return tuple(sorted(map(str, parts + [power for power in powers if not power % 0.5])))
