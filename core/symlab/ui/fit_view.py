"""A model against its rows, as every page shows it: the figure, the parameters, and their downloads."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import plotly.graph_objects as go
import streamlit as st

from symlab.figures.fit_figure import MOST_ROWS, fit_figure, group_figure, surface_figure
from symlab.figures.parameter_table import (
    correlation_table,
    parameter_table,
    parameters_csv,
    parameters_latex,
)
from symlab.figures.text import plain
from symlab.model import Equation, Model
from symlab.study.fits.by_group import GroupParameters, group_parameters
from symlab.study.fits.curves import FitPlot, fit_plot, term_models, variables_of
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.verdict import FitVerdict
from symlab.ui import charts, session
from symlab.ui.widgets import choose_view, show_table

_HEIGHT = 400
_ROWS_IN_VIEW = 8
_MOST_CORRELATED = 30
_MEDIA = {"pdf": "application/pdf", "svg": "image/svg+xml", "png": "image/png"}
# It takes a column and the two ends.
ChooseRange = Callable[[str, float, float], None]


def show_parameters(good: Goodness, key: str, remarks: Sequence[str] | None = None) -> None:
    """Show the verdict, each parameter with its error, then χ², the noise and whatever else a reader should know.

    A page that has shown the warnings itself gives the `remarks` that are left.
    """
    table, verdict = parameter_table(good.model), FitVerdict(good)
    if remarks is None and good.model.has_likelihood:
        for warning in verdict.warnings:
            st.warning(plain(warning), icon=":material/warning:")
        if not verdict.warnings:
            st.success(plain(verdict.sentence), icon=":material/check:")
    if len(table):
        with st.container(height=220 if len(table) > _ROWS_IN_VIEW else "content", border=False):
            show_table(table)
    if not good.model.has_likelihood:
        return
    st.markdown(plain(verdict.summary))
    if remarks := verdict.notes if remarks is None else remarks:
        st.caption(plain(" ".join(remarks)))
    with st.container(horizontal=True, gap="xsmall"):
        if 1 < len(table) <= _MOST_CORRELATED and len(correlations := correlation_table(good.model)):
            with st.popover("Correlations"):
                show_table(correlations)
        _download("LaTeX", partial(parameters_latex, good), "parameters.tex", "text/x-tex", key)
        _download("CSV", partial(parameters_csv, good), "parameters.csv", "text/csv", key)


@st.fragment
def show_figures(
    equations: Sequence[Equation],
    good: Callable[[], Goodness],
    parity: Callable[[], object],
    key: str,
    choose_range: ChooseRange | None = None,
) -> None:
    """Offer the curve, the surface and the parity plot, beginning with the one that shows the most."""
    variables = {name for equation in equations for name in equation.variables}
    count, by_group = len(variables) - len(equations[0].levels), bool(equations[0].levels)
    views = {"Curve": lambda: show_curve(good(), key, choose_range=choose_range), "Parity": parity}
    if count > 2:
        views = dict(reversed(views.items()))
    elif count == 2 and not by_group and not variables & equations[0].labels.keys():
        views = {"Surface": lambda: _show_surface(good(), key), **views}
    choose_view(views, f"{key}-view")()


def _show_surface(good: Goodness, key: str) -> None:
    if len(variables_of(good)) != 2:  # Its derived columns are made of others.
        show_curve(good, key)
        return
    charts.show(surface_figure(good, _HEIGHT), f"{key}-surface")
    st.caption(
        "The equation is the background. A row has the colour of its measured value, so a miss stands out."
    )


def show_curve(
    good: Goodness,
    key: str,
    others: Mapping[str, Model] | None = None,
    choose_range: ChooseRange | None = None,
) -> None:
    """Show the rows with the curve and the pulls, the switches for its axes, and its downloads for print.

    Each of the `others` adds a dashed curve. With `choose_range`, dragging across the figure picks a range.
    """
    place, variables = st.container(), variables_of(good)
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        against = variables[0]
        if len(variables) > 1:
            against = st.selectbox(
                "Against", variables, key=f"{key}-against", width=170, label_visibility="collapsed"
            )
        if others is None and (terms := term_models(good.model)):
            others = terms if st.toggle("Each term", key=f"{key}-terms") else None
        plot = fit_plot(good, against, most_rows=MOST_ROWS, others=others)
        # A switch starts afresh whenever the data would choose otherwise.
        log_x = st.toggle("Log x", plot.log_x, key=f"{key}-log-x-{against}-{plot.log_x}")
        log_y = st.toggle("Log y", plot.log_y, key=f"{key}-log-y-{plot.log_y}")
        with st.popover("For print", icon=":material/download:"):
            _for_print(good, partial(fit_plot, good, against, log_x, log_y, others=others), against, key)
    with place, session.explained():
        if (log_x, log_y) != (plot.log_x, plot.log_y):
            plot = fit_plot(good, against, log_x, log_y, MOST_ROWS, others)
        if choose_range:
            _offer_range(fit_figure(plot, _HEIGHT), against, choose_range, key)
        else:
            charts.show(fit_figure(plot, _HEIGHT), f"{key}-figure")
        if plot.caption():
            st.caption(plain(plot.caption()))
    for found in group_parameters(good):
        _show_group_parameters(found, f"{key}-{next(iter(found.settings))}")


def _offer_range(figure: go.Figure, against: str, choose_range: ChooseRange, key: str) -> None:
    # A figure keeps its selection, so each range has a new one.
    serial = st.session_state.setdefault(f"{key}-ranges", 0)
    figure.update_layout(dragmode="select", selectdirection="h")
    event = charts.show(figure, f"{key}-figure-{serial}", on_select="rerun", selection_mode="box")
    for box in event.selection.box[-1:]:
        st.session_state[f"{key}-ranges"] += 1
        choose_range(against, min(box["x"]), max(box["x"]))
        st.rerun()


def _show_group_parameters(found: GroupParameters, key: str) -> None:
    with st.container(horizontal=True, gap="small"):
        name = st.selectbox("Parameter", list(found.parameters), key=f"{key}-parameter", width=170)
        against = st.selectbox(
            "In each group, against", list(found.settings), key=f"{key}-setting", width=170
        )
    charts.show(group_figure(found, name, against), f"{key}-by-group")


def _for_print(good: Goodness, plot: Callable[[], FitPlot], against: str, key: str) -> None:
    st.caption(r"At a journal's column width. A label may have mathematics, as in `$m_{jj}$ [GeV]`.")
    labels = [
        st.text_input(
            f"{axis} label", key=f"{key}-{axis}-label", placeholder=good.dataset.label(column), max_chars=200
        )
        for axis, column in (("x", against), ("y", good.dataset.target))
    ]

    def drawn(format: str) -> bytes:
        from symlab.figures.print_figure import print_figure

        return print_figure(plot(), *labels).to_bytes(format)

    with session.explained():
        if any(labels):
            from symlab.figures.print_figure import check_labels

            check_labels(*labels)
        with st.container(horizontal=True, gap="xsmall"):
            for format, media in _MEDIA.items():
                _download(format.upper(), partial(drawn, format), f"fit.{format}", media, key)


def _download(label: str, content: partial, file: str, media: str, key: str) -> None:
    st.download_button(
        label, content, file, media, key=f"{key}-{file}", on_click="ignore", icon=":material/download:"
    )
