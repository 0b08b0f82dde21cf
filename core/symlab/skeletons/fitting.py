"""Fitting a skeleton to every set, from random starts and from the other sets' constants."""

from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.forms import Call, Sum
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import EXPONENT, OUTER, FormTape
from symlab.skeletons.skeleton import Skeleton
from symlab.skeletons.transformer.constants import Draw
from symlab.skeletons.transformer.tokens import TokenTree

STARTS, ROUNDS = 256, 20

_POINTS_FOR_A_DRAW = 24
_STARTS_DESCENDED = 2
# A variation changes this share of the constants, each by a factor of one of these logarithmic widths, and may flip it.
_SHARE_VARIED, _WIDTHS, _FLIPS = 0.4, (0.03, 0.2, 0.6, 1.5), 0.15


class Fitted(NamedTuple):
    """A skeleton, and its misfit on each set: infinite where it cannot be computed."""

    skeleton: Skeleton
    misfits: Floats


def fit_tree(tree: TokenTree, curves: Curves, rng: np.random.Generator) -> Fitted:
    """Fit what the transformer wrote, from constants like those of its training curves."""
    form, x = tree.form(), curves.X[:, 0]
    tape = FormTape(form)
    draw = Draw(
        np.r_[x[:: max(1, len(x) // _POINTS_FOR_A_DRAW)], x[-1]], 1 if tree.is_polynomial else STARTS, rng
    )
    starts = np.tile(tape.constants, (draw.count, 1))
    starts[:, tape.roles != EXPONENT] = draw.weights(tree)
    return from_starts(Skeleton(form, starts), curves)


def from_starts(starts: Skeleton, curves: Curves) -> Fitted:
    """Fit each set from those of the many rows of constants that suit it best."""
    tape = starts.tape()
    # The outer weights are solved for, which from zero takes one step in any units.
    constants = np.where(tape.roles == OUTER, 0.0, starts.constants)
    chosen = np.argsort(curves.screen(tape, constants), axis=0)[:_STARTS_DESCENDED]
    found, misfits = zip(
        *(curves.descend(tape, constants[rows], ROUNDS, 1e-3) for rows in chosen), strict=True
    )
    best = np.argmin(misfits, axis=0), np.arange(len(curves.y))
    return Fitted(Skeleton(starts.form, np.array(found)[best]), np.array(misfits)[best])


def descend(skeleton: Skeleton, curves: Curves, rounds: int = ROUNDS, tolerance: float = 1e-3) -> Fitted:
    """Fit each set from its own constants. One round moves only the outer weights."""
    constants, misfits = curves.descend(skeleton.tape(), skeleton.constants, rounds, tolerance)
    return Fitted(Skeleton(skeleton.form, constants), misfits)


def improve(fitted: Fitted, curves: Curves, rng: np.random.Generator, starts: int = STARTS) -> Fitted:
    """Start again from variations on every set's constants, since what suits one is near what suits another."""
    form, known, tape = fitted.skeleton.form, fitted.skeleton.constants, fitted.skeleton.tape()
    if not (is_inner := tape.free & (tape.roles != OUTER)).any():
        return fitted
    varied = known[rng.integers(len(known), size=starts)]
    changed = varied * np.exp(rng.normal(size=varied.shape) * rng.choice(_WIDTHS, (starts, 1)))
    changed *= np.where(rng.random(varied.shape) < _FLIPS, -1, 1)
    changed = np.where([*_phases(form), False], rng.uniform(-np.pi, np.pi, varied.shape), changed)
    changes = is_inner & (rng.random(varied.shape) < max(_SHARE_VARIED, 1 / is_inner.sum()))
    return better(
        fitted, from_starts(Skeleton(form, np.vstack([known, np.where(changes, changed, varied)])), curves)
    )


def better(first: Fitted, second: Fitted) -> Fitted:
    """Return, for each set, the constants of whichever fit of the same form is closer."""
    gains = (second.misfits < first.misfits)[:, None]
    constants = np.where(gains, second.skeleton.constants, first.skeleton.constants)
    return Fitted(Skeleton(first.skeleton.form, constants), np.minimum(first.misfits, second.misfits))


def _phases(form: Sum, is_angle: bool = False) -> list[bool]:
    """Return whether each constant is the phase of a wave."""
    found = []
    for _, factors in form:
        found.append(is_angle and not factors)
        for base, _ in factors:
            for inner in base.arguments if isinstance(base, Call) else ():
                found += _phases(inner, isinstance(base, Call) and base.name in ("sin", "cos"))
            found.append(False)
    return found
