"""Fit or understand one equation, change it, and take it away."""

import streamlit as st

from symlab.errors import InputError
from symlab.figures.parameter_table import parameter_table
from symlab.figures.text import code, plain
from symlab.ui import session
from symlab.ui.equation_view import choose_notation, show_equation
from symlab.ui.fit_view import show_parameters
from symlab.ui.heading import show_heading
from symlab.ui.widgets import open_tab, show_table
from symlab.ui.workbench import editor
from symlab.ui.workbench.opening import open_dialog
from symlab.ui.workbench.sliders import show_sliders
from symlab.ui.workbench.state import MissingSource, current_work
from symlab.ui.workbench.tabs import OpenEquation, tabs_for

if session.shows_traces():
    from symlab.ui.dynamics.forms import show_workbench

    show_heading("Workbench", run_in_address=False)
    show_workbench()
    st.stop()

heading = st.container()
origin, opener = st.columns([3, 1], vertical_alignment="center")
# A link may bring its own dataset, which the heading then names.
work = None
with st.container():
    try:
        work = current_work()
    except MissingSource:
        pass
    except InputError as error:
        session.show_error(error)
with heading:
    show_heading("Workbench", run_in_address=False)
with opener.container(horizontal_alignment="right"):
    if st.button("Open an equation", icon=":material/folder_open:"):
        open_dialog()
if work is None:
    st.stop()

now, opened, bench = work.now, work.opened, work.bench
on = f" · on {code(bench.dataset.name)}" if bench else ""
origin.markdown(f"{plain(opened.origin)}{' · edited' * (now.is_edited and not opened.is_typed)}{on}")
if opened.note:
    (st.caption if bench else st.info)(plain(opened.note))

with st.container(horizontal=True, gap="medium", vertical_alignment="center"):
    notation = choose_notation("workbench", scaled=bench is not None)
    if bench:
        editor.choose_rows(work, bench, notation)
    is_sliding = bool(bench and work.equation.parameters) and st.toggle("Sliders", key="sliders")
work.slid = work.slid if is_sliding else {}
equation = now.shown(notation.raw)

if not now.is_blank:
    with st.container(border=True, height=260 if equation.nodes > 90 else "content"):
        shown = work.equation if notation.raw else equation
        show_equation(shown, opened.target, notation, dataset=bench.dataset if bench else None)

controls, figure = st.columns(2, gap="medium") if bench and not is_sliding else (st.container(), None)
with controls:
    editor.show_formula(work, notation)
    editor.show_tools(work)
    if bench:
        editor.show_options(work, notation)
    if now.is_blank:
        st.info("Type a formula above, or open an equation from a run, a model file or the paper.")
        st.markdown("Columns: " + ", ".join(f"X{i} {code(name)}" for i, name in enumerate(equation.columns)))
        st.stop()
    if is_sliding:
        show_sliders(work)
    elif bench:
        show_parameters(work.goodness(), "workbench")
    elif equation.parameters:
        show_table(parameter_table(work.model()))
if bench and figure:
    with figure:
        editor.show_figure(work, bench)
        editor.show_scores(work, bench)

open_tab(tabs_for(OpenEquation(work, equation, notation.numbered)), "workbench")()
