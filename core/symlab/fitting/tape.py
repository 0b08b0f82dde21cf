"""A form or a program laid out for the compiled optimiser, and what can be asked of it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.expression.forms import BRACKET, Call, Defined, Sum, with_constants
from symlab.expression.operators import OPERATORS
from symlab.expression.program import Program, Variable
from symlab.fitting import optimiser
from symlab.fitting.autodiff import ADD_SCALED, INPUT, NONE, POWER, TIMES, UNIFORM, evaluate
from symlab.fitting.compiled import compiled
from symlab.fitting.cost import NO_PRIORS, Cost
from symlab.fitting.kernels import OPCODES

# What a form's constant is: the weight of one of its own terms, a weight further in, an exponent, or a number
# in a user's function.
OUTER, INNER, EXPONENT, EXACT = range(4)

_UNBOUNDED = np.empty((0, 2))
_LAST_STEP = np.array([-1])


class Linearised(NamedTuple):
    """The weighted residuals, and a row of slopes for each parameter."""

    residuals: Floats
    slopes: Floats


class Descent(NamedTuple):
    misfit: float
    converged: bool


class Tape:
    """Steps and their constants. `places` numbers the parameter that each constant is, or is NONE where it is held.

    Constants that share a place move together. A spare one at the end is what steps without a constant point to.
    """

    steps: Ints
    constants: Floats
    # The lowest and highest value of each constant, or no rows.
    limits: Floats = _UNBOUNDED
    # What is known of its constants from elsewhere, as for `Cost`. Only a cost in absolute σ can take these up.
    priors: Floats = NO_PRIORS

    @property
    def places(self) -> Ints:
        raise NotImplementedError

    @property
    def linear(self) -> Mask:
        """For each parameter, whether the value is linear in it."""
        raise NotImplementedError

    def descend(
        self,
        cost: Cost,
        rounds: int,
        tolerance: float = 1e-3,
        threshold: float = math.inf,
        linear_first: bool = True,
    ) -> Descent:
        """Fit the parameters. The misfit is infinite if a row has no value.

        It ends once a round gains less than the share `tolerance`, or once it will not get under `threshold`. With
        `linear_first` it begins by solving for the linear parameters, whose values then hardly matter.
        """
        linear = self.linear if linear_first else np.zeros_like(self.linear)
        arrays = self.steps, self.constants, self.places, linear, self.limits, cost.table, cost.priors
        return Descent(
            *optimiser.descend(
                *arrays, (cost.knee, cost.tails, cost.least, float(cost.rows)), rounds, tolerance, threshold
            )
        )

    def values(self, columns: Floats) -> Floats:
        """Return the value on each measurement of `columns`, which are `in_blocks`."""
        return self.step_values(columns, _LAST_STEP + len(self.steps))[0]

    def step_values(self, columns: Floats, steps: Ints) -> Floats:
        return evaluate(self.steps, self.constants, columns, steps)

    def residuals(self, cost: Cost) -> Floats:
        return optimiser.residuals_of(self.steps, self.constants, cost.table, cost.knee)

    def misfit(self, cost: Cost) -> float:
        return cost.misfit(self.residuals(cost)) + (self.penalty() if len(cost.priors) else 0.0)

    def penalty(self) -> float:
        """Return what the `priors` add to χ²."""
        return float((self.linearised_priors().residuals ** 2).sum()) if len(self.priors) else 0.0

    def linearised_priors(self) -> Linearised:
        """Return the `priors` as further measurements."""
        at, (_, values, errors) = self.priors[:, 0].astype(np.int64), self.priors.T
        slopes = np.arange(len(self.linear))[:, None] == self.places[at]
        return Linearised((values - self.constants[at]) / errors, slopes / errors)

    def linearise(self, cost: Cost) -> Linearised:
        """Return the least-squares problem that the cost is near here. Long tails weigh far rows down."""
        rows = optimiser.linearise(*self._linearisation(cost))
        return Linearised(rows[-1], rows[:-1])

    def information(self, cost: Cost) -> Floats:
        """Return the Gram matrix of the slopes of `linearise`: Fisher's information, if the σ are right."""
        gram = self.normal_equations(cost)[:-1, :-1].copy()
        if len(cost.priors):
            slopes = self.linearised_priors().slopes
            gram += slopes @ slopes.T
        return gram

    def normal_equations(self, cost: Cost) -> Floats:
        """Return the Gram matrix of the slopes and, last, the residuals. It has no priors."""
        return optimiser.normal_equations(*self._linearisation(cost))

    def _linearisation(self, cost: Cost) -> tuple:
        width = cost.tails
        if width < math.inf:
            width = optimiser.misfit(self.residuals(cost), cost.rows, cost.tails, cost.least)[1]
        loss = cost.knee, cost.tails, width
        return self.steps, self.constants, self.places, len(self.linear), cost.table, loss


class ProgramTape(Tape):
    """A program, in which parameter k is the constants at the positions `parameters[k]` of its postfix list."""

    def __init__(
        self,
        program: Program,
        parameters: Sequence[Sequence[int]],
        bounds: Sequence[tuple[float, float]] | None = None,
    ) -> None:
        self._postfix, self._parameters = program.postfix, parameters
        steps: list[int] = []
        _lay_out(
            program, steps, lambda index: steps.extend((INPUT, index, NONE, NONE)), lambda position: position
        )
        self.steps = np.array(steps, dtype=np.int64).reshape(-1, 4)
        self.constants = np.array(
            [node if isinstance(node, float) else 0.0 for node in (*program.postfix, 0.0)]
        )
        self._places = np.full(len(self.constants), NONE)
        for place, positions in enumerate(parameters):
            self._places[list(positions)] = place
        self._linear = _linear_parameters(program, parameters, self._places)
        if bounds is not None:
            self.limits = np.array([*bounds, (-math.inf, math.inf)], dtype=np.float64)[self._places]

    @property
    def places(self) -> Ints:
        return self._places

    @property
    def linear(self) -> Mask:
        return self._linear

    @property
    def parameters(self) -> Floats:
        return self.constants[[positions[0] for positions in self._parameters]]

    @parameters.setter
    def parameters(self, values: Floats) -> None:
        free = self._places != NONE
        self.constants[free] = np.asarray(values)[self._places[free]]

    @property
    def program(self) -> Program:
        """The program with the constants as they are now."""
        pairs = zip(self._postfix, self.constants.tolist(), strict=False)
        return Program(tuple(value if isinstance(node, float) else node for node, value in pairs))


def _lay_out(
    program: Program, steps: list[int], variable: Callable[[int], None], constant: Callable[[int], int]
) -> None:
    """Append a program's steps. `variable` appends those of a variable, and `constant` numbers that at a position."""
    stack: list[int] = []
    last_variable, starts = -1, program.subtree_starts()
    for position, node in enumerate(program.switched().postfix):
        if isinstance(node, Variable):
            variable(node.index)
            last_variable = position
        elif not isinstance(node, str):
            steps += (ADD_SCALED, NONE, NONE, constant(position))
        else:
            b, a = stack.pop() if OPERATORS[node].arity == 2 else NONE, stack.pop()
            if node == "pow" and isinstance(program.postfix[position - 1], float):
                steps[-4:-1] = POWER, a, NONE
            else:
                mark = UNIFORM if last_variable < starts[position] else NONE
                steps += (TIMES if node == "mul" else OPCODES[node], a, b, mark)
        stack.append(len(steps) // 4 - 1)


def _linear_parameters(program: Program, parameters: Sequence[Sequence[int]], places: Ints) -> Mask:
    """Return parameters in which, taken together, the program is linear."""
    ruled_out: set[int] = set()
    stack: list[frozenset[int]] = []
    for node, place in zip(program.postfix, places.tolist(), strict=False):
        if not isinstance(node, str):
            stack.append(frozenset({place} - {NONE}))
            continue
        b, a = stack.pop() if OPERATORS[node].arity == 2 else frozenset(), stack.pop()
        if node == "mul" and a - ruled_out and b - ruled_out:
            ruled_out |= min(b - ruled_out, a - ruled_out, key=len)
        elif node not in ("add", "sub", "neg", "mul"):
            ruled_out |= b if node == "div" else a | b
        stack.append(a | b)
    return np.array([place not in ruled_out for place in range(len(parameters))], dtype=np.bool_)


class FormTape(Tape):
    """A form. Its parameters are the constants that are `free`: at first, all but round exponents."""

    roles: Ints
    spans: Ints
    free: Mask

    def __init__(self, form: Sum) -> None:
        self._form = form
        self._steps: list[int] = []
        # Each constant's value, its role, and for a weight the number of factors that it multiplies, however deep.
        self._constants: list[float] = []
        self._factors = 0
        self._exact: list[float] = []
        self._sum(form, OUTER)
        self._constants += (*self._exact, 0.0, EXPONENT, 0)
        self.steps = np.fromiter(self._steps, np.int64, len(self._steps)).reshape(-1, 4)
        self.constants, self.roles, self.spans, self.free = _sorted_out(
            np.fromiter(self._constants, np.float64, len(self._constants))
        )

    @property
    def places(self) -> Ints:
        return _numbered(self.free)

    @property
    def linear(self) -> Mask:
        return self.roles[self.free] == OUTER

    @property
    def form(self) -> Sum:
        """The form with the constants as they are now."""
        now = self.constants.tolist()
        return self._form if now == self._constants[::3] else with_constants(self._form, iter(now))

    def hold_ones(self) -> "FormTape":
        """Hold the inner weights that are ±1, which cost no node."""
        _hold_ones(self.constants, self.roles, self.free)
        return self

    def _sum(self, form: Sum, role: int) -> int:
        """Lay out a sum, and return its last step. This runs for every child, so it is written flat."""
        steps, constants, total = self._steps, self._constants, NONE
        for weight, factors in form:
            start, factors_before, product = len(constants), self._factors, NONE
            constants += (weight, role, 0)
            for base, exponent in factors:
                if not isinstance(base, Call):
                    steps += (INPUT, base, NONE, NONE)
                elif base.name == BRACKET:
                    self._sum(base.arguments[0], INNER)
                elif isinstance(base.name, Defined):
                    self._defined(base.name.body, base.arguments)
                else:
                    a, b, *_ = [self._sum(argument, INNER) for argument in base.arguments] + [NONE]
                    steps += (OPCODES[base.name], a, b, NONE)
                if exponent != 1:
                    steps += (POWER, len(steps) // 4 - 1, NONE, len(constants) // 3)
                constants += (exponent, EXPONENT, 0)
                if product != NONE:
                    steps += (TIMES, product, len(steps) // 4 - 1, NONE)
                product = len(steps) // 4 - 1
            self._factors += len(factors)
            constants[start + 2] = self._factors - factors_before
            steps += (ADD_SCALED, total, product, start // 3)
            total = len(steps) // 4 - 1
        if not form:
            steps += (ADD_SCALED, NONE, NONE, NONE)
        return len(steps) // 4 - 1

    def _defined(self, body: Program, arguments: tuple[Sum, ...]) -> None:
        """Lay out a user's function. Each use of an argument repeats its steps, with the same constants."""
        steps, start, laid = self._steps, len(self._steps), []
        for argument in arguments:
            self._sum(argument, INNER)
            laid.append(np.reshape(steps[start:], (-1, 4)))
            del steps[start:]

        def variable(index: int) -> None:
            moved = laid[index].copy()
            moved[:, 1:3] += (len(steps) - start) // 4 * ((moved[:, 1:3] != NONE) & (moved[:, :1] != INPUT))
            steps.extend(moved.ravel().tolist())

        def constant(position: int) -> int:
            # These stand just before the spare constant, so they are counted from the end.
            self._exact[:0] = float(body.postfix[position]), EXACT, 0  # type: ignore[arg-type]
            return -1 - len(self._exact) // 3

        _lay_out(body, steps, variable, constant)


# A search makes thousands of tapes a second, of so few constants that NumPy's calls would cost more than their work.
@compiled
def _sorted_out(triples: Floats) -> tuple[Floats, Ints, Ints, Mask]:
    count = len(triples) // 3
    constants, free = np.empty(count), np.empty(count, np.bool_)
    roles, spans = np.empty(count, np.int64), np.empty(count, np.int64)
    for i in range(count):
        constants[i], roles[i], spans[i] = triples[3 * i], triples[3 * i + 1], triples[3 * i + 2]
        free[i] = roles[i] < EXPONENT or (roles[i] == EXPONENT and constants[i] % 0.5 != 0)
    return constants, roles, spans, free


@compiled
def _numbered(free: Mask) -> Ints:
    places, count = np.empty(len(free), np.int64), 0
    for i in range(len(free)):
        places[i] = count if free[i] else NONE
        count += free[i]
    return places


@compiled(_nrt=False)
def _hold_ones(constants: Floats, roles: Ints, free: Mask) -> None:
    for i in range(len(free)):
        free[i] = free[i] and not (roles[i] == INNER and abs(constants[i]) == 1)
