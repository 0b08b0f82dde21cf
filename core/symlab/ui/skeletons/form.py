"""Choosing the data for a skeleton run, and launching it."""

from typing import Any

import streamlit as st

from symlab.study.skeleton_run import SkeletonSettings, start_skeletons
from symlab.study.workbench import saved
from symlab.tables import catalog, problems
from symlab.tables.loading import load_dataset
from symlab.ui import session
from symlab.ui.actions import start_button
from symlab.ui.data import data_sources
from symlab.ui.fields import Form


def show_form() -> None:
    current = session.dataset_id()
    titles = {"": "the current dataset"}
    titles |= {name: f"{name}: y = {problem.formula}" for name, problem in problems.PROBLEMS.items()}
    form = Form("options", current)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        problem = form.select("problem", "Find them in", titles, "")
        if st.button("From a formula"):
            data_sources.generate_dialog()
        with st.popover("Options"):
            models: dict[str, str] = {"": "A neural network, trained now"}
            models |= {model.id: f"{model.name} · {model.id[:6]}" for model in saved.listed()}
            stand_in = form.select("surrogate", "Surrogate", models, "")
            usual = SkeletonSettings.steps
            steps = usual if stand_in else form.number("steps", "Training steps", usual, int, 50, 100_000)
            seed = form.number("seed", "Seed", 0, int, 0, 2**32)
        button = st.container(width="content")
    store = session.store()

    def start() -> str:
        dataset = load_dataset(problem) if problem else catalog.load(current)
        settings = SkeletonSettings(seed or 0, steps=steps or usual)
        return start_skeletons(store, dataset, settings, saved.load(stand_in) if stand_in else None)

    look: dict[str, Any] = {"icon": ":material/rocket_launch:", "disabled": not form.is_valid()}
    with session.explained(), button:
        start_button("Find skeletons", (current, stand_in), start, session.use_run, **look)
