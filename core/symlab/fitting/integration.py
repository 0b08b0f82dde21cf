"""Many solutions of one system at once, by the classical Runge-Kutta method on compiled tapes.

A fit needs a solution for each stretch and each nudged parameter, thousands of times. `solve_ivp` would take a
thousand times as long, and its adaptive steps would make the differences between those solutions rough.
"""

from collections.abc import Sequence

import numpy as np

from symlab.arrays import Floats, Ints
from symlab.expression.program import Program
from symlab.fitting.autodiff import BLOCK, forward, work_area
from symlab.fitting.compiled import compiled
from symlab.fitting.tape import ProgramTape


class Integrator:
    """The variables of the `sides` are the time, a state for each side, the known inputs, and the parameters."""

    def __init__(self, sides: Sequence[Program]) -> None:
        whole = Program((*(node for side in sides for node in side.postfix), *["add"] * (len(sides) - 1)))
        self._tape = ProgramTape(whole, [])
        self._ends = np.cumsum([len(ProgramTape(side, []).steps) for side in sides]) - 1

    def solve(self, times: Floats, inputs: Floats, stretch_of: Ints, begins: Floats, substeps: int) -> Floats:
        """Return (solutions, times, states).

        Args:
            times: A row for each stretch. A short one repeats its last time.
            inputs: (stretches, 2·times - 1, inputs): each input at each time, and half way between two.
            stretch_of: The stretch that each solution runs over.
            begins: For each solution, its starting state and then its parameters.
            substeps: The steps between two times.
        """
        arrays = (np.ascontiguousarray(each) for each in (times, inputs, stretch_of, begins))
        return _solve(
            self._tape.steps[: self._ends[-1] + 1], self._tape.constants, self._ends, *arrays, substeps
        )


@compiled
def _solve(
    tape: Ints,
    constants: Floats,
    ends: Ints,
    times: Floats,
    inputs: Floats,
    stretch_of: Ints,
    begins: Floats,
    substeps: int,
) -> Floats:
    states, drives, count = len(ends), inputs.shape[2], len(begins)
    found, work = np.empty((count, times.shape[1], states)), work_area(len(tape))
    columns, now, total = (
        np.zeros((1 + drives + begins.shape[1], BLOCK)),
        np.zeros((states, BLOCK)),
        np.zeros((states, BLOCK)),
    )
    steps = np.zeros(BLOCK)
    for first in range(0, count, BLOCK):
        lanes = min(BLOCK, count - first)
        for i in range(lanes):
            for k in range(states):
                now[k, i] = found[first + i, 0, k] = begins[first + i, k]
            for k in range(states, begins.shape[1]):
                columns[1 + drives + k, i] = begins[first + i, k]
        for row in range(times.shape[1] - 1):
            for i in range(lanes):
                steps[i] = (
                    times[stretch_of[first + i], row + 1] - times[stretch_of[first + i], row]
                ) / substeps
            for turn in range(4 * substeps):
                stage = turn % 4
                ahead = (0.0, 0.5, 0.5, 1.0)[stage]
                share = (turn // 4 + ahead) / substeps
                for i in range(lanes):
                    stretch = stretch_of[first + i]
                    columns[0, i] = times[stretch, row] + share * substeps * steps[i]
                    # An input follows the parabola through its three known values.
                    for k in range(drives):
                        a, b, c = (
                            inputs[stretch, 2 * row, k],
                            inputs[stretch, 2 * row + 1, k],
                            inputs[stretch, 2 * row + 2, k],
                        )
                        columns[1 + states + k, i] = a + share * (
                            4 * b - 3 * a - c + 2 * share * (a - 2 * b + c)
                        )
                for k in range(states):
                    for i in range(lanes):
                        columns[1 + k, i] = now[k, i] + (
                            ahead * steps[i] * work[ends[k], i] if stage else 0.0
                        )
                forward(tape, constants, columns, 0, work)
                for k in range(states):
                    for i in range(lanes):
                        rate = work[ends[k], i]
                        total[k, i] = (
                            rate if stage == 0 else total[k, i] + rate * (1.0 if stage == 3 else 2.0)
                        )
                        if stage == 3:
                            now[k, i] += steps[i] / 6 * total[k, i]
            for i in range(lanes):
                for k in range(states):
                    found[first + i, row + 1, k] = now[k, i]
    return found
