"""The parts of the Predict page."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from symlab.figures import theme
from symlab.figures.parity import bulk, parity_figure
from symlab.figures.text import code, in_figure, metric_text, number, plain
from symlab.model import Model
from symlab.names import with_unit
from symlab.study.intervals import LEVELS, about_intervals
from symlab.study.prediction import DEFAULT_LEVEL, Predictions
from symlab.study.provenance import data_of
from symlab.study.scores import METRICS
from symlab.tables.summary import counted
from symlab.tables.table import Table
from symlab.ui import charts, session
from symlab.ui.data import data_reading
from symlab.ui.equation_picking import Choice, model_titles, upload_model

_UPLOAD = "predict-events"
_MOST_ROWS_SHOWN = 5000
_BINS = 120


def choose_model() -> Model | None:
    """Draw the choice of model. It starts at the one that the link names, else at the current run."""
    titles, state = model_titles(), st.session_state
    linked = [Choice(kind, st.query_params[kind]) for kind in ("model", "run") if kind in st.query_params]
    if linked and linked[0] not in titles:
        st.warning("The model that the link names is not in this store. It may have been deleted.")
    current = Choice("run", run.id) if (run := session.current_run()) else None
    if current != state.get("predict-run"):
        state["predict-run"] = state["predict-last"] = current
    wanted = [*linked, state.get("predict-last"), current, *titles]
    choice = next((choice for choice in wanted if choice in titles), None)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if choice is not None:
            state["predict-model"] = choice
            st.selectbox(
                "Model",
                titles,
                format_func=titles.__getitem__,
                key="predict-model",
                on_change=lambda: _link_to(state["predict-model"]),
            )
            _link_to(choice)
        if not session.read_only():
            with st.popover("Upload a model file") if choice else st.container():
                if uploaded := upload_model("predict-upload"):
                    _link_to(uploaded)
                    st.rerun()
    return choice.load() if choice else None


def _link_to(choice: Choice) -> None:
    st.session_state["predict-last"] = choice
    session.link({choice.kind: choice.id})


def say_if_trained_on_simulation(model: Model) -> None:
    if data_of(model.provenance).get("kind") == "simulated":
        st.badge(
            "Trained on the simulated detector, not on measured data",
            icon=":material/science:",
            color="orange",
        )


def show_uncertainty(model: Model) -> float:
    """Show what the model's errors are made of, and return the level of interval that the user wants."""
    uncertainty, unit = model.uncertainty, model.unit
    if uncertainty is None and not model.has_likelihood:
        st.caption(about_intervals(model, DEFAULT_LEVEL))
        return DEFAULT_LEVEL
    levels = list(uncertainty.half_widths if uncertainty and not model.has_likelihood else LEVELS)
    choice, *places = st.columns(4)
    default = DEFAULT_LEVEL if DEFAULT_LEVEL in levels else levels[0]
    level = choice.segmented_control(
        "Interval level", levels, default=default, required=True, format_func="{:.0%}".format
    )
    cards = {}
    if uncertainty and not model.has_likelihood:
        cards[f"{level:.0%} interval"] = f"± {number(uncertainty.half_widths[level], unit)}"
    if uncertainty and (cards or uncertainty.bias is not None):
        cards["Event-by-event resolution"] = number(uncertainty.resolution, unit)
        cards["Bias shared by a position"] = (
            "not known" if uncertainty.bias is None else number(uncertainty.bias, unit)
        )
    for place, (title, value) in zip(places, cards.items(), strict=False):
        place.metric(title, plain(value))
    st.caption(plain(about_intervals(model, level)))
    return level


def choose_events(model: Model) -> Table | None:
    """Draw the choice of events, and return their table once there is one."""
    sources = ["The dataset in use"] if session.read_only() else ["Upload a file", "The dataset in use"]
    source = st.segmented_control(
        "Events", sources, default=sources[0], required=True, key="predict-source", persist_state="session"
    )
    if source == "The dataset in use":
        return _table_of(session.dataset_id())
    data_reading.upload_box(_UPLOAD, "A table of events")
    if data_reading.has_upload(_UPLOAD):
        return data_reading.uploaded_table(_UPLOAD)
    needed = ", ".join(code(model.features[index]) for index in model.raw_program().variables)
    st.caption(f"Columns are matched by name, in any order. This model reads {needed or 'none'}.")
    return None


@st.cache_resource(max_entries=3, show_spinner=False)
def _table_of(dataset_id: str) -> Table:
    dataset = session.load_kept(dataset_id)
    return Table(dataset.name, dataset.frame, units=dataset.units)


def predictions_for(model: Model, table: Table, level: float) -> Predictions:
    """Return the predictions, which this tab keeps until the model, the table or the level changes."""
    kept: Predictions | None = st.session_state.get("predictions")
    choice = st.session_state["predict-last"]
    others = tuple(found.model for found in session.other_targets(choice.id)) if choice.kind == "run" else ()
    if (
        kept is None
        or st.session_state.get("predicted-table") is not table
        or kept.level != level
        or (kept.model, kept.other_targets) != (model, others)
    ):
        dataset = session.dataset()
        weights = dataset.weights if table.frame is dataset.frame else None
        kept = st.session_state["predictions"] = Predictions(model, table, level, weights, others)
        st.session_state["predicted-table"] = table
    return kept


def show_counts(predictions: Predictions) -> None:
    count, failed = len(predictions.values), int(np.isnan(predictions.values).sum())
    outside = int(predictions.outside.notna().sum())
    st.subheader(counted(count, "event"))
    warnings = [
        f"{counted(failed, 'event')} could not be computed; the table says why." if failed else "",
        f"{counted(outside, 'event')} fell outside the range that the model was trained on."
        if outside
        else "",
    ]
    if any(warnings):
        st.warning(" ".join(warnings))
    if remarks := predictions.table_remarks():
        st.warning(plain(" ".join(remarks)))


def show_scores(predictions: Predictions) -> None:
    """Show the scores, if the table has the target."""
    score, model = predictions.score, predictions.model
    if score is None:
        return
    unit = model.unit
    cards = {METRICS[name]: metric_text(name, value, unit) for name, value in score.metrics().items()}
    if predictions.coverage is not None:
        cards[f"Inside the {predictions.level:.0%} interval"] = f"{predictions.coverage:.1%}"
    for column, (title, value) in zip(st.columns(4), cards.items(), strict=False):
        column.metric(title, plain(value))
    failed = " A row without a prediction is scored as the training mean." if score.failed else ""
    st.caption(
        f"On the {counted(score.rows, 'row')} with {code(model.target)}. "
        f"The scores are optimistic if the model was trained on any of them.{failed}"
    )


def show_figures(predictions: Predictions) -> None:
    model, truth = predictions.model, predictions.truth
    label = with_unit(model.target, model.unit)
    places = st.columns(1 if truth is None else 2)
    with places[0]:
        charts.show(_histogram(predictions, label), "histogram")
    if truth is not None:
        known = np.isfinite(truth)
        parts = {"events": (np.ones(known.sum(), dtype=bool), theme.BLUE)}
        with places[1]:
            charts.show(parity_figure(label, truth[known], predictions.values[known], parts, 340), "parity")


def _histogram(predictions: Predictions, label: str) -> go.Figure:
    figure = theme.figure(
        in_figure(f"predicted {label}"),
        "events",
        barmode="stack",
        bargap=0,
        showlegend=True,
        legend_traceorder="normal",
    )
    values, outside = predictions.values, predictions.outside.notna()
    finite = values[np.isfinite(values)]
    if not len(finite):
        return figure
    low, high = bulk(finite)
    margin = 0.05 * (high - low) or abs(high) or 1.0
    edges = np.linspace(low - margin, high + margin, int(np.clip(2 * np.sqrt(len(finite)), 10, _BINS)) + 1)
    for name, rows, colour in (
        ("inside the training range", ~outside, theme.BLUE),
        ("outside it", outside, theme.RED),
    ):
        if rows.any():
            counts = np.histogram(values[rows & np.isfinite(values)], edges)[0]
            figure.add_bar(x=(edges[1:] + edges[:-1]) / 2, y=counts, name=name, marker_color=colour)
    if beyond := int(((finite < edges[0]) | (finite > edges[-1])).sum()):
        note = f"{counted(beyond, 'event')} beyond the frame"
        figure.add_annotation(
            text=note, xref="paper", yref="paper", x=1, y=1, showarrow=False, font_color=theme.GREY
        )
    return figure


def show_rows(predictions: Predictions) -> None:
    """Show the table of predictions, and offer all of it as CSV."""
    table = predictions.table
    with st.container(horizontal=True, vertical_alignment="bottom"):
        exact = [column for column in table.columns if predictions.can_copy(column)]
        keep = st.multiselect("Also copy these columns", exact, placeholder="None")
        flagged_only = st.toggle("Flagged rows only")
        st.download_button(
            "Download CSV",
            lambda: "".join(predictions.csv(keep)),
            "predictions.csv",
            "text/csv",
            type="primary",
            on_click="ignore",
            icon=":material/download:",
        )
    flagged = np.isnan(predictions.values) | predictions.outside.notna()
    rows = np.flatnonzero(flagged) if flagged_only else np.arange(len(flagged))
    frame = predictions.frame(rows[:_MOST_ROWS_SHOWN], keep).set_index(rows[:_MOST_ROWS_SHOWN] + 1)
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].astype(object).fillna("")
    numbers = {name: st.column_config.NumberColumn(format="%.5g") for name in frame.select_dtypes("float")}
    st.dataframe(frame.rename_axis("row"), column_config=numbers, placeholder="")
    if len(rows) > _MOST_ROWS_SHOWN:
        st.caption(f"The first {_MOST_ROWS_SHOWN:,} of {len(rows):,} rows. The CSV has every row.")
