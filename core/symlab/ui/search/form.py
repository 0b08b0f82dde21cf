"""The widgets that make a search's settings."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from symlab.engine.evolve import METHODS, find_method
from symlab.engine.knowledge.rules.rules import rule_texts
from symlab.engine.knowledge.units.quantities import PHYSICAL_CONSTANTS
from symlab.engine.method import Hyperparameter, Value
from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.study.command import domain_entries, parse_domain
from symlab.study.execution.local import usable_cores
from symlab.study.ranges import check_ranges
from symlab.study.settings import (
    DEFAULT_PRESET,
    MAX_SEED,
    PAPER_STOP_R2,
    Range,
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
_LONGEST_NAME = 100
_MOST_GROUPS_LISTED, _MOST_FEATURES_LISTED = 500, 100
_KNOWLEDGE = {"template", "definitions", "per_group", "require", "domain", "constants"}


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
            fill(prepared)
        elif "form-base" not in st.session_state:
            _fill_from_address()
        self.dataset, self.dataset_id = dataset, dataset_id
        self.base: Settings = st.session_state["form-base"]
        self.changes: dict[str, Any] = {}
        self._typed_domain: list[str] = []

    @property
    def settings(self) -> Settings:
        return self.base.with_changes(**{**self.changes, "domain": parse_domain(self._typed_domain)})

    @property
    def knows_something(self) -> bool:
        return any(self.base.model_dump(include=_KNOWLEDGE).values())

    def keep_in_address(self) -> None:
        """Let a reload restore the form, as it last stood without a mistake."""
        check_ranges(self.settings)
        text = to_brief(self.settings, st.session_state["form-preset"])
        session.carry("search", None if text == to_brief(load_preset(), DEFAULT_PRESET) else text)

    def _kept(self, name: str) -> dict[str, Any]:
        return {"key": f"form-{st.session_state['form-edition']}-{name}", "persist_state": "session"}

    def _choice(self, name: str, label: str, titles: dict[str, str], text: str) -> None:
        index = list(titles).index(getattr(self.base, name))
        self.changes[name] = st.selectbox(
            label, list(titles), index, titles.__getitem__, help=text, **self._kept(name)
        )

    def _number(
        self, name: str, label: str, low: float | None, high: float | None, text: str, **more: Any
    ) -> None:
        """Draw a number, which can be cleared if it has a `placeholder`."""
        kept = self._kept(name)
        if "placeholder" in more:
            st.session_state.setdefault(kept["key"], getattr(self.base, name))
        value = None if "placeholder" in more else getattr(self.base, name)
        self.changes[name] = st.number_input(label, low, high, value, help=text, **kept, **more)

    def _switch(self, name: str, label: str, text: str) -> None:
        self.changes[name] = st.checkbox(label, getattr(self.base, name), help=text, **self._kept(name))

    def essentials(self) -> None:
        preset, method, noise, split, trials, seconds = st.columns([3, 2.6, 3, 3.6, 2.4, 2.6])
        with preset:
            self._preset()
        with method:
            self._method()
        with noise:
            text = "How the target scatters around its law. Automatic decides from the training rows."
            self._choice("noise", "Noise", _NOISES, text)
        with split:
            self._choice(
                "split", "Split", _SPLITS, "Automatic decides from the data, and says why beside Launch."
            )
        with trials:
            self._number(
                "trials",
                "Trials",
                1,
                None,
                "Each draws hyperparameters and fits every fold.",
                placeholder="no limit",
            )
        with seconds:
            text = "Wall time for the whole search, which then ends with the best it has."
            self._number(
                "time_limit", "Time limit [s]", 0.0, None, text, placeholder="none", step=10.0, format="%g"
            )

    def _preset(self) -> None:
        names, shown = preset_names(), st.session_state["form-preset"]
        key = f"form-{st.session_state['form-edition']}-preset"

        def load() -> None:
            fill(load_preset(st.session_state[key]), st.session_state[key])

        text = "\n".join(f"- **{name}**: {plain(load_preset(name).description)}" for name in names)
        st.selectbox(
            "Preset",
            names,
            names.index(shown) if shown else None,
            key=key,
            on_change=load,
            placeholder="custom",
            help=text,
        )

    def _method(self) -> None:
        titles = {name: name for name in METHODS}
        self._choice(
            "method", "Method", titles, "\n".join(f"- **{m.name}**: {m.summary}" for m in METHODS.values())
        )
        self.base = self.base.with_method(self.changes["method"])

    @property
    def _family(self) -> str:
        """A name for the methods that have this one's hyperparameters, and so share its widgets."""
        own = find_method(self.base.method).hyperparameters
        return next(name for name, method in METHODS.items() if method.hyperparameters == own)

    def knowledge(self) -> None:
        """Draw what the user knows beforehand. Only a method that uses it is given any."""
        base, data = self.base, self.dataset
        if not find_method(base.method).uses_knowledge:
            st.caption("The paper's methods keep their own fitness, and take none of this. Choose refined.")
            self.changes |= load_preset().model_dump(include=_KNOWLEDGE)
            return
        template, groups = st.columns([3, 1], vertical_alignment="bottom")
        text = (
            "The known part stays as typed, other names are fitted, and each ? is searched in its variables."
        )
        self.changes["template"] = (
            template.text_input(
                "Template",
                base.template or "",
                placeholder="A*exp(-t/tau) + ?(x, z)",
                help=text,
                **self._kept("template"),
            ).strip()
            or None
        )
        with groups:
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
            **self._kept("require"),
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
        typed = st.text_input(label, "; ".join(given), placeholder=example, help=text, **self._kept(name))
        return [entry.strip() for entry in typed.split(";") if entry.strip()]

    def hyperparameters(self) -> None:
        method = find_method(self.base.method)
        ranges: dict[str, Range | Value] = {}
        swept = self.base.sweep.name if self.base.sweep else None
        for entry in sorted(method.hyperparameters, key=lambda entry: entry.advanced):
            if entry.name != swept:
                ranges[entry.name] = self._hyperparameter(entry)
        defaults = {entry.name: entry.default for entry in method.hyperparameters}
        self.changes["ranges"] = {
            n: v for n, v in ranges.items() if n in self.base.ranges or v != defaults[n]
        }
        usual = list(self.base.functions or method.default_functions)
        chosen = st.multiselect(
            "Functions",
            method.functions,
            [f for f in usual if f in method.functions],
            **self._kept(f"{self._family}-functions"),
        )
        self.changes["functions"] = self.base.functions if chosen == usual else chosen

    def _hyperparameter(self, entry: Hyperparameter) -> Range | Value:
        given, name = self.base.ranges.get(entry.name, entry.default), f"{self._family}-{entry.name}"
        widths = [9, 2.6, 6.4, 2] if entry.choices else [9, 2.6, 3.2, 3.2, 2]
        words, switch, first, *others = st.columns(widths, vertical_alignment="center")
        words.markdown(f"{code(entry.name)}  \n:small[:gray[{plain(entry.help)}]]")
        hidden: dict[str, Any] = {"label_visibility": "collapsed"}
        if entry.choices:
            index = entry.choices.index(str(entry.check(given)))
            return first.selectbox(entry.name, entry.choices, index, **hidden, **self._kept(name))
        kind: Any = type(entry.default)
        fixed = kind(given.low if isinstance(given, Range) else entry.check(given))
        span = given if isinstance(given, Range) else Range(low=fixed, high=fixed)
        hidden |= {} if kind is int else {"format": "%g"}
        drawn = switch.toggle("range", isinstance(given, Range), **self._kept(f"{name}-drawn"))
        low = first.number_input(entry.name, value=kind(span.low), **hidden, **self._kept(f"{name}-low"))
        if not drawn:
            return low
        second, scale = others
        high = second.number_input(
            f"{entry.name} up to", value=kind(span.high), **hidden, **self._kept(f"{name}-high")
        )
        return Range(low=low, high=high, log=scale.checkbox("log", span.log, **self._kept(f"{name}-log")))

    def splitting(self) -> None:
        grouped = has_groups(self.dataset) or bool(self.base.holdout) or self.changes["split"] == "groups"
        grouped &= not self.changes["per_group"]
        self.changes |= {"holdout": (), "leave_one_out": False}
        if grouped and self.changes["split"] in ("auto", "groups"):
            self._holdout()
        folds, share, seed = st.columns(3)
        with folds:
            self._number("folds", "Folds", 2, 100, "Each trial fits one equation for each fold.")
            if grouped and self.changes["split"] not in ("random", "blocks"):
                self._switch(
                    "leave_one_out", "Leave one position out", "Make each training group a fold of its own."
                )
        with share:
            self._number(
                "test_fraction",
                "Test share of a split by rows",
                0.0,
                1.0,
                "The paper sets 30% aside.",
                step=0.05,
            )
        with seed:
            self._number(
                "split_seed", "Seed of the split", 0, MAX_SEED, "Runs can be compared only on the same split."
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
            **self._kept(f"holdout-{self.dataset_id}"),
        )

    def trial_rules(self) -> None:
        drawing, stopping, ending = st.columns(3)
        with drawing:
            self._choice("sampler", "Draw trials", _SAMPLERS, "How values are drawn from the ranges.")
            self._switch(
                "prune",
                "Prune hopeless trials",
                "Drop a trial whose first two folds are worse than the median.",
            )
        with stopping:
            text = f"Stop once three trials have a mean validation R² above this. The paper uses {PAPER_STOP_R2}."
            self._number(
                "stop_r2", "Stop rule: R² above", None, 1.0, text, placeholder="off", step=0.005, format="%g"
            )
            self._number("seed", "Seed", 0, MAX_SEED, "The same seed gives the same equations.")
        with ending:
            self._choice(
                "final",
                "End with",
                _FINALS,
                "refined ends with one equation, which carries the cross-validated error of its trial. "
                "The paper's methods combine the best.",
            )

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
            if not st.checkbox(label, True, **self._kept(name)):
                self.changes[name] = without
