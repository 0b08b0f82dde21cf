"""Tables without noise, and what a relative error means in one."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats

# Where a target crosses zero, an error counts against no less than this share of its largest size.
NEAR_ZERO = 0.1
_MOST_INPUTS, _FEWEST_ROWS, _MOST_ROWS, _MOST_TERMS, _HIGHEST_DEGREE = 3, 25, 600, 170, 60
# A table has no noise if a polynomial predicts its usual row from the others to this share of the target's spread.
_SMOOTH = {1: 3e-6, 2: 3e-5, 3: 1e-4}


class WorstError(NamedTuple):
    size: float
    row: int


def has_zero(y: Floats) -> bool:
    return bool(y.min() <= 0 <= y.max())


def reference_sizes(y: Floats, of: Floats | None = None) -> Floats:
    """Return what each row's error is relative to. `of` is the whole target, if `y` is a part of it."""
    whole = y if of is None else of
    return np.maximum(np.abs(y), NEAR_ZERO * np.abs(whole).max() * has_zero(whole)) + 1e-300


def worst_error(relative_errors: Floats) -> WorstError:
    """A row without a value has an infinite error."""
    sizes = np.nan_to_num(np.abs(relative_errors), nan=math.inf, posinf=math.inf)
    return WorstError(float(sizes.max()), int(sizes.argmax()))


@np.errstate(all="ignore")
def is_noiseless(X: Floats, y: Floats) -> bool:
    """Whether the rows lie on a smooth surface far more closely than any measurement does, as computed values do."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    X, y = X[rows][:, np.ptp(X, axis=0) > 0], y[rows]
    if not 0 < X.shape[1] <= _MOST_INPUTS or len(np.unique(y)) < max(_FEWEST_ROWS, len(y) / 2):
        return False
    target, most = y if has_zero(y) else np.log(np.abs(y)), min(len(y) // 3, _MOST_TERMS)
    degree = max(d for d in range(_HIGHEST_DEGREE) if math.comb(d + X.shape[1], d) <= most)
    powers = [each for each in itertools.product(range(degree + 1), repeat=X.shape[1]) if sum(each) <= degree]
    is_positive = X.min(axis=0) > 0
    for inputs in (X, np.where(is_positive, np.log(X), X))[: 1 + is_positive.any()]:
        places = 2 * (inputs - inputs.min(axis=0)) / np.ptp(inputs, axis=0) - 1
        waves = np.polynomial.chebyshev.chebvander(places, degree)
        basis = np.linalg.qr(waves[:, np.arange(X.shape[1]), powers].prod(axis=2))[0]
        left_out = (target - basis @ (target @ basis)) / np.maximum(1 - (basis**2).sum(axis=1), 1e-9)
        if np.median(np.abs(left_out)) < _SMOOTH[X.shape[1]] * min(
            target.std(), 1 if target is not y else math.inf
        ):
            return True
    return False
