"""The tab that steps through the equations which led to the answer."""

from dataclasses import replace

import numpy as np
import streamlit as st

from symlab.figures import theme
from symlab.figures.parity import parity_figure
from symlab.figures.step_figures import step_curve, step_errors
from symlab.figures.text import number, plain
from symlab.study.analysis.steps import SearchStep, steps_of
from symlab.study.fits.curves import FitPlot, fit_plot
from symlab.study.fits.goodness import goodness
from symlab.study.results import Results
from symlab.tables.summary import counted
from symlab.ui import charts
from symlab.ui.equation_view import HALF_A_PAGE, show_found

_MOST_ROWS = 600


def show_steps(results: Results) -> None:
    key = results.members[0].key
    steps, rows = steps_of(results, key), np.flatnonzero(results.rows.fitted_by(key.fold))
    plot, answer = None, steps[-1].equation
    if len(answer.variables) - len(answer.levels) == 1 and not results.dataset.classes:
        good = results.goodness or goodness(results.model_of([answer]), results.dataset, rows)
        plot = fit_plot(good, most_rows=_MOST_ROWS)
    _step_through(results, steps, rows[:: len(rows) // 5000 + 1], plot)
    st.caption(f"These are the steps of fit {key.label}, on its training rows.")


@st.fragment
def _step_through(results: Results, steps: list[SearchStep], rows: np.ndarray, plot: FitPlot | None) -> None:
    number_shown = st.slider("Step", 1, len(steps), key=f"step-{results.run.id}") if steps[1:] else 1
    step, data = steps[number_shown - 1], results.dataset
    words, figure = st.columns(2, gap="medium")
    with words:
        error = "" if step.error is None else f", training error {number(step.error, data.unit)}"
        st.markdown(
            f"**{step.when}:** {counted(step.equation.nodes, 'node')}{plain(error)}. {plain(step.move)}"
        )
        with st.container(border=True, height=190):
            show_found(results, step.equation, brief=True, width=HALF_A_PAGE)
        charts.show(step_errors(results, steps, number_shown), "step-errors")
    with figure:
        if plot:
            before = steps[max(number_shown - 2, 0)].equation
            models = (
                replace(plot.goodness.model, equations=(each,), rivals=()) for each in (before, step.equation)
            )
            charts.show(step_curve(plot, *models), "step")
        else:
            predicted = step.equation.predict(results.rows.table.X[rows])
            parts = {"training": (np.ones(len(rows), dtype=bool), theme.TRAINING)}
            charts.show(parity_figure(data.label(data.target), data.y[rows], predicted, parts, 440), "step")
