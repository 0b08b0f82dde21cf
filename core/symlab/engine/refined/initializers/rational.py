"""First guesses at a law of few variables that is a ratio of polynomials in them and in a function.

With the target as T, P - T·Q = 0 is linear in the polynomials P and Q. It has a solution only when the slope
inside the function is right, so that slope is found first, and the terms afterwards.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Callable
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.initializers.principal_angles import (
    EXACT,
    deepest_notch,
    gaps,
    sides,
    strongest_below,
)
from symlab.engine.refined.initializers.sparse import sparse_fit
from symlab.engine.refined.mutations.sites import Chooser
from symlab.engine.refined.rows import Rows
from symlab.expression.algebra import simplify
from symlab.expression.forms import Call, Factor, Product, Sum, Term, alone, bracket, call, raised, scaled
from symlab.expression.operators import OPERATORS

_GRID = 14
# Each is listed in proportion to how often it is tried.
_FUNCTIONS = ("cos", "cos", "cos", "sin", "sin", "exp", "exp", "sqrt", "sqrt", "log", "tan", "cosh")
# Functions, and multiples of the slope, in which the same law may be shorter.
_WAVES = (("cos", 1.0), ("cos", 2.0), ("sin", 1.0), ("sin", 0.5))
_GROWTHS = (
    ("exp", -1.0),
    ("exp", 2.0),
    ("exp", 0.5),
    ("tanh", 0.5),
    ("tanh", 1.0),
    ("sinh", 0.5),
    ("cosh", 1.0),
)
_KIN = {"cos": _WAVES, "sin": _WAVES, "tan": _WAVES, "exp": _GROWTHS, "cosh": _GROWTHS}
# Functions of the target that may be the ratio, and the way back from each.
_INVERSES = {"tan": "atan", "sin": "asin", "exp": "log"}
_LETTER_POWERS = (*[1.0] * 16, 2.0, 2.0, 3.0, 0.5)
# The fewest and the most products of inputs to offer, for no input, for one, for two, and for more.
_PRODUCTS = ((1, 1), (2, 6), (4, 24), (8, 40))


class _Feature(NamedTuple):
    """A function of `slope * inner`. A root or a logarithm is of 1 plus that."""

    name: str
    inner: Factor
    slope: float = 1.0

    def letter(self) -> Factor:
        u = (Term(1.0),) * (self.name in ("sqrt", "log")) + (Term(self.slope, (self.inner,)),)
        return bracket(u, 0.5) if self.name == "sqrt" else call(self.name, u)


class _Guess(NamedTuple):
    """What the polynomials are of, inputs first, and a function of the target with the way back from it."""

    letters: Product
    target: Floats
    undo: Callable[[Product], Sum]


# A guess for each slope.
_Family = Callable[[float], _Guess]


class RationalGuesses:
    def __init__(self, rows: Rows, rng: Generator) -> None:
        self._choose, self._grammar, self._columns = (
            Chooser(rng),
            rows.grammar,
            rows.ranked.tolist(),
        )
        self._y = y = rows.y
        self._sign = math.copysign(1.0, np.median(y))
        self._values = lru_cache(8)(lambda form: rows.values(form)[: len(y)])
        self._invertible = [name for name, inverse in _INVERSES.items() if inverse in self._grammar.functions]
        self._pairs = [(f, c) for f in _FUNCTIONS if f in self._grammar.functions for c in self._columns]
        self._turns = cycle(rng.permutation(len(self._pairs)).tolist())
        # Functions whose slope has stood out, the most sharply first.
        self._known: list[tuple[float, _Feature]] = []

    def draw(self) -> Sum:
        """Return the relation for a random choice of function and of degrees.

        Raises ArithmeticError if there is none worth fitting.
        """
        choose, kind = self._choose, self._choose.rng.random()
        if kind < 0.06 and self._invertible:
            name = choose.pick(self._invertible)
            return self._follow(
                self._of_the_target(name), self._slopes("exp" if name == "exp" else "tan", self._y)
            )
        if kind < 0.16 or not self._pairs:
            return self._plain()
        if kind < 0.5 and self._known and self._columns[1:]:
            return self.redraw(kin=0.15)
        name, column = self._pairs[next(self._turns)]
        power = -1.0 if column in self._grammar.positive and name != "cos" and choose.chance(0.1) else 1.0
        feature = _Feature(name, Factor(column, 2 * power if name == "sqrt" else power))
        slopes = self._slopes(name, self._values(alone(feature.inner)))
        return self._follow(self._featuring(feature), slopes, feature)

    def redraw(self, kin: float = 0.7) -> Sum:
        """Return another relation in a function that has stood out, or with the chance `kin` in a related one."""
        choose = self._choose
        if not self._known or choose.chance(0.15 * kin):
            return self._plain()
        feature = self._known[(choose.rng.geometric(0.35) - 1) % len(self._known)][1]
        if feature.name in _KIN and choose.chance(kin):
            name, times = choose.pick(_KIN[feature.name])
            feature = _Feature(name, feature.inner, times * feature.slope)
        return self._follow(self._featuring(feature), feature.slope * np.array([0.95, 1.0, 1.05]))

    def _plain(self) -> Sum:
        guess = self._without_slope()
        return self._solve(guess, self._degrees(guess.letters))

    def _follow(self, family: _Family, slopes: Floats, feature: _Feature | None = None) -> Sum:
        """Return the relation at the best slope near these, and remember a `feature` that stands out."""
        degrees = self._degrees(family(float(slopes[0])).letters)
        notch = deepest_notch(lambda tried: gaps(self._sides(list(map(family, tried)), degrees)), slopes)
        if feature and notch.sharpness < 0.3:
            insort(self._known, (notch.sharpness, feature._replace(slope=notch.slope)))
        if notch.sharpness > 0.1 and self._choose.chance(0.7):
            raise ArithmeticError("the notch is shallow")
        return self._solve(family(notch.slope), degrees)

    def _slopes(self, name: str, x: Floats) -> Floats:
        steps, reach = (np.arange(_GRID) + self._choose.rng.random()) / _GRID, np.abs(x).max()
        if name in ("cos", "sin"):
            return (0.02 + steps) * self._choose.pick((4.0, 8.0, 8.0, 16.0)) / reach
        if name == "tan" or (name in ("sqrt", "log") and self._choose.chance(0.5 if name == "sqrt" else 0.2)):
            return (1 - (1 - steps) ** 1.5) * (math.pi / 2 if name == "tan" else -1.0) / reach
        widest = 1000 if name == "sqrt" else 100
        return 0.3 * widest**steps / reach * (-1.0 if name == "exp" and self._choose.chance(0.7) else 1.0)

    def _letters(self, columns: list[int]) -> Product:
        drawn = [Factor(column, self._choose.pick(_LETTER_POWERS)) for column in columns]
        return tuple(
            f if f.base in self._grammar.positive or f.exponent > 1 else Factor(f.base) for f in drawn
        )

    def _rooted(self, letters: Product, prefix: Product = ()) -> _Guess:
        """Return a guess at the target over `prefix`, or at the square of that."""
        power = 2.0 if self._choose.chance(0.35) and self._y.min() * self._y.max() >= 0 else 1.0
        target = (self._sign * self._y / self._values(alone(*prefix))) ** power
        return _Guess(letters, target, lambda ratio: (Term(self._sign, prefix + raised(ratio, 1 / power)),))

    def _without_slope(self) -> _Guess:
        """Return a guess in the inputs, in which some of them or the target may be logged."""
        choose, share = self._choose, self._choose.pick((0.0, 0.5, 0.7)) * ("log" in self._grammar.functions)
        logged = [c for c in self._columns if c in self._grammar.positive and choose.chance(share)]
        kept = [c for c in self._columns if c not in logged or not self._columns[1:] or choose.chance(0.2)]
        letters = (*self._letters(kept), *(call("log", alone(Factor(c))) for c in logged))
        if choose.chance(0.75) or self._y.min() * self._y.max() <= 0:
            return self._rooted(letters)
        return _Guess(letters, np.log(abs(self._y)), lambda f: (Term(self._sign, (call("exp", alone(*f)),)),))

    def _of_the_target(self, name: str) -> _Family:
        """Return guesses at a function of the target."""
        letters, function = self._letters(self._columns), OPERATORS[name].numpy
        return lambda slope: _Guess(
            letters,
            function(slope * self._y),
            lambda f: (Term(1 / slope, (call(_INVERSES[name], alone(*f)),)),),
        )

    def _featuring(self, feature: _Feature) -> _Family:
        """Return guesses with a function of one input, and perhaps a known function of another."""
        choose, column, is_alone = self._choose, feature.inner.base, not self._columns[1:]
        stays = choose.chance(0.6 if feature.name == "sqrt" else 0.4 if is_alone else 0.1)
        outside = choose.pick((-2.0, -1.0, -0.5, 0.5, 1.0, 2.0))
        prefix = (Factor(column, outside),) * (not stays and choose.chance(0.65 if is_alone else 0.1))
        others = [known for _, known in self._known if known.inner.base != column][: choose.chance(0.2)]
        replaced = [other.inner.base for other in others if other.name != "sqrt"] + [column] * (not stays)
        letters = self._letters([c for c in self._columns if c not in replaced])
        plain = self._rooted((*letters, *(other.letter() for other in others)), prefix)
        names = ("sin", "cos") if feature.name == "sin" and choose.chance(0.4) else (feature.name,)
        return lambda slope: plain._replace(
            letters=(*plain.letters, *(_Feature(name, feature.inner, slope).letter() for name in names))
        )

    def _degrees(self, letters: Product) -> Ints:
        """Return the powers of the letters in each term that P and Q may have, the simplest terms first.

        Functions get low powers, since a polynomial of one can mimic it at any other slope. Of a lone
        variable, so does everything.
        """
        choose, calls = self._choose, sum(isinstance(letter.base, Call) for letter in letters)
        width, is_alone = len(letters) - calls, not self._columns[1:]
        every = np.indices((6,) * width + (3,) * calls).reshape(len(letters), -1).T
        shares = every**1.2 * choose.rng.lognormal(0, 0.4, len(letters))
        of_inputs = shares[:, :width].sum(axis=1)
        fewest, most = (2, 3) if is_alone else _PRODUCTS[min(width, 3)]
        dearest = np.unique(of_inputs)[: round(fewest * (most / fewest) ** choose.rng.random())][-1]
        squares = choose.chance(0.7 if not width else 0.0 if is_alone else 0.35)
        allowed = (of_inputs <= dearest) & (every[:, width:].sum(axis=1) <= 1 + squares)
        return every[allowed][np.argsort(shares[allowed].sum(axis=1), kind="stable")[: len(self._y) // 3]]

    def _sides(self, guesses: list[_Guess], degrees: Ints) -> Floats:
        letters = np.array([[self._values(alone(letter)) for letter in guess.letters] for guess in guesses])
        return sides(letters, np.array([guess.target for guess in guesses]), degrees)

    def _solve(self, guess: _Guess, degrees: Ints) -> Sum:
        both, count = self._sides([guess], degrees), len(degrees)
        # The first degrees that suffice give the relation without a factor common to P and Q.
        if (enough := 10 * gaps(both)[0] + EXACT) < 1e-3:
            count = bisect_left(range(count), True, 1, key=lambda n: gaps(both[:, :, :n])[0] < enough)
        (above, below), lead = both[0, :, :count], strongest_below(both[:, :, :count])
        others, most = np.delete(np.arange(count), lead), 3 + 3 * len(self._columns)
        inexact = int(self._choose.rng.integers(3, min(most, 10) + 1))
        chosen, weights = sparse_fit(np.vstack([above, -below[others]]), below[lead], inexact, thorough=True)
        if len(chosen) > most:
            raise ArithmeticError("the relation is only an approximation")

        def term(weight: float, row: int) -> Term:
            powers = zip(guess.letters, degrees[row].tolist(), strict=True)
            return Term(weight, tuple(Factor(base, power * n) for (base, power), n in powers if n))

        pairs = list(zip(weights.tolist(), chosen.tolist(), strict=True))
        p = tuple(term(weight, row) for weight, row in pairs if row < count)
        q = (term(1.0, lead), *(term(weight, others[row - count]) for weight, row in pairs if row >= count))
        sign = math.copysign(1.0, np.median(self._values(q)))
        return simplify(guess.undo((bracket(scaled(p, sign)), bracket(scaled(q, sign), -1.0))), self._grammar)
