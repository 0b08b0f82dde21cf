"""A tree of sums as a program, and as the text of a skeleton."""

from collections.abc import Callable
from functools import reduce
from itertools import count

from symlab.arrays import Floats
from symlab.expression.operators import Operator
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.skeletons.sums import Call, Power, Sum, Term

_Constant = Callable[[Floats], Program]


def to_program(tree: Sum, curve: int = 0) -> Program:
    """Return the program with one curve's constants."""
    program = _sum(tree, lambda weight: Program.constant(weight[curve % len(weight), 0]))
    return program.fold(Program.variable, Program.constant, _without_ones)


def to_skeleton(tree: Sum) -> Program:
    """Return the program in which variable 0 is x and the others are the constants, in reading order."""
    numbers = count(1)
    return _sum(tree, lambda _: Program.variable(next(numbers)))


def skeleton_text(skeleton: Program) -> str:
    """Return a skeleton as SymPy reads it, such as `c0*tanh(c1*x) + c2`."""
    return to_text(skeleton, ["x", *(f"c{index}" for index in range(max(skeleton.variables, default=0)))])


def _without_ones(operator: Operator, *arguments: Program) -> Program:
    if operator.name == "mul" and arguments[0].value in (1, -1):
        return arguments[1] if arguments[0].value == 1 else Program.apply("neg", arguments[1])
    if operator.name == "add" and arguments[1].postfix[-1] == "neg":
        return Program.apply("sub", arguments[0], Program(arguments[1].postfix[:-1]))
    return Program.apply(operator.name, *arguments)


def _sum(tree: Sum, constant: _Constant) -> Program:
    return reduce(lambda a, b: Program.apply("add", a, b), [_term(term, constant) for term in tree])


def _term(term: Term, constant: _Constant) -> Program:
    product = None if term.weight is None else constant(term.weight)
    divisors = [factor for factor in term.factors if isinstance(factor, Call) and factor.function == "inv"]
    for factor in term.factors:
        if isinstance(factor, Power) or factor.function != "inv":
            program = _factor(factor, constant)
            product = program if product is None else Program.apply("mul", product, program)
    product = product or Program.constant(1)
    for divisor in divisors:
        product = Program.apply("div", product, _sum(divisor.argument, constant))
    return product


def _factor(factor: Power | Call, constant: _Constant) -> Program:
    if isinstance(factor, Power):
        base = Program.variable(factor.variable)
        if factor.exponent > 2:
            return Program.apply("pow", base, Program.constant(factor.exponent))
        return Program.apply("square", base) if factor.exponent == 2 else base
    match factor:
        case Call("exp", (Term(weight, (Call("log", inner),)),)) if weight is not None:
            return Program.apply("pow", _sum(inner, constant), constant(weight))
    argument = _sum(factor.argument, constant)
    if factor.function == "cube":
        return Program.apply("pow", argument, Program.constant(3))
    functions = () if factor.function == "group" else reversed(factor.function.split())
    return Program((*argument.postfix, *functions))
