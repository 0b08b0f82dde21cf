"""Units as people write them, read by Pint. It is imported on first use, since that takes half a second."""

import re
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

from symlab.arrays import Floats
from symlab.errors import InputError

if TYPE_CHECKING:
    import pint

_SINCE = re.compile(r"(.+) since (.+)")
# Pint evaluates what it is given, so it gets only names with small powers.
_FACTOR = r"(?:[^\W\d]|[°%])+(?:(?:\^|\*\*)?\(?-?\d(?:\.\d)?\)?|[⁻⁰¹²³⁴-⁹]{1,2})?"
_UNIT = re.compile(rf"(?:1 ?/ ?)?\(?{_FACTOR}\)?(?:(?: ?[*/·] ?| )\(?{_FACTOR}\)?){{0,8}}")
_BARE_POWER = re.compile(r"(?<=[^\W\d])(?=-?\d)")
_LONGEST = 40
# HEPData's older tables are in capitals.
_CAPITALS = {name.upper(): name for name in ("keV", "MeV", "GeV", "TeV", "mb", "nb", "pb", "fb")} | {
    "MUB": "µb"
}
_CAPITAL = re.compile(rf"\b({'|'.join(_CAPITALS)})\b")


def read_unit(text: str) -> "pint.Unit | None":
    """Return the unit that a text such as "km/s", "cm2" or "s since 2026-01-01" names, if Pint knows it."""
    text = split_origin(text.strip())[0]
    if len(text) > _LONGEST or not _UNIT.fullmatch(text):
        return None
    text = _BARE_POWER.sub("^", _CAPITAL.sub(lambda word: _CAPITALS[word[0]], text))
    try:
        return registry().parse_units(text)
    except Exception:  # Pint reports bad text in many ways
        return None


@cache
def registry() -> "pint.UnitRegistry[Any]":
    import pint

    return pint.UnitRegistry()


def convert(values: Floats, given: str, wanted: str) -> Floats:
    """Return values that are in the `given` unit in the `wanted` one. Times move to the other's origin."""
    if given == wanted:
        return values
    import pint

    source, goal = read_unit(given), read_unit(wanted)
    start, origin = split_origin(given)[1], split_origin(wanted)[1]
    if source is None or goal is None:
        raise InputError(f'"{given if source is None else wanted}" is not a known unit')
    if (start is None) != (origin is None):
        raise InputError("only one of them counts from a date")
    try:
        converted = registry().convert(values, source, goal)
        if start and origin:
            converted = converted + registry().convert((start - origin).total_seconds(), "s", goal)
    except pint.PintError as error:
        raise InputError("they measure different things") from error
    return converted


def since(unit: str, origin: datetime) -> str:
    """Return the unit of a time that counts from a moment in UTC, as the CF conventions write it."""
    return f"{unit} since {origin:%Y-%m-%dT%H:%M:%S}Z"


def split_origin(text: str) -> tuple[str, datetime | None]:
    """Return a unit without its "since …", and the moment that it counts from, if it has one."""
    if not (match := _SINCE.fullmatch(text)):
        return text, None
    try:
        origin = datetime.fromisoformat(match[2])
    except ValueError:
        return text, None
    return match[1], origin if origin.tzinfo else origin.replace(tzinfo=UTC)
