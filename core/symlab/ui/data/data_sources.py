"""Where a dataset comes from: the SuperCDMS download, uploads and formulas."""

import pandas as pd
import streamlit as st

from symlab.errors import InputError
from symlab.tables import catalog, problems, simulated, supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.describing import describe
from symlab.tables.loading import load_dataset
from symlab.ui import session
from symlab.ui.data import data_reading
from symlab.ui.data.drafts import drop_drafts
from symlab.ui.deleting import delete_button
from symlab.ui.fields import Form

UPLOAD = "data-upload"


def switch_to(dataset_id: str) -> None:
    """Use a kept dataset, and leave whatever was being read or described."""
    data_reading.forget_upload(UPLOAD)
    drop_drafts()
    session.use_dataset(dataset_id)


def offer_deletion(current: str) -> None:
    listed = {entry.id: entry for entry in catalog.listed()}
    # Some dataset must be in use, and the simulated detector is the last resort.
    if current in listed and (len(listed) > 1 or listed[current].kind != simulated.NAME):
        delete_button("dataset", current, listed[current].name, then=lambda: switch_to(""))


def show_sources(current: str) -> None:
    """Draw the ways to get another dataset."""
    own, built_in = st.columns([4, 3], gap="large")
    with own:
        data_reading.upload_box(UPLOAD, "Your own table: one file, or a file for each position", drop_drafts)
    with built_in:
        st.markdown("Or start from", help="The download is 1.4 MB, from the data's authors on GitHub.")
        with st.container(horizontal=True):
            label = "Use SuperCDMS" if supercdms.is_available() else "Download SuperCDMS"
            urge = catalog.entry(current).kind == simulated.NAME and not data_reading.has_upload(UPLOAD)
            wanted = st.button(label, type="primary" if urge else "secondary")
            if st.button("Test problem or formula"):
                generate_dialog()
    if wanted:
        with session.explained(), st.spinner("Getting the SuperCDMS table…"):
            _use(load_dataset(supercdms.NAME))


def _use(dataset: Dataset) -> None:
    switch_to(catalog.keep(dataset))
    st.rerun()


@st.dialog("Data from a formula", width="medium")
def generate_dialog() -> None:
    """Offer the test problems as starting points, with everything about them open to change."""
    titles = {name: f"{name}: {problem.formula}" for name, problem in problems.PROBLEMS.items()}
    titles[simulated.NAME] = "The simulated detector"
    name = st.selectbox("Start from", titles, list(titles).index("E6"), titles.__getitem__)
    with session.explained():
        if name == simulated.NAME:
            st.caption("A toy model of the SuperCDMS detector, with the same columns and positions.")
            if st.button("Generate", type="primary"):
                _use(load_dataset(name))
            return
        problem = problems.PROBLEMS[name]
        formula = st.text_input("Formula for y", problem.formula, key=f"formula-{name}")
        domains = _domains(problem)
        form = Form("generating", in_address=False)
        with st.container(horizontal=True):
            rows = form.number("rows", "Rows", problems.ROWS, int, 2, 1_000_000)
            noise = form.number("noise", "Noise", 0, float, 0, 10, help="As a share of the spread of y.")
            seed = form.number("seed", "Seed", 0, int, 0, 2**32)
        form.check()
        if not st.button("Generate", type="primary") or rows is None or noise is None or seed is None:
            return
        table = problems.generate(formula, domains, rows, seed, noise)
        _use(load_dataset(name) if table.frame.equals(problem.table().frame) else describe(table))


def _domains(problem: problems.KnownLaw) -> dict[str, problems.Domain]:
    start = pd.DataFrame(problem.domains, dtype=float)
    start.insert(0, "variable", problem.columns)
    levels = st.column_config.NumberColumn(help="For a discrete variable, how many values it takes.", step=1)
    edited = st.data_editor(
        start,
        num_rows="dynamic",
        hide_index=True,
        column_config={"levels": levels},
        key=f"domains-{problem.name}",
    )
    domains = {}
    for name, low, high, count in edited.dropna(subset="variable").itertuples(index=False):
        if name.strip() in domains:
            raise InputError(f'There are two variables called "{name.strip()}".')
        low, high = (float("nan") if pd.isna(bound) else bound for bound in (low, high))
        domains[name.strip()] = problems.Domain(low, high, None if pd.isna(count) else int(count))
    return domains
