"""How uncertain an equation's curve is, from its parameters' covariance and from the other forms that fit as well."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from symlab.arrays import Floats
from symlab.model.equation import Equation

# A difference is taken over this share of a standard error, but over enough of a parameter to outlast rounding.
_STEP, _LEAST_STEP = 1e-4, 1e-10

# From an equation to its values on some rows.
Evaluate = Callable[[Equation], Floats]


@np.errstate(all="ignore")
def curve_error(
    equation: Equation,
    evaluate: Evaluate,
    shifts: Callable[[Equation, Floats], Iterable[Floats]],
    rivals: Sequence[tuple[float, Equation]] = (),
) -> tuple[Floats, Floats]:
    """Return the equation's values, and how far they lie from the true curve in RMS. `shifts` is as `curve_shifts`.

    Each of the `rivals` comes with the probability that it is the true form. The equation has what they leave, and
    the errors of its parameters stand for theirs too. Where its constants were rounded, the unrounded form counts.
    """
    values = evaluate(equation)
    own = equation.unrounded or equation
    error = 0 * values
    for share, form in ((1 - sum(share for share, _ in rivals), own), *rivals):
        difference = 0 * values if form is equation else evaluate(form) - values
        error = np.hypot(error, share**0.5 * np.nan_to_num(difference, posinf=0.0, neginf=0.0))
    for change in shifts(own, values if own is equation else evaluate(own)):
        error = np.hypot(error, change)
    return values, error


def curve_shifts(equation: Equation, evaluate: Evaluate, values: Floats) -> Iterator[Floats]:
    """Yield how its `values` change for each independent shift of its parameters by one σ."""
    if (fitted := equation.parameters) is None:
        return
    for shift in fitted.independent_shifts():
        if shift.any():
            yield change_along(
                shift, np.array(fitted.numbers), lambda moved: evaluate(equation.at(moved)), values
            )


@np.errstate(all="ignore")
def change_along(
    shift: Floats, numbers: Floats, evaluate: Callable[[Floats], Floats], values: Floats
) -> Floats:
    """Return how the `values` that some numbers give change, to first order, when those move by `shift`."""
    step = np.fmax(_STEP, _LEAST_STEP / np.fmax.reduce(np.abs(shift / numbers)))
    above, below = evaluate(numbers + step * shift) - values, values - evaluate(numbers - step * shift)
    # The mean cancels the curvature. At the edge of the equation's domain only one side has a value.
    change = np.where(np.isfinite(above + below), (above + below) / 2, np.fmax(above, below))
    return np.nan_to_num(change) / step
