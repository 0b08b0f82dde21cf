"""Data: choose a table, see how it was read, say what its columns mean, and look at it."""

import streamlit as st

from symlab.figures.text import plain
from symlab.tables import catalog
from symlab.tables.summary import overview
from symlab.ui import session
from symlab.ui.actions import action_button
from symlab.ui.data import data_describing, data_reading, data_sources, data_views, drafts
from symlab.ui.heading import show_heading

heading = st.container()
sources = st.container()
draft = None
if not session.read_only():
    if drafts.is_overtaken(session.dataset_id()):
        data_sources.switch_to(session.dataset_id())
    if not data_reading.has_upload(data_sources.UPLOAD):
        with session.explained():
            draft = drafts.of_kept(session.dataset_id())
    elif table := data_reading.uploaded_table(data_sources.UPLOAD):
        draft = drafts.of_upload(table)
    if draft:
        draft.settle()

dataset_id = session.dataset_id()
with heading:
    show_heading("Data")
if not session.read_only():
    with sources:
        data_sources.show_sources(dataset_id)
if not session.read_only() and draft is None and not data_reading.has_upload(data_sources.UPLOAD):
    # The dataset in use is damaged. The user can load it again, choose another or delete it.
    data_sources.offer_deletion(dataset_id)
    st.stop()

ready = session.read_only() or (draft is not None and draft.error is None)
with st.container():
    if ready:
        dataset = session.load_kept(dataset_id)
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(f"**{plain(overview(dataset))}**", width="stretch")
            if not session.read_only():
                st.page_link("pages/search.py", label="Search for an equation", icon=":material/search:")
            data_sources.offer_deletion(dataset_id)
        data_views.show_remarks(dataset)
        if draft:
            data_describing.offer_roles(draft, dataset)
    elif draft:
        data_describing.show_problem(draft)
if draft:
    uploaded = data_reading.has_upload(data_sources.UPLOAD)
    title = "Target, features, cuts and units"
    with st.expander(title, uploaded or not ready, key=f"data-form-{uploaded}", on_change="rerun") as form:
        if form.open:
            data_describing.show_form(draft)
if not ready:
    st.caption(
        plain(f"Until this is settled, the other pages use {catalog.entry(dataset_id).name} as it was.")
    )
    if action_button("Go back to it", dataset_id):
        data_sources.switch_to(dataset_id)
        st.rerun()
    st.stop()

data_views.show_statistics(dataset_id)
data_views.show_relations(dataset_id)
data_views.show_rows(dataset_id)
