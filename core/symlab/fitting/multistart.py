"""Fitting one form to many curves, with separate constants for each, from many starting points.

The outer weights enter linearly and are solved for exactly (Golub and Pereyra's variable projection), so only the
constants inside functions need starts. Those are screened against all the curves at once by a few matrix products.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.fitting.autodiff import ADD_SCALED, BLOCK, NONE, forward, work_area
from symlab.fitting.compiled import compiled
from symlab.fitting.cost import Cost, in_blocks
from symlab.fitting.tape import OUTER, FormTape, Tape

_RIDGE = 1e-11


@dataclass(frozen=True, eq=False)
class Curves:
    """Targets (curves, rows) over shared inputs (rows, variables). A weight is 1/σ, or 0 where there is no point."""

    X: Floats
    y: Floats
    weights: Floats

    @cached_property
    def columns(self) -> Floats:
        return in_blocks(self.X.T)

    @cached_property
    def costs(self) -> list[Cost]:
        curves = zip(self.y, self.weights, self.weights > 0, strict=True)
        return [Cost.of(self.X[has], y[has], 1 / weights[has]) for y, weights, has in curves]

    def values(self, tape: Tape, constants: Floats) -> Floats:
        """Return the tape's values at each row of `constants`."""
        return self._step_values(tape, constants, np.array([len(tape.steps) - 1]))[0]

    @np.errstate(all="ignore")
    def screen(self, tape: FormTape, starts: Floats) -> Floats:
        """Return (starts, curves): the least misfit on each curve with each start's inner constants."""
        is_outer = (tape.steps[:, 0] == ADD_SCALED) & (tape.roles[tape.steps[:, 3]] == OUTER)
        terms = self._step_values(tape, starts, tape.steps[is_outer, 2])
        squares, undefined = self.weights**2, ~np.isfinite(terms.sum(axis=0))
        terms[:, undefined] = 0.0
        gram = [[(a * b) @ squares.T for b in terms[: i + 1]] for i, a in enumerate(terms)]
        gram.append([*(a @ (squares * self.y).T for a in terms), (squares * self.y**2).sum(axis=1)])
        sizes = [row[-1] for row in gram]
        # Gaussian elimination on all the small systems at once leaves the misfit in the corner.
        for k in range(len(terms)):
            pivot = np.abs(gram[k][k]) + _RIDGE * sizes[k]
            for i in range(k + 1, len(gram)):
                for j in range(k + 1, i + 1):
                    gram[i][j] = gram[i][j] - gram[i][k] * gram[j][k] / pivot
        return np.where((undefined @ squares.T > 0) | np.isnan(gram[-1][-1]), np.inf, gram[-1][-1])

    def descend(self, tape: Tape, starts: Floats, rounds: int, tolerance: float) -> tuple[Floats, Floats]:
        """Fit each curve from its own row of `starts`, and return the constants and the misfits."""
        constants, misfits = np.array(starts), np.empty(len(starts))
        for index, cost in enumerate(self.costs):
            tape.constants = constants[index]
            misfits[index] = tape.descend(cost, rounds, tolerance).misfit
        return constants, misfits

    def _step_values(self, tape: Tape, constants: Floats, steps: Ints) -> Floats:
        found = _evaluate_each(tape.steps, np.ascontiguousarray(constants), self.columns, steps.copy())
        return found[..., : len(self.X)]


@compiled
def _evaluate_each(tape: Ints, constants: Floats, columns: Floats, steps: Ints) -> Floats:
    """Return (steps, rows of constants, measurements). The step NONE is 1."""
    work, values = work_area(len(tape)), np.empty((len(steps), len(constants), columns.shape[1]))
    for row in range(len(constants)):
        for start in range(0, columns.shape[1], BLOCK):
            forward(tape, constants[row], columns, start, work)
            for k in range(len(steps)):
                for i in range(BLOCK):
                    values[k, row, start + i] = 1.0 if steps[k] == NONE else work[steps[k], i]
    return values
