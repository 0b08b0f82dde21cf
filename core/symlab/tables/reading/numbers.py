"""Numbers as people and programs write them. The patterns suit both `re` and Arrow."""

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symlab.arrays import Floats, Mask
from symlab.expression.printing.text import PLAIN_NUMBER

PADDING = ' \t\n\r\x00\x1a\xa0\u2009\u202f\u200b\u3000\ufeff"'
MISSING = re.compile(
    r"|[-–—?.]+|[-+]?(nan(\(\w+\))?|inf|infinity)|n[./]?a\.?|null|none|missing|#([a-z#].*)?", re.I
)

_SIGN = "[-+−–]?"
_EXPONENT = f"([eEdD]{_SIGN}[0-9]+)?"
_GAP = "[ '’\xa0\u2009\u202f]"


def _written_with(mark: str, other: str) -> str:
    thousands = f"[1-9][0-9]{{0,2}}(([{other}][0-9]{{3}})+|({_GAP}[0-9]{{3}})+)([{mark}][0-9]*)?"
    return f"^{_SIGN}(([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+){_EXPONENT}|{thousands})$"


# "1,234" and "1.234" fit both patterns, with different values. So does a whole number, with the same.
_WRITTEN_WITH = {".": _written_with(".", ","), ",": _written_with(",", ".")}
_DECIMAL = r"(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][-+−]?[0-9]+)?"
# A value with its error. A power of ten behind a bracket holds for both.
UNCERTAIN = re.compile(
    rf"\(?(?P<value>[-+−]?{_DECIMAL}) ?(?:\((?P<digits>[0-9]*[.,]?[0-9]+)|(?:±|\+/?-) ?(?P<error>{_DECIMAL}))"
    r"(?:\)(?P<power>[eE][-+−]?[0-9]+)?)?"
)
_NUMBER = re.compile("|".join([*_WRITTEN_WITH.values(), f"^{UNCERTAIN.pattern}$"]))
_TWO_READINGS = {mark: f"^{_SIGN}[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$" for mark in ".,"}
_OTHER = {".": ",", ",": "."}
_USUALLY_MISSING = ["NA", "N/A", "n/a", "NaN", "nan", "-nan", "NULL", "null"]
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_LONGEST = 400  # characters; longer cells are not tried, since `re` backtracks over them


@lru_cache(2**14)  # Each way to read a file's first lines asks about the same cells.
def is_number(cell: str) -> bool:
    return len(cell) < _LONGEST and _NUMBER.match(cell) is not None


def is_missing(cell: str) -> bool:
    """Return whether a cell is empty or says that it has no value."""
    return MISSING.fullmatch(cell) is not None


def has_two_readings(cell: str, mark: str) -> bool:
    """Return whether `mark` could be either the decimal mark of a cell or separate its thousands."""
    return re.match(_TWO_READINGS[mark], cell) is not None


def with_two_readings(cells: pa.Array, mark: str) -> Mask:
    return matches(trim(cells), _TWO_READINGS[mark])


def trim(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, PADDING)


def matches(cells: pa.Array, pattern: str, ignore_case: bool = False) -> Mask:
    found = pc.match_substring_regex(cells, pattern, ignore_case=ignore_case)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def contains(cells: pa.Array, character: str) -> bool:
    """Return whether any cell holds a character. This searches their bytes as one, which is far faster."""
    data = cells.buffers()[2]
    return data is not None and character.encode() in data.to_pybytes()


def decimal_clue(cells: pa.Array) -> str | None:
    """Return the decimal mark that most cells can only have, or None if none of them tells."""
    cells = trim(cells)
    point, comma = (matches(cells, _WRITTEN_WITH[mark]) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas == 0 else "." if points >= commas else ","


def plain_numbers(cells: pa.Array, mark: str) -> Floats | None:
    """Return the cells' values if each is null or a finite number with no frills, as nearly all are."""
    validity, offsets, data = cells.buffers()
    if mark == "," and data is not None:
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS))
        cells = pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, data], offset=cells.offset)
    try:
        cells[:20].cast(pa.float64())  # Failing on every cell of a column of text would take long.
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return values if np.count_nonzero(np.isfinite(values)) + cells.null_count == len(cells) else None


def are_marked_missing(cells: pa.Array) -> Mask:
    """Return which cells hold the usual words for no value, which are too common to be looked at closely."""
    if not contains(cells, "N") and not contains(cells, "n"):
        return np.zeros(len(cells), dtype=bool)
    return pc.is_in(cells, pa.array(_USUALLY_MISSING, cells.type)).to_numpy(False)


def are_codes(cells: pa.Array) -> Mask:
    """Return which cells a number would not reproduce: the likes of 00017, and those of over 15 digits."""
    if contains(cells, ".") or contains(cells, ","):
        return np.zeros(len(cells), dtype=bool)
    lengths = pc.binary_length(cells).fill_null(0).to_numpy()
    return (lengths > 15) | ((lengths > 1) & pc.starts_with(cells, "0").fill_null(False).to_numpy(False))


def to_numbers(cells: pa.Array, mark: str, certain: bool) -> Floats:
    """Return each cell's value, correctly rounded, or NaN. Cells are trimmed. `mark` decides cells with two readings.

    Unless the mark is `certain`, a stray "1,234" among "1.5" and "2.25" is not taken for a thousand.
    """
    plain = matches(cells, f"^{PLAIN_NUMBER}$") & (mark == ".")
    values = np.full(len(cells), np.nan)
    values[plain] = cells.filter(plain).cast(pa.float64()).to_numpy()
    if plain.all():
        return values
    values[~plain] = _unusual(cells.filter(~plain), mark)
    if not certain and (doubtful := matches(cells, _TWO_READINGS[_OTHER[mark]])).any():
        grouped = matches(cells, f"[{_OTHER[mark]}][0-9]{{3}}[.,]")
        if (values[np.isfinite(values)] % 1).any() and not grouped.any():
            values[doubtful] = np.nan
    return values


def _unusual(cells: pa.Array, mark: str) -> Floats:
    """Read thousands separators, typographic minus signs, Fortran's exponents and either decimal mark."""
    values = np.full(len(cells), np.nan)
    for own in (_OTHER[mark], mark):
        rows = matches(cells, _WRITTEN_WITH[own])
        if rows.any():
            text = cells.filter(rows)
            for pattern, plain in ((f"[{_OTHER[own]}]|{_GAP}", ""), (",", "."), ("[−–]", "-"), ("[dD]", "e")):
                text = pc.replace_substring_regex(text, pattern, plain)
            values[rows] = text.cast(pa.float64()).to_numpy()
    return values
