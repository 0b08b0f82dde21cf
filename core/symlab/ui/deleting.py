"""Deleting on any page, undoing it, and the Trash page."""

from collections.abc import Callable, Sequence
from datetime import datetime

import streamlit as st

from symlab.figures.text import code, plain
from symlab.study.storage import trash
from symlab.tables.summary import counted
from symlab.ui import session
from symlab.ui.actions import action_button

_MOST_LISTED = 100


def delete_button(kind: trash.Kind, id: str, name: str, then: Callable[[], None] = lambda: None) -> None:
    """Draw Delete, which asks first. The page then offers to undo it."""
    if session.read_only():
        return
    with st.popover("Delete", icon=":material/delete:", key=f"delete-{kind}-{id}"):
        st.markdown(f"Move {code(name)} to the trash? It can be restored from there.")
        if action_button(f"Delete this {kind}", id, type="primary"):
            session.note_gone(kind, id)
            trash.delete(session.store(), kind, id)
            then()
            st.rerun()


def show_gone() -> None:
    """Say what this tab was showing and has been deleted, here or elsewhere, and offer to bring it back."""
    with st.container():
        for kind, id in session.gone():
            offer_restoring(kind, id)


def offer_restoring(kind: trash.Kind, id: str) -> None:
    item = None if session.read_only() else trash.find(session.store(), kind, id)
    if item is None:
        st.warning(f"The {kind} that the address named is not in this store. It may have been deleted.")
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.warning(f"The {kind} {code(item.name)} ({id[:9]}) is in the trash.", icon=":material/delete:")
        if action_button("Restore it", (kind, id), icon=":material/undo:"):
            trash.restore(session.store(), kind, id)
            if kind == "run":
                session.use_run(id)
            elif kind == "dataset":
                session.use_dataset(id)
            st.rerun()


def show_trash(items: Sequence[trash.Item]) -> None:
    """List the items, each with the button that restores it, under the one that removes them all."""
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Nothing here is removed until you empty the trash.", width="stretch")
        _offer_emptying(items)
    for item in items[:_MOST_LISTED]:
        facts = [item.kind, f"{datetime.fromtimestamp(item.deleted_at):%d %b %H:%M}", item.id, item.remark]
        with st.container(horizontal=True, vertical_alignment="center", border=True):
            st.markdown(
                f"{code(item.name)}  \n:small[{plain(' · '.join(filter(None, facts)))}]", width="stretch"
            )
            if action_button("Restore", (item.kind, item.id), icon=":material/undo:"):
                trash.restore(session.store(), item.kind, item.id)
                st.rerun()
    if len(items) > _MOST_LISTED:
        st.caption(f"The latest {_MOST_LISTED} of {len(items):,}. `symlab trash` lists them all.")


def _offer_emptying(items: Sequence[trash.Item]) -> None:
    named = [(item.kind, item.id) for item in items]
    kinds = [item.kind for item in items]
    counts = ", ".join(counted(kinds.count(kind), kind) for kind in dict.fromkeys(kinds))
    with st.popover("Empty the trash", icon=":material/delete_forever:", key=f"empty-{hash(repr(named))}"):
        st.markdown(f"Remove {counts} for good? Rows that a run or a saved model uses stay.")
        if action_button("Remove them for good", named, type="primary"):
            trash.empty(session.store(), items)
            st.rerun()
