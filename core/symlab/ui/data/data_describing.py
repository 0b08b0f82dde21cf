"""The controls that describe a table: its roles, errors, cuts, derived columns and units."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import uuid4

import streamlit as st

from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.tables.dataset import Dataset
from symlab.tables.describing import IncompleteRows, editing
from symlab.tables.describing.defaults import LIKE_ERRORS, ErrorsOrTarget, SettingOrLabel
from symlab.tables.describing.derived import add_derived
from symlab.tables.describing.histogram import typed_binning
from symlab.tables.describing.roles import choose_roles
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.reading.files import Upload
from symlab.tables.request import Description
from symlab.tables.table import Table
from symlab.ui import session
from symlab.ui.data.data_kinds import show_events, show_kind
from symlab.ui.data.data_views import show_bad_cells
from symlab.ui.data.drafts import Draft
from symlab.ui.fields import select_or_none

_MOST_OFFERS = 3
_ROLES = {
    "target": ("Target", "The column to predict."),
    "groups": (
        "Group column",
        "Rows with the same value are held out together, or get parameters of their own. It may hold text.",
    ),
    "weights": ("Weights", "How much each row counts in fits and scores."),
}
_SIDES = {
    "both": ("Measurement errors", "The target's σ. Several sources are added in quadrature."),
    "above": ("Errors above", "Sources that count only above the value."),
    "below": ("Errors below", "Sources that count only below the value. Their sign is ignored."),
}


def show_problem(draft: Draft) -> None:
    """Say why the description gives no dataset."""
    if isinstance(draft.error, IncompleteRows):
        st.error(plain(" ".join(str(draft.error).splitlines()[:2])), icon=":material/error:")
        show_bad_cells(draft.error.cells)
        dropping = replace(draft.description, drop_incomplete=True)
        gappy = tuple(dict.fromkeys(cell.column for cell in draft.error.cells))
        without = replace(draft.description, exclude=(*draft.description.exclude, *gappy))
        with st.container(horizontal=True):
            draft.offer("Drop the incomplete rows", dropping, type="primary")
            if set(gappy) <= set(draft.error.features) and len(gappy) < min(
                len(draft.error.features), _MOST_OFFERS + 1
            ):
                draft.offer(f"Keep them, and leave out {', '.join(map(code, gappy))}", without)
    elif draft.error is not None:
        session.show_error(draft.error)
    if (
        draft.error
        and len(draft.table.columns) == 1
        and not (draft.description.histogram or draft.description.density)
    ):
        (column,) = draft.table.columns
        events = editing.with_events(draft.description, column, ("", "", ""), is_unbinned=True)
        draft.offer(f"Each row is an event: fit the distribution of {code(column)}", events, type="primary")
    if isinstance(draft.error, ErrorsOrTarget):
        value, last = draft.error.value, draft.error.error
        with st.container(horizontal=True):
            draft.offer(
                f"{code(last)} holds the errors", replace(draft.description, target=value, errors=(last,))
            )
            draft.offer(f"{code(last)} is the target", replace(draft.description, target=last))
    if isinstance(draft.error, SettingOrLabel):
        column, description = draft.error.column, draft.description
        answers = {
            "is a setting": replace(description, features=(column, *draft.error.others)),
            "only names the run": replace(description, exclude=(*description.exclude, column)),
        }
        with st.container(horizontal=True):
            for answer, answered in answers.items():
                draft.offer(f"{code(column)} {answer}", answered)


def offer_roles(draft: Draft, dataset: Dataset) -> None:
    """Offer a role to columns that were left out: to one that looks like errors, and to text that could name groups."""
    shown, offers = dataset.error_columns, {}
    for column, reason in dataset.left_out.items():
        cells = dataset.frame[column]
        if reason == LIKE_ERRORS and not shown.of_target and cells.min() > 0:
            chosen = editing.with_errors(draft.description, shown, replace(shown, both=(column,)))
            offers[f"Use {code(column)} as the errors"] = chosen
        elif reason == "text" and dataset.group is None and 1 < cells.nunique() <= len(cells) / 2:
            offers[f"Use {code(column)} as the group column"] = editing.with_role(
                draft.description, "groups", column
            )
    with st.container(horizontal=True):
        for label, description in list(offers.items())[:_MOST_OFFERS]:
            draft.offer(label, description)


def show_form(draft: Draft) -> None:
    """Draw the choices of target, features, groups and weights, then cuts, derived columns and units."""
    table, target, features, errors = _state(draft)
    numeric = [column for column in table.columns if table.is_numeric(column)]
    if show_events(draft, numeric):
        target, features = (
            typed_binning(draft.description.histogram or draft.description.density or "")[0],
            (),
        )
    else:
        _show_roles(draft, table, numeric, target, features, errors)
    cuts, derived, units = st.columns(3)
    with cuts:
        _formulas(draft, "Cuts", draft.description.cut, "energy > 15", _with_cuts)
    with derived:
        _formulas(draft, "Derived columns", draft.description.derive, "ratio = a / b", editing.with_derived)
    with units:
        _units(
            draft, table, target, [column for column in features if column in numeric and column != target]
        )


def _show_roles(
    draft: Draft,
    table: Table,
    numeric: Sequence[str],
    target: str | None,
    features: Sequence[str],
    errors: ErrorColumns,
) -> None:
    for role, place in zip(_ROLES, st.columns(len(_ROLES)), strict=True):
        with place:
            if role == "target":
                labels = [
                    c
                    for c in table.columns
                    if c not in numeric and table.frame[c].iloc[:10_000].nunique() == 2
                ]
                _target(draft, [*numeric, *labels], target, errors)
            else:
                _role(draft, role, table.columns if role == "groups" else numeric)
    options = [column for column in numeric if column != target]
    features = [column for column in features if column in options]
    choose = draft.widget(
        "features", features, lambda new: editing.with_features(draft.description, features, new)
    )
    st.multiselect("Features", options, features, placeholder="All that look useful", **choose)
    _target_errors(draft, errors, options)
    _covariance(draft)
    _feature_errors(draft, errors, features, options)
    show_kind(
        draft,
        options,
        numeric,
        bool(draft.error is None and draft.made and session.load_kept(draft.made).classes),
    )


def _state(draft: Draft) -> tuple[Table, str | None, Sequence[str], ErrorColumns]:
    """Return the columns, the target, the features and the errors, as far as even a faulty description gives them."""
    table, description = draft.table, draft.description
    if draft.error is None and draft.made and not (description.histogram or description.density):
        dataset = session.load_kept(draft.made)
        table = Table(dataset.name, dataset.frame, units=dataset.units)
        return table, dataset.target, dataset.features, dataset.error_columns
    target, errors = description.target, ErrorColumns()
    with suppress(InputError):
        table, derived = add_derived(table, description.derive)
        target, _, _, errors = choose_roles(table, description, derived)
    return table, target, description.features, errors


def _target_errors(draft: Draft, errors: ErrorColumns, options: Sequence[str]) -> None:
    def change(side: str, columns: Sequence[str]) -> Description:
        chosen = replace(errors, **{side: tuple(columns)})  # type: ignore[arg-type]
        return editing.with_errors(draft.description, errors, chosen)

    for (side, (label, meaning)), place in zip(_SIDES.items(), st.columns(len(_SIDES)), strict=True):
        current = [column for column in getattr(errors, side) if column in options]
        tie = draft.widget(side, current, partial(change, side))
        place.multiselect(label, options, current, placeholder="none", help=meaning, **tie)


def _covariance(draft: Draft) -> None:
    """Draw the place for a covariance matrix of the target's errors, or the one in use with a way to drop it."""
    with st.container(horizontal=True, vertical_alignment="center"):
        if name := draft.description.covariance:
            st.markdown(f"Covariance matrix: {code(name)}", width="content")
            draft.offer("Do without it", replace(draft.description, covariance=None))
            return
        with st.popover("Covariance matrix", icon=":material/grid_on:"):
            st.caption(
                "A square matrix of numbers, in the order of the table's rows before any cut. "
                "Any errors above are added to it."
            )
            file = st.file_uploader(
                "Its file", key=draft.keys.setdefault("covariance", f"matrix-{uuid4().hex}")
            )
        if file:
            draft.use_covariance(Upload(file.name, file.getvalue()))
            del draft.keys["covariance"]
            st.rerun()


def _feature_errors(
    draft: Draft, errors: ErrorColumns, features: Sequence[str], options: Sequence[str]
) -> None:
    """Draw the errors and bin edges of one feature at a time."""
    which, sigma, edges = st.columns(3)
    features = list(dict.fromkeys([*errors.bins, *errors.features, *features]))
    feature = which.selectbox("Errors or bins of a feature", features, key="describe-errors-of")
    if feature is None:
        return
    others = [column for column in options if column != feature]

    def with_sigma(columns: Sequence[str]) -> Description:
        sigmas = {name: column for name, column in errors.features.items() if name != feature}
        sigmas |= {feature: columns[0]} if columns else {}
        return editing.with_errors(draft.description, errors, replace(errors, features=sigmas))

    def with_edges(columns: Sequence[str]) -> Description:
        st.session_state["describe-first-edge"] = {feature: columns} if len(columns) == 1 else {}
        bins = {name: pair for name, pair in errors.bins.items() if name != feature}
        bins |= {feature: (columns[0], columns[1])} if len(columns) == 2 else {}
        return editing.with_errors(draft.description, errors, replace(errors, bins=bins))

    waiting = st.session_state.get("describe-first-edge", {}).get(feature, ())
    for place, label, columns, count, change in (
        (sigma, "Its errors", [errors.features.get(feature)], 1, with_sigma),
        (edges, "Its bin edges: low, then high", errors.bins.get(feature, waiting), 2, with_edges),
    ):
        current = [column for column in columns if column in others]
        tie = draft.widget(f"{label}-{feature}", current, change)
        place.multiselect(label, others, current, max_selections=count, placeholder="none", **tie)


def _target(draft: Draft, options: Sequence[str], current: str | None, errors: ErrorColumns) -> None:
    label, meaning = _ROLES["target"]
    current = current if current in options else None

    def change(column: str | None) -> Description:
        if column is None:
            return draft.description
        draft.errors_of[current] = errors, draft.description.covariance
        own, covariance = draft.errors_of.get(column, (ErrorColumns(), None))
        return replace(editing.with_target(draft.description, errors, column, own), covariance=covariance)

    index = None if current is None else options.index(current)
    st.selectbox(label, options, index, help=meaning, **draft.widget("target", current, change))


def _role(draft: Draft, role: str, options: Sequence[str]) -> None:
    label, meaning = _ROLES[role]
    current = column if (column := getattr(draft.description, role)) in options else ""
    tie = draft.widget(
        role, current, lambda column: editing.with_role(draft.description, role, column or None)
    )
    select_or_none(label, options, current, "none", help=meaning, **tie)


def _with_cuts(description: Description, cuts: Sequence[str]) -> Description:
    return replace(description, cut=tuple(cuts))


def _formulas(
    draft: Draft,
    label: str,
    entries: Sequence[str],
    example: str,
    change: Callable[[Description, Sequence[str]], Description],
) -> None:
    """Draw a field for each entry and an empty one for the next. Emptying a field removes its entry."""
    keys: list[str] = []

    def with_typed(_: str) -> Description:
        typed = (st.session_state[key].strip() for key in keys)
        return change(draft.description, [entry for entry in typed if entry])

    for index, entry in enumerate([*entries, ""]):
        tie = draft.widget(f"{label}-{index}", entry, with_typed)
        keys.append(tie["key"])
        st.text_input(
            label if index == 0 else f"{label} {index + 1}",
            entry,
            placeholder=f"such as {example}",
            help="Press Enter to apply. Put a name with spaces or signs in `` `backticks` ``.",
            label_visibility="visible" if index == 0 else "collapsed",
            **tie,
        )


def _units(draft: Draft, table: Table, target: str | None, features: Sequence[str]) -> None:
    if target is None:
        return
    left, right = st.columns([3, 2])
    options = [target, *features]
    with left:
        column = st.selectbox("Unit of", options, key=f"describe-unit-of-{target}")
    given = {name: unit for name, _, unit in (entry.rpartition("=") for entry in draft.description.unit)}
    unit = given.get(column, table.units.get(column, ""))
    tie = draft.widget(f"unit-{column}", unit, lambda new: editing.with_unit(draft.description, column, new))
    right.text_input("Unit", unit, placeholder="none", max_chars=30, **tie)
