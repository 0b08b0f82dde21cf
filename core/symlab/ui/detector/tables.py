"""The paper's Tables 4 to 8 as tables of text, each published row followed by ours."""

from collections.abc import Iterator, Mapping
from statistics import fmean

import numpy as np
import pandas as pd

from symlab.figures.score_tables import text_table
from symlab.figures.text import mean_and_spread, metric_text
from symlab.study.paper import published, reproduce
from symlab.study.results import Results
from symlab.study.scoring.scores import METRICS, Score, averaged, heading

UNIT = "mm"

Cases = Mapping[int, Results]


def hyperparameters(cases: Cases) -> pd.DataFrame:
    """Table 4. A value that our run changed stands beside the paper's."""
    columns = {}
    for case in reproduce.CASES:
        theirs = reproduce.case_settings(case).ranges
        ours = cases[case].best.values if case in cases else theirs
        columns[f"Case {case}"] = {
            name: f"{value:g}" + (f" (symlab: {ours[name]:g})" if ours[name] != value else "")
            for name, value in theirs.items()
        }
    return pd.DataFrame(columns).reset_index(names="hyperparameter")


def fold_scores(case: int, results: Results | None) -> pd.DataFrame:
    """Table 5, in which a fold's figure is the mean of its training and validation scores."""

    def of_fold(training: Score | None, validation: Score | None) -> Score | None:
        return averaged([training, validation]) if training and validation else None

    ours = {fit.key.fold: of_fold(fit.training, fit.validation) for fit in reproduce.finished_fits(results)}
    folds = results.linear.folds if results else ()
    linear = {fold: of_fold(folds[fold]["training"], folds[fold]["validation"]) for fold in ours}
    return _beside(published.cases()[case - 1].folds, ours, linear, "fold")


def sizes(case: int, results: Results | None) -> pd.DataFrame:
    """Table 6."""
    records = []
    for title, name in (("length (nodes)", "nodes"), ("depth", "depth")):
        theirs = dict(enumerate(getattr(published.cases()[case - 1], name)))
        ours = {fit.key.fold: getattr(fit, name) for fit in reproduce.finished_fits(results)}
        for label, source, values in ((title, "paper", theirs), ("", "symlab", ours)):
            if values:
                cells = {f"fold {fold + 1}": str(value) for fold, value in values.items()}
                records.append({"": label, "from": source, **cells, "mean": f"{fmean(values.values()):.1f}"})
    return text_table(records)


def held_out_scores(case: int, results: Results | None) -> pd.DataFrame:
    """Table 7."""
    ours = {fit.key.fold: fit.test for fit in reproduce.finished_fits(results)}
    linear = {fold: results.linear.folds[fold]["test"] for fold in ours if results}
    return _beside(published.cases()[case - 1].test, ours, linear, "fold")


def combined_scores(cases: Cases) -> pd.DataFrame:
    """Table 8: the five best equations, each scored on all rows."""
    ours, linear = {}, {}
    for place, (case, fit) in enumerate(reproduce.best_fits(cases)):
        results = cases[case]
        everything = np.ones(len(results.dataset.y), dtype=bool)
        ours[place] = results.score(
            results.fit_store.equation(fit.key).predict(results.dataset.X), everything
        )
        linear = {0: results.score(results.linear.predicted, everything)}
    return _beside(published.combined(), ours, linear, "equation")


def _beside(
    theirs: published.Metrics, ours: Mapping[int, Score | None], linear: Mapping[int, Score | None], noun: str
) -> pd.DataFrame:
    def values(scores: Mapping[int, Score | None], metric: str) -> dict[int, float]:
        return {place: getattr(score, metric) for place, score in scores.items() if score}

    def records(metric: str) -> Iterator[dict[str, str]]:
        yield {
            "": heading(metric, UNIT),
            "from": "paper",
            **_cells(metric, dict(enumerate(theirs[metric])), noun),
        }
        if ours:
            baseline = metric_text(metric, fmean(values(linear, metric).values()))
            yield {
                "": "",
                "from": "symlab",
                **_cells(metric, values(ours, metric), noun),
                "linear regression": baseline,
            }

    return text_table([record for metric in METRICS for record in records(metric)])


def _cells(metric: str, values: Mapping[int, float], noun: str) -> dict[str, str]:
    cells = {f"{noun} {place + 1}": metric_text(metric, value) for place, value in values.items()}
    return cells | {"mean ± σ": mean_and_spread(metric, [*values.values()])}
