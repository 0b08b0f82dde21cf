"""Read a search's scores."""

import streamlit as st

from symlab.figures.text import plain
from symlab.ui import session
from symlab.ui.results import result_views
from symlab.ui.widgets import open_tab

results = session.open_results("Results")
st.caption(plain(results.split.description))

VIEWS = {
    "Overview": result_views.overview,
    "Trials and folds": result_views.trials_and_folds,
    "Positions": result_views.positions,
    "Random or unseen": result_views.random_or_unseen,
    "Stability": result_views.stability,
    "Report and repeat": result_views.report_and_repeat,
}
VIEWS[open_tab(list(VIEWS), "results-tab")](results)
