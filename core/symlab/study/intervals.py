"""How far a model's predictions fall from the truth, judged by rows that its equations left out."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symlab.arrays import Floats
from symlab.model import Uncertainty
from symlab.study.scores import root_mean_square

LEVELS = (0.68, 0.9, 0.95)
_FEWEST_ROWS = 10


def estimate_uncertainty(residuals: Floats, groups: NDArray[Any] | None = None) -> Uncertainty | None:
    """Return the uncertainty that out-of-fold residuals imply, or None if there are too few to tell.

    Give `groups`, a label for each residual, only when each fold held whole groups out.
    """
    finite = np.isfinite(residuals)
    residuals = residuals[finite]
    if len(residuals) < _FEWEST_ROWS:
        return None
    if groups is None:
        return _from_rows(residuals)
    return _from_groups(residuals, np.unique(groups[finite], return_inverse=True)[1])


def optimism(chosen: Floats, unbiased: Floats) -> float:
    """Return how many times larger residuals typically are when their rows did not choose the equations."""
    both = np.isfinite(chosen) & np.isfinite(unbiased)
    # Medians, so that the wild rows of an equation outside the model do not widen the model's intervals.
    typical = float(np.median(np.abs(chosen[both]))) if both.any() else 0.0
    return max(1.0, float(np.median(np.abs(unbiased[both]))) / typical) if typical else 1.0


def interval_caveat(uncertainty: Uncertainty | None) -> str:
    """Return where a model's intervals hold."""
    if uncertainty is None:
        return "This model has no intervals. They need validation rows that were not used to choose it."
    if uncertainty.bias is None:
        return "These hold for events like those seen in training: at known positions only."
    return (
        f"These hold on average over unseen positions, judged by {uncertainty.groups} that were left out in turn. "
        "Averaging a position's events does not reduce the bias that they share."
    )


def _from_rows(residuals: Floats) -> Uncertainty:
    """Use the conformal quantile, at the levels that this many rows can support."""
    sizes, rows = np.sort(np.abs(residuals)), len(residuals)
    ranks = {level: math.ceil(level * (rows + 1)) for level in LEVELS}
    half_widths = {level: float(sizes[rank - 1]) for level, rank in ranks.items() if rank <= rows}
    return Uncertainty(half_widths, root_mean_square(residuals), None, rows, None)


def _from_groups(residuals: Floats, groups: NDArray[np.intp]) -> Uncertainty:
    """Weigh every group alike, since a new position is one more group however many events it has."""
    from scipy.special import ndtri, stdtrit

    counts = np.bincount(groups)
    weights = 1 / counts[groups]
    biases = np.bincount(groups, residuals) / counts
    bias, resolution = root_mean_square(biases), root_mean_square(residuals - biases[groups], weights)
    widths = np.quantile(np.abs(residuals), LEVELS, weights=weights, method="inverted_cdf")
    # The bias is known from a few groups only, so widen by Student's t, with Satterthwaite's degrees of freedom.
    share = (bias / math.hypot(bias, resolution)) ** 2 if bias else 0.0
    tails = (1 + np.array(LEVELS)) / 2
    widths *= stdtrit(len(counts) / max(share, 1e-3) ** 2, tails) / ndtri(tails)
    return Uncertainty(
        dict(zip(LEVELS, widths.tolist(), strict=True)), resolution, bias, len(residuals), len(counts)
    )
