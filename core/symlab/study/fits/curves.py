"""What the figure of a fit shows: the rows against one variable, the curve with its bands, and the pulls."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from symlab.arrays import Floats, Ints, Mask
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.expression.terms import signed_summands
from symlab.likelihoods import Interval
from symlab.model import Model
from symlab.names import quoted, typed_column
from symlab.study.fits.columns import inputs
from symlab.study.fits.goodness import Goodness
from symlab.study.fits.verdict import FitVerdict
from symlab.tables.dataset import Dataset
from symlab.tables.summary import counted

LEVELS = (0.95, 0.68)
_CURVE_POINTS = 400
_SURFACE_POINTS = 40
_MOST_GROUPS, _MOST_TERMS = 30, 12
# An axis is logarithmic if its values span this ratio, and crowd into this share of the range.
_DECADES, _CROWDED = 100.0, 0.2
# Beside a logarithmic y this ratio is enough for x, so that a power law is straight.
_DECADES_BESIDE_LOG = 10.0
_LEAST_POSITIVE = 0.7


@dataclass(frozen=True, eq=False)
class Series:
    """The rows of one group, or all, and their curve. Bars are two rows: how far they reach down, and up."""

    label: str
    x: Floats
    y: Floats
    x_bars: Floats | None
    y_bars: Floats | None
    pulls: Floats
    outliers: Mask
    grid: Floats
    curve: Floats
    bands: dict[float, Interval]
    # The places among the fitted rows of the group's rows, and of those that are drawn.
    members: Ints
    drawn: Ints
    # Further curves on the grid by their labels, such as those of rival formulas.
    others: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class FitPlot:
    """The other variables are `held` at their medians, and each row is moved to where it would then lie."""

    goodness: Goodness
    against: str
    held: tuple[str, ...]
    log_x: bool
    log_y: bool
    series: tuple[Series, ...]
    rows_shown: int
    # With one curve and one variable: places along x, and each band there as a pull. It shows where a band is too
    # thin to see around the curve.
    pull_grid: Floats
    pull_bands: dict[float, Interval]

    @property
    def outlier_label(self) -> str:
        return "Outlier, set aside" if self.goodness.sets_outliers_aside else "Outlier, fitted"

    @property
    def per_unit(self) -> str:
        """What follows the target's name if counts in bins are drawn as a density, such as " per GeV"."""
        data = self.goodness.dataset
        per = " × ".join(data.units.get(name) or f"unit of {name}" for name in data.bins)
        return f" per {per}" * (data.bin_sizes is not None)

    @np.errstate(all="ignore")
    def curves_of(self, other: Model) -> list[Floats]:
        """Return another model's values on the grid of each series."""
        data, curves = self.goodness.dataset, []
        other = _over_columns(other, data)
        for series in self.series:
            own = inputs(data, other.features, other.labels, self.goodness.rows[series.members])
            rows = np.tile(np.percentile(own, 50, axis=0, method="nearest"), (len(series.grid), 1))
            if self.against in other.features:
                rows[:, other.features.index(self.against)] = series.grid
            curves.append(other.predict(rows))
        return curves

    def band_label(self, level: float) -> str:
        return f"{level:.0%} band" + ", enlarged" * FitVerdict(self.goodness).has_enlarged_errors

    def caption(self) -> str:
        """Return what the picture itself does not show, if anything."""
        total, said = len(self.goodness.rows), []
        if self.held:
            said.append(
                f"{quoted(self.held, 5)} held at the median, and each row moved with the curve to there."
            )
        if self.rows_shown < total:
            said.append(f"{self.rows_shown:,} of {total:,} rows are drawn.")
        if self.log_y and (hidden := sum(int((series.y <= 0).sum()) for series in self.series)):
            said.append(
                f"Triangles mark {counted(hidden, 'row')} at or below 0, which a logarithmic axis cannot show."
            )
        return " ".join(said)

    def y_range(self) -> tuple[float, float]:
        """Return the ends of an axis that holds the rows and their bars. Outliers may lie beyond them."""
        ends = [np.empty(0)]
        for series in self.series:
            y = series.y[~series.outliers]
            bars = np.zeros((2, len(y))) if series.y_bars is None else series.y_bars[:, ~series.outliers]
            ends += [y, y + bars[1], np.maximum(y - bars[0], y / 10) if self.log_y else y - bars[0]]
            # A pole must not flatten the rows.
            for line in (
                series.curve,
                *series.others.values(),
                *(band.upper for band in series.bands.values()),
            ):
                shown = np.interp(series.x, series.grid, line) if self.log_y else line
                ends.append(np.clip(shown, *_near(y, self.log_y)))
        values = np.concatenate(ends)
        values = np.log10(values[values > 0]) if self.log_y else values
        values = values[np.isfinite(values)]
        low, high = (values.min(), values.max()) if len(values) else (0.0, 1.0)
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
        low, high = float(low - margin), float(high + margin)
        return (10**low, 10**high) if self.log_y else (low, high)

    def pull_reach(self) -> float:
        pulls = np.abs(np.concatenate([series.pulls[~series.outliers] for series in self.series]))
        return max(3.5, 1.15 * float(pulls[np.isfinite(pulls)].max(initial=0)))


@dataclass(frozen=True, eq=False)
class Surface:
    """A model's `values` over the `grids` of its two variables, a row for each of the second, and some rows."""

    variables: list[str]
    grids: list[Floats]
    values: Floats
    places: list[Floats]
    measured: Floats


def _near(y: Floats, log: bool) -> tuple[float, float]:
    y = y[y > 0] if log else y[np.isfinite(y)]
    if not len(y):
        return -np.inf, np.inf
    return (y.min() / 10, y.max() * 10) if log else (y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2)


def _as_named(good: Goodness) -> Model:
    return _over_columns(good.model, good.dataset)


def _over_columns(model: Model, dataset: Dataset) -> Model:
    """Return the model over the columns that its equations name, if the dataset has the derived ones alike."""
    return replace(model, derived=()) if set(model.derived) <= set(dataset.derived) else model


def _group_columns(model: Model) -> list[str]:
    written = model.equations[0].written(symbols=False)
    return [written.columns[index] for index in written.group_columns]


@np.errstate(all="ignore")
def variables_of(good: Goodness) -> list[str]:
    """Return what the model can be drawn against, by how far it moves over each one's deciles, the furthest first."""
    model = _as_named(good)
    used = [i for i in model.raw_program().variables if model.features[i] not in _group_columns(model)]
    if len(used) < 2:
        return [model.features[index] for index in used] or [good.dataset.features[0]]
    X = inputs(good.dataset, model.features, model.labels, good.rows)
    deciles = np.percentile(X, range(10, 100, 10), axis=0, method="nearest")

    def reach(index: int) -> float:
        rows = np.tile(deciles[4], (len(deciles), 1))
        rows[:, index] = deciles[:, index]
        values = model.predict(rows)
        return float(np.ptp(values[np.isfinite(values)])) if np.isfinite(values).any() else 0.0

    return [model.features[index] for index in sorted(used, key=reach, reverse=True)]


def spans_decades(values: Floats, ratio: float = _DECADES) -> bool:
    positive = values[values > 0]
    if (values < 0).any() or len(positive) < max(_LEAST_POSITIVE * len(values), 2):
        return False
    least = np.quantile(positive, 0.02, method="nearest")
    return bool(
        positive.max() >= ratio * least
        and np.median(positive) < 2 * _CROWDED / np.log10(ratio) * positive.max()
    )


@np.errstate(all="ignore")
def fit_plot(
    good: Goodness,
    against: str | None = None,
    log_x: bool | None = None,
    log_y: bool | None = None,
    most_rows: int = 20_000,
    others: Mapping[str, Model] | None = None,
) -> FitPlot:
    """Return what to draw, with a further curve for each of the `others`. Whatever is None is chosen from the rows."""
    model, data, variables = _as_named(good), good.dataset, variables_of(good)
    name = typed_column(against, variables) if against else variables[0]
    if name is None:
        raise InputError(
            f'The model has no variable "{against}" to draw it against. It has {quoted(variables)}.'
        )
    # Counts in bins are drawn for each unit of the variable, as the curve of a density is.
    sizes = np.ones(len(good.rows)) if data.bin_sizes is None else data.bin_sizes[good.rows]
    X, y = inputs(data, model.features, model.labels, good.rows), data.y[good.rows] / sizes
    x, held = data.numbers(name)[good.rows], tuple(other for other in variables if other != name)
    if log_y is None:
        log_y = spans_decades(y[~good.outliers])
    if log_x is None:
        log_x = bool(x.min() > 0) and spans_decades(x, _DECADES_BESIDE_LOG if log_y else _DECADES)
    for is_log, values, column in ((log_x, x, name), (log_y, y, data.target)):
        if is_log and not (values > 0).any():
            raise InputError(f'"{column}" has no positive value, so its axis cannot be logarithmic.')
    x_bars, y_bars = _x_bars(good, name, x), good.noise.error_bars(good.observed.measurements)
    drawn = good.outliers | (np.random.default_rng(0).permutation(len(y)) < most_rows)
    index = model.features.index(name) if name in model.features else None

    def series(label: str, members: Ints) -> Series:
        middle = np.percentile(X[members], 50, axis=0, method="nearest")

        def at(places: Floats) -> Floats:
            rows = np.tile(middle, (len(places), 1))
            if index is not None:
                rows[:, index] = places
            return rows

        ends = (
            x[members]
            if x_bars is None
            else np.hstack([x[members] - x_bars[0, members], x[members] + x_bars[1, members]])
        )
        ends = ends[ends > 0] if log_x and ends.max() > 0 else ends
        grid = (np.geomspace if log_x and ends.min() > 0 else np.linspace)(
            ends.min(), ends.max(), _CURVE_POINTS
        )
        some = members[drawn[members]]
        # A narrow peak has rows on it, but may fall between even steps.
        grid = np.union1d(grid, x[some][x[some] >= grid[0]][:_CURVE_POINTS])
        moved, scale = y[some], np.ones(len(some))
        if held:
            here, there = model.predict(X[some]), model.predict(at(x[some]))
            scale = there / here if log_y and (here > 0).all() and (there > 0).all() else scale
            moved = there + (moved - here) * scale
        bands = {level: model.band(at(grid), level) for level in LEVELS if model.has_likelihood}
        bars = (
            None if x_bars is None else x_bars[:, some],
            None if y_bars is None else y_bars[:, some] * scale / sizes[some],
        )
        return Series(
            label,
            x[some],
            moved,
            *bars,
            good.pulls[some],
            good.outliers[some],
            grid,
            model.predict(at(grid)),
            bands,
            members,
            some,
        )

    every = tuple(series(label, members) for label, members in _groups(model, X)[:_MOST_GROUPS])
    some = np.argsort(x)[np.unique(np.linspace(0, len(x) - 1, _CURVE_POINTS).astype(int))]
    pull_bands = {
        level: Interval(
            *(
                (edge - model.predict(X[some])) * (sizes / good.sigma)[some]
                for edge in model.band(X[some], level)
            )
        )
        for level in LEVELS
        if model.has_likelihood and len(every) == 1 and not held
    }
    plot = FitPlot(
        good, name, held, log_x, log_y, every, sum(len(each.x) for each in every), x[some], pull_bands
    )
    for title, other in (others or {}).items():
        for each, curve in zip(every, plot.curves_of(other), strict=True):
            each.others[title] = curve
    return plot


def term_models(model: Model) -> dict[str, Model]:
    """Return each additive term of a model's one equation as a model, by its text. A single term gives none."""
    equation, formula = model.equations[0], model.equations[0].written()
    terms = [replace(formula, program=term) for term in signed_summands(formula.program)]
    if len(model.equations) > 1 or not 1 < len(terms) <= _MOST_TERMS:
        return {}
    programs = {
        textwrap.shorten(
            f"{number}: {term.text(3).rpartition('; ')[2]}", 40, placeholder=" …"
        ): term.write_out(equation.values, equation.levels)[0]
        for number, term in enumerate(terms, 1)
    }
    return {
        title: replace(model, equations=(equation.with_program(each),), rivals=())
        for title, each in programs.items()
    }


@np.errstate(all="ignore")
def surface(good: Goodness, most_rows: int) -> Surface:
    """Return what to draw of a model that has two variables and no parameters for each group."""
    model, data, names = _as_named(good), good.dataset, variables_of(good)
    rows = np.random.default_rng(0).permutation(good.rows[~good.outliers])[:most_rows]
    places = [data.numbers(name)[rows] for name in names]
    grids = [np.linspace(place.min(), place.max(), _SURFACE_POINTS) for place in places]
    mesh = {name: axis.ravel() for name, axis in zip(names, np.meshgrid(*grids), strict=True)}
    return Surface(names, grids, model.predict(mesh).reshape(_SURFACE_POINTS, -1), places, data.y[rows])


def _groups(model: Model, X: Floats) -> list[tuple[str, Ints]]:
    """Return the label and the rows of each group that has parameters of its own."""
    names = [name for name in _group_columns(model) if name in model.features]
    if not names:
        return [("", np.arange(len(X)))]
    cells, cell_of = np.unique(
        X[:, [model.features.index(name) for name in names]], axis=0, return_inverse=True
    )

    def label(name: str, number: float) -> str:
        return f"{name} = {(*model.labels[name], '?')[int(number)] if name in model.labels else number_text(number)}"

    return [
        (", ".join(map(label, names, cell)), np.flatnonzero(cell_of == k))
        for k, cell in enumerate(cells[:_MOST_GROUPS].tolist())
    ]


def _x_bars(good: Goodness, name: str, x: Floats) -> Floats | None:
    data = good.dataset
    if name in data.bins:
        low, high = (edge[good.rows] for edge in data.bins[name])
        return np.maximum([x - low, high - x], 0)
    return np.tile(data.feature_errors[name][good.rows], (2, 1)) if name in data.feature_errors else None
