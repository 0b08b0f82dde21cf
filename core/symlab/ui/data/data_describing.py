"""Describing a table. Each change makes a dataset at once, which replaces the one made before."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from threading import Lock
from typing import Any
from uuid import uuid4

import streamlit as st

from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.tables import catalog
from symlab.tables.dataset import Dataset
from symlab.tables.describing import IncompleteRows, describe, editing
from symlab.tables.describing.defaults import LIKE_ERRORS, SettingOrLabel
from symlab.tables.describing.derived import add_derived
from symlab.tables.describing.roles import choose_roles
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.request import Description
from symlab.tables.table import Table
from symlab.ui import session
from symlab.ui.data.data_views import show_bad_cells

_KEY = "data-draft"
_ROLES = {
    "target": ("Target", "The column to predict."),
    "groups": ("Group column", "Rows with the same value are held out together."),
    "weights": ("Weights", "How much each row counts in fits and scores."),
}
_SIDES = {
    "both": ("Measurement errors", "The target's σ. Several sources are added in quadrature."),
    "above": ("Errors above", "Sources that count only above the value."),
    "below": ("Errors below", "Sources that count only below the value. Their sign is ignored."),
}


@dataclass
class Draft:
    """A table being described. `made` is the last dataset that it gave, and `own` are those it may replace."""

    table: Table
    description: Description
    made: str | None = None
    own: set[str] = field(default_factory=set)
    settled: Description | None = None
    error: InputError | None = None
    # How the upload's other tables were described, by their columns, for when the user returns to them.
    others: dict[frozenset[str], Description] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    # A quick second edit starts a new script while the one that it interrupts is still keeping a dataset.
    lock: Lock = field(default_factory=Lock)

    def settle(self) -> None:
        """Make the dataset and use it, or record why it cannot be made."""
        with self.lock:
            description = self.description
            if description == self.settled:
                return
            try:
                with st.spinner("Keeping the dataset…"):
                    self._replace_own(describe(self.table, description))
                    self.error = None
            except InputError as error:
                self.error = error.with_traceback(None)
            self.settled = description

    def _replace_own(self, dataset: Dataset) -> None:
        self.settled = None
        listed = {entry.id for entry in catalog.listed()}
        made = keep(dataset)
        # Any use of the session may end this script, so what there is to clear away is noted first.
        self.own |= {made} - listed
        session.use_dataset(made)
        self.made = made
        in_use = session.store().dataset_ids()
        for replaced in (self.own & listed) - in_use - {made}:
            catalog.unlist(replaced, is_replaced=True)
        self.own &= {made}

    def widget(self, name: str, value: object, change: Callable[[Any], Description]) -> dict[str, Any]:
        """Return the arguments that tie a widget, which should show `value`, to the description.

        A widget is replaced only when it holds another value, since that loses whatever is being typed in it.
        """
        if name not in self.keys or st.session_state.get(self.keys[name], ...) != value:
            self.keys[name] = f"describe-{uuid4().hex}"
        key = self.keys[name]
        return {"key": key, "on_change": lambda: self.change_to(change(st.session_state[key]))}

    def change_to(self, description: Description) -> None:
        self.description = description


def keep(dataset: Dataset) -> str:
    """Keep a dataset. The same rows may have been kept before, under another name or description."""
    dataset_id = catalog.keep(dataset)
    session.load_kept.clear(dataset_id)
    return dataset_id


def draft_is_overtaken(current: str) -> bool:
    """Return whether another page or tab has since changed the dataset in use."""
    draft: Draft | None = st.session_state.get(_KEY)
    return draft is not None and draft.made not in (None, current)


def draft_of_upload(table: Table) -> Draft:
    """Return the draft of an uploaded table. Each of its sheets, and each way to read it, keeps its description."""
    draft: Draft | None = st.session_state.get(_KEY)
    if draft is None:
        draft = Draft(table, Description())
    elif draft.table is not table:
        others = draft.others | {_own_columns(draft.table): draft.description}
        description = editing.with_columns(others.get(_own_columns(table), Description()), draft.table, table)
        draft = Draft(table, description, draft.made, draft.own, others=others)
    st.session_state[_KEY] = draft
    return draft


def _own_columns(table: Table) -> frozenset[str]:
    return frozenset(column for column in table.columns if column != table.request.value_column)


def draft_of_kept(dataset_id: str) -> Draft:
    draft: Draft | None = st.session_state.get(_KEY)
    if draft is None or draft.made != dataset_id:
        dataset = session.load_kept(dataset_id)
        table = catalog.load_source(dataset_id, dataset)
        description = dataset.request.description
        draft = Draft(table, description, made=dataset_id, settled=description)
    st.session_state[_KEY] = draft
    return draft


def drop_draft() -> None:
    st.session_state.pop(_KEY, None)


def show_problem(draft: Draft) -> None:
    """Say why the description gives no dataset."""
    if isinstance(draft.error, IncompleteRows):
        st.error(plain(" ".join(str(draft.error).splitlines()[:2])), icon=":material/error:")
        show_bad_cells(draft.error.cells)
        dropping = replace(draft.description, drop_incomplete=True)
        st.button("Drop the incomplete rows", type="primary", on_click=draft.change_to, args=(dropping,))
    elif draft.error is not None:
        session.show_error(draft.error)
    if isinstance(draft.error, SettingOrLabel):
        column, description = draft.error.column, draft.description
        answers = {
            "is a setting": replace(description, features=(column, *draft.error.others)),
            "only names the run": replace(description, exclude=(*description.exclude, column)),
        }
        with st.container(horizontal=True):
            for answer, answered in answers.items():
                st.button(f"{code(column)} {answer}", on_click=draft.change_to, args=(answered,))


def offer_errors(draft: Draft, dataset: Dataset) -> None:
    """Offer as the errors a column that was left out for looking like them."""
    shown = dataset.error_columns
    for column in [name for name, reason in dataset.left_out.items() if reason == LIKE_ERRORS][:3]:
        if not shown.of_target and dataset.frame[column].min() > 0:
            chosen = editing.with_errors(draft.description, shown, replace(shown, both=(column,)))
            st.button(f"Use {code(column)} as the errors", on_click=draft.change_to, args=(chosen,))


def show_form(draft: Draft) -> None:
    """Draw the choices of target, features, groups and weights, then cuts, derived columns and units."""
    table, target, features, errors = _state(draft)
    numeric = [column for column in table.columns if table.is_numeric(column)]
    for role, place in zip(_ROLES, st.columns(len(_ROLES)), strict=True):
        with place:
            current = target if role == "target" else getattr(draft.description, role)
            _role(draft, role, table.columns if role == "groups" else numeric, current)
    options = [column for column in numeric if column != target]
    features = [column for column in features if column in options]
    choose = draft.widget(
        "features", features, lambda new: editing.with_features(draft.description, features, new)
    )
    st.multiselect("Features", options, features, placeholder="All that look useful", **choose)
    _target_errors(draft, errors, options)
    _feature_errors(draft, errors, features, options)
    cuts, derived, units = st.columns(3)
    with cuts:
        _formulas(draft, "Cuts", draft.description.cut, "energy > 15", _with_cuts)
    with derived:
        _formulas(draft, "Derived columns", draft.description.derive, "ratio = a / b", editing.with_derived)
    with units:
        _units(draft, table, target, features)


def _state(draft: Draft) -> tuple[Table, str | None, Sequence[str], ErrorColumns]:
    """Return the columns, the target, the features and the errors, as far as even a faulty description gives them."""
    table, description = draft.table, draft.description
    if draft.error is None and draft.made:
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


def _role(draft: Draft, role: str, options: Sequence[str], current: str | None) -> None:
    label, meaning = _ROLES[role]
    current = current if current in options else None
    change = draft.widget(role, current, lambda column: editing.with_role(draft.description, role, column))
    # An empty default is what gives a box its button to clear it.
    st.session_state.setdefault(change["key"], current)
    st.selectbox(label, options, None, placeholder="none", help=meaning, **change)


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
        column = st.selectbox("Unit of", options, key="describe-unit-of")
    given = {name: unit for name, _, unit in (entry.rpartition("=") for entry in draft.description.unit)}
    unit = given.get(column, table.units.get(column, ""))
    tie = draft.widget(f"unit-{column}", unit, lambda new: editing.with_unit(draft.description, column, new))
    right.text_input("Unit", unit, placeholder="none", max_chars=30, **tie)
