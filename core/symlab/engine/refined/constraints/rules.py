"""The rules as typed, and which of them an equation breaks."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from symlab.arrays import Floats
from symlab.engine.refined.constraints.domain import Box
from symlab.errors import InputError
from symlab.expression.operators import Operator
from symlab.expression.program import Program
from symlab.model import Equation
from symlab.names import quoted, typed_column

# What follows the colon of each rule.
RULES = {"increasing": "COL", "decreasing": "COL", "positive": "", "uses": "COL", "nesting": "N", "units": ""}
_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "neg", "square", "sqrt", "cbrt", "equal"})


class Rule(NamedTuple):
    """`number` is a column's index, or the deepest nesting."""

    kind: str
    number: int = 0
    text: str = ""


FINITE = Rule("finite", text="finite on the domain")


def column_named(name: str, columns: Sequence[str], where: str) -> int:
    """Return the index of a column that is typed with or without its unit."""
    found = typed_column(name, columns)
    if found is None:
        raise InputError(
            f'{where} names "{name}", which is not a feature. The features are {quoted(columns)}.'
        )
    return columns.index(found)


def rule_texts(columns: Sequence[str]) -> list[str]:
    """Return the rules to pick from."""
    endings = {"": [""], "N": [":0", ":1", ":2"], "COL": [f":{name}" for name in columns]}
    return [
        kind + ending
        for after in endings
        for kind in RULES
        if RULES[kind] == after
        for ending in endings[after]
    ]


def read_rule(text: str, columns: Sequence[str]) -> Rule:
    kind, colon, rest = text.partition(":")
    kind = kind.strip().lower()
    if kind not in RULES or bool(rest.strip()) != bool(RULES[kind]) or (colon and not rest.strip()):
        known = ", ".join(f"{name}:{after}".rstrip(":") for name, after in RULES.items())
        raise InputError(f'There is no rule "{text}". Choose from: {known}.')
    if RULES[kind] == "COL":
        return Rule(kind, column_named(rest, columns, f'The rule "{text}"'), text)
    if kind == "nesting" and not (rest.strip().isdecimal() and len(rest) < 10):
        raise InputError(f'The rule "{text}" needs a whole number, such as nesting:1.')
    return Rule(kind, int(rest or 0), text)


def read_domain(ranges: Mapping[str, tuple[float, float]], X: Floats, columns: Sequence[str]) -> Box:
    """Return the rows' box, with the given ranges in place of its own."""
    low, high = X.min(axis=0), X.max(axis=0)
    for name, ends in ranges.items():
        column = column_named(name, columns, "The domain")
        if not (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf):
            raise InputError(f'The domain of "{name}" must be two finite numbers, the lower one first.')
        low[column], high[column] = ends
    return Box(low, high)


def nesting(program: Program) -> int:
    """Return how deep functions stand inside each other. Roots and fixed powers do not count."""

    def apply(operator: Operator, *arguments: tuple[int, bool]) -> tuple[int, bool]:
        """Each part is its depth, and whether it varies."""
        is_function = arguments[1][1] if operator.name == "pow" else operator.name not in _ARITHMETIC
        varies = any(varies for _, varies in arguments)
        return max(depth for depth, _ in arguments) + (is_function and varies), varies

    return program.fold(lambda _: (0, True), lambda _: (0, False), apply)[0]


@dataclass(frozen=True)
class RuleSet:
    """The rules other than "units". An equation must also be finite on the domain."""

    listed: tuple[Rule, ...]
    domain: Box

    def broken(self, equation: Equation, thorough: bool = True) -> Rule | None:
        """Return a rule that the equation breaks in some group. Unless `thorough`, a narrow fault may be missed."""
        programs = list(programs_by_group(equation))
        for is_thorough in (False, True)[: 1 + thorough]:
            for rule, program in itertools.product((FINITE, *self.listed), programs):
                if not self._holds(rule, program, is_thorough):
                    return rule
        return None

    def admits(self, equation: Equation) -> bool:
        return self.broken(equation, thorough=False) is None

    def surprises(self, equation: Equation, measured: Box) -> bool:
        """Whether it turns back, or changes sign, only in a part of the domain that was not `measured`."""
        within = replace(self, domain=measured)
        for program in programs_by_group(equation):
            habits = [Rule(kind, i) for i in program.variables for kind in ("increasing", "decreasing")]
            for habit in (Rule("positive"), *habits):
                if within._holds(habit, program, False) and not self._holds(habit, program, False):
                    return True
        return False

    def _holds(self, rule: Rule, program: Program, thorough: bool) -> bool:
        match rule.kind:
            case "finite":
                return self.domain.is_finite(program, thorough)
            case "positive":
                return self.domain.is_positive(program, thorough)
            case "increasing":
                return self.domain.is_increasing(program, rule.number, thorough)
            case "decreasing":
                return self.domain.is_increasing(Program.apply("neg", program), rule.number, thorough)
            case "uses":
                return rule.number in program.variables
        return nesting(program) <= rule.number


def programs_by_group(equation: Equation) -> Iterator[Program]:
    """Yield the equation's program on raw inputs, once for each group that has parameters of its own."""
    if not (levels := equation.levels):
        yield equation.raw_program()
        return
    formula, values = equation.written(symbols=False), equation.values
    columns = [Program.variable(index) for index in range(len(formula.columns))]
    for labels in itertools.product(*levels.values()):
        own = dict(zip(levels, labels, strict=True))
        numbers = [Program.constant(values[f"{name}[{own[by or 0]}]"]) for name, by in formula.unknowns]
        yield formula.program.substitute([*columns, *numbers])
