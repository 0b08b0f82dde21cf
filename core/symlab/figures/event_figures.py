"""Figures of one event."""

import numpy as np
import plotly.graph_objects as go

from symlab.figures import result_figures, theme
from symlab.figures.detector import detector_figure
from symlab.figures.search_figures import error_title
from symlab.study.analysis.events import LEVEL, Event, Events
from symlab.study.results import Results
from symlab.tables import supercdms

_HEIGHT = 480


def on_detector(results: Results, events: Events, event: Event) -> go.Figure:
    """Draw the event on the detector or, for any other table, on the parity plot."""
    data, (below, above) = results.dataset, event.reach or (0, 0)
    name = "reconstructed" + f", {LEVEL:.0%} interval" * (event.reach is not None)
    if not (supercdms.has_columns(data.frame) and data.target == supercdms.TARGET and events.group_names):
        return result_figures.parity(results, events.held, _HEIGHT).add_scatter(
            x=[event.true],
            y=[event.predicted],
            error_y={"array": [above], "arrayminus": [below], "thickness": 3, "width": 7},
            mode="markers",
            marker={"symbol": "star", "size": 16, "color": theme.RED},
            name=name,
        )
    tested = np.unique(data.y[results.rows.test]).tolist() if results.split.grouped else []
    figure = detector_figure(np.unique(data.y)[:100].tolist(), tested, _HEIGHT)
    ring = {"symbol": "circle-open", "size": 18, "color": theme.GREEN, "line": {"width": 3}}
    figure.add_scatter(x=[0], y=[event.true], mode="markers", marker=ring, name="true")
    # The model gives y alone, so its answer is a band across the detector.
    across, y = [-supercdms.RADIUS, supercdms.RADIUS], event.predicted
    figure.add_scatter(x=across, y=[y, y], mode="lines", line={"color": theme.RED}, name=name)
    if event.reach:
        figure.add_hrect(y - below, y + above, fillcolor=theme.RED, opacity=0.18, line_width=0)
    return figure.update_layout(margin={"t": 60})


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
