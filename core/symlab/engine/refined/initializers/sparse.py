"""A short sum of atoms that gives a target, out of thousands."""

import math

import numpy as np

from symlab.arrays import Floats, Ints

_MOST_EXACT_TERMS = 14


@np.errstate(all="ignore")
def sparse_fit(
    atoms: Floats, target: Floats, inexact: int, thorough: bool = False, most: int = 64
) -> tuple[Ints, Floats]:
    """Return a few rows of `atoms` and their weights: those that give `target` exactly, else `inexact` ones.

    Similar atoms mislead a greedy choice. So it takes far too many, in the hope that the right ones are
    among them, gives the weakest back, and tries once more.
    """
    lengths = np.linalg.norm(atoms, axis=1)
    if not (len(atoms) and np.isfinite(target).all() and target.any()):
        raise ArithmeticError("there is nothing to fit")
    atoms = np.where(((lengths > 0) & (lengths < math.inf))[:, None], atoms / lengths[:, None], 0.0)
    exact, most = 1e-15 * float(target @ target), max(1, min(len(target) // 2, most))
    # With more rows than atoms it can take them all, and then it cannot miss.
    most = len(atoms) if len(atoms) < 0.92 * len(target) and thorough else most
    chosen: list[int] = []
    for taken, kept in ((most, max(8, inexact)), (min(most, 24 + inexact), inexact)):
        chosen, error = _extend(atoms, target, chosen, taken, exact)
        chosen = _trim(atoms, target, chosen, _MOST_EXACT_TERMS if error <= exact else kept, 30 * exact)
        if error <= exact and len(chosen) < _MOST_EXACT_TERMS:
            break
    return np.array(chosen), np.linalg.lstsq(atoms[chosen].T, target)[0] / lengths[chosen]


def _extend(
    atoms: Floats, left: Floats, start: list[int], size: int, exact: float
) -> tuple[list[int], float]:
    """Take `start`, and then each time the atom that lowers the error most."""
    chosen: list[int] = []
    basis, fresh, overlaps = np.empty((0, len(left))), np.ones(len(atoms)), atoms @ left
    preference = 1 - 0.1 * np.arange(len(atoms)) / len(atoms)
    while len(chosen) < size and left @ left > exact:
        gains = np.where(fresh > 1e-11, overlaps**2 / fresh * preference, 0.0)
        if not gains.any():
            break
        index = start[len(chosen)] if len(chosen) < len(start) else int(gains.argmax())
        direction = atoms[index] - (basis @ atoms[index]) @ basis
        direction -= (basis @ direction) @ basis
        direction /= np.linalg.norm(direction)
        along, share = atoms @ direction, direction @ left
        basis, left = np.vstack([basis, direction]), left - share * direction
        fresh, overlaps = fresh - along**2, overlaps - share * along
        chosen.append(index)
    if not chosen:
        raise ArithmeticError("no atom helps")
    return chosen, float(left @ left)


def _trim(atoms: Floats, target: Floats, chosen: list[int], size: int, negligible: float) -> list[int]:
    """Give back the atom that is missed least, down to `size` and then while one is not missed at all."""
    basis, triangle = np.linalg.qr(atoms[chosen].T)
    # Row i of `duals`, times the target's coordinates, is the weight of atom i.
    duals, coordinates, chosen = np.linalg.inv(triangle), target @ basis, list(chosen)
    while len(chosen) > 1:
        lengths = np.einsum("ij,ij->i", duals, duals)
        rises = (duals @ coordinates) ** 2 / lengths
        index = int(rises.argmin())
        if len(chosen) <= size and rises[index] > negligible:
            break
        duals = np.delete(
            duals - np.outer(duals @ duals[index] / lengths[index], duals[index]), index, axis=0
        )
        del chosen[index]
    return chosen
