"""Figures of one event."""

import numpy as np
import plotly.graph_objects as go

from symlab.figures import result_figures, theme
from symlab.figures.detector import detector_figure
from symlab.figures.search_figures import error_title
from symlab.study.analysis.events import LEVEL, Event, Events
from symlab.study.results import Results
from symlab.tables import supercdms

_HEIGHT = 520
# The model gives y alone; this sideways step keeps its marker clear of the source positions.
_ASIDE = 5


def on_detector(results: Results, events: Events, event: Event) -> go.Figure:
    """Draw the event on the detector or, for any other table, on the parity plot."""
    data = results.dataset
    if supercdms.has_columns(data.frame) and data.target == supercdms.TARGET and events.group_names:
        tested = np.unique(data.y[results.rows.test]).tolist() if results.split.grouped else []
        figure, x = detector_figure(np.unique(data.y)[:100].tolist(), tested, _HEIGHT), float(_ASIDE)
        figure.update_layout(margin={"t": 60})
        ring = {"symbol": "circle-open", "size": 18, "color": theme.GREEN, "line": {"width": 3}}
        figure.add_scatter(x=[0], y=[event.true], mode="markers", marker=ring, name="true")
    else:
        figure, x = result_figures.parity(results, events.held, _HEIGHT), event.true
    below, above = event.reach or (0, 0)
    figure.add_scatter(
        x=[x],
        y=[event.predicted],
        error_y={"array": [above], "arrayminus": [below], "thickness": 3, "width": 7},
        mode="markers",
        marker={"symbol": "star", "size": 16, "color": theme.RED},
        name="reconstructed" + f", {LEVEL:.0%} interval" * (event.half_width is not None),
        hoverinfo="y",
    )
    return figure


def among_its_peers(results: Results, events: Events, event: Event) -> go.Figure:
    residuals = events.peer_residuals(event)
    peers = "events at this position" if events.group_names else "events"
    figure = theme.figure(error_title(results, "reconstructed − true"), peers, 270)
    if len(residuals):
        low, high = np.percentile(residuals, [0.2, 99.8])
        margin = 1e-9 * abs(high)  # An exact law leaves residuals that differ only by rounding.
        counts, edges = np.histogram(residuals, 40, (low - margin, high + margin))
        figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, marker_color=theme.SKY)
    if np.isfinite(event.predicted):
        figure.add_vline(
            event.predicted - event.true,
            line={"color": theme.RED},
            annotation_text="this event",
            annotation_position="top",
        )
    return figure.update_layout(bargap=0.05)
