"""Starting a search, and asking more of one that has ended."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from symlab.engine.evolve import find_method
from symlab.engine.refined.knowledge import read_knowledge
from symlab.engine.refined.settings import REFINED
from symlab.errors import InputError
from symlab.expression.parser import parse_definitions
from symlab.model import Equation
from symlab.study.dynamics.run import open_system, start_dynamics
from symlab.study.execution import control
from symlab.study.execution.refitting import read_refit
from symlab.study.execution.starts import cells_of
from symlab.study.fits.columns import read_formula
from symlab.study.planning.knowledge import group_columns, knowledge_of, search_table
from symlab.study.planning.ranges import check_ranges
from symlab.study.results import Results, choose, open_results
from symlab.study.schedule import stop_rule_is_met
from symlab.study.search import Search, starting_equations
from symlab.study.settings import Settings
from symlab.study.storage.keys import FitKey
from symlab.study.storage.store import Store
from symlab.study.storage.targets import link_targets
from symlab.study.workbench.edits import with_parameters
from symlab.tables import catalog
from symlab.tables.dataset import Dataset
from symlab.tables.loading import describe_targets
from symlab.tables.splits import Split, make_split
from symlab.tables.summary import counted


def check_search(dataset: Dataset, settings: Settings) -> Split:
    """Return the split that a search would use, or explain why it cannot run."""
    if dataset.time:
        raise InputError(
            "This dataset has a time, so a search finds differential equations, and has no folds."
        )
    check_ranges(settings)
    knowledge, within = knowledge_of(settings, dataset), None
    find_method(settings.method).recipe(starts=starting_equations(settings, dataset), knowledge=knowledge)
    if knowledge.binds_the_form or knowledge.definitions:
        read_knowledge(table := search_table(dataset, knowledge), knowledge)
        within = cells_of(table, columns) if (columns := group_columns(knowledge, dataset)) else None
    for formula in settings.versus:
        read_formula(formula, dataset, parse_definitions(settings.definitions))
    if settings.refit:
        read_refit(settings, dataset)
    if settings.trials is None and settings.time_limit is None and settings.stop_r2 is None:
        raise InputError(
            "The search would never end. Give it a number of trials, a time limit or a stop rule."
        )
    return make_split(
        dataset,
        settings.split,
        holdout=settings.holdout,
        folds=None if settings.leave_one_out else settings.folds,
        test_fraction=settings.test_fraction,
        seed=settings.split_seed,
        within=within,
    )


def store_search(
    store: Store, dataset: Dataset, settings: Settings, name: str = "", split: Split | None = None
) -> str:
    """Store a search with its data and its split, which is fixed from here on, and return its id."""
    split = split or check_search(dataset, settings)
    dataset_id = catalog.keep(dataset)
    name = name.strip() or f"{settings.method} on {dataset.name}"
    fields = settings.model_dump(mode="json")
    return store.create("search", name, dataset_id, dataset.name, fields, {"split": split.to_bytes()})


def start_search(
    store: Store,
    dataset: Dataset,
    settings: Settings,
    name: str = "",
    workers: int | None = None,
    scheduler: str | None = None,
    asked_at: float | None = None,
) -> str:
    """Store a search, queue it, and return its id. Its clock runs from `asked_at`, a `time.monotonic()`."""
    return start_searches(store, [dataset], settings, name, workers, scheduler, asked_at)[0]


def with_targets(dataset_id: str, dataset: Dataset, others: Sequence[str]) -> list[Dataset]:
    """Return a kept dataset, and one like it for each further target. No target is then a feature."""
    if not others:
        return [dataset]
    asked = dataset.request.description
    shared = replace(asked, features=tuple(name for name in asked.features if name not in others))
    return describe_targets(catalog.load_source(dataset_id, dataset), shared, [dataset.target, *others])


def store_searches(
    store: Store, datasets: Sequence[Dataset], settings: Settings, name: str = ""
) -> list[str]:
    """Store a search for each target of the same rows, all on one split, and return their ids.

    That split is the most cautious that any of the targets asks for. The searches share a time limit equally.
    """
    if len(datasets) == 1:
        return [store_search(store, datasets[0], settings, name)]
    splits = [check_search(dataset, settings) for dataset in datasets]
    split = max(splits, key=lambda split: (split.grouped, split.in_blocks))
    each = settings.with_changes(time_limit=settings.time_limit and settings.time_limit / len(datasets))
    name = name.strip() or f"{settings.method} on {datasets[0].name}"
    run_ids = [store_search(store, data, each, f"{name}: {data.target}", split) for data in datasets]
    link_targets(store, run_ids)
    return run_ids


def start_searches(
    store: Store,
    datasets: Sequence[Dataset],
    settings: Settings,
    name: str = "",
    workers: int | None = None,
    scheduler: str | None = None,
    asked_at: float | None = None,
) -> list[str]:
    """As `start_search`, for the datasets that `load_targets` gives."""
    if datasets[0].time:
        named = datasets[0].request.description.target
        return [start_dynamics(store, datasets[0], settings, [datasets[0].target] * bool(named), name)]
    asked_at = asked_at or time.monotonic()
    run_ids = store_searches(store, datasets, settings, name)
    seconds = (time.monotonic() - asked_at) / len(run_ids)
    for run_id in run_ids:
        control.launch(store, run_id, workers=workers, scheduler=scheduler, seconds=seconds)
    return run_ids


def run_search(dataset: Dataset, settings: Settings, name: str = "", workers: int | None = None) -> Any:
    """Run a stored search to its end. Ctrl-C stops it, and it can be resumed.

    Args:
        dataset: From `load_dataset`.
        settings: From `load_preset`, perhaps `with_changes`.
        name: What the list of runs calls it.
        workers: Processes for the fits; by default one for each core. It never changes the result.

    Returns:
        Its `model`, `equations`, `front`, `rivals` and `warnings`, its `validation` and `test` scores, and
        `linear`, the scores of a linear regression on the same rows. If the dataset has a time, a `SystemFit` instead.
    """
    store = Store()
    run_id = start_search(store, dataset, settings, name, workers)
    try:
        return (open_system if dataset.time else Results)(store, control.wait(store, run_id))
    except KeyboardInterrupt:
        control.stop(store, run_id)
        raise


def add_trials(store: Store, run_id: str, count: int) -> None:
    """Plan `count` more trials and go on. A time limit or stop rule is lifted only if it has ended the search."""
    search = Search(store, store.run(run_id))
    settings, trials = search.settings, search.trials()
    if _plans_more_than(search, len(trials)):
        planned = settings.trials and settings.trials + count
        control.launch(store, run_id, settings=settings.with_changes(trials=planned).model_dump(mode="json"))
    else:
        stop_r2 = None if stop_rule_is_met(settings, trials) else settings.stop_r2
        _continue(search, trials=len(trials) + count, stop_r2=stop_r2)


def finalise(store: Store, run_id: str, rows: str = "training") -> None:
    """Make the model one equation, fitted with the best trial's values on the "training" rows or on "all" rows.

    A run that was stopped early stops again afterwards, and can still be resumed.
    """
    results = open_results(run_id, store)
    settled = len(list(takewhile(lambda trial: trial.settled, results.all_trials)))
    if _plans_more_than(results, max(1, settled)) and not results.run.active:
        results.postpone_plan()
    _continue(results, trials=max(1, settled), final=rows)
    choose(store, run_id, [])


def finalise_equation(search: Search, equation: Equation, rows: str = "training") -> str:
    """Start a run that fits this equation's parameters on each fold, and then on `rows`. Return its id.

    It has the search's split, and leaves the search as it is.
    """
    named = with_parameters(equation, list(search.dataset.frame))
    settings = search.settings.with_method(REFINED.name).with_changes(
        refit=named.formula(symbols=True),
        refit_from=tuple(f"{name}={value!r}" for name, value in named.values.items()),
        final=rows,
        trials=1,
        ranges={},
        starts=(),
        replay={},
        sweep=None,
        time_limit=None,
        stop_r2=None,
    )
    read_refit(settings, search.dataset)
    name = f"{search.run.name}, {counted(equation.nodes, 'node')}"
    run_id = store_search(search.store, search.dataset, settings, name, search.split)
    control.launch(search.store, run_id)
    return run_id


def _plans_more_than(search: Search, trials: int) -> bool:
    planned = search.settings.trials
    return search.run.state != "finished" and (planned is None or planned > trials)


def _continue(search: Search, **changes: object) -> None:
    # Without its clock, a trial that was stopped takes the generations that its longest fit had reached.
    trials = search.trials() if search.settings.time_limit else []
    reached = {
        FitKey(trial.number, fold).label: max(fit.generations for fit in trial.begun_fits)
        for trial in trials
        for fold in range(trial.folds)
        if trial.begun_fits and not (fold in trial.fits and trial.fits[fold].settled)
    }
    settings = search.settings.with_changes(
        time_limit=None, replay=search.settings.replay | reached, **changes
    )
    control.launch(search.store, search.run.id, settings=settings.model_dump(mode="json"))
