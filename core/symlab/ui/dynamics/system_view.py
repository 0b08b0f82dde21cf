"""Differential equations beside their traces, with starting values that the user can move."""

import numpy as np
import pandas as pd
import streamlit as st

from symlab.export.systems import export_system, latex
from symlab.figures import trace_figures
from symlab.figures.text import code, plain
from symlab.study.dynamics.result import SystemFit
from symlab.study.dynamics.run import open_system
from symlab.study.storage.store import Run
from symlab.ui import charts, session
from symlab.ui.fields import Form
from symlab.ui.widgets import show_table

_STEPS_OF_A_SLIDER, _SLIDERS_IN_A_ROW = 200, 4


def show_found_system(run: Run) -> None:
    fit = _opened(run, run.id)
    show_system(fit)
    query = Form.query("system", equations="; ".join(fit.system.statements(symbols=True)))
    st.page_link(
        "pages/workbench.py",
        label="Edit in the Workbench",
        icon=":material/construction:",
        query_params=query,
    )


@st.cache_resource(max_entries=4, show_spinner=False)
def _opened(_run: Run, run_id: str) -> SystemFit:
    return open_system(session.store(), _run)


def show_system(fit: SystemFit) -> None:
    words, numbers = st.columns([3, 2], gap="medium")
    with words:
        (st.warning if fit.warnings else st.success)(plain(fit.verdict))
        with st.container(border=True):
            st.latex(latex(fit.system, 4))
        st.caption(
            f"As {code('; '.join(fit.system.statements(symbols=True)))}. {plain(' '.join(fit.remarks()))}"
        )
    with numbers, st.container(height=250 if len(fit.parameters) > 7 else "content", border=False):
        show_table(
            pd.DataFrame({"parameter": list(fit.parameters), "value": list(fit.value_texts().values())})
        )
    _show_figures(fit)
    with st.container(horizontal=True, gap="xsmall"):
        for label, file, text in (
            ("Model file", "system.json", fit.system.to_text),
            ("Python", "system.py", lambda: export_system(fit.system, "python")),
            ("LaTeX", "system.tex", lambda: export_system(fit.system, "latex")),
        ):
            st.download_button(label, text, file, on_click="ignore", icon=":material/download:")


@st.fragment
def _show_figures(fit: SystemFit) -> None:
    states, first = fit.system.states, fit.system.pieces[0]
    left, right = st.columns([3, 2], gap="medium") if len(states) > 1 else (st.container(), None)
    form, start = Form("start", str(fit.system), in_address=False), []
    places = st.columns(min(len(states), _SLIDERS_IN_A_ROW), gap="medium") * len(states)
    for place, state, fitted in zip(places, states, first.start, strict=False):
        reach = float(np.ptp(fit.predicted[state])) or abs(fitted) or 1.0
        with place:
            label, step = f"Start of {code(state)}", 2 * reach / _STEPS_OF_A_SLIDER
            start.append(
                form.slider(state, label, fitted, fitted - reach, fitted + reach, step, format="%.3g")
            )
    moved = (
        fit.solution(first._replace(start=tuple(start)), is_dense=True)
        if tuple(start) != first.start
        else None
    )
    with left:
        charts.show(trace_figures.traces(fit, moved), "traces")
    if right:
        with right:
            portrait, pair = st.container(), list(states[:2])
            if len(states) > 2:
                chosen = form.multiselect("pair", "Phase portrait of", states, pair, max_selections=2)
                pair = chosen if len(chosen) == 2 else pair
            with portrait:
                charts.show(trace_figures.phase_portrait(fit, pair[0], pair[1], moved), "portrait")
