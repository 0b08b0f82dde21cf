"""What a form's linearisation says: which atom it lacks, which constants it can spare, how it validates."""

import math
from itertools import pairwise

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from symlab.arrays import Floats, Ints
from symlab.fitting.compiled import compiled
from symlab.fitting.cost import Cost
from symlab.fitting.optimiser import dot
from symlab.fitting.tape import EXPONENT, INNER, OUTER, FormTape, Linearised, Tape

_RIDGE = 1e-12
# A row counts as having at most this leverage. Each constant usually adds this many rows' error when they are left out.
_MOST_LEVERAGE, _USUAL_RISE = 0.8, 3.0
# Single precision cannot tell a smaller share of an atom from none.
_LEAST_NOVELTY = 3e-6
# The nodes that a fitted power is taken to save by going to 0, to a whole number or to a half: it is worth much
# less than its nodes, and halves are rarer than whole powers.
_ROUNDING_SAVES = (80.0, 30.0, 8.0)


@compiled
def inverse_root(gram: Floats) -> Floats:
    """Return the inverse of a Gram matrix's Cholesky factor, which makes the rows behind it orthonormal."""
    count = len(gram)
    lower, root = np.empty((count, count)), np.empty((count, count))
    for i in range(count):
        for j in range(i):
            lower[i, j] = (gram[i, j] - dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        lower[i, i] = math.sqrt(
            max(gram[i, i] - dot(lower[i, :i], lower[i, :i]), 0.0) + _RIDGE * gram[i, i] + 1e-300
        )
        for j in range(count):
            root[i, j] = 1.0 if i == j else 0.0
        for k in range(i):
            for j in range(k + 1):
                root[i, j] -= lower[i, k] * root[k, j]
        for j in range(i + 1):
            root[i, j] /= lower[i, i]
    return root


class Projection:
    """The part of the residuals that no change of the present constants can explain, and how to explain more.

    An atom that is put in the form's hole moves the residuals by its own values times `reach`.
    """

    def __init__(self, residuals: Floats, slopes: Floats, reach: Floats) -> None:
        self._root = inverse_root(slopes @ slopes.T)
        self._basis = self._root @ slopes
        self._explained = self._basis @ residuals
        self.left, self.reach = residuals - self._explained @ self._basis, reach
        self._directions = _directions(self.left, self._basis, reach)

    def gains(self, atoms: NDArray[np.float32], squares: NDArray[np.float32]) -> Floats:
        """Return for each atom the share of the squared error that it would remove."""
        return _gains(atoms @ self._directions[1:].T, squares @ self._directions[0])

    def step(self, atom: Floats) -> tuple[float, Floats]:
        """Return the least-squares weight of an atom, and the change in the present constants."""
        column = atom * self.reach
        overlap = self._basis @ column
        fresh = column - overlap @ self._basis
        weight = float(fresh @ self.left / (fresh @ fresh))
        return weight, (self._explained - weight * overlap) @ self._root


@compiled
def _directions(left: Floats, basis: Floats, reach: Floats) -> NDArray[np.float32]:
    """Return `reach` times itself, times `left` and times each of `basis`, at sizes that single precision holds."""
    directions = np.empty((len(basis) + 2, len(reach)), np.float32)
    by_reach, by_left = 1 / math.sqrt(dot(reach, reach)), 1 / math.sqrt(dot(left, left))
    for k in range(len(directions)):
        row, by = (reach, by_reach) if k == 0 else (left, by_left) if k == 1 else (basis[k - 2], 1.0)
        for i in range(len(reach)):
            directions[k, i] = reach[i] * by_reach * row[i] * by
    return directions


@compiled
def _gains(overlaps: Floats, lengths: Floats) -> Floats:
    gains = np.empty(len(lengths))
    for atom in range(len(lengths)):
        fresh = np.float64(lengths[atom])
        for k in range(1, overlaps.shape[1]):
            fresh -= np.float64(overlaps[atom, k]) ** 2
        gain = np.float64(overlaps[atom, 0]) ** 2 / fresh
        gains[atom] = gain if fresh > _LEAST_NOVELTY * lengths[atom] and gain < math.inf else 0.0
    return gains


def _wishes(tape: FormTape, sharing: bool) -> list[tuple[int, int, float, float, float]]:
    """Return conditions that would save nodes, as (i, j, sign, target, saving) for `c[i] - sign·c[j] == target`.

    Weights may go to 0 and exponents to round numbers; with `sharing`, weights to ±1 or to each other.
    """
    wishes, outer = [], []
    free = zip(
        *(array[tape.free].tolist() for array in (tape.constants, tape.roles, tape.spans)), strict=True
    )
    for i, (value, role, span) in enumerate(free):
        if role == EXPONENT:
            targets = 0, round(value), round(2 * value) / 2
            wishes += [(i, i, 0.0, *pair) for pair in zip(targets, _ROUNDING_SAVES, strict=True)]
            continue
        wishes.append((i, i, 0.0, 0.0, 2 + 2 * span))
        if sharing and span and role == INNER:
            wishes.append((i, i, 0.0, math.copysign(1, value), 2.0))
        if sharing and span and role == OUTER:
            outer.append((abs(value), i, math.copysign(1, value)))
    outer.sort()
    return wishes + [(i, j, a * b, 0.0, 2.0) for (_, i, a), (_, j, b) in pairwise(outer)]


def shorten(
    tape: FormTape, cost: Cost, allowance: float, force: float, sharing: bool, rng: Generator
) -> float | None:
    """Move the constants that matter least to where they cost no node, and let the others make up for it.

    It saves about `force` nodes, and more while the error should rise by less than `allowance`. Returns the
    rise to expect, or None if no constant moved. This is Hassibi and Stork's optimal brain surgeon (NIPS 5, 1993).
    """
    information = tape.information(cost)
    # The place of a switch has no slope, and so would seem free to move anywhere.
    may_move = (information.diagonal() > 0) | (tape.roles[tape.free] == OUTER)
    if not (wishes := [wish for wish in _wishes(tape, sharing) if may_move[wish[0]]]):
        return None
    constants, root = tape.constants[tape.free], inverse_root(information)
    table = np.array(wishes, dtype=np.float64)
    prices = rng.lognormal(0, 0.4, len(wishes)) / table[:, 4]
    moved, rise = _grant(table, prices, root, constants, allowance, float(force))
    tape.constants[tape.free] = constants
    return rise if moved else None


@compiled
def _grant(
    wishes: Floats, prices: Floats, root: Floats, constants: Floats, allowance: float, force: float
) -> tuple[int, float]:
    """Grant the cheapest wishes in turn, and return how many and the rise in the error.

    Each is a plane, where error is squared distance.
    """
    count, rise = len(constants), 0.0
    normals, granted, total = np.empty((len(wishes), count)), np.empty(len(wishes), np.int64), 0
    for w in range(len(wishes)):
        for k in range(count):
            normals[w, k] = root[k, int(wishes[w, 0])] - wishes[w, 2] * root[k, int(wishes[w, 1])]
    while True:
        best, least, shift = -1, math.inf, 0.0
        for w in range(len(wishes)):
            gap = constants[int(wishes[w, 0])] - wishes[w, 2] * constants[int(wishes[w, 1])] - wishes[w, 3]
            step = gap / dot(normals[w], normals[w])
            if gap * step * prices[w] < least:
                best, least, shift = w, gap * step * prices[w], step
        allowance -= 4 * least
        if best < 0 or (allowance < 0 and force <= 0):
            break
        normal, length = normals[best], dot(normals[best], normals[best])
        rise += shift * shift * length
        for k in range(count):
            for i in range(count):
                constants[i] -= shift * normal[k] * root[k, i]
        for w in range(len(wishes)):
            share = 0.0 if w == best else dot(normals[w], normal) / length
            for k in range(count):
                normals[w, k] -= share * normal[k]
            for side in range(4):
                if wishes[w, side % 2] == wishes[best, side // 2]:
                    prices[w] = math.inf
        force -= wishes[best, 4]
        granted[total], total = best, total + 1
    for g in range(total):
        wish = wishes[granted[g]]
        constants[int(wish[0])] = wish[3] + wish[2] * constants[int(wish[1])]
    return total, rise


def fold_errors(linearised: Linearised, bounds: Ints) -> Floats:
    """Return each fold's share of the squared error, were the constants fitted without that fold.

    Fold k is the rows from `bounds[k]` up to `bounds[k + 1]`. This is exact for weights, and right to first
    order for inner constants.
    """
    residuals, slopes = linearised
    rows = np.vstack([inverse_root(slopes @ slopes.T) @ slopes, residuals])
    grams = np.array([part @ part.T for part in np.split(rows, bounds[1:-1], axis=1)])
    others = grams.sum(axis=0) - grams
    steps = np.linalg.solve(others[:, :-1, :-1] + 1e-9 * np.eye(len(slopes)), others[:, :-1, -1:])[:, :, 0]
    mix = np.column_stack([-steps, np.ones(len(grams))])
    return np.abs(np.einsum("ki,kij,kj->k", mix, grams, mix))


def fragility(tape: Tape, cost: Cost) -> float:
    """Return the factor by which leaving out each row raises the error, beyond what so many constants always do.

    It is large if a constant rests on a few rows, as that of a spike does. This is Allen's PRESS, to first order.
    """
    residuals, slopes = tape.linearise(cost)
    basis = inverse_root(slopes @ slopes.T) @ slopes
    leverages = np.minimum(np.einsum("ij,ij->j", basis, basis), _MOST_LEVERAGE)
    # A row that a spike meets exactly would be missed by at least the usual scatter without it.
    squares = np.maximum(residuals**2, leverages * (residuals @ residuals) / cost.rows)
    rise = (squares * ((1 - leverages) ** -2 - 1)).sum() / (residuals @ residuals)
    return 1 + max(float(rise) - _USUAL_RISE * len(slopes) / cost.rows, 0.0)


def validation_errors(tape: Tape, cost: Cost, bounds: Ints, error: float) -> Floats:
    """Return `fold_errors` on the scale of the misfit, which under long tails is not a sum of squares."""
    linearised = tape.linearise(cost)
    return (
        fold_errors(linearised, bounds)
        * (error + 1e-300)
        / (linearised.residuals @ linearised.residuals + 1e-300)
    )
