"""Choosing the data for a skeleton run, and launching it."""

import streamlit as st

from symlab.study.skeleton_run import SkeletonSettings, start_skeletons
from symlab.study.workbench import saved
from symlab.tables import catalog, problems
from symlab.tables.loading import load_dataset
from symlab.ui import session
from symlab.ui.data import data_sources
from symlab.ui.starting import start_button


def show_form() -> None:
    current = session.dataset_id()
    titles = {current: "the current dataset"}
    titles |= {name: f"{name}: y = {problem.formula}" for name, problem in problems.PROBLEMS.items()}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        choice = st.selectbox(
            "Find them in", titles, format_func=titles.__getitem__, key=f"skeleton-data-{current}"
        )
        if st.button("From a formula"):
            data_sources.generate_dialog()
        with st.popover("Options"):
            models: dict[str, str] = {"": "A neural network, trained now", **dict(saved.listed())}
            stand_in = st.selectbox("Surrogate", models, format_func=models.__getitem__)
            steps = st.number_input(
                "Training steps", 50, 100_000, SkeletonSettings.steps, 1000, disabled=bool(stand_in)
            )
            seed = st.number_input("Seed", 0, 2**32)
        store, settings = session.store(), SkeletonSettings(seed, steps=steps)

        def start() -> str:
            dataset = catalog.load(choice) if choice == current else load_dataset(choice)
            return start_skeletons(store, dataset, settings, saved.load(stand_in) if stand_in else None)

        with session.explained():
            start_button("Find skeletons", start, session.use_run, icon=":material/rocket_launch:")
