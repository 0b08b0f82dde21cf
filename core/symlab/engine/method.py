"""What a method takes, what it yields, and how it describes its hyperparameters."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from symlab.arrays import Floats, Ints
from symlab.errors import InputError
from symlab.expression.program import Program
from symlab.likelihoods import Measurements
from symlab.model import Equation

if TYPE_CHECKING:
    import pandas as pd

Value = int | float | str

# The `generations` of a fit that only a clock or its stopping criterion ends.
ENDLESS = 10**9

# The remark by which a stored fit is known to be an approximation, so its words cannot change.
NO_NOISE = "The table has no noise, and no short law was found, so this equation is an approximation."

_KINDS_OF_KNOWLEDGE = {
    "template": "a template",
    "per_group": "a form for each group",
    "require": "rules",
    "domain": "a domain",
    "tolerance": "a tolerance",
}


@dataclass(frozen=True)
class Problem:
    """Training rows in raw units, all finite. `groups` numbers each row's group.

    `errors` are as for `Measurements`. Where there are errors, `weights` holds 1/σ² for methods without a likelihood.
    A column of text, which can only name groups, holds each row's place among its `labels`.
    """

    X: Floats
    y: Floats
    columns: tuple[str, ...]
    groups: Ints | None = None
    weights: Floats | None = None
    errors: Floats | None = None
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    is_histogram: bool = False
    is_binomial: bool = False

    @cached_property
    def measurements(self) -> Measurements:
        """The target with its errors or weights, and the inputs by name."""
        inputs = dict(zip(self.columns, self.X.T, strict=True))
        weights = self.weights if self.errors is None else None
        return Measurements(self.y, self.errors, weights, inputs, None, self.is_histogram, self.is_binomial)


@dataclass(frozen=True)
class Hyperparameter:
    """One setting. The type of `default` is its type; `low` and `high` bound what is allowed."""

    name: str
    default: Value
    help: str
    low: float = 0
    high: float = math.inf
    choices: tuple[str, ...] = ()
    advanced: bool = False

    def check(self, value: Any) -> Value:
        """Return `value` in this hyperparameter's type, or explain why it is impossible."""
        if self.choices:
            if value not in self.choices:
                raise InputError(f'{self.name} is "{value}", but must be one of: {", ".join(self.choices)}.')
            return str(value)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f'{self.name} is "{value}", which is not a number.') from None
        if not (math.isfinite(number) and self.low <= number <= self.high):
            allowed = (
                f"at least {self.low:g}" if self.high == math.inf else f"from {self.low:g} to {self.high:g}"
            )
            raise InputError(f"{self.name} is {number:g}, but must be {allowed}.")
        if isinstance(self.default, int) and not number.is_integer():
            raise InputError(f"{self.name} is {number:g}, but must be a whole number.")
        return int(number) if isinstance(self.default, int) else number


@dataclass(frozen=True)
class Knowledge:
    """What the user knows beforehand, as typed. Only a method that `uses_knowledge` takes any.

    `per_group` is the column whose groups share a form. `domain` has a lowest and a highest value for some columns.
    `units`, by column, and `target_unit` serve the rule "units", and `constants` are physical ones, such as "c".
    """

    noise: str = "auto"
    definitions: tuple[str, ...] = ()
    template: str | None = None
    per_group: str | None = None
    require: tuple[str, ...] = ()
    domain: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    constants: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    target_unit: str | None = None
    # The worst relative error that is allowed, if the table is exact and an approximation is wanted.
    tolerance: float | None = None

    @property
    def binds_the_form(self) -> bool:
        """Whether it rules out some equations."""
        return bool(self.template or self.per_group or self.require or self.domain or self.constants)


@dataclass(frozen=True)
class Recipe:
    """Everything but the data and the seed that decides a fit.

    `starts` are equations to begin from. A method may use up to `threads` cores, if its result stays the same.
    `refined` takes further `proposers` from the layers above it, and does without those that are `switched_off`.
    """

    method: str
    values: Mapping[str, Any]
    functions: tuple[str, ...]
    starts: tuple[Equation, ...] = ()
    threads: int = 1
    knowledge: Knowledge = Knowledge()
    proposers: tuple[Callable[[], Any], ...] = ()
    switched_off: frozenset[str] = frozenset()


@dataclass(frozen=True)
class FrontPoint:
    """The best equation of its size, with its training error in the method's own measure."""

    equation: Equation
    error: float
    # The nats that it takes to describe the equation and its residuals, beyond those of the one that was picked.
    excess_length: float | None = None


# By rising nodes and falling error.
Front = tuple[FrontPoint, ...]


class FrontTable(tuple):
    """A front as users get it: a tuple of its points, which prints as a table."""

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each point, with its nodes, its training error and its formula."""
        import pandas as pd

        measure = "error" if self and isinstance(self[0], FrontPoint) else "rmse"
        rows = [(point.equation.nodes, getattr(point, measure), point.equation.formula(4)) for point in self]
        return pd.DataFrame(rows, columns=["nodes", measure, "equation"])

    def __repr__(self) -> str:
        lines = (
            f"{nodes:>5}  {error:>10.4g}  {formula}" for nodes, error, formula in self.to_frame().to_numpy()
        )
        return "\n".join([f"nodes  {self.to_frame().columns[1]:>10}  equation", *lines])

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore")


@dataclass(frozen=True)
class Generation:
    """One generation in numbers. `fitness` is the best program's error, in the target's units."""

    fitness: float
    nodes: int
    mean_nodes: float
    out_of_bag: float | None = None


@dataclass(frozen=True)
class Improvement:
    """A new best equation: after how many candidates it came, who proposed it, and from which parent, if any.

    The paper's methods count generations, name the genetic operator, and give a `program` over standardised inputs.
    """

    candidates: int
    proposer: str
    nodes: int
    error: float
    formula: str
    parent: str
    program: Program | None = None


class Outcome(NamedTuple):
    """The chosen equation, the front, and other forms of nearly the same description length."""

    equation: Equation
    front: Front
    rivals: tuple[Equation, ...] = ()
    # What the user should know of how it came about.
    remarks: tuple[str, ...] = ()
    trace: tuple[Improvement, ...] = ()
    # The nats that it takes to describe each rival and its residuals, beyond those of the chosen equation.
    rival_excess: tuple[float, ...] = ()


class Evolution(Protocol):
    """One fit in progress. It never reads a clock, and looking at it changes nothing that follows."""

    @property
    def solved(self) -> bool:
        """Whether the method's own stopping criterion is met."""

    def step(self) -> Generation:
        """Make and score the next generation; the first call makes the initial one."""

    def peek(self) -> Outcome:
        """Return the best equation and the front so far, cheaply enough to ask every second."""

    def finish(self) -> Outcome:
        """Return the chosen equation and the front."""


@dataclass(frozen=True)
class Method:
    """A method's description, which loads without Numba. `start` imports the method itself."""

    name: str
    summary: str
    # Names the error that histories show, given a trial's values.
    fitness_name: Callable[[Mapping[str, Any]], str]
    hyperparameters: tuple[Hyperparameter, ...]
    functions: tuple[str, ...]
    default_functions: tuple[str, ...]
    start: Callable[[Problem, Recipe, int], Evolution]
    # Raises InputError when values that are each allowed are impossible together.
    check: Callable[[Mapping[str, Any]], None]
    takes_starts: bool = False
    uses_knowledge: bool = False

    def hyperparameter(self, name: str) -> Hyperparameter:
        for hyperparameter in self.hyperparameters:
            if hyperparameter.name == name:
                return hyperparameter
        known = ", ".join(hyperparameter.name for hyperparameter in self.hyperparameters)
        raise InputError(f'The {self.name} method has no hyperparameter "{name}". It has: {known}.')

    def recipe(
        self,
        values: Mapping[str, Any] | None = None,
        functions: Sequence[str] | None = None,
        starts: Sequence[Equation] = (),
        knowledge: Knowledge = Knowledge(),
    ) -> Recipe:
        """Return a checked recipe, with defaults for whatever is not given."""
        checked = {hyperparameter.name: hyperparameter.default for hyperparameter in self.hyperparameters}
        checked |= {name: self.hyperparameter(name).check(value) for name, value in (values or {}).items()}
        self.check(checked)
        functions = self.default_functions if functions is None else tuple(dict.fromkeys(functions))
        unknown = [name for name in functions if name not in self.functions]
        if unknown or not functions:
            problem = f'has no function "{unknown[0]}"' if unknown else "needs at least one function"
            raise InputError(f"The {self.name} method {problem}. Choose from: {', '.join(self.functions)}.")
        if starts and not self.takes_starts:
            raise InputError(f"The {self.name} method cannot start from an equation. Use refined.")
        if knowledge.tolerance is not None and not 1e-12 <= knowledge.tolerance < 1:
            raise InputError(
                f"The tolerance is a relative error from 1e-12 up to 1, not {knowledge.tolerance:g}."
            )
        if knowledge.tolerance and (knowledge.template or knowledge.per_group or knowledge.noise != "auto"):
            raise InputError(
                "A tolerance is for an exact table and a free form. Drop it, or the template or the noise."
            )
        told = [name for name, value in vars(knowledge).items() if value != getattr(Knowledge(), name)]
        if told and not self.uses_knowledge:
            raise InputError(
                f"The {self.name} method has a fitness of its own, so it cannot take "
                f"{_KINDS_OF_KNOWLEDGE.get(told[0], told[0])}. Use refined."
            )
        return Recipe(self.name, checked, functions, tuple(starts), knowledge=knowledge)
