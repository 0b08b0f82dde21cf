"""An equation as typeset mathematics, as every page shows it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

import streamlit as st

from symlab.model import Equation
from symlab.study.analysis import printed
from symlab.study.search import Search
from symlab.tables.dataset import Dataset
from symlab.tables.summary import counted
from symlab.ui import address

if TYPE_CHECKING:
    from symlab.expression.printing.typeset import Line, Typeset

_FEW_DEFINITIONS = 3
_BRIEF_TERMS, _MEMBERS_NAMED = 12, 6
# KaTeX refuses a formula that takes more than 1000 macro expansions.
_TERMS_A_RUN = 24
# In characters. Sums wrap wherever they must, but a longer term has its parts named.
_WHOLE_PAGE, HALF_A_PAGE, _PHONE = 100, 64, 40
_MOST_KEPT = 256
# Each dataset's equations as they are printed, with their digits.
_PRINTED: WeakKeyDictionary[Dataset, dict[tuple, tuple[Equation, int]]] = WeakKeyDictionary()


class Notation(NamedTuple):
    """`numbered` shows X0, X1, … for column names, `raw` writes the scaling in, and `collected` joins like terms."""

    numbered: bool = False
    raw: bool = False
    collected: bool = False


def choose_notation(key: str, scaled: bool = True, evolved: bool = False) -> Notation:
    """Draw the switches for names, for units if the equations are `scaled`, and for terms if they are `evolved`."""

    def switch(label: str, titles: dict[str, str], name: str) -> str:
        # The default goes through the state, so that a page may set it too.
        state, own = st.session_state, f"{key}_{name}"
        if address.leads(own) and st.query_params.get(name) in titles:
            state[own] = st.query_params[name]
        state.setdefault(own, next(iter(titles)))
        look: dict[str, Any] = {"label_visibility": "collapsed", "persist_state": "session"}
        chosen = st.segmented_control(
            label, titles, format_func=titles.__getitem__, key=own, required=True, **look
        )
        # The workbench chooses the units that it opens in, so they are always named.
        address.write(name, None if name != "scale" and chosen == next(iter(titles)) else chosen)
        return chosen or ""

    with st.container(horizontal=True, width="content"):
        names = switch("Variables", {"columns": "Column names", "numbered": "X0, X1, …"}, "names")
        units = switch("Units", {"standardised": "Standardised", "raw": "Raw"}, "scale") if scaled else ""
        terms = (
            switch("Terms", {"collected": "Collected", "evolved": "As evolved"}, "terms") if evolved else ""
        )
    return Notation(names == "numbered", units == "raw", terms == "collected")


def display_names(equation: Equation, numbered: bool) -> Sequence[str]:
    """Return the names for a formula's text. Columns that are themselves called X1 or x1 keep their names."""
    confusable = any(re.fullmatch("[Xx][0-9]+", name) for name in equation.columns)
    return (
        [f"X{index}" for index in range(len(equation.columns))]
        if numbered and not confusable
        else equation.columns
    )


def show_found(search: Search, equation: Equation, notation: Notation | None = None, **options: Any) -> None:
    """Show an equation of a search. `options` are those of `show_equation`."""
    notation = notation or Notation(collected=search.is_evolved)
    show_equation(equation, search.dataset.target, notation, dataset=search.dataset, **options)


def show_equation(
    equation: Equation,
    target: str,
    notation: Notation = Notation(),  # noqa: B008 (a tuple)
    *,
    dataset: Dataset | None = None,
    member: int | None = None,
    brief: bool = False,
    width: int = _WHOLE_PAGE,
    key: str = "",
) -> None:
    """Show `target = equation` with its named parts, derived columns, protected operators and scaling.

    The `dataset` decides the digits. A `member` of a mean is called f₁, f₂, …. `brief` is for a live view: a few
    terms and no expander. Several equations on one page each need a `key`.
    """
    shown, digits = _as_printed(equation, dataset, notation) if dataset else (equation, printed.FEWEST_DIGITS)
    typeset = _typeset(shown, target, width, raw=notation.raw, numbered=notation.numbered, digits=digits)
    first, *others = typeset.equation + typeset.parts
    lines = [replace(first, left=f"f_{{{member}}}") if member else first, *others]
    if brief:
        _write(typeset, lines[:_BRIEF_TERMS])
        _caption_brief(typeset, len(lines) - _BRIEF_TERMS, scaled=bool(shown.scaling) and not notation.raw)
        return
    definitions = typeset.protections + typeset.inputs
    few = len(definitions) <= _FEW_DEFINITIONS
    _write(typeset, [*lines, *definitions * few])
    if typeset.units:
        st.caption(f"${typeset.inline(typeset.units)}$")
    for column in printed.derived_columns(equation, dataset) if dataset else ():
        derived = _typeset(Equation(column.program, column.sources), column.name, width, digits=None)
        _write(derived, derived.lines)
    if not few:
        kind = "the scaling" if shown.scaling and not notation.raw else "the names"
        topics = ["the protected operators"] * bool(typeset.protections)
        topics += [f"{kind} of its {counted(len(typeset.inputs), 'variable')}"] * bool(typeset.inputs)
        _fold_away(typeset, " and ".join(topics).capitalize(), f"definitions-{key}")


def show_symbols(equation: Equation, target: str) -> None:
    """Show it with its parameters by name."""
    typeset = _typeset(equation, target, HALF_A_PAGE, symbols=True)
    _write(typeset, typeset.equation + typeset.parts)


def show_mean(target: str, count: int) -> None:
    """Show the target as the mean of the members f₁, f₂, …."""
    from symlab.expression.printing.latex import escape

    members = " + ".join(f"f_{{{n}}}" for n in range(1, count + 1))
    members = members if count <= _MEMBERS_NAMED else rf"f_1 + \dots + f_{{{count}}}"
    st.markdown(rf"$$\displaystyle {escape(target)} = \frac{{{members}}}{{{count}}}$$")


def _as_printed(equation: Equation, dataset: Dataset, notation: Notation) -> tuple[Equation, int]:
    kept, key = _PRINTED.setdefault(dataset, {}), (equation, notation.raw, notation.collected)
    if (found := kept.get(key)) is None:
        found = printed.as_printed(equation, dataset, notation.collected, notation.raw)
        if len(kept) >= _MOST_KEPT:
            kept.clear()
        kept[key] = found
    return equation.with_program(found[0].program), found[1]


@st.fragment
def _fold_away(typeset: "Typeset", title: str, key: str) -> None:
    """Offer the definitions. They are sent on request, since they take longer to typeset than the equation."""
    with st.expander(title, key=key, on_change="rerun", type="compact") as folded:
        if not folded.open:
            return
        _write(typeset, typeset.protections)
        half = (len(typeset.inputs) + 1) // 2
        for column, start in zip(st.columns(2), (0, half), strict=True):
            with column:
                _write(typeset, typeset.inputs[start : start + half])


def _typeset(equation: Equation, target: str, width: int, **style: Any) -> "Typeset":
    on_a_phone = "Mobi" in st.context.headers.get("User-Agent", "")
    width = _PHONE if on_a_phone else width
    return _kept_typeset(equation, tuple(equation.values), target, width=width, **style)


@lru_cache(maxsize=_MOST_KEPT)
def _kept_typeset(equation: Equation, names: tuple[str, ...], target: str, **style: Any) -> "Typeset":
    """Equal equations may differ in their parameters' `names`."""
    return equation.typeset(target, flowing=True, **style)


def _write(typeset: "Typeset", lines: Sequence["Line"]) -> None:
    """Write a paragraph for each left side. A block of display mathematics could not wrap to the page's width."""
    runs: list[list[Line]] = []
    for line in lines:
        if line.left or len(runs[-1]) == _TERMS_A_RUN:
            runs.append([])
        runs[-1].append(line)
    if runs:
        st.markdown("".join("\n\n" * bool(run[0].left) + f" $${typeset.inline(run)}$$" for run in runs))


def _caption_brief(typeset: "Typeset", hidden: int, scaled: bool) -> None:
    notes = [
        "Only its beginning is shown." if hidden > 0 else "",
        "The variables are standardised." if scaled else "",
        "Functions that begin with p are protected." if typeset.protections else "",
    ]
    if any(notes):
        st.caption(" ".join(note for note in notes if note))
