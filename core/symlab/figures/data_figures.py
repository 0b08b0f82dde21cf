"""Figures of a dataset. Each bins or samples, so that its size does not grow with the rows."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.figures.text import axis_title, in_figure
from symlab.tables import summary
from symlab.tables.dataset import Dataset
from symlab.tables.groups import Groups, group_rows, looks_like_scan

MAX_CORRELATED = 40
MAX_POINTS = 3_000
MAX_QUANTILE_ROWS = 200_000


def correlation_map(correlations: pd.DataFrame) -> go.Figure:
    """Return the Pearson heat map. Of many features, it shows those that follow the target most closely."""
    closest = correlations.iloc[-1].abs().fillna(0).nlargest(MAX_CORRELATED, keep="last").index
    shown = [name for name in correlations.columns[:-1] if name in closest] + [correlations.columns[-1]]
    names = [in_figure(name) for name in shown]
    heat = go.Heatmap(
        z=correlations.loc[shown, shown].round(3).to_numpy(),
        x=names,
        y=names,
        zmin=-1,
        zmax=1,
        colorscale=theme.DIVERGING,
        colorbar={"title": {"text": "r"}, "thickness": 12},
        texttemplate="%{z:.2f}" if len(shown) <= 10 else None,
        hovertemplate="%{y} and %{x}: r = %{z}<extra></extra>",
    )
    axis = {"type": "category", "showgrid": False, "dtick": 1, "tickfont": {"size": 12}}
    margin = {"l": theme.room_for(shown), "b": theme.room_for(shown), "r": 80, "t": 10}
    chart = theme.figure(height=480, xaxis=axis, yaxis=axis | {"autorange": "reversed"}, margin=margin)
    return chart.add_trace(heat)


def distributions(dataset: Dataset, column: str, groups: Groups) -> go.Figure:
    """Return a box for each group: the median, the quartiles, and whiskers at 1% and 99%."""
    step = -(-len(groups.labels) // MAX_QUANTILE_ROWS)
    by_group = dataset.frame[column].iloc[::step].groupby(groups.labels[::step])
    quantiles = by_group.quantile(np.array([0.01, 0.25, 0.5, 0.75, 0.99])).unstack()
    is_position = dataset.group in (None, dataset.target)
    places = groups.values if is_position else [in_figure(name) for name in groups.names]
    box = go.Box(
        x=[places[label] for label in quantiles.index],
        **dict(zip(("lowerfence", "q1", "median", "q3", "upperfence"), quantiles.T.to_numpy(), strict=True)),
        line={"color": theme.BLUE, "width": 1.3},
        width=np.ptp(np.array(places)) / max(45, 2 * len(places)) if is_position else None,
        name="",
    )
    chart = theme.figure(
        axis_title(dataset, dataset.group or dataset.target),
        axis_title(dataset, column),
        400,
        margin={"l": 90, "t": 16},
    )
    return chart.add_trace(box).update_layout(xaxis={"type": "linear" if is_position else "category"})


def against_target(dataset: Dataset, column: str) -> go.Figure:
    rows = summary.sample(dataset, MAX_POINTS)
    few = len(rows) < 300
    points = go.Scatter(
        x=rows[column].to_numpy(),
        y=rows[dataset.target].to_numpy(),
        mode="markers",
        marker={"color": theme.BLUE, "size": 7 if few else 4, "opacity": 0.8 if few else 0.45},
        hovertemplate="%{x:.4g}, %{y:.4g}<extra></extra>",
    )
    return theme.figure(axis_title(dataset, column), axis_title(dataset, dataset.target), 400).add_trace(
        points
    )


def histogram(dataset: Dataset) -> go.Figure:
    """Return the target's histogram or, for a calibration scan, the rows at each position."""
    is_scan = dataset.group == dataset.target or (dataset.group is None and looks_like_scan(dataset))
    if scan := group_rows(dataset) if is_scan else None:
        centres, counts = np.array(scan.values), scan.sizes
    else:
        low, high = dataset.y.min(), dataset.y.max()
        bins = int(np.clip(np.sqrt(len(dataset.y)), 5, 60))
        # Unlike np.histogram, this copes with a range that is tiny beside the values.
        width = (high - low) / bins or 1.0
        counts = np.bincount(np.minimum((dataset.y - low) / width, bins - 1).astype(int))
        centres = low + width * (np.arange(len(counts)) + 0.5 * (high > low))
    hover = "%{y:,} rows near %{x:.4g}<extra></extra>"
    bars = go.Bar(x=centres, y=counts, marker={"color": theme.BLUE}, hovertemplate=hover)
    chart = theme.figure(axis_title(dataset, dataset.target), "rows", 260, bargap=0.5 if scan else 0.04)
    return chart.add_trace(bars)
