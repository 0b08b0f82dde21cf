"""The Workbench's sliders, with a figure that follows them as they move."""

import math
from pathlib import Path

import streamlit as st

from symlab.figures.slider_chart import slider_chart
from symlab.figures.text import number
from symlab.study.workbench.work import Work
from symlab.ui.actions import action_button

_STYLE = """
.sliders { display: grid; grid-template-columns: auto 1fr 7em; gap: 0.7em 1em; align-items: center; }
input { accent-color: var(--st-primary-color); min-width: 0; }
output { font-variant-numeric: tabular-nums; }
"""
_SCRIPT = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
# The milliseconds between two reports of a slider that is being dragged.
_PAUSE = 70


@st.fragment
def show_sliders(work: Work) -> None:
    sliders, (left, right) = work.sliders(), st.columns([2, 3], gap="medium")
    with left:
        readout = st.container()
        draw = st.components.v2.component(
            "sliders", html='<div class="sliders"></div>', css=_STYLE, js=_SCRIPT
        )
        data = {"sliders": sliders.sliders, "pause": _PAUSE, "moved": work.slid}
        moved = draw(data=data, key=f"sliders-{work.serial}", on_moved_change=lambda: None).get("moved")
        if isinstance(moved, dict):
            given = {each.name: moved.get(each.name) for each in sliders.sliders}
            work.slid = {
                n: float(v) for n, v in given.items() if isinstance(v, int | float) and math.isfinite(v)
            }
        if action_button(
            "Keep these values", work.serial, help="Take them as they are. Refit starts from them."
        ):
            work.keep_slid_values()
            st.rerun()
    now, before = sliders.at(work.slid) if work.slid else sliders.fitted, sliders.fitted.chi2
    change = f", a change of {now.chi2 - before:+.4g}" * bool(work.slid and math.isfinite(now.chi2))
    readout.markdown(
        f"**χ² = {number(now.chi2, digits=4)}** for {sliders.fit.ndf:,} degrees of freedom{change}"
    )
    if sliders.fit.chi2 is None:
        left.caption("The rows have no errors of their own, so χ² is in units of the scatter around the fit.")
    with right:
        st.echarts_chart(slider_chart(sliders, now), height=430, key="slider-chart", renderer="svg")
