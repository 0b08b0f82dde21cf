"""One palette, after Okabe and Ito's colours for colour-blind readers, and one way to show a figure."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st

BLUE, ORANGE, GREEN, PINK, SKY, RED, YELLOW, GREY = PALETTE = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#C9B400",
    "#8C8C8C",
)
# What a colour means, on every page.
TRAINING, VALIDATION, TEST, LINEAR, PUBLISHED = SKY, BLUE, ORANGE, GREY, PINK
DIVERGING = "RdBu_r"


def figure(x: str = "", y: str = "", height: int = 340, **layout: Any) -> go.Figure:
    """Return an empty figure with these axis titles, which must already be safe (see `text.in_figure`)."""
    base = {
        # Without a template a figure is built several times faster, and Streamlit themes it all the same.
        "template": "none",
        "height": height,
        "colorway": PALETTE,
        "margin": {"l": 10, "r": 10, "t": 30, "b": 10},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0, "itemsizing": "constant"},
        "xaxis": {"title": {"text": x}, "exponentformat": "power", "automargin": True, "zeroline": False},
        "yaxis": {"title": {"text": y}, "exponentformat": "power", "automargin": True, "zeroline": False},
    }
    result = go.Figure(layout=base)
    return result.update_layout(**layout) if layout else result


def show(chart: go.Figure, key: str | None = None, **options: Any) -> Any:
    """Draw a figure. `options` go to `st.plotly_chart`."""
    buttons = [["toImage", "zoom2d", "pan2d", "autoScale2d", "resetScale2d"]]
    config = {"displaylogo": False, "modeBarButtons": buttons, "toImageButtonOptions": {"format": "svg"}}
    return st.plotly_chart(chart, key=key, config=config, **options)
