"""`symlab search`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from symlab.cli.data import open_dataset, open_datasets, takes_targets
from symlab.cli.options import NOISE_HELP, AsJson, Out, Scheduler, Workers
from symlab.cli.output import errors
from symlab.cli.runs import follow_and_report
from symlab.errors import InputError
from symlab.tables.request import DataRequest

if TYPE_CHECKING:
    from symlab.study.settings import Settings

_KNOWN = "What you know"


def _option(panel: str, text: str, *flags: str, **more: Any) -> Any:
    return typer.Option(*flags, help=text, rich_help_panel=panel, show_default=False, **more)


@takes_targets
def search(
    data: DataRequest,
    targets: list[str],
    preset: Annotated[
        str | None,
        _option(
            "Method", "quick (the default), tune, quick-classic, paper-small, paper, paper-case-1, -2 or -3."
        ),
    ] = None,
    settings_file: Annotated[
        Path | None,
        _option(
            "Method", "A TOML file to use in place of a preset.", "--settings", exists=True, dir_okay=False
        ),
    ] = None,
    method: Annotated[str | None, _option("Method", "refined, classic or gplearn.")] = None,
    assignments: Annotated[
        list[str] | None,
        _option(
            "Method",
            "A hyperparameter's value, or its range LOW:HIGH or LOW:HIGH:log.",
            "--set",
            metavar="NAME=VALUE",
        ),
    ] = None,
    noise: Annotated[
        str | None,
        _option("Method", NOISE_HELP, metavar="KIND"),
    ] = None,
    tolerance: Annotated[
        float | None,
        _option(
            "Method", "For an exact table: the shortest formula with no larger error.", metavar="RELATIVE"
        ),
    ] = None,
    max_nodes: Annotated[int | None, _option("Method", "The most nodes that an equation may have.")] = None,
    start: Annotated[
        list[str] | None, _option("Method", "An equation to begin from.", metavar="FORMULA")
    ] = None,
    refit: Annotated[
        str | None, _option("Method", "Search nothing, and fit this formula on each fold.", metavar="FORMULA")
    ] = None,
    refit_from: Annotated[
        list[str] | None, _option("Method", "Where one of its parameters starts.", metavar="NAME=VALUE")
    ] = None,
    final: Annotated[
        bool | None,
        _option("Method", "End with one equation, fitted on all training rows, as refined does by default."),
    ] = None,
    final_on_all: Annotated[
        bool, _option("Method", "As --final, on every row: no test is left.", "--final-on-all")
    ] = False,
    seed: Annotated[int | None, _option("Method", "Seed of the draws and the fits; 0 by default.")] = None,
    template: Annotated[
        str | None,
        _option(_KNOWN, 'The known part, with ? for the rest: "A*exp(-t/tau) + ?(x, z)".', metavar="FORMULA"),
    ] = None,
    define: Annotated[
        list[str] | None,
        _option(_KNOWN, 'A function that the search may use: "bell(u) = exp(-u^2/2)".', metavar="DEFINITION"),
    ] = None,
    versus: Annotated[
        list[str] | None,
        _option(_KNOWN, "A formula of your own to compare the result with.", metavar="FORMULA"),
    ] = None,
    per_group: Annotated[
        bool | None,
        _option(_KNOWN, "One form for all of --groups, with parameters for each where they differ."),
    ] = None,
    require: Annotated[
        list[str] | None,
        _option(
            _KNOWN, "increasing:COL, decreasing:COL, positive, uses:COL, nesting:N or units.", metavar="RULE"
        ),
    ] = None,
    domain: Annotated[
        list[str] | None,
        _option(_KNOWN, "Where the equation must be finite and obey the rules.", metavar="COL=LOW:HIGH"),
    ] = None,
    constant: Annotated[
        list[str] | None,
        _option(_KNOWN, 'A physical constant: c, hbar, k_B, G… or your own, "L = 2.5 cm".', metavar="NAME"),
    ] = None,
    split: Annotated[
        Literal["auto", "random", "groups", "blocks", "none"] | None,
        _option("Split", "How to set test rows aside."),
    ] = None,
    holdout: Annotated[str | None, _option("Split", "The groups to test on.", metavar="V,V,...")] = None,
    test_fraction: Annotated[
        float | None, _option("Split", "Test share of a split by rows; 0.3 by default.")
    ] = None,
    folds: Annotated[int | None, _option("Split", "Cross-validation folds; 5 by default.")] = None,
    leave_one_out: Annotated[bool | None, _option("Split", "Make each training group a fold.")] = None,
    split_seed: Annotated[int | None, _option("Split", "Seed of the split; 0 by default.")] = None,
    trials: Annotated[int | None, _option("Trials", "How many sets of hyperparameters to try.")] = None,
    time_limit: Annotated[
        float | None, _option("Trials", "Wall time for the whole search.", metavar="SECONDS")
    ] = None,
    stop_r2: Annotated[
        float | None, _option("Trials", "Stop once three trials' validation R² is above this.")
    ] = None,
    no_stop_r2: Annotated[
        bool, _option("Trials", "Switch a preset's stop rule off.", "--no-stop-r2")
    ] = False,
    sampler: Annotated[Literal["random", "tpe"] | None, _option("Trials", "How trials are drawn.")] = None,
    lag: Annotated[int | None, _option("Trials", "Trials that TPE lets run together; 2 by default.")] = None,
    prune: Annotated[
        bool | None, _option("Trials", "Drop a trial whose first two folds are below the median.")
    ] = None,
    sweep: Annotated[
        str | None, _option("Trials", "Values that the trials take in turn.", metavar="NAME=V,V,...")
    ] = None,
    replay: Annotated[
        str | None, _option("Trials", "Generations for fits that a clock cut.", metavar="FIT=N,...")
    ] = None,
    name: Annotated[str, typer.Option(help="A name for the run.", show_default=False)] = "",
    workers: Workers = None,
    scheduler: Scheduler = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Search for equations, as a stored run that the dashboard shows too. Options override the preset."""
    asked_at = time.monotonic()
    base = _base_settings(preset, settings_file, method)
    if not scheduler:
        from symlab.study.execution.spare import SPARE

        # The engine loads there while pandas and the table do here.
        SPARE.prepare(base.method)
    from symlab.study.launching import start_searches
    from symlab.study.planning.command import parse_domain, parse_replay
    from symlab.study.planning.ranges import with_assignments
    from symlab.study.search import Search
    from symlab.study.settings import UNGROUPED_SPLITS
    from symlab.study.storage.store import Store

    if holdout and split in UNGROUPED_SPLITS:
        raise InputError(f"--holdout names groups to test on, which --split {split} does not have. Drop one.")
    given = {
        "final": "all" if final_on_all else {True: "training", False: "none", None: None}[final],
        "holdout": holdout and holdout.split(","),
        "replay": replay and parse_replay(replay),
        "sweep": sweep and {"name": sweep.partition("=")[0], "values": sweep.partition("=")[2].split(",")},
        "noise": noise,
        "tolerance": tolerance,
        "template": template,
        "definitions": define,
        "versus": versus,
        "per_group": per_group,
        "require": require,
        "domain": domain and parse_domain(domain),
        "constants": constant,
        "starts": start,
        "refit": refit,
        "refit_from": refit_from,
        "seed": seed,
        "split": split,
        "test_fraction": test_fraction,
        "folds": folds,
        "leave_one_out": leave_one_out,
        "split_seed": split_seed,
        "stop_r2": stop_r2,
        "sampler": sampler,
        "lag": lag,
        "prune": prune,
    }
    changes: dict[str, Any] = {"stop_r2": None} if no_stop_r2 else {}
    changes |= {"holdout": ()} if split in UNGROUPED_SPLITS else {}
    changes |= {key: value for key, value in given.items() if value is not None}
    settings = base.with_changes(**changes).with_budget(trials, time_limit)
    limits = [] if max_nodes is None else [f"max_nodes={max_nodes}"]
    settings = with_assignments(settings, [*(assignments or ()), *limits])

    store = Store()
    if data.description.time:
        from symlab.study.dynamics.run import start_dynamics

        run_id = start_dynamics(store, open_dataset(data), settings, targets, name)
        errors.print(f"Run {run_id}.")
        return follow_and_report(store, run_id, out, as_json)
    datasets = open_datasets(data, targets, settings.template or settings.refit, settings.noise)
    run_id, *_ = start_searches(
        store,
        datasets,
        settings,
        name,
        workers,
        scheduler,
        asked_at,
    )
    errors.print(f"Run {run_id}. {Search(store, store.run(run_id)).split.description}", soft_wrap=True)
    follow_and_report(store, run_id, out, as_json)


def _base_settings(preset: str | None, file: Path | None, method: str | None) -> "Settings":
    from symlab.study.settings import DEFAULT_PRESET, from_toml, load_preset

    if preset and file:
        raise InputError("--preset and --settings each give all the settings. Drop one.")
    settings = from_toml(file.read_bytes()) if file else load_preset(preset or DEFAULT_PRESET)
    return settings.with_method(method) if method else settings
