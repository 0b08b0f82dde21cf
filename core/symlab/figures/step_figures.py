"""Figures of one step on the way to a search's answer."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.figures.search_figures import error_title, log_if_wide
from symlab.figures.text import axis_title, in_figure
from symlab.model import Model
from symlab.study.analysis.steps import SearchStep
from symlab.study.fits.curves import FitPlot
from symlab.study.results import Results


def step_curve(plot: FitPlot, before: Model, now: Model) -> go.Figure:
    """Draw the rows of a plot with the curve of a step, and that of the step before."""
    data = plot.goodness.dataset
    titles = axis_title(data, plot.against), axis_title(data, data.target) + in_figure(plot.per_unit)
    figure = theme.figure(*titles, 440, showlegend=True)
    for number, (series, *curves) in enumerate(
        zip(plot.series, *map(plot.curves_of, (before, now)), strict=True)
    ):
        figure.add_scatter(
            x=series.x, y=series.y, mode="markers", marker={"color": theme.GREY, "size": 5}, showlegend=False
        )
        looks = {
            "the step before": {"color": theme.ORANGE, "dash": "dash", "width": 1},
            "this step": {"color": theme.BLUE},
        }
        for (name, look), curve in zip(looks.items(), curves, strict=True):
            figure.add_scatter(
                x=series.grid, y=curve, mode="lines", line=look, name=name, showlegend=not number
            )
    scale = {"type": "log", "range": np.log10(plot.y_range())} if plot.log_y else {"range": plot.y_range()}
    return figure.update_layout(xaxis={"type": "log" if plot.log_x else "linear"}, yaxis=scale)


def step_errors(results: Results, steps: Sequence[SearchStep], shown: int) -> go.Figure:
    """Draw the training error at each step, with step number `shown` marked."""
    errors = [step.error for step in steps if step.error is not None]
    figure = theme.figure("step", error_title(results, "error"), 190, showlegend=False, margin={"t": 10})
    figure.add_scatter(
        x=list(range(1, len(errors) + 1)), y=errors, line={"color": theme.TRAINING, "shape": "hv"}
    )
    figure.add_scatter(
        x=[shown],
        y=errors[shown - 1 : shown] or errors[-1:],
        mode="markers",
        marker={"color": theme.RED, "size": 10},
    )
    return log_if_wide(figure).update_layout(xaxis={"tickformat": "d", "dtick": len(steps) // 8 + 1})
