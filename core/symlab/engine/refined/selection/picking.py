"""From the populations' members to equations in the user's units: the front, and the pick from it."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import FrontPoint, Outcome
from symlab.engine.refined.calibration import Guide
from symlab.engine.refined.context import FitContext
from symlab.engine.refined.linearisation import validation_errors
from symlab.engine.refined.mutations.switches import place_switches
from symlab.engine.refined.population import FAILURES, Member, Population
from symlab.engine.refined.sample import Loss, Sample, SampledRows
from symlab.engine.refined.scales import Scales
from symlab.engine.refined.selection.description import description_length
from symlab.engine.refined.selection.writing import tidied
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.forms import Sum
from symlab.fitting.tape import FormTape
from symlab.model import Equation

# An equation strays this much further from its guide, in mean square, on unseen groups than on made-up rows.
_DRIFT = 3
_REFIT_ROUNDS = 10
# So many of the best finalists are tidied, if they are within so many nats of the best.
_MOST_TIDIED, _WORTH_TIDYING = 10, 16.0
_MOST_RIVALS = 3
_ROWS_TO_CHECK = 64


@dataclass(frozen=True, eq=False)
class Finalist:
    """A member as an equation. `form` is in the written `scales`, before any constant was snapped.

    `folds` is each group's share of its error on left-out groups, or else the error alone.
    """

    equation: Equation
    form: Sum
    scales: Scales
    error: float
    folds: Floats
    length: float
    outline: tuple = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "outline", tuple(sorted(map(str, _outline(self.equation)))))


class Selection:
    """Refits members on the judged rows, or on the guide's, and picks the one that describes them most briefly."""

    def __init__(self, context: FitContext, rows: SampledRows, loss: Loss, guide: Guide | None) -> None:
        self._context, self._loss = context, loss
        self._max_nodes, self._parsimony = (
            context.values["max_nodes"],
            context.values["parsimony_coefficient"],
        )
        self._rows = rows
        self._samples: dict[Scales, Sample] = {}
        self._glanced: WeakKeyDictionary[Member, Finalist | None] = WeakKeyDictionary()
        self.sample = self._sample(context.raw)
        # An equation that follows a guide has the guide's errors on top of its own.
        self._training, self._unseen = (0.0, 0.0)
        if guide:
            unit = self.sample.rmse(1.0) ** 2
            self._training, self._unseen = guide.training_error / unit, guide.unseen_error / unit / _DRIFT

    def score(self, validation: float, length: float, nodes: int) -> float:
        """Return what the pick minimises, in nats. However many the rows, each node must earn `parsimony`."""
        price = self._parsimony * nodes * self.sample.count / 2
        return self.sample.surprise(validation + self._unseen) + max(
            length, price + min(length, 2.0 * nodes) / 4
        )

    def rmse(self, error: float) -> float:
        return self.sample.rmse(error + self._training)

    def glance(self, member: Member, population: Population) -> Finalist | None:
        """Return a member as the search scored it, or None if it cannot be written within the limits."""
        if member not in self._glanced:
            folds = np.array([member.validation])
            self._glanced[member] = self._finalist(
                member.form, population.sample, member.error, folds, member.length
            )
        return self._glanced[member]

    def refit(self, member: Member, population: Population) -> Finalist | None:
        """Return a member refitted on all the judged rows, and validated by leaving out each group."""
        sample = self._sample(population.sample.scales)
        if sample.count == population.sample.count and not sample.rows.grouped:
            return self.glance(member, population)
        return self._refitted(member.form, population)

    def finalists(self, members: Iterable[tuple[Member, Population]]) -> list[Finalist]:
        return self.tidy(self.refit(*each) for each in members)

    def tidy(self, finalists: Iterable[Finalist | None]) -> list[Finalist]:
        """Return those that fit in `max_nodes`, the best of them in their shortest form and with snapped constants."""
        ranked = sorted(filter(None, finalists), key=self._score)
        for place, finalist in enumerate(ranked[:_MOST_TIDIED]):
            is_close = self._score(finalist) < self._score(ranked[0]) + _WORTH_TIDYING
            if not finalist.scales.standard and (is_close or finalist.error <= self.sample.exact):
                with suppress(*FAILURES):
                    ranked[place] = self._tidied(finalist)
        return [f for f in ranked if f.equation.nodes <= self._max_nodes and self._context.admits(f.equation)]

    def pick(self, finalists: list[Finalist]) -> Finalist:
        """Return the briefest; under groups, the shortest that is as good on left-out ones, within its error."""
        best = min(finalists, key=self._score)
        if best.error <= self.sample.exact:
            equals = [other for other in finalists if other.error <= self.sample.exact]
        else:
            equals = [other for other in finalists if other is best or _as_good(other, best)]
        return min(equals, key=lambda other: (other.equation.nodes, self._score(other)))

    def outcome(self, finalists: list[Finalist], chosen: Finalist, equation: Equation) -> Outcome:
        """Return the front and the rivals around the pick, whose final form is `equation`."""
        nodes, error, exact = equation.nodes, chosen.error, self.sample.exact
        # Whatever is both shorter and closer on training rows has lost on other grounds.
        others = [f for f in finalists if f is not chosen and f.equation.nodes != nodes]
        standing = [f for f in others if (f.error > error) == (f.equation.nodes < nodes)]
        chosen = replace(chosen, equation=equation)
        front: list[Finalist] = []
        for finalist in sorted([*standing, chosen], key=lambda other: (other.equation.nodes, other.error)):
            if not front or max(finalist.error, exact) < front[-1].error or finalist is chosen:
                front.append(finalist)
        least = self._score(chosen)
        rivals = {chosen.outline: chosen}
        for finalist in sorted(finalists, key=self._score):
            is_new = all(
                abs(finalist.error / rival.error - 1) > 1e-3 for rival in rivals.values() if rival.error
            )
            if is_new and error > exact and self._score(finalist) < least + PRIOR.rivalry:
                rivals.setdefault(finalist.outline, finalist)
        return Outcome(
            equation,
            tuple(
                FrontPoint(each.equation, self.rmse(each.error), self._score(each) - least) for each in front
            ),
            tuple(rival.equation for rival in list(rivals.values())[1 : 1 + _MOST_RIVALS]),
        )

    def _sample(self, scales: Scales, precise: bool = False) -> Sample:
        if scales not in self._samples:
            self._samples[scales] = self._context.sample(self._rows, scales, self._loss, precise)
        return self._samples[scales]

    def _refitted(self, form: Sum, population: Population) -> Finalist | None:
        sample, tape = self._sample(population.sample.scales), FormTape(form).hold_ones()
        with suppress(*FAILURES):
            place_switches(tape, sample.cost)
            error = tape.descend(sample.cost, _REFIT_ROUNDS).misfit
            folds = np.array([error])
            if sample.rows.grouped and error > sample.exact:
                folds = validation_errors(
                    tape, sample.cost, sample.bounds, error
                ) * population.probes.suspicion(tape)
            length = population.probes.burdened(description_length(tape, sample, error), tape, error)
            return self._finalist(tape.form, sample, error, folds, length)
        return None

    def _finalist(
        self, form: Sum, sample: Sample, error: float, folds: Floats, length: float
    ) -> Finalist | None:
        if not math.isfinite(error + folds.sum() + length):
            return None
        with suppress(*FAILURES):
            scales = sample.scales.written
            written = scales.adopt(form, sample.scales)
            equation = scales.equation(written, self._context.columns)
            # A steep power of a column that is far from zero underflows on its way to the user's units.
            rows = slice(min(_ROWS_TO_CHECK, sample.count))
            meant, found = (
                sample.values(form)[rows],
                equation.predict(sample.rows.X[rows]) / sample.scales.target,
            )
            if np.allclose(found, meant, 0.01, 1e-3 * np.median(np.abs(meant))):
                return Finalist(equation, written, scales, error, folds, length)
        return None

    def _tidied(self, finalist: Finalist) -> Finalist:
        sample = self._sample(finalist.scales, precise=True)
        snapped = tidied(
            finalist.form, sample.cost, finalist.scales.grammar, sample.loss.is_known * sample.variance(0.0)
        )
        if not snapped.misfit < 2 * max(finalist.error, sample.exact) + 20 * sample.variance(finalist.error):
            return finalist
        ratio = max(snapped.misfit, sample.exact) / max(finalist.error, sample.exact)
        return replace(
            finalist,
            equation=finalist.scales.equation(snapped.form, self._context.columns),
            error=snapped.misfit,
            folds=finalist.folds * ratio,
            length=finalist.length - snapped.saved * (finalist.error > sample.exact),
        )

    def _score(self, finalist: Finalist) -> float:
        return self.score(float(finalist.folds.sum()), finalist.length, finalist.equation.nodes)


def _outline(equation: Equation) -> list:
    """Return its operators and variables, which forms that differ only in their constants share."""
    postfix = equation.program.postfix
    powers = [node for node, after in pairwise(postfix) if after == "pow" and isinstance(node, float)]
    parts = [
        "add" if node == "sub" else node for node in postfix if not isinstance(node, float) and node != "neg"
    ]
    return parts + [power for power in powers if not power % 0.5]


def _as_good(other: Finalist, best: Finalist) -> bool:
    """Whether `other` is within one standard error of `best`, group by group, and within a fifth of it."""
    if not len(other.folds) == len(best.folds) > 1:
        return False
    excess = other.folds - best.folds
    return bool(excess.sum() <= min(np.std(excess) * math.sqrt(len(excess)), 0.2 * best.folds.sum()))
