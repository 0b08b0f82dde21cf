"""The parts of the Home page."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial

import streamlit as st

from symlab.figures import result_figures
from symlab.figures.detector import detector_figure
from symlab.figures.score_tables import published_beside
from symlab.figures.text import plain
from symlab.study.analysis.residuals import held_out
from symlab.study.examples import Showcase
from symlab.study.paper.demo import start_demo
from symlab.study.results import Results
from symlab.study.search import Search
from symlab.study.storage.store import Run
from symlab.tables import supercdms
from symlab.ui import address, charts, live, session
from symlab.ui.actions import start_button
from symlab.ui.equation_view import show_found
from symlab.ui.results.answer import show_answer

# Each link's label, and its page, icon and tab.
_AFTER_AN_EXAMPLE = {
    "All the scores": ("results", "monitoring", "residuals"),
    "Edit and export": ("workbench", "construction", ""),
    "Your own data": ("data", "table", ""),
}
_AFTER_THE_DEMO = {"Step through events": ("detector", "target", "events"), **_AFTER_AN_EXAMPLE}
_PAGE = "pages/example.py"
_LATEST_RESULTS = 6


def offer_demo(last: Run | None) -> None:
    words, drawing = st.columns([7, 5], gap="large", vertical_alignment="center")
    with words:
        st.title("symlab", anchor=False)
        st.subheader("Measurements in, a short equation out.", anchor=False)
        st.markdown(
            "A particle hits a SuperCDMS germanium detector, and five phonon channels record a pulse. "
            "**Where did it hit?** symlab searches 19 pulse timings for a formula that fits on a slide. It trains "
            "on ten source positions and is judged on three that it never saw."
        )
        with st.container(horizontal=True, vertical_alignment="center"):
            start_button(
                "Run the demo",
                "demo",
                partial(start_demo, session.store()),
                _use_demo,
                _PAGE,
                icon=":material/play_arrow:",
            )
            _link_to_result(last, "See the last result")
            if not session.read_only():
                st.page_link("pages/data.py", label="Load your own table", icon=":material/table:")
        if not session.read_only():
            download = " The first time, it downloads the authors' table (1.4 MB) from GitHub."
            st.caption("It takes under a minute." + download * (not supercdms.is_available()))
    with drawing:
        charts.show(detector_figure(held_out=supercdms.HOLDOUT, height=370))


def offer_examples(examples: Sequence[tuple[Showcase, Run | None]]) -> None:
    """Draw a card for each example. A read-only dashboard has only those that have been run."""
    offered = [
        (e, run) for e, run in examples if not session.read_only() or (run and run.state == "finished")
    ]
    if not offered:
        return
    st.markdown(
        "**Small examples**, on generated data"
        if session.read_only()
        else "**Or a small example**, on generated data and in a few seconds"
    )
    for column, (example, last) in zip(st.columns(len(offered), border=True), offered, strict=True):
        with column, st.container(height="stretch", vertical_alignment="distribute", gap="xsmall"):
            st.markdown(f"**{example.title}**  \n:small[{example.lesson}]")
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                start = partial(example.start, session.store())
                start_button(
                    "Run",
                    example.name,
                    start,
                    session.use_run,
                    _PAGE,
                    type="secondary",
                    icon=":material/play_arrow:",
                )
                _link_to_result(last, "Result")


def offer_results(runs: Sequence[Run]) -> None:
    """Link to the latest searches that have a result."""
    runs = [run for run in runs if run.fits_done][:_LATEST_RESULTS]
    if not runs:
        return
    st.markdown("**Latest results**")
    with st.container(horizontal=True, gap="xsmall"):
        for run in runs:
            label = plain(f"{run.name} · {datetime.fromtimestamp(run.created):%d %b %H:%M}")
            st.page_link(
                "pages/results.py", label=label, icon=":material/monitoring:", query_params={"run": run.id}
            )


def _link_to_result(run: Run | None, label: str) -> None:
    if run and (run.active or run.state == "finished"):
        label = "Watch it" if run.active else label
        st.page_link(_PAGE, label=label, icon=":material/history:", query_params={"run": run.id})


def _use_demo(started: tuple[str, str]) -> None:
    run_id, obstacle = started
    st.session_state[f"obstacle-{run_id}"] = obstacle
    session.use_run(run_id)


def _show_title(title: str, run: Run, links: Mapping[str, tuple[str, str, str]]) -> None:
    session.use_run(run.id)
    address.write("run", run.id)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.title(title, anchor=False, width="content")
        session.say_if_simulated(session.load_kept(run.dataset).kind)
        with st.container(horizontal=True, horizontal_alignment="right", gap=None):
            live.run_buttons(run)
            for label, (page, icon, tab) in links.items() if run.state == "finished" else ():
                query = {"run": run.id} | ({"tab": tab} if tab else {})
                st.page_link(f"pages/{page}.py", label=label, icon=f":material/{icon}:", query_params=query)


def show_example(example: Showcase, run: Run) -> None:
    _show_title(example.title, run, {} if example.description.time else _AFTER_AN_EXAMPLE)
    st.markdown(f"{example.lesson} The rows were drawn around ${example.law}$.")
    if run.state == "finished" and example.description.time:
        from symlab.ui.dynamics.system_view import show_found_system

        show_found_system(run)
    elif run.state == "finished":
        show_answer(session.results(run))
    else:
        live.follow(run)


def show_demo(run: Run) -> None:
    _show_title("Where did the particle hit?", run, _AFTER_THE_DEMO)
    if obstacle := st.session_state.get(f"obstacle-{run.id}"):
        st.warning(plain(f"The demo uses the simulated detector. {obstacle}"))
    if run.state == "finished":
        _conclusion(session.results(run))
    else:
        live.follow(run, meanwhile=_introduction)


def _introduction(search: Search) -> None:
    words, drawing = st.columns([6, 5], gap="large", vertical_alignment="center")
    words.markdown(
        "Three source positions are **held out**: nothing in the search sees them.\n\n"
        "Five **folds** each leave out two of the other ten, to learn how well an equation carries over to a new "
        "position. A **final** fit then takes all ten.\n\n"
        "Each fit keeps a **front**: its best equation at every size."
    )
    tested = [float(position) for position in search.split.held_out]
    with drawing:
        charts.show(detector_figure(held_out=tested, height=440))


def _conclusion(results: Results) -> None:
    with st.container(border=True, gap=None):
        for index, equation in enumerate(results.equations):
            show_found(results, equation, key=str(index))
    left, right = st.columns([2, 3])
    with left:
        charts.show(result_figures.parity(results, held_out(results), 370))
    with right:
        charts.show(result_figures.against_peers(results, 370))
    easy = " The authors' three are easy ones, so read both." if published_beside(results) else ""
    second = "The second score is over the training positions, each left out in its turn."
    st.caption(plain(f"{results.split.description} {second}{easy}"))
