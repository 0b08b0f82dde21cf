"""The figure that follows the sliders. It is for ECharts, which changes a chart in place where Plotly draws it anew."""

from typing import Any

import numpy as np

from symlab.arrays import Floats
from symlab.figures import theme
from symlab.study.workbench.sliders import MovedCurve, Sliders


def slider_chart(sliders: Sliders, moved: MovedCurve) -> dict[str, Any]:
    """Return the rows, the fitted curve dashed, the moved one, and its pulls. The axes stay where they are."""
    plot, data, series = sliders.plot, sliders.fit.dataset, []
    (low, high), reach = plot.y_range(), max(2 * plot.pull_reach(), 8)
    for number, (each, curve, pulls) in enumerate(zip(plot.series, moved.curves, moved.pulls, strict=True)):
        colour = theme.PALETTE[number % len(theme.PALETTE)]
        dots = {"type": "scatter", "symbolSize": 5, "color": colour if each.label else theme.GREY}
        line = {"type": "line", "showSymbol": False, "color": colour}
        limits = (low / 10, high * 10) if plot.log_y else (2 * low - high, 2 * high - low)
        series += [
            dots | {"data": _points(each.x, each.y)},
            line
            | {
                "data": _points(each.grid, each.curve.clip(*limits)),
                "lineStyle": {"type": "dashed", "width": 1},
            },
            line | {"data": _points(each.grid, curve.clip(*limits))},
            dots | {"data": _points(each.x, pulls.clip(-reach, reach)), "xAxisIndex": 1, "yAxisIndex": 1},
        ]
    x = _axis(plot.log_x, min(s.grid[0] for s in plot.series), max(s.grid[-1] for s in plot.series))
    x["splitLine"] = {"show": False}
    return {
        "animation": False,
        "tooltip": {"show": False},
        "grid": [
            {"left": 70, "right": 12, "top": 10, "height": 270, "containLabel": False},
            {"left": 70, "right": 12, "top": 295, "height": 85, "containLabel": False},
        ],
        "xAxis": [x | {"show": False}, x | {"gridIndex": 1, "name": data.label(plot.against), "nameGap": 28}],
        "yAxis": [
            _axis(plot.log_y, low, high) | {"name": data.label(data.target) + plot.per_unit},
            _axis(False, -reach, reach) | {"gridIndex": 1, "name": "pull", "splitNumber": 2},
        ],
        "series": series,
    }


def _axis(is_log: bool, low: float, high: float) -> dict[str, Any]:
    labels = {"showMinLabel": False, "showMaxLabel": False}
    ends = {"type": "log" if is_log else "value", "min": float(low), "max": float(high)}
    return ends | {"nameLocation": "middle", "nameGap": 50, "axisLabel": labels}


def _points(x: Floats, y: Floats) -> list[list[float]]:
    return np.column_stack([x, y])[np.isfinite(y)].tolist()
