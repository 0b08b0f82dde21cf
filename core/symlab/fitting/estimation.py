"""Fitting a program's parameters under a model of the noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.likelihood import Measurements, fit_noise_around_wild_rows
from symlab.fitting.tape import ProgramTape
from symlab.model.noise import Noise

_REWEIGHTINGS = 25
# The kind of noise is chosen on at most this many rows.
_ROWS_FOR_NOISE = 20_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """The state of a fit. `cost` weighs each row by its σ under `noise`, and `length` is as for `NoiseFit`."""

    noise: Noise
    length: float
    cost: Cost
    predicted: Floats
    wild: Mask
    converged: bool


@np.errstate(all="ignore")
def estimate(
    tape: ProgramTape,
    X: Floats,
    measured: Measurements | Callable[[], Measurements],
    kind: str = "auto",
    rounds: int = 200,
    tolerance: float = 1e-13,
    impartial: bool = False,
) -> Estimate:
    """Fit the tape's parameters in place, from values that are already near, together with the noise of this `kind`.

    Each pass takes every row's σ from the last one's values. That is iteratively reweighted least squares, which
    for counts ends at Poisson's maximum likelihood. `measured` may be a function, if the errors depend on the
    parameters. Wild rows are left out of the last passes, so that the others count in full. `impartial` is
    as for `fit_noise`.
    """
    columns, rows, count = in_blocks(X.T), len(X), len(tape.linear)
    some = (
        slice(None)
        if rows <= _ROWS_FOR_NOISE
        else np.random.default_rng(0).permutation(rows)[:_ROWS_FOR_NOISE]
    )
    before, converged = None, False
    for done in range(_REWEIGHTINGS + 1):
        measurements, predicted = measured() if callable(measured) else measured, tape.values(columns)[:rows]
        found = fit_noise_around_wild_rows(measurements[some], predicted[some], kind, count, impartial)
        wild = measurements.wild_rows(found.noise, predicted) & bool(found.noise.wild)
        noise = replace(found.noise, wild=int(wild.sum()))
        sigma = measurements.sigma(replace(noise, scale=1.0) if noise.law == "errors" else noise, predicted)
        sigma = np.where(wild, math.inf, sigma)
        cost = Cost.of(X, measurements.y, sigma, tails=noise.tails or math.inf)
        # The σ matter only up to a common factor.
        shape = np.nan_to_num(np.log(sigma / sigma.min()), posinf=-1.0), noise.tails
        if before and before[1] == shape[1] and np.abs(before[0] - shape[0]).max() < math.sqrt(tolerance):
            break
        if done < _REWEIGHTINGS and found.length < math.inf:
            before, converged = shape, tape.descend(cost, rounds, tolerance, linear_first=False).converged
    return Estimate(noise, found.length * rows / len(predicted[some]), cost, predicted, wild, converged)
