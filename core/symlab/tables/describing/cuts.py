"""Cuts: conditions such as `energy > 15 && abs(x) < 3` that choose rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from symlab.arrays import Floats, Mask
from symlab.expression.parser import MAX_NESTING, Parser
from symlab.expression.program import Program
from symlab.tables.groups import TOLERANCE
from symlab.tables.table import Table


def _equal(a: Floats, b: Floats) -> Mask:
    """Compare as groups are matched, so that `energy == 13.95` holds for a single-precision branch."""
    whole = (a == np.round(a)) & (b == np.round(b))
    return np.where(whole, a == b, np.isclose(a, b, rtol=TOLERANCE / 2, atol=0))


def _less(a: Floats, b: Floats) -> Mask:
    """A single-precision 13.95 is neither below 13.95 nor above it."""
    with np.errstate(over="ignore"):
        rounded = (a.astype(np.float32) == b) | (b.astype(np.float32) == a)
    return (a < b) & ~(rounded & _equal(a, b))


_COMPARISONS: dict[str, Callable[[Floats, Floats], Mask]] = {
    "<": _less,
    "<=": lambda a, b: ~_less(b, a),
    "≤": lambda a, b: ~_less(b, a),
    ">": lambda a, b: _less(b, a),
    ">=": lambda a, b: ~_less(a, b),
    "≥": lambda a, b: ~_less(a, b),
    "==": _equal,
    "=": _equal,
    "!=": lambda a, b: ~_equal(a, b),
    "≠": lambda a, b: ~_equal(a, b),
}
_AND, _OR, _NOT = ("and", "AND", "&&", "&"), ("or", "OR", "||", "|"), ("not", "NOT", "!", "~")


class Verdict(NamedTuple):
    """The rows that pass a cut and those that fail it. A row whose cells cannot tell is in neither."""

    passes: Mask
    fails: Mask


def apply_cut(text: str, table: Table) -> tuple[Verdict, list[str]]:
    """Return a condition's verdict on each row, and the columns that it reads."""
    parser = _Condition(text, table)
    verdict = parser.either()
    parser.finish()
    return verdict, parser.used


class _Condition(Parser):
    """Evaluates a condition as it reads it. The formula parser reads what is compared."""

    def __init__(self, text: str, table: Table) -> None:
        # X0, X1, … are the features, which are chosen only after the cuts.
        super().__init__(text, (), table.columns)
        self.table = table
        self.used: list[str] = []

    def either(self) -> Verdict:
        verdict = self._both()
        while self.accept(*_OR):
            other = self._both()
            verdict = Verdict(verdict.passes | other.passes, verdict.fails & other.fails)
        return verdict

    def _both(self) -> Verdict:
        verdict = self._single()
        while self.accept(*_AND):
            verdict = _conjunction(verdict, self._single())
        return verdict

    def _single(self) -> Verdict:
        negated = False
        while self.accept(*_NOT):
            negated = not negated
        verdict = self._bracketed() if self._opens_condition() else self._comparisons()
        return Verdict(verdict.fails, verdict.passes) if negated else verdict

    def _opens_condition(self) -> bool:
        """Tell `(a > 1 or b > 1)` from `(a + b) > 1`."""
        depth = 0
        for token in self.tokens[self.at :]:
            depth += {"(": 1, ")": -1}.get(token.text, 0)
            if depth == 0 or token.text in _COMPARISONS:
                break
        return depth > 0

    def _bracketed(self) -> Verdict:
        self.nesting += 4  # each bracket here takes four frames of the stack
        if self.nesting > MAX_NESTING:
            raise self.error("the condition is nested too deeply.")
        self.expect("(")
        verdict = self.either()
        self.expect(")")
        self.nesting -= 4
        return verdict

    def _comparisons(self) -> Verdict:
        start = self.next
        program = self.expression()
        if self.next.text not in _COMPARISONS:
            raise self.error("a cut needs a comparison, such as energy > 15.")
        if self.tokens[self.at + 1].text in ('"', "'"):
            if program.nodes != 1 or not program.variables:
                raise self.error("only a column can be compared with text.", start)
            return self._label(self.columns[program.variables[0]])
        left = self._values(program)
        verdict = Verdict(np.ones(len(left), dtype=bool), np.zeros(len(left), dtype=bool))
        while (compare := _COMPARISONS.get(self.next.text)) is not None:
            self.at += 1
            right = self._values(self.expression())
            holds, known = compare(left, right), ~np.isnan(left) & ~np.isnan(right)
            verdict, left = _conjunction(verdict, Verdict(holds & known, ~holds & known)), right
        return verdict

    def _label(self, column: str) -> Verdict:
        """Read the rest of `source == "Am-241"`."""
        wanted = self.accept("==", "=")
        if not wanted and not self.accept("!=", "≠"):
            raise self.error("text can only be compared with == or !=.")
        if self.table.is_numeric(column):
            raise self.error(f'"{column}" holds numbers, so compare it without quotes.')
        opening = self.next
        end = self.text.find(opening.text, opening.position + 1)
        if end < 0:
            raise self.error("this quote is never closed.")
        while self.next.position <= end:
            self.at += 1
        same = (self.table.frame[column] == self.text[opening.position + 1 : end]).to_numpy(dtype=bool)
        return Verdict(same, ~same) if wanted else Verdict(~same, same)

    def _values(self, program: Program) -> Floats:
        columns = [self.columns[index] for index in program.variables]
        if text := [column for column in columns if not self.table.is_numeric(column)]:
            raise self.error(f'"{text[0]}" holds text. Compare it with a label in quotes.')
        self.used += columns
        return self.table.evaluate(program)


def _conjunction(a: Verdict, b: Verdict) -> Verdict:
    return Verdict(a.passes & b.passes, a.fails | b.fails)
