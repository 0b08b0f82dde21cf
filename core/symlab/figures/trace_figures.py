"""Traces in time beside the solution of their differential equations, and the phase portrait."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go

from symlab.arrays import Floats
from symlab.figures import theme
from symlab.figures.text import axis_title, in_figure
from symlab.study.dynamics.result import SystemFit

_HEIGHT, _MOST_ROWS = 430, 2000
# The times and states of a solution from starting values that the user has moved.
Moved = tuple[Floats, Floats] | None


def traces(fit: SystemFit, moved: Moved = None) -> go.Figure:
    """Draw each measured state with the solution, and the pulls below."""
    rows, (times, states) = _some_rows(fit), _joined(fit)
    unit = (
        "" if len(set(map(fit.system.units.get, fit.measured))) > 1 else fit.system.units.get(fit.measured[0])
    )
    title = in_figure(", ".join(fit.measured) + (f" [{unit}]" if unit else ""))
    figure = theme.figure(_title(fit, fit.system.time), title, _HEIGHT, showlegend=len(fit.measured) > 1)
    for name, colour in zip(fit.measured, theme.PALETTE * 2, strict=False):
        place, dots = fit.system.states.index(name), _dots(colour, len(rows)) | {"x": fit.traces.times[rows]}
        figure.add_scatter(y=fit.traces.values(name)[rows], name=in_figure(name), **dots)
        figure.add_scatter(y=fit.pulls(name)[rows], yaxis="y2", showlegend=False, **dots)
        figure.add_scatter(x=times, y=states[:, place], **_line(colour))
        if moved:
            figure.add_scatter(x=moved[0], y=moved[1][:, place], **_line(colour, "dash"))
    pulls = theme.axis("pull", domain=[0, 0.2], zeroline=True)
    return figure.update_layout(xaxis={"anchor": "y2"}, yaxis={"domain": [0.26, 1]}, yaxis2=pulls)


def phase_portrait(fit: SystemFit, across: str, up: str, moved: Moved = None) -> go.Figure:
    """Draw one state against another, with the rows if both are measured."""
    figure = theme.figure(_title(fit, across), _title(fit, up), _HEIGHT, showlegend=False)
    rows, x, y = _some_rows(fit), *map(fit.system.states.index, (across, up))
    if {across, up} <= set(fit.measured):
        measured = {"x": fit.traces.values(across)[rows], "y": fit.traces.values(up)[rows]}
        figure.add_scatter(**measured, **_dots(theme.GREY, len(rows)))
    for solution, look in ((_joined(fit), _line(theme.BLUE)), (moved, _line(theme.RED, "dash"))):
        if solution:
            figure.add_scatter(x=solution[1][:, x], y=solution[1][:, y], **look)
    return figure


def _joined(fit: SystemFit) -> tuple[Floats, Floats]:
    """Return the solution on all pieces as one line, with a gap after each."""
    pieces = [np.column_stack(fit.solution(piece, is_dense=True)) for piece in fit.system.pieces]
    whole = np.vstack([part for piece in pieces for part in (piece, piece[:1] * np.nan)])
    return whole[:, 0], whole[:, 1:]


def _some_rows(fit: SystemFit) -> np.ndarray:
    return np.arange(len(fit.traces.rows))[:: len(fit.traces.rows) // _MOST_ROWS + 1]


def _title(fit: SystemFit, name: str) -> str:
    column = fit.traces.columns.get(name)
    return axis_title(fit.traces.dataset, column) if column else in_figure(name)


def _dots(colour: str, count: int) -> dict[str, object]:
    return {"mode": "markers", "marker": {"color": colour, "size": 6 if count < 100 else 4, "opacity": 0.7}}


def _line(colour: str, dash: str = "solid") -> Mapping[str, object]:
    return {"mode": "lines", "line": {"color": colour, "dash": dash, "width": 1.8}, "showlegend": False}
