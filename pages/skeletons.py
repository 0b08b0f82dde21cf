"""How the target depends on each variable, and one equation from those answers."""

import streamlit as st

from symlab.study.skeleton_run import KIND, SkeletonResults
from symlab.ui import session
from symlab.ui.heading import show_heading
from symlab.ui.skeletons import sections
from symlab.ui.skeletons.form import show_form

run = show_heading("Skeletons", KIND)
if not session.read_only():
    show_form()
if run is None:
    st.info(
        "A skeleton says how the target depends on one variable while the others stay fixed, with a form such "
        r"as $c_0 \tanh(c_1 x) + c_2$. "
        + (
            "None have been found on this dataset."
            if session.read_only()
            else "Choose your data or a test problem such as E6, and press Find skeletons."
        )
    )
    st.stop()

results, dataset = SkeletonResults(session.store(), run), session.load_kept(run.dataset)
with st.container():
    if run.state != "finished":
        sections.show_progress(run)
    sections.show_surrogate(results, dataset)
    sections.show_merge(results, dataset)
sections.show_variables(results, dataset)
