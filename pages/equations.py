"""Read a search's equations, choose among them, and take the model away."""

import streamlit as st

from symlab.ui import session
from symlab.ui.equation_downloads import show_downloads
from symlab.ui.equations import model_views
from symlab.ui.widgets import open_tab

results = session.open_results("Equations")

VIEWS = {
    "The model": model_views.members,
    "Scores": model_views.scores,
    "Variables": model_views.variables,
    "Front": model_views.front,
    "Choose or finalise": model_views.choose_or_finalise,
}
tab = open_tab(list(VIEWS), "equations-tab")
VIEWS[tab](results)

if tab == "The model":
    st.subheader("Take it away")
    show_downloads(results.model, results.run.name, "model")
