"""`integral` and `smear`, which are written out as Gauss-Legendre sums, so that any program can hold them.

Such a sum needs no kernel, has exact derivatives, and is exported like any other formula. `integral_in` finds the
integral in it again, for printing and for changing the number of points.
"""

import math
from collections.abc import Iterator
from functools import cache, partial, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symlab.expression.operators import SWITCHES, Operator
from symlab.expression.program import Node, Program

# The numbers of points that a sum may have. They are powers of two, so that its last division is exact.
POINTS = (32, 64, 128, 256, 512)
DEFAULT_POINTS = 128
# What a fit holds each to, relative to the curve's values.
ACCURACY = {"integral": 1e-8, "smear": 1e-5}
# The variable of integration, beyond any column's or parameter's.
DUMMY = Program.variable(10**9)
INFINITY = Program.constant(math.inf)

# A Gaussian has 2e-9 of its area beyond so many σ.
_REACH = 6.0
_MOST_BREAKS = 3
_ZERO, _ONE = Program.constant(0), Program.constant(1)
_add, _sub, _mul, _div = (partial(Program.apply, name) for name in ("add", "sub", "mul", "div"))
_GAUSSIAN = Program((-0.5, *DUMMY.postfix, "square", "mul", "exp", math.sqrt(2 * math.pi), "div"))
_REST = _sub(_ONE, DUMMY)


class Integral(NamedTuple):
    """For "integral", `body` is a function of `DUMMY` that is integrated from `first` to `second`.

    For "smear", it is convolved with a Gaussian of the width `second`, and then taken at `first`.
    """

    name: str
    body: Program
    first: Program
    second: Program

    def written_out(self, points: int = DEFAULT_POINTS) -> Program:
        body, low, high = self._over_a_finite_range()
        ends = [low, *_breaks(body, low, high), high]
        rule, pieces = _rule(points // (len(ends) - 1)), []
        for start, end in pairwise(ends):
            width, postfix = _sub(end, start), list[Node]()
            for count, (place, weight) in enumerate(rule):
                point = _add(start, _mul(Program.constant(place), width))
                postfix += (weight * points, *body.replaced(DUMMY, point).postfix, "mul", *["add"][:count])
            pieces.append(_mul(Program(tuple(postfix)), width))
        return _div(reduce(_add, pieces), Program.constant(points))

    def roughly(self) -> Program:
        """Return a short program of about its size, from which parameters can be guessed."""
        if self.name == "smear":
            return self.body.replaced(DUMMY, self.first)
        width = _ONE if self.second == INFINITY else _sub(self.second, self.first)
        return _mul(self.body.replaced(DUMMY, _add(self.first, _div(width, Program.constant(2)))), width)

    def _over_a_finite_range(self) -> tuple[Program, Program, Program]:
        if self.name == "smear":
            body = _mul(_GAUSSIAN, self.body.replaced(DUMMY, _add(self.first, _mul(self.second, DUMMY))))
            return body, Program.constant(-_REACH), Program.constant(_REACH)
        if self.second == INFINITY:
            body = self.body.replaced(DUMMY, _add(self.first, _div(DUMMY, _REST)))
            return _div(body, Program.apply("square", _REST)), _ZERO, _ONE
        return self.body, self.first, self.second


@cache
def _rule(count: int) -> list[tuple[float, float]]:
    """Return places from 0 to 1 and their weights. They crowd towards the ends, where integrands are often steep.

    They are rounded, so that every processor writes the same sum.
    """
    places, weights = np.polynomial.legendre.leggauss(count)
    pairs = zip((1 + places) ** 2 * (2 - places) / 4, weights * (1 - places**2) * 0.75, strict=True)
    return [(float(f"{place:.11e}"), float(f"{weight:.11e}")) for place, weight in pairs]


def straight_line(program: Program, variable: Program) -> tuple[Program, Program] | None:
    """Return the intercept and the slope of a program that is a straight line in a variable, and else None."""
    Line = tuple[Program, Program] | None

    def apply(operator: Operator, *lines: Line) -> Line:
        if lines[0] is None or lines[-1] is None:
            return None
        (a, a_slope), (b, b_slope), name = lines[0], lines[-1], operator.name
        if a_slope == b_slope == _ZERO:
            return Program.apply(name, *(a, b)[: operator.arity]), _ZERO
        if name in ("add", "sub", "neg"):
            return _tidy(name, a, b), _tidy(name, a_slope, b_slope)
        if name in ("mul", "div") and b_slope == _ZERO:
            return _tidy(name, a, b), _tidy(name, a_slope, b)
        return (_tidy(name, a, b), _tidy(name, a, b_slope)) if name == "mul" and a_slope == _ZERO else None

    def leaf(index: int) -> Line:
        return (_ZERO, _ONE) if Program.variable(index) == variable else (Program.variable(index), _ZERO)

    line = program.fold(leaf, lambda value: (Program.constant(value), _ZERO), apply)
    return line if line and line[1] != _ZERO else None


def _tidy(name: str, a: Program, b: Program) -> Program:
    """Apply an operator, without adding 0 or multiplying by 1."""
    if name == "neg":
        return a if a == _ZERO else Program.apply(name, a)
    if b == (_ZERO if name in ("add", "sub") else _ONE) or (a == _ZERO and name in ("mul", "div")):
        return a
    return b if (name, a) in (("add", _ZERO), ("mul", _ONE)) else Program.apply(name, a, b)


def _breaks(body: Program, low: Program, high: Program) -> list[Program]:
    """Return, in order, the places where the body jumps or has a kink, as far as a straight line marks them."""
    roots = []
    for end, start in enumerate(body.subtree_starts()):
        if body.postfix[end] in SWITCHES | {"abs", "sign", "min", "max"}:
            argument = reduce(_sub, Program(body.postfix[start : end + 1]).arguments())
            if line := straight_line(argument, DUMMY):
                roots.append(_tidy("neg", root := _tidy("div", *line), root))
    least, most = partial(Program.apply, "min"), partial(Program.apply, "max")
    ordered: list[Program] = []
    for root in list(dict.fromkeys(roots))[:_MOST_BREAKS]:
        for place, other in enumerate(ordered):
            ordered[place], root = least(other, root), most(other, root)
        ordered.append(root)
    if low.value is None or high.value is None or low.value > high.value:
        low, high = least(low, high), most(low, high)
    return [most(low, least(root, high)) for root in ordered]


def may_hold_integrals(program: Program) -> bool:
    """Whether it is worth a closer look. Most programs are far too short."""
    return program.nodes > 8 * POINTS[0] and any(float(points) in program.postfix for points in POINTS)


def integral_in(program: Program) -> tuple[Integral, int] | None:
    """Return the integral that the whole program writes out, with its number of points, if it is one."""
    if program.nodes < 8 * POINTS[0] or program.postfix[-1] != "div" or program.postfix[-2] not in POINTS:
        return None
    points = int(program.postfix[-2])
    try:
        readings = list(_readings(program.arguments()[0], points))
    except (ValueError, IndexError):
        return None
    return next(((each, points) for each in readings if each.written_out(points) == program), None)


def _readings(total: Program, points: int) -> Iterator[Integral]:
    """Yield what a sum may stand for, judged by its first term and by the ends of its pieces."""
    first, last, pieces = total, total.arguments()[1] if total.postfix[-1] == "add" else total, 1
    while first.postfix[-1] == "add":
        first, pieces = first.arguments()[0], pieces + 1
    (terms, width), (high, _) = first.arguments(), last.arguments()[1].arguments()
    low, starts = width.arguments()[1], terms.subtree_starts()
    end = max(place for place, start in enumerate(starts) if not start and terms.postfix[place] == "mul")
    point = _add(low, _mul(Program.constant(_rule(max(points // pieces, 1))[0][0]), width))
    body = Program(terms.postfix[1:end]).replaced(point, DUMMY)
    if (at := _first_use(body, _div(DUMMY, _REST))) and body.postfix[-1] == "div":
        yield Integral("integral", body.arguments()[0].replaced(at, DUMMY), at.arguments()[0], INFINITY)
    if body.postfix[: _GAUSSIAN.nodes] == _GAUSSIAN.postfix and body.postfix[-1] == "mul":
        smeared = body.arguments()[1]
        if at := _first_use(smeared, Program((*DUMMY.postfix, "mul"))):
            place, step = at.arguments()
            yield Integral("smear", smeared.replaced(at, DUMMY), place, step.arguments()[0])
    yield Integral("integral", body, low, high)


def _first_use(body: Program, ending: Program) -> Program | None:
    """Return the first sum in the body whose second term ends with these nodes."""
    wanted = (*ending.postfix, "add")
    for end, start in enumerate(body.subtree_starts(), 1):
        if body.postfix[max(end - len(wanted), 0) : end] == wanted:
            return Program(body.postfix[start:end])
    return None


def integrals_of(program: Program) -> list[tuple[Program, Integral, int]]:
    """Return each sum that is written out in a program, with its integral and its number of points."""
    if not may_hold_integrals(program):
        return []
    postfix = program.postfix
    sums = (
        Program(postfix[start : end + 1])
        for end, start in enumerate(program.subtree_starts())
        if postfix[end] == "div" and postfix[end - 1] in POINTS
    )
    return [(each, *found) for each in dict.fromkeys(sums) if (found := integral_in(each))]


def with_points(program: Program, points: int | None) -> Program:
    """Return the program with so many points in each of its integrals, or for None with each `roughly`."""
    for written, integral, _ in integrals_of(program):
        program = program.replaced(written, integral.written_out(points) if points else integral.roughly())
    return program
