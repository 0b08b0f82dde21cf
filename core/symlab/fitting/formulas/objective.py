"""A formula on its rows, laid out for the optimiser."""

import math
from collections.abc import Mapping

import numpy as np

from symlab.arrays import Floats
from symlab.expression.formula import Formula
from symlab.fitting.cost import in_blocks
from symlab.fitting.covariance import polish
from symlab.fitting.estimation import Estimate, estimate
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.formulas.shape_starts import lower_bounds
from symlab.fitting.tape import ProgramTape
from symlab.likelihoods import Likelihood, Measurements

# A descent may take this many steps times rows, and always between so many rounds.
_WORK_OF_A_DESCENT, _ROUNDS = 1e8, (100, 5000)
# True inputs are estimated again until none moves by this share of its error.
_STILL, _MOST_STRAIGHTENINGS, _STRAIGHTENINGS_OF_A_LOOK = 1e-5, 40, 3


class Objective:
    """The tape's parameters are the `free` ones among `names`. Free parameter k is of the unknown `unknown_of[k]`.

    A constraint on `A` holds for `A[1]`, `A[2]` and so on, unless they have their own.
    """

    def __init__(
        self, formula: Formula, observed: Observations, constraints: Mapping[str, Constraint]
    ) -> None:
        self.formula, self.observed, self.levels = formula, observed, observed.levels(formula)
        members = {
            name: number
            for number, unknown in enumerate(formula.unknowns)
            for name in unknown.members(self.levels)
        }
        lowest = lower_bounds(formula)
        self.constraints = {
            name: _completed(
                constraints.get(name, constraints.get(formula.unknowns[number].name, Constraint())),
                lowest.get(number, -math.inf),
            )
            for name, number in members.items()
        }
        self.fixed = {name: c.low for name, c in self.constraints.items() if c.low == c.high}
        self.free = [name for name in members if name not in self.fixed]
        self.unknown_of = np.array([members[name] for name in self.free], dtype=np.int64)
        # A start that is not known is NaN.
        table = np.array([self.constraints[name][:3] for name in self.free], dtype=np.float64).reshape(-1, 3)
        self.starts, self.low, self.high = table.T
        program, positions = observed.averaged(formula).write_out(self.fixed, self.levels)
        bounds = table[:, 1:].tolist() if np.isfinite(table[:, 1:]).any() else None
        self.tape = ProgramTape(program, [positions[name] for name in self.free], bounds)
        priors = {name: prior for name in self.free if (prior := self.constraints[name].prior)}
        self.tape.priors = np.reshape(
            [(positions[name][0], *prior) for name, prior in priors.items()], (-1, 3)
        )

    def rounds(self, rows: int) -> int:
        return int(np.clip(_WORK_OF_A_DESCENT / len(self.tape.steps) / rows, *_ROUNDS))

    def values(self) -> dict[str, float]:
        """Return every parameter as it is now."""
        return self.fixed | dict(zip(self.free, self.tape.parameters.tolist(), strict=True))

    def settle(
        self, start: Floats, noise: Likelihood, observed: Observations, resize: bool = True
    ) -> Estimate:
        """Fit the tape from `start` to some of its rows. `resize` is as for `estimate`."""
        self.tape.parameters = start
        inputs, measured, rounds = observed.inputs(), observed.measurements, self.rounds(len(observed))
        for _ in range(_MOST_STRAIGHTENINGS if observed.input_errors else 1):
            before = inputs
            if observed.input_errors:
                inputs, measured = observed.straightened(self.tape.program, before)
            found = estimate(self.tape, inputs, measured, noise, rounds, resize=resize)
            moves = (
                np.abs(inputs - before)[:, i] <= _STILL * errors
                for i, errors in observed.input_errors.items()
            )
            if all(still.all() for still in moves):
                break
        if found.nll < math.inf and not noise.couples_rows and polish(self.tape, found.cost):
            return estimate(self.tape, inputs, measured, noise, rounds, resize=resize)
        return found

    def curve(self, values: Floats, observed: Observations) -> tuple[Floats, Measurements, Floats]:
        """Return some rows' inputs and measurements as errors on the inputs leave them, and the curve there."""
        self.tape.parameters = values
        inputs, measured = observed.inputs(), observed.measurements
        for _ in range(_STRAIGHTENINGS_OF_A_LOOK if observed.input_errors else 0):
            inputs, measured = observed.straightened(self.tape.program, inputs)
        return inputs, measured, self.tape.values(in_blocks(inputs.T))[: len(observed)]


def _completed(given: Constraint, lowest: float) -> Constraint:
    """Add a line shape's own bound, unless the user says otherwise. A constrained parameter starts at its value."""
    if given.start is None and given.prior:
        given = given._replace(start=min(max(given.prior[0], given.low), given.high))
    is_open = (
        given.low == -math.inf and given.high > lowest and (given.start is None or given.start >= lowest)
    )
    return given._replace(low=lowest) if is_open else given
