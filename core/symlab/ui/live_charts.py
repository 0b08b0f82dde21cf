"""Line figures that change in place. Streamlit builds a Plotly chart anew at each change, which flickers."""

import html
import math
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from symlab.figures import theme

_LEGIBLE = {"nameTextStyle": {"fontSize": 14}, "axisLabel": {"fontSize": 13}}


def show_live(figure: go.Figure, key: str) -> None:
    """Draw a figure of lines and markers with ECharts."""
    layout = figure.layout
    chart = {
        "animation": False,
        "color": list(theme.PALETTE),
        "grid": {"left": 4, "right": 8, "top": 44, "bottom": 4},
        "legend": {"top": 0, "itemWidth": 14, "itemHeight": 10},
        "tooltip": {"show": False},
        "xAxis": _axis(layout.xaxis, gap=26) | {"minInterval": 1, "splitLine": {"show": False}},
        "yAxis": _axis(layout.yaxis, gap=42) | _ticks([y for trace in figure.data for y in trace.y]),
        "series": [_series(trace, logarithmic=layout.yaxis.type == "log") for trace in figure.data],
    }
    st.echarts_chart(chart, height=layout.height, key=key, renderer="svg")


def _axis(axis: Any, gap: int) -> dict[str, Any]:
    scale = {"type": "log"} if axis.type == "log" else {"type": "value", "scale": True}
    return {
        "name": html.unescape(axis.title.text),
        "nameLocation": "middle",
        "nameGap": gap,
        **_LEGIBLE,
        **scale,
    }


def _ticks(values: Sequence[float]) -> dict[str, Any]:
    """Keep counts whole, and save a narrow logarithmic axis from spanning whole decades."""
    if all(isinstance(value, int) for value in values):
        return {"minInterval": 1}
    return {"logBase": 2} if min(values) >= 0.25 and max(values) <= 64 else {}


def _series(trace: go.Scatter, logarithmic: bool) -> dict[str, Any]:
    pairs = zip(trace.x, trace.y, strict=True)
    series = {
        "type": "line",
        "name": html.unescape(trace.name),
        "data": [[float(x), float(y)] for x, y in pairs if math.isfinite(y) and (y > 0 or not logarithmic)],
        "step": "end" if trace.line.shape == "hv" else False,
        "showSymbol": "markers" in trace.mode,
        "symbol": "diamond" if trace.marker.symbol else "circle",
        "symbolSize": trace.marker.size or 6,
    }
    colour = trace.line.color or trace.marker.color
    return series | ({"color": colour} if colour else {})
