"""The tab that shows what a run's trials say about the hyperparameters."""

from itertools import cycle

import pandas as pd
import streamlit as st

from symlab.engine.evolve import find_method
from symlab.figures import tuning_figures
from symlab.figures.search_figures import error_title
from symlab.study.analysis import tuning
from symlab.study.launching import add_trials, start_search
from symlab.study.planning.ranges import drawn_ranges
from symlab.study.results import Results
from symlab.study.scoring.scores import METRICS, heading
from symlab.ui import charts, live, session
from symlab.ui.actions import action_button, start_button
from symlab.ui.fields import Form
from symlab.ui.widgets import choose_view

_NOISE = (
    "Bars are the standard error over folds. Trials in the shaded band are within that noise of the best, "
    "so differences among them may be luck."
)


def show_tuning(results: Results) -> None:
    table, varied = tuning.trial_table(results.all_trials), tuning.varied(results.settings)
    if not session.read_only():
        _next_steps(results)
    if results.run.active:
        with st.container(border=True):
            live.follow(results.run)
    if not varied:
        advice = "" if session.read_only() else " Give some ranges to see what they do."
        st.info(f"This run has a fixed value for every hyperparameter.{advice}")
    if len(table) > 1:
        views = {"History": _history, "Size and time": _cost}
        if varied:
            views |= {"Each hyperparameter": _each_hyperparameter, "All together": _all_together}
        choose_view(views, "tuning")(results, table)
    _every_trial(table, results.dataset.unit, results.validation.is_weighted)


def _title(results: Results) -> str:
    return error_title(results, "validation " + "weighted " * results.validation.is_weighted + "RMSE")


def _logarithmic(results: Results) -> dict[str, bool]:
    spans = drawn_ranges(results.settings)
    return {name: name in spans and spans[name].log for name in tuning.varied(results.settings)}


def _history(results: Results, table: pd.DataFrame) -> None:
    shares = tuning.importances(results.settings, results.all_trials)
    places = st.columns([3, 2] if shares else 1)
    with places[0]:
        charts.show(tuning_figures.history(table, _title(results)))
    notes = [_NOISE]
    if len(results.ranked) > 1:
        notes.append("The best trial's score is optimistic, since it was used to choose.")
    if shares:
        with places[1]:
            charts.show(tuning_figures.importance_bars(shares))
    else:
        notes.append(f"Importances need {tuning.FEWEST_TRIALS_TO_JUDGE} complete trials drawn from ranges.")
    st.caption(" ".join(notes))


def _every_trial(table: pd.DataFrame, unit: str, is_weighted: bool) -> None:
    titles = {name: f"validation {heading(name, unit, is_weighted)}" for name in ("nll", *METRICS)}
    titles["noise"] = "± from folds"
    config = {
        name: st.column_config.NumberColumn(titles.get(name), format="%.4g")
        for name in table.select_dtypes("float")
    }
    st.caption("Every trial. Click a heading to sort by it.")
    st.dataframe(table, hide_index=True, column_config=config)


def _each_hyperparameter(results: Results, table: pd.DataFrame) -> None:
    st.caption(_NOISE)
    varied = _logarithmic(results)
    for column, (name, log) in zip(cycle(st.columns(min(3, len(varied)))), varied.items()):
        with column:
            charts.show(tuning_figures.error_against(table, name, _title(results), log=log))


def _all_together(results: Results, table: pd.DataFrame) -> None:
    if (table["state"] == "complete").any():
        charts.show(tuning_figures.parallel_coordinates(table, _logarithmic(results)))


def _cost(results: Results, table: pd.DataFrame) -> None:
    st.caption(_NOISE)
    labels = {"nodes": "mean nodes of its equations", "seconds": "seconds of fitting"}
    for column, (name, label) in zip(st.columns(2), labels.items(), strict=True):
        with column:
            charts.show(tuning_figures.error_against(table, name, _title(results), label))


def _next_steps(results: Results) -> None:
    run, settings = results.run, results.settings
    with st.container(horizontal=True):
        ready = len(results.ranked) >= tuning.FEWEST_TRIALS_TO_JUDGE and drawn_ranges(settings)
        text = f"Ranges around the best quarter of the trials. It needs {tuning.FEWEST_TRIALS_TO_JUDGE} complete ones."
        if not tuning.varied(settings):
            if action_button("Set up a search over ranges", run.id, type="primary"):
                session.prepare_search(run.dataset, tuning.over_ranges(settings))
        elif action_button(
            "Narrow the ranges", run.id, icon=":material/compress:", disabled=not ready, help=text
        ):
            session.prepare_search(run.dataset, tuning.narrowed(settings, results.all_trials))
        if action_button("Clone with changes", run.id, icon=":material/content_copy:"):
            session.prepare_search(run.dataset, settings.with_changes(replay={}))
        with st.popover("Add trials", icon=":material/add:", disabled=run.active):
            form = Form("adding", run.id)
            count = form.number("trials", "More trials", 5, int, 1, 10_000)
            if form.is_valid() and count and not run.active:
                start_button("Add them", run.id, lambda: add_trials(session.store(), run.id, count))
        with st.popover("Sweep one hyperparameter", icon=":material/linear_scale:"):
            _sweep(results)


def _sweep(results: Results) -> None:
    method = find_method(results.settings.method)
    form, names = Form("sweep", results.run.id), {entry.name: entry.name for entry in method.hyperparameters}
    name = form.select("name", "Hyperparameter", names, next(iter(names)))
    hint = f"separated by commas; the best trial has {results.best.values_as_run.get(name)}"
    text = form.text("values", "Values", placeholder=hint)
    seeds = form.number("seeds", "Seeds for each value", 3, int, 1, 100)
    if not (form.is_valid() and seeds):
        return

    def start() -> str:
        values = [method.hyperparameter(name).check(part.strip()) for part in text.split(",") if part.strip()]
        settings = tuning.swept(results.settings, results.best, name, values, seeds)
        return start_search(session.store(), results.dataset, settings, f"sweep of {name}")

    with session.explained():
        start_button("Launch the sweep", results.run.id, start, session.use_run)
