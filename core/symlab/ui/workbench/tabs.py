"""The tabs of the Workbench page."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import streamlit as st

from symlab.expression.operators import THRESHOLD
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.figures.equation_figures import MOST_TREE_NODES, curves_figure, tree_dot
from symlab.figures.text import number, plain
from symlab.model import Equation
from symlab.names import label_of
from symlab.study.fits.curves import variables_of
from symlab.study.scoring.scores import heading
from symlab.study.workbench import edits, insight, saved
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.work import Work
from symlab.tables.summary import counted
from symlab.ui import charts, session
from symlab.ui.actions import action_button
from symlab.ui.comparison_view import show_comparison
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equation_view import display_names
from symlab.ui.fields import Form
from symlab.ui.widgets import show_table

_CURVES_AT_FIRST = 6
_LONGEST_BAR = 10
# A standardised variable's mean is zero but for rounding.
_ROUNDING = 1e-12
_LONGEST_CELL = 160


class OpenEquation(NamedTuple):
    """What a tab draws: the work, and its equation in the units and names that the user chose."""

    work: Work
    equation: Equation
    numbered: bool

    def text(self, part: Program) -> str:
        return _cell(to_text(part, display_names(self.equation, self.numbered), 4))

    def term(self, term: Program) -> str:
        """Return a term of the work's own formula, whose variables may be unknowns, in the units shown."""
        own = self.work.equation
        formula = edits.formula_in_units(
            replace(own.written(), program=term), own.scaling, self.equation.scaling
        )
        named = replace(formula, columns=tuple(display_names(self.equation, self.numbered)))
        return _cell(named.text(4).rpartition("; ")[2] if formula.definitions else named.text(4))


def _cell(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def tabs_for(view: OpenEquation) -> dict[str, Callable[[], None]]:
    """Return the tabs that apply to this equation, by title."""
    bench, tabs = view.work.bench, {}
    if bench is not None:
        tabs["Terms"] = lambda: _terms(view, bench)
        if view.work.model().has_likelihood:
            tabs["Compare"] = lambda: show_comparison(view.work.comparison, view.work.now, "workbench")
        if len(view.equation.variables) - len(view.equation.levels) > 1:
            tabs["Variables"] = lambda: _variables(view, bench)
    return tabs | {"Tree": lambda: _tree(view), "Save and export": lambda: _save_and_export(view)}


def _terms(view: OpenEquation, bench: Bench) -> None:
    found, unit = insight.contributions(view.work.equation, bench), bench.dataset.unit
    titles = [f"{n}: {view.term(entry.term)}" for n, entry in enumerate(found, start=1)]
    widest = max((entry.spread for entry in found if math.isfinite(entry.spread)), default=0) or 1
    records = [
        {
            "term": title,
            label_of("spread σ", unit): number(entry.spread),
            "": "■" * round(_LONGEST_BAR * entry.spread / widest) if math.isfinite(entry.spread) else "",
            label_of("mean", unit): number(0.0 if abs(entry.mean) < _ROUNDING * entry.spread else entry.mean),
            **{
                f"{part} {heading('rmse', unit, score.is_weighted)}": number(score.rmse)
                for part, score in entry.without.items()
            },
        }
        for title, entry in zip(titles, found, strict=True)
    ]
    st.caption("Each term's size on the training rows, and the RMSE when the term is replaced by its mean.")
    show_table(pd.DataFrame(records))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        picked = st.multiselect(
            "Terms to drop",
            range(len(found)),
            format_func=titles.__getitem__,
            key=f"drop-{view.work.serial}",
        )
        keep_mean = st.checkbox("Keep their mean")
        if action_button("Drop", view.work.serial, disabled=not picked or bool(view.work.now.mistyped)):
            offset = sum(found[index].mean for index in picked) if keep_mean else 0.0
            view.work.change(edits.drop_terms(view.work.equation, picked, offset, view.work.now.taken_names))
            st.rerun()


def _variables(view: OpenEquation, bench: Bench) -> None:
    used = variables_of(view.work.goodness(sample=True))
    st.caption(
        "The equation along each variable, with the others at their medians. "
        "The points are the rows' residuals added to the curve: they stray from it where its shape is wrong."
    )
    if len(used) > _CURVES_AT_FIRST:
        used = st.multiselect("Variables, strongest first", used, used[:_CURVES_AT_FIRST], max_selections=30)
    if used:
        charts.show(curves_figure(insight.curves(view.equation, bench, used), bench.dataset), "curves")


def _tree(view: OpenEquation) -> None:
    equation, formula = view.equation, view.equation.written(symbols=False)
    folded = " The deepest parts are folded." if formula.program.nodes > MOST_TREE_NODES else ""
    st.caption(
        f"{counted(equation.nodes, 'node')}, depth {equation.depth}. An operator's first argument is the upper one, "
        f"and protected operators are orange.{folded}"
    )
    names = [*display_names(equation, view.numbered)]
    names += [f"{name}[{names[by or 0]}]" for name, by in formula.unknowns]
    st.graphviz_chart(tree_dot(formula.program, names))
    if view.work.bench:
        _protections(view, view.work.bench)


def _protections(view: OpenEquation, bench: Bench) -> None:
    found, fired = insight.protections(view.equation, bench.inputs(view.equation))
    if not found:
        return
    st.caption(
        f"A protection fired on {fired:,} of the {len(bench.rows):,} training and validation rows. It drops the sign "
        f"of a negative argument, and makes up a value for one within {THRESHOLD} of zero."
    )
    records = [(view.text(entry.call), entry.negative, entry.small) for entry in found]
    table = pd.DataFrame(records, columns=["call", "rows with the sign dropped", "rows with a made-up value"])
    show_table(table)


def _save_and_export(view: OpenEquation) -> None:
    work, model = view.work, view.work.model()
    if work.now.mistyped:
        st.info("Mend the formula above, or press Undo, to take it away.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = Form("saving").text("name", "Name", "my equation", max_chars=100, width=280)
        save = not session.read_only() and action_button("Save as a model", work.serial, type="primary")
        if (
            (data := work.opened.data_split)
            and not session.read_only()
            and action_button("Start a search from it", work.serial)
        ):
            session.prepare_search(data.dataset_id, data.search_from(work.equation))
    if work.bench and not model.has_likelihood:
        st.caption("Press Refit first, and the model will have errors and intervals.")
    if save:
        link = {"model": saved.save(model, name)}
        st.success(plain(f'Saved as "{name}".'))
        st.page_link(
            "pages/predict.py", label="Predict with it", icon=":material/upload_file:", query_params=link
        )
    show_downloads(model, name, "workbench")
