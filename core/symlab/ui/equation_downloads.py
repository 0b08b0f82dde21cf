"""A model's downloads: its file and every export."""

import re
from functools import partial

import streamlit as st

from symlab.errors import InputError
from symlab.export import FORMATS, advice, export
from symlab.figures.text import plain
from symlab.model import Model
from symlab.model.file import model_to_text

_LONGEST_PREVIEW = 20_000


def show_downloads(model: Model, name: str, key: str) -> None:
    """Offer the model's JSON and its exports, in files named after `name`."""
    # Safe as a file's name anywhere, and as the name of a Python module.
    stem = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:60] or "model"
    with st.container(horizontal=True):
        st.download_button(
            "Download the model (JSON)",
            partial(model_to_text, model),
            f"{stem}.json",
            "application/json",
            key=f"{key}_json",
            on_click="ignore",
            icon=":material/download:",
        )
    _show_export(model, stem, key)


@st.fragment
def _show_export(model: Model, stem: str, key: str) -> None:
    name = st.pills(
        "Export as", list(FORMATS), format_func=lambda name: FORMATS[name].label, key=f"{key}_format"
    )
    if name is None:
        return
    try:
        text = export(model, name)
    except InputError as error:
        st.warning(plain(str(error)))
        return
    if note := advice(model, name):
        st.info(plain(note))
    if len(text) <= _LONGEST_PREVIEW:
        tall = text.count("\n") > 12 or len(text) > 1200
        st.code(text, FORMATS[name].language, wrap_lines=True, height=320 if tall else "content")
    file = stem + FORMATS[name].suffix
    st.download_button(
        f"Download `{file}`", text, file, key=f"{key}_export", on_click="ignore", icon=":material/download:"
    )
