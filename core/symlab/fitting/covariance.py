"""How well the data determine a fit's parameters."""

import math

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.estimation import Estimate
from symlab.fitting.tape import Tape

# A direction in which the fit changes less than this, relative to the steepest, is not determined.
_FLAT = 1e-7
_FEWEST_GROUPS = 3
_ROWS_AT_ONCE = 2**16


@np.errstate(all="ignore")
def covariance(tape: Tape, fitted: Estimate, groups: Ints | None = None) -> Floats:
    """Return the parameters' covariance, with an infinite variance for each that the data do not determine.

    It is absolute if the noise is known, and else scaled by the residuals. Rows of one group share an offset, so
    under `groups` it is the jackknife's, from how the parameters shift as each group is left out.
    """
    cost, count = fitted.cost, len(tape.linear)
    if not count:
        return np.empty((0, 0))
    information = np.nan_to_num(tape.information(cost), posinf=0.0, neginf=0.0)
    sizes = np.sqrt(information.diagonal())
    sizes[sizes == 0] = 1.0
    strengths, directions = np.linalg.eigh(information / sizes / sizes[:, None])
    firm = strengths > _FLAT**2 * strengths[-1]
    # From coordinates in which the information is the identity.
    to_parameters = directions[:, firm] / np.sqrt(strengths[firm]) / sizes[:, None]
    if groups is not None and len(np.unique(groups)) >= _FEWEST_GROUPS:
        shifts = _shifts(tape, cost, groups, to_parameters) @ to_parameters.T
        shifts -= shifts.mean(axis=0)
        found = shifts.T @ shifts * (len(shifts) - 1) / len(shifts)
    else:
        found = to_parameters @ to_parameters.T * _variance_of_a_pull(tape, fitted, int(firm.sum()))
    loose = ((directions[:, ~firm] ** 2).sum(axis=1) > 1e-6) | ~np.isfinite(found.diagonal())
    found[loose], found[:, loose] = 0.0, 0.0
    found[loose, loose] = math.inf
    return found


def degrees_of_freedom(tape: Tape, fitted: Estimate, groups: Ints | None = None) -> int | None:
    """Return those from which the size of `covariance` is estimated, or None if it is known."""
    if groups is not None and (count := len(np.unique(groups))) >= _FEWEST_GROUPS:
        return count - 1
    return None if fitted.noise.is_known else max(fitted.cost.rows - fitted.noise.wild - len(tape.linear), 1)


def _variance_of_a_pull(tape: Tape, fitted: Estimate, parameters: int) -> float:
    noise, cost = fitted.noise, fitted.cost
    if noise.tails is not None:
        # The weights of Student's fit overstate the information by this ratio.
        return (noise.scale**2 if noise.is_known else 1.0) * (noise.tails + 3) / noise.tails
    spare = cost.rows - noise.wild - parameters
    return 1.0 if noise.is_known else tape.misfit(cost) / spare if spare > 0 else math.inf


def _shifts(tape: Tape, cost: Cost, groups: Ints, to_parameters: Floats) -> Floats:
    """Return the Gauss-Newton step that leaving each group out would cause, in whitened coordinates."""
    order = np.argsort(groups, kind="stable")
    size, moments = to_parameters.shape[1], []
    for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        moment = np.zeros((size + 1, size + 1))
        for rows in np.split(members, range(_ROWS_AT_ONCE, len(members), _ROWS_AT_ONCE)):
            residuals, slopes = tape.linearise(Cost(in_blocks(cost.table[:, rows]), len(rows)))
            part = np.vstack([to_parameters.T @ slopes, residuals])[:, : len(rows)]
            moment += part @ part.T
        moments.append(moment)
    others = np.sum(moments, axis=0) - moments
    return np.linalg.solve(others[:, :-1, :-1] + _FLAT**2 * np.eye(size), others[:, :-1, -1:])[..., 0]
