"""What a form's linearisation says: which atom it lacks, which constants it can spare, how it validates."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.tape import EXPONENT, INNER, OUTER, Linearised, Tape

_RIDGE = 1e-12


def _inverse_root(slopes: Floats) -> Floats:
    """Return the matrix that turns the rows of `slopes` into orthonormal ones."""
    gram = slopes @ slopes.T
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    root = np.linalg.cholesky(gram / np.outer(lengths, lengths) + _RIDGE * np.eye(len(gram)))
    return np.linalg.inv(root) / lengths


class Projection:
    """The part of the residuals that no change of the present constants can explain."""

    def __init__(self, residuals: Floats, slopes: Floats) -> None:
        self._root = _inverse_root(slopes)
        self._basis = self._root @ slopes
        self._explained = self._basis @ residuals
        self.left = residuals - self._explained @ self._basis

    def gains(self, atoms: np.ndarray, reach: Floats) -> Floats:
        """Return the fall in squared error if each atom were added where it moves the result by `reach`."""
        reach = reach / np.abs(reach).max()
        overlaps = atoms @ (np.vstack([self.left, self._basis]) * reach).astype(atoms.dtype).T
        lengths = np.square(atoms) @ np.square(reach).astype(atoms.dtype)
        fresh = lengths - np.einsum("ij,ij->i", overlaps[:, 1:], overlaps[:, 1:])
        gains = overlaps[:, 0] ** 2 / fresh
        # Single precision cannot tell a smaller remainder from none.
        return np.where((fresh > 3e-6 * lengths) & (gains < math.inf), gains, 0.0)

    def step(self, column: Floats) -> tuple[float, Floats]:
        """Return the least-squares weight of a new column, and the change in the present constants."""
        overlap = self._basis @ column
        fresh = column - overlap @ self._basis
        weight = float(fresh @ self.left / (fresh @ fresh))
        return weight, (self._explained - weight * overlap) @ self._root


class _Wishes(NamedTuple):
    """Conditions that would save nodes: `constants[first] - sign·constants[second] == target`."""

    first: Ints
    second: Ints
    sign: Floats
    target: Floats
    saving: Floats


def _wishes(tape: Tape, sharing: bool) -> _Wishes:
    """Weights may go to 0 and exponents to round numbers; with `sharing`, weights to ±1 or to each other."""
    constants, roles, spans = tape.constants[tape.free], tape.roles[tape.free], tape.spans[tape.free]
    # Halves are rarer than whole powers, and a fitted power is worth much less than its nodes.
    rounded = np.where(
        abs(constants - constants.round()) < 0.35, constants.round(), (2 * constants).round() / 2
    )
    each, is_power = np.arange(len(constants)), roles == EXPONENT
    wishes = [(each, each, 0.0 * each, rounded * is_power, np.where(is_power, 25.0, 2.0 + 2 * spans))]
    if sharing:
        inner = np.flatnonzero((roles == INNER) & (spans > 0))
        wishes.append((inner, inner, 0.0 * inner, np.sign(constants[inner]), np.full(len(inner), 2.0)))
        outer = np.flatnonzero((roles == OUTER) & (spans > 0))
        outer = outer[np.argsort(abs(constants[outer]), kind="stable")]
        low, high = outer[:-1], outer[1:]
        wishes.append(
            (low, high, np.sign(constants[low] * constants[high]), 0.0 * low, np.full(len(low), 2.0))
        )
    return _Wishes(*map(np.concatenate, zip(*wishes, strict=True)))


def shorten(tape: Tape, table: Floats, allowance: float, force: float, sharing: bool, rng: Generator) -> bool:
    """Move the constants that matter least to where they cost no node, and let the others make up for it.

    It saves about `force` nodes, and more while the mean squared error should rise by less than
    `allowance`. Returns whether any constant moved.
    """
    root = _inverse_root(tape.linearise(table).slopes)
    first, second, sign, target, saving = _wishes(tape, sharing)
    constants = tape.constants[tape.free]
    # In these coordinates the rise in error is a squared distance, and each wish is a plane.
    normals = root.T[first] - sign[:, None] * root.T[second]
    prices = rng.lognormal(0, 0.4, len(first)) / saving
    granted = []
    while np.isfinite(prices).any():
        gaps, lengths = constants[first] - sign * constants[second] - target, (normals**2).sum(axis=1)
        index = int(np.argmin(np.where(np.isfinite(prices), gaps**2 / lengths * prices, math.inf)))
        allowance -= gaps[index] ** 2 / lengths[index] * prices[index] * 4
        if not (allowance >= 0 or (force > 0 and math.isfinite(allowance))):
            break
        constants = constants - normals[index] @ root * gaps[index] / lengths[index]
        normals = normals - np.outer(normals @ normals[index] / lengths[index], normals[index])
        for touched in (first[index], second[index]):
            prices[(first == touched) | (second == touched)] = math.inf
        force -= saving[index]
        granted.append(index)
    constants[first[granted]] = target[granted] + sign[granted] * constants[second[granted]]
    tape.constants[tape.free] = constants
    return bool(granted)


def fold_errors(linearised: Linearised, bounds: Ints) -> Floats:
    """Return each fold's share of the mean squared error, were the constants fitted without that fold.

    Fold k is the rows from `bounds[k]` up to `bounds[k + 1]`. This is exact for weights, and right to first
    order for inner constants.
    """
    residuals, slopes = linearised
    rows = np.vstack([_inverse_root(slopes) @ slopes, residuals])
    grams = np.array([part @ part.T for part in np.split(rows, bounds[1:-1], axis=1)])
    others = grams.sum(axis=0) - grams
    steps = np.linalg.solve(others[:, :-1, :-1] + 1e-9 * np.eye(len(slopes)), others[:, :-1, -1:])[:, :, 0]
    mix = np.column_stack([-steps, np.ones(len(grams))])
    return np.abs(np.einsum("ki,kij,kj->k", mix, grams, mix))
