"""The work that a tab has open in the workbench, and the link that names it."""

from collections.abc import Mapping

import streamlit as st

from symlab.errors import InputError
from symlab.study.fits.options import FitOptions
from symlab.study.results import NoResults
from symlab.study.storage.keys import FitKey
from symlab.study.workbench import saved, sources
from symlab.study.workbench.sources import DataSplit, Opened
from symlab.study.workbench.work import Work
from symlab.ui import session

# The query parameters that say where an equation comes from. The others hold an edit of it.
_ADDRESS = ("run", "trial", "fold", "nodes", "model", "member", "dataset", "paper")
_LONGEST_EDIT_IN_A_LINK = 3000
_KEY = "workbench"
# The address that the work was opened at, and the dataset and run that were then in use.
_OPENED = "workbench-opened"


def current_work() -> Work:
    """Return what the link names, else what this tab had open, else the model of the run last looked at."""
    work: Work | None = st.session_state.get(_KEY)
    address = {name: st.query_params[name] for name in _ADDRESS if name in st.query_params}
    context = (session.dataset_id(), st.session_state.get("run-search"))
    opened_at, context_then = st.session_state.get(_OPENED, ({}, None))
    keep = work and (
        address == opened_at if address else opened_at and (work.history or context_then == context)
    )
    if work is None or not keep:
        opened_at = address or _default_address()
        work = Work.on(_open(opened_at), serial=work.serial + 1 if work else 0)
        st.session_state[_KEY], st.session_state[_OPENED] = work, (opened_at, context)
        _apply_linked_edit(work)
        st.session_state["workbench_units"] = "Standardised" if work.equation.scaling else "Raw"
    write_link(work)
    return work


def open_address(address: Mapping[str, object]) -> None:
    """Open an equation afresh."""
    st.session_state.pop(_OPENED, None)
    st.query_params.from_dict({name: str(value) for name, value in address.items() if value is not None})
    st.rerun()


def _default_address() -> dict[str, str]:
    dataset_id, run = session.dataset_id(), session.current_run()
    if run and run.dataset == dataset_id:
        try:
            session.results(run)
            return {"run": run.id}
        except NoResults:
            pass
    return {"dataset": dataset_id}


def _open(address: Mapping[str, str]) -> Opened:
    if "model" in address:
        model = saved.load(address["model"])
        name = str(model.provenance.get("name", "a model file"))
        data_split = sources.split_of_model(session.store(), model, _split_of_dataset(session.dataset_id()))
        return sources.from_model(model, _whole(address, "member") or 0, name, data_split)
    if "run" in address:
        results = session.results(session.store().run(address["run"]))
        trial, fold = _whole(address, "trial"), _whole(address, "fold")
        key = results.members[0].key if trial is None or fold is None else FitKey(trial, fold)
        return sources.from_fit(results, key, _whole(address, "nodes"))
    data_split = _split_of_dataset(address.get("dataset") or session.dataset_id())
    return sources.published_equation(data_split) if "paper" in address else sources.blank(data_split)


def _split_of_dataset(dataset_id: str) -> DataSplit:
    run_id = st.session_state.get("run-search")
    return sources.split_of_dataset(session.store(), dataset_id, session.load_kept(dataset_id), run_id)


def _whole(address: Mapping[str, str], name: str) -> int | None:
    try:
        return int(address[name]) if name in address else None
    except ValueError:
        raise InputError(
            f'The link gives "{address[name][:40]}" for {name}, which is not a whole number.'
        ) from None


def _apply_linked_edit(work: Work) -> None:
    link = st.query_params
    with session.explained():
        if work.bench and "rows" in link:
            fold = None if link["rows"] == "all" else _whole(link.to_dict(), "rows")
            work.use_rows(fold if fold in work.folds() else work.bench.fold)
        if "formula" in link:
            param, fix = (tuple(filter(None, [link.get(name)])) for name in ("param", "fix"))
            work.options = FitOptions(
                noise=link.get("noise", "auto"), param=param, fix=fix, profile="profile" in link
            )
            constraints = FitOptions(fix=(link.get("values", ""),)).constraints()
            values = {name: constraint.low for name, constraint in constraints.items()}
            work.restore(link["formula"], link.get("units") != "standardised", values, "fitted" in link)


def write_link(work: Work) -> None:
    """Keep a short edit in the address bar, so that a reload or a copied link has it."""
    link, options = dict(st.session_state[_OPENED][0]), work.options
    if work.bench and work.bench.fold != work.first_fold:
        link["rows"] = "all" if work.bench.fold is None else str(work.bench.fold)
    # A link has no room for a scaling, so any but the opened equation's own is written into the formula.
    equation = work.shown(
        raw=work.equation.scaling is None or work.equation.scaling != work.opened.equation.scaling
    )
    edit = {
        "formula": equation.written().text() if work.history else "",
        "values": ",".join(f"{name}={value!r}" for name, value in equation.values.items()),
        "units": "standardised" if equation.scaling else "raw",
        "fitted": "1" * bool(work.fit),
        "noise": options.noise * (options.noise != "auto"),
        "param": ",".join(options.param),
        "fix": ",".join(options.fix),
        "profile": "1" * options.profile,
    }
    if work.history and sum(map(len, edit.values())) <= _LONGEST_EDIT_IN_A_LINK:
        link |= {name: value for name, value in edit.items() if value}
    session.link(link)
