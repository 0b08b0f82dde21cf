"""Figures of a cut between two classes, and of an approximation's errors."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.figures.text import axis_title, in_figure
from symlab.study.analysis.approximation import Approximation
from symlab.study.analysis.separation import ClassScores, Separations
from symlab.study.results import Results

_HEIGHT, _BINS, _MOST_ROWS = 320, 40, 3000


def threshold_range(found: ClassScores) -> tuple[float, float]:
    """Return whole numbers between which nearly all the log-odds lie, and 0 too."""
    low, high = np.quantile(found.log_odds, [0.002, 0.998])
    return float(np.floor(min(low, -1))), float(np.ceil(max(high, 1)))


def distributions(found: ClassScores, classes: Sequence[str], threshold: float) -> go.Figure:
    """Draw each class along the log-odds. The outermost bins hold all that lies beyond."""
    edges = np.linspace(*threshold_range(found), _BINS + 1)
    figure = theme.figure("log-odds", "events", _HEIGHT, showlegend=True, barmode="overlay", bargap=0)
    for number, (name, colour) in enumerate(zip(classes, (theme.GREY, theme.BLUE), strict=True)):
        own = found.y == number
        counts = np.histogram(
            found.log_odds[own].clip(edges[0], edges[-1]), edges, weights=found.weights[own]
        )[0]
        label = f"{('background', 'signal')[number]}: {in_figure(name)}"
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=label, marker_color=colour, opacity=0.6)
    line = {"type": "line", "x0": threshold, "x1": threshold, "y0": 0, "y1": 1, "yref": "paper"}
    return figure.update_layout(
        shapes=[line | {"line": {"color": theme.RED}}], yaxis={"type": "log", "dtick": 1}
    )


def roc(found: Separations, threshold: float) -> go.Figure:
    figure = theme.figure("efficiency for the signal", "leakage of background", _HEIGHT, showlegend=True)
    for name, each, look in (
        ("this equation", found.model, {"color": theme.BLUE}),
        ("logistic regression", found.logistic, {"color": theme.GREY, "dash": "dash"}),
    ):
        efficiency, leakage = each.points()
        figure.add_scatter(
            x=efficiency[leakage > 0], y=leakage[leakage > 0], name=name, mode="lines", line=look
        )
    kept, leaked = (found.model.passing(threshold, signal) for signal in (True, False))
    # Where nothing leaks, a triangle stands at the upper limit.
    marker = {"color": theme.RED, "size": 10, "symbol": "circle" if leaked.value else "triangle-down"}
    figure.add_scatter(
        x=[kept.value], y=[leaked.value or leaked.high], name="the cut", mode="markers", marker=marker
    )
    return figure.update_layout(
        yaxis={"type": "log", "dtick": 1, "exponentformat": "power"}, xaxis_range=[0, 1.02]
    )


def relative_errors(found: Approximation, column: str) -> go.Figure:
    data, some = found.dataset, np.arange(0, len(found.errors), len(found.errors) // _MOST_ROWS + 1)
    figure = theme.figure(axis_title(data, column), "relative error", _HEIGHT, showlegend=True)
    some = np.union1d(some, [found.worst.row])
    for name, rows, colour in (("fitted", found.fitted, theme.BLUE), ("test", ~found.fitted, theme.RED)):
        if len(shown := some[rows[some]]):
            marker = {"color": colour, "size": 4}
            figure.add_scatter(
                x=data.numbers(column)[shown], y=found.errors[shown], name=name, mode="markers", marker=marker
            )
    line = {
        "type": "line",
        "x0": 0,
        "x1": 1,
        "xref": "paper",
        "line": {"color": theme.GREY, "dash": "dash", "width": 1},
    }
    ends = (-found.tolerance, found.tolerance) if found.tolerance else ()
    return figure.update_layout(
        shapes=[line | {"y0": end, "y1": end} for end in ends], yaxis_exponentformat="power"
    )


def worst_errors(results: Results) -> go.Figure:
    """Draw the worst error against the size, for each equation of the front."""
    figure = theme.figure("nodes", "worst relative error", _HEIGHT - 60, showlegend=False)
    equations = [entry.equation for entry in results.front]
    colours = [theme.RED if each == results.equations[0] else theme.BLUE for each in equations]
    figure.add_scatter(
        x=[each.nodes for each in equations],
        y=list(map(results.worst_error, equations)),
        mode="lines+markers",
        line={"shape": "hv", "color": theme.BLUE},
        marker={"color": colours, "size": 8},
    )
    return figure.update_layout(yaxis={"type": "log", "dtick": 1, "exponentformat": "power"})
