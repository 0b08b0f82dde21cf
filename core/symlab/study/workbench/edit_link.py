"""An edit of an equation as a few short texts, which a link holds and which can be carried to other rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from symlab.study.fits.options import FitOptions
from symlab.study.workbench.bench import FitRange

EVERY_ROW = "all"
# Where a formula is known to have no parameter. In a link without "values", every unknown name is one.
_NO_VALUES = "none"
# The options that hold entries, and what stands between two of those in one text.
LISTS = {"param": ", ", "fix": ", ", "constrain": ", ", "quantity": "; "}
LINK_KEYS = ("rows", "range", "formula", "values", "units", "fitted", "typed", "noise", *LISTS, "profile")


@dataclass(frozen=True)
class Edit:
    """`rows` is a fold's number, `EVERY_ROW`, or empty for the rows that the equation was opened with.

    `values` has each parameter of the `formula`, if those are known. `typed` is text that could not be used.
    """

    formula: str = ""
    values: Mapping[str, float] | None = None
    raw: bool = True
    fitted: bool = False
    rows: str = ""
    within: FitRange | None = None
    typed: str = ""
    options: FitOptions = field(default_factory=FitOptions)

    def to_link(self) -> dict[str, str]:
        values = ",".join(f"{name}={value!r}" for name, value in (self.values or {}).items())
        link = {
            "rows": self.rows,
            "range": str(self.within or ""),
            "formula": self.formula,
            "values": "" if self.values is None else values or _NO_VALUES,
            "units": "" if self.raw else "standardised",
            "fitted": "1" * self.fitted,
            "typed": self.typed,
            "noise": self.options.noise * (self.options.noise != "auto"),
            **{name: between.join(getattr(self.options, name)) for name, between in LISTS.items()},
            "profile": "1" * self.options.profile,
        }
        return {name: text for name, text in link.items() if text}

    @classmethod
    def from_link(cls, link: Mapping[str, str]) -> "Edit":
        values = None
        if text := link.get("values"):
            given = FitOptions(fix=() if text == _NO_VALUES else (text,)).constraints()
            values = {name: constraint.low for name, constraint in given.items()}
        lists = {name: tuple(filter(None, [link.get(name)])) for name in LISTS}
        return cls(
            formula=link.get("formula", ""),
            values=values,
            raw=link.get("units") != "standardised",
            fitted="fitted" in link,
            rows=link.get("rows", ""),
            within=FitRange.read(link.get("range", "")),
            typed=link.get("typed", ""),
            options=FitOptions(noise=link.get("noise", "auto"), profile="profile" in link, **lists),
        )
