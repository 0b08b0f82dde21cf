"""Between forms and programs. A form's nodes are those of the program written here."""

from functools import cache

from symlab.expression.forms import (
    BRACKET,
    Call,
    Defined,
    Factor,
    Sum,
    Term,
    alone,
    bracket,
    call,
    scaled,
)
from symlab.expression.operators import OPERATORS, Operator
from symlab.expression.program import Node, Program, Variable

_Postfix = list[Node]

_variable = cache(Variable)


def to_postfix(form: Sum, functions: frozenset[str]) -> _Postfix | None:
    """Return the form's nodes, with one for a `Defined` call, or None as for `to_program`."""
    postfix = _sum(form, functions)
    operators = {node for node in postfix if type(node) is str}
    return postfix if operators - {"add", "mul"} <= functions else None


def to_program(form: Sum, functions: frozenset[str]) -> Program | None:
    """Return the form as a program, or None if it needs more than `functions`, add and mul."""
    postfix = to_postfix(form, functions)
    return None if postfix is None else written_out(postfix)[0]


def written_out(postfix: _Postfix) -> tuple[Program, list[int | None]]:
    """Return the program with each `Defined` call as its body, and where each node came from, if not from a body."""
    if not any(isinstance(node, Defined) for node in postfix):
        return Program(tuple(postfix)), list(range(len(postfix)))
    stack: list[list[tuple[Node, int | None]]] = []
    for position, node in enumerate(postfix):
        arity = (
            node.body.variables[-1] + 1
            if isinstance(node, Defined)
            else OPERATORS[node].arity
            if isinstance(node, str)
            else 0
        )
        arguments = [stack.pop() for _ in range(arity)][::-1]
        if isinstance(node, Defined):
            arguments = [
                arguments[n.index] if isinstance(n, Variable) else [(n, None)] for n in node.body.postfix
            ]
        else:
            arguments.append([(node, position)])
        stack.append([pair for argument in arguments for pair in argument])
    return Program(tuple(node for node, _ in stack[0])), [origin for _, origin in stack[0]]


def _sum(form: Sum, functions: frozenset[str]) -> _Postfix:
    if not form:
        return [0.0]
    first = next((term for term in form if term.weight > 0), form[0])
    postfix = _term(first, functions)
    for term in form:
        if term is first:
            continue
        if term.weight < 0 and "sub" in functions:
            postfix += [*_term(Term(-term.weight, term.factors), functions), "sub"]
        else:
            postfix += [*_term(term, functions), "add"]
    return postfix


def _term(term: Term, functions: frozenset[str]) -> _Postfix:
    if not term.factors:
        return [term.weight]
    above, below = _powers(term, functions)
    negated = term.weight == -1 and bool(above) and "neg" in functions
    if not above or not (term.weight == 1 or negated):
        above.insert(0, [term.weight])
    elif negated:
        above[0].append("neg")
    return _ratio(above, below)


def _powers(term: Term, functions: frozenset[str]) -> tuple[list[_Postfix], list[_Postfix]]:
    """Return the numerator's and the denominator's factors. Equal powers join, as in (v/c)²."""
    by_power: dict[float, tuple[list[_Postfix], list[_Postfix]]] = {}
    for base, exponent in term.factors:
        divides = exponent < 0 and "div" in functions
        sides = by_power.setdefault(-exponent if divides else exponent, ([], []))
        sides[divides].append(_call(base, functions) if isinstance(base, Call) else [_variable(base)])
    above, below = by_power.pop(1.0, ([], []))
    for power, (over, under) in by_power.items():
        if over:
            above.append(_power(_ratio(over, under), power, functions))
        else:
            below.append(_power(_ratio(under, []), power, functions))
    return above, below


def _ratio(above: list[_Postfix], below: list[_Postfix]) -> _Postfix:
    postfix = list(above[0])
    for factor in above[1:]:
        postfix += [*factor, "mul"]
    return [*postfix, *_ratio(below, []), "div"] if below else postfix


def _power(base: _Postfix, power: float, functions: frozenset[str]) -> _Postfix:
    if power == 2 and "square" in functions:
        return [*base, "square"]
    if power == 0.5 and "sqrt" in functions:
        return [*base, "sqrt"]
    if "pow" not in functions and power in (2, 3, 4):
        return _ratio([base] * int(power), [])
    return [*base, power, "pow"]


def _call(base: Call, functions: frozenset[str]) -> _Postfix:
    postfix = [node for argument in base.arguments for node in _sum(argument, functions)]
    return postfix if base.name == BRACKET else [*postfix, base.name]


def from_program(program: Program) -> Sum:
    """Return a form with the program's values, not yet simplified."""
    return program.fold(lambda index: alone(Factor(index)), lambda value: (Term(float(value)),), _apply)


def _apply(operator: Operator, *arguments: Sum) -> Sum:
    first, last = arguments[0], arguments[-1]
    match operator.name:
        case "add":
            return first + last
        case "sub":
            return first + scaled(last, -1.0)
        case "neg":
            return scaled(first, -1.0)
        case "mul" | "div":
            return alone(bracket(first), bracket(last, 1.0 if operator.name == "mul" else -1.0))
        case "square" | "sqrt":
            return alone(bracket(first, 2.0 if operator.name == "square" else 0.5))
        case "pow" if not any(term.factors for term in last):
            return alone(bracket(first, float(sum(term.weight for term in last))))
    return alone(call(operator.name, *arguments))
