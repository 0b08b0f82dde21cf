"""How lines of text divide into cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from symlab.errors import InputError
from symlab.tables.reading.layout import Layout, Record, find_layout
from symlab.tables.reading.numbers import PADDING, has_two_readings, is_number
from symlab.tables.request import SEPARATORS, Reading

# The separator of what ROOT's TTree::Scan prints.
SCAN = " * "
# CleverCSV is slow, and needs only a few lines.
PROPOSAL_SIZE = 2_000
SCORED_LINES = 60

_SCAN_HEADER = re.compile(r"\* +Row +\* ")
# A line that starts with a spreadsheet's error, or with the #### of a narrow column, is a row.
_COMMENT = re.compile(r"\s*(#(?!N/A|NV\b|NAME\?|[A-Z/0]{3,6}!|#+[,;\t])|//|```)[#\s]*")
# As MATLAB and COMSOL write. With another separator, a column may be called "% loss".
_PERCENT_COMMENT = re.compile(r"\s*%+\s+")
_RULE = re.compile(r"[-=+|:\s]*")
_WORD = re.compile(r'"[^"]*"|\S+')
_NAME_AND_UNIT = re.compile(r'"[^"]*"|\S+(?: (?:\[[^\]]*\]|\([^)]*\)))?')
_SPACED_NAME = re.compile(r"\S+(?: \S+)*")


class Dialect(NamedTuple):
    """A separator of " " stands for any run of blanks, and "" for a file with one column."""

    separator: str
    quote: str = '"'

    @property
    def name(self) -> str:
        names = {character: name for name, character in SEPARATORS.items()} | {SCAN: "scan"}
        return names.get(self.separator, self.separator)

    def split(self, lines: Sequence[str], first: int) -> Iterator[Record]:
        """Yield a record for each line that is not blank. The first of `lines` is line number `first`."""
        if self.separator == SCAN:
            yield from _scan_records(lines, first)
            return
        index = 0
        while index < len(lines):
            line, taken = lines[index], 1
            if comment := _COMMENT.match(line) or (self.separator == " " and _PERCENT_COMMENT.match(line)):
                line = line[comment.end() :]
            if self.separator == " ":
                cells = self._words(line)
            elif self.separator and self.quote in line and not comment:
                cells, taken = self._quoted(lines, index, first)
            else:
                cells = line.split(self.separator) if self.separator else [line]
            cells = [cell.strip(PADDING) for cell in cells]
            if any(cells) and not (_RULE.fullmatch(line) and ("---" in line or "===" in line)):
                yield Record(first + index, cells, bool(comment))
            index += taken

    def count(self, line: str) -> int:
        """Return how many cells a line has, or 0 if they are all empty."""
        if self.separator == " " or self.quote in line:
            return sum(len(record.cells) for record in self.split([line], 1))
        return line.count(self.separator) + 1 if line.strip(PADDING + self.separator) else 0

    def _words(self, line: str) -> list[str]:
        line = line.partition(" # ")[0]
        return _WORD.findall(line) if '"' in line else line.split()

    def _quoted(self, lines: Sequence[str], index: int, first: int) -> tuple[list[str], int]:
        """Return the cells of a row with quotes, which may go on over several lines, and how many."""
        following = (lines[at] + "\n" for at in range(index, len(lines)))
        reader = csv.reader(following, delimiter=self.separator, quotechar=self.quote, skipinitialspace=True)
        try:
            cells = next(reader)
        except csv.Error as error:
            raise InputError(f"line {first + index} has a quote that is never closed.") from error
        inside = lines[index + 1 : index + reader.line_num - 1]
        unclosed = "".join(lines[index : index + reader.line_num]).count(self.quote) % 2
        swallowed = any(sum(map(is_number, line.split(self.separator))) > 1 for line in inside)
        if reader.line_num > 1 and (unclosed or swallowed):
            raise InputError(f"line {first + index} has a quote that is never closed.")
        return cells, reader.line_num


class Format(NamedTuple):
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


def find_format(lines: Sequence[str], reading: Reading) -> Format | None:
    """Return the way of reading that makes the most sense of a file's first lines, if any gives numbers."""
    formats: list[Format] = []
    refusal = None
    for dialect in _candidates(lines, reading):
        try:
            formats += _formats(dialect, lines, reading)
        except InputError as error:
            refusal = refusal or error
    if refusal and not any(found.layout.header and found.score() for found in formats):
        raise refusal
    best = max(formats, key=Format.score, default=None)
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
    import clevercsv  # slow to import, and not needed for a built-in table

    text = "\n".join(lines)
    usual = [Dialect(separator) for separator in ("\t", ";", ",", "|", " ", "") if separator in text]
    sample = "\n".join(lines[-20:])[-PROPOSAL_SIZE:].replace("\0", "")
    proposal = clevercsv.Sniffer().sniff(sample, delimiters=list(",;\t|"))
    if proposal is None or not proposal.delimiter:
        return usual
    proposed = Dialect(proposal.delimiter, "'" if proposal.quotechar == "'" else '"')
    return list(dict.fromkeys([proposed, *usual]))


def _formats(dialect: Dialect, lines: Sequence[str], reading: Reading) -> Iterator[Format]:
    records = list(dialect.split(lines[reading.skip or 0 :], (reading.skip or 0) + 1))
    versions = [records]
    if dialect.separator == " ":
        versions += [_rejoin(records, lines, pattern) for pattern in (_NAME_AND_UNIT, _SPACED_NAME)]
    for index, version in enumerate(versions):
        if version not in versions[:index] and (layout := find_layout(version, reading.header, reading.skip)):
            yield Format(dialect, layout, version)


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


def _scan_records(lines: Sequence[str], first: int) -> Iterator[Record]:
    for number, line in enumerate(lines, first):
        # At the prompt between pages, the next row follows on the same line.
        line = line.rpartition("==> ")[2].strip()
        if line.startswith("* "):
            # A row that was cut off loses its last cell, which may be half a number.
            cells = (line[1:] + " ").split(SCAN)[:-1]
            yield Record(number, [cell.strip() for cell in cells])
