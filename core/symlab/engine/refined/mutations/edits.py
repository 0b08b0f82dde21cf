"""Mutations that rework what a form already has."""

from symlab.engine.refined.mutations.sites import NUDGE, Chooser
from symlab.engine.refined.mutations.substitution import FUNCTIONS, substitutions
from symlab.engine.refined.rows import Rows
from symlab.expression.algebra import cleared, completed_square, contents, factored, multiplied_out
from symlab.expression.forms import (
    BRACKET,
    Call,
    Factor,
    Sum,
    Term,
    alone,
    bracket,
    inputs,
    is_round,
    replaced,
    scaled,
    sums,
    with_sum,
    without,
)
from symlab.fitting.multistart import Curves
from symlab.fitting.tape import FormTape

_STARTS, _ROWS_FOR_STARTS, _MOST_INPUTS_SUBSTITUTED = 32, 128, 14


class Edits:
    """A mutation that does not apply returns its form as it is."""

    def __init__(self, rows: Rows, choose: Chooser) -> None:
        self._rows, self._grammar, self._choose = rows, rows.grammar, choose
        self.shortening = (
            self.drop,
            self.linearise_call,
            self.factorise,
            self.rebalance,
            self.complete_square,
            self.free_powers,
        )

    def drop(self, form: Sum) -> Sum:
        """Remove a term or a factor."""
        site = self._choose.site(form)
        if not site.term.factors or (site.others and self._choose.chance(0.4)):
            return site.put()
        index = self._choose.pick(range(len(site.term.factors)))
        typical = float(self._rows.values(alone(site.term.factors[index])).mean())
        return site.put(Term(site.term.weight * typical, without(site.term.factors, index)))

    def linearise_call(self, form: Sum) -> Sum:
        """Replace a function, or a power of one, by the straight line through its values."""
        site = self._choose.site(form)
        calls = [factor for factor in site.term.factors if isinstance(factor.base, Call)]
        if not calls:
            return form
        factor = self._choose.pick(calls)
        assert isinstance(factor.base, Call)
        argument = self._choose.pick(factor.base.arguments)
        power = factor.exponent if self._choose.chance(0.5) else 1.0
        x, y = (
            self._rows.values(argument),
            self._rows.values(alone(Factor(factor.base, factor.exponent / power))),
        )
        slope = float((x - x.mean()) @ y / x.var() / len(x))
        line = bracket((*scaled(argument, slope), Term(float(y.mean() - slope * x.mean()))), power)
        return site.with_factors(tuple(line if other is factor else other for other in site.term.factors))

    def factorise(self, form: Sum) -> Sum:
        """Take factors of one term out of all the terms that have one of them, or out of the whole sum."""
        site = self._choose.site(form)
        if not (site.term.factors and site.others):
            return form
        base, everything = self._choose.pick(site.term.factors).base, self._choose.chance(0.4)
        sharing = [term for term in site.others if everything or base in dict(term.factors)]
        common = self._choose.split(site.term.factors)[1] if self._choose.chance(0.3) else site.term.factors
        if self._choose.chance(0.7):
            common = tuple(f for f in common if all(f.base in dict(term.factors) for term in sharing))
        rest = tuple(term for term in site.others if term not in sharing)
        return with_sum(form, site.path, (*rest, factored((site.term, *sharing), common)))

    def rebalance(self, form: Sum) -> Sum:
        """Multiply a bracket out, or move a factor of one of its terms outside it."""
        site = self._choose.site(form)
        brackets = [index for index, factor in enumerate(site.term.factors) if contents(factor)]
        if not brackets:
            return form
        if self._choose.chance(0.25):
            return site.with_factors(tuple(map(cleared, site.term.factors)))
        index = self._choose.pick(brackets)
        factor = site.term.factors[index]
        if factor.exponent in (1, 2) and self._choose.chance(0.5):
            return site.put(*multiplied_out(site.term, index))
        common = self._choose.pick(contents(factor)).factors
        common = common if self._choose.chance(0.5) else self._choose.split(common)[1]
        moved = bracket((factored(contents(factor), common),), factor.exponent)
        return site.with_factors(replaced(site.term.factors, index, moved))

    def complete_square(self, form: Sum) -> Sum:
        """Complete the square on a term and one that shares a factor with it."""
        site = self._choose.site(form)
        squared = {base for base, exponent in site.term.factors if not exponent % 2}
        crosses = [term for term in site.others if any(base in squared for base, _ in term.factors)]
        if not crosses:
            return form
        cross = self._choose.pick(crosses)
        rest = tuple(term for term in site.others if term is not cross)
        return with_sum(form, site.path, rest + completed_square(site.term, cross))

    def free_powers(self, form: Sum) -> Sum:
        """Let a term's weight and powers be fitted, those of the positive inputs that it lacks too."""
        site = self._choose.site(form, bundle=0.15)
        factors = tuple(
            Factor(factor.base, factor.exponent + NUDGE) if self._can_be_fitted(factor) else factor
            for factor in site.term.factors
        )
        bases = {factor.base for factor in factors}
        absent = [c for c in self._rows.ranked[:8].tolist() if c in self._grammar.positive - bases]
        return site.put(Term(site.term.weight * (1 + NUDGE), (*factors, *(Factor(c, NUDGE) for c in absent))))

    def change_power(self, form: Sum) -> Sum:
        """Change one power."""
        if not (picked := self._choose.factor(form)):
            return form
        site, index, (base, exponent) = picked
        power = self._choose.pick((exponent + 1, exponent - 1, exponent + 0.5, exponent - 0.5, -exponent))
        return site.with_factors(replaced(site.term.factors, index, Factor(base, power)))

    def perturb(self, form: Sum) -> Sum:
        """Move the weights of an inner sum, to leave a local minimum."""
        path, inside = self._choose.pick(list(sums(form)))
        width = self._choose.pick((0.1, 0.5, 1.0))
        shaken = tuple(
            Term(weight * self._choose.rng.normal(1, width), factors) for weight, factors in inside
        )
        return with_sum(form, path, shaken) if path else form

    def substitute(self, form: Sum) -> Sum:
        """Replace a part by a·f(b·u + c) + d, at the best of many b and c."""
        if len(inputs(form)) > _MOST_INPUTS_SUBSTITUTED or not (places := list(substitutions(form))):
            return form
        rows, allowed = self._rows, self._grammar.functions | {BRACKET}
        function, few = (
            self._choose.pick([f for f in FUNCTIONS if f.name in allowed]),
            slice(_ROWS_FOR_STARTS),
        )
        curve = Curves(rows.inputs[:, : rows.count].T[few], rows.y[None, few], rows.weights[None, few])
        new, starts = self._choose.pick(places).starts(function, curve.columns, _STARTS, self._choose.rng)
        tape = FormTape(new)
        tape.constants = starts[curve.screen(tape, starts).argmin()]
        return tape.form

    def cross(self, form: Sum, donor: Sum) -> Sum:
        """Add a term of another form, or multiply a term by one of its factors."""
        given = self._choose.pick(donor)
        if given.factors and self._choose.chance(0.3):
            site = self._choose.site(form, bundle=0.3)
            return site.with_factors((*site.term.factors, self._choose.pick(given.factors)))
        return form + scaled((given,), 0.1)

    def _can_be_fitted(self, factor: Factor) -> bool:
        if isinstance(factor.base, Call):
            return is_round(factor.exponent) and self._rows.values(alone(Factor(factor.base))).min() > 0
        return is_round(factor.exponent) and factor.base in self._grammar.positive
