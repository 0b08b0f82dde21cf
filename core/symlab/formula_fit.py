"""Fitting a formula of one's own from Python."""

import html
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symlab.arrays import Floats
from symlab.expression.formula import Formula
from symlab.expression.parser import parse_definitions
from symlab.figures.parameter_table import comparison_table, parameter_table, parameters_csv, parameters_latex
from symlab.likelihoods import Likelihood
from symlab.model import Model, Parameters
from symlab.study.fits.columns import read_formula
from symlab.study.fits.comparison import Comparison, compare, fit_rivals
from symlab.study.fits.curves import fit_plot
from symlab.study.fits.fit import fit_dataset, groups_for_errors
from symlab.study.fits.goodness import Goodness, goodness
from symlab.study.fits.options import FitOptions, fit_record
from symlab.study.fits.quantities import DerivedQuantity, quantities_of
from symlab.study.fits.verdict import FitVerdict
from symlab.study.storage.provenance import data_record
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset
from symlab.tables.stored import content_id
from symlab.tables.summary import left_out_by_reason

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class FormulaFit:
    """The result of `fit_formula`. `chi2` and `p_value` are None if the rows have no known errors."""

    goodness: Goodness
    # The fit beside its rivals, if it was given any.
    comparison: Comparison | None = None

    @property
    def model(self) -> Model:
        """What predicts, gives intervals, is saved and is exported."""
        return self.goodness.model

    @property
    def verdict(self) -> str:
        """One sentence: that the formula describes the data, or where and how it misses."""
        return FitVerdict(self.goodness).sentence

    @property
    def warnings(self) -> list[str]:
        """A sentence for each reason not to quote the parameters as they stand."""
        return FitVerdict(self.goodness).warnings

    @property
    def wild_rows(self) -> list[str]:
        """Where each outlier stands, such as "line 212"."""
        return FitVerdict(self.goodness).outlier_places

    @property
    def nll(self) -> float | None:
        """The negative log-likelihood of every row."""
        return self.goodness.nll

    @property
    def formula(self) -> str:
        return self.model.equations[0].formula(symbols=True)

    @property
    def parameters(self) -> Parameters:
        """By name, each one's `value` and `error`. The error is 0 if it was fixed, and None if it is not determined."""
        return self.model.equations[0].parameters  # type: ignore[return-value]

    @property
    def quantities(self) -> dict[str, DerivedQuantity]:
        """By name, the `value` and `error` of each quantity that was asked for."""
        return quantities_of(self.model)

    def predict(self, data: Any) -> Floats:
        """Return the formula's value for each row of a frame or a mapping of columns, or at each x if it has one."""
        is_bare = (
            len(self.model.equations[0].variables) == 1 and np.ndim(data) < 2 and not hasattr(data, "keys")
        )
        return self.model.predict(
            {self.model.equations[0].variables[0]: np.atleast_1d(data)} if is_bare else data
        )

    @property
    def covariance(self) -> Floats:
        """In the order of `parameters`."""
        return np.reshape(self.parameters.covariance, (len(self.parameters),) * 2)

    @property
    def correlation(self) -> Floats:
        return self.parameters.correlation

    @property
    def profile(self) -> dict[str, tuple[float | None, float | None]]:
        """Each parameter's errors below and above from the likelihood's profile, if they were asked for."""
        return record.profile if (record := fit_record(self.model)) else {}

    @property
    def chi2(self) -> float | None:
        return self.goodness.chi2

    @property
    def ndf(self) -> int:
        return self.goodness.ndf

    @property
    def p_value(self) -> float | None:
        return self.goodness.p_value

    @property
    def noise(self) -> Likelihood:
        return self.goodness.noise

    @property
    def pulls(self) -> Floats:
        return self.goodness.pulls

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        ax: Any = None,
        against: str | None = None,
        log_x: bool | None = None,
        log_y: bool | None = None,
        x_label: str | None = None,
        y_label: str | None = None,
    ) -> "Figure":
        """Return a Matplotlib figure of the rows, the curve with its bands, and the pulls.

        Args:
            path: Where to save it too, as .pdf, .svg or .png.
            ax: Matplotlib axes of your own to draw on, or a pair of them, of which the second takes the pulls.
            against: The variable along x; by default the strongest.
            log_x, log_y: Whether an axis is logarithmic; by default, if its values spread over two decades.
            x_label, y_label: Text, with mathematics between dollar signs.
        """
        from symlab.figures.print_figure import draw_on, print_figure

        plot = fit_plot(
            self.goodness, against, log_x, log_y, others=self.comparison.curves if self.comparison else None
        )
        if ax is None:
            figure = print_figure(plot, x_label, y_label)
            if path is not None:
                figure.save(path)
            return figure
        main, lower, *_ = *np.ravel(ax), None
        draw_on(plot, main, lower, x_label, y_label)
        if path is not None:
            main.figure.savefig(path)
        return main.figure

    def latex(self) -> str:
        """Return the formula and the table of parameters, for a document that uses amsmath."""
        return parameters_latex(self.goodness)

    def csv(self) -> str:
        """Return the table of parameters, with every digit."""
        return parameters_csv(self.goodness)

    def remarks(self) -> list[str]:
        """Return a sentence for each thing to know before quoting the parameters, the warnings first."""
        unused = [why for why in left_out_by_reason(self.goodness.dataset).items() if "errors" in why[0]]
        verdict = FitVerdict(self.goodness)
        return (
            verdict.warnings
            + verdict.notes
            + [f"Not used: {', '.join(names)}, which is {why}." for why, names in unused]
        )

    def _after_the_table(self) -> list[str]:
        return [FitVerdict(self.goodness).summary, *(said for said in self.remarks() if said != self.verdict)]

    def __repr__(self) -> str:
        table = (
            parameter_table(self.model).to_string(index=False) if self.parameters else "It has no parameters."
        )
        statement = self.model.equations[0].statement(self.model.target, symbols=True)
        lines = [self.verdict, statement, table, *self._after_the_table()]
        if self.comparison:
            lines += [comparison_table(self.comparison).to_string(index=False), *self.comparison.sentences()]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        typeset = self.model.equations[0].typeset(self.model.target, symbols=True, digits=None)
        first = f"<p><b>{html.escape(self.verdict)}</b></p>"
        said = "".join(f"<p>{html.escape(text)}</p>" for text in self._after_the_table())
        if self.comparison:
            said += comparison_table(self.comparison).to_html(index=False, border=0)
            said += f"<p>{html.escape(' '.join(self.comparison.sentences()))}</p>"
        # The classes keep Jupyter from reading dollar signs in users' names as mathematics.
        table = parameter_table(self.model).to_html(index=False, border=0)
        return f'<div class="tex2jax_ignore mathjax_ignore">{first}{typeset.mathml()}{table}{said}</div>'

    def _repr_latex_(self) -> str:
        return self.latex()


def fit_formula(
    formula: str,
    data: Any,
    *,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fix: Mapping[str, float] | None = None,
    constrain: Mapping[str, tuple[float, float]] | Sequence[str] = (),
    quantity: Mapping[str, str] | Sequence[str] = (),
    versus: Sequence[str] = (),
    noise: str = "auto",
    profile: bool = False,
    definitions: Sequence[str] = (),
    **options: Any,
) -> Any:
    """Fit a formula, in which each name that is not a column is a parameter, to every row of a table.

    Args:
        formula: Such as "A*exp(-t/tau) + c". `A[run]` has a value for each group of the column `run`.
        data: A `Dataset`, or whatever `load_dataset` takes: a file, a pandas frame or a mapping of columns.
        start: Starting values by name. The other parameters are guessed.
        bounds: (low, high) by name, with None for an open end.
        fix: Values by name, at which parameters are held.
        constrain: (value, error) by name, for parameters that are known from elsewhere, or such as "g=9.81+-0.02".
        quantity: Formulas of the parameters by name, or such as "half_life = tau*log(2)". See `quantities`.
        versus: Rival formulas, which are fitted to the same rows under the same noise. See `comparison`.
        noise: "auto" finds it from the table. "constant" is least squares, and "errors" takes the given ones as they
            are. The others are "scatter", "relative", "varying", "poisson", "rate", "binomial" and "robust".
        profile: Whether to add errors from the likelihood's profile, as MINOS does.
        definitions: Functions of your own, such as "bell(u) = exp(-u^2/2)".
        options: Those of `load_dataset`, such as `target="y"`, `errors="dy"` and `density="m=60:120"`.

    Returns:
        A `FormulaFit`. With `time="t"`, the formula is differential equations, and the result a `SystemFit`.
    """
    start, bounds = start or {}, bounds or {}

    def entry(name: str) -> str:
        numbers = start.get(name), *bounds.get(name, (None, None))
        return f"{name}={':'.join('' if number is None else repr(float(number)) for number in numbers)}"

    fixed = tuple(f"{name}={float(value)!r}" for name, value in (fix or {}).items())
    if isinstance(constrain, Mapping):
        constrain = [
            f"{name}={float(value)!r}+-{float(error)!r}" for name, (value, error) in constrain.items()
        ]
    if isinstance(quantity, Mapping):
        quantity = [f"{name} = {text}" for name, text in quantity.items()]
    asked = FitOptions(
        noise=noise,
        param=tuple(map(entry, {**start, **bounds})),
        fix=fixed,
        constrain=_texts(constrain),
        quantity=_texts(quantity),
        profile=profile,
    )
    dataset = _dataset(data, " + ".join([formula, *_texts(versus)]), options)
    if dataset.time:
        from symlab.study.dynamics.result import fit_system

        return fit_system(formula, dataset, asked, _texts(definitions), _texts(versus))
    written = read_formula(formula, dataset, parse_definitions(_texts(definitions)))
    return fit_every_row(written, dataset, asked, _texts(versus))


def _texts(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def fit_every_row(
    formula: Formula, dataset: Dataset, options: FitOptions, versus: Sequence[str] = ()
) -> FormulaFit:
    """An entry of the `options` may name a parameter that only a rival has."""
    own = [unknown.name for unknown in formula.unknowns]
    theirs = [
        each.name for text in versus for each in read_formula(text, dataset, formula.definitions).unknowns
    ]
    model = fit_dataset(
        formula, dataset, options.for_unknowns(own, theirs), groups=groups_for_errors(dataset)
    )
    data = data_record(dataset, content_id(dataset))
    good = goodness(replace(model, provenance={**model.provenance, "data": data}), dataset)
    return FormulaFit(good, compare(good, fit_rivals(good, versus, options)) if versus else None)


def _dataset(data: Any, formula: str, options: dict[str, Any]) -> Dataset:
    if not isinstance(data, Dataset):
        return load_dataset(data, formula=formula, **options)
    if options:
        raise TypeError(f"{next(iter(options))!r} describes a table, but this dataset has its roles already.")
    return data
