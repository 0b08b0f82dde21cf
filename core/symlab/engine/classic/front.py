"""The best program seen at each size."""

from collections.abc import Callable

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.engine.method import Front, FrontPoint
from symlab.model import Equation

# A longer program must do better by more than rounding.
_MARGIN = 1 - 1e-12


class FrontKeeper:
    """A front that takes in one generation at a time."""

    def __init__(self, max_nodes: int) -> None:
        self._points: dict[int, FrontPoint] = {}
        # The error that a program with this many nodes has to get below.
        self.threshold = np.full(max_nodes + 1, np.inf)

    def offer(self, nodes: Ints, errors: Floats, equation: Callable[[int], Equation]) -> None:
        """Take in the programs that beat every one as short; `equation(i)` is called for those alone."""
        hopefuls = np.flatnonzero(errors < self.threshold[nodes])
        for index in hopefuls[np.lexsort((errors[hopefuls], nodes[hopefuls]))]:
            size, error = int(nodes[index]), float(errors[index])
            if error < self.threshold[size]:
                self._points = {
                    other: point
                    for other, point in self._points.items()
                    if other < size or point.error < error * _MARGIN
                }
                self._points[size] = FrontPoint(equation(int(index)), error)
                np.minimum(self.threshold[size:], error * _MARGIN, out=self.threshold[size:])

    def front(self) -> Front:
        return tuple(self._points[size] for size in sorted(self._points))
