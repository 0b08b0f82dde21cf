"""The top of the Workbench page: the formula, the tools that change it, and the scores that follow."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import streamlit as st

from symlab.expression.parser import FUNCTION_NAMES, MAX_LENGTH, MAX_NESTING
from symlab.figures import theme
from symlab.figures.parity import parity_figure
from symlab.figures.score_tables import NOT_SHOWN, score_cells, text_table
from symlab.figures.text import plain
from symlab.likelihoods.kinds import noise_names
from symlab.study.fits.options import FitOptions
from symlab.study.workbench import edits
from symlab.study.workbench.bench import MOST_ROWS, Bench, FitRange
from symlab.study.workbench.edit_link import LISTS
from symlab.study.workbench.simplify import TIME_LIMIT
from symlab.study.workbench.work import Work
from symlab.tables.splits import TEST
from symlab.ui import charts, session
from symlab.ui.actions import action_button, while_shown
from symlab.ui.equation_view import Notation, display_names
from symlab.ui.fit_view import show_figures
from symlab.ui.widgets import show_table
from symlab.ui.workbench import state

_SYNTAX = (
    "Use `+ - * /`, `^` or `**`, numbers such as `1e-5`, `pi`, and columns by name or as `X0`, `X1`, …. "
    "Any other name is a parameter to fit, `A[run]` is one for each value of `run`, and numbers are exact. "
    "A line above the formula may define a function: `bell(u) = exp(-u^2/2)`. "
    f"A name with spaces or signs goes in backticks. Functions: {', '.join(FUNCTION_NAMES)}. "
    f"At most {MAX_LENGTH:,} characters, nested {MAX_NESTING} deep."
)
_ENTRIES = {
    "param": (
        "Starts and bounds",
        "A=5, tau=2:0:10",
        "`NAME=START` or `NAME=START:LOW:HIGH`, with commas between. Any number may be left out: `tau=:0:`.",
    ),
    "fix": ("Fixed", "c=0", "`NAME=VALUE`, with commas between."),
    "quantity": (
        "Quantities that follow",
        "half_life = tau*log(2)",
        "`NAME = FORMULA` of the parameters, with semicolons between. Each gets its error from the covariance.",
    ),
    "constrain": ("Known from elsewhere", "g=9.81+-0.02", "`NAME=VALUE+-ERROR`, with commas between."),
}


def show_formula(work: Work, notation: Notation) -> None:
    """Draw the formula for editing. Text that cannot be read or fitted stays there, with the reason under it."""
    shown = work.now.shown(notation.raw)
    text = "" if work.now.is_blank else edits.formula_text(shown, display_names(shown, notation.numbered))
    key = f"formula-{work.serial}-{notation}"
    st.text_area(
        f"Formula, in {'standardised' if shown.scaling else 'raw'} units",
        work.now.mistyped or text,
        key=key,
        # As a callback it comes before the click that left the field, which may be on a tool or on other units.
        on_change=while_shown("formula", key, lambda: work.type(st.session_state[key], notation.raw)),
        height=80 if len(text) < 100 else 150,
        placeholder="Type one, such as A*exp(-X0/tau) + c, and press Ctrl+Enter",
        help=_SYNTAX,
    )
    if work.problem:
        session.show_error(work.problem)
    if not state.fits_in_link(work):
        st.caption(
            "This edit is too long for the address, so a reload would lose it. Its model file keeps it."
        )


def show_options(work: Work, notation: Notation) -> None:
    """Draw what may be asked of a fit. A change fits again."""
    asked, keys = work.options, {name: f"fit-{name}-{work.serial}" for name in FitOptions.model_fields}

    def ask() -> None:
        typed = {name: st.session_state[key] for name, key in keys.items()}
        entries = {name: (typed[name],) * bool(typed[name].strip()) for name in LISTS}
        work.ask(FitOptions.model_validate(typed | entries), notation.raw)

    apply = while_shown("fit-options", work.serial, ask)
    with st.expander(
        "Starts, constraints, quantities and noise", key="fit-options", on_change="rerun", type="compact"
    ):
        for (name, (label, example, meaning)), place in zip(_ENTRIES.items(), cycle(st.columns([3, 2]))):
            text = LISTS[name].join(getattr(asked, name))
            place.text_input(label, text, key=keys[name], on_change=apply, placeholder=example, help=meaning)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            chosen = noise_names().index(asked.noise) if asked.noise in noise_names() else 0
            st.selectbox("Noise", noise_names(), chosen, key=keys["noise"], on_change=apply, width=160)
            st.toggle("Profile errors", asked.profile, key=keys["profile"], on_change=apply)


def show_tools(work: Work) -> None:
    """Draw the tools. They wait while the formula on screen cannot be read, since they would act on another."""
    now, serial = work.now, work.serial
    with st.container(horizontal=True, gap="xsmall"):
        tool = None if now.is_blank else _choose_tool(work)
        if action_button("Undo", serial, disabled=not work.earlier):
            tool = partial(state.undo, work, serial)
        text = "Return to the equation as it was opened. Undo takes this back too."
        if action_button("Reset", serial, help=text, disabled=now.is_as_opened):
            tool = work.reset
    if tool:
        with session.explained():
            with st.spinner("Working…"):
                tool()
            st.rerun()
    if work.message:
        st.caption(plain(work.message))


def _choose_tool(work: Work) -> Callable[[], None] | None:
    """Draw the tools that change the equation, and return the one that was clicked."""
    tool: Callable[[], None] | None = None
    equation, serial, waiting = work.equation, work.serial, bool(work.now.mistyped)
    if work.bench is not None:
        refit = "Fit the parameters, from their present values."
        if action_button("Refit", serial, type="primary", help=refit, disabled=waiting):
            tool = work.refit
        limit = f"Takes at most {TIME_LIMIT:g} s, and the result is checked on the data."
        if not session.read_only() and action_button("Simplify", serial, help=limit, disabled=waiting):
            tool = work.simplify
    weigh = "Merge repeated terms, give each term a parameter, and add an intercept."
    if action_button("Weigh terms", serial, help=weigh, disabled=waiting):
        tool = work.weigh_terms
    choices = {f"{digits} significant figure{'s' * (digits > 1)}": digits for digits in range(1, 7)}
    if choice := st.menu_button("Round", list(choices), key=f"round-{serial}", disabled=waiting):
        tool = partial(work.change, edits.round_constants(equation, choices[choice]))
    return None if waiting else tool


def show_scores(work: Work, bench: Bench) -> None:
    """Show the equation's RMSE and the rest, beside those it was opened with and a linear regression's."""
    unit = bench.dataset.unit
    scored = {"this equation": bench.scores(bench.predict(work.equation))}
    if work.now.is_edited and work.opened.equation.program.value is None:
        scored["as opened"] = bench.scores(bench.predict(work.opened.equation))
    scored[bench.dataset.baseline] = bench.linear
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
    rows = "No test row is used or shown. Tuning by the validation score makes it optimistic."
    st.caption(
        ("Every row is for training, so these scores are optimistic." if bench.fold is None else rows)
        + sample
    )


def show_figure(work: Work, bench: Bench) -> None:
    parts = {
        "training": (~bench.validating, theme.TRAINING),
        "validation": (bench.validating, theme.VALIDATION),
    }
    parts = {name: part for name, part in parts.items() if part[0].any()}
    label = bench.dataset.label(bench.dataset.target)

    def parity() -> None:
        charts.show(parity_figure(label, bench.table.y, bench.predict(work.equation), parts), "parity")

    def choose_range(column: str, low: float, high: float) -> None:
        work.use_range(FitRange.rounded(column, low, high))

    show_figures([work.equation], lambda: work.goodness(sample=True), parity, "workbench", choose_range)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            plain(bench.within.sentence) if bench.within else "Drag across the curve to fit only that range."
        )
        if bench.within and action_button("Whole range", work.serial):
            work.use_range(None)
            st.rerun()


def choose_rows(work: Work, bench: Bench, notation: Notation) -> None:
    """Draw the choice of rows. An equation from a fold's fit keeps that fold, unless every row is asked for."""

    def title(fold: int) -> str:
        groups = bench.groups_in(fold)
        return f"Validate on fold {fold + 1}" + (f": {', '.join(groups)}" if 0 < len(groups) <= 4 else "")

    every = "Fit every row" + ", test rows too" * bool((bench.split.labels == TEST).any())
    folds = {every if fold is None else title(fold): fold for fold in work.now.folds()}
    key = f"rows-{work.serial}"
    st.selectbox(
        "Rows",
        list(folds),
        list(folds.values()).index(bench.fold),
        key=key,
        on_change=while_shown("rows", key, lambda: work.use_rows(folds[st.session_state[key]], notation.raw)),
        width=300,
        label_visibility="collapsed",
    )
