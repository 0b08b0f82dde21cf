"""Noise that is correlated from one row to the next, as it is behind any filter."""

import math
from dataclasses import dataclass

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.likelihoods.patterns import Residuals

_HIGHEST_ORDER, _ROWS_PER_ORDER = 24, 12
_CORRECTIONS = 6
_LARGEST_PULL = 3.0


def serial_correlation(residuals: Residuals, order: Ints) -> tuple[float, float]:
    """Return the correlation of each residual with the next in this order, and its significance in σ."""
    pulls, basis = (residuals.pulls * residuals.weights)[order], residuals.basis[order]
    limit = _LARGEST_PULL * math.sqrt(pulls @ pulls / len(pulls))
    if residuals.freedom < 4 or not limit:
        return 0.0, 0.0
    pulls = np.clip(pulls / limit, -1, 1)
    products = pulls[1:] * pulls[:-1]
    # A fit leaves neighbours slightly opposed even where the noise is independent.
    expected = -np.vdot(basis[1:], basis[:-1]) / residuals.freedom
    correlation = float(products.sum() / (pulls @ pulls) - expected)
    # Where σ differs from row to row, fewer pairs count.
    variance = max(
        float(products @ products / (pulls @ pulls) ** 2) / (1 + 2 * correlation**2), 1 / len(pulls)
    )
    return correlation, correlation / math.sqrt(variance)


@dataclass(frozen=True, eq=False)
class SerialNoise:
    """Stationary noise along the rows in `order`, given by its power spectrum on a grid of twice their number."""

    order: Ints
    spectrum: Floats

    @classmethod
    def fitted(cls, residuals: Residuals, order: Ints) -> "SerialNoise":
        """Return the noise that would leave residuals like these.

        A fit absorbs the slowest part of the noise, so its residuals are less correlated than the noise is. What it
        would absorb is therefore added back, which is worked out anew from each improved estimate.
        """
        pulls, basis, count = residuals.pulls[order], residuals.basis[order], len(order)
        size = 2 ** math.ceil(math.log2(2 * count))

        def lagged(a: Floats, b: Floats) -> Floats:
            spectrum = np.fft.rfft(a, size, axis=0) * np.fft.rfft(b, size, axis=0).conj()
            return np.fft.irfft(spectrum.reshape(len(spectrum), -1).sum(axis=1))[: count // 3 + 2] / count

        observed = lagged(pulls, pulls)
        orders = range(1, min(_HIGHEST_ORDER, count // _ROWS_PER_ORDER + 1) + 1)
        terms = min(orders, key=lambda k: count * np.log(_solve(observed, k)[1]) + 3.0 * k)
        reach = int(np.argmax(np.r_[observed, 0] <= 0))
        found = cls(order, _spectrum(observed, terms, reach, count))
        for _ in range(_CORRECTIONS if basis.shape[1] else 0):
            spread = found._times(basis)
            absorbed = lagged(basis, spread) + lagged(spread - basis @ (basis.T @ spread), basis)
            found = cls(order, _spectrum(observed + absorbed, terms, reach, count))
        return found

    @property
    def variance(self) -> float:
        """The variance of one row."""
        return float(np.fft.irfft(self.spectrum)[0])

    @property
    def independent_rows(self) -> float:
        """How many independent rows would tell as much about the mean."""
        return len(self.order) * self.variance / float(self.spectrum[0])

    @property
    def freedom(self) -> int:
        """The degrees of freedom from which the variance of a mean is known."""
        return max(round(self.independent_rows / 2.5), 3)

    def covariance_of(self, shapes: Floats) -> Floats:
        """Return the covariance of the sums of the pulls with each column of `shapes` as their weights."""
        product = shapes[self.order].T @ self._times(shapes[self.order])
        return (product + product.T) / 2

    def _times(self, columns: Floats) -> Floats:
        size = 2 * (len(self.spectrum) - 1)
        return np.fft.irfft(np.fft.rfft(columns, size, axis=0) * self.spectrum[:, None], axis=0)[
            : len(columns)
        ]


def _solve(covariances: Floats, terms: int) -> tuple[Floats, float]:
    """Solve Yule and Walker's equations. Return the coefficients, and the variance that they leave."""
    lags = np.abs(np.subtract.outer(np.arange(terms), np.arange(terms)))
    matrix = covariances[lags] + 1e-9 * covariances[0] * np.eye(terms)
    coefficients = np.linalg.solve(matrix, covariances[1 : terms + 1])
    return coefficients, max(
        covariances[0] - coefficients @ covariances[1 : terms + 1], 1e-9 * covariances[0]
    )


def _spectrum(covariances: Floats, terms: int, reach: int, count: int) -> Floats:
    """Return the mean of an autoregression's spectrum, and that of the covariances at lags below `reach`.

    The first suits the slow decay behind an electronic filter, and the second the sudden end of a running mean.
    """
    (coefficients, variance), size = _solve(covariances, terms), 2 ** math.ceil(math.log2(2 * count))
    regression = variance / np.maximum(np.abs(np.fft.rfft(np.r_[1, -coefficients], size)), 1e-9) ** 2
    direct = 2 * np.fft.rfft(covariances[:reach], size).real - covariances[0]
    # No correlation can outlast the rows.
    return np.minimum((regression + np.maximum(direct, regression / 2)) / 2, count * covariances[0] / 2)
