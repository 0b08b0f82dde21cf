"""Which power of which shape accounts for what a power law leaves of the target's logarithm."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from symlab.arrays import Floats
from symlab.engine.refined.mutations.shapes import Shape, Signal
from symlab.expression.forms import Product, Sum

# So many of the best shapes are tried again, at these multiples of their best slope.
_ZOOMED_SHAPES, _ZOOM = 16, 1.5 ** np.linspace(-1, 1, 17)
# A shape's power is rounded within this of a whole one, is no steeper than this, and is doubted the further from ±1.
_NEARLY_WHOLE, _STEEPEST, _WARINESS = 0.15, 20.0, 0.1


class Match(NamedTuple):
    """A power of a shape at one point of its grid, and the `rest` of the target's logarithm."""

    error: float
    shape: Shape
    slope: float
    offset: float
    power: float
    rest: Floats
    atom: Callable[[], Product]


@dataclass(frozen=True)
class Matcher:
    """Matches shapes of `inner`, whose values are `x`. If it `is_plain`, their powers are 1 or -1.

    `unexplained` returns what no power law accounts for in some logarithms, and `weights` are the rows'.
    """

    inner: Sum
    x: Floats
    log_y: Floats
    unexplained: Callable[[Floats], Floats]
    weights: Floats
    is_plain: bool

    def best(self, shapes: Sequence[Shape], rng: Generator) -> list[Match]:
        """Return the shapes that match best, in order."""
        signal = Signal(self.x, self.unexplained(self.log_y) * self.weights**2, self.weights**2)
        points = {grid: grid(signal, rng) for grid in dict.fromkeys(shape.grid for shape in shapes)}
        rough = self._on_grids([(shape, *points[shape.grid]) for shape in shapes])[:_ZOOMED_SHAPES]
        # Between the points of a grid, the right shape is no closer than its mimics.
        return self._on_grids([(each.shape, each.slope * _ZOOM, each.offset * _ZOOM) for each in rough])

    def _on_grids(self, grids: list[tuple[Shape, Floats, Floats]]) -> list[Match]:
        """Return each shape at the best of its slopes and offsets, the best shape first."""
        if not grids:
            return []
        batches = [shape.atoms(self.inner, self.x, slopes, offsets) for shape, slopes, offsets in grids]
        values = np.vstack([batch.values for batch in batches])
        logs = np.log(np.abs(values))
        left, bent = (self.unexplained(each) * self.weights for each in (self.log_y, logs))
        powers = bent @ left / np.einsum("ij,ij->i", bent, bent)
        is_round = (values.min(axis=1) < 0) | (np.abs(powers - powers.round()) < _NEARLY_WHOLE)
        powers = np.clip(np.where(is_round, powers.round(), powers), -_STEEPEST, _STEEPEST)
        powers = np.sign(powers) if self.is_plain else powers
        # Absolute errors, since the logarithm of a wave is wild near its zeros.
        errors = np.abs(left - powers[:, None] * bent).sum(axis=1)
        errors *= 1 + _WARINESS * np.abs(np.log(np.abs(powers)))
        errors, found, start = np.nan_to_num(errors, nan=math.inf, posinf=math.inf), [], 0
        for (shape, slopes, offsets), batch in zip(grids, batches, strict=True):
            row = int(errors[start : start + len(slopes)].argmin())
            error, power = float(errors[start + row]), float(powers[start + row])
            if error < math.inf:
                rest, atom = self.log_y - power * logs[start + row], partial(batch.atom, row)
                found.append(Match(error, shape, slopes[row], offsets[row], power, rest, atom))
            start += len(slopes)
        return sorted(found, key=lambda match: match.error)
