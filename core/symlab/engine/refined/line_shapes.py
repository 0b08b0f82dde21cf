"""Line shapes in forms. A Gaussian or a Lorentzian is written as one, however it was found."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from symlab.arrays import Floats
from symlab.expression.algebra import Grammar, opened
from symlab.expression.definitions import fold_definitions
from symlab.expression.forms import Call, Defined, Factor, Sum, Term, alone, call, inputs
from symlab.expression.parser import built_in
from symlab.expression.program import Program, Variable
from symlab.expression.shapes import SHAPES
from symlab.fitting.cost import in_blocks
from symlab.fitting.tape import FormTape

# A term is a shape if a parabola meets its logarithm, or its inverse, to this share on so many points.
_SAME, _POINTS = 1e-9, 9


class LineShape(Defined):
    """One of our shapes, as a form calls it."""


@cache
def _line_shape(name: str) -> LineShape:
    return LineShape(name, built_in(name).body)


def allowed_shapes(grammar: Grammar) -> list[str]:
    """A user's definition of the same name wins."""
    return [
        name for name in SHAPES if name in grammar.functions - {each.name for each in grammar.definitions}
    ]


def peak(area: float, name: str, column: int, *arguments: float) -> Term:
    return Term(
        area, (call(_line_shape(name), alone(Factor(column)), *((Term(float(each)),) for each in arguments)),)
    )


def has_peaks(form: Sum) -> bool:
    return any(
        isinstance(base, Call) and isinstance(base.name, LineShape)
        for _, factors in form
        for base, _ in factors
    )


def with_named_peaks(form: Sum, X: Floats, grammar: Grammar) -> Sum:
    """Return a form of one input with each peak as its area times a shape of that input itself.

    Only a peak whose place lies inside the rows `X`, and is not simply 0, counts as one.
    """
    if len(columns := set(inputs(form))) != 1:
        return form
    (column,) = columns
    named = tuple(next(_readings(term, column, X, allowed_shapes(grammar)), term) for term in opened(form))
    return named if has_peaks(named) else form


def _values(form: Sum, column: int, x: Floats) -> Floats:
    return FormTape(form).values(in_blocks(np.tile(x, (column + 1, 1))))[: len(x)]


def _readings(term: Term, column: int, X: Floats, names: list[str]) -> Iterator[Term]:
    low, high = X[:, column].min(), X[:, column].max()
    match term.factors:
        case [Factor(Call(LineShape() as shape, (x, *others)), 1)] if not any(map(inputs, others)):
            first, middle, last = _values(x, column, np.linspace(low, high, 3))
            if first != last and math.isclose(first + last, 2 * middle, abs_tol=_SAME * abs(last - first)):
                slope = (last - first) / (high - low)
                numbers = [sum(each.weight for each in argument) for argument in others]
                yield from _rescaled(term.weight, shape, column, slope, first - slope * low, numbers)
            return
    grid = np.linspace(low, high, 513)
    heights = np.abs(_values((term,), column, grid))
    near = grid[heights > 1e-3 * heights.max()]
    if len(near) < 2:
        return
    middle, reach, u = (near[0] + near[-1]) / 2, np.ptp(near) / 2, np.linspace(-1, 1, _POINTS)
    values = _values((term,), column, middle + reach * u)
    for name, curve in (("gauss", -np.log(np.abs(values))), ("lorentz", 1 / np.abs(values))):
        if name not in names or not np.isfinite(curve).all():
            continue
        a, b, c = np.polyfit(u, curve, 2)
        place, least = middle - reach * b / (2 * a), c - b * b / (4 * a)
        is_parabola = np.abs(np.polyval((a, b, c), u) - curve).max() < _SAME * np.ptp(curve) < a
        if (
            is_parabola
            and low < place < high
            and abs(place) > 1e3 * _SAME * reach
            and (name == "gauss" or least > 0)
        ):
            width = reach * math.sqrt((0.5 if name == "gauss" else least) / a)
            area = width * (math.sqrt(2 * math.pi) * math.exp(-least) if name == "gauss" else math.pi / least)
            yield peak(math.copysign(area, values[0]), name, column, place, width)


def _rescaled(
    weight: float, name: str, column: int, slope: float, offset: float, numbers: list[float]
) -> Iterator[Term]:
    """Yield the shape of x that equals the given one of slope·x + offset."""
    place, width, *others = numbers
    if name == "landau" and slope * width < 0:
        return
    mirror = math.copysign(1.0, slope * width)
    if name == "voigt":
        name, others = (name, [abs(others[0] / slope)]) if others[0] else ("gauss", [])
    elif name == "emg":
        if width < 0:
            return
        others = [others[0] / slope]
    elif name == "crystalball":
        others[0] *= mirror
    yield peak(weight / slope * mirror, name, column, (place - offset) / slope, abs(width / slope), *others)


def peak_names(program: Program, inputs: int) -> dict[float, str]:
    """Return a name for each constant that is a peak's area or argument, by its value."""
    (folded,), uses = fold_definitions([program], (), inputs)
    names: dict[float, str] = {}
    for number, (name, arguments, _) in enumerate(uses, 1):
        suffix = str(number) * (len(uses) > 1)
        if name not in SHAPES or (use := Variable(inputs + number - 1)) not in folded.postfix:
            continue
        place = folded.postfix.index(use)
        numbers = [
            Program(folded.postfix[max(place - 1, 0) : place] or ("",)).value,
            *(a.value for a in arguments[1:]),
        ]
        roles = zip(numbers, ("area", *built_in(name).arguments[1:]), strict=True)
        names |= {value: role + suffix for value, role in roles if value is not None}
    return names
