"""Whether a search has failed, and whether its equation leaves something unexplained."""

import math

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.study.fits.goodness import Goodness
from symlab.study.scores import root_mean_square

NOTHING_FOUND = (
    "The search failed: it found no equation that describes the rows better than a constant does. "
    "The target may not depend on these features, or the noise may hide its law."
)
NO_BETTER = (
    "The search failed: on rows that they left out, its equations do no better than a constant. "
    "Do not take the equation for a law."
)
RIVALS = "These forms fit equally well, so the data do not settle which is the law:"

_FEWEST_ROWS_TO_JUDGE = 10
_REJECTED_BELOW = 1e-3
# A pattern is clear if neighbouring pulls are correlated this strongly, and by so many standard errors.
_CORRELATION, _STANDARD_ERRORS = 0.25, 4.0
# No single row makes a pattern, and nor do misses that are far inside the given errors.
_LARGEST_PULL, _NEGLIGIBLE_PULL = 4.0, 0.3
# Residuals below this share of the values are rounding, of the table's cells or of the equation's constants.
_ROUNDING = 1e-6
_MOST_ROWS, _MOST_COLUMNS = 2000, 50


def beats_a_constant(y: Floats, predicted: Floats, constants: Floats | None = None) -> bool:
    """Whether predictions for left-out rows beat the `constants`, or any one, in the mean or mean square.

    Too few rows get the benefit of the doubt.
    """
    if len(y) < _FEWEST_ROWS_TO_JUDGE:
        return True
    misses = np.abs(np.where(np.isfinite(predicted), predicted, y.mean()) - y)
    middle, mean = (np.median(y), y.mean()) if constants is None else (constants, constants)
    return bool(
        misses.mean() < np.abs(y - middle).mean() or root_mean_square(misses) < root_mean_square(y - mean)
    )


def rejection(good: Goodness) -> str:
    """Return a sentence if χ² rejects the equation."""
    if good.p_value is None or good.p_value >= _REJECTED_BELOW:
        return ""
    return f"χ² rejects this equation: it is {good.chi2:.4g} on {good.ndf:,} degrees of freedom."


def pattern(good: Goodness, groups: Ints | None = None) -> str:
    """Return a sentence if rows that are neighbours in a feature, or in the prediction, miss on the same side.

    What the rows of one of the `groups` share is no pattern.
    """
    data = good.dataset
    some = np.random.default_rng(0).permutation(np.flatnonzero(good.counted_rows))[:_MOST_ROWS]
    # Rows that repeat a reading would be each other's neighbours.
    readings = np.column_stack([good.predicted[some], good.pulls[some]])
    some = some[np.sort(np.unique(readings, axis=0, return_index=True)[1])]
    rows, predicted = good.rows[some], good.predicted[some]
    if len(rows) < _FEWEST_ROWS_TO_JUDGE or np.allclose(predicted, data.y[rows], _ROUNDING, 0):
        return ""
    pulls = np.clip(good.pulls[some], -_LARGEST_PULL, _LARGEST_PULL)
    if pulls.std() < _NEGLIGIBLE_PULL:
        return ""
    if groups is not None:
        labels = np.unique(groups[rows], return_inverse=True)[1]
        pulls = pulls - (np.bincount(labels, pulls) / np.bincount(labels))[labels]
    names = list(dict.fromkeys([*good.model.equations[0].variables, *data.features]))[:_MOST_COLUMNS]
    axes = {f'"{name}"': data.numbers(name)[rows] for name in names if name in data.features}
    strengths = {
        name: _clear_correlation(x, pulls) for name, x in (axes | {"the prediction": predicted}).items()
    }
    strongest = max(strengths, key=strengths.__getitem__)
    if not strengths[strongest]:
        return ""
    return (
        f"The residuals still follow a clear pattern against {strongest}, so the equation misses something."
    )


def _clear_correlation(x: Floats, pulls: Floats) -> float:
    """Return the correlation of each pull with the next in order of x, or 0 if it is weak or may be chance."""
    ordered = pulls[np.argsort(x, kind="stable")] - pulls.mean()
    correlation = float(ordered[1:] @ ordered[:-1] / (ordered @ ordered or 1.0))
    return correlation if correlation > max(_CORRELATION, _STANDARD_ERRORS / math.sqrt(len(ordered))) else 0.0
