"""How far a model's predictions fall from the truth, judged by residuals that did not choose it."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from symlab.arrays import Floats
from symlab.model import Model, Uncertainty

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


def describe_uncertainty(model: Model, level: float) -> str:
    """Return what a model's interval at one of its levels is, and where it holds."""
    uncertainty, unit = model.uncertainty, model.units.get(model.target, "")
    if uncertainty is None:
        return "This model has no intervals. They need validation rows that were not used to choose it."

    def size(value: float) -> str:
        return f"{value:.3g} {unit}".strip()

    interval = f"The {100 * level:g}% interval is ±{size(uncertainty.half_widths[level])}"
    if uncertainty.bias is None:
        return (
            f"{interval}, and the event-by-event resolution is {size(uncertainty.resolution)}. They come from a "
            "random split, so they hold at known positions only, for events like the training ones."
        )
    return (
        f"{interval} at an unseen position, judged by {uncertainty.groups} left-out ones. The event-by-event "
        f"resolution is {size(uncertainty.resolution)}. The bias that a position's events share is typically "
        f"{size(uncertainty.bias)}, and averaging events does not reduce it."
    )


def _from_rows(residuals: Floats) -> Uncertainty:
    """Use the conformal quantile, at the levels that this many rows can support."""
    sizes, rows = np.sort(np.abs(residuals)), len(residuals)
    ranks = {level: math.ceil(level * (rows + 1)) for level in LEVELS}
    half_widths = {level: float(sizes[rank - 1]) for level, rank in ranks.items() if rank <= rows}
    return Uncertainty(half_widths, _rms(residuals), None, rows, None)


def _from_groups(residuals: Floats, groups: NDArray[np.intp]) -> Uncertainty:
    """Weigh every group alike, since a new position is one more group however many events it has."""
    counts = np.bincount(groups)
    weights = 1 / counts[groups]
    biases = np.bincount(groups, residuals) / counts
    widths = np.quantile(np.abs(residuals), LEVELS, weights=weights, method="inverted_cdf")
    resolution = _rms(residuals - biases[groups], weights)
    half_widths = dict(zip(LEVELS, widths.tolist(), strict=True))
    return Uncertainty(half_widths, resolution, _rms(biases), len(residuals), len(counts))


def _rms(values: Floats, weights: Floats | None = None) -> float:
    # Scaled first: one wild residual would overflow when squared.
    largest = float(np.abs(values).max()) or 1.0
    return largest * math.sqrt(np.average((values / largest) ** 2, weights=weights))
