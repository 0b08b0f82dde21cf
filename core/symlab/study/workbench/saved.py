"""The models that the user has saved or uploaded, kept as ordinary model files in their data folder."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from symlab import paths
from symlab.errors import InputError
from symlab.model import Model
from symlab.model.file import load_model, model_to_text
from symlab.study.storage.provenance import data_of

_ID = re.compile("[0-9a-f]{16}")
_LONGEST_NAME = 100
# A model in the trash has this suffix in place of ".json".
_DELETED = ".deleted"


class Saved(NamedTuple):
    id: str
    name: str


def save(model: Model, name: str) -> str:
    """Keep a model and return its id, which comes from its content, so that nothing is ever overwritten."""
    named = replace(model, provenance={**model.provenance, "name": name.strip()[:_LONGEST_NAME] or "model"})
    id = hashlib.sha256(model_to_text(named).encode()).hexdigest()[:16]
    named.save(_path(id))
    purge(id)
    return id


def load(id: str) -> Model:
    if not _path(id).exists():
        raise InputError(f"There is no saved model {id}. It may have been deleted.")
    return load_model(_path(id))


def delete(id: str) -> None:
    """Move a model to the trash, if it is not there yet."""
    with suppress(FileNotFoundError):
        _path(id).replace(_path(id).with_suffix(_DELETED)).touch()


def restore(id: str) -> None:
    with suppress(FileNotFoundError):
        _path(id).with_suffix(_DELETED).replace(_path(id))


def purge(id: str) -> None:
    """Remove a model for good, if it is in the trash."""
    _path(id).with_suffix(_DELETED).unlink(missing_ok=True)


def listed() -> list[Saved]:
    """Return the saved models, newest first. A damaged one is listed by its id, and says so when opened."""
    return [_entry(file) for file in sorted(_files(".json"), key=lambda file: -file.stat().st_mtime_ns)]


def deleted() -> list[tuple[Saved, float]]:
    """Return the models in the trash, each with the time of its deletion."""
    return [(_entry(file), file.stat().st_mtime) for file in _files(_DELETED)]


def dataset_ids(with_deleted: bool = False) -> set[str]:
    """Return the datasets that saved models were made on."""
    files = _files(".json") + (_files(_DELETED) if with_deleted else [])
    return {str(data["hash"]) for file in files if "hash" in (data := data_of(_provenance(file)))}


def _files(suffix: str) -> list[Path]:
    return [file for file in _folder().glob(f"*{suffix}") if _ID.fullmatch(file.stem)]


def _entry(file: Path) -> Saved:
    return Saved(file.stem, str(_provenance(file).get("name", file.stem)))


@lru_cache(maxsize=1024)
def _provenance(file: Path) -> Mapping[str, Any]:
    try:
        return load_model(file).provenance
    except InputError:
        return {}


def _path(id: str) -> Path:
    if not _ID.fullmatch(id):
        raise InputError(f'"{id[:40]}" is not the id of a saved model.')
    return _folder() / f"{id}.json"


def _folder() -> Path:
    folder = paths.home() / "models"
    folder.mkdir(exist_ok=True)
    return folder
