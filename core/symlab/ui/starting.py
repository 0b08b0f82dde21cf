"""The button that starts work. Starting takes a moment, in which a user may click again or touch something else."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4

import streamlit as st

from symlab.ui import session

Started = TypeVar("Started")


@dataclass
class _Press:
    """What the scripts that overlap during one start share, since each new one ends the one before."""

    key: str = field(default_factory=lambda: uuid4().hex)
    lock: Lock = field(default_factory=Lock)
    outcome: list[Any] = field(default_factory=list)


def start_button(
    label: str,
    start: Callable[[], Started],
    then: Callable[[Started], object] = lambda _: None,
    name: str = "",
    **options: Any,
) -> None:
    """Draw a button that calls `start` once however often it is clicked, hands the result to `then`, and reruns.

    `start` must not use Streamlit, where a newer script could end it halfway. A read-only dashboard has no
    such button. Buttons with the same label each need a `name`.
    """
    if session.read_only():
        return
    name = f"press-{name or label}"
    press: _Press = st.session_state.setdefault(name, _Press())
    clicked = st.button(label, key=press.key, **{"type": "primary", **options})
    with press.lock:
        if clicked and not press.outcome:
            with st.spinner("Starting…"):
                press.outcome.append(start())
    if press.outcome:
        then(press.outcome[0])
        st.session_state.pop(name)
        st.rerun()
