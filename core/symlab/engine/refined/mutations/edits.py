"""Moves that rework what a form already has."""

from symlab.engine.refined.mutations.sites import HAIR, Dice
from symlab.engine.refined.sample import Sample
from symlab.engine.refined.tape import values
from symlab.expression.algebra import cleared, completed_square, contents, factored, multiplied_out
from symlab.expression.forms import (
    Call,
    Factor,
    Sum,
    Term,
    alone,
    bracket,
    is_round,
    replaced,
    scaled,
    sums,
    with_sum,
    without,
)


class Edits:
    """A move that does not apply returns its form as it is."""

    def __init__(self, sample: Sample, dice: Dice) -> None:
        self._sample, self._grammar, self._dice = sample, sample.units.grammar, dice
        self.shortening = (self.drop, self.straighten, self.factorise, self.rebalance, self.complete)
        # Each move is listed in proportion to how often it is tried.
        self.moves = (*self.shortening, self.drop, self.relax, self.relax, self.bump, self.shake)

    def drop(self, form: Sum) -> Sum:
        """Remove a term or a factor."""
        site = self._dice.site(form)
        if not site.term.factors or (site.others and self._dice.chance(0.4)):
            return site.put()
        index = self._dice.pick(range(len(site.term.factors)))
        typical = float(values(alone(site.term.factors[index]), self._sample.plain).mean())
        return site.put(Term(site.term.weight * typical, without(site.term.factors, index)))

    def straighten(self, form: Sum) -> Sum:
        """Replace a function by the straight line through its values."""
        site = self._dice.site(form)
        calls = [factor for factor in site.term.factors if isinstance(factor.base, Call)]
        if not calls:
            return form
        factor = self._dice.pick(calls)
        assert isinstance(factor.base, Call)
        argument = self._dice.pick(factor.base.arguments)
        x, y = values(argument, self._sample.plain), values(alone(factor), self._sample.plain)
        slope = float((x - x.mean()) @ y / x.var() / len(x))
        line = bracket((*scaled(argument, slope), Term(float(y.mean() - slope * x.mean()))))
        return site.with_factors(tuple(line if other is factor else other for other in site.term.factors))

    def factorise(self, form: Sum) -> Sum:
        """Take factors of one term out of all the terms that have one of them, or out of the whole sum."""
        site = self._dice.site(form)
        if not (site.term.factors and site.others):
            return form
        base, everything = self._dice.pick(site.term.factors).base, self._dice.chance(0.4)
        sharing = [term for term in site.others if everything or base in dict(term.factors)]
        common = self._dice.split(site.term.factors)[1] if self._dice.chance(0.3) else site.term.factors
        if self._dice.chance(0.7):
            common = tuple(f for f in common if all(f.base in dict(term.factors) for term in sharing))
        rest = tuple(term for term in site.others if term not in sharing)
        return with_sum(form, site.path, (*rest, factored((site.term, *sharing), common)))

    def rebalance(self, form: Sum) -> Sum:
        """Multiply a bracket out, or move a factor of one of its terms outside it."""
        site = self._dice.site(form)
        brackets = [index for index, factor in enumerate(site.term.factors) if contents(factor)]
        if not brackets:
            return form
        if self._dice.chance(0.25):
            return site.with_factors(tuple(map(cleared, site.term.factors)))
        index = self._dice.pick(brackets)
        factor = site.term.factors[index]
        if factor.exponent in (1, 2) and self._dice.chance(0.5):
            return site.put(*multiplied_out(site.term, index))
        common = self._dice.pick(contents(factor)).factors
        common = common if self._dice.chance(0.5) else self._dice.split(common)[1]
        moved = bracket((factored(contents(factor), common),), factor.exponent)
        return site.with_factors(replaced(site.term.factors, index, moved))

    def complete(self, form: Sum) -> Sum:
        """Complete the square on a term and one that shares a factor with it."""
        site = self._dice.site(form)
        squared = {base for base, exponent in site.term.factors if not exponent % 2}
        crosses = [term for term in site.others if any(base in squared for base, _ in term.factors)]
        if not crosses:
            return form
        cross = self._dice.pick(crosses)
        rest = tuple(term for term in site.others if term is not cross)
        return with_sum(form, site.path, rest + completed_square(site.term, cross))

    def relax(self, form: Sum) -> Sum:
        """Let a term's weight and powers be fitted, those of the positive inputs that it lacks too."""
        site = self._dice.site(form, bundle=0.15)
        factors = tuple(
            Factor(factor.base, factor.exponent + HAIR) if self._can_be_fitted(factor) else factor
            for factor in site.term.factors
        )
        bases = {factor.base for factor in factors}
        absent = [c for c in self._sample.ranked[:8].tolist() if c in self._grammar.positive - bases]
        return site.put(Term(site.term.weight * (1 + HAIR), (*factors, *(Factor(c, HAIR) for c in absent))))

    def bump(self, form: Sum) -> Sum:
        """Change one power."""
        if not (picked := self._dice.factor(form)):
            return form
        site, index, (base, exponent) = picked
        power = self._dice.pick((exponent + 1, exponent - 1, exponent + 0.5, exponent - 0.5, -exponent))
        return site.with_factors(replaced(site.term.factors, index, Factor(base, power)))

    def shake(self, form: Sum) -> Sum:
        """Move the weights of an inner sum, to leave a local minimum."""
        path, inside = self._dice.pick(list(sums(form)))
        width = self._dice.pick((0.1, 0.5, 1.0))
        shaken = tuple(Term(weight * self._dice.rng.normal(1, width), factors) for weight, factors in inside)
        return with_sum(form, path, shaken) if path else form

    def cross(self, form: Sum, donor: Sum) -> Sum:
        """Add a term of another form, or multiply a term by one of its factors."""
        given = self._dice.pick(donor)
        if given.factors and self._dice.chance(0.3):
            site = self._dice.site(form, bundle=0.3)
            return site.with_factors((*site.term.factors, self._dice.pick(given.factors)))
        return form + scaled((given,), 0.1)

    def _can_be_fitted(self, factor: Factor) -> bool:
        if isinstance(factor.base, Call):
            return (
                is_round(factor.exponent) and values(alone(Factor(factor.base)), self._sample.plain).min() > 0
            )
        return is_round(factor.exponent) and factor.base in self._grammar.positive
