"""Opening model files."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from symlab.errors import InputError
from symlab.model import system
from symlab.model.format import (
    FORMAT,
    MAX_BYTES,
    contents_from_text,
    equation_from_json,
    equation_to_json,
    model_to_text,
    write_model_file,
)
from symlab.model.model import Model
from symlab.names import quoted

__all__ = [
    "equation_from_json",
    "equation_to_json",
    "is_model_file",
    "load_model",
    "load_models",
    "model_from_text",
    "model_to_text",
    "models_from_text",
    "save_models",
]

# A file of several targets holds a whole model for each.
_SEVERAL = "symlab-models"


def models_from_text(text: str | bytes, name: str = "The file") -> list[Model]:
    """Return the model of each target in a file's text or bytes; `name` stands for the file in messages."""
    parts = [text]
    if system.FORMAT in str(text[:200]):
        raise InputError(f"{name} holds differential equations. Use symlab simulate, or symlab.load_system.")
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        if len(text) <= MAX_BYTES and (document := json.loads(text))["format"] == _SEVERAL:
            parts = [json.dumps(part) for part in document["models"]] or parts
    return [Model(**vars(contents_from_text(part, name))) for part in parts]


def model_from_text(text: str | bytes, name: str = "The file", target: str | None = None) -> Model:
    """As `models_from_text`, for one model. Of several, that is the one for `target`."""
    models = models_from_text(text, name)
    wanted = [model for model in models if len(models) == 1 or model.target == target]
    if not wanted:
        targets = quoted([model.target for model in models])
        raise InputError(f"{name} has a model for each of {targets}. Choose one as the target (--target).")
    return wanted[0]


def load_model(path: str | os.PathLike[str], target: str | None = None) -> Model:
    """Return the model in a file, which is checked in full and never run as code.

    Args:
        path: A file from `Model.save`, `--out` or the dashboard, of this release or an earlier one.
        target: Which model, if the file has one for each of several targets.
    """
    return model_from_text(_read(path), f'"{path}"', target)


def load_models(path: str | os.PathLike[str]) -> list[Model]:
    """Return the model of each target in a file."""
    return models_from_text(_read(path), f'"{path}"')


def is_model_file(path: str | os.PathLike[str]) -> bool:
    """Return whether a file says that it holds symlab's models, of any release."""
    with suppress(ValueError, RecursionError, LookupError, TypeError):
        return json.loads(_read(path))["format"] in (FORMAT, _SEVERAL, system.FORMAT)
    return False


def save_models(models: Sequence[Model], path: str | os.PathLike[str]) -> None:
    """Write the models of one or more targets as one file."""
    texts = [model_to_text(model) for model in models]
    several = f'{{"format": "{_SEVERAL}", "models": [\n{",".join(texts)}]}}\n'
    write_model_file(several if len(texts) > 1 else texts[0], path)


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f'Cannot read the model file "{path}": {error.strerror}.') from None
