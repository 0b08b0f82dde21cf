"""Controls whose values stand in the address, so that a reload or a link shows them again.

A number is a field of text that the server reads. Streamlit's own field for numbers keeps a wrong entry to itself, and
a button beside it would act on the earlier value.
"""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import streamlit as st

from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.ui import address, session
from symlab.ui.actions import while_shown

Shown = TypeVar("Shown")
Number = TypeVar("Number", int, float)

# What `select_or_none` holds while nothing is chosen. No column or sheet has an empty name.
NONE = ""
_LONGEST_NUMBER = 40


def read_number(text: str, kind: type[Number], low: float | None, high: float | None) -> Number:
    """Return the number in a field, or raise ValueError with what the field takes."""
    wanted = "a whole number" if kind is int else "a number"
    if low is not None and high is not None:
        wanted += f" from {number_text(low)} to {number_text(high)}"
    elif low is not None:
        wanted += f" of at least {number_text(low)}"
    elif high is not None:
        wanted += f" of at most {number_text(high)}"
    with suppress(ValueError):
        value = float(text.replace("−", "-"))
        is_within = (low is None or value >= low) and (high is None or value <= high)
        if math.isfinite(value) and is_within and kind(value) == value:
            return kind(value)
    raise ValueError(wanted)


class Form:
    """Controls that an action reads together. The address holds, under `name`, those that are not at their default.

    Each control has a `field` name within the form. All of them are made anew when the `subject` changes.
    """

    def __init__(self, name: str, subject: object = "", in_address: bool = True) -> None:
        self.name, self.subject, self.in_address = name, subject, in_address
        self.problems: list[str] = []
        self._edits: dict[str, Any] = {}
        with suppress(ValueError, TypeError, RecursionError):
            self._edits = dict(json.loads(address.get(name) or "{}")) if in_address else {}

    @staticmethod
    def query(name: str, /, **fields: object) -> dict[str, str]:
        """Return the part of a link that fills in these fields of the form `name`."""
        return {name: json.dumps(fields, separators=(",", ":"), ensure_ascii=False, sort_keys=True)}

    def check(self) -> None:
        """Raise an error that names every control whose value is invalid."""
        if self.problems:
            raise InputError(" ".join(self.problems))

    def is_valid(self) -> bool:
        """Return whether every value is valid, and say what is wrong if not."""
        with session.explained():
            self.check()
        return not self.problems

    def is_edited(self, fields: Collection[str]) -> bool:
        return any(field in self._edits for field in fields)

    def text(self, field: str, label: str, default: str = "", **look: Any) -> str:
        def draw(shown: str, key: str) -> str:
            return st.text_input(label, shown[: look.get("max_chars")], key=key, **look)

        return self._kept(field, default, draw)

    def number(
        self,
        field: str,
        label: str,
        default: float | None,
        kind: type[Number],
        low: float | None = None,
        high: float | None = None,
        **look: Any,
    ) -> Number | None:
        """Return the number, or None if the field is invalid. It may be empty only if it has a `placeholder`."""
        value: Number | None = None

        def draw(shown: str, key: str) -> str:
            nonlocal value
            typed, icon = st.session_state.get(key, shown).strip(), None
            try:
                value = read_number(typed, kind, low, high) if typed or "placeholder" not in look else None
            except ValueError as wanted:
                found = f'not "{typed[:_LONGEST_NUMBER]}"' if typed else "and is empty"
                self.problems.append(f'"{label}" takes {wanted}, {found}.')
                icon = ":material/error:"
            return st.text_input(label, shown, key=key, icon=icon, autocomplete="off", **look)

        self._kept(field, "" if default is None else number_text(default), draw)
        return value

    def slider(
        self, field: str, label: str, default: float, low: float, high: float, step: float, **look: Any
    ) -> float:
        def draw(shown: float, key: str) -> float:
            return st.slider(label, low, high, min(max(shown, low), high), step, key=key, **look)

        return self._kept(field, default, draw, (low, high))

    def checkbox(self, field: str, label: str, default: bool, **look: Any) -> bool:
        return self._kept(field, default, lambda shown, key: st.checkbox(label, shown, key=key, **look))

    def select(self, field: str, label: str, titles: Mapping[str, str], default: str, **look: Any) -> str:
        def draw(shown: str, key: str) -> str:
            index = list(titles).index(shown if shown in titles else default)
            return st.selectbox(label, list(titles), index, titles.__getitem__, key=key, **look)

        return self._kept(field, default, draw, dict(titles))

    def multiselect(
        self, field: str, label: str, options: Sequence[str], default: Sequence[str] = (), **look: Any
    ) -> list[str]:
        def draw(shown: list[str], key: str) -> list[str]:
            typed = [entry for entry in shown if isinstance(entry, str) and look.get("accept_new_options")]
            offered = list(dict.fromkeys([*options, *typed]))
            chosen = [entry for entry in shown if entry in offered][: look.get("max_selections")]
            return st.multiselect(label, offered, chosen, key=key, **look)

        # The browser knows an option by its title, so a control with other titles is another control.
        return self._kept(field, list(default), draw, list(map(look.get("format_func", str), options)))

    def _kept(
        self, field: str, default: Shown, draw: Callable[[Shown, str], Shown], options: object = ""
    ) -> Shown:
        """Draw a control with the value that the address gives it, and put there the value that it then has."""
        edited = self._edits.get(field)
        key = f"{self.name}-{field}-{hash(repr((self.subject, options))):x}"
        value = draw(edited if isinstance(edited, type(default)) else default, key)
        if value == default:
            self._edits.pop(field, None)
        else:
            self._edits[field] = value
        if self.in_address:
            text = self.query(self.name, **self._edits)[self.name]
            address.write(self.name, text if self._edits else None)
        return value


def switch(
    label: str, titles: Mapping[str, str], current: str | None, use: Callable[[str], None], **look: Any
) -> None:
    """Draw a box that shows `current`, and hands another choice to `use` before the page is drawn again.

    Each `current` has a box of its own, so a late message from the browser cannot bring back an earlier choice.
    """
    key = f"switch-{label}-{current}"

    def change() -> None:
        if st.session_state[key] in titles:
            use(st.session_state[key])

    st.session_state[key] = current if current in titles else None
    index = 0 if current in titles else None
    st.selectbox(
        label,
        list(titles),
        index,
        titles.__getitem__,
        key,
        on_change=while_shown(label, key, change),
        disabled=not titles,
        **look,
    )


def choose(name: str, label: str, titles: Mapping[str, str], default: str = "", **look: Any) -> str:
    """Draw a choice of what the page shows, which the address holds under `name`. By default it is the first."""
    default = default or next(iter(titles))
    chosen = asked if (asked := st.query_params.get(name, default)) in titles else default
    switch(label, titles, chosen, lambda choice: address.write(name, choice), **look)
    address.write(name, None if chosen == default else chosen)
    return chosen


def select_or_none(
    label: str, options: Sequence[Shown], current: Shown | None, none: str, **look: Any
) -> Shown | None:
    """Draw a box that offers `none` as its first choice. One that could be left empty would be emptied by Escape."""
    title: Callable[[Shown], str] = look.pop("format_func", str)
    choices: list[Any] = [NONE, *options]
    index = choices.index(current) if current in options else 0
    chosen = st.selectbox(
        label, choices, index, lambda option: none if option == NONE else title(option), **look
    )
    return None if chosen == NONE else chosen
