"""The parts of the Predict page."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from symlab.arrays import Floats
from symlab.figures import theme
from symlab.figures.parity import bulk, parity_figure
from symlab.figures.text import code, in_figure, metric_text, number, plain, without_options
from symlab.model import Model
from symlab.names import label_of
from symlab.study.predicting.inversion import Inversion, solvable_features
from symlab.study.predicting.matching import ColumnMatch, columns_read, matched_table
from symlab.study.predicting.prediction import DEFAULT_LEVEL, Predictions
from symlab.study.scoring.intervals import LEVELS, about_intervals
from symlab.study.scoring.scores import METRICS
from symlab.study.storage.provenance import data_of
from symlab.study.storage.store import Run
from symlab.tables.summary import counted
from symlab.tables.table import Table
from symlab.ui import address, charts, session
from symlab.ui.data import data_reading
from symlab.ui.deleting import offer_restoring
from symlab.ui.equation_picking import model_titles, upload_model
from symlab.ui.fields import Form, choose, switch

_UPLOAD = "predict-events"
_MOST_ROWS_SHOWN = 5000
_BINS = 120
_FEWEST_DIGITS, _FULL_DIGITS = 5, 12


def choose_models(run: Run | None) -> tuple[Model, ...]:
    """Draw the choice of model, and return it with those of any other targets that were searched with it."""
    choices = {choice.id: (choice, title) for choice, title in model_titles().items()}
    chosen = _wanted_model(run, choices)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if choices:
            titles = {id: title for id, (_, title) in choices.items()}
            switch("Model", titles, chosen, lambda id: address.write("model", id))
        if not session.read_only():
            with st.popover("Upload a model file") if choices else st.container():
                if uploaded := upload_model("predict-upload"):
                    address.write("model", uploaded.id)
                    st.rerun()
    address.write("model", chosen)
    if chosen is None:
        session.lead_to_search("There is no model yet.", "A search makes one, and so does the workbench.")
        return ()
    if chosen not in choices:
        kind: session.Kind = "run" if chosen.startswith("r") else "model"
        if (kind, chosen) not in session.gone():
            offer_restoring(kind, chosen)
        return ()
    choice = choices[chosen][0]
    others = session.other_targets(choice.id) if choice.kind == "run" else []
    return (choice.load(), *(results.model for results in others))


def _wanted_model(run: Run | None, choices: Collection[str]) -> str | None:
    """Return the model that the address names, else the one last used here, until another run becomes current."""
    state, run_id = st.session_state, run.id if run else None
    last, run_then = state.get("predict-last", (None, None))
    if session.linked_run() or (run_id and run_id != run_then and address.is_link()):
        last = None
    wanted = st.query_params.get("model") or next(
        (id for id in (last, run_id, *choices) if id in choices), None
    )
    state["predict-last"] = wanted, run_id
    return wanted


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
    with choice:
        titles = {str(level): f"{level:.0%}" for level in levels}
        level = float(choose("level", "Interval level", titles, str(default), width=140))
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


def choose_unknown(models: Sequence[Model]) -> str | None:
    """Draw the choice between predicting the target and reading the model backwards, and return the input to find."""
    model, *others = models
    names = () if others or model.classes else solvable_features(model)
    titles = {"": f"{model.target}, from the inputs"} | {
        name: f"{name}, from a measured {model.target}" for name in names
    }
    return choose("solve", "Find", titles, width=380) or None if names else None


def choose_events(models: Sequence[Model], unknown: str | None) -> Table | None:
    """Draw the choice of events, and return their table once there is one."""
    sources = {"upload": "Upload a file", "dataset": "The dataset in use"}
    if session.read_only():
        del sources["upload"]
    state, key = st.session_state, "predict-source"
    if address.leads(key) and st.query_params.get("events") in sources:
        state[key] = st.query_params["events"]
    state.setdefault(key, next(iter(sources)))
    source = st.segmented_control(
        "Events", sources, format_func=sources.__getitem__, required=True, key=key, persist_state="session"
    )
    address.write("events", source)
    if source == "dataset":
        return _table_of(session.dataset_id())
    data_reading.upload_box(_UPLOAD, "A table of events")
    if data_reading.has_upload(_UPLOAD):
        return data_reading.uploaded_table(_UPLOAD)
    needed = ", ".join(map(code, columns_read(models, unknown)))
    st.caption(
        f"Columns are matched by name, in any order, or as you say. This model reads {needed or 'none'}."
    )
    return None


@st.cache_resource(max_entries=3, show_spinner=False)
def _table_of(dataset_id: str) -> Table:
    dataset = session.load_kept(dataset_id)
    return Table(dataset.name, dataset.frame, units=dataset.units)


def predictions_for(
    models: Sequence[Model],
    table: Table,
    matches: Mapping[str, ColumnMatch],
    level: float,
    unknown: str | None,
) -> Predictions:
    """Return the predictions, which this tab keeps until anything that they are made of changes."""
    weights = session.dataset().weights if st.query_params.get("events") == "dataset" else None
    made_of = (tuple(models), table, matches, level, unknown)
    kept = st.session_state.get("predictions")
    if kept is None or kept[0] != made_of:
        first, *others = models
        asked = first, matched_table(models, table, matches), level, weights, tuple(others)
        predictions = Inversion(*asked, unknown=unknown) if unknown else Predictions(*asked)
        kept = st.session_state["predictions"] = made_of, predictions
    return kept[1]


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
        st.warning(plain(without_options(" ".join(remarks))))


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
    label = label_of(predictions.subject, model.units.get(predictions.subject))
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
    # The controls stand below the table, whose toolbar floats above it.
    table, place, form = predictions.table, st.container(), Form("table")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        exact = [column for column in table.columns if predictions.can_copy(column)]
        keep = form.multiselect("copy", "Also copy these columns", exact, placeholder="None")
        flagged_only = form.checkbox("flagged", "Flagged rows only", False)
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
    numbers = {
        name: st.column_config.NumberColumn(format=f"%.{digits}g")
        for name, digits in _digits(frame.select_dtypes("float")).items()
    }
    place.dataframe(frame.rename_axis("row"), column_config=numbers, placeholder="")
    if len(rows) > _MOST_ROWS_SHOWN:
        place.caption(f"The first {_MOST_ROWS_SHOWN:,} of {len(rows):,} rows. The CSV has every row.")


def _digits(frame: pd.DataFrame) -> dict[str, int]:
    """Return each column's significant figures: enough to show two of every interval, or else nearly all."""
    digits = dict.fromkeys(frame, _FULL_DIGITS)
    names = list(frame)
    for value, lower, upper in zip(names, names[1:], names[2:], strict=False):
        if value.startswith("prediction") and lower.startswith("lower_") and upper.startswith("upper_"):
            shown = _digits_to_resolve(frame[value].to_numpy(), (frame[upper] - frame[lower]).to_numpy() / 2)
            digits |= dict.fromkeys((value, lower, upper), shown)
    return digits


def _digits_to_resolve(values: Floats, errors: Floats) -> int:
    with np.errstate(all="ignore"):
        decades = np.floor(np.log10(np.abs(values) + errors)) - np.floor(np.log10(errors))
    return int(np.clip(np.max(decades[np.isfinite(decades)], initial=0) + 2, _FEWEST_DIGITS, _FULL_DIGITS))
