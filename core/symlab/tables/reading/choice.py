"""Choosing among the sheets, trees or members of a file."""

from collections.abc import Sequence
from dataclasses import replace

from symlab.errors import InputError
from symlab.names import find_column, quoted
from symlab.tables.table import Table


class ChoiceNeeded(InputError):
    """A file holds several tables. `setting` is the field of Reading that picks one of `choices`."""

    def __init__(self, problem: str, setting: str, choices: Sequence[str]) -> None:
        super().__init__(f"{problem} Choose one of {quoted(choices)} (--{setting}).")
        self.setting, self.choices = setting, tuple(choices)
        # In bytes, by choice, where the file says.
        self.sizes: dict[str, int] = {}


def choose(setting: str, wanted: str | None, choices: Sequence[str], holds: Sequence[str] = ()) -> str:
    """Return the choice that the user named or numbered, or the only one. `holds` is all that the file has."""
    if not choices:
        raise InputError(f"there is no table in it. It holds {quoted(holds, 10) or 'nothing'}.")
    if wanted is None and len(choices) > 1:
        raise ChoiceNeeded("it holds several tables.", setting, choices)
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    chosen = choices[0] if wanted is None else find_column(wanted, choices) or numbered.get(wanted)
    if chosen is None:
        raise ChoiceNeeded(f'it has no {setting} "{wanted}".', setting, choices)
    return chosen


def record_choice(table: Table, setting: str, chosen: str, choices: Sequence[str], asked: bool) -> Table:
    """Return a table that says which of its file's tables it is, aloud if the user did not choose."""
    others = [choice for choice in choices if choice != chosen]
    notes = (
        [f'The {setting} "{chosen}" was read, and not {quoted(others, 5)}.'] if others and not asked else []
    )
    return replace(
        table,
        detected=replace(table.detected, **{setting: chosen}),  # type: ignore[arg-type]
        choices={**table.choices, setting: tuple(choices)},
        notes=(*notes, *table.notes),
    )
