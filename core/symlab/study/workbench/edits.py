"""Changes to an equation. Each returns a new one, which keeps its parameters' names but nothing of their fit."""

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from symlab.errors import InputError
from symlab.expression.definitions import fold_definitions
from symlab.expression.forms import Factor, Product, Term, is_round
from symlab.expression.formula import Formula, Levels, Unknown
from symlab.expression.program import Program, Variable
from symlab.expression.terms import as_program, collected, signed_summands, sum_of
from symlab.fitting.formulas.constraint import MOST_PARAMETERS
from symlab.model import Equation, Parameters, Scaling
from symlab.names import match_columns


def with_formula(
    equation: Equation,
    formula: Formula,
    values: Mapping[str, float] | None = None,
    levels: Levels | None = None,
) -> Equation:
    """Return it with another formula, whose parameters have these values or else their present ones."""
    program, positions = formula.write_out({**equation.values, **(values or {})}, levels or equation.levels)
    parameters = Parameters.unfitted(program, {name: places for name, places in positions.items() if places})
    changed = {"columns": formula.columns, "definitions": formula.definitions}
    return replace(equation, program=program, parameters=parameters, noise=None, **changed)  # type: ignore[arg-type]


def unfitted(equation: Equation) -> Equation:
    """Return it with the same values, but without the errors and the noise of its fit."""
    return (
        with_formula(equation, equation.written()) if equation.parameters else replace(equation, noise=None)
    )


def has_only_numbered_names(equation: Equation) -> bool:
    """Return whether its parameters are called c1, c2 and so on, as those are that no user has named."""
    return all(re.fullmatch(r"c_*\d+", name) for name in equation.values)


def _new_names(equation: Equation, taken: Collection[str]) -> Iterator[str]:
    used = {*taken, *equation.columns, *(unknown.name for unknown in equation.written().unknowns)}
    return (name for number in itertools.count(1) if (name := f"c{number}") not in used)


def _adjustable(program: Program) -> list[int]:
    """Return where its constants are, but for π and round exponents: `x^2.01` has no value for a negative x."""
    following = (*program.postfix[1:], "")
    return [
        place
        for place, (node, after) in enumerate(zip(program.postfix, following, strict=True))
        if isinstance(node, float) and node != math.pi and not (after == "pow" and is_round(node))
    ]


def _typed_constants(equation: Equation) -> list[tuple[int, ...]]:
    """Return the places of each adjustable constant. One that a definition takes stands wherever that uses it."""
    program = equation.program
    (folded,), uses = fold_definitions([program], equation.definitions, len(equation.columns))
    if not uses:
        return [(place,) for place in _adjustable(program)]
    parts = [folded, *(argument for use in uses for argument in use.arguments)]
    typed = dict.fromkeys(part.postfix[place] for part in parts for place in _adjustable(part))
    # A whole or half number may also be one of the definition's own.
    values = [value for value in typed if isinstance(value, float) and not is_round(value)]
    return [tuple(place for place, node in enumerate(program.postfix) if node == value) for value in values]


def with_parameters(equation: Equation, taken: Collection[str] = ()) -> Equation:
    """Return it with each constant as a parameter, unless it has parameters. Names that are `taken` are avoided."""
    if equation.parameters is not None or len(places := _typed_constants(equation)) > MOST_PARAMETERS:
        return equation
    positions = dict(zip(_new_names(equation, taken), places, strict=False))
    return replace(equation, parameters=Parameters.unfitted(equation.program, positions))


def has_only_parameters(equation: Equation) -> bool:
    """Return whether each constant is a parameter of its own, as in a found equation."""
    positions = equation.parameters.positions if equation.parameters else ()
    return sorted(positions) == [(place,) for place in _adjustable(equation.program)]


def formula_text(equation: Equation, names: Sequence[str]) -> str:
    return (
        replace(equation.written(), columns=tuple(names))
        .text()
        .replace("; ", ";\n", len(equation.definitions))
    )


def drop_terms(
    equation: Equation, numbers: Collection[int], offset: float = 0.0, taken: Collection[str] = ()
) -> Equation:
    """Return it without some terms of its formula, counted from 0, and with any finite `offset` in its intercept."""
    formula, values = equation.written(), {}
    kept = [term for number, term in enumerate(signed_summands(formula.program)) if number not in numbers]
    if offset != 0 and math.isfinite(offset):
        for term, sign in itertools.product(kept, (1, -1)):
            if name := _lone_parameter(
                formula, term.arguments()[0] if sign < 0 and term.postfix[-1] == "neg" else term
            ):
                values[name] = equation.values[name] + sign * offset
                break
        else:
            values[name := next(_new_names(equation, taken))] = offset
            kept.append(Program.variable(len(formula.columns) + len(formula.unknowns)))
            formula = replace(formula, unknowns=(*formula.unknowns, Unknown(name)))
    return with_formula(equation, replace(formula, program=sum_of(kept)), values)


def _lone_parameter(formula: Formula, part: Program) -> str | None:
    """Return the name of the parameter that this part is, if all rows share it and it stands nowhere else."""
    node = part.postfix[-1]
    if (
        not isinstance(node, Variable)
        or node.index < len(formula.columns)
        or formula.program.postfix.count(node) > 1
    ):
        return None
    name, by = formula.unknowns[node.index - len(formula.columns)]
    return name if by is None else None


def rounded(value: float, digits: int) -> float:
    # The largest numbers would round up to infinity.
    return float(f"{value:.{digits}g}") if abs(value) < 1e308 else value


def rounded_program(program: Program, digits: int) -> Program:
    return Program(
        tuple(rounded(node, digits) if isinstance(node, float) else node for node in program.postfix)
    )


def round_constants(equation: Equation, digits: int) -> Equation:
    """Return it with its parameters, or if it has none its constants, rounded to `digits` significant figures."""
    if equation.parameters:
        return with_formula(
            equation, equation.written(), {name: rounded(v, digits) for name, v in equation.values.items()}
        )
    return equation.with_program(rounded_program(equation.program, digits))


def weigh_terms(equation: Equation, taken: Collection[str] = ()) -> Equation:
    """Return it with repeated terms merged, one parameter before each term, and one intercept."""
    formula, names = equation.written(), _new_names(equation, taken)
    first, unknowns, values = len(formula.columns), list(formula.unknowns), {}
    row = np.array([[*np.zeros(first), *(equation.values.get(name, 0.0) for name, _ in unknowns)]])

    def is_weight(factor: Factor) -> bool:
        """Whether it is made of parameters that stand nowhere else."""
        variables = as_program((Term(1.0, (factor,)),)).variables
        return all(_lone_parameter(formula, Program.variable(index)) for index in variables)

    def is_parameter(factor: Factor) -> bool:
        return isinstance(factor.base, int) and factor.base >= first and factor.exponent == 1

    weights: dict[Product, list[Term]] = {}

    def gather(program: Program, outer: Term) -> None:
        for weight, factors in collected(program):
            inner = Term(outer.weight * weight, (*outer.factors, *filter(is_weight, factors)))
            rest = tuple(itertools.filterfalse(is_weight, factors))
            if len(signed_summands(shape := as_program((Term(1.0, rest),)))) > 1:
                gather(shape, inner)
            else:
                weights.setdefault(rest, []).append(inner)

    try:
        gather(formula.program, Term(1.0))
    except ArithmeticError as error:
        raise InputError(f"The terms cannot be merged: {error}.") from None
    if not any(all(map(is_parameter, rest)) for rest in weights):
        weights[()] = []
    terms, named = [], set()
    for rest, parts in sorted(weights.items(), key=lambda item: not item[0]):
        sign, factors = 1.0, parts[0].factors if len(parts) == 1 else ()
        if (
            len(factors) == 1
            and is_parameter(factors[0])
            and factors not in named
            and abs(parts[0].weight) == 1
        ):
            sign = parts[0].weight
            named.add(factors)
        elif len(parts) == 1 and not factors and any(map(is_parameter, rest)):
            sign = parts[0].weight
        else:
            factors = (Factor(first + len(unknowns)),)
            unknowns.append(Unknown(next(names)))
            values[unknowns[-1].name] = float(as_program(tuple(parts)).evaluate(row)[0])
        term = as_program((Term(abs(sign), factors + rest),))
        terms.append(Program.apply("neg", term) if sign < 0 else term)
    if len(unknowns) > 2 * MOST_PARAMETERS:
        raise InputError(f"That would give more than {MOST_PARAMETERS} parameters. Drop some terms first.")
    return with_formula(equation, replace(formula, program=sum_of(terms), unknowns=tuple(unknowns)), values)


def formula_in_units(formula: Formula, own: Scaling | None, wanted: Scaling | None) -> Formula:
    """Return a formula whose names stand for inputs in its `own` scaling, over those in another. None is raw."""
    program = formula.program
    if own != wanted:
        program = own.written_into(program) if own else program
        program = wanted.undone_in(program) if wanted else program
    return replace(formula, program=program)


def in_units(equation: Equation, scaling: Scaling | None) -> Equation:
    """Return it over other scaled inputs, or raw ones, with the same parameters. The scaling's numbers are exact."""
    return equation.rewritten(formula_in_units(equation.written(), equation.scaling, scaling), scaling)


def widened(scaling: Scaling, columns: int, raw: Collection[int] = ()) -> Scaling:
    """Return a scaling for so many columns, which leaves further ones, and the `raw` ones, as they are."""
    pairs = [*zip(scaling.center, scaling.scale, strict=True), *[(0.0, 1.0)] * columns][:columns]
    center, scale = zip(
        *((0.0, 1.0) if index in raw else pair for index, pair in enumerate(pairs)), strict=True
    )
    return Scaling(center, scale)


def over_columns(equation: Equation, columns: Sequence[str], scaling: Scaling) -> Equation:
    """Return the same equation over other columns, matched by name. `scaling` serves for those it never had."""
    if equation.columns == tuple(columns):
        return equation
    found = match_columns(equation.columns, equation.program.variables, columns)
    places = {old: columns.index(name) for old, name in found.items()}
    leaves = [Program.variable(places.get(index, 0)) for index in range(len(equation.columns))]
    moved = replace(equation, program=equation.program.substitute(leaves), columns=tuple(columns))
    if equation.scaling is None:
        return moved
    scaling = widened(scaling, len(columns))
    center, scale = list(scaling.center), list(scaling.scale)
    for old, new in places.items():
        center[new], scale[new] = equation.scaling.center[old], equation.scaling.scale[old]
    return replace(moved, scaling=Scaling(tuple(center), tuple(scale)))
