"""What is left to find: whether the leader may be hiding a law, and so how long to go on without a gain."""

import math
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.engine.refined.candidate import Candidate
from symlab.engine.refined.patterns import Neighbours, tiedness
from symlab.engine.refined.tuning import EFFORT, PRIOR

# An exact form is no mere approximation if, on this share of the rows, it is this close to them.
_MOST_ROWS, _SURELY_EXACT = 0.9, 3e-10
# Above this error, the user's own stopping criterion decides what is exact.
_LOOSE_CRITERION = 1e-8


class Prospects(NamedTuple):
    """`hope`, from 0 to 1, is the chance that a law is still to be found. `patience` is in candidates."""

    has_pattern: bool
    hope: float
    patience: float
    # Whether the leader is exact, and either short or right to the last digits. A long form can come close by chance.
    is_law: bool = False


def ramp(value: float, start: float, end: float) -> float:
    """Return 0 at `start`, 1 at `end`, and a straight line between them."""
    return min(max((value - start) / (end - start), 0.0), 1.0)


def prospects(leader: Candidate, predicted: Floats) -> Prospects:
    """A law is likely if the residuals show a pattern, or if the leader is too long to be one.

    In a survey, whose inputs move together, there is seldom any law, unless the leader already comes very close.
    """
    rows = leader.rows
    if leader.is_exact:
        sizes = np.abs(rows.y) + 1e-3 * np.median(np.abs(rows.y))
        is_sure = np.mean(np.abs(predicted - rows.y) <= _SURELY_EXACT * sizes) > _MOST_ROWS
        doubt = 1.0 if is_sure or rows.exact > _LOOSE_CRITERION else 10.0
        is_law = bool(doubt == 1 or leader.size <= PRIOR.readable_size)
        return Prospects(False, ramp(doubt * leader.size, 10, 40), doubt * leader.size**2 / 2, is_law)
    residuals = rows.residuals(predicted)
    has_pattern = rows.tool(Neighbours).share(residuals / math.sqrt(leader.error / rows.count), predicted)
    if rows.is_known:
        has_pattern |= 2 * rows.nll(leader.error) > rows.count + math.sqrt(rows.count)
    is_close = ramp(-math.log10(leader.error), 3, 4)
    hope = max(has_pattern, ramp(leader.length, 20, 100)) * max(1 - rows.tool(tiedness), is_close)
    # A long form has more parts that might be bettered.
    least = max(EFFORT.least_patience, EFFORT.patience_a_node * leader.size)
    return Prospects(has_pattern, hope, least + hope * EFFORT.patience_for_a_law)
