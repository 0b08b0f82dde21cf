"""A run's scores as tables of text, for the pages and the report."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from symlab.figures.text import mean_and_spread, metric_text, number, with_error
from symlab.model import Equation
from symlab.names import label_of
from symlab.study.paper import published
from symlab.study.results import Results
from symlab.study.scoring.scores import LIKELIHOOD, METRICS, Score, heading, likelihood_leads
from symlab.study.storage.records import FitRecord, Trial, combined_validation
from symlab.tables.summary import counted

PARTS = ("training", "validation", "test")
NOT_SHOWN = "–"
ABOUT_LIKELIHOOD = (
    f"The rows are not all equally precise, so R², MAE and RMSE mostly reflect a few of them. The {LIKELIHOOD} is "
    "the mean of −ln L over the rows, and weighs each fairly. Lower is better, and 0.7 less is like half the error."
)


def metric_cells(
    metrics: Mapping[str, float | None], unit: str, failed: int = 0, weighted: bool = False
) -> dict[str, str]:
    """Return a cell for each metric that is given, and one for the rows that failed if any did."""
    cells = {
        heading(name, unit, weighted): metric_text(name, metrics[name]) for name in METRICS if name in metrics
    }
    return cells | ({"rows not computable": str(failed)} if failed else {})


def score_cells(score: Score, unit: str, by_likelihood: bool = False) -> dict[str, str]:
    first = {LIKELIHOOD: metric_text("nll", score.nll)} if by_likelihood and score.nll is not None else {}
    return first | metric_cells(score.metrics(), unit, score.failed, score.is_weighted)


def leading_figure(score: Score, unit: str, by_likelihood: bool) -> tuple[str, str]:
    """Return the name and the value of the figure that stands first."""
    if by_likelihood and score.nll is not None:
        return LIKELIHOOD, metric_text("nll", score.nll)
    return heading("rmse", "", score.is_weighted), number(score.rmse, unit)


def without_outliers(score: Score, unit: str) -> str:
    """Return a few words to follow the RMSE of every row, if outliers rule it."""
    return f" ({number(score.tame_rmse, unit)} without {counted(score.wild, 'outlier')})" * bool(score.wild)


def headlines(results: Results) -> list[tuple[str, str]]:
    """Return the model's leading figure on test and on validation rows, each with the rest of its sentence."""
    unit, linear, held = results.dataset.unit, results.linear, results.split.held_out
    scored, lines = [], []
    if results.test and linear.test:
        where = counted(len(held), "unseen position") if held and results.is_scan else results.test_label
        scored.append((f" on {where}", results.test, linear.test, published_beside(results)[:1]))
    where = ", " if results.validation_label.startswith("cross") else " on "
    scored.append((where + results.validation_label, results.validation, results.linear_validation, []))
    for rows, score, rival, peers in scored:
        leads = bool(results.dataset.classes)
        (name, ours), (_, theirs) = (leading_figure(s, unit, leads) for s in (score, rival))
        rows += without_outliers(score, unit)
        if score.failed:
            rows += f"; {counted(score.failed, 'row')} not computable, scored as the mean"
        rivals = [f"{results.dataset.baseline.capitalize()}: {theirs}"]
        rivals += (f"{peer.name}: {number(peer.rmse, unit)}" for peer in peers)
        if results.by_likelihood and not leads and score.nll is not None and rival.nll is not None:
            ours_fairly, theirs_fairly = (metric_text("nll", each.nll) for each in (score, rival))
            rivals.append(
                f"Their {LIKELIHOOD}, which allows for each row's noise, is {ours_fairly} and {theirs_fairly}"
            )
        lines.append((f"{name[0].upper()}{name[1:]} {ours}", f"{rows}. {'. '.join(rivals)}."))
    return lines


def linear_cell(rmse: float, unit: str, weighted: bool = False) -> dict[str, str]:
    return {f"linear regression's {heading('rmse', unit, weighted)}": metric_text("rmse", rmse)}


def text_table(records: Sequence[Mapping[str, str]]) -> pd.DataFrame:
    """Return a table with a dash wherever a record lacks a column."""
    return pd.DataFrame(records).fillna(NOT_SHOWN)


def model_scores(results: Results) -> pd.DataFrame:
    """Return the model's scores beside linear regression's, and any published ones for this kind of split."""
    unit, linear = results.dataset.unit, results.linear
    rows = [("this model", results.validation_label, results.validation)]
    rows.append((results.dataset.baseline, "the same folds", results.linear_validation))
    if results.test and linear.test:
        rows += [
            ("this model", results.test_label, results.test),
            (results.dataset.baseline, "the same rows", linear.test),
        ]
    records = [
        {"model": name, "rows": label, **score_cells(score, unit, results.by_likelihood)}
        for name, label, score in rows
    ]
    for figure in published_beside(results):
        cells = metric_cells({name: getattr(figure, name) for name in METRICS if getattr(figure, name)}, unit)
        rows_used = "the same positions" if results.split.grouped else "their own random split"
        records.append({"model": figure.name, "rows": rows_used, **cells})
    return text_table(records)


def compared_scores(runs: Mapping[str, Results]) -> pd.DataFrame:
    """Return the score of each run's best trial, as the list of runs has it. Choosing must not look at test rows."""
    records = []
    by_likelihood = likelihood_leads(
        [score for results in runs.values() if (score := results.best.validation)]
    )
    for name, results in runs.items():
        best, unit = results.best, results.dataset.unit
        linear = results.linear.validation([fit.key.fold for fit in best.scored_fits])
        records.append(
            {
                "run": name,
                "its best trial, on": results.trial_label(best),
                **score_cells(combined_validation(best.scored_fits, best.grouped), unit, by_likelihood),
                **linear_cell(linear.rmse, unit, linear.is_weighted),
                "nodes": ", ".join(str(fit.nodes) for fit in best.scored_fits),
            }
        )
    return text_table(records)


def published_beside(results: Results) -> list[published.PublishedScore]:
    """Return the published figures that were measured on this data and this kind of split."""
    return published.figures(results.dataset, results.split) if results.test else []


def part_title(results: Results, trial: Trial, part: str) -> str:
    if part == "validation":
        return results.trial_label(trial).capitalize()
    return f"{part.capitalize()} rows, by each fold's own equation"


def fold_scores(results: Results, trial: Trial, part: str) -> pd.DataFrame:
    """Return one kind of score for each fold, with mean ± σ and linear regression's on the same folds."""
    unit, fits = results.dataset.unit, trial.scored_fits
    ours: list[Score] = [getattr(fit, part) for fit in fits]
    linear = [score for fit in fits if (score := results.linear.folds[fit.key.fold][part])]
    # A grouped fold holds so few groups that its R² means nothing.
    pooled_only = part == "validation" and results.split.grouped
    records = []
    for name in ["nll"] * likelihood_leads(ours) + list(METRICS):
        cells = {
            f"fold {fit.key.fold + 1}": metric_text(name, getattr(s, name))
            for fit, s in zip(fits, ours, strict=True)
        }
        cells["mean ± σ"] = mean_and_spread(name, [getattr(score, name) for score in ours])
        cells[results.dataset.baseline] = mean_and_spread(name, [getattr(score, name) for score in linear])
        if pooled_only:
            cells = dict.fromkeys(cells, NOT_SHOWN) if name == "r2" else cells
            cells["pooled"] = metric_text(name, getattr(trial.validation, name))
            cells["linear, pooled"] = metric_text(
                name, getattr(results.linear.validation([fit.key.fold for fit in fits]), name)
            )
        records.append({"": heading(name, unit, ours[0].is_weighted), **cells})
    if any(score.failed for score in ours):
        failed = {f"fold {fit.key.fold + 1}": str(s.failed) for fit, s in zip(fits, ours, strict=True)}
        records.append({"": "rows not computable", **failed})
    return text_table(records)


def fold_sizes(trial: Trial) -> pd.DataFrame:
    records = []
    for title, name in (
        ("length (nodes)", "nodes"),
        ("depth", "depth"),
        ("generations", "generations"),
        ("seconds", "seconds"),
    ):
        values = {f"fold {fit.key.fold + 1}": getattr(fit, name) for fit in trial.scored_fits}
        cells = {fold: f"{value:.1f}" if name == "seconds" else str(value) for fold, value in values.items()}
        records.append({"": title, **cells, "mean": f"{np.mean(list(values.values())):.1f}"})
    return text_table(records)


def member_facts(results: Results, fit: FitRecord, equation: Equation) -> str:
    """Return where one of the model's equations is from and its size, and its own score if it is one of several."""
    facts = [f"fit {fit.label}", counted(fit.nodes, "node") + " as evolved" * results.is_evolved]
    facts.append(counted(len(equation.variables), "variable"))
    if fit.validation and len(results.members) > 1:
        facts.append(
            f"RMSE {number(fit.validation.rmse, results.dataset.unit)} on its fold's validation rows"
        )
    return " · ".join(facts)


def member_scores(results: Results, rows: np.ndarray) -> pd.DataFrame:
    """Return each member's score on some rows, their mean ± σ, and the score of their averaged prediction."""
    unit, X = results.dataset.unit, results.rows.table.X
    scores = [score for equation in results.equations if (score := results.score(equation.predict(X), rows))]
    records = [
        {"equation": f"{index} (fit {fit.key.label})", "nodes": str(fit.nodes), **score_cells(score, unit)}
        for index, (fit, score) in enumerate(zip(results.members, scores, strict=True), start=1)
    ]
    others = {results.dataset.baseline: results.linear.predicted}
    if len(scores) > 1:
        spreads = {
            heading(n, unit, scores[0].is_weighted): mean_and_spread(
                n, [getattr(score, n) for score in scores]
            )
            for n in METRICS
        }
        records.append({"equation": "mean ± σ of their scores", **spreads})
        others = {"their averaged prediction": results.predicted, **others}
    for name, predicted in others.items():
        if score := results.score(predicted, rows):
            records.append({"equation": name, **score_cells(score, unit)})
    return text_table(records)


def front_table(results: Results, most: int | None = None) -> pd.DataFrame:
    """Return the front as text, or at most so many of its points. The model's own equation is marked."""
    front, own = results.front, results.equations[0]
    measure = f"training {heading('rmse', results.dataset.unit, results.validation.is_weighted)}"
    measure = "worst relative error" if results.approximation else measure
    spread = np.linspace(0, len(front) - 1, min(len(front), most or len(front))).round()
    return text_table(
        [
            {
                "": "→" * (equation == own and not results.found_nothing),
                "nodes": str(equation.nodes),
                measure: number(results.worst_error(equation) if results.approximation else rmse),
                "equation": equation.formula(digits=4),
            }
            for index, (equation, rmse) in enumerate(front)
            if index in spread or equation == own
        ]
    )


def variable_use(results: Results) -> pd.DataFrame:
    """Return which of the model's equations use each variable."""
    records = [
        {
            "variable": name,
            "symbol": f"X{index}",
            **{
                f"equation {n}": "●" if name in e.variables else ""
                for n, e in enumerate(results.equations, start=1)
            },
        }
        for index, name in enumerate(results.rows.table.columns)
        if any(name in equation.variables for equation in results.equations)
    ]
    return text_table(records)


def group_scores(results: Results, groups: pd.DataFrame) -> pd.DataFrame:
    """Return the table of `residuals.by_group` as text."""
    unit = results.dataset.unit
    records = [
        {
            results.dataset.group or results.dataset.label(results.dataset.target): row["group"],
            "rows": f"{row['rows']:,} {row['part']}"
            + f", {row['failed']:,} not computable" * bool(row["failed"]),
            "in training": ("no, extrapolated" if row["extrapolated"] else "no, interior")
            if row["unseen"]
            else "yes",
            **{label_of(q, unit): with_error(row[q], row[f"{q}_error"]) for q in ("bias", "resolution")},
        }
        for row in groups.to_dict("records")
    ]
    return text_table(records)
