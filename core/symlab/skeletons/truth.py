"""The true skeleton of a known formula in one of its variables."""

from functools import reduce
from typing import NamedTuple

from symlab.errors import InputError
from symlab.expression.operators import Operator
from symlab.expression.parser import parse
from symlab.expression.program import Program
from symlab.tables import problems
from symlab.tables.dataset import Dataset

_ONE = Program.constant(1)
# A sum, as each term's coefficient by the rest of the term. An offset is the coefficient of 1.
_Terms = dict[Program, Program]


class Truth(NamedTuple):
    """A skeleton, whose variable 0 is x, and each of its constants as a program in the formula's variables."""

    skeleton: Program
    constants: tuple[Program, ...]


def known_formula(dataset: Dataset) -> Program | None:
    """Return the program, over its features, that a test problem or a generated dataset was made from."""
    prefix = f"{problems.TARGET} = "
    known = problems.PROBLEMS.get(dataset.kind)
    if dataset.target != problems.TARGET or not (known or dataset.name.startswith(prefix)):
        return None
    try:
        return parse(known.formula if known else dataset.name.removeprefix(prefix), dataset.features)
    except InputError:
        return None


def true_skeleton(formula: Program, variable: int) -> Truth:
    """Return the formula with constants multiplied out and merged, and then replaced by placeholders."""
    terms = formula.fold(
        lambda index: (
            {Program.variable(index): _ONE} if index == variable else {_ONE: Program.variable(index)}
        ),
        lambda value: {_ONE: Program.constant(value)},
        _collect,
    )
    constants: list[Program] = []

    def abstract(program: Program) -> Program:
        if variable not in program.variables:
            constants.append(program)
            return Program.variable(len(constants))
        if program.nodes == 1:
            return Program.variable(0)
        name, arguments = str(program.postfix[-1]), program.arguments()
        if name == "pow" and arguments[1].value is not None:
            return Program.apply(name, abstract(arguments[0]), arguments[1])
        if name == "div" and arguments[0] == _ONE:
            return Program.apply(name, _ONE, abstract(arguments[1]))
        return Program.apply(name, *map(abstract, arguments))

    return Truth(abstract(_written(terms)), tuple(constants))


def _collect(operator: Operator, *arguments: _Terms) -> _Terms:
    name, first, last = operator.name, arguments[0], arguments[-1]
    if all(list(terms) == [_ONE] for terms in arguments):
        return {_ONE: Program.apply(name, *(terms[_ONE] for terms in arguments))}
    if name in ("neg", "sub"):
        negated = _scaled(last, Program.constant(-1))
        return negated if name == "neg" else _added(first, negated)
    if name == "add":
        return _added(first, last)
    if name in ("mul", "div"):
        return _product(name, first, last)
    if name in ("square", "abs") and len(first) == 1:
        ((core, coefficient),) = first.items()
        return {
            Program.apply(name, core): coefficient
            if coefficient == _ONE
            else Program.apply(name, coefficient)
        }
    return {Program.apply(name, *map(_written, arguments)): _ONE}


def _product(name: str, left: _Terms, right: _Terms) -> _Terms:
    (left_core, left_scale), (right_core, right_scale) = (
        next(iter(terms.items())) if len(terms) == 1 else (_written(terms), _ONE) for terms in (left, right)
    )
    if right_core == _ONE:
        return _scaled(left, right_scale if name == "mul" else Program.apply("div", _ONE, right_scale))
    if left_core == _ONE and name == "mul":
        return _scaled(right, left_scale)
    scale = left_scale if right_scale == _ONE else Program.apply(name, left_scale, right_scale)
    return {Program.apply(name, left_core, right_core): scale}


def _scaled(terms: _Terms, factor: Program) -> _Terms:
    return {core: Program.apply("mul", coefficient, factor) for core, coefficient in terms.items()}


def _added(left: _Terms, right: _Terms) -> _Terms:
    return left | {
        core: Program.apply("add", left[core], c) if core in left else c for core, c in right.items()
    }


def _written(terms: _Terms) -> Program:
    parts = [_term(core, terms[core]) for core in sorted(terms, key=lambda core: core == _ONE)]
    return reduce(lambda left, right: Program.apply("add", left, right), parts)


def _term(core: Program, coefficient: Program) -> Program:
    if _ONE in (core, coefficient):
        return coefficient if core == _ONE else core
    if core.postfix[-1] == "div" and core.arguments()[0] == _ONE:
        return Program.apply("div", coefficient, core.arguments()[1])
    return Program.apply("mul", coefficient, core)
