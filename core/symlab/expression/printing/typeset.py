"""An equation as lines of mathematics that fit a page, in LaTeX or MathML."""

import html
import itertools
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from xml.etree import ElementTree

from symlab.expression.definitions import INTEGRATED, Use, fold_definitions, free_name
from symlab.expression.formula import Unknown
from symlab.expression.operators import PROTECTED_FORM
from symlab.expression.parser import Definition
from symlab.expression.printing.latex import escape, number_latex, protection_latex, symbol_latex, to_latex
from symlab.expression.printing.layout import break_lines, name_parts
from symlab.expression.program import Program, Variable
from symlab.expression.terms import sum_of
from symlab.names import raised_powers, split_name

# Lines hold a numbered slot for each user's name, filled last with the escaping that the output needs.
_SLOT = re.compile(r"\\text\{@([0-9]+)@\}|@([0-9]+)@")


@dataclass(frozen=True)
class Style:
    """`numbered` shows columns as X0, X1, …; `digits=None` is exact; `width` is in characters.

    `symbols` shows parameters by name, and sets simple names as a paper does: `tau0` as τ₀.
    `flowing` gives each term a line, for `Typeset.inline`.
    """

    numbered: bool = False
    digits: int | None = 5
    width: int = 76
    symbols: bool = False
    flowing: bool = False

    def for_centers(self, scaling: Iterable[tuple[float, float]]) -> "Style":
        """Return the style with the further figures that a center needs when it is far larger than its scale."""
        sizes = [math.log10(abs(center)) - math.log10(abs(scale)) for center, scale in scaling if center]
        digits = None if self.digits is None else self.digits + math.floor(max([0, *sizes]))
        return replace(self, digits=digits if digits and digits <= 15 else None)


@dataclass(frozen=True)
class Line:
    """`left = right`, or, with nothing on the left, more terms of the line above."""

    left: str
    right: str


@dataclass(frozen=True)
class Typeset:
    """The equation, then what it refers to: its named parts, its protected operators and its inputs."""

    equation: tuple[Line, ...]
    parts: tuple[Line, ...]
    protections: tuple[Line, ...]
    inputs: tuple[Line, ...]
    names: tuple[str, ...]
    units: tuple[Line, ...] = ()

    @property
    def lines(self) -> tuple[Line, ...]:
        return self.equation + self.parts + self.protections + self.inputs + self.units

    def latex(self, lines: Iterable[Line] | None = None) -> str:
        """Return some of its lines, or all, as one `aligned` block for mathematics mode."""
        rows = [
            f"{line.left} &= {line.right}" if line.left else rf"&\quad {{}} {line.right}"
            for line in (self.lines if lines is None else lines)
        ]
        block = "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"
        return _SLOT.sub(lambda slot: escape(self.names[int(slot[1])]), block)

    def inline(self, lines: Sequence[Line]) -> str:
        """Return a line and those that go on from it as running mathematics, which may wrap only between them."""
        pieces = (f"{line.left} = {line.right}" if line.left else f"{{}} {line.right}" for line in lines)
        text = r"\allowbreak ".join(rf"{{\displaystyle {piece}}}" for piece in pieces)
        return _SLOT.sub(lambda slot: escape(self.names[int(slot[1])]), text)

    def mathml(self, lines: Iterable[Line] | None = None) -> str:
        """Return some of its lines, or all, as a `math` element, which browsers draw unaided."""
        rows = "".join(map(_row, self.lines if lines is None else lines))
        block = f'<math display="block"><mtable displaystyle="true">{rows}</mtable></math>'
        return _SLOT.sub(lambda slot: html.escape(self.names[int(slot[2])]), block)


def _row(line: Line) -> str:
    right = ("= " if line.left else r"\quad ") + line.right
    return f"<mtr>{_cell(line.left, 'right')}{_cell(right, 'left')}</mtr>"


def _cell(latex: str, side: str) -> str:
    from latex2mathml.converter import convert_to_element

    content = (
        "".join(ElementTree.tostring(row, "unicode") for row in convert_to_element(latex)) if latex else ""
    )
    # The converter writes character references as text, which serialising escapes a second time.
    content = content.replace("&amp;#", "&#")
    return f'<mtd style="text-align:{side};text-align:-webkit-{side};padding:0.2em 0.1em">{content}</mtd>'


def typeset(
    programs: Sequence[Program],
    columns: Sequence[str],
    target: str,
    scaling: Sequence[tuple[float, float]] | None,
    style: Style,
    unknowns: Sequence[Unknown] = (),
    definitions: Sequence[Definition] = (),
    values: Mapping[str, float] | None = None,
) -> Typeset:
    """Lay out `target` as the mean of the programs. `scaling` has each column's center and scale, if any.

    The variables after the columns are the `unknowns`. `values` of parameters such as `A[left]` get a line each.
    """
    short = _without_units([*columns, target, *(name for name, _ in unknowns)])
    names = short[: len(columns) + 1]

    def named(name: str) -> str:
        names.append(name)
        return symbol_latex(name) or _slot(len(names) - 1)

    def called(name: str, arguments: Iterable[str]) -> str:
        return rf"{named(name)}\left({', '.join(arguments)}\right)"

    def shown(use: Use) -> str:
        parts = [to_latex(argument, symbols, style.digits) for argument in use.arguments]
        if use.name == INTEGRATED:
            return named(free_name(short))
        if use.name != "integral" or use.definition:
            return called(use.name, parts)
        body = rf"\left({parts[0]}\right)" if use.arguments[0].postfix[-1] in ("add", "sub") else parts[0]
        return rf"\left(\int_{{{parts[2]}}}^{{{parts[3]}}} {body}\, \mathrm{{d}}{parts[1]}\right)"

    width = max(style.width - max(len(names[len(columns)]), 3), style.width // 2)
    used = sorted({index for program in programs for index in program.variables if index < len(columns)})
    protected = [name for name in PROTECTED_FORM.values() if any(name in p.postfix for p in programs)]
    symbols = {index: _symbol(index, short[index], bool(scaling), style) for index in used}
    for index, (name, by) in enumerate(unknowns, len(columns)):
        symbols[index] = named(name) + ("" if by is None else rf"\left[{_slot(by)}\right]")
    programs, uses = fold_definitions(programs, definitions, count := len(columns) + len(unknowns))
    for use in uses:
        symbols[count] = shown(use)
        count += 1

    def leaf_width(leaf: Variable | float) -> float:
        if not isinstance(leaf, Variable):
            return len(number_latex(abs(leaf), style.digits).replace(r" \times ", "×").replace("^{", ""))
        if len(columns) + len(unknowns) <= leaf.index < count:
            return 12
        if leaf.index >= len(columns) or style.numbered:
            return 3
        return 1 + 0.75 * len(names[leaf.index]) if scaling else len(names[leaf.index])

    def lines(left: str, part: Program) -> list[Line]:
        rows = break_lines(part, leaf_width, 0 if style.flowing else width)
        first, *rest = (to_latex(sum_of(terms), symbols, style.digits) for terms in rows)
        return [Line(left, first), *(Line("", row if row.startswith("-") else f"+ {row}") for row in rest)]

    mean = rf"\frac{{1}}{{{len(programs)}}} \sum_{{i=1}}^{{{len(programs)}}} f_{{i}}"
    left = (style.symbols and symbol_latex(short[len(columns)])) or _slot(len(columns))
    equation = [Line(left, mean)] if len(programs) > 1 else []
    defined: list[Line] = []
    numbers = itertools.count(1)
    for member, program in enumerate(programs, 1):
        *parts, whole = name_parts(program, count, leaf_width, width)
        symbols |= {count + k: f"u_{{{next(numbers)}}}" for k in range(len(parts))}
        equation += lines(f"f_{{{member}}}" if len(programs) > 1 else left, whole)
        defined += [line for k, part in enumerate(parts) for line in lines(symbols[count + k], part)]
    for definition in dict.fromkeys(use.definition for use in uses if use.definition):
        own = dict(enumerate(map(named, definition.arguments)))
        defined.append(
            Line(called(definition.name, own.values()), to_latex(definition.body, own, style.digits))
        )
    for name, value in (values or {}).items():
        stem, label = name[:-1].split("[", 1)
        names.append(label)
        group = _slot(len(names) - 1)
        number = to_latex(Program.constant(value), {}, style.digits)
        defined.append(Line(rf"{named(stem)}\left[{group}\right]", number))
    inputs = [
        Line(symbols[index], _standardised(index, *scaling[index], style) if scaling else _slot(index))
        for index in (used if scaling or style.numbered else ())
    ]
    protections = tuple(Line(*protection_latex(name)) for name in protected)
    units = []
    for index in (len(columns), *used):
        if (column := (*columns, target)[index]) != names[index]:
            names.append(raised_powers(split_name(column)[1] or ""))
            units.append(Line(rf"\left[{_slot(index)}\right]", _slot(len(names) - 1)))
    # The numbers in the equation hold for these units, which stand together on one line.
    rest = "".join(rf",\quad {line.left} = {line.right}" for line in units[1:])
    units = [Line(line.left, line.right + rest) for line in units[:1]]
    return Typeset(tuple(equation), tuple(defined), protections, tuple(inputs), tuple(names), tuple(units))


def _without_units(names: Sequence[str]) -> list[str]:
    """Return `t` for `t [s]`, unless that would give two things one name."""
    bare = [split_name(name)[0] for name in names]
    return bare if len(set(bare)) == len(bare) else list(names)


def _slot(index: int) -> str:
    return rf"\text{{@{index}@}}"


def _symbol(index: int, name: str, standardised: bool, style: Style) -> str:
    if style.numbered:
        return f"X_{{{index}}}"
    if standardised:
        return f"z_{{{_slot(index)}}}"
    if style.symbols and (symbol := symbol_latex(name)):
        return symbol
    # The printer puts a dot before a group in braces, without which 3 times "50%" would read as 350%.
    return _slot(index) if name[:1].isalpha() else f"{{{_slot(index)}}}"


def _standardised(index: int, center: float, scale: float, style: Style) -> str:
    shifted = _slot(index)
    if center:
        digits = style.for_centers([(center, scale)]).digits
        shifted += f" {'-' if center > 0 else '+'} {number_latex(abs(center), digits)}"
    return shifted if scale == 1 else rf"\frac{{{shifted}}}{{{number_latex(scale, style.digits)}}}"
