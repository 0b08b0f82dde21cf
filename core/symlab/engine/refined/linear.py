"""What a form's linearisation says: which atom it lacks, which constants it can spare, how it validates."""

import math

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats, Ints
from symlab.engine.refined.tape import EXPONENT, INNER, Linearised, Tape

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
        self._left = residuals - self._explained @ self._basis

    def gains(self, atoms: np.ndarray, reach: Floats) -> Floats:
        """Return the fall in squared error if each atom were added where it moves the result by `reach`."""
        reach = reach / np.abs(reach).max()
        overlaps = atoms @ (np.vstack([self._left, self._basis]) * reach).astype(atoms.dtype).T
        lengths = np.square(atoms) @ np.square(reach).astype(atoms.dtype)
        fresh = lengths - np.einsum("ij,ij->i", overlaps[:, 1:], overlaps[:, 1:])
        gains = overlaps[:, 0] ** 2 / fresh
        # Single precision cannot tell a smaller remainder from none.
        return np.where((fresh > 3e-6 * lengths) & (gains < math.inf), gains, 0.0)

    def step(self, column: Floats) -> tuple[float, Floats]:
        """Return the least-squares weight of a new column, and the change in the present constants."""
        overlap = self._basis @ column
        fresh = column - overlap @ self._basis
        weight = float(fresh @ self._left / (fresh @ fresh))
        return weight, (self._explained - weight * overlap) @ self._root


def shorten(tape: Tape, table: Floats, allowance: float, force: int, to_ones: bool, rng: Generator) -> bool:
    """Move the constants that matter least to where they cost no node, and let the others make up for it.

    Weights go to 0, or with `to_ones` inner ones to ±1, and exponents to round numbers. At least `force`
    move, and more while the mean squared error should rise by less than `allowance`. Returns whether any did.
    """
    root = _inverse_root(tape.linearise(table).slopes)
    covariance = root.T @ root
    constants, roles = tape.constants[tape.free], tape.roles[tape.free]
    targets = np.where(roles == EXPONENT, np.round(2 * constants) / 2, 0.0)
    if to_ones:
        targets = np.where((roles == INNER) & (np.abs(constants) > 0.5), np.sign(constants), targets)
    # Halves are rarer than whole powers, and a fitted power is worth less than a term.
    whole = np.round(constants)
    targets = np.where((roles == EXPONENT) & (np.abs(constants - whole) < 0.35), whole, targets)
    prices = np.where(roles == EXPONENT, 0.2, 1.0) * np.exp(rng.normal(0, 0.5, len(roles)))
    moved = np.zeros(len(constants), dtype=bool)
    while not moved.all():
        rises = (constants - targets) ** 2 / np.abs(covariance.diagonal()) * prices
        index = int(np.argmin(np.where(moved, math.inf, rises)))
        allowance -= rises[index]
        if not allowance >= 0 and moved.sum() >= force:
            break
        lever = covariance[index] / covariance[index, index]
        constants = constants - lever * (constants[index] - targets[index])
        covariance = covariance - np.outer(lever, covariance[index])
        moved[index] = True
    tape.constants[tape.free] = np.where(moved, targets, constants)
    return bool(moved.any())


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
