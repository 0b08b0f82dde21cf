"""The scikit-learn estimators."""

import sys
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from types import MappingProxyType
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from symlab.arrays import Floats
from symlab.engine import evolve
from symlab.engine.classic.hyperparameters import PAIRS
from symlab.engine.method import ENDLESS, FrontTable, Knowledge, Method, Problem, Recipe
from symlab.engine.refined.settings import REFINED
from symlab.engine.warmup import warm_up
from symlab.errors import InputError
from symlab.estimator_input import (
    as_problem,
    in_seconds,
    ranges,
    read_units,
    texts,
    unmasked,
    with_numbered_labels,
)
from symlab.model import Equation, Model
from symlab.model.inputs import Labels
from symlab.model.log_odds import log_odds_of
from symlab.names import match_columns, quoted
from symlab.study.execution.starts import with_skeletons

_HYPERPARAMETERS = {entry.name for method in evolve.METHODS.values() for entry in method.hyperparameters}


class _SymbolicEstimator(BaseEstimator):
    """What the regressor and the classifier share: their parameters, and one fit of the engine."""

    # The table's columns in the last fit that ended. One that fails has already replaced `feature_names_in_`.
    _names: tuple[str, ...] = ()
    _labels: Labels = MappingProxyType({})

    def __init__(
        self,
        method: str = "refined",
        *,
        noise: str = "auto",
        template: str | None = None,
        definitions: Sequence[str] = (),
        per_group: str | None = None,
        require: Sequence[str] = (),
        domain: Mapping[str, tuple[float, float]] | None = None,
        units: Mapping[str, str] | None = None,
        constants: Sequence[str] = (),
        tolerance: float | None = None,
        max_nodes: int | None = None,
        time_limit: float | None = None,
        patience: float | None = None,
        shrinkage: float | None = None,
        stiffness: float | None = None,
        search_rows: int | None = None,
        function_set: Sequence[str] | None = None,
        population_size: int | None = None,
        generations: int | None = None,
        tournament_size: int | None = None,
        stopping_criteria: float | None = None,
        const_range: tuple[float, float] | str | None = "default",
        init_depth: tuple[int, int] | None = None,
        init_method: str | None = None,
        metric: str | None = None,
        parsimony_coefficient: float | None = None,
        p_crossover: float | None = None,
        p_subtree_mutation: float | None = None,
        p_hoist_mutation: float | None = None,
        p_point_mutation: float | None = None,
        p_point_replace: float | None = None,
        max_samples: float | None = None,
        feature_names: Sequence[str] | None = None,
        warm_start: bool = False,
        low_memory: bool = True,
        n_jobs: int | None = 1,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.method = method
        self.noise = noise
        self.template = template
        self.definitions = definitions
        self.per_group = per_group
        self.require = require
        self.domain = domain
        self.units = units
        self.constants = constants
        self.tolerance = tolerance
        self.max_nodes = max_nodes
        self.time_limit = time_limit
        self.patience = patience
        self.shrinkage = shrinkage
        self.stiffness = stiffness
        self.search_rows = search_rows
        self.function_set = function_set
        self.population_size = population_size
        self.generations = generations
        self.tournament_size = tournament_size
        self.stopping_criteria = stopping_criteria
        self.const_range = const_range
        self.init_depth = init_depth
        self.init_method = init_method
        self.metric = metric
        self.parsimony_coefficient = parsimony_coefficient
        self.p_crossover = p_crossover
        self.p_subtree_mutation = p_subtree_mutation
        self.p_hoist_mutation = p_hoist_mutation
        self.p_point_mutation = p_point_mutation
        self.p_point_replace = p_point_replace
        self.max_samples = max_samples
        self.feature_names = feature_names
        self.warm_start = warm_start
        self.low_memory = low_memory
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, errors: Any, is_binomial: bool = False
    ) -> Self:
        X, time_units = in_seconds(X)
        X, labels = with_numbered_labels(X) if self.per_group or self.template else (X, {})
        target = name if isinstance(name := getattr(y, "name", None), str) else "y"
        X, y = validate_data(self, unmasked(X), unmasked(y), dtype=np.float64, y_numeric=True)
        # A None among the targets becomes NaN only after scikit-learn has looked for those.
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        columns = self._columns()
        problem = as_problem(X, y, columns, sample_weight, groups, errors)
        problem = replace(
            problem,
            is_binomial=is_binomial,
            labels={columns[index]: names for index, names in labels.items()},
        )
        units, target_unit = read_units(self.units, columns, target)
        units |= {columns[index]: unit for index, unit in time_units.items()}
        recipe = self._recipe(columns, self._knowledge(columns, units, target_unit))
        seed = self.random_state
        if not isinstance(seed, Integral) or int(seed) < 0:
            seed = check_random_state(seed).randint(2**31 - 1)
        recipe = with_skeletons(problem, recipe, int(seed))
        result = evolve.fit(
            problem, recipe, int(seed), _print_progress if self.verbose else None, self._clock()
        )
        self.equation_, self.front_, self.history_ = result.equation, FrontTable(result.front), result.history
        self.rivals_, self.n_iter_ = result.rivals, len(result.history)
        model = _model(result.equation, target, problem, units, target_unit)
        self.model_ = replace(model, rivals=result.probable_rivals)
        for remark in result.remarks:
            warnings.warn(remark, stacklevel=3)
        self._names = tuple(getattr(self, "feature_names_in_", ()))
        self._labels = {self._names[index]: names for index, names in labels.items() if self._names}
        return self

    def _values_at(self, X: Any, equation: Callable[[], Equation]) -> Floats:
        check_is_fitted(self)
        X = in_seconds(X)[0]
        if self._labels:
            X = with_numbered_labels(X, self._labels)[0]
        given = [name for name in getattr(X, "columns", ()) if isinstance(name, str)]
        # After a fit on an array, a table may still have the equation's own names.
        names = self._names or (self.equation_.columns if set(self.equation_.columns) <= set(given) else ())
        if names and given:
            found = match_columns([*names, self.model_.target], range(len(names)), list(X.columns))
            return equation().predict(check_array(X[list(found.values())], dtype=np.float64))
        return equation().predict(validate_data(self, unmasked(X), dtype=np.float64, reset=False))

    def plot(self, X: Any, y: Any, errors: Any = None, **look: Any) -> Any:
        """Return a Matplotlib figure of some rows, with the equation's curve, its bands and the pulls.

        `look` takes the arguments of `fit_formula(...).plot`, such as `path`, `ax` and `against`.
        """
        from symlab.formula_fit import FormulaFit
        from symlab.study.fits.goodness import goodness
        from symlab.tables.loading import load_dataset

        check_is_fitted(self)
        model, names = self.model_, self.equation_.columns
        table = in_seconds(X)[0]
        columns = (
            {name: table[name] for name in names}
            if self._names
            else dict(zip(names, np.asarray(X).T, strict=True))
        )
        features = [name for name in names if name not in model.labels]
        rows = load_dataset(
            columns | {model.target: np.ravel(y)}, target=model.target, features=features, errors=errors
        )
        return FormulaFit(goodness(model, replace(rows, units={**rows.units, **model.units}))).plot(**look)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "equation_")

    def __str__(self) -> str:
        return str(self.equation_) if self.__sklearn_is_fitted__() else repr(self)

    def _repr_latex_(self) -> str | None:
        if not self.__sklearn_is_fitted__():
            return None
        return f"$${self.equation_.typeset(self.model_.target).latex()}$$"

    def _repr_html_(self) -> str | None:
        # A notebook prefers HTML, so scikit-learn's diagram would hide the equation.
        return self._repr_mimebundle_().get("text/html")

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if latex := self._repr_latex_():
            return {"text/plain": str(self), "text/latex": latex}
        return dict(super()._repr_mimebundle_(**options))

    def _columns(self) -> tuple[str, ...]:
        names = self.feature_names
        if names is None:
            names = getattr(self, "feature_names_in_", [f"X{i}" for i in range(self.n_features_in_)])
        columns = tuple(map(str, names))
        if not len(columns) == len(set(columns)) == self.n_features_in_:
            raise InputError(f"X needs {self.n_features_in_} different names, but has {quoted(columns)}.")
        return columns

    def _knowledge(
        self, columns: tuple[str, ...], units: dict[str, str], target_unit: str | None
    ) -> Knowledge:
        if self.per_group is not None and self.per_group not in columns:
            raise InputError(
                f"per_group is {self.per_group!r}, but must be a column of X: {quoted(columns)}."
            )
        if not isinstance(self.template, str | None):
            raise InputError(f"template is {self.template!r}, but must be a formula as text.")
        lists = {name: texts(getattr(self, name), name) for name in ("definitions", "require", "constants")}
        known = Knowledge(
            self.noise, template=self.template, per_group=self.per_group, domain=ranges(self.domain)
        )
        known = replace(known, tolerance=self.tolerance, **lists)  # type: ignore[arg-type]
        return (
            replace(known, units=units, target_unit=target_unit)
            if known.require or known.constants
            else known
        )

    def _recipe(self, columns: tuple[str, ...], knowledge: Knowledge) -> Recipe:
        method = evolve.find_method(self.method)
        values = self._values(method)
        if self.time_limit is not None and "generations" not in values:
            values = {"generations": ENDLESS} | ({"patience": 0} if method.uses_knowledge else {}) | values
        previous = getattr(self, "front_", ()) if self.warm_start and method.takes_starts else ()
        starts = [point.equation for point in previous if point.equation.columns == columns]
        return replace(method.recipe(values, self.function_set, starts, knowledge), threads=self._threads())

    def _values(self, method: Method) -> dict[str, Any]:
        """Return the parameters that were given, as the method's hyperparameters."""
        given = {name: value for name, value in self.get_params().items() if value is not None}
        # gplearn's None means no constants at all.
        given.setdefault("const_range", (0, 0))
        if isinstance(self.const_range, str) and self.const_range == "default":
            del given["const_range"]
        known, ignored = {entry.name for entry in method.hyperparameters}, []
        values: dict[str, Any] = {}
        for name, value in given.items():
            if name in PAIRS and np.shape(value) != (2,):
                raise InputError(f"{name} is {value!r}, but must be a pair: (lowest, highest).")
            parts = dict(zip(PAIRS[name], value, strict=True)) if name in PAIRS else {name: value}
            if parts.keys() <= known:
                values |= parts
            elif parts.keys() <= _HYPERPARAMETERS:
                ignored.append(name)
        if ignored:
            warnings.warn(f"The {method.name} method does not use {', '.join(ignored)}.", stacklevel=5)
        return values

    def _threads(self) -> int:
        jobs, cores = 1 if self.n_jobs is None else self.n_jobs, joblib.cpu_count()
        if not isinstance(jobs, Integral) or jobs == 0:
            raise InputError(f"n_jobs is {jobs!r}, but must be a number of cores, or -1 for all of them.")
        return min(int(jobs), cores) if jobs > 0 else max(1, cores + 1 + int(jobs))

    def _clock(self) -> Callable[[], bool] | None:
        """Return a test of whether one more generation would overrun the time limit."""
        if self.time_limit is None:
            return None
        if not (isinstance(self.time_limit, Real) and self.time_limit > 0):
            raise InputError(f"time_limit is {self.time_limit!r}, but must be a positive number of seconds.")
        if self.method != "gplearn":
            warm_up()  # A first compilation would otherwise use up the time.
        last = time.monotonic()
        deadline = last + self.time_limit

        def out_of_time() -> bool:
            nonlocal last
            before, last = last, time.monotonic()
            return last + (last - before) > deadline

        return out_of_time


class SymbolicRegressor(RegressorMixin, _SymbolicEstimator):
    """One fit of an equation to raw values.

    `method` is "refined", "classic" or "gplearn". The parameters from `function_set` on are gplearn's, and
    None stands for the method's default. One that the method lacks is ignored with a warning.

    `template`, `definitions`, `require`, `domain` and `constants` say what is known beforehand, as the options of
    `symlab search` do. `per_group` names the column of X whose groups share a form. `units` go by column, and the
    target's by its name, or else by "y".

    With `tolerance`, the table is taken as exact, and the result is the shortest formula with no larger relative error.

    `time_limit` is in seconds. Without `generations`, the fit uses all of it unless it finds an exact law.
    `n_jobs` changes the time taken and never the result. With `warm_start`, the refined method begins from
    the previous fit's front; the other two repeat their earlier generations. `low_memory` is always on.

    After `fit`, `equation_` is the result, `front_` the best equation at each size, `history_` the
    generations in numbers, and `model_` what can be saved and exported.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, errors: Any = None) -> Self:
        """Fit one equation.

        `groups` labels the rows that belong together, such as those of one position. `errors` are the target's
        absolute errors: one number, one for each row, or a pair of those for the errors below and above.
        """
        return self._fit(X, y, sample_weight, groups, errors)

    def predict(self, X: Any) -> Floats:
        """Return the equation's values, and NaN where it has none. A table's columns are found by name."""
        return self._values_at(X, lambda: self.equation_)


class SymbolicClassifier(ClassifierMixin, _SymbolicEstimator):
    """A short expression for the log-odds of two classes. Its parameters are those of `SymbolicRegressor`.

    After `fit`, `log_odds_` is that expression, and `equation_` and `model_` give the probability of `classes_[1]`.
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the log-odds. A row's weight is the number of events that it stands for."""
        if (
            self.method != REFINED.name
            or self.template
            or self.per_group
            or self.tolerance
            or self.noise != "auto"
        ):
            raise InputError(
                "Two classes need the binomial likelihood, so SymbolicClassifier takes only the refined method, with "
                "no template, per_group, tolerance or noise."
            )
        name, labels = getattr(y, "name", None), validate_data(self, y=y, reset=False)
        check_classification_targets(labels)
        classes, numbers = np.unique(labels, return_inverse=True)
        if len(classes) > 2:
            raise InputError(f"Only binary classification is supported, but y has {len(classes)} classes.")
        counted = (
            numbers
            if np.asarray(sample_weight).shape != numbers.shape
            else numbers[np.asarray(sample_weight) > 0]
        )
        if len(np.unique(counted)) == 1:
            raise InputError("y has only one class, so there is nothing to separate.")
        self._fit(X, pd.Series(1.0 * numbers, name=name), sample_weight, groups, None, is_binomial=True)
        self.classes_, self.log_odds_ = classes, log_odds_of(self.equation_)
        self.model_ = replace(self.model_, classes=tuple(map(str, classes)))
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return the log-odds of `classes_[1]`. A row without a value gets those of the training rows."""
        log_odds = self._values_at(X, lambda: self.log_odds_ or self.equation_)
        return np.where(np.isnan(log_odds), logit(self.model_.target_mean), log_odds)

    def predict_proba(self, X: Any) -> Floats:
        """Return a column for each class, with its probability."""
        return expit(self.decision_function(X)[:, None] * [-1, 1])

    def predict(self, X: Any) -> Any:
        """Return the likelier class."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


def _model(
    equation: Equation, target: str, problem: Problem, units: dict[str, str], unit: str | None
) -> Model:
    # An unnamed target is y, and so may a coordinate be.
    while target in problem.columns:
        target += "_target"
    table: dict[str, Any] = dict(zip(problem.columns, problem.X.T, strict=True))
    table |= {name: np.array(names)[table[name].astype(int)] for name, names in equation.labels.items()}
    model = Model((equation,), target, units=units | ({target: unit} if unit else {})).with_ranges(table)
    return replace(model, target_mean=float(np.average(problem.y, weights=problem.weights)))


def _print_progress(fit: evolve.Fit) -> None:
    latest = fit.history[-1]
    print(f"generation {len(fit.history)}: error {latest.fitness:.4g}, {latest.nodes} nodes", file=sys.stderr)
