"""The models that the user has saved or uploaded, kept as ordinary model files in their data folder."""

import hashlib
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from symlab import paths
from symlab.errors import InputError
from symlab.model import Model
from symlab.model.file import load_model, model_to_text

_ID = re.compile("[0-9a-f]{16}")
_LONGEST_NAME = 100


class Saved(NamedTuple):
    id: str
    name: str


def save(model: Model, name: str) -> str:
    """Keep a model and return its id, which comes from its content, so that nothing is ever overwritten."""
    named = replace(model, provenance={**model.provenance, "name": name.strip()[:_LONGEST_NAME] or "model"})
    id = hashlib.sha256(model_to_text(named).encode()).hexdigest()[:16]
    named.save(_path(id))
    return id


def load(id: str) -> Model:
    if not _path(id).exists():
        raise InputError(f"There is no saved model {id}. It may have been deleted.")
    return load_model(_path(id))


def delete(id: str) -> None:
    _path(id).unlink(missing_ok=True)


def listed() -> list[Saved]:
    """Return the saved models, newest first. A damaged one is listed by its id, and says so when opened."""
    files = [file for file in _folder().glob("*.json") if _ID.fullmatch(file.stem)]
    return [
        Saved(file.stem, _name(file)) for file in sorted(files, key=lambda file: -file.stat().st_mtime_ns)
    ]


@lru_cache(maxsize=1024)
def _name(file: Path) -> str:
    try:
        return str(load_model(file).provenance.get("name", file.stem))
    except InputError:
        return file.stem


def _path(id: str) -> Path:
    if not _ID.fullmatch(id):
        raise InputError(f'"{id[:40]}" is not the id of a saved model.')
    return _folder() / f"{id}.json"


def _folder() -> Path:
    folder = paths.home() / "models"
    folder.mkdir(exist_ok=True)
    return folder
