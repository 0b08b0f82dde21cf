"""The work that a tab has open in the workbench, kept in step with the address and the heading.

The work is always on the heading's dataset. A link brings its own, and a change of dataset takes the formula along.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import streamlit as st

from symlab.errors import InputError
from symlab.study.results import NoResults
from symlab.study.storage.keys import FitKey
from symlab.study.storage.provenance import data_of
from symlab.study.storage.store import UnknownRun
from symlab.study.workbench import saved, sources
from symlab.study.workbench.edit_link import LINK_KEYS, Edit
from symlab.study.workbench.revision import Revision
from symlab.study.workbench.sources import DataSplit, Opened
from symlab.study.workbench.work import Work
from symlab.ui import address, session
from symlab.ui.deleting import offer_restoring

# The query parameters that say where an equation comes from. Beside "model" or "dataset", "run" is the heading's.
_SOURCE_KEYS = ("run", "trial", "fold", "nodes", "model", "member", "dataset", "paper")
_LONGEST_EDIT_IN_A_LINK = 6000
_KEY = "workbench"
# Set while the address names something that could not be opened.
_PENDING = "workbench-pending"


def current_work() -> Work:
    """Return what the address names, else what this tab had open, else the model of the heading's run."""
    state = st.session_state
    work: Work | None = state.get(_KEY)
    source = {name: st.query_params[name] for name in _SOURCE_KEYS if name in st.query_params}
    # Back leads to an address that this tab wrote itself, and the work may have gone on since.
    is_other = work is None or address.is_link() or source != _source(work.now)
    if source and (state.get(_PENDING) or (address.has_arrived() and is_other)):
        state[_PENDING] = True
        work = _open_from_address(work, source)
    elif work is None:
        work = _show(None, Revision.of(_default()))
    else:
        _follow_heading(work)
    state[_PENDING] = False
    write_link(work)
    return work


def open_address(source: Mapping[str, object]) -> None:
    """Open an equation afresh."""
    address.follow_link({name: str(value) for name, value in source.items() if value is not None})
    st.rerun()


def undo(work: Work, serial: int) -> None:
    """Take back the step that led to revision `serial`, with any change of dataset or run that it made."""
    if work.serial == serial:
        work.undo()
        at_hand = work.opened.at_hand
        if at_hand and session.is_usable(at_hand.dataset_id):
            session.use_dataset(at_hand.dataset_id)
            with suppress(UnknownRun):
                session.use_run(at_hand.run or "")


def write_link(work: Work) -> None:
    """Keep the work in the address, so that a reload or a copied link has it."""
    edit = work.now.edit().to_link() if fits_in_link(work) else {}
    address.write_all(_source(work.now) | edit, (*_SOURCE_KEYS, *LINK_KEYS))


def fits_in_link(work: Work) -> bool:
    return sum(map(len, work.now.edit().to_link().values())) <= _LONGEST_EDIT_IN_A_LINK


def _source(revision: Revision) -> dict[str, str]:
    at_hand = revision.opened.at_hand
    return ({"run": at_hand.run} if at_hand and at_hand.run else {}) | dict(revision.opened.source)


def _show(work: Work | None, revision: Revision, message: str = "", can_return: bool = True) -> Work:
    """Put another equation on the bench. Undo returns to what it replaces, if that was the user's own doing."""
    if work is None:
        work = st.session_state[_KEY] = Work(revision)
    else:
        can_return &= not work.now.is_as_opened
        work.go_to(revision, message or "Undo returns to the formula that was open." * can_return, can_return)
    if "scale" not in st.query_params or not address.has_arrived():
        st.session_state["workbench_scale"] = "standardised" if revision.equation.scaling else "raw"
    return work


def _open_from_address(work: Work | None, source: Mapping[str, str]) -> Work:
    _lead_heading(source)
    edit, is_new = Edit.from_link(st.query_params.to_dict()), work is None
    revision = Revision.of(_open(source))
    work = _show(work, revision if edit == Edit() else revision.with_edit(edit))
    if is_new and edit != Edit():
        work.earlier.append(revision)
    return work


def _lead_heading(source: Mapping[str, str]) -> None:
    """Make the heading name the rows that an equation comes with."""
    if "model" in source:
        if address.is_link() and source["model"] in dict(saved.listed()):
            origin = saved.load(source["model"]).provenance
            if session.is_usable(own := str(data_of(origin).get("hash"))):
                session.use_dataset(own)
                with suppress(UnknownRun):
                    session.use_run(str(origin.get("run")))
    elif "dataset" in source:
        if not session.is_usable(source["dataset"]):
            _stop_at_missing("dataset", source["dataset"])
        session.use_dataset(source["dataset"])
    elif "run" in source:
        try:
            session.use_run(source["run"])
        except UnknownRun:
            _stop_at_missing("run", source["run"])


class MissingSource(InputError):
    """The address names a run, a model or a dataset that is not there. The page has said so already."""


def _stop_at_missing(kind: session.Kind, id: str) -> None:
    if (kind, id) not in session.gone():
        offer_restoring(kind, id)
    raise MissingSource


def _open(source: Mapping[str, str]) -> Opened:
    at_hand = _at_hand()
    if "model" in source:
        if source["model"] not in dict(saved.listed()):
            _stop_at_missing("model", source["model"])
        model, member = saved.load(source["model"]), _whole(source, "member") or 0
        name = str(model.provenance.get("name", "a model file"))
        opened = sources.from_model(
            model, member, name, sources.split_of_model(session.store(), model, at_hand)
        )
        return replace(opened, at_hand=at_hand, source={"model": source["model"], "member": str(member)})
    if "dataset" in source or "run" not in source:
        return sources.published_equation(at_hand) if "paper" in source else sources.blank(at_hand)
    try:
        results = session.results(session.store().run(source["run"]))
    except NoResults:
        return sources.blank(at_hand)
    trial, fold = _whole(source, "trial"), _whole(source, "fold")
    key = results.members[0].key if trial is None or fold is None else FitKey(trial, fold)
    return sources.from_fit(results, key, _whole(source, "nodes"))


def _default() -> Opened:
    run = session.current_run()
    return _open({"run": run.id} if run else {})


def _at_hand() -> DataSplit:
    dataset_id, run = session.dataset_id(), session.current_run()
    return sources.split_of_dataset(
        session.store(), dataset_id, session.load_kept(dataset_id), run.id if run else None
    )


def _follow_heading(work: Work) -> None:
    """Bring the work to the heading's dataset and run, and away from a source that is no longer there."""
    now, run = work.now, session.current_run()
    before, source = now.opened.at_hand, now.opened.source
    assert before is not None
    same_rows, exists = before.dataset_id == session.dataset_id(), _exists(now)
    if same_rows and exists and before.run == (run and run.id):
        if now.is_blank and now.is_as_opened and address.is_link():
            _show(work, Revision.of(_default()))
        return
    # Undo could not bring back what has been deleted.
    can_return = exists and session.is_usable(before.dataset_id)
    if exists and "model" in source and (same_rows or now.is_as_opened):
        _show(work, Revision.of(_open(source)).with_edit(now.edit()), can_return=can_return and not same_rows)
        return
    if exists and "paper" in source and same_rows:
        _show(work, Revision.of(_open(source)).with_edit(now.edit()), can_return=False)
        return
    default = Revision.of(_default())
    gives_way = now.is_as_opened or (same_rows and can_return and "trial" in source)
    if gives_way and (now.is_blank or not default.is_blank or not exists):
        _show(work, default)
        return
    moved = now.moved(_at_hand())
    if moved.stranded and now.is_as_opened:
        _show(work, default)
    elif same_rows and now.opened.is_typed:
        work.go_to(moved, can_return=False)
    else:
        _show(work, moved, "" if moved.stranded else "The formula is now on the rows above.", can_return)


def _exists(revision: Revision) -> bool:
    """Whether the address of a revision would still open it. Resuming a run does its unfinished fits anew."""
    source = revision.opened.source
    if "model" in source:
        return source["model"] in dict(saved.listed())
    if "trial" not in source:
        return True
    try:
        results = session.results(session.store().run(source["run"]))
        key = FitKey(int(source["trial"]), int(source["fold"]))
        stored, opened = sources.from_fit(results, key, _whole(source, "nodes")), revision.opened
        return (stored.origin, stored.equation.program) == (opened.origin, opened.equation.program)
    except InputError:
        return False


def _whole(source: Mapping[str, str], name: str) -> int | None:
    try:
        return int(source[name]) if name in source else None
    except ValueError:
        raise InputError(
            f'The link gives "{source[name][:40]}" for {name}, which is not a whole number.'
        ) from None
