"""Traces with the solution of their differential equations, for print."""

import textwrap

import numpy as np

from symlab.figures import theme
from symlab.figures.print_figure import PrintFigure, panels
from symlab.study.dynamics.result import SystemFit


def plot_traces(fit: SystemFit) -> PrintFigure:
    """Draw each measured state with the solution, and the pulls below."""
    traces, solutions = fit.traces, [fit.solution(piece, is_dense=True) for piece in fit.system.pieces]
    labels = {
        name: traces.dataset.label(column).replace("$", r"\$") for name, column in traces.columns.items()
    }
    with panels() as (figure, main, lower):
        dots = []
        for name, colour in zip(fit.measured, theme.PALETTE * 2, strict=False):
            dots += main.plot(traces.times, traces.values(name), ".", color=colour, markersize=2.5)
            lower.plot(traces.times, fit.pulls(name), ".", color=colour, markersize=2.5)
            for times, states in solutions:
                main.plot(times, states[:, fit.system.states.index(name)], color=colour, linewidth=0.9)
        reach = max(3.5, *np.abs(lower.get_ylim()))
        lower.set(xlabel=labels[traces.time], ylabel="Pull", ylim=(-reach, reach))
        main.set_ylabel(", ".join(labels[name] for name in fit.measured))
        if len(dots) > 1:
            main.legend(dots, [labels[name] for name in fit.measured], frameon=False)
        if fit.warnings:
            main.set_title(textwrap.fill(fit.verdict.replace("$", r"\$"), 70), fontsize=7, color=theme.RED)
    return figure
