"""List, rename, stop, resume, delete and compare runs."""

import streamlit as st

from symlab.ui import session
from symlab.ui.heading import show_heading
from symlab.ui.runs import sections

current = show_heading("Runs")

runs = {run.id: run for run in session.store().runs()}
if not runs:
    session.lead_to_search("No run yet. Runs from the dashboard and from the command line both appear here.")
    st.stop()


@st.fragment(run_every=2 if any(run.active for run in runs.values()) else None)
def listing() -> None:
    now = session.store().runs()
    if [(run.id, run.state) for run in now] != [(run.id, run.state) for run in runs.values()]:
        st.rerun()
    sections.listing(now)


listing()
first = [current.id] if current else list(runs)[:1]
key = f"runs-picked-{first[0]}"
st.session_state[key] = [run_id for run_id in st.session_state.get(key, first) if run_id in runs]
picked = st.multiselect(
    "Pick one run to manage it, or several to compare them",
    list(runs),
    format_func=lambda run_id: session.run_title(runs[run_id]),
    key=key,
    max_selections=8,
)
if len(picked) == 1:
    sections.manage(runs[picked[0]])
elif picked:
    sections.compare([runs[run_id] for run_id in picked])
