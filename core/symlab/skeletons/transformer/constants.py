"""Random constants that let a form show its shape: a sine that turns, a kink in range, a pole nearby.

They make the transformer's training curves, and they are the starting points for fitting.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.skeletons.sums import FUNCTIONS
from symlab.skeletons.transformer.tokens import HOMOGENEOUS, POWERS, TokenTree

# How far the argument moves over the middle 80% of its values.
_SPANS = {"sin": (1.2, 70.0), "exp": (0.7, 9.0), "tanh": (1.5, 16.0)}


@dataclass
class Draw:
    """`count` draws of a form's constants at once, which collect in `constants` in the skeleton's order.

    With `related`, the draws are the sets of one variable, and share many of their constants.
    """

    x: Floats
    count: int
    rng: np.random.Generator
    related: bool = False
    constants: list[Floats] = field(default_factory=list)

    def curves(self, form: TokenTree) -> Floats:
        """Return the form's values, one row a draw, without the outermost offset."""
        with np.errstate(all="ignore"):
            return self._sum(form, "")

    def _uniform(self, low: float, high: float) -> Floats:
        shared = self.related and self.rng.random() < 0.6
        return self.rng.uniform(low, high, (1 if shared else self.count, 1))

    def _log_uniform(self, low: float, high: float) -> Floats:
        return np.exp(self._uniform(math.log(low), math.log(high)))

    def _chance(self, probability: float) -> Mask:
        return self.rng.random((1 if self.related else self.count, 1)) < probability

    def _term(self, form: TokenTree) -> Floats:
        if form.token in POWERS:
            return self.x[None] ** (POWERS.index(form.token) + 1)
        arguments = [self._sum(argument, form.token) for argument in form.arguments]
        return arguments[0] * arguments[1] if form.token == "mul" else FUNCTIONS[form.token][0](*arguments)

    def _sum(self, form: TokenTree, parent: str) -> Floats:
        terms = [self._term(term) for term in form.terms]
        weights = [self._weight(term) for term in terms]
        total = sum((w * term for w, term in zip(weights[1:], terms[1:], strict=True)), weights[0] * terms[0])
        if not parent:
            return total
        scale = 1 / weights[0] if parent in HOMOGENEOUS else np.ones((1, 1))
        if parent in _SPANS:
            scale = self._log_uniform(*_SPANS[parent]) / _spread(total)
        total = total * scale
        self.constants += [weight * scale for weight in weights[parent in HOMOGENEOUS :]]
        if parent == "exp":
            return total
        self.constants.append(self._offset(total, parent))
        return total + self.constants[-1]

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
