"""Figures of fits: their histories and their fronts."""

from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go

from symlab.engine.evolve import Fit, find_method
from symlab.engine.method import Front
from symlab.figures import theme
from symlab.figures.text import in_figure
from symlab.names import label_of
from symlab.study.analysis.fronts import marked
from symlab.study.planning.ranges import fitness_name
from symlab.study.search import Search
from symlab.study.storage.keys import FitKey

_MOST_GENERATIONS_DRAWN = 300


def error_title(search: Search, measure: str = "") -> str:
    """Return the title of an axis of errors; by default, the method's own measure on training rows."""
    return in_figure(label_of(measure or _own_measure(search), search.dataset.unit))


def _own_measure(search: Search) -> str:
    # Under a likelihood, it is the RMSE that would be as likely if the noise were constant.
    effective = "effective " * find_method(search.settings.method).uses_knowledge
    return f"{effective}training {fitness_name(search.settings)}"


def fit_name(key: FitKey) -> str:
    return "final" if key.final else f"fold {key.fold + 1}"


def histories(fits: Mapping[str, Fit], quantity: str, title: str, height: int = 250) -> go.Figure:
    """Draw one field of `Generation`, such as fitness or nodes, by generation for each fit."""
    figure = theme.figure("generation", title, height, showlegend=True, uirevision=quantity)
    for name, fit in fits.items():
        count = len(fit.history)
        shown = np.unique(np.linspace(0, count - 1, min(count, _MOST_GENERATIONS_DRAWN)).astype(int))
        values = [getattr(fit.history[index], quantity) for index in shown]
        figure.add_scatter(
            x=shown + 1, y=values, name=in_figure(name), mode="lines" if count > 1 else "markers"
        )
    if all(len(fit.history) < 10 for fit in fits.values()):
        figure.update_xaxes(dtick=1)
    return log_if_wide(figure) if quantity == "fitness" else figure


def front_figure(
    search: Search, front: Front, validation: Sequence[float] | None = None, height: int = 250
) -> go.Figure:
    """Draw a front with its pick or its knee marked. Every point carries its index in the front."""
    title, own = error_title(search), "front"
    if validation is not None:
        title, own = error_title(search, "error"), _own_measure(search)
    figure = theme.figure("nodes", title, height, showlegend=True, clickmode="event+select")
    nodes, errors = [point.equation.nodes for point in front], [point.error for point in front]
    shared = {"x": nodes, "customdata": [[index] for index in range(len(front))], "mode": "lines+markers"}
    figure.add_scatter(
        y=errors, name=own, line={"color": theme.TRAINING, "shape": "hv"}, marker_size=8, **shared
    )
    if validation is not None:
        figure.add_scatter(
            y=validation,
            name="validation RMSE",
            line={"color": theme.VALIDATION, "dash": "dot"},
            marker_size=7,
            **shared,
        )
    if front:
        at, name = marked(front)
        marker = {"symbol": "diamond", "size": 14, "color": theme.RED}
        figure.add_scatter(
            x=[nodes[at]], y=[errors[at]], customdata=[[at]], name=name, mode="markers", marker=marker
        )
    return log_if_wide(figure)


def log_if_wide(figure: go.Figure) -> go.Figure:
    """Use a logarithmic axis where the errors span more than a linear one can show."""
    values = np.array([value for trace in figure.data for value in trace.y], dtype=float)
    values = values[np.isfinite(values) & (values > 0)]
    if len(values) and values.max() > 4 * values.min():
        ticks = "D2" if values.max() < 100 * values.min() else None
        figure.update_yaxes(type="log", dtick=ticks, minorloglabels="complete")
    return figure
