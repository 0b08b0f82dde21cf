"""What differs between a run and the one before it on the same table, and whether that moved the score."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from symlab.errors import InputError
from symlab.study.analysis.comparison import described
from symlab.study.planning.command import value_text
from symlab.study.results import Results
from symlab.study.storage.store import Run

_MOST_NAMED = 5
# A change of the score counts once it is so many standard errors of the folds' mean.
_CLEAR = 2.5


def since_the_last_run(results: Results, opened: Callable[[Run], Results]) -> str:
    """Return a few sentences, or nothing if this is the first search for its target in its table."""
    run = results.run
    earlier = (
        each
        for each in results.store.runs("search")
        if each.created < run.created and each.state == "finished"
    )
    last = next((each for each in earlier if each.dataset_name == run.dataset_name), None)
    with suppress(InputError):
        if last and (before := opened(last)).dataset.target == results.dataset.target:
            return (
                f'Since the last run, "{last.name}", {_changes(before, results)}. {_effect(before, results)}'
            )
    return ""


def _changes(before: Results, now: Results) -> str:
    def settings(results: Results) -> Mapping[str, str]:
        table = {
            name: value_text(value) for name, value in results.dataset.request.description.given().items()
        }
        return {"rows": f"{len(results.dataset.y):,}"} | table | described(results.settings)

    old, new = settings(before), settings(now)
    names = [name for name in {**old, **new} if old.get(name, "") != new.get(name, "")]
    # Another method has other hyperparameters, which need no list.
    names = ["method"] if "method" in names else names
    said = [f"{name} went from {old.get(name) or 'none'} to {new.get(name) or 'none'}" for name in names]
    more = f", and {len(said) - _MOST_NAMED} more settings changed" * (len(said) > _MOST_NAMED)
    return "; ".join(said[:_MOST_NAMED]) + more or "no setting has changed"


def _effect(before: Results, now: Results) -> str:
    """Compare the best trials fold by fold. On the same split, each fold is paired with itself."""
    old, new = (
        {f.key.fold: f.validation.rmse for f in r.best.scored_fits if f.validation} for r in (before, now)
    )
    if min(len(old), len(new)) < 2 or before.validation.is_weighted != now.validation.is_weighted:
        return "Their scores cannot be compared."
    first, second = np.array(list(old.values())), np.array(list(new.values()))
    is_same_table = before.run.dataset == now.run.dataset or np.array_equal(before.dataset.y, now.dataset.y)
    if is_same_table and list(old) == list(new) and np.array_equal(before.split.labels, now.split.labels):
        error, rows = np.std(second - first, ddof=1) / np.sqrt(len(first)), ""
    else:
        error = np.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
        rows = " The two were scored on different rows."
    change = second.mean() - first.mean()
    ends = f"{first.mean():.3g} to {second.mean():.3g} {now.dataset.unit}".strip()
    moved = f"The folds' mean validation RMSE went from {ends}"
    if not change:
        return "The validation score is the same."
    verdict = (
        f"{'better' if change < 0 else 'worse'} by more than"
        if abs(change) > _CLEAR * error
        else "within what"
    )
    return f"{moved}, which is {verdict} the folds scatter (standard error {error:.2g}).{rows}"
