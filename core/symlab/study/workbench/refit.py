"""Fitting an equation's constants by least squares, and how well the data determine each."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.method import Problem
from symlab.errors import InputError
from symlab.expression.derivatives import jacobian
from symlab.expression.program import Program
from symlab.model import Equation

MOST_CONSTANTS = 100
MOST_NODES = 2000
_MOST_EVALUATIONS = 60
# A direction in which the fit changes less than this, relative to the steepest, is not determined.
_FLAT = 1e-6


class Constant(NamedTuple):
    """`error` is one standard error, or None if the data do not determine the constant.

    `context` is the operator that takes the constant, with its arguments.
    """

    context: Program
    before: float
    value: float
    error: float | None


@dataclass(frozen=True)
class Refit:
    """`constants` come in the order of the formula. `skipped` rows had no value to begin with."""

    equation: Equation
    constants: tuple[Constant, ...]
    rows: int
    groups: int | None
    skipped: int
    converged: bool


def free_places(program: Program) -> list[int]:
    """Return where its constants are, but for whole exponents: `x^2.01` has no value for a negative x."""
    following = (*program.postfix[1:], "")
    return [
        place
        for place, (node, after) in enumerate(zip(program.postfix, following, strict=True))
        if isinstance(node, float) and not (after == "pow" and node.is_integer())
    ]


def refit(equation: Equation, training: Problem) -> Refit:
    """Return the equation with the constants that give the least weighted squared error on these rows."""
    from scipy.optimize import least_squares

    places = free_places(equation.program)
    usable = np.isfinite(equation.predict(training.X))
    _check(equation, len(places), int(usable.sum()))
    X = training.X[usable] if equation.scaling is None else equation.scaling.apply(training.X[usable])
    y = training.y[usable]
    weights = np.ones(len(y)) if training.weights is None else training.weights[usable]
    # The optimiser's tolerances are absolute, so the residuals are made independent of the target's unit.
    factors = np.sqrt(weights / weights.mean()) / (np.ptp(y) or abs(y[0]) or 1.0)

    def program_with(values: Floats) -> Program:
        given = dict(zip(places, values.tolist(), strict=True))
        return Program(tuple(given.get(place, node) for place, node in enumerate(equation.program.postfix)))

    def residuals(values: Floats) -> Floats:
        return factors * (program_with(values).evaluate(X) - y)

    start = np.array([equation.program.postfix[place] for place in places])
    with np.errstate(all="ignore"):
        if not np.isfinite(np.sum(residuals(start) ** 4)):
            raise InputError(
                "The equation's values are too far from the target to start a fit. Change its constants."
            )
        result = least_squares(
            residuals,
            start,
            lambda values: factors[:, None] * jacobian(program_with(values), X, places),
            x_scale="jac",
            gtol=None,
            xtol=None,
            ftol=1e-10,
            max_nfev=_MOST_EVALUATIONS,
        )
        groups = None if training.groups is None else training.groups[usable]
        errors = standard_errors(result.jac, result.fun, groups)
    fitted = program_with(result.x)
    constants = zip(_contexts(fitted, places), start.tolist(), result.x.tolist(), errors, strict=True)
    return Refit(
        replace(equation, program=fitted),
        tuple(Constant(*constant) for constant in constants),
        len(y),
        None if groups is None else len(np.unique(groups)),
        len(usable) - len(y),
        converged=result.status > 0 or np.abs(result.fun).max() < 1e-12,
    )


def standard_errors(slopes: Floats, residuals: Floats, groups: Ints | None) -> list[float | None]:
    """Return the jackknife's standard errors, from how the constants shift as each group, or row, is left out.

    Events of one position share an offset, so errors that took them as independent would be far too small.
    """
    norms = np.linalg.norm(slopes, axis=0)
    norms[norms == 0] = 1
    basis, strengths, directions = np.linalg.svd(slopes / norms, full_matrices=False)
    firm = strengths > _FLAT * strengths[0]
    basis, to_constants = basis[:, firm], directions[firm] / strengths[firm, None] / norms
    if groups is None:
        leverage = (basis**2).sum(axis=1)
        shifts = basis * (residuals / np.maximum(1 - leverage, _FLAT**2))[:, None]
    else:
        order = np.argsort(groups, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        shifts = np.array([_shift_without(basis[rows], residuals[rows]) for rows in members])
    errors = np.sqrt(((shifts @ to_constants) ** 2).sum(axis=0) * (len(shifts) - 1) / len(shifts))
    determined = ((directions[~firm] ** 2).sum(axis=0) < _FLAT) & np.isfinite(errors) & (len(shifts) > 1)
    return [float(error) if known else None for error, known in zip(errors, determined, strict=True)]


def _shift_without(basis: Floats, residuals: Floats) -> Floats:
    """Return the Gauss-Newton step, in the orthonormal basis, that leaving these rows out would cause."""
    remaining = np.eye(basis.shape[1]) * (1 + _FLAT**2) - basis.T @ basis
    return np.linalg.solve(remaining, basis.T @ residuals).astype(np.float64)


def _contexts(program: Program, places: list[int]) -> list[Program]:
    """Return what each constant multiplies or is an argument of; an intercept stands alone."""
    found: dict[int, Program] = {}
    pending = [(0, program)]
    while pending:
        start, part = pending.pop()
        for argument in part.arguments():
            alone = part.postfix[-1] in ("add", "sub") and part.nodes > 3
            found[start] = argument if alone else part
            pending += [(start, argument)] if argument.nodes > 1 else []
            start += argument.nodes
    return [found.get(place, program) for place in places]


def _check(equation: Equation, constants: int, rows: int) -> None:
    if not constants:
        raise InputError("This equation has no constant to fit. Give each term a weight first.")
    if constants > MOST_CONSTANTS or equation.nodes > MOST_NODES:
        raise InputError(
            f"This equation has {constants} constants and {equation.nodes:,} nodes. A refit takes at most "
            f"{MOST_CONSTANTS} constants and {MOST_NODES:,} nodes. Drop some terms first."
        )
    if rows <= constants:
        raise InputError(
            f"The equation has a value on {rows} training rows, too few to fit {constants} constants."
        )
