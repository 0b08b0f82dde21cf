"""A search's answer: the equation, its scores and parameters, and the figure."""

import numpy as np
import streamlit as st

from symlab.figures import result_figures, separation_figures
from symlab.figures.text import code, plain
from symlab.model.log_odds import log_odds_of
from symlab.study.analysis.residuals import held_out
from symlab.study.analysis.verdict import RIVALS
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.results import Results
from symlab.ui import charts, session
from symlab.ui.equation_view import HALF_A_PAGE, Notation, show_equation, show_found, show_mean, show_symbols
from symlab.ui.fields import choose
from symlab.ui.fit_view import show_figures, show_parameters
from symlab.ui.results.cut import show_cut
from symlab.ui.widgets import show_headlines, show_warnings

# An equation of up to this many nodes is set in large type.
_SHORT = 20


def show_answer(results: Results) -> None:
    show_warnings(results)
    if results.approximation and not results.warnings:
        st.success(plain(results.verdict), icon=":material/check:")
    if results.dataset.classes and not results.found_nothing:
        _show_classes(results)
        return
    first, *others = results.equations
    is_short = first.nodes <= _SHORT and not others
    words, figure = st.columns(2 if is_short else [4, 3], gap="medium")
    if not results.found_nothing:
        with words.container(border=True, key="short-answer" if is_short else None, gap="xsmall"):
            _show_model(results)
    with words:
        show_headlines(results)
        if results.goodness and not results.found_nothing:
            _show_fit(results, results.goodness)
        st.caption(plain(results.split.description))
    with figure:
        _show_figure(results)
    for other in session.other_targets(results.run.id):
        with st.container(border=True):
            link = f"Target {code(other.dataset.target)}, on the same split"
            st.page_link("pages/results.py", label=link, query_params={"run": other.run.id})
            show_warnings(other)
            if not other.found_nothing:
                _show_model(other)


def _show_classes(results: Results) -> None:
    with st.container(border=True, gap="xsmall"):
        equation = results.equations[0]
        log_odds = log_odds_of(equation)
        show_equation(log_odds or equation, "log-odds" if log_odds else "probability", Notation(raw=True))
    show_headlines(results)
    show_cut(results)
    if results.goodness:
        with st.expander("Parameters and their errors"):
            show_symbols(log_odds or equation, "log-odds" if log_odds else "probability")
            show_parameters(results.goodness, "model", results.remarks())
    st.caption(plain(results.split.description))


def _show_model(results: Results) -> None:
    first, *others = results.equations
    if not others:
        show_found(results, first, width=HALF_A_PAGE, key=results.run.id)
        return
    show_mean(results.dataset.target, len(results.equations))
    show_found(results, first, member=1, brief=True, width=HALF_A_PAGE)
    label, link = f"All {len(results.equations)} equations", {"run": results.run.id}
    st.page_link("pages/equations.py", label=label, icon=":material/functions:", query_params=link)


def _show_fit(results: Results, good: Goodness) -> None:
    """Show the parameters, by name in the equation and then with their errors, and any rival forms."""
    equation, target = results.equations[0], results.dataset.target
    if not results.warnings:
        st.markdown(plain(results.verdict))
    if equation.parameters:
        show_symbols(equation, target)
    show_parameters(good, "model", results.remarks())
    if results.rivals:
        st.markdown(RIVALS)
    for index, rival in enumerate(results.rivals):
        show_found(results, rival, Notation(raw=True), width=HALF_A_PAGE, key=f"rival-{index}")


def _show_figure(results: Results) -> None:
    def parity() -> None:
        charts.show(result_figures.parity(results, held_out(results)))
        st.caption(result_figures.ABOUT_PARITY)

    def good() -> Goodness:
        return results.goodness or goodness(results.model, results.dataset, np.flatnonzero(results.fitted))

    if results.found_nothing:
        parity()
    elif found := results.approximation:
        names = results.equations[0].variables
        column = choose("along", "Error along", {name: name for name in names}) if names[1:] else names[0]
        charts.show(separation_figures.relative_errors(found, column), "errors")
        charts.show(separation_figures.worst_errors(results), "worst")
    else:
        show_figures(results.equations, good, parity, f"model-{results.run.id}")
