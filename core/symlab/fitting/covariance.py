"""How well the data determine a fit's parameters."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.estimation import Estimate
from symlab.fitting.tape import ProgramTape, Tape

# A direction in which the fit changes less than this, relative to the steepest, is not determined.
_FLAT = 1e-12
# The information squares that ratio, so below this it has lost too many digits, and the slopes themselves are used.
_SHALLOW = 1e-5
_RIDGE = 1e-14
_POLISHING_STEPS = 3
_FEWEST_GROUPS = 3
_ROWS_AT_ONCE = 2**16


@np.errstate(all="ignore")
def covariance(tape: ProgramTape, fitted: Estimate, groups: Ints | None = None) -> Floats:
    """Return the parameters' covariance, with an infinite variance for each that the data do not determine.

    It is absolute if the noise is known, and else scaled by the residuals. Rows of one group share an offset, so
    under `groups` it is the jackknife's, from how the parameters shift as each group is left out.
    """
    return covariance_from(*independent_shifts(tape, fitted, groups))


def covariance_from(shifts: Floats, loose: Mask) -> Floats:
    """Return the covariance that `independent_shifts` stand for."""
    found = shifts.T @ shifts
    found[loose, loose] = math.inf
    return found


@np.errstate(all="ignore")
def independent_shifts(
    tape: ProgramTape, fitted: Estimate, groups: Ints | None = None
) -> tuple[Floats, Mask]:
    """Return rows whose outer products sum to the covariance, and which parameters are not determined."""
    if not len(tape.linear):
        return np.empty((0, 0)), np.empty(0, dtype=np.bool_)
    if fitted.noise.couples_rows:
        slopes = fitted.noise.whiten(fitted.measured, fitted.predicted, fitted.slopes(tape))
        slopes = np.vstack([slopes, tape.linearised_priors().slopes.T])
        to_parameters, flat, _ = _whitening(slopes.T @ slopes, [slopes.T])
    else:
        to_parameters, flat, _ = _whitening_of(tape, fitted.cost)
    if groups is not None and leaves_groups_out(fitted, groups):
        shifts = _shifts(tape, fitted.cost, groups, to_parameters) @ to_parameters.T
        shifts = (shifts - shifts.mean(axis=0)) * math.sqrt(1 - 1 / len(shifts))
    else:
        shifts = to_parameters.T * np.sqrt(_variance_of_a_pull(fitted, to_parameters.shape[1], len(flat)))
    loose = flat | ~np.isfinite((shifts**2).sum(axis=0))
    return np.where(loose, 0.0, shifts), loose


def shifts_from(information: Floats, keeps_loose: bool = False) -> tuple[Floats, Mask]:
    """As `independent_shifts`, from a matrix of information that is known to about six digits.

    Unless it `keeps_loose`, the shifts leave alone the parameters that are not determined.
    """
    sizes = np.sqrt(np.fmax(information.diagonal(), 1e-300))
    squares, directions = np.linalg.eigh(np.nan_to_num(information / sizes / sizes[:, None]))
    firm = squares > _SHALLOW**2
    loose = (directions[:, ~firm] ** 2).sum(axis=1) > 1e-6
    return np.where(
        loose & (not keeps_loose), 0.0, (directions[:, firm] / np.sqrt(squares[firm]) / sizes[:, None]).T
    ), loose


def leaves_groups_out(fitted: Estimate, groups: Ints | None) -> bool:
    """Whether the errors come from leaving out each group.

    A covariance matrix already says what rows share, and leaving groups out would miss the error of a constraint.
    """
    is_possible = groups is not None and not (fitted.noise.couples_rows or len(fitted.cost.priors))
    return is_possible and len(np.unique(groups)) >= _FEWEST_GROUPS  # type: ignore[arg-type]


def _whitening_of(tape: Tape, cost: Cost) -> tuple[Floats, Mask, bool]:
    return _whitening(tape.information(cost), (slopes for _, slopes in _in_parts(tape, cost)))


def _whitening(information: Floats, parts: Iterable[Floats]) -> tuple[Floats, Mask, bool]:
    """Return the map to the parameters from coordinates in which the information is the identity.

    Also return which parameters take part in a flat direction, and whether some direction is shallow. Only then
    are the `parts` of the slopes read.
    """
    information = np.nan_to_num(information, posinf=0.0, neginf=0.0)
    sizes = np.sqrt(information.diagonal())
    idle = sizes == 0
    sizes[idle] = 1.0
    squares, directions = np.linalg.eigh(information / sizes / sizes[:, None])
    strengths = np.sqrt(np.maximum(squares, 0))
    if is_shallow := bool(strengths[0] <= _SHALLOW * strengths[-1]):
        triangle = np.zeros_like(information)
        for slopes in parts:
            triangle = np.linalg.qr(np.vstack([triangle, slopes.T / sizes * ~idle]), "r")  # type: ignore[assignment]
        directions, strengths, _ = np.linalg.svd(triangle.T)
    firm = strengths > _FLAT * strengths.max()
    flat = (directions[:, ~firm] ** 2).sum(axis=1) > 1e-6
    return directions[:, firm] / strengths[firm] / sizes[:, None], flat, is_shallow


def _in_parts(tape: Tape, cost: Cost) -> Iterator[tuple[Floats, Floats]]:
    """Yield the residuals and the slopes, of some rows at a time."""
    for start in range(0, cost.rows, _ROWS_AT_ONCE):
        table, rows = cost.table[:, start : start + _ROWS_AT_ONCE], min(cost.rows - start, _ROWS_AT_ONCE)
        residuals, slopes = tape.linearise(replace(cost, table=np.ascontiguousarray(table), rows=rows))
        yield residuals, np.nan_to_num(slopes, posinf=0.0, neginf=0.0)
    if len(cost.priors):
        yield tape.linearised_priors()


@np.errstate(all="ignore")
def polish(tape: ProgramTape, cost: Cost) -> bool:
    """Follow directions that are too shallow for `descend`, as a polynomial far from 0 has. Return whether it moved."""
    first = least = tape.misfit(cost)
    for _ in range(_POLISHING_STEPS if len(tape.linear) else 0):
        to_parameters, _, is_shallow = _whitening_of(tape, cost)
        if not is_shallow:
            break
        before = tape.parameters
        step = sum((to_parameters.T @ slopes) @ residuals for residuals, slopes in _in_parts(tape, cost))
        tape.parameters = before + to_parameters @ step
        inside = not len(tape.limits) or (np.clip(tape.constants, *tape.limits.T) == tape.constants).all()
        if not (inside and (misfit := tape.misfit(cost)) < least):
            tape.parameters = before
            break
        least = misfit
    return least < first


def degrees_of_freedom(tape: Tape, fitted: Estimate, groups: Ints | None = None) -> int | None:
    """Return those from which the size of `covariance` is estimated, or None if it is known."""
    if groups is not None and leaves_groups_out(fitted, groups):
        return len(np.unique(groups)) - 1
    return None if fitted.noise.is_known else max(fitted.cost.rows - len(tape.linear), 1)


def _variance_of_a_pull(fitted: Estimate, determined: int, parameters: int) -> float:
    """The noise was sized as if every parameter had absorbed a row, but only those that are determined have."""
    noise, rows = fitted.noise, fitted.cost.rows
    # The weights of Student's fit overstate the information by this ratio.
    variance = (noise.tails + 3) / noise.tails if noise.tails else 1.0
    if noise.is_known:
        return variance
    return variance * max(rows - parameters, 1) / (rows - determined) if rows > determined else math.inf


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
    return np.linalg.solve(others[:, :-1, :-1] + _RIDGE * np.eye(size), others[:, :-1, -1:])[..., 0]
