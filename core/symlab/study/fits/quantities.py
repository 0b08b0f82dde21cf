"""What follows from a fit: formulas of its parameters, with their errors through the covariance."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from symlab.errors import InputError
from symlab.expression.definitions import fold_definitions
from symlab.expression.formula import Formula, Levels
from symlab.expression.integrals import straight_line
from symlab.expression.parser import Parser
from symlab.expression.program import Program
from symlab.expression.tokens import FormulaError, Token
from symlab.model import Equation, Model, Parameters
from symlab.model.intervals import change_along
from symlab.names import quoted, split_name
from symlab.study.fits.options import fit_record

# What a function of a straight line in one column has, and by how much its argument changes over that.
_SCALES = {"exp": ("lifetime", 1.0), "sin": ("period", 2 * math.pi), "cos": ("period", 2 * math.pi)}
_MOST_PARAMETERS_OF_A_LAW = 10


class DerivedQuantity(NamedTuple):
    """`error` is None if it depends on a parameter that the data do not determine."""

    value: float
    error: float | None
    unit: str = ""


def read_quantities(entries: Sequence[str], formula: Formula, levels: Levels) -> dict[str, Program]:
    """Return each NAME = FORMULA as a program over the formula's parameters. Each may use those before it."""
    names = [name for unknown in formula.unknowns for name in unknown.members(levels)]
    found: dict[str, Program] = {}
    for entry in (text.strip() for line in entries for text in re.split(r"[;\n]", line) if text.strip()):
        name, _, text = (part.strip() for part in entry.partition("="))
        if not (name and text):
            raise InputError(
                f'Write a quantity as NAME = FORMULA, such as "fwhm = 2.3548*sigma", not "{entry[:100]}".'
            )
        if name in names or name in found:
            raise InputError(f'"{name}" is a parameter or a quantity already. Give this one another name.')
        try:
            program = _QuantityReader(text, (), [*names, *found], formula.definitions).whole()
        except FormulaError as error:
            raise InputError(f'In the quantity "{name}": {error}') from None
        found[name] = program.substitute([*map(Program.variable, range(len(names))), *found.values()])
    return found


class _QuantityReader(Parser):
    """Its variables are parameters, spelt exactly. `A[2]` is that of one group."""

    def name(self, token: Token) -> Program:
        name = self.spelt(token)
        if self.next.text == "[" and (end := self.text.find("]", self.next.position)) > 0:
            name += f"[{self.text[self.next.position + 1 : end].strip()}]"
            while self.next.position <= end:
                self.at += 1
        if name in self.columns:
            return Program.variable(self.columns.index(name))
        if name in ("pi", "π", "e"):
            return super().name(token)
        raise self.error(f'"{name[:100]}" is not a parameter. They are {quoted(self.columns)}.', token)


def quantities_of(model: Model) -> dict[str, DerivedQuantity]:
    """Return the quantities that the user asked of a fit or, after a search, the lifetimes and periods in it."""
    equation, record = model.equations[0], fit_record(model)
    if not (model.has_likelihood and (fitted := equation.parameters)):
        return {}
    if record is None:
        free = equation.unrounded or equation
        scales = _scales_in(free, model)
        return {name: _propagated(program, free.parameters or fitted, unit) for name, program, unit in scales}
    if not record.options.quantity:
        return {}
    # A formula lists its unknowns as it meets them, which may not be the order of the fit's parameters.
    formula, levels = equation.written(), equation.levels
    order = [fitted.names.index(name) for unknown in formula.unknowns for name in unknown.members(levels)]
    programs = read_quantities(record.options.quantity, formula, levels)
    leaves = list(map(Program.variable, order))
    return {name: _propagated(program.substitute(leaves), fitted) for name, program in programs.items()}


def _propagated(program: Program, fitted: Parameters, unit: str = "") -> DerivedQuantity:
    numbers = np.array(fitted.numbers)
    value = program.evaluate(numbers[None])
    if not np.isfinite(value[0]) or any(fitted[fitted.names[k]].error is None for k in program.variables):
        return DerivedQuantity(float(value[0]), None, unit)
    shifts = (shift for shift in fitted.independent_shifts() if shift.any())
    changes = [
        change_along(shift, numbers, lambda moved: program.evaluate(moved[None]), value)[0]
        for shift in shifts
    ]
    return DerivedQuantity(float(value[0]), math.hypot(*changes), unit)


def _scales_in(equation: Equation, model: Model) -> Iterator[tuple[str, Program, str]]:
    """Yield the name, the program and the unit of each decay's lifetime and each wave's period."""
    formula, fitted = equation.written(), equation.parameters
    if not fitted or equation.levels or len(fitted) > _MOST_PARAMETERS_OF_A_LAW:
        return
    count, taken = len(formula.columns), set(fitted)
    program = equation.scaling.written_into(formula.program) if equation.scaling else formula.program
    (program,), _ = fold_definitions([program], (), count + len(formula.unknowns))
    leaves = [Program.constant(0)] * count + [
        Program.variable(fitted.names.index(u.name)) for u in formula.unknowns
    ]
    for end, start in enumerate(program.subtree_starts()):
        argument = Program(program.postfix[start:end])
        columns = [index for index in argument.variables if index < count]
        if program.postfix[end] not in _SCALES or len(columns) != 1 or max(argument.variables) >= len(leaves):
            continue
        if (line := straight_line(argument, Program.variable(columns[0]))) and line[1].variables:
            (name, turn), slope = _SCALES[str(program.postfix[end])], line[1].substitute(leaves)
            if name == "lifetime" and slope.evaluate(np.array([fitted.numbers]))[0] > 0:
                continue
            column = formula.columns[columns[0]]
            name += f" in {split_name(column)[0]}" * (len(equation.variables) > 1)
            name = next(each for k in range(1, 99) if (each := name + f" {k}" * (k > 1)) not in taken)
            taken.add(name)
            length = Program.apply("div", Program.constant(turn), Program.apply("abs", slope))
            yield name, length, model.units.get(column, "")
