"""Read a search's equations, choose among them, and take the model away."""

import streamlit as st

from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equations import tabs
from symlab.ui.heading import open_results
from symlab.ui.widgets import open_tab

results = open_results("Equations")

VIEWS = {
    "The model": tabs.members,
    "Scores": tabs.scores,
    "Variables": tabs.variables,
    "Front": tabs.front,
    "Choose or finalise": tabs.choose_or_finalise,
}
tab = open_tab(list(VIEWS), "equations-tab")
VIEWS[tab](results)

if tab == "The model" and not results.found_nothing:
    st.subheader("Take it away")
    show_downloads(results.model, results.run.name, "model")
