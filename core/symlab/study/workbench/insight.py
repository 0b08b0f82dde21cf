"""What an equation does on the data: by term, by variable, and by protected operator."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.operators import THRESHOLD, Operator
from symlab.expression.program import Program
from symlab.expression.terms import signed_summands
from symlab.model import Equation
from symlab.study.scoring.scores import Score
from symlab.study.workbench.bench import Bench

_CURVE_POINTS = 120


class Contribution(NamedTuple):
    """A term's mean and standard deviation on the training rows, and the scores with its mean in its place."""

    term: Program
    mean: float
    spread: float
    without: dict[str, Score]


class Curve(NamedTuple):
    """The equation along one variable, with the others at their medians.

    `points` has each row's residual added to the curve, so they stray from it where the shape is wrong.
    """

    grid: Floats
    values: Floats
    x: Floats
    points: Floats


class Protection(NamedTuple):
    """One protected operator in the equation, and the rows on which it departs from the plain one."""

    call: Program
    negative: int
    small: int


def contributions(equation: Equation, bench: Bench) -> list[Contribution]:
    """Return an entry for each term of its formula. In `term`, the variables after the columns are its unknowns."""
    X, formula, found = bench.inputs(equation), equation.written(), []
    whole = equation.predict(X)
    for term in signed_summands(formula.program):
        program = replace(formula, program=term).write_out(equation.values, equation.levels)[0]
        values = equation.with_program(program).predict(X)
        trained = values[~bench.validating & np.isfinite(values)]
        with np.errstate(all="ignore"):
            mean, spread = (trained.mean(), trained.std()) if len(trained) else (np.nan, np.nan)
            without = bench.scores(whole - values + mean)
        found.append(Contribution(term, float(mean), float(spread) if program.variables else 0.0, without))
    return found


def _along(equation: Equation, middle: Floats, index: int, x: Floats) -> Floats:
    rows = np.tile(middle, (len(x), 1))
    rows[:, index] = x
    return equation.predict(rows)


def curves(equation: Equation, bench: Bench, columns: list[str]) -> dict[str, Curve]:
    """Return the curve for each of these columns, in raw units."""
    X = bench.inputs(equation)
    residuals = bench.table.y - equation.predict(X)
    middle = np.percentile(X[~bench.validating], 50, axis=0, method="nearest")
    along = partial(_along, equation, middle)
    found = {}
    for column in columns:
        index = equation.columns.index(column)
        x = X[:, index]
        # Outliers would squeeze the bulk of the rows into a sliver.
        low, high = np.percentile(x, [0.2, 99.8], method="nearest")
        grid = np.linspace(low, high, _CURVE_POINTS)
        found[column] = Curve(grid, along(index, grid), x, along(index, x) + residuals)
    return found


def protections(equation: Equation, X: Floats) -> tuple[list[Protection], int]:
    """Return each distinct protected call with the rows that it fired on, and the rows on which any did."""
    X = equation.scaling.apply(X) if equation.scaling else X
    found: dict[Program, Protection] = {}
    fired = np.zeros(len(X), dtype=bool)

    def apply(operator: Operator, *arguments: tuple[Program, Floats]) -> tuple[Program, Floats]:
        call = Program.apply(operator.name, *(program for program, _ in arguments))
        if operator.protects:
            tested = np.broadcast_to(arguments[-1][1], len(X))
            small = ~(np.abs(tested) > THRESHOLD) & (operator.protects != "sqrt")
            negative = (tested < 0) & ~small & (operator.protects != "div")
            found[call] = Protection(call, int(negative.sum()), int(small.sum()))
            fired[small | negative] = True
        return call, operator.numpy(*(values for _, values in arguments))

    with np.errstate(all="ignore"):
        equation.program.fold(
            lambda index: (Program.variable(index), X[:, index]),
            lambda value: (Program.constant(value), np.asarray(value)),
            apply,
        )
    return list(found.values()), int(fired.sum())
