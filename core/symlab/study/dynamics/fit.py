"""Fitting typed differential equations to traces, by integrating them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import Formula, Unknown, parse_formula
from symlab.expression.parser import Definition
from symlab.expression.program import Program
from symlab.expression.tokens import FormulaError
from symlab.fitting.formulas.constraint import Constraint
from symlab.fitting.formulas.fit import fit_parameters
from symlab.fitting.formulas.observations import Observations
from symlab.fitting.integration import Integrator
from symlab.fitting.shooting import MOST_SUBSTEPS, Shooting, Shot
from symlab.likelihoods import Measurements
from symlab.names import quoted
from symlab.study.dynamics.traces import MOST_STATES, Traces

MOST_PARAMETERS = 60
_PRIMED = re.compile(r"`((?:[^`]|``)+)`('*)|([^\W\d]\w*)('+)")
_RATE = re.compile(r"\bd([^\W\d]\w*)\s*/\s*d\w+(?=\s*=)")
_GUESSES, _FINALISTS, _FEWEST_ROWS_A_TURN = 48, 4, 2.0


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A system's form. The variables of its `sides` are the time, the states, the inputs, and then the parameters."""

    states: tuple[str, ...]
    inputs: tuple[str, ...]
    names: tuple[str, ...]
    sides: tuple[Program, ...]
    definitions: tuple[Definition, ...] = ()

    @classmethod
    def of(cls, time: str, sides: Mapping[str, Formula], known: Sequence[str]) -> "Dynamics":
        """Join right sides, given by the state whose rate each is. A state x' brings x along."""
        states = tuple(name for state in sides for name in (state[:-1],) * state.endswith("'") + (state,))
        read = {side.columns[index] for side in sides.values() for index in side.used_columns}
        inputs = tuple(name for name in known if name in read and name not in states)
        names = tuple(dict.fromkeys(unknown.name for side in sides.values() for unknown in side.unknowns))
        places = {
            name: Program.variable(place) for place, name in enumerate((time, *states, *inputs, *names))
        }

        def program(state: str) -> Program:
            if state not in sides:
                return places[f"{state}'"]
            own = (*sides[state].columns, *(unknown.name for unknown in sides[state].unknowns))
            return sides[state].program.substitute([places.get(name, places[time]) for name in own])

        return cls(states, inputs, names, tuple(map(program, states)), next(iter(sides.values())).definitions)

    def formula(self, time: str, state: int) -> Formula:
        unknowns = tuple(map(Unknown, self.names))
        return Formula(self.sides[state], (time, *self.states, *self.inputs), unknowns, (), self.definitions)

    @cached_property
    def integrator(self) -> Integrator:
        return Integrator(self.sides)

    def shooting(self, traces: Traces, constraints: Mapping[str, Constraint] | None = None) -> Shooting:
        known = constraints or {}
        low, high = (
            np.array([known.get(name, Constraint())[end] for name in self.names], dtype=float)
            for end in (1, 2)
        )
        held = [
            k
            for k, state in enumerate(self.states)
            if (own := known.get(f"{state}(0)")) and own.low == own.high
        ]
        return Shooting(self.integrator, traces.trajectories(self.states, self.inputs), low, high, held)

    def smooth_states(self, traces: Traces) -> Floats:
        """Return each state on each row as the smooth curves have it, or NaN if it is not measured."""
        is_known = [
            state in traces.columns or (state[:-1] in traces.columns and state[-1] == "'")
            for state in self.states
        ]
        return np.transpose(
            [
                traces.smooth(s) if known else traces.times * np.nan
                for s, known in zip(self.states, is_known, strict=True)
            ]
        )


def read_system(text: str, traces: Traces, definitions: Sequence[Definition] = ()) -> Dynamics:
    """Return the form of typed equations such as `x' = v; v' = -k*x` or `x'' = -k*x - g*x'`."""
    text = _RATE.sub(r"\1'", text.replace("′", "'").replace("’", "'").replace("″", "''"))
    typed: dict[str, str] = {}
    for line in filter(str.strip, re.split(r"[;\n]", text)):
        left, equals, right = line.partition("=")
        if not (
            equals
            and (match := _PRIMED.fullmatch(left.strip()))
            and 0 < len(primes := match[2] or match[4] or "") < 3
        ):
            raise InputError(
                f"With --time, write each equation as x' = … or x'' = …, not \"{line.strip()[:80]}\"."
            )
        name = match[1] or match[3]
        name = next((bare for bare, column in traces.columns.items() if column == name), name)
        if name == traces.time or {name, f"{name}'"} & typed.keys():
            raise InputError(f'"{name}" is the time, or has two equations.')
        typed[name + primes[1:]] = _PRIMED.sub(
            lambda each: f"`{each[1] or each[3]}{each[2] or each[4] or ''}`", right
        )
    states = [name for state in typed for name in (state.rstrip("'"), state)]
    if not set(states) & set(traces.names):
        raise InputError(
            f"None of {quoted(dict.fromkeys(states))} is a column. The columns are {quoted(traces.names)}."
        )
    columns = list(dict.fromkeys([traces.time, *states, *traces.names]))
    sides = {}
    for state, right in typed.items():
        try:
            sides[state] = parse_formula(
                right, columns, list(filter(None, [traces.dataset.group])), definitions
            )
        except FormulaError as error:
            raise InputError(f"In the equation for {state}': {error.problem}") from None
    if any(side.group_columns or len(columns) in side.used_columns for side in sides.values()):
        raise InputError(
            "All trajectories share the parameters of differential equations, so a formula cannot use the group column."
        )
    found = Dynamics.of(traces.time, sides, traces.names)
    if len(found.states) > MOST_STATES or len(found.names) > MOST_PARAMETERS:
        raise InputError(f"A system may have at most {MOST_STATES} states and {MOST_PARAMETERS} parameters.")
    return found


def check_sampling(traces: Traces, names: Sequence[str]) -> None:
    """Refuse a column that zigzags from row to row, since many frequencies would then fit it alike."""
    for name in (name for name in names if name in traces.columns):
        y = traces.values(name) - traces.values(name).mean()
        if y.any() and y[1:] @ y[:-1] / (y @ y) < math.cos(math.pi / _FEWEST_ROWS_A_TURN) + 0.15:
            raise InputError(
                f'"{name}" changes too much from row to row: it has under five rows in a period, or is only noise. '
                "Sample it more finely."
            )


@np.errstate(all="ignore")
def best_shot(dynamics: Dynamics, traces: Traces, constraints: Mapping[str, Constraint]) -> Shot:
    """Return the best fit from the user's starts, the smoothed derivatives, and if those fail or lack, from guesses."""
    known = (*dynamics.names, *(f"{state}(0)" for state in dynamics.states))
    if strays := [name for name in constraints if name not in known]:
        raise InputError(f"The equations have no parameter {quoted(strays)}. They have {quoted(known)}.")
    if any(each.prior for each in constraints.values()):
        raise InputError("--constrain does not go with --time. Fix the parameter, or bound it.")
    check_sampling(traces, dynamics.states)
    shooting, states = dynamics.shooting(traces, constraints), dynamics.smooth_states(traces)
    given = {name: each.start for name, each in constraints.items() if each.start is not None}
    values, best = _from_derivatives(dynamics, traces, states, constraints) | given, None
    guesses = _guesses(dynamics, traces, states, values, constraints)
    if np.isfinite(states).all() and values.keys() >= set(dynamics.names):
        best = shooting.fit(next(guesses))
    if best is None or best.chi2 > 10 * np.count_nonzero(shooting.rows.weights):
        length = max(shooting.rows.longest // 4, 8)
        tried = [shooting.descend(replace(each, length=length), 0.02, 12) for each in guesses]
        finalists = sorted(tried, key=lambda each: each.chi2)[:_FINALISTS]
        best = min(
            filter(None, [best, *map(shooting.fit, finalists)]),
            key=lambda each: (each.length < length, each.chi2),
        )
    if best.chi2 == math.inf:
        raise InputError(
            "With every value that was tried, the solution blows up or has no value. Give starts (--param)."
        )
    if best.substeps == MOST_SUBSTEPS:
        raise InputError(
            f"At the best fit the equations are too stiff: they need over {MOST_SUBSTEPS} steps between two rows. "
            "Replace the fastest state by its equilibrium, or bound its rate (--param)."
        )
    return best


def _from_derivatives(
    dynamics: Dynamics, traces: Traces, states: Floats, constraints: Mapping[str, Constraint]
) -> dict[str, float]:
    """Return the values with which each side matches its state's smoothed rate, if all that it reads is measured."""
    X = np.column_stack([traces.times, states, *(traces.smooth(name) for name in dynamics.inputs)])
    values: dict[str, float] = {}
    for place, state in enumerate(dynamics.states):
        whole = dynamics.formula(traces.time, place)
        own = [index for index in whole.program.variables if index >= X.shape[1]]
        if own and np.isfinite(X[:, [1 + place, *whole.used_columns]]).all():
            leaves = [
                Program.variable(X.shape[1] + own.index(i) if i in own else i) for i in range(max(own) + 1)
            ]
            unknowns = tuple(whole.unknowns[index - X.shape[1]] for index in own)
            formula = replace(whole, program=whole.program.substitute(leaves), unknowns=unknowns)
            limits = {name: constraints[name] for name, _ in unknowns if name in constraints}
            rows = Observations(np.nan_to_num(X), Measurements(traces.smooth(state, 1))).sample(500)
            with suppress(InputError):
                values = (
                    fit_parameters(formula, rows, "constant", limits, 0.5, values).equation.values | values
                )
    return values


def _guesses(
    dynamics: Dynamics,
    traces: Traces,
    states: Floats,
    values: Mapping[str, float],
    constraints: Mapping[str, Constraint],
) -> Iterator[Shot]:
    """Yield the known values with guesses for the rest, and then with more and more of them guessed anew."""
    rng, size = np.random.default_rng(0), float(np.nanmean(np.abs(states)))
    rate = math.pi * max(1, *map(traces.turns, traces.names)) / np.ptp(traces.times)
    for turn in range(_GUESSES):
        drawn = rate ** rng.choice([0, 1, 1, 2], len(dynamics.names)) * np.exp(
            rng.normal(0, 1.2, len(dynamics.names))
        )
        drawn /= size ** rng.choice([0, 0, 1], len(drawn))
        parameters = []
        for name, guess in zip(dynamics.names, drawn.tolist(), strict=True):
            start, low, high, _ = constraints.get(name, Constraint())
            is_kept = name in values and (start is not None or not turn or rng.random() < 0.6)
            parameters.append(min(max(values[name] if is_kept else guess, low), high))
        filled = np.where(
            np.isfinite(states), states, size * rng.choice([0, 1, 1], states.shape[1]) * rng.lognormal()
        )
        for place, state in enumerate(dynamics.states):
            if f"{state}(0)" in values:
                filled[traces.bounds[:-1] if np.isfinite(states[0, place]) else slice(None), place] = values[
                    f"{state}(0)"
                ]
        yield Shot(np.array(parameters), filled)
