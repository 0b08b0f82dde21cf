"""Figures of one equation: its terms, its curves and its tree."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from symlab.expression.operators import OPERATORS
from symlab.expression.printing.text import number_text
from symlab.expression.program import Program, Variable
from symlab.expression.terms import sum_of, summands
from symlab.figures import theme
from symlab.figures.text import axis_title
from symlab.study.workbench.insight import Curve
from symlab.tables.dataset import Dataset

MOST_TREE_NODES = 80
_POINTS_A_CURVE = 300
_CURVES_A_ROW = 3
_PALE = "#DDDDDD"
_SIGNS = {"add": "+", "sub": "+", "mul": "×", "div": "÷", "pow": "^", "neg": "−", "square": "( )²"}


def curves_figure(curves: Mapping[str, Curve], dataset: Dataset) -> go.Figure:
    """Draw a panel for each variable, all on one scale, so that a steeper curve is a stronger variable."""
    rows = math.ceil(len(curves) / _CURVES_A_ROW)
    grid = {"rows": rows, "columns": min(len(curves), _CURVES_A_ROW), "pattern": "independent"}
    layout: dict[str, Any] = {
        "grid": {**grid, "ygap": 0.3, "xgap": 0.18},
        "showlegend": False,
        "margin": {"t": 10, "r": 30, "b": 60},
    }
    values = np.concatenate([curve.points for curve in curves.values()])
    low, high = (
        np.percentile(values[np.isfinite(values)], [0.1, 99.9]) if np.isfinite(values).any() else (0, 1)
    )
    margin, traces = 0.1 * (high - low) or 1.0, []
    for panel, (column, curve) in enumerate(curves.items()):
        suffix = str(panel + 1) if panel else ""
        axes = {"type": "scatter", "xaxis": f"x{suffix}", "yaxis": f"y{suffix}"}
        inside = np.flatnonzero((curve.x >= curve.grid[0]) & (curve.x <= curve.grid[-1]))
        some = np.random.default_rng(0).permutation(inside)[:_POINTS_A_CURVE]
        marker = {"color": theme.SKY, "size": 4, "opacity": 0.45}
        traces += [
            {
                **axes,
                "x": curve.x[some],
                "y": curve.points[some],
                "mode": "markers",
                "marker": marker,
                "name": "rows",
            },
            {
                **axes,
                "x": curve.grid,
                "y": curve.values,
                "mode": "lines",
                "line": {"color": theme.RED},
                "name": "curve",
            },
        ]
        y_title = "" if panel % _CURVES_A_ROW else axis_title(dataset, dataset.target)
        layout[f"xaxis{suffix}"] = theme.axis(axis_title(dataset, column), nticks=4, showgrid=False)
        layout[f"yaxis{suffix}"] = theme.axis(y_title, nticks=5, range=[low - margin, high + margin])
    return theme.figure(height=60 + 240 * rows, **layout).add_traces(traces)


def tree_dot(program: Program, names: Sequence[str]) -> str:
    """Return the tree in Graphviz's language, root at the left. A chain of + and - is one sum."""
    lines = [
        "digraph { rankdir=LR; bgcolor=transparent; nodesep=0.08; ranksep=0.35; ordering=out",
        'node [shape=box style="filled,rounded" fontname=Helvetica fontsize=12 height=0.28 width=0.3 penwidth=0]',
        f'edge [arrowhead=none color="{theme.GREY}"]',
    ]
    queue = [program]
    for number, part in enumerate(queue):
        summed = part.postfix[-1] in ("add", "sub")
        operands = summands(part) if summed else [(False, argument) for argument in part.arguments()]
        folded = number > 0 and len(queue) + len(operands) > MOST_TREE_NODES and bool(operands)
        label, fill, ink = (f"… {part.nodes} nodes", _PALE, "black") if folded else _look(part, names)
        text = html.escape("".join(c if c.isprintable() else " " for c in label)).replace("\\", "\\\\")
        lines.append(f'{number} [label="{text}" fillcolor="{fill}" fontcolor={ink}]')
        for subtracted, operand in () if folded else _at_most(operands, MOST_TREE_NODES // 2):
            lines.append(f"{number} -> {len(queue)}")
            queue.append(Program.apply("neg", operand) if subtracted else operand)
    return "\n".join([*lines, "}"])


def _at_most(operands: list[tuple[bool, Program]], count: int) -> list[tuple[bool, Program]]:
    """Return a long sum's first operands, and the others as one."""
    rest = [
        Program.apply("neg", operand) if subtracted else operand for subtracted, operand in operands[count:]
    ]
    return [*operands[:count], (False, sum_of(rest))] if rest else operands


def _look(program: Program, names: Sequence[str]) -> tuple[str, str, str]:
    """Return the root's label, its fill and its ink."""
    root = program.postfix[-1]
    if isinstance(root, Variable):
        return names[root.index], theme.SKY, "black"
    if not isinstance(root, str):
        return number_text(root, 4), _PALE, "black"
    return (
        (root, theme.ORANGE, "black")
        if OPERATORS[root].protects
        else (_SIGNS.get(root, root), theme.BLUE, "white")
    )
