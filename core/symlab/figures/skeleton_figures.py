"""A variable's sets, with a fitted skeleton over them."""

import numpy as np
import plotly.graph_objects as go

from symlab.figures import theme
from symlab.figures.text import axis_title, in_figure
from symlab.skeletons.ranking import ScoredSkeleton
from symlab.skeletons.sets import Sets
from symlab.tables.dataset import Dataset

_NAMED_IN_A_HOVER = 6


def sets_figure(
    dataset: Dataset, column: str, sets: Sets, candidate: ScoredSkeleton | None, count: int
) -> go.Figure:
    """Return `count` sets as points, each with the candidate's fit to it as a line."""
    figure = theme.figure(axis_title(dataset, column), axis_title(dataset, dataset.target), 360)
    fitted = sets.values(candidate.fitted) if candidate else None
    for index, (x, y) in enumerate(sets.pairs()[:count]):
        colour = theme.PALETTE[index % len(theme.PALETTE)]
        name = (
            in_figure(f"{dataset.group} = {sets.groups[index]}") if sets.are_measured else f"set {index + 1}"
        )
        others = zip(sets.columns or dataset.features, sets.anchors[index], strict=True)
        fixed = [f"{in_figure(other)} = {value:.4g}" for other, value in others if other != column]
        figure.add_scatter(
            x=x,
            y=y,
            mode="markers",
            marker={"color": colour, "size": 5, "opacity": 0.55},
            name=name,
            legendgroup=name,
            hovertemplate="<br>".join(["%{x:.4g}, %{y:.4g}", *fixed[:_NAMED_IN_A_HOVER]]),
        )
        if fitted is not None:
            figure.add_scatter(
                x=x,
                y=fitted[index, np.isfinite(sets.y[index])],
                mode="lines",
                line={"color": colour, "width": 1.5},
                legendgroup=name,
                showlegend=False,
                hoverinfo="skip",
            )
    return figure
