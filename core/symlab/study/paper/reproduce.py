"""Running the paper's three cases, and finding them again."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING

from symlab.errors import InputError
from symlab.study.paper import published
from symlab.study.scoring.scores import Score, averaged
from symlab.study.settings import MAX_SEED, Settings, load_preset, read_settings
from symlab.study.storage.records import EQUATIONS_COMBINED, FitRecord
from symlab.study.storage.store import Run, Store
from symlab.tables import catalog, supercdms
from symlab.tables.dataset import Dataset
from symlab.tables.loading import load_dataset

if TYPE_CHECKING:
    from symlab.study.results import Results

CASES = (1, 2, 3)
# A case counts as reproduced when its mean test RMSE and MAE are within this share of the paper's.
TOLERANCE = 0.15


def case_settings(case: int, seed: int = 0, generations: int | None = None) -> Settings:
    """Return a case of Table 4, with another number of generations if one is given."""
    settings = load_preset(f"paper-case-{case}")
    cut = {} if generations is None else {"generations": generations}
    return settings.with_changes(seed=seed, ranges=settings.ranges | cut)


def has_data() -> bool:
    return supercdms.is_available() or any(_is_published_table(entry.id) for entry in catalog.listed())


def start_cases(store: Store, seed: int = 0, generations: int | None = None) -> list[str]:
    """Queue the three cases as searches on one split of the SuperCDMS table, and return their ids."""
    from symlab.study.launching import start_search

    dataset = _published_table()
    return [
        start_search(store, dataset, case_settings(case, seed, generations), f"The paper's Case {case}")
        for case in CASES
    ]


def latest_cases(store: Store, finished: bool = False) -> dict[int, Run]:
    """Return each case's newest run, or newest finished run, on the SuperCDMS table, however it was launched."""
    found: dict[int, Run] = {}
    wanted = {case: _essence(case_settings(case)) for case in CASES}
    for run in store.runs("search"):
        if finished and run.state != "finished":
            continue
        essence = _essence(read_settings(run.settings))
        for case in wanted.keys() - found.keys():
            if essence == wanted[case] and _is_published_table(run.dataset):
                found[case] = run
    return dict(sorted(found.items()))


def shown_cases(store: Store) -> dict[int, Run]:
    """Return the run whose results stand for each case. A finished one stays until a newer one has finished."""
    return latest_cases(store) | latest_cases(store, finished=True)


def finished_fits(results: "Results | None") -> list[FitRecord]:
    """Return a case's folds that ran to their end. One that was stopped is no result of the paper's settings."""
    return [fit for fit in results.best.scored_fits if fit.state == "done"] if results else []


def has_other_generations(case: int, run: Run) -> bool:
    return bool(run.settings["ranges"].get("generations") != case_settings(case).ranges["generations"])


def next_seed(runs: Mapping[int, Run]) -> int:
    """Return a seed that will not merely repeat these runs."""
    return int(max((run.settings["seed"] + 1 for run in runs.values()), default=0) % (MAX_SEED + 1))


def best_fits(cases: Mapping[int, "Results"]) -> Sequence[tuple[int, FitRecord]]:
    """Return the five equations for Table 8 with their cases, judged on validation rows only."""
    ranks = [
        (fit.validation.rank, case, fit)
        for case, results in cases.items()
        for fit in finished_fits(results)
        if fit.validation
    ]
    return [(case, fit) for _, case, fit in sorted(ranks, key=lambda entry: entry[:2])[:EQUATIONS_COMBINED]]


def mean_test_score(results: "Results") -> Score:
    """Return the mean of the folds' test scores, which is what Table 7 reports."""
    return averaged([fit.test for fit in finished_fits(results) if fit.test])


def is_reproduced(case: int, ours: Score) -> bool:
    theirs = published.cases()[case - 1].test_mean
    return all(abs(getattr(ours, name) / theirs[name] - 1) <= TOLERANCE for name in ("rmse", "mae"))


def _essence(settings: Settings) -> Settings:
    ranges = settings.ranges | {"generations": 0}
    return settings.model_copy(update={"seed": 0, "description": "", "ranges": ranges})


@cache
def _is_published_table(dataset_id: str) -> bool:
    if catalog.entry(dataset_id).kind != supercdms.NAME:
        return False
    dataset = catalog.load(dataset_id)
    return dataset.features == supercdms.FEATURES and dataset.weights is None


def _published_table() -> Dataset:
    if supercdms.is_available():
        return load_dataset(supercdms.NAME)
    if uploaded := next((entry for entry in catalog.listed() if _is_published_table(entry.id)), None):
        return catalog.load(uploaded.id)
    raise InputError(
        "The paper's cases need the SuperCDMS table with its 19 features. Get it on the Data page."
    )
