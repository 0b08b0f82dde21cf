"""Random forms, and sets of curves that follow them as a surrogate or a measurement would."""

import random
import zlib
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from symlab.arrays import Floats
from symlab.skeletons.transformer.constants import Draw
from symlab.skeletons.transformer.features import GRID, POINTS, on_grid
from symlab.skeletons.transformer.tokens import (
    FUNCTIONS,
    MAX_OPERATORS,
    POWERS,
    REDUNDANT,
    TokenTree,
    combine,
)

_POWER_ODDS = (55, 28, 9, 8)
_FUNCTION_ODDS = (28, 16, 13, 10, 9, 7, 15, 2)
# By the number of functions around it: the odds of one, two or three terms, and of each kind of term.
_TERM_COUNT_ODDS = ((62, 32, 6), (83, 16, 1), (92, 8, 0))
_KIND_ODDS = ((24, 62, 14), (72, 26, 2), (1, 0, 0))
# The shares of examples that are measured, not a surrogate's, and that reach further than the fits' starts do.
_MEASURED, _FAR_REACHING = 0.2, 0.15
# Short forms are soon learnt, so only this share of them is kept.
_SHORT_KEPT, _LONG = 0.4, 5
_COSINES = np.cos(np.pi * np.arange(64)[:, None] * GRID)


class Example(NamedTuple):
    """A form, the ends of x, and the sets' curves between them."""

    form: TokenTree
    ends: tuple[float, float]
    curves: Floats


def is_withheld(form: TokenTree) -> bool:
    """Return whether it is among the one in twenty of the longer forms that training never shows."""
    tokens = form.prefix()
    return len(tokens) >= _LONG and zlib.crc32(" ".join(tokens).encode()) % 20 == 0


class Generator:
    """An endless, seeded supply of examples."""

    def __init__(self, *seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.chooser = random.Random(int(self.rng.integers(2**63)))

    def example(self, sets: int, withheld: bool = False) -> Example:
        """Return an example whose form is open to training, or else one whose form is withheld from it."""
        while True:
            form = self.form()
            if len(form.prefix()) < _LONG and self.chooser.random() > _SHORT_KEPT:
                continue
            for _ in range(3 if is_withheld(form) == withheld else 0):
                measured = self.chooser.random() < _MEASURED
                x = self._inputs(measured)
                reach = 12 ** self.chooser.random() if self.chooser.random() < _FAR_REACHING else 1.0
                curves = Draw(x, sets, self.rng, related=True, reach=reach).curves(form)
                curves = np.broadcast_to(curves, (sets, len(x)))
                if _is_readable(curves):
                    curves = self._measure(x, curves) if measured else self._blur(curves)
                    return Example(form, (x[0], x[-1]), curves)

    def form(self) -> TokenTree:
        if self.chooser.random() < 0.06:
            return combine("add", map(TokenTree, self.chooser.choices(POWERS, (4, 4, 2, 2), k=4)))
        while True:
            form = self._sum(0)
            if sum(token not in POWERS for token in form.prefix()) <= MAX_OPERATORS and _is_minimal(form):
                return form

    def _sum(self, depth: int) -> TokenTree:
        (count,) = self.chooser.choices((1, 2, 3), _TERM_COUNT_ODDS[depth])
        return combine("add", [self._term(depth, _KIND_ODDS[depth]) for _ in range(count)])

    def _term(self, depth: int, odds: tuple[int, int, int]) -> TokenTree:
        (kind,) = self.chooser.choices(("power", "function", "product"), odds)
        if kind == "power":
            return TokenTree(self.chooser.choices(POWERS, _POWER_ODDS)[0])
        if kind == "product":
            return combine("mul", [self._term(depth, (3, 2, 0)), self._term(depth, (0, 1, 0))])
        return TokenTree(self.chooser.choices(FUNCTIONS, _FUNCTION_ODDS)[0], (self._sum(depth + 1),))

    def _inputs(self, measured: bool) -> Floats:
        """Return x for one example. Forms have no units, so only the place of zero matters."""
        uniform = self.chooser.uniform
        (low,) = self.chooser.choices((-1, 0, uniform(0, 0.6), uniform(-1, 0)), (50, 20, 18, 12))
        steps = GRID
        if measured:
            count = round(8 * (POINTS / 8) ** self.chooser.random() ** 0.5)
            even, scattered = np.linspace(0, 1, count), np.sort(self.rng.random(count))
            (steps,) = self.chooser.choices((even, scattered, 1e-3 ** even[::-1]), (5, 3, 2 * (low >= 0)))
        x = low + (1 - low) * steps
        return -x[::-1] if self.chooser.random() < 0.08 else x

    def _measure(self, x: Floats, curves: Floats) -> Floats:
        """Add noise, constant or in proportion to the value, and join the points up on the grid."""
        size = np.abs(curves) if self.chooser.random() < 0.3 else curves.std(axis=1, keepdims=True)
        noise = 10 ** self.chooser.uniform(-3.5, -1) * size * self.rng.standard_normal(curves.shape)
        return np.array([on_grid(x, curve) for curve in curves + noise])

    def _blur(self, curves: Floats) -> Floats:
        """Round off sharp features, and add an error that is mostly smooth."""
        uniform = self.chooser.uniform
        size = curves.std(axis=1, keepdims=True)
        if self.chooser.random() < 0.3:
            rounded = gaussian_filter1d(curves, uniform(0.5, 1.5), axis=1, mode="nearest")
            sharp = np.abs(rounded - curves) > 0.05 * size
            curves = np.where(sharp, rounded, curves)
        envelope = np.exp(-np.arange(len(_COSINES)) / uniform(3, 25))
        error = (self.rng.standard_normal((len(curves), len(_COSINES))) * envelope) @ _COSINES
        error /= error.std()
        if self.chooser.random() < 0.1:
            error += self.rng.standard_normal(curves.shape)
        level = 10 ** uniform(-3.7, -1.2) * np.exp(self.rng.normal(0, 0.5, size.shape))
        return curves + level * size * error


def _is_minimal(form: TokenTree) -> bool:
    tokens = [argument.token for argument in form.arguments]
    if tokens and tokens[0] in REDUNDANT.get(form.token, ()):
        return False
    if form.token == "square" and form.arguments[0].is_polynomial:
        return False
    if form.token == "mul":
        left, right = form.arguments
        cancels = right.token == "inv" and left.is_polynomial and right.arguments[0] in (left, TokenTree("x"))
        if cancels or tokens == ["exp", "exp"]:
            return False
    return all(map(_is_minimal, form.arguments))


def _is_readable(curves: Floats) -> bool:
    """Return whether every curve is finite, not flat, and not too fast for its points."""
    if not np.abs(curves).max() < 1e9:
        return False
    centred = curves - curves.mean(axis=1, keepdims=True)
    power = (centred * centred).sum(axis=1)
    steps = np.diff(curves, axis=1)
    return bool(np.all((power > 1e-9) & ((steps * steps).sum(axis=1) < 2.2 * power)))
