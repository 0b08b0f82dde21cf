"""The one way to show a figure on a page."""

from typing import Any

import plotly.graph_objects as go
import streamlit as st


class _DrawnOnce(go.Figure):
    """A figure in the form that the browser draws only once.

    Streamlit hands each chart to Plotly twice, as copies. Plotly sees that they are the same only if they have
    a `datarevision`, no template and no binary arrays. The second copy of a chart that takes clicks has other modes,
    and with a `datarevision` Plotly would take its layout without working out the axes, so it gets none.
    """

    def __init__(self, chart: go.Figure, takes_clicks: bool) -> None:
        super().__init__(layout={"template": "none"})
        self._chart, self._takes_clicks = chart, takes_clicks

    def to_dict(self) -> dict[str, Any]:
        layout = self._chart.layout.to_plotly_json() | ({} if self._takes_clicks else {"datarevision": 0})
        del layout["template"]
        return {"data": [trace.to_plotly_json() for trace in self._chart.data], "layout": layout}


def show(chart: go.Figure, key: str | None = None, **options: Any) -> Any:
    """Draw a figure. `options` go to `st.plotly_chart`."""
    buttons = [["toImage", "zoom2d", "pan2d", "autoScale2d", "resetScale2d"]]
    config = {"displaylogo": False, "modeBarButtons": buttons, "toImageButtonOptions": {"format": "svg"}}
    # Streamlit's theme is a template, so style.css colours the text instead.
    return st.plotly_chart(
        _DrawnOnce(chart, "on_select" in options), key=key, theme=None, config=config, **options
    )
