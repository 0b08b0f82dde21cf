"""Which inputs are worth searching in."""

from numpy.random import Generator

from symlab.arrays import Ints
from symlab.engine.refined.rows import Rows


def screen(rows: Rows, rng: Generator) -> Ints:
    """Return the inputs to keep, those that seem to matter most first."""
    return rows.ranked
