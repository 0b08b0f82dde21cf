"""Users' text kept as text, and numbers with sensible digits."""

import html
import math
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from symlab.expression.printing.rounding import value_with_error

if TYPE_CHECKING:
    import pandas as pd

    from symlab.tables.dataset import Dataset


def code(text: str) -> str:
    """Return a name for anywhere that Streamlit reads Markdown."""
    text = " ".join(text.splitlines())
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def plain(text: str) -> str:
    """Return a sentence that may hold users' text, for anywhere that Streamlit reads Markdown."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)
    # Streamlit finds :emoji:, :material/icon: and arrows after the escapes are gone, so break those up.
    return re.sub(r"(?<=\\:)(?=[^\s:]+:)|(?<=\\[-<>~])(?=\\[-=>])", "\u2060", escaped)


def without_options(message: str) -> str:
    """Return a message without the command line's options, for a page, which has a control for each."""
    return re.sub(r" \(--[^()]*\)", "", message)


def in_figure(text: str) -> str:
    """Return text for a Plotly title, legend or hover label."""
    return html.escape(text, quote=False).replace("$", "&#36;").replace("%{", "&#37;{")


def html_table(table: "pd.DataFrame") -> str:
    """Return a table as HTML, with every cell escaped."""
    table = table.replace(r"[\n\r\t]", " ", regex=True)  # pandas would spell these out with backslashes.
    cells = table.to_html(index=False, border=0, na_rep="", float_format=lambda value: f"{value:.4g}")
    return f'<div class="text-table">{cells}</div>'


def axis_title(dataset: "Dataset", column: str, prefix: str = "") -> str:
    """Return a column's name with its unit, for Plotly."""
    return in_figure(f"{prefix} {dataset.label(column)}".strip())


def number(value: float | None, unit: str = "", digits: int = 3) -> str:
    """Return a figure to `digits` significant ones, with trailing zeros, or "undefined"."""
    if value is None or not math.isfinite(value):
        return "undefined"
    if 0 < abs(value) < 1e-3:
        return f"{value:.{digits - 1}e} {unit}".strip()
    whole = 10 ** (digits - 1) <= abs(value) < 1e6
    text = f"{value:.0f}" if whole or value == 0 else f"{value:#.{digits}g}".rstrip(".")
    return f"{text} {unit}".strip()


def metric_text(name: str, value: float | None, unit: str = "") -> str:
    """Return R² to four decimals, or an error to three figures with its unit."""
    if name == "nll" and value is not None and abs(value) < 1e3:
        return f"{value:.3f}"
    if name == "r2":
        return f"{value:.4f}" if value is not None and value > -100 else number(value)
    return number(value, unit)


def mean_and_spread(name: str, values: Sequence[float | None]) -> str:
    """Return a metric's mean ± σ over folds or equations."""
    defined = np.array([value for value in values if value is not None])
    if not 0 < len(defined) == len(values):
        return "undefined"
    if len(defined) == 1:
        return metric_text(name, defined[0])
    with np.errstate(over="ignore"):
        mean, spread = metric_text(name, defined.mean()), defined.std()
    if "e" in mean or spread > 1e6:
        return f"{mean} ± {number(spread, digits=2)}"
    return f"{mean} ± {spread:.{len(mean.partition('.')[2])}f}"


def with_error(value: float, error: float | None) -> str:
    """Return value ± error, both to the decimal place of the error's second figure."""
    if not (error and math.isfinite(error) and math.isfinite(value)):
        return number(value)
    return value_with_error(value, error)


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
