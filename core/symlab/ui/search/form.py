"""The widgets that make a search's settings."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import streamlit as st

from symlab.engine.evolve import METHODS, find_method
from symlab.engine.refined.constraints.rules import rule_texts
from symlab.engine.refined.constraints.units.quantities import PHYSICAL_CONSTANTS
from symlab.errors import InputError
from symlab.figures.text import code, plain
from symlab.likelihoods.kinds import noise_names
from symlab.study.execution.local import usable_cores
from symlab.study.planning.command import domain_entries, parse_domain
from symlab.study.planning.ranges import check_ranges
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
from symlab.ui import address
from symlab.ui.actions import action_button, while_shown
from symlab.ui.fields import Form, select_or_none

_SPLITS = {
    "auto": "Automatic",
    "groups": "By position or group",
    "random": "Random",
    "blocks": "Blocks of rows",
    "none": "No test rows",
}
_NOISE_TITLES = {
    "auto": "Automatic",
    "errors": "The given errors",
    "scatter": "The given errors, and more scatter",
    "varying": "Varying with the inputs",
    "poisson": "Counts",
    "rate": "Counts times a constant",
    "binomial": "Efficiencies",
    "robust": "With outliers set aside",
}
_NOISES = {name: _NOISE_TITLES.get(name, name.capitalize()) for name in noise_names()}
_FINALS = {
    "auto": "As the method does",
    "none": "Combine the best equations",
    "training": "One equation, on all training rows",
    "all": "One equation, on every row",
}
_SAMPLERS = {"random": "Random, as in the paper", "tpe": "TPE, which learns from earlier trials"}
_MAIN_PRESETS = {DEFAULT_PRESET: "Default", "paper-small": "The paper's search", "paper": "Full size"}
_LONGEST_NAME = 100
_MOST_GROUPS_LISTED, _MOST_FEATURES_LISTED = 500, 100
_KNOWLEDGE = {"noise", "template", "definitions", "per_group", "require", "domain", "constants", "tolerance"}


def fill(settings: Settings, preset: str | None = None) -> None:
    """Make the form show these settings. What was typed into it can be brought back."""
    text, edits = to_brief(settings, preset), address.get("edits")
    st.session_state["form-replaced"] = (address.get("search"), edits) if edits else None
    _show(None if text == to_brief(load_preset(), DEFAULT_PRESET) else text, None)


def _show(search: str | None, edits: str | None) -> None:
    address.write("search", search)
    address.write("edits", edits)
    # A new edition has new controls, which start from their defaults.
    st.session_state["form-edition"] = st.session_state.get("form-edition", 0) + 1


def _base_in_address() -> tuple[Settings, str | None]:
    """Return the settings that the form starts from, and the preset that those came from."""
    if text := address.get("search"):
        try:
            settings, preset = from_brief(text)
            check_ranges(settings)
            return settings, preset
        except InputError as error:
            st.warning(plain(f"The settings in the address were not taken. {error}"))
    return load_preset(), DEFAULT_PRESET


class SearchForm:
    """Each method draws some controls and notes their values; `settings` then holds them all.

    The address holds the settings that the form started from, and every control that differs from those, as typed.
    """

    def __init__(self, dataset: Dataset) -> None:
        if prepared := st.session_state.pop("prepared-settings", None):
            fill(*prepared)
        self.dataset = dataset
        with st.container():
            self.base, self.preset = _base_in_address()
        self.edition = st.session_state.get("form-edition", 0)
        self.fields = Form("edits", self.edition)
        # How a run is launched is no setting of the search, and outlasts a change of preset.
        self.launch = Form("launch")
        self.changes: dict[str, Any] = {}
        self._typed_domain: list[str] = []

    @property
    def settings(self) -> Settings:
        """It raises `InputError` while any control is invalid."""
        self.fields.check()
        self.launch.check()
        return self.base.with_changes(**{**self.changes, "domain": parse_domain(self._typed_domain)})

    def _choice(self, name: str, label: str, titles: dict[str, str], text: str) -> None:
        self.changes[name] = self.fields.select(name, label, titles, getattr(self.base, name), help=text)

    def _number(
        self, name: str, label: str, kind: Any, low: float | None, high: float | None, text: str, **look: Any
    ) -> None:
        self.changes[name] = self.fields.number(
            name, label, getattr(self.base, name), kind, low, high, help=text, **look
        )

    def _switch(self, name: str, label: str, text: str) -> None:
        self.changes[name] = self.fields.checkbox(name, label, getattr(self.base, name), help=text)

    def essentials(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._presets()
            self._method()
            self._choice(
                "split", "Split", _SPLITS, "Automatic decides from the data, and says why beside Launch."
            )
            text = "Each draws hyperparameters and fits every fold."
            self._number("trials", "Trials", int, 1, None, text, placeholder="no limit", width=90)
            text = "Wall time for the whole search, which then ends with the best it has."
            self._number("time_limit", "Seconds", float, 0, None, text, placeholder="no limit", width=90)

    def _presets(self) -> None:
        main, other = f"main-preset-{self.edition}", f"preset-{self.edition}"

        def load(key: str) -> Callable[[], None]:
            def change() -> None:
                if name := st.session_state[key]:
                    fill(load_preset(name), name)

            return while_shown(key.rpartition("-")[0], key, change)

        def about(presets: Iterable[str]) -> str:
            return "\n".join(f"- **{name}**: {plain(load_preset(name).description)}" for name in presets)

        st.segmented_control(
            "Start from",
            list(_MAIN_PRESETS),
            default=self.preset if self.preset in _MAIN_PRESETS else None,
            format_func=_MAIN_PRESETS.__getitem__,
            help=about(_MAIN_PRESETS),
            key=main,
            required=True,
            on_change=load(main),
        )
        names = [name for name in preset_names() if name not in _MAIN_PRESETS]
        select_or_none(
            "Or a preset",
            names,
            self.preset,
            "none",
            key=other,
            on_change=load(other),
            help=about(names),
        )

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
        # It opens only as the page is reached, and then stays as the user leaves it.
        opens = st.session_state.setdefault(
            f"knows-{self.edition}", knows or self.fields.is_edited(_KNOWLEDGE)
        )
        with st.expander("What you know: a template, the noise, rules", expanded=opens):
            self._knowledge()

    def _knowledge(self) -> None:
        base, data = self.base, self.dataset
        template, noise = st.columns(2)
        with template:
            text = "The known part stays as typed, other names are fitted, and each ? is searched in its variables."
            example = "A*exp(-t/tau) + ?(x, z)"
            typed = self.fields.text(
                "template", "Template", base.template or "", placeholder=example, help=text
            )
            self.changes["template"] = typed.strip() or None
        with noise, st.container(horizontal=True, vertical_alignment="bottom"):
            text = "How the target scatters around its law. Automatic decides from the training rows."
            self._choice("noise", "Noise", _NOISES, text)
            text = "For a table of exact values: find the shortest formula with no larger relative error, such as 1e-3."
            self._number("tolerance", "Tolerance", float, 1e-12, 0.5, text, placeholder="none", width=110)
            self._per_group()
        rules, domain = st.columns(2)
        with rules:
            offered = list(dict.fromkeys([*base.require, *rule_texts(data.features[:_MOST_FEATURES_LISTED])]))
            text = "They hold over the whole domain. units needs a unit for each column, from the Data page."
            self.changes["require"] = self.fields.multiselect(
                "require", "Rules", offered, base.require, help=text, accept_new_options=True
            )
        with domain:
            text = "Where the equation must be finite and obey the rules. By default, the range of the rows."
            self._typed_domain = self._entries(
                "domain", "Domain", domain_entries(base.domain), "x=0:10; z=1:5", text
            )
        definitions, constants = st.columns(2)
        with definitions:
            text = "Functions of your own, which the search may use and the pages show by name."
            example = "bell(u) = exp(-u^2/2)"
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

    def _per_group(self) -> None:
        label = "Parameters for each group"
        text = "The groups share a form, and the search finds which parameters differ between them."
        if self.dataset.group not in (None, self.dataset.target):
            self._switch("per_group", label, text)
            return
        self.changes["per_group"] = False
        with st.container(gap=None):
            st.checkbox(label, disabled=True, help=text)
            st.caption("It needs a group column, chosen on the Data page.")

    def _entries(self, name: str, label: str, given: Sequence[str], example: str, text: str) -> list[str]:
        typed = self.fields.text(name, label, "; ".join(given), placeholder=example, help=text)
        return [entry.strip() for entry in typed.split(";") if entry.strip()]

    def splitting(self) -> None:
        grouped = has_groups(self.dataset) or bool(self.base.holdout) or self.changes["split"] == "groups"
        grouped &= not self.changes["per_group"]
        self.changes |= {"holdout": (), "leave_one_out": False}
        by_group = grouped and self.changes["split"] in ("auto", "groups")
        with st.container():
            if by_group:
                self._holdout()
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._number("folds", "Folds", int, 2, 100, "Each trial fits one equation for each fold.")
            if not by_group and self.changes["split"] != "none":
                self._number(
                    "test_fraction", "Test share", float, 0, 1, "The paper sets 30% aside, which is 0.3."
                )
            text = "Runs can be compared only on one split."
            self._number("split_seed", "Seed of the split", int, 0, MAX_SEED, text)
            if grouped and self.changes["split"] not in ("random", "blocks"):
                self._switch(
                    "leave_one_out", "Leave one position out", "Make each training group a fold of its own."
                )

    def _holdout(self) -> None:
        groups, given = group_rows(self.dataset), []
        for value in self.base.holdout:
            with suppress(InputError):  # The settings may come from a run on other data.
                given.append(groups.names[groups.find(value)])
        offered = list(dict.fromkeys(groups.names[:_MOST_GROUPS_LISTED] + given))
        self.changes["holdout"] = self.fields.multiselect(
            "holdout", "Positions or groups to hold out", offered, given, placeholder="Chosen automatically"
        )

    def trial_rules(self) -> None:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            self._number("seed", "Seed", int, 0, MAX_SEED, "The same seed gives the same equations.")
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
            self._number("stop_r2", "Stop rule: R² above", float, None, 1, text, placeholder="off")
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
        # They are kept for this table and target, through cuts, and are not taken for another table's.
        field = f"targets with {data.target} in {data.name}"
        return self.launch.multiselect(field, "Further targets", columns, placeholder="none", help=text)

    def run_name(self) -> str:
        return self.launch.text("name", "Name of the run", max_chars=_LONGEST_NAME)

    def workers(self) -> int | None:
        return self.launch.number(
            "workers", "Workers", None, int, 1, usable_cores(), placeholder="one for each core"
        )

    def offer_undo(self) -> None:
        """Offer to reset the form, and to bring back what was typed before other settings took its place."""
        if address.get("edits") and action_button(
            "Reset the settings", self.edition, icon=":material/restart_alt:", type="tertiary"
        ):
            fill(load_preset(self.preset or DEFAULT_PRESET), self.preset or DEFAULT_PRESET)
            st.rerun()
        replaced = st.session_state.get("form-replaced")
        if replaced and action_button(
            "Back to what you had typed", self.edition, icon=":material/undo:", type="tertiary"
        ):
            st.session_state["form-replaced"] = None
            _show(*replaced)
            st.rerun()

    def inherited(self) -> None:
        """Offer to drop what came with prepared or loaded settings and has no control of its own."""
        base = self.base
        notes: dict[str, tuple[str, dict[str, object]]] = {}
        if base.starts:
            notes["starts"] = f"Start from {code(base.starts[0][:200])}", {"starts": ()}
        if base.refit:
            label = f"Search nothing, and only fit {code(base.refit[:200])}"
            notes["refit"] = label, {"refit": None, "refit_from": ()}
        if base.sweep:
            label = f"Sweep {code(base.sweep.name)} over {code(', '.join(map(str, base.sweep.values)))}"
            notes["sweep"] = label, {"sweep": None}
        if base.replay:
            notes["replay"] = "Cut fits where the clock cut them in the original run", {"replay": {}}
        for name, (label, without) in notes.items():
            if not self.fields.checkbox(name, label, True):
                self.changes |= without
