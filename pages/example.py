"""The demo or an example, while it runs and once it has ended. Home leads here."""

import streamlit as st

from symlab.study.examples import EXAMPLES
from symlab.study.paper.demo import demos
from symlab.ui import session
from symlab.ui.home import sections

store, run = session.store(), session.current_run()
example = next((each for each in EXAMPLES if run and run.id in {r.id for r in each.runs(store)}), None)
if run and example:
    sections.show_example(example, run)
elif run and run.id in {demo.id for demo in demos(store)}:
    sections.show_demo(run)
else:
    st.title("Examples", anchor=False)
    st.page_link("pages/home.py", label="Choose one on the Home page", icon=":material/home:")
