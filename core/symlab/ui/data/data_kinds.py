"""The controls that say what a table's rows are: measurements, events, successes out of trials, or traces."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import streamlit as st

from symlab.tables.describing import editing
from symlab.tables.describing.histogram import typed_binning
from symlab.tables.request import Description
from symlab.ui.data.drafts import Draft
from symlab.ui.fields import select_or_none

_ENDS = {"From": "the lowest", "To": "the highest", "Bins": "automatic"}


def show_events(draft: Draft, numeric: Sequence[str]) -> bool:
    """Draw the choice of a column whose distribution is to be fitted, and return whether there is one."""
    description = draft.description
    column, ends = typed_binning(description.histogram or description.density or "")
    column = column if column in numeric else ""

    def changed(column: str | None, ends: Sequence[str], is_unbinned: bool) -> Description:
        return editing.with_events(draft.description, column, ends, is_unbinned)

    def with_end(place: int, text: str) -> Description:
        return changed(column, [*ends[:place], text.strip(), *ends[place + 1 :]], bool(description.density))

    with st.container(horizontal=True, vertical_alignment="bottom"):
        select_or_none(
            "Each row is an event: fit the distribution of",
            numeric,
            column,
            "no, the rows are measurements",
            width=320,
            **draft.widget(
                "events", column, lambda new: changed(new, ("", "", ""), not description.histogram)
            ),
        )
        for place, (label, otherwise) in enumerate(_ENDS.items() if column else ()):
            tie = draft.widget(f"events-{label}", ends[place], partial(with_end, place))
            st.text_input(label, ends[place], placeholder=otherwise, max_chars=30, width=120, **tie)
        if column:
            tie = draft.widget("unbinned", bool(description.density), partial(changed, column, ends))
            meaning = "A formula is fitted to the events themselves. The bins then only test and show it."
            st.toggle("Unbinned fit", bool(description.density), help=meaning, **tie)
    return bool(column)


def show_kind(draft: Draft, options: Sequence[str], times: Sequence[str], has_classes: bool) -> None:
    """Draw the columns of trials and of times and, for a target with two values, whether those are classes."""
    description = draft.description
    current = description.out_of if description.out_of in options else ""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tie = draft.widget(
            "out_of", current, lambda column: editing.with_trials(draft.description, column or None)
        )
        meaning = "For an efficiency: the target counts successes, and this column the trials."
        select_or_none("Out of", options, current, "not an efficiency", help=meaning, width=320, **tie)
        tie = draft.widget("time", description.time or "", partial(_with_time, draft))
        meaning = "For traces in time: Search and the Workbench then work on differential equations."
        select_or_none(
            "Time column", times, description.time, "not a trace in time", help=meaning, width=320, **tie
        )
        if has_classes or description.as_numbers:
            tie = draft.widget(
                "classes", has_classes, lambda on: replace(draft.description, as_numbers=not on)
            )
            st.toggle("The target's two values are classes", has_classes, **tie)


def _with_time(draft: Draft, column: str | None) -> Description:
    target = draft.description.target
    return replace(draft.description, time=column or None, target=None if target == column else target)
