"""The equation that a tab has open in the workbench, its history of edits, and the link that names it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import streamlit as st

from symlab.errors import InputError
from symlab.expression.printing.text import to_text
from symlab.model import Equation, Model
from symlab.study.results import NoResults
from symlab.study.storage.keys import FitKey
from symlab.study.workbench import edits, saved, sources
from symlab.study.workbench.bench import Bench
from symlab.study.workbench.refit import Refit
from symlab.study.workbench.sources import Ground, Opened
from symlab.ui import session

# The query parameters that say where an equation comes from. `formula` and `units` hold an edit of it.
_ADDRESS = ("run", "trial", "fold", "nodes", "model", "member", "dataset", "paper")
_LONGEST_FORMULA_IN_A_LINK = 1500
_KEY = "workbench"


@dataclass
class Work:
    """`bench` is None when the equation has no data. `context` is the dataset and run in use when it opened."""

    address: dict[str, str]
    opened: Opened
    bench: Bench | None
    context: tuple[str, str | None]
    history: list[Equation] = field(default_factory=list)
    refit: Refit | None = None
    message: str = ""
    # What was typed as the formula and could not be read. It stays until it is mended or undone.
    mistyped: str = ""
    # Widgets that depend on the equation carry this in their keys, so that they start afresh with each one.
    serial: int = 0

    @property
    def equation(self) -> Equation:
        return self.history[-1] if self.history else self.opened.equation

    @property
    def blank(self) -> bool:
        """Whether nothing has been opened or typed yet."""
        return not self.history and self.equation.program.value == 0

    def shown(self, raw: bool) -> Equation:
        """Return the equation in the units that the user is looking at."""
        if raw:
            return self.equation.in_raw_units()
        return edits.in_standard_units(self.equation, self.bench.scaling) if self.bench else self.equation

    def change(self, equation: Equation, message: str = "", refit: Refit | None = None) -> None:
        if not all(math.isfinite(node) for node in equation.program.postfix if isinstance(node, float)):
            equation, message, refit = self.equation, "That would make a constant too large to hold.", None
        if equation != self.equation:
            self.history.append(equation)
        self.message, self.refit, self.serial = message, refit, self.serial + 1

    def go_back(self, steps: int) -> None:
        del self.history[max(0, len(self.history) - steps) :]
        self.mistyped = ""
        self.change(self.equation)

    def model(self) -> Model:
        """Return the equation as a model, with its origin and, if it has data, its scores and ranges."""
        ground = self.opened.ground
        if ground is None or self.bench is None:
            return Model((self.equation,), self.opened.target, provenance={"origin": self.opened.origin})
        return self.bench.model(self.equation, ground.provenance(self.opened.origin))


def current_work() -> Work:
    """Return what the link names, else what this tab had open, else the model of the run last looked at."""
    work: Work | None = st.session_state.get(_KEY)
    address = {name: st.query_params[name] for name in _ADDRESS if name in st.query_params}
    context = (session.dataset_id(), st.session_state.get("run-search"))
    keep = work and (address == work.address if address else work.history or work.context == context)
    if work is None or not keep:
        address = address or _default_address()
        opened = _open(address)
        ground = opened.ground
        bench = Bench(ground.dataset, ground.split, opened.fold or 0) if ground else None
        work = Work(address, opened, bench, context, serial=work.serial + 1 if work else 0)
        st.session_state[_KEY] = work
        _apply_linked_edit(work)
        st.session_state["workbench_units"] = "Standardised" if work.equation.scaling else "Raw"
    _write_link(work)
    return work


def open_address(address: Mapping[str, object]) -> None:
    """Open an equation afresh."""
    if work := st.session_state.get(_KEY):
        work.address = {}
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
        ground = sources.ground_of_model(session.store(), model, _ground_of_dataset(session.dataset_id()))
        return sources.from_model(model, _whole(address, "member") or 0, name, ground)
    if "run" in address:
        results = session.results(session.store().run(address["run"]))
        trial, fold = _whole(address, "trial"), _whole(address, "fold")
        key = results.members[0].key if trial is None or fold is None else FitKey(trial, fold)
        return sources.from_fit(results, key, _whole(address, "nodes"))
    ground = _ground_of_dataset(address.get("dataset") or session.dataset_id())
    return sources.published_equation(ground) if "paper" in address else sources.blank(ground)


def _ground_of_dataset(dataset_id: str) -> Ground:
    run_id = st.session_state.get("run-search")
    return sources.ground_of_dataset(session.store(), dataset_id, session.load_kept(dataset_id), run_id)


def _whole(address: Mapping[str, str], name: str) -> int | None:
    try:
        return int(address[name]) if name in address else None
    except ValueError:
        raise InputError(
            f'The link gives "{address[name][:40]}" for {name}, which is not a whole number.'
        ) from None


def _apply_linked_edit(work: Work) -> None:
    if "formula" in st.query_params:
        with session.explained():
            shown = work.shown(raw=st.query_params.get("units") != "standardised")
            work.change(edits.retype(shown, st.query_params["formula"]))


def _write_link(work: Work) -> None:
    """Keep a short edit in the address bar, so that a reload or a copied link has it."""
    link, equation = dict(work.address), work.equation
    # A link has no room for a scaling, so any but the opened equation's own is written into the formula.
    if equation.scaling != work.opened.equation.scaling:
        equation = equation.in_raw_units()
    if (
        work.history
        and len(text := to_text(equation.program, equation.columns)) <= _LONGEST_FORMULA_IN_A_LINK
    ):
        link |= {"formula": text, "units": "standardised" if equation.scaling else "raw"}
    session.link(link)
