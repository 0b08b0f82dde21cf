"""Typed formulas: mathematics only, and never handed to Python."""

import difflib
import math
import re
from collections.abc import Sequence
from functools import cache, partial, reduce
from typing import NamedTuple

from symlab.errors import InputError
from symlab.expression.integrals import ACCURACY, DUMMY, INFINITY, Integral, integrals_of
from symlab.expression.operators import COMPARISONS, OPERATORS, SPECIAL_FUNCTIONS
from symlab.expression.printing.text import POWER, PRECEDENCE, SIGN, SUM, name_text
from symlab.expression.program import Program, Variable
from symlab.expression.shapes import PASTED, SHAPES, WHERE
from symlab.expression.tokens import FormulaError, Token, tokens_of, with_whole_names
from symlab.names import find_column, typed_column

MAX_LENGTH = 100_000
MAX_NESTING = 200
# Definitions are written out, and each may multiply the size of the one before.
MAX_WRITTEN_NODES = 100_000

_NUMBERED = re.compile("[Xx]([0-9]{1,4})")
_SUPERSCRIPTS = {"²": ("square",), "³": (3.0, "pow")}
_FUNCTION_SPELLINGS = {alias: name for name, operator in OPERATORS.items() for alias in operator.aliases}
_CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}
_INFIX = {operator.symbol: name for name, operator in OPERATORS.items() if operator.symbol}
_LIBRARY = {**SHAPES, "where": WHERE, **PASTED}
# What is rarely typed, and so is not offered in a message.
_INTERNAL = {"smul", "sdiv", "equal", "neg", "log_erfc", "landau_density", "wofz_real", "wofz_imag"}
FUNCTION_NAMES = (
    *sorted(name for name, entry in OPERATORS.items() if not entry.symbol and name not in _INTERNAL),
    *("where", *ACCURACY, *SHAPES),
)


class Definition(NamedTuple):
    """A user's function. In `body`, variable i is `arguments[i]`, and earlier definitions are written out."""

    name: str
    arguments: tuple[str, ...]
    body: Program


def parse(
    text: str, columns: Sequence[str], others: Sequence[str] = (), definitions: Sequence[Definition] = ()
) -> Program:
    """Return the program for a formula in which variable i is `columns[i]`, also spelt `Xi`.

    The variables after those are the `others`, which go by name only.
    """
    return Parser(text, columns, others, definitions).whole()


def parse_definitions(texts: Sequence[str]) -> tuple[Definition, ...]:
    """Return the definitions in texts such as `bell(u) = exp(-u^2/2)`. Each may use those before it."""
    definitions: list[Definition] = []
    for text in texts:
        parser = Parser(text, (), (), definitions)
        parser.definition()
        while parser.next.kind != "end":
            parser.definition()
        definitions = parser.definitions
    return tuple(definitions)


def operator_named(word: str) -> str | None:
    """Return the operator that a typed word calls, if any."""
    name = _FUNCTION_SPELLINGS.get(word.lower(), word.lower())
    return name if name in OPERATORS else None


def is_reserved(word: str) -> bool:
    """Whether a word can only be a function. The likes of `gamma` may also name a parameter or a definition."""
    return operator_named(word) not in (None, *SPECIAL_FUNCTIONS, *COMPARISONS)


@cache
def built_in(name: str) -> Definition:
    """Return one of the definitions that every formula knows."""
    arguments, body = _LIBRARY[name]
    return Definition(name, tuple(arguments.split(", ")), parse(body, (), arguments.split(", ")))


class Parser:
    """Precedence climbing over the tokens of one formula. Its variables are as for `parse`."""

    def __init__(
        self, text: str, columns: Sequence[str], others: Sequence[str], definitions: Sequence[Definition] = ()
    ) -> None:
        if len(text) > MAX_LENGTH:
            raise InputError(f"The formula has {len(text):,} characters; the limit is {MAX_LENGTH:,}.")
        self.text, self.columns = text, [*columns, *others]
        self.tokens = with_whole_names(tokens_of(text), text, self.columns)
        self.numbered = len(columns)
        self.at = 0
        self.nesting = 0
        self.definitions = list(definitions)
        # The name before the formula's "=", if there is one.
        self.left: str | None = None
        self._names: dict[str, Program] = {}
        self._written = 0
        # The name of the variable of integration, while its integrand is read.
        self._dummy: str | None = None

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
            raise self.error(f'expected "{text}" but found {self._found()}.{self._hint()}')

    def finish(self) -> None:
        if self.next.kind != "end":
            raise self.error(f"expected an operator such as + or * but found {self._found()}.{self._hint()}")

    def _hint(self) -> str:
        """Return advice on what other languages write where we expect an operator."""
        before, word = self.tokens[self.at - 1].text, self.next.text
        if before == "lambda" or word == ":":
            return (
                " Give only the formula, as in a*exp(-x/tau); names that are no columns are its parameters."
            )
        if word in ("?", "if"):
            return " Write a choice as where(x < 90, a, b)."
        if word == ".":
            return " Give a function without its module, as in exp(x)."
        return " Write every product with *, as in 2*x." * (self.next.kind != "sign" or word == "(")

    def whole(self) -> Program:
        """Read any definitions, and then the formula, which people copy together with its left side."""
        while (head := self._head()) and self.tokens[self._end_of_line(head)].kind != "end":
            self.definition()
        if head and is_reserved(self.next.text):
            raise self.error("the left side can only be the target. Derive a column for a function of it.")
        if head or (self.next.kind in ("word", "quoted") and self.tokens[self.at + 1].text == "="):
            self.left, self.at = self.spelt(self.next), head or self.at + 2
        program = self.logical(self.expression())
        self.accept(";")
        self.finish()
        return program

    def definition(self) -> None:
        """Read `name(arguments) = formula`, up to a semicolon or the end of the line."""
        name, start = self.next, self._head()
        if not start:
            raise self.error("a definition looks like bell(u) = exp(-u^2/2).")
        arguments = tuple(token.text for token in self.tokens[self.at + 2 : start - 2 : 2])
        if is_reserved(name.text):
            raise self.error(f"{name.text} is a function already. Choose another name.")
        if len(set(arguments)) < len(arguments):
            raise self.error(f"two arguments of {name.text[:100]} have the same name.")
        self.at = self._end_of_line(start)
        reader = _Body(self, arguments, start)
        defined = Definition(name.text, arguments, reader.logical(reader.expression()))
        reader.accept(";")
        reader.finish()
        self._written = reader._written
        if unused := [a for index, a in enumerate(arguments) if index not in defined.body.variables]:
            raise self.error(f"{name.text[:100]} does not use its argument {unused[0][:100]}.", name)
        if defined not in self.definitions:
            if any(other.name == name.text for other in self.definitions):
                raise self.error(f"{name.text[:100]} is defined twice.", name)
            self.definitions.append(defined)

    def _head(self) -> int:
        """Return the place after `name(a, b) =` if that comes next, and else 0."""
        tokens, at = self.tokens, self.at
        while tokens[at].kind == "word" and tokens[at + 1].text == ("," if at > self.at else "("):
            at += 2
        closes = [token.text for token in tokens[at + 1 : at + 3]] == [")", "="]
        return at + 3 if at > self.at and tokens[at].kind == "word" and closes else 0

    def _end_of_line(self, at: int) -> int:
        """Return the place after the next semicolon or line break."""
        line_break = self.text.find("\n", self.tokens[at].position) % (len(self.text) + 1)
        while self.tokens[at].position < line_break:
            at += 1
            if self.tokens[at - 1].text == ";":
                break
        return at

    def logical(self, first: Program) -> Program:
        """Read any comparisons that follow a sum. They are 1 or 0, and may be joined by "and" and "or"."""
        self.nesting += 1
        either, both = list[Program](), [self._comparison(first)]
        while (is_and := self.accept("&", "&&", "and")) or self.accept("|", "||", "or"):
            if not is_and:
                either, both = [*either, reduce(partial(Program.apply, "mul"), both)], []
            both.append(self._comparison(self.expression()))
        self.nesting -= 1
        return reduce(partial(Program.apply, "max"), [*either, reduce(partial(Program.apply, "mul"), both)])

    def _comparison(self, left: Program) -> Program:
        """Read the rest of a chain such as `80 < x < 100`, if there is one."""
        links = []
        while (name := _INFIX.get(self.next.text)) in COMPARISONS:
            self.at += 1
            links.append(Program.apply(name, left, left := self.expression()))
        return reduce(partial(Program.apply, "mul"), links or [left])

    def expression(self, least: int = SUM) -> Program:
        """Read as far as the operators bind at least as tightly as `least`."""
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            raise self.error(f"the formula is nested more than {MAX_NESTING} deep.")
        postfix = list(self.operand().postfix)
        if self.next.text in _SUPERSCRIPTS:
            postfix += _SUPERSCRIPTS[self.next.text]
            self.at += 1
        while (level := PRECEDENCE.get(symbol := self.next.text, -1)) >= least:
            self.at += 1
            right = self.expression(POWER if level == POWER else level + 1)
            squared = symbol == "**" and right == Program.constant(2)
            postfix += ["square"] if squared else [*right.postfix, _INFIX[symbol]]
        self.nesting -= 1
        return Program(tuple(postfix))

    def _found(self) -> str:
        return "the end of the formula" if self.next.kind == "end" else f'"{self.next.text[:100]}"'

    def operand(self) -> Program:
        token = self.next
        if self.accept("+"):
            return self.expression(SIGN)
        if self.accept("-"):
            operand = self.expression(SIGN)
            if operand.nodes == 1 and isinstance(value := operand.postfix[0], float):
                return Program.constant(-value)
            return Program.apply("neg", operand)
        if self.accept("("):
            inner = self.logical(self.expression())
            self.expect(")")
            return inner
        if token.text == "`":
            raise self.error("this backtick is never closed.")
        if token.kind in ("sign", "end"):
            raise self.error(f"expected a number, a column or a function but found {self._found()}.")
        self.at += 1
        if token.kind == "number":
            return self._number(token)
        if token.kind == "word" and self.accept("("):
            return self._call(token)
        return DUMMY if self.spelt(token) == self._dummy else self.name(token)

    def _call(self, token: Token) -> Program:
        defined = next((entry for entry in self.definitions if entry.name == token.text), None)
        if not defined and token.text in ACCURACY:
            return self._integral(token)
        if not defined and (
            known := next((n for n in (token.text, token.text.lower()) if n in _LIBRARY), None)
        ):
            defined = built_in(known)
        name = defined.name if defined else operator_named(token.text)
        if name is None:
            close = difflib.get_close_matches(token.text[:100].lower(), FUNCTION_NAMES, 1, 0.75)
            hint = (
                f"Did you mean {close[0]}?"
                if close
                else f"Use * to multiply, or one of: {', '.join(FUNCTION_NAMES)}."
            )
            raise self.error(f'"{token.text[:100]}" is not a function. {hint}', token)
        arguments = [self.logical(self.expression())]
        while self.accept(","):
            arguments.append(self.logical(self.expression()))
        self.expect(")")
        if name == "where" and defined == built_in(name) and not _is_condition(arguments[0]):
            arguments[0] = Program.apply("ne", arguments[0], Program.constant(0))
        arity = len(defined.arguments) if defined else OPERATORS[name].arity
        if name in ("min", "max") and len(arguments) > arity:
            rest = (node for argument in arguments[1:] for node in (*argument.postfix, name))
            return Program((*arguments[0].postfix, *rest))
        if len(arguments) != arity:
            usage = f" Write {name}({', '.join(defined.arguments)})." if defined else ""
            raise self.error(
                f"{name} takes {arity} argument{'s' * (arity > 1)}, not {len(arguments)}.{usage}", token
            )
        if defined is None:
            return Program.apply(name, *arguments)
        body = defined.body.postfix
        self._count(sum(arguments[n.index].nodes if isinstance(n, Variable) else 1 for n in body), token)
        return defined.body.substitute(arguments)

    def _count(self, nodes: int, token: Token) -> None:
        self._written += nodes
        if self._written > MAX_WRITTEN_NODES:
            raise self.error(
                f"written out, the definitions and integrals pass {MAX_WRITTEN_NODES:,} nodes.", token
            )

    def _integral(self, token: Token) -> Program:
        """Read the rest of `integral(f, u, a, b)` or of `smear(f, x, s)`."""
        is_smear, variable = token.text == "smear", self._second_argument()
        if variable is None:
            usage = (
                "smear(f, x, s), for f convolved in x"
                if is_smear
                else "integral(f, u, a, b), for f over u from a to b"
            )
            raise self.error(f"write {usage}.", token)
        outer, self._dummy = self._dummy, self.spelt(variable)
        body, self._dummy = self.logical(self.expression()), outer
        for text in (",", variable.text, ","):
            self.expect(text)
        first = self.name(variable) if is_smear else self._limit()
        if not is_smear:
            self.expect(",")
        integral = Integral(token.text, body, first, self._limit())
        self.expect(")")
        if outer or any(map(integrals_of, integral[1:])):
            raise self.error("an integral or a smear cannot stand inside another.", token)
        if INFINITY in (first, integral.second if is_smear else None):
            raise self.error("only an integral's upper limit can be inf.", token)
        if DUMMY.postfix[0] not in body.postfix:
            raise self.error(f"its first argument does not depend on {variable.text[:100]}.", token)
        # Every point of the sum repeats both limits, so a huge one is refused before it is written.
        self._count(body.nodes * sum(part.nodes for part in integral[2:]), token)
        self._count((written := integral.written_out()).nodes, token)
        return written

    def _second_argument(self) -> Token | None:
        """Return the name that stands alone as the second argument of the call that is being read."""
        depth = 0
        for at, token in enumerate(self.tokens[self.at : -3], self.at):
            depth += (token.text == "(") - (token.text == ")")
            if depth < 0 or (not depth and token.text == ","):
                name, after = self.tokens[at + 1 : at + 3]
                return name if not depth and name.kind in ("word", "quoted") and after.text == "," else None
        return None

    def _limit(self) -> Program:
        if self.next.text == "-" and self.tokens[self.at + 1].text in ("inf", "∞"):
            raise self.error("only an integral's upper limit can be inf.")
        return INFINITY if self.accept("inf", "∞") else self.expression()

    def _number(self, token: Token) -> Program:
        value = float(token.text)
        if not math.isfinite(value):
            raise self.error("this number is too large.", token)
        if value == 0 and token.text.lower().partition("e")[0].strip("0."):
            raise self.error("this number is too small to tell from 0.", token)
        return Program.constant(value)

    @staticmethod
    def spelt(token: Token) -> str:
        """Return the name in a word or in backticks."""
        return token.text[1:-1].replace("``", "`") if token.kind == "quoted" else token.text

    def name(self, token: Token) -> Program:
        # With a column E, a typed e is surely Euler's number only as the base of a power.
        if token.text == "e" and self.next.text != "**" and "E" in self.columns and "e" not in self.columns:
            raise self.error('e could be the column "E" or Euler\'s number. Write E, or exp(1).', token)
        if token.text not in self._names:
            self._names[token.text] = self._look_up(token)
        return self._names[token.text]

    def _look_up(self, token: Token) -> Program:
        """Take a column's exact name first, then a constant, then a number such as X3, then any case or unit."""
        name = self.spelt(token)
        if name in self.columns:
            return Program.variable(self.columns.index(name))
        if token.kind == "word" and name in _CONSTANTS:
            return Program.constant(_CONSTANTS[name])
        try:
            column = typed_column(name, self.columns)
        except InputError as error:
            raise self.error(str(error), token) from None
        index = self._numbered(name) if token.kind == "word" else None
        if index is None and column is None:
            raise self.error(self._unknown(name), token)
        if index is None:
            return Program.variable(self.columns.index(column or ""))
        # Among columns called x1, x2, … X1 could be either, unless the formula shows that it counts from X0.
        counts_from_zero = not find_column("X0", self.columns) and any(t.text == "X0" for t in self.tokens)
        if column not in (None, self.columns[index]) and not counts_from_zero:
            both = f'"{column}", or column number {index}, which is "{self.columns[index]}"'
            raise self.error(f"{name} could be {both}. Spell the column's name exactly.", token)
        return Program.variable(index)

    def _numbered(self, name: str) -> int | None:
        """Return the index that `X3` or `x3` stands for, unless the columns have such names of their own."""
        match = _NUMBERED.fullmatch(name)
        taken = any(_NUMBERED.fullmatch(column) and column[0] == name[0] for column in self.columns)
        return int(match[1]) if match and not taken and int(match[1]) < self.numbered else None

    def _unknown(self, name: str) -> str:
        if is_reserved(name):
            return f"{name} is a function, so it needs brackets: {name}(x)."
        close = difflib.get_close_matches(name[:100], [column[:100] for column in self.columns], 1, 0.7)
        hint = (
            f"Did you mean {name_text(close[0])}?"
            if close
            else "Put a name with spaces or signs in `backticks`."
        )
        return f'there is no column "{name[:100]}". {hint}'


def _is_condition(program: Program) -> bool:
    """Whether a program is a comparison, or several joined, and so is 1 or 0."""
    root = program.postfix[-1]
    return root in COMPARISONS or (root in ("mul", "max") and all(map(_is_condition, program.arguments())))


class _Body(Parser):
    """Reads a definition's right side: the tokens of `outer` from `start` to where it stands."""

    def __init__(self, outer: Parser, arguments: Sequence[str], start: int) -> None:
        super().__init__("", (), arguments, outer.definitions)
        self.text, self._written = outer.text, outer._written
        self.tokens = [*outer.tokens[start : outer.at], Token("end", "", outer.next.position)]

    def name(self, token: Token) -> Program:
        if token.text not in (*self.columns, *_CONSTANTS):
            raise self.error(
                f"a definition can use only its arguments. Add {token.text[:100]} to them.", token
            )
        return super().name(token)
