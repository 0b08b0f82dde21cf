"""How far a model's predictions fall from the truth, judged by rows that its equations left out."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symlab.arrays import Floats
from symlab.model import Model, Uncertainty
from symlab.study.scoring.scores import root_mean_square

LEVELS = (0.68, 0.9, 0.95)
_FEWEST_ROWS = 10
_STANDARD_ERRORS = 1.5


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


def widened(
    uncertainty: Uncertainty, misses: dict[float, Floats], groups: NDArray[Any] | None = None
) -> Uncertainty:
    """Return it with the factor by which a model's row-by-row intervals must widen to hold the left-out rows.

    For each level, `misses` are their residuals, as multiples of how far the interval reaches on that side.
    Without groups, intervals stay as they are unless they hold fewer rows than chance explains.
    """
    widening = {}
    for level, sizes in misses.items():
        sizes_known = np.abs(sizes[np.isfinite(sizes)])
        needed = estimate_uncertainty(sizes, groups)
        if needed and level in needed.half_widths:
            chance = _STANDARD_ERRORS * math.sqrt(level * (1 - level) / len(sizes_known))
            is_short = groups is not None or np.mean(sizes_known <= 1) < level - chance
            widening[level] = max(1.0, needed.half_widths[level]) if is_short else 1.0
    # A level that there are too few rows to check is at least as wrong as the one below it.
    last = next(reversed(widening.values()), 1.0)
    return replace(
        uncertainty, widening={level: widening.get(level, last) for level in uncertainty.half_widths}
    )


def optimism(chosen: Floats, unbiased: Floats) -> float:
    """Return how many times larger residuals typically are when their rows did not choose the equations."""
    both = np.isfinite(chosen) & np.isfinite(unbiased)
    # Medians, so that the outliers of an equation outside the model do not widen the model's intervals.
    typical = float(np.median(np.abs(chosen[both]))) if both.any() else 0.0
    return max(1.0, float(np.median(np.abs(unbiased[both]))) / typical) if typical else 1.0


def about_intervals(model: Model, level: float) -> str:
    """Return what a model's intervals are made of, and where they hold."""
    uncertainty, noise = model.uncertainty, model.equations[0].noise
    if not (model.has_likelihood and noise):
        return interval_caveat(uncertainty)
    if model.classes:
        return f'Each prediction is the probability of "{model.classes[1]}", and its interval that of the probability.'
    scatter = replace(noise, wild=0).describe(model.unit)
    said = f"Each interval is the row's noise ({scatter}) plus the equation's own uncertainty there"
    said += ", with the disagreement of its rivals" * bool(model.rivals)
    if uncertainty is None:
        return f"{said}. It was not checked on left-out rows."
    factor = uncertainty.widening_at(level)
    said += f", widened {factor:.3g} times to hold" if factor > 1.005 else ", checked on"
    caveat = "" if uncertainty.bias is None else f" {interval_caveat(uncertainty)}"
    return f"{said} {uncertainty.rows:,} left-out rows.{caveat}"


def interval_caveat(uncertainty: Uncertainty | None) -> str:
    """Return where intervals that come from left-out rows hold."""
    if uncertainty is None:
        return "This model has no intervals. They need validation rows that were not used to choose it."
    if uncertainty.bias is None:
        return "These hold for rows like those seen in training, and not for a new position or group."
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
