"""Choosing a model: a run's, a saved one, or an uploaded file. The Workbench and Predict pages share this."""

from contextlib import suppress
from typing import NamedTuple

import streamlit as st

from symlab.errors import InputError
from symlab.model import Model
from symlab.model.file import MAX_BYTES, models_from_text
from symlab.study.storage.store import Run
from symlab.study.workbench import saved
from symlab.ui import session


class Choice(NamedTuple):
    """`kind` is "run" or "model"."""

    kind: str
    id: str

    def load(self) -> Model:
        if self.kind == "model":
            return saved.load(self.id)
        return session.results(session.store().run(self.id)).model


def model_titles() -> dict[Choice, str]:
    """Return a title for each search that has a model, and for each saved model."""
    runs = [run for run in session.store().runs("search") if run.fits_done or _has_results(run)]
    titles = {Choice("run", run.id): session.run_title(run) for run in runs}
    return titles | {
        Choice("model", entry.id): f"{entry.name} · saved · {entry.id[:6]}" for entry in saved.listed()
    }


def _has_results(run: Run) -> bool:
    """Whether a run that has finished no fit has one that was stopped part-way."""
    with suppress(InputError):
        return run.state == "stopped" and bool(session.results(run))
    return False


def upload_model(key: str) -> Choice | None:
    """Draw a place to drop a model file. A file is saved at once, and returned that one time."""
    if session.read_only():
        return None
    serial = st.session_state.get(f"{key}-serial", 0)
    file = st.file_uploader("Model file", "json", key=f"{key}-{serial}", max_upload_size=MAX_BYTES // 10**6)
    if file is None:
        return None
    try:
        models, name = models_from_text(file.getvalue(), f'"{file.name}"'), file.name.removesuffix(".json")
        ids = [saved.save(model, f"{name}: {model.target}" if len(models) > 1 else name) for model in models]
        choice = Choice("model", ids[0])
    except InputError as error:
        session.show_error(error)
        return None
    st.session_state[f"{key}-serial"] = serial + 1
    return choice
