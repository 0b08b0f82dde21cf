"""The command line that repeats a search exactly."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import takewhile

from symlab.engine.evolve import find_method
from symlab.errors import InputError
from symlab.expression.printing.text import number_text
from symlab.shell import command_line
from symlab.study.results import Results
from symlab.study.search import Search
from symlab.study.settings import Range, Settings, load_preset, preset_names
from symlab.tables.dataset import Dataset
from symlab.tables.loading import KEPT

_REPLAYED = re.compile(r"\s*([^\s=]+)\s*=\s*([1-9][0-9]{0,9})\s*")
# Settings that `symlab search` takes as an option of the same name.
_OPTIONS = (
    "noise",
    "split",
    "folds",
    "test_fraction",
    "split_seed",
    "stop_r2",
    "sampler",
    "lag",
    "leave_one_out",
    "prune",
    "template",
    "per_group",
    "refit",
    "tolerance",
)
# Settings that it takes an entry at a time, under these options.
_REPEATED = {
    "definitions": "define",
    "require": "require",
    "constants": "constant",
    "starts": "start",
    "versus": "versus",
    "refit_from": "refit-from",
}


def repeatable(search: Search) -> Settings:
    """Return the search's settings with the counts that it reached in place of its clock."""
    settings = search.settings
    trials = list(takewhile(lambda trial: trial.settled, search.trials()))[: settings.trials]
    done = [(trial, fit) for trial in trials for fit in trial.fits.values() if fit.state == "done"]
    clocked = settings.time_limit or settings.replay or any(fit.cut for _, fit in done)
    replay = {
        fit.key.label: fit.generations
        for trial, fit in done
        if clocked and (fit.key.final or fit.generations != trial.values["generations"])
    }
    return settings.with_changes(trials=max(1, len(trials)), time_limit=None, replay=replay)


def repeat_promise(results: Results) -> str:
    """Return a sentence on what `repeat_command` gives."""
    if results.run.state != "finished":
        return f"This run is {results.run.state}. The command runs whole trials, so its model may differ."
    chosen = ", but not the choice among them that was made by hand" if results.chosen else ""
    return f"This command gives the same equations with any number of workers{chosen}."


def repeat_command(search: Search) -> str:
    """Return a command that gives the same equations, from the preset that needs the fewest options."""
    settings = repeatable(search)
    options = min((_options(name, settings) for name in preset_names()), key=len)
    return command_line(["symlab", "search", *data_words(search.run.dataset, search.dataset), *options])


def data_words(dataset_id: str, dataset: Dataset) -> list[str]:
    """Return DATA and the options that load a kept dataset. One that came from no file goes by its id."""
    request = dataset.request
    return replace(request, sources=request.sources or (KEPT + dataset_id,)).words()


def parse_replay(text: str) -> dict[str, int]:
    items = [_REPLAYED.fullmatch(item) for item in text.split(",")]
    if not all(items):
        raise InputError(f'--replay takes FIT=GENERATIONS,... such as 1.1=40,1.2=38, not "{text}".')
    return {item[1]: int(item[2]) for item in items if item}


def domain_entries(domain: Mapping[str, tuple[float, float]]) -> list[str]:
    return [f"{name}={number_text(low)}:{number_text(high)}" for name, (low, high) in domain.items()]


def parse_domain(entries: Iterable[str]) -> dict[str, tuple[float, float]]:
    """Return the ranges in entries such as "m=1500:13000"."""
    domain = {}
    for entry in entries:
        name, _, ends = entry.rpartition("=")
        try:
            low, high = map(float, ends.replace("−", "-").split(":"))
        except ValueError:
            name = ""
        if not name.strip() or name.strip() in domain:
            raise InputError(
                f'Give each column one domain, as COL=LOW:HIGH such as m=1500:13000, not "{entry}".'
            )
        domain[name.strip()] = low, high
    return domain


def _options(preset: str, settings: Settings) -> list[str]:
    base, method = load_preset(preset).with_method(settings.method), find_method(settings.method)
    words = [
        f"--preset={preset}",
        f"--method={method.name}",
        f"--seed={settings.seed}",
        f"--trials={settings.trials}",
    ]
    changed = [name for name in _OPTIONS if getattr(settings, name) != getattr(base, name)]
    words += [
        _option(name, getattr(settings, name))
        for name in changed
        if not (name == "split" and settings.holdout)
    ]
    if settings.holdout:
        words.append(_option("holdout", settings.holdout))
    if settings.final_rows != base.final_rows:
        words.append(
            {"none": "--no-final", "training": "--final", "all": "--final-on-all"}[settings.final_rows]
        )
    for entry in method.hyperparameters:
        if (value := settings.ranges.get(entry.name, entry.default)) != base.ranges.get(
            entry.name, entry.default
        ):
            words.append(f"--set={entry.name}={value_text(value)}")
    if (functions := settings.functions or method.default_functions) != (
        base.functions or method.default_functions
    ):
        words.append(f"--set=function_set={value_text(functions)}")
    if settings.sweep:
        words.append(f"--sweep={settings.sweep.name}={value_text(settings.sweep.values)}")
    if settings.replay:
        words.append(_option("replay", tuple(f"{label}={count}" for label, count in settings.replay.items())))
    words += [f"--domain={entry}" for entry in domain_entries(settings.domain)]
    return words + [
        f"--{flag}={entry}" for name, flag in _REPEATED.items() for entry in getattr(settings, name)
    ]


def _option(name: str, value: object) -> str:
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    return f"--{flag}={value_text(value)}"


def value_text(value: object) -> str:
    """Return a setting or a range as the command line takes it."""
    if isinstance(value, Range):
        return f"{value.low}:{value.high}{':log' * value.log}"
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
