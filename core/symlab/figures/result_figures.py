"""Figures of a finished search."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from symlab.arrays import Floats
from symlab.figures import theme
from symlab.figures.parity import GUIDE, Parts, add_clouds, frame_the_bulk, parity_figure
from symlab.figures.score_tables import PARTS, published_beside
from symlab.figures.search_figures import error_title
from symlab.figures.text import axis_title, in_figure, number
from symlab.study.analysis.residuals import HeldOut
from symlab.study.results import Results
from symlab.study.scoring.scores import heading
from symlab.study.storage.records import Trial

ABOUT_PARITY = (
    "No point was fitted by the equation that predicts it. Dots are a sample of the rows; where the "
    "true values repeat, a marker and a bar give the median and the central 68%."
)
COLOURS = {"training": theme.TRAINING, "validation": theme.VALIDATION, "test": theme.TEST}
_MOST_OUTLIERS = 200


def _part_name(results: Results, part: str) -> str:
    if results.split.grouped:
        return {"validation": "left-out groups", "test": "test groups"}[part]
    return f"{part} rows"


def _parts(results: Results, held: HeldOut) -> Parts:
    return {_part_name(results, part): (rows, COLOURS[part]) for part, rows in held.parts.items()}


def parity(results: Results, held: HeldOut, height: int = 400) -> go.Figure:
    data = results.dataset
    y, predicted = (np.where(results.wild, np.nan, values) for values in (data.y, held.predicted))
    figure = parity_figure(data.label(data.target), y, predicted, _parts(results, held), height)
    return _with_outliers(figure, results, data.y, held.predicted)


def residuals(results: Results, held: HeldOut, column: str, height: int = 400) -> go.Figure:
    figure = theme.figure(
        axis_title(results.dataset, column), error_title(results, "predicted − true"), height
    )
    figure.add_hline(0, line=GUIDE)
    x, tame = results.dataset.numbers(column), np.where(results.wild, np.nan, held.residuals)
    add_clouds(figure, np.where(results.wild, np.nan, x), tame, _parts(results, held))
    frame_the_bulk(figure, tame, np.zeros(1))
    return _with_outliers(figure, results, x, held.residuals)


def _with_outliers(figure: go.Figure, results: Results, x: Floats, y: Floats) -> go.Figure:
    """Mark each outlier with a cross, which stands at the edge if it lies beyond the other rows."""
    rows, good = np.flatnonzero(results.wild)[:_MOST_OUTLIERS], results.goodness
    if good and len(rows):
        others = x[~results.wild]
        figure.add_scatter(
            x=np.clip(x[rows], np.nanmin(others), np.nanmax(others)),
            y=np.clip(y[rows], *(figure.layout.yaxis.range or (-np.inf, np.inf))),
            mode="markers",
            marker={"symbol": "x", "size": 10, "color": theme.RED},
            name="outlier, at the edge if beyond",
            text=[in_figure(f"{good.place(row)}: ({x[row]:.4g}, {y[row]:.4g})") for row in rows],
            hoverinfo="text",
            cliponaxis=False,
        )
    return figure


def fold_bars(results: Results, trial: Trial, metric: str) -> go.Figure:
    figure = theme.figure(
        "fold", in_figure(heading(metric, results.dataset.unit, results.validation.is_weighted)), 280
    )
    figure.update_layout(legend_x=-0.2, margin={"l": 72, "r": 4})
    folds = [str(fit.key.fold + 1) for fit in trial.scored_fits]
    for part in PARTS:
        scores = [getattr(fit, part) for fit in trial.scored_fits]
        if all(scores) and not (metric == "r2" and part == "validation" and results.split.grouped):
            values = [getattr(score, metric) for score in scores]
            if metric == "r2":  # Bars from zero would hide the differences near 1.
                figure.add_scatter(
                    x=folds, y=values, name=part, mode="markers", marker={"color": COLOURS[part], "size": 10}
                )
            else:
                figure.add_bar(x=folds, y=values, name=part, marker_color=COLOURS[part])
    return figure.update_xaxes(type="category")


def group_errors(results: Results, groups: pd.DataFrame, quantity: str) -> go.Figure:
    """Draw each group's "bias" or "resolution". An open diamond marks extrapolation."""
    data = results.dataset
    is_named = data.group not in (None, data.target)
    title = axis_title(data, data.group if data.group and is_named else data.target)
    figure = theme.figure(title, error_title(results, quantity), 320, margin={"t": 60})
    if is_named:
        figure.update_xaxes(type="category", categoryarray=[in_figure(name) for name in groups["group"]])
    figure.add_hline(0, line=GUIDE)
    for (part, end), rows in groups.groupby(["part", "extrapolated"]):
        marker = {"color": COLOURS[part], "size": 11, "symbol": "diamond-open" if end else "circle"}
        figure.add_scatter(
            x=[in_figure(name) for name in rows["group"]] if is_named else rows["level"],
            y=rows[quantity],
            error_y={"array": rows[f"{quantity}_error"]},
            mode="markers",
            marker=marker | {"line": {"width": 2 * end}},
            name=(part if results.split.grouped else f"{part} rows of seen groups") + ", extrapolated" * end,
            text=[in_figure(name) for name in rows["group"]],
            showlegend=True,
        )
    return figure


def group_histograms(results: Results, held: HeldOut, groups: pd.DataFrame) -> go.Figure:
    """Draw each group's residuals as a histogram, one above the other."""
    title = in_figure(results.dataset.group or results.dataset.label(results.dataset.target))
    figure = theme.figure(
        error_title(results, "predicted − true"),
        title,
        100 + 30 * len(groups),
        showlegend=False,
        margin={"l": 90, "t": 10},
    )
    reach = np.nanpercentile(np.abs(held.residuals), 99.5) or 1.0
    edges = np.linspace(-reach, reach, 71)
    for place, group in enumerate(groups.to_dict("records")):
        counts = np.histogram(
            held.residuals[(held.groups == group["label"]) & held.parts[group["part"]]], edges
        )[0]
        # One filled outline is drawn much faster than a bar for each bin.
        outline = np.r_[0, counts.repeat(2), 0]
        figure.add_scatter(
            x=edges.repeat(2),
            y=place + 0.9 * outline / max(1, counts.max()),
            mode="lines",
            line={"color": COLOURS[group["part"]], "width": 0},
            fill="toself",
            fillcolor=COLOURS[group["part"]],
            customdata=outline,
            hoveron="points",
            hovertemplate="%{x:.3g}: %{customdata} rows<extra></extra>",
        )
    figure.add_vline(0, line=GUIDE)
    names = [in_figure(name) for name in groups["group"]]
    return figure.update_yaxes(tickvals=list(range(len(groups))), ticktext=names)


def importance(results: Results, table: pd.DataFrame) -> go.Figure:
    top = table.head(20)
    figure = theme.figure(
        error_title(results, "rise in validation RMSE when shuffled"), height=110 + 24 * len(top)
    )
    names = [in_figure(str(name)) for name in top.index]
    folds = len(results.best.scored_fits)
    figure.add_bar(
        y=names,
        x=top["rise"],
        error_x={"array": top["spread"], "color": theme.GREY},
        orientation="h",
        marker_color=theme.BLUE,
    )
    labels = [f"{name} ({used}/{folds})" for name, used in zip(names, top["folds"], strict=True)]
    figure.update_layout(margin={"l": theme.room_for(labels), "t": 10})
    return figure.update_yaxes(type="category", autorange="reversed", tickvals=names, ticktext=labels)


def split_bars(results: Results, errors: Mapping[str, Mapping[str, float]]) -> go.Figure:
    """Draw each model's test RMSE under the random split beside the one on unseen groups."""
    figure = theme.figure("", error_title(results, "test RMSE"), 380)
    for (title, by_model), colour in zip(errors.items(), (theme.SKY, theme.TEST), strict=True):
        _add_labelled_bars(figure, title, colour, by_model)
    return figure.update_xaxes(
        categoryorder="array", categoryarray=["symlab", "linear regression", "extra trees"]
    )


def against_peers(results: Results, height: int) -> go.Figure:
    """Draw the RMSE on the test positions and on the left-out ones, beside what others reach there."""
    held = len(results.split.held_out)
    tested, left_out = (
        f"{held} unseen test positions",
        f"{len(results.split.names) - held} left-out positions",
    )
    ours, linear = {left_out: results.validation.rmse}, {left_out: results.linear_validation.rmse}
    if results.test and results.linear.test:
        ours, linear = {tested: results.test.rmse} | ours, {tested: results.linear.test.rmse} | linear
    bars = [("symlab", theme.BLUE, ours), (results.dataset.baseline, theme.LINEAR, linear)]
    bars += [(peer.name, theme.PUBLISHED, {tested: peer.rmse}) for peer in published_beside(results)]
    figure = theme.figure("", error_title(results, "RMSE"), height)
    for name, colour, errors in bars:
        _add_labelled_bars(figure, name, colour, errors)
    # To a reader who confuses red and green, this pink is close to the grey beside it.
    return figure.update_traces(
        {"marker_pattern_shape": "/"}, lambda bar: bar.marker.color == theme.PUBLISHED
    )


def _add_labelled_bars(figure: go.Figure, name: str, colour: str, values: Mapping[str, float]) -> None:
    labels = {
        "text": [number(value) for value in values.values()],
        "textfont_size": 17,
        "textposition": "outside",
    }
    figure.add_bar(
        x=list(values), y=list(values.values()), name=name, marker_color=colour, cliponaxis=False, **labels
    )
