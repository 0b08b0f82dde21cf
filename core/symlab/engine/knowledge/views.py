"""Views of a hole: ordinary problems for `refined`, and the way back from their equations to forms of the columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.knowledge.drafts import form_of
from symlab.engine.knowledge.holes import Targets
from symlab.engine.method import Outcome, Problem, Recipe
from symlab.engine.refined.constraints.units.forms import Completion, factors_of, in_columns
from symlab.engine.refined.constraints.units.products import Basis, Powers, bases, intricacy
from symlab.engine.refined.evolution import RefinedEvolution
from symlab.engine.refined.knowledge import Known
from symlab.errors import InputError
from symlab.expression.algebra import Grammar, simplify
from symlab.expression.forms import Call, Factor, Sum, Term, alone
from symlab.expression.program import Program
from symlab.expression.rewriting import shortest
from symlab.expression.terms import as_program
from symlab.model import Equation

# So many of the simplest bases are tried, and so many of those whose prefix is most like the target.
_SIMPLEST_BASES, _LIKELIEST_BASES = 2, 2
_LONGEST_REWRITTEN = 60
# Besides the pick and its rivals, so many shorter and longer forms of the front are judged.
_SHORTER, _LONGER = 4, 2


def product_program(powers: Powers) -> Program:
    return as_program(alone(*factors_of(powers)))


def likely_bases(known: Known, hole: int, X: Floats, target: Floats | None = None) -> list[Basis]:
    """Return the few bases that are worth a search. Each has a value on every row."""
    assert known.dimensions is not None and known.wanted is not None
    features = [i for i in known.template.holes[hole] or () if np.ptp(X[:, i]) or known.dimensions[i].any()]
    ranks: dict[Basis, tuple[float, float]] = {}
    for prefix, groups in bases(known.dimensions, [*features, *known.constant_columns], known.wanted[hole]):
        # A group and its inverse are the same group.
        upright = (tuple((i, p if group[0][1] > 0 else -p) for i, p in group) for group in groups)
        basis = Basis(prefix, tuple(sorted(group for group in upright if group[0][0] in features)))
        if basis not in ranks:
            sizes = np.array([product_program(each).evaluate(X) for each in (prefix, *basis.groups)])
            if np.isfinite(sizes).all() and sizes[0].any():
                left = np.log(np.abs(sizes[0] / (1.0 if target is None else target)))
                left = left[np.isfinite(left)]
                scatter = float(np.abs(left - np.median(left)).mean()) if len(left) else math.inf
                ranks[basis] = round(sum(map(intricacy, (prefix, *basis.groups))), 6), round(scatter, 6)
    simplest, likeliest = sorted(ranks, key=ranks.__getitem__), sorted(ranks, key=lambda b: ranks[b][::-1])
    return list(dict.fromkeys([*likeliest[:_LIKELIEST_BASES], *simplest[:_SIMPLEST_BASES]]))


@dataclass(eq=False)
class HoleView:
    """`back` turns a form of the view's inputs into one of the columns. `length` is that of its best find."""

    evolution: RefinedEvolution
    grammar: Grammar
    back: Callable[[Sum], Sum]
    length: float = math.inf

    def forms(self, outcome: Outcome, every: bool) -> Iterator[Sum]:
        """Yield the pick, and with `every` its rivals and its neighbours on the front."""
        nodes, front = outcome.equation.nodes, [point.equation for point in outcome.front]
        shorter = [each for each in front if each.nodes < nodes][::-1][:_SHORTER]
        longer = [each for each in front if each.nodes > nodes][:_LONGER]
        for equation in (outcome.equation, *((*outcome.rivals, *shorter, *longer) if every else ())):
            with suppress(ArithmeticError):
                if form := self.back(form_of(equation, self.grammar)):
                    yield form


@dataclass(frozen=True)
class Viewer:
    """Opens views of one hole. `admits` tests a program of the template's columns as its filling."""

    known: Known
    hole: int
    recipe: Recipe
    grammar: Grammar
    admits: Callable[[Program], bool] | None

    def views(
        self, targets: Targets, whole: Problem | None, starts: Sequence[Sum], seed: int
    ) -> list[HoleView]:
        """`whole` is the problem as the user gave it, on the targets' rows, if the hole is all there is."""
        known, views = self.known, []
        if known.dimensions is None:
            return list(filter(None, [self._plain(targets, whole, starts, seed)]))
        chosen = likely_bases(known, self.hole, targets.X, targets.values)
        if chosen and not chosen[0].groups:
            return []
        views = [self._dimensionless(basis, targets, seed) for basis in chosen]
        return list(filter(None, [*views, self._plain(targets, whole, starts, seed)]))

    def _plain(
        self, targets: Targets, whole: Problem | None, starts: Sequence[Sum], seed: int
    ) -> HoleView | None:
        """Under the rule "units", only those of its forms count that the physical constants can make consistent."""
        known, features = self.known, list(self.known.template.holes[self.hole] or ())
        X, names = targets.X[:, features], tuple(known.template.columns[i] for i in features)
        problem = replace(whole, X=X, columns=names) if whole else targets.problem(X, names)
        values = dict(zip(known.constant_columns, known.constants.values(), strict=True))
        leaves = [
            Program.variable(features.index(i)) if i in features else Program.constant(values.get(i, 0.0))
            for i in range(len(known.template.columns))
        ]
        noise = self.recipe.knowledge.noise if whole else None

        def back(form: Sum) -> Sum:
            form = _renumbered(form, features)
            if known.dimensions is None or known.wanted is None:
                return form
            completion = Completion(known.dimensions, list(values), list(values.values()))
            return self._shortest(completion.completed(form, known.wanted[self.hole]))

        begun = [Equation(as_program(form).substitute(leaves), names) for form in starts]
        inputs = list(map(Program.variable, features))
        return self._view(problem, Program.constant(1), inputs, back, begun, seed, noise)

    def _dimensionless(self, basis: Basis, targets: Targets, seed: int) -> HoleView | None:
        prefix, groups = product_program(basis.prefix), list(map(product_program, basis.groups))
        X = np.column_stack([group.evaluate(targets.X) for group in groups])
        problem = targets.over(prefix.evaluate(targets.X)).problem(
            X, tuple(f"π{k}" for k in range(len(groups)))
        )
        return self._view(
            problem, prefix, groups, lambda form: self._shortest(in_columns(form, basis)), (), seed
        )

    def _shortest(self, form: Sum) -> Sum:
        form = simplify(form, self.grammar)
        return shortest(form, self.grammar) if as_program(form).nodes <= _LONGEST_REWRITTEN else form

    def _view(
        self,
        problem: Problem,
        prefix: Program,
        inputs: list[Program],
        back: Callable[[Sum], Sum],
        starts: Sequence[Equation],
        seed: int,
        noise: str | None = None,
    ) -> HoleView | None:
        """Return None if there is nothing to search for, or the numbers are beyond the search's range."""
        if len(problem.y) < 2 or not np.ptp(problem.y) or not inputs:
            return None
        given, admits = self.recipe.knowledge, self.admits
        noise = noise or ("robust" if given.noise == "robust" else "auto")
        recipe = replace(
            self.recipe,
            values={**self.recipe.values, "patience": 1.0},
            knowledge=type(given)(noise, given.definitions),
            admits=admits
            and (lambda e: admits(Program.apply("mul", prefix, e.raw_program().substitute(inputs)))),
        )
        grammar = replace(
            self.grammar, positive=frozenset(np.flatnonzero(problem.X.min(axis=0) > 0).tolist())
        )
        for begun in (tuple(starts), ()):
            with suppress(InputError):
                return HoleView(RefinedEvolution(problem, replace(recipe, starts=begun), seed), grammar, back)
        return None


def _renumbered(form: Sum, columns: Sequence[int]) -> Sum:
    def base_of(base: int | Call) -> int | Call:
        if isinstance(base, Call):
            return Call(base.name, tuple(_renumbered(argument, columns) for argument in base.arguments))
        return columns[base]

    return tuple(
        Term(weight, tuple(Factor(base_of(b), power) for b, power in factors)) for weight, factors in form
    )
