"""Deleting runs, saved models and datasets so that they can be restored. Only emptying the trash removes anything."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from symlab.study.execution import control
from symlab.study.storage.store import Store, UnknownRun
from symlab.study.workbench import saved
from symlab.tables import catalog

Kind = Literal["run", "model", "dataset"]


@dataclass(frozen=True)
class Item:
    """Something in the trash. `deleted_at` is in seconds since 1970."""

    kind: Kind
    id: str
    name: str
    deleted_at: float
    remark: str = ""


def contents(store: Store) -> list[Item]:
    """Return all that can be restored, the latest first."""
    needed = needed_datasets(store)
    items = [Item("run", run.id, run.name, when) for run, when in store.deleted_runs()]
    items += [Item("model", model.id, model.name, when) for model, when in saved.deleted()]
    for entry in catalog.unlisted():
        remarks = [entry.outline, "an earlier description" * entry.is_replaced]
        remarks.append("a run or a saved model still uses it" * (entry.id in needed))
        items.append(
            Item("dataset", entry.id, entry.name, entry.unlisted_at, "; ".join(filter(None, remarks)))
        )
    return sorted(items, key=lambda item: -item.deleted_at)


def find(store: Store, kind: Kind, id: str) -> Item | None:
    return next((item for item in contents(store) if (item.kind, item.id) == (kind, id)), None)


def needed_datasets(store: Store, with_trash: bool = False) -> set[str]:
    """Return the datasets that runs and saved models were made on. Those in the trash count only `with_trash`."""
    return store.dataset_ids(with_deleted=with_trash) | saved.dataset_ids(with_deleted=with_trash)


def delete(store: Store, kind: Kind, id: str) -> None:
    """Move something to the trash, unless it is there already. A run is stopped first."""
    if kind == "run":
        with suppress(UnknownRun):
            control.delete(store, id)
    elif kind == "model":
        saved.delete(id)
    elif any(entry.id == id for entry in catalog.listed()):
        catalog.unlist(id)


def restore(store: Store, kind: Kind, id: str) -> None:
    """Bring something back as it was, if it is in the trash."""
    {"run": store.restore, "model": saved.restore, "dataset": catalog.restore}[kind](id)


def replace_dataset(store: Store, dataset_id: str) -> None:
    """Take a dataset off the list because its table has a later description, unless a run or a model uses it."""
    if dataset_id not in needed_datasets(store) and any(entry.id == dataset_id for entry in catalog.listed()):
        catalog.unlist(dataset_id, is_replaced=True)


def empty(store: Store, items: Iterable[Item]) -> None:
    """Remove these items for good. One that was restored meanwhile stays, as do the rows that anything needs."""
    datasets = set()
    for item in items:
        if item.kind == "run":
            store.purge(item.id)
        elif item.kind == "model":
            saved.purge(item.id)
        else:
            datasets.add(item.id)
    catalog.purge(datasets - needed_datasets(store, with_trash=True))
