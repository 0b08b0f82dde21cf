"""What the user asks for: which files, how to read them, and what their columns mean.

The command line imports this module before it parses anything, so it needs the standard library only.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "spaces": " ", "bar": "|", "none": ""}
DECIMALS = {"point": ".", "comma": ","}


@dataclass(frozen=True)
class Reading:
    """How to read a file. Whatever is None is detected."""

    separator: str | None = None  # a key of SEPARATORS, or the character itself
    decimal: str | None = None  # a key of DECIMALS, or the character itself
    encoding: str | None = None
    header: bool | None = None
    skip: int | None = None  # lines above the header, or above the first row if there is no header
    sheet: str | None = None
    tree: str | None = None
    table: str | None = None  # in HDF5, NumPy, FITS or HEPData's CSV
    member: str | None = None  # the file inside a zip


@dataclass(frozen=True)
class Description:
    """The roles of a table's columns, and which rows count. Whatever is empty takes its default."""

    target: str | None = None
    features: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    groups: str | None = None
    weights: str | None = None
    errors: tuple[str, ...] = ()  # sources of the target's σ, to be added in quadrature
    errors_above: tuple[str, ...] = ()  # sources that count on one side only
    errors_below: tuple[str, ...] = ()
    covariance: str | None = None  # the name of a file with the covariance matrix of the target's errors
    feature_errors: tuple[str, ...] = ()  # each "feature=column"
    bins: tuple[str, ...] = ()  # each "feature=low,high"
    cut: tuple[str, ...] = ()  # conditions that a row must all meet
    derive: tuple[str, ...] = ()  # each "name = formula"
    unit: tuple[str, ...] = ()  # each "column=unit"
    drop_incomplete: bool = False
    histogram: str | None = None  # "column=low:high:bins": the rows are events, to be counted in bins
    density: str | None = (
        None  # "column=low:high": likewise, but a formula is fitted to the events themselves
    )
    out_of: str | None = None  # the column of trials, of which the target counts the successes
    time: str | None = None  # the column of times, if the others are traces that obey differential equations
    as_numbers: bool = False  # whether a target with two values is a quantity, and not two classes

    def given(self) -> dict[str, Any]:
        """Return the fields that are not empty, as JSON holds them."""
        fields = {name: value for name, value in vars(self).items() if value}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in fields.items()}


@dataclass(frozen=True)
class DataRequest:
    """Everything needed to load a dataset. Fields are named after the command line's options."""

    sources: tuple[str, ...] = ()  # paths, or one built-in name
    values: tuple[str, ...] = ()  # one for each file, which fills a new column
    value_column: str | None = None
    reading: Reading = field(default_factory=Reading)
    description: Description = field(default_factory=Description)

    @classmethod
    def from_fields(cls, given: Mapping[str, Any]) -> "DataRequest":
        """Return the request that `fields` describes. Other keys, and those set to None, are ignored."""

        def part(kind: Any) -> dict[str, Any]:
            values = {name: given.get(name) for name in kind.__dataclass_fields__}
            return {
                name: _as_tuple(value) if kind.__dataclass_fields__[name].default == () else value
                for name, value in values.items()
                if value is not None
            }

        return cls(
            **part(cls), reading=Reading(**part(Reading)), description=Description(**part(Description))
        )

    def fields(self) -> dict[str, Any]:
        """Return it as one flat mapping of plain values."""
        own = {"sources": self.sources, "values": self.values, "value_column": self.value_column}
        return own | vars(self.reading) | vars(self.description)

    def words(self) -> list[str]:
        """Return DATA and the options that ask for the same dataset on the command line, unquoted."""
        options = self.fields()
        sources = [f"./{path}" if path.startswith("-") else path for path in options.pop("sources")]
        return sources + [word for name, value in options.items() for word in _option(name, value)]


def _as_tuple(value: Any) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        return tuple(f"{name}={text}" for name, text in value.items())
    return (
        tuple(map(str, value))
        if isinstance(value, Iterable) and not isinstance(value, str)
        else (str(value),)
    )


def _option(name: str, value: Any) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is True:
        yield flag
    elif value is False and name == "header":
        yield "--no-header"
    elif isinstance(value, tuple):
        joined = name in ("features", "exclude", "values") and not any("," in item for item in value)
        for item in [",".join(value)] if joined and value else value:
            yield from _option(name, item)
    elif value is not None and value is not False:
        yield from [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
