"""A program in many variables as a tree of sums in one."""

import numpy as np

from symlab.arrays import Floats
from symlab.expression.operators import Operator
from symlab.expression.program import Program
from symlab.skeletons import editing
from symlab.skeletons.sums import FUNCTIONS, ONE, Call, Power, Sum, Term


class _ForeignFunctionError(Exception):
    pass


@np.errstate(all="ignore")
def along(program: Program, variable: int, anchors: Floats) -> Sum | None:
    """Return the program as a function of one variable, with the others at each anchor in turn.

    There is none if the variable passes through a function that skeletons do not have.
    """
    try:
        tree = program.fold(
            lambda index: (Term(ONE, (Power(0, 1),)) if index == variable else Term(anchors[:, [index]]),),
            lambda value: (Term(value * ONE),),
            _applied,
        )
    except _ForeignFunctionError:
        return None
    return editing.tidy((*tree, Term(np.zeros((len(anchors), 1)))))


def _applied(operator: Operator, *arguments: Sum) -> Sum:
    first, last = arguments[0], arguments[-1]
    if not any(term.factors for terms in arguments for term in terms):
        return (Term(operator.numpy(*(terms[0].scale for terms in arguments))),)
    match operator.name:
        case "add":
            return editing.tidy((*first, *last))
        case "neg":
            return _product((Term(-ONE),), last)
        case "sub":
            return editing.tidy((*first, *_product((Term(-ONE),), last)))
        case "mul":
            return _product(first, last)
        case "div":
            return _product(first, _call("inv", last))
        case "pow":
            return _power(first, last)
        case name if name in FUNCTIONS:
            return _call(name, first)
    raise _ForeignFunctionError


def _power(base: Sum, exponent: Sum) -> Sum:
    match exponent:
        case (Term(weight, ()),) if weight is not None and weight.size == 1 and weight.item() in range(2, 13):
            whole = round(weight.item())
            if whole <= 3:
                return _call("square" if whole == 2 else "cube", base)
            return _product(_power(base, (Term(weight - 2),)), _call("square", base))
    return _call("exp", _product(exponent, _call("log", base)))


def _call(function: str, argument: Sum) -> Sum:
    if function == "log" and editing.can_lose_scale(Call(function, argument)):
        return Term(ONE, (Call(function, editing.monic(argument)),)), Term(np.log(argument[0].scale))
    return editing.tidy((Term(ONE, (Call(function, argument),)),))


def _product(left: Sum, right: Sum) -> Sum:
    return editing.tidy((Term(ONE, (Call("group", left), Call("group", right))),))
