"""Formulas that leave something open: parameters to fit, one for all rows or for each group, and holes to fill."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from symlab.expression.definitions import INTEGRATED, fold_definitions, free_name
from symlab.expression.operators import COMPARISONS, Operator
from symlab.expression.parser import Definition, Parser, is_reserved
from symlab.expression.printing.text import name_text, number_text, to_infix
from symlab.expression.program import Node, Program, Variable
from symlab.expression.tokens import Token, is_from_root, tokens_of, with_plain_parameters
from symlab.names import split_name

# For each column of groups, by index: each group's label, and the number that the column holds for it.
Levels = Mapping[int, Mapping[str, float]]
# Where each parameter stands in a program's postfix list.
Positions = dict[str, tuple[int, ...]]

_EULER = Program.constant(math.e)


class Unknown(NamedTuple):
    """A name that is no column. It is one parameter, or one for each value of the column number `by`."""

    name: str
    by: int | None = None

    def members(self, levels: Levels) -> list[str]:
        """Return the names of its parameters, such as `tau`, or `A[1]` and `A[2]`."""
        return [self.name] if self.by is None else [f"{self.name}[{label}]" for label in levels[self.by]]


@dataclass(frozen=True)
class Formula:
    """A program whose variables are the `columns`, then the `unknowns`, then the `holes`.

    A hole is the columns that it may use, or None for any feature. `left` is the name before a typed "=".
    """

    program: Program
    columns: tuple[str, ...]
    unknowns: tuple[Unknown, ...] = ()
    holes: tuple[tuple[int, ...] | None, ...] = ()
    definitions: tuple[Definition, ...] = ()
    left: str | None = field(default=None, compare=False)

    @property
    def group_columns(self) -> tuple[int, ...]:
        return tuple(sorted({unknown.by for unknown in self.unknowns if unknown.by is not None}))

    @property
    def used_columns(self) -> tuple[int, ...]:
        """The columns that it reads, as variables or as groups."""
        variables = (index for index in self.program.variables if index < len(self.columns))
        return tuple(sorted({*variables, *self.group_columns}))

    def write_out(
        self, values: Mapping[str, float], levels: Levels, fillings: Sequence[Program] = ()
    ) -> tuple[Program, Positions]:
        """Return a program over the columns, with these values, or else 1, and these programs in the holes.

        `A[run]` becomes (A₁·δ(run, 1) + A₂·δ(run, 2) + …)/(δ(run, 1) + δ(run, 2) + …), which is 0/0 in any other group.
        """
        postfix: list[Node] = []
        positions: Positions = {name: () for unknown in self.unknowns for name in unknown.members(levels)}

        for node in self.program.postfix:
            number = node.index - len(self.columns) if isinstance(node, Variable) else -1
            if number < 0:
                postfix.append(node)
            elif number >= len(self.unknowns):
                postfix += fillings[number - len(self.unknowns)].postfix
            else:
                unknown, start = self.unknowns[number], len(postfix)
                postfix += [1.0] if unknown.by is None else _by_group(unknown.by, levels[unknown.by].values())
                members = unknown.members(levels)
                for name, place in zip(members, _weights(len(members)), strict=True):
                    positions[name] += (start + place,)
                    postfix[start + place] = float(values.get(name, 1.0))
        return Program(tuple(postfix)), positions

    def text(self, digits: int | None = None, left: str = "") -> str:
        """Return it as it may be typed, after the definitions that it uses and any `left` side."""

        def written(program: Program, names: Sequence[str]) -> str:
            def number(value: float) -> str:
                return "pi" if value == math.pi and "pi" not in names else number_text(value, digits)

            return to_infix(program, names, number, {})

        names = [name_text(name) for name in self.columns]
        names += [name if by is None else f"{name}[{names[by]}]" for name, by in self.unknowns]
        names += ["?" if hole is None else f"?({', '.join(names[i] for i in hole)})" for hole in self.holes]
        (program,), uses = fold_definitions([self.program], self.definitions, len(names))
        for use in uses:
            arguments = [written(argument, names) for argument in use.arguments]
            if use.name == "where" and use.arguments[0].postfix[-1] in COMPARISONS:
                arguments[0] = arguments[0][1:-1]
            taken = [*(split_name(name)[0] for name in self.columns), *names]
            names.append(
                free_name(taken) if use.name == INTEGRATED else f"{use.name}({', '.join(arguments)})"
            )
        whole = left + written(program, names)
        lines = [
            f"{name}({', '.join(own)}) = {written(body, own)}"
            for name, own, body in self.definitions
            if re.search(rf"\b{re.escape(name)}\(", whole)
        ]
        return "; ".join([*lines, whole])


def _by_group(column: int, numbers: Collection[float]) -> list[Node]:
    """Return `A[run]` written out, with 1 for each group's parameter."""
    above: list[Node] = []
    below: list[Node] = []
    for count, number in enumerate(numbers):
        above += (1.0, Variable(column), float(number), "equal", "mul", *("add",) * (count > 0))
        below += (Variable(column), float(number), "equal", *("add",) * (count > 0))
    return [*above, *below, "div"]


def _weights(groups: int) -> list[int]:
    """Return where the parameters stand in `_by_group`."""
    return [max(6 * group - 1, 0) for group in range(groups)]


def formula_of(
    program: Program,
    columns: Sequence[str],
    positions: Mapping[str, Sequence[int]],
    definitions: Sequence[Definition] = (),
    symbols: bool = True,
) -> Formula:
    """Undo `Formula.write_out`. Without `symbols`, parameters that all rows share stay numbers."""
    named = {position: name for name, places in positions.items() for position in places}
    unknowns: dict[Unknown, Variable] = {}
    postfix: list[Node] = []
    at = 0
    while at < program.nodes:
        unknown, length = _unknown_at(program.postfix, at, named) if at in named else (None, 1)
        if unknown is None or (unknown.by is None and not symbols):
            postfix.append(program.postfix[at])
        else:
            postfix.append(unknowns.setdefault(unknown, Variable(len(columns) + len(unknowns))))
        at += length
    return Formula(Program(tuple(postfix)), tuple(columns), tuple(unknowns), (), tuple(definitions))


def levels_of(program: Program, positions: Mapping[str, Sequence[int]]) -> Levels:
    """Return the levels with which `Formula.write_out` wrote a program."""
    levels: dict[int, dict[str, float]] = {}
    for name, places in positions.items():
        match name.partition("[")[2], program.postfix[places[0] + 1 : places[0] + 4]:
            case label, (Variable(column), float(number), "equal") if label:
                levels.setdefault(column, {})[label[:-1]] = number
    return levels


def _unknown_at(postfix: Sequence[Node], at: int, named: Mapping[int, str]) -> tuple[Unknown | None, int]:
    """Return the unknown that begins with the parameter at this position, and the nodes that it takes."""
    name, bracket, _ = named[at].partition("[")
    if not bracket:
        return Unknown(name), 1
    groups = 1
    while named.get(at + 6 * groups - 1, "").startswith(f"{name}["):
        groups += 1
    places = [at + place for place in _weights(groups)]
    column = postfix[at + 1] if places[-1] + 2 < len(postfix) else None
    numbers = [postfix[place + 2] for place in places] if isinstance(column, Variable) else []
    if isinstance(column, Variable) and all(isinstance(number, float) for number in numbers):
        expected = _by_group(column.index, numbers)  # type: ignore[arg-type]
        for place in places:
            expected[place - at] = postfix[place]
        if list(postfix[at : at + len(expected)]) == expected:
            return Unknown(name, column.index), len(expected)
    return None, 1


def parse_formula(
    text: str,
    columns: Sequence[str],
    others: Sequence[str] = (),
    definitions: Sequence[Definition] = (),
    holes: bool = False,
) -> Formula:
    """Return a typed formula, in which a name that is not spelt as a column, with or without its unit, is a parameter.

    `columns`, `others` and `definitions` are as for `parse`. Only a template may have `holes`.
    """
    reader = _Reader(text, columns, others, definitions)
    reader.takes_holes = holes
    program, count = reader.whole(), len(reader.columns)
    if math.e in program.postfix:
        program = program.fold(Program.variable, Program.constant, _with_exp)
    # The reader numbers unknowns and holes together, as it meets them.
    order = sorted(range(len(reader.open)), key=lambda index: not isinstance(reader.open[index], Unknown))
    places = [*range(count), *(count + order.index(index) for index in range(len(order)))]
    return Formula(
        program.substitute([Program.variable(place) for place in places]),
        tuple(reader.columns),
        tuple(entry for entry in reader.open if isinstance(entry, Unknown)),
        tuple(entry for entry in reader.open if not isinstance(entry, Unknown)),
        tuple(reader.definitions),
        reader.left,
    )


def columns_named(text: str, columns: Sequence[str]) -> set[str]:
    """Return the columns that a formula may read. With a bare hole, X0 or ROOT's x, that is all of them."""
    tokens = tokens_of(text)
    words = {
        Parser.spelt(t) for t, after in pairwise(tokens) if t.kind in ("word", "quoted") and after.text != "="
    }
    has_bare_hole = any(token.text == "?" and after.text != "(" for token, after in pairwise(tokens))
    if (
        has_bare_hole
        or is_from_root(tokens, columns)
        or any(re.fullmatch("X[0-9]+", word) for word in words.difference(columns))
    ):
        return set(columns)
    return {column for column in columns if {column, split_name(column)[0]} & words}


def _with_exp(operator: Operator, *arguments: Program) -> Program:
    if operator.name == "pow" and arguments[0] == _EULER:
        return Program.apply("exp", arguments[1])
    return Program.apply(operator.name, *arguments)


class _Reader(Parser):
    """Adds parameters and holes to the parser."""

    takes_holes = False

    def __init__(
        self, text: str, columns: Sequence[str], others: Sequence[str], definitions: Sequence[Definition]
    ) -> None:
        super().__init__(text, columns, others, definitions)
        self.tokens = with_plain_parameters(self.tokens, text, columns, others)
        self.open: list[Unknown | tuple[int, ...] | None] = []
        self._unknowns: dict[str, int] = {}

    def operand(self) -> Program:
        token = self.next
        if not self.accept("?"):
            return super().operand()
        if not self.takes_holes:
            raise self.error("? is a hole, which only a search can fill. Give this as its template.", token)
        allowed = []
        if self.accept("("):
            allowed.append(self._column())
            while self.accept(","):
                allowed.append(self._column())
            self.expect(")")
        self.open.append(tuple(dict.fromkeys(allowed)) or None)
        return Program.variable(len(self.columns) + len(self.open) - 1)

    def _column(self) -> int:
        token = self.next
        if token.kind in ("word", "quoted"):
            self.at += 1
            if variables := super().name(token).variables:
                return variables[0]
        raise self.error("expected a column's name.", token)

    def name(self, token: Token) -> Program:
        if not self._is_parameter(token):
            if self.next.text == "[":
                raise self.error(f"{token.text[:100]} is not a parameter, so it has no value for each group.")
            return super().name(token)
        unknown = Unknown(token.text)
        if self.accept("["):
            unknown = Unknown(token.text, self._column())
            self.expect("]")
        index = self._unknowns.setdefault(unknown.name, len(self.open))
        if index == len(self.open):
            self.open.append(unknown)
        elif self.open[index] != unknown:
            raise self.error(f"{unknown.name[:100]} must have the same [column], or none, everywhere.", token)
        return Program.variable(len(self.columns) + index)

    def _is_parameter(self, token: Token) -> bool:
        """Physicists write T beside t, x0 beside x, and e as a polynomial's fifth coefficient."""
        word = token.text
        if token.kind != "word" or word in (*self.columns, "pi", "π"):
            return False
        if is_reserved(word) or any(definition.name == word for definition in self.definitions):
            raise self.error(f"{word[:100]} is a function, so it needs brackets: {word[:100]}(x).", token)
        if self.next.text != "[" and self._feature_without_unit(word) is not None:
            return False
        if re.fullmatch("X[0-9]{1,4}", word):
            own = any(re.fullmatch("X[0-9]*", column) for column in self.columns)
            return own or int(word[1:]) >= self.numbered
        return word != "e" or self.next.text != "**"

    def _look_up(self, token: Token) -> Program:
        index = self._feature_without_unit(token.text)
        return super()._look_up(token) if index is None else Program.variable(index)

    def _feature_without_unit(self, word: str) -> int | None:
        """Take `t` for the feature `t [s]`, if only one column is called so and the formula does not spell it out."""
        alike = [index for index, column in enumerate(self.columns) if split_name(column)[0] == word]
        if len(alike) != 1 or alike[0] >= self.numbered:
            return None
        quoted = (self.spelt(token) for token in self.tokens if token.kind == "quoted")
        return None if self.columns[alike[0]] in quoted else alike[0]
