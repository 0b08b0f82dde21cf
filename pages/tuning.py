"""See what the trials say about the hyperparameters, and try the next thing."""

import streamlit as st

from symlab.study.analysis.tuning import over_ranges, trial_table, varied
from symlab.ui import live, session
from symlab.ui.tuning import tuning_views
from symlab.ui.widgets import open_tab

results = session.open_results("Tuning")
tuning_views.next_steps(results)
if results.run.active:
    with st.container(border=True):
        live.run_buttons(results.run)
        live.follow(results.run)

VIEWS = {
    "History": tuning_views.history,
    "Every trial": tuning_views.every_trial,
    "Size and time": tuning_views.cost,
}
if varied(results.settings):
    VIEWS |= {
        "Each hyperparameter": tuning_views.each_hyperparameter,
        "All together": tuning_views.all_together,
    }
else:
    st.info(
        "This run has a fixed value for every hyperparameter. Give some of them ranges to see what they do."
    )
    if st.button("Set up a search over ranges", type="primary"):
        session.prepare_search(results.run.dataset, over_ranges(results.settings))

VIEWS[open_tab(list(VIEWS), "tuning-tab")](results, trial_table(results.all_trials))
