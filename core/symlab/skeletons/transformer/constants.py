"""Random constants that let a form show its shape: a sine that turns, a kink in range, a pole nearby.

They make the transformer's training curves, and they are the starting points for fitting.
"""

import math
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.expression.operators import OPERATORS
from symlab.skeletons.transformer.tokens import EXPONENTS, HOMOGENEOUS, POWERS, TokenTree

# How far the argument moves over the middle 80% of its values.
_SPANS = {"sin": (1.2, 70.0), "exp": (0.7, 9.0), "tanh": (1.5, 16.0)}


@dataclass
class Draw:
    """`count` draws of a form's constants at once.

    With `related`, the draws are the sets of one variable, and share many of their constants. A `reach` above 1
    allows more cycles, more decades and narrower peaks.
    """

    x: Floats
    count: int
    rng: np.random.Generator
    related: bool = False
    reach: float = 1.0

    def curves(self, form: TokenTree) -> Floats:
        """Return the form's values, one row a draw, without the outermost offset."""
        return self._sum(form, "")[0]

    def weights(self, form: TokenTree) -> Floats:
        """Return the weights, one row a draw, in the order in which `form.form()` has them."""
        return np.hstack(np.broadcast_arrays(*self._sum(form, "")[1], np.zeros((self.count, 1))))

    def _uniform(self, low: float, high: float) -> Floats:
        shared = self.related and self.rng.random() < 0.6
        return self.rng.uniform(low, high, (1 if shared else self.count, 1))

    def _log_uniform(self, low: float, high: float) -> Floats:
        return np.exp(self._uniform(math.log(low), math.log(high)))

    def _chance(self, probability: float) -> Mask:
        return self.rng.random((1 if self.related else self.count, 1)) < probability

    def _term(self, form: TokenTree) -> tuple[Floats, list[Floats]]:
        if form.token in POWERS:
            return self.x[None] ** (POWERS.index(form.token) + 1), []
        (first, inner), *others = (self._sum(argument, form.token) for argument in form.arguments)
        if form.token == "mul":
            return first * others[0][0], inner + others[0][1]
        if form.token in EXPONENTS:
            return first ** EXPONENTS[form.token], inner
        return OPERATORS[form.token].numpy(first), inner

    @np.errstate(all="ignore")
    def _sum(self, form: TokenTree, parent: str) -> tuple[Floats, list[Floats]]:
        """Return its values and its weights, depth first."""
        terms, inners = zip(*map(self._term, form.terms), strict=True)
        weights = [self._weight(term) for term in terms]
        total = sum((w * term for w, term in zip(weights[1:], terms[1:], strict=True)), weights[0] * terms[0])
        scale = 1 / weights[0] if parent in HOMOGENEOUS else np.ones((1, 1))
        if parent in _SPANS:
            scale = self.reach * self._log_uniform(*_SPANS[parent]) / _spread(total)
        drawn = [each for w, inner in zip(weights, inners, strict=True) for each in (w * scale, *inner)]
        if parent in ("", "exp"):
            return total * scale, drawn
        offset = self._offset(total * scale, parent)
        return total * scale + offset, [*drawn, offset]

    def _weight(self, term: Floats) -> Floats:
        size = self._uniform(-1, 1)
        return np.copysign(0.12 ** np.abs(size), size) / _spread(term)

    def _offset(self, values: Floats, parent: str) -> Floats:
        """Return zero, which is common in nature, or else an offset that suits the function."""
        low, high = values.min(axis=1, keepdims=True), values.max(axis=1, keepdims=True)
        inside = -(low + (high - low) * self._uniform(0.1, 0.9))
        zero = self._chance(0.7 if parent == "mul" else 0.35)
        if parent == "sin":
            quarter = np.where(self._chance(0.5), math.pi / 2, 0.0)
            return np.where(zero, quarter, self._uniform(-math.pi, math.pi))
        if parent in ("tanh", "abs"):
            return np.where(zero & (low < 0.1 * high) & (high > 0.1 * low), 0.0, inside)
        gap = _spread(values) * self._log_uniform(0.002, 1.0)
        if parent in ("log", "sqrt"):
            return np.where(zero & (low >= 0), 0.0, gap - low)
        outside = np.where(self._chance(0.5) | (low >= 0), gap - low, -gap - high)
        return np.where(zero, 0.0, np.where(self._chance(0.1 if parent == "inv" else 0.6), inside, outside))


def _spread(values: Floats) -> Floats:
    """Return the width of the middle 80% of each row, which a pole does not spoil."""
    ordered = np.sort(values, axis=1)
    tenth = ordered.shape[1] // 10
    return ordered[:, -1 - tenth, None] - ordered[:, tenth, None]
