"""What the user knows, read against a table's columns, with the reason if it cannot be used. Loads without Numba."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from symlab.arrays import Floats
from symlab.engine.method import Knowledge, Problem
from symlab.engine.refined.constraints.rules import Rule, RuleSet, nesting, read_domain, read_rule
from symlab.engine.refined.constraints.units.inference import NEGLIGIBLE, infer
from symlab.engine.refined.constraints.units.products import simplest_product
from symlab.engine.refined.constraints.units.quantities import Quantity, in_units_of, quantity, read_constant
from symlab.errors import InputError
from symlab.expression.formula import Formula, Levels, parse_formula
from symlab.expression.operators import Operator
from symlab.expression.parser import parse_definitions
from symlab.expression.printing.text import number_text
from symlab.expression.program import Program, Variable
from symlab.names import quoted

MOST_GROUPS, MOST_HOLES, MOST_CONSTANTS, MOST_TEMPLATE_NODES = 100, 6, 8, 300
FEWEST_ROWS_A_GROUP = 3


@dataclass(frozen=True, eq=False)
class Known:
    """The template's columns are the problem's, then the `constants`. Without a template of the user's it is `?`.

    Each of its holes lists the features that it may use. `group` is the column whose groups share a form. Under the
    rule "units", `dimensions` has a row for each of the template's columns, and `wanted` one for each hole.
    """

    template: Formula
    constants: dict[str, float]
    group: int | None
    rules: RuleSet | None
    # For each column of text, by its index, the labels that its numbers stand for.
    labels: Mapping[int, tuple[str, ...]]
    dimensions: Floats | None = None
    wanted: Floats | None = None

    @property
    def is_bare(self) -> bool:
        """Whether the hole is the whole template."""
        return self.template.program.nodes == 1 and bool(self.template.holes)

    @property
    def constant_columns(self) -> range:
        return range(len(self.template.columns) - len(self.constants), len(self.template.columns))

    @property
    def is_free(self) -> bool:
        """Whether any form will do that obeys the rules."""
        return self.is_bare and self.group is None and self.dimensions is None

    @property
    def naming(self) -> set[int]:
        """The columns by whose groups a parameter may differ."""
        return {*self.template.group_columns, *([] if self.group is None else [self.group])}

    def levels(self, X: Floats) -> Levels:
        """Return the groups that occur among these rows."""

        def label(column: int, number: float) -> str:
            return self.labels[column][int(number)] if column in self.labels else number_text(number)

        return {by: {label(by, n): n for n in np.unique(X[:, by]).tolist()} for by in sorted(self.naming)}

    def inputs(self, X: Floats) -> Floats:
        """Return a problem's rows with a column for each constant."""
        return np.hstack([X, np.tile(list(self.constants.values()), (len(X), 1))])


def read_template(knowledge: Knowledge, columns: Sequence[str], others: Sequence[str] = ()) -> Formula:
    """Return the template over the columns, the physical constants and the `others`, which go by name only.

    A column `t [s]` may be typed as `t`.
    """
    names = [read_constant(text)[0] for text in knowledge.constants]
    if len(names) > MOST_CONSTANTS:
        raise InputError(f"There are {len(names)} constants; the limit is {MOST_CONSTANTS}.")
    if twice := [name for name in names if [*columns, *others, *names].count(name) > 1]:
        raise InputError(
            f'The name of the constant "{twice[0]}" is taken. Give it another, as in "c0 = 3e8 m/s".'
        )
    definitions = parse_definitions(knowledge.definitions)
    return parse_formula(knowledge.template or "?", columns, [*names, *others], definitions, holes=True)


def read_knowledge(problem: Problem, knowledge: Knowledge) -> Known:
    """Return it in terms of the problem's columns, or refuse what no equation could meet."""
    columns, template = problem.columns, read_template(knowledge, problem.columns)
    group = None if knowledge.per_group is None else columns.index(knowledge.per_group)
    naming = {
        *template.group_columns,
        *map(columns.index, problem.labels),
        *([] if group is None else [group]),
    }
    variables = {index for index in template.program.variables if index < len(columns)}
    features = tuple(i for i in range(len(columns)) if i not in naming)
    holes = [tuple(i for i in hole if i < len(columns)) if hole else features for hole in template.holes]
    template, variables = replace(template, holes=tuple(holes)), variables.union(*holes)
    _check_template(template, len(columns))
    for index in naming:
        _check_groups(problem, index, index in variables, index == group)
    if group is not None and set(template.group_columns) - {group}:
        raise InputError(
            f'The form is for each "{columns[group]}", so the template cannot group by another column.'
        )

    listed = [read_rule(text, columns) for text in knowledge.require]
    checked = tuple(rule for rule in listed if rule.kind != "units")
    _check_rules(checked, template, variables, problem)
    domain = read_domain(knowledge.domain, problem.X, columns)
    labels = {columns.index(name): texts for name, texts in problem.labels.items()}
    known = Known(
        template, {}, group, RuleSet(checked, domain) if checked or knowledge.domain else None, labels
    )
    if len(checked) < len(listed):
        return _with_units(known, knowledge, columns, variables)
    if not knowledge.constants:
        return known
    if unused := [
        n for i, n in enumerate(template.columns) if i >= len(columns) and i not in template.used_columns
    ]:
        raise InputError(f"The constant {quoted(unused)} serves only in a template, or with the rule units.")
    given = [(knowledge.units.get(name), f'"{name}"') for name in columns] + [
        (knowledge.target_unit, "the target")
    ]
    return replace(known, constants=_constants(knowledge, [quantity(*pair) for pair in given if pair[0]]))  # type: ignore[arg-type]


def _check_template(template: Formula, inputs: int) -> None:
    if len(template.holes) > MOST_HOLES or template.program.nodes > MOST_TEMPLATE_NODES:
        raise InputError(f"A template may have up to {MOST_HOLES} holes and {MOST_TEMPLATE_NODES} nodes.")
    first = len(template.columns)
    parameters = range(first, first + len(template.unknowns))

    def apply(operator: Operator, *parts: tuple[set[int], bool]) -> tuple[set[int], bool]:
        """Each part is its variables, and whether somewhere it has a function of parameters alone."""
        inside = set().union(*(variables for variables, _ in parts))
        is_idle = bool(inside) and inside <= set(parameters) and (len(inside) > 1 or not operator.symbol)
        return inside, (is_idle and operator.name != "neg") or any(idle for _, idle in parts)

    is_idle = template.program.fold(lambda index: ({index}, False), lambda _: (set(), False), apply)[1]
    if not any(index < inputs for index in template.used_columns) and (is_idle or not template.holes):
        names = quoted(unknown.name for unknown in template.unknowns)
        raise InputError(
            f"The template names no column{f', so {names} would be fitted as parameters' * bool(names)}. "
            f"The features are {quoted(template.columns[:inputs])}."
        )


def _check_groups(problem: Problem, column: int, is_variable: bool, shares_a_form: bool) -> None:
    name, rows = problem.columns[column], np.unique(problem.X[:, column], return_counts=True)[1]
    if is_variable and (shares_a_form or name in problem.labels):
        raise InputError(f'"{name}" names the groups, so the template can use it only as in A[{name}].')
    if len(rows) > MOST_GROUPS:
        raise InputError(
            f'"{name}" has {len(rows):,} groups; at most {MOST_GROUPS} can have parameters of their own.'
        )
    if shares_a_form and len(rows) < 2:
        raise InputError(f'"{name}" has one group, so there is nothing to compare. Search without per-group.')
    if shares_a_form and np.median(rows) < FEWEST_ROWS_A_GROUP:
        raise InputError(
            f'Most groups of "{name}" have under {FEWEST_ROWS_A_GROUP} rows to fit on, which cannot show a curve.'
        )
    if shares_a_form and len(np.unique(np.column_stack([problem.X[:, column], problem.y]), axis=0)) == len(
        rows
    ):
        raise InputError(
            f'The target does not vary within the groups of "{name}", so they have no curves to fit.'
        )


def _check_rules(rules: Sequence[Rule], template: Formula, variables: set[int], problem: Problem) -> None:
    inputs = len(problem.columns)
    leaves = [
        Program.variable(0) if i < inputs else Program.constant(2)
        for i in range(template.program.nodes + len(template.columns))
    ]
    depth = nesting(template.program.substitute(leaves))
    for rule in rules:
        name = problem.columns[rule.number] if rule.kind not in ("nesting", "positive") else None
        if name and rule.number not in variables:
            raise InputError(
                f'The rule "{rule.text}" cannot be met: the equation may not use "{name}" as a variable.'
            )
        if name and rule.kind == "uses" and not np.ptp(problem.X[:, rule.number]):
            raise InputError(f'The rule "{rule.text}" cannot be met: "{name}" has one value on every row.')
        if rule.kind == "increasing" and ("decreasing", rule.number) in [other[:2] for other in rules]:
            raise InputError(f'The equation cannot both increase and decrease with "{name}". Drop one rule.')
        if rule.kind == "nesting" and depth > rule.number:
            raise InputError(f'The rule "{rule.text}" cannot be met: the template itself nests {depth} deep.')
        if rule.kind == "positive" and problem.y.max() < 0:
            raise InputError('The rule "positive" cannot be met: the target is negative on every row.')


def _constants(knowledge: Knowledge, units: Sequence[Quantity]) -> dict[str, float]:
    return {name: in_units_of(value, units) for name, value in map(read_constant, knowledge.constants)}


def _with_units(known: Known, knowledge: Knowledge, columns: Sequence[str], variables: set[int]) -> Known:
    """The template's own parameters and numbers take whatever units it needs, and are plain where they can be."""
    template, used = known.template, [columns[index] for index in sorted(variables)]
    lacking = [f'"{name}"' for name in used if name not in knowledge.units]
    if lacking := lacking + ["the target"] * (knowledge.target_unit is None):
        raise InputError(
            f"The rule units needs a unit for {', '.join(lacking)}. That of a plain number is 1."
        )
    target = quantity(knowledge.target_unit or "", "the target")
    units = [quantity(knowledge.units[name] if name in used else "", f'"{name}"') for name in columns]
    known = replace(known, constants=_constants(knowledge, [*units, target]))
    dimensions = np.array(
        [q.dimension for q in (*units, *(read_constant(t)[1] for t in knowledge.constants))]
    )

    first, holes = len(dimensions) + len(template.unknowns), len(template.holes)
    postfix = template.program.postfix
    typed = [place for place, node in enumerate(postfix) if isinstance(node, float)]
    # Numbers become variables before the holes, which are solved for first.
    marked = Program(
        tuple(
            Variable(first + typed.index(place))
            if place in typed
            else Variable(node.index + len(typed) * (node.index >= first))
            if isinstance(node, Variable)
            else node
            for place, node in enumerate(postfix)
        )
    )
    numbers = {first + k: float(postfix[place]) for k, place in enumerate(typed)}  # type: ignore[arg-type]
    settled: list[Floats | None] = [*dimensions, *[None] * (len(template.unknowns) + len(typed) + holes)]
    if not infer(marked, settled, target.dimension, numbers).is_consistent:
        raise InputError("The template's known part has units that do not agree, whatever fills its holes.")
    for place, hole in enumerate(template.holes, len(settled) - holes):
        powers = infer(marked, settled, target.dimension, numbers).powers[place - len(settled)]
        wanted, among = powers[: len(target.dimension)], [*(hole or ()), *known.constant_columns]
        if simplest_product(dimensions, among, wanted) is None:
            if not (np.abs(powers[len(wanted) :]) > NEGLIGIBLE).any():
                goal = (
                    f"the target's unit, {knowledge.target_unit}"
                    if known.is_bare
                    else "the unit that a hole needs"
                )
                raise InputError(
                    f"No product of {quoted(template.columns[i] for i in among)} has {goal}. "
                    "Name the physical constant that is missing, or drop the rule units."
                )
            wanted = 0 * wanted
        settled[place] = wanted
    return replace(known, dimensions=dimensions, wanted=np.array(settled[len(settled) - holes :]))
