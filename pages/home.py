"""What symlab does, and the demo."""

import streamlit as st

from symlab.figures.detector import detector_figure
from symlab.figures.text import plain
from symlab.study.paper.demo import latest_demo, start_demo
from symlab.tables import supercdms
from symlab.ui import charts, live, session
from symlab.ui.home import demo
from symlab.ui.starting import start_button

store = session.store()
run = latest_demo(store)
showing = run and (run.active or st.query_params.get("run") == run.id)

if run and showing:
    session.write_address("run", run.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title("Where did the particle hit?", width="content" if run.state == "finished" else "stretch")
        session.say_if_simulated(session.load_kept(run.dataset))
        live.run_buttons(run)
        if run.state == "finished":
            demo.next_steps(run)
    if obstacle := st.session_state.get("demo-obstacle"):
        st.warning(plain(f"The demo uses the simulated detector. {obstacle}"))
    if run.state == "finished":
        demo.conclusion(session.results(run))
    else:
        live.follow(run, meanwhile=demo.introduction)
    st.stop()

words, drawing = st.columns([6, 5], gap="large", vertical_alignment="center")
with words:
    st.title("symlab")
    st.subheader("Measurements in, a short equation out.", anchor=False)
    st.markdown(
        "A particle hits a SuperCDMS germanium detector, and five phonon channels record a pulse. "
        "**Where did it hit?**\n\n"
        "symlab searches 19 pulse timings for a formula that fits on a slide. It trains on ten source "
        "positions and is judged on three that it never saw. It takes your own tables too."
    )
    start_button("Run the demo", lambda: start_demo(store), demo.open_demo, icon=":material/play_arrow:")
    download = (
        ""
        if supercdms.is_available()
        else " The first time, it downloads the authors' table (1.4 MB) from GitHub."
    )
    st.caption(f"It takes under a minute.{download}")
    if run and run.state == "finished":
        st.page_link(
            "pages/home.py",
            label="See the last demo's result",
            icon=":material/history:",
            query_params={"run": run.id},
        )
with drawing:
    charts.show(detector_figure(held_out=supercdms.HOLDOUT, height=480))
