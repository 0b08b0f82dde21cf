"""One palette, after Okabe and Ito's colours for colour-blind readers, and an empty figure in it."""

from collections.abc import Iterable
from typing import Any

import plotly.graph_objects as go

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

_CLEAR, _FAINT = "rgba(0,0,0,0)", "rgba(140,140,140,0.22)"


def axis(title: str = "", **more: Any) -> dict[str, Any]:
    """Return the layout of an axis. Its title must already be safe (see `text.in_figure`)."""
    return {
        "title": {"text": title, "font": {"size": 14}, "standoff": 8},
        "exponentformat": "power",
        "automargin": True,
        "zeroline": False,
        "gridcolor": _FAINT,
        "ticklabelstandoff": 4,
        **more,
    }


def room_for(labels: Iterable[str]) -> int:
    """Return a margin that holds these tick labels. Plotly makes its own room for very long ones."""
    return 16 + 7 * min(20, max(map(len, labels), default=0))


def figure(x: str = "", y: str = "", height: int = 340, **layout: Any) -> go.Figure:
    """Return an empty figure with these axis titles, for a light or a dark page."""
    base = {
        # Without a template a figure is built several times faster.
        "template": "none",
        "height": height,
        "colorway": PALETTE,
        "font": {"family": '"Source Sans", system-ui, sans-serif', "size": 13},
        "paper_bgcolor": _CLEAR,
        "plot_bgcolor": _CLEAR,
        "modebar": {"bgcolor": _CLEAR, "color": GREY, "activecolor": SKY},
        # Room for the usual labels and legend. Where Plotly has to widen a margin, it draws everything again.
        "margin": {"l": 66, "r": 16, "t": 42, "b": 52},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.0, "x": 0, "itemsizing": "constant"},
        "xaxis": axis(x, showgrid=False),
        "yaxis": axis(y),
    }
    result = go.Figure(layout=base)
    return result.update_layout(**layout) if layout else result
