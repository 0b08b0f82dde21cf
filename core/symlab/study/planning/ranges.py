"""Hyperparameter ranges: typing them, checking them, and drawing a trial from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from symlab.engine.classic.hyperparameters import PAIRS, PROBABILITIES
from symlab.engine.evolve import find_method
from symlab.engine.method import Hyperparameter, Value
from symlab.errors import InputError
from symlab.study.settings import Range, Settings
from symlab.tables.dataset import Dataset
from symlab.tables.splits import has_groups

# Probabilities that were typed or scaled to sum to 1 may miss it by rounding.
_JUST_UNDER_ONE, _JUST_OVER_ONE = 1 - 1e-9, 1 + 1e-12
_RANDOM_TRIALS_BEFORE_TPE = 5
_FOR_SCANS = ("shrinkage", "stiffness")

Values = dict[str, Value]


def with_assignments(settings: Settings, assignments: Sequence[str]) -> Settings:
    """Return the settings after each `NAME=VALUE`, `NAME=LOW:HIGH` or `NAME=LOW:HIGH:log`."""
    method, ranges, functions = find_method(settings.method), dict(settings.ranges), settings.functions
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        parts = [part.strip() for part in text.split(":")]
        if not equals or len(parts) > 3 or parts[2:] not in ([], ["log"]):
            raise InputError(f'"{assignment}" is not NAME=VALUE, NAME=LOW:HIGH or NAME=LOW:HIGH:log.')
        if name == "function_set":
            functions = tuple(function.strip() for function in text.split(","))
        elif name in PAIRS:
            if len(parts) != 2:
                raise InputError(f"{name} is a pair, so give it as {name}=A:B.")
            ranges |= {
                end: method.hyperparameter(end).check(p) for end, p in zip(PAIRS[name], parts, strict=True)
            }
        elif len(parts) == 1:
            ranges[name] = method.hyperparameter(name).check(text)
        else:
            low, high = (method.hyperparameter(name).check(part) for part in parts[:2])
            if isinstance(low, str) or isinstance(high, str):
                raise InputError(f"{name} is a choice, so it takes one value and not a range.")
            ranges[name] = Range(low=low, high=high, log=len(parts) == 3)
    return settings.with_changes(ranges=ranges, functions=functions)


def drawn_ranges(settings: Settings) -> dict[str, Range]:
    """Return the hyperparameters that are drawn anew for each trial, in an order that typing cannot change."""
    swept = settings.sweep.name if settings.sweep else None
    return {name: r for name, r in sorted(settings.ranges.items()) if isinstance(r, Range) and name != swept}


def applicable(settings: Settings, dataset: Dataset) -> list[Hyperparameter]:
    """Return the method's hyperparameters that can change a fit on this dataset, the advanced ones last."""
    grouped = has_groups(dataset) or settings.split == "groups"
    idle = set() if grouped else set(_FOR_SCANS)
    entries = find_method(settings.method).hyperparameters
    for entry in entries:
        if entry.name == "search_rows" and entry.name not in settings.ranges:
            idle |= {entry.name} if len(dataset.y) <= int(entry.default) else set()
    return sorted((entry for entry in entries if entry.name not in idle), key=lambda entry: entry.advanced)


def check_ranges(settings: Settings) -> None:
    """Explain any range from which an impossible trial could be drawn."""
    method, drawn = find_method(settings.method), drawn_ranges(settings)
    for name, span in drawn.items():
        for end in (span.low, span.high):
            method.hyperparameter(name).check(end)
        if span.low > span.high:
            raise InputError(
                f"The range of {name} runs from {span.low:g} down to {span.high:g}. Swap its ends."
            )
        if span.log and span.low <= 0:
            raise InputError(f"A logarithmic range must start above zero, but {name} starts at {span.low:g}.")
    for number in range(len(settings.sweep.values) if settings.sweep else 1):
        for corner in ({n: r.low for n, r in drawn.items()}, {n: r.high for n, r in drawn.items()}):
            method.recipe(_completed(settings, number, corner), settings.functions)


def draw(settings: Settings, number: int, history: Sequence[tuple[Values, float]] = ()) -> Values:
    """Return trial `number`'s values. `history` holds earlier trials' values and errors, for TPE."""
    drawn = _sample(settings, number, history) if drawn_ranges(settings) else {}
    return dict(
        find_method(settings.method).recipe(_completed(settings, number, drawn), settings.functions).values
    )


def narrowed_ranges(settings: Settings) -> dict[str, tuple[float, float]]:
    """Return where 90% of the draws fall, for each operator probability that cannot fill its range.

    The probabilities must sum to at most 1, so wide ranges crowd each other towards their low ends.
    """
    spans, rng = drawn_ranges(settings), np.random.default_rng(0)
    own = {name: span for name, span in spans.items() if name in PROBABILITIES and span.low < span.high}
    values, swept = middle(settings), settings.sweep.name if settings.sweep else None
    if not own or not values.keys() >= set(PROBABILITIES):
        return {}

    def drawn(span: Range) -> float:
        return (
            np.exp(rng.uniform(*np.log([span.low, span.high])))
            if span.log
            else rng.uniform(span.low, span.high)
        )

    draws = [
        _within_one(values | {name: drawn(span) for name, span in own.items()}, spans, swept)
        for _ in range(300)
    ]
    ends = {name: np.quantile([each[name] for each in draws], [0.05, 0.95]).tolist() for name in own}
    is_crowded = np.mean([sum(each.values()) > 0.999 for each in draws]) > 0.1
    return {
        name: (low, high)
        for name, (low, high) in ends.items()
        if is_crowded and high < own[name].high - 0.15 * (own[name].high - own[name].low)
    }


def middle(settings: Settings) -> Values:
    """Return the values at the middle of every range."""
    method, values = find_method(settings.method), {}
    for name, span in drawn_ranges(settings).items():
        centre = (span.low * span.high) ** 0.5 if span.log else (span.low + span.high) / 2
        values[name] = round(centre) if isinstance(method.hyperparameter(name).default, int) else centre
    return _completed(settings, 0, values)


def fitness_name(settings: Settings) -> str:
    """Return the name of the trials' training error. A sweep may give them several."""
    method, values = find_method(settings.method), middle(settings)
    sweep = settings.sweep
    trials = [values | {sweep.name: value} for value in sweep.values] if sweep else [values]
    return " or ".join(dict.fromkeys(map(method.fitness_name, trials)))


def derive_seed(*parts: int) -> int:
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


def distributions(settings: Settings) -> dict[str, Any]:
    """Return the drawn ranges as Optuna describes them."""
    from optuna.distributions import FloatDistribution, IntDistribution

    method = find_method(settings.method)
    return {
        name: IntDistribution(int(span.low), int(span.high), log=span.log)
        if isinstance(method.hyperparameter(name).default, int)
        else FloatDistribution(span.low, span.high, log=span.log)
        for name, span in drawn_ranges(settings).items()
    }


def optuna_study(settings: Settings, history: Sequence[tuple[Values, float]], sampler: Any = None) -> Any:
    """Return an in-memory study that has been told `history`."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    space, study = distributions(settings), optuna.create_study(sampler=sampler)
    for values, error in history:
        # Stored trials of release 0.2.0 may have a probability below its range.
        inside = {name: min(max(values[name], d.low), d.high) for name, d in space.items()}
        study.add_trial(optuna.trial.create_trial(params=inside, distributions=space, value=error))
    return study


def _sample(settings: Settings, number: int, history: Sequence[tuple[Values, float]]) -> dict[str, Any]:
    from optuna.samplers import RandomSampler, TPESampler

    # A fresh study for each trial: a reloaded sampler would repeat its first draws.
    seed = derive_seed(settings.seed, number)
    tpe = settings.sampler == "tpe"
    sampler = (
        TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS_BEFORE_TPE) if tpe else RandomSampler(seed)
    )
    return dict(optuna_study(settings, history, sampler).ask(distributions(settings)).params)


def _completed(settings: Settings, number: int, drawn: Mapping[str, Any]) -> dict[str, Any]:
    """Return every value of a trial, made consistent without leaving its range."""
    method = find_method(settings.method)
    values: dict[str, Any] = {h.name: h.default for h in method.hyperparameters}
    fixed = {name: value for name, value in settings.ranges.items() if not isinstance(value, Range)}
    if settings.sweep:
        fixed[settings.sweep.name] = settings.sweep.values[number % len(settings.sweep.values)]
    values |= {name: method.hyperparameter(name).check(value) for name, value in fixed.items()} | dict(drawn)
    spans = drawn_ranges(settings)
    for low, high in PAIRS.values():
        if low in drawn and high in drawn and values[low] > values[high]:
            values[low], values[high] = max(values[high], spans[low].low), min(values[low], spans[high].high)
    if values.keys() >= set(PROBABILITIES):
        values |= _within_one(values, spans, settings.sweep.name if settings.sweep else None)
    return values


def _within_one(values: Mapping[str, Any], spans: Mapping[str, Range], swept: str | None) -> dict[str, float]:
    """Return the operator probabilities, lowered where they may be until they sum to at most 1.

    A drawn one gives up only its part above the low end. Fixed ones give way only to one that is swept.
    """
    floors = {name: spans[name].low if name in spans else values[name] for name in PROBABILITIES}
    if swept in PROBABILITIES and sum(floors.values()) > _JUST_OVER_ONE:
        values = {**values, **{name: spans[name].low for name in PROBABILITIES if name in spans}}
        floors |= {name: 0.0 for name in PROBABILITIES if name != swept and name not in spans}
    least = sum(floors.values())
    if least > _JUST_OVER_ONE and spans.keys() & floors.keys():
        terms = " + ".join(f"{name} {floor:g}" for name, floor in floors.items())
        raise InputError(
            f"Even at the low ends of their ranges, {terms} is {least:.12g}, but their sum may not exceed 1. "
            "Lower one of them."
        )
    room, excess = max(0.0, _JUST_UNDER_ONE - least), {name: values[name] - floors[name] for name in floors}
    if sum(excess.values()) <= room:
        return {name: values[name] for name in floors}
    return {name: floors[name] + excess[name] * room / sum(excess.values()) for name in floors}
