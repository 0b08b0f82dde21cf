"""The widgets that make a search's settings."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from symlab.engine.evolve import METHODS, find_method
from symlab.engine.refined.constraints.rules import rule_texts
from symlab.engine.refined.constraints.units.quantities import PHYSICAL_CONSTANTS
from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.study.command import domain_entries, parse_domain
from symlab.study.execution.local import usable_cores
from symlab.study.ranges import check_ranges
from symlab.study.settings import (
    DEFAULT_PRESET,
    MAX_SEED,
    PAPER_STOP_R2,
    Settings,
    from_brief,
    load_preset,
    preset_names,
    to_brief,
)
from symlab.tables.dataset import Dataset
from symlab.tables.groups import group_rows
from symlab.tables.splits import has_groups
from symlab.ui import session

_SPLITS = {
    "auto": "Automatic",
    "groups": "By position or group",
    "random": "Random",
    "blocks": "Blocks of rows",
    "none": "No test rows",
}
_NOISES = {
    "auto": "Automatic",
    "constant": "Constant",
    "relative": "Relative",
    "poisson": "Counts",
    "robust": "With wild rows",
}
_FINALS = {
    "auto": "As the method does",
    "none": "Combine the best equations",
    "training": "One equation, on all training rows",
    "all": "One equation, on every row",
}
_SAMPLERS = {"random": "Random, as in the paper", "tpe": "TPE, which learns from earlier trials"}
_MAIN_PRESETS = {DEFAULT_PRESET: "Default", "paper": "The paper's search"}
_LONGEST_NAME = 100
_MOST_GROUPS_LISTED, _MOST_FEATURES_LISTED = 500, 100
_KNOWLEDGE = {"noise", "template", "definitions", "per_group", "require", "domain", "constants"}


def fill(settings: Settings, preset: str | None = None) -> None:
    """Make the form show these settings, whatever was typed into it."""
    state = st.session_state
    state["form-base"], state["form-preset"] = settings, preset
    # New keys make new widgets, which start from their defaults.
    state["form-edition"] = state.get("form-edition", 0) + 1


def _fill_from_address() -> None:
    fill(load_preset(), DEFAULT_PRESET)
    if text := session.carried("search"):
        try:
            settings, preset = from_brief(text)
            check_ranges(settings)
            fill(settings, preset)
        except InputError as error:
            st.warning(plain(f"The settings in the address were not taken. {error}"))


class SearchForm:
    """Each method draws some widgets and notes their values; `settings` then holds them all."""

    def __init__(self, dataset: Dataset, dataset_id: str) -> None:
        if prepared := st.session_state.pop("prepared-settings", None):
            fill(*prepared)
        elif "form-base" not in st.session_state:
            _fill_from_address()
        self.dataset, self.dataset_id = dataset, dataset_id
        self.base: Settings = st.session_state["form-base"]
        self.changes: dict[str, Any] = {}
        self._typed_domain: list[str] = []

    @property
    def settings(self) -> Settings:
        return self.base.with_changes(**{**self.changes, "domain": parse_domain(self._typed_domain)})

    def keep_in_address(self) -> None:
        """Let a reload restore the form, as it last stood without a mistake."""
        check_ranges(self.settings)
        text = to_brief(self.settings, st.session_state["form-preset"])
        session.carry("search", None if text == to_brief(load_preset(), DEFAULT_PRESET) else text)

    def kept(self, name: str) -> dict[str, Any]:
        return {"key": f"form-{st.session_state['form-edition']}-{name}", "persist_state": "session"}

    def _choice(self, name: str, label: str, titles: dict[str, str], text: str) -> None:
        index = list(titles).index(getattr(self.base, name))
        self.changes[name] = st.selectbox(
            label, list(titles), index, titles.__getitem__, help=text, **self.kept(name)
        )

    def _number(
        self, name: str, label: str, low: float | None, high: float | None, text: str, **more: Any
    ) -> None:
        """Draw a number, which can be cleared if it has a `placeholder`."""
        kept = self.kept(name)
        if "placeholder" in more:
            st.session_state.setdefault(kept["key"], getattr(self.base, name))
        value = None if "placeholder" in more else getattr(self.base, name)
        self.changes[name] = st.number_input(label, low, high, value, help=text, **kept, **more)

    def _switch(self, name: str, label: str, text: str) -> None:
        self.changes[name] = st.checkbox(label, getattr(self.base, name), help=text, **self.kept(name))

    def essentials(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._presets()
            self._method()
            self._choice(
                "split", "Split", _SPLITS, "Automatic decides from the data, and says why beside Launch."
            )
            text = "Each draws hyperparameters and fits every fold."
            self._number("trials", "Trials", 1, None, text, placeholder="no limit", width=90)
            text = "Wall time for the whole search, which then ends with the best it has."
            self._number(
                "time_limit", "Seconds", 0.0, None, text, placeholder="no limit", format="%g", width=90
            )

    def _presets(self) -> None:
        state, names = st.session_state, preset_names()
        shown, main, other = state["form-preset"], self.kept("main-preset")["key"], self.kept("preset")["key"]

        def load(key: str) -> None:
            if state[key]:
                fill(load_preset(state[key]), state[key])

        def about(presets: Iterable[str]) -> str:
            return "\n".join(f"- **{name}**: {plain(load_preset(name).description)}" for name in presets)

        st.segmented_control(
            "Start from",
            list(_MAIN_PRESETS),
            default=shown if shown in _MAIN_PRESETS else None,
            format_func=_MAIN_PRESETS.__getitem__,
            help=about(_MAIN_PRESETS),
            key=main,
            on_change=load,
            args=(main,),
        )
        names = [name for name in names if name not in _MAIN_PRESETS]
        index = names.index(shown) if shown in names else None
        look: dict[str, Any] = {"placeholder": "none", "help": about(names)}
        st.selectbox("Or a preset", names, index, key=other, on_change=load, args=(other,), **look)

    def _method(self) -> None:
        titles = {name: name for name in METHODS}
        self._choice(
            "method", "Method", titles, "\n".join(f"- **{m.name}**: {m.summary}" for m in METHODS.values())
        )
        self.base = self.base.with_method(self.changes["method"])

    def knowledge(self) -> None:
        """Draw what the user knows beforehand. Only a method that uses it is given any."""
        if not find_method(self.base.method).uses_knowledge:
            self.changes |= load_preset().model_dump(include=_KNOWLEDGE)
            return
        knows = self.base.model_dump(include=_KNOWLEDGE) != load_preset().model_dump(include=_KNOWLEDGE)
        with st.expander("What you know: a template, the noise, rules", expanded=knows):
            self._knowledge()

    def _knowledge(self) -> None:
        base, data = self.base, self.dataset
        template, noise = st.columns(2)
        text = (
            "The known part stays as typed, other names are fitted, and each ? is searched in its variables."
        )
        self.changes["template"] = (
            template.text_input(
                "Template",
                base.template or "",
                placeholder="A*exp(-t/tau) + ?(x, z)",
                help=text,
                **self.kept("template"),
            ).strip()
            or None
        )
        with noise, st.container(horizontal=True, vertical_alignment="bottom"):
            text = "How the target scatters around its law. Automatic decides from the training rows."
            self._choice("noise", "Noise", _NOISES, text)
            self.changes["per_group"] = False
            if data.group not in (None, data.target):
                text = "The groups share a form, and the search finds which parameters differ between them."
                self._switch("per_group", "Parameters for each group", text)
        rules, domain = st.columns(2)
        offered = [*base.require, *rule_texts(data.features[:_MOST_FEATURES_LISTED])]
        text = "They hold over the whole domain. units needs a unit for each column, from the Data page."
        self.changes["require"] = rules.multiselect(
            "Rules",
            list(dict.fromkeys(offered)),
            base.require,
            help=text,
            accept_new_options=True,
            **self.kept("require"),
        )
        with domain:
            text = "Where the equation must be finite and obey the rules. By default, the range of the rows."
            self._typed_domain = self._entries(
                "domain", "Domain", domain_entries(base.domain), "x=0:10; z=1:5", text
            )
        definitions, constants = st.columns(2)
        with definitions:
            text = "Functions of your own, which the search may use and the pages show by name."
            example = "gauss(u) = exp(-u^2/2)"
            self.changes["definitions"] = self._entries(
                "definitions", "Definitions", base.definitions, example, text
            )
        with constants:
            text = (
                f"For the template, or the rule units. Known by name: {code(', '.join(PHYSICAL_CONSTANTS))}."
            )
            example = "c; hbar; L = 2.5 cm"
            self.changes["constants"] = self._entries(
                "constants", "Physical constants", base.constants, example, text
            )

    def _entries(self, name: str, label: str, given: Sequence[str], example: str, text: str) -> list[str]:
        typed = st.text_input(label, "; ".join(given), placeholder=example, help=text, **self.kept(name))
        return [entry.strip() for entry in typed.split(";") if entry.strip()]

    def splitting(self) -> None:
        grouped = has_groups(self.dataset) or bool(self.base.holdout) or self.changes["split"] == "groups"
        grouped &= not self.changes["per_group"]
        self.changes |= {"holdout": (), "leave_one_out": False}
        if grouped and self.changes["split"] in ("auto", "groups"):
            self._holdout()
        by_group = grouped and self.changes["split"] in ("auto", "groups")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._number("folds", "Folds", 2, 100, "Each trial fits one equation for each fold.")
            if not by_group and self.changes["split"] != "none":
                self._number("test_fraction", "Test share", 0.0, 1.0, "The paper sets 30% aside.", step=0.05)
            self._number(
                "split_seed", "Seed of the split", 0, MAX_SEED, "Runs can be compared only on one split."
            )
            if grouped and self.changes["split"] not in ("random", "blocks"):
                self._switch(
                    "leave_one_out", "Leave one position out", "Make each training group a fold of its own."
                )

    def _holdout(self) -> None:
        groups, given = group_rows(self.dataset), []
        for value in self.base.holdout:
            with suppress(InputError):  # The settings may come from a run on other data.
                given.append(groups.names[groups.find(value)])
        self.changes["holdout"] = st.multiselect(
            "Positions or groups to hold out",
            list(dict.fromkeys(groups.names[:_MOST_GROUPS_LISTED] + given)),
            given,
            placeholder="Chosen automatically",
            **self.kept(f"holdout-{self.dataset_id}"),
        )

    def trial_rules(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._number("seed", "Seed", 0, MAX_SEED, "The same seed gives the same equations.")
            text = (
                "refined ends with one equation, which carries the cross-validated error of its trial. "
                "The paper's methods combine the best."
            )
            self._choice("final", "End with", _FINALS, text)
        if self.changes["trials"] == 1:
            return
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._choice("sampler", "Draw trials", _SAMPLERS, "How values are drawn from the ranges.")
            text = f"Stop once three trials have a mean validation R² above this. The paper uses {PAPER_STOP_R2}."
            self._number(
                "stop_r2", "Stop rule: R² above", None, 1.0, text, placeholder="off", step=0.005, format="%g"
            )
            text = "Drop a trial whose first two folds are worse than the median."
            self._switch("prune", "Prune hopeless trials", text)

    def other_targets(self) -> list[str]:
        """Draw the choice of further targets, each of which gets a run on the same split."""
        data = self.dataset
        columns = [
            name for name in data.frame.select_dtypes("number") if name not in (data.target, data.group)
        ]
        if data.error_columns.of_target or len(columns) < 2:
            return []
        text = "Each gets a run of its own, on the same split. No target is a feature."
        kept = self.kept(f"targets-{self.dataset_id}")
        return st.multiselect("Further targets", columns, placeholder="none", help=text, **kept)

    def run_name(self) -> str:
        st.session_state.setdefault("form-name", (session.carried("name") or "")[:_LONGEST_NAME])
        name = st.text_input("Name of the run", max_chars=_LONGEST_NAME, key="form-name")
        session.carry("name", name)
        return name

    def workers(self) -> int | None:
        choices = {str(count): count for count in range(1, usable_cores() + 1)}
        st.session_state.setdefault("form-workers", choices.get(session.carried("workers") or ""))
        count = st.number_input(
            "Workers", 1, len(choices), None, placeholder="one for each core", key="form-workers"
        )
        session.carry("workers", str(count or ""))
        return count

    def inherited(self) -> None:
        """Offer to drop what came with prepared or loaded settings and has no widget of its own."""
        base = self.base
        notes: dict[str, tuple[str, object]] = {}
        if base.starts:
            notes["starts"] = f"Start from {code(base.starts[0][:200])}", ()
        if base.sweep:
            notes["sweep"] = (
                f"Sweep {code(base.sweep.name)} over {code(', '.join(map(str, base.sweep.values)))}",
                None,
            )
        if base.replay:
            notes["replay"] = "Cut fits where the clock cut them in the original run", {}
        for name, (label, without) in notes.items():
            if not st.checkbox(label, True, **self.kept(name)):
                self.changes[name] = without
