"""Parity and residual clouds that stay readable with millions of rows, or with all rows on a few positions."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
import plotly.graph_objects as go

from symlab.arrays import Floats, Ints, Mask
from symlab.figures import theme
from symlab.figures.text import in_figure
from symlab.tables.summary import counted

# The rows and the colour for each name in the legend.
Parts = Mapping[str, tuple[Mask, str]]

GUIDE = {"color": theme.GREY, "width": 1, "dash": "dash"}

_MOST_POINTS = 400
# In interquartile ranges: about 6σ from the middle of Gaussian values.
_FENCE = 4.0
_SYMBOLS = ("circle", "diamond")
_ONE_SIGMA = (15.87, 50, 84.13)


def parity_figure(label: str, y: Floats, predicted: Floats, parts: Parts, height: int = 400) -> go.Figure:
    """Draw predicted against true values, on equal axes."""
    figure = theme.figure(in_figure(f"true {label}"), in_figure(f"predicted {label}"), height)
    ends = np.array([np.nanmin(y), np.nanmax(y)])
    figure.add_scatter(x=ends, y=ends, mode="lines", line=GUIDE, showlegend=False, hoverinfo="skip")
    add_clouds(figure, y, predicted, parts)
    frame_the_bulk(figure, predicted, ends)
    square = {"range": figure.layout.yaxis.range, "constrain": "domain", "showgrid": True, "nticks": 7}
    return figure.update_layout(xaxis=square, yaxis=square | {"scaleanchor": "x"})


def bulk(values: Floats) -> tuple[float, float]:
    """Return the least and the greatest of some finite values, without those far beyond the quartiles."""
    lower, upper = np.percentile(values, [25, 75], method="nearest")
    reach = _FENCE * (upper - lower) or np.inf
    tame = values[(values >= lower - reach) & (values <= upper + reach)]
    return float(tame.min()), float(tame.max())


def _sample(rows: Mask) -> Ints:
    return np.random.default_rng(0).permutation(np.flatnonzero(rows))[:_MOST_POINTS]


def add_clouds(figure: go.Figure, x: Floats, y: Floats, parts: Parts) -> None:
    """Draw a sample of the rows. Where x takes few values, spread it a little and add each value's summary."""
    levels, level_of_row = np.unique(x, return_inverse=True)
    discrete = len(levels) <= 60 and len(x) >= 10 * len(levels)
    jitter = (
        np.random.default_rng(1).uniform(-1, 1, len(x)) * (np.nanmax(x) - np.nanmin(x)) * 0.006 * discrete
    )
    for symbol, (name, (rows, colour)) in zip(cycle(_SYMBOLS), parts.items()):
        rows = rows & np.isfinite(x) & np.isfinite(y)
        some, dense = _sample(rows), rows.sum() > 300
        marker: dict[str, object] = {
            "color": colour,
            "size": 4 if dense else 7,
            "opacity": 0.35 if discrete and dense else 0.6 if dense else 0.8,
        }
        style = {"mode": "markers", "name": name, "legendgroup": name}
        figure.add_scatter(x=(x + jitter)[some], y=y[some], marker=marker, showlegend=not discrete, **style)
        if discrete and rows.any():
            present = np.unique(level_of_row[rows])
            low, middle, high = np.array(
                [np.percentile(y[rows & (level_of_row == k)], _ONE_SIGMA) for k in present]
            ).T
            bars = {"array": high - middle, "arrayminus": middle - low, "thickness": 2, "width": 6}
            marker = {"color": colour, "symbol": symbol, "size": 9, "line": {"color": "white", "width": 1}}
            figure.add_scatter(x=levels[present], y=middle, error_y=bars, marker=marker, **style)


def frame_the_bulk(figure: go.Figure, values: Floats, also: Floats) -> None:
    """Frame the bulk of the rows, and say how many lie beyond it, so that one wild row cannot flatten the plot."""
    values = values[np.isfinite(values)]
    if not len(values):
        return
    low, high = bulk(values)
    low, high = min(low, also.min()), max(high, also.max())
    margin = 0.07 * (high - low) or 1.0
    figure.update_yaxes(range=[low - margin, high + margin])
    if beyond := int(((values < low - margin) | (values > high + margin)).sum()):
        corner = {"xref": "x domain", "yref": "y domain", "x": 1, "y": 0, "xanchor": "right"}
        figure.add_annotation(
            text=f"{counted(beyond, 'row')} beyond the frame", showarrow=False, font_size=12, **corner
        )
