"""Ratios of polynomials, as approximations: of the target or its logarithm, in the inputs or in functions of them."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.proposer import StepwiseProposer
from symlab.engine.refined.rows import Rows
from symlab.expression.algebra import simplify
from symlab.expression.forms import Factor, Product, Sum, Term, alone, bracket, call

_MOST_INPUTS, _MOST_ROWS, _MOST_TERMS, _MOST_PRODUCTS = 4, 400, 40, 130
_HIGHEST_DEGREE, _REWEIGHTINGS, _WORK = 9, 3, 2.0


class RationalApproximations(StepwiseProposer):
    """Each turn picks variables, and adds terms above or below the line until the ratio is as good as is wanted.

    y·Q = P is linear in the constants, and reweighting it by 1/Q gives the error in y (Sanathanan and Koerner, 1963).
    """

    name, share = "ratios", 2.0

    def is_ready(self, search: SearchLoop) -> bool:
        return not search.hall.leader.is_exact and len(search.rows.ranked) > 0

    def turns(self, search: SearchLoop) -> Iterator[None]:
        for turn in itertools.count():
            rows = search.rows.origins[-1] if turn % 3 != 2 else search.rows.standardised
            letters = [
                _letter(search, rows, column, turn > 1) for column in rows.ranked[:_MOST_INPUTS].tolist()
            ]
            one_signed = abs(np.sign(rows.y).sum()) == rows.count and "exp" in rows.grammar.functions
            try:
                for form in _ratios(search, rows, letters, one_signed and turn % 2 == 1):
                    search.offer(simplify(form, rows.grammar), rows=rows, as_written=True)
            except (ArithmeticError, np.linalg.LinAlgError):
                search.spend(_WORK)
            yield


def _letter(search: SearchLoop, rows: Rows, column: int, is_free: bool) -> Factor:
    """Return the input itself, or at random a power, the logarithm or an exponential of it."""
    x, own, functions = rows.X[:, column], Factor(column), rows.grammar.functions
    rate = search.rng.choice([-1, 1]) * math.exp(search.rng.uniform(0, 2.5)) / np.ptp(x)
    options = [own, own, Factor(column, 2.0), *[call("exp", (Term(rate, (own,)),))] * ("exp" in functions)]
    if x.min() >= 0:
        options += [Factor(column, 0.5)] + [
            Factor(column, -1.0),
            *[call("log", alone(own))] * ("log" in functions),
        ] * int(x.min() > 0)
    return options[search.rng.integers(len(options)) * is_free]


def _ratios(search: SearchLoop, rows: Rows, letters: list[Factor], in_logarithms: bool) -> Iterator[Sum]:
    """Yield the ratios that would be the best of their size, from the first that is near to what is wanted."""
    some = search.rng.permutation(rows.count)[:_MOST_ROWS]
    degree = max(d for d in range(1, _HIGHEST_DEGREE + 1) if math.comb(d + len(letters), d) <= _MOST_PRODUCTS)
    powers = np.array(
        [p for p in itertools.product(range(degree + 1), repeat=len(letters)) if sum(p) <= degree]
    )
    values = np.array([rows.values(alone(letter))[some] for letter in letters])
    atoms, y, weights = (values ** powers[:, :, None]).prod(axis=1), rows.y[some], rows.weights[some]
    sign = math.copysign(1.0, y[0])
    y, weights = (np.log(np.abs(y)), weights * np.abs(y)) if in_logarithms else (y, weights)
    # The first half are the numerator's terms and the second the denominator's, whose constant term is 1.
    columns, degrees = np.vstack([atoms, -y * atoms]), np.tile(powers.sum(axis=1), 2)
    chosen, below = [0], np.ones(len(y))
    for _ in range(min(_MOST_TERMS, len(y) // 4)):
        search.spend(_WORK / 4)
        chosen.append(_best_addition(columns * (weights / below), y * weights / below, chosen, degrees))
        for _ in range(_REWEIGHTINGS):
            design = columns[chosen] * (weights / below)
            norms = np.linalg.norm(design, axis=1)
            solution = np.zeros(len(columns))
            solution[chosen] = np.linalg.lstsq(design.T / norms, y * weights / below)[0] / norms
            above, denominator = solution[: len(atoms)] @ atoms, 1 + solution[len(atoms) :] @ atoms
            below = np.maximum(np.abs(denominator), 1e-3 * np.median(np.abs(denominator)))
        error = float(np.mean(((y - above / denominator) * weights) ** 2)) * rows.count
        form = _written(solution.reshape(2, -1), powers, letters)
        if abs(np.sign(denominator).sum()) == len(y) and error < 2 * search.hall.threshold(
            rows, 4 * len(chosen)
        ):
            yield (Term(sign, (call("exp", form),)),) if in_logarithms else form
        if error < search.plan.scorer.floor + rows.exact or 5 * len(chosen) > search.plan.max_nodes:
            return


def _best_addition(columns: Floats, target: Floats, chosen: list[int], degrees: Floats) -> int:
    """Return the column that takes most off the error. Low degrees are preferred, since they leave room for more."""
    basis = np.linalg.qr((columns[chosen] / np.linalg.norm(columns[chosen], axis=1, keepdims=True)).T)[0]
    novel, left = columns - columns @ basis @ basis.T, target - basis @ (target @ basis)
    squares = (novel**2).sum(axis=1)
    gains = np.where(
        squares > 1e-22 * (columns**2).sum(axis=1), (novel @ left) ** 2 / squares / (left @ left), 0
    )
    gains[[*chosen, len(columns) // 2]] = 0
    return int(np.argmax(-np.log1p(-np.minimum(gains, 1 - 1e-12)) / (1 + degrees / 2)))


def _written(solution: Floats, powers: Floats, letters: list[Factor]) -> Sum:
    def product(exponents: Floats) -> Product:
        pairs = zip(letters, exponents.tolist(), strict=True)
        return tuple(Factor(letter.base, letter.exponent * power) for letter, power in pairs if power)

    above, below = (
        tuple(
            Term(weight, product(each)) for weight, each in zip(side.tolist(), powers, strict=True) if weight
        )
        for side in solution
    )
    return alone(bracket(above), bracket((Term(1.0), *below), -1.0)) if below else above
