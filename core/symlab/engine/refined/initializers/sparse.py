"""A short sum of atoms that gives a target, out of thousands."""

import math

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.compiled import compiled, helper
from symlab.fitting.optimiser import dot

_MOST_EXACT_TERMS = 14
# An atom with less than this share of its square outside those that are taken is one of their sums.
_LEAST_NOVELTY = 1e-11


@np.errstate(all="ignore")
def sparse_fit(
    atoms: Floats, target: Floats, inexact: int, thorough: bool = False, most: int = 64
) -> tuple[Ints, Floats]:
    """Return a few rows of `atoms` and their weights: those that give `target` exactly, else `inexact` ones.

    Similar atoms mislead a greedy choice. So it takes far too many, in the hope that the right ones are
    among them, gives the weakest back, and tries once more.
    """
    atoms = np.ascontiguousarray(atoms, dtype=np.float64)
    squares = np.einsum("ij,ij->i", atoms, atoms)
    if not (len(atoms) and np.isfinite(target).all() and target.any()):
        raise ArithmeticError("there is nothing to fit")
    exact, most = 1e-15 * float(target @ target), max(1, min(len(target) // 2, most))
    # With more rows than atoms it can take them all, and then it cannot miss.
    most = len(atoms) if len(atoms) < 0.92 * len(target) and thorough else most
    chosen = np.empty(0, np.int64)
    for taken, kept in ((most, max(8, inexact)), (min(most, 24 + inexact), inexact)):
        left = target.copy()
        chosen, duals, coordinates = _extend(atoms, squares, left, chosen, taken, exact)
        if not len(chosen):
            raise ArithmeticError("no atom helps")
        is_exact = left @ left <= exact
        chosen = chosen[_trim(duals, coordinates, _MOST_EXACT_TERMS if is_exact else kept, 30 * exact)]
        if is_exact and len(chosen) < _MOST_EXACT_TERMS:
            break
    lengths = np.sqrt(squares[chosen])
    return chosen, np.linalg.lstsq(atoms[chosen].T / lengths, target)[0] / lengths


@helper(_nrt=False)
def _subtract(values: Floats, share: float, direction: Floats) -> None:
    for i in range(len(values)):
        values[i] -= share * direction[i]


@compiled
def _extend(
    atoms: Floats, squares: Floats, left: Floats, start: Ints, size: int, exact: float
) -> tuple[Ints, Floats, Floats]:
    """Take `start`, and then each time the atom that lowers the error most. `left` becomes what they leave.

    Returns the atoms, their duals, and the target's coordinates in an orthonormal basis of them. The weight of an
    atom is in proportion to its dual times those coordinates.
    """
    count, rows = atoms.shape
    basis, duals = np.empty((size, rows)), np.empty((size, size))
    chosen, coordinates = np.empty(size, np.int64), np.empty(size)
    fresh, overlaps, taken = np.empty(count), np.empty(count), 0
    for a in range(count):
        fresh[a], overlaps[a] = squares[a], dot(atoms[a], left)
    while taken < size and dot(left, left) > exact:
        best, most = -1, 0.0
        for a in range(count):
            gain = overlaps[a] * (overlaps[a] / fresh[a]) * (1 - 0.1 * a / count)
            if fresh[a] > _LEAST_NOVELTY * squares[a] and most < gain < math.inf:
                best, most = a, gain
        if best < 0:
            break
        best, direction, dual = start[taken] if taken < len(start) else best, basis[taken], duals[taken]
        for i in range(rows):
            direction[i] = atoms[best, i] / math.sqrt(squares[best])
        for k in range(size):
            dual[k] = 1.0 if k == taken else 0.0
        # Once is not enough for an atom that is nearly a sum of the others.
        for k in range(2 * taken):
            share = dot(basis[k % taken], direction)
            _subtract(direction, share, basis[k % taken])
            _subtract(dual, share, duals[k % taken])
        length = math.sqrt(dot(direction, direction))
        for i in range(rows):
            direction[i] /= length
        for k in range(size):
            dual[k] /= length
        chosen[taken], coordinates[taken] = best, dot(direction, left)
        _subtract(left, coordinates[taken], direction)
        for a in range(count):
            along = dot(atoms[a], direction)
            fresh[a] -= along * along
            overlaps[a] -= coordinates[taken] * along
        taken += 1
    by_atom = np.empty((taken, taken))
    for i in range(taken):
        for k in range(taken):
            by_atom[i, k] = duals[k, i]
    return chosen[:taken], by_atom, coordinates[:taken]


@compiled
def _trim(duals: Floats, coordinates: Floats, size: int, negligible: float) -> Mask:
    """Give back the atom that is missed least, down to `size` and then while one is not missed at all."""
    kept = np.empty(len(duals), np.bool_)
    for i in range(len(duals)):
        kept[i] = True
    for count in range(len(duals), 1, -1):
        weakest, least = -1, math.inf
        for i in range(len(duals)):
            rise = dot(duals[i], coordinates) ** 2 / dot(duals[i], duals[i]) if kept[i] else math.inf
            if rise < least:
                weakest, least = i, rise
        if weakest < 0 or (count <= size and least > negligible):
            break
        kept[weakest], gone = False, duals[weakest]
        square = dot(gone, gone)
        for i in range(len(duals)):
            if kept[i]:
                _subtract(duals[i], dot(duals[i], gone) / square, gone)
    return kept
