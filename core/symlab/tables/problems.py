"""Tables made from a known formula: the test problems of Morales and Sheppard, and the user's own."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from symlab.arrays import Floats
from symlab.errors import InputError
from symlab.expression.formula import parse_formula
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.tables.reading import limits
from symlab.tables.table import Table

ROWS = 10_000
TARGET = "y"


class Domain(NamedTuple):
    """A variable's range. With `levels` it is discrete, and takes that many evenly spaced values."""

    low: float
    high: float
    levels: int | None = None

    def draw(self, rng: np.random.Generator, rows: int) -> Floats:
        if self.levels is None:
            return rng.uniform(self.low, self.high, rows)
        return rng.choice(np.linspace(self.low, self.high, self.levels), rows)


@dataclass(frozen=True)
class KnownLaw:
    """A formula in x1, x2, … with a domain for each variable."""

    name: str
    formula: str
    domains: tuple[Domain, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"x{number + 1}" for number in range(len(self.domains)))

    @property
    def program(self) -> Program:
        """The true program, in which variable i is `columns[i]`."""
        return parse(self.formula, self.columns)

    def table(self, rows: int = ROWS, seed: int = 0, noise: float = 0.0) -> Table:
        domains = dict(zip(self.columns, self.domains, strict=True))
        frame = generate(self.formula, domains, rows, seed, noise).frame
        return Table(self.name, frame, kind=self.name)


def _within(*bounds: float) -> tuple[Domain, ...]:
    return tuple(Domain(-bound, bound) for bound in bounds)


# The domains are those of the authors' own runs, which for E2, E3, E9 and E10 are not the printed ones.
PROBLEMS = {
    problem.name: problem
    for problem in (
        KnownLaw("E1", "(3.0375*x1*x2 + 5.5*sin(9/4*(x1 - 2/3)*(x2 - 2/3)))/5", _within(5, 5)),
        KnownLaw("E2", "5.5 + (1 - x1/4)**2 + sqrt(x2 + 10)*sin(x3/5)", _within(10, 10, 15)),
        KnownLaw("E3", "(1.5*exp(1.5*x1) + 5*cos(3*x2))/10", _within(3, 5)),
        KnownLaw(
            "E4",
            "((1 - x1)**2 + (1 - x3)**2 + 100*(x2 - x1**2)**2 + 100*(x4 - x3**2)**2)/10000",
            _within(5, 5, 5, 5),
        ),
        KnownLaw("E5", "sin(x1 + x2*x3) + exp(1.2*x4)", _within(10, 5, 5, 3)),
        KnownLaw("E6", "tanh(x1/2) + abs(x2)*cos(x3**2/5)", _within(10, 10, 10)),
        KnownLaw("E7", "(1 - x2**2)/(sin(2*pi*x1) + 1.5)", _within(5, 5)),
        KnownLaw("E8", "x1**4/(x1**4 + 1) + x2**4/(x2**4 + 1)", _within(5, 5)),
        KnownLaw("E9", "log(2*x2 + 1) - log(4*x1**2 + 1)", (Domain(-5, 5), Domain(0, 5))),
        KnownLaw("E10", "sin(x1*exp(x2))", _within(2, 3)),
        KnownLaw("E11", "x1*log(x2**4)", _within(5, 5)),
        KnownLaw("E12", "1 + x1*sin(1/x2)", _within(10, 10)),
        KnownLaw("E13", "sqrt(x1)*log(x2**2)", (Domain(0, 20), Domain(-5, 5))),
        KnownLaw("custom", "sin(x1 + 1.2*x2)*x3**2/2", (*_within(10, 5), Domain(-8, 8, 100))),
    )
}


def generate(
    formula: str, domains: Mapping[str, Domain], rows: int = ROWS, seed: int = 0, noise: float = 0.0
) -> Table:
    """Return uniform draws of the variables, and the formula's value as the column y.

    Args:
        formula: In the names of `domains`.
        domains: Each variable's range.
        rows, seed: How many rows are drawn, and from which seed.
        noise: The standard deviation of Gaussian noise on y, as a share of y's own standard deviation.
    """
    _check(domains, rows, seed, noise)
    if unknowns := parse_formula(formula, list(domains)).unknowns:
        raise InputError(
            f'"{unknowns[0].name}" has no range. Add it to the variables, or type a number for it.'
        )
    program = parse(formula, list(domains))
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({name: Domain(*domain).draw(rng, rows) for name, domain in domains.items()})
    y = program.evaluate(frame.to_numpy())
    if (undefined := ~np.isfinite(y)).any():
        example = ", ".join(f"{name} = {value:.4g}" for name, value in frame[undefined].iloc[0].items())
        raise InputError(
            f"The formula has no value on {undefined.sum():,} of {rows:,} rows, such as at {example}. "
            "Narrow the ranges."
        )
    frame[TARGET] = y + rng.normal(0, noise * y.std(), rows) if noise else y
    return Table(f"y = {formula.strip()}", frame)


def _check(domains: Mapping[str, Domain], rows: int, seed: int, noise: float) -> None:
    if not domains:
        raise InputError("Give at least one variable, with its range.")
    if TARGET in domains:
        raise InputError(f'"{TARGET}" is the name of the result. Call the variable something else.')
    if rows < 2 or seed < 0 or not 0 <= noise < math.inf:
        raise InputError("Give at least 2 rows, and a seed and a noise that are not negative.")
    limits.check_shape("The table", rows, len(domains) + 1)
    for name, domain in domains.items():
        low, high, levels = Domain(*domain)
        if not 0 < high - low < math.inf:
            raise InputError(f'The range of "{name}" must run from a lower to a higher number.')
        if levels is not None and not 2 <= levels <= limits.MAX_ROWS:
            raise InputError(f'"{name}" must have from 2 to {limits.MAX_ROWS:,} levels, not {levels}.')
