"""What symlab does: the detector demo and the examples, and whichever of them is being shown."""

import streamlit as st

from symlab.study.examples import EXAMPLES
from symlab.study.paper.demo import latest_demo
from symlab.ui import session
from symlab.ui.home import sections

store, linked = session.store(), st.query_params.get("run")
demo = latest_demo(store)
examples = [(example, example.latest(store)) for example in EXAMPLES]

for example, run in examples:
    if run and run.id == linked:
        sections.show_example(example, run)
        st.stop()
if demo and (demo.active or demo.id == linked):
    sections.show_demo(demo)
    st.stop()

sections.offer_demo(demo)
sections.offer_examples(examples)
