"""A table while it is being described. Each change makes a dataset at once.

That dataset takes the place, on the list, of the one that the same draft made before, which goes to the trash. Each
sheet, tree or block of a file has a draft of its own.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any
from uuid import uuid4

import streamlit as st
from pydantic import TypeAdapter

from symlab.errors import InputError
from symlab.study.storage import trash
from symlab.tables import catalog
from symlab.tables.covariance import read_covariance
from symlab.tables.describing import describe, editing
from symlab.tables.error_columns import ErrorColumns
from symlab.tables.reading.files import Upload
from symlab.tables.request import Description
from symlab.tables.table import Table
from symlab.ui import address, session
from symlab.ui.actions import action_button, while_shown

_DRAFTS, _ACTIVE = "data-drafts", "data-draft"
_DESCRIPTION = TypeAdapter(Description)


@dataclass
class Draft:
    """`made` is the last dataset that the description gave, and `in_use` the tab's dataset when it was last drawn."""

    table: Table
    description: Description
    made: str | None = None
    in_use: str | None = None
    # Whether `made` was not on the list before, so that the next description may take its place.
    is_own: bool = False
    settled: Description | None = None
    error: InputError | None = None
    # The errors of earlier targets, and the descriptions of other ways to read the file, for when the user returns.
    errors_of: dict[str | None, tuple[ErrorColumns, str | None]] = field(default_factory=dict)
    by_columns: dict[frozenset[str], Description] = field(default_factory=dict)
    # Covariance matrices that were uploaded, by their file's name, and the table with each once that is read.
    matrices: dict[str, Upload] = field(default_factory=dict)
    with_matrix: dict[str, Table] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    # A quick second edit starts a new script while the one that it interrupts is still keeping a dataset.
    lock: Lock = field(default_factory=Lock)

    def settle(self) -> None:
        """Make the dataset and use it, or record why it cannot be made. The address then holds the description."""
        with self.lock:
            description = self.description
            if description != self.settled:
                with st.spinner("Keeping the dataset…"):
                    self._make(description)
            if self.made and not self.error:
                session.use_dataset(self.made)
            self.in_use = session.dataset_id()
        is_waiting = self.error is not None and self.made == self.in_use
        address.write("draft", json.dumps(description.given(), separators=(",", ":")) if is_waiting else None)

    def _make(self, description: Description) -> None:
        """It uses no part of Streamlit, where a newer script could end it halfway."""
        try:
            dataset = describe(self._table_with(description.covariance), description)
            listed = {entry.id for entry in catalog.listed()}
            made = catalog.keep(dataset, alike=self.made)
            if made != self.made:
                if self.made and self.is_own:
                    trash.replace_dataset(session.store(), self.made)
                self.made, self.is_own = made, made not in listed
            self.error = None
        except InputError as error:
            self.error = error.with_traceback(None)
        self.settled = description

    def _table_with(self, matrix: str | None) -> Table:
        if matrix is None or matrix not in self.matrices:
            return self.table
        if matrix not in self.with_matrix:
            self.with_matrix[matrix] = read_covariance(self.matrices[matrix], self.table)
        return self.with_matrix[matrix]

    def use_covariance(self, file: Upload) -> None:
        self.matrices[file.name], self.with_matrix, self.settled = file, {}, None
        self.change_to(replace(self.description, covariance=file.name, weights=None))

    def widget(self, name: str, value: object, change: Callable[[Any], Description]) -> dict[str, Any]:
        """Return the arguments that tie a widget, which should show `value`, to the description.

        A widget is replaced only when it holds another value, since that loses whatever is being typed in it.
        """
        if name not in self.keys or st.session_state.get(self.keys[name], ...) != value:
            self.keys[name] = f"describe-{uuid4().hex}"
        key = self.keys[name]
        take = while_shown(f"describe-{name}", key, lambda: self.change_to(change(st.session_state[key])))
        return {"key": key, "on_change": take}

    def offer(self, label: str, description: Description, **look: Any) -> None:
        """Draw a button that gives this draft another description."""
        if action_button(label, (id(self), description), **look):
            self.change_to(description)
            st.rerun()

    def change_to(self, description: Description) -> None:
        self.description = description

    def read_anew(self, table: Table) -> None:
        """Take the same file, read in another way. A description stays with the columns that it was made for."""
        self.by_columns[_own_columns(self.table)] = self.description
        description = self.by_columns.get(_own_columns(table), Description())
        self.description = editing.with_columns(description, self.table, table)
        self.table, self.with_matrix, self.settled = table, {}, None


def _own_columns(table: Table) -> frozenset[str]:
    return frozenset(column for column in table.columns if column != table.request.value_column)


def is_overtaken(current: str) -> bool:
    """Return whether the heading, or another page, has since changed the dataset in use."""
    draft: Draft | None = st.session_state.get(_ACTIVE)
    return draft is not None and draft.in_use is not None and current not in (draft.in_use, draft.made)


def of_upload(table: Table) -> Draft:
    """Return the draft of one table of an upload."""
    part = tuple(getattr(table.detected, setting) for setting in ("member", "sheet", "tree", "table"))
    draft: Draft = st.session_state.setdefault(_DRAFTS, {}).setdefault(part, Draft(table, Description()))
    if draft.table is not table:
        draft.read_anew(table)
    st.session_state[_ACTIVE] = draft
    return draft


def of_kept(dataset_id: str) -> Draft:
    draft: Draft | None = st.session_state.get(_ACTIVE)
    dataset = session.load_kept(dataset_id)
    description = dataset.request.description
    # Another tab may have described the same rows in other words, such as with a cut that removes none.
    if draft is None or draft.made != dataset_id or (not draft.error and draft.settled != description):
        table = catalog.load_source(dataset_id, dataset)
        draft = Draft(table, _waiting_description() or description, made=dataset_id, settled=description)
    st.session_state[_ACTIVE] = draft
    return draft


def _waiting_description() -> Description | None:
    """Return the description that gave no dataset before the page was reloaded."""
    with suppress(ValueError):
        return _DESCRIPTION.validate_json(st.query_params.get("draft", ""))
    return None


def drop_drafts() -> None:
    st.session_state.pop(_DRAFTS, None)
    st.session_state.pop(_ACTIVE, None)
    address.write("draft", None)
