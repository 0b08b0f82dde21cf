"""A model's parameters with their errors, rounded as those warrant: as text, LaTeX and CSV."""

import math
import re
import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from symlab.engine.refined.constraints.units.inference import parameter_units
from symlab.expression.printing.rounding import rounded_together
from symlab.model import Model
from symlab.study.fits.document import listed_parameters, results_beside
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.options import fit_record
from symlab.study.fits.quantities import quantities_of
from symlab.study.fits.verdict import FitVerdict, chi2_text
from symlab.tables.csv_out import safe_csv

if TYPE_CHECKING:
    from symlab.study.fits.comparison import Comparison

# For a value that has no error to go by.
_DIGITS = 6
# The heading of each result that may stand beside a fit's own.
_BESIDE = {
    "unrounded": "unrounded",
    "without_outliers": "without outliers",
    "plain": "with plain errors",
    "least_squares": "least squares",
}


class _ParameterRow(NamedTuple):
    """`sides` are the profile's errors below and above, of which None is without end."""

    name: str
    value: float
    error: float | None
    sides: tuple[float | None, float | None] | None = None
    note: str = ""
    unit: str = ""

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
        dict.fromkeys(record.fixed, "fixed")
        | dict.fromkeys(record.priors, "constrained")
        | dict.fromkeys(record.at_bounds, "at a bound")
        if record
        else {}
    )
    units = parameter_units(model.equations[0], model.units, model.units.get(model.target))
    equation = model.equations[0]
    notes |= dict.fromkeys(
        (equation.parameters.beside if equation.parameters is not None else {}).get("rounded", ()), "rounded"
    )
    for name, (value, error) in listed_parameters(equation).items():
        note = "not determined" if error is None else "fixed" * (error == 0 and not record)
        note = notes.get(name, note * model.has_likelihood)
        sides = record.profile.get(name) if record else None
        yield _ParameterRow(name, value, error, sides, note, units.get(name, ""))
    for name, (value, error, unit) in quantities_of(model).items():
        yield _ParameterRow(name, value, error, None, "not determined" if error is None else "derived", unit)


def _beside(model: Model, name: str) -> dict[str, _ParameterRow | None]:
    """Return the other results for one parameter by their keys, with None where one lacks it."""
    others = results_beside(model.equations[0])
    return {
        key: _ParameterRow(name, *others[key][name]) if name in others[key] else None
        for key in _BESIDE
        if key in others
    }


def parameter_table(model: Model) -> pd.DataFrame:
    """Return a row of text for each parameter of a model's one equation, without the columns that are empty."""
    records = [
        {"parameter": row.name, "value": row.text(), "unit": row.unit, "profile errors": row.profile_text()}
        | {_BESIDE[key]: other.text() if other else "" for key, other in _beside(model, row.name).items()}
        | {"note": row.note}
        for row in _entries(model)
    ]
    table = pd.DataFrame(records)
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


def comparison_table(comparison: "Comparison") -> pd.DataFrame:
    """Return a row of text for each formula of a comparison. AIC and BIC are counted from the best."""
    records = [
        {
            "": str(number),
            "formula": each.formula,
            "parameters": str(each.parameters),
            "χ²/ndf": "" if each.chi2 is None else f"{chi2_text(each.chi2)}/{each.goodness.ndf}",
            "p": "" if each.p_value is None else f"{each.p_value:.2g}",
            "ΔAIC": chi2_text(each.aic),
            "ΔBIC": chi2_text(each.bic),
        }
        for number, each in enumerate(comparison.entrants, 1)
    ]
    table = pd.DataFrame(records)
    return table.loc[:, (table != "").any()]


def parameters_csv(good: Goodness) -> str:
    """Return the table as CSV. It has every digit too, since correlated parameters need more than their errors say.

    Each row carries the verdict and the remarks, so that none can be copied without them.
    """
    model, verdict = good.model, FitVerdict(good)
    records = [
        {"parameter": entry.name, "value": entry.value, "error": entry.error}
        | (dict(zip(("below", "above"), entry.sides, strict=True)) if entry.sides else {})
        | ({"unit": entry.unit} if model.units else {})
        | {"rounded": entry.text().replace("±", "+/-"), "note": entry.note}
        | {
            f"{key}_{part}": other and getattr(other, part)
            for key, other in _beside(model, entry.name).items()
            for part in ("value", "error")
        }
        | {"verdict": verdict.sentence, "remarks": " ".join(verdict.remarks)}
        for entry in _entries(model)
    ]
    empty = pd.DataFrame(columns=["parameter", "value", "error"])
    return safe_csv(pd.DataFrame(records) if records else empty)


def formula_latex(model: Model) -> str:
    """Return a model's one equation with symbols for its parameters, for mathematics mode."""
    typeset = model.equations[0].typeset(model.target, raw=True, symbols=True, digits=None, width=60)
    return typeset.latex()


def _unit_latex(unit: str) -> str:
    """Return the likes of m^2/s for mathematics mode, upright and after a thin space."""
    from symlab.expression.printing.latex import escape

    parts = re.split(r"\^([0-9.]+)", unit)
    return r"\," * bool(unit) + "".join(f"^{{{p}}}" if k % 2 else escape(p) for k, p in enumerate(parts) if p)


def _paragraph_latex(sentences: list[str]) -> list[str]:
    """Return sentences, which may hold users' text, as a paragraph. Words are escaped singly, so lines can break."""
    from symlab.expression.printing.latex import escape

    text = re.sub(r'"([^"]*)"', r"\1", " ".join(sentences)).replace("…", "...")
    words = (
        word if re.fullmatch("[A-Za-z0-9.,:;()']+", word) else f"${escape(word)}$" for word in text.split()
    )
    return [
        r"\noindent " + textwrap.fill(" ".join(words), 110, break_long_words=False, break_on_hyphens=False),
        "",
    ] * bool(text)


def parameters_latex(good: Goodness) -> str:
    """Return the formula, the verdict, the table of parameters and the remarks on it, which need amsmath only."""
    from symlab.expression.printing.latex import escape, number_latex, symbol_latex

    def symbol(name: str) -> str:
        stem, bracket, label = name.partition("[")
        return (symbol_latex(stem) or escape(stem)) + (
            rf"\left[{escape(label[:-1])}\right]" if bracket else ""
        )

    def row(entry: _ParameterRow) -> str:
        unit, note = _unit_latex(entry.unit), f" ({entry.note})" * bool(entry.note)
        others = (
            f"${other.latex()}{unit}$" if other else "" for other in _beside(good.model, entry.name).values()
        )
        return " & ".join([f"${symbol(entry.name)}$", f"${entry.latex()}{unit}${note}", *others]) + r" \\"

    verdict, headings = FitVerdict(good), [_BESIDE[key].capitalize() for key in _beside(good.model, "")]
    test = [] if good.chi2 is None else [rf"$\chi^2/\mathrm{{ndf}}$ & ${chi2_text(good.chi2)}/{good.ndf}$ \\"]
    if good.p_value is not None:
        chance = number_latex(good.p_value, 2) if good.p_value else "< 10^{-300}"
        test.append(rf"$p$-value & ${chance}$ \\")
    sections = [
        [" & ".join(["Parameter", "Value", *headings]) + r" \\"],
        list(map(row, _entries(good.model))),
        test,
    ]
    return "\n".join(
        [
            r"\begin{equation}",
            formula_latex(good.model),
            r"\end{equation}",
            "",
            *_paragraph_latex([verdict.sentence]),
            r"\medskip\noindent{\renewcommand{\arraystretch}{1.25}",
            rf"\begin{{tabular}}{{lc{'c' * len(headings)}}}",
            *(line for section in sections if section for line in (r"\hline", *section)),
            r"\hline",
            r"\end{tabular}}\medskip",
            "",
            *_paragraph_latex([f"Noise: {good.noise.describe(good.dataset.unit)}.", *verdict.remarks]),
        ]
    )
