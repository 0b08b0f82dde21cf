"""Which dialect and layout make the most sense of a text file's first lines."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symlab.errors import InputError
from symlab.tables.reading.dialect import SCAN, Dialect
from symlab.tables.reading.layout import Layout, Record, find_layout
from symlab.tables.reading.numbers import PADDING, has_two_readings, is_number
from symlab.tables.request import SEPARATORS, Reading

# CleverCSV is slow, and needs only a few lines.
PROPOSAL_SIZE = 2_000
SCORED_LINES = 60
_PROPOSED = ",;\t|"

_SCAN_HEADER = re.compile(r"\* +Row +\* ")
_NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?: (?:\[[^\]]*\]|\([^)]*\)))?')
_SPACED_NAME = re.compile(r"\S+(?: \S+)*")


class TextFormat(NamedTuple):
    """One way to read a file's first lines."""

    dialect: Dialect
    layout: Layout
    records: list[Record]

    @property
    def rows(self) -> list[Record]:
        return [record for record in self.records if record.line >= self.layout.start and not record.comment]

    def score(self) -> int:
        """Count the characters that it reads as numbers, with more for signs that the reading is right."""
        layout = self.layout
        rows = [row for row in self.rows if row.line > self.records[-1].line - SCORED_LINES]
        whole = [row for row in rows if row.extent <= layout.width <= len(row.cells)]
        short = [row for row in rows if len(row.cells) < layout.width]
        digits = sum(len(cell) + 1 for row in whole * 2 + short for cell in row.cells if is_number(cell))
        has_header = layout.header is not None and not layout.problem
        # Blanks and commas also occur inside cells, so they must explain more than another separator.
        is_telling = self.dialect.separator not in (" ", "", "" if has_header else ",")
        is_regular = is_telling and layout.width > 1 and not layout.problem and len(whole) > 0.8 * len(rows)
        return digits * (1 + has_header) * (1 + is_regular)


def find_format(lines: Sequence[str], reading: Reading) -> TextFormat | None:
    """Return the way of reading that makes the most sense of a file's first lines, if any gives numbers."""
    formats: list[TextFormat] = []
    refusal = None
    for dialect in _candidates(lines, reading):
        try:
            formats += _formats(dialect, lines, reading)
        except InputError as error:
            refusal = refusal or error
    if refusal and not any(found.layout.header and found.score() for found in formats):
        raise refusal
    best = max(formats, key=TextFormat.score, default=None)
    if best and best.layout.problem:
        raise InputError(best.layout.problem)
    if best and not best.layout.header and reading.separator is None and best.dialect.separator == ",":
        texts = [lines[row.line - 1].strip() for row in best.rows]
        if all(has_two_readings(text, ",") for text in texts):
            raise InputError(
                f'line {best.layout.start}: "{texts[0]}" is ambiguous, as it could be one number or two. Set '
                "the separator (--separator comma, or none) and the decimal mark (--decimal)."
            )
    return best


def _candidates(lines: Sequence[str], reading: Reading) -> list[Dialect]:
    """Return the dialects to try, in the order that breaks ties."""
    if reading.separator in (None, "scan") and any(map(_SCAN_HEADER.match, lines)):
        return [Dialect(SCAN)]
    if reading.separator is not None:
        separator = (SEPARATORS | {"\\t": "\t", "space": " "}).get(reading.separator, reading.separator)
        if len(separator) > 1 or separator in ('"', "\n", "\r") or not separator.isascii():
            raise InputError(f"the separator must be one character, or one of {', '.join(SEPARATORS)}.")
        return [Dialect(separator)]
    text = "\n".join(lines)
    usual = [Dialect(separator) for separator in ("\t", ";", ",", "|", " ", "") if separator in text]
    if sum(separator in text for separator in _PROPOSED) < 2 and "'" not in text:
        return usual
    import clevercsv  # It is slow to import, and could have proposed only the first of the usual ones.

    sample = "\n".join(lines[-20:])[-PROPOSAL_SIZE:].replace("\0", "")
    proposal = clevercsv.Sniffer().sniff(sample, delimiters=list(_PROPOSED))
    if proposal is None or not proposal.delimiter:
        return usual
    proposed = Dialect(proposal.delimiter, "'" if proposal.quotechar == "'" else '"')
    return list(dict.fromkeys([proposed, *usual]))


def _formats(dialect: Dialect, lines: Sequence[str], reading: Reading) -> Iterator[TextFormat]:
    records = dialect.records(lines[reading.skip or 0 :], (reading.skip or 0) + 1)
    versions = [records]
    if dialect.separator == " ":
        versions += [_rejoin(records, lines, pattern) for pattern in (_NAME_AND_UNIT, _SPACED_NAME)]
    for index, version in enumerate(versions):
        if version not in versions[:index] and (layout := find_layout(version, reading.header, reading.skip)):
            yield TextFormat(dialect, layout, version)


def _rejoin(records: Sequence[Record], lines: Sequence[str], name: re.Pattern[str]) -> list[Record]:
    """Split the rows without numbers anew, for aligned columns whose names hold spaces."""
    return [
        record
        if record.numbers
        else record._replace(
            cells=[
                cell.strip(PADDING)
                for cell in name.findall(lines[record.line - 1].lstrip("#/% " if record.comment else "#/ "))
            ]
        )
        for record in records
    ]
