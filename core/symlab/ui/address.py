"""The page's address, which holds its state, and how the user has come to it."""

from collections.abc import Collection, Mapping

import streamlit as st

# What the address of every page holds: the current dataset, and the Search page's form.
CARRIED = ("data", "search", "edits", "launch")


def read(title: str) -> None:
    """Note how this page was reached, and put in its address what the tab carries along.

    A new session takes those from the address. Later they come from the session: Back must not undo a choice.
    """
    state = st.session_state
    by_link = "data" not in st.query_params
    state["is-new-tab"], state["is-other-page"] = "carried" not in state, state.get("page") != title
    if state["is-new-tab"]:
        state["carried"] = {name: st.query_params[name] for name in CARRIED if name in st.query_params}
    state["arrived"] = state.pop("starts-afresh", False) or by_link or state["is-other-page"]
    if state["arrived"]:
        state["led-by-address"] = set()
    state["page"], state["by-link"] = title, by_link
    for name in CARRIED:
        write(name, get(name))


def page() -> str:
    """Return the page that was last drawn."""
    return st.session_state["page"]


def is_new_tab() -> bool:
    """Return whether the page has just been loaded or reloaded."""
    return st.session_state["is-new-tab"]


def is_other_page() -> bool:
    """Return whether the tab has just come from another page."""
    return st.session_state["is-other-page"]


def is_link() -> bool:
    """Return whether a link has just led here. The sidebar's are links too."""
    return st.session_state["by-link"]


def has_arrived() -> bool:
    """Return whether a link, a reload, Back or the heading has just led here, as opposed to a control below it."""
    return st.session_state["arrived"]


def leads(control: str) -> bool:
    """Return True the first time that a control asks after an arrival, when it should show what the address says."""
    led = st.session_state["led-by-address"]
    is_first = control not in led
    led.add(control)
    return is_first


def get(name: str) -> str | None:
    return st.session_state["carried"].get(name) if name in CARRIED else st.query_params.get(name)


def write(name: str, value: str | None) -> None:
    """Set one parameter. An empty value removes it."""
    if name in CARRIED:
        st.session_state["carried"][name] = value
    if not value:
        st.query_params.pop(name, None)
    elif st.query_params.get(name) != value:
        st.query_params[name] = value


def write_all(parameters: Mapping[str, str], replacing: Collection[str]) -> None:
    """Put these parameters in the address, in place of those with any of the names `replacing`."""
    before = st.query_params.to_dict()
    after = {name: value for name, value in before.items() if name not in replacing} | dict(parameters)
    if after != before:
        st.query_params.from_dict(after)


def follow_link(parameters: Mapping[str, str]) -> None:
    """Have the next drawing of this page be as if a link with these parameters had led to it. The open tab stays."""
    tab = st.query_params.get("tab")
    st.query_params.from_dict(({"tab": tab} if tab else {}) | dict(parameters))
    st.session_state["starts-afresh"] = True
