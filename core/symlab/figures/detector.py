"""The face of the SuperCDMS detector as a sketch, with its phonon channels and the source positions."""

from collections.abc import Collection, Sequence

import numpy as np
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.tables.supercdms import POSITIONS, RADIUS

# Six channels of equal area: a core, three wedges and two rings. Each has its inner and outer radius as a
# share of the area, its angles, and the angle of its letter. The table has nothing from channel E.
_CHANNELS = {
    "F": (0, 1 / 6, 0, 360, 90),
    "B": (1 / 6, 4 / 6, -60, 60, 0),
    "C": (1 / 6, 4 / 6, 60, 180, 120),
    "D": (1 / 6, 4 / 6, 180, 300, 215),
    "E": (4 / 6, 5 / 6, 0, 360, 52),
    "A": (5 / 6, 1, 0, 360, 45),
}
_FILLS = {
    "F": "rgba(86,180,233,0.32)",
    "B": "rgba(86,180,233,0.14)",
    "C": "rgba(86,180,233,0.14)",
    "D": "rgba(86,180,233,0.14)",
    "E": "rgba(140,140,140,0.14)",
    "A": "rgba(86,180,233,0.32)",
}


def detector_figure(
    positions: Sequence[float] = POSITIONS, held_out: Collection[float] = (), height: int = 400
) -> go.Figure:
    """Return the detector in millimetres, with a marker at (0, y) for each position. Add traces freely."""
    chart = theme.figure("x [mm]", "y [mm]", height)
    for name, (inner, outer, start, end, letter) in _CHANNELS.items():
        radii = RADIUS * np.sqrt([inner, outer])
        chart.add_trace(_channel(name, radii[0], radii[1], start, end))
        at = radii.mean() * np.exp(1j * np.radians(letter))
        chart.add_annotation(x=at.real, y=at.imag, text=f"<b>{name}</b>", showarrow=False)
    held = [y for y in positions if np.isclose(y, list(held_out)).any()]
    rest = [y for y in positions if y not in held]
    if rest:
        chart.add_trace(
            _markers(rest, "training positions" if held else "source positions", theme.BLUE, "circle")
        )
    if held:
        chart.add_trace(_markers(held, "held out", theme.TEST, "diamond"))
    axis = {"range": [-1.04 * RADIUS, 1.04 * RADIUS], "showgrid": False, "constrain": "domain", "dtick": 25}
    return chart.update_layout(xaxis=axis, yaxis=axis | {"scaleanchor": "x"}, showlegend=True)


def _channel(name: str, inner: float, outer: float, start: float, end: float) -> go.Scatter:
    arc = np.exp(1j * np.radians(np.linspace(start, end, 121)))
    outline = np.r_[outer * arc, inner * arc[::-1], outer * arc[0]]
    is_ring = end - start == 360
    return go.Scatter(
        x=outline.real.round(2),
        y=outline.imag.round(2),
        # An outline would show the seam of a ring, whose fill and neighbours mark it well enough.
        mode="lines",
        line={"color": theme.GREY, "width": 0 if is_ring else 1},
        fill="toself",
        fillcolor=_FILLS[name],
        hoveron="fills",
        hoverinfo="text",
        text=f"channel {name}" + ", not in the table" * (name == "E"),
        showlegend=False,
    )


def _markers(positions: Sequence[float], name: str, colour: str, symbol: str) -> go.Scatter:
    return go.Scatter(
        x=[0] * len(positions),
        y=positions,
        name=name,
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": 7, "line": {"color": "white", "width": 0.6}},
        hovertemplate="y = %{y} mm<extra></extra>",
    )
