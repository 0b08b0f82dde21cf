"""Surveys: tables that were observed, not set up, and that no short law explains.

An experimenter sets the inputs one by one, and most of them then matter much or not at all. In a survey the inputs
move together, and each matters a little. A pick that asks of every term the evidence for a law predicts such a table
worse than a linear regression does.
"""

from dataclasses import replace

import numpy as np

from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.fitter import refitted
from symlab.engine.refined.linearisation import Projection
from symlab.engine.refined.patterns import tiedness
from symlab.engine.refined.prospects import ramp
from symlab.engine.refined.tuning import PRIOR
from symlab.expression.algebra import simplify
from symlab.expression.forms import Factor, Term
from symlab.fitting.tape import FormTape

_MOST_INPUTS, _NODES_A_TERM = 64, 4
# A table becomes a survey as the share of its spread that the best form leaves grows from one of these to the other.
_UNEXPLAINED = 0.07, 0.13


def leniency(best: Candidate) -> float:
    """Return how surely the table is a survey, from 0 to 1, given its best free form."""
    rows = best.rows
    misses = rows.y - rows.values(best.form)[: rows.count]
    left, spread = np.quantile(np.abs([misses, rows.y - np.median(rows.y)]), 0.75, axis=1)
    return (not rows.is_known) * rows.tool(tiedness) * ramp(float(left / (spread or 1.0)), *_UNEXPLAINED)


def with_plain_terms(candidate: Candidate, max_nodes: int) -> Candidate | None:
    """Return a free form with the further terms that pay in a survey, each a weight times one input or 1.

    Such a term cannot do worse than a linear regression, so it costs less than any other.
    """
    rows, room = candidate.rows, (max_nodes - candidate.size) // _NODES_A_TERM
    if room < 1:
        return None
    columns = rows.ranked[:_MOST_INPUTS].tolist()
    atoms = np.vstack([np.ones(rows.inputs.shape[1]), rows.inputs[columns]]).astype(np.float32)
    products = [(), *((Factor(column),) for column in columns)]
    residuals, slopes = FormTape((*candidate.form, Term(0.0))).hold_ones().linearise(rows.cost)
    slopes, reach = slopes[:-1], slopes[-1]
    added: list[Term] = []
    while len(added) < room:
        gains = Projection(residuals, slopes, reach).gains(atoms, atoms * atoms)
        if not gains[best := int(gains.argmax())] > 2 * PRIOR.survey_share * PRIOR.plain_term / rows.count:
            break
        slopes = np.vstack([slopes, atoms[best] * reach])
        added.append(Term(0.0, products[best]))
    if not added:
        return None
    size = candidate.size + sum(_NODES_A_TERM if term.factors else 2 for term in added)
    longer = refitted((*candidate.form, *added), rows, size)
    length = candidate.length + len(added) * PRIOR.plain_term
    return replace(longer, form=simplify(longer.form, rows.grammar), length=length)
