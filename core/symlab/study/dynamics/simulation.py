"""The times and starting values of a simulation, as they are typed."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.model.system import System

_USUAL_TIMES, _MOST_TIMES = 200, 1_000_000


def read_times(text: str | None, system: System) -> Floats:
    """Return the times in START:STOP:COUNT, or else times that span the first trajectory that was fitted."""
    if text is None:
        own = [piece for piece in system.pieces if piece.trajectory == system.pieces[0].trajectory]
        return np.linspace(own[0].first, own[-1].last, _USUAL_TIMES)
    with suppress(ValueError):
        first, last, count = map(float, text.split(":"))
        if 0 < abs(last - first) < math.inf and 2 <= count <= _MOST_TIMES and count.is_integer():
            return np.linspace(first, last, int(count))
    raise InputError(
        f'--times takes START:STOP:COUNT, such as 0:10:200, with 2 to {_MOST_TIMES:,} times, not "{text}".'
    )


def read_start(entries: Sequence[str]) -> dict[str, float]:
    """Return the value of each state in entries such as x=1, x'=0 or x(0)=1."""
    start = {}
    for entry in entries:
        name, _, typed = entry.rpartition("=")
        try:
            start[name.strip().removesuffix("(0)")] = float(typed)
        except ValueError:
            raise InputError(f'--start takes NAME=VALUE, such as x=1.5, not "{entry}".') from None
    return start
