"""What is known of a parameter before its fit. Loads without Numba."""

import math
from typing import NamedTuple

MOST_PARAMETERS = 500


class Constraint(NamedTuple):
    """Where a parameter starts, if that is known, and its bounds. Equal bounds fix it.

    `prior` is a value that is known from elsewhere, with its error.
    """

    start: float | None = None
    low: float = -math.inf
    high: float = math.inf
    prior: tuple[float, float] | None = None

    @classmethod
    def fixed(cls, value: float) -> "Constraint":
        return cls(value, value, value)
