"""A model's parameters with their errors, rounded as those warrant: as text, LaTeX and CSV."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.figures.text import rounded_together
from symlab.model import Model
from symlab.study.fits.goodness import Goodness, chi2_text
from symlab.study.fits.options import fit_record
from symlab.tables.csv_out import safe_csv

# For a value that has no error to go by.
_DIGITS = 6


class _ParameterRow(NamedTuple):
    """`sides` are the profile's errors below and above, of which None is without end."""

    name: str
    value: float
    error: float | None
    sides: tuple[float | None, float | None] | None
    note: str
    unit: str

    def text(self) -> str:
        if not self.error:
            return f"{self.value:.{_DIGITS}g}"
        (value, error), power = rounded_together(self.value, self.error)
        return f"({value} ± {error})e{power:+03d}" if power else f"{value} ± {error}"

    def profile_text(self) -> str:
        if self.sides is None:
            return ""
        (_, below, above), power = self._rounded_sides()
        return f"(-{below} +{above})e{power:+03d}" if power else f"-{below} +{above}"

    def latex(self) -> str:
        from symlab.expression.printing.latex import number_latex  # SymPy is slow to import.

        if self.sides is not None:
            (value, below, above), power = self._rounded_sides()
            pair = rf"{value} \pm {above}" if above == below else f"{value}^{{+{above}}}_{{-{below}}}"
            pair = pair.replace("inf", r"\infty")
        elif self.error:
            (value, error), power = rounded_together(self.value, self.error)
            pair = rf"{value} \pm {error}"
        else:
            return "-" * (self.value < 0) + number_latex(abs(self.value), _DIGITS)
        return rf"\left({pair}\right) \times 10^{{{power}}}" if power else pair

    def _rounded_sides(self) -> tuple[list[str], int]:
        return rounded_together(
            self.value, *(math.inf if side is None else side for side in self.sides or ())
        )


def _entries(model: Model) -> Iterator[_ParameterRow]:
    record = fit_record(model)
    notes = (
        dict.fromkeys(record.fixed, "fixed") | dict.fromkeys(record.at_bounds, "at a bound") if record else {}
    )
    units = parameter_units(model.equations[0], model.units, model.units.get(model.target))
    for name, (value, error) in (model.equations[0].parameters or {}).items():
        note = "not determined" if error is None else "fixed" * (error == 0 and not record)
        note = notes.get(name, note * model.has_likelihood)
        sides = record.profile.get(name) if record else None
        yield _ParameterRow(name, value, error, sides, note, units.get(name, ""))


def parameter_table(model: Model) -> pd.DataFrame:
    """Return a row of text for each parameter of a model's one equation, without the columns that are empty."""
    records = [(row.name, row.text(), row.unit, row.profile_text(), row.note) for row in _entries(model)]
    table = pd.DataFrame(records, columns=["parameter", "value", "unit", "profile errors", "note"])
    return table.loc[:, (table != "").any()]


def correlation_table(model: Model) -> pd.DataFrame:
    """Return the correlations of the parameters that have errors, with their names in a first column."""
    fitted = model.equations[0].parameters
    kept = [k for k, error in enumerate(fitted.errors) if error] if fitted else []
    if not fitted or len(kept) < 2:
        return pd.DataFrame()
    correlation = fitted.correlation
    cells = [[fitted.names[i], *(f"{correlation[i, j]:z.3f}" for j in kept)] for i in kept]
    return pd.DataFrame(cells, columns=["", *(fitted.names[k] for k in kept)])


def parameters_csv(model: Model) -> str:
    """Return the table as CSV. It has every digit too, since correlated parameters need more than their errors say."""
    records = [
        {"parameter": entry.name, "value": entry.value, "error": entry.error}
        | (dict(zip(("below", "above"), entry.sides, strict=True)) if entry.sides else {})
        | ({"unit": entry.unit} if model.units else {})
        | {"rounded": entry.text().replace("±", "+/-"), "note": entry.note}
        for entry in _entries(model)
    ]
    return safe_csv(
        pd.DataFrame(records) if records else pd.DataFrame(columns=["parameter", "value", "error"])
    )


def formula_latex(model: Model) -> str:
    """Return a model's one equation with symbols for its parameters, for mathematics mode."""
    typeset = model.equations[0].typeset(model.target, raw=True, symbols=True, digits=None, width=60)
    return typeset.latex()


def _unit_latex(unit: str) -> str:
    """Return the likes of m^2/s for mathematics mode, upright and after a thin space."""
    from symlab.expression.printing.latex import escape

    parts = re.split(r"\^([0-9.]+)", unit)
    return r"\," * bool(unit) + "".join(f"^{{{p}}}" if k % 2 else escape(p) for k, p in enumerate(parts) if p)


def parameters_latex(good: Goodness) -> str:
    """Return the formula as an equation and the parameters as a table, which need amsmath only."""
    from symlab.expression.printing.latex import escape, number_latex, symbol_latex

    def symbol(name: str) -> str:
        stem, bracket, label = name.partition("[")
        return (symbol_latex(stem) or escape(stem)) + (
            rf"\left[{escape(label[:-1])}\right]" if bracket else ""
        )

    rows = [
        f"${symbol(entry.name)}$ & ${entry.latex()}{_unit_latex(entry.unit)}$"
        + (f" ({entry.note})" if entry.note else "")
        + r" \\"
        for entry in _entries(good.model)
    ]
    test = [] if good.chi2 is None else [rf"$\chi^2/\mathrm{{ndf}}$ & ${chi2_text(good.chi2)}/{good.ndf}$ \\"]
    test += [] if good.p_value is None else [rf"$p$-value & ${number_latex(good.p_value, 2)}$ \\"]
    sections = [[r"Parameter & Value \\"], rows, test]
    return "\n".join(
        [
            r"\begin{equation}",
            formula_latex(good.model),
            r"\end{equation}",
            "",
            r"{\renewcommand{\arraystretch}{1.25}",
            r"\begin{tabular}{lc}",
            *(line for section in sections if section for line in (r"\hline", *section)),
            r"\hline",
            r"\end{tabular}}",
            "",
        ]
    )
