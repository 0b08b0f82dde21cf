"""What the optimiser minimises: rows, and how a miss on each is counted."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from symlab.arrays import Floats
from symlab.fitting.autodiff import BLOCK
from symlab.fitting.optimiser import LOGISTIC, misfit

NO_PRIORS = np.empty((0, 3))


def in_blocks(columns: Floats) -> Floats:
    """Return columns, a row each, with the last block filled up with repeated measurements."""
    rows = columns.shape[1]
    filled = np.empty((len(columns), rows + -rows % BLOCK))
    filled[:, :rows], filled[:, rows:] = columns, columns[:, np.arange(-rows % BLOCK) % rows]
    return filled


@dataclass(frozen=True, eq=False)
class Cost:
    """A likelihood of known shape and unknown scale, on some rows.

    A row's residual is (T(y) - T(f))/σ, in which T(u) = asinh(u/knee). Transforming both sides so (Carroll and
    Ruppert, JASA 79, 1984) suits a scatter that grows as sqrt(knee² + f²), and tells a formula that is decades off
    which way to go. With an infinite knee, T(u) = u. Residuals follow Student's distribution with `tails` degrees
    of freedom, which is Gauss's if that is infinite.

    The cost, or *misfit*, is the mean squared residual times `rows` that Gaussian residuals of the same
    likelihood would have: χ², if the σ are right and the tails Gaussian.
    """

    # A row for each input, then T(y), then 1/σ, which is 0 on the measurements that fill the last block.
    table: Floats
    rows: int
    knee: float = math.inf
    tails: float = math.inf
    # Under long tails, a misfit of about this counts as none, or rows that are met exactly would excuse the rest.
    least: float = 0.0
    # A row for each constant of the tape that is known from elsewhere: its number, that value, and its error.
    priors: Floats = field(default_factory=lambda: NO_PRIORS)

    @classmethod
    def of(
        cls,
        X: Floats,
        y: Floats,
        sigma: Floats | float = 1.0,
        knee: float = math.inf,
        tails: float = math.inf,
    ) -> "Cost":
        """Return the cost for rows of `X`, where `sigma` is each row's scatter in the units of `y`."""
        weights = np.broadcast_to(1 / sigma, y.shape)
        if knee < math.inf:
            y, weights = np.arcsinh(y / knee), weights * np.hypot(y, knee)
        table = in_blocks(np.vstack([X.T, y, weights]))
        table[-1, len(y) :] = 0.0
        return cls(table, len(y), float(knee), float(tails))

    @classmethod
    def of_log_odds(cls, X: Floats, shares: Floats, trials: Floats) -> "Cost":
        """Return the binomial deviance, for a formula that gives the log-odds. `shares` lie strictly inside 0 and 1."""
        return replace(cls.of(X, shares, trials**-0.5), knee=LOGISTIC)

    def misfit(self, residuals: Floats) -> float:
        return float(misfit(residuals, self.rows, self.tails, self.least)[0])
