"""Random numbers for compiled code: SplitMix64, whose whole state is one integer in an array.

A stream costs nothing to start, so each program can have its own.
"""

import numpy as np

from symlab.arrays import Ints
from symlab.fitting.compiled import helper


@helper(_nrt=False)
def uniform(state: Ints) -> float:
    """Return a number from 0 up to, but not including, 1."""
    state[0] += -0x61C8864680B583EB
    mixed = np.uint64(state[0])
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@helper(_nrt=False)
def below(state: Ints, count: int) -> int:
    """Return one of the whole numbers from 0 to `count - 1`."""
    return int(uniform(state) * count)
