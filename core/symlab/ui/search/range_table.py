"""The Search page's table of hyperparameters: a fixed value or a range for each, and the functions."""

import math
from typing import Any

import streamlit as st

from symlab.engine.evolve import METHODS, find_method
from symlab.engine.method import Hyperparameter, Value
from symlab.figures.text import plain
from symlab.study.planning.ranges import applicable
from symlab.study.settings import Range
from symlab.ui.search.form import SearchForm

# In pixels.
_NUMBER_WIDTH, _LOG_WIDTH, _GAP = 92, 28, 7
_HIDDEN: dict[str, Any] = {"label_visibility": "collapsed"}


def range_table(form: SearchForm) -> dict[str, Any]:
    """Draw the table in two halves, and return the settings that it holds."""
    base, method = form.base, find_method(form.base.method)
    # Methods with the same hyperparameters share their widgets.
    family = next(name for name, other in METHODS.items() if other.hyperparameters == method.hyperparameters)
    swept = base.sweep.name if base.sweep else None
    entries = applicable(base.with_changes(split=form.changes["split"]), form.dataset)
    entries = [entry for entry in entries if entry.name != swept]
    half, ranges = math.ceil(len(entries) / 2), {}
    with st.container(key="ranges"):
        for column, some in zip(st.columns(2, gap="large"), (entries[:half], entries[half:]), strict=True):
            with column.container(gap="xxsmall"):
                with _row():
                    st.caption("hyperparameter", width="stretch")
                    for title, width in (
                        ("value, or from", _NUMBER_WIDTH),
                        ("to", _NUMBER_WIDTH),
                        ("log", _LOG_WIDTH),
                    ):
                        st.caption(title, width=width)
                for entry in some:
                    with _row():
                        value = _cells(form, entry, f"{family}-{entry.name}")
                    if entry.name in base.ranges or value != entry.default:
                        ranges[entry.name] = value
    usual = list(base.functions or method.default_functions)
    offered = [function for function in usual if function in method.functions]
    chosen = form.fields.multiselect(f"{family}-functions", "Functions", method.functions, offered)
    return {"ranges": ranges, "functions": base.functions if chosen == usual else chosen}


def _row() -> Any:
    return st.container(horizontal=True, wrap=False, vertical_alignment="center", gap="xsmall")


def _cells(form: SearchForm, entry: Hyperparameter, key: str) -> Range | Value:
    """Draw one hyperparameter's row. What it returns counts only if every field of the form is valid."""
    name, fields, given = entry.name, form.fields, form.base.ranges.get(entry.name, entry.default)
    st.markdown(plain(name), help=plain(entry.help), width="stretch")
    if entry.choices:
        titles, width = {choice: choice for choice in entry.choices}, 2 * (_NUMBER_WIDTH + _GAP) + _LOG_WIDTH
        return fields.select(key, name, titles, str(entry.check(given)), width=width, **_HIDDEN)
    kind: Any = type(entry.default)
    span = given if isinstance(given, Range) else None
    look: dict[str, Any] = {"width": _NUMBER_WIDTH, **_HIDDEN}
    low = fields.number(key, name, kind(span.low if span else entry.check(given)), kind, **look)
    high = fields.number(
        f"{key}-to", f"{name} up to", span.high if span else None, kind, placeholder="fixed", **look
    )
    log = fields.checkbox(
        f"{key}-log",
        f"{name}, logarithmic",
        bool(span and span.log),
        disabled=high is None,
        width=_LOG_WIDTH,
        **_HIDDEN,
    )
    if low is None:
        return entry.default
    return low if high is None else Range(low=low, high=high, log=log)
