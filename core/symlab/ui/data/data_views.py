"""A dataset on screen: what was assumed, its statistics, its correlations and its rows."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from symlab.figures import data_figures
from symlab.figures.detector import detector_figure
from symlab.figures.text import code, number, plain, without_options
from symlab.shell import command_line
from symlab.study.planning.command import data_words
from symlab.tables import summary, supercdms
from symlab.tables.csv_out import safe_csv
from symlab.tables.dataset import Dataset
from symlab.tables.groups import Groups, group_rows
from symlab.tables.splits import has_groups
from symlab.tables.table import BadCell
from symlab.ui import charts, session
from symlab.ui.widgets import show_table

PREVIEW_ROWS = 200
_NAMES_SHOWN = 12
_MOST_GROUPS_DRAWN = 60


def show_remarks(dataset: Dataset) -> None:
    """Say what was assumed, left out, cut and dropped."""
    for note in dataset.notes[:_NAMES_SHOWN]:
        st.warning(plain(without_options(note)), icon=":material/info:")
    said = [f"Cuts removed {summary.counted(dataset.rows_cut, 'row')}."] * bool(dataset.rows_cut)
    said += [] if dataset.rows_incomplete else ["No row is incomplete."]
    for reason, columns in summary.left_out_by_reason(dataset).items():
        more = f" and {len(columns) - _NAMES_SHOWN} more" * (len(columns) > _NAMES_SHOWN)
        said.append(
            f"Left out {', '.join(map(code, columns[:_NAMES_SHOWN]))}{more}: {plain(without_options(reason))}."
        )
    if "text" in dataset.left_out.values():
        said.append("Text can name groups, which are held out together or get parameters of their own.")
    st.caption(" ".join(said))
    if dataset.rows_incomplete:
        with st.expander(f"Dropped {summary.counted(dataset.rows_incomplete, 'incomplete row')}"):
            show_bad_cells(dataset.bad_cells)


def show_bad_cells(cells: Sequence[BadCell]) -> None:
    listed = pd.DataFrame(cells, columns=list(BadCell._fields)).drop(columns="row")
    st.dataframe(listed.rename(columns={"place": "where"}), hide_index=True, height=_height(len(cells), 6))


def show_statistics(dataset_id: str) -> None:
    """Show the statistics beside the detector or, for any other table, beside the target's histogram."""
    dataset = session.load_kept(dataset_id)
    left, right = st.columns([3, 2], gap="large")
    with left:
        st.subheader("Statistics")
        show_table(_statistics(dataset_id))
    with right:
        by_position = dataset.target == supercdms.TARGET and dataset.group in (None, dataset.target)
        if by_position and supercdms.has_columns(dataset.frame.columns) and (groups := _groups(dataset_id)):
            _show_detector(dataset, groups)
        else:
            st.subheader("Target")
            charts.show(_histogram(dataset_id), key="data-target")


def show_relations(dataset_id: str) -> None:
    """Show the Pearson heat map, and one feature by group or against the target."""
    dataset, groups = session.load_kept(dataset_id), _groups(dataset_id)
    correlations = _correlations(dataset_id)
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Pearson correlation")
        charts.show(data_figures.correlation_map(correlations), key="data-correlation")
        if len(dataset.features) > data_figures.MAX_CORRELATED:
            st.caption("Only the features that follow the target most closely are shown.")
    with right:
        by = "position" if dataset.group is None else "group"
        st.subheader(f"Distribution by {by}" if groups else "Target against a feature")
        closest = int(correlations.iloc[-1, :-1].abs().fillna(0).argmax())
        column = st.selectbox("Feature", dataset.features, closest, label_visibility="collapsed")
        charts.show(_relation(dataset_id, column), key="data-relation")
        if groups:
            st.caption("Boxes span the quartiles, and whiskers 1% to 99% of the rows.")
        elif len(dataset.frame) > data_figures.MAX_POINTS:
            st.caption(f"A random {data_figures.MAX_POINTS:,} of the {len(dataset.frame):,} rows.")


def show_rows(dataset_id: str) -> None:
    """Show the first rows, offer them all, and give the command that loads the same dataset."""
    dataset = session.load_kept(dataset_id)
    with st.expander("Rows", key="data-rows", on_change="rerun") as rows:
        if not rows.open:
            return
        show_preview(dataset.frame.head(PREVIEW_ROWS), 10)
        st.download_button(
            "Download all rows as CSV",
            lambda: safe_csv(dataset.frame),
            "dataset.csv",
            "text/csv",
            icon=":material/download:",
        )
        st.code(
            command_line(["symlab", "inspect", *data_words(dataset_id, dataset)]), "shell", wrap_lines=True
        )


def show_preview(frame: pd.DataFrame, visible: int) -> None:
    """Show every digit: a preview that rounds 2.3e-05 to 0 would hide a misread."""
    shown = frame.iloc[:, :100].map(lambda v: "" if pd.isna(v) else v if isinstance(v, str) else f"{v:.15g}")
    st.dataframe(
        shown, hide_index=frame.index.name is None, height=_height(len(frame), visible), row_height=26
    )


def _height(rows: int, most: int) -> int:
    return 38 + 26 * min(rows, most)


def _show_detector(dataset: Dataset, groups: Groups) -> None:
    st.subheader("Detector")
    charts.show(detector_figure([float(value) for value in groups.values], height=380), key="data-detector")
    meanings = "; ".join(f"**{quantity}**: {meaning}" for quantity, meaning in supercdms.MEANINGS.items())
    st.caption(
        f"A sketch of the germanium disk, its phonon channels and the {len(groups.values)} source positions. "
        f"A feature's name is P, a channel, and one of {meanings}."
    )
    if dataset.kind == supercdms.NAME:
        st.caption(supercdms.entry().credit)


@st.cache_resource(max_entries=4, show_spinner=False)
def _groups(dataset_id: str) -> Groups | None:
    """The groups, if they are few enough to draw."""
    dataset = session.load_kept(dataset_id)
    groups = group_rows(dataset) if has_groups(dataset) else None
    return groups if groups and 1 < len(groups.values) <= _MOST_GROUPS_DRAWN else None


@st.cache_resource(max_entries=4, show_spinner=False)
def _correlations(dataset_id: str) -> pd.DataFrame:
    return summary.correlations(session.load_kept(dataset_id))


@st.cache_resource(max_entries=4, show_spinner=False)
def _statistics(dataset_id: str) -> pd.DataFrame:
    dataset = session.load_kept(dataset_id)
    table = summary.statistics(dataset).map(lambda value: number(value, digits=4))
    table["r with target"] = (
        _correlations(dataset_id).iloc[-1].map(lambda r: "" if pd.isna(r) else f"{r:.2f}")
    )
    table.insert(0, "column", [dataset.label(name) for name in table.index])
    table.insert(0, "symbol", [*(f"X{index}" for index in range(len(dataset.features))), "target"])
    return table


@st.cache_resource(max_entries=4, show_spinner=False)
def _histogram(dataset_id: str) -> go.Figure:
    return data_figures.histogram(session.load_kept(dataset_id))


@st.cache_resource(max_entries=20, show_spinner=False)
def _relation(dataset_id: str, column: str) -> go.Figure:
    dataset, groups = session.load_kept(dataset_id), _groups(dataset_id)
    if groups:
        return data_figures.distributions(dataset, column, groups)
    return data_figures.against_target(dataset, column)
