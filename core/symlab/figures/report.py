"""A search as one HTML page that opens offline."""

from html import escape

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from symlab.figures import result_figures, score_tables
from symlab.figures.fit_figure import MOST_ROWS, fit_figure
from symlab.figures.parameter_table import parameter_table
from symlab.figures.text import html_table
from symlab.model import Equation
from symlab.study.analysis import printed
from symlab.study.analysis.comparison import described
from symlab.study.analysis.residuals import by_group, held_out
from symlab.study.analysis.tuning import trial_table
from symlab.study.analysis.verdict import RIVALS
from symlab.study.fits.curves import fit_plot
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.verdict import FitVerdict
from symlab.study.paper import published
from symlab.study.planning.command import repeat_command, repeat_promise
from symlab.study.results import Results
from symlab.tables import supercdms
from symlab.tables.summary import counted, overview, remarks, statistics

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 1050px; margin: 2em auto; padding: 0 1em; }
h2 { margin-top: 2em; border-bottom: 1px solid #ddd; }
table { border-collapse: collapse; margin: 1em 0; font-size: 14px; }
th, td { padding: 0.25em 0.8em; text-align: left; border: 0; border-bottom: 1px solid #e4e4e4; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f4f4f4; padding: 0.8em; }
.wide, .text-table { overflow-x: auto; } .pair { display: grid; grid-template-columns: 1fr 1fr; }
.warning { background: #fff4d6; padding: 0.6em 0.8em; }
math { font-size: 17px; } mtd { padding-block: 0.2em; }
"""
_MOST_TRIALS = 50
_FIGURE_OPTIONS = {"full_html": False, "include_plotlyjs": False, "config": {"displaylogo": False}}


def html_report(results: Results) -> str:
    run = results.run
    sections = {
        "Scores": _scores(results),
        "Equations": _equations(results),
        "Folds of the best trial": _folds(results),
        "Data": _data(results),
        "Settings": _settings(results),
        "To repeat this run": f"<p>{repeat_promise(results)}</p><pre>{escape(repeat_command(results))}</pre>",
        "Sources": _sources(results),
    }
    title = escape(run.name) + " (simulated data)" * (results.dataset.kind == "simulated")
    body = "".join(f"<h2>{heading}</h2>{content}" for heading, content in sections.items())
    return (
        f'<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
        f'<link rel="icon" href="data:,"><script>{get_plotlyjs()}</script></head><body><h1>{title}</h1>'
        + _paragraph(f"Run {run.id} on {results.dataset.name}, {run.state}, by symlab {run.version}.")
        + _paragraph(results.split.description)
        + "".join(f'<p class="warning">{escape(warning)}</p>' for warning in results.warnings)
        + _paragraph(results.verdict) * (not results.warnings)
        + f"{body}</body></html>"
    )


def _paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def _pair(*figures: go.Figure) -> str:
    return f'<div class="pair">{"".join(figure.to_html(**_FIGURE_OPTIONS) for figure in figures)}</div>'


def _scores(results: Results) -> str:
    held = held_out(results)
    parts = [
        html_table(score_tables.model_scores(results)),
        _paragraph(score_tables.ABOUT_LIKELIHOOD) * results.by_likelihood,
        _pair(
            result_figures.parity(results, held),
            result_figures.residuals(results, held, results.dataset.target),
        ),
        _paragraph(result_figures.ABOUT_PARITY),
    ]
    if held.groups is not None:
        groups = by_group(results, held)
        parts.append(
            _pair(*(result_figures.group_errors(results, groups, q) for q in ("bias", "resolution")))
        )
        parts.append(html_table(score_tables.group_scores(results, groups)))
    return "".join(parts)


def _fit(results: Results, good: Goodness) -> str:
    parts = []
    if len(parameters := parameter_table(good.model)):
        symbolic = results.equations[0].typeset(results.dataset.target, symbols=True)
        parts += [f'<div class="wide">{symbolic.mathml()}</div>', html_table(parameters)]
    parts += map(_paragraph, [FitVerdict(good).summary, *results.remarks()])
    if not results.is_scan:
        parts.append(fit_figure(plot := fit_plot(good, most_rows=MOST_ROWS)).to_html(**_FIGURE_OPTIONS))
        parts.append(_paragraph(plot.caption()))
    if results.rivals:
        parts.append(_paragraph(RIVALS))
        parts += (f"<pre>{escape(rival.formula(digits=4))}</pre>" for rival in results.rivals)
    return "".join(parts)


def _printed(results: Results, equation: Equation) -> str:
    data = results.dataset
    shown, digits = printed.as_printed(equation, data, results.is_evolved)
    typesets = [shown.typeset(data.target, digits=digits)]
    typesets += (
        Equation(column.program, column.sources).typeset(column.name, digits=None)
        for column in printed.derived_columns(shown, data)
    )
    return "".join(f'<div class="wide">{typeset.mathml()}</div>' for typeset in typesets)


def _equations(results: Results) -> str:
    front = f"<h3>The best equation at each size</h3>{html_table(score_tables.front_table(results))}"
    if results.found_nothing:
        return _paragraph(results.failure) + front
    parts = [_paragraph(results.origin)]
    for index, equation in enumerate(results.equations, start=1):
        parts += [
            f"<h3>Equation {index}, {counted(equation.nodes, 'node')}</h3>",
            _printed(results, equation),
            f"<details><summary>As text, in raw values</summary><pre>{escape(equation.formula())}</pre></details>",
        ]
    parts += [_fit(results, results.goodness) if results.goodness else "", front]
    parts.append("<h3>On the entire dataset, which includes training rows</h3>")
    return "".join(parts) + html_table(score_tables.member_scores(results, np.ones_like(results.fitted)))


def _folds(results: Results) -> str:
    best = results.best
    tables = {
        score_tables.part_title(results, best, part): score_tables.fold_scores(results, best, part)
        for part in score_tables.PARTS
        if getattr(best.scored_fits[0], part)
    }
    tables["Length and depth"] = score_tables.fold_sizes(best)
    return "".join(f"<h3>{title}</h3>{html_table(table)}" for title, table in tables.items())


def _data(results: Results) -> str:
    data = results.dataset
    sentences = [overview(data), *remarks(data), f"Content hash: {results.run.dataset}."]
    return "".join(map(_paragraph, sentences)) + html_table(
        statistics(data).rename(index=data.label).reset_index(names="column")
    )


def _settings(results: Results) -> str:
    settings = pd.DataFrame(
        [item for item in described(results.settings).items() if item[1]], columns=["setting", "value"]
    )
    trials = trial_table(results.ranked[:_MOST_TRIALS])
    return (
        html_table(settings) + "<h3>The best trials, with their validation scores</h3>" + html_table(trials)
    )


def _sources(results: Results) -> str:
    sources = [f"Cross-validated search after {published.CITATION}"]
    if results.dataset.kind == supercdms.NAME:
        sources.append(f"Data: {supercdms.entry().credit} DOI {supercdms.entry().doi}.")
    return "".join(map(_paragraph, sources))
