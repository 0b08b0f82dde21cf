"""Buttons that act. Each is drawn for one thing, and a click that was meant for another does nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4

import streamlit as st

from symlab.ui import address, session

Started = TypeVar("Started")


def action_button(label: str, subject: object, **options: Any) -> bool:
    """Draw a button, and return whether it was clicked while the page showed this `subject`, such as a run's id.

    No button has a callback: after a late message, Streamlit calls back for one that has left the page, unclicked.
    """
    clicked = st.button(label, key=f"action-{label}-{subject!r}", **options)
    return clicked and not options.get("disabled")


def while_shown(control: str, subject: object, callback: Callable[[], object]) -> Callable[[], None]:
    """Return a callback that acts only while `control` was last drawn for this `subject`.

    Streamlit also calls back for a control that has left the page, when a message from the browser is late.
    """
    name, page = f"shown-{control}", address.page()
    st.session_state[name] = subject

    def guarded() -> None:
        if st.session_state.get(name) == subject and address.page() == page:
            callback()

    return guarded


@dataclass
class _Press:
    """What the scripts that overlap during one start share, since each new one ends the one before."""

    key: str = field(default_factory=lambda: uuid4().hex)
    lock: Lock = field(default_factory=Lock)
    outcome: list[Any] = field(default_factory=list)


def start_button(
    label: str,
    subject: object,
    start: Callable[[], Started],
    then: Callable[[Started], object] = lambda _: None,
    page: str | None = None,
    **options: Any,
) -> None:
    """Draw a button that calls `start` once however often it is clicked, and hands the result to `then`.

    It then leads to `page`, or draws this one anew. `subject` is as for `action_button`. `start` must not use
    Streamlit, where a newer script could end it halfway. A read-only dashboard has no such button.
    """
    if session.read_only():
        return
    name = f"press-{label}-{subject!r}"
    press: _Press = st.session_state.setdefault(name, _Press())
    # A click may arrive together with the entry that disables its button.
    clicked = st.button(label, key=press.key, **{"type": "primary", **options}) and not options.get(
        "disabled"
    )
    with press.lock:
        if clicked and not press.outcome:
            with st.spinner("Starting…"):
                press.outcome.append(start())
    if press.outcome:
        then(press.outcome[0])
        st.session_state.pop(name)
        if page:
            st.switch_page(page)
        st.rerun()
