"""The figure of a fit for a paper, at the width of a journal's column. It needs no browser and no display."""

import io
import os
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator

from symlab.errors import InputError
from symlab.expression.printing.latex import symbol_latex
from symlab.figures import theme
from symlab.files import replacing
from symlab.names import split_name
from symlab.study.fits.curves import FitPlot, Series
from symlab.study.fits.verdict import FitVerdict, chi2_text
from symlab.tables.dataset import Dataset

FORMATS = ("pdf", "svg", "png")
# The column of Physical Review, 86 mm, in inches.
_WIDTH, _HEIGHT = 3.39, 3.3
_MOST_IN_LEGEND = 8
_MANY_ROWS = 300
_TITLE_WIDTH = 70
# Up to so many, each decade has its label and its minor ticks.
_MOST_DECADES = 11
_BAND_OPACITY = {0.95: 0.18, 0.68: 0.32}
_STYLE: Any = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.title_fontsize": 8,
    "mathtext.fontset": "stix",
    "text.usetex": False,
    "axes.linewidth": 0.6,
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 5),
    # Journals refuse Type 3 fonts.
    "pdf.fonttype": 42,
    "savefig.dpi": 600,
}
# Matplotlib's settings belong to the whole process, and a dashboard draws in many threads.
_STYLING = threading.RLock()


class PrintFigure(Figure):
    """A Matplotlib figure that keeps its style when it is saved, and that a notebook shows."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _STYLING, mpl.rc_context(_STYLE):
            super().savefig(*arguments, **options)

    def to_bytes(self, format: str, **options: Any) -> bytes:
        self.savefig(buffer := io.BytesIO(), format=format, **options)
        return buffer.getvalue()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it in the format that the file's name ends in."""
        content = self.to_bytes(format_of(path))
        try:
            with replacing(Path(path).expanduser().resolve()) as file:
                file.write(content)
        except OSError as error:
            raise InputError(f'Cannot write the figure "{path}": {error.strerror}.') from None

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", dpi=160)


def format_of(path: str | os.PathLike[str]) -> str:
    if (format := Path(path).suffix[1:].lower()) not in FORMATS:
        raise InputError(f'A figure\'s file ends in .pdf, .svg or .png, but "{path}" does not.')
    return format


@contextmanager
def panels() -> Iterator[tuple[PrintFigure, Axes, Axes]]:
    """Yield a figure in the journal's style, with axes for the rows and for their pulls."""
    with _STYLING, mpl.rc_context(_STYLE):
        figure = PrintFigure((_WIDTH, _HEIGHT), layout="constrained")
        main, lower = figure.subplots(2, sharex=True, height_ratios=(3.4, 1))
        figure.get_layout_engine().set(w_pad=0.02, h_pad=0.02, hspace=0)  # type: ignore[union-attr, call-arg]
        main.minorticks_on()
        lower.minorticks_on()
        yield figure, main, lower
        for axes in (main, lower):
            axes.tick_params(which="both", direction="in", top=True, right=True, width=0.5)
        figure.align_ylabels()


def print_figure(plot: FitPlot, x_label: str | None = None, y_label: str | None = None) -> PrintFigure:
    """Draw it. A label that is given may have mathematics between dollar signs."""
    with panels() as (figure, main, lower):
        draw_on(plot, main, lower, x_label, y_label)
        low, high = main.get_ylim()
        if plot.log_y and high < low * 10.0**_MOST_DECADES:
            main.yaxis.set_major_locator(LogLocator(numticks=_MOST_DECADES + 2))
            main.yaxis.set_minor_locator(LogLocator(subs="auto", numticks=_MOST_DECADES + 2))
    return figure


def draw_on(
    plot: FitPlot,
    main: Axes,
    lower: Axes | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
) -> None:
    """Draw the rows and the curve on some axes, and the pulls on the `lower` ones if there are any."""
    check_labels(x_label, y_label)
    data, reach = plot.goodness.dataset, plot.pull_reach()
    main.set(
        xscale="log" if plot.log_x else "linear",
        yscale="log" if plot.log_y else "linear",
        ylim=plot.y_range(),
    )
    main.margins(x=0.02)
    if lower:
        lower.set(ylim=(-reach, reach), ylabel="Pull")
        for level, band in plot.pull_bands.items():
            lower.fill_between(
                plot.pull_grid, *band, color=theme.BLUE, alpha=_BAND_OPACITY[level], linewidth=0
            )
        for pull in (-2, 2):
            lower.axhline(pull, color="0.6", linewidth=0.4, linestyle=(0, (3, 3)), zorder=1)
        lower.axhline(0, color="0.4", linewidth=0.5, zorder=1)
        lower.locator_params("y", nbins=4, symmetric=True, integer=True)
        lower.margins(x=0.02)
    for number, series in enumerate(plot.series):
        _draw(main, lower, series, theme.PALETTE[number % len(theme.PALETTE)])
    (lower or main).set_xlabel(x_label or _label(data, plot.against))
    main.set_ylabel(y_label or _label(data, data.target) + _text(plot.per_unit))
    _legend(main, plot)
    _title(main, plot)


def _dashes(place: int) -> dict[str, Any]:
    return {"color": theme.PALETTE[place % len(theme.PALETTE)], "linewidth": 0.9, "linestyle": "--"}


def _draw(main: Axes, lower: Axes | None, series: Series, colour: str) -> None:
    ink, usual, many = colour if series.label else "black", ~series.outliers, len(series.x) > _MANY_ROWS
    for level, (low, high) in series.bands.items():
        main.fill_between(series.grid, low, high, color=colour, alpha=_BAND_OPACITY[level], linewidth=0)
    main.plot(series.grid, series.curve, color=colour, linewidth=0.9, zorder=4 if many else 2)
    dots: dict[str, Any] = {"marker": "o", "linestyle": "", "color": ink, "markeredgewidth": 0, "zorder": 3}
    dots |= {"markersize": 1.2, "alpha": 0.5, "rasterized": True} if many else {"markersize": 2.6}
    x_bars, y_bars = (None if bars is None else bars[:, usual] for bars in (series.x_bars, series.y_bars))
    main.errorbar(series.x[usual], series.y[usual], y_bars, x_bars, elinewidth=0.3 if many else 0.6, **dots)
    for place, curve in enumerate(series.others.values(), 1):
        main.plot(series.grid, curve, **_dashes(place))
    if main.get_yscale() == "log" and (hidden := series.x[series.y <= 0]).size:
        main.plot(
            hidden, np.full(len(hidden), main.get_ylim()[0]), "v", color=ink, markersize=2.6, clip_on=False
        )
    if lower:
        lower.plot(series.x[usual], series.pulls[usual], **dots)
    for axes, values in ((main, series.y), (lower, series.pulls)):
        if axes is None or not series.outliers.any():
            continue
        at_edge = np.clip(values[series.outliers], *axes.get_ylim())
        axes.plot(
            series.x[series.outliers], at_edge, "x", color=theme.RED, markersize=4, clip_on=False, zorder=5
        )


def _legend(main: Axes, plot: FitPlot) -> None:
    good, first = plot.goodness, plot.series[0]
    entries: list[tuple[Any, str]] = []
    if not first.label:
        entries += [(main.containers[-1], "Data"), (Line2D([], [], color=theme.BLUE, linewidth=0.9), "Fit")]
        shades = np.cumsum([_BAND_OPACITY[level] for level in first.bands])
        patches = [Patch(color=theme.BLUE, alpha=shade, linewidth=0) for shade in shades]
        entries += [
            (patch, plot.band_label(level)) for patch, level in zip(patches, first.bands, strict=True)
        ][::-1]
    elif len(plot.series) <= _MOST_IN_LEGEND:
        entries += [
            (bars, _text(each.label))
            for bars, each in zip(main.containers[-len(plot.series) :], plot.series, strict=True)
        ]
    entries += [
        (Line2D([], [], **_dashes(place)), _text(title)) for place, title in enumerate(first.others, 1)
    ]
    if good.outliers.any():
        entries.append(
            (Line2D([], [], marker="x", linestyle="", color=theme.RED, markersize=4), plot.outlier_label)
        )
    test = None if good.chi2 is None else rf"$\chi^2/\mathrm{{ndf}} = {chi2_text(good.chi2)}/{good.ndf}$"
    if entries or test:
        handles, labels = [handle for handle, _ in entries], [label for _, label in entries]
        main.legend(
            handles, labels, title=test, frameon=False, handlelength=1.4, labelspacing=0.3, alignment="left"
        )


def _title(main: Axes, plot: FitPlot) -> None:
    """A figure travels without its table, so it carries the gravest warning itself."""
    said = [
        *FitVerdict(plot.goodness).warnings[:1],
        *["Other variables are at their medians."] * bool(plot.held),
    ]
    if said:
        lines = textwrap.wrap(" ".join(said), _TITLE_WIDTH, max_lines=4, placeholder=" …")
        main.set_title("\n".join(map(_text, lines)), fontsize=6.5, loc="left", pad=3)


def _text(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).replace("$", r"\$")


def _label(dataset: Dataset, column: str) -> str:
    """Return a column's name as a symbol if it is a simple one, with its unit."""
    name, unit = split_name(column)[0], dataset.units.get(column)
    symbol = symbol_latex(name) if unit or name == column else None
    if symbol is None or "\\" in (unit or ""):
        return _text(dataset.label(column))
    return f"${symbol}$" + (f" [{_text(unit)}]" if unit else "")


def check_labels(*labels: str | None) -> None:
    for label in labels:
        for line in label.splitlines() if label and label.count("$") > 1 else ():
            try:
                with _STYLING:
                    MathTextParser("path").parse(line)
            except (ValueError, RecursionError):
                raise InputError(
                    f'The mathematics between the dollar signs of "{line[:100]}" cannot be read.'
                ) from None
