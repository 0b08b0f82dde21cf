"""Figures of a run's trials, from `tuning.trial_table`. Error bars show the noise from fold to fold."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.figures.search_figures import log_if_wide
from symlab.figures.text import in_figure

_STYLES = {
    "complete": (theme.VALIDATION, "circle"),
    "pruned": (theme.GREY, "x"),
    "partial": (theme.GREY, "circle-open"),
}


def error_against(
    table: pd.DataFrame, column: str, title: str, label: str = "", log: bool = False
) -> go.Figure:
    """Draw each trial's error. Trials in the shaded band are within the noise of the best."""
    figure = theme.figure(label or column, title, 280, showlegend=table["state"].nunique() > 1)
    for state, (colour, symbol) in _STYLES.items():
        rows = table[(table["state"] == state) & table["rmse"].notna()]
        if len(rows):
            figure.add_scatter(
                x=rows[column],
                y=rows["rmse"],
                error_y={"array": rows["noise"], "thickness": 1, "width": 0},
                mode="markers",
                marker={"color": colour, "symbol": symbol, "size": 8},
                name=state,
                text=[f"trial {number}" for number in rows["trial"]],
            )
    complete = table[table["state"] == "complete"]
    if len(complete):
        best = complete.loc[complete["rmse"].idxmin()]
        figure.add_hrect(
            best["rmse"], best["rmse"] + best["noise"], fillcolor=theme.SKY, opacity=0.2, line_width=0
        )
    if log:  # Plotly would label every digit of each decade.
        ticks = sorted({float(f"{x:.2g}") for x in np.geomspace(table[column].min(), table[column].max(), 3)})
        figure.update_xaxes(type="log", tickvals=ticks, ticktext=[f"{tick:g}" for tick in ticks])
    return log_if_wide(figure.update_xaxes(nticks=4, tickangle=0))


def history(table: pd.DataFrame, title: str) -> go.Figure:
    figure = error_against(table, "trial", title)
    complete = table[table["state"] == "complete"]
    line = {"color": theme.RED, "shape": "hv"}
    figure.add_scatter(
        x=complete["trial"], y=complete["rmse"].cummin(), name="best so far", mode="lines", line=line
    )
    return figure.update_layout(showlegend=True).update_xaxes(dtick=max(1, len(table) // 8))


def importance_bars(shares: Mapping[str, float]) -> go.Figure:
    figure = theme.figure(
        "importance", height=max(280, 60 + 20 * len(shares)), margin={"l": theme.room_for(shares)}
    )
    figure.add_bar(x=list(shares.values()), y=list(shares), orientation="h", marker_color=theme.BLUE)
    return figure.update_yaxes(autorange="reversed")


def parallel_coordinates(table: pd.DataFrame, logarithmic: Mapping[str, bool]) -> go.Figure:
    """Draw a line for each trial across its hyperparameters, with the best quarter in colour.

    Plotly's own parallel coordinates need WebGL, which a remote desktop may lack.
    """
    rows = table[table["state"] == "complete"].sort_values("rmse", ascending=False)
    columns = {**logarithmic, "rmse": True}
    heights = np.column_stack([_heights(rows[name], log) for name, log in columns.items()])
    figure = theme.figure(height=420)
    first_best = len(rows) - max(1, len(rows) // 4)
    for place, trial in enumerate(rows.to_dict("records")):
        best = place >= first_best
        figure.add_scatter(
            x=[name.replace("rmse", "validation RMSE") for name in columns],
            y=heights[place],
            mode="lines+markers",
            line={"color": theme.BLUE if best else theme.GREY, "width": 2.5 if best else 1},
            opacity=1 if best else 0.45,
            name="best quarter" if best else "others",
            legendgroup=str(best),
            showlegend=place in (0, first_best),
            hovertext=[f"trial {trial['trial']}: {_short(trial[name])}" for name in columns],
            hoverinfo="text",
        )
    for place, name in enumerate(columns):
        for height, value in ((-0.06, rows[name].min()), (1.06, rows[name].max())):
            figure.add_annotation(x=place, y=height, text=_short(value), showarrow=False, font_size=11)
    return figure.update_yaxes(visible=False, range=[-0.12, 1.12]).update_xaxes(showgrid=True)


def _short(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.3g}"


def _heights(values: pd.Series, log: bool) -> np.ndarray:
    numbers = (
        values.to_numpy(float) if pd.api.types.is_numeric_dtype(values) else values.factorize(sort=True)[0]
    )
    numbers = np.log(numbers) if log and (numbers > 0).all() else numbers
    return (numbers - numbers.min()) / (np.ptp(numbers) or 1)


def best_so_far(tables: Sequence[tuple[str, pd.DataFrame]], title: str) -> go.Figure:
    """Draw each run's best error against the time that its fits have taken."""
    figure = theme.figure("seconds of fitting", title, 300, showlegend=True)
    for name, table in tables:
        errors = table["rmse"].where(table["state"] == "complete").cummin().ffill()
        figure.add_scatter(
            x=table["seconds"].cumsum(), y=errors, name=in_figure(name), line_shape="hv", mode="lines+markers"
        )
    return log_if_wide(figure)
