"""Screening: which inputs matter, so that idle columns and noisy copies cost the search time but not the law.

A polynomial is grown a term at a time, each new term being an earlier one times an input or its logarithm, as in
Friedman's MARS (Annals of Statistics 19, 1991). An input enters only if it does more than chance could.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.patterns import tiedness
from symlab.engine.refined.rows import Rows, z_scores

_FEWEST_ROWS, _MOST_ROWS, _MOST_INPUTS = 50, 1024, 200
# The polynomial's terms, and the inputs whose products are tried even if neither matters alone.
_MOST_TERMS, _MOST_PAIRED = 60, 40
# The χ² that a further term in known inputs must gain, and the standard errors by which an input must help.
_LEAST_GAIN, _LEAST_HELP = 4.0, 2.0
# The most inputs that stay without evidence, and the most that a law has. In a survey, so many stay for each unit
# of the variance that is unexplained.
_MOST_KEPT, _INPUTS_OF_A_LAW, _SURVEY_DOUBT = 40, 7, 200

# A term lists its factors. Factor 2·i is input i, and factor 2·i + 1 is its logarithm.
_Term = tuple[int, ...]


class _Verdict(NamedTuple):
    """The share of the variance that a polynomial leaves, and its inputs in the order in which they entered."""

    unexplained: float
    inputs: list[int]


def screen(rows: Rows, rng: Generator) -> Ints:
    """Return the inputs to search in, the likeliest to matter first."""
    ranked = rows.ranked
    if len(ranked) < 3 or rows.count < _FEWEST_ROWS:
        return ranked
    taken = rng.permutation(rows.count)[:_MOST_ROWS]
    X, y = rows.X[taken][:, ranked[:_MOST_INPUTS]].T, rows.y[taken]
    factors = z_scores(np.stack([X, np.array(list(map(_logarithm, X)))], axis=1)).reshape(-1, len(y))
    targets = [_logarithm(y), np.clip(y, *np.quantile(y, [0.005, 0.995]))]
    if y.min() < 0 < y.max():
        # A product whose factors change sign is plain only in its size.
        targets.append(_logarithm(np.abs(y)))
    verdicts = [_judge(factors, target, _grow(factors, target)) for target in map(z_scores, targets)]
    best = min(verdicts[:2])
    found = list(dict.fromkeys(index for verdict in (best, *verdicts[2:]) for index in verdict.inputs))
    count = _how_many(rows, len(found), min(verdicts).unexplained)
    return ranked[list(dict.fromkeys([*found, *range(len(ranked))]))[:count]]


def _how_many(rows: Rows, found: int, unexplained: float) -> int:
    """Return how many inputs stay. The less the polynomial explains, the less is its verdict to be trusted.

    Inputs that move together, as in a survey, may each matter a little. Others need be no more than a law has.
    """
    if not found or rows.tool(tiedness):
        is_no_law = not found or found > _INPUTS_OF_A_LAW or rows.grouped
        return max(found, _MOST_KEPT if is_no_law else min(round(_SURVEY_DOUBT * unexplained), _MOST_KEPT))
    return max(found, min(round(_MOST_KEPT * unexplained), _INPUTS_OF_A_LAW))


def _grow(factors: Floats, y: Floats) -> list[_Term]:
    """Return the terms that forward selection takes. What each candidate would gain is updated, not recomputed."""
    count, owners = len(y), np.arange(len(factors)) // 2
    parents: list[_Term] = [(), *((factor,) for factor in range(0, min(len(factors), 2 * _MOST_PAIRED), 2))]
    values, basis, left = _values(factors, parents), np.ones((1, count)) / math.sqrt(count), y
    lengths, pulls, first = values**2 @ factors.T**2, (values * y) @ factors.T, len(parents)
    novelties = lengths - ((values * basis) @ factors.T) ** 2
    by_chance, is_new = (
        2 * math.log(lengths.size + _MOST_TERMS * len(factors)),
        np.ones(len(owners), dtype=np.int64),
    )
    while len(basis) <= min(_MOST_TERMS, count // 5) and left @ left > 1e-16 * count:
        entering = np.zeros((len(parents), 1)) + is_new
        entering[1:first] += is_new[: 2 * first - 2 : 2, None]
        gains = (
            np.where(novelties > 1e-8 * lengths, pulls**2 / novelties, 0)
            * (count - len(basis))
            / (left @ left)
        )
        merits = (gains / (1 + entering / 3) - np.where(entering, by_chance, _LEAST_GAIN)).ravel()
        best = np.argpartition(-merits, 8)[:8]
        for place in sorted(best[merits[best] > 0].tolist(), key=lambda place: -merits[place]):
            parent, factor = divmod(place, len(factors))
            term = values[parent] * factors[factor]
            direction = term - basis @ term @ basis
            # A gain that comes from a few rows is no evidence for a new input (White's robust test).
            shares = direction * left
            if not entering[parent, factor] or shares.sum() ** 2 > 0.7 * by_chance * (shares @ shares):
                break
        else:
            break
        direction /= np.linalg.norm(direction)
        along, overlaps = direction @ left, (values * direction) @ factors.T
        basis, left, values = (
            np.vstack([basis, direction]),
            left - along * direction,
            np.vstack([values, term]),
        )
        lengths = np.vstack([lengths, factors**2 @ term**2])
        pulls = np.vstack([pulls - along * overlaps, factors @ (term * left)])
        novelties = np.vstack(
            [novelties - overlaps**2, lengths[-1] - (((basis * term) @ factors.T) ** 2).sum(axis=0)]
        )
        parents.append((*parents[parent], factor))
        is_new[np.isin(owners, owners[list(parents[-1])])] = 0
    return parents[first:]


def _judge(factors: Floats, y: Floats, terms: list[_Term]) -> _Verdict:
    """Drop each input for which the most similar of the others can stand in."""
    inputs = list(dict.fromkeys(factor // 2 for term in terms for factor in term))
    misses = _left_out_misses(factors, y, terms)
    for index in inputs[:0:-1] + inputs[:1]:
        if others := [each for each in inputs if each != index]:
            partner = max(others, key=lambda each: abs(factors[2 * each] @ factors[2 * index]))
            swapped = [tuple(sorted(2 * partner + f % 2 if f // 2 == index else f for f in t)) for t in terms]
            tried, usual = _left_out_misses(factors, y, swapped), 4 * np.median(misses) + 1e-14
            losses = np.log((tried + usual) / (misses + usual))
            if losses.mean() * math.sqrt(len(y)) <= _LEAST_HELP * losses.std():
                inputs, terms, misses = others, swapped, tried
    return _Verdict(float(np.minimum(misses, 1.0).mean() / np.minimum(y**2, 1.0).mean()), inputs)


def _left_out_misses(factors: Floats, y: Floats, terms: list[_Term]) -> Floats:
    """Return each row's squared miss, were the polynomial fitted without that row."""
    design = _values(factors, list(dict.fromkeys([(), *terms])))
    design /= np.linalg.norm(design, axis=1, keepdims=True)
    solver = np.linalg.inv(design @ design.T + 1e-10 * np.eye(len(design))) @ design
    return ((y - solver @ y @ design) / np.maximum(1 - (solver * design).sum(axis=0), 1e-3)) ** 2


def _values(factors: Floats, terms: list[_Term]) -> Floats:
    return np.array([factors[list(term)].prod(axis=0) for term in terms])


def _logarithm(values: Floats) -> Floats:
    """Return the logarithm of values of one sign, and for others a function that is like it far from 0."""
    sizes = np.abs(values)
    if values.min() > 0 or values.max() < 0:
        return np.log(sizes)
    return np.arcsinh(values / np.quantile(sizes[sizes > 0], 0.1)) if sizes.any() else values
