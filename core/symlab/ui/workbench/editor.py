"""The top of the Workbench page: the formula, the tools that change it, and the scores that follow."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

from symlab.errors import InputError
from symlab.expression.operators import OPERATORS
from symlab.expression.parser import MAX_LENGTH, MAX_NESTING
from symlab.expression.printing.text import to_text
from symlab.figures import theme
from symlab.figures.parity import parity_figure
from symlab.figures.score_tables import NOT_SHOWN, score_cells, text_table
from symlab.figures.text import plain
from symlab.model import Equation
from symlab.study.workbench import edits
from symlab.study.workbench.bench import MOST_ROWS, Bench
from symlab.study.workbench.refit import refit
from symlab.study.workbench.simplify import TIME_LIMIT, simplify
from symlab.ui import charts, session
from symlab.ui.equation_view import Notation, display_names
from symlab.ui.widgets import show_table
from symlab.ui.workbench.state import Work

_FUNCTIONS = ", ".join(name for name, operator in OPERATORS.items() if not operator.symbol)
_SYNTAX = (
    "Use `+ - * /`, `^` or `**`, numbers such as `1e-5`, `pi`, and columns by name or as `X0`, `X1`, …. "
    f"A name with spaces or signs goes in backticks. Functions: ln, {_FUNCTIONS}. "
    f"At most {MAX_LENGTH:,} characters, nested {MAX_NESTING} deep."
)


def show_formula(work: Work, shown: Equation, notation: Notation) -> None:
    """Draw the formula for editing. Text that cannot be read stays there, with the reason under it."""
    text = "" if work.blank else to_text(shown.program, display_names(shown, notation.numbered))
    key = f"formula-{work.serial}-{notation}"

    # As a callback it comes before the click that left the field, which may be on a tool or on other units.
    def apply() -> None:
        typed, work.mistyped = st.session_state[key], ""
        try:
            work.change(edits.retype(shown, typed))
        except InputError:
            work.mistyped = typed if typed.strip() else ""

    st.text_area(
        f"Formula, in {'standardised' if shown.scaling else 'raw'} units",
        work.mistyped or text,
        key=key,
        on_change=apply,
        height=110 if len(text) < 200 else 150,
        placeholder="Type one, such as 2.5*X0 - ln(abs(X1)) + 1, and press Ctrl+Enter",
        help=_SYNTAX,
    )
    if work.mistyped:
        with session.explained():
            edits.retype(shown, work.mistyped)


def show_tools(work: Work, shown: Equation) -> None:
    """Draw the tools. They wait while the formula on screen cannot be read, since they would act on another."""
    tools: list[Callable[[], None]] = []
    waiting, changed = bool(work.mistyped), bool(work.mistyped or work.history)
    with st.container(horizontal=True, gap="xsmall"):
        if (bench := work.bench) is not None:
            if st.button(
                "Refit constants",
                type="primary",
                help="Least squares, on the training rows only.",
                disabled=waiting,
            ):
                tools.append(lambda: _refit(work, shown, bench))
            limit = f"Takes at most {TIME_LIMIT:g} s, and the result is checked on the data."
            if st.button("Simplify", help=limit, disabled=session.read_only() or waiting):
                tools.append(lambda: _simplify(work, shown, bench))
        if st.button(
            "Weigh terms",
            help="Give each term a coefficient, and add an intercept, for a refit.",
            disabled=waiting,
        ):
            tools.append(lambda: work.change(edits.weigh_terms(shown)))
        choices = {f"{digits} significant figure{'s' * (digits > 1)}": digits for digits in range(1, 7)}
        if choice := st.menu_button("Round", list(choices), disabled=waiting):
            tools.append(lambda: work.change(edits.round_constants(shown, choices[choice])))
        st.button("Undo", on_click=work.go_back, args=(0 if waiting else 1,), disabled=not changed)
        st.button("Reset", on_click=work.go_back, args=(len(work.history),), disabled=not changed)
    for tool in () if waiting else tools:
        with session.explained():
            tool()
            st.rerun()
    if work.message:
        st.caption(plain(work.message))


def _refit(work: Work, shown: Equation, bench: Bench) -> None:
    with st.spinner("Refitting…"):
        result = refit(shown, bench.training)
    notes = [
        f"Refitted {len(result.constants)} constants on {result.rows:,} training rows.",
        f"{result.skipped:,} rows had no value and took no part." if result.skipped else "",
        "" if result.converged else "The fit had not settled: refit again to go on.",
    ]
    work.change(result.equation, " ".join(notes), result)
    st.session_state["workbench-tab-wanted"] = "Constants"


def _simplify(work: Work, shown: Equation, bench: Bench) -> None:
    with st.spinner("Simplifying…"):
        result = simplify(shown, bench.table.X)
    shorter = result.equation.nodes < shown.nodes
    notes = [
        f"From {shown.nodes} to {result.equation.nodes} nodes, with the same values on {result.rows_checked:,} "
        "rows in and around the data."
        if shorter
        else "No shorter form was found.",
        f"{result.refused} shorter forms gave other values and were refused." if result.refused else "",
        f"The search stopped at its limit of {TIME_LIMIT:g} s." if result.timed_out else "",
    ]
    work.change(result.equation if shorter else work.equation, " ".join(notes))


def show_scores(work: Work, bench: Bench) -> None:
    """Show the equation's RMSE and the rest, beside those it was opened with and a linear regression's."""
    unit = bench.dataset.unit
    scored = {"this equation": bench.scores(work.equation.predict(bench.table.X))}
    if work.history and work.opened.equation.program.value is None:
        scored["as opened"] = bench.scores(work.opened.equation.predict(bench.table.X))
    scored["linear regression"] = bench.linear
    records = [
        {"rows": part, "": name, **score_cells(scores[part], unit)}
        for part in ("validation", "training")
        for name, scores in scored.items()
        if part in scores
    ]
    table = text_table(records)
    if bench.split.grouped:
        table.loc[table["rows"] == "validation", "R²"] = NOT_SHOWN
    show_table(table)
    sample = f" A sample of {MOST_ROWS:,} rows is in use." if bench.sampled else ""
    st.caption(f"Test rows are never shown here. Tuning by the validation score makes it optimistic.{sample}")


def show_parity(work: Work, bench: Bench) -> None:
    parts = {
        "training": (~bench.validating, theme.TRAINING),
        "validation": (bench.validating, theme.VALIDATION),
    }
    label = bench.dataset.label(bench.dataset.target)
    charts.show(
        parity_figure(label, bench.table.y, work.equation.predict(bench.table.X), parts, 380), "parity"
    )


def choose_fold(work: Work, bench: Bench) -> Bench:
    """Draw the choice of validation rows. An equation from a fold's fit keeps that fold."""

    def title(fold: int) -> str:
        groups = bench.groups_in(fold)
        return f"fold {fold + 1}" + (f": {', '.join(groups)}" if 0 < len(groups) <= 4 else "")

    folds = [bench.fold] if work.opened.fold is not None else range(bench.split.folds)
    fold = st.selectbox(
        "Validation rows",
        folds,
        folds.index(bench.fold),
        title,
        disabled=len(folds) == 1,
        width=240,
        help=plain(bench.split.description),
    )
    if fold != bench.fold:
        work.bench = bench = replace(bench, fold=fold)
        seen = "Constants that were refitted before this change have seen these validation rows. Refit them."
        work.change(work.equation, seen if work.history else "")
    return bench
