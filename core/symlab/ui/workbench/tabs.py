"""The tabs of the Workbench page."""

import math
from collections.abc import Callable
from typing import NamedTuple

import pandas as pd
import streamlit as st

from symlab.expression.operators import THRESHOLD
from symlab.expression.printing.text import to_text
from symlab.expression.program import Program
from symlab.expression.terms import merge_constants
from symlab.figures.equation_figures import MOST_TREE_NODES, curves_figure, tree_dot
from symlab.figures.text import number, plain, with_error
from symlab.model import Equation
from symlab.names import with_unit
from symlab.study.scores import heading
from symlab.study.workbench import edits, insight, saved
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.refit import Constant
from symlab.ui import charts, session
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equation_view import display_names
from symlab.ui.widgets import show_table
from symlab.ui.workbench.state import Work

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
        text = to_text(part, display_names(self.equation, self.numbered), 4)
        return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"


def tabs_for(view: OpenEquation) -> dict[str, Callable[[], None]]:
    """Return the tabs that apply to this equation, by title."""
    bench = view.work.bench
    if bench is None:
        return {"Tree": lambda: _tree(view), "Save and export": lambda: _save_and_export(view)}
    return {
        "Terms": lambda: _terms(view, bench),
        "Variables": lambda: _variables(view, bench),
        "Tree": lambda: _tree(view),
        "Constants": lambda: _constants(view),
        "Protections": lambda: _protections(view, bench),
        "Save and export": lambda: _save_and_export(view),
    }


def _terms(view: OpenEquation, bench: Bench) -> None:
    found, unit = insight.contributions(view.equation, bench), bench.dataset.unit
    titles = [f"{n}: {view.text(merge_constants(entry.term))}" for n, entry in enumerate(found, start=1)]
    widest = max((entry.spread for entry in found if math.isfinite(entry.spread)), default=0) or 1
    records = [
        {
            "term": title,
            with_unit("spread σ", unit): number(entry.spread),
            "": "■" * round(_LONGEST_BAR * entry.spread / widest) if math.isfinite(entry.spread) else "",
            with_unit("mean", unit): number(
                0.0 if abs(entry.mean) < _ROUNDING * entry.spread else entry.mean
            ),
            **{
                f"{part} {heading('rmse', unit)}": number(score.rmse) for part, score in entry.without.items()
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
        if st.button("Drop", disabled=not picked or bool(view.work.mistyped)):
            offset = sum(found[index].mean for index in picked) if keep_mean else 0.0
            view.work.change(edits.drop_terms(view.equation, picked, offset))
            st.rerun()


def _variables(view: OpenEquation, bench: Bench) -> None:
    used = insight.strongest_first(view.equation, bench)
    if not used:
        st.info("This equation reads no variable.")
        return
    st.caption(
        "The equation along each variable, with the others at their medians. "
        "The points are the rows' residuals added to the curve: they stray from it where its shape is wrong."
    )
    if len(used) > _CURVES_AT_FIRST:
        used = st.multiselect("Variables, strongest first", used, used[:_CURVES_AT_FIRST], max_selections=30)
    if used:
        charts.show(curves_figure(insight.curves(view.equation, bench, used), bench.dataset), "curves")


def _tree(view: OpenEquation) -> None:
    equation = view.equation
    folded = " The deepest parts are folded." if equation.nodes > MOST_TREE_NODES else ""
    st.caption(
        f"{equation.nodes} nodes, depth {equation.depth}. An operator's first argument is the upper one, "
        f"and protected operators are orange.{folded}"
    )
    st.graphviz_chart(tree_dot(equation.program, display_names(equation, view.numbered)))


def _constants(view: OpenEquation) -> None:
    result = view.work.refit
    if result is None:
        st.info("Press “Refit constants” to see each constant with its uncertainty.")
        return
    units = "standardised" if result.equation.scaling else "raw"
    left_out = f"each of the {result.groups} training groups" if result.groups else "each training row"
    st.caption(
        f"In the order of the formula, in {units} units. The uncertainty is one standard error, from how the "
        f"constant moves when {left_out} is left out. It takes the equation's form as given."
    )
    names = display_names(result.equation, view.numbered)
    records = [
        {
            "in": to_text(constant.context, names, 4)[:_LONGEST_CELL],
            "before": f"{constant.before:.5g}",
            "refitted": _with_error(constant),
            "relative": f"{abs(constant.error / constant.value):.1%}"
            if constant.error and constant.value
            else "",
        }
        for constant in result.constants
    ]
    show_table(pd.DataFrame(records))


def _with_error(constant: Constant) -> str:
    value, error = constant.value, constant.error
    if error is None:
        return f"{value:.5g}, not determined by the data"
    return with_error(value, error) if error else f"{value:.10g} ± 0"


def _protections(view: OpenEquation, bench: Bench) -> None:
    found, fired = insight.protections(view.equation, bench.table.X)
    if not found:
        st.info("This equation has no protected operator. Those of `classic` and `gplearn` do.")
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
    ground, locked = work.opened.ground, session.read_only()
    if work.mistyped:
        st.info("Mend the formula above, or press Undo, to save or export it.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Name", "my equation", max_chars=100, width=280)
        save = st.button("Save as a model", type="primary", disabled=locked)
        search = ground is not None and st.button("Start a search from it", disabled=locked)
    st.caption("A model saved here has no intervals, because the validation rows helped to choose it.")
    if save and not locked:
        link = {"model": saved.save(model, name)}
        st.success(plain(f'Saved as "{name}".'))
        st.page_link(
            "pages/predict.py", label="Predict with it", icon=":material/upload_file:", query_params=link
        )
    if search and ground is not None and not locked:
        session.prepare_search(ground.dataset_id, ground.search_from(work.equation))
    show_downloads(model, name, "workbench")
