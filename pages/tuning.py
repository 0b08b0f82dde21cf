"""See what the trials say about the hyperparameters, and try the next thing."""

import streamlit as st

from symlab.study.analysis.tuning import over_ranges, trial_table, varied
from symlab.ui import live, session
from symlab.ui.heading import open_results
from symlab.ui.tuning import tabs
from symlab.ui.widgets import open_tab

results = open_results("Tuning")
tabs.next_steps(results)
if results.run.active:
    with st.container(border=True):
        live.follow(results.run)

VIEWS = {
    "History": tabs.history,
    "Every trial": tabs.every_trial,
    "Size and time": tabs.cost,
}
if varied(results.settings):
    VIEWS |= {
        "Each hyperparameter": tabs.each_hyperparameter,
        "All together": tabs.all_together,
    }
else:
    st.info(
        "This run has a fixed value for every hyperparameter. Give some of them ranges to see what they do."
    )
    if st.button("Set up a search over ranges", type="primary"):
        session.prepare_search(results.run.dataset, over_ranges(results.settings))

VIEWS[open_tab(list(VIEWS), "tuning-tab")](results, trial_table(results.all_trials))
