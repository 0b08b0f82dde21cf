"""Fit or understand one equation, change it, and take it away."""

import streamlit as st

from symlab.figures.parameter_table import parameter_table
from symlab.figures.text import code, plain
from symlab.ui import session
from symlab.ui.equation_view import choose_notation, show_equation
from symlab.ui.fit_view import show_parameters
from symlab.ui.heading import show_heading
from symlab.ui.widgets import open_tab, show_table
from symlab.ui.workbench import editor
from symlab.ui.workbench.opening import open_dialog
from symlab.ui.workbench.state import current_work
from symlab.ui.workbench.tabs import OpenEquation, tabs_for

show_heading("Workbench", run_in_address=False)
origin, opener = st.columns([3, 1], vertical_alignment="center")
with opener.container(horizontal_alignment="right"):
    if st.button("Open an equation", icon=":material/folder_open:"):
        open_dialog()

work = current_work()
opened, bench = work.opened, work.bench
on = f" · on {code(bench.dataset.name)}" if bench else ""
origin.markdown(f"{plain(opened.origin)}{' · edited' if work.history else ''}{on}")
if opened.note:
    (st.caption if bench else st.info)(plain(opened.note))
if bench and bench.dataset.kind != session.dataset().kind:
    session.say_if_simulated(bench.dataset.kind)

with st.container(horizontal=True, gap="medium"):
    notation = choose_notation("workbench", scaled=bench is not None)
    if bench:
        editor.choose_rows(work, bench)
equation = work.shown(notation.raw)

if not work.blank:
    with st.container(border=True, height=260 if equation.nodes > 90 else "content"):
        shown = work.equation if notation.raw else equation
        show_equation(shown, opened.target, notation, dataset=bench.dataset if bench else None)

controls, figure = st.columns(2, gap="medium") if bench else (st.container(), None)
with controls:
    editor.show_formula(work, notation)
    if not work.blank:
        editor.show_tools(work)
    if bench:
        editor.show_options(work, notation)
    if work.blank:
        st.info("Type a formula above, or open an equation from a run, a model file or the paper.")
        st.markdown("Columns: " + ", ".join(f"X{i} {code(name)}" for i, name in enumerate(equation.columns)))
        st.stop()
    if bench:
        show_parameters(work.goodness(), "workbench")
    elif equation.parameters:
        show_table(parameter_table(work.model()))
if bench and figure:
    with figure:
        editor.show_figure(work, bench)
        editor.show_scores(work, bench)

open_tab(tabs_for(OpenEquation(work, equation, notation.numbered)), "workbench")()
