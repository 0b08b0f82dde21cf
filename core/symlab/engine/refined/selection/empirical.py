"""Empirical tables: those that were observed, not set up, and that no short law explains.

An experimenter sets the inputs one by one, and most of them then matter much or not at all. In a survey the inputs
move together, and each matters a little. A pick that asks of every term the evidence for a law predicts such a table
worse than a linear regression does.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.linearisation import Projection
from symlab.engine.refined.patterns import ranks
from symlab.engine.refined.population import FAILURES, Member, Population
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.selection.picking import Finalist, Selection
from symlab.engine.refined.tuning import EMPIRICAL
from symlab.expression.algebra import simplify
from symlab.expression.forms import Factor, Sum, Term
from symlab.fitting.tape import FormTape

_MOST_COLUMNS = 64
_FEWEST_ROWS = 40
# The spread of residuals, and of the target, is this quantile of their sizes.
_MOST_ROWS = 0.75
_ROUNDS, _NODES_A_TERM = 7, 4


def are_tied(X: Floats) -> bool:
    """Whether the ranks of some two inputs are more alike than chance would make those of any two."""
    X = X[:, np.ptp(X, axis=0) > 0][:, :_MOST_COLUMNS]
    if len(X) < _FEWEST_ROWS or X.shape[1] < 2:
        return False
    links = np.abs(np.atleast_2d(np.corrcoef(ranks(X.T))))[np.triu_indices(X.shape[1], 1)]
    return bool(links.max() * math.sqrt(len(X)) > -NormalDist().inv_cdf(EMPIRICAL.chance / len(links)))


def leaves_much(y: Floats, predicted: Floats) -> bool:
    left, spread = np.quantile(np.abs([y - predicted, y - np.median(y)]), _MOST_ROWS, axis=1)
    return bool(left > EMPIRICAL.unexplained * spread)


class EmpiricalSelection(Selection):
    """A selection in which parts cost less, and each finalist may take on the plain terms that it lacks."""

    def score(self, validation: float, length: float, nodes: int) -> float:
        return super().score(validation, min(length, EMPIRICAL.entry + EMPIRICAL.share * length), nodes)

    def finalists(self, members: Iterable[tuple[Member, Population]]) -> list[Finalist]:
        return self.tidy(finalist for each in members for finalist in self._versions(*each))

    def _versions(self, member: Member, island: Population) -> Iterator[Finalist]:
        if not (bare := self._refitted(member.form, island)):
            return
        yield bare
        sample, room = self._sample(island.sample.scales), (self._max_nodes - member.size) // _NODES_A_TERM
        with suppress(*FAILURES):
            form, added = _with_plain_terms(member.form, sample, room)
            if added and (completed := self._refitted(form, island)):
                yield replace(completed, length=bare.length + added * EMPIRICAL.plain_term)


def _with_plain_terms(form: Sum, sample: Sample, most: int) -> tuple[Sum, int]:
    """Return the form with up to `most` more terms, each a weight times one input or 1, and their number.

    Each is the one that lowers the error most, and lowers it by more than it costs.
    """
    columns = sample.ranked[:_MOST_COLUMNS].tolist()
    atoms = np.vstack([np.ones(sample.inputs.shape[1]), sample.inputs[columns]])
    single, products = atoms.astype(np.float32), [(), *((Factor(column),) for column in columns)]
    tape = FormTape((*form, Term(0.0))).hold_ones()
    residuals, slopes = tape.linearise(sample.cost)
    slopes, reach = slopes[:-1], slopes[-1]
    added: list[Term] = []
    least_share = -math.expm1(-2 * EMPIRICAL.share * EMPIRICAL.plain_term / sample.count)
    while len(added) < most:
        gains = Projection(residuals, slopes, reach).gains(single, single * single)
        if not gains[best := int(gains.argmax())] > least_share:
            break
        slopes = np.vstack([slopes, atoms[best] * reach])
        added.append(Term(0.0, products[best]))
    tape = FormTape((*form, *added)).hold_ones()
    tape.descend(sample.cost, _ROUNDS)
    return simplify(tape.form, sample.scales.grammar), len(added)
