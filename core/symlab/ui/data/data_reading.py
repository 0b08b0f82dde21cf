"""Uploading files, and seeing and correcting how they are read."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.tables.loading import read_uploads
from symlab.tables.reading.choice import ChoiceNeeded
from symlab.tables.reading.files import Upload
from symlab.tables.reading.formats.text import first_lines
from symlab.tables.request import DECIMALS, SEPARATORS, DataRequest, Reading
from symlab.tables.summary import counted, how_read
from symlab.tables.table import Table
from symlab.ui import session
from symlab.ui.actions import while_shown
from symlab.ui.data.data_views import show_preview
from symlab.ui.fields import NONE, Form, select_or_none

FORMATS = "CSV or other text, xlsx, Parquet, ROOT, HEPData, HDF5, NumPy or FITS, also in a zip or gzip."

_LINES_SHOWN = 40
_OPTIONS: dict[str, list[Any]] = {
    "separator": list(SEPARATORS),
    "decimal": list(DECIMALS),
    "encoding": [
        "utf-8",
        "utf-16",
        "utf-16-le",
        "cp1252",
        "cp1250",
        "cp1251",
        "mac-roman",
        "shift-jis",
        "gbk",
    ],
    "header": [True, False],
}
_LABELS = {
    "decimal": "Decimal mark",
    "header": "Header row",
    "member": "File in the zip",
    "tree": "Tree or histogram",
}


@dataclass
class _Files:
    """Uploads, with the outcome of the last reading. `serial` tells their widgets from earlier uploads'."""

    uploads: list[Upload]
    serial: int
    request: DataRequest = field(default_factory=DataRequest)
    outcome: Table | InputError | None = None
    choices: dict[str, tuple[str, ...]] = field(default_factory=dict)
    is_text: bool = True

    def read(self) -> Table | InputError:
        if self.outcome is None:
            try:
                with st.spinner("Reading…"):
                    self.outcome = read_uploads(self.uploads, self.request)
                self.choices |= self.outcome.choices
                self.is_text = self.outcome.detected.separator is not None
            except InputError as error:
                self.outcome = error.with_traceback(None)
                if isinstance(error, ChoiceNeeded):
                    self.choices[error.setting], self.is_text = error.choices, False
        return self.outcome

    def change(self, request: DataRequest) -> None:
        if request != self.request:
            self.request, self.outcome = request, None


def upload_box(key: str, label: str, on_upload: Callable[[], None] = lambda: None) -> None:
    """Draw a place to drop files. They are taken out of it at once, since it forgets them on a page switch."""
    serial = st.session_state.get(f"{key}-serial", 0)

    def take() -> None:
        dropped = st.session_state[f"{key}-box-{serial}"]
        if dropped and not session.read_only():
            st.session_state[key] = _Files([Upload(file.name, file.getvalue()) for file in dropped], serial)
            st.session_state[f"{key}-serial"] = serial + 1
            on_upload()

    st.file_uploader(
        label,
        accept_multiple_files=True,
        key=f"{key}-box-{serial}",
        on_change=while_shown(key, serial, take),
        help=FORMATS,
    )


def has_upload(key: str) -> bool:
    return key in st.session_state


def forget_upload(key: str) -> None:
    st.session_state.pop(key, None)


def uploaded_table(key: str) -> Table | None:
    """Draw what was detected over a preview, with ways to override it. Return the table if it can be read."""
    files: _Files = st.session_state[key]
    outcome = files.read()
    table = outcome if isinstance(outcome, Table) else None
    if isinstance(outcome, InputError):
        session.show_error(outcome)
    name = code(files.uploads[0].name) if len(files.uploads) == 1 else f"{len(files.uploads)} files"
    detected = plain(how_read(table.detected)) if table else ""
    with st.expander(f"Reading {name}", expanded=True, icon=":material/table_view:"):
        is_valid = _settings(files, table.detected if table else Reading(), f"{key}-{files.serial}")
        if files.is_text:
            _pick_names(files, table.detected if table else None, f"{key}-{files.serial}")
        if len(files.uploads) > 1:
            _values(files, f"{key}-{files.serial}")
        if table is not None:
            size = f"{counted(len(table.frame), 'row')} and {counted(len(table.columns), 'column')}"
            st.caption(f"{size}, read with {detected}." if detected else f"{size}.")
            _preview(table)
    return table if is_valid else None


def _settings(files: _Files, detected: Reading, prefix: str) -> bool:
    """Draw the ways to read the files, and return whether all of them are valid."""

    def changed(name: str, key: str) -> None:
        value = st.session_state[key]
        reading = replace(files.request.reading, **{name: None if value == NONE else value})
        files.change(replace(files.request, reading=reading))

    options = {name: list(choices) for name, choices in files.choices.items() if len(choices) > 1}
    if files.is_text:
        options |= _OPTIONS
    elif "sheet" in files.choices:
        options |= {name: _OPTIONS[name] for name in ("decimal", "header")}
    places = st.columns(max(len(options) + ("header" in options), 5))
    for name, place in zip(options, places, strict=False):
        given, found = getattr(files.request.reading, name), getattr(detected, name)
        hint = "choose" if name in files.choices else "detect"
        hint = hint if found is None or given is not None else f"{_shown(found)} (detected)"
        # The browser knows an option by its title, so a box with another hint is another box.
        key = f"{prefix}-{name}-{hint}"
        tie: dict[str, Any] = {"key": key, "on_change": while_shown(name, key, partial(changed, name, key))}
        with place:
            select_or_none(
                _LABELS.get(name, name.capitalize()), options[name], given, hint, format_func=_shown, **tie
            )
    if "header" not in options:
        return True
    form = Form("reading", prefix, in_address=False)
    with places[len(options)]:
        hint = "detect" if detected.skip is None else f"{detected.skip} (detected)"
        given = files.request.reading.skip
        skip = form.number("skip", "Lines to skip", given, int, 0, placeholder=hint)
    if form.is_valid() and skip != given:
        files.change(replace(files.request, reading=replace(files.request.reading, skip=skip)))
        st.rerun()
    return not form.problems


def _pick_names(files: _Files, detected: Reading | None, prefix: str) -> None:
    """Show the file's first lines as they are. A click on one makes it the row of names."""
    header = (detected.skip or 0) + 1 if detected and detected.header else 0
    lines = first_lines(
        files.uploads[0].content, files.request.reading.encoding, max(header + 10, _LINES_SHOWN)
    )
    key = f"{prefix}-lines-{header}"

    def clicked() -> None:
        for row, _ in st.session_state[key].selection.cells:
            files.change(
                replace(files.request, reading=replace(files.request.reading, header=True, skip=row))
            )

    if lines:
        st.caption("The file begins like this. If the names come from the wrong line, click the right one.")
        shown = pd.DataFrame(
            {"line": range(1, len(lines) + 1), "text": [line[:300].expandtabs() for line in lines]}
        )
        shown.insert(1, "read as", ["names" if line == header else "" for line in shown["line"]])
        st.dataframe(
            shown,
            height=180,
            row_height=24,
            hide_index=True,
            column_config={
                "line": st.column_config.Column(width=40),
                "read as": st.column_config.Column(width=60),
                "text": st.column_config.Column(width="large"),
            },
            key=key,
            on_select=while_shown("lines", key, clicked),
            selection_mode="single-cell",
        )


def _shown(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _values(files: _Files, prefix: str) -> None:
    """Ask for a value for each file. A form, so that they are read again once and not for every value."""
    keys = [f"{prefix}-value-{index}" for index in range(len(files.uploads))]

    def submit() -> None:
        values = tuple(st.session_state[key] for key in keys)
        values = values if any(map(str.strip, values)) else ()
        column = st.session_state[f"{prefix}-column"].strip() if values else None
        files.change(replace(files.request, values=values, value_column=column or None))

    with st.form(f"{prefix}-values", border=False):
        st.caption("If each file was taken at one position or setting, type it here to make a column of it.")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            typed = files.request.values or [""] * len(keys)
            for upload, key, value in zip(files.uploads, keys, typed, strict=True):
                st.text_input(code(upload.name), value, key=key, width=150)
            name = files.request.value_column or ""
            st.text_input("Column name", name, key=f"{prefix}-column", placeholder="position", width=150)
            if st.form_submit_button("Add the column"):
                submit()
                st.rerun()


def _preview(table: Table) -> None:
    """Show the first rows, or the first of each file, by their place in it."""
    count = len(table.frame)
    rows = [first for first, _ in table.files] or list(range(min(count, 50)))
    frame = table.frame.iloc[rows].set_axis(pd.Index([table.place(row) for row in rows], name="from "))
    show_preview(frame, 4)
