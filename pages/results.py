"""Read a search's scores."""

import streamlit as st

from symlab.figures.text import plain
from symlab.ui.heading import open_results
from symlab.ui.results import tabs
from symlab.ui.widgets import open_tab

results = open_results("Results")
st.caption(plain(results.split.description))

VIEWS = {
    "Overview": tabs.overview,
    "Trials and folds": tabs.trials_and_folds,
    "Positions": tabs.positions,
    "Random or unseen": tabs.random_or_unseen,
    "Stability": tabs.stability,
    "Report and repeat": tabs.report_and_repeat,
}
VIEWS[open_tab(list(VIEWS), "results-tab")](results)
