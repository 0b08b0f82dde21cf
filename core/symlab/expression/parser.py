"""Typed formulas: mathematics only, and never handed to Python."""

import math
import re
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from symlab.errors import InputError
from symlab.expression.operators import OPERATORS
from symlab.expression.program import Program
from symlab.expression.text import POWER, PRECEDENCE, SIGN, SUM
from symlab.names import find_column

MAX_LENGTH = 50_000
MAX_NESTING = 200

_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[^\W\d][^\W²³]*)"
    r"|(?P<quoted>`(?:[^`]|``)*`)"
    r"|(?P<sign>\*\*|<=|>=|==|!=|&&|\|\||\S)"
)
_SIGN_SPELLINGS = {"^": "**", "−": "-", "×": "*", "·": "*", "÷": "/"}
_FUNCTION_SPELLINGS = {"ln": "log", "arcsin": "asin", "arccos": "acos", "arctan": "atan", "power": "pow"}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_INFIX = {operator.symbol: name for name, operator in OPERATORS.items() if operator.symbol}


class FormulaError(InputError):
    """A formula that cannot be read; `position` is the index of the offending character."""

    def __init__(self, problem: str, text: str, position: int) -> None:
        start = max(0, position - 40)
        excerpt = re.sub(r"\s", " ", text[start : position + 40])
        super().__init__(f"Character {position + 1}: {problem}\n{excerpt}\n{' ' * (position - start)}^")
        self.position = position


class Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(text: str, columns: Sequence[str]) -> Program:
    """Return the program for a formula in which variable i is `columns[i]`, also spelt `Xi`."""
    parser = Parser(text, columns)
    program = parser.expression()
    parser.finish()
    return program


class Parser:
    """Precedence climbing over the tokens of one formula."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
        self.text, self.columns = text, list(columns)
        self.tokens = [
            Token(match.lastgroup or "", _SIGN_SPELLINGS.get(match[0], match[0]), match.start())
            for match in _TOKEN.finditer(text)
        ]
        self.tokens.append(Token("end", "", len(text)))
        self.at = 0
        self.nesting = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def error(self, problem: str, token: Token | None = None) -> FormulaError:
        return FormulaError(problem, self.text, (token or self.next).position)

    def accept(self, *texts: str) -> bool:
        found = self.next.text in texts
        self.at += found
        return found

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.error(f'expected "{text}" but found {self._found()}.')

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.error(f"expected an operator such as + or * but found {self._found()}.")

    def expression(self, least: int = SUM) -> Program:
        """Read as far as the operators bind at least as tightly as `least`."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.error(f"the formula is nested more than {MAX_NESTING} deep.")
        postfix = list(self._operand().postfix)
        while (level := PRECEDENCE.get(symbol := self.next.text, -1)) >= least:
            self.at += 1
            right = self.expression(POWER if level == POWER else level + 1)
            squared = symbol == "**" and right == Program.constant(2)
            postfix += ["square"] if squared else [*right.postfix, _INFIX[symbol]]
        self.nesting -= 1
        return Program(tuple(postfix))

    def _found(self) -> str:
        return "the end of the formula" if self.next.kind == "end" else f'"{self.next.text}"'

    def _operand(self) -> Program:
        token = self.next
        if self.accept("+"):
            return self.expression(SIGN)
        if self.accept("-"):
            operand = self.expression(SIGN)
            if operand.nodes == 1 and isinstance(value := operand.postfix[0], float):
                return Program.constant(-value)
            return Program.apply("neg", operand)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if token.kind in ("sign", "end"):
            raise self.error(f"expected a number, a column or a function but found {self._found()}.")
        self.at += 1
        if token.kind == "number":
            if not math.isfinite(float(token.text)):
                raise self.error("this number is too large.", token)
            return Program.constant(float(token.text))
        if token.kind == "word" and self.accept("("):
            return self._call(token)
        return self._name(token)

    def _call(self, token: Token) -> Program:
        name = _FUNCTION_SPELLINGS.get(token.text.lower(), token.text.lower())
        if name not in OPERATORS:
            known = ", ".join(sorted(name for name, entry in OPERATORS.items() if not entry.symbol))
            raise self.error(f'"{token.text}" is not a function. Use one of: {known}.', token)
        arguments = [self.expression()]
        while self.accept(","):
            arguments.append(self.expression())
        self.expect(")")
        arity = OPERATORS[name].arity
        if name in ("min", "max") and len(arguments) > arity:
            return reduce(lambda left, right: Program.apply(name, left, right), arguments)
        if len(arguments) != arity:
            raise self.error(
                f"{name} takes {arity} argument{'s' * (arity > 1)}, not {len(arguments)}.", token
            )
        return Program.apply(name, *arguments)

    def _name(self, token: Token) -> Program:
        name = token.text[1:-1].replace("``", "`") if token.kind == "quoted" else token.text
        if token.kind == "word" and name not in self.columns:
            if name in _CONSTANTS:
                return Program.constant(_CONSTANTS[name])
            # Among columns called x1, x2, … X1 is a matter of case, not the second column.
            numbered = re.fullmatch("X([0-9]{1,4})", name) and not find_column(name, self.columns)
            if numbered and int(name[1:]) < len(self.columns):
                return Program.variable(int(name[1:]))
        column = find_column(name, self.columns)
        if column is None:
            raise self.error(
                f'there is no column "{name}". Put a name with spaces or signs in `backticks`.', token
            )
        return Program.variable(self.columns.index(column))
