"""The figure of a fit, for a page: the rows, the curve with its bands, and the pulls below."""

import math
from typing import Any

import numpy as np
import plotly.graph_objects as go

from symlab.arrays import Floats, Mask
from symlab.figures import theme
from symlab.figures.text import axis_title, in_figure
from symlab.likelihoods import Interval
from symlab.names import label_of
from symlab.study.fits.by_group import GroupParameters
from symlab.study.fits.curves import FitPlot, Series, surface
from symlab.study.fits.goodness import Goodness

MOST_ROWS = 1500
_MOST_IN_LEGEND = 12
_BAND_OPACITY = {0.95: 0.16, 0.68: 0.28}


def fit_figure(plot: FitPlot, height: int = 440) -> go.Figure:
    """Draw it. An outlier is a cross, which stands at the edge if it lies beyond."""
    data, (low, high), reach = plot.goodness.dataset, plot.y_range(), plot.pull_reach()
    traces = [
        _outline(plot.pull_grid, band, level, theme.BLUE, -np.inf) | {"yaxis": "y2", "showlegend": False}
        for level, band in plot.pull_bands.items()
    ]
    for number, series in enumerate(plot.series):
        colour = theme.PALETTE[number % len(theme.PALETTE)]
        ink, usual = colour if series.label else theme.GREY, ~series.outliers
        shared = {"type": "scatter", "legendgroup": str(number) if series.label else None}
        for level, band in series.bands.items():
            outline = _outline(series.grid, band, level, colour, low / 10 if plot.log_y else -np.inf)
            traces.append(
                shared
                | outline
                | {"name": plot.band_label(level), "showlegend": not series.label, "legendrank": 4 + level}
            )
        marker = {"color": ink, "size": 6 if len(series.x) < 200 else 3.5}
        points = shared | {"x": series.x[usual], "mode": "markers", "marker": marker}
        name = {"name": in_figure(series.label) or "data", "legendrank": 1}
        bars = {"error_x": _bars(series.x_bars, usual, ink), "error_y": _bars(series.y_bars, usual, ink)}
        line = {"x": series.grid, "y": series.curve, "mode": "lines", "line": {"color": colour, "width": 2}}
        traces += [
            points | name | bars | {"y": series.y[usual]},
            shared | line | {"name": "fit", "showlegend": not series.label, "legendrank": 2},
            points | name | {"y": series.pulls[usual], "yaxis": "y2", "showlegend": False},
        ]
        for place, (title, curve) in enumerate(series.others.items(), 1):
            look = {"color": theme.PALETTE[place % len(theme.PALETTE)], "width": 1.5, "dash": "dash"}
            traces.append(
                shared | line | {"y": curve, "line": look, "name": in_figure(title), "showlegend": not number}
            )
        if plot.log_y and (hidden := series.x[series.y <= 0]).size:
            below = {
                "marker": marker | {"symbol": "triangle-down", "size": 7},
                "cliponaxis": False,
                "showlegend": False,
            }
            traces.append(
                points | below | {"x": hidden, "y": np.full(len(hidden), low), "name": "at or below 0"}
            )
        label = plot.outlier_label.lower()
        traces += _outliers(series, (low, high), reach, label, not any(t["name"] == label for t in traces))
    span = min(s.grid[0] for s in plot.series), max(s.grid[-1] for s in plot.series)
    x_axis = theme.axis(
        axis_title(data, plot.against), showgrid=False, anchor="y2", **_scale(plot.log_x, *span)
    )
    ends = [math.log10(low), math.log10(high)] if plot.log_y else [low, high]
    return theme.figure(
        height=height,
        showlegend=len(plot.series) <= _MOST_IN_LEGEND,
        xaxis=x_axis,
        yaxis=theme.axis(
            axis_title(data, data.target) + in_figure(plot.per_unit),
            domain=[0.28, 1],
            range=ends,
            **_scale(plot.log_y, low, high),
        ),
        yaxis2=theme.axis(
            "pull", domain=[0, 0.23], range=[-reach, reach], nticks=5, zeroline=True, zerolinecolor=theme.GREY
        ),
    ).add_traces(traces)


def surface_figure(good: Goodness, height: int = 440) -> go.Figure:
    """Draw a model of two variables as contours, and each row on it in the colour of its measured value."""
    data, found = good.dataset, surface(good, MOST_ROWS)
    titles = [axis_title(data, name) for name in found.variables]
    figure = theme.figure(titles[0], titles[1], height, showlegend=False, margin={"t": 16})
    low, high = np.percentile(found.measured, [1, 99], method="nearest")
    bar = {
        "title": {"text": axis_title(data, data.target), "side": "right"},
        "thickness": 12,
        "outlinewidth": 0,
    }
    figure.update_layout(coloraxis={"colorscale": "Viridis", "cmin": low, "cmax": high, "colorbar": bar})
    (x, y), look = found.grids, {"contours_coloring": "heatmap", "line": {"color": "white", "width": 0.5}}
    figure.add_contour(x=x, y=y, z=found.values.tolist(), coloraxis="coloraxis", name="equation", **look)
    marker = {"color": found.measured, "coloraxis": "coloraxis", "line": {"color": "white", "width": 1}}
    figure.add_scatter(
        x=found.places[0],
        y=found.places[1],
        mode="markers",
        marker=marker | {"size": 9 if len(found.measured) < 300 else 5},
        hovertemplate="(%{x:.4g}, %{y:.4g}): %{marker.color:.4g}<extra>measured</extra>",
    )
    return figure.update_xaxes(range=[x[0], x[-1]]).update_yaxes(range=[y[0], y[-1]])


def group_figure(found: GroupParameters, name: str, against: str, height: int = 280) -> go.Figure:
    """Draw a parameter's value in each group, against the group or one of its settings."""
    (values, errors), x = found.parameters[name], found.settings[against]
    is_text = x.dtype.kind not in "fi"
    figure = theme.figure(
        y=in_figure(label_of(name, found.units.get(name))),
        height=height,
        xaxis=theme.axis(
            axis_title(found.dataset, against), showgrid=False, type="category" if is_text else "linear"
        ),
    )
    bars = {"array": errors, "color": theme.BLUE, "thickness": 1, "width": 0}
    places = [in_figure(label) for label in x] if is_text else x
    return figure.add_scatter(
        x=places, y=values, error_y=bars, mode="markers", marker={"color": theme.BLUE, "size": 8}
    )


def _outline(x: Floats, band: Interval, level: float, colour: str, floor: float) -> dict[str, Any]:
    known = np.isfinite(band).all(axis=0)
    edge = np.maximum(np.r_[band.lower[known], band.upper[known][::-1]], floor)
    look = {"fill": "toself", "fillcolor": colour, "opacity": _BAND_OPACITY[level], "mode": "none"}
    return look | {
        "type": "scatter",
        "x": np.r_[x[known], x[known][::-1]],
        "y": edge,
        "name": f"{level:.0%}",
        "hoverinfo": "skip",
    }


def _scale(is_log: bool, low: float, high: float) -> dict[str, Any]:
    """Plotly would mark the steps within a decade with a bare 2 and 5."""
    if not is_log:
        return {"type": "linear"}
    return {
        "type": "log",
        "minorloglabels": "none" if high > 100 * low else "complete",
        "exponentformat": "none" if low > 1e-3 and high < 1e4 else "power",
    }


def _bars(bars: Floats | None, rows: Mask, colour: str) -> dict[str, Any] | None:
    if bars is None:
        return None
    return {"arrayminus": bars[0, rows], "array": bars[1, rows], "color": colour, "thickness": 1, "width": 0}


def _outliers(
    series: Series, ends: tuple[float, float], reach: float, label: str, is_first: bool
) -> list[dict[str, Any]]:
    if not series.outliers.any():
        return []
    marker = {"color": theme.RED, "symbol": "x", "size": 8}
    shared = {
        "type": "scatter",
        "x": series.x[series.outliers],
        "mode": "markers",
        "marker": marker,
        "name": label,
    }
    return [
        shared
        | {
            "y": np.clip(values[series.outliers], *limits),
            "customdata": values[series.outliers],
            "yaxis": axis,
        }
        | {
            "hovertemplate": "(%{x}, %{customdata:.4g})",
            "cliponaxis": False,
            "showlegend": is_first and axis == "y",
        }
        for values, limits, axis in ((series.y, ends, "y"), (series.pulls, (-reach, reach), "y2"))
    ]
