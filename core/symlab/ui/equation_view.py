"""An equation as typeset mathematics, as every page shows it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import streamlit as st

from symlab.model import Equation

if TYPE_CHECKING:
    from symlab.expression.printing.typeset import Line, Typeset

# KaTeX refuses a block that takes more than 1000 macro expansions.
_LINES_A_BLOCK = 24
_FEW_DEFINITIONS = 3
_BRIEF_LINES = 6


class Notation(NamedTuple):
    """`numbered` shows X0, X1, … for column names; `raw` writes the scaling into the equation."""

    numbered: bool = False
    raw: bool = False


def choose_notation(key: str, scaled: bool = True) -> Notation:
    """Draw the switches for names and, if the equations are `scaled`, for units."""

    def switch(label: str, options: list[str], name: str) -> str:
        # The default goes through the state, so that a page may set it too.
        st.session_state.setdefault(f"{key}_{name}", options[0])
        return (
            st.segmented_control(label, options, required=True, key=f"{key}_{name}", persist_state="session")
            or ""
        )

    with st.container(horizontal=True, gap="medium", width="content"):
        names = switch("Variables", ["Column names", "X0, X1, …"], "names")
        units = switch("Units", ["Standardised", "Raw"], "units") if scaled else ""
    return Notation(names != "Column names", units == "Raw")


def display_names(equation: Equation, numbered: bool) -> Sequence[str]:
    """Return the names for a formula's text. Columns that are themselves called X1 or x1 keep their names."""
    confusable = any(re.fullmatch("[Xx][0-9]+", name) for name in equation.columns)
    return (
        [f"X{index}" for index in range(len(equation.columns))]
        if numbered and not confusable
        else equation.columns
    )


def show_equation(
    equation: Equation,
    target: str,
    numbered: bool = False,
    raw: bool = False,
    *,
    brief: bool = False,
    width: int = 100,
    key: str = "",
) -> None:
    """Show `target = equation` with its named parts, protected operators and scaling.

    `brief` is for a live view: a few lines and no expander. `width`, in characters, suits the whole page.
    Several equations on one page each need a `key`.
    """
    typeset = _typeset(equation, target, numbered, raw, width)
    lines = typeset.equation + typeset.parts
    if brief:
        _blocks(typeset, lines[:_BRIEF_LINES])
        _caption_brief(typeset, len(lines) - _BRIEF_LINES, scaled=equation.scaling is not None and not raw)
        return
    _blocks(typeset, lines)
    definitions = typeset.protections + typeset.inputs
    if len(definitions) <= _FEW_DEFINITIONS:
        _blocks(typeset, definitions)
        return
    kind = "the scaling" if equation.scaling and not raw else "the names"
    topics = ["the protected operators"] * bool(typeset.protections)
    topics += [f"{kind} of its {len(typeset.inputs)} variables"] * bool(typeset.inputs)
    _fold_away(typeset, " and ".join(topics).capitalize(), f"definitions-{key}")


@st.fragment
def _fold_away(typeset: "Typeset", title: str, key: str) -> None:
    """Offer the definitions. They are sent on request, since they take longer to typeset than the equation."""
    with st.expander(title, key=key, on_change="rerun", type="compact") as folded:
        if not folded.open:
            return
        _blocks(typeset, typeset.protections)
        half = (len(typeset.inputs) + 1) // 2
        for column, start in zip(st.columns(2), (0, half), strict=True):
            with column:
                _blocks(typeset, typeset.inputs[start : start + half])


@lru_cache(maxsize=256)
def _typeset(equation: Equation, target: str, numbered: bool, raw: bool, width: int) -> "Typeset":
    return equation.typeset(target, raw=raw, numbered=numbered, width=width)


def _blocks(typeset: "Typeset", lines: Sequence["Line"]) -> None:
    for start in range(0, len(lines), _LINES_A_BLOCK):
        st.latex(typeset.latex(lines[start : start + _LINES_A_BLOCK]), width="content")


def _caption_brief(typeset: "Typeset", hidden: int, scaled: bool) -> None:
    notes = [
        f"{hidden} more {'line is' if hidden == 1 else 'lines are'} not shown." if hidden > 0 else "",
        "The variables are standardised." if scaled else "",
        "Functions that begin with p are protected." if typeset.protections else "",
    ]
    if any(notes):
        st.caption(" ".join(note for note in notes if note))
