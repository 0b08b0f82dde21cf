"""Run the paper's three cases, and lay our tables beside the published ones."""

from contextlib import suppress
from functools import partial

import streamlit as st

from symlab.study.paper import published, reproduce
from symlab.study.results import NoResults
from symlab.study.settings import MAX_SEED
from symlab.ui import session
from symlab.ui.heading import show_heading
from symlab.ui.paper import tabs
from symlab.ui.starting import start_button
from symlab.ui.widgets import open_tab

store = session.store()
runs = reproduce.latest_cases(store)

show_heading("The paper")
st.markdown(
    f"{published.CITATION} found SuperCDMS interaction positions with gplearn, and reports three sets of "
    "hyperparameters. Run them here, five folds each on a random 70:30 split, in a minute or two."
)

if any(run.active for run in runs.values()):
    tabs.follow(runs)
elif not reproduce.has_data():
    st.info("This needs the real SuperCDMS table. Until then, the tables show the published figures alone.")
    st.page_link("pages/data.py", label="Get it on the Data page", icon=":material/table:")
else:
    with st.container(horizontal=True):
        tabs.offer_to_resume(runs)
        button = st.container(width="content")
        with st.popover("Options", icon=":material/tune:"):
            seed = st.number_input("Seed", 0, MAX_SEED, reproduce.next_seed(runs))
            generations = st.number_input("Generations", 1, 10_000, None, placeholder="as in the paper")
    with button:
        start = partial(reproduce.start_cases, store, seed, generations)
        start_button("Run the three cases", start, icon=":material/play_arrow:")

shown, cases = reproduce.shown_cases(store), {}
for case, run in shown.items():
    with suppress(NoResults):
        if reproduce.finished_fits(results := session.results(run)):
            cases[case] = results
if earlier := [str(case) for case, run in shown.items() if run.id != runs[case].id]:
    st.caption(f"Until its newer run has finished, an earlier one stands for Case {', '.join(earlier)}.")
if any(reproduce.has_other_generations(case, run) for case, run in shown.items()):
    st.warning("These runs do not have the paper's number of generations, so they are no test of it.")

VIEWS = {
    "Summary": tabs.summary,
    "Table 4: settings": tabs.hyperparameters,
    "Table 5: folds": tabs.fold_scores,
    "Table 6: size": tabs.sizes,
    "Table 7: test rows": tabs.held_out_scores,
    "Table 8: best five": tabs.combined_scores,
}
VIEWS[open_tab(list(VIEWS), "reproduce-tab")](cases)
