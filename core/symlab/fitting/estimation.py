"""Fitting a program's parameters under a given likelihood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.tape import ProgramTape
from symlab.likelihoods import Likelihood, Measurements

_MOST_REWEIGHTINGS, _MOST_HALVINGS = 100, 20


@dataclass(frozen=True, eq=False)
class Estimate:
    """A fit of the rows `X` to `measured`. `cost` weighs each row by its σ under `noise`, and `nll` is -ln L."""

    noise: Likelihood
    X: Floats
    measured: Measurements
    cost: Cost
    predicted: Floats
    nll: float
    converged: bool

    def slopes(self, tape: ProgramTape, rows: np.ndarray | slice = slice(None)) -> Floats:
        """Return a column for each parameter, with the curve's derivative by it on these rows."""
        X = self.X[rows]
        slopes = tape.linearise(Cost.of(X, np.zeros(len(X)))).slopes
        return np.nan_to_num(slopes[:, : len(X)].T, posinf=0.0, neginf=0.0)


@np.errstate(all="ignore")
def estimate(
    tape: ProgramTape,
    X: Floats,
    measured: Measurements,
    noise: Likelihood,
    rounds: int = 200,
    tolerance: float = 1e-13,
    resize: bool = True,
) -> Estimate:
    """Fit the tape's parameters in place, from values that are already near. With no `rounds`, they stay.

    Each pass takes every row's σ from the last one's values. That is iteratively reweighted least squares, which ends
    at the least deviance. No pass may raise the deviance, so a fit never ends worse than its start. With `resize`,
    a noise whose size is not known takes that of the residuals.
    """
    columns, freedom = in_blocks(X.T), len(X) - len(tape.linear) + len(tape.priors)

    def curve() -> Floats:
        return tape.values(columns)[: len(X)]

    def weighed(predicted: Floats, converged: bool) -> Estimate:
        sized = noise.sized_to(measured, predicted, freedom) if resize else noise
        cost = Cost.of(X, measured.y, sized.sigma(measured, predicted), tails=sized.tails or math.inf)
        cost, nll = (
            replace(cost, priors=tape.priors),
            float(sized.nll(measured, predicted).sum()) + tape.penalty() / 2,
        )
        return Estimate(sized, X, measured, cost, predicted, nll if nll < math.inf else math.inf, converged)

    def deviance_of(predicted: Floats) -> float:
        return fitted.noise.deviance(measured, predicted) + tape.penalty()

    fitted = weighed(curve(), True)
    for _ in range(_MOST_REWEIGHTINGS if rounds and len(tape.linear) and fitted.nll < math.inf else 0):
        start, least = tape.parameters, deviance_of(fitted.predicted)
        if noise.couples_rows:
            return weighed(*_fit_together(tape, fitted, rounds))
        converged = tape.descend(fitted.cost, rounds, tolerance, linear_first=False).converged
        deviance = deviance_of(predicted := curve())
        # Student's cost finds its own scale, and never rises.
        if not (deviance <= least * (1 + 1e-9) or noise.tails):
            # The weights were too far from those at the end. The first step alone leads downhill, if it is short.
            tape.parameters = start
            tape.descend(fitted.cost, 1, tolerance, linear_first=False)
            for _ in range(_MOST_HALVINGS):
                if (deviance := deviance_of(predicted := curve())) < least:
                    break
                tape.parameters = (tape.parameters + start) / 2
            else:
                tape.parameters = start
                return fitted
        before, fitted = fitted, weighed(predicted, converged)
        # The σ matter only up to a common factor.
        change = np.ptp(np.log(fitted.cost.table[-1, : len(X)] / before.cost.table[-1, : len(X)]))
        is_stalled = abs(least - deviance) < 1e3 * tolerance * least and not noise.tails
        if change < math.sqrt(tolerance) or is_stalled:
            return fitted
        # Along a bound of the likelihood, as where a background falls to 0, the last passes gain next to nothing.
        fitted = replace(fitted, converged=converged and least - deviance < 1e-3)
    return fitted


def _fit_together(tape: ProgramTape, fitted: Estimate, rounds: int) -> tuple[Floats, bool]:
    """Fit rows whose errors are correlated, which the compiled optimiser would weigh one by one."""
    from scipy.optimize import least_squares

    measured, columns = fitted.measured, in_blocks(fitted.X.T)

    def curve(values: Floats) -> Floats:
        tape.parameters = values
        return tape.values(columns)[: len(measured)]

    def residuals(values: Floats) -> Floats:
        own = fitted.noise.whiten(measured, fitted.predicted, (curve(values) - measured.y)[:, None])[:, 0]
        return np.r_[own, -tape.linearised_priors().residuals]

    def slopes(values: Floats) -> Floats:
        tape.parameters = values
        own = fitted.noise.whiten(measured, fitted.predicted, fitted.slopes(tape))
        return np.vstack([own, tape.linearised_priors().slopes.T])

    bounds = np.tile([-math.inf, math.inf], (len(tape.linear), 1))
    if len(tape.limits):
        bounds[tape.places[tape.places >= 0]] = tape.limits[tape.places >= 0]
    tight = dict.fromkeys(("ftol", "xtol", "gtol"), 1e-13)
    found = least_squares(
        residuals, tape.parameters, slopes, tuple(bounds.T), "dogbox", x_scale="jac", max_nfev=rounds, **tight
    )
    return curve(found.x), bool(found.success)
