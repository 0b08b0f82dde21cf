"""What every model records of where it came from."""

from collections.abc import Mapping
from typing import Any

from symlab import __version__
from symlab.tables.dataset import Dataset


def provenance(
    dataset: Dataset, dataset_id: str, run_id: str | None, settings: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "version": __version__,
        "run": run_id,
        "data": data_record(dataset, dataset_id) | {"description": dataset.request.description.given()},
        "seed": settings["seed"],
        "settings": dict(settings),
    }


def data_record(dataset: Dataset, dataset_id: str) -> dict[str, Any]:
    return {"name": dataset.name, "kind": dataset.kind, "hash": dataset_id}


def data_of(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the "data" entry of a model's provenance, which in a file may be missing or be anything."""
    return data if isinstance(data := record.get("data"), dict) else {}
