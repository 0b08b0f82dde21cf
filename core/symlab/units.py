"""Units as physicists write them, and conversions between them.

Pint reads almost any text as something: "cts" as carats and "Nm" as a yarn count. So a unit is read here, from a list
of the symbols that have one meaning in a laboratory, and any other text stays a label. Pint knows their sizes, and is
imported on first use, since that takes half a second.
"""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from symlab.arrays import Floats
from symlab.errors import InputError

if TYPE_CHECKING:
    import pint


def _pairs(text: str) -> dict[str, str]:
    """Read entries such as "h|hr=hour": each spelling, and Pint's name for it."""
    entries = (entry.split("=") for entry in text.split())
    return {spelling: name for spellings, name in entries for spelling in spellings.split("|")}


_PREFIXES = _pairs(
    "a=atto f=femto p=pico n=nano u|µ=micro m=milli c=centi d=deci h=hecto k=kilo M=mega G=giga"
)
_PREFIXES |= _pairs("T=tera P=peta")
_USUAL, _LARGE = "fpnuµmkM", "pnuµmkMGTP"
# By the prefixes that they take. Any other would make a unit of "Tm", "cd" or "MB" that nobody means.
_SYMBOLS = {
    "fpnuµmcdk": "m=meter",
    "afpnuµmk": "s=second sec=second",
    "pnuµmk": "g=gram mol=mole rad=radian K=kelvin",
    "afpnuµmkMGTP": "J=joule W=watt",
    "nuµmkMGTP": "eV=electron_volt Hz=hertz",
    "uµmhkMG": "Pa=pascal",
    "nuµmcd": "L|l=liter",
    "afpnuµm": "b|barn=barn M=molar F=farad",
    "uµmk": "G=si_gauss bar=bar Torr|torr=torr cal=calorie Ci=curie Jy=jansky Da=dalton",
    "kMG": "pc=parsec yr=year Wh=watt_hour",
    _USUAL: "A=ampere N=newton C=coulomb T=tesla H=henry S=siemens Wb=weber Gy=gray Sv=sievert",
    _LARGE: "V=volt Ω|ohm|Ohm=ohm Bq=becquerel",
    "": "min=minute h|hr=hour d=day Å=angstrom AU|au=astronomical_unit ly=light_year in=inch ft=foot lb=pound "
    "u|amu=dalton atm=atmosphere psi=psi mmHg=millimeter_Hg erg=erg dyn=dyne c=speed_of_light sr=steradian "
    "cd=candela lm=lumen lx=lux °|deg=degree arcmin=arcminute arcsec=arcsecond mas=milliarcsecond "
    "rpm|RPM=revolutions_per_minute rev=turn %|pct=percent ppm=ppm cts|ct=count cps=counts_per_second "
    "°C|degC=degree_Celsius °F|degF=degree_Fahrenheit "
    # HEPData's older tables are in capitals. MEV and MB could be either of two units.
    "KEV=kiloelectron_volt GEV=gigaelectron_volt TEV=teraelectron_volt MUB=microbarn NB=nanobarn PB=picobarn "
    "FB=femtobarn",
}
_UNITS = {
    prefix + symbol: _PREFIXES.get(prefix, "") + name
    for prefixes, symbols in reversed(_SYMBOLS.items())
    for symbol, name in _pairs(symbols).items()
    for prefix in ("", *prefixes)
}
# A word is read in any case, with any prefix, and in the plural.
_WORDS = {name: name for symbols in _SYMBOLS.values() for name in _pairs(symbols).values() if "_" not in name}
_WORDS |= _pairs("metre=meter litre=liter amp=ampere celsius=degree_Celsius fahrenheit=degree_Fahrenheit")
_WORDS |= _pairs(
    "gauss=si_gauss revolution|cycle=turn electronvolt=electron_volt event=count dimensionless=dimensionless"
)
_WORD = re.compile(f"({'|'.join(_PREFIXES.values())})?({'|'.join(_WORDS)})s?", re.IGNORECASE)
# These may run together without a sign between them, as in Nm and kWh.
_JOINED_FIRST = re.compile("[uµmkM]?[NWAVJT]|kg|[uµmkMG]?eV|[uµmk]?Ω|[Oo]hm|[mkM]?Pa|m")
_JOINED_SECOND = re.compile("[cm]?m|s|h|K")

_RESPELLINGS = (
    (r"\\(?:mathrm|text|rm)\b|[${}]", ""),
    (r"[#\\]mu ?|μ", "µ"),
    (r"[#\\]Omega|Ω", "Ω"),
    (r"\^?[#\\]circ ?|º", "°"),
    (r"\b[Dd]eg(?:rees?)?[ ._]*(?=[CF]\b)|° (?=[CF]\b)", "°"),
    (r"\*\*", "^"),
    (r"(?<=EV)/C\b|(?<=EV)/C(?=\d)", "/c"),
    (r" per ", "/"),
    (r"\^\((-?[\d.]+)\)", r"^\1"),
    (r"(?<=[^\W\d])\.(?=[^\W\d])|[·⋅]", " "),
)
_PLAIN_POWERS = str.maketrans("⁻−⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
_FACTOR = re.compile(r"((?:[^\W\d]|[°%])+)(?:\^?(-?\d(?:\.\d)?))?")
_SINCE = re.compile(r"(.+) since (.+)")
_LONGEST = 40

# To Pint, a radian and a hertz have no angle in them, and a turn is 2π. Here angles and turns are counted apart.
_ANGLES = re.compile(r"\w*(radian|degree|arcminute|arcsecond)")
_TURNS = re.compile(r"\w*hertz|turn|revolutions_per_minute")
_WITHOUT_TURN = {"turn": "dimensionless", "revolutions_per_minute": "1/minute"}


@cache
def factors_of(text: str) -> dict[str, float] | None:
    """Return the powers of the units, by Pint's names, in such as "km/s" or "J/mol K"; or None for a mere label.

    All that follows a slash is in the denominator, as a physicist reads it. A star there could mean either.
    """
    text = split_origin(text.strip())[0].translate(_PLAIN_POWERS)
    for pattern, plain in _RESPELLINGS if len(text) <= _LONGEST else ():
        text = re.sub(pattern, plain, text)
    powers: dict[str, float] = {}
    for place, part in enumerate(map(str.strip, text.split("/"))):
        is_bracketed = part.startswith("(") and part.endswith(")")
        if len(text) > _LONGEST or not part or (place and "*" in part and not is_bracketed):
            return None
        words = part[is_bracketed : len(part) - is_bracketed].replace("*", " ").split()
        for word in () if (place, part) == (0, "1") else words:
            match = _FACTOR.fullmatch(word)
            if not match or not (found := _symbols_in(match[1], float(match[2] or 1))):
                return None
            for name, power in found:
                powers[name] = powers.get(name, 0.0) + (-power if place else power)
    return powers


def _symbols_in(word: str, power: float) -> list[tuple[str, float]]:
    """Return the one or two units in a word. "ms-1" is a speed to some and a rate to others, so it has none."""
    pairs = [
        [(_UNITS[word[:at]], 1.0), (_UNITS[word[at:]], power)]
        for at in range(1, len(word))
        if _JOINED_FIRST.fullmatch(word[:at])
        and _JOINED_SECOND.fullmatch(word[at:])
        and word[:at] != word[at:]
    ]
    if word in _UNITS:
        return [] if pairs and power < 0 else [(_UNITS[word], power)]
    if spelt := _WORD.fullmatch(word):
        return [((spelt[1] or "").lower() + _WORDS[spelt[2].lower()], power)]
    return pairs[0] if len(pairs) == 1 else []


def is_unit(text: str) -> bool:
    """Return whether a text names a unit that can be converted, and is no mere label."""
    return factors_of(text) is not None


def read_unit(text: str) -> "pint.Unit | None":
    """Return the unit that a text such as "km/s", "cm2" or "s since 2026-01-01" names, unless it is a mere label."""
    return None if (powers := factors_of(text)) is None else _in_pint(powers)


def _in_pint(powers: Mapping[str, float]) -> "pint.Unit":
    return registry().parse_units("*".join(f"({_WITHOUT_TURN.get(n, n)})**{p:g}" for n, p in powers.items()))


@cache
def registry() -> "pint.UnitRegistry[Any]":
    import pint

    units: pint.UnitRegistry[Any] = pint.UnitRegistry(on_redefinition="ignore")
    # Pint's own gauss belongs to the Gaussian system, and cannot be converted to tesla.
    units.define("si_gauss = 1e-4 * tesla = G")
    units.define("jansky = 1e-26 * watt / meter**2 / hertz = Jy")
    return units


def convert(values: Floats, given: str, wanted: str) -> Floats:
    """Return values that are in the `given` unit in the `wanted` one. Times move to the other's origin."""
    if given == wanted:
        return values
    source, goal = factors_of(given), factors_of(wanted)
    start, origin = split_origin(given)[1], split_origin(wanted)[1]
    if source is None or goal is None:
        raise InputError(f'"{given if source is None else wanted}" is not a known unit')
    if (start is None) != (origin is None):
        raise InputError("only one of them counts from a date")
    from pint import PintError

    try:
        converted = registry().convert(values, _in_pint(source), _in_pint(goal))
        if start and origin:
            converted = converted + registry().convert((start - origin).total_seconds(), "s", _in_pint(goal))
    except PintError as error:
        raise InputError("they measure different things") from error
    (angles, turns), (goal_angles, goal_turns) = _angles_and_turns(source), _angles_and_turns(goal)
    if angles != goal_angles and angles + turns != goal_angles + goal_turns:
        raise InputError("only one of them says whether it counts radians or whole turns")
    return converted * math.tau ** (goal_angles - angles)


def _angles_and_turns(powers: Mapping[str, float]) -> list[float]:
    return [
        sum(power for name, power in powers.items() if kind.fullmatch(name)) for kind in (_ANGLES, _TURNS)
    ]


def convert_column(values: Floats, column: str, given: str | None, wanted: str | None, owner: str) -> Floats:
    """As `convert`, if both units are stated. A refusal names the column, and the `owner` of the wanted unit."""
    try:
        return convert(values, given, wanted) if given and wanted else values
    except InputError as error:
        raise InputError(
            f'"{column}" is in {given}, but {owner} takes it in {wanted}, and {error}. Give it in {wanted}.'
        ) from error


def convert_errors(errors: Floats, given: str | None, wanted: str | None, values: Floats) -> Floats:
    """Return the errors of some values in the unit of those. Errors in per cent are shares of the values.

    An error is a difference, which the zero of a scale does not change. Under a mere label, errors stay as they are.
    """
    given, wanted = (split_origin(unit or "")[0] for unit in (given, wanted))
    if given != wanted and factors_of(given) == {"percent": 1.0} != factors_of(wanted):
        return errors * np.abs(values) / 100
    if not (is_unit(given) and is_unit(wanted)):
        return errors
    return errors * np.diff(convert(np.array([0.0, 1.0]), given, wanted))[0]


def unit_of(column: Any) -> str | None:
    """Return the unit that a column carries with it, as astropy's and Pint's quantities do."""
    unit = getattr(column, "unit", None) or getattr(column, "units", None)
    if type(unit).__module__.startswith("pint"):
        return f"{unit:~}".replace(" ** ", "^").replace(" * ", " ") or None
    return str(unit) or None if type(unit).__module__.startswith("astropy") else None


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
