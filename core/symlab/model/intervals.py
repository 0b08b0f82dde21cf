"""Intervals row by row, from an equation's noise and its parameters' covariance."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.model.equation import Equation

# A difference is taken over this share of a standard error, but over enough of a parameter to outlast rounding.
_STEP, _LEAST_STEP = 1e-4, 1e-10


class Interval(NamedTuple):
    lower: Floats
    upper: Floats


def quantile(level: float, freedom: float | None) -> float:
    """Return how many σ either side hold the share `level`, by Student's distribution or else by Gauss's."""
    from scipy.special import stdtrit

    if not 0 < level < 1:
        raise InputError(f"An interval holds more than 0% and less than 100%, not {100 * level:g}%.")
    return float(stdtrit(freedom or np.inf, (1 + level) / 2))


@np.errstate(all="ignore")
def curve_error(equation: Equation, values: Callable[[Program], Floats]) -> tuple[Floats, Floats]:
    """Return the equation's values and their standard errors. Parameters that are not determined add nothing."""
    fitted, middle = equation.parameters, values(equation.program)
    assert fitted is not None
    numbers, error = np.array(fitted.numbers), 0 * middle

    def moved(shift: Floats) -> Floats:
        postfix = list(equation.program.postfix)
        for value, positions in zip((numbers + shift).tolist(), fitted.positions, strict=True):
            for position in positions:
                postfix[position] = value
        return values(Program(tuple(postfix)))

    for shift in fitted.independent_shifts():
        if shift.any():
            step = max(_STEP, _LEAST_STEP / np.nanmax(np.abs(shift / numbers)))
            above, below = moved(step * shift) - middle, middle - moved(-step * shift)
            # The mean cancels the curvature. At the edge of the equation's domain only one side has a value.
            change = np.where(np.isfinite(above + below), (above + below) / 2, np.fmax(above, below))
            error = np.hypot(error, np.nan_to_num(change) / step)
    return middle, error


@np.errstate(all="ignore")
def with_noise(
    equation: Equation, values: Floats, error: Floats, level: float, errors: Floats | None
) -> Interval:
    """Return the interval of a new measurement, where the curve has these `values` and this standard `error`."""
    noise, fitted = equation.noise, equation.parameters
    assert noise is not None and fitted is not None
    curve = quantile(level, fitted.freedom) * error
    if noise.law == "poisson":
        return _of_counts(values, error, level)
    if errors is None and noise.law == "errors":
        raise InputError("This model was fitted with each row's error, so its intervals need those errors.")
    sigma = noise.sigma(values, None if errors is None else np.abs(errors))
    scatter = quantile(level, noise.tails or fitted.freedom) * sigma
    # A measurement under the curve reaches it with its upper error.
    below, above = np.broadcast_to(np.hypot(scatter, curve), (2, len(values)))
    return Interval(values - above, values + below)


def _of_counts(means: Floats, error: Floats, level: float) -> Interval:
    """Counts around a mean that is itself uncertain follow the negative binomial distribution."""
    from scipy.stats import nbinom

    means = np.maximum(means, 1e-9)
    size = np.minimum((means / error) ** 2, 1e9 * means)
    lower, upper = (
        nbinom.ppf(share, size, size / (size + means)) for share in ((1 - level) / 2, (1 + level) / 2)
    )
    return Interval(lower, upper)
