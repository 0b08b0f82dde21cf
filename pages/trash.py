"""Restore what was deleted, or remove it for good."""

import streamlit as st

from symlab.study.storage import trash
from symlab.ui import session
from symlab.ui.deleting import show_trash

st.title("Trash", anchor=False)
if items := [] if session.read_only() else trash.contents(session.store()):
    show_trash(items)
else:
    st.info("The trash is empty. Deleted runs, models and datasets wait here, and can be restored.")
