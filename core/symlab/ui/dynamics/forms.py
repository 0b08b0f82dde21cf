"""The controls that search for differential equations, and those that fit typed ones."""

from collections.abc import Callable

import streamlit as st

from symlab.figures.text import code
from symlab.study.dynamics.result import SystemFit, fit_system
from symlab.study.dynamics.run import start_dynamics
from symlab.study.dynamics.traces import Traces
from symlab.study.fits.options import FitOptions
from symlab.study.settings import MAX_SEED, load_preset
from symlab.ui import session
from symlab.ui.actions import start_button
from symlab.ui.dynamics.system_view import show_system
from symlab.ui.fields import Form

_NOISES = {"auto": "Automatic", "constant": "Constant", "relative": "Relative", "errors": "The given errors"}


def show_search_form(then: Callable[[str], None]) -> None:
    dataset_id, dataset = session.dataset_id(), session.dataset()
    with session.explained():
        names, form = Traces.of(dataset).names, Form("traces", dataset_id)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            text = "Each gets a differential equation. The other columns are known inputs, such as a drive."
            states = form.multiselect("states", "States", names, placeholder="every column", help=text)
            noise = form.select("noise", "Noise", _NOISES, "auto", width=200)
            seed = form.number("seed", "Seed", 0, int, 0, MAX_SEED, width=90)
        form.check()
        store, settings = session.store(), load_preset().with_changes(noise=noise, seed=seed)
        start_button(
            "Launch",
            dataset_id,
            lambda: start_dynamics(store, dataset, settings, states),
            then,
            icon=":material/rocket_launch:",
        )


def show_workbench() -> None:
    dataset_id = session.dataset_id()
    with session.explained():
        traces, form = Traces.of(session.dataset()), Form("system", dataset_id)
        text = "Such as `x' = a*x - b*x*y; y' = c*x*y - d*y` or `x'' = -k*x - g*x'`. Other names are fitted."
        typed = form.text("equations", "Differential equations", help=text, max_chars=2000)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            starts = form.text("param", "Starts and bounds", placeholder="k=4:0:10; x(0)=1")
            fixed = form.text("fix", "Fixed", placeholder="g=0")
            noise = form.select("noise", "Noise", _NOISES, "auto", width=200)
        if not typed.strip():
            st.info(f"Type an equation for {', '.join(map(code, traces.names))}. {text}")
            return
        param, fix = (tuple(filter(None, map(str.strip, each.split(";")))) for each in (starts, fixed))
        show_system(_fitted(typed, dataset_id, noise, param, fix))


@st.cache_resource(max_entries=8, show_spinner="Fitting…")
def _fitted(
    typed: str, dataset_id: str, noise: str, param: tuple[str, ...], fix: tuple[str, ...]
) -> SystemFit:
    return fit_system(typed, session.load_kept(dataset_id), FitOptions(noise=noise, param=param, fix=fix))
