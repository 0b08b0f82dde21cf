"""Whether a search has failed."""

import numpy as np

from symlab.arrays import Floats
from symlab.study.scoring.scores import root_mean_square

NOTHING_FOUND = (
    "The search failed: it found no equation that describes the rows better than a constant does. "
    "The target may not depend on these features, or the noise may hide its law."
)
NO_BETTER = (
    "The search failed: on rows that they left out, its equations do no better than a constant. "
    "Do not take the equation for a law."
)
RIVALS = "Other forms come close, once their length is allowed for, and remain possible:"

_FEWEST_ROWS_TO_JUDGE = 10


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
