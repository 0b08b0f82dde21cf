"""Peaks on a background, as the line shapes that a physicist would try."""

from contextlib import suppress

import numpy as np

from symlab.engine.refined.candidate import FAILURES, Candidate
from symlab.engine.refined.fitter import refitted
from symlab.engine.refined.line_shapes import allowed_shapes, peak
from symlab.engine.refined.loop import SearchLoop
from symlab.engine.refined.proposer import OpeningProposer
from symlab.engine.refined.rows import Rows
from symlab.expression.forms import Factor, Sum, Term, call
from symlab.fitting.formulas.shape_starts import bumps_in
from symlab.fitting.tape import FormTape

# Where each shape's further arguments start. Lengths are in units of the bump's width, and a tail may lie either side.
_STARTS: dict[str, list[tuple[float, ...]]] = {
    "gauss": [(1.0,)],
    "lorentz": [(1.0,)],
    "voigt": [(0.7, 0.5)],
    "emg": [(0.6, 1.0), (0.6, -1.0)],
    "landau": [(0.5,)],
    "crystalball": [(1.0, 1.2, 3.0), (1.0, -1.2, 3.0)],
}
_MOST_PEAKS, _FEWEST_ROWS = 4, 20
# A bump is a peak if a Gaussian there takes this share off the error, and is narrower than this share of the range.
_LEAST_GAIN, _WIDEST = 0.2, 0.2


class Peaks(OpeningProposer):
    """Adds a Gaussian where the rows stand out most from a background. If that is a peak, it tries the other shapes."""

    name = "peaks"

    def open(self, search: SearchLoop) -> None:
        rows, names = search.rows.origins[-1], allowed_shapes(search.rows.grammar)
        if (
            len(rows.ranked) != 1
            or rows.count < _FEWEST_ROWS
            or "gauss" not in names
            or search.hall.leader.is_exact
        ):
            return
        x, level = Factor(int(rows.ranked[0])), float(np.quantile(rows.y, 0.3)) or 0.1
        decay = call("exp", (Term(-1 / np.ptp(rows.X[:, x.base]), (x,)),))
        backgrounds = [(), (Term(level),), (Term(level), Term(0.01, (x,))), (Term(level, (decay,)),)]
        for form in backgrounds[: 3 + ("exp" in rows.grammar.functions)]:
            with suppress(*FAILURES):
                last = refitted(form or backgrounds[1], rows, 1)
                form = form and last.form
                for _ in range(_MOST_PEAKS):
                    if not (grown := _with_a_peak(search, rows, form, last.error, names)):
                        break
                    last, form = grown, grown.form


def _with_a_peak(
    search: SearchLoop, rows: Rows, form: Sum, error: float, names: list[str]
) -> Candidate | None:
    column = int(rows.ranked[0])
    x, left = rows.X[:, column], rows.y - (rows.values(form)[: rows.count] if form else 0)
    places, widths, strengths = bumps_in(x, left * np.minimum(rows.weights / np.median(rows.weights), 3))
    place, width = places[strengths.argmax()], widths[strengths.argmax()]
    area, wanted, found = 2.5 * width * left[np.abs(x - place) <= width].mean(), (1 - _LEAST_GAIN) * error, []
    for name in names:
        for start in _STARTS[name]:
            lengths = 1 if name == "crystalball" else 2
            term = peak(
                area, name, column, place, *(width * each for each in start[:lengths]), *start[lengths:]
            )
            fitted = refitted((*form, term), rows, 1)
            found.append(search.offer(fitted.form, rows=rows, wanted=wanted, as_written=True))
            if name == "gauss":
                # The other shapes start from the Gaussian's fit.
                tape = FormTape(fitted.form[-1:])
                area, _, place, width = tape.constants[tape.free]
                if not (
                    fitted.error < wanted and 0 < width < _WIDEST * np.ptp(x) and x.min() < place < x.max()
                ):
                    return None
    return min(filter(None, found), key=lambda candidate: candidate.score, default=None)
