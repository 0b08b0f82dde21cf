"""Mutations that bring something new into a form.

Each opens a hole, a term of weight 0. The slope of that weight tells how anything put there would move the
result, so a few matrix products score hundreds of atoms, and only a good one is fitted.
"""

import math
from collections.abc import Sequence

import numpy as np

from symlab.engine.refined.linearisation import Projection
from symlab.engine.refined.mutations.monomials import Arguments, Atoms, Monomials
from symlab.engine.refined.mutations.shapes import (
    Shape,
    Signal,
    half_waves,
    periodicity,
    periodogram_peaks,
    shape,
    shapes,
    slow_waves,
)
from symlab.engine.refined.mutations.sites import NUDGE, Chooser, Site
from symlab.engine.refined.rows import Rows
from symlab.engine.refined.tuning import BREEDING
from symlab.expression.forms import (
    Call,
    Factor,
    Product,
    Sum,
    Term,
    alone,
    bracket,
    call,
    inputs,
    is_round,
    replaced,
    sums,
    with_sum,
    without,
)
from symlab.fitting.tape import FormTape

_HOLE = Term(0.0)
_SLICES = 8
_SIMPLEST_ARGUMENTS, _ARGUMENTS_AT_ONCE = 32, 10
# The last two are fitted.
_CORRECTION_POWERS = (1.0, -1.0, -1.0, -1.0, -0.5, 0.5, 2.0, -2.0, 3.3, -3.3)
_FEW_ROWS, _SHAPES_ON_FEW_ROWS, _SHAPES_ON_MANY_ROWS = 512, 5, 3


class Growth:
    """A mutation that does not apply returns its form as it is.

    If it `is_greedy`, it looks at more atoms, takes the best, and gives up unless that promises to match the parent.
    That suits a long approximation, whose linearisation can be trusted.
    """

    def __init__(self, rows: Rows, choose: Chooser, is_greedy: bool = False) -> None:
        self._is_greedy = is_greedy
        self._rows, self._monomials, self._choose = rows, rows.tool(Monomials), choose
        self._grammar = rows.grammar
        self._shapes = shapes(self._grammar.functions, self._grammar.definitions)
        self._arguments = rows.tool(Arguments)
        self._shapes_at_once = _SHAPES_ON_FEW_ROWS if rows.count <= _FEW_ROWS else _SHAPES_ON_MANY_ROWS
        self._least_share = min(2 * BREEDING.least_promise / rows.count, BREEDING.promising_share)

    def add_shape(self, form: Sum, chosen: Shape, inner: Sum) -> Sum:
        """Add a term that is this shape of `inner`."""
        return self._fill((*form, _HOLE), inner, shapes=[chosen])

    def add_term(self, form: Sum) -> Sum:
        """Add a term to one of the sums."""
        path, inside = ((), form) if self._choose.chance(0.4) else self._choose.pick(list(sums(form)))
        return self._fill(with_sum(form, path, (*inside, _HOLE)))

    def add_related_term(self, form: Sum) -> Sum:
        """Add a term that shares factors with one that is there."""
        site = self._choose.site(form)
        shared = site.term.factors if self._choose.chance(0.5) else self._choose.split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, shared)))

    def add_repeated_call(self, form: Sum) -> Sum:
        """Add a term that has one more of the form's own calls than a term that is there. Laws reuse their parts."""
        calls = [
            base
            for _, inside in sums(form)
            for term in inside
            for base, _ in term.factors
            if isinstance(base, Call)
        ]
        if not calls:
            return self.add_related_term(form)
        site = self._choose.site(form)
        shared = site.term.factors if self._choose.chance(0.6) else self._choose.split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, (*shared, Factor(self._choose.pick(calls))))))

    def add_modulated_term(self, form: Sum) -> Sum:
        """Add a monomial times a shape, where neither would help without the other."""
        path, inside = ((), form) if self._choose.chance(0.5) else self._choose.pick(list(sums(form)))
        tape = FormTape(with_sum(form, path, (*inside, _HOLE)))
        residuals, slopes = tape.linearise(self._rows.cost)
        reach = slopes[tape.constants[tape.free] == 0][0]
        inner = alone(*self._monomials.draw(self._choose.rng))
        # The best monomial is the one that explains most when it may have a weight for each slice of `inner`.
        ranks = self._rows.values(inner).argsort(kind="stable").argsort()
        slices = ((ranks * _SLICES // len(ranks) == np.arange(_SLICES)[:, None]) * reach).astype(np.float32)
        batch = self._monomials.draw_batch(self._choose.rng)
        overlaps = batch.values @ (slices * residuals.astype(np.float32)).T
        gains = (overlaps**2 / (batch.squares @ slices.T**2)).sum(axis=1)
        hole = Term(0.0, batch.atom(self._choose.good(np.nan_to_num(gains, posinf=0.0))))
        return self._fill(with_sum(form, path, (*inside, hole)), inner)

    def swap_factors(self, form: Sum) -> Sum:
        """Exchange some of a term's factors for others."""
        site = self._choose.site(form)
        kept = site.term.factors if self._choose.chance(0.3) else self._choose.split(site.term.factors)[0]
        return self._fill(site.put(site.term, Term(0.0, kept)), leaving=site.term)

    def replace_call(self, form: Sum) -> Sum:
        """Replace a call or a fitted power, with all else that its term says about the same inputs, by one shape."""
        targets = [
            (Site(form, path, without(inside, index), term), factor)
            for path, inside in sums(form)
            for index, term in enumerate(inside)
            for factor in term.factors
            if isinstance(factor.base, Call) or not is_round(factor.exponent)
        ]
        if not targets:
            return form
        site, target = self._choose.pick(
            [pair for pair in targets if not pair[0].path or self._choose.chance(0.3)] or targets
        )
        columns = set(inputs(alone(target))) if self._choose.chance(0.7) else set()
        kept = tuple(f for f in site.term.factors if f is not target and not set(inputs(alone(f))) <= columns)
        products = [term.factors for _, inside in sums(alone(target)) for term in inside]
        monomials = [
            tuple(Factor(b, float(round(p) or 1)) for b, p in f if isinstance(b, int)) for f in products
        ]
        inner = alone(*self._choose.pick([monomial for monomial in monomials if monomial] or [()]))
        if self._choose.chance(0.3):
            inner = alone(*(Factor(base, math.copysign(1.0, power)) for base, power in inner[0].factors))
        offset = (Term(NUDGE, kept),) * self._choose.chance(0.3)
        return self._fill(
            site.put(*offset, site.term, Term(0.0, kept)), inner * self._choose.chance(0.75), site.term
        )

    def replace_series(self, form: Sum) -> Sum:
        """Replace all that a sum says about one input, beside the same other factors, by one shape of it.

        A few powers mimic a function too well for any one of them to be worth replacing.
        """
        path, inside = self._choose.pick(list(sums(form)))
        if not (columns := inputs(inside)):
            return form
        column = self._choose.pick(columns)
        series: dict[Product, list[Term]] = {}
        for term in inside:
            own = tuple(factor for factor in term.factors if column in inputs(alone(factor)))
            kept = tuple(factor for factor in term.factors if factor not in own)
            series.setdefault(kept, []).append(Term(term.weight, own))
        kept = self._choose.pick([kept for kept, terms in series.items() if inputs(tuple(terms))])
        leaving = Term(1.0, (*kept, bracket(tuple(series.pop(kept)))))
        others = [Term(w, (*shared, *own)) for shared, terms in series.items() for w, own in terms]
        opened = with_sum(form, path, (*others, Term(NUDGE, kept), leaving, Term(0.0, kept)))
        wave = self._choose.chance(0.5) and shape("sin(u)", slow_waves, self._grammar.functions)
        return self._fill(opened, alone(Factor(column)), leaving, [wave] if wave else [])

    def wrap_in_function(self, form: Sum) -> Sum:
        """Put some of a term's factors inside a function, or give their argument another function."""
        site = self._choose.site(form, bundle=0.3)
        kept, inner = self._choose.split(site.term.factors)
        inside = alone(*inner)
        if len(inner) == 1 and isinstance(inner[0].base, Call) and self._choose.chance(0.8):
            inside = tuple(term for term in inner[0].base.arguments[0] if term.factors)
        if not inner:
            return form
        offset = (Term(NUDGE, kept),) * self._choose.chance(0.4)
        return self._fill(site.put(*offset, site.term, Term(0.0, kept)), inside, site.term)

    def multiply_by_correction(self, form: Sum) -> Sum:
        """Multiply a term by a power of (1 + something), or by an exponential."""
        site = self._choose.site(form, bundle=0.3)
        correction = bracket((Term(1.0), _HOLE), self._choose.pick(_CORRECTION_POWERS))
        if "exp" in self._grammar.functions and self._choose.chance(0.2):
            correction = call("exp", (_HOLE,))
        return self._fill(site.with_factors((*site.term.factors, correction)))

    def add_wave(self, form: Sum) -> Sum:
        """Multiply a term by a wave, or add one to it, of whichever simple argument the residuals oscillate in most."""
        site, functions = self._choose.site(form, bundle=0.3), self._grammar.functions
        opened = site.put(site.term, Term(0.0, site.term.factors if self._choose.chance(0.7) else ()))
        tape = FormTape(opened)
        residuals, slopes = tape.linearise(self._rows.cost)
        reach = slopes[tape.constants[tape.free] == 0][0]
        arguments = (
            self._arguments.forms[:_SIMPLEST_ARGUMENTS] + self._arguments.forms[-_SIMPLEST_ARGUMENTS // 4 :]
        )
        inner = max(
            dict.fromkeys(self._choose.pick(arguments) for _ in range(_ARGUMENTS_AT_ONCE)),
            key=lambda inner: periodicity(Signal(self._rows.values(inner), residuals * reach, reach * reach)),
        )
        if self._choose.chance(0.5) and (squared := shape("sin(u)**2", half_waves, functions)):
            return self._fill(opened, inner, site.term, [squared])
        wave = shape("sin(u)", periodogram_peaks, functions)
        return self._fill(opened, inner, shapes=[wave]) if wave else form

    def vary_argument(self, form: Sum) -> Sum:
        """Let a constant argument of a user's function depend on the inputs."""
        constants = [(path, inside) for path, inside in sums(form) if path and not inputs(inside)]
        if not constants:
            return self.add_term(form)
        path, inside = self._choose.pick(constants)
        return self._fill(with_sum(form, path, (*inside, _HOLE)))

    def shift_factor(self, form: Sum) -> Sum:
        """Turn a factor x into (x + something)."""
        if not (picked := self._choose.factor(form)):
            return form
        site, index, (base, exponent) = picked
        inner = self._choose.pick((1.0, 1.0, 2.0, exponent))
        shifted = bracket((*alone(Factor(base, inner)), _HOLE), exponent / inner)
        return self._fill(site.with_factors(replaced(site.term.factors, index, shifted)))

    def _candidates(self, form: Sum, inner: Sum, projection: Projection, chosen: list[Shape]) -> list[Atoms]:
        """Return atoms to try: shapes of `inner`, or else monomials or shapes of a likely argument."""
        choose, left, reach = self._choose, projection.left, projection.reach
        if not self._shapes or (not inner and choose.chance(0.5)):
            return [self._monomials.draw_batch(choose.rng) for _ in range(3 if self._is_greedy else 1)]
        if not inner and choose.chance(0.25):
            inner = alone(*choose.split(choose.site(form, bundle=0.3).term.factors)[1])
        elif not inner and choose.chance(0.25):
            inner = alone(*self._monomials.draw(choose.rng))
        elif not inner:
            inner = self._arguments.forms[choose.good(self._arguments.gains(left, reach))]
        signal = Signal(self._rows.values(inner), left * reach, reach * reach)
        chosen = chosen or list(
            {id(s): s for s in (choose.pick(self._shapes) for _ in range(self._shapes_at_once))}.values()
        )
        return [each.atoms(inner, signal.x, *each.grid(signal, choose.rng)) for each in chosen]

    def _fill(
        self, form: Sum, inner: Sum = (), leaving: Term | None = None, shapes: Sequence[Shape] = ()
    ) -> Sum:
        """Put one of the best atoms in the form's hole. `leaving`, the term before the hole, makes way."""
        tape, cost = FormTape(form), self._rows.cost
        hole = int(np.flatnonzero(tape.free & (tape.constants == 0))[0])
        first = hole - (_constants_of(leaving) if leaving else 0)
        if self._rows.scales.standard and self._choose.chance(0.6):
            tape.hold_ones().free[first] = True
        residuals, slopes = tape.linearise(cost)
        free = np.flatnonzero(tape.free)
        staying = (free < first) | (free > hole)
        before = residuals @ residuals
        if leaving:
            residuals = residuals + leaving.weight * slopes[free.searchsorted(first)]
        projection = Projection(residuals, slopes[staying], slopes[free.searchsorted(hole)])

        batches = self._candidates(form, inner, projection, list(shapes))
        gains = np.concatenate([projection.gains(batch.values, batch.squares) for batch in batches])
        row = best = int(gains.argmax()) if shapes else self._choose.good(gains)
        if (
            self._is_greedy
            and (1 - gains[best]) * (projection.left @ projection.left)
            > (1 + BREEDING.temperature * 2) * before
        ):
            raise ArithmeticError("no atom makes up for what leaves")
        for batch in batches:
            if row < len(batch.values):
                break
            row -= len(batch.values)
        if not (leaving or shapes) and gains[best] < self._least_share:
            raise ArithmeticError("no atom is worth fitting")
        atom, (weight, step) = batch.atom(row), projection.step(batch.values[row])

        # The step is right to first order only, and a long one may leave an operator's domain.
        moving = free[staying]
        start = tape.constants[moving]
        tried: list[tuple[float, int, Sum]] = []
        for length in (1.0, 0.3, 0.03):
            tape.constants[moving] = start + length * step
            child = _plug(tape.form, weight if leaving else length * weight, atom, bool(leaving))
            if leaving:
                return child
            tried.append((FormTape(child).misfit(cost), len(tried), child))
            if tried[-1][0] < residuals @ residuals:
                break
        return min(tried)[2]


def _constants_of(term: Term) -> int:
    """Return how many weights and exponents a term has."""
    return sum(1 + len(each.factors) for _, inside in sums((term,)) for each in inside)


def _plug(form: Sum, weight: float, atom: Product, replacing: bool) -> Sum:
    """Give the hole, which is the last term of its sum, a weight and an atom."""
    path, inside = next((path, inside) for path, inside in sums(form) if inside and not inside[-1].weight)
    return with_sum(form, path, (*inside[: -1 - replacing], Term(weight, inside[-1].factors + atom)))
