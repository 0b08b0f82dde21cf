"""The tabs of the Results page."""

import textwrap
from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from symlab.figures import result_figures, score_tables
from symlab.figures.report import html_report
from symlab.figures.text import plain
from symlab.study.analysis import comparison
from symlab.study.analysis.last_run import since_the_last_run
from symlab.study.analysis.residuals import by_group, groups_shown, held_out
from symlab.study.analysis.stability import recurring_terms, variable_importance
from symlab.study.launching import check_search, start_search
from symlab.study.planning.command import repeat_command, repeat_promise, repeatable
from symlab.study.planning.knowledge import group_columns
from symlab.study.results import Results
from symlab.study.scoring.scores import METRICS, likelihood_leads
from symlab.study.storage.records import combined_validation
from symlab.tables.splits import Split, has_groups
from symlab.ui import charts, live, session
from symlab.ui.actions import start_button
from symlab.ui.comparison_view import show_comparison
from symlab.ui.fields import choose
from symlab.ui.results.answer import show_answer
from symlab.ui.results.steps import show_steps
from symlab.ui.widgets import link_to_workbench, show_table

_MOST_TERMS = 15


def tabs_for(results: Results) -> dict[str, Callable[[Results], None]]:
    """Return the tabs that apply to this run, by title."""
    tabs = {"Answer": _answer, "Folds": _folds, "Residuals": _residuals}
    data, split = results.dataset, results.split
    if results.goodness and not results.found_nothing:
        tabs["Compare"] = lambda results: show_comparison(results.comparison, results, "results")
    if groups_shown(results)[0] is not None:
        tabs["Positions" if data.group in (None, data.target) else "Groups"] = _positions
    per_group = results.settings.per_group or any(equation.levels for equation in results.equations)
    if results.test and split.kind != "blocks" and not per_group and has_groups(data):
        tabs["Random or unseen"] = _random_or_unseen
    return tabs | {"Stability": _stability, "How it was found": show_steps}


def _answer(results: Results) -> None:
    if change := since_the_last_run(results, session.results):
        st.caption(f":material/compare_arrows: {plain(change)}")
    show_answer(results)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.download_button(
            "Download the report",
            partial(html_report, results),
            f"{results.run.id}.html",
            "text/html",
            help="One HTML file that opens offline: data, settings, scores, plots, equations and sources.",
            on_click="ignore",
            icon=":material/download:",
        )
        with st.popover(
            "Repeat this run", icon=":material/replay:", key="repeat", on_change="rerun"
        ) as repeat:
            if repeat.open:
                st.markdown(repeat_promise(results))
                st.code(repeat_command(results), None, wrap_lines=True)
                settings = repeatable(results).to_toml()
                st.download_button(
                    "Download the settings", settings, f"{results.run.id}.toml", on_click="ignore"
                )
        link_to_workbench(results, results.members[0].key)


def _residuals(results: Results) -> None:
    held, data = held_out(results), results.dataset
    left, right = st.columns(2)
    with left:
        charts.show(result_figures.parity(results, held, 360))
        st.caption(result_figures.ABOUT_PARITY)
    with right:
        plot, columns = st.container(), list(data.frame.select_dtypes("number"))
        column = choose("against", "Residuals against", {name: name for name in columns}, data.target)
    with plot:
        charts.show(result_figures.residuals(results, held, column, 360))
    show_table(score_tables.model_scores(results))
    if results.by_likelihood:
        st.caption(score_tables.ABOUT_LIKELIHOOD)


def _folds(results: Results) -> None:
    trials = {
        trial.number + 1: trial for trial in (*results.ranked, *results.all_trials) if trial.scored_fits
    }
    unit = results.dataset.unit
    scores = {n: combined_validation(trial.scored_fits, trial.grouped) for n, trial in trials.items()}
    by_likelihood = likelihood_leads(list(scores.values()))
    titles = {
        str(n): f"{n} · {trial.state}"
        + " · validation {} {}".format(*score_tables.leading_figure(scores[n], unit, by_likelihood))
        for n, trial in trials.items()
    }
    trial = next(iter(trials.values()))
    if len(trials) > 1:
        trial = trials[int(choose("trial", "Trial, best first", titles, width=380))]
    for column, metric in zip(st.columns(3), METRICS, strict=True):
        with column:
            charts.show(result_figures.fold_bars(results, trial, metric))
    for part in score_tables.PARTS:
        if getattr(trial.scored_fits[0], part):
            st.markdown(f"**{score_tables.part_title(results, trial, part)}**")
            show_table(score_tables.fold_scores(results, trial, part))
    st.markdown("**Length and depth**")
    show_table(score_tables.fold_sizes(trial))
    for fit in trial.fits.values():
        if fit.error:
            st.warning(plain(f"Fit {fit.key.label} failed. {fit.error}"))
    if left_out := [str(fit.key.fold + 1) for fit in trial.begun_fits if fit not in trial.scored_fits]:
        st.caption(
            f"Stopped part-way, and so in no score: fold{'s' * (len(left_out) > 1)} {', '.join(left_out)}."
        )


def _positions(results: Results) -> None:
    held = held_out(results)
    groups = by_group(results, held)
    group, rows = (
        ("position", "events")
        if results.dataset.group in (None, results.dataset.target)
        else ("group", "rows")
    )
    st.caption(
        f"Bias is the error that a {group}'s {rows} share, and resolution is their scatter around it. "
        "Bars are standard errors. "
        + (
            f"Every {group} here was unseen by the equation that predicts it. An open diamond marks a {group} "
            "whose target lies beyond those that were fitted."
            if results.split.grouped
            else f"This split does not keep {group}s out of training, so expect more bias in a new one."
        )
    )
    for column, quantity in zip(st.columns(2), ("bias", "resolution"), strict=True):
        with column:
            charts.show(result_figures.group_errors(results, groups, quantity))
    charts.show(result_figures.group_histograms(results, held, groups))
    show_table(score_tables.group_scores(results, groups))


def _random_or_unseen(results: Results) -> None:
    if group_columns(results.knowledge, results.dataset):
        st.info("Each group has parameters of its own, so the model has no value for an unseen group.")
        return
    st.markdown(
        "A random split tests on the positions it trained on, so a model scores well by **recognising** them. "
        "Unseen positions show whether it **measures**: that is the score to trust."
    )
    store, settings = session.store(), comparison.on_other_split(results)
    twin = comparison.find_twin(store, results)
    other = session.results(twin) if twin and twin.state == "finished" else None
    other_split = other.split if other else check_search(results.dataset, settings)
    errors = {}
    for found, split in sorted(
        [(results, results.split), (other, other_split)], key=lambda pair: pair[1].grouped
    ):
        ours = {"symlab": found.test.rmse} if found and found.test else {}
        peers = _peer_errors(results.run.dataset, split.to_bytes())
        errors["unseen positions" if split.grouped else "random split"] = ours | peers
    charts.show(result_figures.split_bars(results, errors))
    if twin and not other:
        live.run_buttons(twin)
        live.follow(twin)
    elif not twin:
        label = f"Run this search on {'a random split' if results.split.grouped else 'unseen positions'} too"
        name = f"{results.run.name}, {settings.split} split"
        start_button(label, results.run.id, partial(start_search, store, results.dataset, settings, name))


@st.cache_data(max_entries=16, show_spinner="Fitting linear regression and the trees…")
def _peer_errors(dataset_id: str, split: bytes) -> dict[str, float]:
    return comparison.peer_errors(session.load_kept(dataset_id), Split.from_bytes(split))


def _stability(results: Results) -> None:
    fits = results.best.scored_fits
    left, right = st.columns(2)
    with left:
        st.subheader("Variables")
        st.caption(
            "In brackets, how many of the best trial's folds use each. Bars show the spread over folds."
        )
        charts.show(result_figures.importance(results, variable_importance(results)))
    with right:
        st.subheader("Terms")
        st.caption("Additive terms, with constants as c. One that most folds find is worth believing.")
        terms = recurring_terms([results.fit_store.equation(fit.key) for fit in fits])[:_MOST_TERMS]
        rows = [
            (textwrap.shorten(term, 90, placeholder=" …"), f"{count}/{len(fits)}") for term, count in terms
        ]
        show_table(pd.DataFrame(rows, columns=["term", "folds"]))
