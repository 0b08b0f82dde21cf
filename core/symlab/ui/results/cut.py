"""The cut between two classes, with a threshold to move."""

import math

import pandas as pd
import streamlit as st

from symlab.figures import separation_figures
from symlab.figures.text import code, plain
from symlab.study.analysis.separation import cut_text, readout, separations
from symlab.study.results import Results
from symlab.ui import charts
from symlab.ui.fields import Form
from symlab.ui.widgets import show_table


@st.fragment
def show_cut(results: Results) -> None:
    found, classes = separations(results), results.dataset.classes
    low, high = separation_figures.threshold_range(found.model)
    threshold = Form("cut", results.run.id).slider(
        "threshold", "Threshold on the log-odds", 0.0, low, high, 0.05
    )
    left, right = st.columns(2)
    with left:
        charts.show(separation_figures.distributions(found.model, classes, threshold), "distributions")
    with right:
        charts.show(separation_figures.roc(found, threshold), "roc")
    show_table(pd.DataFrame(readout(found, threshold)))
    st.code(cut_text(results, threshold), None, wrap_lines=True)
    chance = 1 / (1 + math.exp(-threshold))
    st.caption(
        f"The cut keeps events whose probability of being {code(classes[1])} is above {chance:.3g}. Efficiency is the "
        f"share of the signal that passes, and leakage that of the background, on {plain(found.rows)}. "
        "A threshold that is tuned to lie just above the last background event leaks more on new events."
    )
