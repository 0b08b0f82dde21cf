"""Changes to an equation. Each returns a new one, with the same columns and scaling unless it says otherwise."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.expression.terms import additive_terms, merge_constants, split_coefficient, sum_of
from symlab.model import Equation, Scaling
from symlab.names import match_columns


def retype(equation: Equation, formula: str) -> Equation:
    """Return the typed formula, in which a name means what it means in `equation`: raw or standardised."""
    return replace(equation, program=parse(formula, equation.columns))


def drop_terms(equation: Equation, numbers: Collection[int], offset: float = 0.0) -> Equation:
    """Return it without some of its `additive_terms`, counted from 0, and with any finite `offset` added."""
    kept = [term for number, term in enumerate(additive_terms(equation.program)) if number not in numbers]
    shifted = offset != 0 and math.isfinite(offset)
    return replace(
        equation, program=_one_intercept([*kept, Program.constant(offset)]) if shifted else sum_of(kept)
    )


def round_constants(equation: Equation, digits: int) -> Equation:
    """Return it with each constant rounded to `digits` significant figures."""

    def rounded(value: float) -> float:
        # The largest numbers would round up to infinity.
        return float(f"{value:.{digits}g}") if abs(value) < 1e308 else value

    postfix = tuple(rounded(node) if isinstance(node, float) else node for node in equation.program.postfix)
    return replace(equation, program=Program(postfix))


def weigh_terms(equation: Equation) -> Equation:
    """Return it with one coefficient on each term and one intercept, so that a refit has those to fit."""
    terms = [split_coefficient(term) for term in additive_terms(equation.program)]
    weighted = [Program.apply("mul", Program.constant(c), rest) for c, rest in terms if rest.value is None]
    constants = [Program.constant(c) for c, rest in terms if rest.value is not None]
    return replace(equation, program=_one_intercept([*weighted, *constants, Program.constant(0)]))


def in_standard_units(equation: Equation, scaling: Scaling) -> Equation:
    """Return it over standardised inputs: its own if it has a scaling, and else by `scaling`."""
    if equation.scaling:
        return equation
    inputs = []
    for index, (center, scale) in enumerate(zip(scaling.center, scaling.scale, strict=True)):
        # As scale*(z + center/scale), so that the scale merges into the coefficients around it.
        shifted = sum_of([Program.variable(index), *([Program.constant(center / scale)] if center else [])])
        inputs.append(Program.apply("mul", Program.constant(scale), shifted))
    terms = additive_terms(merge_constants(equation.program.substitute(inputs)))
    return Equation(_one_intercept(terms), equation.columns, scaling)


def over_columns(equation: Equation, columns: Sequence[str], scaling: Scaling) -> Equation:
    """Return the same equation over other columns, matched by name. `scaling` serves for those it never had."""
    if equation.columns == tuple(columns):
        return equation
    found = match_columns(equation.columns, equation.program.variables, columns)
    places = {old: columns.index(name) for old, name in found.items()}
    program = equation.program.substitute(
        [Program.variable(places.get(i, 0)) for i in range(len(equation.columns))]
    )
    if equation.scaling is None:
        return Equation(program, tuple(columns))
    center, scale = list(scaling.center), list(scaling.scale)
    for old, new in places.items():
        center[new], scale[new] = equation.scaling.center[old], equation.scaling.scale[old]
    return Equation(program, tuple(columns), Scaling(tuple(center), tuple(scale)))


def _one_intercept(terms: Sequence[Program]) -> Program:
    """Return the sum of the terms, with those that are constants added together at the end."""
    constants = [term.value for term in terms if term.value is not None]
    intercept = [Program.constant(sum(constants))] if constants else []
    return sum_of([term for term in terms if term.value is None] + intercept)
