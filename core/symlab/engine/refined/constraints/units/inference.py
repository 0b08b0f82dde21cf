"""The units that a formula's open parts must have, from those of its columns and its value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats
from symlab.expression.integrals import POINTS, with_points
from symlab.expression.operators import COMPARISONS, Operator
from symlab.expression.program import Program
from symlab.model import Equation
from symlab.units import read_unit, registry

_POWERS = {"neg": 1.0, "abs": 1.0, "square": 2.0, "sqrt": 0.5, "psqrt": 0.5, "cbrt": 1 / 3}
# These take arguments of one unit. The first few have that unit too, and the others none.
_KEEPING, _COMPARING = ("add", "sub", "min", "max"), ("atan2", "equal", "step", "sign", *COMPARISONS)
NEGLIGIBLE = 1e-9
# How the unit of a plain number may be written.
PLAIN_NUMBERS = ("", "1", "-")


class Inferred(NamedTuple):
    """Row k of `powers` has the powers of the base units in open part k, then those of the open parts left free."""

    powers: Floats
    is_consistent: bool


def infer(
    program: Program, known: Sequence[Floats | None], value: Floats | None, numbers: Mapping[int, float]
) -> Inferred:
    """Solve for the units of the variables that are None in `known`, the last ones first.

    A unit is a row of powers of some base units. `numbers` has the values of variables that may be exponents.
    """
    opened = [index for index, unit in enumerate(known) if unit is None]
    bases = max((len(unit) for unit in (*known, value) if unit is not None), default=0)
    none, own = np.zeros(bases + len(opened)), np.eye(bases + len(opened))[bases:]
    # Each of these must come out as having no unit.
    conditions: list[Floats] = []

    def variable(index: int) -> tuple[Floats, float]:
        unit = known[index]
        powers = own[opened.index(index)] if unit is None else np.pad(unit, (0, len(opened)))
        return powers, numbers.get(index, np.nan)

    def apply(operator: Operator, *arguments: tuple[Floats, float]) -> tuple[Floats, float]:
        (a, first), (b, exponent), name = arguments[0], arguments[-1], operator.name
        with np.errstate(all="ignore"):
            number = float(operator.numpy(*(np.float64(number) for _, number in arguments)))
        if name in ("mul", "div", "pdiv"):
            return a + b if name == "mul" else a - b, number
        if name in _POWERS:
            return a * _POWERS[name], number
        if name == "pow" and np.isfinite(exponent):
            conditions.append(b)
            return a * exponent, number
        # Zero is zero in any unit.
        if name in _KEEPING + _COMPARING and 0 in (first, exponent):
            return (b if first == 0 else a) if name in _KEEPING else none, number
        conditions.extend([a - b] if name in _KEEPING + _COMPARING else [a, b])
        return a if name in _KEEPING else none, number

    root = program.fold(variable, lambda number: (none, number), apply)[0]
    if value is not None:
        conditions.append(root - np.pad(value, (0, len(opened))))
    powers, is_consistent = own, True
    for condition in conditions:
        left = np.append(condition[:bases], np.zeros(len(opened))) + condition[bases:] @ powers
        involved = np.flatnonzero(np.abs(left) > NEGLIGIBLE)
        if len(involved) and involved[-1] >= bases:
            powers = powers - np.outer(powers[:, involved[-1]], left / left[involved[-1]])
        elif len(involved):
            is_consistent = False
    return Inferred(powers, is_consistent)


def parameter_units(equation: Equation, units: Mapping[str, str], target_unit: str | None) -> dict[str, str]:
    """Return the unit that each parameter must have, in those of the columns, where they settle it. None is ""."""
    if not equation.parameters or not (units or target_unit):
        return {}
    formula, values = equation.written(), equation.values
    texts = [*(units.get(name) for name in formula.columns), target_unit]
    read = [read_unit("dimensionless" if text in PLAIN_NUMBERS else text) if text else None for text in texts]
    parts = [None if unit is None else dict(registry().Quantity(1, unit).unit_items()) for unit in read]
    if equation.scaling and set(equation.scaling.scale) != {1.0}:
        parts[:-1] = [{}] * len(formula.columns)
    names = list(dict.fromkeys(name for part in parts for name in part or ()))
    *columns, target = (None if p is None else np.array([p.get(n, 0.0) for n in names]) for p in parts)
    numbers = {k: values[u.name] for k, u in enumerate(formula.unknowns, len(columns)) if u.by is None}
    known, program = [*columns, *(None for _ in formula.unknowns)], with_points(formula.program, POINTS[0])
    if target is None and equation.is_density:
        target = np.zeros(len(names))
    for name in equation.bins if equation.is_density else ():
        width = columns[formula.columns.index(name)] if name in formula.columns else None
        target = None if width is None or target is None else target - width
    powers = infer(program, known, target, numbers).powers[sum(c is None for c in columns) :]
    return {
        name: _unit_text(dict(zip(names, row.tolist(), strict=False)))
        for unknown, row in zip(formula.unknowns, powers, strict=True)
        # Beside a fitted exponent, a factor has a power such as m^0.0019, which is no unit to quote.
        if not (np.abs(row[len(names) :]) > NEGLIGIBLE).any()
        and np.allclose(12 * row, np.round(12 * row), 0, 1e-4)
        for name in unknown.members(equation.levels)
    }


def _unit_text(powers: Mapping[str, float]) -> str:
    """Return the likes of m^2/s. An angle in radians is a plain number."""

    def side(sign: int) -> list[str]:
        sizes = {name: sign * power for name, power in powers.items() if name != "radian"}
        return [
            f"{registry().Unit(name):~}^{size:.4g}".removesuffix("^1")
            for name, size in sizes.items()
            if size > NEGLIGIBLE
        ]

    above, below = " ".join(side(1)), side(-1)
    under = f"({' '.join(below)})" if below[1:] else "".join(below)
    return f"{above or 1}/{under}" if below else above
