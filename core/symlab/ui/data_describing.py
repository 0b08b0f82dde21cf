"""Describing a table. Each change makes a dataset at once, which replaces the one made before."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import streamlit as st

from symlab.errors import InputError
from symlab.tables import editing, shelf
from symlab.tables.dataset import Dataset
from symlab.tables.derived import add_derived
from symlab.tables.describing import IncompleteRows, choose_roles, describe
from symlab.tables.request import Description
from symlab.tables.table import Table
from symlab.ui import session
from symlab.ui.data_views import show_bad_cells, show_error
from symlab.ui.text import plain

_KEY = "data-draft"
_ROLES = {
    "target": ("Target", "The column to predict."),
    "groups": ("Group column", "Rows with the same value are held out together."),
    "errors": ("Measurement errors", "The target's σ. Rows are weighted by 1/σ²."),
    "weights": ("Weights", "How much each row counts in fits and scores."),
}


@dataclass
class Draft:
    """A table being described. `made` is the last dataset that it gave, and `own` the one it may replace."""

    table: Table
    description: Description
    made: str | None = None
    own: str | None = None
    settled: bool = False
    error: InputError | None = None
    # Widgets start anew from the description whenever this changes.
    revision: str = field(default_factory=lambda: uuid4().hex)

    def settle(self) -> None:
        """Make the dataset and use it, or record why it cannot be made."""
        if self.settled:
            return
        try:
            with st.spinner("Keeping the dataset…"):
                others = {entry.id for entry in shelf.listed()}
                made = keep(describe(self.table, self.description))
        except InputError as error:
            self.error = error.with_traceback(None)
        else:
            in_use = session.store().dataset_ids()
            if self.own in others - in_use - {made}:
                shelf.delete(str(self.own), in_use)
            self.own = made if made == self.own or made not in others else None
            self.made, self.error = made, None
            session.use_dataset(made)
        self.settled, self.revision = True, uuid4().hex

    def on_change(self, name: str, change: Callable[[Any], Description]) -> dict[str, Any]:
        """Return the arguments that make a widget's value change the description."""
        key = f"describe-{name}-{self.revision}"

        def apply() -> None:
            self.description, self.settled = change(st.session_state[key]), False

        return {"key": key, "on_change": apply}


def keep(dataset: Dataset) -> str:
    """Keep a dataset. The same rows may have been kept before, under another name or description."""
    dataset_id = shelf.keep(dataset)
    session.load_kept.clear(dataset_id)
    return dataset_id


def draft_is_overtaken(current: str) -> bool:
    """Return whether another page or tab has since changed the dataset in use."""
    draft: Draft | None = st.session_state.get(_KEY)
    return draft is not None and draft.made not in (None, current)


def draft_of_upload(table: Table) -> Draft:
    """Return the draft of an uploaded table. Read anew with the same columns, it keeps its description."""
    draft: Draft | None = st.session_state.get(_KEY)
    if draft is None:
        draft = Draft(table, Description())
    elif draft.table is not table:
        same = draft.table.columns == table.columns
        draft = Draft(table, draft.description if same else Description(), draft.made, draft.own)
    st.session_state[_KEY] = draft
    return draft


def draft_of_kept(dataset_id: str) -> Draft:
    draft: Draft | None = st.session_state.get(_KEY)
    if draft is None or draft.made != dataset_id:
        dataset = session.load_kept(dataset_id)
        table = shelf.load_source(dataset_id, dataset)
        draft = Draft(table, dataset.request.description, made=dataset_id, own=dataset_id, settled=True)
    st.session_state[_KEY] = draft
    return draft


def drop_draft() -> None:
    st.session_state.pop(_KEY, None)


def show_problem(draft: Draft) -> None:
    """Say why the description gives no dataset."""
    if isinstance(draft.error, IncompleteRows):
        st.error(plain(" ".join(str(draft.error).splitlines()[:2])), icon=":material/error:")
        show_bad_cells(draft.error.cells)
        drop = draft.on_change("drop", lambda _: replace(draft.description, drop_incomplete=True))
        st.button("Drop the incomplete rows", type="primary", key=drop["key"], on_click=drop["on_change"])
    elif draft.error is not None:
        show_error(draft.error)


def show_form(draft: Draft) -> None:
    """Draw the choices of target, features, groups and weights, then cuts, derived columns and units."""
    table, target, features = _state(draft)
    numeric = [column for column in table.columns if table.is_numeric(column)]
    for role, place in zip(_ROLES, st.columns(len(_ROLES)), strict=True):
        with place:
            current = target if role == "target" else getattr(draft.description, role)
            _role(draft, role, table.columns if role == "groups" else numeric, current)
    options = [column for column in numeric if column != target]
    features = [column for column in features if column in options]
    choose = draft.on_change("features", lambda new: editing.with_features(draft.description, features, new))
    st.multiselect("Features", options, features, placeholder="All that look useful", **choose)
    cuts, derived, units = st.columns(3)
    with cuts:
        _formulas(draft, "Cuts", draft.description.cut, "energy > 15", _with_cuts)
    with derived:
        _formulas(draft, "Derived columns", draft.description.derive, "ratio = a / b", editing.with_derived)
    with units:
        _units(draft, table, target, features)


def _state(draft: Draft) -> tuple[Table, str | None, Sequence[str]]:
    """Return the columns, the target and the features, as far as even a faulty description gives them."""
    table, description = draft.table, draft.description
    if draft.error is None and draft.made:
        dataset = session.load_kept(draft.made)
        return Table(dataset.name, dataset.frame, units=dataset.units), dataset.target, dataset.features
    target = description.target
    with suppress(InputError):
        table, derived = add_derived(table, description.derive)
        target = choose_roles(table, description, derived).target
    return table, target, description.features


def _role(draft: Draft, role: str, options: Sequence[str], current: str | None) -> None:
    label, meaning = _ROLES[role]
    change = draft.on_change(role, lambda column: editing.with_role(draft.description, role, column))
    # An empty default is what gives a box its button to clear it.
    st.session_state.setdefault(change["key"], current if current in options else None)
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

    def with_entry(index: int) -> Callable[[str], Description]:
        return lambda text: change(
            draft.description, [e for e in (*entries[:index], text.strip(), *entries[index + 1 :]) if e]
        )

    for index, entry in enumerate([*entries, ""]):
        st.text_input(
            label if index == 0 else f"{label} {index + 1}",
            entry,
            placeholder=f"such as {example}",
            help="Press Enter to apply. Put a name with spaces or signs in `` `backticks` ``.",
            label_visibility="visible" if index == 0 else "collapsed",
            **draft.on_change(f"{label}-{index}", with_entry(index)),
        )


def _units(draft: Draft, table: Table, target: str | None, features: Sequence[str]) -> None:
    if target is None:
        return
    left, right = st.columns([3, 2])
    options = [target, *features]
    with left:
        column = st.selectbox("Unit of", options, key="describe-unit-of")
    change = draft.on_change(
        f"unit-{column}", lambda unit: editing.with_unit(draft.description, column, unit)
    )
    right.text_input("Unit", table.units.get(column, ""), placeholder="none", max_chars=30, **change)
